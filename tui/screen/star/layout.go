package star

import (
	"cmp"
	"slices"

	"dimly/etl"
	"dimly/tui/component/draw"
)

// The columns of the diagram.
const (
	leftColumn = iota
	centerColumn
	rightColumn
)

// boxHeight is the height of a table without links: two borders, its rows and its last load.
const boxHeight = 4

// box is the position of a table in the diagram.
type box struct {
	tableIndex     int
	topRow, height int
	// portRows is the row of each link of a fact table, within the box. It is 0 for a link whose table is not in the project.
	portRows []int
}

// layout is the geometry of the diagram: facts in the center column, and the other tables on both sides.
type layout struct {
	tables        []etl.ProjectTable
	columns       [3][]box
	columnIndexes []int // by table
	sideWidth     int
	centerWidth   int
	channelWidth  int
	height        int // may exceed the height that was asked for
}

// assignColumns returns the table indexes of each column, from the top. A dimension is as near as possible to the facts that link to it.
func assignColumns(tables []etl.ProjectTable) (columns [3][]int) {
	var sideTables []int
	rankSums, linkCounts := make([]float64, len(tables)), make([]float64, len(tables))
	for i, table := range tables {
		if table.Kind != etl.FactTable {
			sideTables = append(sideTables, i)
			continue
		}
		for _, link := range table.Links {
			if link.TableIndex >= 0 {
				rankSums[link.TableIndex] += float64(len(columns[centerColumn]))
				linkCounts[link.TableIndex]++
			}
		}
		columns[centerColumn] = append(columns[centerColumn], i)
	}
	getRank := func(index int) float64 {
		if linkCounts[index] == 0 {
			return float64(len(tables))
		}
		return rankSums[index] / linkCounts[index]
	}
	slices.SortStableFunc(sideTables, func(a, b int) int { return cmp.Compare(getRank(a), getRank(b)) })
	for position, index := range sideTables {
		side := [...]int{leftColumn, rightColumn}[position%2]
		columns[side] = append(columns[side], index)
	}
	return columns
}

func buildLayout(tables []etl.ProjectTable, width, height int) *layout {
	l := &layout{tables: tables, columnIndexes: make([]int, len(tables))}
	for column, indexes := range assignColumns(tables) {
		for _, index := range indexes {
			l.columnIndexes[index] = column
			l.columns[column] = append(l.columns[column], box{tableIndex: index, height: boxHeight})
		}
	}
	l.allocateWidths(width)
	for i := range l.columns[centerColumn] {
		l.assignPorts(&l.columns[centerColumn][i])
	}
	l.height = height
	for _, boxes := range l.columns {
		l.height = max(l.height, sumHeights(boxes))
	}
	for column, boxes := range l.columns {
		const maxGap = 3
		gap := min((l.height-sumHeights(boxes))/max(len(boxes), 1), maxGap)
		top := (l.height - sumHeights(boxes) - gap*(len(boxes)-1)) / 2
		if column == centerColumn { // the links are below the middle of their box
			top = max(top-1, 0)
		}
		for i := range boxes {
			boxes[i].topRow, top = top, top+boxes[i].height+gap
		}
	}
	return l
}

func sumHeights(boxes []box) (height int) {
	for _, b := range boxes {
		height += b.height
	}
	return height
}

func (l *layout) allocateWidths(width int) {
	const minSideWidth, minCenterWidth, maxChannelWidth, padding = 20, 28, 18, 6
	sideWidth, centerWidth := minSideWidth, minCenterWidth
	for i, table := range l.tables {
		nameWidth := draw.MeasureMaxWidth([]string{table.Name}, func(name string) string { return name }) + padding
		if l.columnIndexes[i] != centerColumn {
			sideWidth = max(sideWidth, nameWidth)
			continue
		}
		centerWidth = max(centerWidth, nameWidth, 2*draw.MeasureMaxWidth(table.Links, func(link etl.ProjectLink) string { return link.Column })+padding)
	}
	l.sideWidth, l.centerWidth = min(sideWidth, width/4), min(centerWidth, width*3/8)
	l.channelWidth = min(max((width-2*l.sideWidth-l.centerWidth)/2, 1), maxChannelWidth)
}

// listSideLinks returns the indexes of the links of a fact table that lead to column, in the order of their tables.
func (l *layout) listSideLinks(tableIndex, column int) (linkIndexes []int) {
	for _, b := range l.columns[column] {
		for i, link := range l.tables[tableIndex].Links {
			if link.TableIndex == b.tableIndex {
				linkIndexes = append(linkIndexes, i)
			}
		}
	}
	return linkIndexes
}

// assignPorts gives each link a row. A left and a right link share one if both labels fit.
func (l *layout) assignPorts(b *box) {
	links := l.tables[b.tableIndex].Links
	left, right := l.listSideLinks(b.tableIndex, leftColumn), l.listSideLinks(b.tableIndex, rightColumn)
	b.portRows = make([]int, len(links))
	const padding = 5
	for len(left)+len(right) > 0 {
		isShared := len(left) > 0 && len(right) > 0 && draw.MeasureWidth(links[left[0]].Column+links[right[0]].Column)+padding <= l.centerWidth
		takesLeft := len(left) >= len(right)
		if isShared || takesLeft {
			b.portRows[left[0]], left = b.height-1, left[1:]
		}
		if isShared || !takesLeft {
			b.portRows[right[0]], right = b.height-1, right[1:]
		}
		b.height++
	}
}

// buildConnectors returns the connector of each box of a side column, which has no ports if nothing links to it. The links of the table at
// selectedIndex are highlighted.
func (l *layout) buildConnectors(column, selectedIndex int) []connector {
	connectors, portOwners := make([]connector, len(l.columns[column])), map[int]int{}
	for i, b := range l.columns[column] {
		for _, fact := range l.columns[centerColumn] {
			for k, link := range l.tables[fact.tableIndex].Links {
				if link.TableIndex == b.tableIndex {
					connectors[i].ports = append(connectors[i].ports, port{fact.topRow + fact.portRows[k], selectedIndex == fact.tableIndex || selectedIndex == b.tableIndex})
					portOwners[fact.topRow+fact.portRows[k]] = i
				}
			}
		}
	}
	for i, b := range l.columns[column] {
		// Prefer a row that gives a straight line, and then one that no other connector uses.
		getCost := func(row int) int {
			switch owner, isUsed := portOwners[row]; {
			case !isUsed:
				return 1
			case owner == i:
				return 0
			}
			return 2
		}
		connectors[i].tableRow = slices.MinFunc([]int{b.topRow + 1, b.topRow + 2}, func(a, b int) int { return getCost(a) - getCost(b) })
	}
	return connectors
}

func (l *layout) findBox(tableIndex int) box {
	boxes := l.columns[l.columnIndexes[tableIndex]]
	return boxes[slices.IndexFunc(boxes, func(b box) bool { return b.tableIndex == tableIndex })]
}

// findNeighbor returns the table that is rowDelta boxes below, or the nearest one in the next column in the direction of
// columnDelta. It returns tableIndex if there is none.
func (l *layout) findNeighbor(tableIndex, columnDelta, rowDelta int) int {
	column, current := l.columnIndexes[tableIndex], l.findBox(tableIndex)
	if boxes := l.columns[column]; columnDelta == 0 {
		position := slices.IndexFunc(boxes, func(b box) bool { return b.tableIndex == tableIndex })
		return boxes[min(max(position+rowDelta, 0), len(boxes)-1)].tableIndex
	}
	getDistance := func(b box) int {
		offset := 2*(b.topRow-current.topRow) + b.height - current.height
		return max(offset, -offset)
	}
	for column += columnDelta; column >= leftColumn && column <= rightColumn; column += columnDelta {
		if boxes := l.columns[column]; len(boxes) > 0 {
			return slices.MinFunc(boxes, func(a, b box) int { return getDistance(a) - getDistance(b) }).tableIndex
		}
	}
	return tableIndex
}
