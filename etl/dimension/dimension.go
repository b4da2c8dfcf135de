// Package dimension reads a stored dimension on any store, and undoes or resets its loads.
package dimension

import (
	"context"
	"strings"

	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Dimension reads a table, as the job of its last load describes it. Each call is a transaction of its
// own, so it is safe for concurrent use and never blocks a load.
type Dimension struct {
	database   store.Store
	job        *job.Job
	keyColumns []job.Column
	columns    []schema.Column
}

// Open returns a job's dimension. It fails with store.ErrNotLoaded if there is no such table yet.
func Open(database store.Store, j *job.Job) (*Dimension, error) {
	d := &Dimension{database: database, job: j.Clone()}
	err := store.RunTx(context.Background(), database, j, store.ModeRead, func() {}, func(_ store.Tx, s store.Dimension) error {
		m := s.GetMetadata()
		d.keyColumns, d.columns = m.Job.Keys, m.Layout.DescribeColumns(m.Job)[:m.Layout.StoredColumnCount]
		return nil
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// Columns returns the table's columns.
func (d *Dimension) Columns() []schema.Column { return d.columns }

// ListKeyNames returns the names of the natural key's columns, in the key's order.
func (d *Dimension) ListKeyNames() []string { return display.ListColumnNames(d.keyColumns) }

// ListKeyColumns returns the natural key's columns, in the order of a Row's Key.
func (d *Dimension) ListKeyColumns() []job.Column { return d.keyColumns }

// runRead calls use in a read transaction. It fails if the store does not implement the optional interface S.
func runRead[S any](ctx context.Context, d *Dimension, use func(S, *store.Metadata) error) error {
	return store.RunTx(ctx, d.database, d.job, store.ModeRead, func() {}, func(_ store.Tx, s store.Dimension) error {
		supported, ok := s.(S)
		if !ok {
			return fault.New(fault.Usage, "the database of %s does not support this operation", d.job.Table).
				WithHint("Query it with the database's own client. `dimly sql` prints the queries for now and for a given time.")
		}
		if s.GetMetadata().Layout.StoredColumnCount != len(d.columns) {
			return fault.New(fault.Failure, "the table's columns have changed").WithCause(store.ErrStale).WithHint("Read it again.")
		}
		return use(supported, s.GetMetadata())
	})
}

// findColumn returns the index of the column with the given name, ignoring case.
func (d *Dimension) findColumn(name string) (int, error) {
	names := make([]string, len(d.columns))
	for c, column := range d.columns {
		names[c] = column.Name
		if strings.EqualFold(column.Name, name) {
			return c, nil
		}
	}
	return 0, fault.New(fault.Usage, "%s has no column %s", d.job.Table, fault.Quote(name)).WithHint("Its columns are %s.", strings.Join(names, ", "))
}

// ParseKey parses a natural key from one text for each key column.
func (d *Dimension) ParseKey(texts []string) ([]value.Value, error) {
	names := d.ListKeyNames()
	if len(texts) != len(d.keyColumns) {
		return nil, fault.New(fault.Usage, "the key has %s, not %d", fault.FormatCount(len(d.keyColumns), "part"), len(texts)).
			WithHint(`Give a value for each of %s, in that order; "" is an empty part.`, fault.FormatNames(names))
	}
	key := make([]value.Value, len(texts))
	for i, text := range texts {
		parser, err := value.NewParser(d.keyColumns[i].Type, value.Format{})
		if err == nil {
			key[i], err = parser.Parse(value.NormalizeCell(text))
		}
		if err != nil {
			return nil, fault.New(fault.Usage, "%w", err).WithColumn(names[i])
		}
	}
	return key, nil
}

// parseTimeBucket parses a user's time, and truncates it to the precision of the table's intervals.
func parseTimeBucket(rule scd.Rule, text string) (value.Time, error) {
	t, err := schema.ParseUserTime(text)
	return rule.TruncateTime(rule.EncodeSortTime(t)), err
}
