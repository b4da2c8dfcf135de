package rewrite

import (
	"errors"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

const maxExampleCount = 100

// storedKey is a natural key as the table and the journal have it before the rewrite.
type storedKey struct {
	store.Member
	journalKey string
	history    scd.KeyHistory
}

func (w *rewriter) awaitStoredKey(pending pendingKey) (k storedKey, err error) {
	if k.Member, err = pending.lookup.Await(); err != nil {
		return k, err
	}
	for _, row := range k.Rows {
		w.visitedSKs.Add(row.SK)
	}
	if violations := k.FindViolations(); len(violations) > 0 {
		return k, fault.New(fault.Refused, "the history of %s is damaged: %s", w.newMetadata.Job.FormatKey(k.Key), violations[0].Description).
			WithLocation(w.report.Database, 0).WithHint("Nothing was written. `dimly check --sql` prints the SQL that repairs it.")
	}
	k.journalKey = w.oldTable.GetCodec().EncodeJournalKey(k.Member, pending.encodedKey)
	k.history, err = w.oldJournal.ReadHistory(k.journalKey, k.ListVersions())
	return k, err
}

// rewriteKeys rewrites the first of keys, which takes over the histories of the others.
func (w *rewriter) rewriteKeys(keys []storedKey) error {
	m, histories := store.Member{Key: keys[0].Key, InferredSK: keys[0].InferredSK}, make([]scd.KeyHistory, len(keys))
	for i, k := range keys {
		histories[i] = k.history
		for _, row := range k.Rows {
			m.Rows = append(m.Rows, w.extendRow(row))
		}
	}
	m.SortRows()
	result, err := w.rule.RewriteKey(histories, m.BindSKAllocator(w.newTable.AllocateSK))
	if err != nil {
		return w.describeKeyError(m.Key, err)
	}
	if violations := scd.FindDateViolations(result.Versions); len(violations) > 0 {
		return w.describeKeyError(m.Key, errors.New(violations[0].Description))
	}
	for _, v := range result.Versions {
		for i, c := range w.newMetadata.Layout.Keys {
			v.Values[c] = m.Key[i]
		}
	}
	record := journal.KeyRecord{Key: keys[0].journalKey}
	if err := w.trackResult(m, &result, &record); err != nil || w.writer == nil {
		return err
	}
	if record.IsCheckpoint, err = w.needsCheckpoint(keys, &result); err != nil {
		return err
	}
	if record.IsCheckpoint {
		record.Observations = result.Records
	}
	for _, alias := range keys[1:] {
		if err := w.writer.WriteMember(store.Member{}, &scd.Result{}, &journal.KeyRecord{Key: alias.journalKey, IsCheckpoint: true}, false); err != nil {
			return err
		}
	}
	return w.writer.WriteMember(m, &result, &record, true)
}

// trackResult sets result.IsChanged by the cells that it would store, and counts a change.
func (w *rewriter) trackResult(m store.Member, result *scd.Result, record *journal.KeyRecord) error {
	if err := w.reportProgress(); err != nil {
		return err
	}
	after := w.newTable.GetCodec().PredictRows(m, result.Versions, w.entry.RunTime)
	result.IsChanged = !slices.EqualFunc(m.Rows, after, func(a, b store.Row) bool { return slices.Equal(a.Cells, b.Cells) })
	if !result.IsChanged {
		return nil
	}
	w.countChange(m, after, record)
	return w.newTable.TrackMember(m, result.Versions, &w.entry)
}

// extendRow returns a stored row with the new layout's columns, of which those that the table still lacks are NULL.
func (w *rewriter) extendRow(row store.Row) store.Row {
	if layout := w.newMetadata.Layout; len(row.Cells) != len(layout.Names) {
		cells, values := make([]value.Value, len(layout.Names)), make([]value.Value, len(layout.Names))
		copy(cells, row.Cells)
		copy(values, row.Values)
		row.Cells, row.Values = cells, values
	}
	return row
}

// needsCheckpoint reports whether the journal would not give the key's new records without one.
func (w *rewriter) needsCheckpoint(keys []storedKey, result *scd.Result) (bool, error) {
	if len(keys) > 1 || !slices.EqualFunc(keys[0].history.Versions, result.Versions, func(a, b scd.Version) bool { return a.SK == b.SK }) {
		return true, nil
	}
	// A snapshot that only implies the key's absence may now be the one that closes it, and its retraction must find the key.
	for n, v := range result.Versions {
		if v.To != scd.OpenEnd && (n == len(result.Versions)-1 || result.Versions[n+1].From != v.To) {
			return true, nil
		}
	}
	// Likewise for a late load that only confirmed a backdated first version, and now starts it.
	first := slices.IndexFunc(result.Records, func(m scd.ObservationRecord) bool { return m.Kind == scd.Observed })
	if !w.rule.NewRule.ShouldBackdate && first >= 0 && result.Records[first].SK == 0 {
		return true, nil
	}
	records, err := w.newJournal.ReadObservations(keys[0].journalKey, result.Versions)
	return !scd.MatchesCheckpoint(records, result.Records), err
}

func (w *rewriter) describeKeyError(key []value.Value, cause error) error {
	err := fault.New(fault.Refused, "cannot keep the history of %s: %w", w.newMetadata.Job.FormatKey(key), cause).WithLocation(w.report.Database, 0)
	hint := "Change the job"
	if located, ok := errors.AsType[*columnError](cause); ok {
		hint = "Choose another type, or set decimal or date_format under source"
		err.WithColumn(located.name).WithSetting("type")
	}
	if _, ok := errors.AsType[*scd.AliasConflictError](cause); ok {
		hint = "If they are two members, remove the alias"
		err.WithSetting("aliases")
	}
	observation, ok := errors.AsType[*scd.ObservationError](cause)
	if !ok || observation.LoadID == 0 {
		return err.WithHint("Nothing was written. %s, or correct its rows with SQL.", hint)
	}
	file, line := w.oldMetadata.Loads[observation.LoadID-1].LocateLine(observation.Line)
	if line > 0 {
		file += ", " + fault.FormatLine(file, line)
	}
	return err.WithDetails("it is from load "+fault.FormatNumber(observation.LoadID)+" ("+file+")").
		WithHint("Nothing was written. %s. If that load was wrong, remove it first with `dimly retract`.", hint)
}

// countChange adds a changed key to the report and the entry's counts, and describes the change in record.
func (w *rewriter) countChange(m store.Member, after []store.Row, record *journal.KeyRecord) {
	r, before := w.report, m.Rows
	keptCount := 0
	for n, old := range scd.PairVersions(m.ListVersions(), store.Member{Rows: after}.ListVersions()) {
		if old < 0 {
			continue
		}
		keptCount++
		if !slices.Equal(before[old].Cells, after[n].Cells) {
			r.UpdatedCount++
		}
	}
	r.ChangedKeyCount, r.AddedCount, r.RemovedCount = r.ChangedKeyCount+1, r.AddedCount+len(after)-keptCount, r.RemovedCount+len(before)-keptCount
	examples := &r.Examples
	switch {
	case len(before) == 0:
		record.Outcome = scd.New
	case len(after) == 0:
		record.Outcome = scd.Ended
	case keptCount < max(len(before), len(after)):
		record.Outcome = scd.Versioned
	default:
		record.Outcome, examples = scd.Overwritten, &w.updateExamples
	}
	*(*report.Counts)(&w.entry.Counts).GetCounter(report.ConvertOutcome(record.Outcome, 0))++
	for i := 0; i < len(w.newMetadata.Layout.Fields) && len(before) > 0 && len(after) > 0; i++ {
		c := w.newMetadata.Layout.Fields[i]
		if old, current := before[len(before)-1].Values[c], after[len(after)-1].Values[c]; old != current {
			record.Fields = append(record.Fields, journal.FieldChange{ColumnIndex: c, OldValue: old, NewValue: current})
		}
	}
	if len(*examples) < maxExampleCount {
		codec := w.newTable.GetCodec()
		*examples = append(*examples, Example{Key: m.Key, OldVersions: store.FormatVersions(codec, before), NewVersions: store.FormatVersions(codec, after)})
	}
}
