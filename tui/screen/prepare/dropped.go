package prepare

import (
	"reflect"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/state"
	"dimly/tui/task"
)

// droppedRowsPage lists every source row that the steps of a scope drop.
type droppedRowsPage struct {
	stepScope
	screen       *screen
	scanExecutor *task.Executor
	grid         *grid.Grid[etl.DroppedRow]
	job          *job.Job // job and file are the inputs of the last request
	file         state.File
	result       *etl.DroppedRows
	err          error
}

func newDroppedRowsPage(sc *screen, scope stepScope) *droppedRowsPage {
	d := &droppedRowsPage{stepScope: scope, screen: sc, scanExecutor: sc.session.TaskRunner.NewExecutor("Listing the dropped rows"), grid: grid.New[etl.DroppedRow](sc.session.NewGridDependencies())}
	d.grid.EmptyText = "The steps drop no row. Press `esc` to go back."
	return d
}

func (d *droppedRowsPage) SyncState() tea.Cmd {
	j, file := d.getSource()
	if file == d.file && reflect.DeepEqual(j, d.job) {
		if d.result == nil {
			return nil
		}
		return d.grid.SyncRows()
	}
	release, input := d.releaseResult(), d.screen.session.NewStepsInputFunc(file)
	d.job, d.file, d.err = j, file, nil
	return tea.Batch(release, task.StartAndApply(d.scanExecutor, func(ctx task.Context) (*etl.DroppedRows, error) { return etl.FindDropped(ctx, j, input(ctx)) },
		func(found *etl.DroppedRows, err error) {
			d.err = err
			if err != nil {
				return
			}
			d.result = found
			columns := []grid.Column{{Title: fault.GetLineUnit(found.SourceName), IsPinned: true, IsRightAligned: true}}
			for _, name := range d.buildHeader()[1:] {
				columns = append(columns, grid.Column{Title: name})
			}
			d.grid.SetTable(grid.Table[etl.DroppedRow]{Columns: columns, BuildCells: buildDroppedCells, RowCount: found.Len(), FetchRows: found.ReadPage})
		}))
}

func (d *droppedRowsPage) buildHeader() []string {
	return export.PrependColumns([]string{"line", "outcome", "reason"}, d.result.Header)
}

func buildDroppedCells(row etl.DroppedRow) []grid.Cell {
	outcomeStyle := changes.GetOutcomeStyle(row.Outcome)
	cells := []grid.Cell{
		grid.NewValueCell(value.Int(int64(row.LineNumber)), theme.Muted), grid.NewTextCell(string(row.Outcome)).WithSymbol(outcomeStyle.Symbol, outcomeStyle.Style), {Text: row.Reason},
	}
	for _, cell := range row.Cells {
		cells = append(cells, grid.NewTextCell(cell))
	}
	return cells
}

func (d *droppedRowsPage) releaseResult() tea.Cmd {
	d.scanExecutor.Abort()
	found := d.result
	d.result = nil
	if found == nil {
		return nil
	}
	d.grid.SetTable(grid.Table[etl.DroppedRow]{})
	return d.screen.session.TaskRunner.ReleaseResource(found)
}

func (d *droppedRowsPage) ListActions() []action.Action {
	back := action.New("esc D", "Back to the steps", func() tea.Cmd {
		d.screen.popPage()
		return d.releaseResult()
	}).WithHint("steps")
	if d.result == nil {
		return []action.Action{back, action.NewImmediate("r", "Try again", func() { d.job = nil }).WithHint("try again")}
	}
	record := d.grid.NewRowPageAction(func(row etl.DroppedRow) *dialog.Page {
		return grid.NewRecordPage(d.screen.session.Theme, formatLineTitle(d.result.SourceName, row.LineNumber), d.buildHeader()[1:], buildDroppedCells(row)[1:])
	})
	actions := d.grid.ListActions() // before back, so that esc clears a filter before it closes the page
	for i, a := range actions {
		if a.FormatFirstKey() == "E" {
			actions[i].Hint = "export"
		}
	}
	return slices.Concat([]action.Action{record}, actions, []action.Action{back})
}

func (d *droppedRowsPage) GetNextActionHint() string {
	if d.result == nil || d.result.Len() == 0 {
		return "Press `esc` to go back to the steps."
	}
	return "Press `E` to export these rows with their numbers and reasons."
}

func (d *droppedRowsPage) View(width, height int) []string {
	t := d.screen.session.Theme
	switch {
	case d.err != nil:
		return draw.RenderError(t, d.err, width)
	case d.result == nil:
		return draw.RenderProgress(t, "Running the steps on the whole file", d.scanExecutor.GetProgress(), width, height)
	}
	title := t.Render(theme.Bold, "Dropped: "+fault.FormatNumber(d.result.Len())) +
		t.Render(theme.Muted, " of "+fault.FormatCount(d.result.ReadCount, "row")+" in "+d.file.FormatName())
	var reason []string
	if row, ok := d.grid.GetSelectedRow(); ok {
		reason = draw.WrapIndented(t.Render(theme.Muted, " "+formatLineTitle(d.result.SourceName, row.LineNumber)+": "),
			value.SanitizeForTerminal(row.Reason), width-1)
	}
	const reasonLineCount = 2
	availableHeight := height - 2 - reasonLineCount
	return slices.Concat([]string{draw.JustifyLine(" "+title, t.Render(theme.Muted, d.grid.FormatPosition()), width-1)},
		draw.FitBlock(d.grid.View(width, availableHeight), width, availableHeight), []string{draw.RenderRule(t, "", "", width)}, reason)
}
