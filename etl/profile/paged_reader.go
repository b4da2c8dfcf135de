package profile

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
)

// PagedReader gives random access to the rows of a file of any size. It is safe for concurrent use.
type PagedReader struct {
	table *source.Table
	pager source.Pager

	mu              sync.Mutex
	blocks          []rowBlock
	isIndexComplete bool
	cache           []cachedBlock // the most recently read blocks, newest first, so that scrolling does not reread them
}

// rowBlock locates one batch of rows.
type rowBlock struct {
	position             source.BatchPosition
	startIndex, endIndex int // zero-based row indexes; endIndex is exclusive
}

type cachedBlock struct {
	startIndex int
	rows       []source.Row
}

// OpenPagedReader opens a file and reads only its first rows.
func OpenPagedReader(ctx context.Context, path string, opts job.Source) (*PagedReader, error) {
	table, err := registry.Open(ctx, path, source.Options{Settings: opts})
	if err != nil {
		return nil, err
	}
	pager, canPage := table.Source.(source.Pager)
	if !canPage {
		return nil, errors.Join(errors.ErrUnsupported, table.Close())
	}
	s := &PagedReader{table: table, pager: pager}
	if err = pager.EnablePaging(); err == nil {
		err = s.indexBlocks(ctx, true)
	}
	if err != nil && !errors.Is(err, errStopScan) {
		_ = table.Close()
		return nil, err
	}
	return s, nil
}

// Header returns the columns' names.
func (r *PagedReader) Header() []string { return r.table.Header }

// Len returns the number of rows indexed so far, and whether the index is complete.
func (r *PagedReader) Len() (rowCount int, isComplete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.blocks) > 0 {
		rowCount = r.blocks[len(r.blocks)-1].endIndex
	}
	return rowCount, r.isIndexComplete
}

// BuildIndex scans the whole file to locate its rows. Len increases while it runs.
func (r *PagedReader) BuildIndex(ctx context.Context) error {
	if _, isComplete := r.Len(); isComplete {
		return nil
	}
	return r.indexBlocks(ctx, false)
}

func (r *PagedReader) indexBlocks(ctx context.Context, stopsAfterFirstBatch bool) error {
	type countedBatch struct {
		batch    *source.Batch
		rowCount int
	}
	countRows := func(b *source.Batch) (countedBatch, error) {
		c := countedBatch{batch: b}
		for range b.Rows() {
			c.rowCount++
		}
		return c, nil
	}
	startIndex, blockCount := 0, 0
	_, err := source.Scan(ctx, r.table, func() func(*source.Batch) (countedBatch, error) { return countRows }, func(c countedBatch) error {
		r.mu.Lock()
		defer r.mu.Unlock()
		// Batch boundaries are deterministic, so the blocks of an earlier scan remain valid.
		blockCount++
		if blockCount > len(r.blocks) {
			r.blocks = append(r.blocks, rowBlock{position: c.batch.Position, startIndex: startIndex, endIndex: startIndex + c.rowCount})
		}
		startIndex += c.rowCount
		if stopsAfterFirstBatch && !c.batch.IsLast {
			return errStopScan
		}
		return nil
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isIndexComplete = r.isIndexComplete || err == nil
	return err
}

// ReadPage returns up to limit indexed rows, starting at offset. The caller must not modify them.
func (r *PagedReader) ReadPage(offset, limit int) ([]source.Row, error) {
	r.mu.Lock()
	blocks := r.blocks
	r.mu.Unlock()
	var page []source.Row
	for _, block := range blocks[sort.Search(len(blocks), func(i int) bool { return blocks[i].endIndex > offset }):] {
		if len(page) >= limit {
			break
		}
		rows, err := r.readBlock(block)
		if err != nil {
			return nil, err
		}
		rows = rows[min(max(offset-block.startIndex, 0), len(rows)):]
		page = append(page, rows[:min(limit-len(page), len(rows))]...)
	}
	return page, nil
}

func (r *PagedReader) readBlock(block rowBlock) ([]source.Row, error) {
	const maxCachedBlocks = 8
	r.mu.Lock()
	cache := r.cache
	r.mu.Unlock()
	for _, cached := range cache {
		if cached.startIndex == block.startIndex {
			return cached.rows, nil
		}
	}
	batch, err := r.pager.ReadBatchAt(block.position)
	if err != nil {
		return nil, err
	}
	var rows []source.Row
	for row := range batch.Rows() {
		row.Cells = slices.Clone(row.Cells)
		rows = append(rows, row)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cache = append([]cachedBlock{{block.startIndex, rows}}, r.cache[:min(len(r.cache), maxCachedBlocks-1)]...)
	return rows, nil
}

// Close releases the file.
func (r *PagedReader) Close() error { return r.table.Close() }

// Name returns the source's name, as in source.Metadata.
func (r *PagedReader) Name() string { return r.table.Name }
