package star

import (
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/component/zone"
)

// diagram renders a layout.
type diagram struct {
	*layout
	theme         *theme.Theme
	selectedIndex int
	hasStatus     bool // the tables' rows, loads and pending files have been read
	onClick       func(tableIndex int) (key string)
}

// boxBorder holds the symbols of a box. A fact table's are heavier, and the selected table's are double, so neither needs color.
type boxBorder struct{ topLeft, topRight, bottomLeft, bottomRight, horizontal, vertical, leftPort, rightPort string }

func (d diagram) getBorder(tableIndex int) (boxBorder, theme.Style) {
	switch {
	case tableIndex == d.selectedIndex:
		return boxBorder{"╔", "╗", "╚", "╝", "═", "║", "╢", "╟"}, theme.Accent
	case d.tables[tableIndex].Kind == etl.FactTable:
		return boxBorder{"┏", "┓", "┗", "┛", "━", "┃", "┨", "┠"}, theme.Muted
	}
	return boxBorder{"╭", "╮", "╰", "╯", "─", "│", "┤", "├"}, theme.Muted
}

// render returns layout.height lines, centered in width.
func (d diagram) render(width int) []string {
	center := d.renderCenter()
	left, leftChannel := d.renderSide(leftColumn)
	right, rightChannel := d.renderSide(rightColumn)
	margin, lines := draw.RepeatSpace((width-2*d.sideWidth-2*d.channelWidth-d.centerWidth)/2), make([]string, d.height)
	for row := range lines {
		lines[row] = margin + left[row] + leftChannel.renderRow(d.theme, row, true) + center[row] + rightChannel.renderRow(d.theme, row, false) + right[row]
	}
	return lines
}

func (d diagram) renderSide(column int) ([]string, channel) {
	lines, connectors := draw.FitBlock(nil, d.sideWidth, d.height), d.buildConnectors(column, d.selectedIndex)
	for i, b := range d.columns[column] {
		rows := d.listStatusRows(d.tables[b.tableIndex])
		if isLinked := len(connectors[i].ports) > 0; isLinked {
			row := &rows[connectors[i].tableRow-b.topRow-1]
			row.hasLeftPort, row.hasRightPort = column == rightColumn, column == leftColumn
		}
		copy(lines[b.topRow:], d.renderBox(b.tableIndex, rows, d.sideWidth))
	}
	return lines, routeConnectors(slices.DeleteFunc(connectors, func(w connector) bool { return len(w.ports) == 0 }), d.channelWidth, d.height)
}

func (d diagram) renderCenter() []string {
	t := d.theme
	if len(d.columns[centerColumn]) == 0 {
		text := draw.CenterText(d.centerWidth, d.height, t.Render(theme.Muted, "No fact table yet."), t.RenderMarkup(theme.Muted, "`F` adds one."))
		return draw.FitBlock(text, d.centerWidth, d.height)
	}
	lines := draw.FitBlock(nil, d.centerWidth, d.height)
	for _, b := range d.columns[centerColumn] {
		table := d.tables[b.tableIndex]
		rows := append(d.listStatusRows(table), make([]boxRow, b.height-boxHeight)...)
		for i, link := range table.Links {
			if link.TableIndex < 0 {
				continue
			}
			row, style := &rows[b.portRows[i]-1], theme.Muted
			if d.selectedIndex == b.tableIndex || d.selectedIndex == link.TableIndex {
				style = theme.Accent
			}
			if label := t.Render(style, value.SanitizeForTerminal(link.Column)); d.columnIndexes[link.TableIndex] == leftColumn {
				row.leftText, row.hasLeftPort = label, true
			} else {
				row.rightText, row.hasRightPort = label, true
			}
		}
		copy(lines[b.topRow:], d.renderBox(b.tableIndex, rows, d.centerWidth))
	}
	return lines
}

// boxRow is a line between the borders of a box.
type boxRow struct {
	leftText, rightText       string
	hasLeftPort, hasRightPort bool
}

// listStatusRows returns the row count and the last load of table.
func (d diagram) listStatusRows(table etl.ProjectTable) []boxRow {
	t, rows := d.theme, make([]boxRow, 2)
	switch {
	case !d.hasStatus:
		rows[0].leftText = t.Render(theme.Muted, "…")
	case table.RowCount == 0 && table.LastLoad == nil:
		rows[0].leftText = t.Render(theme.Muted, "not loaded")
	default:
		rows[0].leftText = fault.FormatCount(table.RowCount, "row")
	}
	switch last := table.LastLoad; {
	case table.Kind == etl.CalendarTable:
		rows[1].leftText = t.Render(theme.Muted, "calendar")
	case last != nil && last.IsRewrite():
		rows[1].leftText = t.Render(theme.Muted, "rewritten")
	case last != nil:
		rows[1].leftText = t.Render(theme.Muted, "as of "+display.FormatTime(last.LoadTime.Day()))
	}
	return rows
}

// renderPendingLabel renders what table needs: a fix, or the load of its pending files. It is "" if it needs neither.
func renderPendingLabel(t *theme.Theme, table etl.ProjectTable) string {
	switch {
	case table.Err != nil:
		return t.Render(theme.Error, "! error")
	case len(table.PendingFiles) > 0:
		return t.Render(theme.Added, "+ "+fault.FormatCount(len(table.PendingFiles), "new file"))
	}
	return ""
}

func (d diagram) renderBox(tableIndex int, rows []boxRow, width int) []string {
	t, table := d.theme, d.tables[tableIndex]
	border, style := d.getBorder(tableIndex)
	renderEdge := func(start, label, end string) string {
		if label != "" {
			label = " " + draw.TruncateRight(label, width-4) + " "
		}
		return t.Render(style, start) + label + t.Render(style, strings.Repeat(border.horizontal, max(width-2-draw.MeasureWidth(label), 0))+end)
	}
	lines := []string{renderEdge(border.topLeft, t.Render(theme.Bold, value.SanitizeForTerminal(table.Name)), border.topRight)}
	for _, row := range rows {
		left, right := border.vertical, border.vertical
		if row.hasLeftPort {
			left = border.leftPort
		}
		if row.hasRightPort {
			right = border.rightPort
		}
		text := draw.AlignLeft(row.leftText, width-4)
		if row.rightText != "" {
			text = draw.AlignLeft(draw.JustifyLine(row.leftText, draw.TruncateRight(row.rightText, width-5), width-4), width-4)
		}
		lines = append(lines, t.Render(style, left)+" "+text+" "+t.Render(style, right))
	}
	lines = append(lines, renderEdge(border.bottomLeft, renderPendingLabel(t, table), border.bottomRight))
	for i, line := range lines {
		lines[i] = t.Zones.AddTarget(line, zone.Target{OnClick: func(int) string { return d.onClick(tableIndex) }})
	}
	return lines
}
