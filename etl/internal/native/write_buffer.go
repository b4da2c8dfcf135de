package native

import lib "modernc.org/sqlite/lib"

// vfsFile is a file that is accessed through SQLite's VFS methods. They return SQLite result codes.
type vfsFile interface {
	read(buffer []byte, offset int64) int32
	write(data []byte, offset int64) int32
	// startWritebackBefore hints that the bytes before offset are unlikely to be written again.
	startWritebackBefore(offset int64)
}

// writeBufferSize is below the 128 KB that one call of a VFS method accepts.
const writeBufferSize = 64 << 10

// writeBuffer coalesces a transaction's small writes. SQLite appends one page at a time, and to its log in two writes per
// page; to commit, it reads the log again and rewrites each page's checksum. The buffer holds only bytes that this
// transaction has written, which no other connection may read before the sync.
type writeBuffer struct {
	file    vfsFile
	content []byte // the file's content at offset
	offset  int64
	isDirty bool

	writtenStartOffset, writtenEndOffset int64 // the range written since the last sync
	lastReadEndOffset                    int64
}

func newWriteBuffer(file vfsFile) *writeBuffer {
	return &writeBuffer{file: file, content: make([]byte, 0, writeBufferSize)}
}

func (w *writeBuffer) containsRange(offset, end int64) bool {
	return w.offset <= offset && end <= w.offset+int64(len(w.content))
}

func (w *writeBuffer) overlapsRange(offset, end int64) bool {
	return offset < w.offset+int64(len(w.content)) && w.offset < end
}

// flush writes and empties the buffer. After a failure the buffer stays dirty, so no sync can succeed without its bytes.
func (w *writeBuffer) flush() int32 {
	if w.isDirty {
		if code := w.file.write(w.content, w.offset); code != lib.SQLITE_OK {
			return code
		}
	}
	w.content, w.isDirty = w.content[:0], false
	return lib.SQLITE_OK
}

func (w *writeBuffer) write(data []byte, offset int64) int32 {
	end := offset + int64(len(data))
	if w.containsRange(offset, end) {
		copy(w.content[offset-w.offset:], data)
		w.isDirty = true
		return lib.SQLITE_OK
	}
	isAppend := offset == w.writtenEndOffset && len(data) <= writeBufferSize
	if isAppend && (offset != w.offset+int64(len(w.content)) || len(w.content)+len(data) > writeBufferSize) || w.overlapsRange(offset, end) {
		if code := w.flush(); code != lib.SQLITE_OK {
			return code
		}
	}
	if w.writtenStartOffset == w.writtenEndOffset {
		w.writtenStartOffset = offset
	}
	w.writtenEndOffset = max(w.writtenEndOffset, end)
	if !isAppend {
		return w.file.write(data, offset)
	}
	if len(w.content) == 0 {
		w.offset = offset
	}
	w.content, w.isDirty = append(w.content, data...), true
	return lib.SQLITE_OK
}

func (w *writeBuffer) read(buffer []byte, offset int64) int32 {
	end := offset + int64(len(buffer))
	isSequential := offset == w.lastReadEndOffset && w.writtenStartOffset <= offset && end <= w.writtenEndOffset && len(buffer) <= writeBufferSize
	w.lastReadEndOffset = end
	if !w.containsRange(offset, end) && (isSequential || w.overlapsRange(offset, end)) {
		isRewritten := w.isDirty && w.offset < offset
		if code := w.flush(); code != lib.SQLITE_OK {
			return code
		}
		if isRewritten {
			w.file.startWritebackBefore(offset)
		}
		if size := min(writeBufferSize, w.writtenEndOffset-offset); isSequential {
			w.offset, w.content = offset, w.content[:size]
			if code := w.file.read(w.content, offset); code != lib.SQLITE_OK {
				w.content = w.content[:0]
				return code
			}
		}
	}
	if !w.containsRange(offset, end) {
		return w.file.read(buffer, offset)
	}
	copy(buffer, w.content[offset-w.offset:])
	return lib.SQLITE_OK
}

// reset flushes the buffer and clears the written range. It must precede a sync or a truncation.
func (w *writeBuffer) reset() int32 {
	if code := w.flush(); code != lib.SQLITE_OK {
		return code
	}
	w.writtenStartOffset, w.writtenEndOffset = 0, 0
	return lib.SQLITE_OK
}
