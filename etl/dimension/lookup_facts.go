package dimension

import (
	"context"
	"errors"
	"strings"

	"dimly/etl/asof"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/source"
	"dimly/etl/value"
)

// factLookup is the state of one fact file's lookup.
type factLookup struct {
	request    LookupRequest
	table      *source.Table
	parsers    *source.ParserSet
	rule       scd.Rule
	keyColumns []job.Column
	aliases    job.AliasMap
	index      *asof.Index
	sink       LookupSink
	header     []string // nil once sent to the sink

	columns        []factColumn // the keys, then any date
	lastLineNumber int          // of the rows sent to the sink
	result         LookupResult
}

type factColumn struct {
	index int
	*source.ColumnParser
}

// factBatch is a batch of facts with their lookup results.
type factBatch struct {
	cells          []string
	results        []value.Value
	rowCount       int
	lastLineNumber int
	byteOffset     int64
}

func (f *factLookup) bindColumns() error {
	columns := f.keyColumns
	if date := f.request.DateColumn; date != "" {
		columns = append(columns[:len(columns):len(columns)], job.Column{SourceNames: []string{date}, Type: value.Timestamp})
	}
	f.columns = nil
	for _, c := range columns {
		index, err := source.FindColumn(f.table.Header, c.SourceNames...)
		if err != nil {
			return err
		}
		if index < 0 {
			hint := "Name the file's date column with --date."
			if c.Name != "" {
				hint = "Name the file's column with --key " + c.Name + "=COLUMN."
			}
			return fault.New(fault.Refused, "the file has no column %s", fault.Quote(c.SourceNames[0])).WithLocation(f.table.Name, f.table.HeaderLine).
				WithDetails("its columns are: "+fault.FormatNames(f.table.Header)).WithHint("%s", hint)
		}
		reader, err := f.parsers.GetParser(index, c.Type)
		if err != nil {
			return err
		}
		f.columns = append(f.columns, factColumn{index, reader})
	}
	return nil
}

// sendHeader sends the header once. It is deferred until the first rows, so that a refused file prints nothing.
func (f *factLookup) sendHeader() error {
	header := f.header
	f.header = nil
	if header == nil {
		return nil
	}
	return f.sink.ReceiveHeader(header)
}

func (f *factLookup) scanRows(ctx context.Context) error {
	freeBatches := make(chan *factBatch, 64)
	newWorker := func() func(*source.Batch) (*factBatch, error) {
		return (&factWorker{factLookup: f, skipThroughLine: f.lastLineNumber, freeBatches: freeBatches,
			timeBucketsByCell: map[string]value.Time{}}).processBatch
	}
	_, err := source.Scan(ctx, f.table, newWorker, func(b *factBatch) error {
		if err := f.sendHeader(); err != nil {
			return err
		}
		cellCount, resultWidth := len(f.table.Header), 1+len(f.request.AddedColumns)
		for i := range b.rowCount {
			if b.results[i*resultWidth].Int() == 0 {
				f.result.MissCount++
			}
			if err := f.sink.ReceiveRow(b.cells[i*cellCount:][:cellCount], b.results[i*resultWidth:][:resultWidth]); err != nil {
				return err
			}
		}
		f.result.RowCount, f.lastLineNumber = f.result.RowCount+b.rowCount, max(f.lastLineNumber, b.lastLineNumber)
		if f.request.OnProgress != nil {
			f.request.OnProgress(report.Progress{Stage: "Looking up", DoneCount: b.byteOffset, TotalCount: f.table.Size, RowCount: f.result.RowCount})
		}
		select {
		case freeBatches <- b:
		default:
		}
		return nil
	})
	return err
}

type factWorker struct {
	*factLookup
	skipThroughLine   int
	freeBatches       chan *factBatch
	key               []byte
	timeBucketsByCell map[string]value.Time
	queries           []asof.Query
}

func (w *factWorker) processBatch(in *source.Batch) (*factBatch, error) {
	var out *factBatch
	select {
	case out = <-w.freeBatches:
	default:
		out = &factBatch{}
	}
	*out = factBatch{cells: out.cells[:0], results: out.results[:0], byteOffset: in.BytesRead}
	w.key, w.queries = w.key[:0], w.queries[:0]
	for row := range in.Rows() {
		if row.Line <= w.skipThroughLine {
			continue
		}
		if row.Err != nil {
			return nil, row.Err
		}
		query, err := w.buildQuery(row)
		if err != nil {
			return nil, err
		}
		w.queries = append(w.queries, query)
		out.cells, out.lastLineNumber = append(out.cells, row.Cells...), row.Line
	}
	var err error
	out.rowCount = len(w.queries)
	out.results, err = w.index.ResolveQueries(out.results, w.queries)
	return out, err
}

// buildQuery returns the query for a fact. A key that does not parse as its column's type, or an empty date, matches nothing.
func (w *factWorker) buildQuery(row source.Row) (q asof.Query, err error) {
	start, hasKey := len(w.key), false
	for _, c := range w.columns[:len(w.keyColumns)] {
		v, err := c.Parse(row.Cells[c.index])
		if errors.Is(err, source.ErrFormatUnknown) {
			return q, err
		}
		if err != nil || value.IsRounded(row.Cells[c.index], v.Kind() != value.KindText) {
			v = value.Blob(row.Cells[c.index])
		}
		w.key, hasKey = v.Append(w.key), hasKey || !v.IsNull()
	}
	w.key, q.Time = asof.ResolveAlias(w.key, start, w.aliases), scd.OpenEnd
	if hasKey && w.request.DateColumn != "" {
		if q.Time, err = w.parseRowTimeBucket(row); err != nil {
			return q, err
		}
	}
	if hasKey && q.Time != "" {
		q.Key = w.key[start:]
	}
	return q, nil
}

func (w *factWorker) parseRowTimeBucket(row source.Row) (value.Time, error) {
	c := w.columns[len(w.keyColumns)]
	cell := row.Cells[c.index]
	if timeBucket, ok := w.timeBucketsByCell[cell]; ok || cell == "" {
		return timeBucket, nil
	}
	t, err := c.ParseTime(cell)
	if err != nil {
		return "", fault.New(fault.Refused, "%w", err).WithLocation(w.table.Name, row.Line).WithColumn(w.table.Header[c.index]).
			WithHint("Fix the date, or empty it to get the technical key 0.")
	}
	const maxCachedTimeCount = 1 << 14
	timeBucket := w.rule.TruncateTime(w.rule.EncodeSortTime(t))
	if len(w.timeBucketsByCell) < maxCachedTimeCount {
		w.timeBucketsByCell[strings.Clone(cell)] = timeBucket
	}
	return timeBucket, nil
}
