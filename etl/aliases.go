package etl

import (
	"context"

	"dimly/etl/job"
	"dimly/etl/keymatch"
)

// AliasSuggestion is a closed key and a new key that appear to be one member.
type AliasSuggestion = keymatch.Suggestion

// SuggestAliases is keymatch.SuggestAliases on the job's store.
func SuggestAliases(ctx context.Context, j *job.Job, r *Report) ([]AliasSuggestion, error) {
	return keymatch.SuggestAliases(ctx, selectStore(j), j, r)
}
