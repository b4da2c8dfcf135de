// Package source defines what every kind of input provides, and implements what they all share: the
// parallel scan, column matching and format inference. Each kind has a subpackage, which registry selects.
package source

import (
	"context"
	"io"
	"iter"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// Source is an open input that holds one table. Callers use it through a Table.
type Source interface {
	Describe() Metadata
	// ReadBatches passes every batch to send, in order. It runs on one goroutine, so it should leave parsing
	// to each batch's Decoder. Every call must give the same batches, since a load may scan several times.
	ReadBatches(ctx context.Context, send func(*Batch)) (ScanResult, error)
	// ComputeChecksum returns the ScanResult.Checksum that ReadBatches would, without parsing.
	ComputeChecksum(ctx context.Context) (string, error)
	// CheckUnchanged fails if the input was modified since it was opened.
	CheckUnchanged() error
	// ListSkippedLines returns the input that is neither the header nor a row. It is complete after a full scan.
	ListSkippedLines() []SkippedLines
	// QuoteRow formats cells as a detail line of an error.
	QuoteRow(cells []string) string
	Close() error
}

// Options holds the parameters for opening a source.
type Options struct {
	Settings job.Source // its Path is ignored
	Stdin    io.Reader  // nil if it is unavailable, or has been consumed

	// ExpectedColumns holds the names that the caller will look for, or nil for any. They tell a header from a title, and a
	// table from other sheets. Only an error in one of these columns makes a bad row.
	ExpectedColumns []string
	// KeyColumns holds the columns that the job's keys are read from. It is nil without a job, or if a step adds one of them.
	KeyColumns []string
	// ListsAllColumns makes a source without a header search all its records for columns. By default it searches the first
	// ones, and goes on only until it has found ExpectedColumns. It also makes Parquet decode the columns that are not expected.
	ListsAllColumns bool
	// RequiresOneMatch refuses a pattern whose latest date has several files. By default the last of them is opened.
	RequiresOneMatch bool

	// HasPreviousLoad says that the job has loaded a source before. A change feed may then have no event of its table.
	HasPreviousLoad bool

	LoadTime, PreviousLoadTime value.Time // a query's ${at} and ${last_at}; if "", the current time and 1900-01-01
}

// Snapshot is a Source that keeps its rows, so that they can be read again after their origin has changed.
type Snapshot interface {
	Source
	// Retain returns another reference to the rows, which must be closed too.
	Retain() Snapshot
}

// Decoder parses one batch. It is used by one goroutine at a time.
type Decoder interface {
	// Validate runs on a worker before Rows. An error refuses the source.
	Validate() error
	// Rows may be called repeatedly. With zeroCopy, the cells may share the batch's memory.
	Rows(zeroCopy bool) iter.Seq[Row]
	// Err returns the error that stopped Rows early. It refuses the source.
	Err() error
	// Release allows the batch's memory to be reused.
	Release()
}

// Pager is a Source with random access to its batches, which the workbench's grid needs.
type Pager interface {
	// EnablePaging must precede the scan whose batches ReadBatchAt is to read again.
	EnablePaging() error
	ReadBatchAt(BatchPosition) (*Batch, error)
}

// FooterDetector is a Source that may end in totals or notes.
type FooterDetector interface {
	// FindFooter implements Batch.FindFooterLine, given the rows of the last batch.
	FindFooter(rows iter.Seq[Row], keys []int, allowsEmptyKey func(previous []string) bool) int
}

// QuerySuffix ends the Metadata.Name of a query.
const QuerySuffix = "[query]"

// Metadata is what is known about a source before it is scanned.
type Metadata struct {
	// Name, with Row.Line, locates a row in messages and in the journal. A sheet or a query follows its file or database in
	// brackets; see fault.GetLineUnit.
	Name   string
	Header []string // cleaned by value.NormalizeCell; a name may be empty
	// Types is nil for delimited text, and otherwise has each column's declared type, or "" if that is unknown. Outside a
	// Text column, numbers have a decimal point and no thousands separator. Integer includes numbers of no particular type.
	Types      []value.Type
	KeyColumns []string // the declared primary key, or nil
	IsQuery    bool     // its rows may differ each time that it is opened
	HeaderLine int      // without a header, the first row's line; 0 for records
	Size       int64    // in bytes, the total for progress; 0 if unknown
	// Settings holds the format, sheet or table that was detected, and that a job must record to read the same rows.
	Settings job.Source

	// Evidence for the decimal mark of columns without a declared type.
	Delimiter            rune // 0 unless the source is delimited text
	SuggestsDecimalComma bool // from the delimiter or the first rows
}

// Row is a non-blank row of a source.
type Row struct {
	Line  int          // the line, row or record number, from 1; it increases through the source
	Cells []string     // cleaned, and one per column if the row IsAligned. The slice is valid until the next row
	Err   *fault.Error // why this is a bad row
}

// IsAligned reports whether each cell is in its column: the row has no error, or one that is limited to a cell.
func (r Row) IsAligned() bool { return r.Err == nil || r.Err.Column != "" }

// BatchPosition is the position of a batch in its source. Only the source interprets it.
type BatchPosition struct {
	Offset    int64
	Size      int
	FirstLine int
}

// ScanResult describes a source that was read to its end.
type ScanResult struct {
	Checksum  string // for a file, the xxh3-128 of its bytes, in hex
	LineCount int
}

// SkippedLines counts the non-blank lines that were skipped for one reason.
type SkippedLines struct {
	Reason    string
	Count     int
	FirstLine int
	FirstText string
}

// Add counts a line, and keeps its number and text if it is the first.
func (s *SkippedLines) Add(line int, text []byte) {
	s.Count++
	if s.Count == 1 {
		s.FirstLine, s.FirstText = line, value.NormalizeCell(string(text))
	}
}
