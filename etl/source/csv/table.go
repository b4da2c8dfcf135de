// Package csv reads the table in a file of delimited text, in any dialect and encoding.
package csv

import (
	"io"
	"os"
	"sync/atomic"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/source/text"
)

// Table is an open file whose header has been found. It implements source.Source and its optional interfaces.
type Table struct {
	*source.File
	*layout.Layout

	settings             job.Source
	decodedCopy          *os.File // see EnablePaging
	encoding             text.Encoding
	suggestsDecimalComma bool
	bodyStart            source.BatchPosition // where the rows start
	batchSize            int

	skippedHeadLines []source.SkippedLines
	skippedBodyLines atomic.Pointer[[]source.SkippedLines]
}

var _ interface {
	source.Pager
	source.FooterDetector
	layout.SettingsDetector
} = (*Table)(nil)

// Open finds the header in the first lines of file, preferring a line that has expectedColumns.
func Open(file *source.File, settings job.Source, expectedColumns []string) (*Table, error) {
	t := &Table{File: file, settings: settings, batchSize: 256 << 10}
	return t, t.findHeader(expectedColumns)
}

// Describe implements source.Source.
func (t *Table) Describe() source.Metadata {
	return source.Metadata{Name: t.Name, Header: t.Header, HeaderLine: t.HeaderRecord.Line, Size: t.Size, Delimiter: t.Delimiter, SuggestsDecimalComma: t.suggestsDecimalComma}
}

// EnablePaging makes batches small. If the file can only be decoded from its start, scans then write the
// decoded text to a temporary file.
func (t *Table) EnablePaging() (err error) {
	t.batchSize = 32 << 10
	if !t.encoding.IsGzip && !t.encoding.IsTranscoded && t.settings.FooterRowCount == 0 && newDialect(t.settings, t.Delimiter).isStandard() {
		return nil
	}
	t.decodedCopy, err = os.CreateTemp("", "dimly-*.csv")
	if err != nil {
		return source.NewSpoolError(t.Name, err)
	}
	_ = os.Remove(t.decodedCopy.Name()) // where an open file can be unlinked, not even SIGKILL leaves it behind
	return nil
}

// ReadBatchAt implements source.Pager.
func (t *Table) ReadBatchAt(position source.BatchPosition) (*source.Batch, error) {
	if err := t.CheckUnchanged(); err != nil {
		return nil, err
	}
	w := readBuffer{reader: io.NewSectionReader(t.NewReader(), position.Offset+int64(t.encoding.BOMSize), int64(position.Size))}
	if t.decodedCopy != nil {
		w.reader = io.NewSectionReader(t.decodedCopy, position.Offset, int64(position.Size))
	}
	records, err := w.readRecords([]byte(string(t.Delimiter)), position.Size)
	if err != nil {
		return nil, text.WrapReadError(t.Name, err, position.FirstLine)
	}
	decoder := &batchDecoder{table: t, text: records, firstLine: position.FirstLine}
	return &source.Batch{Decoder: decoder, Position: position}, decoder.Validate()
}

// Close closes the file and removes its decoded copy.
func (t *Table) Close() error {
	if t.decodedCopy != nil {
		_ = t.decodedCopy.Close()
		_ = os.Remove(t.decodedCopy.Name())
	}
	return t.File.Close()
}
