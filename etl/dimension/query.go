package dimension

import (
	"context"
	"os"
	"slices"
	"sync"

	"dimly/etl/fault"
	"dimly/etl/internal/spool"
	"dimly/etl/store"
	"dimly/etl/value"
)

// A result stops at either limit, so that an unbounded query cannot fill the disk.
const maxResultRowCount, maxResultBytes = 20_000_000, 4 << 30

// ListExamples returns example queries for the table, the open versions first. The as-of query uses the time at.
func (d *Dimension) ListExamples(ctx context.Context, at value.Time) (examples []store.Example, err error) {
	err = runRead(ctx, d, func(s store.Querier, _ *store.Metadata) error {
		examples, err = s.ListExamples(at)
		return err
	})
	return examples, err
}

// RunQuery runs one read-only SQL query, and refuses any other statement. result can be read while the query runs, and keeps the
// rows that precede an error.
func (d *Dimension) RunQuery(ctx context.Context, sql string, result *ResultSet) error {
	return runRead(ctx, d, func(s store.Querier, _ *store.Metadata) error {
		return s.RunQuery(sql, result.SetColumns, result.AppendRow)
	})
}

// ResultSet holds a query's rows, and spools them to disk when they are many. Its zero value is empty. It is safe for concurrent
// use. Close it when done.
type ResultSet struct {
	mu         sync.Mutex
	columns    []string
	rows       spool.List
	encodedRow []byte
	byteCount  int64
	isClosed   bool
}

// SetColumns sets the columns' names, before any row.
func (a *ResultSet) SetColumns(columns []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.columns = columns
}

// AppendRow adds a row. It fails if the result has reached its limits.
func (a *ResultSet) AppendRow(row []value.Value) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isClosed {
		return os.ErrClosed
	}
	a.encodedRow = value.AppendAll(a.encodedRow[:0], row)
	a.byteCount += int64(len(a.encodedRow))
	if a.byteCount > maxResultBytes || a.rows.Len() == maxResultRowCount {
		return fault.New(fault.Usage, "the result exceeds %s or %d GB", fault.FormatCount(maxResultRowCount, "row"), maxResultBytes>>30).
			WithHint("Narrow the query with WHERE or LIMIT.")
	}
	return a.rows.Append(a.encodedRow)
}

// Columns returns the columns' names, or nil until the query has started.
func (a *ResultSet) Columns() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.columns)
}

// Len returns the number of rows so far.
func (a *ResultSet) Len() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.rows.Len()
}

// ReadPage returns up to limit rows, starting at offset.
func (a *ResultSet) ReadPage(offset, limit int) (rows [][]value.Value, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for i := max(offset, 0); i < min(offset+limit, a.rows.Len()); i++ {
		encoded, err := a.rows.Get(i)
		if err != nil {
			return nil, err
		}
		row, err := value.DecodeAll(make([]value.Value, 0, len(a.columns)), encoded)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Close frees the rows.
func (a *ResultSet) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isClosed = true
	return a.rows.Close()
}
