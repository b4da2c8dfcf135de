package load

import (
	"context"
	"errors"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/source"
	"dimly/etl/store"
)

// executor applies a load's rows to one kind of store. runStages calls its methods in this order.
type executor interface {
	// openSource completes the journal entry, opens the source, and sets Report.EarlierLoadID if it is a rerun.
	openSource() error
	// applyRows reads the source and runs the rule, and fills in the report's counts and the diagnostics.
	applyRows() (*ingest.Summary, error)
	// finishWrite writes the remaining data, including the journal entry, but does not commit.
	finishWrite() error
}

// session is one attempt at a load or a preview. It holds the state that runStages and the executor share.
type session struct {
	*store.Metadata
	ctx       context.Context
	request   Request
	isWrite   bool
	dimension store.Table
	input     *loadInput // its Files is nil if the source is a table of the store

	effectiveLoads []journal.Load // Loads without the rewrites and what they retracted
	journalEntry   journal.Load
	report         *Report
	diagnostics    diagnostics
	addedColumns   []string // empty unless the table already has rows
}

// Preview does all that Run does, but writes nothing. Bad rows and guards do not make it fail: they are in
// the report's Refusal. Close the report when done.
func Preview(ctx context.Context, database store.Store, r Request) (*Report, error) {
	return runWithRetry(ctx, database, r, false, newExecutor)
}

// Run runs a load as one transaction. If it fails, nothing was written. Under KeepsDroppedRows, a load that bad
// rows or a guard refused returns its report beside the error. Close the report when done.
func Run(ctx context.Context, database store.Store, r Request) (*Report, error) {
	report, err := runWithRetry(ctx, database, r, true, newExecutor)
	switch {
	case err != nil || report.Refusal == nil:
		return report, err
	case r.KeepsDroppedRows:
		return report, report.Refusal
	}
	_ = report.Close()
	return nil, report.Refusal
}

// newExecutor selects the executor by the interface that the dimension implements.
func newExecutor(s *session) (executor, error) {
	switch d := s.dimension.(type) {
	case store.FactTable:
		return &factExecutor{session: s, table: d}, nil
	case store.Planner:
		return &planExecutor{session: s, planner: d, exampleRowsByOutcome: map[string][]string{}}, nil
	case store.RowStore:
		return newRowExecutor(s, d), nil
	}
	return nil, fault.New(fault.Failure, "%T implements neither store.Planner nor store.RowStore", s.dimension)
}

// runWithRetry runs a load again if it had to infer its formats from whole files, or if another process
// created the database first. Each can happen once.
func runWithRetry(ctx context.Context, database store.Store, r Request, isWrite bool, newExecutor func(*session) (executor, error)) (*Report, error) {
	if err := r.checkJob(); err != nil {
		return nil, err
	}
	if r.OnProgress == nil {
		r.OnProgress = func(report.Progress) {}
	}
	if r.Job.Source.IsClusterTable() && len(r.Files) > 0 {
		r.Job = r.Job.Clone()
		r.Job.Source = job.Source{Path: r.Files[0]}
	}
	input := &loadInput{Files: r.newFiles()}
	if input.Files != nil {
		defer input.Close()
		if err := input.OpenStreams(ctx); err != nil {
			return nil, err
		}
	}
	mode := store.ModePreview
	if isWrite {
		mode = store.ModeLoad
	}
	onWait := func() { r.OnProgress(report.Progress{Stage: "Waiting for another writer"}) }
	const maxAttempts = 3
	for attempt := 1; ; attempt++ {
		s := &session{ctx: ctx, request: r, isWrite: isWrite, input: input}
		err := store.RunTableTx(ctx, database, r.Job, mode, onWait, func(tx store.Tx, d store.Table) error {
			s.dimension, s.Metadata = d, d.GetMetadata()
			s.report = newReport(r, s.Job)
			e, err := newExecutor(s)
			if err != nil {
				return err
			}
			if err := s.runStages(e); err != nil || s.report.LoadID == 0 {
				return err
			}
			return tx.Commit(ctx)
		})
		if err == nil {
			return s.report, nil
		}
		if s.report != nil {
			_ = s.report.Close()
		}
		if attempt == maxAttempts || !errors.Is(err, ingest.ErrRestart) && !errors.Is(err, store.ErrCreatedConcurrently) {
			return nil, err
		}
	}
}

// runStages runs the stages of a load, on any store. It sets Report.LoadID if there are writes for the caller to commit.
func (s *session) runStages(e executor) error {
	if err := s.setTime(); err != nil {
		return err
	}
	if err := e.openSource(); err != nil {
		return err
	}
	if id := s.report.EarlierLoadID; id != 0 {
		s.report.IsEarlierLoadRetracted = s.Loads[id-1].RetractingLoadID != 0
		return nil
	}
	s.applyGuards(nil)
	if s.isWrite && s.report.Refusal != nil {
		return s.report.Refusal // no need to read the source
	}
	summary, err := e.applyRows()
	if err != nil {
		return err
	}
	s.applyGuards(summary.Refusal)
	s.addNotes(summary.Notes)
	if err := checkPreview(s.request, s.report); err != nil || !s.isWrite || s.report.Refusal != nil {
		return err
	}
	s.request.OnProgress(report.Progress{Stage: "Writing", RowCount: s.report.ReadCount})
	s.journalEntry.Counts = journal.Counts(s.report.Counts)
	if err := e.finishWrite(); err != nil {
		return err
	}
	s.report.LoadID = s.journalEntry.ID
	return nil
}

// readFiles passes the input's rows to sink. It completes options, and reports progress under the given stage.
func (s *session) readFiles(stage string, options ingest.Options, sink ingest.Sink) (*ingest.Summary, error) {
	options.Job, options.LoadDate, options.EncodeSortTime = s.Job, s.report.LoadTime, s.Rule.EncodeSortTime
	options.PriorFormats = source.Formats{}
	for i := range s.effectiveLoads {
		options.PriorFormats.Merge("", s.effectiveLoads[i].Formats)
	}
	options.OnProgress = func(done, total int64, rowCount int) {
		s.request.OnProgress(report.Progress{Stage: stage, DoneCount: done, TotalCount: total, RowCount: rowCount})
	}
	summary, err := s.input.Read(s.ctx, options, sink)
	if missingErr, ok := errors.AsType[*ingest.MissingColumnsError](err); ok {
		missingErr.NewColumns = listNewColumns(missingErr.UnusedColumns, s.effectiveLoads)
	}
	if err != nil {
		return nil, err
	}
	if err := s.checkFeedTables(summary.Files); err != nil {
		return nil, err
	}
	s.recordSummary(summary)
	if !s.isWrite {
		s.report.queryResults = s.input.RetainQueryResults()
	}
	return summary, nil
}

func (s *session) recordSummary(summary *ingest.Summary) {
	s.journalEntry.Files, s.journalEntry.IgnoredColumns, s.journalEntry.Formats = summary.Files, summary.IgnoredColumns, summary.Formats
	s.report.ReadCount, s.report.sources = summary.RowCount, summary.Files
	s.report.UnchangedCount += summary.UnchangedCount
	s.report.inputs.fileChecksums = joinChecksums(summary.Files) + summary.LookupChecksum
}

func joinChecksums(files []journal.SourceFile) string {
	sums := make([]string, len(files))
	for i, f := range files {
		sums[i] = f.Checksum
	}
	slices.Sort(sums)
	return strings.Join(sums, " ")
}

// checkPreview fails with store.ErrStale if current differs from r.Preview, which may be nil.
func checkPreview(r Request, current *Report) error {
	var changed string
	switch previewed := r.Preview; {
	case previewed == nil:
		return nil
	case previewed.inputs.fileChecksums != current.inputs.fileChecksums:
		changed = "the file"
	case r.AllowsTableChange:
		return nil
	case previewed.inputs.job != current.inputs.job || previewed.Database != current.Database:
		changed = "the job"
	case previewed.inputs != current.inputs || previewed.Counts != current.Counts:
		changed = "the table"
	default:
		return nil
	}
	return newStaleError(changed)
}

func newStaleError(changed string) error {
	return fault.New(fault.Refused, "%s has changed since the preview", changed).WithCause(store.ErrStale).
		WithHint("Nothing was written. Check the new preview, and load again.")
}
