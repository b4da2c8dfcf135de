// Package star is the screen that draws the tables of a directory or of a database as a star schema, and loads what is new for them.
package star

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/picker"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session       *session.Session
	readExecutor  *task.Executor
	star          *state.Star // project was read for it
	project       *etl.Project
	hasStatus     bool
	err           error
	selectedIndex int
	scrollOffset  int
	layout        *layout // of the last frame

	runExecutor *task.Executor
	run         *projectRun // displayed in place of the diagram, unless nil
	resultGrid  *grid.Grid[jobResult]
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{
		session: s, readExecutor: s.NewStepExecutor(state.StarStep, "Reading the tables"), runExecutor: s.NewStepExecutor(state.StarStep, "Previewing"),
		resultGrid: grid.New[jobResult](s.NewGridDependencies()),
	}
	sc.resultGrid.IsList = true
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	if sc.star == sc.session.Star {
		return sc.resultGrid.SyncRows()
	}
	if sc.star == nil || sc.star.Location != sc.session.Star.Location {
		sc.project, sc.selectedIndex = nil, 0
	}
	sc.star, sc.run = sc.session.Star, nil
	if table, ok := sc.getSelectedTable(); ok && table.Kind != etl.CalendarTable && sc.session.Job != nil {
		sc.project, sc.selectedIndex = nil, 0 // findInitialIndex then selects the open job
	}
	return sc.readProject()
}

// readProject displays the tables immediately, and then their status, which depends on the size of the tables and files.
func (sc *screen) readProject() tea.Cmd {
	location := sc.star.Location
	sc.err = nil
	return task.Start(sc.readExecutor, func(ctx task.Context) (*etl.Project, error) { return etl.OpenProject(ctx, location) },
		func(p *etl.Project, err error) tea.Cmd {
			if sc.err = err; err != nil {
				return nil
			}
			sc.selectedIndex = sc.findInitialIndex(p)
			sc.project, sc.hasStatus = p, false
			return task.StartAndApply(sc.readExecutor, func(ctx task.Context) (*etl.Project, error) {
				complete := *p
				complete.Tables = slices.Clone(p.Tables)
				return &complete, complete.ReadStatus(ctx)
			}, func(complete *etl.Project, err error) {
				if err == nil {
					sc.project, sc.hasStatus = complete, true
				}
			})
		})
}

// findInitialIndex returns the table of p that was selected, or else that of the open job, or else the first fact table.
func (sc *screen) findInitialIndex(p *etl.Project) int {
	selected, _ := sc.getSelectedTable()
	for _, isInitial := range []func(etl.ProjectTable) bool{
		func(t etl.ProjectTable) bool { return t.Name == selected.Name && t.JobPath == selected.JobPath },
		sc.session.IsTableOpen,
		func(t etl.ProjectTable) bool { return t.Kind == etl.FactTable },
	} {
		if index := slices.IndexFunc(p.Tables, isInitial); index >= 0 {
			return index
		}
	}
	return 0
}

func (sc *screen) getSelectedTable() (table etl.ProjectTable, ok bool) {
	if sc.project == nil || len(sc.project.Tables) == 0 {
		return table, false
	}
	return sc.project.Tables[sc.selectedIndex], true
}

func (sc *screen) ListActions() []action.Action {
	if sc.run != nil {
		return sc.listRunActions()
	}
	s := sc.session
	table, ok := sc.getSelectedTable()
	newMove := func(keys, help string, columnDelta, rowDelta int) action.Action {
		return action.NewNavigation(keys, help, func() {
			if ok && sc.layout != nil && len(sc.layout.tables) == len(sc.project.Tables) {
				sc.selectedIndex = sc.layout.findNeighbor(sc.selectedIndex, columnDelta, rowDelta)
			}
		})
	}
	const noTableReason = "There is no table here."
	isDatabase := sc.project != nil && !sc.project.CanRun()
	actions := []action.Action{
		action.New("enter", "Open the table", func() tea.Cmd { return sc.openTable(table, "") }).WithHint("open").DisableIf(!ok, noTableReason),
		action.New("n", "Preview what is new for every table, and then load it", sc.startPreview).WithHint("run what is new").
			DisableIf(!ok, noTableReason).DisableIf(isDatabase, "A database has no job files to run. Press O to open their directory."),
		action.New("a", "Add a dimension from a source", func() tea.Cmd { return sc.promptNewTable(job.DimensionKind) }).WithHint("add dimension"),
		action.New("F", "Add a fact table from a source", func() tea.Cmd { return sc.promptNewTable(job.FactKind) }).WithHint("add facts"),
		action.New("Q", "Query the database with read-only SQL", func() tea.Cmd { return sc.openTable(table, state.SQLStep) }).WithHint("query").
			DisableIf(!ok, noTableReason).DisableIf(table.Job != nil && !etl.GetCapabilities(table.Job).CanQuery, "This database does not support the SQL pane."),
		action.NewImmediate("i", "Show the table's job, links, pending files and error", func() { sc.showDetails(table) }).WithHint("details").
			DisableIf(!ok, noTableReason),
		action.New("r", "Read the jobs, the tables and the files again", sc.readProject),
		action.New("O", "Open another source, job, database or pipeline", func() tea.Cmd { return s.ConfirmDiscard("open another", s.PromptOpenPath) }),
		action.NewImmediate("esc *", "Back to the open job", s.CloseAuxiliaryScreen).WithHint("back").DisableIf(s.Job == nil, "Press enter to open a table, or q to quit."),
	}
	for i := range actions {
		actions[i] = s.DisableWhileWriting(actions[i])
	}
	return append(actions, newMove("left h", "Left", -1, 0), newMove("right l", "Right", 1, 0), newMove("up k", "Up", 0, -1), newMove("down j", "Down", 0, 1),
		action.NewNavigation("tab", "Next table", func() { sc.selectedIndex = (sc.selectedIndex + 1) % len(sc.project.Tables) }).DisableIf(!ok, noTableReason))
}

// openTable opens table at step, or at its default step if that is "". A calendar has no job, so it opens as a query.
func (sc *screen) openTable(table etl.ProjectTable, step state.Step) tea.Cmd {
	if table.Kind == etl.CalendarTable {
		for _, fact := range sc.project.Tables {
			if slices.ContainsFunc(fact.Links, func(link etl.ProjectLink) bool { return link.TableIndex == sc.selectedIndex }) {
				return sc.session.OpenTable(fact, state.SQLStep, `SELECT * FROM "`+strings.ReplaceAll(table.Name, `"`, `""`)+`";`)
			}
		}
	}
	if table.Job == nil {
		sc.showDetails(table)
		return nil
	}
	return sc.session.OpenTable(table, step, "")
}

func (sc *screen) promptNewTable(kind job.Kind) tea.Cmd {
	newJob := job.New()
	newJob.Dir = sc.star.Location
	if sc.project != nil && !sc.project.CanRun() {
		newJob.Dir, newJob.Database = filepath.Dir(sc.star.Location), filepath.Base(sc.star.Location)
	} else if table, ok := sc.getSelectedTable(); ok && table.Database != "" {
		newJob.Database = state.MakeRelativePath(newJob.Dir, table.Database)
	}
	return sc.session.ConfirmDiscard("add a table", func() tea.Cmd { return sc.session.PromptNewTable(newJob, kind) })
}

func (sc *screen) showDetails(table etl.ProjectTable) {
	sc.session.Dialogs.Push(&dialog.Page{Title: table.Name, RenderLines: func(width int) []string { return sc.renderDetails(table, width) }})
}

func (sc *screen) renderDetails(table etl.ProjectTable, width int) (lines []string) {
	t := sc.session.Theme
	addEntry := func(label string, texts ...string) {
		if text := strings.Join(texts, ", "); text != "" {
			lines = append(lines, draw.WrapIndented(" "+t.Render(theme.Muted, draw.AlignLeft(label, 11)), value.SanitizeForTerminal(text), width-1)...)
		}
	}
	if table.Err != nil {
		lines = draw.RenderError(t, table.Err, width)
	}
	location := "in " + state.FormatLocation(table.Database)
	if table.JobPath != "" && table.Job != nil {
		addEntry(string(table.Kind), filepath.Base(table.JobPath), location)
	} else if table.Database != "" {
		addEntry(string(table.Kind), location)
	}
	if last := table.LastLoad; last != nil && last.IsRewrite() {
		addEntry("last entry", last.DescribeRewrite(), "ran "+display.FormatTime(last.RunTime)+" UTC")
	} else if last != nil {
		addEntry("last load", append(listBaseNames(last.Files), "as of "+display.FormatTime(last.LoadTime), "ran "+display.FormatTime(last.RunTime)+" UTC")...)
	}
	addEntry("new files", listBaseNames(table.PendingFiles)...)
	var links []string
	for _, link := range table.Links {
		links = append(links, link.Column+" → "+link.Table)
	}
	addEntry("links", links...)
	return lines
}

func listBaseNames(paths []string) []string {
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = state.FormatLocation(path)
	}
	return names
}

func (sc *screen) countPendingFiles() (count int) {
	for _, table := range sc.project.Tables {
		count += len(table.PendingFiles)
	}
	return count
}

func (sc *screen) GetNextActionHint() string {
	table, ok := sc.getSelectedTable()
	switch {
	case sc.run != nil:
		return sc.getRunHint()
	case sc.err != nil:
		return "Press `r` to try again, or `O` to open something else."
	case !ok:
		return "Press `a` to add the first dimension."
	case table.Err != nil:
		return "This table has an error. Press `i` to read it."
	case sc.session.HasUnsavedEdits():
		return "The open job has unsaved edits, which a run ignores. `esc` returns to it."
	case sc.countPendingFiles() > 0:
		return "Press `n` to preview " + fault.FormatCount(sc.countPendingFiles(), "new file") + ", or `enter` to open a table."
	}
	return "Move with the arrows. `enter` opens a table, and `*` comes back here."
}

// RenderHeading implements session.FullFrameScreen.
func (sc *screen) RenderHeading(width int) string {
	t, summary := sc.session.Theme, ""
	name := picker.AbbreviatePath(sc.session.Star.Location)
	if sc.session.Star.IsDemo {
		name = "demo"
	} else if name == "." {
		name = "this directory"
	}
	if sc.project != nil {
		summary = t.Render(theme.Muted, fault.FormatCount(len(sc.project.Tables), "table"))
	}
	return draw.JustifyLine(t.Render(theme.Bold, draw.TruncateLeft(value.SanitizeForTerminal(name), width*2/3)), summary, width)
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	table, ok := sc.getSelectedTable()
	switch {
	case sc.run != nil:
		return sc.renderRun(width, height)
	case sc.err != nil && !errors.Is(sc.err, context.Canceled):
		return draw.RenderError(t, sc.err, width)
	case sc.project == nil:
		return nil
	case !ok:
		return draw.CenterText(width, height, t.Render(theme.Muted, "This directory has no jobs yet."))
	}
	const detailHeight = 5
	var details []string
	if sc.layout = buildLayout(sc.project.Tables, width, height-detailHeight); sc.layout.height == height-detailHeight {
		details = append([]string{draw.RenderRule(t, t.Render(theme.Bold, value.SanitizeForTerminal(table.Name)), "", width)}, sc.renderDetails(table, width)...)
	} else {
		sc.layout = buildLayout(sc.project.Tables, width, height)
	}
	lines := diagram{sc.layout, t, sc.selectedIndex, sc.hasStatus, sc.handleClick}.render(width)
	selected := sc.layout.findBox(sc.selectedIndex)
	for _, row := range []int{selected.topRow + selected.height - 1, selected.topRow} {
		sc.scrollOffset = draw.ClampScrollOffset(sc.scrollOffset, row, len(lines), height)
	}
	return append(lines[sc.scrollOffset:], details...)
}

// handleClick selects a table, or opens it if it is selected.
func (sc *screen) handleClick(tableIndex int) (key string) {
	if tableIndex == sc.selectedIndex {
		return "enter"
	}
	sc.selectedIndex = tableIndex
	return ""
}
