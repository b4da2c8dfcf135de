package dimension

import (
	"context"
	"fmt"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/store"
)

// UndoOptions configures Undo.
type UndoOptions struct {
	ExpectedLoadID int  // if set, fail unless this is still the last load
	IsDryRun       bool // compute the result, but write nothing
	IsForced       bool // discard manual edits to the load's rows, and remove keys that a foreign key refers to
}

// UndoResult is the result of Undo.
type UndoResult struct {
	LoadEntry
	RemovedCount, RestoredCount int // rows
	Facts                       report.FactChanges
	Notes                       []string // including those of Facts
}

// ResetResult is the result of Reset.
type ResetResult struct {
	RemovedCount int // rows
	Facts        report.FactChanges
}

// ResetOptions configures Reset.
type ResetOptions struct {
	IsDryRun bool // run the checks, but write nothing
	IsForced bool // remove keys that a foreign key refers to
}

// Undo restores the table to its state before the last load. Unless forced, it is refused if that would
// discard another client's edit or leave orphans.
func Undo(ctx context.Context, database store.Store, j *job.Job, o UndoOptions) (undone UndoResult, err error) {
	err = runRevert(ctx, database, j, o.IsDryRun, func(s store.Table) error {
		m := s.GetMetadata()
		lastLoad := len(m.Loads)
		if err := o.checkLastLoad(j, lastLoad); err != nil {
			return err
		}
		entry := NewLoadEntry(m.Rule, &m.Loads[lastLoad-1])
		result, err := s.Revert(ctx, o.IsForced)
		if err != nil {
			return err
		}
		undone = UndoResult{LoadEntry: entry, RemovedCount: result.RemovedCount, RestoredCount: result.RestoredCount, Facts: result.Facts}
		undone.Notes = append(result.Facts.ListNotes(), result.Notes...)
		if o.IsForced {
			return nil
		}
		return checkUndoGuards(m.Job, lastLoad, result)
	})
	return undone, err
}

// runRevert calls revert in a transaction, which it commits unless revert fails or isDryRun is set.
func runRevert(ctx context.Context, database store.Store, j *job.Job, isDryRun bool, revert func(store.Table) error) error {
	mode := store.ModeRevert
	if isDryRun {
		mode = store.ModeRevertPreview
	}
	return store.RunTableTx(ctx, database, j, mode, func() {}, func(tx store.Tx, s store.Table) error {
		if err := revert(s); err != nil || isDryRun {
			return err
		}
		return tx.Commit(ctx)
	})
}

// checkLastLoad fails if there is no load, or if lastLoad is not the one that o names.
func (o UndoOptions) checkLastLoad(j *job.Job, lastLoad int) error {
	if lastLoad == 0 {
		return fault.New(fault.Usage, "%s has no load to undo", j.Table).WithLocation(j.ResolveDatabase(), 0)
	}
	if o.ExpectedLoadID != 0 && o.ExpectedLoadID != lastLoad {
		return fault.New(fault.Failure, "the last load is now load %d, not load %d", lastLoad, o.ExpectedLoadID).WithCause(store.ErrStale).
			WithHint("Nothing was undone. Check the journal, and try again.")
	}
	return nil
}

// checkUndoGuards reports both guards of an undo at once, since IsForced overrides both.
func checkUndoGuards(j *job.Job, load int, r *store.RevertResult) error {
	switch orphans := r.Orphans; {
	case r.EditCount > 0 && len(orphans) > 0:
		return newEditsError(j, load, r).WithDetails("also, " + store.NewOrphansError("it", orphans).Message).WithCause(store.ErrOrphans)
	case r.EditCount > 0:
		return newEditsError(j, load, r)
	case len(orphans) > 0:
		return store.NewOrphansError(fmt.Sprintf("undoing load %d", load), orphans)
	}
	return nil
}

func newEditsError(j *job.Job, load int, r *store.RevertResult) *fault.Error {
	err := fault.New(fault.Refused, "undoing load %d would lose %s made manually since", load, fault.FormatCount(r.EditCount, "edit")).
		WithHint("Nothing was undone. Restore those rows as the load left them, or use --force to discard the edits.")
	for _, edit := range r.Edits {
		if edit.Key != nil {
			edit.Description = j.FormatKey(edit.Key) + ": " + edit.Description
		}
		err.WithDetails(edit.Description)
	}
	if remainingCount := r.EditCount - len(r.Edits); remainingCount > 0 {
		err.WithDetails("and " + fault.FormatNumber(remainingCount) + " more")
	}
	return err
}

// Reset empties the dimension and its journal.
func Reset(ctx context.Context, database store.Store, j *job.Job, o ResetOptions) (reset ResetResult, err error) {
	err = runRevert(ctx, database, j, o.IsDryRun, func(s store.Table) error {
		result, err := s.Clear(ctx)
		if err != nil {
			return err
		}
		reset = ResetResult{RemovedCount: result.RemovedCount, Facts: result.Facts}
		if len(result.Orphans) > 0 && !o.IsForced {
			return store.NewOrphansError("the reset", result.Orphans)
		}
		return nil
	})
	return reset, err
}
