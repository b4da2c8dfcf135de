package store

import (
	"context"

	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// Planner is a Dimension whose database applies the rule itself, to all the keys of a load at once. It cannot apply a late
// load.
type Planner interface {
	Dimension
	// NewPlan starts the load that entry describes. Rows dated after futureThreshold count in PlanCounts.FutureRowCount.
	NewPlan(entry *journal.Load, futureThreshold value.Time) Plan
}

// Plan is one load. Call SendRow for each row of a file, or else ReadTable; then CollectRows and ApplyRule; and to write the
// load, WriteResult. A preview writes only to its database session.
type Plan interface {
	// ReadTable binds the job to its source table, and reads that once.
	ReadTable(ctx context.Context) (SourceTable, error)
	// SendRow adds a row of a file. encoded is its key, followed by its fields if kind is RowObserved. at is "" unless it is
	// dated.
	SendRow(ctx context.Context, kind RowKind, at value.Time, line int, encoded string) error
	// CollectRows validates and deduplicates the source's rows. keepUnchanged lets ListChanges return the unchanged ones too.
	CollectRows(ctx context.Context, rowCount int, keepUnchanged bool) error
	// ApplyRule runs the rule. Unless keepValues is set, ListChanges may return values only for the rows that block the load.
	ApplyRule(ctx context.Context, keepValues bool) error
	GetCounts() *PlanCounts
	// ListChanges calls visit for the first rows of each outcome, in line order: up to droppedLimit if rejected or duplicate,
	// else limit.
	ListChanges(ctx context.Context, limit, droppedLimit int, visit func(PlannedChange) error) error
	// WriteResult writes the result, which Tx.Commit makes visible.
	WriteResult(ctx context.Context) error
}

// SourceTable describes a table of the store that is a load's source.
type SourceTable struct {
	RowCount      int
	Checksum      string // of the cells that the job reads, whatever the order of the rows
	UnusedColumns []string
}

// RowKind is what a source row states about its key.
type RowKind string

// The kinds that a file's rows can have.
const (
	RowObserved RowKind = "seen"
	RowDeleted  RowKind = "gone"
	RowMerged   RowKind = "displaced" // a dedupe step dropped it in favour of another key
	RowSkipped  RowKind = "bad"
)

// The outcomes that block a load, in addition to those of package report.
const (
	OutcomeConflict      = "conflict"    // another row has the same key and time, and other values
	OutcomeLate          = "late"        // the row is older than its key's last observation, and would change the table
	OutcomeContradiction = "contradicts" // listed, not counted: the row is dated, and contradicts the stored row of its time
	OutcomeFuture        = "future"      // listed, not counted: the row is new, and dated after the future threshold
)

// PlanCounts holds the counts of a Plan.
type PlanCounts struct {
	OutcomeCounts   map[string]int // by report.Outcome, OutcomeConflict and OutcomeLate
	KeylessRowCount int            // the rejected rows whose key cannot be parsed

	ContradictionCount   int
	FutureRowCount       int
	IgnoredChangeCount   int // the rows that change a fixed field in the source
	RemovedVersionCount  int
	MultiVersionKeyCount int // the keys that gain more than one version
	MergedKeyCount       int // the keys that a dedupe step closes
	OpenKeyCount         int // set only if the load closes any key
}

// PlannedChange is what a Plan does with one row, or with a key that has no row.
type PlannedChange struct {
	Outcome         string
	Kind            RowKind // or a kind of the store's own
	SortTime        value.Time
	LineNumber      int
	RejectionReason string
	Effect          scd.Effect    // its OldValues are ordered as the job's fields
	Key, NewValues  []value.Value // NewValues is the job's fields, if Kind is RowObserved
}
