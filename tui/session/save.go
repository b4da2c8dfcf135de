package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/grid"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

var errFileConflict = errors.New("another file has that name")

// SaveJob writes the job file, prompting for a path if it has none, and then calls next.
func (s *Session) SaveJob(next func() tea.Cmd) tea.Cmd {
	if s.IsDemo() || s.Job.Path == "" {
		s.PromptSaveAs(next)
		return nil
	}
	return s.writeJob(s.Job.Path, false, next)
}

// PromptSaveAs prompts for a path, saves the job there, and then calls next.
func (s *Session) PromptSaveAs(next func() tea.Cmd) {
	if s.IsDemo() {
		s.promptSaveDemo(next)
		return
	}
	defaultPath := s.Job.Table + ".yaml"
	if s.IsInStar || s.Job.IsFact() { // beside the other jobs of its star
		defaultPath = filepath.Join(s.Job.Dir, defaultPath)
	}
	prompt := dialog.NewInput("Save the job as", cmp.Or(s.Job.Path, defaultPath), func(path string) tea.Cmd {
		path = picker.ExpandPath(path)
		if picker.DetectKind(path) != picker.JobFile {
			path += ".yaml"
		}
		return s.writeJob(path, false, next)
	})
	prompt.Validate = ValidateName
	s.Dialogs.Push(prompt)
}

// ValidateName rejects an empty name.
func ValidateName(name string) error {
	if name == "" {
		return errors.New("type a name")
	}
	return nil
}

func (s *Session) writeJob(path string, replace bool, next func() tea.Cmd) tea.Cmd {
	edited, saved, knownInfo, recent := s.Job, s.Job.Clone(), s.JobFileInfo, s.RecentListPath
	file, source := s.File.Path, s.Job.Source
	// A new job names the selected file, unless its source stands for more than one file's content.
	namesFile := s.Job.Path == "" && !s.IsLookupOnly && file != "" && s.Inbox.Pattern == "" && !source.IsQuery() && !strings.Contains(source.Path, "${")
	return task.Start(s.saveExecutor, func(task.Context) (fs.FileInfo, error) {
		if namesFile {
			saved.Source.Path = state.MakeRelativePath(saved.Dir, file)
		}
		if err := saved.Validate(); err != nil {
			return nil, err
		}
		if info, err := os.Stat(path); err == nil && !replace && !isFileUnchanged(knownInfo, info) {
			return nil, errFileConflict
		}
		if err := saved.Save(path); err != nil {
			return nil, err
		}
		addRecentPath(recent, path)
		return os.Stat(path)
	}, func(info fs.FileInfo, err error) tea.Cmd {
		switch {
		case errors.Is(err, errFileConflict):
			s.confirmOverwrite(path, next)
		case err != nil:
			s.ShowError("The job was not saved", err)
		case s.Job != edited:
			s.ShowNotice("The job changed while it was being saved. Save it again.")
		default:
			s.SetSavedJob(saved, info)
			s.ShowSuccess("Saved " + path + ".")
			return runCallback(next)
		}
		return nil
	})
}

func runCallback(next func() tea.Cmd) tea.Cmd {
	if next == nil {
		return nil
	}
	return next()
}

func isFileUnchanged(knownInfo, currentInfo fs.FileInfo) bool {
	return knownInfo != nil && os.SameFile(knownInfo, currentInfo) && knownInfo.ModTime().Equal(currentInfo.ModTime()) && knownInfo.Size() == currentInfo.Size()
}

func (s *Session) confirmOverwrite(path string, next func() tea.Cmd) {
	reason := " already exists."
	if path == s.Job.Path {
		reason = " has been changed by something else since it was opened."
	}
	s.Dialogs.Push(dialog.NewChoice("Replace the file?", []string{value.SanitizeForTerminal(path) + reason},
		dialog.Option{Label: "Save under another name", OnSelect: func() { s.PromptSaveAs(next) }},
		dialog.Option{Label: "Replace it", Run: func() tea.Cmd { return s.writeJob(path, true, next) }},
	))
}

// ConfirmDiscard calls next, first prompting if there are unsaved edits. verb describes next, as in "quit".
func (s *Session) ConfirmDiscard(verb string, next func() tea.Cmd) tea.Cmd {
	if !s.HasUnsavedEdits() {
		return next()
	}
	s.Dialogs.Push(dialog.NewChoice("Unsaved edits", []string{"The job has edits that are not saved."},
		dialog.Option{Label: "Save, then " + verb, Run: func() tea.Cmd { return s.SaveJob(next) }},
		dialog.Option{Label: "Discard them and " + verb, Run: next},
		dialog.Option{Label: "Keep working"},
	))
	return nil
}

// PromptExport prompts for a path, with name as the default, and calls write to produce that file.
func (s *Session) PromptExport(name string, write grid.ExportFunc) {
	prompt := dialog.NewInput("Write the rows to", name, func(path string) tea.Cmd { return s.writeExport(picker.ExpandPath(path), false, write) })
	prompt.Paragraphs, prompt.Validate = []string{"A name that ends in .json gives JSON, and any other gives CSV."}, ValidateName
	s.Dialogs.Push(prompt)
}

func (s *Session) writeExport(path string, replace bool, write grid.ExportFunc) tea.Cmd {
	j, sources := s.Job, s.File.ListPaths()
	return task.Start(s.TaskRunner.NewExecutor("Writing "+value.SanitizeForTerminal(path)), func(ctx task.Context) (w *export.Writer, err error) {
		if err := etl.CheckOutput(ctx, path, j, sources); err != nil {
			return nil, err
		}
		if _, err := os.Lstat(path); err == nil && !replace {
			return nil, fs.ErrExist
		}
		err = etl.WriteOutput(ctx, path, j, sources, func(out io.Writer) (err error) {
			w, err = write(ctx, out, export.DetectFormat(path))
			return err
		})
		return w, err
	}, func(w *export.Writer, err error) tea.Cmd {
		switch {
		case errors.Is(err, context.Canceled):
			s.ShowNotice("Cancelled: nothing was written.")
		case errors.Is(err, fs.ErrExist):
			s.Dialogs.Push(dialog.NewChoice("Replace the file?", []string{value.SanitizeForTerminal(path) + " already exists."},
				dialog.Option{Label: "Write under another name", OnSelect: func() { s.PromptExport(path, write) }},
				dialog.Option{Label: "Replace it", Run: func() tea.Cmd { return s.writeExport(path, true, write) }}))
		case err != nil:
			s.ShowError("Nothing was written", err)
		case w.FormatEscapeNote() != "":
			s.Dialogs.Push(dialog.NewChoice("Wrote "+fault.FormatCount(w.RowCount(), "row")+" to "+path, []string{w.FormatEscapeNote()}, dialog.Option{Label: "Continue"}))
		default:
			s.ShowSuccess("Wrote " + fault.FormatCount(w.RowCount(), "row") + " to " + path + ".")
		}
		return nil
	})
}
