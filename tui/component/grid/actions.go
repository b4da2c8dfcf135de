package grid

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sort"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

const noRowReason = "There is no row here."

// ExportFunc writes rows to out in the background, and returns the closed export.Writer, which has the row count.
type ExportFunc func(ctx task.Context, out io.Writer, format export.Format) (*export.Writer, error)

// ListExportActions returns the actions that copy and export.
func (g *Grid[T]) ListExportActions() []action.Action {
	row, ok := g.GetSelectedRow()
	copyCell := func() tea.Cmd {
		return g.copyText("the cell", getCellOrEmpty(g.visibleTable.BuildCells(row), g.GetColumnIndex()).getValue().String())
	}
	copyRow := func() tea.Cmd { return g.copyRow(row) }
	if g.IsList {
		copyCell = copyRow
	}
	return markGridActions([]action.Action{
		action.New("y", "Copy the cell, or the row where no column is selected", copyCell).DisableIf(!ok, noRowReason),
		action.New("Y", "Copy the row, with its header, as CSV", copyRow).DisableIf(!ok, noRowReason),
		action.NewImmediate("E", "Export the listed rows to a CSV or JSON file", func() { g.dependencies.PromptExport(g.visibleTable.writeRows) }).
			DisableIf(g.IsIncomplete || g.requestedQuery != g.appliedQuery, "The rows are still being listed.").DisableIf(g.visibleTable.RowCount == 0, "There are no rows."),
	})
}

func (g *Grid[T]) copyText(description, text string) tea.Cmd {
	g.dependencies.ShowNotice("Sent " + description + " to the terminal's clipboard.")
	return tea.SetClipboard(text)
}

func (g *Grid[T]) copyRow(row T) tea.Cmd {
	var text strings.Builder
	singleRow := Table[T]{Columns: g.visibleTable.Columns, BuildCells: g.visibleTable.BuildCells, Rows: []T{row}, RowCount: 1}
	_, _ = singleRow.writeRows(task.NewInlineContext(), &text, export.CSV) // a strings.Builder cannot fail
	return g.copyText("the row", text.String())
}

func (t Table[T]) writeRows(ctx task.Context, out io.Writer, format export.Format) (*export.Writer, error) {
	w, values := export.NewWriter(out, format, t.listTitles()), make([]value.Value, len(t.Columns))
	var writeErr error
	readErr := t.forEachRow(ctx, 0, func(_ int, row T) bool {
		cells := t.BuildCells(row)
		for i := range values {
			values[i] = getCellOrEmpty(cells, i).getValue()
		}
		writeErr = w.WriteRow(values)
		return writeErr == nil
	})
	return w, cmp.Or(readErr, writeErr, w.Close())
}

// NewRecordPage returns a page that lists the untruncated cells of one row beside their names.
func NewRecordPage(t *theme.Theme, title string, names []string, cells []Cell) *dialog.Page {
	const maxWidth = 20_000 // the page is wrapped again on every frame
	return &dialog.Page{Title: title, RenderLines: func(width int) []string {
		nameWidth := min(draw.MeasureMaxWidth(names, sanitizeCellText), width/3)
		var lines []string
		for i, cell := range cells {
			name := ""
			if i < len(names) {
				name = sanitizeCellText(names[i])
			}
			text := t.Render(cell.Style, draw.TruncateRight(value.SanitizeForTerminal(cell.Text), maxWidth))
			lines = append(lines, draw.WrapIndented(" "+t.Render(theme.Muted, draw.AlignLeft(name, nameWidth))+"  ", text, width-1)...)
		}
		return lines
	}}
}

// NewShowRowAction returns the action that opens the selected row in a record page.
func (g *Grid[T]) NewShowRowAction() action.Action {
	return g.NewRowPageAction(func(row T) *dialog.Page {
		return NewRecordPage(g.dependencies.Theme, "Row "+g.FormatPosition(), g.visibleTable.listTitles(), g.visibleTable.BuildCells(row))
	})
}

// NewRowPageAction returns the action that opens the page that buildPage returns for the selected row.
func (g *Grid[T]) NewRowPageAction(buildPage func(row T) *dialog.Page) action.Action {
	row, ok := g.GetSelectedRow()
	return action.NewImmediate("enter", "Show the whole row", func() { g.dependencies.Dialogs.Push(buildPage(row)) }).WithHint("row").DisableIf(!ok, noRowReason)
}

func (t Table[T]) listTitles() []string {
	titles := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		titles[i] = c.Title
	}
	return titles
}

func (g *Grid[T]) listSearchActions() []action.Action {
	promptSearch := func() {
		g.dependencies.Dialogs.Push(dialog.NewInput("Find", g.searchText, func(text string) tea.Cmd {
			g.searchText = text
			return g.findText(g.cursorRowIndex)
		}))
	}
	return []action.Action{
		action.New("f", "Find the next match", func() tea.Cmd { return g.findText(g.cursorRowIndex + 1) }).WithHint("next match").
			DisableIf(g.searchText == "", "Press / to enter the search text."),
		action.NewImmediate("/", "Find text", promptSearch).WithHint("find").DisableIf(g.visibleTable.RowCount == 0, "There are no rows to search."),
	}
}

// findText moves the cursor to the next cell that contains searchText. It starts at row index from, and wraps around at the end.
func (g *Grid[T]) findText(from int) tea.Cmd {
	if g.searchText == "" {
		return nil
	}
	matchesText, table := buildTextMatcher(g.searchText), g.visibleTable
	var rowIndex int
	return task.StartAndApply(g.searchExecutor, func(ctx task.Context) (columnIndex int, err error) {
		columnIndex = -1
		err = table.forEachRow(ctx, from, func(index int, row T) bool {
			rowIndex, columnIndex = index, slices.IndexFunc(table.BuildCells(row), matchesText)
			return columnIndex < 0
		})
		return columnIndex, err
	}, func(columnIndex int, err error) {
		switch {
		case err != nil:
			g.reportError(err)
		case columnIndex < 0:
			g.dependencies.ShowNotice("No row contains " + fault.Quote(g.searchText) + ".")
		default:
			g.setCursorRow(rowIndex)
			g.MoveToColumn(columnIndex)
		}
	})
}

// SeekSortedRow moves the cursor to the first of the sorted rows for which compare is not negative. It may call compare in the background.
func (g *Grid[T]) SeekSortedRow(compare func(T) int) tea.Cmd {
	table := g.visibleTable
	if table.FetchRows == nil {
		if index := slices.IndexFunc(table.Rows, func(row T) bool { return compare(row) >= 0 }); index >= 0 {
			g.setCursorRow(index)
		}
		return nil
	}
	return task.StartAndApply(g.searchExecutor, func(task.Context) (index int, err error) {
		return sort.Search(table.RowCount, func(i int) bool {
			rows, fetchErr := table.FetchRows(i, 1)
			err = cmp.Or(err, fetchErr)
			return len(rows) == 0 || compare(rows[0]) >= 0
		}), err
	}, func(index int, err error) {
		if err == nil { // on error the page fetch fails too, and reports it
			g.setCursorRow(index)
		}
	})
}

func (g *Grid[T]) reportError(err error) {
	if errors.Is(err, context.Canceled) {
		g.dependencies.ShowNotice("Cancelled.")
	} else {
		g.dependencies.Dialogs.Push(dialog.NewErrorPage(g.dependencies.Theme, "Cannot read the rows", err))
	}
}
