// Package load is the screen that runs the previewed load.
package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session     *session.Session
	runningPlan *state.Plan
	failedPlan  *state.Plan
	err         error
}

// New returns the screen.
func New(s *session.Session) session.Screen { return &screen{session: s} }

func (sc *screen) SyncState() tea.Cmd { return nil }

// getBlockedReason returns the reason that loading is disabled, or "".
func (sc *screen) getBlockedReason() string {
	switch plan := sc.session.GetCurrentPlan(); {
	case plan == nil:
		return "Every load is previewed first. Press p to see the preview."
	case plan.Report.Refusal != nil:
		return "This load is refused. Press p to see why."
	case plan.Report.EarlierLoadID != 0:
		return "This file is already loaded at this date. Press p to see the options."
	}
	return ""
}

// getCompletedLoad returns the last load until another is previewed or another file is selected, and then nil.
func (sc *screen) getCompletedLoad() *state.Plan {
	if last := sc.session.LastLoad; last != nil && sc.session.GetCurrentPlan() == nil && last.File == sc.session.File {
		return last
	}
	return nil
}

func (sc *screen) ListActions() []action.Action {
	s, reason := sc.session, sc.getBlockedReason()
	actions := []action.Action{
		s.DisableWhileWriting(action.New("enter", "Load what the preview showed", sc.confirmLoadDate).WithHint("load").DisableIf(reason != "", reason)),
		action.NewImmediate("p", "Back to the preview", func() {
			if s.Series != nil && sc.getCompletedLoad() != nil {
				s.Series.IsDateOpen = false
			}
			s.Step = state.PreviewStep
		}).WithHint("preview"),
	}
	if completed := sc.getCompletedLoad(); completed != nil {
		actions[1].Hint = ""
		actions = append(actions, s.NewCopyCommandAction(formatCommand(s, completed)))
	}
	return actions
}

// confirmLoadDate prompts for a missing load date, because the current time would order an old file after newer ones.
func (sc *screen) confirmLoadDate() tea.Cmd {
	if !sc.session.IsLoadDateMissing() {
		return sc.confirmNotes()
	}
	title, text := "What date is this file from?", "Its name has no date. Files are ordered in history by their dates, whatever order you load them in."
	if sc.session.SourceKind == state.QuerySource || len(sc.session.File.ListPaths()) > 1 {
		title, text = "What date is this data from?", "Loads are ordered in history by their dates, whatever order you run them in."
	}
	sc.session.Dialogs.Push(dialog.NewChoice(title, []string{text},
		dialog.Option{Label: "Enter its date", Note: "previews it again", OnSelect: sc.session.PromptLoadDate},
		dialog.Option{Label: "It is from now", Note: "loads it as of " + display.FormatTime(sc.session.GetCurrentPlan().Report.LoadTime), Run: sc.confirmNotes},
	))
	return nil
}

func (sc *screen) confirmNotes() tea.Cmd {
	plan := sc.session.GetCurrentPlan()
	if plan == nil {
		return nil
	}
	warnings := changes.ListWarnings(plan.Report.Notes)
	if warnings == nil {
		return sc.runLoad(plan)
	}
	sc.session.Dialogs.Push(dialog.NewChoice("Load it anyway?", warnings,
		dialog.Option{Label: "No, back to the preview", OnSelect: func() { sc.session.Step = state.PreviewStep }},
		dialog.Option{Label: "Yes, load it", Run: func() tea.Cmd { return sc.runLoad(plan) }},
	))
	return nil
}

// loadResult is a load's report, and the first versioned key, which the Versions screen selects.
type loadResult struct {
	*etl.Report
	focusKey []value.Value
}

func (sc *screen) runLoad(plan *state.Plan) tea.Cmd {
	s, now := sc.session, sc.session.Now()
	sc.runningPlan, sc.failedPlan = plan, nil
	return task.Start(s.WriteExecutor, func(ctx task.Context) (*loadResult, error) {
		result := &loadResult{}
		if rows, err := plan.Report.ReadRows(etl.Versioned, 0, 1); err == nil && len(rows) > 0 {
			result.focusKey = rows[0].Key
		}
		request := session.BuildRequest(ctx, plan.Inputs, now, plan.IsForced)
		request.Preview = plan.Report
		var err error
		result.Report, err = etl.Load(ctx, request)
		return result, err
	}, func(result *loadResult, err error) tea.Cmd {
		sc.runningPlan = nil
		switch {
		case errors.Is(err, etl.ErrStale):
			s.InvalidateFile()
			s.Step = state.PreviewStep
			s.Notice = session.Notice{Text: "! Nothing was loaded: the file or the table had changed. This preview is new.", Style: theme.Error}
			return nil
		case err != nil:
			sc.failedPlan, sc.err = plan, err
			if s.Step != state.LoadStep {
				s.ShowError("Nothing was loaded", err)
			}
			return nil
		}
		s.RecordWrite()
		s.LastLoad, s.FocusKey = &state.Plan{Inputs: plan.Inputs, IsForced: plan.IsForced, Report: result.Report}, result.focusKey
		return tea.Batch(s.AddRecentDatabase(), s.TaskRunner.ReleaseResource(result))
	})
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.runningPlan != nil:
		return "Press `ctrl+c` to cancel. The table gets all of the load or none."
	case sc.getCompletedLoad() != nil && sc.session.Series != nil:
		return "Press `p` for the other dates, or `n` to see the " + sc.session.GetRowsLabel() + "."
	case sc.getCompletedLoad() != nil && sc.session.Inbox.Pattern != "":
		return "Press `n` to see the " + sc.session.GetRowsLabel() + ", or `o` to go back to the inbox."
	case sc.getCompletedLoad() != nil && sc.session.SourceKind == state.QuerySource:
		return "Press `n` to see the " + sc.session.GetRowsLabel() + ", or `p` to run the query again."
	case sc.getCompletedLoad() != nil:
		return "Press `n` to see the " + sc.session.GetRowsLabel() + ", or `o` to pick the next file and go again."
	case sc.getBlockedReason() != "":
		return "Press `p` to see the preview."
	}
	return "Press `enter` to load. It is one transaction, and the Journal can undo it."
}

func (sc *screen) View(width, height int) []string {
	s, t, plan := sc.session, sc.session.Theme, sc.session.GetCurrentPlan()
	switch {
	case sc.runningPlan != nil:
		return draw.RenderProgress(t, "Loading "+s.FormatSelection(), s.WriteExecutor.GetProgress(), width, height)
	case sc.getCompletedLoad() != nil:
		return sc.renderResult(sc.getCompletedLoad(), width)
	case plan == nil:
		return draw.CenterText(width, height, t.Render(theme.Muted, "Every load is previewed first."))
	case plan.Report.EarlierLoadID != 0:
		return draw.CenterText(width, height, t.Render(theme.Muted, "This file is already loaded at this date."))
	case plan.Report.Refusal != nil:
		return append([]string{"", t.Render(theme.Bold, " This load is refused"), ""}, draw.RenderError(t, plan.Report.Refusal, width)...)
	}
	lines := sc.renderReport(t.Render(theme.Bold, "Ready to load"), plan, width)
	if sc.failedPlan != plan {
		return append(lines, " "+t.Zones.AddKeyTarget(t.RenderBadge(" enter ")+" Load", "enter"))
	}
	if !errors.Is(sc.err, context.Canceled) {
		return append([]string{"", t.Render(theme.Bold, " Nothing was loaded"), ""}, draw.RenderError(t, sc.err, width)...)
	}
	return append(lines, " Cancelled: nothing was written.")
}

func (sc *screen) renderReport(title string, plan *state.Plan, width int) []string {
	t, r := sc.session.Theme, plan.Report
	summary := fmt.Sprintf("%s of %s into %s in %s, as of %s", fault.FormatCount(r.ReadCount, "row"), sc.session.FormatSelection(),
		value.SanitizeForTerminal(plan.Job.Table), value.SanitizeForTerminal(plan.Job.Database), display.FormatTime(r.LoadTime))
	lines := slices.Concat([]string{"", " " + title}, draw.WrapParagraph(t.Render(theme.Muted, summary), width), []string{""}, changes.RenderSummary(t, r.Counts, plan.Job.Kind), []string{""})
	if notes := append(changes.RenderLinkCounts(t, r.Links, width), changes.RenderNotes(t, r.Notes, width)...); len(notes) > 0 {
		lines = append(append(lines, notes...), "")
	}
	return lines
}

func (sc *screen) renderResult(completed *state.Plan, width int) []string {
	s, t := sc.session, sc.session.Theme
	title := fmt.Sprintf("✓ Load %d is done", completed.Report.LoadID)
	if completed.Report.CountWrites() == 0 {
		title += ": no row changed"
	}
	return append(sc.renderReport(t.Render(theme.Added, title), completed, width), s.RenderLoadCommand(formatCommand(s, completed), width)...)
}

// formatCommand returns the command line that is equivalent to the completed load.
func formatCommand(s *session.Session, completed *state.Plan) string {
	var flags []string
	if completed.LoadDate != "" {
		flags = append(flags, "--at", completed.LoadDate)
	}
	if completed.ShouldReload {
		flags = append(flags, "--reload")
	}
	if completed.IsForced {
		flags = append(flags, "--force")
	}
	return s.FormatLoadCommand(completed.File.ListPaths(), flags...)
}
