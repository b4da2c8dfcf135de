package grid

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

// A filter or a sort reads every row, and keeps at most this much of the result in memory.
const maxResultRowCount, maxResultCellCount = 100_000, 2_000_000

// viewQuery is a filter and a sort order. The zero value lists the source table unchanged.
type viewQuery struct {
	filterText      string
	sortDirection   int // 1 ascending, -1 descending, 0 unsorted
	sortColumnIndex int
}

type queryState struct {
	queryExecutor                *task.Executor
	requestedQuery, appliedQuery viewQuery
	isQueryPending               bool  // the requested query has not been started
	targetRowIndex               int   // the source row to select when the query completes, or -1 for the first row
	sourceIndexes                []int // the source index of each listed row; nil for the zero query
	matchCount                   int   // may exceed the number of listed rows
}

type matchedRow[T any] struct {
	row         T
	sourceIndex int
	sortKey     value.Value
}

type queryResult[T any] struct {
	rows       []matchedRow[T]
	matchCount int
}

// GetVisibleIndexes returns the source indexes of the rows that pass the filter.
func (g *Grid[T]) GetVisibleIndexes() []int {
	if g.sourceIndexes != nil {
		return g.sourceIndexes
	}
	indexes := make([]int, g.visibleTable.RowCount)
	for i := range indexes {
		indexes[i] = i
	}
	return indexes
}

func (g *Grid[T]) listQueryActions() []action.Action {
	requireRows := func(a action.Action) action.Action {
		return a.DisableIf(g.IsIncomplete, "The rows are still being counted.").DisableIf(g.sourceTable.RowCount == 0, "There are no rows.")
	}
	return []action.Action{
		action.NewImmediate("esc", "Clear the filter and the sort order", func() { g.setQuery(viewQuery{}, g.GetRowIndex()) }).WithHint("clear").
			DisableIf(g.requestedQuery == viewQuery{}, "Nothing is filtered or sorted."),
		requireRows(action.NewImmediate("&", "Filter the rows by text", g.promptFilter).WithHint("filter")),
		requireRows(action.NewImmediate("S", "Sort by a column: ascending, descending or unsorted", g.promptSort)),
	}
}

func (g *Grid[T]) promptFilter() {
	prompt := dialog.NewInput("Show only the rows that contain", g.requestedQuery.filterText, func(text string) tea.Cmd {
		next := g.requestedQuery
		next.filterText = text
		g.setQuery(next, -1)
		return nil
	})
	prompt.Placeholder = "any text, or column: text"
	g.dependencies.Dialogs.Push(prompt)
}

func (g *Grid[T]) promptSort() {
	if !g.IsList {
		g.cycleSort(g.GetColumnIndex())
		return
	}
	choice := dialog.NewChoice("Sort by", nil)
	for i, c := range g.sourceTable.Columns {
		if c.Title == "" {
			continue
		}
		if g.requestedQuery.sortDirection != 0 && i == g.requestedQuery.sortColumnIndex {
			choice.CursorIndex = len(choice.Options)
		}
		choice.Options = append(choice.Options, dialog.Option{Label: g.formatTitle(i), OnSelect: func() { g.cycleSort(i) }})
	}
	g.dependencies.Dialogs.Push(choice)
}

func (g *Grid[T]) cycleSort(column int) {
	next := viewQuery{g.requestedQuery.filterText, 1, column}
	switch {
	case column >= len(g.sourceTable.Columns): // the table changed while the dialog was open
		return
	case g.requestedQuery == next:
		next.sortDirection = -1
	case g.requestedQuery.sortDirection < 0 && g.requestedQuery.sortColumnIndex == column:
		next = viewQuery{filterText: next.filterText}
	}
	g.setQuery(next, -1)
}

// setQuery applies a query: synchronously to a small table, and otherwise in a task that the next SyncRows starts.
func (g *Grid[T]) setQuery(a viewQuery, targetRow int) {
	const maxInlineRows = 2000
	g.queryExecutor.Abort()
	g.requestedQuery, g.targetRowIndex, g.isQueryPending = a, targetRow, false
	if a != (viewQuery{}) && g.sourceTable.FetchRows == nil && g.sourceTable.RowCount <= maxInlineRows {
		result, _ := g.sourceTable.runQuery(task.NewInlineContext(), a) // reading in-memory rows cannot fail
		g.showResult(a, result)
		return
	}
	g.appliedQuery, g.sourceIndexes, g.isQueryPending = viewQuery{}, nil, a != viewQuery{}
	g.setVisibleTable(g.sourceTable)
	g.setCursorRow(targetRow)
}

func (g *Grid[T]) startQueryTask() tea.Cmd {
	table, a := g.sourceTable, g.requestedQuery
	g.isQueryPending = false
	return task.StartAndApply(g.queryExecutor, func(ctx task.Context) (queryResult[T], error) { return table.runQuery(ctx, a) },
		func(result queryResult[T], err error) {
			if err != nil {
				g.requestedQuery = viewQuery{}
				g.reportError(err)
			} else {
				g.showResult(a, result)
			}
		})
}

func (g *Grid[T]) showResult(a viewQuery, result queryResult[T]) {
	table := Table[T]{BuildCells: g.sourceTable.BuildCells, RowCount: len(result.rows), Rows: make([]T, len(result.rows))}
	g.appliedQuery, g.matchCount, g.sourceIndexes = a, result.matchCount, make([]int, table.RowCount)
	for i, e := range result.rows {
		table.Rows[i], g.sourceIndexes[i] = e.row, e.sourceIndex
	}
	if g.targetRowIndex < 0 {
		g.cursorRowIndex = 0
	}
	g.setVisibleTable(table)
	g.MoveToRow(g.targetRowIndex)
}

func (t Table[T]) runQuery(ctx task.Context, a viewQuery) (result queryResult[T], err error) {
	maxRows := min(maxResultRowCount, maxResultCellCount/max(len(t.Columns), 1))
	passesFilter, getSortKey := buildFilter(t.Columns, a.filterText), buildSortKeyFunc(t.Columns, a)
	order := func(x, y matchedRow[T]) int {
		return cmp.Or(a.sortDirection*CompareValues(x.sortKey, y.sortKey), x.sourceIndex-y.sourceIndex)
	}
	var last *matchedRow[T] // rows that sort after this one exceed the limit
	trim := func() {
		slices.SortFunc(result.rows, order)
		if len(result.rows) > maxRows {
			result.rows, last = result.rows[:maxRows], new(result.rows[maxRows-1])
		}
	}
	err = t.forEachRow(ctx, 0, func(index int, row T) bool {
		cells := t.BuildCells(row)
		if !passesFilter(cells) {
			return true
		}
		result.matchCount++
		if e := (matchedRow[T]{row, index, getSortKey(cells)}); last == nil || order(e, *last) < 0 {
			result.rows = append(result.rows, e)
			if len(result.rows) == 2*maxRows {
				trim()
			}
		}
		return true
	})
	trim()
	return result, err
}

// buildFilter restricts a filter of the form "column: text" to that column, if it exists.
func buildFilter(columns []Column, filter string) func([]Cell) bool {
	onlyColumn := -1
	if name, text, ok := strings.Cut(filter, ":"); ok && name != "" {
		onlyColumn = slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Title, strings.TrimSpace(name)) })
		if onlyColumn >= 0 {
			filter = strings.TrimSpace(text)
		}
	}
	matchesText := buildTextMatcher(filter)
	return func(cells []Cell) bool {
		if onlyColumn >= 0 {
			return matchesText(getCellOrEmpty(cells, onlyColumn))
		}
		return filter == "" || slices.ContainsFunc(cells, matchesText)
	}
}

func buildTextMatcher(text string) func(Cell) bool {
	text = strings.ToLower(value.NormalizeCell(text))
	return func(c Cell) bool { return strings.Contains(strings.ToLower(c.Text), text) }
}

// buildSortKeyFunc returns a function that gives a row's sort key: a number or date if its cell parses as one, or else lower-case text.
func buildSortKeyFunc(columns []Column, a viewQuery) func([]Cell) value.Value {
	if a.sortDirection == 0 {
		return func([]Cell) value.Value { return value.Value{} }
	}
	c := columns[a.sortColumnIndex]
	if c.Type == "" && c.IsRightAligned {
		c.Type, c.Format = value.Decimal, value.Format{DecimalMark: "."}
	}
	parser, parserErr := value.NewParser(cmp.Or(c.Type, value.Text), c.Format)
	return func(cells []Cell) value.Value {
		cell := getCellOrEmpty(cells, a.sortColumnIndex)
		v := cell.getValue()
		if !cell.isTyped && parserErr == nil {
			if parsed, err := parser.Parse(cell.Text); err == nil {
				v = parsed
			}
		}
		if v.Kind() == value.KindText {
			return value.Str(strings.ToLower(v.Raw()))
		}
		return v
	}
}

// CompareValues orders values as SQLite does: NULL, then numbers, then text.
func CompareValues(a, b value.Value) int {
	class := func(v value.Value) (int, float64) {
		switch v.Kind() {
		case value.KindNull:
			return 0, 0
		case value.KindInt:
			return 1, float64(v.Int())
		case value.KindReal:
			return 1, v.Real()
		}
		return 2, 0
	}
	if a.Kind() == value.KindInt && b.Kind() == value.KindInt { // float64 cannot represent every int64
		return cmp.Compare(a.Int(), b.Int())
	}
	classA, numberA := class(a)
	classB, numberB := class(b)
	return cmp.Or(classA-classB, cmp.Compare(numberA, numberB), strings.Compare(a.Raw(), b.Raw()))
}

// GetSortIndicator returns the arrow for a column sorted in direction: 1 is ascending, -1 descending.
func GetSortIndicator(direction int) string { return [...]string{"↓", "", "↑"}[direction+1] }

func (g *Grid[T]) formatTitle(column int) string {
	c := g.visibleTable.Columns[column]
	if column == g.appliedQuery.sortColumnIndex {
		return c.Title + c.TitleSuffix + GetSortIndicator(g.appliedQuery.sortDirection)
	}
	return c.Title + c.TitleSuffix
}

// renderFilterStatus describes the filter and the row limit, or returns nil if all rows are listed.
func (g *Grid[T]) renderFilterStatus() []string {
	if g.sourceIndexes == nil || g.appliedQuery.filterText == "" && g.matchCount == g.visibleTable.RowCount {
		return nil
	}
	t, text := g.dependencies.Theme, fault.FormatCount(g.matchCount, "row")
	if g.appliedQuery.filterText != "" {
		text = fault.FormatNumber(g.matchCount) + " of " + fault.FormatCount(g.sourceTable.RowCount, "row") + " with " +
			value.SanitizeForTerminal(fault.Quote(g.appliedQuery.filterText))
	}
	if g.matchCount > g.visibleTable.RowCount {
		text += "; the first " + fault.FormatNumber(g.visibleTable.RowCount) + " are listed"
	}
	return []string{"  " + t.Render(theme.Accent, text) + "  " + t.RenderKeyHints("esc clears")}
}
