package sqlite

import (
	"context"
	"slices"
	"strings"
	"time"

	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// ScanRows implements store.Dimension.
func (d *Dimension) ScanRows(_ context.Context, q store.Query, visit func(report.Row) error) (omittedCount int, err error) {
	defer d.includePlaceholders()()
	firstSeen, err := d.newFirstSeenFilter(q)
	if err != nil {
		return 0, err
	}
	err = d.searchRows(q, func(row store.Row) error {
		if isAccepted, err := firstSeen.acceptVersion(row.SK, row.From); !isAccepted {
			return err
		}
		return visit(d.Layout.formatStoredRow(row))
	})
	return firstSeen.omittedCount, err
}

// searchRows calls visit for the rows of q.SearchKey, and then for the other rows that contain q.SearchText.
func (d *Dimension) searchRows(q store.Query, visit func(store.Row) error) (err error) {
	f := scanFilter{Query: q, isSorted: true}
	if q.SearchText == "" {
		return d.scanRows(f, visit)
	}
	var exact store.Member
	if q.SearchKey != nil {
		if exact, err = d.ReadMember(q.SearchKey); err != nil {
			return err
		}
	}
	for _, row := range exact.Rows {
		if store.MatchesTime(q.ValidAt, row.From, row.To) && (!q.IsMultiVersionOnly || len(exact.Rows) > 1) {
			if err := visit(row); err != nil {
				return err
			}
		}
	}
	if q.IsSearchKeyOnly {
		return nil
	}
	return d.scanRows(f, func(row store.Row) error {
		matches := slices.ContainsFunc(d.Layout.MappedIndexes, func(c int) bool { return strings.Contains(strings.ToLower(row.Values[c].String()), q.SearchText) })
		if !matches || slices.ContainsFunc(exact.Rows, func(r store.Row) bool { return r.SK == row.SK }) {
			return nil
		}
		return visit(row)
	})
}

// OpenPagedQuery implements store.Dimension. It keeps 8 bytes for each row.
func (d *Dimension) OpenPagedQuery(_ context.Context, q store.Query) (*store.PagedQuery, error) {
	defer d.includePlaceholders()()
	firstSeen, err := d.newFirstSeenFilter(q)
	if err != nil {
		return nil, err
	}
	var sks []int64
	add := func(sk int64, from value.Time) error {
		isAccepted, err := firstSeen.acceptVersion(sk, from)
		if isAccepted {
			sks = append(sks, sk)
		}
		return err
	}
	if q.SearchText == "" {
		err = d.scanSpans(scanFilter{Query: q, isSorted: true}, nil, func(span store.Span) error { return add(span.SK, span.From) })
	} else {
		err = d.searchRows(q, func(row store.Row) error { return add(row.SK, row.From) })
	}
	return &store.PagedQuery{Query: q, RowCount: len(sks), OmittedCount: firstSeen.omittedCount, SKs: sks}, err
}

// ReadPage implements store.Dimension.
func (d *Dimension) ReadPage(_ context.Context, paged *store.PagedQuery, offset, count int) (rows []report.Row, err error) {
	for _, sk := range paged.SKs[offset : offset+count] {
		row, found, err := d.readStoredRow(sk)
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, store.NewStalePageError()
		}
		rows = append(rows, d.Layout.formatStoredRow(row))
	}
	return rows, nil
}

// MeasureStorage implements store.Dimension.
func (d *Dimension) MeasureStorage(_ context.Context, firstDay, endDay value.Time) (storage store.StorageStats, err error) {
	defer d.includePlaceholders()()
	dayNumbers := map[value.Time]int64{}
	getDayNumber := func(t value.Time) int64 {
		n, ok := dayNumbers[t.Day()]
		if !ok {
			n = t.Day().ToTime().Unix() / int64(dayDuration/time.Second)
			dayNumbers[t.Day()] = n
		}
		return n
	}
	err = d.scanSpans(scanFilter{}, nil, func(span store.Span) error {
		storage.VersionCount++
		if span.To == scd.OpenEnd {
			storage.OpenVersionCount++
		}
		from := max(firstDay, span.From)
		if load := journal.FindIssuingLoad(d.Loads, span.SK); load != nil && span.From <= d.metadata.Rule.LatestMinDate {
			from = max(firstDay, load.SortTime) // no earlier daily copy would contain it
		}
		if firstDay != "" {
			storage.DailyCopyRowCount += max(getDayNumber(min(endDay, span.To))-getDayNumber(from), 0)
		}
		return nil
	})
	return storage, err
}
