package project

import (
	"cmp"
	"context"
	"errors"

	"dimly/etl/dimension"
	"dimly/etl/load"
	"dimly/etl/store"
	"dimly/etl/store/sqlite"
)

// ReadStatus sets each table's row count, last load and pending files. It runs no query source. A table's error is in its Err.
func (p *Project) ReadStatus(ctx context.Context) error {
	for i := range p.Tables {
		t := &p.Tables[i]
		if err := p.readContents(ctx, t); !errors.Is(err, store.ErrNotLoaded) {
			t.Err = cmp.Or(t.Err, err)
		}
		if t.JobPath == "" || t.Err != nil || load.IsQuerySource(t.Job) {
			continue
		}
		var series *load.Series
		if series, t.Err = load.PlanPending(ctx, p.selectStore(t.Job), load.Request{Job: t.Job}); t.Err == nil {
			t.PendingFiles = series.ListLocations()
		}
	}
	return ctx.Err()
}

func (p *Project) readContents(ctx context.Context, t *Table) (err error) {
	if t.Kind == CalendarTable {
		t.RowCount, err = sqlite.CountRows(ctx, t.Database, t.Name)
	}
	if t.Job == nil {
		return err
	}
	return store.RunTableTx(ctx, p.selectStore(t.Job), t.Job, store.ModeRead, func() {}, func(_ store.Tx, table store.Table) error {
		if loads := dimension.ListLoadEntries(table.GetMetadata()); len(loads) > 0 {
			t.LastLoad = &loads[len(loads)-1]
		}
		switch table := table.(type) {
		case store.FactTable:
			t.RowCount, err = table.CountRows()
		case store.Dimension:
			var storage store.StorageStats
			storage, err = dimension.MeasureStorage(ctx, table)
			t.RowCount = int(storage.VersionCount)
		}
		return err
	})
}
