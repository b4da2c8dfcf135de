package session

import (
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/state"
	"dimly/tui/task"
)

// syncStoredJob reads StoredJob for the steps that edit the job, once for each table and write.
func (s *Session) syncStoredJob() tea.Cmd {
	steps := []state.Step{state.MappingStep, state.ControlStep, state.WhatIfStep, state.RewriteStep}
	if !slices.Contains(steps, s.Step) || s.StoredJobRevision == s.GetTableRevision() {
		return nil
	}
	j := s.Job
	s.StoredJob, s.StoredJobRevision = nil, s.GetTableRevision()
	return task.StartAndApply(s.storedJobExecutor, func(task.Context) (*job.Job, error) {
		if !etl.GetCapabilities(j).CanRewrite || j.Table == "" || j.IsFact() {
			return nil, etl.ErrNotLoaded
		}
		return etl.ReadStoredJob(j.ResolveDatabase(), j.Table)
	}, func(stored *job.Job, _ error) { s.StoredJob = stored }) // Preview reports an unreadable database
}

// GetRebuildHint returns a hint that points to the rebuild if the job has a change that only a rebuild applies, and otherwise "".
func (s *Session) GetRebuildHint() string {
	switch stored := s.StoredJob; {
	case stored == nil || s.IsLookupOnly || s.Job.IsFact():
		return ""
	case errors.Is(s.Job.Clone().ReconcileWithPrevious(stored, stored.Fields), etl.ErrNeedsRebuild):
		return "This change alters past versions. Press `H` to preview the rebuild."
	case len(s.Job.Aliases) > len(stored.Aliases):
		return "Press `H` to preview these aliases on the whole history."
	case slices.ContainsFunc(s.Job.Fields, func(c job.Column) bool { return c.IsDerived() && stored.FindFieldIndex(c.Name) < 0 }):
		return "Press `H` to fill in the previous values from the whole history."
	}
	return ""
}

// DisableUnlessRewritable disables a, which leads to a rebuild or a retraction, if the job's store has neither.
func (s *Session) DisableUnlessRewritable(a action.Action) action.Action {
	return s.DisableWhileWriting(a).DisableIf(!etl.GetCapabilities(s.Job).CanRewrite, "This database cannot rebuild or retract.").
		DisableIf(s.Job.IsFact(), "Facts have no history to rewrite. Undo a load, or load a correction.").
		DisableIf(s.IsLookupOnly, "A lookup writes nothing. Switch on Update the dimension, under Control.")
}

// OpenRebuild opens the preview of a rebuild under the current job.
func (s *Session) OpenRebuild() { s.OpenRewrite(state.Rewrite{Job: s.Job}) }

// EditActions applies change, which sets the actions of fields. If the table holds one of them under another action, it first
// asks whether the change applies to the past too. onApply is called after the edit, and onRebuild before a rebuild's preview.
func (s *Session) EditActions(change func(*job.Job), onApply, onRebuild func()) {
	next := s.Job.Clone()
	change(next)
	next.SyncPreviousFields()
	apply := func() {
		s.EditJob(change)
		onApply()
	}
	names := s.listChangedActions(next)
	if len(names) == 0 {
		apply()
		return
	}
	s.Dialogs.Push(dialog.NewChoice("From now on, or for the whole history?",
		[]string{"The table holds " + value.SanitizeForTerminal(fault.FormatNames(names)) + " under another action. The journal has every value " +
			"that was loaded, so the history can be rebuilt as if the new action had always applied."},
		dialog.Option{Label: "From now on", Note: "past versions stay as they are", OnSelect: apply},
		dialog.Option{Label: "For the whole history", Note: "previews the rebuild first", OnSelect: func() {
			onRebuild()
			s.OpenRewrite(state.Rewrite{Job: next})
		}},
	))
}

// listChangedActions returns the loaded fields whose action in next differs from both the job's and the table's.
func (s *Session) listChangedActions(next *job.Job) (names []string) {
	if s.StoredJob == nil || s.IsLookupOnly {
		return nil
	}
	for _, field := range next.Fields {
		hasSameAction := func(j *job.Job) bool {
			index := j.FindFieldIndex(field.Name)
			return index >= 0 && j.Fields[index].Action == field.Action
		}
		if s.StoredJob.FindFieldIndex(field.Name) >= 0 && !slices.ContainsFunc([]*job.Job{s.Job, s.StoredJob}, hasSameAction) {
			names = append(names, field.Name)
		}
	}
	return names
}
