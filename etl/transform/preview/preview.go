// Package preview runs a job's steps on a file and reports their effect. It writes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/transform"
	"dimly/etl/value"
)

const (
	// SampleLineCount is the number of lines that a sampled preview reads.
	SampleLineCount = 5000
	// MaxExampleCount is the limit on each of a Step's lists of example rows.
	MaxExampleCount = 200
)

// Input selects the file and the load time. The zero value means the job's source and the current time.
type Input struct {
	Path     string // overrides the job's source; "-" is Stdin
	Stdin    io.Reader
	LoadTime string // the unparsed value of load_date
	// OnProgress, if not nil, is called during each pass over the file.
	OnProgress func(report.Progress)
}

// Open opens the input file and computes load_date.
func (in Input) Open(ctx context.Context, j *job.Job) (table *source.Table, loadDate value.Time, err error) {
	at := time.Now().Truncate(time.Second)
	if in.LoadTime != "" {
		if at, err = schema.ParseUserTime(in.LoadTime); err != nil {
			return nil, "", err
		}
	}
	loadDate = value.NewTime(at)
	if j.IntervalStyle == job.DailyIntervals {
		loadDate = value.NewWallTime(at).Day()
	}
	options := transform.BuildSourceOptions(j)
	options.Stdin, options.LoadTime, options.ListsAllColumns = in.Stdin, loadDate, true
	table, err = registry.Open(ctx, cmp.Or(in.Path, j.ResolveSource()), options)
	if err == nil && in.OnProgress != nil {
		table.OnRead = newPassReporter(table.Size, in.OnProgress)
	}
	return table, loadDate, err
}

// newPassReporter returns a read callback that numbers the passes, because their count depends on the steps.
func newPassReporter(size int64, onProgress func(report.Progress)) func(done int64, last bool) {
	var passCount atomic.Int64
	return func(done int64, last bool) {
		stage := "pass " + strconv.FormatInt(passCount.Load()+1, 10) + " over the file"
		onProgress(report.Progress{Stage: stage, DoneCount: done, TotalCount: size})
		if last {
			passCount.Add(1)
		}
	}
}

// Result is the effect of a job's steps on a file.
type Result struct {
	RowCount      int    // the rows read, excluding ragged rows
	IsSampled     bool   // every count and type describes only the first SampleLineCount lines
	SourceName    string // see fault.GetLineUnit
	SourceColumns []Column
	Steps         []Step // in the job's order
}

// GetInputColumns returns the input columns of step. For len(Steps), it returns the columns that the job can map.
func (p *Result) GetInputColumns(step int) []Column {
	if step == 0 {
		return p.SourceColumns
	}
	return p.Steps[step-1].Columns
}

// Step is the effect of one step. A disabled step outputs every row, and has no hits.
type Step struct {
	// Err is the reason that the step cannot run; for an expression, its fault.Error's Details mark the position.
	// Earlier steps are still previewed. This step and later ones are skipped, and have only Columns.
	Err       error
	IsSkipped bool

	InputCount  int // input rows
	HitCount    int // rows that a replace or formula changes, a lookup matches, or a filter or dedupe drops
	BadRowCount int // rows that cause an error
	OutputCount int // output rows

	Columns               []Column // the input columns, followed by any that the step adds
	AssignedColumnIndexes []int    // the indexes of the Columns that the step assigns

	// The first input rows, the first hits and the first bad rows, each in file order.
	Rows, HitRows, BadRows []Row
}

// Row is a row before and after a step.
type Row struct {
	LineNumber              int
	InputCells, OutputCells []string // After also has the columns that the step adds
	IsHit                   bool
	IsDropped, IsBad        bool
	ErrorColumnName         string // if IsBad, the column that caused the error, if any
	Reason                  string // why it is dropped or bad
}

// Run executes the job's steps, and writes nothing. Unless readsAll, it reads only the first SampleLineCount
// lines, though lookup files are always read whole. The job needs no table, keys or fields.
// An invalid step is reported in Step.Err, not as an error.
func Run(ctx context.Context, j *job.Job, in Input, readsAll bool) (*Result, error) {
	table, loadDate, err := in.Open(ctx, j)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	maxLines := SampleLineCount
	if readsAll {
		maxLines = 0
	}
	p, validJob := &Result{SourceName: table.Name, Steps: make([]Step, len(j.Steps))}, j.Clone()
	for {
		pipeline, err := transform.StartSample(ctx, validJob, []*source.Table{table}, loadDate, maxLines)
		if stepErr, ok := errors.AsType[*transform.StepError](err); ok {
			p.Steps[stepErr.StepIndex].Err, validJob.Steps = stepErr.Err, validJob.Steps[:stepErr.StepIndex]
			continue
		}
		if err != nil {
			return nil, err
		}
		if err := p.traceRows(ctx, table, pipeline.File(0), len(validJob.Steps)); err != nil {
			return nil, err
		}
		for i := len(validJob.Steps); i < len(p.Steps); i++ {
			p.Steps[i].IsSkipped, p.Steps[i].Columns = true, p.GetInputColumns(i)
		}
		return p, nil
	}
}

// batchResult is the effect of the steps on one batch of rows.
type batchResult struct {
	rowCount int
	steps    []Step
}

// traceRows runs every row through the first stepCount steps.
func (p *Result) traceRows(ctx context.Context, table *source.Table, file *transform.File, stepCount int) error {
	var workerStats []*pipelineStats
	sum, err := transform.ScanRows(ctx, file, func() func(*batchResult, source.Row) {
		t := &stepTracer{runner: file.NewRunner(), stats: newPipelineStats(table, file, stepCount), stepTotals: make([]Step, stepCount)}
		workerStats = append(workerStats, t.stats)
		return t.traceRow
	}, func(b *batchResult) error {
		p.RowCount += b.rowCount
		for i := range b.steps {
			p.Steps[i].merge(&b.steps[i])
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, other := range workerStats[1:] {
		workerStats[0].merge(other)
	}
	p.IsSampled = sum == source.ScanResult{}
	workerStats[0].setColumns(p)
	return nil
}

// stepTracer records each step's effect on the rows of one worker.
type stepTracer struct {
	runner     *transform.Runner
	stats      *pipelineStats
	stepTotals []Step // the counts over all of its batches, to enforce MaxExampleCount
	inputCells []string
}

func (t *stepTracer) traceRow(b *batchResult, row source.Row) {
	if row.Err != nil {
		return
	}
	b.rowCount++
	if b.steps == nil {
		b.steps = make([]Step, len(t.stepTotals))
	}
	t.stats.addRow(-1, row.Line, row.Cells)
	t.inputCells = append(t.inputCells[:0], row.Cells...)
	t.runner.Trace(row.Line, row.Cells, func(step int, cells []string, isHit bool, v transform.Result) {
		s, total, isBad := &b.steps[step], &t.stepTotals[step], v.Kind == transform.Rejected
		count := func(isCounted bool, batchCount, totalCount *int, examples *[]Row) {
			if !isCounted {
				return
			}
			*batchCount++
			*totalCount++
			if *totalCount <= MaxExampleCount {
				*examples = append(*examples, Row{
					LineNumber: row.Line, InputCells: slices.Clone(t.inputCells), OutputCells: slices.Clone(cells),
					IsHit: isHit, IsDropped: v.Kind != transform.Kept && !isBad, IsBad: isBad, ErrorColumnName: v.ColumnName, Reason: v.Reason,
				})
			}
		}
		count(true, &s.InputCount, &total.InputCount, &s.Rows)
		count(isHit, &s.HitCount, &total.HitCount, &s.HitRows)
		count(isBad, &s.BadRowCount, &total.BadRowCount, &s.BadRows)
		if v.Kind == transform.Kept {
			s.OutputCount++
			t.stats.addRow(step, row.Line, cells)
		}
		t.inputCells = append(t.inputCells[:0], cells...)
	})
}

func (s *Step) merge(next *Step) {
	s.InputCount, s.HitCount, s.BadRowCount, s.OutputCount = s.InputCount+next.InputCount, s.HitCount+next.HitCount, s.BadRowCount+next.BadRowCount, s.OutputCount+next.OutputCount
	appendExamples := func(rows, more []Row) []Row {
		return append(rows, more[:min(len(more), MaxExampleCount-len(rows))]...)
	}
	s.Rows, s.HitRows, s.BadRows = appendExamples(s.Rows, next.Rows), appendExamples(s.HitRows, next.HitRows), appendExamples(s.BadRows, next.BadRows)
}
