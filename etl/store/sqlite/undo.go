package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// revertState accumulates the result of Revert.
type revertState struct {
	store.RevertResult
	repairKeys map[string]bool // the encoded keys that may need repairMembers
}

func (r *revertState) recordEdit(key []value.Value, format string, args ...any) {
	const maxCount = 10
	r.scheduleRepair(key)
	r.EditCount++
	if len(r.Edits) < maxCount {
		r.Edits = append(r.Edits, store.Edit{Key: key, Description: fmt.Sprintf(format, args...)})
	}
}

// Revert implements store.Dimension. It overwrites, and reports, other clients' edits. With shouldRepair it also corrects
// the version numbers and flags of the edited keys.
func (d *Dimension) Revert(_ context.Context, shouldRepair bool) (*store.RevertResult, error) {
	load, reader, r := &d.Loads[len(d.Loads)-1], d.GetJournal(), &revertState{repairKeys: map[string]bool{}}
	d.applyLastLoadSeeds()
	if err := d.beginWrites(); err != nil {
		return nil, err
	}
	if err := d.revertConventions(load); err != nil {
		return nil, err
	}
	danglingCount, err := d.countDanglingRows()
	if err != nil {
		return nil, err
	}
	for n := range load.RecordCount {
		record, err := reader.ReadKeyRecord(load.ID, n)
		if err != nil {
			return nil, err
		}
		if err := d.revertRecord(record, r); err != nil {
			return nil, err
		}
	}
	if err := d.revertUnknownLabels(load); err != nil {
		return nil, err
	}
	if err := d.revertNewKeys(load, reader, r); err != nil {
		return nil, err
	}
	if shouldRepair {
		if err := d.repairMembers(r); err != nil {
			return nil, err
		}
	}
	if err := d.restoreIndexes(); err != nil {
		return nil, err
	}
	if err := d.dropColumns(load.AddedColumns, r); err != nil {
		return nil, err
	}
	if err := d.revertRenames(); err != nil {
		return nil, err
	}
	if load.ID == 1 {
		d.recordRetainedColumns()
	}
	if err := d.revertFingerprints(load.ID); err != nil {
		return nil, err
	}
	if err := d.finishRevert(load.ID, &r.RevertResult); err != nil {
		return nil, err
	}
	count, err := d.countDanglingRows()
	if count > danglingCount {
		r.Orphans = append(r.Orphans, store.OrphanedRows{Table: d.Job.Table, RowCount: count - danglingCount})
	}
	return &r.RevertResult, err
}

// countDanglingRows returns the number of the table's own rows that refer to a missing row of another table.
func (d *Dimension) countDanglingRows() (int, error) {
	count, err := d.conn.QueryValue("SELECT count(*) FROM pragma_foreign_key_check(?1) WHERE parent <> ?1 COLLATE NOCASE", value.Str(d.Job.Table))
	if native.GetPrimaryCode(err) == lib.SQLITE_ERROR { // the parent lacks a unique index, so SQLite cannot check it
		return 0, nil
	}
	return int(count.Int()), err
}

func (d *Dimension) revertRecord(record journal.KeyRecord, r *revertState) error {
	if len(record.Rows) == 0 {
		return nil
	}
	l := d.Layout
	key, err := value.DecodeAll(nil, record.Key)
	if err != nil {
		return journal.ErrCorrupt
	}
	m, err := d.ReadMember(key)
	if err != nil {
		return err
	}
	cells := make(map[int64][]value.Value, len(m.Rows))
	for _, row := range m.Rows {
		cells[row.SK] = row.Cells
	}
	editCount := r.EditCount
	for _, change := range record.Rows {
		currentCells, exists := cells[change.SK]
		switch {
		case change.Operation == journal.Deleted:
			currentCells, exists = make([]value.Value, len(l.Names)), true
		case !exists:
			r.recordEdit(key, "row %d was deleted, or given another key", change.SK)
		case l.computeChecksum(currentCells) != change.Checksum:
			r.recordEdit(key, "row %d was edited", change.SK)
		}
		switch {
		case !exists:
		case change.Operation == journal.Inserted:
			delete(cells, change.SK)
			r.RemovedCount++
		default:
			cells[change.SK] = slices.Clone(currentCells)
			for _, cell := range change.PreviousCells {
				cells[change.SK][cell.ColumnIndex] = cell.Value
			}
			r.RestoredCount++
		}
	}
	restored := store.Member{Key: key}
	var aliasRows []store.Row // those that return to their old key
	for _, rowCells := range cells {
		if row := l.decodeRow(rowCells); slices.Equal(l.foldKey(l.ExtractKey(row.Values)), l.foldKey(key)) {
			restored.Rows = append(restored.Rows, row)
		} else {
			aliasRows = append(aliasRows, row)
		}
	}
	restored.SortRows()
	if violations := restored.FindViolations(); len(violations) > 0 {
		if editCount == r.EditCount {
			r.recordEdit(key, "its rows were edited, so that after the undo %s", violations[0].Description)
		}
		restored.Rows = removeOverlaps(restored.Rows, record.Rows)
	}
	if !l.isAdopted && l.needsRepair(restored) {
		r.scheduleRepair(key)
	}
	restored.Rows = append(restored.Rows, aliasRows...)
	return d.restoreRows(m, restored)
}

// restoreRows replaces a member's rows with those of restored, cell for cell.
func (d *Dimension) restoreRows(m, restored store.Member) error {
	l := d.Layout
	if err := d.trackRevertedVersions(m, restored.Rows); err != nil {
		return err
	}
	if err := d.trackRemovedKeys(m.Rows, restored.Rows); err != nil {
		return err
	}
	_, err := d.replaceRows(m, restored.Rows, scd.PairVersions(m.ListVersions(), restored.ListVersions()), func(cells []value.Value) error {
		batch := d.newBatch(l.listColumnIndexes(), nil)
		batch.args, batch.rowCount = value.AppendAll(nil, cells), 1
		return batch.flush(d.conn)
	})
	return err
}

// removeOverlaps removes the rows that are not in changes and that overlap a restored row.
func removeOverlaps(rows []store.Row, changes []journal.RowChange) []store.Row {
	restored := slices.DeleteFunc(slices.Clone(rows), func(row store.Row) bool {
		return !slices.ContainsFunc(changes, func(c journal.RowChange) bool { return c.SK == row.SK })
	})
	return slices.DeleteFunc(rows, func(row store.Row) bool {
		return !slices.ContainsFunc(restored, func(r store.Row) bool { return r.SK == row.SK }) &&
			slices.ContainsFunc(restored, func(r store.Row) bool { return r.From < row.To && row.From < r.To })
	})
}

// revertNewKeys deletes the remaining rows with the technical keys that the load issued.
func (d *Dimension) revertNewKeys(load *journal.Load, reader *journal.Reader, r *revertState) error {
	l := d.Layout
	next, newKey := 0, journal.NewKeyEntry{}
	err := d.scanSKRange(load.FirstSK, load.LastSK, func(row store.Row) (err error) {
		for ; newKey.SK < row.SK && next < load.NewKeyCount && err == nil; next++ {
			newKey, err = reader.ReadNewKey(load.ID, next)
		}
		r.RemovedCount++
		if newKey.SK != row.SK || !l.matchesNewKey(row, load.StartTime, newKey.Checksum) {
			r.recordEdit(l.ExtractKey(row.Values), "row %d was edited", row.SK)
		}
		if d.hasFacts() && err == nil {
			err = d.trackRevertedVersions(store.Member{Key: l.ExtractKey(row.Values), Rows: []store.Row{row}}, nil)
		}
		return err
	})
	if err != nil {
		return err
	}
	sk := l.quoteColumn(l.SKIndex)
	issued := fmt.Sprintf("%s BETWEEN %d AND %d", sk, load.FirstSK, load.LastSK)
	if load.HasAddedUnknownRow && (load.ID > 1 || !d.hasFacts()) { // facts without a match refer to it
		issued += " OR " + sk + " = 0"
		if row, found, err := d.ReadRow(0); err != nil {
			return err
		} else if found && l.hasOtherValues(row, func(c int) bool { return c == l.SKIndex || c == l.VersionIndex }) {
			r.recordEdit(nil, "the unknown row, 0, was edited")
		}
	}
	otherRow, err := d.conn.QueryValue("SELECT 1 FROM " + l.quotedTable + " WHERE NOT (" + issued + ") LIMIT 1")
	if err != nil {
		return err
	}
	if otherRow.IsNull() {
		issued = "" // a DELETE without WHERE is much faster
	}
	return d.deleteRows(issued)
}

func (l *tableLayout) matchesNewKey(row store.Row, start value.Time, checksum uint32) bool {
	return row.Number == 1 && row.From == start && row.To == scd.OpenEnd && l.hasConsistentFlag(row) &&
		uint32(l.ComputeFingerprint(l.ExtractKey(row.Values), row.Values, "").Lo) == checksum &&
		(len(l.writtenColumnIndexes) == len(l.MappedIndexes)+4 || !l.hasOtherValues(row, l.IsNamedByJob))
}

// hasOtherValues reports whether row has a value in a column that is not excluded and has no default.
func (l *tableLayout) hasOtherValues(row store.Row, isExcluded func(column int) bool) bool {
	return slices.ContainsFunc(l.writtenColumnIndexes, func(c int) bool { return !row.Cells[c].IsNull() && !isExcluded(c) })
}

// Clear implements store.Dimension. The technical key sequence continues, so that an old fact never refers to a new member.
func (d *Dimension) Clear(context.Context) (*store.RevertResult, error) {
	if err := d.beginWrites(); err != nil {
		return nil, err
	}
	if err := d.readLastSK(); err != nil {
		return nil, err
	}
	rows, err := d.conn.QueryValue("SELECT count(*) FROM " + d.Layout.quotedTable + " WHERE " + d.Layout.buildMemberCondition())
	if err != nil {
		return nil, err
	}
	condition := ""
	if d.hasFacts() { // they keep the unknown row
		condition, d.rekeyer.isReset = d.Layout.quoteColumn(d.Layout.SKIndex)+" IS NOT 0", true
	}
	if err := d.deleteRows(condition); err != nil {
		return nil, err
	}
	if err := d.clearInferredKeys(); err != nil {
		return nil, err
	}
	d.recordRetainedColumns()
	if err := d.clearFingerprints(); err != nil {
		return nil, err
	}
	result := &store.RevertResult{RemovedCount: int(rows.Int())}
	return result, d.finishRevert(1, result)
}

func (d *Dimension) finishRevert(firstLoad int, result *store.RevertResult) (err error) {
	if err := d.deleteLoads(firstLoad); err != nil {
		return err
	}
	dayCount := 0
	if len(d.Loads) > 0 {
		last, err := d.ReadJob(len(d.Loads))
		if err != nil {
			return err
		}
		dayCount = last.RecentDayCount
	}
	if result.Orphans, err = d.countOrphans(dayCount, ""); err != nil {
		return err
	}
	if err := d.refreshRecentTable(dayCount, nil); err != nil {
		return err
	}
	if len(d.Loads) == 0 && d.hasFacts() {
		d.retainJob()
	}
	if err := d.finishWrites(); err != nil {
		return err
	}
	return d.rekeyAfterRevert(result)
}

// dropColumns drops the columns that the load added, once its values have been reverted. It keeps those that a user object
// uses.
func (d *Dimension) dropColumns(names []string, r *revertState) error {
	l := d.Layout
	for _, name := range names {
		c := slices.Index(l.Names[:l.StoredColumnCount], name)
		if c < 0 {
			continue
		}
		sk, err := d.conn.QueryValue("SELECT " + l.quoteColumn(l.SKIndex) + " FROM " + l.quotedTable + " WHERE " + l.quoteColumn(c) + " IS NOT NULL LIMIT 1")
		if err != nil {
			return err
		}
		reason, err := d.tryDropColumn(name)
		if err != nil {
			return err
		}
		if reason != "" {
			r.Notes = append(r.Notes, fmt.Sprintf("The column %s stays, without the load's values: %s.", fault.Quote(name), reason))
			if err := d.retainAddedColumn(c); err != nil {
				return err
			}
			continue
		}
		if !sk.IsNull() && c != l.CurrentFlagIndex {
			r.recordEdit(nil, "row %d was given a value in %s, a column that the load added", sk.Int(), name)
		}
		delete(d.state.Formats, name)
	}
	return nil
}

// tryDropColumn drops a column, or returns the reason why it must stay.
func (d *Dimension) tryDropColumn(name string) (reason string, err error) {
	objects, err := d.listUserObjects(d.Job.Table)
	if err != nil {
		return "", err
	}
	definitions, err := d.readDefinitions(d.Job.Table)
	if err != nil {
		return "", err
	}
	if dependents := listColumnDependents(name, objects, definitions); len(dependents) > 0 {
		return "it is used by " + strings.Join(dependents, ", "), nil
	}
	err = d.conn.Exec("ALTER TABLE " + d.Layout.quotedTable + " DROP COLUMN " + quoteName(name))
	if native.GetPrimaryCode(err) == lib.SQLITE_ERROR { // any invalid view or trigger in the database stops it
		return fmt.Sprintf("SQLite cannot drop it (%s)", err), nil
	}
	return "", err
}

func (d *Dimension) retainAddedColumn(c int) error {
	l := d.Layout
	d.addRetainedColumns(l.Names[c])
	if c != l.CurrentFlagIndex {
		return nil
	}
	// The load filled the flag in every row, outside its records.
	return d.conn.Exec("UPDATE " + l.quotedTable + " SET " + l.quoteColumn(c) + " = NULL")
}
