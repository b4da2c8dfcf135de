// Package driver runs the workbench in a test by sending keys and reading the screen. It completes the tasks of each key
// before the next one, so tests neither sleep nor race.
package driver

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"dimly/tui"
)

// Driver drives one workbench. Its methods fail the test on error, and can be chained.
type Driver struct {
	Model   *tui.Model
	HasQuit bool

	t             *testing.T
	width, height int
	commandQueue  []tea.Cmd
	isPaused      bool
	frame         string
	messages      []tea.Msg
}

// SetUpDirectory changes to a new temporary directory, and writes files, a map from name to content, into it.
func SetUpDirectory(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		WriteFile(t, name, text)
	}
}

// WriteFile creates or replaces a file.
func WriteFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// ReadFile returns the content of a file.
func ReadFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// OpenPath starts the workbench on a file, or on the start screen if path is "".
func OpenPath(t *testing.T, path string) *Driver {
	t.Helper()
	return Start(t, tui.Options{Path: path})
}

// Start starts the workbench at 80x24, with its clock fixed at 2025-02-01 12:00 UTC.
func Start(t *testing.T, options tui.Options) *Driver {
	t.Helper()
	return startDriver(t, options, false)
}

// StartPaused is like Start, but runs no tasks until ResumeTasks.
func StartPaused(t *testing.T, options tui.Options) *Driver {
	t.Helper()
	return startDriver(t, options, true)
}

func startDriver(t *testing.T, options tui.Options, isPaused bool) *Driver {
	t.Helper()
	now := func() time.Time { return time.Date(2025, 2, 1, 12, 0, 0, 0, time.UTC) }
	u := &Driver{t: t, Model: tui.New(t.Context(), options, now), isPaused: isPaused}
	t.Cleanup(u.Model.Close)
	u.commandQueue = append(u.commandQueue, u.Model.Init())
	return u.ResizeTerminal(80, 24)
}

// SendMessage sends msg to the workbench, and runs the resulting tasks.
func (u *Driver) SendMessage(msg tea.Msg) *Driver {
	u.t.Helper()
	u.updateModel(msg)
	return u.drainQueue()
}

// updateModel renders after each message, as Bubble Tea does.
func (u *Driver) updateModel(msg tea.Msg) {
	_, cmd := u.Model.Update(msg)
	u.commandQueue = append(u.commandQueue, cmd)
	u.frame = u.Model.View().Content
}

func (u *Driver) drainQueue() *Driver {
	u.t.Helper()
	const maxTaskCount = 100_000
	for n := 0; !u.isPaused && len(u.commandQueue) > 0; n++ {
		if n == maxTaskCount {
			u.t.Fatalf("the task queue is not empty after %d tasks:\n%s", maxTaskCount, u.GetScreenText())
		}
		u.RunTask(0)
	}
	return u.assertFrameValid()
}

// PauseTasks queues tasks without running them until ResumeTasks, to test the workbench while it is busy.
func (u *Driver) PauseTasks() *Driver {
	u.isPaused = true
	return u
}

// ResumeTasks runs the queued tasks.
func (u *Driver) ResumeTasks() *Driver {
	u.t.Helper()
	u.isPaused = false
	return u.drainQueue()
}

// RunTask runs the queued task at index n modulo the queue length, if the queue is not empty.
func (u *Driver) RunTask(n int) {
	if len(u.commandQueue) == 0 {
		return
	}
	n %= len(u.commandQueue)
	cmd := u.commandQueue[n]
	u.commandQueue = slices.Delete(u.commandQueue, n, n+1)
	if cmd == nil {
		return
	}
	switch msg := cmd().(type) {
	case nil:
	case tea.BatchMsg:
		u.commandQueue = append(u.commandQueue, msg...)
	case tea.QuitMsg:
		u.HasQuit = true
	default:
		u.messages = append(u.messages, msg)
		u.updateModel(msg)
	}
}

// ResizeTerminal changes the terminal's size.
func (u *Driver) ResizeTerminal(width, height int) *Driver {
	u.t.Helper()
	u.width, u.height = width, height
	return u.SendMessage(tea.WindowSizeMsg{Width: width, Height: height})
}

// GetScreenText returns the screen without styles or trailing spaces.
func (u *Driver) GetScreenText() string {
	lines := strings.Split(ansi.Strip(u.frame), "\n")
	for i, line := range lines {
		lines[i] = strings.TrimRight(line, " ")
	}
	return strings.Join(lines, "\n") + "\n"
}
