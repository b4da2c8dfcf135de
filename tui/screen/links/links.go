// Package links is the screen that links the columns of a fact job to dimensions and calendars, and counts their matches.
package links

import (
	"cmp"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// sampleRowCount is the number of rows after which a count stops, unless the user asks for all.
const sampleRowCount = 20_000

// rowSelection identifies the rows in the lower pane.
type rowSelection struct {
	report    *etl.Report
	linkIndex int
	status    etl.LinkStatus
}

type screen struct {
	session                   *session.Session
	linkGrid                  *grid.Grid[[]grid.Cell]
	rowGrid                   *grid.Grid[etl.RowChange]
	countExecutor, jobsReader *task.Executor
	requestedInputs           state.Inputs
	// report is the result for reportInputs. Both are retained while a newer count runs, to avoid flicker.
	report        *etl.Report
	reportInputs  state.Inputs
	err           error
	selection     rowSelection
	isRowsFocused bool
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{
		session: s, linkGrid: grid.New[[]grid.Cell](s.NewGridDependencies()), rowGrid: grid.New[etl.RowChange](s.NewGridDependencies()),
		countExecutor: s.NewStepExecutor(state.LinksStep, "Looking up the keys"), jobsReader: s.NewStepExecutor(state.LinksStep, "Reading the jobs"),
	}
	sc.linkGrid.IsList = true
	sc.linkGrid.OnClick, sc.rowGrid.OnClick = func() { sc.isRowsFocused = false }, func() { sc.isRowsFocused = true }
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	isAborted := sc.reportInputs != sc.requestedInputs && sc.err == nil && !sc.countExecutor.IsBusy() && len(sc.session.Job.Links) > 0
	if sc.requestedInputs != sc.session.GetInputs() || isAborted {
		return sc.startCount(sampleRowCount)
	}
	if index := sc.linkGrid.GetRowIndex(); sc.report != sc.selection.report || index != sc.selection.linkIndex {
		sc.selectStatus(selectInitialStatus(sc.getCounts(index)))
	}
	sc.isRowsFocused = sc.isRowsFocused && sc.rowGrid.Len() > 0
	sc.linkGrid.IsUnfocused, sc.rowGrid.IsUnfocused = sc.isRowsFocused, !sc.isRowsFocused
	return tea.Batch(sc.linkGrid.SyncRows(), sc.rowGrid.SyncRows())
}

// startCount looks up about maxRowCount rows, or all if it is 0.
func (sc *screen) startCount(maxRowCount int) tea.Cmd {
	s := sc.session
	in, now, before := s.GetInputs(), s.Now(), sc.requestedInputs
	sc.requestedInputs, sc.err = in, nil
	var release tea.Cmd
	if in.File != before.File || len(in.Job.Links) == 0 || len(in.Job.Links) != len(cmp.Or(sc.reportInputs.Job, in.Job).Links) {
		release = sc.setReport(nil, state.Inputs{})
	}
	sc.refreshLinks()
	if len(in.Job.Links) == 0 {
		sc.countExecutor.Abort()
		return release
	}
	return tea.Batch(release, task.Start(sc.countExecutor, func(ctx task.Context) (*etl.Report, error) {
		request := session.BuildRequest(ctx, in, now, false)
		// A lookup does not depend on the load's time, and a time that no load has avoids the comparison with that load's rows.
		request.LoadTime, request.AllowsReload = now.UTC().Format(time.DateTime), true
		if len(in.Job.Steps) > 0 { // a step may read load_date
			request.LoadTime = cmp.Or(in.LoadDate, request.LoadTime)
		}
		request.KeepsAllRows, request.SampleRowCount = true, maxRowCount
		return etl.Preview(ctx, request)
	}, func(report *etl.Report, err error) tea.Cmd {
		if err != nil {
			sc.err, report = err, nil
		}
		return sc.setReport(report, in)
	}))
}

func (sc *screen) setReport(report *etl.Report, in state.Inputs) tea.Cmd {
	before := sc.report
	sc.report, sc.reportInputs = report, in
	sc.refreshLinks()
	sc.selectStatus(selectInitialStatus(sc.getCounts(sc.linkGrid.GetRowIndex())))
	return sc.session.TaskRunner.ReleaseResource(before)
}

// getCounts returns the counts of the link at index, which are zero if there is no report.
func (sc *screen) getCounts(index int) etl.LinkCounts {
	if sc.report == nil || index < 0 || index >= len(sc.report.Links) {
		return etl.LinkCounts{}
	}
	return sc.report.Links[index]
}

// selectInitialStatus returns the status that most needs attention, among those that have rows.
func selectInitialStatus(counts etl.LinkCounts) etl.LinkStatus {
	for _, status := range []etl.LinkStatus{etl.LinkUnmatched, etl.LinkInferred} {
		if counts.GetCount(status) > 0 {
			return status
		}
	}
	if counts.MatchedCount == 0 && counts.EmptyCount > 0 {
		return etl.LinkEmpty
	}
	return etl.LinkMatched
}

// selectStatus lists the rows that have status in the selected link.
func (sc *screen) selectStatus(status etl.LinkStatus) {
	report, index := sc.report, sc.linkGrid.GetRowIndex()
	sc.selection = rowSelection{report, index, status}
	sc.rowGrid.SetTable(grid.Table[etl.RowChange]{})
	if report == nil || index < 0 || index >= len(report.Links) {
		return
	}
	j, keyNames := sc.reportInputs.Job.Clone(), report.ListKeyNames() // a loaded table keeps the order of its keys
	slices.SortFunc(j.Keys, func(a, b job.Column) int { return slices.Index(keyNames, a.Name) - slices.Index(keyNames, b.Name) })
	table := buildRowTable(j, index, fault.GetLineUnit(sc.session.GetSourceName()), changes.GetLinkStyle(status).Style)
	table.RowCount = report.CountKeptLinkRows(index, status)
	table.FetchRows = func(offset, n int) ([]etl.RowChange, error) { return report.ReadLinkRows(index, status, offset, n) }
	sc.rowGrid.SetTable(table)
	sc.rowGrid.MoveToRow(0)
	sc.rowGrid.EmptyText = "No row is " + changes.GetLinkStyle(status).Description + ". Press `tab` for the next count."
}

// buildRowTable returns a table without rows, whose columns are the line, the link's key, the fields that it reads, and the others.
func buildRowTable(j *job.Job, linkIndex int, lineUnit string, keyStyle theme.Style) grid.Table[etl.RowChange] {
	link, mapped := j.Links[linkIndex], slices.Concat(j.Keys, j.Fields)
	var names []string
	for _, match := range link.Matches {
		names = append(names, match.Field)
	}
	names = append(names, j.GetLinkDate(link))
	for _, c := range mapped {
		names = append(names, c.Name)
	}
	columns := []grid.Column{{Title: lineUnit, IsPinned: true, IsRightAligned: true}, {Title: link.Column, IsPinned: true, IsRightAligned: true}}
	var order []int
	for _, name := range names {
		if c, index := j.FindColumn(name); index >= 0 && !slices.Contains(order, index) {
			order, columns = append(order, index), append(columns, grid.Column{Title: c.Name, IsRightAligned: c.Type.IsNumber()})
		}
	}
	return grid.Table[etl.RowChange]{Columns: columns, BuildCells: func(row etl.RowChange) []grid.Cell {
		values := slices.Clone(row.Key)
		for _, field := range row.Fields {
			values = append(values, field.NewValue)
		}
		cells := []grid.Cell{grid.NewValueCell(value.Int(int64(row.Line)), theme.Muted), grid.NewValueCell(values[len(mapped)+linkIndex], keyStyle)}
		for _, index := range order {
			cells = append(cells, grid.NewValueCell(values[index], theme.Plain))
		}
		return cells
	}}
}

func (sc *screen) getError() error {
	if sc.report != nil && sc.report.Refusal != nil && len(sc.report.Links) == 0 {
		return sc.report.Refusal
	}
	return sc.err
}

func (sc *screen) ListActions() []action.Action {
	statuses := changes.ListLinkStatuses(sc.getCounts(sc.selection.linkIndex))
	cycleStatus := func(delta int) func() {
		return func() {
			sc.selectStatus(statuses[(slices.Index(statuses, sc.selection.status)+delta+len(statuses))%len(statuses)])
		}
	}
	const noCountsReason = "There are no counts yet."
	countActions := []action.Action{
		action.NewImmediate("tab", "Open the next count's rows", cycleStatus(1)).WithHint("next count").DisableIf(sc.report == nil, noCountsReason),
		action.NewNavigation("shift+tab", "Open the previous count's rows", cycleStatus(-1)).DisableIf(sc.report == nil, noCountsReason),
		action.New("c", "Count the matches over the whole file", func() tea.Cmd { return sc.startCount(0) }).WithHint("count all").
			DisableIf(sc.report == nil || !sc.report.IsSampled, "There is no more to count."),
	}
	if sc.isRowsFocused {
		back := action.NewImmediate("esc", "Back to the links", func() { sc.isRowsFocused = false }).WithHint("back")
		return slices.Concat(countActions, []action.Action{sc.rowGrid.NewShowRowAction()}, sc.rowGrid.ListActions(), []action.Action{back})
	}
	return slices.Concat([]action.Action{setting.NewFixAction(sc.session, sc.getError())}, sc.listEditActions(), countActions, []action.Action{
		action.NewImmediate("enter", "Move to the count's rows", func() { sc.isRowsFocused = true }).WithHint("rows").
			DisableIf(sc.rowGrid.Len() == 0, "There are no rows here."),
		action.NewImmediate("R", "Read the file and the dimensions again", sc.session.InvalidateFile),
	}, sc.linkGrid.ListNavigationActions())
}
