package load

import (
	"cmp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/asof"
	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// factExecutor loads a store.FactTable.
type factExecutor struct {
	*session
	table    store.FactTable
	resolver *asof.Resolver
	writer   *journal.FactWriter // nil in a preview

	supersededIDs  roaring64.Bitmap // with keys, the rows that a load with a later time holds
	supersededKeys journal.KeySet   // the keys that such a load deleted
	replacedRows   replacedRows     // without keys, the rows of the load that this one corrects
	omittedIDs     roaring64.Bitmap // with keys, those of its rows that this one has not read

	batch, pendingBatch    factBatch // the store looks up one batch's keys while the other is applied
	linkKeys               []int64
	updatedIDs, deletedIDs roaring64.Bitmap
	lastID                 int64
	supersededCount        int
	missesByLink           []linkMisses // by link
}

// factBatch is consecutive rows, whose lookups share their cache misses.
type factBatch struct {
	rows    []ingest.Row
	values  [][]value.Value // by row, its keys and fields; a deletion's fields are NULL
	lookups []func() (store.FactRow, error)
}

const factBatchSize = 512

func (f *factExecutor) openSource() error {
	if err := f.openUnloadedFiles(); err != nil || f.report.EarlierLoadID != 0 {
		return err
	}
	if len(f.Job.Keys) > 0 || f.request.LoadTime != "" || len(f.Loads) == 0 {
		return nil
	}
	// The clock gives every run a new time, at which the same rows would be appended again.
	checksums, err := f.input.ComputeChecksums(f.ctx)
	for _, load := range slices.Backward(f.Loads) {
		if err == nil && !slices.ContainsFunc(checksums, func(checksum string) bool { return !load.HasFile(checksum) }) {
			f.request.LoadTime = string(load.SortTime)
			return cmp.Or(f.setTime(), f.openUnloadedFiles())
		}
	}
	return err
}

func (f *factExecutor) applyRows() (summary *ingest.Summary, err error) {
	if f.resolver, err = asof.NewResolver(f.table, f.input.Size()); err != nil {
		return nil, err
	}
	f.startLinkCounts()
	if f.diagnostics.droppedLinkGuard, err = f.buildDroppedLinkGuard(); err != nil {
		return nil, err
	}
	if err := f.readOtherLoads(); err != nil {
		return nil, err
	}
	f.lastID, f.diagnostics.storeNotes = f.table.GetLastID(), f.table.ListNotes()
	f.journalEntry.FirstSK, f.journalEntry.LatestTime = f.lastID+1, f.journalEntry.SortTime
	if f.isWrite {
		if err := f.table.BeginLoad(&f.journalEntry); err != nil {
			return nil, err
		}
		f.writer = journal.NewFactWriter(f.table, f.journalEntry.ID)
	}
	options := ingest.Options{}
	if !f.isWrite {
		options.SampleRowCount = f.request.SampleRowCount
	}
	if summary, err = f.readFiles("Reading", options, f); err != nil {
		return nil, err
	}
	if options.SampleRowCount > 0 {
		f.report.IsSampled = summary.IsSampled
		return summary, nil
	}
	if err := f.removeReplacedRows(); err != nil {
		return nil, err
	}
	if f.diagnostics.orphanedRows, err = f.table.CountOrphans(&f.deletedIDs); err != nil {
		return nil, err
	}
	if err := f.rekeyStoredRows(); err != nil {
		return nil, err
	}
	f.diagnostics.replacementGuard = f.buildReplacementGuard()
	summary.Refusal = cmp.Or(summary.Refusal, f.buildRepeatError(), f.buildMissError())
	return summary, f.addFactNotes()
}

// readOtherLoads reads what decides which stored rows this load may replace.
func (f *factExecutor) readOtherLoads() error {
	sortTime := f.journalEntry.SortTime
	f.supersededKeys = journal.KeySet{}
	for i := range slices.Backward(f.Loads) {
		load := &f.Loads[i]
		if len(f.Job.Keys) == 0 && load.SortTime == sortTime {
			return f.replacedRows.readRows(f.table, load)
		}
		if len(f.Job.Keys) == 0 || load.SortTime <= sortTime {
			continue
		}
		ids, err := journal.ReadStatedIDs(f.table, load)
		if err != nil {
			return err
		}
		f.supersededIDs.Or(ids)
		if err := f.supersededKeys.ReadDeletedKeys(f.table, load); err != nil {
			return err
		}
	}
	return f.readCorrectedIDs()
}

// Observe implements ingest.Sink. Of a change feed's events for one key, the last is the row.
func (f *factExecutor) Observe(rows []ingest.Row) error {
	row := rows[len(rows)-1]
	for _, earlier := range rows[:len(rows)-1] {
		if f.report.countRow(report.Duplicate) {
			if err := f.report.storeRow(report.Duplicate, earlier.Line, "a later event has the same key", earlier.Key(), nil); err != nil {
				return err
			}
		}
	}
	if row.Kind == ingest.Deleted {
		row.EncodedValues = row.Key()
	} else if row.SortTime != "" {
		row.EncodedValues = row.EncodedValues[:len(row.EncodedValues)-len(value.AppendText(nil, string(row.SortTime)))]
	}
	f.batch.rows = append(f.batch.rows, row)
	if len(f.batch.rows) < factBatchSize {
		return nil
	}
	return f.advanceBatches()
}

// Flush implements ingest.Sink.
func (f *factExecutor) Flush() error {
	if err := f.advanceBatches(); err != nil {
		return err
	}
	return f.advanceBatches()
}

// RetainKey implements ingest.Sink. A fact load removes no row for being absent.
func (*factExecutor) RetainKey(string) error { return nil }

// DropMergedKey implements ingest.Sink.
func (*factExecutor) DropMergedKey(string) error { return nil }

// advanceBatches starts the lookups of the current batch, and applies the previous one.
func (f *factExecutor) advanceBatches() (err error) {
	b, width := &f.batch, len(f.Layout.MappedIndexes)
	for n := range b.rows {
		if n == len(b.values) {
			b.values = append(b.values, make([]value.Value, width))
		}
		decoded, err := value.DecodeAll(b.values[n][:0], b.rows[n].EncodedValues)
		clear(b.values[n][len(decoded):])
		if err == nil && len(f.Job.Keys) > 0 && !f.table.IsEmpty() {
			b.lookups = append(b.lookups, nil)
			b.lookups[n], err = f.table.StartLookup(decoded[:len(f.Job.Keys)])
		}
		if err != nil {
			return err
		}
	}
	f.batch, f.pendingBatch = f.pendingBatch, f.batch
	err = f.applyBatch(b)
	b.rows, b.lookups = b.rows[:0], b.lookups[:0]
	return err
}

func (f *factExecutor) applyBatch(b *factBatch) error {
	results, err := f.resolver.Resolve(b.values[:len(b.rows)])
	linkCount := len(f.resolver.Links)
	for n := 0; n < len(b.rows) && err == nil; n++ {
		var stored store.FactRow
		if len(b.lookups) > 0 {
			if stored, err = b.lookups[n](); err != nil {
				break
			}
		}
		row := &b.rows[n]
		if row.Kind == ingest.Deleted {
			err = f.applyDeletion(row, stored)
		} else if err = f.countLookups(row, b.values[n], results[n*linkCount:][:linkCount]); err == nil {
			err = f.applyRow(row, b.values[n], stored)
		}
	}
	return err
}

// isSuperseded reports whether a load with a later time decides the key's row.
func (f *factExecutor) isSuperseded(row *ingest.Row, stored store.FactRow) bool {
	return stored.Cells != nil && f.supersededIDs.Contains(uint64(stored.ID)) || f.supersededKeys.Contains(row.Key())
}

// applyRow applies a row whose keys of the links are in f.linkKeys. stored.Cells is nil if no row has its key.
func (f *factExecutor) applyRow(row *ingest.Row, values []value.Value, stored store.FactRow) error {
	isEqual := stored.Cells != nil
	for i := 0; isEqual && i < len(values); i++ {
		isEqual = stored.Cells[f.Layout.MappedIndexes[i]] == values[i]
	}
	if len(f.Job.Keys) == 0 {
		stored.ID, isEqual = f.replacedRows.consumeEqualRow(row.EncodedValues)
	}
	if stored.Cells != nil {
		f.omittedIDs.Remove(uint64(stored.ID))
	}
	if f.writer != nil && (isEqual || stored.Cells != nil) {
		f.writer.AddStatedRow(stored.ID)
	}
	switch {
	case isEqual:
		return f.report.recordRow(report.Unchanged, row)
	case f.isSuperseded(row, stored):
		return f.recordSupersededRow(row)
	case stored.Cells != nil:
		return f.updateRow(row, values, stored)
	}
	f.lastID++
	if err := f.report.recordRow(report.New, row); err != nil || f.writer == nil {
		return err
	}
	return cmp.Or(f.writer.AddNewRow(row.EncodedValues), f.table.InsertRow(f.lastID, row.EncodedValues, f.linkKeys))
}

func (f *factExecutor) recordSupersededRow(row *ingest.Row) error {
	f.supersededCount++
	if !f.report.countRow(report.Unchanged) {
		return nil
	}
	return f.report.storeRow(report.Unchanged, row.Line, "a load with a later time has this key", row.EncodedValues, nil)
}

func (f *factExecutor) updateRow(row *ingest.Row, values []value.Value, stored store.FactRow) error {
	f.updatedIDs.Add(uint64(stored.ID))
	if err := f.recordChange(report.Overwritten, row, stored); err != nil || f.writer == nil {
		return err
	}
	change := journal.FactChange{ID: stored.ID, Checksum: journal.ComputeFactChecksum(row.EncodedValues), PreviousCells: stored.Cells}
	return cmp.Or(f.writer.AddChange(change), f.table.UpdateRow(stored, values, f.linkKeys))
}

func (f *factExecutor) applyDeletion(row *ingest.Row, stored store.FactRow) error {
	if f.writer != nil {
		if err := f.writer.AddDeletedKey(row.Key()); err != nil {
			return err
		}
	}
	switch {
	case stored.Cells == nil:
		return f.report.recordRow(report.Unchanged, row)
	case f.supersededIDs.Contains(uint64(stored.ID)):
		return f.recordSupersededRow(row)
	}
	return f.deleteRow(report.Deleted, row, stored)
}

// deleteRow records a deletion, which finishWrite makes.
func (f *factExecutor) deleteRow(outcome report.Outcome, row *ingest.Row, stored store.FactRow) error {
	f.deletedIDs.Add(uint64(stored.ID))
	if err := f.recordChange(outcome, row, stored); err != nil || f.writer == nil {
		return err
	}
	return f.writer.AddChange(journal.FactChange{ID: stored.ID, IsDeleted: true, PreviousCells: stored.Cells})
}

func (f *factExecutor) recordChange(outcome report.Outcome, row *ingest.Row, stored store.FactRow) error {
	if !f.report.countRow(outcome) {
		return nil
	}
	return f.report.storeRow(outcome, row.Line, "", row.EncodedValues, value.AppendAll(nil, schema.SelectColumns(stored.Cells, f.Layout.Fields)))
}

// removeReplacedRows deletes the rows of the corrected load that this one lacks.
func (f *factExecutor) removeReplacedRows() error {
	return f.table.ScanBatches(f.replacedRows.listRemainingIDs(), func(rows []store.FactRow) (err error) {
		for n := 0; n < len(rows) && err == nil; n++ {
			if slices.ContainsFunc(f.replacedRows.unmappedIndexes, func(c int) bool { return !rows[n].Cells[c].IsNull() }) {
				f.replacedRows.unmappedRowCount++
			}
			err = f.deleteRow(report.Closed, &ingest.Row{}, rows[n])
		}
		return err
	})
}

func (f *factExecutor) finishWrite() error {
	f.journalEntry.LastSK = f.lastID
	if err := f.table.DeleteRows(&f.deletedIDs); err != nil {
		return err
	}
	if err := f.writer.Close(); err != nil {
		return err
	}
	needs := f.resolver.ListRequirements()
	f.resolver, f.replacedRows = nil, replacedRows{} // their memory is free for the sort of the indexes
	orphans, err := f.table.FinishLoad(&f.journalEntry, needs)
	if err == nil && len(orphans) > 0 && !f.request.IsForced {
		return store.NewOrphansError("the load", orphans)
	}
	return err
}
