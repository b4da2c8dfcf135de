package source

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
)

// MaxPendingBatchCount bounds a scan's memory on a machine with many cores.
const MaxPendingBatchCount = 16

// batchTask is a batch and, once done is closed, its result.
type batchTask[T any] struct {
	batch  *Batch
	result T
	err    error
	done   chan struct{}
}

// Scan reads the whole table. Each core gets a worker from newWorker, which turns batches into
// results; a batch is valid until its result has been emitted. emit and newWorker run on the
// caller's goroutine, and emit receives the results in source order. The first error in that order ends the scan.
func Scan[T any](ctx context.Context, t *Table, newWorker func() func(*Batch) (T, error), emit func(T) error) (ScanResult, error) {
	if err := t.CheckUnchanged(); err != nil {
		return ScanResult{}, err
	}
	if t.isOverrideOnly {
		result, err := newWorker()(&Batch{table: t}) // not IsLast, or the row could be taken for a footer
		if err == nil {
			err = emit(result)
		}
		return ScanResult{LineCount: t.overrideRow.Line}, err
	}
	summary, err := runWorkers(ctx, t, newWorker, emit)
	// A modification takes precedence, since it may be the cause of err.
	if err := cmp.Or(t.CheckUnchanged(), err); err != nil {
		return ScanResult{}, err
	}
	t.firstChecksum.CompareAndSwap(nil, &summary.Checksum)
	if *t.firstChecksum.Load() != summary.Checksum {
		return ScanResult{}, newChangedError(t.Name)
	}
	return summary, nil
}

func runWorkers[T any](ctx context.Context, t *Table, newWorker func() func(*Batch) (T, error), emit func(T) error) (ScanResult, error) {
	workerCount := min(runtime.GOMAXPROCS(0), MaxPendingBatchCount)
	queueSize := min(4*workerCount, MaxPendingBatchCount)
	workQueue, resultQueue := make(chan *batchTask[T], queueSize), make(chan *batchTask[T], queueSize)

	var goroutines sync.WaitGroup
	defer goroutines.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for range workerCount {
		process := newWorker()
		goroutines.Go(func() {
			for next := range workQueue {
				next.processBatch(ctx, process)
			}
		})
	}
	var summary ScanResult
	var readErr error
	goroutines.Go(func() {
		defer close(resultQueue)
		defer close(workQueue)
		summary, readErr = t.ReadBatches(ctx, func(b *Batch) {
			b.table = t
			next := &batchTask[T]{batch: b, done: make(chan struct{})}
			select {
			case resultQueue <- next:
				workQueue <- next
			case <-ctx.Done():
			}
		})
	})
	for next := range resultQueue {
		<-next.done
		if next.err != nil {
			return ScanResult{}, next.err
		}
		// emit may be the first to parse the batch.
		if err := cmp.Or(emit(next.result), next.batch.Decoder.Err()); err != nil {
			return ScanResult{}, err
		}
		if t.OnRead != nil {
			t.OnRead(next.batch.BytesRead, next.batch.IsLast)
		}
		next.batch.Decoder.Release()
	}
	return summary, cmp.Or(readErr, ctx.Err())
}

func (t *batchTask[T]) processBatch(ctx context.Context, process func(*Batch) (T, error)) {
	defer close(t.done)
	t.err = ctx.Err()
	if t.err == nil {
		t.err = t.batch.Decoder.Validate()
	}
	if t.err == nil {
		t.result, t.err = process(t.batch)
	}
	t.err = cmp.Or(t.err, t.batch.Decoder.Err())
}

// ScanInOrder is Scan without workers: visit parses each batch on the caller's goroutine.
func ScanInOrder(ctx context.Context, t *Table, visit func(*Batch) error) (ScanResult, error) {
	passBatch := func(b *Batch) (*Batch, error) { return b, nil }
	return Scan(ctx, t, func() func(*Batch) (*Batch, error) { return passBatch }, visit)
}

var errMaxLines = errors.New("the sample ends here")

// ScanRows is Scan with workers that add one row at a time to a batch's result. Unless maxLines is 0, it
// stops that many lines below the header, and then returns a zero ScanResult.
func ScanRows[T any](ctx context.Context, t *Table, maxLines int, newWorker func() func(*T, Row), emit func(*T) error) (ScanResult, error) {
	type result struct {
		value       T
		isTruncated bool
	}
	summary, err := Scan(ctx, t, func() func(*Batch) (*result, error) {
		addRow := newWorker()
		return func(b *Batch) (*result, error) {
			r := &result{}
			for row := range b.Rows() {
				r.isTruncated = maxLines > 0 && row.Line > t.HeaderLine+maxLines
				if r.isTruncated {
					break
				}
				addRow(&r.value, row)
			}
			return r, nil
		}
	}, func(r *result) error {
		if err := emit(&r.value); err != nil || !r.isTruncated {
			return err
		}
		return errMaxLines
	})
	if errors.Is(err, errMaxLines) {
		return summary, nil
	}
	return summary, err
}
