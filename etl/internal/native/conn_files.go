package native

// The parts of SQLite's C interface that concern a connection's files.

import (
	"cmp"
	"context"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// castFunction returns the Go function that the library keeps as a uintptr where C has a pointer to one.
func castFunction[F any](pointer uintptr) F { return *(*F)(unsafe.Pointer(&pointer)) }

// IsReadOnly reports whether the database file was opened without write access.
func (c *Conn) IsReadOnly() bool { return lib.Xsqlite3_db_readonly(c.tls, c.db, 0) == 1 }

// verifyUnlockedRead fails if the connection holds no lock and may have read a page that a writer changed.
func (c *Conn) verifyUnlockedRead() error {
	if c.unlockedRead == nil {
		return nil
	}
	const size = 8 // the current count, then the highest
	out := c.tls.Alloc(size)
	defer c.tls.Free(size)
	lib.Xsqlite3_db_status(c.tls, c.db, lib.SQLITE_DBSTATUS_CACHE_MISS, out, out+size/2, 0)
	return c.unlockedRead.verifyFiles(libc.AtomicLoadPInt32(out))
}

// findReadError returns the system error behind SQLITE_CORRUPT, if there is one. SQLite gives that
// code to a read that fails with EIO, ENXIO or ERANGE, though the file may be intact.
func (c *Conn) findReadError() error {
	for _, file := range []int32{lib.SQLITE_FCNTL_FILE_POINTER, lib.SQLITE_FCNTL_JOURNAL_POINTER} {
		if errno := c.getLastErrno(file); errno != 0 {
			return &Error{lib.SQLITE_IOERR_READ, errno.Error()}
		}
	}
	return nil
}

// getLastErrno returns the last system error on the file that the SQLITE_FCNTL opcode selects, or 0.
func (c *Conn) getLastErrno(opcode int32) syscall.Errno {
	out := c.tls.Alloc(pointerSize)
	defer c.tls.Free(pointerSize)
	if lib.Xsqlite3_file_control(c.tls, c.db, 0, opcode, out) != lib.SQLITE_OK {
		return 0
	}
	file := libc.AtomicLoadPUintptr(out)
	methods := libc.AtomicLoadPUintptr(file)
	if methods == 0 { // the file is not open
		return 0
	}
	control := libc.AtomicLoadPUintptr(methods + unsafe.Offsetof(lib.Tsqlite3_io_methods{}.FxFileControl))
	if control == 0 || castFunction[func(*libc.TLS, uintptr, int32, uintptr) int32](control)(c.tls, file, lib.SQLITE_FCNTL_LAST_ERRNO, out) != lib.SQLITE_OK {
		return 0
	}
	return syscall.Errno(libc.AtomicLoadPInt32(out))
}

// CopyToTemporary returns a connection to a copy of the database, which is deleted when it is closed.
func (c *Conn) CopyToTemporary() (*Conn, error) { return c.CopyTo("") }

// CopyTo returns a connection to a copy of the database at path.
func (c *Conn) CopyTo(path string) (*Conn, error) {
	schema, err := libc.CString("main")
	if err != nil {
		return nil, err
	}
	defer libc.Xfree(nil, schema)
	duplicate, err := connect(c.ctx, path, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE, "")
	if err != nil {
		return nil, err
	}
	const pagesPerStep = 4096 // cancellation is noticed between steps
	backup := lib.Xsqlite3_backup_init(c.tls, duplicate.db, schema, c.db, schema)
	for backup != 0 && c.ctx.Err() == nil {
		if lib.Xsqlite3_backup_step(c.tls, backup, pagesPerStep) != lib.SQLITE_OK {
			break
		}
	}
	lib.Xsqlite3_backup_finish(c.tls, backup) // leaves any error of the backup on the destination
	err = cmp.Or(c.ctx.Err(), c.verifyUnlockedRead(), duplicate.convertResultCode(lib.Xsqlite3_extended_errcode(c.tls, duplicate.db)))
	if err != nil {
		duplicate.Close()
		return nil, err
	}
	return duplicate, nil
}

// SQLite reads a database in WAL mode only if its -wal and -shm files exist or can be created. In a
// read-only directory without them, no other connection is open, so the files are read without locks.

// unlockedReadMonitor detects a writer that starts while a database is read without locks.
type unlockedReadMonitor struct {
	files         map[string]fs.FileInfo // by path, as they were before the first read
	pageReadCount int32                  // the connection's count when the files were last verified
}

// verifyFiles fails if a file has changed. Only a page read can see a change, so it does nothing
// unless pageReadCount has advanced.
func (u *unlockedReadMonitor) verifyFiles(pageReadCount int32) error {
	if pageReadCount == u.pageReadCount {
		return nil
	}
	for path, before := range u.files {
		now, err := os.Stat(path)
		if err != nil || !os.SameFile(before, now) || now.Size() != before.Size() || !now.ModTime().Equal(before.ModTime()) {
			return &Error{lib.SQLITE_BUSY, "the database changed while it was read"}
		}
	}
	u.pageReadCount = pageReadCount
	return nil
}

// OpenUnlocked opens the database at path for reading, without creating or locking any file.
func OpenUnlocked(ctx context.Context, path string) (*Conn, error) {
	database, err := os.Stat(path)
	_, journalErr := os.Lstat(path + "-journal")
	if err != nil || journalErr == nil { // an interrupted transaction must be rolled back first
		return nil, &Error{Code: lib.SQLITE_READONLY}
	}
	unlocked := &unlockedReadMonitor{files: map[string]fs.FileInfo{path: database}}
	uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: "immutable=1"}
	vfs := ""
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		// An immutable database ignores its log. Under an exclusive lock, which this VFS only
		// pretends to take, SQLite keeps the log's index in memory and needs no -shm file.
		unlocked.files[path+"-wal"] = log
		uri.RawQuery, vfs = "", "unix-none"
		if runtime.GOOS == "windows" {
			vfs = "win32-none"
		}
	}
	c, err := connect(ctx, uri.String(), lib.SQLITE_OPEN_READONLY|lib.SQLITE_OPEN_URI, vfs)
	if err != nil {
		return nil, err
	}
	c.unlockedRead = unlocked
	c.enableOption(lib.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
	if err := c.Exec("PRAGMA locking_mode = EXCLUSIVE"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}
