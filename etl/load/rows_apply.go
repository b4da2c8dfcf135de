package load

import (
	"slices"

	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Observe implements ingest.Sink. Unchanged rows and new keys, which are nearly all of a large load, need only the rule's
// first and fifth lines, and take fast paths.
func (l *rowExecutor) Observe(rows []ingest.Row) error {
	row := &rows[0]
	l.journalEntry.LatestTime = max(l.journalEntry.LatestTime, rows[len(rows)-1].SortTime)
	if err := l.store.RegisterSourceKey(row.Key()); err != nil {
		return err
	}
	if l.journalEntry.EarliestTime == "" || row.SortTime < l.journalEntry.EarliestTime {
		l.journalEntry.EarliestTime = row.SortTime
	}
	if err := l.extendScope(rows); err != nil {
		return err
	}
	if row.TechnicalKey != 0 && len(rows) == 1 {
		return l.recordUnchangedRow(row)
	}
	needsRule := l.hasMixedFields || len(l.Loads) > 0 && l.Rule.HasHiddenValues()
	return l.observeKey(rows, l.isInOrder && !needsRule && row.Kind == ingest.Present && row.SortTime == "")
}

// observeKey processes the rows of a key that is not known to be unchanged. If allowsFastPath, a new key bypasses the rule.
func (l *rowExecutor) observeKey(rows []ingest.Row, allowsFastPath bool) error {
	for i := range rows {
		encoded := rows[i].EncodedValues
		if rows[i].Kind != ingest.Present {
			encoded = rows[i].Key()
		}
		if err := l.store.CheckAffinity(encoded); err != nil {
			return err
		}
	}
	if allowsFastPath && l.store.IsEmpty() {
		return l.insertNewKey(&rows[0])
	}
	lookup, err := l.startLookup(rows[0].Key())
	if err != nil {
		return err
	}
	l.pendingKeys = append(l.pendingKeys, pendingKey{slices.Clone(rows), allowsFastPath, lookup})
	return l.drainLookups(l.maxPendingKeyCount)
}

// pendingKey is a key whose stored rows are being looked up.
type pendingKey struct {
	rows           []ingest.Row
	allowsFastPath bool
	lookup         store.PendingLookup
}

// Flush implements ingest.Sink.
func (l *rowExecutor) Flush() error { return l.drainLookups(0) }

// drainLookups applies the pending keys in order, until at most maxPending remain.
func (l *rowExecutor) drainLookups(maxPending int) error {
	for ; len(l.pendingKeys) > maxPending; l.pendingKeys = l.pendingKeys[1:] {
		if err := l.applyPendingKey(l.pendingKeys[0]); err != nil {
			return err
		}
		l.pendingKeys[0] = pendingKey{}
	}
	return nil
}

func (l *rowExecutor) applyPendingKey(k pendingKey) error {
	row := &k.rows[0]
	m, isHandled, err := l.awaitLookup(k.lookup)
	switch {
	case err != nil:
		return err
	case isHandled && (row.TechnicalKey == 0 || row.SortTime != ""): // only what-if passes a row with a TechnicalKey here
		return ingest.ErrRepeatedKey
	case k.allowsFastPath && len(m.Rows) == 0 && m.InferredSK == 0:
		return l.insertNewKey(row)
	}
	incoming, err := l.buildObservations(k.rows)
	if err != nil {
		return err
	}
	return l.applyRule(row.Key(), m, incoming, k.rows)
}

// recordUnchangedRow counts a row that equals its key's open version.
func (l *rowExecutor) recordUnchangedRow(row *ingest.Row) error {
	if row.SortTime != "" {
		l.unchangedSKs.Add(row.TechnicalKey)
	}
	return l.report.recordRow(report.Unchanged, row)
}

func (l *rowExecutor) insertNewKey(row *ingest.Row) error {
	sk, encoded := l.store.AllocateSK(), l.clearUnstatedValues(row.EncodedValues)
	if err := l.store.TrackNewKey(sk, encoded, &l.journalEntry); err != nil {
		return err
	}
	if l.writer != nil {
		if err := l.writer.insertMember(sk, row, encoded); err != nil {
			return err
		}
	}
	return l.report.recordRow(report.New, row)
}

// readMember reads a key's rows and adds them to handledSKs. It reports whether they were already handled.
func (l *rowExecutor) readMember(encoded string) (m store.Member, isHandled bool, err error) {
	lookup, err := l.startLookup(encoded)
	if err != nil {
		return m, false, err
	}
	return l.awaitLookup(lookup)
}

func (l *rowExecutor) startLookup(encoded string) (store.PendingLookup, error) {
	key, err := value.DecodeAll(make([]value.Value, 0, len(l.Job.Keys)), encoded)
	if err != nil {
		return nil, err
	}
	return l.store.StartLookup(key)
}

func (l *rowExecutor) awaitLookup(lookup store.PendingLookup) (m store.Member, isHandled bool, err error) {
	if m, err = lookup.Await(); err != nil {
		return m, false, err
	}
	if m.InferredSK != 0 {
		l.handledSKs.Add(m.InferredSK)
	}
	for _, row := range m.Rows {
		if l.unchangedSKs.Contains(row.SK) || l.handledSKs.Contains(row.SK) {
			isHandled = true
		} else {
			l.handledSKs.Add(row.SK)
		}
	}
	return m, isHandled, nil
}

// buildObservations converts a key's rows. A dated snapshot adds one at the load's time: the key exists, unless its last row
// until then is a delete.
func (l *rowExecutor) buildObservations(rows []ingest.Row) ([]scd.Observation, error) {
	incoming := make([]scd.Observation, 0, len(rows)+1)
	for i := range rows {
		row, o := &rows[i], l.newObservation(scd.Absent)
		o.Line, o.IsDated = row.Line, row.SortTime != ""
		if o.IsDated {
			o.SortTime = row.SortTime
		}
		if row.Kind == ingest.Present {
			var err error
			if o.Values, err = l.Layout.DecodeRow(row.EncodedValues); err != nil {
				return nil, err
			}
			o.Kind = scd.Observed
			l.setOwnActions(&o)
		}
		incoming = append(incoming, o)
	}
	if !l.journalEntry.IsDated || !l.journalEntry.IsSnapshot {
		return incoming, nil
	}
	index, kind := len(incoming), scd.Present
	for index > 0 && incoming[index-1].SortTime > l.journalEntry.SortTime {
		index--
	}
	if index > 0 {
		kind = scd.GetSnapshotKind(incoming[index-1].Kind)
	}
	return slices.Insert(incoming, index, l.newObservation(kind)), nil
}

// newObservation returns an observation at the load's time.
func (l *rowExecutor) newObservation(kind scd.ObservationKind) scd.Observation {
	return scd.Observation{ObservationRecord: scd.ObservationRecord{
		SortTime: l.journalEntry.SortTime, Kind: kind, Actions: l.journalEntry.Actions, LoadID: l.journalEntry.ID, LoadSortTime: l.journalEntry.SortTime,
	}}
}

// applyRule applies the rule to one key. rows correspond to the observations that have a line.
func (l *rowExecutor) applyRule(key string, m store.Member, incoming []scd.Observation, rows []ingest.Row) (err error) {
	history := scd.KeyHistory{Versions: m.ListVersions()}
	if violation := m.FindViolations(); len(violation) > 0 {
		return l.newViolationError(m, violation[0]).WithLocation(l.report.Database, 0)
	}
	journalKey := l.codec.EncodeJournalKey(m, key)
	isMissing := rows == nil && l.diagnostics.closingReason == reasonMissing
	if l.Rule.NeedsRecords(history.Versions, incoming[0].SortTime, l.latestObservationTime) {
		if history, err = l.journal.ReadHistory(journalKey, history.Versions); err != nil {
			return err
		}
		if l.scope != nil && isMissing {
			history.ScopedSnapshots = append(history.ScopedSnapshots, l.buildScopedSnapshot())
		}
	}
	result := l.Rule.ApplyObservations(history, incoming, m.BindSKAllocator(l.store.AllocateSK))
	if l.onApply != nil {
		l.onApply(key, m, result.Versions)
	}
	if result.IsChanged {
		if err := l.store.TrackMember(m, result.Versions, &l.journalEntry); err != nil {
			return err
		}
	}
	record := journal.KeyRecord{Key: journalKey, Observations: result.Records, IsCheckpoint: result.IsCheckpoint}
	l.diagnostics.countKeyChanges(history.Versions, &result)
	if err := l.countOutcomes(m.Key, incoming, result.Effects, rows, &record); err != nil || l.writer == nil {
		return err
	}
	l.trackEndedKey(history.Versions, result.Versions)
	record.SetReopeningLine(l.journalEntry.ID)
	if !history.HasRecords {
		result.StableSinceTime = max(result.StableSinceTime, l.latestObservationTime) // the unread records may be that late
	}
	isPresent := !slices.ContainsFunc(incoming, func(o scd.Observation) bool { return o.Kind == scd.Absent && !o.IsDated })
	l.writer.recordPresence(journalKey, &result, isPresent)
	if l.scope != nil && !isPresent && !isMissing {
		l.writer.journal.AddSkippedKey(journalKey) // it is gone whatever its scope
	}
	return l.writer.WriteMember(m, &result, &record, l.fingerprints != nil || !isPresent)
}

// RetainKey implements ingest.Sink.
func (l *rowExecutor) RetainKey(key string) error {
	m, isHandled, err := l.readMember(key)
	if err == nil && !isHandled && l.writer != nil && l.journalEntry.IsSnapshot {
		l.writer.journal.AddSkippedKey(l.codec.EncodeJournalKey(m, key))
	}
	return err
}

// DropMergedKey implements ingest.Sink.
func (l *rowExecutor) DropMergedKey(key string) error {
	m, isHandled, err := l.readMember(key)
	if err != nil || isHandled || l.store.IsSourceKeyRegistered(key) {
		return err
	}
	l.journalEntry.LatestTime = max(l.journalEntry.LatestTime, l.journalEntry.SortTime)
	previousCount := l.report.ClosedCount
	err = l.closeKey(key, m, reasonMergedByDedupe)
	l.report.MergedKeyCount += l.report.ClosedCount - previousCount
	return err
}

// closeKey closes a key that has no row in the load.
func (l *rowExecutor) closeKey(key string, m store.Member, reason string) error {
	l.diagnostics.closingReason = reason
	return l.applyRule(key, m, []scd.Observation{l.newObservation(scd.Absent)}, nil)
}

// closeMissingKeys closes the keys that a snapshot lacks.
func (l *rowExecutor) closeMissingKeys() error {
	if l.validSKs == nil {
		return nil
	}
	l.finishScope()
	previousCount, missingCount := l.report.ClosedCount, 0
	for sk := range l.validSKs.IterateDifference(&l.handledSKs) {
		missingCount++
		if missingCount%1024 == 0 {
			l.request.OnProgress(report.Progress{Stage: "Closing missing keys", RowCount: missingCount})
		}
		row, _, err := l.store.ReadRow(sk)
		if err != nil {
			return err
		}
		key := string(value.AppendAll(nil, l.Layout.ExtractKey(row.Values)))
		m, _, err := l.readMember(key)
		if err == nil {
			err = l.closeKey(key, m, reasonMissing)
		}
		if err != nil {
			return err
		}
	}
	// A first version backdated to before its key's first observation is valid, but does not count as an open key.
	l.diagnostics.openKeyCount = l.validSKs.Len() - (missingCount - (l.report.ClosedCount - previousCount))
	return l.retractSupersededRows()
}

// retractSupersededRows handles a daily snapshot that corrects another. A missing key may be deleted by the end of that day,
// while a later version still has values from a row of the corrected load.
func (l *rowExecutor) retractSupersededRows() error {
	for i := range l.Loads {
		corrected := &l.Loads[i]
		if !l.Rule.IsDaily || !corrected.IsDated || !corrected.IsEffective() || corrected.SortTime != l.journalEntry.SortTime {
			continue
		}
		for number := range corrected.RecordCount {
			record, err := l.journal.ReadKeyRecord(corrected.ID, number)
			if err == nil {
				err = l.retractSupersededRow(record)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *rowExecutor) retractSupersededRow(record journal.KeyRecord) error {
	if !slices.ContainsFunc(record.Observations, func(m scd.ObservationRecord) bool { return l.Rule.TruncateTime(m.SortTime) == l.report.LoadTime }) {
		return nil
	}
	m, isHandled, err := l.readMember(record.Key)
	predatesLoad := slices.ContainsFunc(m.Rows, func(row store.Row) bool { return row.SK < l.journalEntry.FirstSK })
	if err != nil || isHandled || !predatesLoad {
		return err
	}
	return l.closeKey(record.Key, m, reasonMissing)
}
