package native

import (
	"bytes"
	"testing"

	lib "modernc.org/sqlite/lib"
	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

// memoryFile is an in-memory vfsFile whose writes fail while isFull is set.
type memoryFile struct {
	content    []byte
	isFull     bool
	writeCount int
}

func (m *memoryFile) read(buffer []byte, offset int64) int32 {
	if int(offset)+len(buffer) > len(m.content) {
		return lib.SQLITE_IOERR_SHORT_READ
	}
	copy(buffer, m.content[offset:])
	return lib.SQLITE_OK
}

func (m *memoryFile) write(data []byte, offset int64) int32 {
	m.writeCount++
	if m.isFull {
		return lib.SQLITE_FULL
	}
	m.content = append(m.content, make([]byte, max(0, int(offset)+len(data)-len(m.content)))...)
	copy(m.content[offset:], data)
	return lib.SQLITE_OK
}

func (*memoryFile) startWritebackBefore(int64) {}

func TestWriteBufferMatchesUnbufferedFile(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		initial := bytes.Repeat([]byte{255}, 10_000)
		file, reference := &memoryFile{content: bytes.Clone(initial)}, &memoryFile{content: initial}
		w, lastReadEnd := newWriteBuffer(file), 0
		for step := range 200 {
			size := rapid.SampledFrom([]int{24, 4096, 4120, 30_000, writeBufferSize, writeBufferSize + 1}).Draw(t, "size")
			end := len(reference.content)
			offset := rapid.SampledFrom([]int{lastReadEnd, lastReadEnd, end, end + 4096, max(end-size, 0), rapid.IntRange(0, end).Draw(t, "random offset")}).Draw(t, "offset")
			switch action := rapid.IntRange(0, 20).Draw(t, "action"); {
			case action < 10:
				data := bytes.Repeat([]byte{byte(step)}, size)
				reference.write(data, int64(offset))
				if w.write(data, int64(offset)) != lib.SQLITE_OK {
					t.Fatal("a write failed")
				}
			case action < 20:
				actual, expected := make([]byte, size), make([]byte, size)
				lastReadEnd = offset + size
				if w.read(actual, int64(offset)) != reference.read(expected, int64(offset)) || !bytes.Equal(actual, expected) {
					t.Fatalf("%d bytes at %d are not what was written", size, offset)
				}
			default:
				if w.reset() != lib.SQLITE_OK || !bytes.Equal(file.content, reference.content) {
					t.Fatal("the file differs from the reference after reset")
				}
				// Another writer may now have the file.
				file.content[end-1], reference.content[end-1] = 254, 254
			}
		}
	})
}

func TestSyncFailsUntilBufferIsFlushed(t *testing.T) {
	file := &memoryFile{isFull: true}
	w := newWriteBuffer(file)
	if w.write([]byte("page"), 0) != lib.SQLITE_OK || w.reset() != lib.SQLITE_FULL || w.reset() != lib.SQLITE_FULL {
		t.Fatal("expected SQLITE_FULL from every reset after a failed deferred write")
	}
	file.isFull = false
	if w.reset() != lib.SQLITE_OK || string(file.content) != "page" {
		t.Fatalf("expected \"page\", actual %q", file.content)
	}
}

func TestLogWritesAndChecksumRewritesAreCoalesced(t *testing.T) {
	const frameCount, headerSize, pageSize = 1500, 24, 4096
	file := &memoryFile{}
	w, frame := newWriteBuffer(file), make([]byte, headerSize+pageSize)
	for offset := int64(0); offset < frameCount*(headerSize+pageSize); offset += headerSize + pageSize {
		w.write(frame[:headerSize], offset)
		w.write(frame[headerSize:], offset+headerSize)
	}
	for offset := int64(0); offset < frameCount*(headerSize+pageSize); offset += headerSize + pageSize {
		w.read(frame, offset)
		w.write(frame[:headerSize], offset)
	}
	w.reset()
	if file.writeCount > frameCount/7 {
		t.Fatalf("%d frames took %d writes", frameCount, file.writeCount)
	}
}
