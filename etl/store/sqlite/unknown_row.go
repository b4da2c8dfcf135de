package sqlite

import (
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// writeUnknownRow adds the unknown row and sets its labels. It runs after createIndexes, since a single NULL key makes SQLite
// use a slower sort.
func (d *Dimension) writeUnknownRow(load *journal.Load) error {
	l := d.Layout
	if !d.Job.HasUnknownRow {
		return nil
	}
	labels := d.encodeUnknownLabels(d.Job)
	if !l.isAdopted || d.table.isEmpty || len(labels) > 0 { // existing reports on an adopted table do not expect that row
		// A user's NOT NULL column can reject the row.
		added, err := d.conn.QueryValue("INSERT OR IGNORE INTO " + l.quotedTable + " (" + l.joinColumns([]int{l.SKIndex, l.VersionIndex}) +
			") SELECT 0, 1 WHERE NOT EXISTS (SELECT 1 FROM " + l.quotedTable + " WHERE " + l.quoteColumn(l.SKIndex) + " = 0) RETURNING 1")
		if err != nil {
			return err
		}
		load.HasAddedUnknownRow = !added.IsNull()
	}
	previousJob, err := d.readPreviousJob()
	if err != nil {
		return err
	}
	var previousLabels map[int]value.Value
	if previousJob != nil {
		d.Renames.ApplyToJob(previousJob)
		previousLabels = d.encodeUnknownLabels(previousJob)
	}
	for c := range l.Names {
		if err := d.writeUnknownLabel(load, c, previousLabels[c], labels[c]); err != nil {
			return err
		}
	}
	return nil
}

// encodeUnknownLabels returns j's labels as stored cells, by column index.
func (d *Dimension) encodeUnknownLabels(j *job.Job) map[int]value.Value {
	labels := map[int]value.Value{}
	for _, column := range slices.Concat(j.Keys, j.Fields) {
		label, err := column.ParseUnknownLabel()
		if c := schema.FindName(d.Layout.Names, column.Name); c >= 0 && err == nil && !label.IsNull() {
			labels[c] = d.Layout.formats[c].encodeValue(label, column.Type)
		}
	}
	return labels
}

// writeUnknownLabel sets column c of the unknown row to label, and records the old cell in load. It keeps a value that was
// set with SQL, unless the job gives a new label.
func (d *Dimension) writeUnknownLabel(load *journal.Load, c int, previousLabel, label value.Value) error {
	if label.IsNull() && previousLabel.IsNull() {
		return nil
	}
	l := d.Layout
	rows, err := d.conn.QueryRows("SELECT " + l.quoteColumn(c) + " FROM " + l.quotedTable + " WHERE " + l.quoteColumn(l.SKIndex) + " = 0")
	if err != nil || len(rows) == 0 {
		return err
	}
	cell := rows[0][0]
	isEdited := !cell.IsNull() && cell.String() != previousLabel.String()
	if cell == label || isEdited && (label.IsNull() || label == previousLabel) {
		return nil
	}
	if load.PreviousUnknownCells == nil {
		load.PreviousUnknownCells = map[int][]byte{}
	}
	load.PreviousUnknownCells[c] = cell.Append(nil)
	return d.setUnknownCell(c, label)
}

func (d *Dimension) setUnknownCell(c int, cell value.Value) error {
	l := d.Layout
	return d.conn.Exec("UPDATE "+l.quotedTable+" SET "+l.quoteColumn(c)+" = ? WHERE "+l.quoteColumn(l.SKIndex)+" = 0", cell)
}

// revertUnknownLabels restores the cells of the unknown row that load changed.
func (d *Dimension) revertUnknownLabels(load *journal.Load) error {
	for index, encoded := range load.PreviousUnknownCells {
		cell, _, err := value.Decode(string(encoded))
		if err != nil || index < 0 || index >= len(load.Columns) {
			return journal.ErrCorrupt
		}
		if c := schema.FindName(d.Layout.Names[:d.Layout.StoredColumnCount], load.Columns[index]); c >= 0 {
			if err := d.setUnknownCell(c, cell); err != nil {
				return err
			}
		}
	}
	return nil
}
