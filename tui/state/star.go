package state

import (
	"reflect"
	"slices"
	"strings"

	"dimly/etl/job"
)

// Star is a directory of jobs or a database, for the StarStep screen. A pointer identifies one opening of the screen.
type Star struct {
	Location string
	IsDemo   bool
}

// VersionRef identifies a version of the open dimension. A pointer identifies one opening of the FactsStep screen.
type VersionRef struct {
	TechnicalKey int64
	Label        string // sanitized
}

// FactRequest asks for a new job to become a fact job, once its source has been profiled.
type FactRequest struct {
	// EditJob, if set, edits the proposed job.
	EditJob func(*job.Job)
	// Step is opened afterwards, unless it is "".
	Step Step
}

// IsFactJob reports whether the open job loads a fact table.
func (s *State) IsFactJob() bool { return s.Job != nil && s.Job.IsFact() }

// OpenStar opens the diagram of location, and reads it again.
func (s *State) OpenStar(location string) {
	s.Star = &Star{location, location == s.DemoDirectory}
	s.OpenAuxiliaryScreen(StarStep)
}

// SetJobKind replaces a new job's kind, table, mapping and links with those of proposal, and appends its steps, as one edit. It keeps
// the fields that the job's own steps add. The paths of proposal are relative to the working directory. adjust may be nil.
func (s *State) SetJobKind(proposal *job.Job, adjust func(*job.Job)) {
	previous, next := s.Job.Clone(), proposal.Clone()
	for i := range next.Steps {
		next.Steps[i].Lookup.File.Path = s.MakeJobRelativePath(next.Steps[i].Lookup.File.Path)
	}
	next.Path, next.Dir, next.Database, next.Source = previous.Path, previous.Dir, previous.Database, previous.Source
	next.Steps = slices.Concat(previous.Steps, slices.DeleteFunc(next.Steps, func(step job.Step) bool {
		return slices.ContainsFunc(previous.Steps, func(other job.Step) bool { return reflect.DeepEqual(step, other) })
	}))
	for i, link := range next.Links {
		if !link.IsCalendar() {
			next.Links[i].JobPath, next.Database = s.MakeJobRelativePath(link.JobPath), s.MakeJobRelativePath(proposal.Database)
		}
	}
	for _, name := range listStepColumns(s.GetHeader(), s.Job.Steps, false) {
		if index := FindSourceColumn(previous.Fields, name); index >= 0 && FindSourceColumn(next.Fields, name) < 0 {
			field := previous.Fields[index]
			next.Fields = append(next.Fields, job.Column{Name: field.Name, SourceNames: field.SourceNames, Type: field.Type, Action: job.Insert})
		}
	}
	if adjust != nil {
		adjust(next)
	}
	s.EditJob(func(j *job.Job) { *j = *next })
	s.hasManualMapping, s.IsLookupOnly = true, false
}

// ResolveStep returns step, or the step that has its position in the bar of the open job's kind.
func (s *State) ResolveStep(step Step) Step {
	for _, pair := range [][2]Step{{DuplicatesStep, LinksStep}, {VersionsStep, RowsStep}} {
		if step == pair[0] && s.IsFactJob() {
			return pair[1]
		} else if step == pair[1] && !s.IsFactJob() {
			return pair[0]
		}
	}
	return step
}

// FindSourceColumn returns the index of the one of columns that loads the source column name, or -1.
func FindSourceColumn(columns []job.Column, name string) int {
	return slices.IndexFunc(columns, buildSourceMatcher(name))
}

// GetRowsLabel returns what the step after Load displays: "versions", or "rows" for a fact job.
func (s *State) GetRowsLabel() string { return strings.ToLower(string(s.ResolveStep(VersionsStep))) }
