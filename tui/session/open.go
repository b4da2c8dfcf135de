package session

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source/inbox"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

// inspectedPath is the content of a location: a job, a database, a pipeline or a pattern. It is zero for a data file.
type inspectedPath struct {
	job           *job.Job
	fileInfo      fs.FileInfo
	isDirectory   bool
	isDatabase    bool
	loadedTables  []string // the dimensions, and then the fact tables
	sourceTables  []string
	pipelineSteps []etl.PipelineStep
	matchingFiles []etl.InboxFile
}

func inspectPath(ctx context.Context, path string) (o inspectedPath, err error) {
	if err := job.CheckSourceLocation(path); err != nil {
		return o, err
	}
	info, err := os.Stat(path)
	switch {
	case job.IsAddress(path):
		o.isDatabase = true
		o.sourceTables, err = etl.ListSourceTables(ctx, path)
	case etl.IsPattern(path):
		var paths []string
		paths, err = inbox.ListMatches(path)
		for _, match := range paths {
			date, _ := etl.ParseFileNameDate(match)
			o.matchingFiles = append(o.matchingFiles, etl.InboxFile{Path: match, Date: date, Status: etl.NewFile})
		}
	case errors.Is(err, fs.ErrNotExist):
		err = fault.New(fault.Usage, "there is no such file").WithLocation(path, 0)
	case err != nil:
	case info.IsDir():
		o.isDirectory = true
	case !info.Mode().IsRegular():
		err = fault.New(fault.Usage, "this is not a file").WithLocation(path, 0).WithHint("Pick a data file, a job or a database.")
	case picker.DetectKind(path) == picker.JobFile:
		o.fileInfo = info
		o.job, err = job.Read(path)
	case etl.IsPipeline(path):
		o.pipelineSteps, err = etl.ListPipelineSteps(path)
	case etl.IsDatabase(path):
		o.isDatabase = true
		if o.loadedTables, err = listLoadedTables(path); err == nil {
			o.sourceTables, err = etl.ListSourceTables(ctx, path)
		}
	}
	return o, err
}

func listLoadedTables(database string) ([]string, error) {
	dimensions, err := etl.ListTables(database)
	if err != nil {
		return nil, err
	}
	facts, err := etl.ListFactTables(database)
	return append(dimensions, facts...), err
}

// OpenPath opens a source, a job, a directory, a database or a pipeline, replacing the current project. location may have environment variables.
func (s *Session) OpenPath(location string) tea.Cmd {
	recent, path := s.RecentListPath, job.ExpandVariables(location)
	inspect := func(ctx task.Context) (inspectedPath, error) {
		o, err := inspectPath(ctx, path)
		if err == nil && (o.job != nil || o.isDirectory || len(o.loadedTables) > 0) {
			addRecentPath(recent, path)
		}
		return o, err
	}
	return startOpenTask(s, inspect, func(o inspectedPath) tea.Cmd {
		switch {
		case o.job != nil:
			cmd := s.openJob(o.job, state.SourceStep)
			s.JobFileInfo = o.fileInfo
			if s.Inbox.Pattern != "" {
				s.OpenInbox()
			}
			return cmd
		case o.isDirectory || len(o.loadedTables) > 1:
			cmd := s.closeJob()
			s.OpenStar(path)
			return cmd
		case o.isDatabase:
			return s.promptDatabaseContent(location, o)
		case o.pipelineSteps != nil:
			return s.promptPipelineStep(path, o.pipelineSteps)
		}
		cmd := s.openNewJob(location, state.SourceSelector{})
		s.SelectPendingFiles(o.matchingFiles)
		return cmd
	})
}

// openNewJob opens a job that is proposed from part of location.
func (s *Session) openNewJob(location string, part state.SourceSelector) tea.Cmd {
	j := job.New()
	j.Source.Path = location
	part.ApplyTo(&j.Source)
	cmd := s.openJob(j, state.SourceStep)
	s.IsProposing = true
	return cmd
}

// PromptOpenPath prompts for a location or several files, and opens them.
func (s *Session) PromptOpenPath() tea.Cmd {
	p := picker.New(s.TaskRunner, s.OpenPath)
	p.Title, p.Kinds = "Open a source, a job, a database or a pipeline", []picker.EntryKind{picker.JobFile, picker.DataFile, picker.DatabaseFile, picker.PipelineFile}
	p.DirectoryNote = "this directory's jobs, as a star"
	p.OnMultiSelect = func(paths []string) tea.Cmd {
		cmd := s.openNewJob(paths[len(paths)-1], state.SourceSelector{})
		s.PromptFileGrouping(paths, s.NewStepSetter(state.SourceStep))
		return cmd
	}
	s.Dialogs.Push(p)
	return p.StartListing()
}

// closeJob returns to the start screen.
func (s *Session) closeJob() tea.Cmd {
	s.profileExecutor.Abort()
	s.inboxExecutor.Abort()
	s.CloseDimension()
	release := s.SetPlan(nil)
	s.ResetProject(nil, state.StartStep)
	return release
}

func (s *Session) openJob(j *job.Job, step state.Step) tea.Cmd {
	release := s.closeJob()
	s.ResetProject(j, step)
	return release
}

// promptDatabaseContent opens the only loaded table of a database, or one of its other tables as a source.
func (s *Session) promptDatabaseContent(location string, o inspectedPath) tea.Cmd {
	database := job.ExpandVariables(location)
	promptSource := func() {
		s.promptSourceTable(database, o.sourceTables, state.SourceSelector{}, func(part state.SourceSelector) tea.Cmd { return s.openNewJob(location, part) })
	}
	otherTables := slices.DeleteFunc(slices.Clone(o.sourceTables), func(name string) bool { return slices.Contains(o.loadedTables, name) })
	switch {
	case len(o.loadedTables) == 0:
		promptSource()
		return nil
	case len(o.loadedTables) == 1 && len(otherTables) == 0:
		return s.openDimension(database, o.loadedTables[0])
	}
	choice := dialog.NewChoice("Which dimension?", nil)
	for _, table := range o.loadedTables {
		choice.Options = append(choice.Options, dialog.Option{Label: table, Note: "its versions", Run: func() tea.Cmd { return s.openDimension(database, table) }})
	}
	if len(otherTables) > 0 {
		choice.Options = append(choice.Options, dialog.Option{Label: "A new one…", Note: "from a table or a query of this database", OnSelect: promptSource})
	}
	s.Dialogs.Push(choice)
	return nil
}

func (s *Session) openDimension(database, table string) tea.Cmd {
	return startOpenTask(s, func(task.Context) (*job.Job, error) { return etl.ReadStoredJob(database, table) },
		func(j *job.Job) tea.Cmd {
			j.Path = "" // the job file, if any, may have changed since that load
			return s.openJob(j, state.VersionsStep)
		})
}

// storedJobs describes the dimensions that already exist in a new job's database.
type storedJobs struct {
	jobs            []*job.Job // those that are compatible with the file
	unusedTableName string
}

func findStoredJobs(proposal *job.Job, header []string) (storedJobs, error) {
	database := proposal.ResolvePath(proposal.Database)
	if !etl.IsDatabase(database) {
		return storedJobs{}, nil
	}
	tables, err := listLoadedTables(database)
	found := storedJobs{unusedTableName: proposal.Table}
	isTaken := func(table string) bool { return strings.EqualFold(table, found.unusedTableName) }
	for n := 2; slices.ContainsFunc(tables, isTaken); n++ {
		found.unusedTableName = proposal.Table + "_" + strconv.Itoa(n)
	}
	for _, table := range tables {
		j, err := etl.ReadStoredJob(database, table)
		if err == nil && (strings.EqualFold(table, proposal.Table) || isCompatibleJob(j, header)) {
			found.jobs = append(found.jobs, j)
		}
	}
	return found, err
}

// isCompatibleJob tolerates fewer than half of the fields being renamed or missing, which Preview prompts about.
func isCompatibleJob(j *job.Job, header []string) bool {
	requiredCount := state.CountMissingColumns(j.Fields, nil, j.Steps)
	return state.CountMissingColumns(j.Keys, header, j.Steps) == 0 && state.CountMissingColumns(j.Fields, header, j.Steps)*2 < max(requiredCount, 1)
}

// promptStoredJob offers to load a file that was opened without a job into an existing dimension.
func (s *Session) promptStoredJob() tea.Cmd {
	proposal, header, file := s.Job, s.GetHeader(), s.File
	return task.Start(s.openExecutor, func(task.Context) (storedJobs, error) { return findStoredJobs(proposal, header) },
		func(found storedJobs, err error) tea.Cmd {
			if err != nil || len(found.jobs) == 0 || s.File.Path != file.Path { // Preview reports an unreadable database
				return nil
			}
			choice := dialog.NewChoice("Loaded before", []string{
				value.SanitizeForTerminal(proposal.Database) + " already holds a table that " + file.FormatName() + " could be for.",
			})
			for _, j := range found.jobs {
				open := func() tea.Cmd { return s.openStoredJob(j) }
				choice.Options = append(choice.Options, dialog.Option{Label: "Load into " + j.Table, Note: "with the job of its last load", Run: open})
			}
			choice.OnCancel = func() {
				if found.unusedTableName != s.Job.Table {
					s.EditJob(func(j *job.Job) { j.Table = found.unusedTableName })
				}
			}
			choice.Options = append(choice.Options, dialog.Option{Label: "Start a new table, " + found.unusedTableName, OnSelect: choice.OnCancel})
			s.Dialogs.Push(choice)
			return nil
		})
}

// openStoredJob replaces a new job by stored, and previews the same selection with it.
func (s *Session) openStoredJob(stored *job.Job) tea.Cmd {
	source, paths, series := s.Job.Source, s.File.ListPaths(), s.Series
	stored.Path = ""
	if source.IsQuery() || stored.Source.IsQuery() || s.Inbox.Pattern != "" {
		stored.Source.Path = state.MakeRelativePath(stored.Dir, source.Path)
		state.GetSourceSelector(source).ApplyTo(&stored.Source)
	}
	if source.IsChangeFeed() || stored.Source.IsChangeFeed() { // a feed is never read unless the format names it
		stored.Source.Path = state.MakeRelativePath(stored.Dir, source.Path)
		stored.Source.Format, stored.Source.Table = source.Format, source.Table
	}
	stored.Source.Sheet = cmp.Or(source.Sheet, stored.Source.Sheet)
	cmd := s.openJob(stored, state.PreviewStep)
	if etl.IsPattern(job.ExpandVariables(source.Path)) {
		s.OpenInbox()
		return cmd
	}
	s.SelectFiles(paths...)
	s.Series = series
	return cmd
}
