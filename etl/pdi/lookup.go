package pdi

import (
	"cmp"

	"dimly/etl/fault"
	"dimly/etl/job"
)

func (s *stream) convertStreamLookup() {
	from := s.findStep(s.currentStep.readText("from"))
	keys, values := s.currentStep.findAll("lookup/key"), s.currentStep.findAll("lookup/value")
	if from == nil || len(keys) == 0 {
		s.addUnresolved("it has no step to look in, or no keys")
		s.hasUnlistedFields = true
		s.currentStep.consumeAll()
		return
	}
	wasReference := s.isInReferenceStream
	s.isInReferenceStream = true
	reference := s.convertHop(from, s.currentStep)
	s.isInReferenceStream = wasReference

	var lookup job.LookupSettings
	var last job.DedupeSettings // of the reference rows with one key, PDI keeps the last
	var matched, by []*field
	for _, e := range keys {
		mainField, referenceField := s.resolveField(e.readText("name")), reference.resolveField(e.readText("field"))
		key := referenceField.getExpr()
		if key.kind == kindUnknown && mainField.kind.isNumeric() {
			key.kind = mainField.kind
		}
		pair := job.ColumnPair{Column: s.getMatchColumn(mainField, mainField.convertTo(key.kind)), LookupColumn: reference.getMatchColumn(referenceField, key)}
		lookup.JoinColumns, matched, by = append(lookup.JoinColumns, pair), append(matched, mainField), append(by, referenceField)
	}
	if !s.includesNaturalKey(matched) {
		lookup.JoinColumns = append(lookup.JoinColumns, job.ColumnPair{Column: s.getConstantColumn(), LookupColumn: reference.getConstantColumn()})
	}
	for _, pair := range lookup.JoinColumns {
		last.MatchColumns = append(last.MatchColumns, pair.LookupColumn)
	}
	last.KeepRules = reference.buildKeepRules(by, true)
	reference.addStep(job.Step{Kind: job.DedupeStep, Dedupe: last})
	if len(values) > 0 {
		s.addLookupValues(lookup, reference, values)
	}
}

func (s *stream) addLookupValues(lookup job.LookupSettings, reference *stream, values []*element) {
	added := make([]*field, len(values))
	var columns []string
	for i, e := range values {
		referenceField := reference.resolveField(e.readText("name"))
		added[i] = s.newField(e.readText("rename", "name"))
		added[i].column, added[i].precision = s.allocateColumn(added[i].name), referenceField.precision
		added[i].format, added[i].kind = referenceField.format, cmp.Or(referenceField.kind, e.readKind("type"))
		columns = append(columns, referenceField.column)
		lookup.OutputColumns = append(lookup.OutputColumns, job.ColumnPair{Column: added[i].column, LookupColumn: referenceField.column})
		if e.readText("default") != "" && lookup.CountColumn == "" {
			lookup.CountColumn = s.allocateColumn(toIdentifier(s.currentStep.name) + "_matches")
		}
	}
	var problems []Note
	lookup.File = reference.source
	lookup.Steps, problems = reference.buildSteps(columns)
	for _, problem := range problems {
		for _, f := range added {
			s.operations = append(s.operations, operation{sourceStep: s.findStep(problem.StepName), errorMessage: problem.Text, invalidColumn: f.column})
		}
	}
	s.addStep(job.Step{Kind: job.LookupStep, Lookup: lookup})

	// A default applies to a lookup miss, and not to a matched NULL.
	isMiss := newComparison((&field{column: lookup.CountColumn, kind: kindInteger}).getExpr(), "==", newIntLiteral(0))
	for i, e := range values {
		if rawText := e.readText("default"); rawText != "" {
			fallback := conversionFormat{kind: e.readKind("type")}.parseLiteral(rawText)
			if fallback.kind.isDate() {
				fallback = newErrorExpr("how PDI reads the default %s depends on its machine", fault.Quote(rawText))
			}
			s.setField(added[i], newCall(added[i].kind, "if", isMiss, fallback, added[i].getExpr()))
		}
	}
}
