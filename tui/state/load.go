package state

import (
	"slices"

	"dimly/etl"
	"dimly/etl/job"
)

// Inputs holds everything that a preview depends on. Equal inputs give equal previews.
type Inputs struct {
	Job          *job.Job
	File         File
	LoadDate     string
	ShouldReload bool // read the file even if it is already loaded at that time
	writeCount   int
}

// HasSameTable reports whether the table was not written between the two inputs.
func (in Inputs) HasSameTable(other Inputs) bool { return in.writeCount == other.writeCount }

// Plan is a preview report and its inputs.
type Plan struct {
	Inputs
	IsForced bool
	Report   *etl.Report
}

// GetInputs returns the current inputs of a preview.
func (s *State) GetInputs() Inputs {
	at, _ := s.GetLoadDate()
	in := Inputs{File: s.File, LoadDate: at, writeCount: s.writeCount}
	in.ShouldReload = at != "" && in == s.reloadRequest
	in.Job = s.Job
	return in
}

// RequestReload sets Inputs.ShouldReload until the file, its date or the table changes.
func (s *State) RequestReload() {
	at, _ := s.GetLoadDate()
	s.reloadRequest = Inputs{File: s.File, LoadDate: at, writeCount: s.writeCount}
}

// GetCurrentPlan returns Plan if it was computed from the current inputs, and otherwise nil.
func (s *State) GetCurrentPlan() *Plan {
	if s.Plan == nil || s.Plan.Inputs != s.GetInputs() {
		return nil
	}
	return s.Plan
}

// GetLoadDate returns the load date, or "" for the current time, and a description of its origin.
func (s *State) GetLoadDate() (at, origin string) {
	if s.enteredLoadDate != nil && *s.enteredLoadDate != "" {
		return *s.enteredLoadDate, "as typed"
	}
	if s.fileNameDate != "" && s.enteredLoadDate == nil {
		return s.fileNameDate, "from the file's name"
	}
	return "", "now, in UTC"
}

// SetLoadDate sets the load date for the current file. "" means the current time.
func (s *State) SetLoadDate(at string) { s.enteredLoadDate = &at }

// IsLoadDateMissing reports whether the load would default to the current time. It is false for a change feed, whose rows are dated.
func (s *State) IsLoadDateMissing() bool {
	at, _ := s.GetLoadDate()
	isFeed := s.Job.GetEffectiveDate() != "" && s.Job.MissingKeyPolicy != job.CloseMissingKeys
	return at == "" && s.enteredLoadDate == nil && !isFeed && !s.HasEarlierLoadTime()
}

// HasEarlierLoadTime reports whether the plan of a job without keys has taken the time of the load that read its file.
func (s *State) HasEarlierLoadTime() bool {
	plan := s.GetCurrentPlan()
	if plan == nil || plan.LoadDate != "" || !s.Job.IsKeyless() {
		return false
	}
	return plan.Report.UnchangedCount+plan.Report.ClosedCount+plan.Report.EarlierLoadID > 0 // a load at a new time has only new rows
}

// Dimension is the job's open table and its journal. Each write replaces it with a new one.
type Dimension struct {
	*etl.Dimension                 // nil for a fact job
	Facts          *etl.Facts      // nil for a dimension job
	Journal        []etl.LoadEntry // oldest first
}

// ListEffectiveLoads returns Journal without its rebuilds, retractions and retracted loads.
func (d *Dimension) ListEffectiveLoads() []etl.LoadEntry {
	return slices.DeleteFunc(slices.Clone(d.Journal), func(e etl.LoadEntry) bool { return e.IsRewrite() || e.RetractingLoadID != 0 })
}

type dimensionState struct {
	// Dimension is nil until SyncDimension has opened it.
	Dimension    *Dimension
	DimensionErr error
	writeCount   int
	DimensionJob *job.Job
}

// InvalidateTable makes every earlier Inputs stale, and ends the proposal phase of a new job.
func (s *State) InvalidateTable() {
	s.writeCount++
	s.IsProposing, s.LastLoad = false, nil
}

// GetTableID returns a unique identifier of the job's table, so that a screen can detect a change of table.
func (s *State) GetTableID() string { return s.Job.ResolvePath(s.Job.Database) + "\x00" + s.Job.Table }
