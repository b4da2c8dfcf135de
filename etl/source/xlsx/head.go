package xlsx

import (
	"slices"
	"strings"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/value"
)

// sheetHead is the first rows of a sheet, and the table that they show.
type sheetHead struct {
	reader      *sheetReader
	settings    job.Source
	rows        []row          // from header_row on
	layout      *layout.Layout // nil if there is no header
	firstColumn int            // the table's
}

// readHead finds the table of a sheet. It passes the rows above header_row to skipTitle.
func readHead(reader *sheetReader, o source.Options, skipTitle func(row)) (*sheetHead, error) {
	const maxHeadBytes = 4 << 20
	h := &sheetHead{reader: reader, settings: o.Settings}
	h.settings.NullValues = nil
	for _, text := range o.Settings.NullValues {
		h.settings.NullValues = append(h.settings.NullValues, value.NormalizeCell(text))
	}
	for size, count := 0, 0; size < maxHeadBytes && count-h.settings.FooterRowCount < layout.MaxHeadLineCount && reader.readRow(); {
		r := reader.row
		if r.number < h.settings.HeaderRow {
			skipTitle(r)
			continue
		}
		r.cells = slices.Clone(r.cells)
		h.rows = append(h.rows, r)
		size += r.measureMemory()
		if !h.isComment(r, r.cells[0].columnIndex) {
			count++
		}
	}
	if err := reader.getError(); err != nil || len(h.rows) == 0 {
		return h, err
	}
	h.findLayout(h.rows, o.ExpectedColumns)
	if h.layout != nil {
		// Titles and notes may start to the left of the table.
		isNarrow := h.layout.CountNamedColumns()-countLeadingEmptyCells(h.layout.Header) == 1
		tableRows := slices.DeleteFunc(slices.Clone(h.rows), func(r row) bool {
			return r.number < h.layout.HeaderRecord.Line || r.number > h.layout.HeaderRecord.Line && len(r.cells) == 1 && !isNarrow
		})
		h.findLayout(tableRows, o.ExpectedColumns)
	}
	return h, nil
}

func countLeadingEmptyCells(cells []string) int {
	return slices.IndexFunc(cells, func(cell string) bool { return cell != "" })
}

// findLayout sets h.layout, for a table that starts in the first column of tableRows.
func (h *sheetHead) findLayout(tableRows []row, expectedColumns []string) {
	firstColumn, endColumn := source.MaxColumnCount, 0
	for _, r := range tableRows {
		firstColumn, endColumn = min(firstColumn, r.cells[0].columnIndex), max(endColumn, r.cells[len(r.cells)-1].columnIndex+1)
	}
	if namedCount := len(h.settings.Columns); namedCount > 0 { // the first of them may be empty
		firstColumn = min(firstColumn, max(endColumn-namedCount, 0))
		endColumn = max(endColumn, firstColumn+namedCount)
	}
	if h.layout != nil && firstColumn == h.firstColumn {
		return
	}
	h.firstColumn = firstColumn
	candidate := layout.Candidate{Delimiter: ',', Records: h.buildRecords(endColumn - firstColumn)}
	h.layout = layout.FindBest(h.reader.name, []layout.Candidate{candidate}, h.settings, expectedColumns)
}

// buildRecords returns the rows of the head that are neither comments nor in the footer.
func (h *sheetHead) buildRecords(width int) (records []layout.Record) {
	var indexes []int
	for i, r := range h.rows {
		if !h.isComment(r, h.firstColumn) {
			indexes = append(indexes, i)
		}
	}
	if h.reader.isAtEnd {
		indexes = indexes[:max(len(indexes)-h.settings.FooterRowCount, 0)]
	}
	for _, i := range indexes[:min(len(indexes), layout.MaxHeadLineCount)] {
		record := h.buildRecord(h.rows[i], width)
		record.FollowsBlankLine = i > 0 && record.Line > h.rows[i-1].number+1
		if !record.IsBlank() {
			records = append(records, record)
		}
	}
	return records
}

// buildRecord returns r as a line of a CSV file that has width columns, from the table's first.
func (h *sheetHead) buildRecord(r row, width int) layout.Record {
	cells := make([]string, width)
	for _, c := range r.cells {
		if index := c.columnIndex - h.firstColumn; 0 <= index && index < width {
			cells[index] = value.NormalizeCell(strings.ToValidUTF8(c.text, "\ufffd"))
		}
	}
	record := layout.Record{Line: r.number, NextLine: r.number + 1, Text: joinCells(r.cells, h.firstColumn)}
	record.SetCells(cells)
	return record
}

// joinCells returns the text of cells with a comma after each column from firstColumn on.
func joinCells(cells []cell, firstColumn int) string {
	var text strings.Builder
	column := min(firstColumn, cells[0].columnIndex)
	for _, c := range cells {
		text.WriteString(strings.Repeat(",", c.columnIndex-column))
		text.WriteString(c.text)
		column = c.columnIndex
	}
	return text.String()
}

// isComment reports whether r starts with the comment prefix. An error such as #N/A is no comment, and neither is the header_row.
func (h *sheetHead) isComment(r row, firstColumn int) bool {
	prefix := h.settings.CommentPrefix
	return prefix != "" && r.cells[0].kind == textCell && r.number != h.settings.HeaderRow && strings.HasPrefix(joinCells(r.cells, firstColumn), prefix)
}

// inferTypes returns source.Metadata.Types, and which columns have numbers that are stored as text with a decimal comma.
func (h *sheetHead) inferTypes() (types []value.Type, hasDecimalComma []bool) {
	width := len(h.layout.Header)
	types, hasDecimalComma = make([]value.Type, width), make([]bool, width)
	hasTypedCell := make([]bool, width)
	for _, r := range h.rows {
		if r.number < h.layout.FirstRowLine || r.number == h.layout.UnitsRow.Line || h.isComment(r, h.firstColumn) {
			continue
		}
		for _, c := range r.cells {
			switch i := c.columnIndex - h.firstColumn; {
			case i < 0 || i >= width || types[i] == value.Integer || slices.Contains(h.settings.NullValues, c.text):
			case c.kind == numberCell || c.kind == zeroFormulaCell:
				types[i], hasDecimalComma[i] = value.Integer, false
			case c.kind == typedCell:
				types[i], hasTypedCell[i] = "", true
			case c.kind == textCell && !hasTypedCell[i]:
				types[i] = value.Text
				class := value.ClassifyNumber(c.text)
				hasDecimalComma[i] = hasDecimalComma[i] || class == value.CommaMark || class == value.GroupedCommaMark ||
					class != value.NotANumber && h.settings.DecimalMark == ","
			}
		}
	}
	return types, hasDecimalComma
}
