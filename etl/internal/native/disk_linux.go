package native

import (
	"os"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// diskFile is a file that SQLite has open, with its original VFS methods.
type diskFile struct {
	tls             *libc.TLS
	handle          uintptr
	methods         lib.Tsqlite3_io_methods
	writebackOffset int64
}

// getFile returns the database file for SQLITE_FCNTL_FILE_POINTER, and its log for SQLITE_FCNTL_JOURNAL_POINTER.
func (c *Conn) getFile(opcode int32) *diskFile {
	out := c.tls.Alloc(pointerSize)
	defer c.tls.Free(pointerSize)
	lib.Xsqlite3_file_control(c.tls, c.db, 0, opcode, out) // SQLite handles both opcodes itself, and cannot fail
	f := &diskFile{tls: c.tls, handle: libc.AtomicLoadPUintptr(out)}
	copy(viewBytes(&f.methods), libc.GoBytes(libc.AtomicLoadPUintptr(f.handle), int(unsafe.Sizeof(f.methods))))
	return f
}

func viewBytes[T any](p *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p))
}

type ioMethodFunc = func(tls *libc.TLS, file, data uintptr, size int32, offset int64) int32

func (f *diskFile) callIOMethod(method uintptr, data []byte, offset int64) int32 {
	return castFunction[ioMethodFunc](method)(f.tls, f.handle, uintptr(unsafe.Pointer(unsafe.SliceData(data))), int32(len(data)), offset)
}

func (f *diskFile) read(buffer []byte, offset int64) int32 {
	return f.callIOMethod(f.methods.FxRead, buffer, offset)
}

func (f *diskFile) write(data []byte, offset int64) int32 {
	return f.callIOMethod(f.methods.FxWrite, data, offset)
}

func (f *diskFile) startWritebackBefore(endOffset int64) {
	const minBytes = 1 << 20
	if endOffset-f.writebackOffset >= minBytes {
		f.startWriteback(f.writebackOffset, endOffset-f.writebackOffset)
		f.writebackOffset = endOffset
	}
}

// startWriteback starts writing dirty pages to disk, which shortens SQLite's sync. It does not wait, so that sync reports
// any error. A size of 0 means up to the end. It uses SQLite's descriptor, since closing another would release the locks.
func (f *diskFile) startWriteback(offset, size int64) {
	descriptor := libc.AtomicLoadPInt32(f.handle + unsafe.Offsetof(lib.TunixFile{}.Fh))
	_ = unix.SyncFileRange(int(descriptor), offset, size, unix.SYNC_FILE_RANGE_WRITE)
}

// StartWriteback periodically starts writing the database's dirty pages to disk, until Close.
func (c *Conn) StartWriteback() {
	f := c.getFile(lib.SQLITE_FCNTL_FILE_POINTER)
	c.stopWriteback = runPeriodically(5*time.Millisecond, func() { f.startWriteback(0, 0) })
}

// StartDirectorySync periodically syncs directory, which makes the drive flush its cache before SQLite's own sync. Unlike
// syncing the file, it leaves the file's write errors for SQLite to report.
func StartDirectorySync(directory string) (stop func()) {
	return runPeriodically(30*time.Millisecond, func() {
		if f, err := os.Open(directory); err == nil {
			_, _ = f.Sync(), f.Close()
		}
	})
}

// runPeriodically calls task on another goroutine after each interval. task is not running once stop has returned.
func runPeriodically(interval time.Duration, task func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(interval):
				task()
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}

// methodOverrides holds the methods that replace a file's own while it has a writeBuffer. It keeps them alive, since the
// garbage collector does not see SQLite's pointers to them.
type methodOverrides struct {
	read, write ioMethodFunc
	sync        func(tls *libc.TLS, file uintptr, flags int32) int32
	getSize     func(tls *libc.TLS, file, out uintptr) int32
	truncate    func(tls *libc.TLS, file uintptr, size int64) int32
}

// BufferWrites attaches a write buffer to the file that the SQLITE_FCNTL opcode selects, until the transaction ends. It
// requires a write transaction under synchronous = FULL, in which SQLite syncs the file before the writes are visible.
func (c *Conn) BufferWrites(opcode int32) {
	f := c.getFile(opcode)
	// Without this, SQLite would pad its log after the sync.
	if castFunction[func(*libc.TLS, uintptr) int32](f.methods.FxDeviceCharacteristics)(c.tls, f.handle)&lib.SQLITE_IOCAP_POWERSAFE_OVERWRITE == 0 {
		return
	}
	original, replacement := libc.AtomicLoadPUintptr(f.handle), libc.Xmalloc(c.tls, libc.Tsize_t(unsafe.Sizeof(f.methods)))
	if replacement == 0 {
		return
	}
	w, overrides, table := newWriteBuffer(f), &methodOverrides{}, f.methods
	overrides.read = func(_ *libc.TLS, _, buffer uintptr, size int32, offset int64) int32 {
		return w.read(libc.GoBytes(buffer, int(size)), offset)
	}
	overrides.write = func(_ *libc.TLS, _, data uintptr, size int32, offset int64) int32 {
		return w.write(libc.GoBytes(data, int(size)), offset)
	}
	overrideMethod(&table.FxRead, &overrides.read)
	overrideMethod(&table.FxWrite, &overrides.write)
	overrideWithReset(w, &table.FxSync, &overrides.sync)
	overrideWithReset(w, &table.FxFileSize, &overrides.getSize)
	overrideWithReset(w, &table.FxTruncate, &overrides.truncate)

	copy(libc.GoBytes(replacement, int(unsafe.Sizeof(table))), viewBytes(&table))
	libc.AtomicStorePUintptr(f.handle, replacement)
	c.restoreMethods = func() {
		libc.AtomicStorePUintptr(f.handle, original)
		libc.Xfree(nil, replacement)
		runtime.KeepAlive(overrides)
	}
}

func overrideMethod[F any](method *uintptr, override *F) {
	*method = *(*uintptr)(unsafe.Pointer(override))
}

// overrideWithReset wraps method so that it first flushes and resets w.
func overrideWithReset[T any](w *writeBuffer, method *uintptr, override *func(*libc.TLS, uintptr, T) int32) {
	original := castFunction[func(*libc.TLS, uintptr, T) int32](*method)
	*override = func(tls *libc.TLS, file uintptr, argument T) int32 {
		if code := w.reset(); code != lib.SQLITE_OK {
			return code
		}
		return original(tls, file, argument)
	}
	overrideMethod(method, override)
}

// AdviseHugePages hints that a slice of 64 MB or more should use huge pages, which avoids most page faults and TLB misses.
func AdviseHugePages[T any](slice []T) {
	const minBytes = 64 << 20
	if size := len(slice) * int(unsafe.Sizeof(slice[0])); size >= minBytes {
		_ = unix.Madvise(unsafe.Slice((*byte)(unsafe.Pointer(&slice[0])), size), unix.MADV_HUGEPAGE)
	}
}
