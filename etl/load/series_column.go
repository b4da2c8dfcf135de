package load

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/source/registry"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// maxLoadTimeCount is the limit on the distinct values of a date column: over 27 years of daily snapshots.
const maxLoadTimeCount = 10_000

// splitByColumn returns a copy of r for each time in the named column of the sources at locations.
func splitByColumn(ctx context.Context, r Request, locations []string, column string) (*Series, error) {
	options := transform.BuildSourceOptions(r.Job)
	options.ExpectedColumns = append(options.ExpectedColumns, column)
	options.Stdin = r.Stdin
	series := &Series{}
	inputsByTime := map[string][]ingest.Input{}
	for _, location := range locations {
		s := &columnSplitter{job: r.Job, column: column}
		err := s.splitSource(ctx, location, options)
		if s.partitions != nil {
			series.closers = append(series.closers, s.partitions.Close)
		}
		if err != nil {
			return nil, errors.Join(err, series.Close())
		}
		for i, at := range s.listTimes() {
			skipped := s.skippedLines
			if i > 0 {
				skipped = nil // they are reported once
			}
			openRows := func(ctx context.Context) (source.Source, error) { return s.partitions.Open(ctx, at, skipped) }
			inputsByTime[at] = append(inputsByTime[at], ingest.Input{Location: location, OpenRows: openRows, Formats: s.formats})
		}
	}
	for at, inputs := range inputsByTime {
		r.LoadTime, r.inputs, r.SkipsLoadedSources = at, inputs, true
		series.Requests = append(series.Requests, r)
	}
	slices.SortFunc(series.Requests, compareRequestTimes)
	return series, nil
}

func compareRequestTimes(a, b Request) int {
	// A load reports a time that is invalid.
	timeA, _ := schema.ParseUserTime(cmp.Or(a.LoadTime, schema.NowKeyword))
	timeB, _ := schema.ParseUserTime(cmp.Or(b.LoadTime, schema.NowKeyword))
	return timeA.Compare(timeB)
}

// columnSplitter partitions one source by the time in a column.
type columnSplitter struct {
	job    *job.Job
	column string

	table        *source.Table
	columnIndex  int
	parser       *source.ColumnParser
	timesByCell  map[string]string
	lastTime     string
	undatedRows  []source.Row // bad rows without a time, which join the next row that has one
	partitions   *buffered.Partitions
	skippedLines []source.SkippedLines
	formats      source.Formats // those that the whole source proves
}

func (s *columnSplitter) listTimes() []string {
	return slices.Compact(slices.Sorted(maps.Values(s.timesByCell)))
}

func (s *columnSplitter) splitSource(ctx context.Context, location string, options source.Options) (err error) {
	if s.table, err = registry.Open(ctx, location, options); err != nil {
		return err
	}
	defer s.table.Close()
	if s.columnIndex, err = source.FindColumn(s.table.Header, s.column); err != nil {
		return err
	}
	if s.columnIndex < 0 {
		return fault.New(fault.Refused, "there is no column %s to take the loads' times from", fault.Quote(s.column)).
			WithLocation(s.table.Name, s.table.HeaderLine).WithHint("It has %s.", fault.FormatNames(s.table.Header))
	}
	if err := s.inferFormats(ctx, options.ExpectedColumns); err != nil {
		return err
	}
	parsers := source.NewParserSet(s.table)
	err = s.scanRows(ctx, parsers)
	if errors.Is(err, source.ErrFormatUnknown) {
		_ = s.partitions.Close()
		if err = source.InferFormats(ctx, parsers); err == nil {
			err = s.scanRows(ctx, parsers)
		}
	}
	if err == nil && s.lastTime == "" {
		err = fault.New(fault.Refused, "no row has a time, so there is nothing to load").WithLocation(s.table.Name, 0).WithColumn(s.column)
	}
	s.skippedLines = s.table.ListSkippedLines()
	return err
}

// inferFormats sets formats, so that the rows of one time are read as they would be among the others.
func (s *columnSplitter) inferFormats(ctx context.Context, expectedColumns []string) error {
	columns := transform.ListMappedColumns(s.job)
	if len(s.job.Steps) > 0 { // a step may parse any column that it reads
		for _, name := range expectedColumns {
			columns = append(columns, job.Column{Name: name, Type: value.Decimal}, job.Column{Name: name, Type: value.Timestamp})
		}
	}
	parsers := source.NewParserSet(s.table)
	for _, column := range columns {
		// Each load reports a column that is missing or ambiguous.
		if index, _ := source.FindColumn(s.table.Header, column.ListSourceNames()...); index >= 0 {
			_, _ = parsers.GetParser(index, cmp.Or(column.Type, value.Text))
		}
	}
	_ = source.InferFormats(ctx, parsers) // likewise for an ambiguous format; scanRows meets any other error again
	s.formats = s.table.PriorFormats
	return ctx.Err()
}

func (s *columnSplitter) scanRows(ctx context.Context, parsers *source.ParserSet) (err error) {
	s.partitions, s.timesByCell, s.lastTime, s.undatedRows = buffered.NewPartitions(s.table.Metadata), map[string]string{}, "", nil
	if s.parser, err = parsers.GetParser(s.columnIndex, value.Timestamp); err != nil {
		return err
	}
	_, err = source.ScanInOrder(ctx, s.table, func(b *source.Batch) error {
		b.EnableZeroCopy()
		for row := range b.Rows() {
			if err := s.addRow(row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.partitions.Flush()
}

func (s *columnSplitter) addRow(row source.Row) error {
	at, err := s.parseRowTime(row)
	if problem, ok := errors.AsType[*fault.Error](err); ok && problem.Line > 0 {
		// The row belongs to no load. In a snapshot, skipping it might close a member that the file holds.
		if s.job.BadRowPolicy != job.SkipBadRows || s.job.MissingKeyPolicy == job.CloseMissingKeys {
			return problem
		}
		row.Err, at, err = problem, s.lastTime, nil
	}
	if err != nil {
		return err
	}
	if at == "" {
		s.undatedRows = append(s.undatedRows, source.Row{Line: row.Line, Cells: cloneCells(row.Cells), Err: row.Err})
		return nil
	}
	s.lastTime = at
	for _, undated := range s.undatedRows {
		if err := s.partitions.AddRow(at, undated); err != nil {
			return err
		}
	}
	s.undatedRows = nil
	return s.partitions.AddRow(at, row)
}

func cloneCells(cells []string) []string {
	clones := make([]string, len(cells))
	for i, cell := range cells {
		clones[i] = strings.Clone(cell)
	}
	return clones
}

// parseRowTime returns row's time as Request.LoadTime. An error with a line number concerns that row alone.
func (s *columnSplitter) parseRowTime(row source.Row) (string, error) {
	if !row.IsAligned() {
		return "", row.Err
	}
	cell := row.Cells[s.columnIndex]
	if at, ok := s.timesByCell[cell]; ok {
		return at, nil
	}
	t, err := s.parser.ParseTime(cell)
	if cell == "" {
		err = errors.New("the load's time is empty")
	}
	switch {
	case errors.Is(err, source.ErrFormatUnknown):
		return "", err
	case err != nil:
		return "", fault.New(fault.Refused, "%w", err).WithLocation(s.table.Name, row.Line).WithColumn(s.table.Header[s.columnIndex]).
			WithDetails(s.table.QuoteRow(row.Cells)).WithHint("Nothing was loaded. Fix or remove the row. If it ends every file, set footer_rows under source.")
	case len(s.timesByCell) == maxLoadTimeCount:
		return "", fault.New(fault.Refused, "the column has more than %s, which is the limit", fault.FormatCount(maxLoadTimeCount, "distinct time")).
			WithLocation(s.table.Name, 0).WithColumn(s.column).WithHint("If each row has its own time, set effective_date in the job instead.")
	}
	at := string(value.NewTime(t))
	if _, offset := t.Zone(); offset != 0 && s.job.IntervalStyle == job.DailyIntervals {
		at = t.Format(time.RFC3339Nano) // the day is the one in the cell's zone
	}
	s.timesByCell[strings.Clone(cell)] = at
	return at, nil
}
