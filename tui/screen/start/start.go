// Package start is the initial screen, which lists recent files, the working directory and the demo.
package start

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/picker"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/task"
)

type screen struct {
	session           *session.Session
	executor          *task.Executor
	isDirectoryListed bool
	list              dialog.List
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	return &screen{session: s, executor: s.TaskRunner.NewExecutor(""), list: dialog.List{Options: []dialog.Option{
		{Label: "Try the demo", Note: "six lessons, and a store list", Run: s.OpenLessons},
		{Label: "Open…", Note: "a file, a pattern or a server's address", Run: s.PromptOpenPath},
	}}}
}

// SyncState lists the recent jobs and then the working directory, once.
func (sc *screen) SyncState() tea.Cmd {
	if sc.isDirectoryListed {
		return nil
	}
	sc.isDirectoryListed = true
	return sc.session.LoadRecentOptions(func(recent []dialog.Option) tea.Cmd {
		const maxRecentCount = 5
		recent = recent[:min(len(recent), maxRecentCount)]
		// Preselect the most recent job of the working directory, which is the most likely choice.
		if index := slices.IndexFunc(recent, func(o dialog.Option) bool { return o.Note == session.RecentNote }); index >= 0 && sc.list.CursorIndex == 0 {
			sc.list.CursorIndex = len(sc.list.Options) + index
		}
		sc.list.Options = append(sc.list.Options, recent...)
		return sc.listDirectory(recent)
	})
}

func (sc *screen) listDirectory(recent []dialog.Option) tea.Cmd {
	return task.Start(sc.executor, func(task.Context) ([]picker.Entry, error) { return picker.ListDirectory(".") },
		func(entries []picker.Entry, _ error) tea.Cmd { // an unreadable directory adds no options
			if jobCount := len(slices.DeleteFunc(slices.Clone(entries), func(e picker.Entry) bool { return e.Kind != picker.JobFile })); jobCount > 1 {
				sc.list.Options = append(sc.list.Options,
					dialog.Option{Label: "This directory", Note: "its jobs, as a star", Run: func() tea.Cmd { return sc.session.OpenPath(".") }})
			}
			for _, e := range entries {
				isRecent := func(o dialog.Option) bool { return o.Label == e.Name && o.Note == session.RecentNote }
				if e.Kind < picker.Directory && !slices.ContainsFunc(recent, isRecent) {
					sc.list.Options = append(sc.list.Options,
						dialog.Option{Label: e.Name, Note: e.FormatNote(), Run: func() tea.Cmd { return sc.session.OpenPath(e.Name) }})
				}
			}
			return nil
		})
}

func (sc *screen) ListActions() []action.Action {
	return append([]action.Action{
		action.New("enter", "Open the selection", sc.list.RunSelected).WithHint("open"),
		action.New("o", "Open a source, a job, a database or a pipeline", sc.session.PromptOpenPath).WithHint("browse"),
		action.New("d", "Try the demo", sc.session.OpenLessons).WithHint("demo"),
	}, sc.list.ListActions()...)
}

func (sc *screen) GetNextActionHint() string { return "Choose with `↑` `↓`, then press `enter`." }

func (sc *screen) View(width, height int) []string {
	t, contentWidth := sc.session.Theme, min(width, 68)
	lines := []string{
		"  " + t.Render(theme.Bold, "Load files and queries into a dimension that keeps its history."),
		"",
		"  " + t.Render(theme.Muted, "v1 ━━━━━━━━━━━━━━━━┫"),
		"  " + draw.RepeatSpace(16) + t.Render(theme.Changed, "v2 ┣━━━━━━━━━━━━━━┫"),
		"  " + draw.RepeatSpace(31) + t.Render(theme.Added, "v3 ┣━━━━━━━━━━━━━━━━━━━▶"),
		"",
	}
	if height < 14 {
		lines = nil
	}
	topMargin := max((height-len(lines)-10)/3, 0)
	lines = append(lines, sc.list.View(t, contentWidth, height-len(lines)-topMargin)...)
	for i := range lines {
		lines[i] = draw.RepeatSpace((width-contentWidth)/2) + lines[i]
	}
	return append(make([]string, topMargin), lines...)
}
