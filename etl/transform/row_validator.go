package transform

import (
	"slices"

	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// rowValidator predicts whether the load will reject a row. With bad_rows: skip, such a row takes no part in
// a dedupe step: if it won, the load would skip it and lose its valid duplicates too.
type rowValidator struct {
	keyColumns, fieldColumns []validatedColumn
	dateColumn               *validatedColumn
	deleteWhenProgram        *formula.Program
}

type validatedColumn struct {
	index    int
	isNumber bool
	reader   formula.Reader // nil for text
}

// bindRowValidator sets f.rowValidator if the job skips bad rows and has a dedupe step. Call it after every operation is bound.
func (f *File) bindRowValidator() {
	j := f.pipeline.job
	if j.BadRowPolicy != job.SkipBadRows || !slices.ContainsFunc(f.operations, func(o *operation) bool { return o.isDedupe }) {
		return
	}
	var columns []validatedColumn
	for _, c := range ListMappedColumns(j) {
		index, _ := source.FindColumn(f.columnNames, c.ListSourceNames()...)
		if index < 0 && c.IsOptional {
			continue
		}
		if index < 0 {
			return // the load reports the missing column
		}
		column := validatedColumn{index: index, isNumber: c.Type.IsNumber()}
		switch {
		case c.Type == "" || c.Type == value.Text:
		case f.IsDerived(index):
			column.reader, _ = value.NewParser(c.Type, value.Format{}) // the default format is always valid
		default:
			column.reader = f.getReader(index, c.Type, false)
		}
		columns = append(columns, column)
	}
	f.rowValidator = &rowValidator{keyColumns: columns[:len(j.Keys)], fieldColumns: columns[len(j.Keys):][:len(j.Fields)]}
	if j.GetEffectiveDate() != "" {
		f.rowValidator.dateColumn = &columns[len(columns)-1]
	}
	if j.GetDeleteWhen() != "" {
		f.rowValidator.deleteWhenProgram, _ = f.compileExpression(formula.CompileCondition, j.GetDeleteWhen()) // the load reports a compile error
	}
}

func (c validatedColumn) rejectsRow(cells []string) bool {
	if deferred, ok := c.reader.(*deferredParser); c.reader == nil || ok && deferred.inferenceErr != nil {
		return false // an ambiguous column refuses the whole file
	}
	_, err := c.reader.Parse(cells[c.index])
	return err != nil
}

// predictRejection reports whether the row, having passed doneOps operations, will end as a bad row.
func (r *Runner) predictRejection(doneOps int) bool {
	check := r.file.rowValidator
	if check == nil {
		return false
	}
	lookahead := r.forkRow()
	for i := doneOps; i < len(r.file.operations) && lookahead.result.Kind == Kept; i++ {
		if !r.file.operations[i].isDedupe {
			lookahead.runOperations(i, i+1)
		}
	}
	if lookahead.result.Kind != Kept {
		return lookahead.result.Kind == Rejected
	}
	cells := lookahead.cells
	hasKey := false
	for _, key := range check.keyColumns {
		if key.rejectsRow(cells) || value.IsRounded(cells[key.index], key.isNumber) {
			return true
		}
		hasKey = hasKey || cells[key.index] != ""
	}
	if !hasKey || check.dateColumn != nil && (cells[check.dateColumn.index] == "" || check.dateColumn.rejectsRow(cells)) {
		return true
	}
	if !slices.ContainsFunc(check.fieldColumns, func(field validatedColumn) bool { return field.rejectsRow(cells) }) {
		return false
	}
	if check.deleteWhenProgram == nil {
		return true
	}
	isDeletion, _ := check.deleteWhenProgram.NewRunner().EvalCondition(cells) // a deletion's fields are not read
	return !isDeletion
}
