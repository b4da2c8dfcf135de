// Package rewrite changes a dimension's whole past from its journal alone: it rebuilds the history under another job, or
// retracts one load. Each is one transaction and one journal entry, which undo reverts.
package rewrite

import (
	"context"
	"fmt"
	"slices"
	"time"

	"dimly/etl/dimension"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/load"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Request is a rebuild or a retraction.
type Request struct {
	Job             *job.Job // a retraction takes only its database and table, and keeps the job of the last load
	RetractedLoadID int      // 0 for a rebuild
	IsDryRun        bool     // compute the report, but write nothing
	IsForced        bool     // remove keys that a foreign key refers to

	Preview    *Report               // if set, fail with store.ErrStale if the job or the table has changed since this dry run
	OnProgress func(report.Progress) // may be nil
}

// Report is what a rewrite did, or would do.
type Report struct {
	LoadID          int // its ID in the journal; 0 unless it was written
	Database, Table string
	RetractedLoad   *dimension.LoadEntry // nil for a rebuild
	JobChanges      []string             // what a rebuild applies to the past, as in "staff: update → insert"
	IsNoOp          bool                 // the history already is as requested, so nothing is written

	VersionCountBefore, VersionCountAfter  int
	ChangedKeyCount                        int
	AddedCount, RemovedCount, UpdatedCount int // versions

	Columns  []schema.Column // of the examples' rows
	Examples []Example       // up to 100 changed keys, with those that gain or lose versions first
	Facts    report.FactChanges
	Notes    []string // including those of Facts

	Refusal    *fault.Error // why it may not run; only a dry run returns a report with one
	NeedsForce bool         // Request.IsForced would override Refusal

	job    *job.Job
	inputs string // the requested job and the table's revision
}

// FormatKey formats a natural key for a message.
func (r *Report) FormatKey(key []value.Value) string { return r.job.FormatKey(key) }

// Example is one key's versions before and after a rewrite, without their origins.
type Example struct {
	Key                      []value.Value
	OldVersions, NewVersions []report.Version
}

// Run runs a rewrite as one transaction. If it fails, nothing was written.
func Run(ctx context.Context, database store.Store, r Request) (*Report, error) {
	if !database.GetCapabilities().CanRewrite {
		return nil, fault.New(fault.Usage, "the database of %s supports neither rebuild nor retract", r.Job.Table).WithSetting("database").
			WithHint("Undo the loads, or reset the table, and load the files again.")
	}
	if r.Job.IsFact() {
		return nil, r.Job.NewNotDimensionError("rebuild or retract")
	}
	if r.OnProgress == nil {
		r.OnProgress = func(report.Progress) {}
	}
	var last store.Metadata
	err := store.RunTx(ctx, database, r.Job, store.ModeRead, func() {}, func(_ store.Tx, d store.Dimension) error {
		last = *d.GetMetadata()
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(last.Loads) == 0 {
		return nil, fault.New(fault.Usage, "%s has no loads", r.Job.Table).WithLocation(r.Job.ResolveDatabase(), 0).WithCause(store.ErrNotLoaded).WithHint("Load a file first, without new aliases.")
	}
	// The last load's job would add a column again that has been dropped with SQL since.
	last.Job.Fields = slices.DeleteFunc(last.Job.Fields, func(field job.Column) bool {
		return schema.FindName(last.Layout.Names[:last.Layout.StoredColumnCount], field.Name) < 0
	})
	mode := store.ModeLoad
	if r.IsDryRun {
		mode = store.ModePreview
	}
	w := &rewriter{ctx: ctx, request: r, report: &Report{Database: r.Job.ResolveDatabase(), Table: last.Job.Table, inputs: r.Job.FormatYAML() + last.Revision}}
	onWait := func() { r.OnProgress(report.Progress{Stage: "Waiting for another writer"}) }
	err = store.RunTx(ctx, database, last.Job, mode, onWait, func(tx store.Tx, d store.Dimension) error {
		if d.GetMetadata().Revision != last.Revision || r.Preview != nil && r.Preview.inputs != w.report.inputs {
			return fault.New(fault.Refused, "the table or the job has changed since the preview").WithCause(store.ErrStale).
				WithHint("Nothing was written. Check the new preview, and run it again.")
		}
		if err := w.runStages(d); err != nil || w.report.LoadID == 0 {
			return err
		}
		return tx.Commit(ctx)
	})
	if err != nil {
		return nil, err
	}
	return w.report, nil
}

// rewriter is one rewrite in progress.
type rewriter struct {
	ctx     context.Context
	request Request
	report  *Report

	oldTable, newTable     store.RewriteStore // the same for a retraction
	oldMetadata            *store.Metadata
	newMetadata            *store.Metadata
	oldJournal, newJournal *journal.Reader // the loads as they are read before and after it
	parts                  *partCache
	entry                  journal.Load
	rule                   scd.Rewrite
	writer                 *load.EntryWriter // nil in a dry run

	keyTraversal
}

// runStages sets Report.LoadID if there are writes for the caller to commit.
func (w *rewriter) runStages(d store.Dimension) (err error) {
	table, ok := d.(store.RewriteStore)
	if !ok {
		return fmt.Errorf("%T does not implement store.RewriteStore", d)
	}
	m := d.GetMetadata()
	w.oldTable, w.newTable, w.oldMetadata, w.newMetadata = table, table, m, m
	w.parts = &partCache{PartStore: table, partsByID: map[partID]string{}}
	w.oldJournal = journal.NewReader(w.parts, m.Loads, m.Layout.Names, m.Rule)
	plan, visitKeys := w.planRebuild, w.visitAllKeys
	if w.request.RetractedLoadID != 0 {
		plan, visitKeys = w.planRetraction, w.visitRetractedKeys
	}
	w.entry.Rewrite = &journal.Rewrite{RetractedLoadID: w.request.RetractedLoadID}
	if err := plan(); err != nil || w.report.IsNoOp {
		return err
	}
	if err := w.beginEntry(); err != nil {
		return err
	}
	if err := visitKeys(); err != nil {
		return err
	}
	if err := w.drainLookups(0); err != nil {
		return err
	}
	r := w.report
	r.VersionCountAfter = r.VersionCountBefore + r.AddedCount - r.RemovedCount
	r.Examples = append(r.Examples, w.updateExamples[:min(len(w.updateExamples), maxExampleCount-len(r.Examples))]...)
	if r.RemovedCount > 0 && w.oldTable.MayHaveEdits() {
		w.addNote("Another client may have written to the table. Its values in the versions that this removes go with them, until `dimly undo`.")
	}
	r.IsNoOp = r.RetractedLoad == nil && len(r.JobChanges) == 0 && r.ChangedKeyCount == 0
	if err := w.checkForeignKeys(); err != nil || w.writer == nil || r.IsNoOp {
		return err
	}
	w.request.OnProgress(report.Progress{Stage: "Writing"})
	if err := w.writer.Finish(false); err != nil {
		return err
	}
	r.LoadID = w.entry.ID
	return nil
}

// beginEntry completes the journal entry and the new rule and, unless this is a dry run, begins the writes.
func (w *rewriter) beginEntry() (err error) {
	m, entry := w.newMetadata, &w.entry
	entry.ID, entry.RunTime = len(m.Loads)+1, value.NewTime(load.ReadClock(time.Time{}, m.Rule, m.Loads))
	entry.Columns, entry.Types, entry.Actions = m.Layout.Names, m.Layout.Types, m.Layout.Actions
	entry.FirstSK, entry.StartTime = w.newTable.GetLastSK()+1, m.Rule.ComputeStartTime("")
	entry.IsDated, entry.Rewrite.IsDaily = m.Job.GetEffectiveDate() != "", m.Rule.IsDaily
	loads, err := journal.AppendLoad(slices.Clone(m.Loads), *entry)
	if err != nil {
		return err
	}
	w.rule.OldRule, w.rule.NewRule, w.rule.RetractedLoadID = w.oldMetadata.Rule, m.Rule, w.request.RetractedLoadID
	w.rule.NewRule.Loads, w.rule.ActionChange = journal.ListSummaries(loads), entry.BuildActionChange(m.Layout.Names)
	w.newJournal = journal.NewReader(w.parts, loads, m.Layout.Names, m.Rule)
	w.report.Columns, w.report.job = m.Layout.DescribeColumns(m.Job), m.Job
	if w.report.VersionCountBefore, err = w.oldTable.CountVersions(); err != nil {
		return err
	}
	if err := w.oldTable.PrepareLookups(); err != nil || w.request.IsDryRun {
		return err
	}
	if w.writer, err = load.NewEntryWriter(w.newTable, entry, w.newJournal); err == nil && w.newTable.EnablePipelining() {
		w.maxPendingKeyCount = 192
	}
	return err
}

func (w *rewriter) checkForeignKeys() error {
	orphans, err := w.newTable.CheckForeignKeys(&w.entry)
	if !w.report.IsNoOp {
		w.report.Facts = w.newTable.GetFactChanges()
		w.report.Notes = append(w.report.Facts.ListNotes(), w.report.Notes...)
	}
	if err != nil || len(orphans) == 0 || w.request.IsForced {
		return err
	}
	operation := "the rebuild"
	if w.request.RetractedLoadID != 0 {
		operation = fmt.Sprintf("retracting load %d", w.request.RetractedLoadID)
	}
	w.report.Refusal, w.report.NeedsForce = store.NewOrphansError(operation, orphans), true
	if w.request.IsDryRun {
		return nil
	}
	return w.report.Refusal
}
