package grid

import (
	"slices"
	"strings"

	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/component/zone"
)

const (
	columnGap                 = 2
	marginWidth               = 3  // the gutter and a space on the left, and the scroll indicator on the right
	maxColumnWidth            = 30 // applies while other columns are out of view
	minCompactWidth           = 14 // applies if the grid IsCompact
	minSubheadersForSeparator = 2  // this many subheader lines would be mistaken for rows without a rule
	minColumnWidth            = 4  // a narrower column is unreadable
)

type visibleColumn struct{ columnIndex, width int }

// View renders the header and the visible rows.
func (g *Grid[T]) View(width, height int) []string {
	t, lines := g.dependencies.Theme, g.renderFilterStatus()
	subheaderCount := 0
	for _, c := range g.visibleTable.Columns {
		subheaderCount = max(subheaderCount, len(c.Subheaders))
	}
	g.visibleRowCount = max(height-len(lines)-1-subheaderCount-min(subheaderCount/minSubheadersForSeparator, 1), 1)
	g.rowOffset = draw.ClampScrollOffset(g.rowOffset, g.cursorRowIndex, g.visibleTable.RowCount, g.visibleRowCount)
	rows := make([][]Cell, min(g.visibleRowCount, g.visibleTable.RowCount-g.rowOffset))
	for i := range rows {
		rows[i] = []Cell{{Text: "…", Style: theme.Muted}}
		if row, ok := g.getCachedRow(g.rowOffset + i); ok {
			rows[i] = g.visibleTable.BuildCells(row)
			g.widenColumns(rows[i])
		}
	}
	var hasMoreColumns bool
	g.visibleColumns, hasMoreColumns = g.layoutColumns(width - marginWidth)
	switch {
	case g.visibleTable.RowCount == 0 && g.sourceIndexes == nil:
		return draw.CenterText(width, height, t.RenderMarkup(theme.Muted, g.EmptyText))
	case g.err != nil:
		return slices.Concat(g.renderHeader(subheaderCount, hasMoreColumns, width), draw.RenderError(t, g.err, width))
	}
	lines = append(lines, g.renderHeader(subheaderCount, hasMoreColumns, width)...)
	for i, cells := range rows {
		lines = append(lines, g.renderRow(g.rowOffset+i, cells, width))
	}
	return lines
}

func (g *Grid[T]) renderRow(n int, cells []Cell, width int) string {
	t, isHighlighted := g.dependencies.Theme, n == g.cursorRowIndex && !g.IsUnfocused
	line := g.renderCells(g.visibleColumns, isHighlighted, func(column int) Cell {
		cell := getCellOrEmpty(cells, column)
		if isHighlighted && !g.IsList && column == g.GetColumnIndex() && cell.Style == theme.Plain {
			cell.Style = theme.Bold
		}
		return cell
	})
	gutter := t.RenderGutter(n == g.cursorRowIndex)
	if n == g.cursorRowIndex && g.IsUnfocused {
		gutter = t.Render(theme.Border, "▌")
	}
	line = gutter + line + t.RenderRow(isHighlighted, theme.Plain, draw.RepeatSpace(width-1-draw.MeasureWidth(line)))
	return t.Zones.AddTarget(line, zone.Target{OnScroll: g.scrollRows, OnClick: func(x int) string {
		moved := g.handleClick(x)
		g.scrollRows(n - g.cursorRowIndex)
		if isHighlighted && !moved {
			return "enter"
		}
		return ""
	}})
}

// handleClick moves the cursor to the column at x, and reports whether the column changed.
func (g *Grid[T]) handleClick(x int) (moved bool) {
	if g.OnClick != nil {
		g.OnClick()
	}
	before, edge := g.cursorColumnIndex, 1
	for _, s := range g.visibleColumns {
		if x >= edge && !g.IsList {
			g.MoveToColumn(s.columnIndex)
		}
		edge += s.width + columnGap
	}
	return g.cursorColumnIndex != before
}

func (g *Grid[T]) renderHeader(subheaderCount int, hasMoreColumns bool, width int) []string {
	t := g.dependencies.Theme
	titles := " " + g.renderCells(g.visibleColumns, false, func(column int) Cell {
		if !g.IsList && !g.IsUnfocused && column == g.GetColumnIndex() {
			return Cell{Text: g.formatTitle(column), Style: theme.ShortcutKey}
		}
		return Cell{Text: g.formatTitle(column), Style: theme.Bold}
	})
	titles = t.Zones.AddTarget(titles, zone.Target{OnScroll: g.scrollRows, OnClick: func(x int) string {
		g.handleClick(x)
		return "S"
	}})
	if hasMoreColumns {
		titles = draw.AlignLeft(titles, width-1) + t.Zones.AddKeyTarget(t.Render(theme.ShortcutKey, "›"), "right")
	}
	lines := []string{titles}
	for n := range subheaderCount {
		lines = append(lines, " "+g.renderCells(g.visibleColumns, false, func(column int) Cell { return getCellOrEmpty(g.visibleTable.Columns[column].Subheaders, n) }))
	}
	if subheaderCount >= minSubheadersForSeparator {
		lines = append(lines, " "+draw.RenderRule(t, "", "", width-2))
	}
	return lines
}

func (g *Grid[T]) renderCells(columns []visibleColumn, isHighlighted bool, cell func(column int) Cell) string {
	t := g.dependencies.Theme
	var b strings.Builder
	for i, s := range columns {
		c, fit, prefix := cell(s.columnIndex), draw.AlignLeft, draw.RepeatSpace(columnGap)
		if g.visibleTable.Columns[s.columnIndex].IsRightAligned {
			fit = draw.AlignRight
		}
		if i == 0 {
			prefix = " "
		}
		if i == g.pinnedColumnCount && g.columnOffset > g.pinnedColumnCount { // columns are scrolled out of view at this position
			b.WriteString(t.RenderRow(isHighlighted, theme.Border, prefix[1:]+"┆"))
			prefix = ""
		}
		b.WriteString(t.RenderRow(isHighlighted, c.Style, prefix+fit(c.formatText(), s.width)))
	}
	return b.String()
}

// layoutColumns selects the visible columns, and reports whether there are more to their right.
func (g *Grid[T]) layoutColumns(availableWidth int) (columns []visibleColumn, hasMoreColumns bool) {
	for _, column := range g.columnOrder {
		columns = append(columns, visibleColumn{column, g.columnWidths[column]})
	}
	minWidth := maxColumnWidth
	if compact := slices.Clone(columns); g.IsCompact {
		shrinkColumns(compact, availableWidth, minCompactWidth)
		if sumWidths(compact) <= availableWidth {
			columns = compact
		}
	}
	if g.IsList {
		minWidth = minColumnWidth
		if last := len(columns) - 1; last > 0 && g.visibleTable.Columns[columns[last].columnIndex].IsFlexible {
			columns[last].width = max(availableWidth-sumWidths(columns[:last])-columnGap, availableWidth/5)
		}
	}
	shrinkColumns(columns, availableWidth, minWidth)
	if g.IsList || sumWidths(columns) <= availableWidth {
		g.columnOffset = g.pinnedColumnCount
		return columns, false
	}
	shrinkColumns(columns[:g.pinnedColumnCount], availableWidth/2, minColumnWidth)
	if g.pinnedColumnCount > 0 {
		availableWidth -= sumWidths(columns[:g.pinnedColumnCount]) + columnGap
	}
	g.columnOffset = max(min(g.columnOffset, g.cursorColumnIndex), g.pinnedColumnCount)
	for g.columnOffset < g.cursorColumnIndex && sumWidths(columns[g.columnOffset:g.cursorColumnIndex+1]) > availableWidth {
		g.columnOffset++
	}
	visible := slices.Clone(columns[:g.pinnedColumnCount])
	for _, s := range columns[g.columnOffset:] {
		if s.width > availableWidth {
			// A truncated number could be misread as a different number.
			isFirst, isNumber := len(visible) == g.pinnedColumnCount, g.visibleTable.Columns[s.columnIndex].IsRightAligned
			if isFirst && availableWidth >= minColumnWidth || availableWidth >= 2*minColumnWidth && !isNumber {
				visible = append(visible, visibleColumn{s.columnIndex, availableWidth})
			}
			return visible, true
		}
		visible, availableWidth = append(visible, s), availableWidth-s.width-columnGap
	}
	return visible, false
}

func sumWidths(columns []visibleColumn) int {
	total := -columnGap
	for _, s := range columns {
		total += s.width + columnGap
	}
	return total
}

// shrinkColumns narrows the widest columns until their total fits the available width or none exceeds minWidth.
func shrinkColumns(columns []visibleColumn, availableWidth, minWidth int) {
	for limit := max(availableWidth, minWidth); limit >= minWidth && sumWidths(columns) > availableWidth; limit-- {
		for i := range columns {
			columns[i].width = min(columns[i].width, limit)
		}
	}
}
