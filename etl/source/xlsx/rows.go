package xlsx

import (
	"slices"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/source/layout"
	"dimly/etl/value"
)

const outsideColumnsReason = "only the cells outside the table's columns"

// rowWriter writes the rows of a sheet's table, and reports the rest of the sheet as skipped.
type rowWriter struct {
	*sheetHead
	writer          *buffered.Writer
	hasDecimalComma []bool  // see inferTypes
	progressScale   float64 // bytes of the file for each unpacked byte of the sheet

	footerRows          []row // the last footer_rows rows
	footerSize          int
	firstLine, lastLine int // of the rows that were written
	writtenSize         int64
}

func skipCells(w *buffered.Writer, reason string, number int, cells []cell) {
	w.RecordSkippedLine(reason, number, []byte(joinCells(cells, cells[0].columnIndex)))
}

// writeRows publishes metadata, and reads the sheet to its end.
func (w *rowWriter) writeRows(metadata source.Metadata) error {
	bodyIndex := 0
	for ; bodyIndex < len(w.rows) && w.rows[bodyIndex].number < w.layout.FirstRowLine; bodyIndex++ {
		switch r := w.rows[bodyIndex]; {
		case w.isComment(r, w.firstColumn):
			skipCells(w.writer, layout.CommentReason, r.number, r.cells)
		case r.number < metadata.HeaderLine:
			skipCells(w.writer, layout.TitleReason, r.number, r.cells)
		case r.number > metadata.HeaderLine:
			skipCells(w.writer, layout.UnderlineReason, r.number, r.cells)
		}
	}
	w.writer.PublishMetadata(metadata)
	for _, r := range w.rows[bodyIndex:] {
		if err := w.addRow(r); err != nil {
			return err
		}
	}
	for w.reader.readRow() {
		if err := w.addRow(w.reader.row); err != nil {
			return err
		}
	}
	if err := w.checkMergedRanges(); err != nil {
		return err
	}
	if w.reader.scanner.readToEnd(); w.reader.scanner.err != nil {
		return w.reader.scanner.err
	}
	var footer []layout.Record
	for _, r := range w.footerRows {
		skipCells(w.writer, layout.FooterReason, r.number, r.cells)
		footer = append(footer, w.buildRecord(r, len(w.layout.Header)))
	}
	return w.layout.CheckFooter(footer)
}

// addRow skips a comment. It delays any other row until footer_rows more have followed it.
func (w *rowWriter) addRow(r row) error {
	if w.isComment(r, w.firstColumn) {
		skipCells(w.writer, layout.CommentReason, r.number, r.cells)
		return nil
	}
	if w.settings.FooterRowCount == 0 {
		return w.writeRow(r)
	}
	r.cells = slices.Clone(r.cells)
	w.footerRows = append(w.footerRows, r)
	w.footerSize += r.measureMemory()
	if len(w.footerRows) <= w.settings.FooterRowCount {
		if w.footerSize > source.MaxRowBytes {
			return source.NewTooLongError("footer", source.MaxRowBytes).WithLocation(w.reader.name, r.number)
		}
		return nil
	}
	r, w.footerRows = w.footerRows[0], w.footerRows[1:]
	w.footerSize -= r.measureMemory()
	return w.writeRow(r)
}

func (w *rowWriter) writeRow(r row) error {
	// Shared strings and merged ranges can make the rows far larger than the sheet's XML.
	width := r.cells[len(r.cells)-1].columnIndex + 1 - w.firstColumn
	if w.writtenSize += int64(r.textSize + min(max(width, 0), len(w.layout.Header))); w.writtenSize > maxUnpackedBytes {
		return newTooLargeError("sheet", maxUnpackedBytes).WithLocation(w.reader.name, r.number)
	}
	cells := w.clipToTable(r)
	if !slices.ContainsFunc(cells, func(c cell) bool { return c.text != "" || w.writer.IsColumnUsed(c.columnIndex-w.firstColumn) }) {
		return nil
	}
	index := 0
	for _, c := range cells {
		for ; index < c.columnIndex-w.firstColumn; index++ {
			w.writer.AppendString("")
		}
		w.writer.AppendString(c.text)
		if err := w.checkCell(c, index); err != nil {
			w.writer.RejectCell(index, err)
		}
		index++
	}
	firstText := ""
	if cells[0].columnIndex == w.firstColumn {
		firstText = cells[0].text
	}
	if w.layout.NeedsCheck(r.number, firstText) && cells[0].kind != errorCell {
		w.writer.RejectRow(w.layout.CheckRow(r.number, w.buildRecord(r, len(w.layout.Header)).Cells, false))
	}
	if namedCount := len(w.settings.Columns); namedCount > 0 && width > namedCount { // the names may then be misaligned
		w.writer.RejectRow(fault.New(fault.Refused, "the row has %s, but columns lists %d", fault.FormatCount(width, "cell"), namedCount).
			WithSetting("columns").WithHint("Name every column in columns under source."))
	}
	if w.lastLine = r.number; w.firstLine == 0 {
		w.firstLine = r.number
	}
	w.writer.SetProgress(int64(float64(w.reader.scanner.bytesRead) * w.progressScale))
	return w.writer.EndRow(r.number)
}

// clipToTable returns the cells of r that are in the table's columns, and reports the others as skipped.
func (w *rowWriter) clipToTable(r row) []cell {
	start, end := 0, len(r.cells)
	for start < end && r.cells[start].columnIndex < w.firstColumn {
		start++
	}
	for start < end && r.cells[end-1].columnIndex >= w.firstColumn+len(w.layout.Header) {
		end--
	}
	if end-start < len(r.cells) {
		skipCells(w.writer, outsideColumnsReason, r.number, slices.Concat(r.cells[:start], r.cells[end:]))
	}
	return r.cells[start:end]
}

// checkCell returns why c, in the table's column at index, makes a bad row, or nil.
func (w *rowWriter) checkCell(c cell, index int) *fault.Error {
	switch {
	case c.mergeFirstRow != 0 && c.mergeFirstRow < w.layout.FirstRowLine:
		return fault.New(fault.Refused, "the cell is merged with the header").
			WithHint("If this row has the columns' names, set header_row under source to its number. Otherwise unmerge the header.")
	case c.kind >= uncachedCell && (c.text == "" || !slices.Contains(w.settings.NullValues, c.text)), c.kind == zeroFormulaCell && !w.reader.hasCachedValues:
		return newCellError(c.kind, c.text)
	case c.kind == numberCell && w.hasDecimalComma[index] && value.ClassifyNumber(c.text) == value.AmbiguousDot:
		return fault.New(fault.Refused, "the cell is the number %s, among numbers that are stored as text with a decimal comma", c.text).
			WithHint("Convert the whole column to numbers.")
	}
	return nil
}

// checkMergedRanges refuses a sheet whose ranges were not filled, if one spans rows of the table in a column that is used.
func (w *rowWriter) checkMergedRanges() error {
	if w.reader.mergeFiller != nil {
		return nil
	}
	for m := range iterateMergedRanges(w.reader.scanner) {
		index := m.columnIndex - w.firstColumn
		if m.lastRow >= w.firstLine && m.firstRow < w.lastLine && 0 <= index && index < len(w.layout.Header) && w.writer.IsColumnUsed(index) {
			return fault.New(fault.Refused, "the cells %s are merged, in a sheet of more than %d MiB unpacked", fault.Quote(m.reference), maxMergeFillBytes>>20).
				WithLocation(w.reader.name, m.firstRow).WithColumn(w.layout.Header[index]).WithHint("Unmerge them, and repeat the value in each row.")
		}
	}
	return nil
}
