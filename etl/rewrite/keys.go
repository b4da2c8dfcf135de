package rewrite

import (
	"maps"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// keyTraversal is the state by which a rewrite visits each key that it may change once.
type keyTraversal struct {
	visitedKeys        map[xxh3.Uint128]struct{} // by the hash of their journal key
	visitedSKs         journal.SKSet
	pendingKeys        []pendingKey
	maxPendingKeyCount int          // lets the store look keys up while the rule processes others
	joinedAliases      job.AliasMap // those of the last load, whose rows the journal has under the new key
	visitedCount       int
	updateExamples     []Example // of keys that keep their versions
	changesEveryRow    bool      // a rebuild may change even a key that was always the same

	renewsFingerprints bool // the store has no fingerprints to keep
}

// markVisited reports whether the key is new to the traversal.
func (t *keyTraversal) markVisited(journalKey string) bool {
	hash := xxh3.HashString128(journalKey)
	if _, isVisited := t.visitedKeys[hash]; isVisited {
		return false
	}
	if t.visitedKeys == nil {
		t.visitedKeys = map[xxh3.Uint128]struct{}{}
	}
	t.visitedKeys[hash] = struct{}{}
	return true
}

func (w *rewriter) reportProgress() error {
	const interval = 1024
	w.visitedCount++
	if w.visitedCount%interval != 0 {
		return nil
	}
	w.request.OnProgress(report.Progress{Stage: "Recomputing", RowCount: w.visitedCount})
	return w.ctx.Err()
}

// pendingKey is an encoded key whose stored rows are being looked up.
type pendingKey struct {
	encodedKey string
	lookup     store.PendingLookup
}

func (w *rewriter) startLookup(encoded string) (pendingKey, error) {
	key, err := value.DecodeAll(nil, encoded)
	if err != nil {
		return pendingKey{}, journal.ErrCorrupt
	}
	lookup, err := w.oldTable.StartLookup(key)
	return pendingKey{encoded, lookup}, err
}

// visitKey rewrites an encoded key, unless it has been visited. That may be deferred until drainLookups.
func (w *rewriter) visitKey(encoded string) error {
	if !w.markVisited(encoded) {
		return nil
	}
	pending, err := w.startLookup(encoded)
	if err != nil {
		return err
	}
	w.pendingKeys = append(w.pendingKeys, pending)
	return w.drainLookups(w.maxPendingKeyCount)
}

// drainLookups rewrites the pending keys in order, until at most maxPending remain.
func (w *rewriter) drainLookups(maxPending int) error {
	for ; len(w.pendingKeys) > maxPending; w.pendingKeys = w.pendingKeys[1:] {
		k, err := w.awaitStoredKey(w.pendingKeys[0])
		if err != nil {
			return err
		}
		if k.journalKey != w.pendingKeys[0].encodedKey && !w.markVisited(k.journalKey) {
			continue // another spelling of a collated key
		}
		if err := w.rewriteKeys([]storedKey{k}); err != nil {
			return err
		}
	}
	return nil
}

// visitAliases joins the histories of the encoded oldKeys with that of newKey.
func (w *rewriter) visitAliases(newKey string, oldKeys []string) error {
	var keys []storedKey
	for _, encoded := range append([]string{newKey}, oldKeys...) {
		pending, err := w.startLookup(encoded)
		if err != nil {
			return err
		}
		k, err := w.awaitStoredKey(pending)
		if err != nil {
			return err
		}
		isJoined := len(k.Rows) == 0 && w.joinedAliases[encoded] != ""
		if w.markVisited(k.journalKey) && !isJoined || keys == nil {
			keys = append(keys, k)
		}
	}
	return w.rewriteKeys(keys)
}

// visitRecordKeys visits the keys of those of a load's records that isAffected accepts.
func (w *rewriter) visitRecordKeys(load *journal.Load, isAffected func(*journal.KeyRecord) bool) error {
	for number := range load.RecordCount {
		record, err := w.oldJournal.ReadKeyRecord(load.ID, number)
		if err == nil && isAffected(&record) {
			err = w.visitKey(record.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *rewriter) visitRowKey(row store.Row) error {
	return w.visitKey(string(value.AppendAll(nil, w.oldMetadata.Layout.ExtractKey(row.Values))))
}

// visitAllKeys is the traversal of a rebuild: the aliases, the keys with records, and if necessary the remaining rows.
func (w *rewriter) visitAllKeys() error {
	aliasesByKey, aliases := map[string][]string{}, w.newMetadata.Job.BuildAliasMap()
	w.joinedAliases = w.oldMetadata.Job.BuildAliasMap()
	for _, oldKey := range slices.Sorted(maps.Keys(aliases)) {
		aliasesByKey[aliases[oldKey]] = append(aliasesByKey[aliases[oldKey]], oldKey)
	}
	for _, key := range slices.Sorted(maps.Keys(aliasesByKey)) {
		if err := w.visitAliases(key, aliasesByKey[key]); err != nil {
			return err
		}
	}
	for i := range w.oldMetadata.Loads {
		load := &w.oldMetadata.Loads[i]
		if err := w.visitRecordKeys(load, func(record *journal.KeyRecord) bool { return load.Rewrite == nil || record.IsCheckpoint }); err != nil {
			return err
		}
	}
	if err := w.drainLookups(0); err != nil {
		return err
	}
	if !w.changesEveryRow && !w.renewsFingerprints && !w.oldTable.MayHaveEdits() {
		return nil
	}
	return w.visitRemainingRows()
}

func (w *rewriter) visitRemainingRows() error {
	const pageSize = 1024
	areAlike := !w.oldTable.MayHaveEdits() && !w.hasUnstatedFields()
	for lastSK := int64(math.MinInt64); ; {
		rows, err := w.oldTable.ReadRowsAfter(lastSK, pageSize)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			lastSK = row.SK
			switch issuer := journal.FindIssuingLoad(w.oldMetadata.Loads, row.SK); {
			case row.SK >= w.entry.FirstSK:
				return nil
			case w.visitedSKs.Contains(row.SK):
			case areAlike && issuer != nil && issuer.IsEffective() && (w.rule.NewRule.ShouldBackdate || !w.hasLateSuccessor(issuer)):
				err = w.rewriteConstantKey(row, issuer)
			default:
				err = w.visitRowKey(row)
			}
			if err != nil {
				return err
			}
		}
	}
}

// hasLateSuccessor reports whether a load that ran after issuer has an earlier time, and so may have seen its keys first.
func (w *rewriter) hasLateSuccessor(issuer *journal.Load) bool {
	for i := issuer.ID; i < len(w.oldMetadata.Loads); i++ {
		if later := &w.oldMetadata.Loads[i]; later.IsEffective() && later.SortTime < issuer.SortTime {
			return true
		}
	}
	return false
}

// rewriteConstantKey rewrites a key without records. It has one version, whose values every load that saw it had.
func (w *rewriter) rewriteConstantKey(row store.Row, issuer *journal.Load) error {
	m := store.Member{Key: w.oldMetadata.Layout.ExtractKey(row.Values), Rows: []store.Row{w.extendRow(row)}}
	result, err := w.rule.RewriteConstantKey(row.Version, issuer.ID)
	if err != nil {
		return w.describeKeyError(m.Key, err)
	}
	record := journal.KeyRecord{Key: string(value.AppendAll(nil, m.Key))}
	if err := w.trackResult(m, &result, &record); err != nil || w.writer == nil {
		return err
	}
	return w.writer.WriteMember(m, &result, &record, w.renewsFingerprints)
}

// visitRetractedKeys is the traversal of a retraction. It visits the keys that the load changed or added, and those of which a
// later entry may have recorded that load's part. It visits the others that it saw only if they might depend on it.
func (w *rewriter) visitRetractedKeys() error {
	loads := w.oldMetadata.Loads
	retracted := &loads[w.request.RetractedLoadID-1]
	if err := w.visitRecordKeys(retracted, func(*journal.KeyRecord) bool { return true }); err != nil {
		return err
	}
	for i := retracted.ID; i < len(loads); i++ {
		if err := w.visitLaterKeys(&loads[i], retracted.ID); err != nil {
			return err
		}
	}
	var sks journal.SKSet
	for number := range retracted.NewKeyCount {
		newKey, err := w.oldJournal.ReadNewKey(retracted.ID, number)
		if err != nil {
			return err
		}
		sks.Add(newKey.SK)
	}
	if !w.isIndependentLoad(retracted) {
		if err := w.oldJournal.CollectObservedSKs(retracted.ID, &sks); err != nil {
			return err
		}
	}
	for sk := range sks.IterateDifference(&journal.SKSet{}) {
		if w.visitedSKs.Contains(sk) {
			continue
		}
		row, found, err := w.oldTable.ReadRow(sk)
		if found && sk < w.entry.FirstSK {
			err = w.visitRowKey(row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visitLaterKeys visits the keys whose past an entry has rewritten, or for which it has copied the retracted load's records.
func (w *rewriter) visitLaterKeys(later *journal.Load, retractedID int) error {
	earliest := later.SortTime
	if later.IsDated {
		earliest = min(earliest, later.EarliestTime)
	}
	rule := w.oldMetadata.Rule
	isLate := later.Rewrite == nil && rule.TruncateTime(earliest) <= rule.TruncateTime(journal.FindLatestTime(w.oldMetadata.Loads[:later.ID-1]))
	if !isLate && later.Rewrite == nil && !slices.ContainsFunc(w.oldMetadata.Loads[:later.ID], func(l journal.Load) bool { return l.IsScoped() }) {
		return nil
	}
	return w.visitRecordKeys(later, func(record *journal.KeyRecord) bool {
		return isLate || slices.ContainsFunc(record.Observations, func(m scd.ObservationRecord) bool { return m.HasLoad(retractedID) })
	})
}

// isIndependentLoad reports whether a row of the load that changed nothing can be removed without changing anything. That holds
// if the load has a time of its own, and if every load's rows state the same columns directly.
func (w *rewriter) isIndependentLoad(retracted *journal.Load) bool {
	rule, actions := w.oldMetadata.Rule, w.oldJournal.GetActions(retracted.ID)
	return !actions.HasIndirectAction() && !slices.ContainsFunc(journal.ListEffectiveLoads(w.oldMetadata.Loads), func(l journal.Load) bool {
		return l.IsDated || w.oldJournal.GetActions(l.ID) != actions || l.ID != retracted.ID && rule.TruncateTime(l.SortTime) == rule.TruncateTime(retracted.SortTime)
	}) && !rule.HasIndirectFields
}
