// Package lessons teaches slowly changing dimensions with the sample data. A lesson is a script that runs the engine in a
// temporary directory, so every row and number on its pages is a real result.
package lessons

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"

	tea "charm.land/bubbletea/v2"

	"dimly/sample"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type lesson struct {
	title, subtitle string
	steps           []lessonStep
}

// lessonStep builds one page. It depends on the sandbox state left by the previous steps.
type lessonStep struct {
	title     string
	buildPage func(*sandbox) page
}

type lessonState struct {
	lesson
	runExecutor *task.Executor
	pages       []page // nil until the lesson has run
	err         error
	isCompleted bool
}

type screen struct {
	session      *session.Session
	lessons      []*lessonState
	menu         dialog.List // its cursor is the index of the current lesson, or len(lessons)
	isLessonOpen bool        // otherwise the menu is displayed
	stepIndex    int
	scrollOffset int
	hasMoreLines bool // the page continues below the screen
}

// New returns the screen, which opens on the list of lessons.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s}
	for _, l := range []lesson{newHistoryLesson(), newActionsLesson(), newZipperLesson(), newDuplicatesLesson(), newLateFilesLesson(), newFactsLesson()} {
		sc.lessons = append(sc.lessons, &lessonState{lesson: l, runExecutor: s.TaskRunner.NewExecutor("")})
	}
	return sc
}

func (sc *screen) getCurrentLesson() *lessonState {
	if sc.menu.CursorIndex >= len(sc.lessons) {
		return nil
	}
	return sc.lessons[sc.menu.CursorIndex]
}

// SyncState runs the current lesson, and prefetches the next one on its last page.
func (sc *screen) SyncState() tea.Cmd {
	sc.menu.Options = sc.buildMenuOptions()
	c := sc.getCurrentLesson()
	if c == nil {
		return nil
	}
	if !sc.isLessonOpen || sc.stepIndex < len(c.pages)-1 || c.pages == nil {
		return c.startScript()
	}
	c.isCompleted = true
	return sc.lessons[min(sc.menu.CursorIndex+1, len(sc.lessons)-1)].startScript()
}

func (c *lessonState) startScript() tea.Cmd {
	if c.pages != nil || c.err != nil || c.runExecutor.IsBusy() {
		return nil
	}
	return task.StartAndApply(c.runExecutor, func(ctx task.Context) (pages []page, err error) {
		dir, err := sample.ExtractToTempDirectory()
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
		pages, _, err = runSteps(ctx, dir, c.steps)
		return pages, err
	}, func(pages []page, err error) {
		c.pages, c.err = pages, err
	})
}

func (sc *screen) buildMenuOptions() []dialog.Option {
	var options []dialog.Option
	for i, c := range sc.lessons {
		options = append(options, dialog.Option{Label: c.formatMarker(i) + "  " + c.title, Note: c.subtitle, OnSelect: func() { sc.openPage(i, 0) }})
	}
	return append(options, dialog.Option{Label: "→  Try it yourself", Note: "load the three weeks, step by step", Run: func() tea.Cmd {
		return sc.session.ConfirmDiscard("open the sample", func() tea.Cmd {
			sc.session.CloseAuxiliaryScreen()
			return sc.session.OpenDemo()
		})
	}})
}

func (c *lessonState) formatMarker(index int) string {
	if c.isCompleted {
		return "✓"
	}
	return strconv.Itoa(index + 1)
}

// openPage opens page step of the lesson at index, or the menu if index is out of range.
func (sc *screen) openPage(index, step int) {
	sc.menu.CursorIndex, sc.stepIndex, sc.scrollOffset = max(index, 0), step, 0
	sc.isLessonOpen = index >= 0 && index < len(sc.lessons)
	if sc.isLessonOpen {
		sc.getCurrentLesson().err = nil // allows a retry
	}
}

func (sc *screen) openNextPage() {
	if index := sc.menu.CursorIndex; sc.stepIndex == len(sc.getCurrentLesson().steps)-1 {
		sc.openPage(index+1, 0)
	} else {
		sc.openPage(index, sc.stepIndex+1)
	}
}

func (sc *screen) openPreviousPage() {
	if index := sc.menu.CursorIndex; sc.stepIndex > 0 {
		sc.openPage(index, sc.stepIndex-1)
	} else if index > 0 {
		sc.openPage(index-1, len(sc.lessons[index-1].steps)-1)
	} else {
		sc.openPage(-1, 0)
	}
}

// openInWorkbench reruns the lesson up to the current page in a new directory, and opens that as a demo.
func (sc *screen) openInWorkbench() tea.Cmd {
	s, steps := sc.session, sc.getCurrentLesson().steps[:sc.stepIndex+1]
	setup := func(ctx context.Context, dir string) (session.DemoView, error) {
		_, demoView, err := runSteps(ctx, dir, steps)
		if err != nil {
			return demoView, err
		}
		return demoView, demoView.Job.Save(demoView.Job.Path)
	}
	return s.ConfirmDiscard("explore the lesson", func() tea.Cmd {
		return s.OpenDemoView(setup, func(state.Step) {
			s.ShowNotice("This is a copy of the lesson's data: try anything. L goes back to the lesson.")
		})
	})
}

func (sc *screen) ListActions() []action.Action {
	var jumpActions []action.Action
	for i, c := range sc.lessons {
		jumpActions = append(jumpActions, action.NewImmediate(strconv.Itoa(i+1), "Open the lesson “"+c.title+"”", func() { sc.openPage(i, 0) }))
	}
	if !sc.isLessonOpen {
		return slices.Concat([]action.Action{
			action.New("enter space right l n", "Open the selection", sc.menu.RunSelected).WithHint("start"),
			action.NewImmediate("L esc", "Go to the workbench, as you left it", sc.session.CloseAuxiliaryScreen).WithHint("workbench"),
		}, sc.menu.ListActions(), jumpActions)
	}
	return slices.Concat([]action.Action{
		action.NewImmediate("space enter right l n pgdown", "Continue to the next page", sc.openNextPage).WithHint("next"),
		action.NewImmediate("left h b pgup backspace", "Go back a page", sc.openPreviousPage).WithHint("back"),
		action.New("e", "Explore this page's data in the workbench", sc.openInWorkbench).WithHint("explore"),
		action.NewImmediate("esc", "List the lessons", func() { sc.isLessonOpen = false }).WithHint("lessons"),
		action.NewImmediate("L", "Go to the workbench, as you left it", sc.session.CloseAuxiliaryScreen).WithHint("workbench"),
		action.NewNavigation("up k", "Scroll up", func() { sc.scrollOffset-- }),
		action.NewNavigation("down j", "Scroll down", func() { sc.scrollOffset++ }),
	}, jumpActions)
}

func (sc *screen) GetNextActionHint() string {
	c, next := sc.getCurrentLesson(), sc.menu.CursorIndex+1
	switch {
	case !sc.isLessonOpen:
		return "Choose with `↑` `↓`, then press `enter`."
	case c.err != nil:
		return "The lesson could not run. Press `" + strconv.Itoa(next) + "` to try again."
	case sc.hasMoreLines:
		return "There is more below. Press `↓` to read on."
	case sc.stepIndex < len(c.steps)-1:
		return "Press `space` for “" + c.steps[sc.stepIndex+1].title + "”."
	case next < len(sc.lessons):
		return "Press `space` for lesson " + strconv.Itoa(next+1) + ", “" + sc.lessons[next].title + "”."
	}
	return "That was the last lesson. Press `space`, then `enter`, to try it yourself."
}
