// Package state holds the data that the screens share: the job, the source file, the preview and the open dimension. It has
// no UI and starts no tasks. Only the program's goroutine accesses it; tasks receive copies.
package state

import (
	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
)

// Step identifies a screen by its label in the step bar.
type Step string

// The steps. The root model defines their order.
const (
	StartStep      Step = "Start"
	SourceStep     Step = "Source"
	PrepareStep    Step = "Prepare"
	MappingStep    Step = "Mapping"
	ControlStep    Step = "Control"
	DuplicatesStep Step = "Duplicates"
	LinksStep      Step = "Links"
	PreviewStep    Step = "Preview"
	LoadStep       Step = "Load"
	LookupStep     Step = "Lookup"
	VersionsStep   Step = "Versions"
	RowsStep       Step = "Rows"
	JournalStep    Step = "Journal"
	SQLStep        Step = "SQL"
)

// State is the open project and the current step.
type State struct {
	Project
	Step Step
	// Star is the diagram that was opened last, or nil.
	Star       *Star
	returnStep Step
	// returnsToInbox is true if the open auxiliary screen was opened from the inbox.
	returnsToInbox bool
}

// Project is the part of the state that is reset when another job is opened.
type Project struct {
	// Job is nil on the start screen. It is immutable, so a pointer identifies a revision and tasks may read it. Change it with
	// EditJob or BeginDraft.
	Job *job.Job
	// File is the next file to load, which may differ from the job's source.
	File File
	// Series is nil unless the selected files give one load for each date.
	Series *Series
	Inbox  Inbox
	// IsLookupOnly is true if "update the dimension" is off.
	IsLookupOnly bool
	// Plan is the last preview. It may be stale; see GetCurrentPlan.
	Plan *Plan
	// LastLoad is the load that just completed, with its report. The next write clears it.
	LastLoad *Plan
	// FocusKey is a natural key for the Versions screen to select.
	FocusKey []value.Value
	// ShouldOfferKeyFixes makes the Duplicates screen open its dialog of fixes for repeated keys.
	ShouldOfferKeyFixes bool
	// ImportResult is the import result, if the job came from a pipeline.
	ImportResult *etl.ImportResult
	// WhatIfCell is the cell that the WhatIfStep screen opens on.
	WhatIfCell CellRef
	// IsInStar is true if the job was opened from State.Star.
	IsInStar bool
	// FactRequest is nil unless a fact job is waiting to be proposed.
	FactRequest *FactRequest
	// FactVersion is the version whose facts the FactsStep screen lists.
	FactVersion *VersionRef
	// RequestedSQL is a query for the SQLStep screen to run, or "".
	RequestedSQL string

	editHistory
	profileState
	preparedState
	dimensionState
	rewriteState
	DemoDirectory   string
	enteredLoadDate *string
	fileNameDate    string // the date that all names of File have, or ""
	reloadRequest   Inputs // the load that the user has asked to reload; its Job is nil, so that it outlasts an edit
}

// NewStepSetter returns a function that opens step.
func (s *State) NewStepSetter(step Step) func() { return func() { s.Step = step } }

// The auxiliary screens, which are not in the step bar.
const (
	LessonsStep Step = "Lessons"
	WhatIfStep  Step = "What if"
	InboxStep   Step = "Inbox"
	StarStep    Step = "Star"
	FactsStep   Step = "Facts of a version"
	RewriteStep Step = "Rebuild and retract"
)

// CellRef identifies a source cell by its column, and by its row's line or key. The zero value is the first cell.
type CellRef struct {
	LineNumber int
	Key        []value.Value
	ColumnName string
}

// OpenAuxiliaryScreen opens a screen that is not in the step bar.
func (s *State) OpenAuxiliaryScreen(step Step) {
	switch s.Step {
	case SQLStep, LessonsStep, WhatIfStep, RewriteStep, StarStep, FactsStep:
	case InboxStep:
		s.returnsToInbox = true
	default:
		s.returnStep, s.returnsToInbox = s.Step, false
	}
	s.Step = step
}

// CloseAuxiliaryScreen returns to the step, or the inbox, that was open before OpenAuxiliaryScreen.
func (s *State) CloseAuxiliaryScreen() {
	if s.returnsToInbox && s.Step != InboxStep {
		s.Step = InboxStep
		return
	}
	s.Step = s.returnStep
}

// ResetProject replaces the project with one for j, which may be nil, and opens step.
func (s *State) ResetProject(j *job.Job, step Step) {
	s.Project = Project{Job: j, File: File{generation: s.File.generation}, editHistory: editHistory{baselineJob: j}}
	if j != nil {
		s.selectJobSource()
	}
	s.Step = step
}
