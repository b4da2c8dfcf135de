package etl

import (
	"context"

	"dimly/etl/dimension"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// The types of a stored dimension.
//
//nolint:revive // aliases, which their own packages document
type (
	Dimension      = dimension.Dimension
	Query          = dimension.Query
	PagedRows      = dimension.PagedRows
	Difference     = dimension.Difference
	LoadEntry      = dimension.LoadEntry
	Changes        = dimension.Changes
	Change         = dimension.Change
	ChangeCounts   = dimension.ChangeCounts
	PastScanResult = dimension.PastScanResult
	ResultSet      = dimension.ResultSet
	LookupRequest  = dimension.LookupRequest
	LookupResult   = dimension.LookupResult
	LookupSink     = dimension.LookupSink
	UndoOptions    = dimension.UndoOptions
	UndoResult     = dimension.UndoResult
	ResetOptions   = dimension.ResetOptions
	ResetResult    = dimension.ResetResult
	FactChanges    = report.FactChanges
	Row            = report.Row
	Version        = report.Version
	Column         = schema.Column
	Role           = schema.Role
	Violation      = store.Violation
	StorageStats   = store.StorageStats
	Example        = store.Example
)

// The roles of a table's columns.
const (
	RoleOther        = schema.RoleOther
	RoleTechnicalKey = schema.RoleTechnicalKey
	RoleVersion      = schema.RoleVersion
	RoleFrom         = schema.RoleFrom
	RoleTo           = schema.RoleTo
	RoleKey          = schema.RoleKey
	RoleField        = schema.RoleField
)

// StaleFingerprint is the Kind of a Problem that the next load would not detect.
const StaleFingerprint = store.ViolationStaleFingerprint

// Open is dimension.Open on the job's store.
func Open(j *job.Job) (*Dimension, error) { return dimension.Open(selectStore(j), j) }

// Undo is dimension.Undo on the job's store.
func Undo(ctx context.Context, j *job.Job, o UndoOptions) (UndoResult, error) {
	return dimension.Undo(ctx, selectStore(j), j, o)
}

// Reset is dimension.Reset on the job's store.
func Reset(ctx context.Context, j *job.Job, o ResetOptions) (ResetResult, error) {
	return dimension.Reset(ctx, selectStore(j), j, o)
}
