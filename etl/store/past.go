package store

import (
	"context"

	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// PastReader is a RowStore that reads a table as an earlier load left it. It writes nothing and blocks no writer.
type PastReader interface {
	RowStore
	// OpenPastView returns the view after the load with the given ID. For 0, its journal is empty.
	OpenPastView(load int) (PastView, error)
	// ReadAfterLoad calls use with a temporary copy of the dimension, in which the loads after load have been reverted.
	// columns are those that the table had then.
	ReadAfterLoad(ctx context.Context, load int, use func(past Dimension, columns []PastColumn) error) error
}

// PastView interprets rows and the journal under the job of an earlier load. Column indexes are the table's current ones.
type PastView struct {
	Rule      scd.Rule
	Journal   *journal.Reader // without the later loads
	DecodeRow func(cells []value.Value) Row
}

// PastColumn is a column as it was named at an earlier load.
type PastColumn struct {
	Name  string
	Index int // in the dimension's rows; -1 if it has since been dropped with SQL
}
