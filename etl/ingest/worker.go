package ingest

import (
	"errors"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// encodedBatch is an encoded source.Batch.
type encodedBatch struct {
	rows          []Row
	unchangedRows []unchangedRow
	lastLine      int
	bytesRead     int64
}

// unchangedRow is all that is kept of an undated matched row, unless Options.KeepsUnchanged is set.
type unchangedRow struct {
	technicalKey int64
	line         int
}

// encodeWorker encodes the rows of one file, on one goroutine.
type encodeWorker struct {
	*jobBinding
	lineOffset       int // the line count of earlier files
	freeBatches      chan *encodedBatch
	stepRunner       *transform.Runner // nil if the job has no steps
	deleteWhenRunner *formula.Runner
	encodedRows      []byte                // of the batch's rows
	rowOffsets       []int                 // each row's offset in data, and then len(data)
	sortTimes        map[string]value.Time // by cell
}

func (b *jobBinding) newWorker(lineOffset int, freeBatches chan *encodedBatch) *encodeWorker {
	w := &encodeWorker{jobBinding: b, lineOffset: lineOffset, freeBatches: freeBatches, sortTimes: map[string]value.Time{}}
	if len(b.Job.Steps) > 0 {
		w.stepRunner = b.steps.NewRunner()
	}
	if b.deleteWhen != nil {
		w.deleteWhenRunner = b.deleteWhen.NewRunner()
	}
	return w
}

func (w *encodeWorker) encodeBatch(input *source.Batch) (*encodedBatch, error) {
	var output *encodedBatch
	select {
	case output = <-w.freeBatches:
	default:
		output = &encodedBatch{}
	}
	*output = encodedBatch{rows: output.rows[:0], unchangedRows: output.unchangedRows[:0], bytesRead: input.BytesRead}
	w.encodedRows, w.rowOffsets = w.encodedRows[:0], append(w.rowOffsets[:0], 0)
	if w.stepRunner == nil && w.deleteWhenRunner == nil {
		input.EnableZeroCopy() // encoding keeps no cell
	}
	checkedCount := 0
	for sourceRow := range input.Rows() {
		output.lastLine = w.lineOffset + sourceRow.Line
		output.rows = append(output.rows, Row{Line: output.lastLine})
		if err := w.encodeRow(sourceRow, &output.rows[len(output.rows)-1]); err != nil {
			return nil, err
		}
		w.rowOffsets = append(w.rowOffsets, len(w.encodedRows))
		if len(output.rows)-checkedCount == prefetchRowCount && !input.IsLast {
			checkedCount = w.removeUnchangedRows(output, checkedCount)
		}
	}
	if input.IsLast {
		w.rejectFooter(input, output.rows)
	}
	w.removeUnchangedRows(output, checkedCount)
	data := string(w.encodedRows)
	for i := range output.rows {
		row := &output.rows[i]
		row.EncodedValues = data[w.rowOffsets[i]:w.rowOffsets[i+1]]
		row.keyHash = xxh3.HashString128(row.Key())
	}
	return output, nil
}

// removeUnchangedRows calls MatchStoredRows on the rows from index first on, and moves those that need only be counted (most, in a
// reload) to unchangedRows. It returns the remaining row count.
func (w *encodeWorker) removeUnchangedRows(output *encodedBatch, first int) int {
	if w.MatchStoredRows == nil {
		return len(output.rows)
	}
	w.MatchStoredRows(output.rows[first:])
	if w.KeepsUnchanged || w.dateColumn != nil {
		return len(output.rows)
	}
	kept, start := first, w.rowOffsets[first]
	for i := first; i < len(output.rows); i++ {
		row, data := &output.rows[i], w.encodedRows[start:w.rowOffsets[i+1]]
		start += len(data)
		if row.TechnicalKey != 0 {
			output.unchangedRows = append(output.unchangedRows, unchangedRow{row.TechnicalKey, row.Line})
			continue
		}
		output.rows[kept], w.rowOffsets[kept+1] = *row, w.rowOffsets[kept]+copy(w.encodedRows[w.rowOffsets[kept]:], data)
		kept++
	}
	output.rows, w.encodedRows, w.rowOffsets = output.rows[:kept], w.encodedRows[:w.rowOffsets[kept]], w.rowOffsets[:kept+1]
	return kept
}

// encodeRow appends row's EncodedValues to w.encodedRows; for a dropped row, only its key. An error ends the scan.
func (w *encodeWorker) encodeRow(sourceRow source.Row, row *Row) error {
	start, cells := len(w.encodedRows), sourceRow.Cells
	if sourceRow.Err != nil {
		row.Kind, row.Err = Rejected, sourceRow.Err
		if !w.hasReliableKey(sourceRow) {
			return nil
		}
	} else if w.stepRunner != nil {
		cells = w.runSteps(sourceRow, row)
	}
	err := w.encodeKey(cells)
	if err == nil {
		if newKey := w.aliases[string(w.encodedRows[start:])]; newKey != "" {
			w.encodedRows = append(w.encodedRows[:start], newKey...)
		}
		row.keySize = int32(len(w.encodedRows) - start)
	}
	if err == nil && row.Kind == Present {
		err = w.encodeFields(cells, row)
	}
	switch {
	case err == nil:
		row.Hash = xxh3.Hash128Seed(w.encodedRows[start:], w.HashSeed)
		return nil
	case errors.Is(err, source.ErrFormatUnknown):
		return source.ErrFormatUnknown
	case row.Kind == Present || row.Kind == Deleted:
		problem, ok := errors.AsType[*fault.Error](err)
		if !ok {
			return err
		}
		row.Kind, row.Err = Rejected, problem.WithLocation(w.table.Name, sourceRow.Line).WithDetails(w.table.QuoteRow(sourceRow.Cells))
	}
	w.encodedRows = w.encodedRows[:start+int(row.keySize)]
	return nil
}

// hasReliableKey reports whether the key can be read from a bad row. In a misaligned one, only the first cell is in its column.
func (w *encodeWorker) hasReliableKey(row source.Row) bool {
	return !slices.ContainsFunc(w.keys, func(key boundColumn) bool {
		return w.steps.IsDerived(key.index) || key.name == row.Err.Column || key.index > 0 && !row.IsAligned()
	})
}

func (w *encodeWorker) runSteps(sourceRow source.Row, row *Row) []string {
	cells, result := w.stepRunner.Run(sourceRow.Line, sourceRow.Cells)
	row.rowID = w.steps.GetRowID(sourceRow.Line)
	switch result.Kind {
	case transform.Kept:
		return cells
	case transform.Filtered:
		row.Kind = Filtered
	case transform.Duplicate:
		row.Kind, row.rowID = Merged, result.SurvivorID
		if result.HasSameKey {
			row.Kind = Repeated
		}
	default:
		row.Kind = Rejected
	}
	row.Err = &fault.Error{Kind: fault.Refused, File: w.table.Name, Line: sourceRow.Line, Column: result.ColumnName, Message: result.Reason}
	if row.Kind == Rejected {
		row.Err.Details = []string{w.table.QuoteRow(sourceRow.Cells)}
	}
	return cells
}

func (w *encodeWorker) encodeKey(cells []string) error {
	isEmpty := len(w.keys) > 0
	for _, key := range w.keys {
		if key.index >= len(cells) {
			return fault.New(fault.Refused, "the key was not computed")
		}
		cell := cells[key.index]
		if value.IsRounded(cell, key.isNumber) {
			return fault.New(fault.Refused, "the key %s was rounded, and its last digits are lost", fault.Quote(cell)).WithColumn(key.name).
				WithHint("Export the column as text, or use the file as it was before a spreadsheet saved it.")
		}
		isEmpty = isEmpty && cell == ""
	}
	if isEmpty {
		return fault.New(fault.Refused, "the key is empty").WithColumn(w.keys[0].name)
	}
	return w.encodeCells(w.keys, cells)
}

func (w *encodeWorker) encodeCells(columns []boundColumn, cells []string) error {
	data := w.encodedRows
	for i := range columns {
		c := &columns[i]
		if c.index < 0 {
			data = c.constantValue.Append(data)
			continue
		}
		switch cell := cells[c.index]; {
		case cell == "":
			data = value.Value{}.Append(data)
		case c.parser == nil:
			data = value.AppendText(data, cell)
		default:
			if n, ok := value.ParseDigits(cell); ok && c.isNumber { // the same in every format
				data = value.AppendInt(data, n)
				continue
			}
			v, err := c.parser.Parse(cell)
			if err != nil {
				return newBadCellError(err, c.name)
			}
			data = v.Append(data)
		}
	}
	w.encodedRows = data
	return nil
}

// encodeFields appends the fields and the sort time. A deletion's fields are not parsed, since feeds leave arbitrary values there.
func (w *encodeWorker) encodeFields(cells []string, row *Row) (err error) {
	if w.deleteWhenRunner != nil {
		isDeleted, err := w.deleteWhenRunner.EvalCondition(cells)
		if err != nil {
			return err
		}
		if isDeleted {
			// No source cell is a blob, so this cannot collide with a row of fields.
			row.Kind, w.encodedRows = Deleted, value.Blob("").Append(w.encodedRows)
		}
	}
	if row.Kind == Present {
		if err := w.encodeCells(w.fields, cells); err != nil {
			return err
		}
	}
	if w.dateColumn == nil {
		return nil
	}
	if row.SortTime, err = w.parseSortTime(cells[w.dateColumn.index]); err != nil {
		return fault.New(fault.Refused, "%w", err).WithColumn(w.dateColumn.name)
	}
	w.encodedRows = value.AppendText(w.encodedRows, string(row.SortTime))
	return nil
}

// parseSortTime parses an effective date, with a cache since most files have few distinct ones.
func (w *encodeWorker) parseSortTime(cell string) (value.Time, error) {
	if sortTime, ok := w.sortTimes[cell]; ok {
		return sortTime, nil
	}
	if cell == "" {
		return "", errors.New("the effective date is empty")
	}
	t, err := w.dateColumn.parser.ParseTime(cell)
	if err != nil {
		return "", err
	}
	sortTime := w.EncodeSortTime(t)
	if err := w.Job.CheckTimeInRange(sortTime); err != nil {
		return "", errors.New(fault.Quote(cell) + " " + err.Error())
	}
	const maxCount = 4096
	if len(w.sortTimes) < maxCount {
		w.sortTimes[strings.Clone(cell)] = sortTime // cell may share the batch's memory
	}
	return sortTime, nil
}

// rejectFooter marks as Rejected the totals and notes that end a file. rows are the encoded rows of input.
func (w *encodeWorker) rejectFooter(input *source.Batch, rows []Row) {
	keys := make([]int, len(w.keys))
	for i, key := range w.keys {
		keys[i] = key.index
	}
	// Empty key cells prove nothing if a step computes the key.
	first := input.FindFooterLine(keys, func([]string) bool { return len(keys) == 0 || slices.ContainsFunc(keys, w.steps.IsDerived) })
	start := slices.IndexFunc(rows, func(row Row) bool { return row.Line-w.lineOffset >= first })
	if start < 0 {
		return
	}
	index := 0
	for sourceRow := range input.Rows() {
		row := &rows[index]
		index++
		if index > start && row.Kind != Filtered {
			row.Kind, row.isFooter = Rejected, true
			row.Err = fault.New(fault.Refused, "the row looks like a totals row or a footnote, not a member").WithLocation(w.table.Name, row.Line-w.lineOffset).
				WithDetails(w.table.QuoteRow(sourceRow.Cells)).WithSetting("footer_rows").
				WithHint("If every file ends this way, set footer_rows under source to %d.", w.Job.Source.FooterRowCount+len(rows)-start)
			if w.Job.IsFact() {
				row.Err.Message = "the row has an empty key, or is a totals row or a footnote"
				row.Err.Hint = "If it is a fact, fill in its key, or set bad_rows: skip. " + row.Err.Hint
			}
		}
	}
}
