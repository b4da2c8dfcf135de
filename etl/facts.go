package etl

import (
	"context"

	"dimly/etl/asof"
	"dimly/etl/fact"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/store"
)

// The types of a fact table.
//
//nolint:revive // aliases, which their own packages document
type (
	Facts      = fact.Table
	FactLink   = fact.Link
	FactQuery  = store.FactQuery
	PagedFacts = fact.PagedRows
	LinkCounts = load.LinkCounts
	LinkStatus = asof.Status
)

// The results of a fact's lookup in one link.
const (
	LinkMatched   = asof.Matched
	LinkEmpty     = asof.Empty
	LinkUnmatched = asof.Unmatched
	LinkInferred  = asof.Inferred
)

// DescribeLinkMismatch is load.DescribeLinkMismatch on the job's store.
func DescribeLinkMismatch(ctx context.Context, j *job.Job) (string, error) {
	return load.DescribeLinkMismatch(ctx, selectStore(j), j)
}

// OpenFacts is fact.Open on the job's store.
func OpenFacts(j *job.Job) (*Facts, error) { return fact.Open(selectStore(j), j) }
