package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/value"
)

// FactTx is a Tx that can open fact tables.
type FactTx interface {
	// OpenFactTable is Tx.OpenDimension for a fact job.
	OpenFactTable(ctx context.Context, j *job.Job) (FactTable, error)
}

// RunTableTx is RunTx for a job of either kind. The table is a Dimension or a FactTable.
func RunTableTx(ctx context.Context, s Store, j *job.Job, mode Mode, onWait func(), use func(Tx, Table) error) error {
	if !j.IsFact() {
		return RunTx(ctx, s, j, mode, onWait, func(tx Tx, d Dimension) error { return use(tx, d) })
	}
	if job.IsAddress(j.ResolveDatabase()) { // before any connection
		return cmp.Or(j.Validate(), errors.ErrUnsupported)
	}
	return runInTx(ctx, s, j, mode, onWait, func(tx Tx) error {
		opener, ok := tx.(FactTx)
		if !ok {
			return fault.New(fault.Usage, "the database of %s does not support fact tables", j.Table).WithSetting("database")
		}
		table, err := opener.OpenFactTable(ctx, j)
		if err != nil {
			return err
		}
		return use(tx, table)
	})
}

// FactTable is a fact table and its journal, within a Tx. In its layout, SKIndex is the column of row IDs.
type FactTable interface {
	Table
	FactReader
	FactWriter
	journal.PartStore
}

// FactRow is a stored fact.
type FactRow struct {
	ID    int64
	Cells []value.Value // by the layout's columns
}

// OpenLink is a link of a fact job, with its dimension opened in the same transaction.
type OpenLink struct {
	job.Link
	Table        string   // the dimension or the calendar
	Dimension    RowStore // as its last load left it; nil for a calendar, or if the table does not exist
	DimensionJob *job.Job // nil for a calendar
	ColumnIndex  int      // in the fact table's layout

	// These index a fact's keys followed by its fields.
	MatchIndexes []int // in the order of DimensionJob.Keys
	DateIndex    int   // -1 for the open versions

	IsChanged bool // the stored facts have not been keyed by this link
}

// FactQuery selects and orders facts. The zero FactQuery selects all, in the order in which they were first loaded.
type FactQuery struct {
	SearchText   string // only the rows whose keys or fields contain this text, ignoring case
	LinkColumn   string // if set, only the rows that have TechnicalKey in this column
	TechnicalKey int64
	SortColumn   string
	IsDescending bool
}

// FactReader reads a fact table.
type FactReader interface {
	// OpenLinks returns the job's links, in order. It fails if a column of the last load is missing.
	OpenLinks() ([]OpenLink, error)
	// GetLastID returns the highest row ID in use or in the journal.
	GetLastID() int64
	// IsEmpty reports whether the table had no rows when it was opened.
	IsEmpty() bool
	CountRows() (int, error)
	// StartLookup starts to read the row with the given keys. The function that it returns awaits that row, whose Cells is nil
	// if there is none.
	StartLookup(key []value.Value) (await func() (FactRow, error), err error)
	// ScanBatches calls visit for the rows with the given IDs, or for all if ids is nil, in the order of their IDs. visit may write.
	ScanBatches(ids *roaring64.Bitmap, visit func([]FactRow) error) error
	// ScanFacts calls visit for the rows of q. If isIDOnly is set, their Cells may be nil.
	ScanFacts(q FactQuery, isIDOnly bool, visit func(FactRow) error) error
	// CountOrphans counts the rows whose foreign key refers to one of the facts with the given IDs.
	CountOrphans(ids *roaring64.Bitmap) ([]OrphanedRows, error)
	// ListMissingDays returns the date_key of each day that a calendar lacks for its years, and for the given ones.
	ListMissingDays(calendar string, years []int) ([]int64, error)
	// BuildRepairSQL returns the statement that gives a row a technical key.
	BuildRepairSQL(id int64, linkColumn string, sk int64) string
	// ListNotes returns the messages about what a load changes in the table's columns.
	ListNotes() []string
}

// FactWriter writes one load. Its other methods belong between BeginLoad and FinishLoad, and may report an error in a later call.
type FactWriter interface {
	// BeginLoad creates the table or changes its columns, and records that in load. It may replace the layout of an empty table.
	BeginLoad(load *journal.Load) error
	// InsertRow inserts a row from its encoded keys and fields, and the key of each link. The IDs are consecutive, from GetLastID+1.
	InsertRow(id int64, encoded string, linkKeys []int64) error
	// UpdateRow sets the keys and fields of a stored row to values, and its links' columns to linkKeys.
	UpdateRow(old FactRow, values []value.Value, linkKeys []int64) error
	SetLinkKey(id int64, link *OpenLink, key int64) error
	DeleteRows(ids *roaring64.Bitmap) error
	// FinishLoad adds load to the journal, extends the calendars and infers members. It returns the rows whose foreign key refers
	// to an inferred member that it has removed.
	FinishLoad(load *journal.Load, needs FactRequirements) ([]OrphanedRows, error)
}

// FactRequirements is what a load's facts require of the tables that they link to.
type FactRequirements struct {
	MissingKeys map[string][]string // by dimension table, the encoded natural keys to infer
	Years       map[string][]int    // by calendar table
}
