package sqlite

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

type factWriteState struct {
	insertBatch   rowBatch
	insertedCount int64
	linkIndexes   []int // the column of each link
}

// kindFactSchema is the kind of the journal's part that holds a factSchema.
const kindFactSchema journal.PartKind = "fact_schema"

// factSchema is what undo needs to know of a fact load, other than its rows.
type factSchema struct {
	Renames       schema.Renames `json:"renames,omitempty"`
	PreviousLinks []linkRecord   `json:"previous_links,omitempty"`
}

// beginWrites is Dimension.beginWrites for a fact table, which has no fingerprints and no triggers that count edits.
func (t *FactTable) beginWrites() error {
	d := t.baseDimension
	if t.writeError != nil {
		return t.writeError
	}
	t.unfinishedDimensions = append(t.unfinishedDimensions, d)
	if err := t.tuneForWrites(); err != nil {
		return err
	}
	if err := d.registerDimension(); err != nil {
		return err
	}
	// A row goes to a random page of each index.
	return cmp.Or(d.saveTableName(), t.conn.Exec("PRAGMA cache_size = -65536"))
}

// BeginLoad implements store.FactWriter.
func (t *FactTable) BeginLoad(load *journal.Load) (err error) {
	d := t.baseDimension
	if err := t.beginWrites(); err != nil {
		return err
	}
	if t.isUnused() {
		if err := t.dropObsoleteColumns(); err != nil {
			return err
		}
	}
	if d.table.exists {
		load.AddedColumns, err = t.alterTable()
	} else {
		err = t.createTable()
	}
	if err != nil {
		return err
	}
	l := d.Layout
	load.Columns, load.Types, t.storedNames = l.Names, l.Types, l.Names
	t.buildQueries()
	t.linkIndexes = mapSlice(d.Job.Links, func(link job.Link) int { return schema.FindName(l.Names, link.Column) })
	t.insertBatch = d.newBatch(slices.Concat(l.MappedIndexes, t.linkIndexes, []int{l.SKIndex}), nil)
	if t.IsEmpty() { // building the indexes after the rows is faster
		err = cmp.Or(t.dropIndexes(nil), t.conn.Exec("PRAGMA cache_size = -5120"))
	} else {
		err = t.syncIndexes(t.listIndexes(t.newLinks))
	}
	t.conn.StartQueue()
	return err
}

// InsertRow implements store.FactWriter.
func (t *FactTable) InsertRow(id int64, encoded string, linkKeys []int64) error {
	// From this many new rows on, building the links' indexes again is faster than maintaining them.
	const minRebuildCount, storedRowsPerNewRow = 20_000, 8
	t.insertedCount++
	if t.insertedCount == max(t.lastID/storedRowsPerNewRow, minRebuildCount) && !t.IsEmpty() {
		if err := t.dropIndexes(t.listIndexes(nil)); err != nil {
			return err
		}
	}
	b := &t.insertBatch
	b.args = append(b.args, encoded...)
	for _, key := range linkKeys {
		b.args = value.AppendInt(b.args, key)
	}
	if t.insertedCount > 1 && !t.baseDimension.table.hasUserTriggers {
		b.args = value.Value{}.Append(b.args) // SQLite assigns the next ID without a B-tree search
	} else {
		b.args = value.AppendInt(b.args, id)
	}
	return b.finishRow(t.conn)
}

// UpdateRow implements store.FactWriter.
func (t *FactTable) UpdateRow(old store.FactRow, values []value.Value, linkKeys []int64) error {
	cells := slices.Clone(old.Cells)
	for i, c := range t.baseDimension.Layout.MappedIndexes {
		cells[c] = values[i]
	}
	for i, key := range linkKeys {
		cells[t.linkIndexes[i]] = value.Int(key)
	}
	changed := diffCells(old.Cells, cells)
	if len(changed) == 0 {
		return nil
	}
	return t.baseDimension.updateRow(store.Row{Version: scd.Version{SK: old.ID}, Cells: cells}, changed)
}

// SetLinkKey implements store.FactWriter.
func (t *FactTable) SetLinkKey(id int64, link *store.OpenLink, key int64) error {
	statement := "UPDATE " + t.baseDimension.Layout.quotedTable + " SET " + quoteName(link.Column) + " = ? WHERE " + job.FactRowColumn + " = ?"
	return t.conn.Enqueue(statement, value.Int(key), value.Int(id))
}

// DeleteRows implements store.FactWriter.
func (t *FactTable) DeleteRows(ids *roaring64.Bitmap) error {
	const minRebuildCount = 20_000
	if count := int64(ids.GetCardinality()); count > max(t.lastID/4, minRebuildCount) { // finishWrites builds them again
		if err := t.dropIndexes(nil); err != nil {
			return err
		}
	}
	statement := "DELETE FROM " + t.baseDimension.Layout.quotedTable + " WHERE " + factRangeCondition
	return visitRanges(ids, func(bounds ...value.Value) error { return t.conn.Enqueue(statement, bounds...) })
}

// FinishLoad implements store.FactWriter.
func (t *FactTable) FinishLoad(load *journal.Load, needs store.FactRequirements) ([]store.OrphanedRows, error) {
	if err := cmp.Or(t.insertBatch.flush(t.conn), t.conn.CloseQueue()); err != nil {
		return nil, err
	}
	previousLinks, err := t.readOwnLinks()
	if err != nil {
		return nil, err
	}
	if err := t.saveLoad(load, previousLinks, needs); err != nil {
		return nil, err
	}
	synced, err := t.syncDimensions(slices.Concat(t.newLinks, previousLinks), needs)
	return synced.Orphans, err
}

func (t *FactTable) saveLoad(load *journal.Load, previousLinks []storedLink, needs store.FactRequirements) error {
	encoded, err := json.Marshal(factSchema{Renames: t.baseDimension.Renames, PreviousLinks: mapSlice(previousLinks, storedLink.toRecord)})
	if err != nil {
		return err
	}
	if err := cmp.Or(t.PutPart(load.ID, kindFactSchema, 0, string(encoded)), t.baseDimension.saveLoad(load)); err != nil {
		return err
	}
	for _, calendar := range slices.Sorted(maps.Keys(needs.Years)) {
		if err := t.extendCalendar(calendar, needs.Years[calendar], load.ID); err != nil {
			return err
		}
	}
	return t.finishWrites(t.newLinks)
}

// finishWrites stores the table's links, their indexes and its state.
func (t *FactTable) finishWrites(links []storedLink) error {
	d := t.baseDimension
	for _, finish := range []func() error{
		func() error { return t.syncIndexes(t.listIndexes(links)) },
		func() error { return t.saveLinks(d.state.id, links) },
		t.createTrigger, d.recordSchemaVersion, d.saveDimension,
	} {
		if err := finish(); err != nil {
			return err
		}
	}
	t.unfinishedDimensions = slices.DeleteFunc(t.unfinishedDimensions, func(other *Dimension) bool { return other == d })
	return nil
}
