package native

import (
	"cmp"
	"context"
	"errors"
	"unsafe"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init patches the library on some platforms
	lib "modernc.org/sqlite/lib"

	"dimly/etl/value"
)

// Conn is a SQLite connection. It is not safe for concurrent use.
type Conn struct {
	ctx              context.Context
	tls              *libc.TLS
	db               uintptr
	statementCache   map[string]*Statement
	stopContextWatch func() // stops ctx from interrupting statements
	encodedArgs      []byte

	unlockedRead *unlockedReadMonitor // nil unless it reads without locks

	queue                         *statementQueue // nil if statements run at once
	restoreMethods, stopWriteback func()          // nil unless it writes
}

// Error is an error that SQLite reported.
type Error struct {
	Code    int32 // extended
	Message string
}

func (e *Error) Error() string { return e.Message }

// GetPrimaryCode returns the primary result code of the *Error in err, or 0 if there is none.
func GetPrimaryCode(err error) int32 {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Code & 0xff
	}
	return 0
}

// Open opens the database at path with the given SQLITE_OPEN flags. Cancelling ctx interrupts the running statement.
func Open(ctx context.Context, path string, flags int32) (*Conn, error) {
	return connect(ctx, path, flags, "")
}

// Context returns the context that interrupts the connection's statements.
func (c *Conn) Context() context.Context { return c.ctx }

const pointerSize = int(unsafe.Sizeof(uintptr(0)))

// connect is Open through the named VFS, or the default one for "".
func connect(ctx context.Context, path string, flags int32, vfs string) (*Conn, error) {
	names, err := libc.CString(path + "\x00" + vfs)
	if err != nil {
		return nil, err
	}
	defer libc.Xfree(nil, names)
	var vfsName uintptr
	if vfs != "" {
		vfsName = names + uintptr(len(path)) + 1
	}
	c := &Conn{ctx: ctx, tls: libc.NewTLS(), statementCache: map[string]*Statement{}, stopContextWatch: func() {}}
	out := c.tls.Alloc(pointerSize)
	code := lib.Xsqlite3_open_v2(c.tls, names, out, flags|lib.SQLITE_OPEN_NOMUTEX|lib.SQLITE_OPEN_EXRESCODE, vfsName)
	c.db = libc.AtomicLoadPUintptr(out)
	c.tls.Free(pointerSize)
	if err := c.convertResultCode(code); err != nil {
		c.Close()
		return nil, err
	}
	// Without the planner stability guarantee, SQLite plans a lookup again for every new binding.
	c.enableOption(lib.SQLITE_DBCONFIG_ENABLE_QPSG)
	// On macOS, fsync alone leaves data in the drive's cache. A reader needs this too, for its closing checkpoint.
	if err := c.Exec("PRAGMA fullfsync = ON"); err != nil {
		c.Close()
		return nil, err
	}

	db, interrupted := c.db, make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		tls := libc.NewTLS()
		lib.Xsqlite3_interrupt(tls, db)
		tls.Close()
		close(interrupted)
	})
	c.stopContextWatch = func() {
		if !stop() {
			<-interrupted
		}
		c.stopContextWatch = func() {}
	}
	return c, nil
}

func (c *Conn) enableOption(option int32) {
	args := libc.NewVaList(int32(1), uintptr(0))
	lib.Xsqlite3_db_config(c.tls, c.db, option, args)
	libc.Xfree(nil, args)
}

// DisableCancellation makes later statements ignore the context. It returns the context's error if that is already done.
func (c *Conn) DisableCancellation() error {
	c.stopContextWatch()
	err := c.ctx.Err()
	c.ctx = context.WithoutCancel(c.ctx)
	return err
}

// Close rolls back any open transaction and closes the connection. Call CloseQueue first.
func (c *Conn) Close() {
	c.stopContextWatch()
	c.discardWriteBuffer()
	if c.stopWriteback != nil {
		c.stopWriteback()
	}
	c.clearCache()
	lib.Xsqlite3_close_v2(c.tls, c.db)
	c.tls.Close()
}

// discardWriteBuffer must run as soon as a transaction ends. After a rollback another writer may own the file, so the
// buffered bytes must not be written.
func (c *Conn) discardWriteBuffer() {
	if c.restoreMethods != nil {
		c.restoreMethods()
		c.restoreMethods = nil
	}
}

func (c *Conn) clearCache() {
	for sql, s := range c.statementCache {
		if !s.isRunning {
			lib.Xsqlite3_finalize(c.tls, s.handle)
			libc.Xfree(nil, s.arena)
			delete(c.statementCache, sql)
		}
	}
}

func (c *Conn) convertResultCode(code int32) error {
	switch {
	case code == lib.SQLITE_OK:
		return nil
	case code == lib.SQLITE_INTERRUPT && c.ctx.Err() != nil:
		return c.ctx.Err()
	case code&0xff == lib.SQLITE_CORRUPT:
		if err := cmp.Or(c.verifyUnlockedRead(), c.findReadError()); err != nil {
			return err
		}
	}
	return &Error{code, libc.GoString(lib.Xsqlite3_errmsg(c.tls, c.db))}
}

// Exec runs one statement and ignores its rows.
func (c *Conn) Exec(sql string, args ...value.Value) error {
	return c.Query(sql, args, func(*Statement) error { return nil })
}

func (c *Conn) encodeArgs(args []value.Value) []byte {
	c.encodedArgs = value.AppendAll(c.encodedArgs[:0], args)
	return c.encodedArgs
}

// Query drains the queue, runs one statement and calls visit for each row. It must not be nested for the same SQL.
func (c *Conn) Query(sql string, args []value.Value, visit func(*Statement) error) error {
	if c.queue != nil {
		if err := c.queue.drain(); err != nil {
			return err
		}
	}
	return c.runStatement(sql, c.encodeArgs(args), visit)
}

// FlushCacheStatement is a pseudo-statement that writes the transaction's dirty pages. SQLite has no SQL for that.
const FlushCacheStatement = "flush the cache"

// runStatement runs a statement whose arguments value.Append has encoded.
func (c *Conn) runStatement(sql string, args []byte, visit func(*Statement) error) error {
	if sql == FlushCacheStatement {
		if code := lib.Xsqlite3_db_cacheflush(c.tls, c.db); code != lib.SQLITE_OK {
			return &Error{code, libc.GoString(lib.Xsqlite3_errstr(c.tls, code))}
		}
		return nil
	}
	s, err := c.prepare(sql)
	if err != nil {
		return err
	}
	if err := s.bindArgs(args); err != nil {
		return err
	}
	s.isRunning = true
	defer func() {
		lib.Xsqlite3_reset(c.tls, s.handle)
		s.isRunning = false
		if lib.Xsqlite3_get_autocommit(c.tls, c.db) != 0 {
			c.discardWriteBuffer()
		}
	}()
	for {
		code := lib.Xsqlite3_step(c.tls, s.handle)
		if err := c.verifyUnlockedRead(); err != nil {
			return err
		}
		switch code {
		case lib.SQLITE_DONE:
			return nil
		case lib.SQLITE_ROW:
			if err := visit(s); err != nil {
				return err
			}
		default:
			return c.convertResultCode(code)
		}
	}
}

// QueryRows returns all rows of a query with a small result.
func (c *Conn) QueryRows(sql string, args ...value.Value) ([][]value.Value, error) {
	var rows [][]value.Value
	err := c.Query(sql, args, func(s *Statement) error {
		rows = append(rows, s.ReadValues())
		return nil
	})
	return rows, err
}

// QueryStrings returns the first column of a query's rows, as text.
func (c *Conn) QueryStrings(sql string, args ...value.Value) ([]string, error) {
	rows, err := c.QueryRows(sql, args...)
	column := make([]string, len(rows))
	for i, row := range rows {
		column[i] = row[0].Raw()
	}
	return column, err
}

// QueryValue returns the first value of a query, or NULL if it has no rows.
func (c *Conn) QueryValue(sql string, args ...value.Value) (value.Value, error) {
	rows, err := c.QueryRows(sql, args...)
	if len(rows) == 0 {
		return value.Value{}, err
	}
	return rows[0][0], err
}

// ExecAll runs statements in order, up to the first that fails.
func (c *Conn) ExecAll(statements ...string) error {
	for _, sql := range statements {
		if err := c.Exec(sql); err != nil {
			return err
		}
	}
	return nil
}
