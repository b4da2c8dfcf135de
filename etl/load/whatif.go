package load

import (
	"context"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/store"
	"dimly/etl/value"
)

// RowOverride replaces one row of a file in a what-if preview.
type RowOverride struct {
	source.Row
	// IsIsolated skips the file's other rows, so the run time is independent of its size. The result then ignores repeated keys,
	// duplicates, and formats that are inferred from other rows.
	IsIsolated bool
}

// WhatIfResult is the result of a what-if preview. It cannot be used to run a load.
type WhatIfResult struct {
	LoadTime      value.Time
	report.Counts              // of the whole load, or of the row if it was isolated
	Refusal       *fault.Error // why the load would not run
	Row           report.RowChange

	// VersionsBefore and VersionsAfter are the versions of the row's key, with no origins. Both are empty if the row is
	// dropped, unless that ends its key.
	Columns                       []schema.Column
	VersionsBefore, VersionsAfter []report.Version
}

// RunWhatIf previews a request's one file with a row replaced in memory. It writes nothing.
func RunWhatIf(ctx context.Context, database store.Store, r Request, s RowOverride) (*WhatIfResult, error) {
	errUnsupported := fault.New(fault.Usage, "what-if is not supported by the job's database").WithSetting("database").
		WithHint("Edit a copy of the file, and preview that.")
	if !database.GetCapabilities().HasRowAccess {
		return nil, errUnsupported
	}
	if s.IsIsolated {
		r.Job = r.Job.Clone()
		r.Job.MissingKeyPolicy, r.Job.ScopeColumns = job.KeepMissingKeys, nil // skipped rows do not count as missing
	}
	w := &rowTracer{}
	r.KeepsAllRows, r.KeepsDroppedRows, r.AllowsReload = false, false, true
	result, err := runWithRetry(ctx, database, r, false, func(session *session) (executor, error) {
		rows, ok := session.dimension.(store.RowStore)
		if !ok {
			return nil, errUnsupported
		}
		*w = rowTracer{RowOverride: s, rowExecutor: newRowExecutor(session, rows)}
		w.onApply = w.recordVersions
		return w, nil
	})
	if err != nil {
		return nil, err
	}
	defer result.Close()
	for outcome := range result.rows {
		rows, err := result.ReadRows(outcome, 0, result.GetCount(outcome))
		if err != nil {
			return nil, err
		}
		if index := slices.IndexFunc(rows, func(c report.RowChange) bool { return c.Line == s.Line }); index >= 0 {
			f := &w.result
			f.LoadTime, f.Counts, f.Refusal, f.Row = result.LoadTime, result.Counts, result.Refusal, rows[index]
			return f, nil
		}
	}
	return nil, fault.New(fault.Usage, "no row starts at this line").WithLocation(result.Files[0], s.Line)
}

// rowTracer wraps a rowExecutor, and records the result for one row and its key.
type rowTracer struct {
	RowOverride
	*rowExecutor
	key    string // encoded; "" until the row is read
	result WhatIfResult
}

func (t *rowTracer) applyRows() (*ingest.Summary, error) {
	t.input.OverrideRow(t.Row, t.IsIsolated)
	if t.IsIsolated {
		return t.applyRowsTo(t, 1, true)
	}
	return t.applyRowsTo(t, t.input.Size(), true)
}

// Observe implements ingest.Sink.
func (t *rowTracer) Observe(rows []ingest.Row) error {
	index := slices.IndexFunc(rows, func(row ingest.Row) bool { return row.Line == t.Line })
	if index < 0 {
		return t.rowExecutor.Observe(rows)
	}
	// The fast paths for new and unchanged rows would produce no versions to show.
	defer t.traceRow(&rows[index])()
	return t.observeKey(rows, false)
}

// Drop implements ingest.Sink.
func (t *rowTracer) Drop(row *ingest.Row) error {
	if row.Line == t.Line {
		defer t.traceRow(row)()
	}
	return t.rowExecutor.Drop(row)
}

// traceRow makes the report keep every row, until the returned function is called.
func (t *rowTracer) traceRow(row *ingest.Row) func() {
	t.key, t.report.keepsAllRows = row.Key(), true
	return func() { t.report.keepsAllRows = false }
}

// recordVersions implements rowExecutor.onApply.
func (t *rowTracer) recordVersions(key string, m store.Member, after []scd.Version) {
	if key != t.key {
		return
	}
	t.result.Columns = t.Layout.DescribeColumns(t.Job)
	t.result.VersionsBefore, t.result.VersionsAfter = store.FormatVersions(t.codec, m.Rows), store.FormatVersions(t.codec, t.codec.PredictRows(m, after, t.journalEntry.RunTime))
}
