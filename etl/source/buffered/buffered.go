// Package buffered implements source.Source for the formats that can only be decoded from start to end. One goroutine decodes
// the input once, into a spool. Any number of scans read the spool, while it is still growing.
package buffered

import (
	"context"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/internal/spool"
	"dimly/etl/source"
)

// DecodeFunc decodes a whole input: it calls w.Start, and then writes each row. An error refuses the source.
// It must return soon after ctx is cancelled.
type DecodeFunc func(ctx context.Context, w *Writer) error

// Source is a decoded input. It implements source.Source and source.Pager.
type Source struct {
	file         *source.File // nil if the input is not a file
	nullValues   []string
	isColumnUsed []bool
	cancel       context.CancelFunc
	done         chan struct{} // closed when the DecodeFunc has returned; err, hash and lineCount are then final
	err          error
	hash         xxh3.Hasher // of the rows, if file is nil
	lineCount    int

	mutex            sync.Mutex
	changeSignal     chan struct{} // closed and replaced by update
	referenceCount   int
	isStarted        bool
	isComplete       bool
	metadata         source.Metadata // constant once isStarted is set
	blocks           spool.List
	bytesReadByBlock []int64
	skippedLines     []source.SkippedLines
}

// Open runs decode in the background, and waits until it has called Writer.PublishMetadata. file is what it reads, or nil. It gives
// the checksum, and Close closes it; if Open fails, the caller does.
func Open(ctx context.Context, file *source.File, o source.Options, decode DecodeFunc) (*Source, error) {
	decodeContext, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Source{file: file, nullValues: o.Settings.NullValues, cancel: cancel, done: make(chan struct{}), changeSignal: make(chan struct{}), referenceCount: 1}
	go s.runDecoder(decode, &Writer{ctx: decodeContext, source: s, expectedColumns: o.ExpectedColumns, blockSize: minBlockSize})
	err := s.waitUntil(ctx, func() bool { return s.isStarted || s.isComplete })
	if err == nil && !s.isStarted {
		err = s.err
	}
	if err != nil {
		cancel()
		<-s.done
		_ = s.blocks.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) runDecoder(decode DecodeFunc, w *Writer) {
	defer close(s.done)
	defer s.updateState(func(s *Source) { s.isComplete = true })
	defer func() {
		// Libraries panic on some damaged files.
		if cause := recover(); cause != nil {
			err := fault.New(fault.Refused, "the source is damaged: %v", cause).WithHint("Copy or export it again.")
			if s.file != nil {
				err.File = s.file.Name
			}
			s.err = err
		}
	}()
	s.err = decode(w.ctx, w)
	if s.err == nil {
		s.err = w.flush()
	}
	s.lineCount = w.lastLine
}

// updateState calls modify under the lock, and wakes waitUntil.
func (s *Source) updateState(modify func(*Source)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	modify(s)
	close(s.changeSignal)
	s.changeSignal = make(chan struct{})
}

// waitUntil returns once condition, which it calls under the lock, is true.
func (s *Source) waitUntil(ctx context.Context, condition func() bool) error {
	for ctx.Err() == nil {
		s.mutex.Lock()
		isMet, changed := condition(), s.changeSignal
		s.mutex.Unlock()
		if isMet {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Describe implements source.Source.
func (s *Source) Describe() source.Metadata { return s.metadata }

// ReadBatches implements source.Source. A batch is one block, but the last has two, so that it holds any footer whole.
func (s *Source) ReadBatches(ctx context.Context, send func(*source.Batch)) (source.ScanResult, error) {
	for index := 0; ; index++ {
		var remainingCount int
		var isComplete bool
		err := s.waitUntil(ctx, func() bool {
			remainingCount, isComplete = s.blocks.Len()-index, s.isComplete
			return remainingCount > 2 || isComplete
		})
		if err != nil {
			return source.ScanResult{}, err
		}
		if isComplete && s.err != nil {
			return source.ScanResult{}, s.err
		}
		position := source.BatchPosition{Offset: int64(index), Size: 1}
		isLast := remainingCount <= 2
		if isLast {
			position.Size = remainingCount
		}
		if remainingCount > 0 {
			batch, err := s.ReadBatchAt(position)
			if err != nil {
				return source.ScanResult{}, err
			}
			batch.IsLast = isLast
			send(batch)
		}
		if isLast {
			checksum, err := s.ComputeChecksum(ctx)
			return source.ScanResult{Checksum: checksum, LineCount: s.lineCount}, err
		}
	}
}

// EnablePaging implements source.Pager.
func (*Source) EnablePaging() error { return nil }

// ReadBatchAt implements source.Pager. position holds the index of the first block, and the block count.
func (s *Source) ReadBatchAt(position source.BatchPosition) (*source.Batch, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	decoder := &blockDecoder{source: s}
	batch := &source.Batch{Decoder: decoder, Position: position}
	for i := range position.Size {
		index := int(position.Offset) + i
		block, err := s.blocks.Get(index)
		if err != nil {
			return nil, err
		}
		decoder.blocks, batch.BytesRead = append(decoder.blocks, block), s.bytesReadByBlock[index]
	}
	return batch, nil
}

// ComputeChecksum implements source.Source. Without a file, it waits for the last row.
func (s *Source) ComputeChecksum(ctx context.Context) (string, error) {
	if s.file != nil {
		return s.file.ComputeChecksum(ctx)
	}
	if err := s.waitUntil(ctx, func() bool { return s.isComplete }); err != nil {
		return "", err
	}
	return source.FormatChecksum(&s.hash), s.err
}

// CheckUnchanged implements source.Source.
func (s *Source) CheckUnchanged() error {
	if s.file == nil {
		return nil
	}
	return s.file.CheckUnchanged()
}

// ListSkippedLines implements source.Source.
func (s *Source) ListSkippedLines() []source.SkippedLines {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.skippedLines)
}

// QuoteRow implements source.Source.
func (*Source) QuoteRow(cells []string) string { return source.QuoteRow(cells, ',') }

// Retain implements source.Snapshot.
func (s *Source) Retain() source.Snapshot {
	s.updateState(func(s *Source) { s.referenceCount++ })
	return s
}

// Close releases one reference. The last stops the decoder, and frees the spool and the file.
func (s *Source) Close() error {
	var isLast bool
	s.updateState(func(s *Source) {
		s.referenceCount--
		isLast = s.referenceCount == 0
	})
	if !isLast {
		return nil
	}
	s.cancel()
	<-s.done
	if s.file != nil {
		defer s.file.Close()
	}
	return s.blocks.Close()
}
