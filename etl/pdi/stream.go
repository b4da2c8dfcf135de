package pdi

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/transform"
)

// field is a PDI field, and the job column that stores it. Renaming, copying and dropping a field add no job step.
type field struct {
	name         string
	column       string
	kind         kind
	inlineExpr   expr             // if its code is set, the expression that later expressions use instead of the column
	precision    int              // the decimals that PDI rounds a Number to when it stores it, or -1
	ignoresCase  bool             // Sort rows or Unique rows has tagged it as case-insensitive
	isDescending bool             // Sort rows has tagged it as descending, which inverts its later comparisons
	format       conversionFormat // the mask and symbols that PDI keeps with the field, for later conversions
	hasFailed    bool             // its latest value could not be computed
}

func (f *field) getExpr() expr {
	if f.inlineExpr.code != "" {
		return f.inlineExpr
	}
	return f.getColumnExpr()
}

func (f *field) getColumnExpr() expr { return expr{code: formula.Quote(f.column), kind: f.kind} }

// convertTo returns the field converted to k with its own mask and symbols.
func (f *field) convertTo(k kind) expr { return f.format.withKind(k).convertExpr(f.getExpr()) }

// getComparisonExpr returns the field as PDI compares it.
func (f *field) getComparisonExpr() expr {
	if f.ignoresCase && (f.kind == kindText || f.kind == kindUnknown) {
		return newCall(kindText, "lower", f.getExpr())
	}
	return f.getExpr()
}

// operation is a job step, or the problem that prevents one.
type operation struct {
	sourceStep    *step
	step          job.Step
	errorMessage  string
	invalidColumn string // the one column that the problem affects; "" if it may affect any, or the rows
}

// stream is the state of the rows between two steps: their source, the operations so far and their fields.
type stream struct {
	*importer
	currentStep       *step // the step being converted
	source            job.Source
	operations        []operation
	fields            []*field
	hasUnlistedFields bool            // there may be fields that the pipeline does not list
	columnKeys        map[string]bool // the job's columns, by getColumnKey
	constantColumn    string          // the column of getConstantColumn, once allocated
	sortKeys          []sortKey       // what the rows are sorted by
	declarationHooks  []func(*field)  // conversions of earlier steps that apply to every field, for those that are not listed

	nextStep     *step             // the step that receives the rows of currentStep
	outputFields []*field          // the fields that currentStep has written so far
	checkedRows  map[*element]bool // the grid rows of currentStep whose options were checked
}

// getColumnKey returns a key that is equal for names that a job may resolve to the same column.
func getColumnKey(name string) string { return strings.ReplaceAll(toIdentifier(name), "_", "") }

func (s *stream) findField(name string) *field {
	if i := slices.IndexFunc(s.fields, func(f *field) bool { return strings.EqualFold(f.name, name) }); i >= 0 {
		return s.fields[i]
	}
	return nil
}

// declareField adds a field that is a column of the source.
func (s *stream) declareField(name, column string, k kind) *field {
	f := &field{name: name, column: column, kind: k, precision: -1}
	s.fields, s.columnKeys[getColumnKey(column)] = append(s.fields, f), true
	return f
}

// resolveField returns the field of that name. If there is none, whatever uses it is unresolved.
func (s *stream) resolveField(name string) *field {
	if f := s.findField(name); f != nil {
		return f
	}
	if s.hasUnlistedFields && strings.TrimSpace(name) != "" {
		if s.columnKeys[getColumnKey(name)] {
			s.addUnresolved("the field %s cannot be told from another column with nearly that name", fault.Quote(name))
		}
		f := s.declareField(name, name, kindUnknown)
		for _, convert := range s.declarationHooks {
			convert(f)
		}
		return f
	}
	return s.addField(name, newErrorExpr("no step before it makes that field"))
}

// newField appends a field that has no column yet. PDI numbers a name that the row already has.
func (s *stream) newField(name string) *field {
	f := &field{name: name, precision: -1}
	for n := 1; s.findField(f.name) != nil; n++ {
		f.name = name + "_" + strconv.Itoa(n)
	}
	s.fields, s.outputFields = append(s.fields, f), append(s.outputFields, f)
	return f
}

func (s *stream) addField(name string, e expr) *field {
	f := s.newField(name)
	s.setField(f, e)
	return f
}

// setField assigns e to f, reusing f's column unless it is shared.
func (s *stream) setField(f *field, e expr) {
	s.outputFields = append(s.outputFields, f)
	if e.isLiteral && e.kind == kindText && e.code != "null" && s.isSecret(f.name, e.code) {
		e = newErrorExpr(secretValueMessage)
	}
	if f.column != "" && e.err == nil && e.code == f.getExpr().code {
		f.kind, f.inlineExpr.kind = e.kind, e.kind
		return
	}
	if f.column == "" || s.isColumnShared(f) || e.mayHavePadding {
		f.column = s.allocateColumn(f.name)
	}
	f.kind, f.inlineExpr = e.kind, expr{}
	f.hasFailed = !s.addFormula(f.column, e, "the field "+fault.Quote(f.name))
	if !f.hasFailed && (e.mayHavePadding || e.isLiteral) {
		f.inlineExpr = e
	}
}

func (s *stream) removeFields(removed ...*field) {
	s.fields = slices.DeleteFunc(s.fields, func(f *field) bool { return slices.Contains(removed, f) })
}

// parseConstant reads a value that a step gives to the field called name.
func (s *stream) parseConstant(name string, targetFormat conversionFormat, content string) expr {
	if variable := findUnsetVariable(content); variable != "" {
		return newErrorExpr("the variable %s has no value here", variable)
	}
	if content != "" && s.isSecret(name, content) {
		return newErrorExpr(secretValueMessage)
	}
	return targetFormat.parseLiteral(content)
}

func (s *stream) isColumnShared(f *field) bool {
	return slices.ContainsFunc(s.sortKeys, func(k sortKey) bool { return k.field.column == f.column }) ||
		slices.ContainsFunc(s.fields, func(other *field) bool {
			return other != f && (other.column == f.column || other.inlineExpr.mayHavePadding && slices.Contains(formula.ListColumnNames(other.inlineExpr.code), f.column))
		})
}

// allocateColumn reserves a unique column name that starts with name.
func (s *stream) allocateColumn(name string) string {
	name = cmp.Or(strings.TrimSpace(name), "unnamed")
	column := name
	for n := 2; s.columnKeys[getColumnKey(column)]; n++ {
		column = name + "_" + strconv.Itoa(n)
	}
	s.columnKeys[getColumnKey(column)] = true
	return column
}

// validateExpr returns e, or an error expression if it does not compile.
func validateExpr(e expr) expr {
	if e.err == nil {
		if err := formula.Check(e.code); err != nil {
			first, _, _ := strings.Cut(err.Error(), "\n")
			return newErrorExpr("%s", first)
		}
	}
	return e
}

// addFormula adds the formula that fills a column, and reports whether there is one.
func (s *stream) addFormula(column string, e expr, description string) bool {
	e = validateExpr(e)
	if e.err != nil {
		s.operations = append(s.operations, operation{sourceStep: s.currentStep, invalidColumn: column, errorMessage: description + " is not made: " + e.err.Error()})
		return false
	}
	s.addStep(job.Step{Kind: job.FormulaStep, Formulas: []job.Formula{{Column: column, Expression: e.code}}})
	return true
}

// materializeColumn returns a column that holds e, which is derived from f.
func (s *stream) materializeColumn(f *field, suffix string, e expr) string {
	if e.code == f.getExpr().code {
		return f.column
	}
	column := s.allocateColumn(f.name + "_" + suffix)
	s.addFormula(column, e, "the field "+fault.Quote(f.name))
	return column
}

func (s *stream) addStep(step job.Step) {
	s.operations = append(s.operations, operation{sourceStep: s.currentStep, step: step})
}

// addUnresolved records a problem that makes the job's rows differ from PDI's.
func (s *stream) addUnresolved(format string, args ...any) {
	s.operations = append(s.operations, operation{sourceStep: s.currentStep, errorMessage: fmt.Sprintf(format, args...)})
}

// buildSteps returns the steps that columns depend on, and their problems. Other operations are eliminated, so that an
// unused field never blocks a load.
func (s *stream) buildSteps(columns []string) (steps []job.Step, problems []Note) {
	needed := map[string]bool{}
	markNeeded := func(names ...string) {
		for _, name := range names {
			needed[getColumnKey(name)] = true
		}
	}
	markNeeded(columns...)
	var retained []operation
	for _, a := range slices.Backward(s.operations) {
		writtenColumns := slices.Concat(a.step.ListOutputColumns(), a.step.Replace.Columns)
		if a.invalidColumn != "" {
			writtenColumns = []string{a.invalidColumn}
		}
		if len(writtenColumns) > 0 && !slices.ContainsFunc(writtenColumns, func(name string) bool { return needed[getColumnKey(name)] }) {
			s.unusedSteps[a.sourceStep] = true
			continue
		}
		markNeeded(transform.ListReadColumns(a.step)...)
		retained, s.usedSteps[a.sourceStep] = append(retained, a), true
	}
	var last *step // the origin of the last formula step, which further formulas can be appended to
	for _, a := range slices.Backward(retained) {
		switch isFormula := a.step.Kind == job.FormulaStep; {
		case a.errorMessage != "":
			problems = append(problems, Note{a.sourceStep.name, a.errorMessage})
		case isFormula && a.sourceStep == last && !slices.Contains(steps[len(steps)-1].ListOutputColumns(), a.step.ListOutputColumns()[0]):
			steps[len(steps)-1].Formulas = append(steps[len(steps)-1].Formulas, a.step.Formulas...)
		case isFormula:
			steps, last = append(steps, a.step), a.sourceStep
		default:
			steps, last = append(steps, a.step), nil
		}
	}
	return steps, problems
}
