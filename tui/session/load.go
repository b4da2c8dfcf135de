package session

import (
	"errors"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/state"
	"dimly/tui/task"
)

// RecordWrite invalidates the preview and the open dimension after a write to the table.
func (s *Session) RecordWrite() {
	s.InvalidateTable()
	s.CloseDimension()
}

// CloseDimension discards the dimension, so that the next SyncDimension reads the table again.
func (s *Session) CloseDimension() {
	s.dimensionExecutor.Abort()
	s.Dimension, s.DimensionErr, s.DimensionJob = nil, nil, nil
}

// SyncDimension opens the job's table, for a screen that reads it.
func (s *Session) SyncDimension() tea.Cmd {
	if s.DimensionJob == s.Job {
		return nil
	}
	s.CloseDimension()
	j := s.Job
	s.DimensionJob = j
	return task.StartAndApply(s.dimensionExecutor, func(ctx task.Context) (*state.Dimension, error) {
		if j.Table == "" {
			return nil, etl.ErrNotLoaded
		}
		if j.IsFact() {
			return openFacts(ctx, j)
		}
		d, err := etl.Open(j)
		if err != nil {
			return nil, err
		}
		loads, err := d.ListLoads(ctx)
		if err != nil {
			return nil, err
		}
		return &state.Dimension{Dimension: d, Journal: loads}, nil
	}, func(d *state.Dimension, err error) {
		s.Dimension, s.DimensionErr = d, err
	})
}

func openFacts(ctx task.Context, j *job.Job) (*state.Dimension, error) {
	facts, err := etl.OpenFacts(j)
	if err != nil {
		return nil, err
	}
	loads, err := facts.ListLoads(ctx)
	if err != nil {
		return nil, err
	}
	return &state.Dimension{Facts: facts, Journal: loads}, nil
}

// RenderMissingDimension renders the reason that Dimension is nil.
func (s *Session) RenderMissingDimension(width, height int) []string {
	switch {
	case errors.Is(s.DimensionErr, etl.ErrNotLoaded):
		return draw.CenterText(width, height, s.Theme.Render(theme.Muted, "Nothing has been loaded into this table yet."))
	case s.DimensionErr != nil:
		return draw.RenderError(s.Theme, s.DimensionErr, width)
	}
	return nil
}

// IsOpeningDimension reports whether the task that opens the dimension is still running.
func (s *Session) IsOpeningDimension() bool { return s.dimensionExecutor.IsBusy() }

// BuildRequest returns the engine request for in, with progress reported to ctx. It has no files if the source is a Spark table.
func BuildRequest(ctx task.Context, in state.Inputs, now time.Time, force bool) etl.Request {
	return etl.Request{Job: in.Job, Files: in.File.ListPaths(), LoadTime: in.LoadDate, ClockTime: now, IsForced: force, AllowsReload: in.ShouldReload, OnProgress: ctx.ReportProgress}
}

// SetPlan replaces Plan, and releases the previous report.
func (s *Session) SetPlan(plan *state.Plan) tea.Cmd {
	before := s.Plan
	s.Plan = plan
	if before == nil {
		return nil
	}
	return s.TaskRunner.ReleaseResource(before.Report)
}

// PromptLoadDate prompts for the load date, and then opens Preview.
func (s *Session) PromptLoadDate() {
	at, _ := s.GetLoadDate()
	prompt := dialog.NewInput("The load's date", at, func(text string) tea.Cmd {
		if text == etl.NowKeyword {
			text = ""
		}
		s.SetLoadDate(text)
		s.Step = state.PreviewStep
		return nil
	})
	orderingNote := "An earlier date is inserted into history in time order."
	if !etl.GetCapabilities(s.Job).AcceptsLateLoads {
		orderingNote = "This database accepts loads only in time order."
	}
	prompt.Paragraphs, prompt.Placeholder = []string{"When the data was true, as in 2024-01-31 or 2024-01-31 18:00. " + orderingNote + " Empty is now."}, etl.NowKeyword
	prompt.Validate = func(text string) error {
		if text == "" || text == etl.NowKeyword {
			return nil
		}
		_, err := value.ParseTime(text)
		return err
	}
	s.Dialogs.Push(prompt)
}
