package csv

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/value"
)

type batchDecoder struct {
	table       *Table
	text        []byte
	firstLine   int
	isNFC       bool // text is known to be in NFC
	err         error
	freeBuffers chan []byte
}

func (b *batchDecoder) Err() error { return b.err }

func (b *batchDecoder) Release() {
	if cap(b.text) > 2*b.table.batchSize {
		return
	}
	select {
	case b.freeBuffers <- b.text:
	default:
	}
}

func (b *batchDecoder) Rows(zeroCopy bool) iter.Seq[source.Row] {
	return func(yield func(source.Row) bool) {
		t, records := b.table, newSplitter(b.text, b.table.Delimiter, b.firstLine)
		hasFormulas := t.settings.Quote != job.NoQuote && bytes.Contains(b.text, []byte(`="`))
		records.isZeroCopy = zeroCopy
		for {
			line, text, cells := records.readRecord()
			if cells == nil {
				return
			}
			if records.lineNumber > line+1 || records.offset == len(b.text) { // the last record may lack a line end
				b.err = t.checkMultilineCells(line, cells)
				if b.err != nil {
					return
				}
			}
			cleanCells(cells, b.isNFC || value.IsComposed(text))
			if cells[0] == "" && layout.AreAllEmpty(cells) {
				continue
			}
			if hasFormulas {
				unwrapFormulas(cells)
			}
			row := source.Row{Line: line, Cells: cells}
			if len(cells) != len(t.Header) || t.NeedsCheck(line, cells[0]) {
				t.normalizeWidth(&row, text)
			}
			if t.settings.NullValues != nil {
				t.ClearNulls(row.Cells)
			}
			if !yield(row) {
				return
			}
		}
	}
}

func cleanCells(cells []string, isNFC bool) {
	if !isNFC {
		for i, cell := range cells {
			cells[i] = value.NormalizeCell(cell)
		}
		return
	}
	for i, cell := range cells {
		if !value.IsTrimmed(cell) {
			cells[i] = value.Trim(cell)
		}
	}
}

// unwrapFormulas replaces each cell like ="001", which keeps Excel from dropping leading zeros, with its text.
func unwrapFormulas(cells []string) {
	for i, cell := range cells {
		if len(cell) < len(`=""`) || cell[0] != '=' || cell[1] != '"' || cell[len(cell)-1] != '"' {
			continue
		}
		if inner := cell[2 : len(cell)-1]; !strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
			cells[i] = value.Trim(strings.ReplaceAll(inner, `""`, `"`))
		}
	}
}

func (b *batchDecoder) isBlank() bool {
	for range b.Rows(true) {
		return false
	}
	return b.err == nil
}

// Validate refuses text that is invalid in the encoding or exceeds source.MaxCellBytes, and sets isNFC.
func (b *batchDecoder) Validate() error {
	if err := b.table.encoding.CheckText(b.text, b.firstLine); err != nil {
		return err
	}
	b.isNFC = value.IsComposed(b.text)
	if len(b.text) <= source.MaxCellBytes {
		return nil
	}
	for records := newSplitter(b.text, b.table.Delimiter, b.firstLine); ; {
		line, _, cells := records.readRecord()
		if cells == nil {
			return nil
		}
		if slices.ContainsFunc(cells, func(cell string) bool { return len(cell) > source.MaxCellBytes }) {
			return newTooLongError("cell", source.MaxCellBytes).WithLocation(b.table.Name, line)
		}
	}
}

// normalizeWidth pads or truncates row to one cell per column, or sets row.Err.
func (t *Table) normalizeWidth(row *source.Row, text []byte) {
	row.Err = t.CheckRow(row.Line, row.Cells, isFreeText(text, t.Delimiter, len(row.Cells)))
	if row.Err != nil {
		row.Err = row.Err.WithLocation(t.Name, row.Line).WithDetails(t.QuoteRow(row.Cells))
		return
	}
	row.Cells = append(row.Cells, make([]string, max(len(t.Header)-len(row.Cells), 0))...)[:len(t.Header)]
}
