package native

import (
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"dimly/etl/value"
)

// Statement is a prepared statement, owned by its connection's cache.
type Statement struct {
	conn       *Conn
	tls        *libc.TLS
	handle     uintptr
	arena      uintptr // C memory for the bound strings, so that SQLite does not copy them
	arenaSize  int
	isRunning  bool
	textBuffer []byte
	endOffsets []int
}

func (c *Conn) prepare(sql string) (*Statement, error) {
	if s, ok := c.statementCache[sql]; ok {
		return s, nil
	}
	const maxCachedStatements = 512 // a wide table has an UPDATE for each set of changed columns
	if len(c.statementCache) >= maxCachedStatements {
		c.clearCache()
	}
	handle, _, err := c.compileFirstStatement(sql, lib.SQLITE_PREPARE_PERSISTENT)
	if err != nil {
		return nil, err
	}
	s := &Statement{conn: c, tls: c.tls, handle: handle}
	c.statementCache[sql] = s
	return s, nil
}

// compileFirstStatement prepares the first statement of sql and returns the remaining text. handle is 0 if there is no statement.
func (c *Conn) compileFirstStatement(sql string, flags uint32) (handle uintptr, rest string, err error) {
	text, err := libc.CString(sql)
	if err != nil {
		return 0, "", err
	}
	defer libc.Xfree(nil, text)
	out := c.tls.Alloc(2 * pointerSize)
	defer c.tls.Free(2 * pointerSize)
	tail := out + uintptr(pointerSize)
	if err := c.convertResultCode(lib.Xsqlite3_prepare_v3(c.tls, c.db, text, -1, flags, out, tail)); err != nil {
		return 0, "", err
	}
	return libc.AtomicLoadPUintptr(out), libc.GoString(libc.AtomicLoadPUintptr(tail)), nil
}

// bindArgs copies encoded to the arena with one copy, and binds text and blobs by their addresses in it.
func (s *Statement) bindArgs(encoded []byte) error {
	if len(encoded) > s.arenaSize {
		libc.Xfree(nil, s.arena)
		s.arenaSize = len(encoded) + len(encoded)/2
		s.arena = libc.Xmalloc(s.tls, libc.Tsize_t(s.arenaSize))
		if s.arena == 0 {
			s.arenaSize = 0
			return &Error{lib.SQLITE_NOMEM, "out of memory"}
		}
	}
	copy(libc.GoBytes(s.arena, len(encoded)), encoded)
	tls, handle, end := s.tls, s.handle, s.arena+uintptr(len(encoded))
	for index, rest := int32(1), BytesToString(encoded); rest != ""; index++ {
		v, after, err := value.Decode(rest)
		rest = after
		if err != nil {
			return err
		}
		var code int32
		switch size := len(v.Raw()); v.Kind() {
		case value.KindNull:
			code = lib.Xsqlite3_bind_null(tls, handle, index)
		case value.KindInt:
			code = lib.Xsqlite3_bind_int64(tls, handle, index, v.Int())
		case value.KindReal:
			code = lib.Xsqlite3_bind_double(tls, handle, index, v.Real())
		case value.KindText:
			code = lib.Xsqlite3_bind_text(tls, handle, index, end-uintptr(len(rest)+size), int32(size), 0)
		case value.KindBlob:
			code = lib.Xsqlite3_bind_blob(tls, handle, index, end-uintptr(len(rest)+size), int32(size), 0)
		}
		if code != lib.SQLITE_OK {
			return s.conn.convertResultCode(code)
		}
	}
	return nil
}

// ReadCell returns a column of the current row. Text or a blob is an empty cell of that kind, and content, which is valid until the next row.
func (s *Statement) ReadCell(column int) (cell value.Value, content []byte) {
	handle := lib.Xsqlite3_column_value(s.tls, s.handle, int32(column))
	var bytes uintptr
	switch lib.Xsqlite3_value_type(s.tls, handle) {
	case lib.SQLITE_INTEGER:
		cell = value.Int(lib.Xsqlite3_value_int64(s.tls, handle))
	case lib.SQLITE_FLOAT:
		cell = value.Real(lib.Xsqlite3_value_double(s.tls, handle))
	case lib.SQLITE_TEXT:
		cell, bytes = value.Str(""), lib.Xsqlite3_value_text(s.tls, handle)
	case lib.SQLITE_BLOB:
		cell, bytes = value.Blob(""), lib.Xsqlite3_value_blob(s.tls, handle)
	}
	if bytes != 0 {
		content = libc.GoBytes(bytes, int(lib.Xsqlite3_value_bytes(s.tls, handle)))
	}
	return cell, content
}

// ReadValues returns the current row. Its strings share one allocation.
func (s *Statement) ReadValues() []value.Value {
	row := make([]value.Value, lib.Xsqlite3_column_count(s.tls, s.handle))
	s.textBuffer, s.endOffsets = s.textBuffer[:0], s.endOffsets[:0]
	for i := range row {
		var content []byte
		row[i], content = s.ReadCell(i)
		s.textBuffer = append(s.textBuffer, content...)
		s.endOffsets = append(s.endOffsets, len(s.textBuffer))
	}
	text, start := string(s.textBuffer), 0
	for i, end := range s.endOffsets {
		switch row[i].Kind() {
		case value.KindText:
			row[i] = value.Str(text[start:end])
		case value.KindBlob:
			row[i] = value.Blob(text[start:end])
		}
		start = end
	}
	return row
}
