package pdi

import (
	"cmp"
	"errors"

	"dimly/etl/fault"
)

// nullReplacement is a value that If null gives a field.
type nullReplacement struct {
	content, mask string
	isEmptyString bool
}

func (s *stream) readNullReplacement(e *element, valueOption, maskOption, emptyOption string) nullReplacement {
	return nullReplacement{s.expandVariables(e.readText(valueOption)), s.expandVariables(e.readText(maskOption)), e.readFlag(emptyOption)}
}

// convertIfNull converts If field value is null, in its three modes: by field, by type and for all fields.
func (s *stream) convertIfNull() {
	forAll := s.readNullReplacement(s.currentStep.element, "replaceAllByValue", "replaceAllMask", "setEmptyStringAll")
	byField, byType := s.currentStep.readFlag("selectFields"), s.currentStep.readFlag("selectValuesType")
	switch {
	case byField:
		for _, row := range s.convertRows(s.currentStep.findAll("fields/field")) {
			f := s.resolveField(row.readText("name"))
			s.replaceNull(f, s.parseNullReplacement(f, s.readNullReplacement(row, "value", "mask", "set_empty_string")))
		}
		s.currentStep.ignoreOptions("valuetypes")
	case byType:
		s.replaceNullsByType()
		s.currentStep.ignoreOptions("fields")
	default:
		s.convertEveryField(func(f *field) { s.replaceNullOfAnyType(f, forAll) })
		s.currentStep.ignoreOptions("fields valuetypes")
	}
}

func (s *stream) replaceNullsByType() {
	type declaredType struct {
		kind        kind
		isTimestamp bool
	}
	getType := func(k kind, isTimestamp bool) declaredType {
		if k.isDate() {
			return declaredType{kindTimestamp, isTimestamp}
		}
		return declaredType{kind: k}
	}
	defaults := map[declaredType]nullReplacement{}
	for _, row := range s.currentStep.findAll("valuetypes/valuetype") {
		defaults[getType(row.readKind("name"), row.readCode("name") == "timestamp")] = s.readNullReplacement(row, "value", "mask", "set_type_empty_string")
	}
	s.convertEveryField(func(f *field) {
		if f.kind == kindUnknown {
			s.setField(f, newErrorExpr("its default depends on its type, which the pipeline does not give"))
		} else if d, found := defaults[getType(f.kind, f.format.isTimestamp)]; found {
			s.replaceNull(f, s.parseNullReplacement(f, d))
		}
	})
}

// replaceNullOfAnyType applies the default for all fields. PDI reads it only when a field is NULL, so it need not fit every field.
func (s *stream) replaceNullOfAnyType(f *field, d nullReplacement) {
	if f.kind.isDate() {
		d.isEmptyString = false
	} else if f.kind != kindUnknown {
		d.mask = ""
	}
	replacement := s.parseNullReplacement(f, d)
	if errors.Is(replacement.err, errUnparsable) {
		s.addNote(s.currentStep, "its default does not fit the type of %s, so a NULL there stays NULL, where PDI stops", fault.Quote(f.name))
		return
	}
	s.replaceNull(f, replacement)
}

// convertEveryField calls convert on each field, including the unlisted fields that only later steps reference.
func (s *stream) convertEveryField(convert func(*field)) {
	for _, f := range s.fields {
		convert(f)
	}
	ifNullStep := s.currentStep
	if s.hasUnlistedFields {
		s.declarationHooks = append(s.declarationHooks, func(f *field) {
			current, outputs := s.currentStep, s.outputFields
			s.currentStep = ifNullStep
			convert(f)
			s.currentStep, s.outputFields = current, outputs
		})
	}
}

func (s *stream) parseNullReplacement(f *field, d nullReplacement) expr {
	targetFormat := f.format.withKind(f.kind)
	targetFormat.mask = cmp.Or(d.mask, targetFormat.mask)
	switch {
	case d.isEmptyString && (f.kind == kindText || f.kind == kindUnknown):
		return newEmptyString()
	case d.isEmptyString:
		return newNull(f.kind)
	case f.kind == kindUnknown && d.mask != "":
		return newErrorExpr("the mask %s of its default needs its type, which the pipeline does not give", fault.Quote(d.mask))
	case f.kind == kindDate:
		targetFormat.kind = kindTimestamp // the default may have a time of day
	}
	return s.parseConstant(f.name, targetFormat, d.content)
}

func (s *stream) replaceNull(f *field, replacement expr) {
	result := f.getExpr().coalesce(replacement)
	if f.kind.isDate() && result.err == nil {
		result.kind = max(f.kind, replacement.kind)
	}
	result.mayHavePadding = result.mayHavePadding || replacement.mayHavePadding
	s.setField(f, result)
}
