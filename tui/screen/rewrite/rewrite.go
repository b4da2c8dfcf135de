// Package rewrite is the screen that previews a rebuild or a retraction, and then runs it.
package rewrite

import (
	"context"
	"errors"
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session   *session.Session
	executor  *task.Executor
	rewrite   *state.Rewrite // what report or err is for
	replayJob *job.Job       // the job of rewrite, or that without the changes that cannot be replayed
	report    *etl.RewriteReport
	err       error
	isForced  bool

	exampleIndex, scrollOffset int
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	return &screen{session: s, executor: s.NewStepExecutor(state.RewriteStep, "Previewing")}
}

func (sc *screen) SyncState() tea.Cmd {
	if sc.rewrite == sc.session.Rewrite {
		return nil
	}
	sc.rewrite, sc.replayJob = sc.session.Rewrite, sc.session.Rewrite.Job
	return sc.startPreview(false)
}

func (sc *screen) isRetraction() bool { return sc.rewrite.RetractedLoadID != 0 }

func (sc *screen) buildRequest() etl.RewriteRequest {
	return etl.RewriteRequest{Job: sc.replayJob, RetractedLoadID: sc.rewrite.RetractedLoadID, IsForced: sc.isForced}
}

func startRewrite(executor *task.Executor, request etl.RewriteRequest, done func(*etl.RewriteReport, error) tea.Cmd) tea.Cmd {
	return task.Start(executor, func(ctx task.Context) (*etl.RewriteReport, error) {
		request.OnProgress = ctx.ReportProgress
		return etl.Rewrite(ctx, request)
	}, done)
}

func (sc *screen) startPreview(isForced bool) tea.Cmd {
	sc.report, sc.err, sc.isForced, sc.exampleIndex, sc.scrollOffset = nil, nil, isForced, 0, 0
	request := sc.buildRequest()
	request.IsDryRun = true
	return startRewrite(sc.executor, request, func(report *etl.RewriteReport, err error) tea.Cmd {
		sc.report, sc.err = report, err
		return nil
	})
}

func (sc *screen) runRewrite() tea.Cmd {
	s, request := sc.session, sc.buildRequest()
	request.Preview = sc.report
	return startRewrite(s.WriteExecutor, request, func(report *etl.RewriteReport, err error) tea.Cmd {
		switch {
		case errors.Is(err, etl.ErrStale):
			s.RecordWrite() // by another process
			s.Notice = session.Notice{Text: "! Nothing was written: the table had changed. This preview is new.", Style: theme.Error}
			return sc.startPreview(false)
		case errors.Is(err, context.Canceled):
			s.ShowNotice("Cancelled: nothing was written.")
			return nil
		case err != nil:
			s.ShowError("Nothing was written", err)
			return nil
		}
		return sc.finishRewrite(report)
	})
}

// finishRewrite leaves the screen. After a rebuild it makes the rebuild's job the project's, and saves it if it has a file.
func (sc *screen) finishRewrite(report *etl.RewriteReport) tea.Cmd {
	s := sc.session
	s.RecordWrite()
	s.CloseAuxiliaryScreen()
	s.FocusKey = sc.rewrite.FocusKey
	if s.FocusKey == nil && len(sc.report.Examples) > 0 {
		s.FocusKey = sc.report.Examples[sc.exampleIndex].Key
	}
	if sc.isRetraction() {
		s.ShowSuccess(fmt.Sprintf("Load %d is retracted: %s.", sc.rewrite.RetractedLoadID, formatVersionCounts(report)))
		return nil
	}
	s.EditJob(func(j *job.Job) { *j = *sc.rewrite.Job.Clone() })
	s.ShowSuccess("The history is rebuilt: " + formatVersionCounts(report) + ".")
	if s.Job.Path == "" || s.IsDemo() || !s.HasUnsavedEdits() {
		return nil
	}
	focusKey := s.FocusKey
	return s.SaveJob(action.WrapFunc(func() {
		s.FocusKey = focusKey // the saved job reopens the dimension, which interrupts the search for it
		s.ShowSuccess("The history is rebuilt, and the job saved: " + formatVersionCounts(report) + ".")
	}))
}

func (sc *screen) confirmForce() {
	sc.session.Dialogs.Push(dialog.NewChoice("Force it?", draw.RenderError(sc.session.Theme, sc.getError(), 70),
		dialog.Option{Label: "No, leave the guard on"},
		dialog.Option{Label: "Yes, force it", Note: "previews it again, forced", Run: func() tea.Cmd { return sc.startPreview(true) }},
	))
}

func (sc *screen) getError() error {
	if sc.report != nil && sc.report.Refusal != nil {
		return sc.report.Refusal
	}
	return sc.err
}

func (sc *screen) needsForce() bool { return sc.report != nil && sc.report.NeedsForce }

func (sc *screen) isNoOp() bool { return sc.report != nil && sc.report.IsNoOp }

// buildFixAction returns the action that leaves out the changes that a rebuild cannot replay, or else opens the setting that the error names.
func (sc *screen) buildFixAction() action.Action {
	s := sc.session
	fix := setting.NewFixAction(s, sc.err)
	located, _ := errors.AsType[*fault.Error](sc.err)
	if stored := s.StoredJob; located != nil && stored != nil && slices.Contains(sc.replayJob.ListUnreplayableSettings(stored), located.Setting) {
		return action.New("e", fix.HelpText, func() tea.Cmd {
			j := sc.replayJob.Clone()
			j.Steps, j.EffectiveDate, j.DeleteWhen = stored.Steps, stored.EffectiveDate, stored.DeleteWhen
			j.MissingKeyPolicy, j.ScopeColumns = stored.MissingKeyPolicy, stored.ScopeColumns
			sc.replayJob = j
			return sc.startPreview(false)
		}).WithHint("rebuild without that change")
	}
	openSetting := fix.Run
	fix.Run = func() tea.Cmd {
		s.CloseAuxiliaryScreen()
		return openSetting()
	}
	return fix
}

func (sc *screen) getVerb() string {
	if sc.isRetraction() {
		return "retract"
	}
	return "rebuild"
}

func (sc *screen) ListActions() []action.Action {
	s, exampleCount := sc.session, 0
	if sc.report != nil {
		exampleCount = len(sc.report.Examples)
	}
	buildExampleAction := func(keys, help string, delta int) action.Action {
		return action.NewImmediate(keys, help, func() { sc.exampleIndex = (sc.exampleIndex + delta + exampleCount) % exampleCount }).
			DisableIf(exampleCount < 2, "There is no other example.")
	}
	return []action.Action{
		s.DisableWhileWriting(action.New("enter", "Write what the preview shows", sc.runRewrite)).WithHint(sc.getVerb()).
			DisableIf(sc.getError() != nil, "This is refused. Press esc to go back.").DisableIf(sc.report == nil, "The preview is not ready.").
			DisableIf(sc.isNoOp() && sc.rewrite.Job == s.Job, "There is nothing to write."),
		sc.buildFixAction(),
		s.DisableWhileWriting(action.NewImmediate("F", "Force it past its guard", sc.confirmForce)).WithHint("force").
			DisableIf(!sc.needsForce(), "No guard blocks this."),
		s.DisableWhileWriting(action.NewImmediate("esc b", "Go back, and write nothing", s.CloseAuxiliaryScreen)).WithHint("back"),
		buildExampleAction("right l tab", "Show the next example", 1).WithHint("next example"),
		buildExampleAction("left h shift+tab", "Show the previous example", -1),
		s.DisableWhileWriting(action.New("r", "Preview it again", func() tea.Cmd { return sc.startPreview(false) })),
		action.NewNavigation("up k", "Scroll up", func() { sc.scrollOffset-- }),
		action.NewNavigation("down j", "Scroll down", func() { sc.scrollOffset++ }),
	}
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.session.WriteExecutor.IsBusy():
		return "Press `ctrl+c` to cancel. The table gets all of it or none."
	case sc.needsForce():
		return "A guard stops this. Press `F` to force it, or `esc` to go back."
	case sc.buildFixAction().DisabledReason == "":
		return "Refused. Press `e` to " + sc.buildFixAction().Hint + ", or `esc` to go back."
	case sc.isNoOp() && sc.rewrite.Job == sc.session.Job:
		return "Press `esc` to go back."
	case sc.getError() != nil:
		return "Nothing was written. Press `esc` to go back, or `r` to try again."
	case sc.report == nil:
		return ""
	}
	return "Nothing is written yet. Press `enter` to " + sc.getVerb() + "; the Journal can undo it."
}
