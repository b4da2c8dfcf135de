package state

import (
	"io/fs"
	"reflect"

	"dimly/etl"
	"dimly/etl/job"
)

type editHistory struct {
	baselineJob      *job.Job    // as opened, proposed or last saved
	JobFileInfo      fs.FileInfo // the job file when it was last read or written
	undoStack        []*job.Job
	draft            *Draft // the most recent draft
	hasManualMapping bool
}

// HasUnsavedEdits reports whether the job differs from its baseline.
func (s *State) HasUnsavedEdits() bool {
	return s.Job != s.baselineJob && !reflect.DeepEqual(s.Job, s.baselineJob)
}

// EditJob applies change to a copy of the job, which replaces it. The result may be invalid, for example between removing one
// key and adding another; Preview validates it.
func (s *State) EditJob(change func(*job.Job)) {
	d, next := s.BeginDraft(), s.Job.Clone()
	change(next)
	next.SyncPreviousFields()
	d.setJob(next)
	d.Commit()
}

// CanUndoEdit reports whether the undo stack is not empty.
func (s *State) CanUndoEdit() bool { return len(s.undoStack) > 0 }

// UndoEdit reverts the last edit.
func (s *State) UndoEdit() {
	last, location := len(s.undoStack)-1, s.Job.Source.Path
	s.Job, s.undoStack = s.undoStack[last], s.undoStack[:last]
	if s.Job.Source.Path != location {
		s.selectJobSource()
	}
}

// Draft is an uncommitted edit. Every screen shows its effect until Commit or Rollback.
type Draft struct {
	state       *State
	originalJob *job.Job
}

// BeginDraft starts an uncommitted edit.
func (s *State) BeginDraft() *Draft {
	s.draft = &Draft{s, s.Job}
	return s.draft
}

// TryChange replaces the draft with change applied to the original job. If that causes a new validation error, it returns the
// error and leaves the job unchanged.
func (d *Draft) TryChange(change func(*job.Job) error) error {
	next := d.originalJob.Clone()
	if err := change(next); err != nil {
		return err
	}
	next.SyncPreviousFields()
	if err := next.Validate(); err != nil {
		if originalErr := d.originalJob.Validate(); originalErr == nil || originalErr.Error() != err.Error() {
			return err
		}
	}
	d.setJob(next)
	return nil
}

func (d *Draft) setJob(next *job.Job) {
	if !reflect.DeepEqual(next.Keys, d.originalJob.Keys) || !reflect.DeepEqual(next.Fields, d.originalJob.Fields) {
		d.state.hasManualMapping = true
	}
	if !reflect.DeepEqual(next, d.state.Job) {
		d.state.Job = next
	}
}

// Commit records the draft as one undoable edit.
func (d *Draft) Commit() {
	if !reflect.DeepEqual(d.state.Job, d.originalJob) {
		d.state.undoStack = append(d.state.undoStack, d.originalJob)
	}
}

// Rollback restores the original job.
func (d *Draft) Rollback() { d.state.Job = d.originalJob }

// SetImportResult records the pipeline that the job was imported from, and marks the whole job as unsaved.
func (s *State) SetImportResult(imported *etl.ImportResult) {
	s.ImportResult, s.baselineJob, s.IsLookupOnly = imported, nil, imported.LookupCommand != ""
}

// SetSavedJob makes saved the job and the baseline. It clears the undo stack, whose paths are relative to the old directory.
func (s *State) SetSavedJob(saved *job.Job, info fs.FileInfo) {
	s.Job, s.editHistory = saved, editHistory{baselineJob: saved, JobFileInfo: info, hasManualMapping: true}
}
