package load

import (
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// rowExecutor loads a store.RowStore, by passing each changed key through package scd.
type rowExecutor struct {
	*session
	store                 store.RowStore
	codec                 store.RowCodec
	journal               *journal.Reader
	latestObservationTime value.Time   // the time of the newest observation before this load
	isInOrder             bool         // the load's time is after latestObservationTime
	writer                *EntryWriter // nil in a preview

	fingerprints           *journal.FingerprintIndex // nil if reading them would cost more than it saves
	validSKs               *journal.SKSet            // for a snapshot, the versions valid at its time
	hasFutureIntervalBound bool                      // a version starts or ends after the load's time, as after a manual edit
	unchangedSKs           journal.SKSet             // the open versions that rows were found to equal, by their fingerprints
	handledSKs             journal.SKSet             // the technical keys of the members that the load has processed
	futureRows             []futureRow               // at most maxExampleCount

	scope             *snapshotScope // nil without close_within
	hasUnstatedFields bool           // a file lacks an optional column
	hasMixedFields    bool           // another file has that column, so the rows' actions differ

	pendingKeys        []pendingKey
	maxPendingKeyCount int // lets the store look keys up while the rule processes others

	onApply func(key string, m store.Member, after []scd.Version) // may be nil
}

func newRowExecutor(s *session, rows store.RowStore) *rowExecutor {
	return &rowExecutor{session: s, store: rows, codec: rows.GetCodec(), journal: rows.GetJournal(), latestObservationTime: journal.FindLatestTime(s.Loads)}
}

func (l *rowExecutor) openSource() error {
	entry := &l.journalEntry
	entry.Types, entry.Actions = l.Layout.Types, l.Layout.Actions
	entry.FirstSK, entry.StartTime = l.store.GetLastSK()+1, l.Rule.ComputeStartTime(entry.SortTime)
	if entry.IsSnapshot || !entry.IsDated {
		entry.LatestTime = entry.SortTime
	}
	entry.KeepsReplacedRows = true
	l.startScope()
	l.Rule.Loads = journal.ListSummaries(append(slices.Clip(l.Loads), *entry))
	l.isInOrder = l.Rule.TruncateTime(entry.SortTime) > l.Rule.TruncateTime(l.latestObservationTime)
	return l.openUnloadedFiles()
}

func (l *rowExecutor) applyRows() (*ingest.Summary, error) {
	return l.applyRowsTo(l, l.input.Size(), l.request.KeepsAllRows || l.request.KeepsDroppedRows) // a duplicate of a matched row is dropped
}

// applyRowsTo reads byteCount bytes (0 if unknown) into sink, which must pass the rows on to l.
// keepsUnchanged is ingest.Options.KeepsUnchanged.
func (l *rowExecutor) applyRowsTo(sink ingest.Sink, byteCount int64, keepsUnchanged bool) (*ingest.Summary, error) {
	if err := l.readTableState(byteCount); err != nil {
		return nil, err
	}
	if err := l.beginWrites(); err != nil {
		return nil, err
	}
	summary, err := l.readFiles("Reading", l.buildIngestOptions(keepsUnchanged), sink)
	if err != nil {
		return nil, err
	}
	l.handledSKs.AddAll(&l.unchangedSKs)
	if l.writer != nil {
		l.writer.journal.AddUnchangedSKs(&l.unchangedSKs)
	}
	if err := l.findOmittedKeys(); err != nil {
		return nil, err
	}
	if err := l.closeMissingKeys(); err != nil {
		return nil, err
	}
	if l.diagnostics.orphanedRows, err = l.store.CheckForeignKeys(&l.journalEntry); err != nil {
		return nil, err
	}
	for _, row := range l.futureRows {
		l.diagnostics.futureRowExamples = append(l.diagnostics.futureRowExamples, describeRow(l.Job, &l.journalEntry, row.key, row.sortTime, row.line))
	}
	l.diagnostics.storeNotes, l.report.Facts = l.store.ListAdoptionNotes(), l.store.GetFactChanges()
	return summary, l.countOpenKeys()
}

// beginWrites sets addedColumns and, unless this is a preview, writer.
func (l *rowExecutor) beginWrites() (err error) {
	added := l.Layout.Names[l.Layout.StoredColumnCount:]
	if l.isWrite {
		if l.writer, err = NewEntryWriter(l.store, &l.journalEntry, l.journal); err != nil {
			return err
		}
		// Kept rows are listed in file order, and matched rows bypass pendingKeys.
		if l.store.EnablePipelining() && !l.request.KeepsAllRows {
			l.maxPendingKeyCount = 192
		}
		added = l.journalEntry.AddedColumns
	}
	if !l.store.IsEmpty() {
		l.addedColumns = added
	}
	return nil
}

func (l *rowExecutor) finishWrite() error {
	return l.writer.Finish(l.isFullyFingerprinted())
}

// readTableState reads, before any write, the fingerprints that identify unchanged rows without a lookup, and the versions
// that a snapshot may close.
func (l *rowExecutor) readTableState(byteCount int64) error {
	if err := l.store.PrepareLookups(); err != nil {
		return err
	}
	if err := l.checkAliases(); err != nil {
		return err
	}
	if l.journalEntry.IsSnapshot {
		l.validSKs = &journal.SKSet{}
	}
	usesFingerprints := l.journalEntry.IsSnapshot && l.scope == nil && l.journalEntry.SortTime >= l.latestObservationTime && l.store.IsFullyFingerprinted()
	if count := l.store.EstimateFingerprintCount(); l.journalEntry.IsSnapshot || byteCount == 0 || byteCount > int64(count) {
		if err := l.indexFingerprints(count, usesFingerprints); err != nil {
			return err
		}
	}
	if l.scope != nil {
		return l.readScopedVersions()
	}
	if !l.journalEntry.IsSnapshot || usesFingerprints {
		return nil
	}
	return l.store.ScanSpans("", nil, func(span store.Span) error {
		if span.To <= l.report.LoadTime {
			return nil
		}
		if span.From <= l.report.LoadTime {
			l.validSKs.Add(span.SK)
		}
		l.hasFutureIntervalBound = l.hasFutureIntervalBound || span.From > l.report.LoadTime || span.To != scd.OpenEnd
		return nil
	})
}

// indexFingerprints indexes the fingerprints that apply at the load's time. If addsToValidSKs, it adds all their versions to
// validSKs.
func (l *rowExecutor) indexFingerprints(count int, addsToValidSKs bool) (err error) {
	ignoresLoadTime := l.journalEntry.IsDated && !l.journalEntry.IsSnapshot
	l.fingerprints, err = journal.NewFingerprintIndex(count, func(add func(xxh3.Uint128, int64)) error {
		return l.store.ScanFingerprints(func(p journal.Fingerprint) error {
			if ignoresLoadTime || p.SinceTime <= l.journalEntry.SortTime {
				add(p.Hash, p.SK)
			}
			if addsToValidSKs {
				l.validSKs.Add(p.SK)
			}
			return nil
		})
	})
	return err
}

// isFullyFingerprinted reports whether the load has processed every open version, so that each has a fingerprint.
func (l *rowExecutor) isFullyFingerprinted() bool {
	return l.journalEntry.IsSnapshot && l.scope == nil && l.isInOrder && l.report.RejectedCount == 0 && !l.hasFutureIntervalBound
}

func (l *rowExecutor) buildIngestOptions(keepsUnchanged bool) ingest.Options {
	o := ingest.Options{HashSeed: l.Layout.HashSeed, OnBind: l.setUnstatedFields}
	o.KeepsUnchanged = keepsUnchanged || l.codec.HasCollatedKeys() || l.scope != nil // RegisterSourceKey and the scope need every row
	if l.fingerprints != nil && !l.store.IsEmpty() {
		o.MatchedKeys, o.FetchedKeys = &l.unchangedSKs, &l.handledSKs
		o.MatchStoredRows = func(rows []ingest.Row) {
			journal.FindSKs(l.fingerprints, rows, func(row *ingest.Row) (*xxh3.Uint128, *int64) { return &row.Hash, &row.TechnicalKey })
			for i := range rows {
				if rows[i].Kind != ingest.Present || l.hasMixedFields {
					rows[i].TechnicalKey = 0
				}
			}
		}
	}
	return o
}
