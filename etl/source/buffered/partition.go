package buffered

import (
	"context"

	"dimly/etl/internal/spool"
	"dimly/etl/source"
)

// Partitions splits the rows of a table into groups, each of which can be opened as a source. It is not safe for concurrent use.
type Partitions struct {
	metadata    source.Metadata
	blocks      spool.List
	partitions  map[string]*partition
	pendingSize int // of every partition's unwritten block
}

type partition struct {
	block        blockEncoder
	blockIndexes []int
	sizeBytes    int64
}

// NewPartitions returns an empty set, for rows of a table that has metadata.
func NewPartitions(metadata source.Metadata) *Partitions {
	return &Partitions{metadata: metadata, partitions: map[string]*partition{}}
}

// AddRow copies row to the named partition.
func (p *Partitions) AddRow(name string, row source.Row) error {
	const maxPendingSize = 32 << 20
	target := p.partitions[name]
	if target == nil {
		target = &partition{}
		p.partitions[name] = target
	}
	p.pendingSize -= target.block.getSize()
	for _, cell := range row.Cells {
		appendCell(&target.block, cell)
	}
	target.block.endRow(row.Line, row.Err, nil)
	p.pendingSize += target.block.getSize()
	switch {
	case target.block.getSize() >= maxBlockSize:
		return p.flushPartition(target)
	case p.pendingSize >= maxPendingSize:
		return p.Flush()
	}
	return nil
}

// Flush must follow the last AddRow.
func (p *Partitions) Flush() error {
	for _, target := range p.partitions {
		if err := p.flushPartition(target); err != nil {
			return err
		}
	}
	return nil
}

func (p *Partitions) flushPartition(target *partition) error {
	size := target.block.getSize()
	if size == 0 {
		return nil
	}
	p.pendingSize -= size
	target.sizeBytes += int64(size)
	target.blockIndexes = append(target.blockIndexes, p.blocks.Len())
	data := target.block.finishBlock()
	target.block = blockEncoder{}
	return p.blocks.Append(data)
}

// Open returns the rows of the named partition, and reports skipped as its skipped lines. Its checksum depends on
// the cells alone, so that it stays the same when the table gains other partitions.
func (p *Partitions) Open(ctx context.Context, name string, skipped []source.SkippedLines) (*Source, error) {
	target := p.partitions[name]
	return Open(ctx, nil, source.Options{}, func(_ context.Context, w *Writer) error {
		metadata := p.metadata
		metadata.Size = target.sizeBytes
		w.source.skippedLines = skipped
		w.PublishMetadata(metadata)
		for i, index := range target.blockIndexes {
			block, err := p.blocks.Get(index)
			if err != nil {
				return err
			}
			w.SetProgress(target.sizeBytes * int64(i+1) / int64(len(target.blockIndexes)))
			for row := range (&blockDecoder{source: w.source, blocks: []string{block}}).Rows(true) {
				for _, cell := range row.Cells {
					w.AppendString(cell)
				}
				w.RejectRow(row.Err)
				if err := w.EndRow(row.Line); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Close frees the rows. Close the opened sources first.
func (p *Partitions) Close() error { return p.blocks.Close() }
