package sqlite

import (
	"cmp"
	"path/filepath"
	"slices"

	"dimly/etl/internal/native"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

type writeState struct {
	clockTime     value.Time
	wasUnmodified bool // no other client had modified the table
	insertBatch   rowBatch
	newKeyBatch   rowBatch      // unused unless SQLite can assign the technical keys
	nextAutoSK    int64         // the next technical key that SQLite would assign
	rowTemplate   []value.Value // the row of a new key, without its key and fields
	modifiedSKs   []int64       // updated or deleted, for the table of recent versions
	lookupSQL     string
	rangeSQL      string
	keysTable     string // the temporary table that indexes the keys, or ""
	sqlBuffer     []byte
}

// BeginLoad implements store.RowWriter.
func (d *Dimension) BeginLoad(load *journal.Load) error {
	d.clockTime = load.RunTime
	if err := d.beginWrites(); err != nil {
		return err
	}
	if err := d.prepareTable(load); err != nil {
		return err
	}
	l := d.Layout
	d.rowTemplate = l.encodeRow(make([]value.Value, len(l.Keys)), scd.Version{Number: 1, From: load.StartTime, To: scd.OpenEnd}, nil, d.clockTime).Cells
	d.startBatches()
	return nil
}

// EnablePipelining implements store.RowWriter. It does nothing for an adopted table or one with user triggers, where writing one key
// could change the rows of another.
func (d *Dimension) EnablePipelining() bool {
	if d.Layout.isAdopted || d.table.hasUserTriggers {
		return false
	}
	d.conn.StartQueue()
	return !d.table.isEmpty
}

// beginWrites starts the dimension's writes. It clears the fingerprints if another client has written since dimly's last
// transaction.
func (d *Dimension) beginWrites() error {
	if d.writeError != nil {
		return d.writeError
	}
	d.unfinishedDimensions = append(d.unfinishedDimensions, d)
	d.wasUnmodified, d.state.MayHaveEdits = d.isUnmodified(), d.mayHaveEdits()
	if err := d.tuneForWrites(); err != nil {
		return err
	}
	if err := d.registerDimension(); err != nil {
		return err
	}
	if err := d.recordTableName(); err != nil {
		return err
	}
	if err := d.dropTriggers(); err != nil || d.hasValidFingerprints() {
		return err
	}
	d.state.FingerprintSeed = d.Layout.HashSeed
	return d.clearFingerprints()
}

func (d *Dimension) prepareTable(load *journal.Load) (err error) {
	l := d.Layout
	if !d.table.exists {
		if err := d.clearInferredKeys(); err != nil {
			return err
		}
	}
	if d.table.shouldRecreate {
		return d.recreateForJob()
	}
	if !d.table.exists {
		d.state.RetainedColumns, d.state.ControlColumns = nil, nil
		if err := d.deleteLoads(1); err != nil {
			return err
		}
		return d.conn.Exec(l.buildCreateTableSQL())
	}
	if load.AddedColumns, err = d.addColumns(); err != nil {
		return err
	}
	if err := d.applyRetyping(load); err != nil {
		return err
	}
	if d.table.isEmpty && !l.isAdopted { // building the indexes after the rows is faster
		return d.dropIndexes(d.Job.Table, func(name string) bool {
			return slices.ContainsFunc(l.listIndexes(), func(x indexDefinition) bool { return x.matchesName(name) })
		})
	}
	return d.createIndexes()
}

// WriteMember implements store.RowWriter.
func (d *Dimension) WriteMember(m store.Member, versions []scd.Version) ([]journal.RowChange, error) {
	rows, pairs := d.Layout.encodeRows(m, versions, d.clockTime)
	return d.replaceRows(m, rows, pairs, d.insertRow)
}

// replaceRows replaces the rows of m; pairs[n] is the index in m.Rows of after[n], or -1.
func (d *Dimension) replaceRows(m store.Member, after []store.Row, pairs []int, insert func([]value.Value) error) ([]journal.RowChange, error) {
	var changes []journal.RowChange
	before, isKept := m.Rows, make([]bool, len(m.Rows))
	for _, old := range pairs {
		if old >= 0 {
			isKept[old] = true
		}
	}
	for old, row := range before {
		if isKept[old] {
			continue
		}
		if err := d.deleteRow(row.SK); err != nil {
			return nil, err
		}
		changes = append(changes, journal.RowChange{Operation: journal.Deleted, SK: row.SK, PreviousCells: diffCells(row.Cells, make([]value.Value, len(row.Cells)))})
	}
	if d.Layout.isAdopted {
		if err := d.offsetVersionNumbers(before, after, pairs); err != nil {
			return nil, err
		}
	}
	for _, n := range d.Layout.orderUpdates(m, after, pairs) {
		oldCells := diffCells(before[pairs[n]].Cells, after[n].Cells)
		if len(oldCells) == 0 {
			continue
		}
		if err := d.updateRow(after[n], oldCells); err != nil {
			return nil, err
		}
		changes = append(changes, journal.RowChange{Operation: journal.Updated, SK: after[n].SK, PreviousCells: oldCells, Checksum: d.Layout.computeChecksum(after[n].Cells)})
	}
	for n, row := range after {
		if pairs[n] >= 0 {
			continue
		}
		var err error
		if d.placeholderSKs[row.SK] {
			err = d.overwritePlaceholder(row)
		} else {
			err = insert(row.Cells)
		}
		if err != nil {
			return nil, err
		}
		changes = append(changes, journal.RowChange{Operation: journal.Inserted, SK: row.SK, Checksum: d.Layout.computeChecksum(row.Cells)})
	}
	return changes, nil
}

// orderUpdates returns the indexes in after of the kept rows. The unique index is checked after every statement, so the order is:
// rows that leave the key of m, ends that move earlier, ends that move later, and rows that join it from an alias.
func (l *tableLayout) orderUpdates(m store.Member, after []store.Row, pairs []int) []int {
	var leaving, earlier, later, joining []int
	for n, old := range pairs {
		if old < 0 {
			continue
		}
		from, to := &m.Rows[old], &after[n]
		switch changesKey := slices.ContainsFunc(l.Keys, func(c int) bool { return from.Values[c] != to.Values[c] }); {
		case changesKey && slices.Equal(l.ExtractKey(to.Values), m.Key):
			joining = append(joining, n)
		case changesKey:
			leaving = append(leaving, n)
		case l.hasLaterEnd(to, from):
			later = append(later, n)
		default:
			earlier = append(earlier, n)
		}
	}
	slices.Reverse(later)
	return append(append(append(leaving, earlier...), later...), joining...)
}

// hasLaterEnd compares two rows' stored ends, which are in different conventions if the layout reencodesDates.
func (l *tableLayout) hasLaterEnd(a, b *store.Row) bool {
	if !l.reencodesDates {
		return a.To > b.To
	}
	return cmp.Or(a.Cells[l.ToIndex].Raw(), string(scd.OpenEnd)) > cmp.Or(b.Cells[l.ToIndex].Raw(), string(scd.OpenEnd))
}

func diffCells(a, b []value.Value) []scd.Cell {
	var cells []scd.Cell
	for c := range a {
		if a[c] != b[c] {
			cells = append(cells, scd.Cell{ColumnIndex: c, Value: a[c]})
		}
	}
	return cells
}

func (d *Dimension) recordModifiedSK(sk int64) {
	if d.state.RecentWindowStart != "" {
		d.modifiedSKs = append(d.modifiedSKs, sk)
	}
}

func (d *Dimension) deleteRow(sk int64) error {
	d.recordModifiedSK(sk)
	return d.conn.Enqueue("DELETE FROM "+d.Layout.quotedTable+" WHERE "+d.Layout.quoteColumn(d.Layout.SKIndex)+" = ?", value.Int(sk))
}

// updateRow sets only the changed columns, so that SQLite does not update the other columns' indexes.
func (d *Dimension) updateRow(row store.Row, changed []scd.Cell) error {
	l := d.Layout
	d.recordModifiedSK(row.SK)
	sql := append(append(append(d.sqlBuffer[:0], "UPDATE"...), d.getConflictClause()...), l.quotedTable...)
	args := make([]value.Value, 0, len(changed)+1)
	separator := " SET "
	for _, cell := range changed {
		sql = append(append(append(sql, separator...), l.quoteColumn(cell.ColumnIndex)...), " = ?"...)
		args, separator = append(args, row.Cells[cell.ColumnIndex]), ", "
	}
	d.sqlBuffer = append(append(append(sql, " WHERE "...), l.quoteColumn(l.SKIndex)...), " = ?"...)
	return d.conn.Enqueue(string(d.sqlBuffer), append(args, value.Int(row.SK))...)
}

// FinishLoad implements store.RowWriter.
func (d *Dimension) FinishLoad(load *journal.Load, isFullyFingerprinted bool) error {
	if err := d.conn.CloseQueue(); err != nil {
		return err
	}
	if d.cancelDirectorySync == nil {
		d.cancelDirectorySync = native.StartDirectorySync(filepath.Dir(d.realPath))
	}
	d.state.IsFullyFingerprinted = d.state.IsFullyFingerprinted || isFullyFingerprinted || d.table.isEmpty
	if err := d.flushInserts(); err != nil {
		return err
	}
	if d.table.isEmpty {
		if err := d.enableParallelSort(); err != nil {
			return err
		}
		if err := d.createIndexes(); err != nil {
			return err
		}
	}
	if err := d.restoreIndexes(); err != nil {
		return err
	}
	if err := d.writeUnknownRow(load); err != nil {
		return err
	}
	if err := d.compactFingerprints(load.ID); err != nil {
		return err
	}
	if err := d.commitRenames(load.ID); err != nil {
		return err
	}
	if err := d.saveLoad(load); err != nil {
		return err
	}
	if err := d.refreshRecentTable(d.Job.RecentDayCount, load); err != nil {
		return err
	}
	return d.finishWrites()
}

// finishWrites restores the triggers and saves the dimension's state.
func (d *Dimension) finishWrites() error {
	if err := d.createTriggers(); err != nil {
		return err
	}
	tableSQL, err := d.readTableSQL(d.Job.Table)
	if err != nil {
		return err
	}
	d.state.TableSignature = d.computeTableSignature(tableSQL)
	if err := d.recordSchemaVersion(); err != nil {
		return err
	}
	err = d.saveDimension()
	if err == nil {
		d.unfinishedDimensions = slices.DeleteFunc(d.unfinishedDimensions, func(other *Dimension) bool { return other == d })
	}
	return err
}
