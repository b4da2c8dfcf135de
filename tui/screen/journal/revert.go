package journal

import (
	"cmp"
	"errors"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

// confirmUndo runs a dry run first, so that the confirmation can state the effect.
func (sc *screen) confirmUndo(entry etl.LoadEntry) tea.Cmd {
	s, j := sc.session, sc.session.Job
	title, cancelOption := "Undo "+formatEntryName(entry)+"?", dialog.Option{Label: "No, keep it"}
	buildUndo := func(force bool) func() tea.Cmd {
		return func() tea.Cmd { return sc.runUndo(etl.UndoOptions{ExpectedLoadID: entry.LoadID, IsForced: force}) }
	}
	var refusal error // a refusal that IsForced overrides
	return task.StartAndApply(s.WriteExecutor, func(ctx task.Context) (etl.UndoResult, error) {
		options := etl.UndoOptions{ExpectedLoadID: entry.LoadID, IsDryRun: true}
		undone, err := etl.Undo(ctx, j, options)
		if err != nil && fault.GetKind(err) == fault.Refused {
			refusal, options.IsForced = err, true
			return etl.Undo(ctx, j, options)
		}
		return undone, err
	}, func(u etl.UndoResult, err error) {
		switch {
		case err != nil:
			s.ShowError("Cannot undo the load", err)
		case errors.Is(refusal, etl.ErrOrphans):
			s.Dialogs.Push(dialog.NewChoice(title, draw.RenderError(s.Theme, refusal, 70), cancelOption, dialog.Option{Label: "Undo it anyway", Run: buildUndo(true)}))
		case refusal != nil:
			s.Dialogs.Push(dialog.NewChoice(title, draw.RenderError(s.Theme, refusal, 70), cancelOption,
				dialog.Option{Label: "Undo it, and discard those edits", Run: buildUndo(true)}))
		default:
			text := fmt.Sprintf("The table goes back to exactly what it was before %s: %s removed, and %s restored.",
				cmp.Or(formatFileNames(entry), "that"), fault.FormatCount(u.RemovedCount, "row"), fault.FormatNumber(u.RestoredCount))
			s.Dialogs.Push(dialog.NewChoice(title, append([]string{text}, u.Notes...), cancelOption, dialog.Option{Label: "Yes, undo it", Run: buildUndo(false)}))
		}
	})
}

func (sc *screen) runUndo(options etl.UndoOptions) tea.Cmd {
	s, j := sc.session, sc.session.Job
	var earlierJob *job.Job // the table's job after the undo of a rebuild
	return task.StartAndApply(s.WriteExecutor, func(ctx task.Context) (etl.UndoResult, error) {
		undone, err := etl.Undo(ctx, j, options)
		if err == nil && undone.IsRebuild {
			earlierJob, _ = etl.ReadStoredJob(j.ResolveDatabase(), j.Table) // the undo is committed, so an error only leaves the job as it is
		}
		return undone, err
	}, func(u etl.UndoResult, err error) {
		if err != nil {
			s.ShowError("Nothing was undone", err)
			return
		}
		s.ShowSuccess(display.FormatSentence(formatEntryName(u.LoadEntry)) + " is undone.")
		s.RecordWrite()
		if earlierJob != nil && s.Job == j {
			sc.restoreJob(earlierJob)
		}
	})
}

// restoreJob reverts, as one edit, the settings that a rebuild applies to those of earlier.
func (sc *screen) restoreJob(earlier *job.Job) {
	s, before := sc.session, sc.session.Job
	s.EditJob(func(j *job.Job) {
		j.Fields, j.Aliases = earlier.Fields, earlier.Aliases
		j.Keys, j.ScopeColumns = earlier.Keys, earlier.ScopeColumns
		j.TechnicalKey, j.VersionColumn, j.ValidFrom, j.ValidTo = earlier.TechnicalKey, earlier.VersionColumn, earlier.ValidFrom, earlier.ValidTo
		j.CurrentFlag, j.InsertedAt, j.UpdatedAt = earlier.CurrentFlag, earlier.InsertedAt, earlier.UpdatedAt
		j.FirstVersionPolicy, j.MinDate, j.MaxDate, j.IntervalStyle = earlier.FirstVersionPolicy, earlier.MinDate, earlier.MaxDate, earlier.IntervalStyle
	})
	if s.Job != before {
		s.ShowSuccess("Rebuild is undone, in the job too. Press s to save the job.")
	}
}

// confirmReset runs a dry run first. A reset cannot be undone, so the confirmation is the table's name.
func (sc *screen) confirmReset() tea.Cmd {
	s, j := sc.session, sc.session.Job
	var refusal error // a refusal that IsForced overrides
	return task.StartAndApply(s.WriteExecutor, func(ctx task.Context) (etl.ResetResult, error) {
		plan, err := etl.Reset(ctx, j, etl.ResetOptions{IsDryRun: true})
		if errors.Is(err, etl.ErrOrphans) {
			refusal = err
			return etl.Reset(ctx, j, etl.ResetOptions{IsDryRun: true, IsForced: true})
		}
		return plan, err
	}, func(plan etl.ResetResult, err error) {
		if err != nil {
			s.ShowError("Cannot reset the table", err)
			return
		}
		prompt := dialog.NewInput("Reset "+j.Table+"?", "", func(string) tea.Cmd { return sc.runReset(etl.ResetOptions{IsForced: refusal != nil}) })
		prompt.IsDocked, prompt.Placeholder = false, "type "+value.SanitizeForTerminal(j.Table)+" to confirm"
		prompt.Paragraphs = []string{"This deletes " + fault.FormatCount(plan.RemovedCount, "version") + " and the whole journal, and cannot be undone. " +
			"Loading the files again gives other technical keys."}
		if j.IsFact() {
			prompt.Paragraphs = []string{"This deletes " + formatRowCount(j, plan.RemovedCount) + " and the whole journal, and cannot be undone."}
		}
		prompt.Paragraphs = append(prompt.Paragraphs, plan.Facts.ListNotes()...)
		if etl.GetCapabilities(j).CanRewrite && !j.IsFact() {
			prompt.Paragraphs = append(prompt.Paragraphs, "To keep them, retract a load (x) or rebuild the history (H) instead.")
		}
		if located, ok := errors.AsType[*fault.Error](refusal); ok {
			prompt.Paragraphs = append(prompt.Paragraphs, s.Theme.Render(theme.Error, "! "+display.FormatSentence(located.Message)+"."))
		}
		prompt.Validate = func(text string) error {
			if text != j.Table {
				return fmt.Errorf("type %s to reset it, or press esc to keep it", j.Table)
			}
			return nil
		}
		s.Dialogs.Push(prompt)
	})
}

func (sc *screen) runReset(options etl.ResetOptions) tea.Cmd {
	s, j := sc.session, sc.session.Job
	reset := func(ctx task.Context) (etl.ResetResult, error) { return etl.Reset(ctx, j, options) }
	return task.StartAndApply(s.WriteExecutor, reset, func(result etl.ResetResult, err error) {
		if err != nil {
			s.ShowError("Nothing was reset", err)
			return
		}
		s.ShowSuccess("The table is reset: " + formatRowCount(j, result.RemovedCount) + " removed.")
		s.RecordWrite()
	})
}

func formatRowCount(j *job.Job, count int) string {
	if j.IsFact() {
		return fault.FormatCount(count, "fact")
	}
	return fault.FormatCount(count, "version")
}
