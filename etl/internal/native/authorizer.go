package native

import (
	"strings"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// QueryReadOnly is ScanReadOnly with each row's values, and with errors that a user can read.
func (c *Conn) QueryReadOnly(sql string, onHeader func([]string), visit func([]value.Value) error) error {
	err := c.ScanReadOnly(sql, func(names, _ []string) { onHeader(names) }, func(row *Statement) error { return visit(row.ReadValues()) })
	switch GetPrimaryCode(err) {
	case lib.SQLITE_AUTH:
		return fault.New(fault.Usage, "only a query that reads can run here").WithHint("Start with SELECT or WITH. Nothing was written.")
	case lib.SQLITE_RANGE:
		return fault.New(fault.Usage, "%s", err).WithHint("Replace it with a value, as in '2024-01-31'.")
	case lib.SQLITE_ERROR, lib.SQLITE_TOOBIG, lib.SQLITE_MISMATCH:
		return fault.New(fault.Usage, "%s", err)
	}
	return err
}

// ScanReadOnly runs a user's query, and calls onHeader with its columns and visit with each row. It cannot write, since
// SQLite passes each of a statement's actions to authorizeRead before it runs any. The error's code is SQLITE_AUTH for a
// statement that would, and SQLITE_RANGE for one with a parameter.
func (c *Conn) ScanReadOnly(sql string, onHeader func(names, declaredTypes []string), visit func(*Statement) error) error {
	const maxValueBytes = 64 << 20
	lib.Xsqlite3_limit(c.tls, c.db, lib.SQLITE_LIMIT_LENGTH, maxValueBytes)
	// A C function pointer is a Go func value, whose address is constant for a top-level function.
	authorizer := authorizeRead
	lib.Xsqlite3_set_authorizer(c.tls, c.db, *(*uintptr)(unsafe.Pointer(&authorizer)), 0)
	defer lib.Xsqlite3_set_authorizer(c.tls, c.db, 0, 0)

	names, declaredTypes, err := c.describeQuery(sql)
	if err != nil {
		return err
	}
	onHeader(names, declaredTypes)
	// SQLite discards an interrupt that arrives while no statement is running, so the query runs inside another.
	return c.Query("SELECT 'dimly: outer statement'", nil, func(*Statement) error {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		return c.Query(sql, nil, visit)
	})
}

func authorizeRead(_ *libc.TLS, _ uintptr, action int32, name, _, _, _ uintptr) int32 {
	switch action {
	case lib.SQLITE_SELECT, lib.SQLITE_READ, lib.SQLITE_FUNCTION, lib.SQLITE_RECURSIVE:
		return lib.SQLITE_OK
	case lib.SQLITE_PRAGMA:
		switch strings.ToLower(libc.GoString(name)) {
		case "table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo", "foreign_key_list",
			"data_version": // which FTS5 reads
			return lib.SQLITE_OK
		}
	}
	return lib.SQLITE_DENY
}

// describeQuery returns the columns of sql, which must be one query without parameters.
func (c *Conn) describeQuery(sql string) (names, declaredTypes []string, err error) {
	handle, rest, err := c.compileFirstStatement(sql, 0)
	defer lib.Xsqlite3_finalize(c.tls, handle)
	if err != nil {
		return nil, nil, err
	}
	columnCount := lib.Xsqlite3_column_count(c.tls, handle)
	if columnCount == 0 || lib.Xsqlite3_stmt_readonly(c.tls, handle) == 0 { // VACUUM does not call the authorizer
		return nil, nil, &Error{lib.SQLITE_AUTH, "not authorized"}
	}
	if lib.Xsqlite3_bind_parameter_count(c.tls, handle) > 0 { // which would silently be NULL
		return nil, nil, &Error{lib.SQLITE_RANGE, "the query has a parameter"}
	}
	second, _, err := c.compileFirstStatement(rest, 0)
	defer lib.Xsqlite3_finalize(c.tls, second)
	if second != 0 || err != nil {
		return nil, nil, fault.New(fault.Usage, "there is more after the query's semicolon").WithHint("Run one query at a time.")
	}
	for i := range columnCount {
		names = append(names, libc.GoString(lib.Xsqlite3_column_name(c.tls, handle, i)))
		declaredTypes = append(declaredTypes, libc.GoString(lib.Xsqlite3_column_decltype(c.tls, handle, i)))
	}
	return names, declaredTypes, nil
}
