package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/asof"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// factReverter is the state of one undo of a fact load.
type factReverter struct {
	*FactTable
	load        journal.Load
	isForced    bool
	result      store.RevertResult
	restoredIDs roaring64.Bitmap
}

// Revert implements store.Table.
func (t *FactTable) Revert(_ context.Context, force bool) (*store.RevertResult, error) {
	r := &factReverter{FactTable: t, load: *t.getLastLoad(), isForced: force}
	if err := t.validateStoredColumns(); err != nil {
		return nil, err
	}
	encoded, err := t.ReadPart(r.load.ID, kindFactSchema, 0)
	if err != nil {
		return nil, err
	}
	var recorded factSchema
	if json.Unmarshal([]byte(encoded), &recorded) != nil {
		return nil, journal.ErrCorrupt
	}
	if err := t.beginWrites(); err != nil {
		return nil, err
	}
	if err := r.removeNewRows(); err != nil {
		return nil, err
	}
	if err := journal.ScanFactChanges(t, &r.load, r.restoreRow); err != nil {
		return nil, err
	}
	if err := r.revertColumns(recorded.Renames); err != nil {
		return nil, err
	}
	return &r.result, r.finishRevert(r.load.ID, mapSlice(recorded.PreviousLinks, linkRecord.toLink))
}

func (r *factReverter) addEdit(row store.FactRow, description string) {
	const maxListedCount = 5
	r.result.EditCount++
	if len(r.result.Edits) == maxListedCount {
		return
	}
	edit := store.Edit{Description: fmt.Sprintf("%s %d: %s", job.FactRowColumn, row.ID, description)}
	if len(r.baseDimension.Job.Keys) > 0 {
		edit = store.Edit{Key: r.baseDimension.Layout.ExtractKey(row.Cells), Description: description}
	}
	r.result.Edits = append(r.result.Edits, edit)
}

const editedFactDescription = "its row has been edited"

func (r *factReverter) removeNewRows() error {
	ids := r.load.ListNewIDs()
	checksums, err := journal.ReadFactChecksums(r, &r.load)
	if err != nil {
		return err
	}
	ownerColumnsByID, err := r.findOwnerValues()
	if err != nil {
		return err
	}
	err = r.ScanBatches(ids, func(rows []store.FactRow) error {
		r.result.RemovedCount += len(rows)
		for _, row := range rows {
			if journal.ComputeFactChecksum(r.encodeMappedCells(row)) != checksums[row.ID-r.load.FirstSK] {
				r.addEdit(row, editedFactDescription)
			} else if column, found := ownerColumnsByID[row.ID]; found {
				r.addEdit(row, "its row has a value in your column "+column)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if r.result.Orphans, err = r.CountOrphans(ids); err != nil {
		return err
	}
	return r.DeleteRows(ids)
}

// findOwnerValues returns, by row ID, a column of the owner's in which they have set a value, for the rows that the load added.
func (r *factReverter) findOwnerValues() (map[int64]string, error) {
	l, columnsByID := r.baseDimension.Layout, map[int64]string{}
	conditions, err := r.baseDimension.buildEditConditions(func(c int) bool { return l.Types[c] == "" && c != l.SKIndex })
	for c, condition := range conditions {
		if condition == "" || err != nil {
			continue
		}
		query := "SELECT " + job.FactRowColumn + " FROM " + l.quotedTable + " WHERE " + job.FactRowColumn + " BETWEEN ? AND ? AND " + condition
		err = r.conn.Query(query, []value.Value{value.Int(r.load.FirstSK), value.Int(r.load.LastSK)}, func(statement *native.Statement) error {
			columnsByID[statement.ReadValues()[0].Int()] = l.Names[c]
			return nil
		})
	}
	return columnsByID, err
}

// restoreRow restores the keys and fields of an updated row, and every cell of a deleted one.
func (r *factReverter) restoreRow(change journal.FactChange) error {
	l := r.baseDimension.Layout
	previous := store.FactRow{ID: change.ID, Cells: make([]value.Value, len(l.Names))}
	var columns []string
	var args []value.Value
	for i, name := range r.load.Columns {
		if c := schema.FindName(l.Names, name); c >= 0 {
			previous.Cells[c], columns, args = change.PreviousCells[i], append(columns, quoteName(name)), append(args, change.PreviousCells[i])
		}
	}
	r.result.RestoredCount++
	r.restoredIDs.Add(uint64(change.ID))
	rows, err := r.appendRows(nil, value.Int(change.ID), value.Int(change.ID))
	switch {
	case err != nil:
		return err
	case len(rows) > 0:
		if change.IsDeleted || journal.ComputeFactChecksum(r.encodeMappedCells(rows[0])) != change.Checksum {
			r.addEdit(rows[0], editedFactDescription)
		}
		return r.UpdateRow(rows[0], schema.SelectColumns(previous.Cells, l.MappedIndexes), nil)
	case !change.IsDeleted:
		r.addEdit(previous, "its row has been deleted")
	}
	verb := "INSERT"
	if r.isForced {
		verb = "INSERT OR REPLACE" // another client's row may have taken the key
	}
	return r.conn.Exec(verb+" INTO "+l.quotedTable+" ("+strings.Join(columns, ", ")+") VALUES (?"+strings.Repeat(", ?", len(args)-1)+")", args...)
}

// revertColumns drops the columns that the load added, unless they are in use, and reverts its renames.
func (r *factReverter) revertColumns(renames schema.Renames) error {
	l := r.baseDimension.Layout
	if r.load.ID == 1 { // the next load adapts an unused table
		return nil
	}
	for _, name := range r.load.AddedColumns {
		c := schema.FindName(l.Names, name)
		if c < 0 {
			continue
		}
		if err := r.dropIndexes(r.listIndexes(nil)); err != nil {
			return err
		}
		filled, err := r.conn.QueryValue("SELECT 1 FROM " + l.quotedTable + " WHERE " + quoteName(name) + " IS NOT NULL LIMIT 1")
		isDropped := false
		if err == nil && (filled.IsNull() || l.Types[c] == linkType) {
			isDropped, err = r.dropColumn(name)
		}
		if err != nil {
			return err
		}
		if !isDropped {
			r.result.Notes = append(r.result.Notes, "The column "+name+" stays in the table, since it has your values or your SQL uses it.")
		}
	}
	return r.renameColumns(renames.Invert())
}

// finishRevert deletes the loads from firstLoad on, and makes links those of the table. It keys the restored rows by the
// dimensions as they are now, and every row by a link that differs from the undone load's.
func (r *factReverter) finishRevert(firstLoad int, links []storedLink) error {
	d := r.baseDimension
	notes, err := r.trimCalendars(firstLoad)
	if err != nil {
		return err
	}
	r.result.Notes = append(r.result.Notes, notes...)
	undoneJob := d.Job
	if err := d.deleteLoads(firstLoad); err != nil {
		return err
	}
	if len(d.Loads) == 0 {
		d.Job = d.Job.Clone()
		d.Job.Keys = nil // so that it has no index
		return r.finishLinks(nil, store.FactRequirements{})
	}
	if err := d.saveDimension(); err != nil {
		return err
	}
	r.unfinishedDimensions = slices.DeleteFunc(r.unfinishedDimensions, func(other *Dimension) bool { return other == d })
	if r.FactTable, err = r.inspectFactTable(d.Job); err != nil {
		return err
	}
	r.unfinishedDimensions = append(r.unfinishedDimensions, r.baseDimension)
	if err := r.validateStoredColumns(); err != nil {
		return err
	}
	if err := r.openLinks(links); err != nil {
		return err
	}
	ids := &r.restoredIDs
	if slices.ContainsFunc(r.links, func(link store.OpenLink) bool { return isLinkChanged(link, r.baseDimension.Job, undoneJob) }) {
		ids = nil
	}
	needs, err := r.rekeyRows(ids)
	if err != nil {
		return err
	}
	return r.finishLinks(links, needs)
}

// rekeyRows gives the rows with the given IDs, or all for nil, the keys of their lookups.
func (t *FactTable) rekeyRows(ids *roaring64.Bitmap) (store.FactRequirements, error) {
	resolver, err := asof.NewResolver(t, 0)
	if err != nil {
		return store.FactRequirements{}, err
	}
	err = resolver.ScanStoredFacts(t, ids, func(s asof.StoredLookup) error {
		if !s.IsStale() {
			return nil
		}
		return t.SetLinkKey(s.Row.ID, s.Link, s.Key)
	})
	return resolver.ListRequirements(), err
}

// Clear implements store.Table.
func (t *FactTable) Clear(context.Context) (*store.RevertResult, error) {
	r := &factReverter{FactTable: t}
	if err := t.beginWrites(); err != nil {
		return nil, err
	}
	var err error
	if r.result.RemovedCount, err = t.CountRows(); err != nil {
		return nil, err
	}
	if r.result.Orphans, err = t.CountOrphans(nil); err != nil {
		return nil, err
	}
	if err := t.conn.Exec("DELETE FROM " + t.baseDimension.Layout.quotedTable); err != nil {
		return nil, err
	}
	return &r.result, r.finishRevert(1, nil)
}
