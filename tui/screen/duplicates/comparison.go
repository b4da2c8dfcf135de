package duplicates

import (
	"slices"
	"strconv"
	"unicode"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// comparisonTable renders the rows of a group side by side, with one line per source column.
type comparisonTable struct {
	theme            *theme.Theme
	group            group
	sourceName       string
	columnNames      []string
	selectedRowIndex int
	onSelect         func(row int) // called for a click on a row's heading; may be nil
}

const (
	minColumnWidth = 22 // fits a row's heading
	maxColumnWidth = 44
	columnGap      = 2
)

// renderTable returns the header and body lines. Long values are wrapped if wrapsValues is set, and otherwise truncated.
func (c comparisonTable) renderTable(width int, wrapsValues bool) (header, body []string) {
	t, g := c.theme, c.group
	labelWidth := min(max(draw.MeasureMaxWidth(c.columnNames, value.SanitizeForTerminal), len("10-12 of 99")), width/4)
	availableWidth := width - labelWidth - 4
	visibleCount := min(max(availableWidth/minColumnWidth, 1), len(g.Rows))
	cellWidth, first := max(min(availableWidth/visibleCount, maxColumnWidth)-columnGap, 1), min(c.selectedRowIndex/visibleCount*visibleCount, len(g.Rows)-visibleCount)

	heading := draw.RepeatSpace(labelWidth + 3)
	if totalCount := len(g.Rows) + g.OmittedRowCount; visibleCount < totalCount {
		heading = t.Render(theme.Muted, draw.AlignLeft(" "+strconv.Itoa(first+1)+"-"+strconv.Itoa(first+visibleCount)+" of "+fault.FormatNumber(totalCount), labelWidth+3))
	}
	for row := first; row < first+visibleCount; row++ {
		heading += " " + c.renderHeading(row, cellWidth+columnGap-1)
	}
	columns := g.ListRelevantColumns() // the matched and differing columns go first
	for column := range c.columnNames {
		columns = appendUnique(columns, column)
	}
	for _, column := range columns {
		body = append(body, c.renderColumn(column, first, visibleCount, labelWidth, cellWidth, wrapsValues)...)
	}
	return []string{heading}, body
}

func (c comparisonTable) renderHeading(row, width int) string {
	g, r := c.group, c.group.Rows[row]
	symbol, outcome, style := "✓", g.FormatOutcome(row), theme.Added
	switch {
	case r.IsDropped:
		symbol, style = "-", theme.PunchThrough
	case r.IsDroppedIfAccepted:
		symbol, style = "?", theme.Changed
	case g.IsUndecided && g.List == etl.RepeatedKeys:
		symbol, style = "!", theme.Error
	case r.IsProtected:
		outcome = "protected"
	}
	text := symbol + " " + fault.FormatLine(c.sourceName, r.Line) + " " + outcome
	if draw.MeasureWidth(text) > width-1 {
		text = symbol + " " + strconv.Itoa(r.Line) + " " + outcome
	}
	isSelected := row == c.selectedRowIndex && g.List != etl.IdenticalRows
	text = c.theme.RenderRow(isSelected, style, draw.AlignLeft(text, width-1))
	if isSelected {
		text = c.theme.Render(theme.Accent, "▶") + text
	} else {
		text = " " + text
	}
	if c.onSelect == nil {
		return text
	}
	return c.theme.Zones.AddClickTarget(text, func() { c.onSelect(row) })
}

func (c comparisonTable) renderColumn(column, first, visibleCount, labelWidth, cellWidth int, wrapsValues bool) []string {
	t, g := c.theme, c.group
	name, isDifferent := draw.AlignLeft(value.SanitizeForTerminal(c.columnNames[column]), labelWidth), slices.Contains(g.DifferingColumnIndexes, column)
	prefix := "   " + t.Render(theme.Muted, name)
	if isDifferent {
		prefix = t.Render(theme.Changed, " ~ ") + name
	}
	cells, height := make([][]string, visibleCount), 1
	for i := range cells {
		text := c.renderValue(first+i, column, isDifferent)
		cells[i] = []string{text}
		if wrapsValues {
			cells[i] = draw.WrapText(text, cellWidth)
		}
		height = max(height, len(cells[i]))
	}
	lines := draw.FitBlock([]string{prefix}, labelWidth+3, height)
	for _, item := range cells {
		for y, line := range draw.FitBlock(item, cellWidth, height) {
			lines[y] += draw.RepeatSpace(columnGap) + line
		}
	}
	return lines
}

// renderValue renders a cell. If it nearly equals the marked row's, as with a typo, only the differing range is highlighted.
func (c comparisonTable) renderValue(row, column int, isDifferent bool) string {
	const maxBytes = 2000 // a cell may contain megabytes
	t, rows := c.theme, c.group.Rows
	getRunes := func(row int) []rune {
		return []rune(value.SanitizeForTerminal(rows[row].Cells[column][:min(len(rows[row].Cells[column]), maxBytes)]))
	}
	runes := getRunes(row)
	switch {
	case len(runes) == 0:
		return t.Render(theme.Muted, display.NullSymbol)
	case !isDifferent && slices.Contains(c.group.MatchedColumnIndexes, column):
		return string(runes)
	case !isDifferent:
		return t.Render(theme.Muted, string(runes))
	}
	otherRow := c.selectedRowIndex
	if row == otherRow {
		otherRow = slices.IndexFunc(rows, func(r etl.DuplicateRow) bool { return r.Cells[column] != rows[row].Cells[column] })
	}
	from, to := findDifferingRange(runes, getRunes(otherRow))
	return string(runes[:from]) + t.Render(theme.Changed, string(runes[from:to])) + string(runes[to:])
}

// findDifferingRange returns the range of a that differs from b. It is all of a if they have little in common or a is numeric.
func findDifferingRange(a, b []rune) (from, to int) {
	minLength, end := min(len(a), len(b)), 0
	for from < minLength && a[from] == b[from] {
		from++
	}
	for from+end < minLength && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	switch commonLength := from + end; {
	case slices.Equal(a, b):
		return 0, 0
	case !slices.ContainsFunc(a, unicode.IsLetter) || commonLength < 5 || 2*commonLength < max(len(a), len(b)):
		return 0, len(a)
	case commonLength == len(a): // b has an insertion here, so highlight the adjacent characters
		return max(from-1, 0), min(from+1, len(a))
	}
	return from, len(a) - end
}
