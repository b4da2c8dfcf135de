package pdi

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// rowPreservingSteps lists the unsupported step types that pass every row on in order. Each has the
// paths of the names of the fields that it writes.
var rowPreservingSteps = map[string]string{
	"checksum":             "resultfieldName",
	"combinationlookup":    "fields/return/name",
	"dblookup":             "lookup/value/rename lookup/value/name",
	"fieldschangesequence": "resultfieldName",
	"fieldsplitter":        "splitfield fields/field/name",
	"getvariable":          "fields/field/name",
	"janino":               "formula/replace_field formula/field_name",
	"nullif":               "fields/field/name",
	"numberrange":          "outputField",
	"randomvalue":          "fields/field/name",
	"regexeval":            "resultfieldname fields/field/name",
	"scriptvaluemod":       "fields/field/rename fields/field/name",
	"sequence":             "valuename",
	"setvalueconstant":     "fields/field/name",
	"setvaluefield":        "fields/field/name",
	"tableoutput":          "return_field",
	"stringcut":            "fields/field/out_stream_name fields/field/in_stream_name",
}

// passThroughSteps lists the unsupported step types that pass every row on in order, and need not write a field.
var passThroughSteps = []string{"blockuntilstepsfinish", "blockuntiltransformsfinish", "delay", "insertupdate", "tableoutput"}

// rowAccessPattern matches the names through which a JavaScript step can skip, add or modify rows.
var rowAccessPattern = regexp.MustCompile(`(?i)_Status\b|putRow|setValue|_step_|_transform_|\brow\b|\beval\b|LoadScript`)

// convertUnsupportedStep invalidates the fields that the step writes or, if it may change the rows, the whole load.
func (s *stream) convertUnsupportedStep() {
	problem := newErrorExpr("a %s step is not carried over; do its work in steps, or before the file is made", s.currentStep.readText("type"))
	names := s.listOutputNames()
	s.currentStep.consumeAll()
	if len(names) == 0 && !slices.Contains(passThroughSteps, s.currentStep.stepType) || s.mayChangeRows() {
		s.addUnresolved("%v", problem.err)
		s.hasUnlistedFields, s.sortKeys = true, nil
		return
	}
	s.unusedSteps[s.currentStep] = true
	for _, name := range names {
		f := s.findField(name)
		if f == nil {
			f = s.newField(name)
		}
		s.setField(f, problem)
	}
}

// listOutputNames returns the fields that a row-preserving step writes. Of two paths in one grid, a row's first name counts,
// but a script's row with the replace flag overwrites whichever of its two names is a field.
func (s *stream) listOutputNames() []string {
	var names []string
	namedRows := map[*element]bool{}
	for optionPath := range strings.FieldsSeq(rowPreservingSteps[s.currentStep.stepType]) {
		rows := []*element{s.currentStep.element}
		gridPath, option := path.Split(optionPath)
		if gridPath != "" {
			rows = s.currentStep.findAll(path.Clean(gridPath))
		}
		for _, row := range rows {
			if name := s.expandVariables(row.readText(option)); name != "" && (!namedRows[row] || row.mayBeEnabled("replace")) {
				names, namedRows[row] = append(names, name), true
			}
		}
	}
	return names
}

func (s *stream) mayChangeRows() bool {
	current := s.currentStep
	// In compatibility mode, which is PDI's default for a missing tag, a script can modify any field.
	if current.stepType == "scriptvaluemod" && !s.isHop && current.readCode("compatible") == "" {
		return true
	}
	accessesRows := func(script *element) bool { return rowAccessPattern.MatchString(script.Content) }
	return current.errorTarget != nil || slices.ContainsFunc([]string{"lookup/eat_row_on_failure", "ignore_errors", "compatible"}, current.mayBeEnabled) ||
		slices.ContainsFunc(current.findAll("jsScripts/jsScript/jsScript_script"), accessesRows)
}
