package session

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/state"
	"dimly/tui/task"
)

// sourceParts is the kind of a source, and the names of its sheets or tables.
type sourceParts struct {
	kind  state.SourceKind
	names []string
}

func listSourceParts(ctx context.Context, location string) (parts sourceParts, err error) {
	if err := job.CheckSourceLocation(location); err != nil {
		return parts, err
	}
	switch parts.kind = state.DetectSourceKind(location, job.Source{}); parts.kind {
	case state.QuerySource:
		parts.names, err = etl.ListSourceTables(ctx, location)
	case state.WorkbookSource:
		parts.names, err = etl.ListSheets(ctx, location)
	}
	return parts, err
}

// startOpenTask runs work, and calls onSuccess with its result. It displays an error instead, unless the user cancelled the task.
func startOpenTask[T any](s *Session, work func(task.Context) (T, error), onSuccess func(T) tea.Cmd) tea.Cmd {
	return task.Start(s.openExecutor, work, func(result T, err error) tea.Cmd {
		switch {
		case err == nil:
			return onSuccess(result)
		case errors.Is(err, context.Canceled):
			s.ShowNotice("Cancelled.")
		default:
			s.ShowError("Cannot open it", err)
		}
		return nil
	})
}

// PromptSelector prompts for a table or query of the database at location, or for a sheet of a workbook that has several, and calls
// onSelect with it. For any other source, it calls onSelect at once with the zero Part.
func (s *Session) PromptSelector(location string, current state.SourceSelector, onSelect func(state.SourceSelector) tea.Cmd) tea.Cmd {
	location = job.ExpandVariables(location)
	return startOpenTask(s, func(ctx task.Context) (sourceParts, error) { return listSourceParts(ctx, location) },
		func(parts sourceParts) tea.Cmd {
			switch {
			case parts.kind == state.QuerySource:
				s.promptSourceTable(location, parts.names, current, onSelect)
			case len(parts.names) > 1:
				title := "Which sheet of " + state.FormatLocation(location) + "?"
				s.Dialogs.Push(dialog.NewSingleSelect(title, buildOptions(parts.names), slices.Index(parts.names, current.Sheet), func(index int) tea.Cmd {
					return onSelect(state.SourceSelector{Sheet: parts.names[index]})
				}))
			default:
				return onSelect(state.SourceSelector{})
			}
			return nil
		})
}

func buildOptions(labels []string) []dialog.Option {
	options := make([]dialog.Option, len(labels))
	for i, label := range labels {
		options[i].Label = label
	}
	return options
}

func (s *Session) promptSourceTable(location string, tables []string, current state.SourceSelector, onSelect func(state.SourceSelector) tea.Cmd) {
	options := append([]dialog.Option{{Label: "Type a query…", Note: "read-only"}}, buildOptions(tables)...)
	title := "Which table of " + state.FormatLocation(location) + "?"
	s.Dialogs.Push(dialog.NewSingleSelect(title, options, 1+slices.Index(tables, current.Table), func(index int) tea.Cmd {
		if index > 0 {
			return onSelect(state.SourceSelector{Table: tables[index-1]})
		}
		s.PromptQuery(current.Query, tables, onSelect)
		return nil
	}))
}

// PromptQuery opens an editor on query, which completes identifiers, and calls onSelect with the result.
func (s *Session) PromptQuery(query string, identifiers []string, onSelect func(state.SourceSelector) tea.Cmd) {
	s.Dialogs.Push(dialog.NewQueryEditor(query, identifiers, func(query string) tea.Cmd { return onSelect(state.SourceSelector{Query: query}) }))
}

// PromptCurrentSelector prompts for another sheet, table or query of the selected source.
func (s *Session) PromptCurrentSelector() tea.Cmd {
	return s.PromptSelector(s.File.Path, state.GetSourceSelector(s.GetSourceConfig().Options), func(part state.SourceSelector) tea.Cmd {
		if part == (state.SourceSelector{}) {
			s.ShowNotice("The workbook has only one sheet.")
		}
		s.SetSourceSelector(part)
		return nil
	})
}

// NewSourcePicker returns a picker of sources, which starts in the directory of the selected one. The caller must call Start.
func (s *Session) NewSourcePicker(title string, onSelect func(location string) tea.Cmd) *picker.Picker {
	p := picker.New(s.TaskRunner, onSelect)
	p.Title, p.Kinds, p.BaseDirectory = title, []picker.EntryKind{picker.DataFile, picker.DatabaseFile}, s.Job.Dir
	if s.File.Path != "" && !job.IsAddress(s.File.Path) {
		p.BaseDirectory = filepath.Dir(s.File.Path)
	}
	s.Dialogs.Push(p)
	return p
}

// PromptFile prompts for another source for the job, and then opens nextStep.
func (s *Session) PromptFile(title string, nextStep state.Step) tea.Cmd {
	p := s.NewSourcePicker(title, func(location string) tea.Cmd {
		switch {
		case s.IsLookupOnly && etl.IsPattern(job.ExpandVariables(location)):
			s.ShowNotice("A lookup reads one file, not a pattern. Press o to pick one.")
			return nil
		case s.IsLookupOnly:
			return s.PromptSelector(location, s.File.Selector, func(part state.SourceSelector) tea.Cmd {
				s.SelectFiles(job.ExpandVariables(location))
				s.File.Selector, s.Step = part, nextStep
				return nil
			})
		}
		return s.selectLocation(location, nextStep)
	})
	p.CurrentName = filepath.Base(s.File.Path)
	if !s.IsLookupOnly {
		p.OnMultiSelect = func(paths []string) tea.Cmd {
			s.PromptFileGrouping(paths, s.NewStepSetter(nextStep))
			return nil
		}
	}
	return p.StartListing()
}

// selectLocation selects location for the next load. It becomes the job's source only if the job could not read it otherwise:
// if it is a pattern, or a database for which the job has no query or no address.
func (s *Session) selectLocation(location string, nextStep state.Step) tea.Cmd {
	expanded, settings := job.ExpandVariables(location), s.Job.Source
	type locationKind struct{ isDatabase, isPattern bool }
	return startOpenTask(s, func(task.Context) (locationKind, error) {
		if err := job.CheckSourceLocation(expanded); err != nil {
			return locationKind{}, err
		}
		return locationKind{job.IsAddress(expanded) || etl.IsDatabase(expanded), etl.IsPattern(expanded)}, nil
	}, func(kind locationKind) tea.Cmd {
		setSource := func(part state.SourceSelector) tea.Cmd {
			s.SetJobSource(location, part)
			s.Step = nextStep
			return nil
		}
		switch {
		case kind.isPattern:
			part := state.GetSourceSelector(settings)
			if settings.IsQuery() || settings.IsClusterTable() {
				part = state.SourceSelector{}
			}
			s.SetJobSource(location, part)
			s.OpenInbox()
		case kind.isDatabase && !settings.IsQuery():
			return s.PromptSelector(location, state.SourceSelector{}, setSource)
		case kind.isDatabase && settings.Path == "":
			return setSource(state.GetSourceSelector(settings))
		default:
			s.SelectFiles(expanded)
			s.Step = nextStep
		}
		return nil
	})
}

// PromptFileGrouping selects paths and then calls next. If they have several dates, it first asks whether they are one load.
func (s *Session) PromptFileGrouping(paths []string, next func()) {
	selectOneLoad := func() {
		s.SelectFiles(paths...)
		next()
	}
	dates := state.ListFileNameDates(paths)
	if len(dates) == 1 {
		selectOneLoad()
		return
	}
	title := "Load " + fault.FormatCount(len(paths), "file")
	oneLoad := dialog.Option{Label: "As one load", Note: "at one date, which you give", OnSelect: selectOneLoad}
	if dates[0] == "" {
		s.Dialogs.Push(dialog.NewChoice(title, []string{"Some names have a date and others have none, so there cannot be one load for each date."},
			dialog.Option{Label: "Go back"}, oneLoad))
		return
	}
	text := "Their names have " + fault.FormatCount(len(dates), "date") + ", from " + dates[0] + " to " + dates[len(dates)-1] + "."
	s.Dialogs.Push(dialog.NewChoice(title, []string{text},
		dialog.Option{Label: "One load for each date", Note: "in date order", OnSelect: func() {
			s.SelectSeries(paths, paths[len(paths)-1])
			next()
		}}, oneLoad))
}
