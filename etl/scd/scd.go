// Package scd is the rule of a slowly changing dimension, for one natural key and without I/O.
//
// A key's versions are a function of its observations in time order. The table stores the versions, and the journal
// stores only what the table does not: when the key was observed, and the values that were overwritten since.
// ApplyObservations rebuilds the observations from the two, adds the new ones, folds them into versions, and returns the difference.
package scd

import (
	"time"

	"dimly/etl/value"
)

// OpenEnd is the end time of a version that has not ended. It sorts after every time.
const OpenEnd value.Time = "~"

// Version is one row of the table. From and To are half-open, whatever the table's interval convention.
type Version struct {
	SK       int64
	Number   int64
	From, To value.Time
	Values   []value.Value // by table column
}

// IsValidAt reports whether v is the version valid at t.
func (v Version) IsValidAt(t value.Time) bool { return v.From <= t && t < v.To }

// ObservationKind is what an observation states about its key.
type ObservationKind uint8

// The kinds of observation. The journal stores these numbers.
const (
	Observed ObservationKind = iota // the key had these values
	Absent                          // the key did not exist
	Present                         // the key existed, with its last observed values
)

// Cell is one column's value.
type Cell struct {
	ColumnIndex int
	Value       value.Value
}

// ObservationRecord is an observation as the journal stores it. Its values are omitted: they are the table's, with the OverwrittenCells of all
// later records applied in reverse order.
type ObservationRecord struct {
	SortTime         value.Time
	Kind             ObservationKind
	Actions          Actions
	LoadID           int        // 0 for a row that no load wrote
	Line             int        // 0 if unknown
	SK               int64      // the technical key that this observation created, or 0
	OverwrittenCells []Cell     // the previous values of the columns that this observation overwrote
	RawCells         []Cell     // its own values in the indirect columns where the table does not give them
	InheritsRawCells bool       // it has the raw cells of the previous observation, as one that a summary implies does
	LoadSortTime     value.Time // the sort time of the load LoadID
	IsDated          bool       // SortTime comes from the row, so the load's summary does not imply the record

	Candidates []CandidateObservation // all loads' candidates for the time bucket; nil if the record is the only one
}

// Observation is a key's state at one time.
type Observation struct {
	ObservationRecord
	Values        []value.Value // by table column; nil unless the observation has values
	HasOwnActions bool          // its load has other Actions, so it needs a record
}

// Rule holds the settings that determine a key's versions.
type Rule struct {
	IsDaily            bool
	Precision          time.Duration // the smallest time unit that the table can store; 0 if it has no limit
	MinDate            value.Time
	LatestMinDate      value.Time // the latest MinDate that any load has used
	ShouldBackdate     bool       // a first version starts at MinDate, not at its own time
	Actions            Actions    // the job's
	AddedColumnIndexes []int      // the columns that the job maps and some earlier load did not
	HasIndirectFields  bool       // an observation of the job can have an indirect action
	PreviousColumns    []PreviousColumn
	Loads              []LoadSummary // by load ID minus 1
}

// LoadSummary is what the rule knows of a load.
type LoadSummary struct {
	SortTime                      value.Time
	IsSnapshot, IsScoped, IsDated bool
}

// EncodeSortTime returns the sort time of an observation made at t. A daily rule sorts by the date as written, and within that day
// by the instant.
func (r Rule) EncodeSortTime(t time.Time) value.Time {
	t = t.Truncate(r.Precision)
	if r.IsDaily {
		return value.NewWallTime(t).Day() + " " + value.NewTime(t)
	}
	return value.NewTime(t)
}

// TruncateTime truncates sortTime to its time bucket, at which it takes effect. A key has one observation in each bucket.
func (r Rule) TruncateTime(sortTime value.Time) value.Time {
	if r.IsDaily {
		return sortTime.Day()
	}
	return sortTime
}

// ComputeStartTime returns the start of a first version that is observed at sortTime.
func (r Rule) ComputeStartTime(sortTime value.Time) value.Time {
	if r.ShouldBackdate {
		return r.MinDate
	}
	return r.TruncateTime(sortTime)
}

// KeyHistory is a key's stored state before a load.
type KeyHistory struct {
	Versions   []Version           // in time order, without violations
	Records    []ObservationRecord // in time order
	HasRecords bool                // the records were read, which is optional unless NeedsRecords is true

	ScopedSnapshots []ScopedSnapshot // with the records: those that would close the key if they lacked and covered it
}

// NeedsRecords reports whether observations at or after the sort time first depend on records that versions do not imply.
// latest is the sort time of the newest observation of any key.
func (r Rule) NeedsRecords(versions []Version, first, latest value.Time) bool {
	bucket := r.TruncateTime(first)
	if bucket <= r.TruncateTime(latest) {
		return true
	}
	if len(versions) == 0 {
		return r.HasHiddenValues()
	}
	if r.HasIndirectFields {
		return true
	}
	last := versions[len(versions)-1]
	for _, c := range r.AddedColumnIndexes {
		if last.Values[c].IsNull() { // observed as NULL, or never observed?
			return true
		}
	}
	return bucket <= last.From || last.To != OpenEnd && bucket <= last.To
}

// HasHiddenValues reports whether a key without versions can have values that a later observation keeps: those of a day at
// whose end it was absent.
func (r Rule) HasHiddenValues() bool { return r.IsDaily && r.HasIndirectFields }
