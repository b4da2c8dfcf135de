// Package etl is the API that the command line and the workbench both call. It selects a job's store and
// delegates to the packages below it, which document its types. Its errors are *fault.Error, or a context's.
package etl

import (
	"context"

	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/source/inbox"
	"dimly/etl/store"
)

// The types of a load.
//
//nolint:revive // aliases, which their own packages document
type (
	Request        = load.Request
	Report         = load.Report
	Note           = load.Note
	Series         = load.Series
	SeriesOptions  = load.SeriesOptions
	InboxFile      = load.InboxFile
	RowOverride    = load.RowOverride
	WhatIfResult   = load.WhatIfResult
	Outcome        = report.Outcome
	Counts         = report.Counts
	Progress       = report.Progress
	FieldChange    = report.FieldChange
	RowChange      = report.RowChange
	MissingColumns = ingest.MissingColumnsError
)

// The outcomes. All but Closed add up to the rows read.
const (
	New         = report.New
	Versioned   = report.Versioned
	Overwritten = report.Overwritten
	Unchanged   = report.Unchanged
	Deleted     = report.Deleted
	Duplicate   = report.Duplicate
	Filtered    = report.Filtered
	Rejected    = report.Rejected
	Closed      = report.Closed
)

// The statuses of an InboxFile.
const (
	NewFile     = load.NewFile
	LoadedFile  = load.LoadedFile
	ChangedFile = load.ChangedFile
)

// NowKeyword may be typed in place of a time.
const NowKeyword = schema.NowKeyword

// The causes that a front end acts on, for errors.Is.
var (
	ErrStale       = store.ErrStale
	ErrNotLoaded   = store.ErrNotLoaded
	ErrOrphans     = store.ErrOrphans
	ErrRepeatedKey = ingest.ErrRepeatedKey
	ErrNoMatch     = inbox.ErrNoMatch
)

// Preview is load.Preview on the job's store.
func Preview(ctx context.Context, r Request) (*Report, error) {
	return load.Preview(ctx, selectStore(r.Job), r)
}

// Load is load.Run on the job's store.
func Load(ctx context.Context, r Request) (*Report, error) {
	return load.Run(ctx, selectStore(r.Job), r)
}

// RunWhatIf is load.RunWhatIf on the job's store.
func RunWhatIf(ctx context.Context, r Request, s RowOverride) (*WhatIfResult, error) {
	return load.RunWhatIf(ctx, selectStore(r.Job), r, s)
}

// PlanSeries is load.PlanSeries on the job's store.
func PlanSeries(ctx context.Context, r Request, o SeriesOptions) (*Series, error) {
	return load.PlanSeries(ctx, selectStore(r.Job), r, o)
}

// ListInbox is load.ListInbox on the job's store.
func ListInbox(ctx context.Context, j *job.Job, pattern string) ([]InboxFile, error) {
	return load.ListInbox(ctx, selectStore(j), j, pattern)
}

// ListInboxPaths is load.ListPaths.
func ListInboxPaths(files []InboxFile, isSelected func(InboxFile) bool) []string {
	return load.ListPaths(files, isSelected)
}

// IsPattern is inbox.IsPattern.
func IsPattern(location string) bool { return inbox.IsPattern(location) }

// ParseFileNameDate is inbox.ParseFileNameDate.
func ParseFileNameDate(path string) (string, bool) { return inbox.ParseFileNameDate(path) }
