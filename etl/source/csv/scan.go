package csv

import (
	"context"
	"io"

	"github.com/zeebo/xxh3"

	"dimly/etl/source"
	"dimly/etl/source/text"
)

// scanner is the serial part of a scan: it reads the file, hashes it and splits it into batches.
type scanner struct {
	table         *Table
	freeBuffers   chan []byte // of released batches
	hash          xxh3.Hasher
	bytesRead     int64
	footerFilter  *footerFilter
	dialectFilter *dialectFilter
}

// ReadBatches implements source.Source.
func (t *Table) ReadBatches(ctx context.Context, send func(*source.Batch)) (source.ScanResult, error) {
	s := &scanner{table: t, freeBuffers: make(chan []byte, 2*source.MaxPendingBatchCount)}
	rows, err := s.openRows()
	if err != nil {
		return source.ScanResult{}, text.WrapReadError(t.Name, err, 0)
	}
	w, delimiter, position := readBuffer{reader: rows}, []byte(string(t.Delimiter)), t.bodyStart
	lineCount := position.FirstLine - 1
	// A batch is sent only when the next row is found, since Batch.IsLast depends on it.
	var pending *source.Batch
	var pendingText *batchDecoder
	for ctx.Err() == nil {
		records, err := w.readRecords(delimiter, int(min(int64(t.batchSize), max(t.Size, 4<<10)*4)))
		if err != nil || len(records) == 0 {
			if pending != nil {
				pending.IsLast, pending.BytesRead = err == nil, s.bytesRead
				send(pending)
			}
			if err != nil {
				return source.ScanResult{}, text.WrapReadError(t.Name, err, position.FirstLine)
			}
			return source.ScanResult{Checksum: source.FormatChecksum(&s.hash), LineCount: lineCount}, t.recordSkippedBody(s.dialectFilter.skippedComments, s.footerFilter.skippedLines)
		}
		if t.decodedCopy != nil {
			if _, err := t.decodedCopy.WriteAt(records, position.Offset); err != nil {
				return source.ScanResult{}, source.NewSpoolError(t.Name, err)
			}
		}
		position.Size = len(records)
		next := &batchDecoder{table: t, text: records, firstLine: position.FirstLine, freeBuffers: s.freeBuffers}
		if pending != nil && len(records) < t.batchSize/8 && pending.Position.Offset+int64(pending.Position.Size) == position.Offset {
			// A short tail joins the previous batch, so that a footer is not split.
			pendingText.text = append(pendingText.text, records...)
			pending.Position.Size += len(records)
		} else if !next.isBlank() {
			next.text = s.copyRecords(records)
			if pending != nil {
				send(pending)
			}
			pending, pendingText = &source.Batch{Decoder: next, Position: position, BytesRead: s.bytesRead}, next
		}
		position.Offset += int64(len(records))
		position.FirstLine += countLines(records)
		lineCount = position.FirstLine
		if records[len(records)-1] == '\n' {
			lineCount--
		}
	}
	return source.ScanResult{}, ctx.Err()
}

// Write receives the file's raw bytes as they are read.
func (s *scanner) Write(raw []byte) (int, error) {
	s.bytesRead += int64(len(raw))
	return s.hash.Write(raw)
}

// copyRecords copies records out of the read buffer, into a released buffer if there is one.
func (s *scanner) copyRecords(records []byte) []byte {
	select {
	case buffer := <-s.freeBuffers:
		return append(buffer[:0], records...)
	default:
		return append([]byte(nil), records...)
	}
}

// openRows returns the text from the first row on, as standard CSV without comments or footer.
func (s *scanner) openRows() (io.Reader, error) {
	t := s.table
	rows, _, err := text.NewReader(io.TeeReader(t.NewReader(), s), t.File, t.settings)
	if err != nil {
		return nil, err
	}
	rows, s.footerFilter = t.skipFooter(rows)
	_, err = io.CopyN(io.Discard, rows, t.bodyStart.Offset)
	s.dialectFilter = &dialectFilter{table: t, dialect: newDialect(t.settings, t.Delimiter), lineNumber: t.bodyStart.FirstLine}
	if !s.dialectFilter.dialect.isStandard() {
		rows = &filterReader{input: readBuffer{reader: rows}, filter: s.dialectFilter.filterText}
	}
	return rows, err
}
