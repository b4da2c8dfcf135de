// Package journal is the screen that lists the loads, displays their changes, and undoes or retracts one.
package journal

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session                       *session.Session
	grid                          *grid.Grid[etl.LoadEntry]
	changeList                    *changes.List
	readExecutor, storageExecutor *task.Executor
	dimension                     *state.Dimension
	openedEntry                   *etl.LoadEntry // the load whose changes are in changeList
	storageStats                  *etl.StorageStats
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{
		session: s, grid: grid.New[etl.LoadEntry](s.NewGridDependencies()), changeList: changes.NewList(s),
		readExecutor: s.TaskRunner.NewExecutor("Reading the journal"), storageExecutor: s.TaskRunner.NewExecutor("Counting the rows"),
	}
	sc.grid.IsList, sc.grid.EmptyText = true, "The journal is empty."
	sc.changeList.EmptyText = "This load changed no row. Press `esc` to go back."
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	openCmd, d := sc.session.SyncDimension(), sc.session.Dimension
	switch {
	case d == nil:
		return openCmd
	case d == sc.dimension && sc.openedEntry != nil:
		return sc.changeList.SyncRows()
	case d == sc.dimension:
		return sc.grid.SyncRows()
	}
	sc.readExecutor.Abort()
	sc.dimension, sc.openedEntry, sc.storageStats = d, nil, nil
	loads := slices.Clone(d.Journal)
	slices.Reverse(loads)
	sc.grid.SetTable(grid.Table[etl.LoadEntry]{Rows: loads, BuildCells: buildCells, Columns: []grid.Column{
		{Title: "load", IsRightAligned: true}, {Title: "as of"}, {Title: "file"}, {Title: "changes", IsFlexible: true},
	}})
	sc.grid.MoveToRow(0)
	if d.Facts != nil {
		sc.storageExecutor.Abort()
		return nil
	}
	return task.StartAndApply(sc.storageExecutor, func(ctx task.Context) (etl.StorageStats, error) { return d.MeasureStorage(ctx) },
		func(storage etl.StorageStats, err error) {
			if err == nil { // the storage comparison is optional, so an error only omits it
				sc.storageStats = &storage
			}
		})
}

func formatFileNames(e etl.LoadEntry) string {
	names := make([]string, len(e.Files))
	for i, path := range e.Files {
		names[i] = value.SanitizeForTerminal(filepath.Base(path))
	}
	return strings.Join(names, ", ")
}

func buildCells(e etl.LoadEntry) []grid.Cell {
	var parts []string
	for _, o := range []etl.Outcome{etl.New, etl.Versioned, etl.Overwritten, etl.Closed, etl.Deleted, etl.Rejected} {
		if n := e.GetCount(o); n > 0 {
			parts = append(parts, changes.GetOutcomeStyle(o).Symbol+fault.FormatNumber(n))
		}
	}
	summary := grid.Cell{Text: strings.Join(parts, "  ")}
	if parts == nil {
		summary = grid.Cell{Text: "none", Style: theme.Muted}
	}
	cells := []grid.Cell{{Text: strconv.Itoa(e.LoadID)}, {Text: display.FormatTime(e.LoadTime)}, {Text: formatFileNames(e)}, summary}
	switch {
	case e.IsRewrite():
		cells[2] = grid.Cell{Text: formatEntryName(e), Style: theme.Accent}
	case e.RetractingLoadID != 0:
		cells[1].Style, cells[2].Style, cells[3] = theme.Muted, theme.Muted, grid.Cell{Text: "retracted", Style: theme.PunchThrough}
	}
	return cells
}

// formatEntryName names a journal entry, as in "load 3" or "rebuild".
func formatEntryName(e etl.LoadEntry) string {
	switch {
	case e.IsRebuild:
		return "rebuild"
	case e.IsRewrite():
		return e.DescribeRewrite()
	}
	return "load " + strconv.Itoa(e.LoadID)
}

// renderEntryDetails renders a load's counts, or what a rebuild or a retraction changed.
func renderEntryDetails(t *theme.Theme, e etl.LoadEntry, kind job.Kind) []string {
	if !e.IsRewrite() {
		return changes.RenderSummary(t, e.Counts, kind)
	}
	var lines []string
	for _, change := range e.JobChanges {
		lines = append(lines, "   "+value.SanitizeForTerminal(change))
	}
	for _, part := range []struct {
		outcome     etl.Outcome
		description string
	}{{etl.New, "added"}, {etl.Versioned, "gained or lost versions"}, {etl.Overwritten, "changed in place"}, {etl.Closed, "removed"}} {
		if n, style := e.GetCount(part.outcome), changes.GetOutcomeStyle(part.outcome); n > 0 {
			lines = append(lines, t.Render(style.Style, "   "+style.Symbol+" "+fault.FormatCount(n, "key"))+" "+t.Render(theme.Muted, part.description))
		}
	}
	return lines
}

func (sc *screen) ListActions() []action.Action {
	s := sc.session
	refresh := action.NewImmediate("r", "Read the journal again", s.CloseDimension)
	if s.Dimension == nil {
		return []action.Action{refresh}
	}
	if sc.openedEntry != nil {
		c, ok := sc.changeList.GetSelectedRow()
		return append([]action.Action{
			action.NewImmediate("esc", "Back to the list of loads", func() { sc.openedEntry = nil }).WithHint("back"),
			action.NewImmediate("v", "Show the key's versions", func() { s.FocusKey, s.Step = c.Key, state.VersionsStep }).WithHint("versions").
				DisableIf(!ok || len(c.Key) == 0, "There is no key here."),
		}, sc.changeList.ListActions()...)
	}
	entry, ok := sc.grid.GetSelectedRow()
	const emptyReason = "The journal is empty."
	return append([]action.Action{
		action.New("enter", "Show what the load changed", func() tea.Cmd { return sc.openChanges(entry) }).WithHint("changes").DisableIf(!ok, emptyReason).
			DisableIf(s.Job.IsFact(), "The journal of a fact table lists counts. Rows has the facts.").
			DisableIf(!etl.GetCapabilities(s.Job).HasRowAccess, "This database's journal has a load's counts, but not its rows."),
		s.DisableWhileWriting(action.New("u", "Undo the last load, rebuild or retraction", func() tea.Cmd { return sc.confirmUndo(entry) }).
			WithHint("undo").DisableIf(!ok, emptyReason).
			DisableIf(sc.grid.GetRowIndex() > 0, "Loads are undone from the last one back. Move to it, or press x to retract.")),
		s.DisableUnlessRewritable(action.NewImmediate("x", "Retract the load: remove its effect, and keep the later ones", func() {
			s.OpenRewrite(state.Rewrite{Job: s.Job, RetractedLoadID: entry.LoadID})
		})).WithHint("retract").DisableIf(!ok, emptyReason).DisableIf(entry.IsRewrite(), "Only a load can be retracted. Undo reverts this entry.").
			DisableIf(entry.RetractingLoadID != 0, "This load is retracted already."),
		s.DisableWhileWriting(action.New("X", "Reset: empty the table and its journal, with no undo", sc.confirmReset).WithHint("reset")),
		refresh,
	}, sc.grid.ListActions()...)
}

func (sc *screen) openChanges(entry etl.LoadEntry) tea.Cmd {
	d, j := sc.session.Dimension, sc.session.Job
	return task.StartAndApply(sc.readExecutor, func(ctx task.Context) (*etl.Changes, error) { return d.OpenChanges(ctx, entry.LoadID) },
		func(c *etl.Changes, err error) {
			if err != nil {
				sc.session.ShowError("Cannot read the load's changes", err)
				return
			}
			sc.openedEntry, sc.changeList.SourceNames = &entry, entry.Files
			sc.changeList.ShowRows("", j, c.Len(), c.ReadPage)
		})
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.session.Dimension == nil || sc.grid.Len() == 0:
		return fmt.Sprintf("Press `%s` to preview a load.", sc.session.GetStepKey(state.PreviewStep))
	case sc.openedEntry != nil:
		return "Press `v` for a key's versions, or `esc` to go back to the loads."
	case !etl.GetCapabilities(sc.session.Job).HasRowAccess || sc.session.Job.IsFact():
		return "Press `u` to undo the last load."
	}
	return "`enter` shows what a load changed, `x` retracts it, and `u` undoes the last one."
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	if sc.session.Dimension == nil {
		return sc.session.RenderMissingDimension(width, height)
	}
	if e := sc.openedEntry; e != nil {
		header := " " + t.Render(theme.Bold, display.FormatSentence(formatEntryName(*e)))
		if !e.IsRewrite() {
			header += t.Render(theme.Muted, "  "+formatFileNames(*e)+", as of "+display.FormatTime(e.LoadTime))
		}
		return append([]string{header, ""}, sc.changeList.View(width, height-2)...)
	}
	entry, ok := sc.grid.GetSelectedRow()
	if !ok {
		return sc.grid.View(width, height)
	}
	counts, storage, title := renderEntryDetails(t, entry, sc.session.Job.Kind), sc.renderStorage, t.Render(theme.Bold, display.FormatSentence(formatEntryName(entry)))
	switch {
	case entry.RetractingLoadID != 0:
		title += " " + t.Render(theme.PunchThrough, entry.DescribeRewrite())
	case !entry.IsRewrite():
		title += t.Render(theme.Muted, " read "+fault.FormatCount(entry.ReadCount, "row"))
	}
	return draw.RenderSplit(t, sc.grid.View, draw.DetailPane{
		Title: title,
		Note:  t.Render(theme.Muted, "ran "+display.FormatTime(entry.RunTime)+" UTC"),
		Width: 72, MinListWidth: 70, Height: min(len(counts)+5, height*3/4),
		RenderBody: func(w, h int) []string {
			if h > len(counts)+4 {
				counts = append(counts, "")
			}
			return append(counts, storage(w)...)
		},
	}, width, height)
}

// renderStorage compares the table's row count with a latest-only table and with daily snapshots.
func (sc *screen) renderStorage(width int) []string {
	t, st := sc.session.Theme, sc.storageStats
	if st == nil {
		return nil
	}
	maxRows := max(st.VersionCount, st.OpenVersionCount, st.DailyCopyRowCount, 1)
	renderBar := func(style theme.Style, label string, rows int64) string {
		return "   " + t.Render(style, draw.AlignLeft(label, 25)+draw.AlignRight(fault.FormatNumber(int(rows)), len(fault.FormatNumber(int(maxRows))))) + " " +
			draw.RenderProgressBar(t, theme.Accent, float64(rows)/float64(maxRows), min(width-44, 30))
	}
	return []string{
		draw.RenderRule(t, t.Render(theme.Muted, "Rows stored"), "", width),
		renderBar(theme.Muted, "latest state only", st.OpenVersionCount),
		renderBar(theme.Accent, "this table, with history", st.VersionCount),
		renderBar(theme.Muted, "daily copies, "+fault.FormatCount(st.DayCount, "day"), st.DailyCopyRowCount),
	}
}
