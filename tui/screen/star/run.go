package star

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/task"
)

// jobResult is what a run did or would do for one job.
type jobResult struct {
	etl.RunResult
	notes        []etl.Note
	links        []etl.LinkCounts // summed over its loads
	rekeyedCount int
}

// projectRun is the preview or the result of loading what is new.
type projectRun struct {
	isWritten bool
	results   []jobResult
	inputs    string // from describeInputs
	err       error
}

func (r *projectRun) countLoads() (count int) {
	for _, result := range r.results {
		count += result.LoadCount
	}
	return count
}

// describeInputs returns a text that changes if a job, a pending file or a table of p does.
func describeInputs(p *etl.Project) string {
	var b strings.Builder
	for _, table := range p.Tables {
		fmt.Fprintln(&b, table.JobPath, table.RowCount, table.LastLoad)
		if table.Job != nil {
			b.WriteString(table.Job.FormatYAML())
		}
		for _, path := range table.PendingFiles {
			if info, err := os.Stat(path); err == nil {
				fmt.Fprintln(&b, path, info.Size(), info.ModTime())
			}
		}
	}
	return b.String()
}

// runProject previews a run if preview is nil. Otherwise it writes, or fails with etl.ErrStale if the preview's inputs have changed.
func runProject(ctx task.Context, location string, preview *projectRun) (*projectRun, error) {
	p, err := etl.ReadProject(ctx, location)
	if err != nil {
		return nil, err
	}
	run, current := &projectRun{isWritten: preview != nil, inputs: describeInputs(p)}, jobResult{}
	if preview != nil && preview.inputs != run.inputs {
		return nil, etl.ErrStale
	}
	options := etl.RunOptions{IsDryRun: preview == nil}
	options.OnProgress = func(table *etl.ProjectTable, progress etl.Progress) {
		progress.Stage = value.SanitizeForTerminal(table.Name)
		ctx.ReportProgress(progress)
	}
	options.OnLoad = func(_ *etl.ProjectTable, report *etl.Report) error {
		current.addLoad(report)
		return nil
	}
	options.OnResult = func(etl.RunResult) error {
		run.results, current = append(run.results, current), jobResult{}
		return nil
	}
	results, err := etl.RunProject(ctx, p, options)
	run.results, run.err = append(run.results, current)[:len(results)], err // a cancelled job has a result, but no call of OnResult
	for i, result := range results {
		run.results[i].RunResult = result
	}
	return run, nil
}

func (r *jobResult) addLoad(report *etl.Report) {
	r.notes, r.rekeyedCount = append(r.notes, report.Notes...), r.rekeyedCount+report.Facts.CountRows()
	if r.links == nil {
		r.links = slices.Clone(report.Links)
		return
	}
	for i, link := range report.Links {
		sum := &r.links[i]
		sum.MatchedCount, sum.EmptyCount = sum.MatchedCount+link.MatchedCount, sum.EmptyCount+link.EmptyCount
		sum.UnmatchedCount, sum.InferredCount = sum.UnmatchedCount+link.UnmatchedCount, sum.InferredCount+link.InferredCount
	}
}

func (sc *screen) startPreview() tea.Cmd {
	location := sc.star.Location
	sc.run = &projectRun{}
	return task.StartAndApply(sc.runExecutor, func(ctx task.Context) (*projectRun, error) { return runProject(ctx, location, nil) }, sc.showRun)
}

func (sc *screen) confirmRun() tea.Cmd {
	var warnings []string
	for _, result := range sc.run.results {
		for _, warning := range changes.ListWarnings(result.notes) {
			warnings = append(warnings, value.SanitizeForTerminal(result.Table.Name)+": "+warning)
		}
	}
	if warnings == nil {
		return sc.startRun()
	}
	sc.session.Dialogs.Push(dialog.NewChoice("Load them anyway?", warnings,
		dialog.Option{Label: "No, back to the preview"}, dialog.Option{Label: "Yes, load them", Run: sc.startRun}))
	return nil
}

func (sc *screen) startRun() tea.Cmd {
	s, location, preview := sc.session, sc.star.Location, sc.run
	return task.Start(s.WriteExecutor, func(ctx task.Context) (*projectRun, error) { return runProject(ctx, location, preview) },
		func(run *projectRun, err error) tea.Cmd {
			s.RecordWrite()
			if errors.Is(err, etl.ErrStale) {
				s.Notice = session.Notice{Text: "! Nothing was loaded: a job, file or table had changed. This preview is new.", Style: theme.Error}
				return sc.startPreview()
			}
			sc.showRun(run, err)
			return nil
		})
}

func (sc *screen) showRun(run *projectRun, err error) {
	if err != nil {
		run = &projectRun{err: err}
	}
	sc.run = run
	sc.resultGrid.SetTable(grid.Table[jobResult]{
		Columns: []grid.Column{{Title: "table"}, {Title: "status"}, {Title: "changes", IsFlexible: true}}, Rows: run.results,
		BuildCells: func(result jobResult) []grid.Cell {
			return []grid.Cell{{Text: result.Table.Name}, buildStatusCell(result, run.isWritten), {Text: formatChanges(result)}}
		},
	})
	index := slices.IndexFunc(run.results, func(result jobResult) bool { return result.Err != nil })
	if index < 0 {
		index = slices.IndexFunc(run.results, func(result jobResult) bool { return result.LoadCount > 0 })
	}
	sc.resultGrid.MoveToRow(max(index, 0))
}

func buildStatusCell(result jobResult, isWritten bool) grid.Cell {
	status, loads := grid.Cell{Text: string(result.Status)}, grid.Cell{Text: fault.FormatCount(result.LoadCount, "load")}
	switch {
	case result.Warning != "":
		return grid.Cell{Text: "links differ"}.WithSymbol("!", theme.Changed)
	case result.Status == etl.RunUpToDate:
		return status.WithSymbol("=", theme.Muted)
	case result.Status == etl.RunSkipped:
		return status.WithSymbol("-", theme.Changed)
	case result.Status == etl.RunFailed && !isWritten:
		return grid.Cell{Text: "would fail"}.WithSymbol("!", theme.Error)
	case result.Status == etl.RunFailed:
		return status.WithSymbol("!", theme.Error)
	case isWritten:
		return loads.WithSymbol("✓", theme.Added)
	}
	return loads.WithSymbol("+", theme.Added)
}

func formatChanges(result jobResult) string {
	var parts []string
	for _, o := range []etl.Outcome{etl.New, etl.Versioned, etl.Overwritten, etl.Closed, etl.Deleted, etl.Rejected} {
		if count := result.Counts.GetCount(o); count > 0 {
			parts = append(parts, changes.GetOutcomeStyle(o).Symbol+fault.FormatNumber(count))
		}
	}
	if result.rekeyedCount > 0 {
		parts = append(parts, "re-keys "+fault.FormatCount(result.rekeyedCount, "fact"))
	}
	return strings.Join(parts, "  ")
}

func (sc *screen) isRunBusy() bool {
	return sc.runExecutor.IsBusy() || sc.session.WriteExecutor.IsBusy()
}

func (sc *screen) listRunActions() []action.Action {
	s := sc.session
	closeRun := func() tea.Cmd {
		sc.runExecutor.Abort()
		sc.run = nil
		return sc.readProject()
	}
	result, ok := sc.resultGrid.GetSelectedRow()
	const noJobReason = "There is no job here."
	ok = ok && !sc.isRunBusy()
	confirm := action.New("enter", "Load what the preview showed", sc.confirmRun).WithHint("load").
		DisableIf(sc.run.err != nil || sc.run.countLoads() == 0, "There is nothing to load.")
	if sc.run.isWritten {
		confirm = action.New("enter", "Back to the star", closeRun)
	}
	return append([]action.Action{
		s.DisableWhileWriting(confirm), s.DisableWhileWriting(action.New("esc b", "Back to the star", closeRun).WithHint("back")),
		action.New("t", "Open the job, to preview its rows or answer its questions", func() tea.Cmd { return sc.openTable(*result.Table, "") }).
			WithHint("open job").DisableIf(!ok, noJobReason),
		action.NewImmediate("m", "Read the job's messages in full", func() {
			s.Dialogs.Push(&dialog.Page{Title: result.Table.Name, RenderLines: func(width int) []string { return renderResult(s.Theme, result, width) }})
		}).WithHint("messages").DisableIf(!ok, noJobReason),
	}, sc.resultGrid.ListNavigationActions()...)
}

func (sc *screen) getRunHint() string {
	switch run := sc.run; {
	case sc.isRunBusy():
		return ""
	case run.isWritten || run.err != nil || run.countLoads() == 0:
		return "Press `esc` to go back to the star, or `t` to open a job."
	}
	return "Nothing is written yet. Press `enter` to run " + fault.FormatCount(sc.run.countLoads(), "load") + "; each can be undone."
}

func (sc *screen) renderRun(width, height int) []string {
	t, run := sc.session.Theme, sc.run
	title := t.Render(theme.Bold, "What is new")
	switch {
	case sc.session.WriteExecutor.IsBusy():
		return draw.RenderProgress(t, "Loading", sc.session.WriteExecutor.GetProgress(), width, height)
	case sc.runExecutor.IsBusy():
		return draw.RenderProgress(t, "Computing the preview", sc.runExecutor.GetProgress(), width, height)
	case run.err != nil && (!run.isWritten || !errors.Is(run.err, context.Canceled)):
		return append([]string{""}, draw.RenderError(t, run.err, width)...)
	case run.err != nil:
		title = t.Render(theme.Changed, "! Cancelled after "+fault.FormatCount(run.countLoads(), "load"))
	case run.isWritten:
		title = t.Render(theme.Added, "✓ Ran "+fault.FormatCount(run.countLoads(), "load"))
	}
	pane := draw.DetailPane{Width: width / 2, MinListWidth: 60, Height: max(height-len(run.results)-4, height/3)}
	if result, ok := sc.resultGrid.GetSelectedRow(); ok {
		pane.Title = t.Render(theme.Bold, value.SanitizeForTerminal(result.Table.Name))
		pane.RenderBody = func(width, _ int) []string { return renderResult(t, result, width) }
	}
	return append([]string{" " + title, ""}, draw.RenderSplit(t, sc.resultGrid.View, pane, width, height-2)...)
}

func renderResult(t *theme.Theme, result jobResult, width int) (lines []string) {
	if result.Err != nil {
		lines = draw.RenderError(t, result.Err, width)
	} else if result.LoadCount == 0 {
		return []string{t.Render(theme.Muted, " Nothing is new.")}
	}
	if result.LoadCount == 0 {
		return lines
	}
	files := strings.Join(listBaseNames(result.Table.PendingFiles), ", ")
	return slices.Concat(lines, []string{" " + t.Render(theme.Muted, draw.TruncateRight(files, width-2))},
		draw.WrapIndented("   ", changes.RenderInlineCounts(t, result.Counts), width-1), changes.RenderLinkCounts(t, result.links, width),
		changes.RenderNotes(t, result.notes, width))
}
