package etl

import (
	"context"

	"dimly/etl/duplicates"
	"dimly/etl/job"
	"dimly/etl/transform/preview"
)

// StepsInput and the following types belong to the step preview and the duplicate review.
//
//nolint:revive // each alias is documented where it is declared
type (
	StepsInput         = preview.Input
	StepsPreview       = preview.Result
	StepPreview        = preview.Step
	StepColumn         = preview.Column
	StepRow            = preview.Row
	DroppedRows        = preview.DroppedRows
	DroppedRow         = preview.DroppedRow
	DuplicateReview    = duplicates.Review
	DuplicateList      = duplicates.List
	DuplicateGroup     = duplicates.Group
	DuplicateRow       = duplicates.Row
	ConflictResolution = duplicates.ConflictResolution
)

// The lists of a duplicate review.
const (
	IdenticalRows = duplicates.IdenticalRows
	RepeatedKeys  = duplicates.RepeatedKeys
	SimilarKeys   = duplicates.SimilarKeys
)

// PreviewSteps is preview.Run.
func PreviewSteps(ctx context.Context, j *job.Job, in StepsInput, readsAll bool) (*StepsPreview, error) {
	return preview.Run(ctx, j, in, readsAll)
}

// FindDropped is preview.FindDroppedRows.
func FindDropped(ctx context.Context, j *job.Job, in StepsInput) (*DroppedRows, error) {
	return preview.FindDroppedRows(ctx, j, in)
}

// FindDuplicates is duplicates.Find.
func FindDuplicates(ctx context.Context, j *job.Job, in StepsInput, similarBy []string) (*DuplicateReview, error) {
	return duplicates.Find(ctx, j, in, similarBy)
}

// GetDuplicateLists is duplicates.GetLists.
func GetDuplicateLists() []DuplicateList { return duplicates.GetLists() }
