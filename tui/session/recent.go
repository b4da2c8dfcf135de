package session

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/natefinch/atomic"

	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

const maxRecentPathCount = 10

// RecentNote is the complete note of a recent job in the working directory.
const RecentNote = "recent"

// readRecentPaths returns the paths in the file list that still exist, most recent first.
func readRecentPaths(list string) []string {
	text, _ := os.ReadFile(list) // the file does not exist on the first run
	return slices.DeleteFunc(strings.Split(string(text), "\n"), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil
	})
}

// addRecentPath moves path to the top of the file list. Errors are ignored, because the list is not essential.
func addRecentPath(list, path string) {
	path, err := filepath.Abs(path)
	if list == "" || err != nil || os.MkdirAll(filepath.Dir(list), 0o700) != nil {
		return
	}
	paths := append([]string{path}, slices.DeleteFunc(readRecentPaths(list), func(other string) bool { return other == path })...)
	_ = atomic.WriteFile(list, strings.NewReader(strings.Join(paths[:min(len(paths), maxRecentPathCount)], "\n")+"\n"))
}

// AddRecentDatabase adds the database to the recent list if the job has no file, because it is then the only way to reopen the job.
func (s *Session) AddRecentDatabase() tea.Cmd {
	if s.Job.Path != "" || s.IsDemo() {
		return nil
	}
	list, database := s.RecentListPath, s.Job.ResolvePath(s.Job.Database)
	return task.Start(s.TaskRunner.NewExecutor(""), func(task.Context) (struct{}, error) {
		addRecentPath(list, database)
		return struct{}{}, nil
	}, func(struct{}, error) tea.Cmd { return nil })
}

// LoadRecentOptions calls onLoad with one option for each recent job or database.
func (s *Session) LoadRecentOptions(onLoad func([]dialog.Option) tea.Cmd) tea.Cmd {
	list := s.RecentListPath
	return task.Start(s.TaskRunner.NewExecutor(""), func(task.Context) (options []dialog.Option, _ error) {
		for _, path := range readRecentPaths(list) {
			name := state.MakeRelativePath(".", path)
			options = append(options, dialog.Option{Label: filepath.Base(name), Note: RecentNote, Run: func() tea.Cmd { return s.OpenPath(name) }})
			if dir := filepath.Dir(name); dir != "." {
				options[len(options)-1].Note += ", in " + picker.AbbreviatePath(dir)
			}
		}
		return options, nil
	}, func(options []dialog.Option, _ error) tea.Cmd { return onLoad(options) })
}

// PromptRecentPath prompts for a recent job or database, and opens it.
func (s *Session) PromptRecentPath() tea.Cmd {
	return s.LoadRecentOptions(func(options []dialog.Option) tea.Cmd {
		if len(options) == 0 {
			s.ShowNotice("No job has been opened or saved yet.")
		} else {
			s.Dialogs.Push(dialog.NewChoice("Recent jobs", nil, options...))
		}
		return nil
	})
}
