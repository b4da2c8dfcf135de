// Package versions is the screen that displays the dimension as of any time, and the history of each key.
package versions

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// firstPageSize rows are displayed immediately, while the full listing runs.
const firstPageSize = 200

type screen struct {
	session             *session.Session
	grid                *grid.Grid[etl.Row]
	historyPane         *historyPane
	listingExecutor     *task.Executor
	joinExecutor        *task.Executor
	query               etl.Query
	tableID             string // the table that query applies to
	displayedListingKey listingKey
	columnOrder         []int // dimension column indexes in grid order
	targetKey           []value.Value
	omittedMemberCount  int // members first seen after the query's time
	err                 error
}

type listingKey struct {
	dimension *state.Dimension
	query     etl.Query
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[etl.Row](s.NewGridDependencies()), historyPane: newHistoryPane(s), listingExecutor: s.TaskRunner.NewExecutor("Listing the rows")}
	sc.joinExecutor = s.NewStepExecutor(state.VersionsStep, "")
	sc.grid.OnClick = func() { sc.historyPane.isFocused = false }
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	if openCmd := s.SyncDimension(); s.Dimension == nil {
		return openCmd
	}
	if table := s.GetTableID(); table != sc.tableID || s.FocusKey != nil {
		sc.tableID, sc.query, sc.displayedListingKey, sc.historyPane.isFocused = table, etl.Query{}, listingKey{}, false
		sc.targetKey, s.FocusKey = s.FocusKey, nil
		sc.grid.SetTable(grid.Table[etl.Row]{})
	}
	if requested := (listingKey{s.Dimension, sc.query}); requested != sc.displayedListingKey {
		return sc.startListing(requested)
	}
	sc.grid.IsUnfocused = sc.historyPane.isFocused
	var key []value.Value
	if row, ok := sc.grid.GetSelectedRow(); ok {
		key = row.Key
	}
	if sc.grid.Len() == 0 {
		sc.historyPane.clearHistory()
	}
	return tea.Batch(sc.grid.SyncRows(), sc.historyPane.syncHistory(s.Dimension, key, value.Time(sc.query.AsOfTime)))
}

// startListing displays the first page immediately, and then the full listing.
func (sc *screen) startListing(v listingKey) tea.Cmd {
	if row, ok := sc.grid.GetSelectedRow(); ok && sc.targetKey == nil && sc.displayedListingKey.query.SortColumn == "" {
		sc.targetKey = row.Key
	}
	sc.displayedListingKey, sc.err, sc.grid.IsIncomplete, sc.omittedMemberCount = v, nil, true, 0
	var isComplete bool
	fetchFirstPage := func(ctx task.Context) (rows []etl.Row, err error) {
		rows, isComplete, err = v.dimension.ReadFirstRows(ctx, v.query, firstPageSize)
		return rows, err
	}
	return task.Start(sc.listingExecutor, fetchFirstPage, func(rows []etl.Row, err error) tea.Cmd {
		sc.err = err
		if err != nil {
			return nil
		}
		table := sc.buildTable(v)
		table.Rows = rows
		sc.grid.SetTable(table)
		sc.grid.MoveToRow(0)
		if isComplete && v.query.AsOfTime == "" { // only a full listing counts the omitted members
			return sc.restoreSelection()
		}
		return sc.startFullListing(v, table)
	})
}

func (sc *screen) startFullListing(v listingKey, table grid.Table[etl.Row]) tea.Cmd {
	return task.Start(sc.listingExecutor, func(ctx task.Context) (*etl.PagedRows, error) { return v.dimension.ListRows(ctx, v.query) },
		func(listing *etl.PagedRows, err error) tea.Cmd {
			if err != nil {
				sc.session.ShowNotice("Only the first rows are listed: " + err.Error() + ". Press r to try again.")
				return nil
			}
			table.Rows, table.RowCount, table.FetchRows, sc.omittedMemberCount = nil, listing.Len(), listing.ReadPage, listing.OmittedCount
			sc.grid.SetTable(table)
			return sc.restoreSelection()
		})
}

// restoreSelection moves to the previously selected key, or to its insertion point. It requires that rows are in key order and that
// the user has not moved the cursor.
func (sc *screen) restoreSelection() tea.Cmd {
	key, q := sc.targetKey, sc.displayedListingKey.query
	sc.grid.IsIncomplete, sc.targetKey = false, nil
	if key == nil || q.SortColumn != "" || q.SearchText != "" || sc.grid.GetRowIndex() > 0 {
		return nil
	}
	return sc.grid.SeekSortedRow(func(row etl.Row) int { return slices.CompareFunc(row.Key, key, grid.CompareValues) })
}

// buildTable orders the columns as keys, version, fields, dates. If all versions are listed, dates precede fields.
func (sc *screen) buildTable(v listingKey) grid.Table[etl.Row] {
	roles := []etl.Role{etl.RoleKey, etl.RoleVersion, etl.RoleField, etl.RoleFrom, etl.RoleTo, etl.RoleTechnicalKey, etl.RoleOther}
	if v.query.IncludesAllVersions {
		roles = []etl.Role{etl.RoleKey, etl.RoleVersion, etl.RoleFrom, etl.RoleTo, etl.RoleField, etl.RoleTechnicalKey, etl.RoleOther}
	}
	allColumns := v.dimension.Columns()
	var order []int
	var columns []grid.Column
	for _, role := range roles {
		for i, c := range allColumns {
			if c.Role == role {
				order = append(order, i)
				columns = append(columns, grid.Column{Title: c.Name, IsPinned: role == etl.RoleKey, IsRightAligned: c.Type.IsNumber(), TitleSuffix: getSortIndicator(v.query, c.Name)})
			}
		}
	}
	sc.columnOrder = order
	return grid.Table[etl.Row]{Columns: columns, BuildCells: func(row etl.Row) []grid.Cell {
		cells := make([]grid.Cell, len(order))
		for i, index := range order {
			cells[i] = buildCell(allColumns[index].Role, row.Cells[index])
		}
		return cells
	}}
}

func getSortIndicator(q etl.Query, column string) string {
	switch {
	case q.SortColumn != column:
		return ""
	case q.IsDescending:
		return grid.GetSortIndicator(-1)
	}
	return grid.GetSortIndicator(1)
}

func buildCell(role etl.Role, v value.Value) grid.Cell {
	switch {
	case role == etl.RoleKey || role == etl.RoleField:
		return grid.NewValueCell(v, theme.Plain)
	case role == etl.RoleVersion && v.Kind() == value.KindInt && v.Int() > 1:
		return grid.NewValueCell(v, theme.Plain).WithSymbol("~", theme.Changed)
	case (role == etl.RoleFrom || role == etl.RoleTo) && !v.IsNull():
		c := grid.NewValueCell(v, theme.Muted)
		c.Text = display.FormatTime(value.Time(c.Text))
		return c
	}
	return grid.NewValueCell(v, theme.Muted)
}

func (sc *screen) GetNextActionHint() string {
	switch d := sc.session.Dimension; {
	case d == nil:
		return fmt.Sprintf("Press `%s` to preview a load.", sc.session.GetStepKey(state.PreviewStep))
	case sc.historyPane.isFocused:
		return "Each version is a column, and ~ marks what changed. Press `esc` to go back."
	case len(d.Journal) < 2:
		return "Press `o` to load the next file: what it changes becomes history here."
	}
	return "Press `[` and `]` to step through time, or `o` to load the next file."
}

func (sc *screen) View(width, height int) []string {
	t, d := sc.session.Theme, sc.session.Dimension
	if d == nil {
		return sc.session.RenderMissingDimension(width, height)
	}
	lines := []string{sc.renderStatusLine(width)}
	if sc.err != nil {
		return append(lines, draw.RenderError(t, sc.err, width)...)
	}
	sc.grid.EmptyText = "No row matches. Press `esc` to see them all."
	if sc.listingExecutor.IsBusy() {
		sc.grid.EmptyText = ""
	} else if sc.query == (etl.Query{}) {
		sc.grid.EmptyText = "The table has no open versions. Press `a` to see them all."
	}
	availableHeight := height - 1
	if sc.grid.Len() == 0 {
		return append(lines, sc.grid.View(width, availableHeight)...)
	}
	pane := draw.DetailPane{Title: sc.historyPane.renderTitle(), Width: width * 9 / 20, Height: max(availableHeight*3/5, availableHeight-sc.grid.Len()-2)}
	pane.RenderBody = sc.historyPane.renderHistory
	if sc.historyPane.isFocused {
		pane.Width, pane.Height = width*7/10, availableHeight
	} else if width < draw.WideLayoutWidth {
		pane.Note = t.RenderMarkup(theme.Muted, "`enter` enlarges")
	}
	if width >= draw.WideLayoutWidth {
		lines, availableHeight = append(lines, ""), availableHeight-1
	}
	return append(lines, draw.RenderSplit(t, sc.grid.View, pane, width, availableHeight)...)
}

func (sc *screen) GetSelectedCell() state.CellRef {
	row, _ := sc.grid.GetSelectedRow()
	return state.CellRef{Key: row.Key}
}
