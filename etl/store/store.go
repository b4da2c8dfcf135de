// Package store defines what a database must provide to hold dimensions. Every store implements Store, Tx
// and Dimension. A Dimension also implements either RowStore or Planner, by which it is loaded.
package store

import (
	"context"
	"errors"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// The causes of a store's errors, for errors.Is.
var (
	ErrNotLoaded = errors.New("not loaded yet")
	ErrStale     = errors.New("the preview is out of date")
	ErrOrphans   = errors.New("rows would lose their parent")
	// ErrCreatedConcurrently means that nothing was written, and that the transaction can be retried.
	ErrCreatedConcurrently = errors.New("another program created the database during the load")
)

// Mode is the purpose of a transaction.
type Mode int

// The modes. Those of a preview and a load use the job that they are given; the others use the job of the last load.
const (
	ModeRead Mode = iota
	ModePreview
	ModeLoad
	ModeRevert        // undo or reset
	ModeRevertPreview // as ModeRevert, but never committed; it needs no write permission
)

// Capabilities lists the optional features of a store.
type Capabilities struct {
	HasRowAccess     bool // its dimensions implement RowStore: lookup, what-if and the rows of a past load
	CanQuery         bool // its dimensions implement Querier
	HasRepairSQL     bool // Violation.RepairSQL is filled in
	CanAdoptTables   bool // it loads into tables that other tools created
	AcceptsLateLoads bool // loads may come in any time order
	CanRewrite       bool // its dimensions implement RewriteStore: rebuild and retract
	HasMultiTableTx  bool // one Tx can write several dimensions
}

// Store is a kind of database.
type Store interface {
	GetCapabilities() Capabilities
	// Begin starts a transaction on j's database. It calls onWait if it has to wait for another writer.
	Begin(ctx context.Context, j *job.Job, mode Mode, onWait func()) (Tx, error)
	// BuildSQL returns the statements for a job's table, without connecting.
	BuildSQL(j *job.Job) Statements
}

// Tx is a transaction, for one goroutine at a time.
type Tx interface {
	// OpenDimension fails with ErrNotLoaded if the table does not exist, except for a preview or a load.
	// j must have the database of the job that Store.Begin was given.
	OpenDimension(ctx context.Context, j *job.Job) (Dimension, error)
	// Commit makes the finished writes of every opened dimension durable, all or none.
	Commit(ctx context.Context) error
	// Close releases the transaction, and rolls it back unless it was committed.
	Close()
	// TranslateError turns a driver error into a message for the user. Other errors pass unchanged.
	TranslateError(err error) error
}

// NewOtherDatabaseError returns the error of Tx.OpenDimension for a job whose database is not the transaction's.
func NewOtherDatabaseError(jobDatabase, txDatabase string) error {
	return fault.New(fault.Usage, "one transaction cannot use both this database and %s", txDatabase).WithLocation(jobDatabase, 0).WithSetting("database")
}

// RunTx opens one dimension in a transaction of its own, which is rolled back unless use commits it.
func RunTx(ctx context.Context, s Store, j *job.Job, mode Mode, onWait func(), use func(Tx, Dimension) error) error {
	if j.IsFact() {
		return j.NewNotDimensionError("this command")
	}
	return runInTx(ctx, s, j, mode, onWait, func(tx Tx) error {
		d, err := tx.OpenDimension(ctx, j)
		if err != nil {
			return err
		}
		return use(tx, d)
	})
}

func runInTx(ctx context.Context, s Store, j *job.Job, mode Mode, onWait func(), use func(Tx) error) error {
	if err := job.CheckVariables("database", j.ResolveDatabase()); err != nil {
		return err
	}
	tx, err := s.Begin(ctx, j, mode, onWait)
	if err != nil {
		return err
	}
	defer tx.Close()
	return tx.TranslateError(use(tx))
}

// Metadata describes a dimension as it was opened.
type Metadata struct {
	Job       *job.Job // the one in effect, which has an adopted table's own types and limits
	Layout    *schema.Layout
	Rule      scd.Rule
	Loads     []journal.Load // in the order in which they ran
	Renames   schema.Renames // that a load of Job makes
	IsAdopted bool           // another tool created the table
	Revision  string         // changes whenever the table does
}

// Table is a dimension or a fact table, with its journal, within a Tx.
type Table interface {
	GetMetadata() *Metadata
	// ReadJob returns the job that the load with the given ID ran.
	ReadJob(load int) (*job.Job, error)
	// Revert undoes the last load, which must exist. If force is set, it also repairs the keys that other clients have edited.
	Revert(ctx context.Context, force bool) (*RevertResult, error)
	// Clear deletes every row and the journal, but keeps the sequence of technical keys.
	Clear(ctx context.Context) (*RevertResult, error)
}

// Dimension is a Table of versions.
type Dimension interface {
	Table
	// BuildSQL is Store.BuildSQL for the table as it is, which differs if another tool created it.
	BuildSQL() (Statements, error)

	// ScanRows calls visit for the rows of q, and returns the number that q.ObservationCutoff excluded.
	ScanRows(ctx context.Context, q Query, visit func(report.Row) error) (omittedCount int, err error)
	// OpenPagedQuery prepares q for ReadPage, which a later transaction may call.
	OpenPagedQuery(ctx context.Context, q Query) (*PagedQuery, error)
	// ReadPage returns rows in the given range of a paged query. It fails with ErrStale if they have changed.
	ReadPage(ctx context.Context, paged *PagedQuery, offset, count int) ([]report.Row, error)
	// ScanHistory calls visit for a key's versions in time order, each with the observation that started it.
	ScanHistory(ctx context.Context, key []value.Value, visit func(report.Row, scd.Version, scd.ObservationRecord)) error
	// ScanStates calls visit, in key order, for at least the keys that differ between two times. It passes
	// the values that the key had at each time, or nil where it did not exist.
	ScanStates(ctx context.Context, times [2]value.Time, visit func(key []value.Value, states [2][]value.Value) error) error
	// ScanViolations calls visit for every violation of the rule.
	ScanViolations(ctx context.Context, visit func(Violation) error) (keyCount, rowCount int, err error)
	// MeasureStorage counts the rows. Daily copies run from firstDay until endDay; both are "" if there is no load.
	MeasureStorage(ctx context.Context, firstDay, endDay value.Time) (StorageStats, error)
}

// Query selects and orders versions. The unknown row is never among them.
type Query struct {
	ValidAt            value.Time    // the versions valid at this time; scd.OpenEnd for the open ones, "" for all
	ObservationCutoff  value.Time    // if set, excludes the versions first observed after this time
	IsMultiVersionOnly bool          // only the keys that have several versions
	SearchText         string        // only the rows with this lower-case text in a mapped column
	SearchKey          []value.Value // if set, this key's rows come first
	IsSearchKeyOnly    bool          // only the rows of SearchKey
	SortColumnIndex    int           // -1 for the natural key
	IsDescending       bool
	RowLimit           int // if not 0, the caller reads at most this many rows, and needs no omitted count
}

// PagedQuery identifies the rows of a query, for paging.
type PagedQuery struct {
	Query
	RowCount, OmittedCount int

	SKs      []int64 // of the rows, for a store that pages by technical key
	Revision string  // for a store that pages by offset
}

// StorageStats compares three ways of storing a dimension, in rows.
type StorageStats struct {
	VersionCount      int64 // every version
	OpenVersionCount  int64 // only the open ones
	DailyCopyRowCount int64 // a full copy for each of DayCount
	DayCount          int   // from the first load's day to the last's
}

// Statements is the SQL that a user of a table needs.
type Statements struct {
	DDL          string // the table and its indexes
	CurrentQuery string // the open versions
	AsOfQuery    string // the versions valid at a time parameter
	StarQuery    string // of a fact table, in place of the two above: its rows joined to their dimensions
	LoadScript   string // for a scheduler; "" if the store has none
}

// Querier is a Dimension whose database runs the user's own queries.
type Querier interface {
	// ListExamples returns queries for the table, the open versions first. The as-of query uses the time at.
	ListExamples(at value.Time) ([]Example, error)
	// RunQuery runs one read-only query.
	RunQuery(sql string, onHeader func([]string), onRow func([]value.Value) error) error
}

// Example is a titled query.
type Example struct{ Title, SQL string }

// RevertResult is the result of Dimension.Revert or Dimension.Clear.
type RevertResult struct {
	RemovedCount, RestoredCount int    // row counts
	Edits                       []Edit // the first few of EditCount edits
	EditCount                   int
	Orphans                     []OrphanedRows
	Facts                       report.FactChanges
	Notes                       []string
}

// Edit is another client's change since a load, which undoing that load discards.
type Edit struct {
	Key         []value.Value // nil if it does not concern one key
	Description string
}

// OrphanedRows counts a table's rows whose foreign key refers to a removed row.
type OrphanedRows struct {
	Table    string
	RowCount int
}

// NewOrphansError returns the refusal of an operation, such as "the load", that leaves orphans.
func NewOrphansError(operation string, orphans []OrphanedRows) *fault.Error {
	counts := make([]string, len(orphans))
	for i, o := range orphans {
		counts[i] = fault.FormatCount(o.RowCount, "row") + " of " + fault.Quote(o.Table)
	}
	return fault.New(fault.Refused, "%s would remove keys that a foreign key refers to, in %s", operation, strings.Join(counts, " and ")).WithCause(ErrOrphans).
		WithHint("Nothing was written. Delete those rows or give them other keys first, or use --force to leave them without a match.")
}

// NewStalePageError returns the error of Dimension.ReadPage after a write.
func NewStalePageError() error {
	return fault.New(fault.Failure, "the table has changed since it was listed").WithCause(ErrStale).WithHint("Read it again.")
}
