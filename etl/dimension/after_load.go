package dimension

import (
	"context"

	"dimly/etl/fault"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// checkLoadID fails unless load is the ID of one of the loads in m.
func checkLoadID(m *store.Metadata, load int) error {
	switch {
	case len(m.Loads) == 0:
		return fault.New(fault.Usage, "%s has no load yet", m.Job.Table).WithHint("Load a file first.")
	case load < 1 || load > len(m.Loads):
		return fault.New(fault.Usage, "%s has no load %d", m.Job.Table, load).WithHint("The last is load %d. `dimly loads` lists them.", len(m.Loads))
	}
	return nil
}

// PastScanResult is the result of ScanRowsAfterLoad.
type PastScanResult struct {
	OmittedCount   int      // as in PagedRows
	DroppedColumns []string // the columns of that time that have since been dropped with SQL
}

// ScanRowsAfterLoad is ScanRows on the table as it stood after the load with the given ID. It first calls onColumns with
// the columns of that time.
func (d *Dimension) ScanRowsAfterLoad(
	ctx context.Context, load int, q Query, onColumns func([]schema.Column), visit func(report.Row) error,
) (result PastScanResult, err error) {
	scan := func(s store.Dimension, pastColumns []store.PastColumn) error {
		m := s.GetMetadata()
		past := &Dimension{job: m.Job, keyColumns: m.Job.Keys, columns: m.Layout.DescribeColumns(m.Job)}
		resolved, err := past.resolveQuery(m, q)
		if err != nil {
			return err
		}
		var columns []schema.Column
		var indexes []int
		for _, c := range pastColumns {
			if c.Index < 0 {
				result.DroppedColumns = append(result.DroppedColumns, c.Name)
				continue
			}
			column := past.columns[c.Index]
			column.Name = c.Name
			columns, indexes = append(columns, column), append(indexes, c.Index)
		}
		onColumns(columns)
		result.OmittedCount, err = s.ScanRows(ctx, resolved, func(row report.Row) error {
			row.Cells = schema.SelectColumns(row.Cells, indexes)
			return visit(row)
		})
		return err
	}
	err = runRead(ctx, d, func(s store.PastReader, m *store.Metadata) error {
		if err := checkLoadID(m, load); err != nil {
			return err
		}
		return s.ReadAfterLoad(ctx, load, scan)
	})
	return result, err
}
