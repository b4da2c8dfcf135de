package buffered

import (
	"context"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/source"
)

// The size of a block doubles from the first to the last of these, so that the first rows are available early.
const minBlockSize, maxBlockSize = 4 << 10, 64 << 10

// Writer receives the rows that a DecodeFunc produces. It is not safe for concurrent use.
type Writer struct {
	ctx             context.Context
	source          *Source
	expectedColumns []string
	hash            *xxh3.Hasher // nil if a file gives the checksum

	block     blockEncoder
	blockSize int
	rowError  *fault.Error
	lastLine  int
	bytesRead int64
}

// PublishMetadata publishes the metadata, which makes Open return. Call it once, before the first row.
func (w *Writer) PublishMetadata(metadata source.Metadata) {
	w.source.isColumnUsed = make([]bool, len(metadata.Header))
	for i, name := range metadata.Header {
		w.source.isColumnUsed[i] = w.expectedColumns == nil || source.ContainsName(w.expectedColumns, name)
	}
	if w.source.file == nil {
		w.hash = &w.source.hash
		_, _ = w.hash.WriteString(strings.Join(metadata.Header, "\x00")) // it cannot fail
	}
	w.lastLine = metadata.HeaderLine
	w.source.updateState(func(s *Source) { s.metadata, s.isStarted = metadata, true })
}

// IsColumnUsed reports whether the caller of Open expects the column at index, or expects no particular ones.
func (w *Writer) IsColumnUsed(index int) bool { return w.source.isColumnUsed[index] }

// AppendCell adds the next cell of the current row. An empty one is NULL. It need not be trimmed or valid UTF-8.
func (w *Writer) AppendCell(cell []byte) { appendCell(&w.block, cell) }

// AppendString is AppendCell for a string.
func (w *Writer) AppendString(cell string) { appendCell(&w.block, cell) }

// RejectCell makes the current row a bad row, if the column at index is used. The cell must still be appended.
func (w *Writer) RejectCell(index int, err *fault.Error) {
	if w.IsColumnUsed(index) {
		w.RejectRow(err.WithColumn(w.source.metadata.Header[index]))
	}
}

// RejectRow makes the current row a bad row. Its cells are taken to be misaligned, unless err names a column.
// The first error of a row is kept.
func (w *Writer) RejectRow(err *fault.Error) {
	if w.rowError == nil {
		w.rowError = err
	}
}

// EndRow completes the row numbered line, which must exceed the last row's. Missing trailing cells are NULL. The DecodeFunc
// must return any error, which includes that of a cancelled context.
func (w *Writer) EndRow(line int) error {
	if w.block.getRowSize() > source.MaxRowBytes {
		return source.NewTooLongError("row", source.MaxRowBytes).WithLocation(w.source.metadata.Name, line)
	}
	w.block.endRow(line, w.rowError, w.hash)
	w.rowError, w.lastLine = nil, line
	if w.block.getSize() < w.blockSize {
		return nil
	}
	return w.flush()
}

// RecordSkippedLine counts input that is neither the header nor a row, for the load's summary.
func (w *Writer) RecordSkippedLine(reason string, line int, text []byte) {
	w.source.mutex.Lock()
	defer w.source.mutex.Unlock()
	s := w.source
	index := slices.IndexFunc(s.skippedLines, func(lines source.SkippedLines) bool { return lines.Reason == reason })
	if index < 0 {
		index = len(s.skippedLines)
		s.skippedLines = append(s.skippedLines, source.SkippedLines{Reason: reason})
	}
	s.skippedLines[index].Add(line, text)
}

// SetProgress records how much of Metadata.Size has been decoded.
func (w *Writer) SetProgress(bytesRead int64) { w.bytesRead = bytesRead }

func (w *Writer) flush() (err error) {
	if len(w.block.layout) == 0 {
		return nil
	}
	s := w.source
	data := w.block.finishBlock()
	s.updateState(func(s *Source) {
		err = s.blocks.Append(data)
		s.bytesReadByBlock = append(s.bytesReadByBlock, w.bytesRead)
	})
	if err != nil {
		return source.NewSpoolError(s.metadata.Name, err)
	}
	w.blockSize = min(2*w.blockSize, maxBlockSize)
	return w.ctx.Err()
}
