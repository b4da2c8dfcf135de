package main

import (
	"bufio"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"dimly/etl/display"
	"dimly/etl/value"
)

const (
	blockRowCount   = 1000 // rows measured at a time, which bounds memory use
	maxColumnWidth  = 80   // a longer cell is written in full, but does not widen its column
	columnSeparator = "  "
)

// tableWriter writes aligned columns, one block of rows at a time. It never truncates or omits a value.
type tableWriter struct {
	out              *bufio.Writer
	styler           styler
	columns          []tableColumn
	block            [][]tableCell
	maxWidth         int   // 0 for no limit
	keyColumnIndexes []int // repeated in every panel
	hasHeader        bool
	isHeaderStale    bool // a column has widened since the header was written
}

type tableColumn struct {
	name                tableCell
	width               int
	hasNumbers, hasText bool // a column with only numbers is right-aligned
}

type tableCell struct {
	text  string
	width int
	style textStyle
}

func newCell(sanitized string, t textStyle) tableCell {
	return tableCell{sanitized, ansi.StringWidth(sanitized), t}
}

// newTable returns a table for the output o. On a terminal, and if keyColumnIndexes is not empty, a table that is too wide
// is split into vertically stacked panels.
func (o *outputTarget) newTable(w io.Writer, header []string, keyColumnIndexes []int) *tableWriter {
	t := &tableWriter{out: bufio.NewWriterSize(w, 64<<10), styler: o.getStyler()}
	if o.isTerminal() && len(keyColumnIndexes) > 0 {
		t.maxWidth, t.keyColumnIndexes = o.console.width, keyColumnIndexes
	}
	for _, name := range header {
		cell := newCell(value.SanitizeForTerminal(name), styleBold)
		t.columns = append(t.columns, tableColumn{name: cell, width: min(cell.width, maxColumnWidth)})
	}
	return t
}

func (t *tableWriter) writeRow(row []value.Value) error {
	cells := make([]tableCell, len(row))
	for i, v := range row {
		column := &t.columns[i]
		cells[i] = newCell(display.FormatValue(v), stylePlain)
		if v.IsNull() {
			cells[i].style = styleFaint
		}
		if width := min(cells[i].width, maxColumnWidth); width > column.width {
			column.width, t.isHeaderStale = width, true
		}
		column.hasNumbers = column.hasNumbers || v.Kind() == value.KindInt || v.Kind() == value.KindReal
		column.hasText = column.hasText || v.Kind() == value.KindText
	}
	t.block = append(t.block, cells)
	if len(t.block) < blockRowCount {
		return nil
	}
	return t.flushBlock()
}

func (t *tableWriter) finishOutput() error {
	if t.hasHeader && len(t.block) == 0 {
		return nil
	}
	return t.flushBlock()
}

func (t *tableWriter) flushBlock() error {
	panels := t.splitPanels()
	for _, panel := range panels {
		if !t.hasHeader || t.isHeaderStale || len(panels) > 1 {
			t.writeHeader(panel)
		}
		for _, cells := range t.block {
			t.writeLine(panel, cells)
		}
	}
	t.block, t.isHeaderStale = t.block[:0], false
	return t.out.Flush()
}

// splitPanels partitions the columns, in order, into the fewest panels that fit maxWidth.
func (t *tableWriter) splitPanels() [][]int {
	var panels [][]int
	panel := slices.Clone(t.keyColumnIndexes)
	for i := range t.columns {
		if slices.Contains(t.keyColumnIndexes, i) {
			continue
		}
		if t.maxWidth > 0 && len(panel) > len(t.keyColumnIndexes) && t.measurePanelWidth(panel)+t.columns[i].width > t.maxWidth {
			panels, panel = append(panels, panel), slices.Clone(t.keyColumnIndexes)
		}
		panel = append(panel, i)
	}
	panels = append(panels, panel)
	slices.Sort(panels[0])
	return panels
}

func (t *tableWriter) measurePanelWidth(panel []int) (width int) {
	for _, i := range panel {
		width += t.columns[i].width + len(columnSeparator)
	}
	return width
}

func (t *tableWriter) writeHeader(panel []int) {
	if t.hasHeader {
		t.writeLine(nil, nil)
	}
	t.hasHeader = true
	names, rules := make([]tableCell, len(t.columns)), make([]tableCell, len(t.columns))
	for _, i := range panel {
		names[i] = t.columns[i].name
		rules[i] = newCell(strings.Repeat("─", t.columns[i].width), styleFaint)
	}
	t.writeLine(panel, names)
	t.writeLine(panel, rules)
}

func (t *tableWriter) writeLine(panel []int, cells []tableCell) {
	var line strings.Builder
	for n, i := range panel {
		cell, column := cells[i], t.columns[i]
		pad := strings.Repeat(" ", max(0, column.width-cell.width))
		if column.hasNumbers && !column.hasText {
			line.WriteString(pad)
			pad = ""
		}
		line.WriteString(t.styler.applyStyle(cell.style, cell.text))
		if n < len(panel)-1 {
			line.WriteString(pad + columnSeparator)
		}
	}
	line.WriteByte('\n')
	_, _ = t.out.WriteString(line.String()) // Flush reports the error
}
