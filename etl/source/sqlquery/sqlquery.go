// Package sqlquery reads the result of a query, or a whole table, from SQLite, PostgreSQL, MySQL or MariaDB. Each source has
// its own connection and a read-only transaction, which is never committed.
package sqlquery

import (
	"context"
	"errors"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/value"
)

// ErrNotDatabase is the cause of the error for a file that is not a SQLite database.
var ErrNotDatabase = errors.New("this file is not a SQLite database")

// connection is an open read-only transaction. Cancelling the context that it was opened with stops its query.
type connection interface {
	getDialect() dialect
	// runQuery calls onHeader once, and then onRow for each row. After an error, only close may be called.
	runQuery(sql string, onHeader func([]column), onRow rowFunc) error
	// close also stops an unfinished query on the server.
	close()
}

// rowFunc receives a row's cells in the default format. They are valid until it returns.
type rowFunc func(cells [][]byte) error

type column struct {
	name string
	typ  value.Type
}

// dialect holds the SQL that differs between databases.
type dialect struct {
	// literalPattern matches a comment, or a string or an identifier in quotes.
	literalPattern  string
	identifierQuote string
	// tableQuery selects table_schema, table_name and is_default, which is 1 if the name needs no schema.
	tableQuery string
	// buildKeyQuery returns a query whose column_name is each column of the table's primary key, in order.
	buildKeyQuery func(t table) string
}

// Open runs the query, or reads the table, of o.Settings on the database at location: an address or a SQLite file.
func Open(ctx context.Context, location string, o source.Options) (source.Source, error) {
	input, err := buffered.Open(ctx, nil, o, func(ctx context.Context, w *buffered.Writer) error {
		return withConnection(ctx, location, func(c connection) error { return decodeRows(c, formatLocation(location), o, w) })
	})
	if err != nil {
		return nil, err
	}
	return input, nil
}

// withConnection calls run with a new connection, and names the database in an error that has no location.
func withConnection(ctx context.Context, location string, run func(connection) error) error {
	c, err := connect(ctx, location)
	if err == nil {
		defer c.close()
		err = run(c)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if cause, ok := errors.AsType[*fault.Error](err); ok && cause.File == "" {
		cause.File = formatLocation(location)
	}
	return err
}

func connect(ctx context.Context, location string) (connection, error) {
	if err := job.CheckSourceLocation(location); err != nil {
		return nil, err
	}
	switch {
	case !job.IsAddress(location):
		return connectSQLite(ctx, location)
	case strings.HasPrefix(location, "postgres"):
		return connectPostgres(ctx, location)
	}
	return connectMySQL(ctx, location)
}

func decodeRows(c connection, databaseName string, o source.Options, w *buffered.Writer) error {
	sql, metadata, err := planQuery(c, databaseName, o)
	if err != nil {
		return err
	}
	rowCount := 0
	return c.runQuery(sql, func(columns []column) {
		for _, column := range columns {
			metadata.Header, metadata.Types = append(metadata.Header, value.NormalizeCell(column.name)), append(metadata.Types, column.typ)
		}
		w.PublishMetadata(metadata)
	}, func(cells [][]byte) error {
		for _, cell := range cells {
			w.AppendCell(cell)
		}
		rowCount++
		return w.EndRow(rowCount)
	})
}

// planQuery returns the statement to run, and the metadata apart from its columns.
func planQuery(c connection, databaseName string, o source.Options) (sql string, metadata source.Metadata, err error) {
	metadata.IsQuery = true
	if o.Settings.Query != "" {
		metadata.Name, metadata.Settings.Query = databaseName+source.QuerySuffix, o.Settings.Query
		sql, err = buildStatement(c.getDialect(), o)
		return sql, metadata, err
	}
	t, err := findTable(c, o.Settings.Table)
	if err != nil {
		return "", metadata, err
	}
	metadata.Name, metadata.Settings.Table = databaseName+"["+t.formatName()+"]", t.formatName()
	metadata.KeyColumns, err = listKeyColumns(c, t)
	return "SELECT * FROM " + t.quoteName(c.getDialect().identifierQuote), metadata, err
}
