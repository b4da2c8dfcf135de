package session

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/state"
	"dimly/tui/task"
)

// StepsPreviewer keeps a preview of steps up to date while they are edited. It reads a sample unless PreviewAllRows is called.
type StepsPreviewer struct {
	// Preview is the result for Job. Both are retained while a newer preview runs, to avoid flicker.
	Preview *etl.StepsPreview
	Job     *job.Job
	// Err is the error of the sample preview, and FullPreviewErr that of the full-file preview.
	Err, FullPreviewErr error
	// IsDebounced delays each preview by DebounceDelay, for steps that change on every key press.
	IsDebounced bool

	session                             *Session
	sampleExecutor, fullPreviewExecutor *task.Executor
	requestedInputs                     state.Inputs
}

// NewStepsPreviewer returns a previewer with no result.
func (s *Session) NewStepsPreviewer() *StepsPreviewer {
	return &StepsPreviewer{session: s, sampleExecutor: s.TaskRunner.NewExecutor("Evaluating the steps"), fullPreviewExecutor: s.TaskRunner.NewExecutor("Running the steps")}
}

// NewStepsInputFunc returns a function that builds a task's input from file and the current load date.
func (s *Session) NewStepsInputFunc(file state.File) func(task.Context) etl.StepsInput {
	at, _ := s.GetLoadDate()
	at = cmp.Or(at, s.Now().UTC().Format(time.DateTime))
	return func(ctx task.Context) etl.StepsInput {
		return etl.StepsInput{Path: file.Path, LoadTime: at, OnProgress: ctx.ReportProgress}
	}
}

// SyncPreview starts a preview of the steps of j on file, unless one was requested for the same inputs.
func (t *StepsPreviewer) SyncPreview(j *job.Job, file state.File) tea.Cmd {
	at, _ := t.session.GetLoadDate()
	in := state.Inputs{Job: j, File: file, LoadDate: at}
	if reflect.DeepEqual(in, t.requestedInputs) {
		return nil
	}
	if file != t.requestedInputs.File {
		t.Preview = nil
	}
	t.requestedInputs, t.Err, t.FullPreviewErr = in, nil, nil
	t.fullPreviewExecutor.Abort()
	return t.startPreview(t.sampleExecutor, false, &t.Err)
}

// PreviewAllRows previews the same steps on every row.
func (t *StepsPreviewer) PreviewAllRows() tea.Cmd {
	return t.startPreview(t.fullPreviewExecutor, true, &t.FullPreviewErr)
}

func (t *StepsPreviewer) startPreview(executor *task.Executor, readsAllRows bool, errTarget *error) tea.Cmd {
	j, input := t.requestedInputs.Job, t.session.NewStepsInputFunc(t.requestedInputs.File)
	var delay time.Duration
	if t.IsDebounced {
		delay = t.session.DebounceDelay
	}
	return task.StartAndApply(executor, func(ctx task.Context) (*etl.StepsPreview, error) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(delay):
			return etl.PreviewSteps(ctx, j, input(ctx), readsAllRows)
		}
	}, func(p *etl.StepsPreview, err error) {
		*errTarget = err
		if err == nil {
			t.Preview, t.Job = p, j
		}
	})
}

// IsBusy reports whether a preview task is running.
func (t *StepsPreviewer) IsBusy() bool {
	return t.sampleExecutor.IsBusy() || t.fullPreviewExecutor.IsBusy()
}

// IsCurrent reports whether Preview is the final result for the inputs of the last SyncPreview.
func (t *StepsPreviewer) IsCurrent() bool { return t.Preview != nil && t.Err == nil && !t.IsBusy() }

// Reset aborts the tasks and discards the result, so that the next SyncPreview starts a new preview.
func (t *StepsPreviewer) Reset() {
	t.sampleExecutor.Abort()
	t.fullPreviewExecutor.Abort()
	t.requestedInputs.Job, t.Preview, t.Err, t.FullPreviewErr = nil, nil, nil, nil
}

func (s *Session) syncSteps() tea.Cmd {
	if s.Job == nil {
		return nil
	}
	var cmd tea.Cmd
	var preview *etl.StepsPreview
	if len(s.Job.Steps) > 0 && !s.IsLookupOnly && !s.NeedsSource() {
		cmd = tea.Batch(s.Previewer.SyncPreview(s.Job, s.File), s.proposeStepFields())
		preview = s.Previewer.Preview
	}
	s.UpdatePreparedProfile(preview)
	return cmd
}

// proposeStepFields proposes fields for the steps' new columns. A lossless type can only be inferred from the whole file.
func (s *Session) proposeStepFields() tea.Cmd {
	t := s.Previewer
	if !s.HasPendingColumns() || !t.IsCurrent() || s.Dialogs.GetTopDialog() != nil { // a dialog may have a draft of the previous job
		return nil
	}
	if t.Preview.IsSampled && !errors.Is(t.FullPreviewErr, context.Canceled) {
		if t.FullPreviewErr != nil { // the load would fail with the same error, which Preview reports
			return nil
		}
		return t.PreviewAllRows()
	}
	if added := s.AddPendingFields(t.Preview); len(added) > 0 {
		t.requestedInputs.Job, t.Job = s.Job, s.Job
		s.ShowSuccess(describeAddedFields(added, s.Job.IsFact()))
	}
	return nil
}

func describeAddedFields(fields []job.Column, isFact bool) string {
	switch {
	case len(fields) > 1:
		return "Mapping now has " + fault.FormatCount(len(fields), "new field") + "."
	case isFact:
		return "Mapping now has " + fields[0].Name + "."
	case fields[0].Action == job.Update:
		return "Mapping now has " + fields[0].Name + ", as Update since it depends on load_date."
	}
	return "Mapping now has " + fields[0].Name + ", as Insert."
}
