package sqlite

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// syncPlaceholder adds or removes the placeholder of a key without versions, by whether the facts of factKeys need one. It
// returns the placeholder's version, if one remains.
func (d *Dimension) syncPlaceholder(entry *changedKey, factKeys []string) ([]scd.Version, error) {
	sk := d.placeholderSKsByKey[entry.key]
	versions := []scd.Version{{SK: sk, Number: 1, From: d.Job.MinDate, To: scd.OpenEnd}}
	isNeeded, err := d.needsPlaceholder(factKeys, versions, func(link *rekeyedLink) bool { return link.MissPolicy == job.InferOnMiss })
	if err == nil && !isNeeded && sk != 0 {
		isNeeded, err = d.isUsedByOwner(factKeys, versions)
	}
	if err == nil && sk == 0 && len(factKeys) > 0 { // an alias's old key has no factKeys
		entry.savedCells, err = d.readSavedCells(entry.key)
		isNeeded = isNeeded || len(entry.savedCells) > 0
	}
	switch {
	case err != nil || sk == 0 && (!isNeeded || d.rekeyer.isReset):
		return nil, err
	case !isNeeded:
		d.rekeyer.changes.RemovedInferredCount++
		return nil, d.deletePlaceholder(entry.key)
	case sk != 0:
		return versions, d.redatePlaceholder(sk)
	}
	if versions[0].SK, err = d.selectPlaceholderSK(entry); err != nil {
		return nil, err
	}
	if isInserted, err := d.insertPlaceholder(entry, versions[0]); !isInserted {
		return nil, err
	}
	d.rekeyer.changes.InferredCount++
	return versions, nil
}

// isUsedByOwner reports whether removing a placeholder would lose a cell that the owner has set, or violate a foreign key.
func (d *Dimension) isUsedByOwner(factKeys []string, placeholder []scd.Version) (bool, error) {
	sk := placeholder[0].SK
	if editedCells, err := d.readEditedCells(sk); len(editedCells) > 0 || err != nil {
		return err == nil, err
	}
	if isReferenced, err := d.isReferencedPlaceholder(sk); isReferenced || err != nil {
		return isReferenced, err
	}
	// A link's foreign key accepts 0 if there is an unknown row.
	if isReferenced, err := d.needsPlaceholder(factKeys, placeholder, func(link *rekeyedLink) bool { return link.hasForeignKey }); !isReferenced || err != nil {
		return false, err
	}
	hasUnknownRow, err := d.hasRow(0)
	return !hasUnknownRow, err
}

// isReferencedPlaceholder reports whether a foreign key of the owner's refers to the placeholder sk.
func (d *Dimension) isReferencedPlaceholder(sk int64) (bool, error) {
	f, l := d.rekeyer, d.Layout
	if f.referencedSKs != nil {
		return f.referencedSKs[sk], nil
	}
	f.referencedSKs = map[int64]bool{}
	for _, key := range d.inboundKeys {
		parentKey, childKey := strings.Join(quoteNames(key.parentColumns), ", "), strings.Join(quoteNames(key.childColumns), ", ")
		query := "SELECT " + l.quoteColumn(l.SKIndex) + " FROM " + l.quotedTable + " WHERE " + d.buildPlaceholderCondition() +
			" AND (" + parentKey + ") IN (SELECT " + childKey + " FROM main." + quoteName(key.childTable) + ")"
		rows, err := d.conn.QueryRows(query)
		if err != nil {
			return false, err
		}
		for _, row := range rows {
			f.referencedSKs[row[0].Int()] = true
		}
	}
	return f.referencedSKs[sk], nil
}

// selectPlaceholderSK prefers the technical key of the natural key's last placeholder, and then that of its removed version.
// A new one is above every load's FirstSK..LastSK.
func (d *Dimension) selectPlaceholderSK(entry *changedKey) (int64, error) {
	f, candidates := d.rekeyer, []int64{entry.formerSK}
	if d.state.HasInferredKeys && d.table.exists {
		last, err := d.conn.QueryValue("SELECT sk FROM _dimly_inferred WHERE dimension = ? AND natural_key = ?", d.prependID(value.Blob(entry.key))...)
		if err != nil {
			return 0, err
		}
		candidates = []int64{last.Int(), entry.formerSK}
	}
	for _, sk := range candidates {
		if sk == 0 || f.keptSKs.Contains(sk) {
			continue
		}
		// A preview's table still has the removed rows.
		if exists, err := d.hasRow(sk); err != nil {
			return 0, err
		} else if !exists || f.removedSKs.Contains(sk) {
			f.keptSKs.Add(sk)
			f.reusedSKs = append(f.reusedSKs, sk)
			return sk, nil
		}
	}
	d.state.lastSK = max(d.state.lastSK, d.lastSK) + 1
	return d.state.lastSK, nil
}

func (d *Dimension) hasRow(sk int64) (bool, error) {
	if !d.table.exists {
		return false, nil
	}
	found, err := d.conn.QueryValue("SELECT 1 FROM "+d.Layout.quotedTable+" WHERE "+d.Layout.quoteColumn(d.Layout.SKIndex)+" = ?", value.Int(sk))
	return !found.IsNull(), err
}

// insertPlaceholder reports false if a constraint of the owner's rejects the row. That is an error only for a fact load.
func (d *Dimension) insertPlaceholder(entry *changedKey, v scd.Version) (bool, error) {
	key, err := value.DecodeAll(nil, entry.rawKey)
	if err != nil || !d.isWritable() {
		return err == nil, err
	}
	l := d.Layout
	var columns []int
	var args []value.Value
	for c, cell := range l.encodeRow(key, v, nil, d.Job.MinDate).Cells {
		if saved, isSaved := entry.savedCells[l.Names[c]]; isSaved {
			cell = saved
		}
		if saved, isSaved := entry.ownerCells[l.Names[c]]; isSaved && v.SK == entry.formerSK {
			cell = saved
		}
		if !cell.IsNull() && c != l.InsertedAtIndex && c != l.UpdatedAtIndex && (c < l.StoredColumnCount || !d.table.exists) {
			columns, args = append(columns, c), append(args, cell)
		}
	}
	parameters := strings.Repeat(", ?", len(args))[2:]
	inserted, err := d.conn.QueryValue("INSERT OR IGNORE INTO "+l.quotedTable+" ("+l.joinColumns(columns)+") VALUES ("+parameters+") RETURNING 1", args...)
	if err == nil && inserted.IsNull() && entry.isRequired {
		err = fault.New(fault.Refused, "a constraint of %s rejects the inferred member %s, whose fields are NULL", fault.Quote(d.Job.Table), d.Job.FormatKey(key)).
			WithLocation(d.path, 0).WithSetting("on_miss").WithHint("Nothing was written. Load that key into the dimension first, or set on_miss: unknown.")
	}
	if err != nil || inserted.IsNull() {
		return false, err
	}
	d.state.HasInferredKeys, d.placeholderSKs[v.SK] = true, true
	d.recordModifiedSK(v.SK)
	return true, d.conn.Exec("INSERT OR REPLACE INTO _dimly_inferred VALUES (?, ?, ?, 1, NULL)", d.prependID(value.Int(v.SK), value.Blob(entry.key))...)
}

// redatePlaceholder gives a placeholder the job's min_date and max_date, if they may have changed.
func (d *Dimension) redatePlaceholder(sk int64) error {
	if !d.rekeyer.checksAllFacts || !d.isWritable() {
		return nil
	}
	l := d.Layout
	d.recordModifiedSK(sk)
	dates := "(" + l.joinColumns([]int{l.FromIndex, l.ToIndex}) + ")"
	return d.conn.Enqueue("UPDATE "+l.quotedTable+" SET "+dates+" = (?1, ?2) WHERE "+l.quoteColumn(l.SKIndex)+" = ?3 AND "+dates+" IS NOT (?1, ?2)",
		l.encodeStart(d.Job.MinDate), l.encodeEnd(scd.OpenEnd), value.Int(sk))
}

// endPlaceholders ends the placeholders that a key's real versions replace. overwritePlaceholder later fills the one whose
// technical key is among versions.
func (d *Dimension) endPlaceholders(key []value.Value, versions []scd.Version) error {
	if err := d.readPlaceholders(); err != nil {
		return err
	}
	for _, placeholderKey := range d.listPlaceholderKeys(key) {
		sk := d.placeholderSKsByKey[placeholderKey]
		var err error
		if slices.ContainsFunc(versions, func(v scd.Version) bool { return v.SK == sk }) {
			d.rekeyer.changes.CompletedCount++
			err = d.unregisterPlaceholder(placeholderKey)
		} else {
			d.rekeyer.changes.RemovedInferredCount++
			err = d.deletePlaceholder(placeholderKey)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Dimension) unregisterPlaceholder(key string) error {
	sk := d.placeholderSKsByKey[key]
	delete(d.placeholderSKsByKey, key)
	if !d.isWritable() {
		return nil
	}
	editedCells, err := d.readEditedCells(sk)
	if err != nil {
		return err
	}
	return d.conn.Enqueue("UPDATE _dimly_inferred SET is_placeholder = 0, edited_cells = ?3 WHERE dimension = ?1 AND sk = ?2",
		d.prependID(value.Int(sk), value.Blob(string(editedCells)))...)
}

func (d *Dimension) deletePlaceholder(key string) error {
	sk := d.placeholderSKsByKey[key]
	d.rekeyer.removedSKs.Add(sk)
	if d.isWritable() {
		delete(d.placeholderSKs, sk)
	}
	for _, inbound := range d.inboundKeys {
		if err := d.recordRemovedKeys(inbound, d.Layout.quoteColumn(d.Layout.SKIndex)+" = ?", value.Int(sk)); err != nil {
			return err
		}
	}
	if err := d.unregisterPlaceholder(key); err != nil || !d.isWritable() {
		return err
	}
	return d.deleteRow(sk)
}

// overwritePlaceholder writes a new version over the placeholder with its technical key. It copies the owner's cells to row.
func (d *Dimension) overwritePlaceholder(row store.Row) error {
	delete(d.placeholderSKs, row.SK)
	placeholder, _, err := d.readStoredRow(row.SK)
	if err != nil {
		return err
	}
	for c, cell := range placeholder.Cells {
		if !d.Layout.IsNamedByJob(c) && row.Cells[c].IsNull() {
			row.Cells[c] = cell
		}
	}
	if changed := diffCells(placeholder.Cells, row.Cells); len(changed) > 0 {
		return d.updateRow(row, changed)
	}
	return nil
}

// extractOwnerCells returns a row's cells in the columns that no load has mapped, by name, or nil if all are NULL.
func (d *Dimension) extractOwnerCells(row store.Row) (cells map[string]value.Value) {
	for c, cell := range row.Cells {
		name := d.Layout.Names[c]
		if cell.IsNull() || d.Layout.IsNamedByJob(c) ||
			slices.ContainsFunc(d.listMappedTypes(), func(m job.Column) bool { return schema.EqualNames(m.Name, name) }) {
			continue
		}
		if cells == nil {
			cells = map[string]value.Value{}
		}
		cells[name] = cell
	}
	return cells
}

// clearInferredKeys must accompany the removal of all the table's rows.
func (d *Dimension) clearInferredKeys() error {
	if !d.state.HasInferredKeys {
		return nil
	}
	d.state.HasInferredKeys = false
	return d.conn.Exec("DELETE FROM _dimly_inferred WHERE dimension = ?", d.prependID()...)
}
