package source

import (
	"cmp"
	"context"
	"strings"

	"dimly/etl/value"
)

// FillDetectors scans t and adds the evidence of its well-formed rows to detectors. Each worker gets empty
// copies of them, and from newWorker a function that adds one row's cells to those. maxLines is as in ScanRows.
func FillDetectors(ctx context.Context, t *Table, maxLines int, detectors []*FormatDetector, newWorker func() func([]*FormatDetector, Row)) error {
	var copiesByWorker [][]*FormatDetector
	_, err := ScanRows(ctx, t, maxLines, func() func(*struct{}, Row) {
		addRow, copies := newWorker(), make([]*FormatDetector, len(detectors))
		for i, d := range detectors {
			copies[i] = d.table.NewFormatDetector(d.columnName, d.typ)
		}
		copiesByWorker = append(copiesByWorker, copies)
		return func(_ *struct{}, row Row) {
			if row.Err == nil {
				addRow(copies, row)
			}
		}
	}, func(*struct{}) error { return nil })
	for _, copies := range copiesByWorker {
		for i, d := range detectors {
			d.Merge(copies[i])
		}
	}
	return err
}

// ParserSet caches the parsers of a table's typed columns, so that one scan can infer all their formats
// when a cell returns ErrFormatUnknown.
type ParserSet struct {
	table   *Table
	parsers map[typedColumn]*ColumnParser
}

type typedColumn struct {
	index int
	typ   value.Type
}

// NewParserSet returns a set whose parsers start with the formats in t's settings.
func NewParserSet(t *Table) *ParserSet {
	return &ParserSet{table: t, parsers: map[typedColumn]*ColumnParser{}}
}

// GetParser returns the parser of the column at index. Call it again after InferFormats.
func (s *ParserSet) GetParser(index int, typ value.Type) (*ColumnParser, error) {
	id := typedColumn{index, typ}
	if parser, ok := s.parsers[id]; ok {
		return parser, nil
	}
	parser, err := s.table.NewColumnParser(s.table.Header[index], typ)
	if err == nil {
		s.parsers[id] = parser
	}
	return parser, err
}

// InferFormats scans the tables of one load, and replaces each parser by one for the inferred format.
// What one table confirms resolves an ambiguous column of another, ahead of PriorFormats.
func InferFormats(ctx context.Context, sets ...*ParserSet) error {
	detectors := make([][]*FormatDetector, len(sets))
	formats := Formats{}
	formats.Merge("", sets[0].table.PriorFormats)
	for i, s := range sets {
		ids := s.listTypedColumns()
		for _, id := range ids {
			detectors[i] = append(detectors[i], s.table.NewFormatDetector(s.table.Header[id.index], id.typ))
		}
		addRow := func(copies []*FormatDetector, row Row) {
			for j, id := range ids {
				copies[j].Add(row.Line, row.Cells[id.index])
			}
		}
		if err := FillDetectors(ctx, s.table, 0, detectors[i], func() func([]*FormatDetector, Row) { return addRow }); err != nil {
			return err
		}
		for _, d := range detectors[i] {
			if parser, err := d.InferFormat(); err == nil {
				formats.Set(d.columnName, parser.GetConfirmedFormat())
			}
		}
	}
	for i, s := range sets {
		s.table.PriorFormats = formats
		for j, id := range s.listTypedColumns() {
			parser, err := detectors[i][j].InferFormat()
			if err != nil {
				return err
			}
			s.parsers[id] = parser
		}
	}
	return nil
}

// CollectFormats adds to formats those that the parsers have confirmed so far.
func (s *ParserSet) CollectFormats(formats Formats) {
	for _, id := range s.listTypedColumns() {
		formats.Set(s.table.Header[id.index], s.parsers[id].GetConfirmedFormat())
	}
}

// listTypedColumns returns the columns that are parsed as numbers or dates, in header order.
func (s *ParserSet) listTypedColumns() []typedColumn {
	var ids []typedColumn
	for index := range s.table.Header {
		for _, typ := range []value.Type{value.Integer, value.Decimal, value.Date, value.Timestamp} {
			if id := (typedColumn{index, typ}); s.parsers[id] != nil {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// Formats holds the decimal marks and date formats of columns, by normalized column name.
// The journal stores those that each load confirmed.
type Formats map[string]value.Format

// Get returns a column's format, which is zero if none is known.
func (f Formats) Get(column string) value.Format { return f[NormalizeName(column)] }

// Set stores the parts of format that are not empty.
func (f Formats) Set(column string, format value.Format) {
	if format == (value.Format{}) || column == "" {
		return
	}
	known := f.Get(column)
	f[NormalizeName(column)] = value.Format{
		DecimalMark: cmp.Or(format.DecimalMark, known.DecimalMark),
		DateFormat:  cmp.Or(format.DateFormat, known.DateFormat),
	}
}

// Merge sets each of other's columns, with prefix before its name.
func (f Formats) Merge(prefix string, other Formats) {
	for column, format := range other {
		f.Set(prefix+column, format)
	}
}

// SelectByPrefix returns the columns that were merged with prefix.
func (f Formats) SelectByPrefix(prefix string) Formats {
	selected := Formats{}
	for name, format := range f {
		if column, found := strings.CutPrefix(name, NormalizeName(prefix)); found {
			selected[column] = format
		}
	}
	return selected
}
