package state

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// ReadsTable reports whether the next load is of the job's source table, and not of a file.
func (s *State) ReadsTable() bool {
	return s.Job != nil && s.Job.Source.IsClusterTable() && s.File.Path == ""
}

// SourceConfig is a file and its read options.
type SourceConfig struct {
	File    File
	Options job.Source
}

// Equal reports whether both read the same file with the same settings.
func (r SourceConfig) Equal(other SourceConfig) bool {
	return r.File == other.File && r.Options.Equal(other.Options)
}

// DetectedSheet is the sheet of File that a job without the sheet setting reads.
type DetectedSheet struct {
	File File
	Name string
}

type profileState struct {
	// Profile describes the file's columns. It is nil while profiling is in progress, and after an error.
	Profile        *etl.Profile
	ProfileErr     error
	ProfiledSource SourceConfig
	DetectedSheet  DetectedSheet
	SourceKind     SourceKind // of ProfiledSource
	IsProposing    bool       // the job is new, so each new profile updates it
	Proposal       *job.Job   // the most recent proposal
}

// GetSourceConfig returns the file to load and its read options.
func (s *State) GetSourceConfig() SourceConfig {
	options := s.Job.Source
	options.Path = ""
	switch {
	case s.IsLookupOnly && s.File.Path != s.Job.ResolveSource(): // a source of facts
		options.Format = ""
		s.File.Selector.ApplyTo(&options)
	case s.IsLookupOnly && s.File.Selector != (SourceSelector{}):
		s.File.Selector.ApplyTo(&options)
	case options.Sheet == "" && s.DetectedSheet.File == s.File:
		options.Sheet = s.DetectedSheet.Name
	}
	return SourceConfig{s.File, options}
}

// GetHeader returns the file's column names, or nil before it is profiled.
func (s *State) GetHeader() []string { return listColumnNames(s.Profile) }

func listColumnNames(p *etl.Profile) []string {
	if p == nil {
		return nil
	}
	names := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		names[i] = c.Name
	}
	return names
}

// CountMissingColumns counts the required columns whose source is neither in header nor added by steps.
func CountMissingColumns(columns []job.Column, header []string, steps []job.Step) (n int) {
	header = slices.Concat(header, listStepColumns(header, steps, false))
	for _, c := range columns {
		if index, err := source.FindColumn(header, c.ListSourceNames()...); (err != nil || index < 0) && !c.IsDerived() && !c.IsOptional {
			n++
		}
	}
	return n
}

// InvalidateFile invalidates everything that was read from the file.
func (s *State) InvalidateFile() { s.File.generation++ }

// UsesProposedLineSettings reports whether the header, comment, footer and short-row settings of a new job equal the proposed ones.
func (s *State) UsesProposedLineSettings() bool {
	return s.IsProposing && (s.Proposal == nil || copyLineSettings(s.Job.Source, s.Proposal.Source).Equal(s.Job.Source))
}

// copyLineSettings returns into, with the settings of from that etl.ProfileFile detects.
func copyLineSettings(target, from job.Source) job.Source {
	target.IsHeaderless = from.IsHeaderless
	target.CommentPrefix = from.CommentPrefix
	target.FooterRowCount = from.FooterRowCount
	target.AllowsShortRows = from.AllowsShortRows
	return target
}

// UpdateProposal updates a new job from the profile, and preserves the user's edits.
func (s *State) UpdateProposal() error {
	proposal, err := etl.ProposeJob(s.File.Path, s.Profile, nil)
	if err != nil {
		return err
	}
	applyProposal := func(j *job.Job) *job.Job {
		j = j.Clone()
		if j.Table == "" || s.Proposal != nil && j.Table == s.Proposal.Table {
			j.Table = proposal.Table
		}
		// A mapping whose key is not in the source was made for another sheet or table.
		if s.hasManualMapping && s.Proposal != nil && CountMissingColumns(j.Keys, s.GetHeader(), j.Steps) == 0 {
			updateProposedTypes(j, s.Proposal, proposal)
			j.SyncPreviousTypes()
		} else {
			j.Keys, j.Fields = slices.Clone(proposal.Keys), slices.Clone(proposal.Fields)
		}
		return j
	}
	next, isUnedited, previousSource := applyProposal(s.Job), s.Job.Path == "" && !s.HasUnsavedEdits(), job.Source{}
	if s.Proposal != nil {
		previousSource = s.Proposal.Source
	}
	if s.UsesProposedLineSettings() {
		next.Source = copyLineSettings(next.Source, proposal.Source)
	} else {
		// The stored proposal keeps the detected settings, so that the user's stay distinguishable from them.
		proposal.Source = copyLineSettings(proposal.Source, previousSource)
	}
	if next.Source.DecimalMark == "" || next.Source.DecimalMark == previousSource.DecimalMark {
		next.Source.DecimalMark = proposal.Source.DecimalMark
	}
	if next.Source.DateFormat == "" || next.Source.DateFormat == previousSource.DateFormat {
		next.Source.DateFormat = proposal.Source.DateFormat
	}
	next.Source.Format = cmp.Or(next.Source.Format, proposal.Source.Format)
	next.Source.Sheet = cmp.Or(next.Source.Sheet, proposal.Source.Sheet)
	next.Source.Table = cmp.Or(next.Source.Table, proposal.Source.Table)
	// Update the undo stack and the draft too, so that neither can restore an outdated proposal.
	for i, j := range s.undoStack {
		s.undoStack[i] = applyProposal(j)
	}
	if s.draft != nil {
		s.draft.originalJob = applyProposal(s.draft.originalJob)
	}
	if isUnedited {
		s.baselineJob = next
	}
	s.Job, s.Proposal = next, proposal
	s.ProfiledSource = s.GetSourceConfig()
	return nil
}

// updateProposedTypes gives each column of j that still has its type from oldProposal its type from newProposal.
func updateProposedTypes(j, oldProposal, newProposal *job.Job) {
	getProposedType := func(proposal *job.Job, c job.Column) value.Type {
		for _, other := range slices.Concat(proposal.Keys, proposal.Fields) {
			if other.ListSourceNames()[0] == c.ListSourceNames()[0] {
				return other.Type
			}
		}
		return c.Type
	}
	for _, columns := range [][]job.Column{j.Keys, j.Fields} {
		for i, c := range columns {
			if c.Type == getProposedType(oldProposal, c) {
				columns[i].Type = getProposedType(newProposal, c)
			}
		}
	}
}

// IsDemo reports whether the job is in a temporary demo directory.
func (s *State) IsDemo() bool { return s.DemoDirectory != "" }

// GetDisplayPath returns path relative to the demo directory, or unchanged outside a demo.
func (s *State) GetDisplayPath(path string) string {
	if s.IsDemo() {
		return MakeRelativePath(s.DemoDirectory, path)
	}
	return path
}

// MakeRelativePath returns path relative to dir if it is inside dir, and otherwise as an absolute path. It does not change an
// address, or a path that starts with a variable.
func MakeRelativePath(dir, path string) string {
	if job.IsAddress(path) || strings.HasPrefix(path, "${") {
		return path
	}
	base, _ := filepath.Abs(dir)
	full, err := filepath.Abs(path)
	if err != nil {
		return path
	}
	if rel, err := filepath.Rel(base, full); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return full
}
