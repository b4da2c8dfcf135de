package load

import (
	"context"
	"errors"
	"sync"

	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/internal/spool"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/source"
	"dimly/etl/value"
)

// Note is an informational message about a load.
type Note struct {
	Text              string
	NeedsConfirmation bool // the workbench requests confirmation before it loads
}

// Report is what a load did, or would do.
type Report struct {
	LoadID   int // its ID in the journal; 0 unless it was written
	Database string
	Table    string
	LoadTime value.Time
	Files    []string
	report.Counts
	EarlierLoadID          int // if not 0, that load has read this source at this time, so nothing is read or written
	IsEarlierLoadRetracted bool
	MergedKeyCount         int                // the closed keys that a dedupe step dropped; the source lacks the others
	Facts                  report.FactChanges // of a dimension's load; Notes describes them
	Links                  []LinkCounts       // of a fact job, in its order
	IsSampled              bool               // Request.SampleRowCount ended the preview early
	Notes                  []Note
	NewColumns             []string     // the columns that the job does not use, and that the last load's file lacked
	Refusal                *fault.Error // why the load may not run
	NeedsForce             bool         // Request.IsForced would override Refusal

	job              *job.Job
	inputs           resultInputs
	sources          []journal.SourceFile
	keepsAllRows     bool
	keepsDroppedRows bool
	buffer           []byte

	mu           sync.Mutex
	rows         map[report.Outcome]*spool.List // nil once closed
	queryResults map[string]source.Snapshot     // a preview's, by location
}

// resultInputs identifies the inputs that determine a load's result, to detect a stale preview.
type resultInputs struct {
	sortTime      value.Time
	job           string
	fileChecksums string
	revision      string
}

func newReport(r Request, j *job.Job) *Report {
	return &Report{
		Database: j.ResolveDatabase(), Table: j.Table,
		job: j, keepsAllRows: r.KeepsAllRows, keepsDroppedRows: r.KeepsDroppedRows, rows: map[report.Outcome]*spool.List{},
	}
}

// defaultKeptRowCount is the number of rows of each outcome that a report always keeps.
const defaultKeptRowCount = 100

// KeptKeyCount replaces defaultKeptRowCount for the new and the ended keys, which package keymatch compares.
const KeptKeyCount = 5000

// ListKeyNames returns the names of the key columns, in the order of RowChange.Key.
func (r *Report) ListKeyNames() []string { return display.ListColumnNames(r.job.Keys) }

// countRow increments the count of o, and reports whether the caller must pass the row to storeRow.
func (r *Report) countRow(o report.Outcome) bool {
	counter := r.GetCounter(o)
	*counter++
	if *counter <= KeptKeyCount && (o == report.New || o == report.Closed || o == report.Deleted) {
		return true
	}
	return r.keepsAllRows || o != report.Unchanged && *counter <= defaultKeptRowCount || r.keepsDroppedRows && (o == report.Rejected || o == report.Duplicate || o == report.Filtered)
}

// recordRow counts a row that has no previous values, and keeps it if required.
func (r *Report) recordRow(o report.Outcome, row *ingest.Row) error {
	if !r.countRow(o) {
		return nil
	}
	return r.storeRow(o, row.Line, "", row.EncodedValues, nil)
}

// storeRow keeps a row. data is its encoded key, then any fields; old is the encoded previous fields.
func (r *Report) storeRow(o report.Outcome, line int, reason, data string, old []byte) error {
	list := r.rows[o]
	if list == nil {
		list = &spool.List{}
		r.rows[o] = list
	}
	r.buffer = value.AppendAll(r.buffer[:0], []value.Value{value.Int(int64(line)), value.Str(reason), value.Str(data), value.Blob(string(old))})
	return list.Append(r.buffer)
}

// CountKeptRows returns the number of rows of an outcome that the report has kept.
func (r *Report) CountKeptRows(o report.Outcome) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if list := r.rows[o]; list != nil {
		return list.Len()
	}
	return 0
}

// ReadRows returns up to limit kept rows of an outcome, starting at offset. It is safe for concurrent use.
func (r *Report) ReadRows(o report.Outcome, offset, limit int) ([]report.RowChange, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows == nil {
		return nil, errors.New("the report is closed")
	}
	var changes []report.RowChange
	for i, list := max(offset, 0), r.rows[o]; list != nil && i < list.Len() && len(changes) < limit; i++ {
		stored, err := list.Get(i)
		if err != nil {
			return nil, err
		}
		changes = append(changes, r.decodeRow(o, stored))
	}
	return changes, nil
}

func (r *Report) decodeRow(o report.Outcome, stored string) report.RowChange {
	// The output of storeRow always decodes.
	parts, _ := value.DecodeAll(nil, stored)
	data, _ := value.DecodeAll(nil, parts[2].Raw())
	old, _ := value.DecodeAll(nil, parts[3].Raw())
	change := report.RowChange{Outcome: o, Reason: parts[1].Raw()}
	if line := int(parts[0].Int()); line > 0 {
		change.File, change.Line = (&journal.Load{Files: r.sources}).LocateLine(line)
	}
	keyCount := min(len(r.job.Keys), len(data))
	change.Key, data = data[:keyCount:keyCount], data[keyCount:]
	if len(data)+len(old) == 0 {
		return change
	}
	for i, column := range r.job.Fields {
		field := report.FieldChange{Name: column.Name, Action: column.Action}
		if len(data) > 0 {
			field.NewValue = data[i]
		}
		if len(old) > 0 {
			field.OldValue = old[i]
		} else if o == report.Unchanged {
			field.OldValue = field.NewValue
		}
		if unstated := scd.NewUnstatedValue(); field.OldValue == unstated {
			field.OldValue, field.NewValue = value.Value{}, value.Value{}
		} else if field.NewValue == unstated {
			field.NewValue = field.OldValue
		}
		change.Fields = append(change.Fields, field)
	}
	linkKeys := data[min(len(r.job.Fields), len(data)):] // only ReadLinkRows has these; a dimension's dated row ends with its time
	for i, key := range linkKeys[:min(len(linkKeys), len(r.job.Links))] {
		change.Outcome, change.Fields = "", append(change.Fields, report.FieldChange{Name: r.job.Links[i].Column, NewValue: key})
	}
	return change
}

// Close frees the kept rows.
func (r *Report) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var err error
	for _, list := range r.rows {
		err = errors.Join(err, list.Close())
	}
	for _, result := range r.queryResults {
		err = errors.Join(err, result.Close())
	}
	r.rows, r.queryResults = nil, nil
	return err
}

// findQueryResult returns an ingest.Input.OpenRows for the rows that a preview read from location, or nil. r may be nil.
func (r *Report) findQueryResult(location string) func(context.Context) (source.Source, error) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.queryResults[location] == nil {
		return nil
	}
	return func(context.Context) (source.Source, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.queryResults == nil {
			return nil, newStaleError("the query's result")
		}
		return r.queryResults[location].Retain(), nil
	}
}

// Drop implements ingest.Sink for both executors. It counts a filtered, rejected or duplicate row.
func (s *session) Drop(row *ingest.Row) error {
	outcome := report.Duplicate
	switch row.Kind {
	case ingest.Filtered:
		outcome = report.Filtered
	case ingest.Rejected:
		outcome = report.Rejected
	}
	if !s.report.countRow(outcome) {
		return nil
	}
	reason := row.Err.Message
	if row.Err.Column != "" {
		reason = row.Err.Column + ": " + reason
	}
	return s.report.storeRow(outcome, row.Line, reason, row.Key(), nil)
}
