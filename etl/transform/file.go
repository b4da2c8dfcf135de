package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// File is the steps as bound to one file's columns.
type File struct {
	pipeline     *Pipeline
	index        int // among the load's files
	table        *source.Table
	columnNames  []string
	columns      []column
	columnCounts []int            // by step, the column count after it
	outputs      [][]OutputColumn // by step
	operations   []*operation
	parsers      []*deferredParser // those whose formats are inferred by scanning this file
	keyParts     []keyPart
	rowValidator *rowValidator // nil unless a dedupe step needs it
}

type column struct {
	origin                    *columnOrigin // the source of its number and date format; nil for the default format
	lastWriterOperationNumber int           // 1 + the index of the last operation that sets it; 0 if none does
	isRead                    bool
	dependsOnLoadDate         bool
}

// operation is a step, or one formula of a step, bound to a file.
type operation struct {
	stepIndex int  // len(job.Steps) for the format normalization after them
	dropsRows bool // it sets no cell
	isDedupe  bool
	parsers   []*deferredParser
	newAction func(*Runner) rowAction
}

// rowAction applies an operation to the Runner's row, and reports whether that is a hit (see Trace).
type rowAction func() bool

func newFile(p *Pipeline, index int, table *source.Table) *File {
	f := &File{pipeline: p, index: index, table: table, columnNames: slices.Clone(table.Header)}
	for i := range f.columnNames {
		f.columns = append(f.columns, column{origin: f.newOrigin(i, table)})
	}
	return f
}

// Columns returns the file's header, and then the columns that steps add. It must not be changed.
func (f *File) Columns() []string { return f.columnNames }

// IsDerived reports whether a step added or set column. If it is mapped as a number or a date, Run returns it in the default format.
func (f *File) IsDerived(column int) bool { return f.columns[column].lastWriterOperationNumber > 0 }

// IsRead reports whether a step reads a column.
func (f *File) IsRead(column int) bool { return f.columns[column].isRead }

// UsesLoadDate reports whether column depends on load_date.
func (f *File) UsesLoadDate(column int) bool { return f.columns[column].dependsOnLoadDate }

func (f *File) bindSteps(ctx context.Context) error {
	for i, s := range f.pipeline.job.Steps {
		f.outputs = append(f.outputs, nil)
		if !s.IsDisabled {
			if err := f.bindStep(ctx, i, s); err != nil {
				return f.pipeline.wrapStepError(i, err)
			}
		}
		f.columnCounts = append(f.columnCounts, len(f.columnNames))
	}
	f.keyParts = f.buildFinalKeyParts(f.pipeline.job.Keys)
	f.bindNormalization()
	f.bindRowValidator()
	return nil
}

func (f *File) bindStep(ctx context.Context, i int, s job.Step) error {
	if err := s.Validate(); err != nil {
		return err
	}
	switch s.Kind {
	case job.ReplaceStep:
		return f.bindReplace(i, s.Replace)
	case job.FilterStep:
		return f.bindFilter(i, s.FilterCondition)
	case job.LookupStep:
		return f.bindLookup(ctx, i, s.Lookup)
	case job.DedupeStep:
		return f.bindDedupe(i, s.Dedupe)
	case job.FormulaStep:
		for _, formula := range s.Formulas {
			if err := f.bindFormula(i, formula); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("the step kind %q has no implementation", s.Kind)
}

// newOperation appends an operation, for the caller to fill in.
func (f *File) newOperation(step int) *operation {
	o := &operation{stepIndex: step}
	f.operations = append(f.operations, o)
	return o
}

// FindColumnIndex returns the index of the column that name refers to in a step, or -1.
func (f *File) FindColumnIndex(name string) (int, error) {
	return source.FindColumn(f.columnNames, f.listAliases(name)...)
}

// listAliases returns name and the other names in its from list, so that steps tolerate a renamed column as the mapping does.
func (f *File) listAliases(name string) []string {
	for _, c := range ListMappedColumns(f.pipeline.job) {
		if len(c.SourceNames) > 1 && containsColumn(c.SourceNames, name) {
			return append([]string{name}, c.SourceNames...)
		}
	}
	return []string{name}
}

// resolveColumns returns the indexes of names, and marks those columns as read.
func (f *File) resolveColumns(names ...string) ([]int, error) {
	found := make([]int, len(names))
	for i, name := range names {
		columnIndex, err := f.FindColumnIndex(name)
		if err != nil {
			return nil, err
		}
		if columnIndex < 0 {
			return nil, fault.New(fault.Refused, "%w", formula.NoColumnError(name)).WithLocation(f.table.Name, 0).WithHint("%s", f.buildColumnHint(name))
		}
		found[i], f.columns[columnIndex].isRead = columnIndex, true
	}
	return found, nil
}

func (f *File) buildColumnHint(name string) string {
	const maxListed = 12
	for _, c := range ListMappedColumns(f.pipeline.job) {
		if columnIndex, _ := source.FindColumn(f.columnNames, c.SourceNames...); columnIndex >= 0 && strings.EqualFold(c.Name, name) {
			return "Steps run before the mapping, so use the file's name for it: " + fault.Quote(f.columnNames[columnIndex]) + "."
		}
	}
	if nearest := fault.FindNearestName(name, f.columnNames); nearest != "" {
		return "Did you mean " + fault.Quote(nearest) + "?"
	}
	listed := value.SanitizeForTerminal(strings.Join(f.columnNames[:min(len(f.columnNames), maxListed)], ", "))
	if len(f.columnNames) > maxListed {
		listed += " and " + fault.FormatNumber(len(f.columnNames)-maxListed) + " more"
	}
	return "At this step the columns are " + listed + "."
}

// addColumn appends a column, which markColumnSet must then describe.
func (f *File) addColumn(name string) int {
	f.columnNames, f.columns = append(f.columnNames, value.NormalizeCell(name)), append(f.columns, column{})
	return len(f.columnNames) - 1
}

// markColumnSet records that the last bound operation sets a column.
func (f *File) markColumnSet(columnIndex int, from *columnOrigin, dependsOnLoadDate bool) {
	c := &f.columns[columnIndex]
	c.origin, c.lastWriterOperationNumber, c.dependsOnLoadDate = from, len(f.operations), dependsOnLoadDate
	outputs := &f.outputs[len(f.outputs)-1]
	*outputs = append(*outputs, OutputColumn{columnIndex, f.findFormatTable([]int{columnIndex}), dependsOnLoadDate})
}

// ListMappedColumns returns the keys, the fields that read a source column, and the effective date.
func ListMappedColumns(j *job.Job) []job.Column {
	columns := slices.DeleteFunc(slices.Concat(j.Keys, j.Fields), job.Column.IsDerived)
	if j.GetEffectiveDate() != "" {
		columns = append(columns, job.Column{Name: j.GetEffectiveDate(), Type: value.Timestamp})
	}
	return columns
}

// getMappedTypes returns the job's non-text types by column index. The load reports a missing or ambiguous column.
func (f *File) getMappedTypes() map[int]value.Type {
	types := map[int]value.Type{}
	for _, c := range ListMappedColumns(f.pipeline.job) {
		if c.Type == "" || c.Type == value.Text {
			continue
		}
		if columnIndex, _ := source.FindColumn(f.columnNames, c.ListSourceNames()...); columnIndex >= 0 && types[columnIndex] == "" {
			types[columnIndex] = c.Type
		}
	}
	return types
}

// OutputColumn is a column as a step sets it.
type OutputColumn struct {
	ColumnIndex  int
	FormatTable  *source.Table // the table whose number and date formats it has; nil for the default format
	UsesLoadDate bool          // it depends on load_date
}

// Outputs returns the columns that a step sets.
func (f *File) Outputs(step int) []OutputColumn { return f.outputs[step] }
