package store

import (
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// RowStore is a Dimension that reads and writes one key at a time, so that package scd applies the rule.
type RowStore interface {
	Dimension
	RowReader
	RowWriter
	FingerprintStore
	ConstraintChecker
}

// RewriteStore is a RowStore whose whole history can be rebuilt or retracted from.
type RewriteStore interface {
	RowStore
	// OpenRebuild opens the table again for a job that a load might refuse. This dimension, which must have the last load's job,
	// goes on reading the rows and the journal as they are stored, and the result writes them.
	OpenRebuild(j *job.Job) (RewriteStore, error)
	// ReadRowsAfter returns up to limit members' rows whose technical key is above sk, in that order.
	ReadRowsAfter(sk int64, limit int) ([]Row, error)
	// CountVersions returns the number of members' rows.
	CountVersions() (int, error)
	// MayHaveEdits reports whether another client may have written to the table.
	MayHaveEdits() bool
}

// RowReader reads a table by natural key or technical key.
type RowReader interface {
	// GetJournal returns a reader of the journal, valid until the transaction ends.
	GetJournal() *journal.Reader
	// IsEmpty reports whether the table had no members when it was opened.
	IsEmpty() bool
	// EstimateRowCount estimates the row count without a scan.
	EstimateRowCount() (int64, error)
	// PrepareLookups prepares for many calls of ReadMember, without writing to the database.
	PrepareLookups() error
	ReadMember(key []value.Value) (Member, error)
	// PrepareFactLookups makes later reads include inferred members, and returns the result of ResolveAliases for the last load's job.
	PrepareFactLookups() (job.AliasMap, error)
	// StartLookup is ReadMember in two steps, so that the query can run while the caller does other work.
	StartLookup(key []value.Value) (PendingLookup, error)
	ReadRow(sk int64) (row Row, found bool, err error)
	// ScanSpans calls visit for the versions that Query.ValidAt would select, with the cells of the given columns.
	ScanSpans(at value.Time, columns []int, visit func(Span) error) error
	GetCodec() RowCodec
}

// RowCodec converts between a table's stored rows and the rule's versions, without I/O.
type RowCodec interface {
	// HasCollatedKeys reports whether keys with different encodings can be equal.
	HasCollatedKeys() bool
	// EncodeJournalKey returns the encoding under which the journal has a member, given that of its source row.
	EncodeJournalKey(m Member, sourceKey string) string
	// FormatRow returns every column of a row, with an adopted table's dates in dimly's format.
	FormatRow(row Row) report.Row
	// PredictRows returns the rows that RowWriter.WriteMember would leave, at the given clock time.
	PredictRows(m Member, versions []scd.Version, clock value.Time) []Row
	// BuildRepairSQL returns SQL that repairs a member's history, or none if that needs a decision.
	BuildRepairSQL(m Member) []string
}

// FormatVersions returns a key's rows as its history, without their origins.
func FormatVersions(codec RowCodec, rows []Row) (versions []report.Version) {
	for _, row := range rows {
		versions = report.AppendVersion(versions, codec.FormatRow(row), row.Version)
	}
	return versions
}

// PendingLookup is a call of RowReader.ReadMember in progress.
type PendingLookup interface {
	Await() (Member, error)
}

// RowWriter writes one load. All but AllocateSK, GetLastSK and ListAdoptionNotes belong between BeginLoad and FinishLoad.
type RowWriter interface {
	journal.PartStore
	// BeginLoad creates the table or adds columns to it, and records that in load.
	BeginLoad(load *journal.Load) error
	// EnablePipelining moves writes to another goroutine if that is safe, so that one may fail in a later call. It
	// reports whether StartLookup may then run ahead of the writes of other keys.
	EnablePipelining() bool
	// AllocateSK issues a technical key, and GetLastSK returns the highest in use or issued.
	AllocateSK() int64
	GetLastSK() int64
	// InsertMember inserts the first version of a new key, from its encoded key and fields.
	InsertMember(sk int64, encoded string) error
	// WriteMember replaces a member's rows with versions, and returns the changes that undo needs.
	WriteMember(m Member, versions []scd.Version) ([]journal.RowChange, error)
	// FinishLoad adds load to the journal. isFullyFingerprinted says that every open version has a fingerprint.
	FinishLoad(load *journal.Load, isFullyFingerprinted bool) error
	// ListAdoptionNotes returns the messages for the first load into another tool's table.
	ListAdoptionNotes() []string
}

// FingerprintStore caches a hash of each open version, so that a load need not read unchanged rows.
type FingerprintStore interface {
	// EstimateFingerprintCount estimates the number of fingerprints that ScanFingerprints visits.
	EstimateFingerprintCount() int
	// IsFullyFingerprinted reports whether every open version has a fingerprint, and no other is valid after the last load.
	IsFullyFingerprinted() bool
	ScanFingerprints(visit func(journal.Fingerprint) error) error
	// NewFingerprintWriter returns the writer of a load's fingerprints. Flush it before FinishLoad.
	NewFingerprintWriter(load int) *journal.SegmentWriter
}

// ConstraintChecker enforces what the table's owner has declared, in a preview as in a load.
type ConstraintChecker interface {
	// CheckAffinity fails if a column would store another value than the encoded row has.
	CheckAffinity(encoded string) error
	// RegisterSourceKey fails if the load already has another spelling of an encoded key under its collation.
	RegisterSourceKey(encoded string) error
	IsSourceKeyRegistered(encoded string) bool
	// TrackMember and TrackNewKey record a changed member and a new one for CheckForeignKeys.
	TrackMember(m Member, versions []scd.Version, load *journal.Load) error
	TrackNewKey(sk int64, encoded string, load *journal.Load) error
	// CheckForeignKeys must run once, after the last tracked change. It re-keys the facts of the tracked keys, or in a preview
	// counts them. It fails if a row of the load has no parent, and returns the rows that would lose theirs.
	CheckForeignKeys(load *journal.Load) ([]OrphanedRows, error)
	// GetFactChanges returns the counts of CheckForeignKeys.
	GetFactChanges() report.FactChanges
}

// Span is a row's validity interval, with some of its cells. From is not set in a scan of the open versions.
type Span struct {
	SK       int64
	From, To value.Time
	Values   []value.Value
}

// MatchesTime reports whether Query.ValidAt selects a version with the given interval.
func MatchesTime(at, from, to value.Time) bool {
	if at == scd.OpenEnd {
		return to == scd.OpenEnd
	}
	return at == "" || from <= at && at < to
}
