// Package transform runs a job's steps on the rows of its sources.
//
// StartPipeline does all that needs a full scan: it infers formats, indexes the lookup files and groups the duplicates. After that a
// row's outcome depends on that row alone, so rows can run in any order and in parallel.
package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// Pipeline is a job's steps, bound to the files of one load. It is safe for concurrent use.
type Pipeline struct {
	job          *job.Job
	loadDate     value.Time
	maxLineCount int  // the sample size below each header; 0 is unlimited
	isNested     bool // it belongs to a lookup file
	files        []*File
	lookups      stepMap[lookup]
	dedupeSteps  stepMap[dedupeStep]
}

// stepMap holds state by step index. Its entries are nil for the steps of other kinds.
type stepMap[T any] []*T

// iterateEntries yields the entries that are not nil, in step order.
func (m stepMap[T]) iterateEntries(yield func(stepIndex int, entry *T) bool) {
	for i, entry := range m {
		if entry != nil && !yield(i, entry) {
			return
		}
	}
}

// StartPipeline binds j's steps to tables, which the caller closes, and runs the scans that they need. A step's error is a *StepError.
func StartPipeline(ctx context.Context, j *job.Job, tables []*source.Table, loadDate value.Time) (*Pipeline, error) {
	return StartSample(ctx, j, tables, loadDate, 0)
}

// StartSample is StartPipeline for only the first maxLineCount lines below each header, or all if it is 0. Lookup files are read whole.
func StartSample(ctx context.Context, j *job.Job, tables []*source.Table, loadDate value.Time, maxLineCount int) (*Pipeline, error) {
	p := &Pipeline{job: j, loadDate: loadDate, maxLineCount: maxLineCount}
	defer p.closeLookups()
	if err := p.bindTables(ctx, tables); err != nil {
		return nil, err
	}
	if err := p.runPrepasses(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// bindTables validates the steps against the headers, so that an error is reported before any scan.
func (p *Pipeline) bindTables(ctx context.Context, tables []*source.Table) error {
	p.lookups, p.dedupeSteps = make([]*lookup, len(p.job.Steps)), make([]*dedupeStep, len(p.job.Steps))
	for i, table := range tables {
		f := newFile(p, i, table)
		p.files = append(p.files, f)
		if err := f.bindSteps(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) runPrepasses(ctx context.Context) error {
	for step, l := range p.lookups.iterateEntries {
		if err := l.buildIndex(ctx); err != nil {
			return p.wrapStepError(step, err)
		}
	}
	for _, f := range p.files {
		if err := f.inferFormats(ctx); err != nil {
			return err
		}
	}
	for _, g := range p.dedupeSteps.iterateEntries {
		if err := g.buildGroups(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *Pipeline) closeLookups() {
	for _, l := range p.lookups.iterateEntries {
		_ = l.table.Close() // read-only
		l.pipeline.closeLookups()
	}
}

// File returns the steps as bound to the i-th table.
func (p *Pipeline) File(i int) *File { return p.files[i] }

// ScanRows is source.ScanRows for f's table, limited to the pipeline's sample.
func ScanRows[T any](ctx context.Context, f *File, newWorker func() func(*T, source.Row), emit func(*T) error) (source.ScanResult, error) {
	return source.ScanRows(ctx, f.table, f.pipeline.maxLineCount, newWorker, emit)
}

// Checksum concatenates the checksums of the lookup files. It is "" if there are none.
func (p *Pipeline) Checksum() string {
	var sums []string
	for _, l := range p.lookups.iterateEntries {
		sums = append(sums, l.checksum+l.pipeline.Checksum())
	}
	return strings.Join(sums, "")
}

// StepError attributes a *fault.Error to one of the job's steps.
type StepError struct {
	StepIndex int // index in the job's steps
	Err       *fault.Error
}

func (e *StepError) Error() string { return e.Err.Error() }
func (e *StepError) Unwrap() error { return e.Err }

func (p *Pipeline) wrapStepError(step int, err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	wrapped := fault.New(fault.Usage, "%w", err)
	if located, ok := errors.AsType[*fault.Error](err); ok {
		*wrapped = *located
	}
	wrapped.Message = p.formatStepName(step) + ": " + wrapped.Message
	wrapped.File = cmp.Or(wrapped.File, p.job.Path)
	if settings := p.job.Steps[step]; settings.Kind == job.LookupStep && wrapped.File == p.job.ResolvePath(settings.Lookup.File.Path) {
		redirectHintToLookup(wrapped)
	}
	if isFormatSetting := wrapped.Setting == "decimal" || wrapped.Setting == "date_format"; !isFormatSetting || p.isNested || p.job.Steps[step].Kind == job.LookupStep {
		wrapped.Setting = "steps" // any other would be taken for a setting of the job's source
	}
	return &StepError{step, wrapped}
}

// redirectHintToLookup makes err's hint name the settings of a lookup's file, which inherits none from the job's source.
func redirectHintToLookup(err *fault.Error) {
	err.Hint, err.Setting = strings.Replace(err.Hint, "under source", "under the lookup's file", 1), "steps"
}

func (p *Pipeline) formatStepName(step int) string {
	return fmt.Sprintf("step %d (%s)", step+1, p.job.Steps[step].Kind)
}

// ListNotes returns the steps' notes for a load's summary. Call it after all rows have run.
func (p *Pipeline) ListNotes() []string {
	var notes []string
	for step := range p.job.Steps {
		if g := p.dedupeSteps[step]; g != nil && g.grouper.CountSuggestions() > 0 {
			notes = append(notes, fmt.Sprintf("step %d found %s of rows that look alike; all stay until you decide (see dimly dedupe).",
				step+1, fault.FormatCount(g.grouper.CountSuggestions(), "group")))
		}
		if l := p.lookups[step]; l != nil {
			notes = append(notes, l.table.DescribeSkippedLines()...)
			for _, note := range l.pipeline.ListNotes() {
				notes = append(notes, fmt.Sprintf("in %s, its %s", p.formatStepName(step), note))
			}
			if unmatched := l.firstUnmatchedValue.Load(); unmatched != nil && !l.hasMatched.Load() {
				notes = append(notes, fmt.Sprintf("%s matched no row: %s.", p.formatStepName(step), l.describeMismatch(*unmatched)))
			}
		}
	}
	for _, field := range p.job.Fields {
		if field.Action == job.Insert && slices.ContainsFunc(p.files, func(f *File) bool {
			columnIndex, _ := source.FindColumn(f.columnNames, field.ListSourceNames()...)
			return columnIndex >= 0 && f.UsesLoadDate(columnIndex)
		}) {
			notes = append(notes, value.SanitizeForTerminal(field.Name)+" depends on load_date, so as an insert field it makes new versions as time passes; update would not.")
		}
	}
	return notes
}
