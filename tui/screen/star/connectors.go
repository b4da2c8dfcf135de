package star

import (
	"cmp"
	"slices"
	"strings"

	"dimly/tui/component/theme"
)

// connector joins the rows of a table's links, on the inner edge of a channel, to its row on the outer edge.
type connector struct {
	tableRow int
	ports    []port
}

// port is the end of one link at a fact table.
type port struct {
	row           int
	isHighlighted bool
}

func (w connector) getSpan() (top, bottom int) {
	top, bottom = w.tableRow, w.tableRow
	for _, p := range w.ports {
		top, bottom = min(top, p.row), max(bottom, p.row)
	}
	return top, bottom
}

// The directions in which a line leaves a cell.
const (
	directionUp = 1 << iota
	directionDown
	directionLeft
	directionRight
)

// junctionSymbols is indexed by a set of directions.
const junctionSymbols = " │││─╯╮┤─╰╭├─┴┬┼"

type channelCell struct {
	directions    int
	isHighlighted bool
}

// channel is the area between the fact tables and one column of dimensions, by row. Its column 0 is next to the facts.
type channel [][]channelCell

// routeConnectors gives each connector a vertical lane. The outermost connectors get the lanes nearest to the facts, so that those of one fact table never cross.
func routeConnectors(connectors []connector, width, height int) channel {
	c := make(channel, height)
	for row := range c {
		c[row] = make([]channelCell, width)
	}
	getRank := func(w connector) int {
		if top, _ := w.getSpan(); top == w.tableRow {
			return w.tableRow
		}
		return 2*height - w.tableRow
	}
	slices.SortFunc(connectors, func(a, b connector) int { return cmp.Compare(getRank(a), getRank(b)) })
	lanes, laneCount := make([]int, len(connectors)), 1
	for i, w := range connectors {
		top, bottom := w.getSpan()
		for k, other := range connectors[:i] {
			if otherTop, otherBottom := other.getSpan(); top <= otherBottom && otherTop <= bottom {
				lanes[i] = max(lanes[i], lanes[k]+1)
			}
		}
		laneCount = max(laneCount, lanes[i]+1)
	}
	for i, w := range connectors {
		c.addConnector(w, min((lanes[i]+1)*width/(laneCount+1), width-1))
	}
	return c
}

// addConnector draws w with its vertical part in column. Where it crosses another connector, the highlighted or else the later one is on top.
func (c channel) addConnector(w connector, column int) {
	cells := map[[2]int]channelCell{}
	addLine := func(row, x, directions int, isHighlighted bool) {
		cell := cells[[2]int{row, x}]
		cells[[2]int{row, x}] = channelCell{cell.directions | directions, cell.isHighlighted || isHighlighted}
	}
	for _, p := range w.ports {
		for x := range c[0] {
			row := p.row
			if x > column {
				row = w.tableRow
			}
			if x != column {
				addLine(row, x, directionLeft|directionRight, p.isHighlighted)
			}
		}
		addLine(p.row, column, directionLeft, p.isHighlighted)
		addLine(w.tableRow, column, directionRight, p.isHighlighted)
		for row := min(p.row, w.tableRow); row < max(p.row, w.tableRow); row++ {
			addLine(row, column, directionDown, p.isHighlighted)
			addLine(row+1, column, directionUp, p.isHighlighted)
		}
	}
	for position, cell := range cells {
		if target := &c[position[0]][position[1]]; cell.isHighlighted || !target.isHighlighted {
			*target = cell
		}
	}
}

// renderRow renders one row of the channel. If isMirrored is set, the facts are on its right.
func (c channel) renderRow(t *theme.Theme, row int, isMirrored bool) string {
	symbols, parts := []rune(junctionSymbols), make([]string, len(c[row]))
	for x, cell := range c[row] {
		directions, style := cell.directions, theme.Muted
		if horizontal := directions & (directionLeft | directionRight); isMirrored && (horizontal == directionLeft || horizontal == directionRight) {
			directions ^= directionLeft | directionRight
		}
		if cell.isHighlighted {
			style = theme.Accent
		}
		if parts[x] = string(symbols[directions]); directions != 0 {
			parts[x] = t.Render(style, parts[x])
		}
	}
	if isMirrored {
		slices.Reverse(parts)
	}
	return strings.Join(parts, "")
}
