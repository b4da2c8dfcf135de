// Package prepare is the screen that edits the steps, which clean, enrich and drop rows before mapping.
package prepare

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/job"
	"dimly/tui/component/action"
	"dimly/tui/session"
	"dimly/tui/state"
)

// screen is a session.Editor with a stack of pages: the job's steps, a step's form, a lookup's nested steps, and so on.
type screen struct {
	session *session.Session
	pages   []session.Screen
}

// stepScope is a list of steps: the job's, or those of a lookup file.
type stepScope struct {
	breadcrumb string // the chain of lookup files; "" for the job's steps
	previewer  *session.StepsPreviewer
	setSteps   func([]job.Step)
	getSource  func() (*job.Job, state.File) // returns a job that runs the steps, and their input file
}

func (l stepScope) isNested() bool { return l.breadcrumb != "" }

// copyJob returns a mutable copy of the scope's job.
func (l stepScope) copyJob() *job.Job {
	j, _ := l.getSource()
	return j.Clone()
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s}
	sc.pushPage(newStepList(sc, stepScope{previewer: s.Previewer, setSteps: s.SetSteps, getSource: func() (*job.Job, state.File) { return s.Job, s.File }}))
	return sc
}

func (sc *screen) getTopPage() session.Screen   { return sc.pages[len(sc.pages)-1] }
func (sc *screen) pushPage(page session.Screen) { sc.pages = append(sc.pages, page) }
func (sc *screen) popPage()                     { sc.pages = sc.pages[:len(sc.pages)-1] }

func (sc *screen) SyncState() tea.Cmd { return sc.getTopPage().SyncState() }

func (sc *screen) ListActions() []action.Action { return sc.getTopPage().ListActions() }

func (sc *screen) GetNextActionHint() string { return sc.getTopPage().GetNextActionHint() }

func (sc *screen) View(width, height int) []string { return sc.getTopPage().View(width, height) }

func (sc *screen) IsEditing() bool {
	return slices.ContainsFunc(sc.pages, func(page session.Screen) bool {
		_, isForm := page.(*form)
		return isForm
	})
}

func (sc *screen) HasChanges() bool {
	return slices.ContainsFunc(sc.pages, func(page session.Screen) bool {
		f, isForm := page.(*form)
		return isForm && f.hasChanges()
	})
}

func (sc *screen) HandleInput(msg tea.Msg) bool {
	f, isForm := sc.getTopPage().(*form)
	return isForm && f.handleInput(msg)
}
