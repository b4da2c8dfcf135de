package spark

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// queryParams holds the parameters of a query's templates. Its strings, except SearchText, are SQL.
type queryParams struct {
	*layout
	AsOfTime, KeyPredicate, OrderByPrefix, SearchText string
	IsOpenOnly, IsMultiVersionOnly                    bool
	RowOffset, RowLimit                               int
	LoadDays                                          string
	StartTime, EndTime, ObservationCutoff             value.Time
	IsOmittedOnly, ReadsOverwrites                    bool
}

func (l *layout) newQueryParams(q store.Query) *queryParams {
	r := &queryParams{
		layout: l, IsOpenOnly: q.ValidAt == scd.OpenEnd, IsMultiVersionOnly: q.IsMultiVersionOnly,
		SearchText: q.SearchText, RowLimit: q.RowLimit, ObservationCutoff: q.ObservationCutoff,
	}
	if q.ValidAt != "" {
		r.AsOfTime = quoteString(string(q.ValidAt))
	}
	switch {
	case q.IsSearchKeyOnly:
		r.KeyPredicate = l.buildKeyPredicate(q.SearchKey)
	case q.SortColumnIndex >= 0 && q.IsDescending:
		r.OrderByPrefix = l.Columns[q.SortColumnIndex].Alias + " DESC, "
	case q.SortColumnIndex >= 0:
		r.OrderByPrefix = l.Columns[q.SortColumnIndex].Alias + ", "
	case q.SearchKey != nil:
		r.OrderByPrefix = "NOT (" + l.buildKeyPredicate(q.SearchKey) + "), "
	}
	return r
}

func (l *layout) buildKeyPredicate(key []value.Value) string {
	predicates := make([]string, len(key))
	for i, c := range l.Keys {
		predicates[i] = c.Alias + " IS NULL"
		if !key[i].IsNull() {
			predicates[i] = c.Alias + " <=> CAST(" + quoteString(key[i].String()) + " AS " + c.SQLType + ")"
		}
	}
	return strings.Join(predicates, " AND ")
}

// storedRow is a row of the view, with the hidden columns that record its origin.
type storedRow struct {
	scd.Version        // its Values are ordered as layout.Columns
	Key                []value.Value
	SortTime           value.Time
	LoadID, LineNumber int

	SharesSK     bool // another row has its technical key; only ScanViolations sets it
	HasWrongFlag bool

	encodedOverwrites string // only ScanStates sets it
}

func (l *layout) decodeRow(r resultRow) storedRow {
	row := storedRow{SortTime: value.Time(r[2].Raw()), LoadID: r.getInt(3), LineNumber: r.getInt(4), encodedOverwrites: r[5].Raw(), Key: make([]value.Value, len(l.Keys))}
	row.From, row.To, row.Values = value.Time(r[0].Raw()), value.Time(r[1].Raw()), r[6:]
	for i, c := range l.Columns {
		cell := c.decodeCell(row.Values[i])
		row.Values[i] = cell
		switch {
		case c.Alias == "sk":
			row.SK = cell.Int()
		case c.Alias == "number":
			row.Number = cell.Int()
		case c.Alias == "flag":
			row.HasWrongFlag = (cell == value.Int(1)) != (row.To == scd.OpenEnd)
		case c.IsMapped && !c.IsField:
			row.Key[c.JobIndex] = cell
		}
	}
	return row
}

// streamQuery is runQuery, but Spark's driver holds only one partition of the result at a time.
func (s *dimension) streamQuery(ctx context.Context, sql string, visit func(resultRow) error) error {
	if err := s.conn.execStatement(ctx, "SET spark.sql.thriftServer.incrementalCollect=true"); err != nil {
		return err
	}
	return s.conn.runQuery(ctx, sql, visit)
}

func (s *dimension) scanRows(ctx context.Context, query *queryParams, visit func(storedRow) error) error {
	return s.streamQuery(ctx, renderSQL("rows", query), func(r resultRow) error { return visit(s.decodeRow(r)) })
}

// scanMembers groups a query's rows by key. The first column is whether the technical key is shared.
func (s *dimension) scanMembers(ctx context.Context, sql string, visit func([]storedRow) error) error {
	var member []storedRow
	err := s.streamQuery(ctx, sql, func(r resultRow) error {
		row := s.decodeRow(r[1:])
		row.SharesSK = r.isTrue(0)
		if member != nil && !slices.Equal(row.Key, member[0].Key) {
			if err := visit(member); err != nil {
				return err
			}
			member = nil
		}
		member = append(member, row)
		return nil
	})
	if err != nil || member == nil {
		return err
	}
	return visit(member)
}

// MeasureStorage implements store.Dimension.
func (s *dimension) MeasureStorage(ctx context.Context, firstDay, endDay value.Time) (store.StorageStats, error) {
	if len(s.loads) == 0 {
		return store.StorageStats{}, nil
	}
	var days []string
	for _, load := range s.loads {
		days = append(days, "DATE "+quoteString(string(load.SortTime.Day())))
	}
	counts, err := s.conn.queryRow(ctx, renderSQL("storage", &queryParams{layout: s.layout, StartTime: firstDay, EndTime: endDay, LoadDays: strings.Join(days, ", ")}))
	if err != nil {
		return store.StorageStats{}, err
	}
	return store.StorageStats{VersionCount: int64(counts.getInt(0)), OpenVersionCount: int64(counts.getInt(1)), DailyCopyRowCount: int64(counts.getInt(2))}, nil
}

func (row storedRow) toReportRow() report.Row {
	return report.Row{SK: row.SK, Key: row.Key, Cells: row.Values}
}

// ScanRows implements store.Dimension.
func (s *dimension) ScanRows(ctx context.Context, q store.Query, visit func(report.Row) error) (omittedCount int, err error) {
	if q.RowLimit == 0 {
		if omittedCount, err = s.countOmittedRows(ctx, q); err != nil {
			return 0, err
		}
	}
	return omittedCount, s.scanRows(ctx, s.newQueryParams(q), func(row storedRow) error { return visit(row.toReportRow()) })
}

func (s *dimension) countOmittedRows(ctx context.Context, q store.Query) (int, error) {
	if q.ObservationCutoff == "" {
		return 0, nil
	}
	query := s.newQueryParams(q)
	query.IsOmittedOnly = true
	return s.conn.queryInt(ctx, renderSQL("count rows", query))
}

// OpenPagedQuery implements store.Dimension. It only counts the rows, and each page is a query of its own.
func (s *dimension) OpenPagedQuery(ctx context.Context, q store.Query) (_ *store.PagedQuery, err error) {
	paged := &store.PagedQuery{Query: q, Revision: s.currentTable}
	if paged.OmittedCount, err = s.countOmittedRows(ctx, q); err != nil {
		return nil, err
	}
	paged.RowCount, err = s.conn.queryInt(ctx, renderSQL("count rows", s.newQueryParams(q)))
	return paged, err
}

// ReadPage implements store.Dimension.
func (s *dimension) ReadPage(ctx context.Context, paged *store.PagedQuery, offset, count int) (rows []report.Row, err error) {
	if s.currentTable != paged.Revision {
		return nil, store.NewStalePageError()
	}
	query := s.newQueryParams(paged.Query)
	query.RowOffset, query.RowLimit = offset, count
	err = s.scanRows(ctx, query, func(row storedRow) error {
		rows = append(rows, row.toReportRow())
		return nil
	})
	return rows, err
}

// ScanHistory implements store.Dimension.
func (s *dimension) ScanHistory(ctx context.Context, key []value.Value, visit func(report.Row, scd.Version, scd.ObservationRecord)) error {
	return s.scanRows(ctx, s.newQueryParams(store.Query{SearchKey: key, IsSearchKeyOnly: true}), func(row storedRow) error {
		visit(row.toReportRow(), row.Version, scd.ObservationRecord{SortTime: row.SortTime, LoadID: row.LoadID, Line: row.LineNumber})
		return nil
	})
}

// ScanStates implements store.Dimension.
func (s *dimension) ScanStates(ctx context.Context, times [2]value.Time, visit func([]value.Value, [2][]value.Value) error) error {
	params := &queryParams{layout: s.layout, StartTime: slices.Min(times[:]), EndTime: slices.Max(times[:]), ReadsOverwrites: true}
	return s.scanMembers(ctx, renderSQL("differing members", params), func(rows []storedRow) error {
		var states [2][]value.Value
		for i, t := range times {
			if n := slices.IndexFunc(rows, func(row storedRow) bool { return row.IsValidAt(t) && s.buildRule().TruncateTime(row.SortTime) <= t }); n >= 0 {
				states[i] = s.restoreValuesAt(rows, n, t)
			}
		}
		return visit(rows[0].Key, states)
	})
}

// ScanViolations implements store.Dimension.
func (s *dimension) ScanViolations(ctx context.Context, visit func(store.Violation) error) (keyCount, rowCount int, err error) {
	counts, err := s.conn.queryRow(ctx, renderSQL("count members", s.layout))
	if err != nil {
		return 0, 0, err
	}
	return counts.getInt(0), counts.getInt(1), s.scanMembers(ctx, renderSQL("invalid members", &queryParams{layout: s.layout}), func(rows []storedRow) error {
		lacksKey := store.Member{Key: rows[0].Key}.IsKeyless()
		var violations []scd.Violation
		versions := make([]scd.Version, len(rows))
		for n, row := range rows {
			versions[n] = row.Version
			violations = append(violations, store.InspectRow(row.SK, value.Int(row.SK), lacksKey, row.SharesSK, row.HasWrongFlag)...)
		}
		if !lacksKey {
			violations = slices.Concat(violations, scd.FindDateViolations(versions), scd.FindNumberViolations(versions))
		}
		return store.ReportViolations(rows[0].Key, violations, nil, visit)
	})
}

// overwriteRecord is the cells that one observation replaced, as the template "overwritten cells" encodes them.
type overwriteRecord struct {
	timeBucket value.Time
	cells      map[string]*string // by column.Alias; nil is NULL
}

// parseOverwrites decodes a version's column overwrites. A line that does not decode overwrites nothing.
func parseOverwrites(text string) []overwriteRecord {
	var overwrites []overwriteRecord
	for line := range strings.Lines(text) {
		timeBucket, cells, _ := strings.Cut(line, "\t")
		o := overwriteRecord{timeBucket: value.Time(timeBucket)}
		if json.Unmarshal([]byte(cells), &o.cells) == nil {
			overwrites = append(overwrites, o)
		}
	}
	return overwrites
}

// restoreValuesAt returns the values that rows[index] had at the time t. rows are one key's, in time order.
func (l *layout) restoreValuesAt(rows []storedRow, index int, t value.Time) []value.Value {
	values := slices.Clone(rows[index].Values)
	for n := len(rows) - 1; n >= index; n-- {
		for _, o := range slices.Backward(parseOverwrites(rows[n].encodedOverwrites)) {
			if o.timeBucket > t {
				l.restoreCells(values, o, n > index)
			}
		}
	}
	return values
}

func (l *layout) restoreCells(values []value.Value, o overwriteRecord, isPunchThroughOnly bool) {
	for i, c := range l.Columns {
		cell, isOverwritten := o.cells[c.Alias]
		_, isPunchThrough := o.cells[c.Alias+"_punched"]
		if !isOverwritten || isPunchThroughOnly && !isPunchThrough {
			continue
		}
		if cell != nil {
			values[i] = c.parseCastText(*cell)
		} else if !o.predatesColumn(c) {
			values[i] = value.Value{}
		}
	}
}

// predatesColumn reports whether the overwritten row was last observed before the job mapped c.
func (o overwriteRecord) predatesColumn(c *column) bool {
	if o.cells["known"] == nil {
		return false
	}
	known, _ := strconv.Atoi(*o.cells["known"])
	return known < c.FirstLoadID
}

// parseCastText decodes a cell that Spark has cast to STRING.
func (c *column) parseCastText(text string) value.Value {
	switch c.SQLType {
	case "BOOLEAN":
		text = strings.NewReplacer("true", "1", "false", "0").Replace(text)
	case "TIMESTAMP":
		text = strings.TrimSuffix(text, " 00:00:00")
	}
	return c.decodeCell(value.Str(text))
}
