package sqlite

import (
	"context"
	"errors"

	"dimly/etl/store"
	"dimly/etl/value"
)

// readDatabase calls use in a read transaction on the database at path.
func readDatabase(ctx context.Context, path string, use func(*Tx) error) error {
	tx, err := openTx(ctx, path, store.ModeRead, 0)
	if err != nil {
		return err
	}
	defer tx.Close()
	return tx.TranslateError(use(tx))
}

// RunQuery is store.Querier's RunQuery on the database at path, which need not hold a table of dimly's.
func RunQuery(ctx context.Context, path, sql string, onHeader func([]string), onRow func([]value.Value) error) error {
	return readDatabase(ctx, path, func(tx *Tx) error { return tx.conn.QueryReadOnly(sql, onHeader, onRow) })
}

// CountRows returns the number of rows of any table of the database at path, or 0 if there is no such table.
func CountRows(ctx context.Context, path, table string) (rowCount int, err error) {
	err = readDatabase(ctx, path, func(tx *Tx) error {
		if exists, err := tx.hasObject(table); !exists {
			return err
		}
		count, err := tx.conn.QueryValue("SELECT count(*) FROM " + quoteName(table))
		rowCount = int(count.Int())
		return err
	})
	return rowCount, err
}

// CopyDatabase copies the database at path to the new file at the absolute path destination. It does nothing if path does not exist.
func CopyDatabase(ctx context.Context, path, destination string) error {
	err := readDatabase(ctx, path, func(tx *Tx) error {
		duplicate, err := tx.conn.CopyTo(destination)
		if err == nil {
			duplicate.Close()
		}
		return err
	})
	if errors.Is(err, store.ErrNotLoaded) {
		return nil
	}
	return err
}
