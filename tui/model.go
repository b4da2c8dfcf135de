// Package tui is the workbench: a terminal application that edits a job, previews and runs its loads, and displays their
// history. All data access goes through package etl.
package tui

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"dimly/tui/component/action"
	"dimly/tui/component/theme"
	"dimly/tui/screen/series"
	"dimly/tui/screen/source"
	"dimly/tui/screen/start"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// Model is the root model. It routes input to the top dialog or the current screen, and renders the frame.
type Model struct {
	session       *session.Session
	options       Options
	screens       map[state.Step]session.Screen
	width, height int

	hasLightBackground, hasNoColor bool
	isAnimated                     bool // false in tests, which have no timers
	isTickPending                  bool
	tickCount                      int // since the first running task started
	isQuitRequested                bool
}

type tickMsg struct{}

// New returns a workbench without a terminal or timers, with now as its clock. The caller must Close it.
func New(ctx context.Context, options Options, now func() time.Time) *Model {
	t := theme.New(theme.DarkMode)
	s := session.New(task.NewRunner(ctx), &t, now)
	if options.ConfigDirectory != "" {
		s.RecentListPath = filepath.Join(options.ConfigDirectory, "recent")
	}
	s.GetStepKey = func(name state.Step) string {
		if s.IsLookupOnly && (name == state.PreviewStep || name == state.LoadStep) {
			name = state.LookupStep
		}
		return formatStepKey(findStepIndex(listSteps(s), s.ResolveStep(name)))
	}
	return &Model{session: s, options: options, screens: map[state.Step]session.Screen{state.StartStep: start.New(s)}}
}

// Close cancels the running tasks, and closes their resources.
func (m *Model) Close() { m.session.TaskRunner.Close() }

func (m *Model) getCurrentScreen() session.Screen {
	m.session.Step = m.session.ResolveStep(m.session.Step)
	bar := append(listSteps(m.session), listAuxiliaryScreens()...)
	if m.session.Step != state.StartStep && findStepIndex(bar, m.session.Step) < 0 { // "update the dimension" was toggled
		m.session.Step = bar[findStepIndex(bar, state.ControlStep)+1].step
	}
	if placeholder := source.GetPlaceholder(m.session); placeholder != nil {
		return placeholder
	}
	step := m.session.Step
	if m.session.IsListingDates() && (step == state.PreviewStep || step == state.LoadStep) {
		step = "Series" // one screen for both steps
		bar = append(bar, stepEntry{step: step, newScreen: series.New})
	}
	if m.screens[step] == nil {
		m.screens[step] = bar[findStepIndex(bar, step)].newScreen(m.session)
	}
	return m.screens[step]
}

func (m *Model) updateTheme() {
	mode := theme.DarkMode
	if m.hasNoColor {
		mode = theme.NoColorMode
	} else if m.hasLightBackground {
		mode = theme.LightMode
	}
	*m.session.Theme = theme.New(mode)
}

// Init implements tea.Model.
func (m *Model) Init() tea.Cmd {
	var openCmd tea.Cmd
	if m.options.OpensLessons {
		m.session.OpenAuxiliaryScreen(state.LessonsStep)
	}
	if m.options.IsDemo {
		openCmd = m.session.OpenDemo()
	} else if m.options.Path != "" {
		openCmd = m.session.OpenPath(m.options.Path)
	}
	return tea.Batch(tea.RequestBackgroundColor, openCmd, m.syncState())
}

// Update implements tea.Model.
func (m *Model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.BackgroundColorMsg:
		m.hasLightBackground = !msg.IsDark()
		m.updateTheme()
	case tea.ColorProfileMsg:
		// A 16-color palette cannot render the selection highlight, so use reverse video.
		m.hasNoColor = m.hasNoColor || msg.Profile <= colorprofile.ANSI
		m.updateTheme()
	case tickMsg:
		m.isTickPending = false
		m.tickCount++
	case task.ReplyMsg:
		cmd = msg()
	case tea.KeyPressMsg:
		cmd = m.handleKey(msg)
	case tea.MouseClickMsg:
		cmd = m.handleClick(msg.Mouse())
	case tea.MouseWheelMsg:
		cmd = m.handleWheel(msg.Mouse())
	case tea.PasteMsg:
		if d := m.session.Dialogs.GetTopDialog(); d != nil {
			cmd = d.Update(msg)
		} else if editor := m.getActiveEditor(); editor != nil {
			editor.HandleInput(msg)
		}
	}
	return m, tea.Batch(cmd, m.syncState())
}

func (m *Model) syncState() tea.Cmd {
	cmds := []tea.Cmd{m.session.SyncState(), m.getCurrentScreen().SyncState()}
	if m.session.TaskRunner.GetLatestVisibleExecutor() == nil {
		m.tickCount = 0
	} else if m.isAnimated && !m.isTickPending {
		m.isTickPending = true
		cmds = append(cmds, tea.Tick(100*time.Millisecond, func(time.Time) tea.Msg { return tickMsg{} }))
	}
	return tea.Batch(cmds...)
}

func (m *Model) handleKey(key tea.KeyPressMsg) tea.Cmd {
	m.session.Notice = session.Notice{}
	if key.String() == "ctrl+c" {
		return m.handleInterrupt()
	}
	m.isQuitRequested = false
	if d := m.session.Dialogs.GetTopDialog(); d != nil {
		return d.Update(key)
	}
	if editor := m.getActiveEditor(); editor != nil && editor.HandleInput(key) {
		return nil
	}
	return m.runKeyAction(key.String())
}

// getActiveEditor returns the current screen if it has an edit in progress, and otherwise nil.
func (m *Model) getActiveEditor() session.Editor {
	if editor, ok := m.getCurrentScreen().(session.Editor); ok && editor.IsEditing() {
		return editor
	}
	return nil
}

func (m *Model) runKeyAction(key string) tea.Cmd {
	a, ok := action.FindByKey(m.ListActions(), key)
	if !ok {
		return nil
	}
	return m.runAction(a)
}

// ListActions returns the actions of the current screen, followed by the global actions.
func (m *Model) ListActions() []action.Action {
	return append(m.getCurrentScreen().ListActions(), m.listGlobalActions(m.listDigitActions()...)...)
}

func (m *Model) runAction(a action.Action) tea.Cmd {
	if a.DisabledReason != "" {
		m.session.ShowNotice(a.DisabledReason)
		return nil
	}
	return a.Run()
}

// handleInterrupt cancels the running tasks, or quits if there are none. A second press quits without confirmation.
func (m *Model) handleInterrupt() tea.Cmd {
	if m.session.TaskRunner.CancelVisibleTasks() {
		return nil
	}
	if m.isQuitRequested {
		return tea.Quit
	}
	m.isQuitRequested = true
	return m.confirmQuit()
}

func (m *Model) handleClick(mouse tea.Mouse) tea.Cmd {
	target, x := m.session.Theme.Zones.FindTarget(mouse.X, mouse.Y)
	if mouse.Button != tea.MouseLeft || target.OnClick == nil {
		return nil
	}
	m.session.Notice = session.Notice{}
	name := target.OnClick(x)
	if m.session.Dialogs.GetTopDialog() == nil {
		return m.runKeyAction(name)
	}
	// A dialog requires a key message. Its hints use only these named keys.
	code, isNamed := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace}[name]
	if !isNamed && utf8.RuneCountInString(name) != 1 {
		return nil
	} else if !isNamed {
		code, _ = utf8.DecodeRuneInString(name)
	}
	return m.handleKey(tea.KeyPressMsg{Code: code})
}

// handleWheel scrolls the grid under the pointer. Elsewhere it sends the equivalent arrow key.
func (m *Model) handleWheel(mouse tea.Mouse) tea.Cmd {
	const lines = 3
	target, _ := m.session.Theme.Zones.FindTarget(mouse.X, mouse.Y)
	switch {
	case target.OnScroll != nil && mouse.Button == tea.MouseWheelUp:
		target.OnScroll(-lines)
		return nil
	case target.OnScroll != nil && mouse.Button == tea.MouseWheelDown:
		target.OnScroll(lines)
		return nil
	}
	arrows := map[tea.MouseButton]rune{
		tea.MouseWheelUp: tea.KeyUp, tea.MouseWheelDown: tea.KeyDown, tea.MouseWheelLeft: tea.KeyLeft, tea.MouseWheelRight: tea.KeyRight,
	}
	return m.handleKey(tea.KeyPressMsg{Code: arrows[mouse.Button]})
}

// Options configures the initial state of the workbench.
type Options struct {
	Path   string // a source, a job, a directory, a database or a pipeline; "" opens the start screen
	IsDemo bool   // opens the sample in a temporary directory that is removed on exit
	// ConfigDirectory contains the list of recent jobs. "" disables the list.
	ConfigDirectory string
	// OpensLessons opens the lessons screen first.
	OpensLessons bool
}

// Run runs the workbench until the user quits or ctx is cancelled. It restores the terminal in both cases.
func Run(ctx context.Context, options Options) error {
	m := New(ctx, options, time.Now)
	defer m.Close()
	m.hasNoColor, m.isAnimated = os.Getenv("NO_COLOR") != "", true
	m.session.DebounceDelay = 80 * time.Millisecond
	m.updateTheme()
	_, err := tea.NewProgram(m, tea.WithContext(ctx)).Run()
	if errors.Is(err, tea.ErrInterrupted) {
		return nil
	}
	return err
}
