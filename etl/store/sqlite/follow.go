package sqlite

// Facts follow their dimension. A transaction records the natural keys whose validity intervals it changes, and looks up the
// facts of those keys again. A load's new versions come from the rule and not from the table, so its preview counts the same.

import (
	"maps"
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// factRekeyer is the re-keying state of one write of a dimension. Its keys are results of tableLayout.encodeKey.
type factRekeyer struct {
	links          []*rekeyedLink
	previousJob    *job.Job // the one that the facts' keys follow so far; nil if there is none
	checksAllFacts bool     // any fact may have a stale key
	isReset        bool     // no member is inferred

	isPrepared    bool
	aliasKeys     map[string]bool // those that an alias or a merge of either job names
	uncheckedKeys map[string]bool // if checksAllFacts, the keys of the facts that have not been looked up
	batch         []*changedKey   // those that depend on no other key

	deferredKeys        []*changedKey // the others, which rekeyFacts processes in this order
	deferredKeysByKey   map[string]*changedKey
	removedSKs, keptSKs journal.SKSet // of the changed members' rows, before and after
	reusedSKs           []int64       // removed, and given to a placeholder

	referencedSKs map[int64]bool // the placeholders that the owner's foreign keys refer to; nil until it is needed
	changes       report.FactChanges
}

// changedKey is a natural key whose facts must be looked up again.
type changedKey struct {
	key        string
	rawKey     string        // the encoding before any collation is applied
	versions   []scd.Version // after the write; valid if isKnown
	isKnown    bool
	isRequired bool  // a fact load has asked for an inferred member
	formerSK   int64 // of its first version before the write, or 0

	ownerCells map[string]value.Value // by column name, that version's cells in the columns that no job has mapped
	savedCells map[string]value.Value // the result of readSavedCells
}

// openRekeyer leaves d.rekeyer nil if no write can affect a fact or an inferred member.
func (d *Dimension) openRekeyer() error {
	if d.getMode() == store.ModeRead {
		return nil
	}
	links, err := d.ListFactLinks()
	if err != nil || len(links) == 0 && !d.state.HasInferredKeys {
		return err
	}
	f := &factRekeyer{checksAllFacts: d.isEditedSinceLastWrite() || len(d.Loads) == 0, deferredKeysByKey: map[string]*changedKey{}}
	f.links = mapSlice(links, func(link store.FactLink) *rekeyedLink { return &rekeyedLink{FactLink: link} })
	d.rekeyer = f
	f.previousJob, err = d.readPreviousJob()
	return err
}

// isEditedSinceLastWrite reports whether another client may have changed the table since dimly last wrote to it.
func (d *Dimension) isEditedSinceLastWrite() bool {
	return !d.table.hasEditTriggers || d.state.TableSignature != d.computeTableSignature(d.table.createSQL)
}

func (d *Dimension) hasFacts() bool { return d.rekeyer != nil && len(d.rekeyer.links) > 0 }

// deferKey returns the entry of an encoded key in deferredKeys, which it adds if it is new.
func (d *Dimension) deferKey(rawKey string) *changedKey {
	f, key := d.rekeyer, d.Layout.foldEncodedKey(rawKey)
	if f.deferredKeysByKey[key] == nil {
		f.deferredKeysByKey[key] = &changedKey{key: key, rawKey: rawKey}
		f.deferredKeys = append(f.deferredKeys, f.deferredKeysByKey[key])
	}
	return f.deferredKeysByKey[key]
}

// prepareRekeyer reads the keys of the facts that cannot be searched or must all be checked.
func (d *Dimension) prepareRekeyer() error {
	f := d.rekeyer
	if f.isPrepared {
		return nil
	}
	f.isPrepared, f.aliasKeys = true, map[string]bool{}
	if f.previousJob != nil {
		f.checksAllFacts = f.checksAllFacts || !hasSameLookups(f.previousJob, d.Job)
		for _, key := range slices.Concat(listAliasKeys(f.previousJob), listAliasKeys(d.Job)) {
			f.aliasKeys[d.Layout.foldEncodedKey(key)] = true
		}
	}
	if f.checksAllFacts {
		f.uncheckedKeys = map[string]bool{}
	}
	for _, link := range f.links {
		if err := d.prepareLink(link); err != nil {
			return err
		}
	}
	return d.readPlaceholders()
}

// hasSameLookups reports whether two jobs convert a fact's key and date, and date a placeholder, in the same way.
func hasSameLookups(a, b *job.Job) bool {
	return a.IntervalStyle == b.IntervalStyle && a.MinDate == b.MinDate && a.MaxDate == b.MaxDate &&
		slices.EqualFunc(a.Keys, b.Keys, func(x, y job.Column) bool { return x.Type == y.Type })
}

func listAliasKeys(j *job.Job) []string {
	var keys []string
	for oldKey, newKey := range j.BuildAliasMap() {
		keys = append(keys, oldKey, newKey)
	}
	for _, merge := range j.ListMerges() {
		keys = append(keys, merge.Keys...)
	}
	return keys
}

// trackVersions records that a load or a rewrite replaces a member's rows with versions. It must precede that write.
func (d *Dimension) trackVersions(m store.Member, versions []scd.Version) error {
	f := d.rekeyer
	if f == nil {
		return nil
	}
	if err := d.prepareRekeyer(); err != nil {
		return err
	}
	if err := d.trackRows(m, versions); err != nil {
		return err
	}
	key := d.Layout.encodeKey(m.Key)
	isSame := slices.EqualFunc(m.Rows, versions, func(a store.Row, b scd.Version) bool { return a.SK == b.SK && a.From == b.From && a.To == b.To })
	intervals := mapSlice(versions, func(v scd.Version) scd.Version { return scd.Version{SK: v.SK, From: v.From, To: v.To} })
	switch {
	case f.aliasKeys[key] || len(versions) == 0:
		entry := d.deferMember(m)
		entry.versions, entry.isKnown = intervals, true
	case f.checksAllFacts && f.uncheckedKeys[key] || !f.checksAllFacts && !isSame:
		delete(f.uncheckedKeys, key)
		f.batch = append(f.batch, &changedKey{key: key, versions: intervals})
	}
	const maxBatchSize = 4096 // each batch drains the statement queue
	if len(f.batch) < maxBatchSize {
		return nil
	}
	return d.flushBatch()
}

// trackFirstVersion is trackVersions for a new key, from its encoded key and fields. It is fast for a key without facts.
func (d *Dimension) trackFirstVersion(sk int64, encoded string, start value.Time) (err error) {
	if d.rekeyer == nil {
		return nil
	}
	if err := d.prepareRekeyer(); err != nil {
		return err
	}
	fields := encoded
	for range d.Layout.Keys {
		if _, fields, err = value.Decode(fields); err != nil {
			return err
		}
	}
	f, rawKey := d.rekeyer, encoded[:len(encoded)-len(fields)]
	if key := d.Layout.foldEncodedKey(rawKey); f.checksAllFacts && !f.uncheckedKeys[key] && !f.aliasKeys[key] {
		return nil
	}
	key, err := value.DecodeAll(nil, rawKey)
	if err != nil {
		return err
	}
	return d.trackVersions(store.Member{Key: key}, []scd.Version{{SK: sk, From: start, To: scd.OpenEnd}})
}

// trackRevertedVersions is trackVersions for an undo, after which the versions are read from the table.
func (d *Dimension) trackRevertedVersions(m store.Member, restored []store.Row) error {
	if d.rekeyer == nil {
		return nil
	}
	d.deferMember(m)
	return d.trackRows(m, store.Member{Rows: restored}.ListVersions())
}

func (d *Dimension) deferMember(m store.Member) *changedKey {
	entry := d.deferKey(string(value.AppendAll(nil, m.Key)))
	if len(m.Rows) > 0 {
		entry.formerSK, entry.ownerCells = m.Rows[0].SK, d.extractOwnerCells(m.Rows[0])
	}
	return entry
}

func (d *Dimension) trackRows(m store.Member, versions []scd.Version) error {
	for _, row := range m.Rows {
		d.rekeyer.removedSKs.Add(row.SK)
	}
	for _, v := range versions {
		d.rekeyer.keptSKs.Add(v.SK)
	}
	if len(versions) == 0 {
		return nil
	}
	return d.endPlaceholders(m.Key, versions)
}

func (d *Dimension) flushBatch() error {
	f := d.rekeyer
	for _, entry := range f.batch {
		if err := d.lookUpFacts([]string{entry.key}, entry.versions); err != nil {
			return err
		}
	}
	f.batch = f.batch[:0]
	return nil
}

// rekeyFacts looks up the remaining keys' facts, adds and removes inferred members, and writes the facts' new keys. It must
// follow the last call of AllocateSK.
func (d *Dimension) rekeyFacts() error {
	f := d.rekeyer
	if f == nil {
		return nil
	}
	if err := d.prepareRekeyer(); err != nil {
		return err
	}
	if err := d.flushBatch(); err != nil {
		return err
	}
	if err := d.flushInserts(); err != nil {
		return err
	}
	aliases, err := store.ResolveAliases(d.Job, d.readNewVersions)
	if err != nil {
		return err
	}
	d.deferDependentKeys()
	if err := d.processDeferredKeys(aliases); err != nil {
		return err
	}
	if err := d.restoreReusedKeys(f.reusedSKs); err != nil {
		return err
	}
	return d.updateFacts()
}

// readNewVersions returns the versions that an encoded key has after the write.
func (d *Dimension) readNewVersions(key string) ([]scd.Version, error) {
	if entry := d.rekeyer.deferredKeysByKey[d.Layout.foldEncodedKey(key)]; entry != nil && entry.isKnown {
		return entry.versions, nil
	}
	if key == noKey {
		return nil, nil
	}
	if err := d.PrepareLookups(); err != nil {
		return nil, err
	}
	return d.readVersions(key)
}

// deferDependentKeys adds the keys whose facts may change although their own versions do not.
func (d *Dimension) deferDependentKeys() {
	f := d.rekeyer
	if f.checksAllFacts {
		for _, key := range slices.Concat(slices.Sorted(maps.Keys(f.uncheckedKeys)), slices.Sorted(maps.Keys(d.placeholderSKsByKey))) {
			d.deferKey(key)
		}
	}
	if f.previousJob == nil {
		return
	}
	oldAliases, newAliases := f.previousJob.BuildAliasMap(), d.Job.BuildAliasMap()
	for _, key := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(oldAliases)), slices.Collect(maps.Keys(newAliases))))) {
		if oldAliases[key] != newAliases[key] {
			d.deferKey(key)
			d.deferKey(oldAliases.Resolve(key))
		}
	}
	oldMerges, newMerges := f.previousJob.ListMerges(), d.Job.ListMerges()
	isSame := slices.EqualFunc(oldMerges, newMerges, func(a, b job.Merge) bool { return a.HasSurvivor == b.HasSurvivor && slices.Equal(a.Keys, b.Keys) })
	isDeferred := func(key string) bool { return f.deferredKeysByKey[d.Layout.foldEncodedKey(key)] != nil }
	for _, merge := range slices.Concat(oldMerges, newMerges) {
		if !isSame || slices.ContainsFunc(merge.Keys, isDeferred) { // its survivor may have changed
			for _, key := range merge.Keys {
				d.deferKey(key)
			}
		}
	}
}

func (d *Dimension) processDeferredKeys(aliases job.AliasMap) error {
	f, newKeys, oldKeys := d.rekeyer, map[string]string{}, map[string][]string{}
	for oldKey, newKey := range aliases {
		if oldKey, target := d.Layout.foldEncodedKey(oldKey), d.Layout.foldEncodedKey(newKey); oldKey != target {
			newKeys[oldKey], oldKeys[target] = newKey, append(oldKeys[target], oldKey)
		}
	}
	for i := 0; i < len(f.deferredKeys); i++ { // the list grows by the keys that its aliases resolve to
		entry := f.deferredKeys[i]
		factKeys := append([]string{entry.key}, oldKeys[entry.key]...)
		if newKey, isAlias := newKeys[entry.key]; isAlias {
			d.deferKey(newKey)
			factKeys = nil
		}
		versions, err := d.readNewVersions(entry.key)
		if err == nil && len(versions) == 0 && entry.key != noKey {
			versions, err = d.syncPlaceholder(entry, factKeys)
		}
		if err == nil {
			err = d.lookUpFacts(factKeys, versions)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// GetFactChanges implements store.ConstraintChecker.
func (d *Dimension) GetFactChanges() report.FactChanges {
	if d.rekeyer == nil {
		return report.FactChanges{}
	}
	return d.rekeyer.changes
}

// rekeyAfterRevert re-keys the facts after an undo or a reset, under the job and the columns that the table now has.
func (d *Dimension) rekeyAfterRevert(result *store.RevertResult) error {
	if d.rekeyer == nil {
		return nil
	}
	reverted, err := d.inspectDimension(d.Job)
	if err != nil || reverted.rekeyer == nil {
		return err
	}
	reverted.rekeyer, reverted.inboundKeys = d.rekeyer, d.inboundKeys
	d.rekeyer.checksAllFacts = d.rekeyer.checksAllFacts || len(d.Loads) == 0
	result.Orphans, err = reverted.rekeyWithoutLoad()
	result.Facts = d.rekeyer.changes
	return err
}

// rekeyWithoutLoad is rekeyFacts as a complete write. It returns the rows that lose their parent.
func (d *Dimension) rekeyWithoutLoad() ([]store.OrphanedRows, error) {
	if err := d.beginWrites(); err != nil {
		return nil, err
	}
	if err := d.readLastSK(); err != nil {
		return nil, err
	}
	if err := d.rekeyFacts(); err != nil {
		return nil, err
	}
	orphans, err := d.countChildRows()
	if err != nil {
		return nil, err
	}
	if len(d.modifiedSKs) > 0 {
		if err := d.refreshRecentTable(d.Job.RecentDayCount, &journal.Load{FirstSK: 1}); err != nil {
			return nil, err
		}
	}
	return orphans, d.finishWrites()
}
