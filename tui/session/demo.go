package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

// DemoView is the initial state of the workbench in a demo directory.
type DemoView struct {
	Job      *job.Job
	FilePath string // overrides the job's source, if set
	Step     state.Step
	FocusKey []value.Value
}

// demoWorkspace is a temporary demo directory. The task runner closes it on exit, which removes it.
type demoWorkspace struct {
	DemoView
	directory string
}

func (d *demoWorkspace) Close() error { return os.RemoveAll(d.directory) }

// OpenLessons opens the lessons screen, and the demo job behind it.
func (s *Session) OpenLessons() tea.Cmd {
	s.OpenAuxiliaryScreen(state.LessonsStep)
	return s.OpenDemo()
}

// OpenDemo opens the sample's store job. If the lessons screen is open, it stays open.
func (s *Session) OpenDemo() tea.Cmd {
	return s.OpenDemoView(func(_ context.Context, dir string) (DemoView, error) {
		j, err := job.Read(filepath.Join(dir, sample.StoresJobFile))
		return DemoView{Job: j, Step: state.SourceStep}, err
	}, func(from state.Step) {
		if from == state.LessonsStep {
			s.OpenAuxiliaryScreen(state.LessonsStep)
		}
	})
}

// OpenDemoView extracts the sample into a temporary directory, and opens the view that setup returns for it. It then calls
// onOpen with the previous step.
func (s *Session) OpenDemoView(setup func(ctx context.Context, dir string) (DemoView, error), onOpen func(from state.Step)) tea.Cmd {
	return task.Start(s.openExecutor, func(ctx task.Context) (*demoWorkspace, error) {
		demo := &demoWorkspace{}
		var err error
		if demo.directory, err = sample.ExtractToTempDirectory(); err != nil {
			return nil, err
		}
		if demo.DemoView, err = setup(ctx, demo.directory); err != nil {
			return nil, errors.Join(err, demo.Close())
		}
		return demo, nil
	}, func(demo *demoWorkspace, err error) tea.Cmd {
		if err != nil {
			s.ShowError("Cannot start the demo", err)
			return nil
		}
		previousStep := s.Step
		cmd := s.openJob(demo.Job, demo.Step)
		s.DemoDirectory, s.FocusKey = demo.directory, demo.FocusKey
		s.SelectFiles(cmp.Or(demo.FilePath, s.File.Path))
		onOpen(previousStep)
		return cmd
	})
}

// promptSaveDemo copies the demo directory and the edited job to a new directory, and continues the session there.
func (s *Session) promptSaveDemo(next func() tea.Cmd) {
	prompt := dialog.NewInput("Keep the demo in a new directory", "dimly-demo", func(dir string) tea.Cmd {
		dir = picker.ExpandPath(dir)
		saved, demoDir := s.Job.Clone(), s.DemoDirectory
		return task.Start(s.saveExecutor, func(task.Context) (fs.FileInfo, error) { return copyDemo(demoDir, dir, saved) },
			func(info fs.FileInfo, err error) tea.Cmd {
				if err != nil {
					s.ShowError("The demo was not saved", err)
					return nil
				}
				s.SetSavedJob(saved, info)
				s.RebaseSelectedPath(demoDir, dir)
				s.DemoDirectory, s.IsInStar = "", false
				s.ShowSuccess("Saved the job, its files and the database in " + dir + ".")
				return runCallback(next)
			})
	})
	prompt.Paragraphs, prompt.Validate = []string{"The job, the sample files and the database go there together."}, ValidateName
	s.Dialogs.Push(prompt)
}

func copyDemo(demoDir, dir string, j *job.Job) (fs.FileInfo, error) {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return nil, fault.New(fault.Usage, "this directory is not empty").WithLocation(dir, 0).WithHint("Save again, under a new name.")
	}
	if err := j.Validate(); err != nil {
		return nil, err
	}
	if err := os.CopyFS(dir, os.DirFS(demoDir)); err != nil {
		return nil, err
	}
	j.Dir, j.Path = dir, filepath.Join(dir, filepath.Base(cmp.Or(j.Path, j.Table+".yaml")))
	if err := j.Save(j.Path); err != nil {
		return nil, err
	}
	return os.Stat(j.Path)
}
