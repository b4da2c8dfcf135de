package dimension

import (
	"context"
	"errors"
	"strings"

	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Query selects and orders versions. The zero Query selects the open versions, ordered by key.
type Query struct {
	IncludesAllVersions bool   // every version
	AsOfTime            string // the versions valid at this time, without the members first seen after it
	SearchText          string // the rows whose key or fields contain this text, ignoring case; an equal key comes first
	IsMultiVersionOnly  bool   // only the keys that have several versions
	SortColumn          string // the column to order by, or "" for the natural key
	IsDescending        bool
}

// runQuery calls use with the resolved q in a read transaction.
func (d *Dimension) runQuery(ctx context.Context, q Query, use func(store.Dimension, store.Query) error) error {
	return runRead(ctx, d, func(s store.Dimension, m *store.Metadata) error {
		resolved, err := d.resolveQuery(m, q)
		if err != nil {
			return err
		}
		return use(s, resolved)
	})
}

func (d *Dimension) resolveQuery(m *store.Metadata, q Query) (resolved store.Query, err error) {
	resolved = store.Query{
		ValidAt: scd.OpenEnd, IsMultiVersionOnly: q.IsMultiVersionOnly,
		SearchText: strings.ToLower(value.NormalizeCell(q.SearchText)), SortColumnIndex: -1, IsDescending: q.IsDescending,
	}
	if q.IncludesAllVersions {
		resolved.ValidAt = ""
	} else if q.AsOfTime != "" {
		resolved.ValidAt, err = parseTimeBucket(m.Rule, q.AsOfTime)
	}
	if err == nil && q.SortColumn != "" {
		resolved.SortColumnIndex, err = d.findColumn(q.SortColumn)
	}
	if err != nil {
		return resolved, err
	}
	if key, err := d.ParseKey([]string{q.SearchText}); err == nil && resolved.SearchText != "" && q.SortColumn == "" {
		resolved.SearchKey = key
	}
	resolved.ObservationCutoff = getObservationCutoff(m.Rule, journal.ListEffectiveLoads(m.Loads), resolved.ValidAt)
	return resolved, nil
}

// getObservationCutoff returns the time by which a member must have been seen to be listed as of at: that time
// itself or, if it is before the first load, that load's. It returns "" if no member can be excluded.
func getObservationCutoff(rule scd.Rule, loads []journal.Load, at value.Time) value.Time {
	if at == "" || at == scd.OpenEnd || len(loads) == 0 {
		return ""
	}
	// The load time of a change feed is unrelated to its rows' times.
	getSpan := func(load journal.Load) (start, end value.Time) {
		if load.IsDated && !load.IsSnapshot && load.EarliestTime != "" {
			return rule.TruncateTime(load.EarliestTime), rule.TruncateTime(load.LatestTime)
		}
		return rule.TruncateTime(load.SortTime), rule.TruncateTime(load.SortTime)
	}
	start, end := getSpan(loads[0])
	for _, load := range loads[1:] {
		if otherStart, otherEnd := getSpan(load); otherStart < start {
			start, end = otherStart, otherEnd
		}
	}
	if at < start {
		return end
	}
	return at
}

// ScanRows calls visit for the rows of a query, and returns PagedRows.OmittedCount.
func (d *Dimension) ScanRows(ctx context.Context, q Query, visit func(report.Row) error) (omittedCount int, err error) {
	err = d.runQuery(ctx, q, func(s store.Dimension, q store.Query) error {
		omittedCount, err = s.ScanRows(ctx, q, visit)
		return err
	})
	return omittedCount, err
}

// ReadFirstRows returns the first rows of a query, to show while ListRows runs: at most limit, and if the search is a
// key that has rows, only those. It reports whether they are the whole result.
func (d *Dimension) ReadFirstRows(ctx context.Context, q Query, limit int) (rows []report.Row, isComplete bool, err error) {
	errPartial := errors.New("more rows may follow")
	collect := func(row report.Row) error {
		if len(rows) == limit {
			return errPartial
		}
		rows = append(rows, row)
		return nil
	}
	err = d.runQuery(ctx, q, func(s store.Dimension, q store.Query) error {
		q.RowLimit, q.IsSearchKeyOnly = limit+1, q.SearchKey != nil
		if _, err := s.ScanRows(ctx, q, collect); err != nil || !q.IsSearchKeyOnly {
			return err
		}
		if len(rows) > 0 {
			return errPartial
		}
		q.IsSearchKeyOnly = false
		_, err := s.ScanRows(ctx, q, collect)
		return err
	})
	if errors.Is(err, errPartial) {
		return rows, false, nil
	}
	return rows, err == nil, err
}

// PagedRows is the result of a query, with random access by page. It is safe for concurrent use.
type PagedRows struct {
	OmittedCount int // the members that match the query, but were first seen after its time

	dimension *Dimension
	query     *store.PagedQuery
}

// ListRows finds all the rows of a query.
func (d *Dimension) ListRows(ctx context.Context, q Query) (*PagedRows, error) {
	var stored *store.PagedQuery
	err := d.runQuery(ctx, q, func(s store.Dimension, q store.Query) (err error) {
		stored, err = s.OpenPagedQuery(ctx, q)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &PagedRows{OmittedCount: stored.OmittedCount, dimension: d, query: stored}, nil
}

// Len returns the number of rows.
func (l *PagedRows) Len() int { return l.query.RowCount }

// ReadPage returns up to count rows, starting at offset.
func (l *PagedRows) ReadPage(offset, count int) (rows []report.Row, err error) {
	offset = min(max(offset, 0), l.Len())
	count = min(count, l.Len()-offset)
	if count <= 0 {
		return nil, nil
	}
	ctx := context.Background()
	err = runRead(ctx, l.dimension, func(s store.Dimension, _ *store.Metadata) error {
		rows, err = s.ReadPage(ctx, l.query, offset, count)
		return err
	})
	return rows, err
}
