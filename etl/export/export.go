// Package export writes rows as CSV or JSON.
package export

import (
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// Format is an output encoding.
type Format uint8

// The formats.
const (
	CSV      Format = iota // text that a spreadsheet would evaluate as a formula is escaped with a leading apostrophe
	ExactCSV               // no formula escaping
	JSON                   // an array of objects, one per line
)

// DetectFormat returns the format for the extension of path: JSON for .json, else CSV.
func DetectFormat(path string) Format {
	if strings.EqualFold(filepath.Ext(path), ".json") {
		return JSON
	}
	return CSV
}

const flushThreshold = 64 << 10

// Writer streams rows in constant memory.
type Writer struct {
	out          io.Writer
	format       Format
	buffer       []byte
	jsonKeys     []string // JSON: each column's name, quoted and followed by a colon
	rowCount     int
	escapedCount int
}

// NewWriter returns a Writer for the columns in header. The output is incomplete until Close.
func NewWriter(out io.Writer, format Format, header []string) *Writer {
	w := &Writer{out: out, format: format}
	if format == JSON {
		w.jsonKeys = buildJSONKeys(header)
		w.buffer = append(w.buffer, '[')
	} else {
		w.appendCSV(AppendTexts(nil, header))
	}
	return w
}

// WriteRow writes one row, which has a value for each column.
func (w *Writer) WriteRow(row []value.Value) error {
	if w.format == JSON {
		w.appendJSON(row)
	} else {
		w.appendCSV(row)
	}
	w.rowCount++
	if len(w.buffer) < flushThreshold {
		return nil
	}
	return w.flush()
}

// Close terminates the output and flushes the buffer. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.format == JSON {
		if w.rowCount > 0 {
			w.buffer = append(w.buffer, '\n')
		}
		w.buffer = append(w.buffer, "]\n"...)
	}
	return w.flush()
}

// RowCount returns the number of rows written.
func (w *Writer) RowCount() int { return w.rowCount }

// FormatEscapeNote returns a message with the number of escaped formula cells, or "" if there are none.
func (w *Writer) FormatEscapeNote() string {
	if w.escapedCount == 0 {
		return ""
	}
	return "Put an apostrophe before " + fault.FormatCount(w.escapedCount, "cell") + " that a spreadsheet would run as a formula."
}

func (w *Writer) flush() error {
	_, err := w.out.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// AppendTexts appends a file's cells to row as text. An empty cell is NULL.
func AppendTexts(row []value.Value, cells []string) []value.Value {
	for _, cell := range cells {
		if cell == "" {
			row = append(row, value.Value{})
		} else {
			row = append(row, value.Str(cell))
		}
	}
	return row
}

func appendNumber(buf []byte, v value.Value) []byte {
	if v.Kind() == value.KindInt {
		return strconv.AppendInt(buf, v.Int(), 10)
	}
	return append(buf, v.String()...)
}

// PrependColumns returns names followed by header. It prefixes underscores to a name that header also has.
func PrependColumns(names, header []string) []string {
	names = slices.Clone(names)
	for i := range names {
		for slices.ContainsFunc(header, func(name string) bool { return strings.EqualFold(name, names[i]) }) {
			names[i] = "_" + names[i]
		}
	}
	return append(names, header...)
}

// LookupSink joins each fact's cells and its looked-up values into one row, for any row writer.
type LookupSink struct {
	WriteHeader func(names []string)
	WriteRow    func(row []value.Value) error // must not retain row

	row []value.Value
}

// ReceiveHeader passes the column names to WriteHeader.
func (s *LookupSink) ReceiveHeader(names []string) error {
	s.WriteHeader(names)
	return nil
}

// ReceiveRow passes cells, followed by found, to WriteRow.
func (s *LookupSink) ReceiveRow(cells []string, found []value.Value) error {
	s.row = append(AppendTexts(s.row[:0], cells), found...)
	return s.WriteRow(s.row)
}
