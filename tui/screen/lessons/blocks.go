package lessons

import (
	"fmt"
	"strconv"
	"strings"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
)

// blockRenderer renders a paragraph or a figure from precomputed engine results.
type blockRenderer = func(t *theme.Theme, width int) []string

// page is the blocks of one step, separated by blank lines.
type page []blockRenderer

const maxTextWidth = 96

func (p page) renderBlocks(t *theme.Theme, width int) []string {
	var lines []string
	for _, b := range p {
		lines = append(append(lines, ""), b(t, width)...)
	}
	return lines[1:]
}

// renderEmphasis renders text in which *asterisks* enclose emphasized words.
func renderEmphasis(t *theme.Theme, text string) string {
	parts := strings.Split(text, "*")
	for i := 1; i < len(parts); i += 2 {
		parts[i] = t.Render(theme.Bold, parts[i])
	}
	return t.RenderMarkup(theme.Plain, strings.Join(parts, ""))
}

func newParagraph(format string, args ...any) blockRenderer {
	return func(t *theme.Theme, width int) []string {
		return draw.WrapParagraph(renderEmphasis(t, fmt.Sprintf(format, args...)), min(width, maxTextWidth))
	}
}

// newMisconceptionBlock contrasts a common misconception with the fact that the page demonstrates.
func newMisconceptionBlock(misconception, format string, args ...any) blockRenderer {
	return func(t *theme.Theme, width int) []string {
		width = min(width, maxTextWidth) - 1
		return append(draw.WrapIndented(t.Render(theme.Error, " ✗ Myth  "), t.Render(theme.Muted, "“"+misconception+"”"), width),
			draw.WrapIndented(t.Render(theme.Added, " ✓ Fact  "), renderEmphasis(t, fmt.Sprintf(format, args...)), width)...)
	}
}

func addTitle(title string, b blockRenderer) blockRenderer {
	return addStyledTitle(theme.Accent, title, b)
}

func addStyledTitle(style theme.Style, title string, b blockRenderer) blockRenderer {
	return func(t *theme.Theme, width int) []string {
		return append([]string{" " + draw.RenderRule(t, t.Render(style, title), "", width-2)}, b(t, width)...)
	}
}

// joinHorizontally divides the width among blocks by weights, or stacks them vertically on a narrow screen.
func joinHorizontally(weights []int, blocks ...blockRenderer) blockRenderer {
	const minWidth = 78
	return func(t *theme.Theme, width int) []string {
		if width < minWidth {
			return page(blocks).renderBlocks(t, width)
		}
		totalWeight := 0
		for _, w := range weights {
			totalWeight += w
		}
		var lines []string
		left := 0
		for i, b := range blocks {
			availableWidth := width * weights[i] / totalWeight
			if i == len(blocks)-1 {
				availableWidth = width - left
			}
			for y, line := range b(t, availableWidth) {
				if y == len(lines) {
					lines = append(lines, "")
				}
				lines[y] = draw.AlignLeft(lines[y], left) + line
			}
			left += availableWidth
		}
		return lines
	}
}

// newStaticTable returns an empty table. A title prefixed with > is right-aligned, and one prefixed with ? is optional.
func newStaticTable(titles ...string) *statictable.Table {
	table := &statictable.Table{}
	for _, title := range titles {
		title, isOptional := strings.CutPrefix(title, "?")
		title, isRightAligned := strings.CutPrefix(title, ">")
		table.Columns = append(table.Columns, statictable.Column{Title: title, IsRightAligned: isRightAligned, IsOptional: isOptional})
	}
	return table
}

func appendRow(table *statictable.Table, symbol string, style theme.Style, texts ...string) []grid.Cell {
	row := statictable.Row{Symbol: symbol, Style: style}
	for _, text := range texts {
		row.Cells = append(row.Cells, grid.Cell{Text: text, Style: style})
	}
	table.Rows = append(table.Rows, row)
	return row.Cells
}

// buildTable lists the columns named by titles, in the notation of newStaticTable. The title "line" gives the line number.
func (s sampleFile) buildTable(titles ...string) *statictable.Table {
	table := newStaticTable(titles...)
	for _, row := range s.rows {
		texts := make([]string, len(titles))
		for c, column := range table.Columns {
			texts[c] = strconv.Itoa(row.Line)
			if column.Title != "line" {
				texts[c] = s.getCell(row, column.Title)
			}
		}
		appendRow(table, "", theme.Plain, texts...)
	}
	return table
}

func newCountsBlock(counts etl.Counts) blockRenderer {
	return func(t *theme.Theme, width int) []string {
		return draw.WrapParagraph(changes.RenderInlineCounts(t, counts), width)
	}
}

func newCodeBlock(text string) blockRenderer {
	return func(t *theme.Theme, width int) []string {
		var lines []string
		for line := range strings.SplitSeq(text, "\n") {
			lines = append(lines, draw.WrapIndented(t.Render(theme.Border, " ┃ "), t.Render(theme.Overwritten, value.SanitizeForTerminal(line)), width-1)...)
		}
		return lines
	}
}

type chartBar struct {
	label, caption string
	count          int64
	style          theme.Style
}

func newBarChart(bars ...chartBar) blockRenderer {
	maxCount, labelWidth := int64(1), 0
	for _, a := range bars {
		maxCount, labelWidth = max(maxCount, a.count), max(labelWidth, draw.MeasureWidth(a.label))
	}
	return func(t *theme.Theme, width int) []string {
		var lines []string
		for _, a := range bars {
			prefix := "   " + draw.AlignLeft(a.label, labelWidth) + t.Render(theme.Bold, draw.AlignRight(fault.FormatNumber(int(a.count)), 7)) + "  "
			bar := max(int64(width-draw.MeasureWidth(prefix)-2)*a.count/maxCount, 1)
			lines = append(lines, "", prefix+t.Render(a.style, strings.Repeat("█", int(bar))), draw.RepeatSpace(draw.MeasureWidth(prefix))+t.Render(theme.Muted, a.caption))
		}
		return lines
	}
}
