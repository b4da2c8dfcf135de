// Package series is the screen that replaces Preview and Load while the selected files give one load for each date.
package series

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/tui/component/action"
	"dimly/tui/component/changes"
	"dimly/tui/component/dialog"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// dateLoad is the load of one date, with the result of its preview or of its run.
type dateLoad struct {
	request etl.Request
	report  *etl.Report // closed, so it has counts and notes but no rows; nil if there is none
	err     error
}

func (d dateLoad) isSkipped() bool {
	return d.err == nil && d.report != nil && d.report.EarlierLoadID != 0
}

func (d dateLoad) isRefused() bool { return d.err != nil }

func (d dateLoad) isWritten() bool { return d.report != nil && d.report.LoadID != 0 }

// seriesInputs holds everything that the previews depend on.
type seriesInputs struct {
	state.Inputs
	series *state.Series
}

// seriesReport is the previews or the runs of a series.
type seriesReport struct {
	inputs    seriesInputs
	dateLoads []dateLoad
	err       error // the series could not be planned, or was cancelled
}

type screen struct {
	session         *session.Session
	executor        *task.Executor
	grid            *grid.Grid[dateLoad]
	preview, result *seriesReport
	listedReport    *seriesReport // the content of grid
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, executor: s.TaskRunner.NewExecutor("Previewing"), grid: grid.New[dateLoad](s.NewGridDependencies()), preview: &seriesReport{}}
	sc.grid.IsList = true
	return sc
}

func (sc *screen) getInputs() seriesInputs {
	return seriesInputs{sc.session.GetTableInputs(), sc.session.Series}
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	if s.Step == state.PreviewStep && sc.preview.inputs != sc.getInputs() && !s.IsInferringTypes() && !s.HasSampledTypes() && !s.WriteExecutor.IsBusy() {
		return sc.startPreview()
	}
	if current := sc.getReport(); current != nil && current != sc.listedReport {
		sc.listedReport = current
		sc.grid.SetTable(buildTable(current.dateLoads, current == sc.result))
		sc.grid.MoveToRow(max(slices.IndexFunc(current.dateLoads, dateLoad.isRefused), 0))
	}
	return sc.grid.SyncRows()
}

// getReport returns the result of the last run until the next preview, or else the preview if it is current, or nil.
func (sc *screen) getReport() *seriesReport {
	switch in := sc.getInputs(); {
	case sc.session.Step == state.LoadStep && sc.result != nil && sc.result.inputs.series == in.series && sc.result.inputs.HasSameTable(in.Inputs):
		return sc.result
	case sc.preview.inputs == in && !sc.executor.IsBusy():
		return sc.preview
	}
	return nil
}

func (sc *screen) startPreview() tea.Cmd {
	in, now := sc.getInputs(), sc.session.Now()
	sc.preview, sc.result = &seriesReport{inputs: in}, nil
	request := etl.Request{Job: in.Job, Files: in.series.Paths, ClockTime: now}
	return task.StartAndApply(sc.executor, func(ctx task.Context) ([]dateLoad, error) { return previewDates(ctx, request) },
		func(dates []dateLoad, err error) { sc.preview = &seriesReport{in, dates, err} })
}

func previewDates(ctx task.Context, request etl.Request) ([]dateLoad, error) {
	series, err := etl.PlanSeries(ctx, request, etl.SeriesOptions{UsesFileNameDates: request.Files != nil})
	if err != nil {
		return nil, err
	}
	defer series.Close()
	dates := make([]dateLoad, len(series.Requests))
	for i, request := range series.Requests {
		dates[i] = runRequest(ctx, etl.Preview, request, i, len(dates))
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return dates, nil
}

// runRequest calls run with request, which is at index among dateCount requests.
func runRequest(ctx task.Context, run func(context.Context, etl.Request) (*etl.Report, error), request etl.Request, index, dateCount int) dateLoad {
	const unitsPerDate = 100
	d, stage := dateLoad{request: request}, fmt.Sprintf("Date %s of %s", fault.FormatNumber(index+1), fault.FormatNumber(dateCount))
	request.OnProgress = func(p etl.Progress) {
		doneCount := int64((float64(index) + p.GetFraction()) * unitsPerDate)
		ctx.ReportProgress(etl.Progress{Stage: stage, DoneCount: doneCount, TotalCount: int64(dateCount * unitsPerDate), RowCount: p.RowCount})
	}
	if d.report, d.err = run(ctx, request); d.report != nil {
		_ = d.report.Close() // it only frees temporary rows
		if d.report.Refusal != nil {
			d.err = d.report.Refusal
		}
	}
	return d
}

// listLoadableDates returns the previewed dates before the first refusal, except those that are already loaded.
func listLoadableDates(dates []dateLoad) []dateLoad {
	if index := slices.IndexFunc(dates, dateLoad.isRefused); index >= 0 {
		dates = dates[:index]
	}
	return slices.DeleteFunc(slices.Clone(dates), dateLoad.isSkipped)
}

// loadDates runs the previewed loads in order, up to the first that is refused now or was refused in its preview.
func loadDates(ctx task.Context, previews []dateLoad, now func() time.Time) []dateLoad {
	results, isStopped, hasWritten := slices.Clone(previews), false, false
	for i, preview := range previews {
		switch request := preview.request; {
		case preview.isSkipped():
		case isStopped:
			results[i] = dateLoad{request: request}
		case !preview.isRefused():
			request.ClockTime, request.Preview, request.AllowsTableChange = now(), preview.report, hasWritten
			results[i] = runRequest(ctx, etl.Load, request, i, len(previews))
		}
		isStopped, hasWritten = isStopped || results[i].isRefused(), hasWritten || results[i].isWritten()
	}
	return results
}

func (sc *screen) confirmLoad() tea.Cmd {
	preview := sc.preview
	var warnings []string
	for _, d := range listLoadableDates(preview.dateLoads) {
		for _, warning := range changes.ListWarnings(d.report.Notes) {
			warnings = append(warnings, d.request.LoadTime+": "+warning)
		}
	}
	if warnings == nil {
		return sc.startLoad(preview)
	}
	sc.session.Dialogs.Push(dialog.NewChoice("Load them anyway?", warnings,
		dialog.Option{Label: "No, back to the preview", OnSelect: sc.session.NewStepSetter(state.PreviewStep)},
		dialog.Option{Label: "Yes, load them", Run: func() tea.Cmd { return sc.startLoad(preview) }},
	))
	return nil
}

func (sc *screen) startLoad(preview *seriesReport) tea.Cmd {
	s, now := sc.session, sc.session.Now
	return task.Start(s.WriteExecutor, func(ctx task.Context) ([]dateLoad, error) { return loadDates(ctx, preview.dateLoads, now), nil },
		func(dates []dateLoad, err error) tea.Cmd {
			var cmd tea.Cmd
			if slices.ContainsFunc(dates, dateLoad.isWritten) || err != nil && !errors.Is(err, context.Canceled) { // a panic may follow a commit
				s.RecordWrite()
				cmd = s.AddRecentDatabase()
			}
			sc.preview, sc.result = &seriesReport{}, &seriesReport{seriesInputs{s.GetTableInputs(), preview.inputs.series}, dates, err}
			if s.Step != state.LoadStep {
				s.ShowNotice(describeResult(dates))
			}
			return cmd
		})
}

func (sc *screen) getError() error {
	if sc.session.HasSampledTypes() { // a later row may contain a value, such as 007, that a proposed type would corrupt
		return context.Canceled
	}
	return cmp.Or(sc.getReport(), &seriesReport{}).err
}

func (sc *screen) ListActions() []action.Action {
	s, current := sc.session, sc.getReport()
	selected, hasRow := sc.grid.GetSelectedRow()
	hasRow = hasRow && current != nil && current.err == nil
	var actions []action.Action
	if s.Step == state.PreviewStep {
		actions = []action.Action{
			s.DisableWhileWriting(action.NewImmediate("enter", "Open one date's rows and messages", func() { s.OpenSeriesDate(selected.request.Files) })).
				WithHint("rows").DisableIf(!hasRow, "There is no date here."),
			setting.NewFixAction(s, cmp.Or(sc.getError(), selected.err)),
			action.NewImmediate("r", "Read the file and the table again", func() {
				sc.preview = &seriesReport{}
				s.InvalidateFile()
			}),
		}
	} else {
		actions = []action.Action{
			s.DisableWhileWriting(action.New("enter", "Load what the preview showed", sc.confirmLoad)).WithHint("load").
				DisableIf(current != sc.preview, "Every load is previewed first. Press p to see the preview.").
				DisableIf(len(listLoadableDates(sc.preview.dateLoads)) == 0, "No date can be loaded. Press p to see why."),
			action.NewImmediate("p", "Back to the preview", s.NewStepSetter(state.PreviewStep)).WithHint("preview"),
		}
		if current != nil && current == sc.result {
			actions = append(actions, s.NewCopyCommandAction(sc.formatCommand()))
		}
	}
	if !hasRow && sc.grid.Len() > 0 || current == nil {
		return actions
	}
	return append(actions, sc.grid.ListActions()...)
}

func (sc *screen) formatCommand() string {
	if paths := sc.session.Series.Paths; paths != nil {
		return sc.session.FormatLoadCommand(paths, "--at-from-name")
	}
	return sc.session.FormatLoadCommand(nil)
}
