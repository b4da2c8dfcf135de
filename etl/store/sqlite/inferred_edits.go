package sqlite

// The cells that the owner sets in a placeholder keep it from being removed. When a real version replaces it, they are saved in
// _dimly_inferred, so that an undo restores them.

import (
	"slices"

	"dimly/etl/internal/native"
	"dimly/etl/journal"
	"dimly/etl/value"
)

// readEditedCells returns the cells that the owner has set in the placeholder sk, as encoded pairs of a column name and a value.
func (d *Dimension) readEditedCells(sk int64) ([]byte, error) {
	if d.editedCellsBySK != nil {
		return d.editedCellsBySK[sk], nil
	}
	d.editedCellsBySK = map[int64][]byte{}
	l := d.Layout
	conditions, err := d.buildEditConditions(func(c int) bool {
		return c < l.StoredColumnCount && (slices.Contains(l.Fields, c) || !l.IsNamedByJob(c))
	})
	if err != nil {
		return nil, err
	}
	storedNames, err := d.listColumnNames(d.Job.Table) // a preview has not renamed the columns
	for c, condition := range conditions {
		if condition == "" || err != nil {
			continue
		}
		name := value.Str(d.Renames.Invert().Apply(l.Names[c])) // as after an undo of this load
		query := "SELECT " + quoteName(storedNames[l.SKIndex]) + ", " + quoteName(storedNames[c]) + " FROM " + l.quotedTable +
			" WHERE " + d.buildPlaceholderCondition() + " AND " + condition
		err = d.conn.Query(query, nil, func(statement *native.Statement) error {
			row := statement.ReadValues()
			d.editedCellsBySK[row[0].Int()] = value.AppendAll(d.editedCellsBySK[row[0].Int()], []value.Value{name, row[1]})
			return nil
		})
	}
	return d.editedCellsBySK[sk], err
}

// readSavedCells returns, by column name, the cells that the owner had set in the last placeholder of an encoded key.
func (d *Dimension) readSavedCells(key string) (map[string]value.Value, error) {
	if !d.state.HasInferredKeys || !d.table.exists {
		return map[string]value.Value{}, nil
	}
	encoded, err := d.conn.QueryValue("SELECT edited_cells FROM _dimly_inferred WHERE dimension = ? AND natural_key = ?", d.prependID(value.Blob(key))...)
	if err != nil {
		return nil, err
	}
	pairs, err := value.DecodeAll(nil, encoded.Raw())
	if err != nil || len(pairs)%2 != 0 {
		return nil, journal.ErrCorrupt
	}
	cells := map[string]value.Value{}
	for pair := range slices.Chunk(pairs, 2) {
		cells[pair[0].Raw()] = pair[1]
	}
	return cells, nil
}
