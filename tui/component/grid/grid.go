// Package grid displays a table of any size. It caches only the rows near the cursor, fetches them in the background, and
// renders only the visible ones.
package grid

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/fault"
	"dimly/etl/report"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

// Column describes one column.
type Column struct {
	Title          string
	TitleSuffix    string // for example, a sort indicator
	Subheaders     []Cell // additional header lines
	IsRightAligned bool   // set for numbers
	IsPinned       bool   // stays on the left while the other columns scroll
	MinWidth       int    // reserves width for values that are not fetched yet
	IsFlexible     bool   // takes the remaining width if the grid IsList

	// Type and Format specify how to parse the text for sorting. Without a Type, a right-aligned column is numeric.
	Type   value.Type
	Format value.Format
}

// Dependencies holds the services that a grid requires.
type Dependencies struct {
	Theme        *theme.Theme
	TaskRunner   *task.Runner
	Dialogs      *dialog.Stack
	ShowNotice   func(text string)
	PromptExport func(ExportFunc) // prompts for a path, and writes the file with the given function
}

// Table is the content of a grid: rows of type T, and their conversion to cells.
type Table[T any] struct {
	Columns    []Column
	BuildCells func(T) []Cell // also runs in the background, so it must not read the model
	RowCount   int
	FetchRows  func(offset, n int) ([]T, error)
	Rows       []T // all rows, as an alternative to RowCount and FetchRows
}

// Grid is a table with a cursor.
type Grid[T any] struct {
	// IsList disables the column cursor and fits all columns into the width, for a table used as a menu.
	IsList bool
	// IsCompact shrinks columns down to minCompactWidth if that makes all of them visible.
	IsCompact bool
	// IsUnfocused hides the selection highlight while another pane has the focus.
	IsUnfocused bool
	// EmptyText is displayed if there are no rows.
	EmptyText string
	// IsIncomplete is true while rows are still being added, and disables filtering, sorting and export.
	IsIncomplete bool
	// OnClick, if set, is called for each click on the grid, so that a screen with several panes can move the focus.
	OnClick func()

	dependencies              Dependencies
	sourceTable, visibleTable Table[T] // before and after filtering and sorting
	queryState
	visibleColumns                    []visibleColumn // from the last View
	columnOrder                       []int           // column indexes in display order, pinned columns first
	pinnedColumnCount                 int
	columnWidths                      []int
	cacheOffset                       int // the row index of cachedRows[0]
	cachedRows                        []T
	fetchedRange                      rowRange
	isCacheStale                      bool // cachedRows belong to the previous table, and are displayed until the fetch completes
	err                               error
	fetchExecutor, searchExecutor     *task.Executor
	searchText                        string
	cursorRowIndex, cursorColumnIndex int // cursorColumnIndex is an index into columnOrder
	rowOffset, columnOffset           int
	visibleRowCount                   int
}

type rowRange struct{ startIndex, endIndex int }

// New returns an empty grid.
func New[T any](dependencies Dependencies) *Grid[T] {
	queryExecutor := dependencies.TaskRunner.NewExecutor("Scanning the rows")
	return &Grid[T]{dependencies: dependencies, fetchExecutor: dependencies.TaskRunner.NewExecutor(""), searchExecutor: dependencies.TaskRunner.NewExecutor("Finding"), queryState: queryState{queryExecutor: queryExecutor}}
}

// SetTable replaces the table. It preserves the cursor if possible, and the filter and sort order if the columns are unchanged.
func (g *Grid[T]) SetTable(table Table[T]) {
	if table.FetchRows == nil {
		table.RowCount = len(table.Rows)
	}
	if !slices.EqualFunc(g.sourceTable.Columns, table.Columns, func(a, b Column) bool { return a.Title == b.Title }) {
		g.cachedRows, g.cursorColumnIndex, g.columnOffset, g.requestedQuery = nil, 0, 0, viewQuery{}
	}
	g.sourceTable = table
	if g.IsIncomplete {
		g.requestedQuery = viewQuery{}
	}
	g.setQuery(g.requestedQuery, g.GetRowIndex())
}

func (g *Grid[T]) setVisibleTable(table Table[T]) {
	g.fetchExecutor.Abort()
	g.searchExecutor.Abort()
	g.visibleTable, g.fetchedRange, g.err, g.isCacheStale = table, rowRange{}, nil, table.FetchRows != nil
	if table.FetchRows == nil {
		g.cacheOffset, g.cachedRows = 0, table.Rows
	}
	g.SetColumns(g.sourceTable.Columns)
}

// SetColumns replaces the column definitions, and keeps the rows.
func (g *Grid[T]) SetColumns(columns []Column) {
	g.sourceTable.Columns, g.visibleTable.Columns, g.columnOrder, g.columnWidths = columns, columns, nil, make([]int, len(columns))
	var scrolling []int
	for i, c := range columns {
		if c.IsPinned {
			g.columnOrder = append(g.columnOrder, i)
		} else {
			scrolling = append(scrolling, i)
		}
		g.columnWidths[i] = max(draw.MeasureWidth(sanitizeCellText(g.formatTitle(i))), c.MinWidth, draw.MeasureMaxWidth(c.Subheaders, Cell.formatText))
	}
	g.pinnedColumnCount, g.columnOrder = len(g.columnOrder), append(g.columnOrder, scrolling...)
	g.cursorColumnIndex = max(min(g.cursorColumnIndex, len(columns)-1), 0)
	g.measureColumns()
}

// measureColumns never shrinks a column, so that the layout is stable while scrolling.
func (g *Grid[T]) measureColumns() {
	const margin = 256
	from := min(max(g.cursorRowIndex-g.cacheOffset-margin, 0), len(g.cachedRows))
	for _, row := range g.cachedRows[from:min(from+2*margin, len(g.cachedRows))] {
		g.widenColumns(g.visibleTable.BuildCells(row))
	}
}

func (g *Grid[T]) widenColumns(cells []Cell) {
	for i, cell := range cells[:min(len(cells), len(g.columnWidths))] {
		g.columnWidths[i] = max(g.columnWidths[i], draw.MeasureWidth(cell.formatText()))
	}
}

// SetRowCount updates the row count of a table that is still being indexed.
func (g *Grid[T]) SetRowCount(n int) {
	g.sourceTable.RowCount = n
	if g.sourceIndexes == nil {
		g.visibleTable.RowCount = n
	}
}

// Len returns the number of rows that are listed.
func (g *Grid[T]) Len() int { return g.visibleTable.RowCount }

// GetRowIndex returns the source index of the row at the cursor.
func (g *Grid[T]) GetRowIndex() int {
	if g.cursorRowIndex < len(g.sourceIndexes) {
		return g.sourceIndexes[g.cursorRowIndex]
	}
	return g.cursorRowIndex
}

// GetColumnIndex returns the index in Table.Columns of the column at the cursor.
func (g *Grid[T]) GetColumnIndex() int {
	if len(g.columnOrder) == 0 {
		return 0
	}
	return g.columnOrder[g.cursorColumnIndex]
}

// MoveToRow moves the cursor to the given source row, unless the filter excludes it.
func (g *Grid[T]) MoveToRow(row int) {
	if g.sourceIndexes != nil {
		row = slices.Index(g.sourceIndexes, row)
		if row < 0 {
			row = g.cursorRowIndex
		}
	}
	g.setCursorRow(row)
}

// setCursorRow takes an index into the filtered and sorted rows.
func (g *Grid[T]) setCursorRow(row int) {
	g.cursorRowIndex = max(min(row, g.visibleTable.RowCount-1), 0)
}

func (g *Grid[T]) scrollRows(rows int) {
	g.searchExecutor.Abort()
	g.setCursorRow(g.cursorRowIndex + rows)
}

// MoveToColumn moves the cursor to the given index in Table.Columns.
func (g *Grid[T]) MoveToColumn(column int) {
	g.cursorColumnIndex = max(slices.Index(g.columnOrder, column), 0)
}

// GetSelectedRow returns the row at the cursor, if it has been fetched.
func (g *Grid[T]) GetSelectedRow() (row T, ok bool) {
	if g.isCacheStale {
		return row, false
	}
	return g.getCachedRow(g.cursorRowIndex)
}

func (g *Grid[T]) getCachedRow(n int) (row T, ok bool) {
	if n < g.cacheOffset || n >= g.cacheOffset+len(g.cachedRows) || n >= g.visibleTable.RowCount {
		return row, false
	}
	return g.cachedRows[n-g.cacheOffset], true
}

// FormatPosition formats the cursor position, as in "12 of 701".
func (g *Grid[T]) FormatPosition() string {
	if g.visibleTable.RowCount == 0 {
		return ""
	}
	position := fault.FormatNumber(g.cursorRowIndex+1) + " of " + fault.FormatNumber(g.visibleTable.RowCount)
	if g.IsIncomplete {
		position += "+"
	}
	return position
}

// SyncRows starts a pending query, or fetches the rows around the cursor when it nears either end of the cache.
func (g *Grid[T]) SyncRows() tea.Cmd {
	if g.isQueryPending {
		return g.startQueryTask()
	}
	getRange := func(margin int) rowRange {
		return rowRange{max(g.cursorRowIndex-margin, 0), min(g.cursorRowIndex+margin, g.visibleTable.RowCount)}
	}
	margin := max(g.visibleRowCount, 64)
	if neededRange := getRange(margin); g.visibleTable.FetchRows == nil || neededRange.startIndex >= g.fetchedRange.startIndex && neededRange.endIndex <= g.fetchedRange.endIndex {
		return nil
	}
	fetchRange, fetch := getRange(2*margin), g.visibleTable.FetchRows
	g.fetchedRange = fetchRange
	return task.StartAndApply(g.fetchExecutor, func(task.Context) ([]T, error) {
		return fetch(fetchRange.startIndex, fetchRange.endIndex-fetchRange.startIndex)
	},
		func(rows []T, err error) {
			g.cacheOffset, g.cachedRows, g.err, g.isCacheStale = fetchRange.startIndex, rows, err, false
			g.measureColumns()
		})
}

// ListNavigationActions returns the actions that move the cursor.
func (g *Grid[T]) ListNavigationActions() []action.Action {
	moveRows := func(rows int) func() { return func() { g.scrollRows(rows) } }
	moveColumns := func(cols int) func() {
		return func() { g.cursorColumnIndex = max(min(g.cursorColumnIndex+cols, len(g.columnOrder)-1), 0) }
	}
	pageSize := max(g.visibleRowCount-1, 1)
	moves := []action.Action{
		action.NewNavigation("up k", "Up a row", moveRows(-1)),
		action.NewNavigation("down j", "Down a row", moveRows(1)),
		action.NewNavigation("pgup ctrl+u", "Up a page", moveRows(-pageSize)),
		action.NewNavigation("pgdown ctrl+d", "Down a page", moveRows(pageSize)),
		action.NewNavigation("g home", "First row", moveRows(-g.visibleTable.RowCount)),
		action.NewNavigation("G end", "Last row", moveRows(g.visibleTable.RowCount)),
	}
	if g.IsList {
		return markGridActions(moves)
	}
	return markGridActions(append(moves,
		action.NewNavigation("left h", "Left a column", moveColumns(-1)),
		action.NewNavigation("right l", "Right a column", moveColumns(1)),
		action.NewNavigation("^", "First column", moveColumns(-len(g.columnOrder))),
		action.NewNavigation("$", "Last column", moveColumns(len(g.columnOrder))),
	))
}

// ListActions returns all grid actions: search, filter, sort, copy, export and navigation.
func (g *Grid[T]) ListActions() []action.Action {
	return slices.Concat(markGridActions(g.listSearchActions()), markGridActions(g.listQueryActions()), g.ListExportActions(), g.ListNavigationActions())
}

func markGridActions(actions []action.Action) []action.Action {
	for i := range actions {
		actions[i].IsGridAction = true
	}
	return actions
}

// forEachRow calls visit for each row, starting at index from and wrapping around, until visit returns false.
func (t Table[T]) forEachRow(ctx task.Context, from int, visit func(index int, row T) bool) error {
	const pageSize = 2048
	if t.FetchRows == nil {
		t.FetchRows = func(offset, n int) ([]T, error) { return t.Rows[offset : offset+n], nil }
	}
	for visitedCount := 0; visitedCount < t.RowCount && ctx.Err() == nil; {
		offset := (from + visitedCount) % t.RowCount
		n := min(pageSize, t.RowCount-offset, t.RowCount-visitedCount)
		rows, err := t.FetchRows(offset, n)
		if err != nil {
			return err
		}
		for i, row := range rows {
			if !visit(offset+i, row) {
				return nil
			}
		}
		visitedCount += n
		ctx.ReportProgress(report.Progress{DoneCount: int64(visitedCount), TotalCount: int64(t.RowCount)})
	}
	return ctx.Err()
}
