package session

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

// getStarLocation returns the star that the job was opened from, or else its directory, or its database if it has no file.
func (s *Session) getStarLocation() string {
	switch {
	case s.IsInStar:
		return s.Star.Location
	case s.Job.Path == "" && !s.IsProposing && s.Proposal == nil && s.ImportResult == nil:
		return s.Job.ResolveDatabase()
	}
	return cmp.Or(s.Job.Dir, ".")
}

// ShowStar opens the diagram of the open job's tables. It first offers to save the job, because a diagram reads the job files.
func (s *Session) ShowStar() tea.Cmd {
	open := func() tea.Cmd { //nolint:unparam // it is also a dialog's callback
		s.OpenStar(s.getStarLocation())
		return nil
	}
	isUnsaved := s.HasUnsavedEdits() || s.Job.Path == "" && s.Proposal != nil
	if !isUnsaved || s.IsDemo() {
		return open()
	}
	s.Dialogs.Push(dialog.NewChoice("Save the job first?", []string{"The star shows and runs the jobs as they are saved."},
		dialog.Option{Label: "Save it", Run: func() tea.Cmd { return s.SaveJob(open) }}, dialog.Option{Label: "Not now", Note: "it stays open", Run: open}))
	return nil
}

// IsTableOpen reports whether the open job is that of table.
func (s *Session) IsTableOpen(table etl.ProjectTable) bool {
	if s.Job == nil || table.Job == nil {
		return false
	}
	if table.JobPath != "" {
		return s.Job.Path != "" && state.MakeRelativePath(".", s.Job.Path) == state.MakeRelativePath(".", table.JobPath)
	}
	return s.Job.Table == table.Name && state.MakeRelativePath(".", s.Job.ResolveDatabase()) == state.MakeRelativePath(".", table.Database)
}

// openStarJob is openJob for a table of Star, which may be the demo's.
func (s *Session) openStarJob(j *job.Job, step state.Step) tea.Cmd {
	cmd := s.openJob(j, step)
	if s.IsInStar = true; s.Star.IsDemo {
		s.DemoDirectory = s.Star.Location
	}
	return cmd
}

// OpenTable opens a table of Star. If auxiliaryStep is not "", it then opens that screen, where sql replaces the SQL pane's query.
func (s *Session) OpenTable(table etl.ProjectTable, auxiliaryStep state.Step, sql string) tea.Cmd {
	finish := func() {
		if s.RequestedSQL = sql; auxiliaryStep != "" {
			s.OpenAuxiliaryScreen(auxiliaryStep)
		}
	}
	if s.IsTableOpen(table) && s.HasUnsavedEdits() {
		s.CloseAuxiliaryScreen()
		finish()
		return nil
	}
	inspect := func(ctx task.Context) (inspectedPath, error) {
		if table.JobPath != "" {
			return inspectPath(ctx, table.JobPath)
		}
		stored := table.Job.Clone()
		stored.Path = ""
		return inspectedPath{job: stored}, nil
	}
	return s.ConfirmDiscard("open "+table.Name, func() tea.Cmd {
		return startOpenTask(s, inspect, func(o inspectedPath) tea.Cmd {
			step := state.SourceStep
			if table.LastLoad != nil || table.JobPath == "" {
				step = state.VersionsStep
			}
			cmd := s.openStarJob(o.job, step)
			if s.JobFileInfo = o.fileInfo; s.Inbox.Pattern != "" && len(table.PendingFiles) > 0 && auxiliaryStep == "" {
				s.OpenInbox()
			}
			finish()
			return cmd
		})
	})
}

// PromptNewTable prompts for a source, and proposes a job of kind for it. newJob has the directory and the database.
func (s *Session) PromptNewTable(newJob *job.Job, kind job.Kind) tea.Cmd {
	p := picker.New(s.TaskRunner, func(location string) tea.Cmd {
		inspect := func(ctx task.Context) (inspectedPath, error) { return inspectPath(ctx, job.ExpandVariables(location)) }
		return startOpenTask(s, inspect, func(o inspectedPath) tea.Cmd {
			open := func(selector state.SourceSelector) tea.Cmd {
				newJob.Source.Path = state.MakeRelativePath(newJob.Dir, location)
				selector.ApplyTo(&newJob.Source)
				cmd := s.openStarJob(newJob, state.SourceStep)
				if s.IsProposing = true; kind == job.FactKind {
					s.FactRequest = &state.FactRequest{}
				}
				s.SelectPendingFiles(o.matchingFiles)
				return cmd
			}
			if o.isDatabase {
				return s.PromptSelector(location, state.SourceSelector{}, open)
			}
			return open(state.SourceSelector{})
		})
	})
	p.Title, p.Kinds, p.BaseDirectory = "The source of the new "+string(kind)+" table", []picker.EntryKind{picker.DataFile, picker.DatabaseFile}, newJob.Dir
	s.Dialogs.Push(p)
	return p.StartListing()
}

// NewKindAction returns the action that proposes a new dimension job again as a fact job, or the reverse.
func (s *Session) NewKindAction() action.Action {
	toggle := action.NewImmediate("F", "Load the source as a fact table, or as a dimension again", func() { s.FactRequest = &state.FactRequest{} }).WithHint("as facts")
	if s.Job.IsFact() {
		toggle.Run, toggle.Hint = action.WrapFunc(func() { s.SetJobKind(s.Proposal, nil) }), "as a dimension"
	}
	return toggle.DisableIf(!s.IsProposing, "Only a new job can change its kind. Press * and then F to add a fact table.").
		DisableIf(s.Proposal == nil || s.Profile == nil, "The source has to be read first.")
}

// syncFactRequest proposes the fact job that FactRequest asks for, when the source's first rows have been profiled.
func (s *Session) syncFactRequest() tea.Cmd {
	if s.FactRequest == nil || s.Proposal == nil || s.Profile == nil {
		return nil
	}
	request, file, profile, jobPath := s.FactRequest, s.File, s.Profile, filepath.Join(s.Job.Dir, "job.yaml")
	s.FactRequest = nil
	return task.StartAndApply(s.openExecutor, func(ctx task.Context) (*etl.FactProposal, error) {
		proposal, err := etl.ProposeFactJob(ctx, file.Path, profile, nil, jobPath)
		if err != nil {
			return nil, err
		}
		if found, err := findStoredJobs(proposal.Job, nil); err == nil { // Preview reports an unreadable database
			proposal.Job.Table = cmp.Or(found.unusedTableName, proposal.Job.Table)
		}
		return proposal, nil
	},
		func(proposal *etl.FactProposal, err error) {
			if err != nil {
				s.ShowError("Cannot propose a fact table", err)
				return
			}
			if s.File.Path != file.Path || !s.IsProposing {
				return
			}
			s.SetJobKind(proposal.Job, request.EditJob)
			s.Step = cmp.Or(request.Step, s.Step)
			s.ShowSuccess("This is now a fact job with " + fault.FormatCount(len(s.Job.Links), "link") + ". Step " + s.GetStepKey(state.LinksStep) + " edits its links.")
		})
}

// OpenLookupAsFacts opens a new fact job for the file of a lookup, linked to the open dimension. keyColumns maps a key of the
// dimension to the file's column, if their names differ, and dateColumn may be "".
func (s *Session) OpenLookupAsFacts(keyColumns map[string]string, dateColumn string) tea.Cmd {
	dimension, facts := s.Job, job.New()
	facts.Dir, facts.Database, facts.Source.Path = dimension.Dir, dimension.Database, s.MakeJobRelativePath(s.File.Path)
	state.GetSourceSelector(s.GetSourceConfig().Options).ApplyTo(&facts.Source)
	adjust := func(j *job.Job) {
		findField := func(sourceName string) string {
			mapped := slices.Concat(j.Keys, j.Fields)
			if index := state.FindSourceColumn(mapped, sourceName); index >= 0 {
				return mapped[index].Name
			}
			return sourceName
		}
		link := job.Link{Column: strings.TrimPrefix(dimension.Table, "dim_") + "_sk", JobPath: filepath.Base(dimension.Path), MissPolicy: job.UnknownOnMiss}
		for _, key := range dimension.Keys {
			link.Matches = append(link.Matches, job.Match{Field: findField(cmp.Or(keyColumns[key.Name], key.Name)), DimensionKey: key.Name})
		}
		j.Links = slices.Insert(slices.DeleteFunc(j.Links, func(other job.Link) bool { return other.JobPath == link.JobPath }), 0, link)
		if j.Database = dimension.Database; dateColumn != "" {
			j.EventDate = findField(dateColumn)
		}
	}
	return s.ConfirmDiscard("start the fact job", func() tea.Cmd {
		demoDirectory := s.DemoDirectory
		cmd := s.openJob(facts, state.SourceStep)
		s.IsProposing, s.FactRequest, s.DemoDirectory = true, &state.FactRequest{EditJob: adjust, Step: state.LinksStep}, demoDirectory
		return cmd
	})
}
