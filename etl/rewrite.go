package etl

import (
	"context"

	"dimly/etl/job"
	"dimly/etl/rewrite"
)

// The types of a rebuild or a retraction.
//
//nolint:revive // aliases, which their own package documents
type (
	RewriteRequest = rewrite.Request
	RewriteReport  = rewrite.Report
	RewriteExample = rewrite.Example
)

// ErrNeedsRebuild is the cause of a load's refusal of a changed job that Rewrite can apply.
var ErrNeedsRebuild = job.ErrNeedsRebuild

// Rewrite is rewrite.Run on the job's store.
func Rewrite(ctx context.Context, r RewriteRequest) (*RewriteReport, error) {
	return rewrite.Run(ctx, selectStore(r.Job), r)
}
