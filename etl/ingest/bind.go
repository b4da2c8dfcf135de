package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// MissingColumnsError is the cause of the refusal of a file that lacks columns which the job maps.
type MissingColumnsError struct {
	MissingColumns []job.Column
	UnusedColumns  []string // the file's columns that the job does not use
	NewColumns     []string // those of UnusedColumns that the last load's file lacked; package load sets it
}

func (m *MissingColumnsError) Error() string {
	names := make([]string, len(m.MissingColumns))
	for i, c := range m.MissingColumns {
		names[i] = quoteNames(c.ListSourceNames(), " or ")
	}
	return "the file has no column " + strings.Join(names, ", ")
}

func quoteNames(names []string, separator string) string {
	const maxCount = 20
	quoted := make([]string, 0, maxCount+1)
	for _, name := range names[:min(len(names), maxCount)] {
		quoted = append(quoted, fault.Quote(name))
	}
	if len(names) > maxCount {
		quoted = append(quoted, "…")
	}
	return strings.Join(quoted, separator)
}

// cellParser is a *source.ColumnParser or, for a column that a step computed, a value.Parser.
type cellParser interface {
	Parse(cell string) (value.Value, error)
	ParseTime(cell string) (time.Time, error)
}

type boundColumn struct {
	constantValue value.Value // its value in every row, if it has no source column
	index         int         // -1 if it has no source column
	name          string      // as in the header
	parser        cellParser  // nil for text
	isNumber      bool
}

// jobBinding is a job bound to one file's header.
type jobBinding struct {
	*Options
	table        *source.Table
	steps        *transform.File
	parsers      *source.ParserSet
	keys, fields []boundColumn
	dateColumn   *boundColumn
	deleteWhen   *formula.Program
	isColumnUsed []bool
	aliases      job.AliasMap
}

func bindJob(t *source.Table, steps *transform.File, parsers *source.ParserSet, o *Options) (*jobBinding, error) {
	b := &jobBinding{Options: o, table: t, steps: steps, parsers: parsers, isColumnUsed: make([]bool, len(steps.Columns())), aliases: o.Job.BuildAliasMap()}
	j := o.Job
	var found []boundColumn
	var missing []job.Column
	for _, c := range transform.ListMappedColumns(j) {
		m, err := b.bindColumn(c)
		if err != nil {
			return nil, err
		}
		if m.index < 0 && c.IsOptional {
			m.constantValue = scd.NewUnstatedValue()
		} else if m.index < 0 {
			missing = append(missing, c)
		}
		found = append(found, m)
	}
	for i, field := range j.Fields {
		if field.IsDerived() {
			found = slices.Insert(found, len(j.Keys)+i, boundColumn{index: -1})
		}
	}
	if len(missing) > 0 {
		return nil, b.newMissingColumnsError(missing)
	}
	b.keys, b.fields = found[:len(j.Keys)], found[len(j.Keys):len(j.Keys)+len(j.Fields)]
	if j.GetEffectiveDate() != "" {
		b.dateColumn = &found[len(found)-1]
	}
	return b, b.compileDeleteWhen()
}

func (b *jobBinding) bindColumn(c job.Column) (boundColumn, error) {
	index, err := source.FindColumn(b.steps.Columns(), c.ListSourceNames()...)
	if located, ok := errors.AsType[*fault.Error](err); ok {
		return boundColumn{}, located.WithLocation(b.table.Name, b.table.HeaderLine)
	}
	m := boundColumn{index: index}
	if err != nil || index < 0 {
		return m, err
	}
	b.isColumnUsed[index], m.name = true, b.steps.Columns()[index]
	if c.Type != value.Text && c.Type != "" {
		m.isNumber = c.Type.IsNumber()
		m.parser, err = b.getParser(index, c.Type)
	}
	return m, err
}

func (b *jobBinding) getParser(index int, typ value.Type) (cellParser, error) {
	if b.steps.IsDerived(index) {
		return value.NewParser(typ, value.Format{})
	}
	return b.parsers.GetParser(index, typ)
}

func (b *jobBinding) compileDeleteWhen() (err error) {
	if b.Job.GetDeleteWhen() == "" {
		return nil
	}
	b.deleteWhen, err = formula.CompileCondition(b.Job.GetDeleteWhen(), formula.Env{
		Columns: b.steps.Columns(), LoadDate: b.LoadDate,
		GetReader: func(index int, typ value.Type) (formula.Reader, error) { return b.getParser(index, typ) },
	})
	if located, ok := errors.AsType[*fault.Error](err); ok {
		located.Message = "delete_when: " + located.Message
		return located.WithLocation(b.table.Name, 0).WithSetting("delete_when")
	}
	if err != nil {
		return err
	}
	for _, index := range b.deleteWhen.Columns() {
		b.isColumnUsed[index] = true
	}
	return nil
}

func (b *jobBinding) newMissingColumnsError(missing []job.Column) error {
	cause := &MissingColumnsError{MissingColumns: missing, UnusedColumns: b.listUnusedColumns()}
	err := fault.New(fault.Refused, "%w", cause).WithLocation(b.table.Name, b.table.HeaderLine).WithSetting("fields")
	if len(cause.UnusedColumns) > 0 {
		err.WithDetails("it has these that the job does not use: " + quoteNames(cause.UnusedColumns, ", "))
	}
	if len(b.table.Header) == 1 && len(missing) > 1 {
		return err.WithSetting("delimiter").WithHint("The header is read as one column. Set delimiter under source, or check that whole lines are not in quotes.")
	}
	first := missing[0]
	renamed := fault.FindNearestName(first.ListSourceNames()[0], cause.UnusedColumns)
	if renamed == "" {
		renamed = "NEW NAME"
	}
	if first.Action == "" {
		return err.WithSetting("keys").WithHint("If it was renamed, put the new name in the job. The file needs a header line; if that is far down, set header_row under source.")
	}
	advice := "If only some files have it, add optional: true. If it is gone, remove the field from the job"
	if b.Job.IsFact() {
		advice = "If it is gone or mistyped, correct the job's fields, and any match or date that names it"
	}
	return err.WithHint("If it was renamed, give the field both names: from: [%s, %s]. %s; the table keeps its data.",
		fault.Quote(first.ListSourceNames()[0]), fault.Quote(renamed), advice)
}

func (b *jobBinding) listUnusedColumns() []string {
	var names []string
	for index, name := range b.table.Header {
		if name != "" && !b.isColumnUsed[index] && !b.steps.IsRead(index) {
			names = append(names, name)
		}
	}
	return names
}

func listIgnoredColumns(bindings []*jobBinding) []string {
	var names []string
	listed := map[string]bool{}
	for _, b := range bindings {
		for _, name := range b.listUnusedColumns() {
			if !listed[name] {
				names, listed[name] = append(names, name), true
			}
		}
	}
	return names
}

func describeUnnamedColumns(bindings []*jobBinding) []string {
	var notes []string
	for _, b := range bindings {
		var numbers []int
		for i, name := range b.table.Header {
			if name == "" {
				numbers = append(numbers, i+1)
			}
		}
		switch len(numbers) {
		case 0:
		case 1:
			notes = append(notes, fmt.Sprintf("Ignored column %d of %s, which has no name.", numbers[0], b.table.Name))
		default:
			notes = append(notes, fmt.Sprintf("Ignored %d columns of %s that have no name; the first is column %d.", len(numbers), b.table.Name, numbers[0]))
		}
	}
	return notes
}

// countUnstatedFiles returns, for each of the job's fields, the number of files that lack its optional column.
func countUnstatedFiles(j *job.Job, bindings []*jobBinding) []int {
	fileCounts := make([]int, len(j.Fields))
	for _, b := range bindings {
		for i, field := range b.fields {
			if !field.constantValue.IsNull() {
				fileCounts[i]++
			}
		}
	}
	return fileCounts
}

func describeUnstatedFields(bindings []*jobBinding) (notes []string) {
	for _, b := range bindings {
		var names []string
		for i, field := range b.fields {
			if !field.constantValue.IsNull() {
				names = append(names, b.Job.Fields[i].Name)
			}
		}
		if len(names) > 0 {
			notes = append(notes, fmt.Sprintf("%s has no column for the optional %s, so the stored values stay.", b.table.Name, fault.FormatNames(names)))
		}
	}
	return notes
}
