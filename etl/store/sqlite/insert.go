package sqlite

import (
	"slices"
	"strings"

	"dimly/etl/internal/native"
	"dimly/etl/value"
)

type rowBatch struct {
	prefixSQL, rowSQL string // the statement up to VALUES, and one row of it
	args              []byte
	rowCount          int
	maxRowCount       int
	fullBatchSQL      string
}

// newBatch returns a batch with one SQL expression in cells for each of columns. If cells is nil, each is "?".
func (d *Dimension) newBatch(columns []int, cells []string) rowBatch {
	const valuesPerStatement = 1024
	if cells == nil {
		cells = slices.Repeat([]string{"?"}, len(columns))
	}
	return rowBatch{
		prefixSQL: "INSERT" + d.getConflictClause() + "INTO " + d.Layout.quotedTable + " (" + d.Layout.joinColumns(columns) + ") VALUES ",
		rowSQL:    ",(" + strings.Join(cells, ",") + ")", maxRowCount: 1 + valuesPerStatement/len(columns),
	}
}

// getConflictClause returns OR FAIL, which avoids a statement journal; any failure rolls back the whole load. It is omitted
// if the table has user triggers, whose OR REPLACE it would override.
func (d *Dimension) getConflictClause() string {
	if d.table.hasUserTriggers {
		return " "
	}
	return " OR FAIL "
}

// finishRow counts the row whose values have been appended to args.
func (b *rowBatch) finishRow(c *native.Conn) error {
	const maxBytes = 1 << 20
	b.rowCount++
	if b.rowCount < b.maxRowCount && len(b.args) < maxBytes {
		return nil
	}
	return b.flush(c)
}

func (b *rowBatch) flush(c *native.Conn) error {
	if b.rowCount == 0 {
		return nil
	}
	sql := b.fullBatchSQL
	if b.rowCount < b.maxRowCount || sql == "" {
		sql = b.prefixSQL + strings.Repeat(b.rowSQL, b.rowCount)[1:]
		if b.rowCount == b.maxRowCount {
			b.fullBatchSQL = sql
		}
	}
	err := c.EnqueueEncoded(sql, b.args)
	b.args, b.rowCount = b.args[:0], 0
	return err
}

// startBatches prepares a load's inserts. In an empty table that is not adopted, new keys are bound as the source's workers
// encoded them, and without technical keys, so that SQLite appends each row without a B-tree search.
func (d *Dimension) startBatches() {
	l := d.Layout
	d.insertBatch = d.newBatch(l.writtenColumnIndexes, nil)
	if !d.table.isEmpty {
		d.insertBatch.maxRowCount = 1 // a statement of several rows would first copy each page that it changes
	}
	if !d.table.isEmpty || l.isAdopted || d.table.exists && !d.table.columns[l.SKIndex].isPrimaryKey {
		return
	}
	// If a statement names every column in table order, SQLite does not copy the values.
	columns, cells, mapped := slices.Clone(l.writtenColumnIndexes), make([]string, len(l.writtenColumnIndexes)), l.MappedIndexes
	for i, c := range columns {
		switch {
		case slices.Contains(l.MappedIndexes, c):
			columns[i], cells[i], mapped = mapped[0], "?", mapped[1:]
		case c == l.SKIndex:
			cells[i] = "NULL"
		default:
			cells[i] = formatLiteral(d.rowTemplate[c])
		}
	}
	d.newKeyBatch = d.newBatch(columns, cells)
}

// InsertMember implements store.RowWriter.
func (d *Dimension) InsertMember(sk int64, encoded string) error {
	if sk == d.nextAutoSK {
		d.nextAutoSK, d.newKeyBatch.args = sk+1, append(d.newKeyBatch.args, encoded...)
		return d.newKeyBatch.finishRow(d.conn)
	}
	l := d.Layout
	if err := l.DecodeInto(d.rowTemplate, encoded); err != nil {
		return err
	}
	if l.isAdopted {
		for _, c := range l.MappedIndexes {
			d.rowTemplate[c] = l.formats[c].encodeValue(d.rowTemplate[c], l.Types[c])
		}
	}
	d.rowTemplate[l.SKIndex] = value.Int(sk)
	if err := d.insertRow(d.rowTemplate); err != nil || d.newKeyBatch.maxRowCount == 0 {
		return err
	}
	d.nextAutoSK = sk + 1
	return d.flushInserts()
}

// insertRow adds a row. It flushes newKeyBatch first, whose technical keys are lower.
func (d *Dimension) insertRow(cells []value.Value) error {
	for _, c := range d.Layout.writtenColumnIndexes {
		d.insertBatch.args = cells[c].Append(d.insertBatch.args)
	}
	if err := d.newKeyBatch.flush(d.conn); err != nil {
		return err
	}
	return d.insertBatch.finishRow(d.conn)
}

func (d *Dimension) flushInserts() error {
	if err := d.newKeyBatch.flush(d.conn); err != nil {
		return err
	}
	return d.insertBatch.flush(d.conn)
}
