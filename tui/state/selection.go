package state

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// File is the selected source of one load. Selecting the same path again gives an unequal File, because its content may have changed.
type File struct {
	Path       string         // a file or a database's address, and never a pattern. Of several files, it is the last
	Selector   SourceSelector // of a lookup's facts, for which the job's does not apply
	allPaths   *[]string      // nil unless there are several files; a pointer keeps File comparable
	generation int
}

// SourceSelector selects the rows of a workbook, a database or a change feed.
type SourceSelector struct{ Sheet, Table, Query string }

// GetSourceSelector returns the Sheet, Table and Query of settings.
func GetSourceSelector(settings job.Source) SourceSelector {
	return SourceSelector{settings.Sheet, settings.Table, settings.Query}
}

// ApplyTo sets the Sheet, Table and Query of settings.
func (p SourceSelector) ApplyTo(settings *job.Source) {
	settings.Sheet, settings.Table, settings.Query = p.Sheet, p.Table, p.Query
}

// ListPaths returns the locations that the load reads. It is empty if none is selected.
func (f File) ListPaths() []string {
	switch {
	case f.allPaths != nil:
		return slices.Clone(*f.allPaths)
	case f.Path == "":
		return nil
	}
	return []string{f.Path}
}

// FormatName returns the sanitized base name of the file, or the count of several.
func (f File) FormatName() string {
	switch {
	case f.allPaths != nil:
		return fault.FormatCount(len(*f.allPaths), "file")
	case f.Path == "":
		return "the source table"
	}
	return FormatLocation(f.Path)
}

// FormatLocation returns the sanitized base name of a path, or the host and database of an address without a password.
func FormatLocation(location string) string {
	if !job.IsAddress(location) {
		return value.SanitizeForTerminal(filepath.Base(location))
	}
	if job.CheckSourceAddress(location) != nil {
		return "the database"
	}
	_, rest, _ := strings.Cut(location, "://")
	rest, _, _ = strings.Cut(rest, "?")
	return value.SanitizeForTerminal(rest[strings.LastIndex(rest, "@")+1:])
}

// ListFileNameDates returns the distinct dates in the names of paths, in order. It includes "" if a name has none.
func ListFileNameDates(paths []string) []string {
	dates := make([]string, len(paths))
	for i, path := range paths {
		if !job.IsAddress(path) {
			dates[i], _ = etl.ParseFileNameDate(path)
		}
	}
	slices.Sort(dates)
	return slices.Compact(dates)
}

// Series is a selection of files that gives one load for each date in their names.
type Series struct {
	Paths []string // nil for the new and changed files of the job's pattern
	// IsDateOpen is true while Preview and Load apply to one of the dates, which is then State.File.
	IsDateOpen bool
}

// IsListingDates reports whether Preview and Load apply to all dates of Series.
func (s *State) IsListingDates() bool { return s.Series != nil && !s.Series.IsDateOpen }

// SelectFiles makes paths the next load, and resets the load date.
func (s *State) SelectFiles(paths ...string) {
	previousPath := s.File.Path
	s.File, s.Series, s.enteredLoadDate, s.fileNameDate = File{generation: s.File.generation + 1}, nil, nil, ""
	if len(paths) > 0 {
		s.File.Path = paths[len(paths)-1]
	}
	s.IsProposing = s.IsProposing && (s.Proposal == nil || s.File.Path == previousPath)
	if len(paths) > 1 {
		s.File.allPaths = &paths
	}
	if dates := ListFileNameDates(paths); len(dates) == 1 {
		s.fileNameDate = dates[0]
	}
}

// SelectSeries selects one load for each date of paths, which is as in Series. The steps before Preview read samplePath.
func (s *State) SelectSeries(paths []string, samplePath string) {
	s.SelectFiles(samplePath)
	s.Series = &Series{Paths: paths}
}

// OpenSeriesDate selects paths, which are one date of Series, and keeps Series.
func (s *State) OpenSeriesDate(paths []string) {
	series := s.Series
	s.SelectFiles(paths...)
	s.Series, series.IsDateOpen = series, true
}

// SelectPendingFiles selects what `dimly load` would load from an inbox, or else its last file. It leaves out undated files while
// a dated one is pending.
func (s *State) SelectPendingFiles(files []etl.InboxFile) {
	dated := etl.ListInboxPaths(files, func(f etl.InboxFile) bool { return f.IsPending() && f.Date != "" })
	undated := etl.ListInboxPaths(files, func(f etl.InboxFile) bool { return f.IsPending() && f.Date == "" })
	datedParts := s.ExpandToAllParts(files, dated)
	switch {
	case len(files) == 0:
	case dated == nil && undated == nil:
		s.SelectFiles(files[len(files)-1].Path)
	case dated == nil:
		s.SelectFiles(s.ExpandToAllParts(files, undated)...)
	case undated == nil && len(files) > 1 && s.Job.Source.IsChangeFeed(): // the series reads a date's parts together, in order
		s.SelectSeries(nil, dated[len(dated)-1])
	case len(ListFileNameDates(dated)) == 1 && len(datedParts) == len(dated):
		s.SelectFiles(dated...)
	case undated == nil:
		s.SelectSeries(nil, dated[len(dated)-1])
	default:
		s.SelectSeries(datedParts, dated[len(dated)-1])
	}
}

// ExpandToAllParts returns paths and, if the job reads a date's files together, the other files of their dates. Loading a
// snapshot without one of its parts would close that part's keys.
func (s *State) ExpandToAllParts(files []etl.InboxFile, paths []string) []string {
	if !s.Job.ComparesAcrossFiles() {
		return paths
	}
	dates := ListFileNameDates(paths)
	return etl.ListInboxPaths(files, func(f etl.InboxFile) bool {
		_, isFound := slices.BinarySearch(dates, f.Date)
		return isFound
	})
}

// selectJobSource selects the job's own source. A pattern selects nothing, until its inbox is listed.
func (s *State) selectJobSource() {
	location := s.Job.ResolveSource()
	s.Inbox = Inbox{}
	if etl.IsPattern(location) {
		s.Inbox.Pattern, location = location, ""
	}
	s.SelectFiles(location)
}

// RebaseSelectedPath follows the job from oldDirectory to its copy in newDirectory. It keeps only a selection of one file.
func (s *State) RebaseSelectedPath(oldDirectory, newDirectory string) {
	if s.Inbox.Pattern != "" || s.Series != nil || s.File.allPaths != nil {
		s.selectJobSource()
	} else if relative := MakeRelativePath(oldDirectory, s.File.Path); !filepath.IsAbs(relative) && !job.IsAddress(relative) {
		s.File.Path = filepath.Join(newDirectory, relative)
	}
}

// SetJobSource edits the job to read what selector selects at location, and selects it. location may have environment variables.
func (s *State) SetJobSource(location string, selector SourceSelector) {
	s.EditJob(func(j *job.Job) {
		j.Source.Path, j.Source.WhereCondition = s.MakeJobRelativePath(location), ""
		if selector.Table != "" && !j.Source.IsQuery() || selector.Query != "" {
			j.Source.Format = ""
		}
		selector.ApplyTo(&j.Source)
	})
	s.selectJobSource()
}

// SetSourceSelector changes the sheet, table or query. It edits the job, except for the fact file of a lookup.
func (s *State) SetSourceSelector(selector SourceSelector) {
	if s.IsLookupOnly {
		s.File.Selector = selector
		return
	}
	usesProposedSettings := s.UsesProposedLineSettings()
	s.EditJob(func(j *job.Job) {
		selector.ApplyTo(&j.Source)
		if usesProposedSettings { // they were detected in another sheet
			j.Source = copyLineSettings(j.Source, job.Source{})
			j.Source.HeaderRow = 0
		}
	})
	switch {
	case usesProposedSettings && s.Proposal != nil:
		s.Proposal = s.Proposal.Clone()
		s.Proposal.Source = copyLineSettings(s.Proposal.Source, job.Source{})
	case usesProposedSettings:
		s.editHistory = editHistory{baselineJob: s.Job}
	}
}

// Inbox holds the files that match the job's pattern.
type Inbox struct {
	Pattern string // resolved; "" if the job's source is not a pattern
	Files   []etl.InboxFile
	Err     error
	// ListedInputs is what the last listing was requested for. The zero value requests another.
	ListedInputs Inputs
}

// GetTableInputs returns the inputs that do not depend on the selected file: the job and the state of its table.
func (s *State) GetTableInputs() Inputs { return Inputs{Job: s.Job, writeCount: s.writeCount} }

// NeedsSource reports whether there is nothing to read until the user selects a source.
func (s *State) NeedsSource() bool { return s.Job != nil && s.File.Path == "" && !s.ReadsTable() }

// GetSourceName returns the sanitized name of File.Path with its sheet, table or query, as fault.GetLineUnit takes it.
func (s *State) GetSourceName() string {
	name, options := FormatLocation(s.File.Path), s.GetSourceConfig().Options
	switch s.SourceKind {
	case WorkbookSource:
		return name + "[" + value.SanitizeForTerminal(options.Sheet) + "]"
	case QuerySource:
		return name + "[" + value.SanitizeForTerminal(cmp.Or(options.Table, "query")) + "]"
	}
	return name
}

// FormatLine returns "line 3", "row 3" or "record 3", for the selected source.
func (s *State) FormatLine(line int) string { return fault.FormatLine(s.GetSourceName(), line) }

// FormatSelection returns the sanitized name of all that the next load reads.
func (s *State) FormatSelection() string {
	switch {
	case s.Inbox.Pattern != "" && (s.Step == InboxStep || s.NeedsSource() || s.IsListingDates() && s.Series.Paths == nil):
		return FormatLocation(s.Inbox.Pattern)
	case s.NeedsSource():
		return "no source"
	case s.IsListingDates():
		return fault.FormatCount(len(s.Series.Paths), "file")
	case len(s.File.ListPaths()) != 1:
		return s.File.FormatName()
	}
	return strings.TrimSuffix(s.GetSourceName(), "[]")
}

// SourceKind is a group of sources that have the same read settings.
type SourceKind int

// The kinds of source.
const (
	DelimitedSource SourceKind = iota
	WorkbookSource
	ParquetSource
	JSONSource // includes a change feed
	QuerySource
)

// DetectSourceKind returns the kind of the source at location. It reads the start of a file.
func DetectSourceKind(location string, settings job.Source) SourceKind {
	if job.IsAddress(location) || etl.IsDatabase(location) {
		return QuerySource
	}
	switch etl.DetectFormat(location, settings) {
	case job.WorkbookFormat:
		return WorkbookSource
	case job.ParquetFormat:
		return ParquetSource
	case job.JSONFormat, job.CanalFormat, job.DebeziumFormat:
		return JSONSource
	}
	return DelimitedSource
}
