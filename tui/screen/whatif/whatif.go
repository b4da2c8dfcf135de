// Package whatif is the screen that simulates the next load with overridden values and actions for one row. The overrides
// exist only in this screen, so no load can write them.
package whatif

import (
	"cmp"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/grid"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session *session.Session
	grid    *grid.Grid[columnEntry]
	sourceCursor

	cellOverrides   map[int]string        // by source column index
	actionOverrides map[string]job.Action // by field name
	columnEntries   []columnEntry

	simulationExecutor *task.Executor
	requestedInputs    simulationInputs
	editCount          int
	simulation         *etl.WhatIfResult
	isSingleRow        bool // simulation covers only the current row so far
	err                error
}

type simulationInputs struct {
	state.Inputs
	row       *source.Row
	editCount int
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{
		session: s, grid: grid.New[columnEntry](s.NewGridDependencies()), sourceCursor: sourceCursor{seekExecutor: s.TaskRunner.NewExecutor("Finding the row")},
		cellOverrides: map[int]string{}, actionOverrides: map[string]job.Action{}, simulationExecutor: s.TaskRunner.NewExecutor("Scanning the whole file"),
	}
	sc.grid.IsList = true
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	openCmd := s.SyncDimension()
	switch {
	case !sc.sourceConfig.Equal(s.GetSourceConfig()):
		return tea.Batch(openCmd, sc.reopenSource())
	case sc.reader != nil && !sc.hasInitialRow:
		sc.hasInitialRow = true
		return tea.Batch(openCmd, sc.seekCell(s.WhatIfCell))
	case sc.row == nil || s.IsOpeningDimension():
		return openCmd
	}
	q := simulationInputs{s.GetInputs(), sc.row, sc.editCount}
	q.LoadDate, _ = sc.getLoadDate()
	if q == sc.requestedInputs {
		return openCmd
	}
	sc.requestedInputs = q
	sc.updateColumnEntries()
	// A large file is slow to simulate, so simulate the current row first.
	const maxImmediateRows = 20_000
	rows, complete := sc.reader.Len()
	return tea.Batch(openCmd, sc.startSimulation(rows > maxImmediateRows || !complete))
}

// getLoadDate returns the date of the simulated load. Reloading a file at its own date would only correct it, so a loaded file is
// dated one day after the latest load.
func (sc *screen) getLoadDate() (at, origin string) {
	at, origin = sc.session.GetLoadDate()
	loadTime, err := value.ParseTime(at)
	if err != nil || sc.session.Dimension == nil {
		return at, origin
	}
	var latest value.Time
	isLoaded := false
	for _, load := range sc.session.Dimension.ListEffectiveLoads() {
		latest, isLoaded = max(latest, load.LoadTime), isLoaded || load.LoadTime == value.NewTime(loadTime)
	}
	if !isLoaded {
		return at, origin
	}
	return string(latest.Day().AddDays(1)), "the day after the latest load"
}

func (sc *screen) applyActionOverrides(j *job.Job) {
	for i, f := range j.Fields {
		j.Fields[i].Action = cmp.Or(sc.actionOverrides[f.Name], f.Action)
	}
	j.SyncPreviousFields()
}

func (sc *screen) startSimulation(isSingleRow bool) tea.Cmd {
	in, now := sc.requestedInputs.Inputs, sc.session.Now()
	in.Job = sc.session.Job.Clone()
	sc.applyActionOverrides(in.Job)
	override := etl.RowOverride{Row: source.Row{Line: sc.row.Line}, IsIsolated: isSingleRow}
	if len(sc.cellOverrides) == 0 {
		override.Err = sc.row.Err
	}
	for c := range sc.reader.Header() {
		override.Cells = append(override.Cells, sc.getCell(c))
	}
	return task.Start(sc.simulationExecutor, func(ctx task.Context) (*etl.WhatIfResult, error) {
		return etl.RunWhatIf(ctx, session.BuildRequest(ctx, in, now, false), override)
	}, func(f *etl.WhatIfResult, err error) tea.Cmd {
		sc.simulation, sc.isSingleRow, sc.err = f, isSingleRow, err
		sc.updateColumnEntries()
		if !isSingleRow {
			return nil
		}
		sc.err = nil // the full simulation may succeed where the single-row one failed
		return sc.startSimulation(false)
	})
}

func (sc *screen) getOriginalCell(column int) string {
	if column >= len(sc.row.Cells) {
		return ""
	}
	return sc.row.Cells[column]
}

func (sc *screen) getCell(column int) string {
	if text, ok := sc.cellOverrides[column]; ok {
		return text
	}
	return sc.getOriginalCell(column)
}

func (sc *screen) setCellOverride(column int, text string) {
	sc.cellOverrides[column] = text
	if text == sc.getOriginalCell(column) {
		delete(sc.cellOverrides, column)
	}
	sc.editCount++
}

func (sc *screen) setActionOverride(field job.Column, a job.Action) {
	sc.actionOverrides[field.Name] = a
	if a == field.Action {
		delete(sc.actionOverrides, field.Name)
	}
	sc.editCount++
}

func (sc *screen) promptValue(e columnEntry) {
	previous := sc.getCell(e.headerIndex)
	prompt := dialog.NewInput("What if "+e.name+" were", previous, func(string) tea.Cmd { return nil })
	prompt.Placeholder = "empty"
	prompt.OnChange = func(text string) error {
		sc.setCellOverride(e.headerIndex, text)
		return nil
	}
	prompt.OnCancel = func() { sc.setCellOverride(e.headerIndex, previous) }
	sc.seekExecutor.Abort() // the dialog applies to the current row
	sc.session.Dialogs.Push(prompt)
}

func (sc *screen) clearOverrides() {
	clear(sc.cellOverrides)
	clear(sc.actionOverrides)
	sc.editCount++
}

// closeScreen discards all overrides, so that none stays in effect while the screen is closed.
func (sc *screen) closeScreen() {
	sc.clearOverrides()
	sc.simulationExecutor.Abort()
	sc.seekExecutor.Abort()
	if sc.err != nil || sc.reader == nil {
		sc.sourceConfig = state.SourceConfig{} // the file may have changed, so reopen it next time
	}
	sc.row, sc.hasInitialRow, sc.simulation, sc.err = nil, false, nil, nil
	sc.session.CloseAuxiliaryScreen()
}

func (sc *screen) commitActionOverrides() {
	sc.session.EditActions(sc.applyActionOverrides, func() {
		clear(sc.actionOverrides)
		sc.session.ShowSuccess("The job has these actions now. The values are still only simulated.")
	}, sc.closeScreen)
}

func (sc *screen) ListActions() []action.Action {
	back := action.NewImmediate("esc b w", "Discard the simulation, and go back", sc.closeScreen).WithHint("back")
	e, ok := sc.grid.GetSelectedRow()
	if !ok || sc.row == nil {
		return []action.Action{back}
	}
	fieldActions := []job.Action{job.Insert, job.Update, job.PunchThrough}
	buildTryAction := func(keys, help string, a job.Action) action.Action {
		return action.NewImmediate(keys, help, func() { sc.setActionOverride(e.field, a) }).DisableIf(e.field.Action == "", "Only a field has an action to try.").
			DisableIf(e.field.IsDerived(), "This field follows another. Try an action on that one.")
	}
	buildSeekAction := func(keys, help string, delta int) action.Action {
		return action.New(keys, help, func() tea.Cmd { return sc.seekRelativeRow(delta) })
	}
	return slices.Concat([]action.Action{
		action.NewImmediate("enter e", "Try another value", func() { sc.promptValue(e) }).WithHint("value").
			DisableIf(e.headerIndex < 0, "The file has no such column. Edit the ones that it is made from."),
		buildTryAction("space", "Try the next action", fieldActions[(slices.Index(fieldActions, e.action)+1)%len(fieldActions)]).WithHint("action"),
		back,
		action.NewImmediate("A", "Apply the simulated actions to the job", sc.commitActionOverrides).WithHint("keep actions").
			DisableIf(len(sc.actionOverrides) == 0, "No action is being simulated."),
		action.NewImmediate("z", "Restore the file's values and the job's actions", sc.clearOverrides).WithHint("reset").
			DisableIf(len(sc.cellOverrides)+len(sc.actionOverrides) == 0, "Nothing is being simulated."),
		buildSeekAction("right l ]", "Go to the file's next row", 1).WithHint("next row"),
		buildSeekAction("left h [", "Go to the file's previous row", -1),
		buildTryAction("i", "Try Insert", job.Insert), buildTryAction("u", "Try Update", job.Update), buildTryAction("p", "Try Punch-through", job.PunchThrough),
		buildTryAction("F", "Try Fixed", job.Fixed),
	}, sc.grid.ListNavigationActions())
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.row == nil:
		return "Press `esc` to go back."
	case sc.session.Dimension == nil && !sc.session.IsOpeningDimension():
		return "The table is empty, so any row is new. Load a file first: `esc`, then `" + sc.session.GetStepKey(state.PreviewStep) + "`."
	case len(sc.cellOverrides)+len(sc.actionOverrides) == 0:
		return "Press `enter` to try another value, or `space` to try another action."
	}
	return "Simulation: nothing is saved."
}
