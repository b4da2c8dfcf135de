// Package facts has the screens that display stored facts: a fact job's rows, and the facts of one version of a dimension.
package facts

import (
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/task"
)

// firstPageSize rows are displayed immediately, while the full listing runs.
const firstPageSize = 200

var errPageFull = errors.New("the first page is full")

// listInputs identifies the rows of a factList.
type listInputs struct {
	table *etl.Facts
	query etl.FactQuery
}

// factList is a grid of the rows of a fact table. The database searches and sorts them.
type factList struct {
	session         *session.Session
	grid            *grid.Grid[etl.Row]
	executor        *task.Executor
	query           etl.FactQuery
	displayedInputs listInputs
	columnOrder     []int // table column indexes in grid order
	err             error
}

func newFactList(s *session.Session) *factList {
	return &factList{session: s, grid: grid.New[etl.Row](s.NewGridDependencies()), executor: s.TaskRunner.NewExecutor("Listing the facts")}
}

// syncRows lists the rows of l.query in table: the first page immediately, and then all.
func (l *factList) syncRows(table *etl.Facts) tea.Cmd {
	requested := listInputs{table, l.query}
	if requested == l.displayedInputs {
		return l.grid.SyncRows()
	}
	if table != l.displayedInputs.table {
		l.grid.SetTable(grid.Table[etl.Row]{})
	}
	l.displayedInputs, l.err, l.grid.IsIncomplete = requested, nil, true
	return task.Start(l.executor, func(ctx task.Context) (rows []etl.Row, err error) {
		err = table.ScanRows(ctx, requested.query, func(row etl.Row) error {
			if len(rows) == firstPageSize {
				return errPageFull
			}
			rows = append(rows, row)
			return nil
		})
		return rows, err
	}, func(rows []etl.Row, err error) tea.Cmd {
		if l.grid.IsIncomplete = errors.Is(err, errPageFull); !l.grid.IsIncomplete {
			l.err = err
		}
		content := l.buildTable(requested)
		content.Rows = rows
		l.grid.SetTable(content)
		l.grid.MoveToRow(0)
		if !l.grid.IsIncomplete {
			return nil
		}
		return l.startFullListing(requested, content)
	})
}

func (l *factList) startFullListing(requested listInputs, content grid.Table[etl.Row]) tea.Cmd {
	return task.StartAndApply(l.executor, func(ctx task.Context) (*etl.PagedFacts, error) { return requested.table.ListRows(ctx, requested.query) },
		func(rows *etl.PagedFacts, err error) {
			if err != nil {
				l.session.ShowNotice("Only the first rows are listed: " + err.Error() + ". Press r to try again.")
				return
			}
			content.Rows, content.RowCount, content.FetchRows, l.grid.IsIncomplete = nil, rows.Len(), rows.ReadPage, false
			l.grid.SetTable(content)
		})
}

// buildTable orders the columns as keys, links, fields. It omits the link that the query fixes.
func (l *factList) buildTable(requested listInputs) grid.Table[etl.Row] {
	allColumns, q := requested.table.Columns(), requested.query
	var order []int
	var columns []grid.Column
	for _, role := range []etl.Role{etl.RoleKey, etl.RoleTechnicalKey, etl.RoleField, etl.RoleOther} {
		for i, c := range allColumns {
			if c.Role != role || c.Name == q.LinkColumn {
				continue
			}
			column := grid.Column{Title: c.Name, IsPinned: role == etl.RoleKey, IsRightAligned: c.Type.IsNumber()}
			if c.Name == q.SortColumn && q.IsDescending {
				column.TitleSuffix = grid.GetSortIndicator(-1)
			} else if c.Name == q.SortColumn {
				column.TitleSuffix = grid.GetSortIndicator(1)
			}
			order, columns = append(order, i), append(columns, column)
		}
	}
	l.columnOrder = order
	return grid.Table[etl.Row]{Columns: columns, BuildCells: func(row etl.Row) []grid.Cell {
		cells := make([]grid.Cell, len(order))
		for i, index := range order {
			cells[i] = buildCell(allColumns[index].Role, row.Cells[index])
		}
		return cells
	}}
}

func buildCell(role etl.Role, v value.Value) grid.Cell {
	switch {
	case role == etl.RoleTechnicalKey && v == value.Int(0):
		return grid.NewValueCell(v, theme.Plain).WithSymbol("!", theme.Changed)
	case role == etl.RoleTechnicalKey:
		return grid.NewValueCell(v, theme.Accent)
	}
	return grid.NewValueCell(v, theme.Plain)
}

func (l *factList) listActions() []action.Action {
	q := &l.query
	return slices.Concat([]action.Action{
		action.NewImmediate("esc", "Clear the search and the sort order", func() { q.SearchText, q.SortColumn, q.IsDescending = "", "", false }).
			WithHint("clear").DisableIf(q.SearchText == "" && q.SortColumn == "", "Nothing is filtered."),
		action.NewImmediate("/ &", "Show only the rows that contain some text", l.promptSearch).WithHint("search"),
		action.NewImmediate("S", "Sort by the column: ascending, descending, or as loaded again", l.cycleSort).WithHint("sort").
			DisableIf(l.grid.Len() == 0, "There are no rows."),
		l.grid.NewShowRowAction(),
	}, l.grid.ListExportActions(), l.grid.ListNavigationActions())
}

func (l *factList) getSelectedColumn() etl.Column {
	if index := l.grid.GetColumnIndex(); l.grid.Len() > 0 && index >= 0 && index < len(l.columnOrder) {
		return l.displayedInputs.table.Columns()[l.columnOrder[index]]
	}
	return etl.Column{}
}

func (l *factList) promptSearch() {
	before := l.query.SearchText
	prompt := dialog.NewInput("Search", before, func(string) tea.Cmd { return nil })
	prompt.OnChange = func(text string) error {
		l.query.SearchText = text
		return nil
	}
	prompt.Placeholder, prompt.OnCancel = "any text", func() { l.query.SearchText = before }
	l.session.Dialogs.Push(prompt)
}

func (l *factList) cycleSort() {
	switch q, name := &l.query, l.getSelectedColumn().Name; {
	case q.SortColumn != name:
		q.SortColumn, q.IsDescending = name, false
	case !q.IsDescending:
		q.IsDescending = true
	default:
		q.SortColumn, q.IsDescending = "", false
	}
}

// render renders the grid under a line that starts with heading. emptyText is displayed if there are no rows and no search.
func (l *factList) render(heading, emptyText string, width, height int) []string {
	t, parts := l.session.Theme, []string{heading}
	l.grid.EmptyText = emptyText
	if l.query.SearchText != "" {
		parts = append(parts, t.Render(theme.Accent, "containing "+value.SanitizeForTerminal(fault.Quote(l.query.SearchText))))
		l.grid.EmptyText = "No row matches. Press `esc` to see them all."
	}
	if l.executor.IsBusy() {
		l.grid.EmptyText = ""
	}
	lines := []string{draw.JustifyLine(" "+strings.Join(parts, "  "), t.Render(theme.Muted, l.grid.FormatPosition()), width-1)}
	if l.err != nil {
		return append(lines, draw.RenderError(t, l.err, width)...)
	}
	return append(lines, l.grid.View(width, height-1)...)
}
