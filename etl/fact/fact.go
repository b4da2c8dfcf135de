// Package fact reads and verifies a stored fact table. Package load writes one, and package dimension undoes its loads.
package fact

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/asof"
	"dimly/etl/dimension"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Table reads a fact table, as the job of its last load describes it. Each call is a transaction of its own, so it is safe for
// concurrent use and never blocks a load.
type Table struct {
	database      store.Store
	job           *job.Job
	layout        *schema.Layout
	columns       []schema.Column
	columnIndexes []int // in layout, of columns
}

// Open returns a fact job's table. It fails with store.ErrNotLoaded if there is no such table yet.
func Open(database store.Store, j *job.Job) (*Table, error) {
	t := &Table{database: database, job: j.Clone()}
	if !j.IsFact() {
		return nil, fault.New(fault.Usage, "%s is a dimension, not a fact table", fault.Quote(j.Table)).WithLocation(j.Path, 0).WithSetting("kind")
	}
	err := t.runRead(context.Background(), func(_ store.FactTable, m *store.Metadata) error {
		t.job, t.layout = m.Job, m.Layout
		for c, name := range m.Layout.Names[:m.Layout.StoredColumnCount] {
			if c != m.Layout.SKIndex {
				t.columns, t.columnIndexes = append(t.columns, describeColumn(m.Job, name)), append(t.columnIndexes, c)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func describeColumn(j *job.Job, name string) schema.Column {
	switch mapped, index := j.FindColumn(name); {
	case index >= len(j.Keys):
		return schema.Column{Name: name, Type: mapped.Type, Role: schema.RoleField}
	case index >= 0:
		return schema.Column{Name: name, Type: mapped.Type, Role: schema.RoleKey}
	case slices.ContainsFunc(j.Links, func(link job.Link) bool { return schema.EqualNames(link.Column, name) }):
		return schema.Column{Name: name, Type: value.Integer, Role: schema.RoleTechnicalKey}
	}
	return schema.Column{Name: name}
}

func (t *Table) runRead(ctx context.Context, use func(store.FactTable, *store.Metadata) error) error {
	return store.RunTableTx(ctx, t.database, t.job, store.ModeRead, func() {}, func(_ store.Tx, table store.Table) error {
		facts, _ := table.(store.FactTable) // the job is a fact job
		if t.layout != nil && !slices.Equal(t.layout.Names, table.GetMetadata().Layout.Names) {
			return fault.New(fault.Failure, "the table's columns have changed").WithCause(store.ErrStale).WithHint("Read it again.")
		}
		return use(facts, table.GetMetadata())
	})
}

// GetJob returns the job of the last load. Its links' paths are relative to its job file, which the database does not know.
func (t *Table) GetJob() *job.Job { return t.job }

// Columns returns the table's columns, without job.FactRowColumn. A link's column has schema.RoleTechnicalKey.
func (t *Table) Columns() []schema.Column { return t.columns }

// Link is a link of a stored fact table.
type Link struct {
	job.Link
	Table string // the dimension or the calendar
}

// ListLinks returns the links of the last load.
func (t *Table) ListLinks(ctx context.Context) (links []Link, err error) {
	err = t.runRead(ctx, func(s store.FactTable, m *store.Metadata) error {
		if len(m.Loads) == 0 {
			return nil
		}
		opened, err := s.OpenLinks()
		for _, link := range opened {
			links = append(links, Link{link.Link, link.Table})
		}
		return err
	})
	return links, err
}

// ListLoads returns the journal, in the order in which the loads ran.
func (t *Table) ListLoads(ctx context.Context) (entries []dimension.LoadEntry, err error) {
	err = t.runRead(ctx, func(_ store.FactTable, m *store.Metadata) error {
		entries = dimension.ListLoadEntries(m)
		return nil
	})
	return entries, err
}

// CountRows returns the number of facts.
func (t *Table) CountRows(ctx context.Context) (rowCount int, err error) {
	err = t.runRead(ctx, func(s store.FactTable, _ *store.Metadata) error {
		rowCount, err = s.CountRows()
		return err
	})
	return rowCount, err
}

// formatRow returns a row whose SK is its ID, and whose cells are those of Columns.
func (t *Table) formatRow(row store.FactRow) report.Row {
	return report.Row{SK: row.ID, Key: t.layout.ExtractKey(row.Cells), Cells: schema.SelectColumns(row.Cells, t.columnIndexes)}
}

// ScanRows calls visit for the rows of a query.
func (t *Table) ScanRows(ctx context.Context, q store.FactQuery, visit func(report.Row) error) error {
	return t.runRead(ctx, func(s store.FactTable, _ *store.Metadata) error {
		return s.ScanFacts(q, false, func(row store.FactRow) error { return visit(t.formatRow(row)) })
	})
}

// PagedRows is the result of a query, with random access by page. It keeps 8 bytes for each row, and is safe for concurrent use.
type PagedRows struct {
	table *Table
	ids   []uint64
}

// ListRows finds all the rows of a query.
func (t *Table) ListRows(ctx context.Context, q store.FactQuery) (*PagedRows, error) {
	paged := &PagedRows{table: t}
	err := t.runRead(ctx, func(s store.FactTable, _ *store.Metadata) error {
		return s.ScanFacts(q, true, func(row store.FactRow) error {
			paged.ids = append(paged.ids, uint64(row.ID))
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return paged, nil
}

// Len returns the number of rows.
func (p *PagedRows) Len() int { return len(p.ids) }

// ReadPage returns up to count rows, starting at offset. It fails with store.ErrStale if one has been deleted.
func (p *PagedRows) ReadPage(offset, count int) ([]report.Row, error) {
	ids := p.ids[min(max(offset, 0), len(p.ids)):]
	ids = ids[:min(max(count, 0), len(ids))]
	rowsByID := map[uint64]report.Row{}
	err := p.table.runRead(context.Background(), func(s store.FactTable, _ *store.Metadata) error {
		return s.ScanBatches(roaring64.BitmapOf(ids...), func(rows []store.FactRow) error {
			for _, row := range rows {
				rowsByID[uint64(row.ID)] = p.table.formatRow(row)
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if len(rowsByID) < len(ids) {
		return nil, store.NewStalePageError()
	}
	rows := make([]report.Row, len(ids))
	for i, id := range ids {
		rows[i] = rowsByID[id]
	}
	return rows, nil
}

// ScanViolations calls visit for each stored key that differs from its lookup, with the row's ID in SKs, and for each calendar
// that lacks days. It returns the number of rows.
func (t *Table) ScanViolations(ctx context.Context, visit func(store.Violation) error) (rowCount int, err error) {
	err = t.runRead(ctx, func(s store.FactTable, m *store.Metadata) error {
		if rowCount, err = s.CountRows(); err != nil || len(m.Loads) == 0 {
			return err
		}
		resolver, err := asof.NewResolver(s, 0)
		if err != nil {
			return err
		}
		err = resolver.ScanStoredFacts(s, nil, func(lookup asof.StoredLookup) error {
			if !lookup.IsStale() {
				return nil
			}
			row, link := lookup.Row, lookup.Link
			return visit(store.Violation{
				Kind: "stale-key", Key: m.Layout.ExtractKey(row.Cells), SKs: []int64{row.ID},
				RepairSQL:   []string{s.BuildRepairSQL(row.ID, link.Column, lookup.Key)},
				Description: fmt.Sprintf("%s is %s, but its lookup in %s gives %d", link.Column, row.Cells[link.ColumnIndex].Quote(), link.Table, lookup.Key),
			})
		})
		if err != nil {
			return err
		}
		return scanCalendarViolations(s, resolver.ListRequirements().Years, visit)
	})
	return rowCount, err
}

func scanCalendarViolations(s store.FactTable, years map[string][]int, visit func(store.Violation) error) error {
	for _, calendar := range slices.Sorted(maps.Keys(years)) {
		days, err := s.ListMissingDays(calendar, years[calendar])
		if err == nil && len(days) > 0 {
			description := fmt.Sprintf("%s lacks %s, from %d on; the next load adds them", calendar, fault.FormatCount(len(days), "day"), days[0])
			err = visit(store.Violation{Kind: "calendar", Description: description})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
