package pdi

import (
	"cmp"
	"regexp"
	"slices"
)

// concatOptions are the settings of Concat fields that apply to every value.
type concatOptions struct {
	separator, enclosure string
	alwaysEncloses       bool
	enclosesIfNeeded     bool // PDI encloses a value that contains the separator or the enclosure
	skipsEmptyValues     bool
}

// convertConcatFields converts Concat fields. PDI formats the values as Text file output does, and Hop by each field's own mask.
func (s *stream) convertConcatFields() {
	options, rows := s.readConcatOptions(), s.currentStep.findAll("fields/field")
	var inputs []*field
	for _, row := range rows {
		inputs = append(inputs, s.resolveField(row.readText("name")))
	}
	joinsAllFields := len(rows) == 0
	if joinsAllFields {
		inputs, rows = slices.Clone(s.fields), make([]*element, len(s.fields))
	}
	var parts []expr
	for i, f := range inputs {
		parts = append(parts, s.formatConcatValue(f, rows[i], options))
	}
	result := options.joinParts(parts)
	if joinsAllFields && s.hasUnlistedFields {
		result = newErrorExpr("it joins every field, and the pipeline does not list them")
	}
	if variable := findUnsetVariable(options.separator + " " + options.enclosure); variable != "" {
		result = newErrorExpr("the variable %s has no value here", variable)
	}
	if s.currentStep.readFlag("ConcatFields/removeSelectedFields") {
		s.removeFields(inputs...)
	}
	s.addField(s.currentStep.readText("ConcatFields/targetFieldName"), result)
}

func (s *stream) readConcatOptions() concatOptions {
	e := s.currentStep
	options := concatOptions{separator: s.expandVariables(e.readText("separator")), enclosure: s.expandVariables(e.readText("enclosure"))}
	fixDisabled := e.readFlagOr("enclosure_fix_disabled", true)
	if s.isHop {
		options.alwaysEncloses, options.skipsEmptyValues = e.readFlag("force_enclosure"), e.readFlag("skip_value_empty")
	} else {
		options.alwaysEncloses, options.enclosesIfNeeded = e.readFlag("enclosure_forced"), !fixDisabled
	}
	if e.readFlag("header") || e.readFlag("footer") || e.readText("endedLine") != "" {
		s.addUnresolved("it adds rows for a header, footer or ending line, which is not carried over")
	}
	return options
}

// formatConcatValue returns the text of one field, or NULL if it adds none. row is nil if the step lists no fields.
func (s *stream) formatConcatValue(f *field, row *element, options concatOptions) expr {
	targetFormat := s.readFieldFormat(row)
	v := f.getExpr()
	if v.kind == kindUnknown {
		v.kind = targetFormat.kind
	}
	if s.isHop || row == nil {
		targetFormat = f.format
	} else {
		targetFormat = targetFormat.withDefaults(f.format)
	}
	isText := v.kind == kindText || v.kind == kindUnknown
	trimmed := s.convertTrim(row, f)
	if isText {
		v = trimmed
	} else {
		v = targetFormat.withKind(kindText).convertExpr(v)
	}
	if length := row.readInt("length", cmp.Or(targetFormat.length, -1)); isText && !s.isHop && length >= 0 { // PDI truncates or pads text to its length
		v = newCall(kindText, "left", newCall(kindText, "concat", v, newCall(kindText, "padLeft", newTextLiteral(""), newIntLiteral(length), newTextLiteral(" "))), newIntLiteral(length))
	}
	if nullText := row.readText("nullif"); nullText != "" {
		v = v.coalesce(s.parseConstant(f.name, conversionFormat{kind: kindText}, nullText))
	}
	return options.applyEnclosure(v, s.isHop)
}

func (o concatOptions) applyEnclosure(v expr, isHop bool) expr {
	enclosure := newTextLiteral(o.enclosure)
	switch {
	case o.enclosure == "" || !o.alwaysEncloses && !o.enclosesIfNeeded:
		return v
	case isHop && o.skipsEmptyValues:
		return newConcat(enclosure, v, enclosure)
	case isHop:
		return newConcat(enclosure, v.coalesce(newTextLiteral("")), enclosure)
	}
	enclosed := newConcat(enclosure, newCall(kindText, "replace", v, enclosure, newTextLiteral(o.enclosure+o.enclosure)), enclosure)
	if o.alwaysEncloses {
		return enclosed
	}
	special := regexp.QuoteMeta(o.enclosure)
	if o.separator != "" {
		special += "|" + regexp.QuoteMeta(o.separator)
	}
	needsEnclosure := newCall(kindBoolean, "matches", v, newTextLiteral(special))
	return newCall(kindText, "if", needsEnclosure, enclosed, v)
}

func (o concatOptions) joinParts(parts []expr) expr {
	if o.skipsEmptyValues {
		return newCall(kindText, "join", append([]expr{newTextLiteral(o.separator)}, parts...)...)
	}
	var operands []expr
	for i, part := range parts {
		if i > 0 && o.separator != "" {
			operands = append(operands, newTextLiteral(o.separator))
		}
		operands = append(operands, part.coalesce(newTextLiteral("")))
	}
	return newConcat(operands...)
}
