// Package session connects the shared state to the user interface. It holds the services that screens use, keeps the
// state up to date with background tasks, and implements the workflows: open, save, import, export and demo.
package session

import (
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/state"
	"dimly/tui/task"
)

// Screen is the UI of one step. It caches only state that SyncState can rebuild.
type Screen interface {
	// SyncState runs after every message while the screen is open, and starts the tasks that bring it up to date.
	SyncState() tea.Cmd
	// ListActions returns the screen's actions, most important first. They take precedence over the global actions.
	ListActions() []action.Action
	// GetNextActionHint returns a sentence that suggests the next key, in the notation of theme.RenderMarkup.
	GetNextActionHint() string
	// View renders the screen. The root model truncates it to width by height.
	View(width, height int) []string
}

// Editor is a Screen that can have an edit in progress, during which the job and step actions are disabled.
type Editor interface {
	IsEditing() bool
	// HasChanges reports whether closing the editor would discard changes.
	HasChanges() bool
	// HandleInput receives each key press and paste before the actions do, and reports whether a text field consumed it.
	HandleInput(tea.Msg) bool
}

// FullFrameScreen is a screen that uses the whole frame. The job and step key bindings are disabled on it.
type FullFrameScreen interface {
	Screen
	// RenderHeading replaces the job title and the step bar.
	RenderHeading(width int) string
}

// CellSelector is a screen whose cursor can select a source cell.
type CellSelector interface{ GetSelectedCell() state.CellRef }

// HelpKey opens the help even in a text field, which consumes "?".
const HelpKey = "f1"

// Notice is a message that stays in the status line until the next key press.
type Notice struct {
	Text  string
	Style theme.Style
}

// Session is one run of the workbench: the shared state, and the services that screens use.
type Session struct {
	state.State

	Theme      *theme.Theme
	TaskRunner *task.Runner
	Dialogs    *dialog.Stack
	Now        func() time.Time
	Notice     Notice
	// GetStepKey returns the digit that opens a step.
	GetStepKey func(state.Step) string
	// Previewer previews the job's steps on the file.
	Previewer *StepsPreviewer
	// DebounceDelay is the idle time after a key press before a debounced task starts. It is zero in tests, which have no timers.
	DebounceDelay time.Duration
	// RecentListPath is the file that lists recent jobs. "" disables the list.
	RecentListPath string

	stepExecutors                                                  map[*task.Executor]state.Step
	openExecutor, saveExecutor, profileExecutor, dimensionExecutor *task.Executor
	inboxExecutor, sourceKindExecutor, storedJobExecutor           *task.Executor
	// WriteExecutor runs loads and undos, so that they never overlap.
	WriteExecutor *task.Executor
}

// New returns a session with no open job.
func New(tasks *task.Runner, t *theme.Theme, now func() time.Time) *Session {
	s := &Session{
		State: state.State{Step: state.StartStep}, stepExecutors: map[*task.Executor]state.Step{},
		Theme: t, TaskRunner: tasks, Dialogs: &dialog.Stack{}, Now: now,
		openExecutor: tasks.NewExecutor("Opening"), saveExecutor: tasks.NewExecutor("Saving"), profileExecutor: tasks.NewExecutor("Reading the columns"),
		dimensionExecutor: tasks.NewExecutor("Opening the dimension"), WriteExecutor: tasks.NewExecutor("Writing"),
		inboxExecutor: tasks.NewExecutor("Comparing the files with the journal"), sourceKindExecutor: tasks.NewExecutor(""),
		storedJobExecutor: tasks.NewExecutor(""),
	}
	s.Previewer = s.NewStepsPreviewer()
	return s
}

// SyncState aborts the tasks of closed steps, and starts the tasks that all screens depend on.
func (s *Session) SyncState() tea.Cmd {
	for executor, step := range s.stepExecutors {
		if step != s.Step {
			executor.Abort()
		}
	}
	return tea.Batch(s.syncInbox(), s.syncProfile(), s.syncSteps(), s.syncStoredJob(), s.syncFactRequest())
}

// NewStepExecutor returns an executor whose task is aborted when the user leaves step.
func (s *Session) NewStepExecutor(step state.Step, label string) *task.Executor {
	executor := s.TaskRunner.NewExecutor(label)
	s.stepExecutors[executor] = step
	return executor
}

// ShowNotice displays text in the status line.
func (s *Session) ShowNotice(text string) { s.Notice = Notice{Text: value.SanitizeForTerminal(text)} }

// ShowSuccess displays text in the status line as a success message.
func (s *Session) ShowSuccess(text string) {
	s.Notice = Notice{"✓ " + value.SanitizeForTerminal(text), theme.Added}
}

// ShowError displays err in a dialog.
func (s *Session) ShowError(title string, err error) {
	s.Dialogs.Push(dialog.NewErrorPage(s.Theme, title, err))
}

// NewEditOption returns a dialog option that applies change with EditJob.
func (s *Session) NewEditOption(label, note string, change func(*job.Job)) dialog.Option {
	return dialog.Option{Label: label, Note: note, OnSelect: func() { s.EditJob(change) }}
}

// TryEditJob is like EditJob, but if change makes the job invalid, it displays the error under title and changes nothing.
func (s *Session) TryEditJob(title string, change func(*job.Job)) {
	draft := s.BeginDraft()
	err := draft.TryChange(func(j *job.Job) error {
		change(j)
		return nil
	})
	if err != nil {
		s.ShowError(title, err)
	}
	draft.Commit()
}

// NewGridDependencies returns the services that a grid requires.
func (s *Session) NewGridDependencies() grid.Dependencies {
	return grid.Dependencies{Theme: s.Theme, TaskRunner: s.TaskRunner, Dialogs: s.Dialogs, ShowNotice: s.ShowNotice, PromptExport: func(write grid.ExportFunc) {
		s.PromptExport(s.Job.Table+"_"+strings.ToLower(string(s.Step))+".csv", write)
	}}
}

// DisableWhileWriting disables a while the table is being written or the job is being saved.
func (s *Session) DisableWhileWriting(a action.Action) action.Action {
	return a.DisableIf(s.WriteExecutor.IsBusy(), "The table is being written. Wait, or cancel with ctrl+c.").
		DisableIf(s.saveExecutor.IsBusy(), "The job is being saved.")
}
