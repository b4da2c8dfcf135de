// Package native contains all of dimly's unsafe code. Most of it is a connection over the C interface of
// modernc.org/sqlite, since database/sql spends about half of a large load on boxing values and copying text.
//
// These assumptions were checked against modernc.org/sqlite v1.63.0 and modernc.org/libc v1.80.1. A test fails if
// go.mod has other versions: check each assumption again, run this package's tests, and update the line above.
//
//   - A C function pointer is a Go func value stored as a uintptr, and its first parameter is a *libc.TLS. The garbage
//     collector does not see it, so the function is top-level or is kept alive by methodOverrides.
//   - Memory from libc.Xmalloc and TLS.Alloc is outside the Go heap and never moves. TLS.Free releases in LIFO order.
//   - A TLS serves one goroutine at a time, which may change. Xsqlite3_interrupt is safe from another TLS.
//   - A sqlite3_file starts with the pointer to its lib.Tsqlite3_io_methods, and SQLite loads that pointer on every call,
//     so it can be replaced during a transaction.
//   - On Linux the default VFS's file is a lib.TunixFile, whose Fh is the descriptor. Its xRead and xWrite accept up to
//     128 KB, and do not retain the address, which may be in the Go heap.
//   - Under synchronous = FULL, on a device with SQLITE_IOCAP_POWERSAFE_OVERWRITE, xSync follows a transaction's last
//     write and precedes its visibility to other connections.
//   - SQLITE_FCNTL_LAST_ERRNO returns the errno of a failed read that SQLite reports as SQLITE_CORRUPT.
//   - The VFSs "unix-none" and "win32-none" exist, and importing modernc.org/sqlite applies its platform patches.
package native

import "unsafe"

// BytesToString returns a string that shares the memory of data. The caller must not modify data while the string,
// or any substring of it, is in use.
func BytesToString(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
