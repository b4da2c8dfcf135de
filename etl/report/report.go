// Package report holds the plain data that loads and readers both return: outcomes, rows and changes.
package report

import (
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// Outcome is what a load did with a row, or with a key that has no row.
type Outcome string

// The outcomes. All but Closed add up to the rows read.
const (
	New         Outcome = "new"
	Versioned   Outcome = "versioned"
	Overwritten Outcome = "overwritten"
	Unchanged   Outcome = "unchanged"
	Deleted     Outcome = "deleted"
	Duplicate   Outcome = "duplicates"
	Filtered    Outcome = "filtered"
	Rejected    Outcome = "rejected"
	Closed      Outcome = "closed"
)

// The further changes that a rebuild or a retraction can make to a key.
const (
	Removed  Outcome = "removed"  // a version no longer exists
	Reopened Outcome = "reopened" // the key no longer ends
)

// ListChangeOutcomes returns the outcomes that change the table, in the order in which reports list them.
func ListChangeOutcomes() []Outcome {
	return []Outcome{New, Versioned, Overwritten, Reopened, Deleted, Closed, Removed}
}

// GetSymbol returns the sign of one of ListChangeOutcomes: + for a member that appears, - for one that ends, else ~.
func (o Outcome) GetSymbol() string {
	switch o {
	case New, Reopened:
		return "+"
	case Deleted, Closed, Removed:
		return "-"
	}
	return "~"
}

// ConvertOutcome returns the rule's outcome for the row at a line, or with line 0, for a key that has no row.
func ConvertOutcome(o scd.Outcome, line int) Outcome {
	if o == scd.Ended && line == 0 {
		return Closed
	}
	return [...]Outcome{scd.Unchanged: Unchanged, scd.New: New, scd.Versioned: Versioned, scd.Overwritten: Overwritten, scd.Ended: Deleted}[o]
}

// Counts holds the number of rows of each outcome.
type Counts journal.Counts

// GetCounter returns the field that counts an outcome.
func (c *Counts) GetCounter(o Outcome) *int {
	switch o {
	case New:
		return &c.NewCount
	case Versioned:
		return &c.VersionedCount
	case Overwritten:
		return &c.OverwrittenCount
	case Unchanged:
		return &c.UnchangedCount
	case Deleted:
		return &c.DeletedCount
	case Duplicate:
		return &c.DuplicateCount
	case Filtered:
		return &c.FilteredCount
	case Rejected:
		return &c.RejectedCount
	case Closed:
		return &c.ClosedCount
	}
	return new(int)
}

// GetCount returns the count of an outcome.
func (c Counts) GetCount(o Outcome) int { return *c.GetCounter(o) }

// CountWrites returns the number of rows and closed keys that change the table.
func (c Counts) CountWrites() int {
	return c.NewCount + c.VersionedCount + c.OverwrittenCount + c.DeletedCount + c.ClosedCount
}

// Progress is the position of a long-running stage. TotalCount is 0 if it is unknown.
type Progress struct {
	Stage                 string
	DoneCount, TotalCount int64
	RowCount              int
}

// GetFraction returns the completed fraction, or 0 if TotalCount is unknown.
func (p Progress) GetFraction() float64 {
	if p.TotalCount <= 0 {
		return 0
	}
	return min(float64(p.DoneCount)/float64(p.TotalCount), 1)
}

// FieldChange is a field before and after. OldValue equals NewValue if it did not change.
type FieldChange struct {
	Name               string
	Action             job.Action
	OldValue, NewValue value.Value
}

// RowChange is what a load does with one row, or with a key that has no row.
type RowChange struct {
	Outcome Outcome
	File    string
	Line    int           // 0 for a key that has no row
	Key     []value.Value // nil if it could not be parsed
	Fields  []FieldChange // none for a dropped row
	Reason  string        // "" if the outcome needs no explanation
}

// Row is one row of a dimension.
type Row struct {
	SK    int64
	Key   []value.Value
	Cells []value.Value // by table column

	IsInferred bool // it is a placeholder for facts; set only in a key's history
}

// Version is a row, with its position in its key's history.
type Version struct {
	Row
	Number               int
	From, To             value.Time // half-open, whatever the job's intervals; To is "" while it is open
	FirstObservationTime value.Time // its first observation, which is after From if it starts at min_date
	IsChanged            []bool     // by column: it differs from the previous version

	LoadID int // the load whose row started it, or 0
	File   string
	Line   int // 0 if the journal does not have it
}

// AppendVersion adds a key's next row to versions, without its origin.
func AppendVersion(versions []Version, row Row, stored scd.Version) []Version {
	v := Version{Row: row, Number: int(stored.Number), From: stored.From, To: stored.To, IsChanged: make([]bool, len(row.Cells))}
	if v.To == scd.OpenEnd {
		v.To = ""
	}
	for c, n := 0, len(versions); c < len(v.Cells) && n > 0; c++ {
		v.IsChanged[c] = v.Cells[c] != versions[n-1].Cells[c]
	}
	return append(versions, v)
}
