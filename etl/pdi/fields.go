package pdi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

func (s *stream) convertSelectValues() {
	keepOthers := s.currentStep.readFlag("fields/select_unspecified")
	if listed := s.currentStep.findAll("fields/field"); len(listed) > 0 {
		s.selectFields(listed, keepOthers)
	}
	for _, e := range s.currentStep.findAll("fields/remove") {
		s.removeFields(s.resolveField(e.readText("name")))
	}
	// Every name is looked up before any changes, so two fields can swap theirs.
	changes := s.currentStep.findAll("fields/meta")
	changed := make([]*field, len(changes))
	for i, e := range changes {
		changed[i] = s.resolveField(e.readText("name"))
	}
	for i, e := range s.convertRows(changes) {
		f := changed[i]
		targetFormat := s.readConversionFormat(e, "").withDefaults(f.format)
		targetFormat.length = f.format.length // the conversion uses the incoming field's length
		s.addCurrencyMaskNote(f, targetFormat)
		converted := targetFormat.convertExpr(f.getExpr())
		isDateConversion := converted != f.getExpr() && (f.kind.isDate() || targetFormat.kind.isDate() || f.kind == kindUnknown && targetFormat.kind == kindText)
		if zone := e.readText("date_format_timezone"); zone != "" && zone != "UTC" && zone != "GMT" && isDateConversion {
			converted = newUnsupportedExpr("the time zone", zone)
		}
		f.format = targetFormat
		f.applyMetadata(e)
		s.setField(f, converted)
	}
}

func (s *stream) selectFields(listed []*element, keepOthers bool) {
	var retained, named []*field
	for _, e := range s.convertRows(listed) {
		original := s.resolveField(e.readText("name"))
		copied := *original
		copied.applyMetadata(e)
		retained, named, s.outputFields = append(retained, &copied), append(named, original), append(s.outputFields, &copied)
	}
	if keepOthers {
		s.removeFields(named...)
		slices.SortStableFunc(s.fields, func(a, b *field) int { return strings.Compare(a.name, b.name) })
		retained = append(retained, s.fields...)
	}
	s.fields, s.hasUnlistedFields = retained, s.hasUnlistedFields && keepOthers
}

// applyMetadata applies a new name, length and precision, where a row of Select values has them. -1 clears a length or precision.
func (f *field) applyMetadata(e *element) {
	const unchanged = -2
	f.name = cmp.Or(e.readText("rename"), f.name)
	if length := e.readInt("length", unchanged); length != unchanged {
		f.format.length = length
	}
	if precision := e.readInt("precision", unchanged); precision != unchanged {
		f.precision = precision
	}
}

func (s *stream) convertAddConstants() {
	for _, e := range s.convertRows(s.currentStep.findAll("fields/field")) {
		targetFormat := s.readFieldFormat(e)
		constant := targetFormat.parseLiteral(e.readText("nullif")) // the value, despite the tag's name
		if e.readFlag("set_empty_string") {
			constant = newEmptyString()
		}
		f := s.addField(e.readText("name"), constant)
		f.format, f.precision = targetFormat, e.readInt("precision", -1)
	}
}

func newLoadDate() expr { return expr{code: "load_date()", kind: kindTimestamp, isNeverNull: true} }

func (s *stream) convertSystemInfo() {
	for _, e := range s.convertRows(s.currentStep.findAll("fields/field")) {
		s.addField(e.readText("name"), convertSystemValue(e.readText("type")))
	}
}

// systemPeriodPattern matches the code of a period's start or end, and the dialog's label for it.
var systemPeriodPattern = regexp.MustCompile(`^(?:(yesterday|today|tomorrow)|(last|prev|this|next) (month|year)) (start|00:00:00|end|23:59:59)$`)

func convertSystemValue(name string) expr {
	code := strings.ToLower(strings.TrimSpace(name))
	if code == "system date (fixed)" || code == "system date (variable)" {
		return newLoadDate()
	}
	match := systemPeriodPattern.FindStringSubmatch(code)
	if match == nil {
		return newUnsupportedExpr("the system value", name)
	}
	offset := map[string]int{"yesterday": -1, "last": -1, "prev": -1, "tomorrow": 1, "next": 1}[match[1]+match[2]]
	start, addFunction, periodLength := newCall(kindDate, "date", newLoadDate()), "addDays", 1
	switch year := newCall(kindInteger, "year", newLoadDate()); match[3] {
	case "month":
		start, addFunction = newCall(kindDate, "makeDate", year, newCall(kindInteger, "month", newLoadDate()), newIntLiteral(1)), "addMonths"
	case "year":
		start, addFunction, periodLength = newCall(kindDate, "makeDate", year, newIntLiteral(1), newIntLiteral(1)), "addMonths", 12
	}
	if match[4] == "end" || match[4] == "23:59:59" {
		lastDay := newCall(kindDate, "addDays", newCall(kindDate, addFunction, start, newIntLiteral((offset+1)*periodLength)), newIntLiteral(-1))
		return newCall(kindTimestamp, "timestamp", newCall(kindText, "formatDate", lastDay, newTextLiteral("YYYY-MM-DD 23:59:59.999")))
	}
	if offset == 0 {
		return start
	}
	return newCall(kindDate, addFunction, start, newIntLiteral(offset*periodLength))
}

// convertUpstreamDimension converts an earlier dimension step, whose output fields only dimly lookup can add.
func (s *stream) convertUpstreamDimension() {
	if s.factJob != nil && !s.isInReferenceStream && !s.currentStep.mayBeEnabled("update") {
		s.addFactLink()
	}
	names := []string{s.currentStep.readText("fields/return/rename", "fields/return/name")}
	if !s.currentStep.readFlag("update") {
		for _, e := range s.currentStep.findAll("fields/field") {
			names = append(names, e.readText("name", "lookup"))
		}
	}
	for _, name := range names {
		s.addField(name, newErrorExpr("it comes from another dimension; add it to the file with dimly lookup"))
	}
	s.currentStep.consumeAll()
}
