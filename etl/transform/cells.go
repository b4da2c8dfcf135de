package transform

import (
	"errors"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/value"
)

func (f *File) bindReplace(step int, settings job.ReplaceSettings) error {
	o := f.newOperation(step)
	columns, err := f.resolveColumns(settings.Columns...)
	if err != nil {
		return err
	}
	replacer, err := formula.NewReplacer(formula.Replacement{
		SearchText: settings.Pattern, ReplacementText: settings.Replacement, IsRegex: settings.IsRegex, MatchesWholeWord: settings.MatchesWholeWord, IgnoresCase: settings.IgnoresCase,
	})
	if err != nil {
		return err
	}
	slices.Sort(columns)
	columns = slices.Compact(columns)
	for _, columnIndex := range columns {
		f.markColumnSet(columnIndex, f.newOrigin(columnIndex, f.findFormatTable([]int{columnIndex})), f.UsesLoadDate(columnIndex))
	}
	o.newAction = func(r *Runner) rowAction {
		return func() (isHit bool) {
			for _, columnIndex := range columns {
				if r.cells[columnIndex] == "" {
					continue // NULL stays NULL
				}
				text, err := replacer.Replace(r.cells[columnIndex])
				if err != nil {
					r.rejectRow(step, f.columnNames[columnIndex], err)
				}
				if text != r.cells[columnIndex] {
					text = value.NormalizeCell(text)
					isHit = isHit || text != r.cells[columnIndex]
					r.cells[columnIndex] = text
				}
			}
			return isHit
		}
	}
	return nil
}

func (f *File) bindFormula(step int, settings job.Formula) error {
	o := f.newOperation(step)
	program, err := f.compileExpression(formula.Compile, settings.Expression)
	if err != nil {
		return err
	}
	columnIndex, err := f.FindColumnIndex(settings.Column)
	if err != nil {
		return err
	}
	if columnIndex < 0 {
		columnIndex = f.addColumn(settings.Column)
	}
	var from *columnOrigin
	switch copies := program.ListPassThroughColumns(); {
	case program.IsComputed():
	case len(copies) == 0:
		from = f.newOrigin(columnIndex, f.findFormatTable(program.Columns()))
	case len(program.Columns()) == 1:
		from = f.columns[copies[0]].origin
	default:
		from = f.newOrigin(columnIndex, f.findFormatTable(copies))
	}
	f.markColumnSet(columnIndex, from, formula.UsesLoadDate(settings.Expression) || slices.ContainsFunc(program.Columns(), f.UsesLoadDate))
	o.newAction = func(r *Runner) rowAction {
		expression := program.NewRunner()
		return func() bool {
			cell, err := expression.Eval(r.cells)
			if err != nil {
				r.rejectRow(step, f.columnNames[columnIndex], err)
			}
			isHit := cell != r.cells[columnIndex]
			r.cells[columnIndex] = cell
			return isHit
		}
	}
	return nil
}

func (f *File) bindFilter(step int, condition string) error {
	o := f.newOperation(step)
	program, err := f.compileExpression(formula.CompileCondition, condition)
	if err != nil {
		return err
	}
	dropped := Result{Kind: Filtered, Reason: f.pipeline.formatStepName(step) + ": filtered out by " + condition}
	isPartialDelete := f.buildPartialDeleteTest(program.Columns())
	o.dropsRows, o.newAction = true, func(r *Runner) rowAction {
		test := program.NewRunner()
		return func() bool {
			if isPartialDelete != nil && isPartialDelete(r.cells) {
				return false
			}
			isKept, err := test.EvalCondition(r.cells)
			if err != nil {
				r.rejectRow(step, "", err)
			} else if !isKept {
				r.result = dropped
			}
			return !isKept
		}
	}
	return nil
}

// buildPartialDeleteTest returns a test for a change feed's delete event that lacks one of columns, or nil without a feed.
// Such an event often has only its key, so a filter cannot judge it, and dropping it would leave the key open.
func (f *File) buildPartialDeleteTest(columns []int) func(cells []string) bool {
	operationIndex := slices.Index(f.columnNames, job.OperationColumn)
	if operationIndex < 0 || !f.pipeline.job.Source.IsChangeFeed() || slices.Contains(columns, operationIndex) {
		return nil
	}
	return func(cells []string) bool {
		return cells[operationIndex] == job.DeleteOperation && slices.ContainsFunc(columns, func(index int) bool { return cells[index] == "" })
	}
}

// compileExpression compiles text for the last bound operation.
func (f *File) compileExpression(compile func(string, formula.Env) (*formula.Program, error), text string) (*formula.Program, error) {
	var named []int
	for _, name := range formula.ListColumnNames(text) {
		if columnIndex, _ := f.FindColumnIndex(name); columnIndex >= 0 { // the compiler reports unknown names
			named, f.columns[columnIndex].isRead = append(named, columnIndex), true
		}
	}
	program, err := compile(text, formula.Env{
		Columns: slices.Clip(f.columnNames), LoadDate: f.pipeline.loadDate, ListAliases: f.listAliases,
		GetReader: func(columnIndex int, t value.Type) (formula.Reader, error) {
			return f.getReader(columnIndex, t, true), nil
		},
		GetLenientReader: func(columnIndex int, t value.Type) (formula.Reader, error) {
			return f.getReader(columnIndex, t, false), nil
		},
		GetDerivedReader: func(t value.Type) (formula.Reader, error) { return newStandaloneReader(f.findFormatTable(named), t) },
	})
	name, missing := errors.AsType[formula.NoColumnError](err)
	if located, ok := errors.AsType[*fault.Error](err); ok && missing {
		// The cause may be the wrong file rather than a misspelt name.
		located.Kind, located.File = fault.Refused, f.table.Name
		if fault.FindNearestName(string(name), f.columnNames) == "" {
			located.Hint = f.buildColumnHint(string(name)) + " Put text in quotes."
		}
	}
	return program, err
}
