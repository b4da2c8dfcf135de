package parquet

import (
	"cmp"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"dimly/etl/fault"
	"dimly/etl/source"
)

// chunkReader reads the values of one column chunk in order. It holds one page, and the dictionary.
type chunkReader struct {
	column
	file    *source.File
	codec   format.CompressionCodec
	pages   parquet.Pages
	buffers *pageBuffers

	offset          int64 // of the next page
	chunkValueCount int64 // in the pages that are not read yet

	page           parquet.Page
	pageValues     parquet.ValueReader
	pageValueCount int64 // not in batch yet
	batch          []parquet.Value
	batchIndex     int
}

func (d *rowDecoder) openChunk(groupIndex int, c column) (*chunkReader, *fault.Error) {
	const batchSize = 64
	group := &d.parquetFile.Metadata().RowGroups[groupIndex]
	chunk := &group.Columns[c.leaf.Index()]
	switch codec := chunk.MetaData.Codec; {
	case chunk.FilePath != "":
		return nil, fault.New(fault.Refused, "the file only describes the rows of other files").WithHint("Load those, such as %s.", fault.Quote(chunk.FilePath))
	case group.NumRows < 0 || chunk.MetaData.NumValues != group.NumRows || chunk.MetaData.Type != c.physicalType:
		return nil, newCorruptionError("a column chunk does not match its row group")
	case codec == format.LZO || codec == format.Lz4:
		return nil, fault.New(fault.Refused, "the compression %s is not supported", codec).WithHint("Export the file with Snappy or Zstandard.")
	case codec != c.leaf.Compression().CompressionCodec(): // the library applies the first row group's to all
		return nil, fault.New(fault.Refused, "the compression differs between row groups").WithHint("Export the file with one compression.")
	}
	return &chunkReader{
		column: c, file: d.file, codec: chunk.MetaData.Codec, pages: d.parquetFile.RowGroups()[groupIndex].ColumnChunks()[c.leaf.Index()].Pages(),
		offset: cmp.Or(chunk.MetaData.DictionaryPageOffset, chunk.MetaData.DataPageOffset), chunkValueCount: group.NumRows,
		batch: make([]parquet.Value, 0, batchSize), buffers: &d.pageBuffers,
	}, nil
}

func (r *chunkReader) close() {
	parquet.Release(r.page)
	_ = r.pages.Close() // it only releases buffers
}

// readValue returns the next value, which is valid until the next call.
func (r *chunkReader) readValue() (*parquet.Value, *fault.Error) {
	if r.batchIndex == len(r.batch) {
		for r.pageValueCount == 0 {
			if err := r.readPage(); err != nil {
				return nil, err
			}
		}
		count, err := r.pageValues.ReadValues(r.batch[:min(int64(cap(r.batch)), r.pageValueCount)])
		if count == 0 || err != nil && !errors.Is(err, io.EOF) {
			return nil, newCorruptionError("a page's values are invalid or incomplete")
		}
		r.batch, r.batchIndex, r.pageValueCount = r.batch[:count], 0, r.pageValueCount-int64(count)
	}
	r.batchIndex++
	return &r.batch[r.batchIndex-1], nil
}

func (r *chunkReader) readPage() *fault.Error {
	storedCount, checkError := r.checkNextPage()
	if checkError != nil {
		return checkError
	}
	page, err := r.pages.ReadPage()
	if err != nil {
		return newCorruptionError("%w", err)
	}
	parquet.Release(r.page)
	r.page, r.pageValues, r.pageValueCount = page, page.Values(), page.NumValues()
	r.chunkValueCount -= page.NumValues()
	switch levels := page.DefinitionLevels(); {
	case r.chunkValueCount < 0:
		return newCorruptionError("a column chunk has more values than its row group has rows")
	case len(levels) > 0 && int(slices.Max(levels)) > r.leaf.MaxDefinitionLevel():
		return newCorruptionError("a page's definition levels are invalid")
	case storedCount < page.NumValues()-page.NumNulls(): // the library pads such a page
		return newCorruptionError("a page's values are invalid or incomplete")
	}
	return nil
}
