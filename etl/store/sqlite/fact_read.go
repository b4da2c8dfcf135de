package sqlite

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// factBatchSize is the number of rows that ScanBatches aims to pass at once.
const factBatchSize = 1024

const factRangeCondition = job.FactRowColumn + " BETWEEN ? AND ?"

func (t *FactTable) newRow(cells []value.Value) store.FactRow {
	return store.FactRow{ID: cells[t.baseDimension.Layout.SKIndex].Int(), Cells: cells}
}

// CountRows implements store.FactReader.
func (t *FactTable) CountRows() (int, error) {
	count, err := t.conn.QueryValue("SELECT count(*) FROM " + t.baseDimension.Layout.quotedTable)
	return int(count.Int()), err
}

// StartLookup implements store.FactReader.
func (t *FactTable) StartLookup(key []value.Value) (await func() (store.FactRow, error), err error) {
	result := &native.QueryResult{}
	return func() (store.FactRow, error) {
		if err := t.conn.AwaitResult(result); err != nil || len(result.Rows) == 0 {
			return store.FactRow{}, err
		}
		return t.newRow(result.Rows[0]), nil
	}, t.conn.EnqueueQuery(t.lookupSQL, key, result)
}

// visitRanges calls visit for each run of consecutive IDs, split into runs of at most factBatchSize.
func visitRanges(ids *roaring64.Bitmap, visit func(bounds ...value.Value) error) error {
	for iterator := ids.Iterator(); iterator.HasNext(); {
		first := iterator.Next()
		last := first
		for last-first+1 < factBatchSize && iterator.HasNext() && iterator.PeekNext() == last+1 {
			last = iterator.Next()
		}
		if err := visit(value.Int(int64(first)), value.Int(int64(last))); err != nil {
			return err
		}
	}
	return nil
}

// appendRows appends at most factBatchSize rows whose IDs are within bounds.
func (t *FactTable) appendRows(rows []store.FactRow, bounds ...value.Value) ([]store.FactRow, error) {
	query := fmt.Sprintf("%s WHERE %s ORDER BY %s LIMIT %d", t.selectSQL, factRangeCondition, job.FactRowColumn, factBatchSize)
	err := t.conn.Query(query, bounds, func(statement *native.Statement) error {
		rows = append(rows, t.newRow(statement.ReadValues()))
		return nil
	})
	return rows, err
}

// ScanBatches implements store.FactReader.
func (t *FactTable) ScanBatches(ids *roaring64.Bitmap, visit func([]store.FactRow) error) (err error) {
	if t.IsEmpty() {
		return nil
	}
	if ids == nil {
		return t.scanAllBatches(visit)
	}
	var rows []store.FactRow
	err = visitRanges(ids, func(bounds ...value.Value) (err error) {
		if rows, err = t.appendRows(rows, bounds...); err == nil && len(rows) >= factBatchSize {
			err, rows = visit(rows), nil
		}
		return err
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return visit(rows)
}

func (t *FactTable) scanAllBatches(visit func([]store.FactRow) error) error {
	for first := int64(math.MinInt64); ; {
		rows, err := t.appendRows(nil, value.Int(first), value.Int(t.lastID))
		if err != nil || len(rows) == 0 {
			return err
		}
		if err := visit(rows); err != nil || rows[len(rows)-1].ID == t.lastID {
			return err
		}
		first = rows[len(rows)-1].ID + 1
	}
}

// ScanFacts implements store.FactReader.
func (t *FactTable) ScanFacts(q store.FactQuery, isIDOnly bool, visit func(store.FactRow) error) error {
	l, searchText := t.baseDimension.Layout, strings.ToLower(value.NormalizeCell(q.SearchText))
	for _, name := range []string{q.LinkColumn, q.SortColumn} {
		if name != "" && !containsName(t.storedNames, name) {
			return fault.New(fault.Usage, "%s has no column %s", t.baseDimension.Job.Table, fault.Quote(name))
		}
	}
	query := t.selectSQL
	if isIDOnly = isIDOnly && searchText == ""; isIDOnly {
		query = "SELECT " + job.FactRowColumn + " FROM " + l.quotedTable
	}
	query += " WHERE 1" + l.buildSearchCondition(searchText)
	var args []value.Value
	if q.LinkColumn != "" {
		keyCondition, err := t.buildVersionCondition(q)
		if err != nil {
			return err
		}
		query, args = query+" AND "+quoteName(q.LinkColumn)+" = ?"+keyCondition, []value.Value{value.Int(q.TechnicalKey)}
	}
	order := job.FactRowColumn
	if q.SortColumn != "" && q.IsDescending {
		order = quoteName(q.SortColumn) + " DESC, " + order
	} else if q.SortColumn != "" {
		order = quoteName(q.SortColumn) + ", " + order
	}
	return t.conn.Query(query+" ORDER BY "+order, args, func(statement *native.Statement) error {
		cells := statement.ReadValues()
		if isIDOnly {
			return visit(store.FactRow{ID: cells[0].Int()})
		}
		hasText := func(c int) bool { return strings.Contains(strings.ToLower(cells[c].String()), searchText) }
		if searchText != "" && !slices.ContainsFunc(l.MappedIndexes, hasText) {
			return nil
		}
		return visit(t.newRow(cells))
	})
}

// buildVersionCondition returns a condition that the facts of q.TechnicalKey meet, and that the index of the link serves: they have
// the version's natural key. It is "" if they may spell that key differently, as under an alias.
func (t *FactTable) buildVersionCondition(q store.FactQuery) (string, error) {
	links, err := t.OpenLinks()
	index := slices.IndexFunc(links, func(link store.OpenLink) bool { return schema.EqualNames(link.Column, q.LinkColumn) })
	if index < 0 || q.TechnicalKey == 0 {
		return "", err
	}
	d, ok := links[index].Dimension.(*Dimension)
	if !ok || d.Layout.isAdopted || d.Layout.HasCollatedKeys() {
		return "", nil
	}
	if aliases, err := d.PrepareFactLookups(); len(aliases) > 0 || err != nil {
		return "", err
	}
	matches := t.newLinks[slices.IndexFunc(t.newLinks, func(link storedLink) bool { return schema.EqualNames(link.KeyColumn, q.LinkColumn) })].Matches
	if !slices.EqualFunc(matches, d.Job.Keys, canSearch) {
		return "", nil
	}
	terms := make([]string, len(matches))
	for i, m := range matches {
		terms[i] = castIndexedCell(m, quoteName(m.Column)) + " IS (SELECT +" + quoteName(d.Job.Keys[i].Name) + " FROM " + d.Layout.quotedTable +
			" WHERE " + quoteName(d.Job.TechnicalKey) + " = " + formatLiteral(value.Int(q.TechnicalKey)) + ")"
	}
	condition := strings.Join(terms, " AND ")
	if flag := buildIrregularFlag(matches); flag != "" {
		condition = flag + " = 0 AND " + condition + " OR " + flag + " = 1"
	}
	return " AND (" + condition + ")", nil
}

// CountOrphans implements store.FactReader. For nil ids it counts the rows that refer to any fact.
func (t *FactTable) CountOrphans(ids *roaring64.Bitmap) ([]store.OrphanedRows, error) {
	d := t.baseDimension
	if t.IsEmpty() || ids != nil && ids.IsEmpty() {
		return nil, nil
	}
	if err := d.readForeignKeys(); err != nil {
		return nil, err
	}
	for _, key := range d.inboundKeys {
		recordRange := func(bounds ...value.Value) error { return d.recordRemovedKeys(key, factRangeCondition, bounds...) }
		var err error
		if ids == nil {
			err = recordRange(value.Int(math.MinInt64), value.Int(math.MaxInt64))
		} else {
			err = visitRanges(ids, recordRange)
		}
		if err != nil {
			return nil, err
		}
	}
	return d.countOrphans(0, "")
}

// BuildRepairSQL implements store.FactReader.
func (t *FactTable) BuildRepairSQL(id int64, linkColumn string, sk int64) string {
	return fmt.Sprintf("UPDATE %s SET %s = %d WHERE %s = %d;", t.baseDimension.Layout.quotedTable, quoteName(linkColumn), sk, job.FactRowColumn, id)
}

// encodeMappedCells returns the encoding of a row's keys and fields.
func (t *FactTable) encodeMappedCells(row store.FactRow) string {
	return string(value.AppendAll(nil, schema.SelectColumns(row.Cells, t.baseDimension.Layout.MappedIndexes)))
}
