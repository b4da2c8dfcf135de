// Package journal encodes what each load records, and decodes it for undo, late loads and provenance. It does no I/O:
// a store keeps the numbered parts. A load's parts are immutable, so undo only has to delete them.
package journal

import (
	"errors"
	"slices"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// FormatVersion is the number of the journal's layout and encodings. Each number has a migration in package sqlite.
const FormatVersion = 3

// ErrCorrupt reports a part that cannot be decoded.
var ErrCorrupt = errors.New("the journal is damaged")

// PartKind is the type of a part.
type PartKind string

// The kinds of part.
const (
	kindObserved     PartKind = "seen"    // bitmaps of the technical keys that the load observed
	kindNewKeys      PartKind = "born"    // the new keys that needed no record: technical key, line, checksum
	kindRecords      PartKind = "records" // a key record for every other key that the load changed
	kindIndex        PartKind = "index"   // record numbers by the hash of their natural key
	kindTableChanges PartKind = "shown"   // a bitmap of the records that changed the table
	kindAbsent       PartKind = "gone"    // hashes of the natural keys that undated rows deleted
	kindPresent      PartKind = "held"    // hashes of the natural keys that a snapshot contained before they had a version
	kindSkipped      PartKind = "spared"  // hashes of the natural keys of skipped rows, and in a scoped snapshot, of deletes
	kindScope        PartKind = "scope"   // the hashes of a scoped snapshot's values; see HashScope
)

// getRepeatKinds returns the kinds of part that list the keys of a class of scd.Repeat: bitmaps of
// technical keys, and hashes of the natural keys that have no version.
func getRepeatKinds(repeat scd.Repeat) (bitmaps, hashes PartKind) {
	if repeat == scd.RepeatsAll {
		return "repeats_all", "repeats_all_keys"
	}
	return "repeats_last", "repeats_last_keys"
}

// PartStore stores a dimension's parts. A missing part is read as "".
type PartStore interface {
	ReadPart(load int, kind PartKind, number int64) (string, error)
	PutPart(load int, kind PartKind, number int64, data string) error
}

// Counts classifies a load's rows. ReadCount is the sum of the other fields except ClosedCount.
type Counts struct {
	ReadCount        int `json:"read"`
	FilteredCount    int `json:"filtered"`
	DuplicateCount   int `json:"duplicates"`
	RejectedCount    int `json:"rejected"`
	NewCount         int `json:"new"`
	VersionedCount   int `json:"versioned"`
	OverwrittenCount int `json:"overwritten"`
	UnchangedCount   int `json:"unchanged"`
	DeletedCount     int `json:"deleted"`
	ClosedCount      int `json:"closed"` // keys that the file lacked
}

// SourceFile is one source file of a load.
type SourceFile struct {
	Name      string `json:"name"`
	Checksum  string `json:"checksum"`
	LineCount int    `json:"lines"`
	FeedTable string `json:"feed_table,omitempty"` // the table that a change feed's events were of
}

// Load is a load's summary.
type Load struct {
	ID           int          `json:"-"`
	SortTime     value.Time   `json:"moment"`             // the load's sort time
	LatestTime   value.Time   `json:"latest"`             // the sort time of its newest observation
	EarliestTime value.Time   `json:"earliest,omitempty"` // the sort time of its oldest dated row
	RunTime      value.Time   `json:"ran"`
	Files        []SourceFile `json:"files"`
	Counts       Counts       `json:"counts"`

	Columns        []string     `json:"columns"` // the table's, which the parts refer to by position
	Types          []value.Type `json:"types"`   // "" where the job did not map the column
	Actions        scd.Actions  `json:"actions"`
	IgnoredColumns []string     `json:"ignored,omitempty"`     // the source columns that the job did not use
	IsDated        bool         `json:"dated,omitempty"`       // its rows had their own times
	HasDeletes     bool         `json:"has_deletes,omitempty"` // some dated row was a delete; format 1 does not say
	IsSnapshot     bool         `json:"snapshot,omitempty"`    // a key that it lacked was absent
	ScopeIndexes   []int        `json:"scope,omitempty"`       // the columns of close_within; see IsScoped

	KeepsReplacedRows bool     `json:"keeps_replaced,omitempty"` // its records keep the rows that it superseded; formats 1 and 2 do not
	Rewrite           *Rewrite `json:"rewrite,omitempty"`
	RetractingLoadID  int      `json:"-"` // the entry that retracted it, or 0
	HasConvertedTimes bool     `json:"-"` // a later rebuild changed intervals, and so the form of its sort times

	FirstSK     int64      `json:"first_sk"` // it issued the technical keys FirstSK..LastSK
	LastSK      int64      `json:"last_sk"`
	StartTime   value.Time `json:"start"` // of the first versions of new keys
	NewKeyCount int        `json:"born"`
	RecordCount int        `json:"records"`

	ObservedPageNumbers []int64      `json:"seen_pages,omitempty"`
	Repeats             []scd.Repeat `json:"repeats,omitempty"` // the classes that have parts

	Formats map[string]value.Format `json:"formats,omitempty"` // by source column, the decimal marks and date formats that it proved

	AddedColumns       []string `json:"added_columns,omitempty"`
	HasAddedUnknownRow bool     `json:"added_unknown,omitempty"`

	OldDeclaredTypes     map[int]string `json:"old_declared_types,omitempty"` // by index in Columns, the SQL types that it replaced
	PreviousUnknownCells map[int][]byte `json:"unknown_cells,omitempty"`      // by index in Columns, the encoded cells that its labels replaced
}

// LocateLine converts a line number that runs through all the load's files to a file name and a line in it.
func (l *Load) LocateLine(line int) (string, int) {
	if line == 0 && len(l.Files) > 1 {
		return l.Files[0].Name + " and others", 0
	}
	for i, f := range l.Files {
		if line <= f.LineCount || i == len(l.Files)-1 {
			return f.Name, line
		}
		line -= f.LineCount
	}
	return "", 0
}

// HasFile reports whether the load read a file with the checksum.
func (l *Load) HasFile(checksum string) bool {
	return slices.ContainsFunc(l.Files, func(f SourceFile) bool { return f.Checksum == checksum })
}

// FindLatestTime returns the sort time of the newest observation in loads, or "".
func FindLatestTime(loads []Load) value.Time {
	var latest value.Time
	for i := range loads {
		latest = max(latest, loads[i].LatestTime)
	}
	return latest
}

// FindIssuingLoad returns the last of loads that issued a technical key, or nil.
func FindIssuingLoad(loads []Load, sk int64) *Load {
	for i := len(loads) - 1; i >= 0; i-- {
		if loads[i].FirstSK <= sk && sk <= loads[i].LastSK {
			return &loads[i]
		}
	}
	return nil
}
