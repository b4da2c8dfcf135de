// Package load runs a load or its preview on any store: time, rerun detection, guards, report and commit.
package load

import (
	"cmp"
	"io"
	"slices"
	"time"

	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/transform"
)

// Request is one load: the rows of some files, as of one time.
type Request struct {
	Job       *job.Job
	Files     []string  // empty for the job's source; each is a location, as registry.Open takes it
	Stdin     io.Reader // may be nil
	LoadTime  string    // the load's time as typed, or "" for the clock
	ClockTime time.Time // the current time; if zero, the system clock is read
	IsForced  bool      // override the guards; see Report.NeedsForce

	// By default, a source that a load of the same time has read is skipped, unless the job has changed since.
	AllowsReload       bool // never skip it
	SkipsLoadedSources bool // skip it even if the job has changed

	// Report.ReadRows always has the first 100 dropped rows of each outcome, and in a preview those of every outcome but
	// Unchanged.
	KeepsAllRows     bool // keep every row
	KeepsDroppedRows bool // keep every Rejected, Duplicate and Filtered row

	// SampleRowCount, unless it is 0, makes a fact preview stop after at least that many rows, and ignore the stored rows' links.
	SampleRowCount int

	// Preview makes the load use that preview's time and query results, and fail with ErrStale if its result would differ.
	Preview *Report
	// AllowsTableChange limits that check to the sources, for a later load of a series that was previewed at once.
	AllowsTableChange bool
	OnProgress        func(report.Progress) // may be nil

	// PlanSeries sets these.
	inputs          []ingest.Input // replaces Files
	earlierLoadID   int            // the load that read Files, at any time
	hasFileNameDate bool           // LoadTime is the date in the names of a pattern's files
}

func (r Request) checkJob() error { return cmp.Or(r.Job.Validate(), r.Job.CheckLoadable()) }

func (r Request) listLocations() []string {
	if len(r.Files) == 0 {
		return []string{r.Job.ResolveSource()}
	}
	return r.Files
}

// newFiles returns the request's sources, or nil if its source is a table of the store.
func (r Request) newFiles() *ingest.Files {
	if r.Job.Source.IsClusterTable() {
		return nil
	}
	inputs := slices.Clone(r.inputs)
	if inputs == nil {
		for _, location := range r.listLocations() {
			inputs = append(inputs, ingest.Input{Location: location, OpenRows: r.Preview.findQueryResult(location)})
		}
	}
	options := transform.BuildSourceOptions(r.Job)
	options.Stdin = r.Stdin
	return ingest.NewFiles(r.Job, inputs, options)
}
