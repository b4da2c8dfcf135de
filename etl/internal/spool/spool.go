// Package spool keeps a list of byte strings that may be too large for memory.
package spool

import (
	"errors"
	"fmt"
	"os"
	"sync"
)

const (
	maxMemoryBytes  = 16 << 20
	maxPendingBytes = 1 << 20 // the write buffer's size, once the temporary file exists
	readAheadBytes  = 64 << 10
)

// List grows by Append, and moves to a temporary file once it is large. The zero List is empty.
// Once it is complete, Get is safe for concurrent use.
type List struct {
	endOffsets   []int64
	pendingBytes []byte // the bytes that are not yet written to file
	file         *os.File
	flushedSize  int64

	mu         sync.Mutex
	readBuffer string // the file's bytes from readOffset, for sequential reads
	readOffset int64
}

// Len returns the number of items.
func (l *List) Len() int { return len(l.endOffsets) }

// Append adds a copy of item.
func (l *List) Append(item []byte) error {
	if len(item) > cap(l.pendingBytes)-len(l.pendingBytes) {
		// append would grow a large slice by a quarter, and so copy it five times over.
		l.pendingBytes = append(make([]byte, 0, min(2*len(l.pendingBytes), maxMemoryBytes)+len(item)), l.pendingBytes...)
	}
	l.pendingBytes = append(l.pendingBytes, item...)
	l.endOffsets = append(l.endOffsets, l.flushedSize+int64(len(l.pendingBytes)))
	if len(l.pendingBytes) < maxPendingBytes || l.file == nil && len(l.pendingBytes) < maxMemoryBytes {
		return nil
	}
	if l.file == nil {
		file, err := os.CreateTemp("", "dimly-rows-*")
		if err != nil {
			return fmt.Errorf("cannot write rows to a temporary file: %w", err)
		}
		l.file = file
		_ = os.Remove(file.Name()) // unlink it now where the OS allows, so that a killed process leaves no file
	}
	if _, err := l.file.Write(l.pendingBytes); err != nil {
		return fmt.Errorf("cannot write rows to a temporary file: %w", err)
	}
	l.flushedSize, l.pendingBytes = l.flushedSize+int64(len(l.pendingBytes)), l.pendingBytes[:0]
	if cap(l.pendingBytes) >= maxMemoryBytes {
		l.pendingBytes = nil
	}
	return nil
}

// Get returns item i.
func (l *List) Get(i int) (string, error) {
	start, end := int64(0), l.endOffsets[i]
	if i > 0 {
		start = l.endOffsets[i-1]
	}
	if start >= l.flushedSize {
		return string(l.pendingBytes[start-l.flushedSize : end-l.flushedSize]), nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if bufferEnd := l.readOffset + int64(len(l.readBuffer)); start < l.readOffset || end > bufferEnd {
		size := end - start
		if start >= l.readOffset && start <= bufferEnd {
			size = min(max(size, readAheadBytes), l.flushedSize-start)
		}
		data := make([]byte, size)
		if _, err := l.file.ReadAt(data, start); err != nil {
			return "", fmt.Errorf("cannot read rows from a temporary file: %w", err)
		}
		l.readBuffer, l.readOffset = string(data), start
	}
	return l.readBuffer[start-l.readOffset : end-l.readOffset], nil
}

// Close frees the temporary file.
func (l *List) Close() error {
	if l.file == nil {
		return nil
	}
	err := l.file.Close()
	_ = os.Remove(l.file.Name())
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	return err
}
