package source

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"sync/atomic"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// Table is a Source with the state that is independent of its kind.
type Table struct {
	Source
	Metadata
	// OnRead, if set, is called after each batch of a scan with Batch.BytesRead and Batch.IsLast.
	OnRead func(bytesRead int64, isLast bool)
	// PriorFormats resolves a column whose own cells are ambiguous.
	PriorFormats Formats

	settings       job.Source
	overrideRow    *Row                   // see OverrideRow
	isOverrideOnly bool                   // overrideRow is the only row
	firstChecksum  atomic.Pointer[string] // the checksum of the first full scan
}

// NewTable wraps a source that was opened with settings.
func NewTable(input Source, settings job.Source) *Table {
	return &Table{Source: input, Metadata: input.Describe(), settings: settings}
}

// DescribeSkippedLines returns one sentence for each item of ListSkippedLines.
func (t *Table) DescribeSkippedLines() []string {
	var notes []string
	for _, lines := range t.ListSkippedLines() {
		position := fault.FormatLine(t.Name, lines.FirstLine)
		if lines.Count > 1 {
			position = "from " + position
		}
		notes = append(notes, fmt.Sprintf("Skipped %s of %s (%s), %s: %s.",
			fault.FormatCount(lines.Count, fault.GetLineUnit(t.Name)), t.Name, lines.Reason, position, fault.Quote(lines.FirstText)))
	}
	return notes
}

// OverrideRow makes later scans return row instead of the source's row at row.Line or, with isOnlyRow,
// instead of all its rows. The source is not modified.
func (t *Table) OverrideRow(row Row, isOnlyRow bool) {
	cells := make([]string, len(t.Header))
	for i := range min(len(cells), len(row.Cells)) {
		cells[i] = value.NormalizeCell(row.Cells[i])
	}
	t.overrideRow, t.isOverrideOnly = &Row{Line: row.Line, Cells: cells, Err: row.Err}, isOnlyRow
}

// Batch is a sequence of whole rows that is not yet parsed.
type Batch struct {
	Decoder   Decoder
	Position  BatchPosition // for Pager.ReadBatchAt
	BytesRead int64         // bytes of the source read so far
	IsLast    bool          // it holds the source's last row

	table      *Table // set by Scan
	isZeroCopy bool
}

// EnableZeroCopy lets Rows skip a copy of each line. The cells are then valid only as long as the batch is.
func (b *Batch) EnableZeroCopy() { b.isZeroCopy = true }

// Rows parses the batch. The cells' strings may be retained, unless EnableZeroCopy was called.
func (b *Batch) Rows() iter.Seq[Row] {
	if b.table == nil || b.table.overrideRow == nil {
		return b.Decoder.Rows(b.isZeroCopy)
	}
	override := *b.table.overrideRow
	override.Cells = slices.Clone(override.Cells)
	if b.table.isOverrideOnly {
		return slices.Values([]Row{override})
	}
	return func(yield func(Row) bool) {
		for row := range b.Decoder.Rows(b.isZeroCopy) {
			if row.Line == override.Line {
				row = override
			}
			if !yield(row) {
				return
			}
		}
	}
}

// FindFooterLine returns the line from which the source's last rows are totals or notes, or math.MaxInt.
// keys holds the indexes of the key columns. allowsEmptyKey reports whether a row with all of them
// empty may be a member, given the previous member.
func (b *Batch) FindFooterLine(keys []int, allowsEmptyKey func(previous []string) bool) int {
	if detector, ok := b.table.Source.(FooterDetector); ok && b.IsLast {
		return detector.FindFooter(b.Rows(), keys, allowsEmptyKey)
	}
	return math.MaxInt
}
