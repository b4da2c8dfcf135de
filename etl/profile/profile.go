// Package profile computes the column statistics of a file, proposes a job from them, and pages through its rows.
package profile

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/source/registry"
	"dimly/etl/value"
)

// ColumnProfile holds a column's statistics and inferred type.
type ColumnProfile struct {
	Name             string
	Type             value.Type // the narrowest type that represents every value losslessly
	BlankCount       int
	DistinctCount    int          // excludes blank cells
	IsEstimated      bool         // DistinctCount is sampled, and accurate to a few percent
	Samples          []string     // the first few distinct values
	Format           value.Format // zero for canonical numbers and ISO dates
	AmbiguityReason  string       // the reason that a column of apparent numbers or dates is typed as text
	ResolvingSetting string       // the source setting that would resolve AmbiguityReason, if any

	hasAmbiguousDateOrder bool // the dates also parse with day and month swapped
	hasRoundedNumbers     bool // the column has numbers that a spreadsheet rounded
	role                  columnRole
}

// Profile holds a file's statistics, detected settings and proposed key.
type Profile struct {
	Columns           []ColumnProfile // in header order
	RowCount          int             // excludes ragged rows and a totals row
	RaggedRowCount    int             // rows whose cell count differs from the header's
	SourceName        string          // as messages name it; see fault.GetLineUnit
	IsPartial         bool            // only the first rows were read
	ReadOptions       job.Source      // the configured and detected settings
	Keys              []string        // the columns that best identify a row
	IsHeaderUncertain bool            // the header may be a row; see CheckHeader
	IsKeyUnique       bool            // Keys identifies every row
	SkippedLineNotes  []string        // a note for each kind of line that is neither the header nor a row

	jobSource job.Source // the source settings that a proposed job must record
}

func (p *Profile) listColumnNames() []string {
	names := make([]string, len(p.Columns))
	for i, c := range p.Columns {
		names[i] = c.Name
	}
	return names
}

// AnalyzeSource profiles the first maxRows rows of the file at path; 0 means all. It adds to opts the settings that
// the file needs, such as header_row: none or comment.
func AnalyzeSource(ctx context.Context, path string, opts job.Source, maxRows int) (*Profile, error) {
	return analyzeFile(ctx, path, opts, maxRows, true)
}

// AnalyzeAsConfigured is AnalyzeSource without the detection of additional settings.
func AnalyzeAsConfigured(ctx context.Context, path string, opts job.Source, maxRows int) (*Profile, error) {
	return analyzeFile(ctx, path, opts, maxRows, false)
}

func analyzeFile(ctx context.Context, path string, opts job.Source, maxRows int, detectsSettings bool) (*Profile, error) {
	table, err := registry.Open(ctx, path, source.Options{Settings: opts, ListsAllColumns: maxRows == 0})
	if err != nil {
		return nil, err
	}
	defer table.Close()
	if len(table.Header) > job.MaxColumnCount {
		// ProposeJob rejects such a file, so a small sample is sufficient.
		const maxWideFileRows = 100
		maxRows = min(cmp.Or(maxRows, maxWideFileRows), maxWideFileRows)
	}
	stats, isPartial, err := collectStats(ctx, table, opts, maxRows)
	if comment, ok := errors.AsType[*layout.CommentError](err); ok && detectsSettings && opts.CommentPrefix == "" {
		opts.CommentPrefix = comment.Prefix
		return analyzeFile(ctx, path, opts, maxRows, true)
	}
	if err != nil {
		return nil, err
	}
	if revised, found := stats.detectSetting(table, opts); found && detectsSettings {
		return analyzeFile(ctx, path, revised, maxRows, true)
	}
	p := &Profile{SourceName: table.Name, RowCount: stats.rowCount, RaggedRowCount: stats.shortRowCount + stats.otherRaggedRowCount, IsPartial: isPartial, jobSource: opts}
	p.jobSource.Path, p.SkippedLineNotes = path, table.DescribeSkippedLines()
	if file, hasLayout := table.Source.(layout.SettingsDetector); hasLayout {
		p.IsHeaderUncertain = file.IsHeaderUncertain()
	}
	detected := table.Settings
	p.jobSource.Table = cmp.Or(opts.Table, detected.Table)
	p.jobSource.Format, p.jobSource.Sheet = cmp.Or(opts.Format, detected.Format), cmp.Or(opts.Sheet, detected.Sheet)
	p.buildColumns(stats, table.Delimiter)
	if err := p.findKeys(ctx, table, maxRows, stats.distinctRows.estimateCount()); err != nil {
		return nil, err
	}
	p.ReadOptions = p.jobSource
	if table.Delimiter != 0 {
		p.ReadOptions.Delimiter = string(table.Delimiter)
	}
	if !opts.IsHeaderless {
		p.ReadOptions.HeaderRow = table.HeaderLine
	}
	return p, nil
}

// SampleColumns profiles the first maxRows rows of an open table. It detects neither settings nor keys.
func SampleColumns(ctx context.Context, table *source.Table, opts job.Source, maxRows int) (columns []ColumnProfile, rowCount int, err error) {
	stats, _, err := collectStats(ctx, table, opts, maxRows)
	if err != nil {
		return nil, 0, err
	}
	return stats.buildProfiles(opts.GetFormat()), stats.rowCount, nil
}

// buildColumns sets p.Columns. If the columns with a non-canonical format agree on it, that format is
// recorded in p.jobSource and resolves the ambiguous columns.
func (p *Profile) buildColumns(stats *fileStats, delimiter rune) {
	p.Columns = stats.buildProfiles(p.jobSource.GetFormat())
	for _, setting := range []func(*value.Format) *string{
		func(s *value.Format) *string { return &s.DecimalMark },
		func(s *value.Format) *string { return &s.DateFormat },
	} {
		declared := p.jobSource.GetFormat()
		for _, c := range p.Columns {
			if *setting(&declared) == "" && !c.hasAmbiguousDateOrder {
				*setting(&declared) = *setting(&c.Format)
			}
		}
		// In a comma-delimited file "1,2" may be a list, which is insufficient evidence to parse 1.234 as 1234.
		if delimiter == ',' && declared.DecimalMark == "," && p.hasAmbiguousDots(stats) {
			declared.DecimalMark = p.jobSource.DecimalMark
		}
		columns := stats.buildProfiles(declared)
		if slices.EqualFunc(p.Columns, columns, isParsedIdentically) {
			p.Columns, p.jobSource.DecimalMark, p.jobSource.DateFormat = columns, declared.DecimalMark, declared.DateFormat
		}
	}
}

// hasAmbiguousDots reports whether a column is ambiguous because of cells such as 1.234.
func (p *Profile) hasAmbiguousDots(stats *fileStats) bool {
	for i, c := range stats.columns {
		for kind := range c.cellsByKind {
			if kind.numberClass == value.AmbiguousDot && p.Columns[i].AmbiguityReason != "" {
				return true
			}
		}
	}
	return false
}

func isParsedIdentically(before, after ColumnProfile) bool {
	return before.Type == value.Text || before.Type == after.Type && (before.Format == after.Format || before.hasAmbiguousDateOrder)
}

// fileStats accumulates the statistics of the rows that one worker scans.
type fileStats struct {
	columns                            []*ColumnStats
	rowCount                           int
	shortRowCount, otherRaggedRowCount int
	footerRowCount, footerLineCount    int
	commentDetector                    *layout.CommentDetector
	distinctRows                       distinctCounter
}

func newFileStats(table *source.Table, opts job.Source) *fileStats {
	const maxTotalHashes, minColumnHashes, maxColumnHashes = 1 << 19, 1 << 8, 1 << 15
	maxHashes := min(max(maxTotalHashes/(len(table.Header)+1), minColumnHashes), maxColumnHashes)
	f := &fileStats{distinctRows: distinctCounter{maxHashCount: maxHashes}, commentDetector: layout.NewCommentDetector(table.Source)}
	for _, name := range table.Header {
		f.columns = append(f.columns, NewColumnStats(table, name, opts.GetFormat(), maxHashes))
	}
	return f
}

func collectStats(ctx context.Context, table *source.Table, opts job.Source, maxRows int) (total *fileStats, isPartial bool, err error) {
	if maxRows > 0 {
		total = newFileStats(table, opts)
		isPartial, err = visitRows(ctx, table, maxRows, total.addRow, total.addFooter)
		return total, isPartial, err
	}
	var parts []*fileStats
	_, err = source.Scan(ctx, table, func() func(*source.Batch) (struct{}, error) {
		part := newFileStats(table, opts)
		parts = append(parts, part)
		return func(b *source.Batch) (struct{}, error) {
			iterateDataRows(b, part.addFooter)(part.addRow)
			return struct{}{}, nil
		}
	}, func(struct{}) error { return nil })
	if err != nil {
		return nil, false, err
	}
	for _, part := range parts[1:] {
		parts[0].merge(part)
	}
	return parts[0], false, nil
}

// iterateDataRows yields the rows of b, except footer rows, which would distort type and key inference.
// It passes those rows to visitFooter.
func iterateDataRows(b *source.Batch, visitFooter func(source.Row)) iter.Seq[source.Row] {
	// The key is not known yet. Assume the first column, unless it is also empty in data rows.
	footer := b.FindFooterLine([]int{0}, func(above []string) bool { return len(above) == 0 || above[0] == "" })
	return func(yield func(source.Row) bool) {
		for row := range b.Rows() {
			if row.Line >= footer {
				visitFooter(row)
			} else if !yield(row) {
				return
			}
		}
	}
}

// addRow accumulates row. It always returns true, to continue the iteration.
func (f *fileStats) addRow(row source.Row) bool {
	f.commentDetector.Add(row)
	switch {
	case row.Err == nil:
		f.rowCount++
		var rowHash uint64
		for i, cell := range row.Cells {
			hash := xxh3.HashString(cell)
			rowHash = combineHashes(rowHash, hash)
			f.columns[i].AddCell(row.Line, cell, hash)
		}
		f.distinctRows.addHash(rowHash)
	case len(row.Cells) < len(f.columns):
		f.shortRowCount++
	default:
		f.otherRaggedRowCount++
	}
	return true
}

func (f *fileStats) merge(other *fileStats) {
	f.rowCount += other.rowCount
	f.shortRowCount += other.shortRowCount
	f.footerRowCount += other.footerRowCount
	f.footerLineCount += other.footerLineCount
	f.commentDetector.Merge(other.commentDetector)
	f.otherRaggedRowCount += other.otherRaggedRowCount
	f.distinctRows.merge(&other.distinctRows)
	for i, c := range f.columns {
		c.Merge(other.columns[i])
	}
}

func (f *fileStats) buildProfiles(declared value.Format) []ColumnProfile {
	columns := make([]ColumnProfile, len(f.columns))
	for i, c := range f.columns {
		columns[i] = c.BuildProfile(declared)
	}
	return columns
}

// combineHashes returns the hash of a cell sequence from the hashes of its prefix and its last cell.
func combineHashes(prefixHash, cellHash uint64) uint64 {
	const oddMultiplier = 0x9E3779B97F4A7C15
	prefixHash = (prefixHash ^ cellHash) * oddMultiplier
	return prefixHash ^ prefixHash>>32
}

var errStopScan = errors.New("enough rows were read")

// visitRows calls visit on each row in order, until it returns false or maxRows is reached; 0 means no limit.
// It reports whether it stopped before the end. It passes footer rows to visitFooter instead.
func visitRows(ctx context.Context, table *source.Table, maxRows int, visit func(source.Row) bool, visitFooter func(source.Row)) (isStopped bool, err error) {
	rowCount := 0
	_, err = source.ScanInOrder(ctx, table, func(b *source.Batch) error {
		for row := range iterateDataRows(b, visitFooter) {
			rowCount++
			if maxRows > 0 && rowCount > maxRows || !visit(row) {
				return errStopScan
			}
		}
		return nil
	})
	if errors.Is(err, errStopScan) {
		return true, nil
	}
	return false, err
}
