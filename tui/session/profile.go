package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/state"
	"dimly/tui/task"
)

// sampleRowCount rows are profiled first, to propose a job quickly. The whole file is then profiled in the background.
const sampleRowCount = 5000

// GetMissingColumnsHint returns a hint that points to Preview if mapped columns are missing from the file, and otherwise "".
func (s *Session) GetMissingColumnsHint() string {
	n := state.CountMissingColumns(slices.Concat(s.Job.Keys, s.Job.Fields), s.GetHeader(), s.Job.Steps)
	if n == 0 || s.Profile == nil || s.IsLookupOnly {
		return ""
	}
	return "The file lacks " + fault.FormatCount(n, "mapped column") + ". Press `" + s.GetStepKey(state.PreviewStep) + "` to say if renamed or removed."
}

// IsInferringTypes reports whether the types of a new job, or of a step's new column, may still change as more rows are read.
func (s *Session) IsInferringTypes() bool {
	return s.IsProposing && s.profileExecutor.IsBusy() || s.HasPendingColumns() && s.Previewer.IsBusy()
}

// HasSampledTypes reports whether a new job's types are inferred from a sample because the full profile was cancelled.
func (s *Session) HasSampledTypes() bool {
	return s.IsProposing && !s.profileExecutor.IsBusy() && s.ProfileErr == nil && s.Profile != nil && s.Profile.IsPartial
}

func (s *Session) syncProfile() tea.Cmd {
	if s.Job == nil || s.ReadsTable() || s.GetSourceConfig().Equal(s.ProfiledSource) {
		return nil
	}
	s.ProfiledSource, s.Profile, s.ProfileErr = s.GetSourceConfig(), nil, nil
	if s.NeedsSource() {
		s.profileExecutor.Abort()
		return nil
	}
	config := s.ProfiledSource
	detectKind := func(task.Context) (state.SourceKind, error) {
		return state.DetectSourceKind(config.File.Path, config.Options), nil
	}
	return tea.Batch(task.StartAndApply(s.sourceKindExecutor, detectKind, func(kind state.SourceKind, _ error) { s.SourceKind = kind }),
		s.startProfile(config, sampleRowCount))
}

// ProfileWholeFile profiles every row of the file.
func (s *Session) ProfileWholeFile() tea.Cmd { return s.startProfile(s.ProfiledSource, 0) }

func (s *Session) startProfile(r state.SourceConfig, maxRows int) tea.Cmd {
	profileFile := etl.ProfileAsConfigured
	if s.UsesProposedLineSettings() {
		profileFile = etl.ProfileFile
	}
	return task.Start(s.profileExecutor, func(ctx task.Context) (*etl.Profile, error) {
		return profileFile(ctx, r.File.Path, r.Options, maxRows)
	}, func(p *etl.Profile, err error) tea.Cmd {
		if errors.Is(err, context.Canceled) && s.Profile != nil {
			return nil
		}
		s.ProfileErr = err
		if located, ok := errors.AsType[*fault.Error](err); ok && located.Setting == "sheet" && r.Options.Sheet == "" {
			return s.resolveSheet()
		} else if err != nil {
			return nil
		}
		s.Profile = p
		if !s.IsProposing {
			return nil
		}
		if s.ProfileErr = p.CheckHeader(); s.ProfileErr != nil {
			s.PromptHeader()
			return nil
		}
		isFirst := s.Proposal == nil
		if s.ProfileErr = s.UpdateProposal(); s.ProfileErr != nil {
			return nil
		}
		var offer, fullProfile tea.Cmd
		if isFirst {
			offer = s.promptStoredJob()
		}
		if p.IsPartial && maxRows > 0 { // a later row may contain a value, such as 007, that the proposed type would corrupt
			fullProfile = s.startProfile(r, 0)
		}
		return tea.Batch(offer, fullProfile)
	})
}

// resolveSheet handles a workbook with several candidate sheets. A new job prompts for one. Any other shows the one that its load
// would read, which has the job's columns.
func (s *Session) resolveSheet() tea.Cmd {
	if s.IsProposing || s.IsLookupOnly {
		return s.PromptCurrentSelector()
	}
	j, file := s.Job, s.File
	return task.StartAndApply(s.profileExecutor, func(ctx task.Context) (string, error) { return etl.DetectSheet(ctx, j, file.Path) },
		func(sheet string, err error) {
			if err == nil && s.File == file {
				s.DetectedSheet = state.DetectedSheet{File: file, Name: sheet}
			}
		})
}

// PromptHeader asks whether the first row is the header, for a Profile with IsHeaderUncertain.
func (s *Session) PromptHeader() {
	line := s.Profile.ReadOptions.HeaderRow
	firstRow := draw.TruncateRight(value.SanitizeForTerminal(strings.Join(s.GetHeader(), ", ")), draw.WideLayoutWidth)
	choice := dialog.NewChoice("Is the first row the header?", []string{"It looks like the rows below it: " + firstRow},
		s.NewEditOption("No, it is data", "the columns are numbered", func(j *job.Job) { j.Source.IsHeaderless = true }),
		s.NewEditOption("Yes, it names the columns", "it is not loaded", func(j *job.Job) { j.Source.HeaderRow = line }),
	)
	choice.IsDocked = true
	s.Dialogs.Push(choice)
}
