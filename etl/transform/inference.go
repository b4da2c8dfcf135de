package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/source"
	"dimly/etl/value"
)

// columnOrigin is a column as a file or an operation produces it, still in formatTable's format. Copies of the column share it.
type columnOrigin struct {
	file           *File // whose rows hold the cells
	columnIndex    int
	operationCount int           // the number of operations that run before the cells exist
	formatTable    *source.Table // whose settings and delimiter apply
}

// newOrigin describes column after the last bound operation. It returns nil, the default format, for a nil formatTable.
func (f *File) newOrigin(column int, formatTable *source.Table) *columnOrigin {
	if formatTable == nil {
		return nil
	}
	return &columnOrigin{f, column, len(f.operations), formatTable}
}

// findFormatTable returns the formatTable of the first of columns that has one, or nil.
func (f *File) findFormatTable(columns []int) *source.Table {
	for _, columnIndex := range columns {
		if from := f.columns[columnIndex].origin; from != nil {
			return from.formatTable
		}
	}
	return nil
}

// deferredParser parses an origin's cells as one type, once its format is inferred: 1.234 and 01/02/2024 are ambiguous alone.
type deferredParser struct {
	*columnOrigin
	typ            value.Type
	isRequired     bool // an inferenceErr refuses the file
	resolvedParser *source.ColumnParser
	inferenceErr   error
}

func (r *deferredParser) isPending() bool { return r.resolvedParser == nil && r.inferenceErr == nil }

func (r *deferredParser) Parse(cell string) (value.Value, error) {
	if r.inferenceErr != nil {
		return value.Value{}, r.inferenceErr
	}
	return r.resolvedParser.Parse(cell)
}

// getReader returns the reader of column as type t, for the last bound operation.
func (f *File) getReader(column int, t value.Type, isRequired bool) formula.Reader {
	from := f.columns[column].origin
	if from == nil || t == value.Boolean {
		plain, _ := value.NewParser(t, value.Format{}) // the default format is always valid
		return plain
	}
	return f.getDeferredParser(from, t, isRequired)
}

func (f *File) getDeferredParser(from *columnOrigin, t value.Type, isRequired bool) *deferredParser {
	owner := from.file
	i := slices.IndexFunc(owner.parsers, func(r *deferredParser) bool { return r.columnOrigin == from && r.typ == t })
	if i < 0 {
		i, owner.parsers = len(owner.parsers), append(owner.parsers, &deferredParser{columnOrigin: from, typ: t})
	}
	r, o := owner.parsers[i], f.operations[len(f.operations)-1]
	r.isRequired, o.parsers = r.isRequired || isRequired, append(o.parsers, r)
	return r
}

// inferFormats resolves f.parsers. One scan is enough, unless an operation needs one column's format to compute another column.
func (f *File) inferFormats(ctx context.Context) error {
	for slices.ContainsFunc(f.parsers, (*deferredParser).isPending) {
		ready := slices.IndexFunc(f.operations, func(o *operation) bool {
			return !o.dropsRows && slices.ContainsFunc(o.parsers, (*deferredParser).isPending)
		})
		pending := slices.DeleteFunc(slices.Clone(f.parsers), func(r *deferredParser) bool { return !r.isPending() || ready >= 0 && r.operationCount > ready })
		slices.SortStableFunc(pending, func(a, b *deferredParser) int { return a.operationCount - b.operationCount })
		if err := f.resolveParsers(ctx, pending); err != nil {
			return err
		}
	}
	return nil
}

// resolveParsers infers the formats of pending, which is sorted by operationCount. Rows that steps drop are evidence too.
func (f *File) resolveParsers(ctx context.Context, pending []*deferredParser) error {
	detectors := make([]*source.FormatDetector, len(pending))
	for i, d := range pending {
		detectors[i] = d.formatTable.NewFormatDetector(f.columnNames[d.columnIndex], d.typ)
	}
	err := source.FillDetectors(ctx, f.table, f.pipeline.maxLineCount, detectors, func() func([]*source.FormatDetector, source.Row) {
		r := f.NewRunner()
		return func(copies []*source.FormatDetector, row source.Row) {
			r.loadRow(row.Line, row.Cells)
			doneOpCount := 0
			for i, d := range pending {
				r.computeCells(doneOpCount, d.operationCount)
				doneOpCount = d.operationCount
				copies[i].Add(row.Line, r.cells[d.columnIndex])
			}
		}
	})
	if err != nil {
		return err
	}
	for i, d := range pending {
		d.resolvedParser, d.inferenceErr = detectors[i].InferFormat()
		if d.inferenceErr != nil && d.isRequired {
			return f.newInferenceError(d)
		}
	}
	return nil
}

// newInferenceError attributes r.inferenceErr to the first step that uses r, or else to the step that produced its cells.
func (f *File) newInferenceError(r *deferredParser) error {
	ambiguity, ok := errors.AsType[*fault.Error](r.inferenceErr)
	if !ok {
		return r.inferenceErr
	}
	ambiguity.File = f.table.Name
	if r.formatTable != f.table || f.pipeline.isNested {
		redirectHintToLookup(ambiguity)
	}
	opIndex := slices.IndexFunc(f.operations, func(o *operation) bool { return o.stepIndex < len(f.columnCounts) && slices.Contains(o.parsers, r) })
	if opIndex < 0 {
		opIndex = r.operationCount - 1
	}
	if opIndex < 0 {
		return ambiguity
	}
	return f.pipeline.wrapStepError(f.operations[opIndex].stepIndex, ambiguity)
}

// bindNormalization appends operations that convert to the default format the text that steps set in number and date columns.
func (f *File) bindNormalization() {
	types := f.getMappedTypes()
	for columnIndex, c := range f.columns {
		if c.lastWriterOperationNumber == 0 || c.origin == nil || types[columnIndex] == "" || types[columnIndex] == value.Boolean {
			continue
		}
		o := f.newOperation(len(f.pipeline.job.Steps))
		parser := f.getDeferredParser(c.origin, types[columnIndex], true)
		f.columns[columnIndex].lastWriterOperationNumber = len(f.operations)
		isKey := slices.ContainsFunc(f.keyParts, func(part keyPart) bool { return part.columnIndex == columnIndex })
		o.newAction = func(r *Runner) rowAction {
			return func() bool {
				if !isKey || !value.IsRounded(r.cells[columnIndex], true) { // the load rejects a rounded key as written
					r.cells[columnIndex] = parser.normalizeCell(r.cells[columnIndex])
				}
				return false
			}
		}
	}
}

// normalizeCell returns cell in the default format. An invalid cell is left for the load to reject.
func (r *deferredParser) normalizeCell(cell string) string {
	if r.typ.IsNumber() {
		if v, err := r.Parse(cell); err == nil {
			return v.String()
		}
	} else if r.resolvedParser.Format().DateFormat != "" {
		if t, err := r.resolvedParser.ParseTime(cell); err == nil {
			return t.Format(time.RFC3339Nano) // with its zone, since a daily table takes the day as written
		}
	}
	return cell
}

// standaloneReader parses text that has no column to infer a format from: in the configured format, or else only if it is unambiguous.
type standaloneReader struct {
	typ                      value.Type
	configuredParser         *source.ColumnParser
	pointParser, commaParser value.Parser
}

func newStandaloneReader(formatTable *source.Table, t value.Type) (formula.Reader, error) {
	if formatTable == nil {
		return value.NewParser(t, value.Format{})
	}
	// Both marks are valid, so there are no errors.
	point, _ := value.NewParser(t, value.Format{DecimalMark: "."})
	comma, _ := value.NewParser(t, value.Format{DecimalMark: ","})
	configured, err := formatTable.NewColumnParser("", t)
	return &standaloneReader{t, configured, point, comma}, err
}

func (l *standaloneReader) Parse(text string) (value.Value, error) {
	v, err := l.configuredParser.Parse(text)
	if !errors.Is(err, source.ErrFormatUnknown) {
		return v, err
	}
	if !l.typ.IsNumber() {
		return v, fmt.Errorf(`%s needs its format: set date_format under source, or write date(x, "DD/MM/YYYY")`, fault.Quote(text))
	}
	switch value.ClassifyNumber(text) {
	case value.AmbiguousDot, value.AmbiguousComma:
		return v, fmt.Errorf(`%s needs its decimal mark: set decimal under source, or write number(x, ",") or number(x, ".")`, fault.Quote(text))
	case value.CommaMark, value.GroupedCommaMark:
		return l.commaParser.Parse(text)
	}
	return l.pointParser.Parse(text)
}

func (p *Pipeline) buildFormatPrefix(step int) string {
	return "lookup:" + p.job.Steps[step].Lookup.File.Path + ":"
}

// CollectFormats returns the formats that inference proved, in the files and in their lookup files.
func (p *Pipeline) CollectFormats() source.Formats {
	formats := source.Formats{}
	for _, f := range p.files {
		for _, r := range f.parsers {
			if r.resolvedParser != nil {
				formats.Set(p.findFormatPrefix(r.formatTable)+f.columnNames[r.columnIndex], r.resolvedParser.GetConfirmedFormat())
			}
		}
	}
	for step, l := range p.lookups.iterateEntries {
		formats.Merge(p.buildFormatPrefix(step), l.pipeline.CollectFormats())
	}
	return formats
}

// findFormatPrefix returns the prefix of the lookup that reads table, or "" if none does.
func (p *Pipeline) findFormatPrefix(table *source.Table) string {
	for step, l := range p.lookups.iterateEntries {
		if l.table == table {
			return p.buildFormatPrefix(step)
		}
	}
	return ""
}
