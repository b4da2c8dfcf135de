// Package preview is the screen that displays the effect of a load before anything is written.
package preview

import (
	"cmp"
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
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session               *session.Session
	executor              *task.Executor
	changeList            *changes.List
	requestedInputs       state.Inputs
	err                   error
	selectedOutcome       etl.Outcome
	forcedRefusal         *fault.Error
	ignoredColumns        map[string]bool
	isColumnDialogPending bool                  // the preview is done, but the dialog also needs the profile
	suggestions           []etl.AliasSuggestion // of the current plan
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	return &screen{session: s, executor: s.TaskRunner.NewExecutor("Previewing"), changeList: changes.NewList(s), ignoredColumns: map[string]bool{}}
}

func (sc *screen) SyncState() tea.Cmd {
	if s := sc.session; sc.isColumnDialogPending && (s.PreparedProfile != nil || s.ProfileErr != nil || s.ReadsTable()) {
		sc.isColumnDialogPending = false
		if s.Dialogs.GetTopDialog() == nil && sc.hasColumnQuestions() {
			sc.openColumnDialog()
		}
	}
	switch {
	case sc.session.IsInferringTypes() || sc.session.HasSampledTypes():
		return nil
	case sc.requestedInputs != sc.session.GetInputs() && sc.session.WriteExecutor.IsBusy(): // the load reads the current preview's query rows
		return nil
	case sc.requestedInputs != sc.session.GetInputs():
		return sc.startPreview(nil)
	case sc.session.GetCurrentPlan() == nil:
		return nil
	}
	return sc.changeList.SyncRows()
}

// startPreview previews the current inputs. If forcedRefusal is not nil, the preview is forced.
func (sc *screen) startPreview(forcedRefusal *fault.Error) tea.Cmd {
	s := sc.session
	in, now, profileErr := s.GetInputs(), s.Now(), s.ProfileErr
	sc.requestedInputs, sc.err, sc.forcedRefusal, sc.suggestions = in, nil, forcedRefusal, nil
	var suggestions []etl.AliasSuggestion
	return tea.Batch(s.SetPlan(nil), task.Start(sc.executor, func(ctx task.Context) (*etl.Report, error) {
		if err := in.Job.Validate(); err != nil {
			return nil, cmp.Or(profileErr, err) // a new job is invalid until its file is readable
		}
		request := session.BuildRequest(ctx, in, now, forcedRefusal != nil)
		request.KeepsAllRows = true
		report, err := etl.Preview(ctx, request)
		if err != nil {
			return nil, err
		}
		if !in.Job.IsFact() {
			suggestions, _ = etl.SuggestAliases(ctx, in.Job, report) // they are optional, so an error only omits them
		}
		return report, nil
	}, func(report *etl.Report, err error) tea.Cmd {
		var release tea.Cmd
		sc.err = err
		if err == nil {
			release = s.SetPlan(&state.Plan{Inputs: in, IsForced: forcedRefusal != nil, Report: report})
			sc.suggestions = suggestions
			sc.selectOutcome(selectInitialOutcome(report.Counts))
		}
		sc.isColumnDialogPending = s.Step == state.PreviewStep
		return release
	}))
}

// selectInitialOutcome returns the most significant outcome with a nonzero count.
func selectInitialOutcome(counts etl.Counts) etl.Outcome {
	for _, o := range []etl.Outcome{etl.Rejected, etl.Versioned, etl.Overwritten, etl.Closed, etl.Deleted, etl.New} {
		if counts.GetCount(o) > 0 {
			return o
		}
	}
	return etl.Unchanged
}

func (sc *screen) selectOutcome(o etl.Outcome) {
	plan := sc.session.Plan
	sc.selectedOutcome, sc.changeList.EmptyText = o, "No row is "+string(o)+". Press `tab` for the next count."
	if plan.Report.GetCount(o) > 0 {
		sc.changeList.EmptyText = "The source table is too large to list these rows. Press `tab` for the next count."
	}
	sc.changeList.SourceNames = plan.Report.Files
	sc.changeList.ShowRows(o, plan.Job, plan.Report.CountKeptRows(o), func(offset, n int) ([]etl.RowChange, error) { return plan.Report.ReadRows(o, offset, n) })
}

func (sc *screen) getError() error {
	if plan := sc.session.GetCurrentPlan(); plan != nil && plan.Report.Refusal != nil {
		return plan.Report.Refusal
	}
	if sc.session.HasSampledTypes() { // a later row may contain a value, such as 007, that a proposed type would corrupt
		return context.Canceled
	}
	if sc.requestedInputs != sc.session.GetInputs() {
		return nil
	}
	return sc.err
}

func (sc *screen) ListActions() []action.Action {
	s, plan := sc.session, sc.session.GetCurrentPlan()
	actions := []action.Action{
		action.NewImmediate("a", "Answer the questions about the file's columns", sc.openColumnDialog).WithHint("answer").
			DisableIf(!sc.hasColumnQuestions(), "The file's columns raise no question."),
		action.NewImmediate("J", "Join closed keys with the new keys that have their values", sc.openAliasDialog).WithHint("join keys").
			DisableIf(plan == nil || len(sc.suggestions) == 0, "No closed key matches a new one. Versions and Control can add an alias."),
		action.NewImmediate("F", "Force the load past its guard", sc.confirmForce).WithHint("force").
			DisableIf(plan == nil || !plan.Report.NeedsForce, "No guard blocks this load."),
		action.NewImmediate("R", "Reload a file that is already loaded, as a correction", s.RequestReload).WithHint("reload").
			DisableIf(plan == nil || plan.Report.EarlierLoadID == 0, "This file is not loaded at this date yet."),
		setting.NewFixAction(s, sc.getError()),
	}
	var backActions []action.Action // last, so that esc first clears a filter
	if s.Series != nil {
		backActions = []action.Action{action.NewImmediate("esc b", "Back to the list of dates", func() { s.Series.IsDateOpen = false })}
	}
	rereadAction := action.NewImmediate("r", "Read the file and the table again", s.InvalidateFile)
	date := action.NewImmediate("d", "Change the load's date", s.PromptLoadDate).WithHint("date")
	if plan == nil {
		return slices.Concat(actions, []action.Action{date, rereadAction.WithHint("try again")}, backActions)
	}
	outcomes := changes.ListOutcomes(plan.Report.Counts, plan.Job.Kind)
	cycleOutcome := func(delta int) func() {
		return func() {
			sc.selectOutcome(outcomes[(slices.Index(outcomes, sc.selectedOutcome)+delta+len(outcomes))%len(outcomes)])
		}
	}
	return slices.Concat(actions, []action.Action{
		action.NewImmediate("tab", "Open the next count's rows", cycleOutcome(1)).WithHint("next count"),
		action.NewNavigation("shift+tab", "Open the previous count's rows", cycleOutcome(-1)),
		date, rereadAction,
		action.NewImmediate("m", "Read the load's messages in full", sc.showMessages).DisableIf(len(sc.renderMessages(draw.WideLayoutWidth)) == 0, "This load has no messages."),
	}, sc.changeList.ListActions(), backActions)
}

func (sc *screen) confirmForce() {
	refusal := sc.session.GetCurrentPlan().Report.Refusal
	text := []string{display.FormatSentence(refusal.Message) + "."}
	for _, detail := range refusal.Details { // the details name any other guard, because force overrides all of them
		text = append(text, value.SanitizeForTerminal(detail))
	}
	sc.session.Dialogs.Push(dialog.NewChoice("Force this load?", text,
		dialog.Option{Label: "No, leave the guard on"},
		dialog.Option{Label: "Yes, the file is right", Note: "previews it again, forced", Run: func() tea.Cmd { return sc.startPreview(refusal) }},
	))
}

func (sc *screen) showMessages() {
	sc.session.Dialogs.Push(&dialog.Page{Title: "Messages", RenderLines: sc.renderMessages})
}

func (sc *screen) GetNextActionHint() string {
	plan, err := sc.session.GetCurrentPlan(), sc.getError()
	_, hasMissingColumns := errors.AsType[*etl.MissingColumns](err)
	switch fix := setting.NewFixAction(sc.session, err); {
	case hasMissingColumns:
		return "Press `a` to resolve the missing columns, or `o` to pick another file."
	case plan != nil && plan.Report.NeedsForce:
		return "A guard stops this load. If the file is right, press `F` to force it."
	case fix.DisabledReason == "":
		return "Refused. Press `e` to " + fix.Hint + ", or `r` to try again."
	case errors.Is(err, context.Canceled):
		return "Press `r` to preview the load again."
	case err != nil:
		return "Nothing can be loaded yet. `o` picks another file, and `r` tries again."
	case plan == nil:
		return ""
	case len(sc.suggestions) > 0:
		return "A key may have changed. Press `J` to join the histories, or `n` to continue."
	case sc.session.Series != nil:
		return "This is one date of several. `esc` lists them all; `n` loads only this one."
	case plan.Report.EarlierLoadID != 0:
		return "Press `o` for another file, `d` for another date, or `R` to reload it."
	case changes.ListWarnings(plan.Report.Notes) != nil:
		return "Check the warning. `o` picks another file, `d` another date, and `n` continues."
	case sc.session.IsLoadDateMissing() && (sc.session.SourceKind == state.QuerySource || len(plan.File.ListPaths()) > 1):
		return "This load is dated now. Press `d` to give another date, or `n` to continue."
	case sc.session.IsLoadDateMissing():
		return "The file's name has no date. Press `d` to give one, or `n` to continue."
	case plan.Report.CountWrites() == 0:
		return "This load would change no row. Press `o` for another file, or `n` to continue."
	}
	return "Nothing is written yet. If this looks right, press `n` to continue to the load."
}

func (sc *screen) View(width, height int) []string {
	t, plan := sc.session.Theme, sc.session.GetCurrentPlan()
	at, origin := sc.session.GetLoadDate()
	readLabel := ""
	if plan != nil {
		at = display.FormatTime(plan.Report.LoadTime)
	}
	if sc.session.HasEarlierLoadTime() {
		origin = "from the load that read this file"
	}
	if plan != nil && plan.Report.EarlierLoadID == 0 {
		readLabel = fault.FormatCount(plan.Report.ReadCount, "row") + " read"
	}
	if at != "" {
		origin = t.Render(theme.Bold, value.SanitizeForTerminal(at)) + t.Render(theme.Muted, "  "+origin)
	}
	lines := []string{draw.JustifyLine(t.Render(theme.Muted, " Load date  ")+origin, t.Render(theme.Muted, readLabel), width-1)}
	switch err := sc.getError(); {
	case plan == nil && err != nil:
		return slices.Concat(lines, []string{""}, draw.RenderError(t, err, width))
	case sc.session.IsInferringTypes():
		return append(lines, draw.CenterText(width, height-1, "Checking the proposed types against the whole file…")...)
	case plan == nil:
		return append(lines, draw.RenderProgress(t, "Computing the preview", sc.executor.GetProgress(), width, height-1)...)
	case plan.Report.EarlierLoadID != 0:
		return append(lines, draw.CenterText(width, height-1, fmt.Sprintf("Skipped: load %d has already read this file at this date.", plan.Report.EarlierLoadID))...)
	}
	messages, availableSize := sc.renderMessages(width), max(height/4, 2)
	if sc.getError() != nil {
		availableSize = max(height/2, 2)
	}
	if len(messages) > availableSize {
		messages = append(messages[:availableSize-1], t.RenderMarkup(theme.Muted, "   … press `m` to read it all"))
	}
	lines = slices.Concat(lines, messages, []string{""}, changes.RenderTabs(t, plan.Report.Counts, plan.Job.Kind, sc.selectedOutcome, sc.selectOutcome, width), []string{""})
	return append(lines, sc.changeList.View(width, height-len(lines))...)
}

func (sc *screen) renderMessages(width int) []string {
	t, plan := sc.session.Theme, sc.session.GetCurrentPlan()
	var lines []string
	if plan == nil {
		return nil
	}
	if refusal := plan.Report.Refusal; refusal != nil {
		lines = draw.RenderError(t, refusal, width)
	}
	if sc.forcedRefusal != nil {
		lines = append(lines, draw.WrapIndented(t.Render(theme.Error, " ! "), "Forced: "+value.SanitizeForTerminal(sc.forcedRefusal.Message), width-1)...)
	}
	return slices.Concat(lines, sc.renderSuggestions(width), changes.RenderNotes(t, plan.Report.Notes, width), changes.RenderLinkCounts(t, plan.Report.Links, width))
}

func (sc *screen) GetSelectedCell() state.CellRef {
	row, _ := sc.changeList.GetSelectedRow()
	cellRef := state.CellRef{LineNumber: row.Line}
	if index := slices.IndexFunc(row.Fields, func(f etl.FieldChange) bool { return f.OldValue != f.NewValue }); index >= 0 {
		cellRef.ColumnName = row.Fields[index].Name
	}
	return cellRef
}
