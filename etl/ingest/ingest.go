// Package ingest turns a load's sources into observations: transformed, typed, encoded and deduplicated. It is independent of the store.
package ingest

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// ErrRestart means that Read had to infer number or date formats. Discard what the sink received; a second Read will not restart.
var ErrRestart = errors.New("the files must be read again")

// RowKind is the outcome of a row.
type RowKind uint8

// The kinds of row. The first two are observations, and the rest are dropped.
const (
	Present  RowKind = iota
	Deleted          // it matches delete_when
	Filtered         // a filter dropped it
	Merged           // a dedupe step dropped it in favour of another key
	Repeated         // it is identical to an earlier row, or dedupe kept another row of its key
	Rejected
)

// Row is an encoded row.
type Row struct {
	Line          int          // counted through all the load's files
	TechnicalKey  int64        // the technical key from Options.MatchStoredRows, which fits 32 bits, or 0
	Hash          xxh3.Uint128 // of EncodedValues
	EncodedValues string       // the key and fields as value.Append encodes them, then SortTime if it is set
	SortTime      value.Time   // a dated row's sort time
	Err           *fault.Error // why it was dropped
	Kind          RowKind

	keyHash  xxh3.Uint128
	rowID    uint64 // from transform.File.GetRowID: the row's own or, if it is Merged, its survivor's
	keySize  int32  // 0 if the key could not be parsed
	isFooter bool
}

// Key returns the encoded natural key, or "" if it could not be parsed.
func (r *Row) Key() string { return r.EncodedValues[:r.keySize] }

// Options holds the job and the store's parameters for one Read.
type Options struct {
	Job            *job.Job
	LoadDate       value.Time
	EncodeSortTime func(time.Time) value.Time // as scd.Rule.EncodeSortTime
	HashSeed       uint64                     // of Row.Hash

	PriorFormats source.Formats // from earlier loads; they resolve an ambiguous column

	// MatchStoredRows sets TechnicalKey in the rows that the store already holds. It runs on many goroutines, and
	// may be nil. Unless KeepsUnchanged is set, such an undated row is only counted, in Summary.UnchangedCount.
	MatchStoredRows func([]Row)
	KeepsUnchanged  bool
	// MatchedKeys collects the technical keys of the undated matched rows, and the sink adds those of other rows' keys to FetchedKeys. A key in
	// both occurs twice in the files. Both are required with MatchStoredRows.
	MatchedKeys, FetchedKeys *journal.SKSet

	// OnBind receives, before any row, the number of files that lack each of the job's fields. Their rows have
	// scd.NewUnstatedValue there. It may be nil.
	OnBind         func(unstatedFileCounts []int, fileCount int)
	SampleRowCount int // unless it is 0, Read stops after the batch that reaches this many rows

	OnProgress func(done, total int64, rows int)
}

// Sink receives a load's rows, on the goroutine that called Read.
type Sink interface {
	// Observe receives all observations of one key, in time order. It returns ErrRepeatedKey for a key that it has already
	// received, which is possible only if one of the two rows was matched.
	Observe(rows []Row) error
	Drop(row *Row) error
	// Flush completes the work that Observe has deferred.
	Flush() error

	// These are called last, once for each key that Observe did not receive other than in a matched row.
	RetainKey(key string) error     // only skipped rows have the key
	DropMergedKey(key string) error // dedupe dropped the key in favour of another
}

// Summary is the result of Read, other than the rows.
type Summary struct {
	Files          []journal.SourceFile
	LookupChecksum string   // the checksum of the lookup steps' files
	IgnoredColumns []string // the columns that the job does not use
	Notes          []string
	Formats        source.Formats // those that this load confirmed
	Refusal        *fault.Error   // set if bad rows prevent the load
	RowCount       int
	UnchangedCount int  // the number of matched rows that the sink did not receive
	IsSampled      bool // Options.SampleRowCount left rows unread
}

// Read passes every row to the sink. It must follow OpenAll.
func (f *Files) Read(ctx context.Context, o Options, sink Sink) (*Summary, error) {
	r := &scanState{Options: o, fileNames: f.ListNames(), totalSize: f.Size()}
	for _, in := range f.inputs {
		if in.table.PriorFormats == nil { // after a restart it has the other files' evidence too
			in.table.PriorFormats = source.Formats{}
			in.table.PriorFormats.Merge("", o.PriorFormats)
			in.table.PriorFormats.Merge("", in.Formats)
		}
		r.tables, r.parsers = append(r.tables, in.table), append(r.parsers, in.parsers)
	}
	summary, err := r.runReadPass(ctx, sink)
	if !errors.Is(err, source.ErrFormatUnknown) {
		return summary, err
	}
	if err := source.InferFormats(ctx, r.parsers...); err != nil {
		return nil, err
	}
	return nil, ErrRestart
}

func (r *scanState) runReadPass(ctx context.Context, sink Sink) (*Summary, error) {
	o := &r.Options
	steps, err := transform.StartPipeline(ctx, o.Job, r.tables, o.LoadDate)
	if err != nil {
		return nil, err
	}
	for i, t := range r.tables {
		b, err := bindJob(t, steps.File(i), r.parsers[i], o)
		if err != nil {
			return nil, err
		}
		r.bindings = append(r.bindings, b)
	}
	if o.OnBind != nil {
		o.OnBind(countUnstatedFiles(o.Job, r.bindings), len(r.bindings))
	}
	s := &keyDeduplicator{job: o.Job, sink: sink, locateLine: r.locateLine, matchedKeys: o.MatchedKeys, fetchedKeys: o.FetchedKeys}
	defer s.close()
	err = r.scanFiles(ctx, s.addBatch)
	if err == nil {
		err = s.emitDeferredEvents(ctx)
	}
	if errors.Is(err, ErrRepeatedKey) {
		return nil, r.diagnoseConflicts(ctx)
	}
	if err != nil {
		return nil, err
	}
	formats := steps.CollectFormats()
	var notes []string
	for i, t := range r.tables {
		r.parsers[i].CollectFormats(formats)
		notes = append(notes, t.DescribeSkippedLines()...)
	}
	return &Summary{
		Files: r.scannedFiles, LookupChecksum: steps.Checksum(), IgnoredColumns: listIgnoredColumns(r.bindings),
		Notes: slices.Concat(notes, steps.ListNotes(), describeUnnamedColumns(r.bindings), describeUnstatedFields(r.bindings)), Formats: formats,
		Refusal: s.badRows.buildError(o.Job), RowCount: r.rowCount, UnchangedCount: s.unchangedCount, IsSampled: r.isSampled,
	}, nil
}

type scanState struct {
	Options
	tables       []*source.Table
	parsers      []*source.ParserSet
	fileNames    []string
	totalSize    int64
	bindings     []*jobBinding
	scannedFiles []journal.SourceFile
	rowCount     int
	isSampled    bool
}

var errSampleComplete = errors.New("the sample is complete")

// scanFiles calls visit for the batches of every file, in order. A batch is valid until visit returns.
func (r *scanState) scanFiles(ctx context.Context, visit func(*encodedBatch) error) error {
	r.scannedFiles, r.rowCount = nil, 0
	var bytes int64
	lines, freeBatches := 0, make(chan *encodedBatch, 64)
	for i, b := range r.bindings {
		newWorker := func() func(*source.Batch) (*encodedBatch, error) { return b.newWorker(lines, freeBatches).encodeBatch }
		sum, err := source.Scan(ctx, b.table, newWorker, func(next *encodedBatch) error {
			if next.lastLine > math.MaxInt32 {
				return fault.New(fault.Refused, "one load can have at most %s", fault.FormatCount(math.MaxInt32, "line")).WithLocation(b.table.Name, 0)
			}
			if r.SampleRowCount > 0 && r.rowCount >= r.SampleRowCount && len(next.rows) > 0 {
				return errSampleComplete
			}
			r.rowCount += len(next.rows) + len(next.unchangedRows)
			if r.OnProgress != nil {
				r.OnProgress(bytes+next.bytesRead, r.totalSize, r.rowCount)
			}
			err := visit(next)
			select {
			case freeBatches <- next:
			default:
			}
			return err
		})
		if r.isSampled = errors.Is(err, errSampleComplete); r.isSampled {
			r.scannedFiles = append(r.scannedFiles, journal.SourceFile{Name: r.fileNames[i], LineCount: math.MaxInt32 - lines})
			return nil
		}
		if err != nil {
			return err
		}
		file := journal.SourceFile{Name: r.fileNames[i], Checksum: sum.Checksum, LineCount: sum.LineCount}
		if b.table.Settings.IsChangeFeed() {
			file.FeedTable = b.table.Settings.Table
		}
		r.scannedFiles = append(r.scannedFiles, file)
		bytes, lines = bytes+b.table.Size, lines+sum.LineCount
	}
	return nil
}

// locateLine converts a Row.Line to a file name and a line in that file.
func (r *scanState) locateLine(line int) (string, int) {
	i := 0
	for ; i < len(r.scannedFiles) && line > r.scannedFiles[i].LineCount; i++ {
		line -= r.scannedFiles[i].LineCount
	}
	return r.tables[min(i, len(r.tables)-1)].Name, line
}
