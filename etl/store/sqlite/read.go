package sqlite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/internal/native"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// buildSelectSQL returns a query of every column. Columns that a load has yet to add are NULL.
func (l *tableLayout) buildSelectSQL() string {
	return "SELECT " + l.joinColumns(l.listColumnIndexes()[:l.StoredColumnCount]) + strings.Repeat(", NULL", len(l.Names)-l.StoredColumnCount) + " FROM " + l.quotedTable
}

// PrepareLookups implements store.RowReader. If the table has no index on its keys, it builds a temporary one.
func (d *Dimension) PrepareLookups() error {
	if d.table.isEmpty || d.getMode() == store.ModeLoad || d.keysTable != "" {
		return nil
	}
	l := d.Layout
	plan, err := d.conn.QueryRows("EXPLAIN QUERY PLAN " + l.buildSelectSQL() + " WHERE " + l.buildKeyCondition())
	if err != nil || strings.HasPrefix(plan[0][3].Raw(), "SEARCH") {
		return err
	}
	d.keysTable = d.newTempTableName("_dimly_keys_")
	return d.conn.ExecAll(
		"CREATE TEMP TABLE "+d.keysTable+" AS SELECT "+l.joinColumns(l.Keys)+", "+d.getRowIDColumn()+" AS _dimly_row FROM "+l.quotedTable,
		"CREATE INDEX temp."+d.keysTable+"_index ON "+d.keysTable+" ("+strings.Join(l.listCollatedKeys(), ", ")+")")
}

// listCollatedKeys returns the key columns with their collations, which a copy of the table lacks.
func (l *tableLayout) listCollatedKeys() []string {
	keys := mapSlice(l.Keys, l.quoteColumn)
	for i, collation := range l.keyCollations {
		keys[i] += " COLLATE " + quoteName(collation)
	}
	return keys
}

// getRowIDColumn returns the column that identifies a row. A table with a primary key may have no _rowid_.
func (d *Dimension) getRowIDColumn() string {
	if d.table.columns[d.Layout.SKIndex].isPrimaryKey {
		return d.Layout.quoteColumn(d.Layout.SKIndex)
	}
	return "_rowid_"
}

func (l *tableLayout) buildKeyCondition() string {
	return strings.Join(l.listCollatedKeys(), " IS ? AND ") + " IS ?"
}

// ReadMember implements store.RowReader.
func (d *Dimension) ReadMember(key []value.Value) (store.Member, error) {
	q, err := d.StartLookup(key)
	if err != nil {
		return store.Member{}, err
	}
	return q.Await()
}

type pendingLookup struct {
	dimension *Dimension
	key       []value.Value
	native.QueryResult
}

// StartLookup implements store.RowReader.
func (d *Dimension) StartLookup(key []value.Value) (store.PendingLookup, error) {
	l, q := d.Layout, &pendingLookup{dimension: d, key: key}
	if d.table.isEmpty {
		return q, nil
	}
	if err := cmp.Or(d.prepareVisibility(), d.tuneCache()); err != nil {
		return nil, err
	}
	if d.lookupSQL == "" {
		where := l.buildKeyCondition()
		if d.keysTable != "" {
			where = d.getRowIDColumn() + " IN (SELECT _dimly_row FROM " + d.keysTable + " WHERE " + where + ")"
		}
		d.lookupSQL = l.buildSelectSQL() + " WHERE " + where
	}
	if l.isAdopted {
		key = slices.Clone(key)
		for i, c := range l.Keys {
			key[i] = l.formats[c].encodeValue(key[i], l.Types[c])
		}
	}
	return q, d.conn.EnqueueQuery(d.lookupSQL, key, &q.QueryResult)
}

// Await implements store.PendingLookup.
func (q *pendingLookup) Await() (store.Member, error) {
	d, l := q.dimension, q.dimension.Layout
	m := l.newMember(q.key)
	if err := d.conn.AwaitResult(&q.QueryResult); err != nil {
		return m, err
	}
	for _, cells := range q.Rows {
		switch row := l.decodeRow(cells); {
		case d.isHidden(row.SK):
		case row.SK > 0 || row.SK < minUnknownSK || row.SK != 0 && !l.isAdopted:
			m.Rows = append(m.Rows, row)
		case l.isAdopted && d.usesCallerJob():
			row.DateError = fmt.Sprintf("row %d has this key, but the technical keys from %d to 0 are kept for unknown members, which loads do not change", row.SK, minUnknownSK)
			m.Rows = append(m.Rows, row)
		}
	}
	l.normalizeMember(&m)
	if keys := d.listPlaceholderKeys(q.key); len(keys) > 0 {
		m.InferredSK = d.placeholderSKsByKey[keys[0]]
	}
	return m, nil
}

func (d *Dimension) scanSKRange(first, last int64, visit func(store.Row) error) error {
	l := d.Layout
	if d.rangeSQL == "" {
		d.rangeSQL = l.buildSelectSQL() + " WHERE " + l.quoteColumn(l.SKIndex) + " BETWEEN ? AND ? ORDER BY " + l.quoteColumn(l.SKIndex)
	}
	return d.conn.Query(d.rangeSQL, []value.Value{value.Int(first), value.Int(last)}, func(statement *native.Statement) error { return visit(l.decodeRow(statement.ReadValues())) })
}

// ReadRow implements store.RowReader.
func (d *Dimension) ReadRow(sk int64) (row store.Row, found bool, err error) {
	if err := d.prepareVisibility(); err != nil || d.isHidden(sk) {
		return row, false, err
	}
	return d.readStoredRow(sk)
}

// readStoredRow is ReadRow for any row, even an inferred member's.
func (d *Dimension) readStoredRow(sk int64) (row store.Row, found bool, err error) {
	err = d.scanSKRange(sk, sk, func(r store.Row) error {
		row, found = r, true
		return nil
	})
	return row, found, err
}

// scanFilter selects the rows of a scan, never the unknown row. Its SearchText is only a prefilter, and it ignores the query's
// ObservationCutoff, SearchKey and RowLimit.
type scanFilter struct {
	store.Query
	isSorted bool
}

func newKeyOrderFilter() scanFilter {
	return scanFilter{Query: store.Query{SortColumnIndex: -1}, isSorted: true}
}

// buildClauses returns the SQL after the table name. Dates are compared in Go, which also parses a manually entered
// "2024-01-01T00:00".
func (l *tableLayout) buildClauses(f scanFilter) string {
	sql := " AS _dimly_outer WHERE " + l.buildMemberCondition()
	if f.IsMultiVersionOnly {
		same := []string{l.quoteColumn(l.SKIndex) + " <> _dimly_outer." + l.quoteColumn(l.SKIndex)}
		for _, c := range l.Keys {
			same = append(same, l.quoteColumn(c)+" IS _dimly_outer."+l.quoteColumn(c))
		}
		sql += " AND EXISTS (SELECT 1 FROM " + l.quotedTable + " WHERE " + strings.Join(same, " AND ") + ")"
	}
	if f.SearchText != "" && !l.isAdopted {
		sql += l.buildSearchCondition(f.SearchText)
	}
	switch {
	case !f.isSorted:
		return sql
	case f.SortColumnIndex < 0:
		return sql + " ORDER BY " + l.joinKeyIndexColumns()
	case f.IsDescending:
		return sql + " ORDER BY " + l.quoteColumn(f.SortColumnIndex) + " DESC, " + l.joinKeyIndexColumns()
	}
	return sql + " ORDER BY " + l.quoteColumn(f.SortColumnIndex) + ", " + l.joinKeyIndexColumns()
}

// buildSearchCondition returns a prefilter that excludes most rows without text. LIKE folds only ASCII case, so the pattern
// is the longest run of letters and digits in text that no other character folds to.
func (l *tableLayout) buildSearchCondition(text string) string {
	runs := strings.FieldsFunc(text, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	if len(runs) == 0 {
		return ""
	}
	// The lower case of İ is i, and that of the Kelvin sign is k.
	pattern := strings.NewReplacer("i", "_", "k", "_").Replace(slices.MaxFunc(runs, func(a, b string) int { return len(a) - len(b) }))
	const maxPatternLength, maxColumnCount = 100, 500 // well within SQLite's limits on a pattern and on an expression's depth
	var conditions []string
	for _, c := range l.MappedIndexes {
		if c >= l.StoredColumnCount || len(l.MappedIndexes) > maxColumnCount {
			return ""
		}
		test := l.quoteColumn(c) + " LIKE '%" + pattern[:min(len(pattern), maxPatternLength)] + "%'"
		if l.Types[c] == value.Decimal {
			test += " OR typeof(" + l.quoteColumn(c) + ") = 'real'" // which SQLite formats differently
		}
		conditions = append(conditions, "("+test+")")
	}
	return " AND (" + strings.Join(conditions, " OR ") + ")"
}

func (d *Dimension) scanRows(f scanFilter, visit func(store.Row) error) error {
	if err := d.prepareVisibility(); err != nil || d.table.isEmpty {
		return err
	}
	l := d.Layout
	return d.conn.Query(l.buildSelectSQL()+l.buildClauses(f), nil, func(statement *native.Statement) error {
		if row := l.decodeRow(statement.ReadValues()); store.MatchesTime(f.ValidAt, row.From, row.To) && !d.isHidden(row.SK) {
			return visit(row)
		}
		return nil
	})
}

// scanSpans is scanRows for a few columns, which is several times faster. For open versions From is not set, so that the key
// index covers the query.
func (d *Dimension) scanSpans(f scanFilter, columns []int, visit func(store.Span) error) error {
	if err := d.prepareVisibility(); err != nil || d.table.isEmpty {
		return err
	}
	l := d.Layout
	from := l.quoteColumn(l.FromIndex)
	if f.ValidAt == scd.OpenEnd {
		from = "NULL"
	}
	sql := "SELECT " + from + ", " + l.joinColumns(append([]int{l.ToIndex, l.SKIndex}, columns...)) + " FROM " + l.quotedTable + l.buildClauses(f)
	return d.conn.Query(sql, nil, func(statement *native.Statement) error {
		cells := statement.ReadValues()
		span := store.Span{SK: cells[2].Int(), Values: cells[3:]}
		span.From, span.To, _ = l.decodeInterval(cells[0], cells[1])
		if !store.MatchesTime(f.ValidAt, span.From, span.To) || d.isHidden(span.SK) {
			return nil
		}
		for i, c := range columns {
			if l.isAdopted && l.Types[c] != "" || slices.Contains(l.convertedColumnIndexes, c) {
				span.Values[i] = l.formats[c].decodeValue(span.Values[i], l.Types[c])
			}
		}
		return visit(span)
	})
}

// ScanSpans implements store.RowReader.
func (d *Dimension) ScanSpans(at value.Time, columns []int, visit func(store.Span) error) error {
	return d.scanSpans(scanFilter{Query: store.Query{ValidAt: at}}, columns, visit)
}

func (d *Dimension) scanMembers(visit func(store.Member) error) error {
	var m store.Member
	flush := func() error {
		if len(m.Rows) == 0 {
			return nil
		}
		d.Layout.normalizeMember(&m)
		return visit(m)
	}
	err := d.scanRows(newKeyOrderFilter(), func(row store.Row) error {
		if key := d.Layout.ExtractKey(row.Values); !slices.Equal(d.Layout.foldKey(key), d.Layout.foldKey(m.Key)) {
			if err := flush(); err != nil {
				return err
			}
			m = d.Layout.newMember(key)
		}
		m.Rows = append(m.Rows, row)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// EstimateRowCount implements store.RowReader.
func (d *Dimension) EstimateRowCount() (int64, error) {
	if d.table.isEmpty {
		return 0, nil
	}
	sk, table := d.Layout.quoteColumn(d.Layout.SKIndex), d.Layout.quotedTable
	size, err := d.conn.QueryValue("SELECT (SELECT max(" + sk + ") FROM " + table + ") - (SELECT min(" + sk + ") FROM " + table + " WHERE " + sk + " > 0) + 1")
	return size.Int(), err
}

// findSharedSKs returns the duplicate technical keys, which are possible if their column is not the primary key.
func (d *Dimension) findSharedSKs() (map[int64]bool, error) {
	shared, l := map[int64]bool{}, d.Layout
	if !l.isAdopted {
		return shared, nil
	}
	return shared, d.conn.Query("SELECT "+l.quoteColumn(l.SKIndex)+" FROM "+l.quotedTable+" GROUP BY 1 HAVING count(*) > 1", nil, func(statement *native.Statement) error {
		shared[statement.ReadValues()[0].Int()] = true
		return nil
	})
}
