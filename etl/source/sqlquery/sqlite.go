package sqlquery

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/source"
	"dimly/etl/source/logical"
	"dimly/etl/value"
)

type sqliteConnection struct{ conn *native.Conn }

// connectSQLite accesses path only through SQLite. The file may be the warehouse, and closing another descriptor of it would
// release the POSIX locks of the load's transaction.
func connectSQLite(ctx context.Context, path string) (connection, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fault.New(fault.Usage, "no such file").WithSetting("source").WithCause(err)
	case err != nil:
		return nil, source.NewReadError(path, err)
	case !info.Mode().IsRegular():
		return nil, translateSQLiteError(&native.Error{Code: lib.SQLITE_NOTADB})
	}
	realPath, err := filepath.EvalSymlinks(path)
	if err == nil {
		realPath, err = filepath.Abs(realPath) // so that it is not taken for ":memory:" or a URI
	}
	if err != nil {
		return nil, source.NewReadError(path, err)
	}
	// Only a connection that may write can remove the -wal and -shm files that it creates. One that finds a log leaves it as it is.
	flags := int32(lib.SQLITE_OPEN_READWRITE)
	if _, err := os.Lstat(realPath + "-wal"); err == nil {
		flags = lib.SQLITE_OPEN_READONLY
	}
	c, err := beginSQLiteRead(native.Open(ctx, realPath, flags))
	if code := native.GetPrimaryCode(err); code == lib.SQLITE_READONLY || code == lib.SQLITE_CANTOPEN { // no -shm file can be created
		c, err = beginSQLiteRead(native.OpenUnlocked(ctx, realPath))
	}
	return c, translateSQLiteError(err)
}

// beginSQLiteRead takes the result of opening conn, and waits up to lockTimeout for a writer that excludes readers.
func beginSQLiteRead(conn *native.Conn, err error) (connection, error) {
	const lockTimeout = 10 * time.Second
	if err != nil {
		return nil, err
	}
	// SQLite's busy handler cannot be cancelled, so its timeout is short and the statement is retried.
	err = conn.ExecAll("PRAGMA busy_timeout = 100", "PRAGMA query_only = ON", "BEGIN")
	for deadline := time.Now().Add(lockTimeout); err == nil; {
		if err = conn.Exec("SELECT 1 FROM sqlite_master LIMIT 1"); err == nil {
			return sqliteConnection{conn}, nil
		}
		if native.GetPrimaryCode(err) == lib.SQLITE_BUSY && time.Now().Before(deadline) {
			err = conn.Context().Err()
		}
	}
	conn.Close()
	return nil, err
}

func (c sqliteConnection) close() { c.conn.Close() }

func (sqliteConnection) getDialect() dialect {
	return dialect{
		literalPattern:  `--[^\n]*|/\*.*?(?:\*/|$)|'[^']*'|"[^"]*"|\x60[^\x60]*\x60|\[[^\]]*\]`,
		identifierQuote: `"`,
		tableQuery: `SELECT schema, name, 1 FROM pragma_table_list
			WHERE schema = 'main' AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'`,
		buildKeyQuery: func(t table) string {
			return "SELECT name AS column_name FROM pragma_table_info(" + quoteText(t.name, "'") + ") WHERE pk > 0 ORDER BY pk"
		},
	}
}

func (c sqliteConnection) runQuery(sql string, onHeader func([]column), onRow rowFunc) error {
	var cells, buffers [][]byte
	return translateSQLiteError(c.conn.ScanReadOnly(sql, func(names, declaredTypes []string) {
		columns := make([]column, len(names))
		for i, name := range names {
			columns[i] = column{name, mapSQLiteType(declaredTypes[i])}
		}
		cells, buffers = make([][]byte, len(names)), make([][]byte, len(names))
		onHeader(columns)
	}, func(row *native.Statement) error {
		for i := range cells {
			cell, text := row.ReadCell(i)
			switch cell.Kind() {
			case value.KindBlob:
				text = checkBinary(text)
			case value.KindInt:
				buffers[i] = strconv.AppendInt(buffers[i][:0], cell.Int(), 10)
				text = buffers[i]
			case value.KindReal:
				buffers[i] = logical.AppendFloat(buffers[i][:0], cell.Real(), 64)
				text = buffers[i]
			}
			cells[i] = text
		}
		return onRow(cells)
	}))
}

// mapSQLiteType follows SQLite's rules for column affinity, and divides NUMERIC by the conventional names.
func mapSQLiteType(declaredType string) value.Type {
	for _, rule := range []struct {
		substrings string
		typ        value.Type
	}{
		{"INT", value.Integer}, {"CHAR CLOB TEXT BLOB", value.Text}, {"REAL FLOA DOUBLE DEC NUM", value.Decimal},
		{"DATETIME TIMESTAMP", value.Timestamp}, {"DATE", value.Date}, {"BOOL", value.Boolean},
	} {
		for substring := range strings.FieldsSeq(rule.substrings) {
			if strings.Contains(strings.ToUpper(declaredType), substring) {
				return rule.typ
			}
		}
	}
	return ""
}

func translateSQLiteError(err error) error {
	switch native.GetPrimaryCode(err) {
	case 0:
		return err
	case lib.SQLITE_NOTADB:
		return fault.New(fault.Usage, "%w", ErrNotDatabase).WithSetting("source").WithHint("Name a SQLite file, or the address of a server.")
	case lib.SQLITE_AUTH:
		return newNotReadOnlyError()
	case lib.SQLITE_RANGE:
		return newParameterError()
	case lib.SQLITE_ERROR, lib.SQLITE_MISMATCH:
		return newRejectedQueryError(err.Error())
	case lib.SQLITE_TOOBIG:
		return source.NewTooLongError("cell", source.MaxCellBytes)
	case lib.SQLITE_BUSY, lib.SQLITE_LOCKED:
		return fault.New(fault.Failure, "the source database is busy: another program is writing to it").WithHint("Try again when it has finished.")
	case lib.SQLITE_CORRUPT:
		return fault.New(fault.Refused, "the source database is damaged (%s)", err).WithHint("Copy or export it again.")
	case lib.SQLITE_CANTOPEN, lib.SQLITE_READONLY, lib.SQLITE_PERM:
		return fault.New(fault.Failure, "the source database cannot be opened").WithHint("Check that you may read it, and its -wal or -journal file.")
	}
	return fault.New(fault.Failure, "the source database could not be read: %s", err).WithHint("Check the disk and its free space, and try again.")
}
