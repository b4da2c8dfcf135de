package load

import (
	"errors"
	"math"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// maxListedRowCount limits the rows of each outcome that KeepsAllRows fetches from a source table, which may have billions.
const maxListedRowCount = 10_000

// planExecutor loads a store.Planner, whose database applies the rule.
type planExecutor struct {
	*session
	planner              store.Planner
	plan                 store.Plan
	counts               *store.PlanCounts
	sourceTable          store.SourceTable   // if the session has no input
	exampleRowsByOutcome map[string][]string // the rows that an error message lists
}

func (e *planExecutor) openSource() error {
	e.plan = e.planner.NewPlan(&e.journalEntry, e.diagnostics.futureThreshold)
	e.counts = e.plan.GetCounts()
	open := e.openUnloadedFiles
	if e.input.Files == nil {
		open = e.openTable
	}
	if err := open(); err != nil || e.report.EarlierLoadID != 0 {
		return err
	}
	return e.checkLoadOrder()
}

// openTable reads the source table once, to count and hash its rows.
func (e *planExecutor) openTable() (err error) {
	e.report.Files = []string{e.Job.Source.Table}
	e.request.OnProgress(report.Progress{Stage: "Reading"})
	if e.sourceTable, err = e.plan.ReadTable(e.ctx); err != nil {
		return err
	}
	loadIDs, err := e.findEarlierLoadIDs(func() ([]string, error) { return []string{e.sourceTable.Checksum}, nil })
	e.report.EarlierLoadID = getEarlierLoadID(loadIDs)
	return err
}

func (e *planExecutor) applyRows() (*ingest.Summary, error) {
	summary, err := e.readSource()
	if err != nil {
		return nil, err
	}
	if e.isWrite && summary.Refusal != nil && !e.request.KeepsDroppedRows {
		return nil, summary.Refusal
	}
	if err := e.applyRule(); err != nil {
		return nil, err
	}
	if e.input.Files == nil {
		summary.Refusal = e.checkBadRows()
	}
	if e.Layout.StoredColumnCount > 0 {
		e.addedColumns = e.Layout.Names[e.Layout.StoredColumnCount:]
	}
	return summary, nil
}

func (e *planExecutor) finishWrite() error { return e.plan.WriteResult(e.ctx) }

// checkLoadOrder refuses a load whose time is before that of an earlier load, and detects a correction.
func (e *planExecutor) checkLoadOrder() error {
	usesLoadTime := func(load journal.Load) bool { return !load.IsDated || load.IsSnapshot } // otherwise only its rows' times matter
	for _, other := range e.Loads {
		switch {
		case len(e.Job.ScopeColumns) > 0 && other.IsDated && other.LatestTime >= e.report.LoadTime:
			return fault.New(fault.Refused, "the load's time, %s, is not after the rows of load %d, which reach %s",
				e.report.LoadTime, other.ID, e.Rule.TruncateTime(other.LatestTime)).
				WithSetting("close_within").WithHint("In this database, a load with close_within must be later than every dated row.")
		case !usesLoadTime(e.journalEntry) || !usesLoadTime(other):
		case other.SortTime > e.journalEntry.SortTime:
			return fault.New(fault.Refused, "the load's time, %s, is before that of load %d, %s", e.report.LoadTime, other.ID, e.Rule.TruncateTime(other.SortTime)).
				WithHint("In this database, loads must come in time order. Use `dimly undo` until load %d is undone, load this, and load the later ones again.", other.ID)
		case e.Rule.TruncateTime(other.SortTime) == e.report.LoadTime && !e.journalEntry.IsDated && !other.IsDated:
			e.diagnostics.correctedLoadID = other.ID
		}
	}
	return nil
}

// readSource sends the files' rows to the plan, or summarizes the source table.
func (e *planExecutor) readSource() (*ingest.Summary, error) {
	if e.input.Files != nil {
		return e.readFiles("Sending", ingest.Options{}, e)
	}
	file := journal.SourceFile{Name: e.report.Files[0], Checksum: e.sourceTable.Checksum}
	summary := &ingest.Summary{Files: []journal.SourceFile{file}, RowCount: e.sourceTable.RowCount, IgnoredColumns: e.sourceTable.UnusedColumns}
	e.recordSummary(summary)
	return summary, nil
}

// Observe implements ingest.Sink.
func (e *planExecutor) Observe(rows []ingest.Row) error {
	for i := range rows {
		row, kind, data := &rows[i], store.RowObserved, rows[i].EncodedValues
		if row.Kind == ingest.Deleted {
			kind, data = store.RowDeleted, row.Key()
		}
		if err := e.plan.SendRow(e.ctx, kind, row.SortTime, row.Line, data); err != nil {
			if located, ok := errors.AsType[*fault.Error](err); ok && located.Column != "" && len(e.report.Files) == 1 {
				located.WithLocation(e.report.Files[0], row.Line)
			}
			return err
		}
	}
	return nil
}

// Flush implements ingest.Sink.
func (*planExecutor) Flush() error { return nil }

// RetainKey implements ingest.Sink.
func (e *planExecutor) RetainKey(key string) error {
	return e.plan.SendRow(e.ctx, store.RowSkipped, "", 0, key)
}

// DropMergedKey implements ingest.Sink.
func (e *planExecutor) DropMergedKey(key string) error {
	return e.plan.SendRow(e.ctx, store.RowMerged, "", 0, key)
}

// applyRule runs the plan, and fills in the report's counts and rows.
func (e *planExecutor) applyRule() error {
	r, counts, keepsValues := e.report, e.counts, !e.isWrite || e.report.keepsAllRows
	e.request.OnProgress(report.Progress{Stage: "Comparing", RowCount: r.ReadCount})
	if err := e.plan.CollectRows(e.ctx, r.ReadCount, r.keepsAllRows && (e.input.Files != nil || r.ReadCount <= maxListedRowCount)); err != nil {
		return err
	}
	if counts.OutcomeCounts[store.OutcomeConflict] == 0 {
		if err := e.plan.ApplyRule(e.ctx, keepsValues); err != nil {
			return err
		}
	}
	droppedCount := counts.OutcomeCounts[string(report.Duplicate)] + counts.OutcomeCounts[string(report.Rejected)]
	if keepsValues || droppedCount+counts.OutcomeCounts[store.OutcomeConflict]+counts.OutcomeCounts[store.OutcomeLate]+counts.ContradictionCount+counts.FutureRowCount > 0 {
		if err := e.fetchChanges(); err != nil {
			return err
		}
	}
	if err := e.checkBlockingRows(); err != nil {
		return err
	}
	counted := []report.Outcome{report.New, report.Versioned, report.Overwritten, report.Deleted, report.Closed}
	if e.input.Files == nil {
		counted = append(counted, report.Duplicate, report.Rejected)
	}
	for _, o := range counted {
		*r.GetCounter(o) = counts.OutcomeCounts[string(o)]
	}
	r.UnchangedCount = r.ReadCount - r.NewCount - r.VersionedCount - r.OverwrittenCount - r.DeletedCount - r.DuplicateCount - r.FilteredCount - r.RejectedCount
	f := &e.diagnostics
	f.contradictionCount, f.removedVersionCount = counts.ContradictionCount, counts.RemovedVersionCount
	f.multiVersionKeyCount, f.openKeyCount = counts.MultiVersionKeyCount, counts.OpenKeyCount
	f.futureRowCount, r.MergedKeyCount = counts.FutureRowCount, counts.MergedKeyCount
	f.ignoredChangeCount = counts.IgnoredChangeCount
	return nil
}

// fetchChanges fetches as many rows as the report keeps.
func (e *planExecutor) fetchChanges() error {
	r := e.report
	limit, droppedLimit := defaultKeptRowCount, defaultKeptRowCount
	if r.keepsAllRows {
		limit, droppedLimit = maxListedRowCount, maxListedRowCount
	}
	if r.keepsAllRows && e.input.Files != nil {
		limit = max(limit, r.ReadCount)
	}
	if r.keepsDroppedRows {
		droppedLimit = math.MaxInt32
	}
	return e.plan.ListChanges(e.ctx, limit, droppedLimit, e.recordChange)
}

// recordChange stores c in the report, or as an example for an error message.
func (e *planExecutor) recordChange(c store.PlannedChange) error {
	j, outcome, reason := e.Job, report.Outcome(c.Outcome), c.RejectionReason
	o := scd.Observation{ObservationRecord: scd.ObservationRecord{SortTime: c.SortTime, Kind: scd.Observed}}
	if c.Kind != store.RowObserved {
		o.Kind = scd.Absent
	}
	if len(e.exampleRowsByOutcome[c.Outcome]) < maxExampleCount {
		e.exampleRowsByOutcome[c.Outcome] = append(e.exampleRowsByOutcome[c.Outcome], e.describeChange(c))
	}
	switch outcome {
	case store.OutcomeConflict, store.OutcomeLate:
		return nil
	case store.OutcomeFuture:
		e.diagnostics.futureRowExamples = e.exampleRowsByOutcome[c.Outcome]
		return nil
	case store.OutcomeContradiction:
		if len(e.diagnostics.contradictionExamples) < maxExampleCount {
			e.diagnostics.contradictionExamples = append(e.diagnostics.contradictionExamples, describeContradiction(j, c.Key, e.Rule.TruncateTime(c.SortTime), c.Effect.OldValues, c.NewValues))
		}
		return nil
	case report.Closed:
		reason = reasonMissing
		if c.Kind == store.RowMerged {
			reason = reasonMergedByDedupe
		}
	case report.Duplicate:
		reason = "identical to another row"
	case report.Rejected:
	default:
		reason = describeEffect(e.Rule, o, c.Effect)
	}
	var old []byte
	if outcome != report.Unchanged {
		old = value.AppendAll(nil, c.Effect.OldValues)
	}
	return e.report.storeRow(outcome, c.LineNumber, reason, string(value.AppendAll(nil, slices.Concat(c.Key, c.NewValues))), old)
}

func (e *planExecutor) describeChange(c store.PlannedChange) string {
	if c.RejectionReason != "" {
		return e.Job.FormatKey(c.Key) + ": " + value.SanitizeForTerminal(c.RejectionReason)
	}
	var at value.Time
	if e.journalEntry.IsDated {
		at = e.Rule.TruncateTime(c.SortTime)
	}
	return describeRow(e.Job, &e.journalEntry, c.Key, at, c.LineNumber)
}

// newRefusal returns an error that lists the examples of outcome. The verb in format receives its row count.
func (e *planExecutor) newRefusal(outcome, format string) *fault.Error {
	rowCount, examples := e.counts.OutcomeCounts[outcome], e.exampleRowsByOutcome[outcome]
	err := fault.New(fault.Refused, format, fault.FormatCount(rowCount, "row")).WithLocation(fault.FormatNames(e.report.Files), 0).WithDetails(examples...)
	if rowCount > len(examples) {
		err.WithDetails("and " + fault.FormatNumber(rowCount-len(examples)) + " more")
	}
	return err
}

// checkBlockingRows returns the refusal that neither a setting nor --force overrides.
func (e *planExecutor) checkBlockingRows() error {
	switch {
	case e.counts.OutcomeCounts[store.OutcomeConflict] > 0:
		return e.newRefusal(store.OutcomeConflict, "a key is repeated with different values, in %s").WithCause(ingest.ErrRepeatedKey).WithSetting("keys").
			WithHint("Add a key column that tells them apart, name a date column as effective_date, or leave one row for each key with where or a view.")
	case e.counts.OutcomeCounts[store.OutcomeLate] > 0:
		return e.newRefusal(store.OutcomeLate, "%s would change a key's past, from before it was last seen").
			WithHint("In this database, rows must come in time order. Use `dimly undo` to go back to before them, load this, and load the later ones again.")
	}
	return nil
}

// checkBadRows applies bad_rows to a source table, whose rows bypass package ingest.
func (e *planExecutor) checkBadRows() *fault.Error {
	switch skipsBadRows := e.Job.BadRowPolicy == job.SkipBadRows; {
	case e.report.RejectedCount > 0 && !skipsBadRows:
		return e.newRefusal(string(report.Rejected), "%s cannot be read, so nothing was loaded").WithSetting("bad_rows").
			WithHint("Fix the source, or set bad_rows: skip to load the other rows.")
	case e.counts.KeylessRowCount > 0 && e.journalEntry.IsSnapshot:
		return e.newRefusal(string(report.Rejected), "%s cannot be read, nor all their keys").
			WithHint("They cannot be skipped, since missing_keys: close might close a member that the source holds. Fix them, or leave them out with where.")
	}
	return nil
}
