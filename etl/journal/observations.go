package journal

import (
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// skOwnershipRange is a range of load indexes during which a technical key belonged to a natural key.
type skOwnershipRange struct {
	sk                           int64
	startLoadIndex, endLoadIndex int // the end is exclusive
}

func (t skOwnershipRange) containsLoad(load int) bool {
	return t.startLoadIndex <= load && load < t.endLoadIndex
}

// ReadHistory returns an encoded key's history, with its records.
func (r *Reader) ReadHistory(key string, versions []scd.Version) (history scd.KeyHistory, err error) {
	history = scd.KeyHistory{Versions: versions, HasRecords: true}
	if history.Records, err = r.ReadObservations(key, versions); err != nil {
		return history, err
	}
	history.ScopedSnapshots, err = r.listScopedSnapshots(xxh3.HashString(key))
	return history, err
}

// ReadObservations returns the observation records of an encoded key, in time order.
func (r *Reader) ReadObservations(key string, versions []scd.Version) ([]scd.ObservationRecord, error) {
	hash := xxh3.HashString(key)
	ownerships := make([]skOwnershipRange, 0, len(versions))
	for _, v := range versions {
		ownerships = append(ownerships, r.findOwnership(v.SK, len(r.loads)))
	}
	records, start := make([]*KeyRecord, len(r.loads)), 0
	for i, l := range slices.Backward(r.loads) {
		record, err := l.findRecord(key, hash)
		if err != nil {
			return nil, err
		}
		records[i] = record
		if record == nil {
			continue
		}
		if record.IsCheckpoint {
			start = i
			break
		}
		for _, row := range record.Rows {
			if row.Operation == Deleted {
				ownerships = append(ownerships, r.findOwnership(row.SK, i))
			}
		}
	}
	observations := make([]scd.ObservationRecord, 0, len(r.loads))
	for i := start; i < len(r.loads); i++ {
		l, record := r.loads[i], records[i]
		if record != nil && record.IsCheckpoint {
			observations = append(observations, filterStoredRecords(record.Observations, ownerships, i)...)
			continue
		}
		if !l.IsEffective() {
			continue
		}
		repeat, err := l.readRepeat(hash, ownerships, i)
		if err != nil {
			return nil, err
		}
		scd.ApplyRepeat(observations, repeat, l.ID, l.SortTime)
		observation, implied, err := l.readImpliedRecord(hash, ownerships, i)
		if err != nil {
			return nil, err
		}
		if implied {
			observations = r.rule.AddImpliedRecord(observations, observation)
		}
		if record == nil {
			continue
		}
		for _, m := range filterStoredRecords(record.Observations, ownerships, i) {
			observations = r.rule.PutRecord(observations, m)
		}
	}
	return observations, nil
}

// filterStoredRecords returns those of the records that the load at index i stored which still hold. Manually deleted rows have
// no ownership, so a key without any row from that time loses its observed values, and a technical key that table-max has
// reissued is not claimed twice.
func filterStoredRecords(stored []scd.ObservationRecord, ownerships []skOwnershipRange, i int) []scd.ObservationRecord {
	for n := range stored {
		if sk := stored[n].SK; sk != 0 && !slices.ContainsFunc(ownerships, func(t skOwnershipRange) bool { return t.sk == sk && t.containsLoad(i) }) {
			stored[n].SK = 0
		}
	}
	if slices.ContainsFunc(ownerships, func(t skOwnershipRange) bool { return t.startLoadIndex <= i }) {
		return stored
	}
	return slices.DeleteFunc(stored, func(m scd.ObservationRecord) bool { return m.Kind == scd.Observed })
}

func (l *loadReader) newImpliedRecord(kind scd.ObservationKind) scd.ObservationRecord {
	return scd.ObservationRecord{SortTime: l.SortTime, Kind: kind, Actions: l.actions, LoadID: l.ID, LoadSortTime: l.SortTime, InheritsRawCells: true}
}

// findOwnership searches backwards from the load index end for the load that issued sk, since table-max can reissue a key.
func (r *Reader) findOwnership(sk int64, end int) skOwnershipRange {
	for i := end - 1; i > 0; i-- {
		if r.loads[i].FirstSK <= sk && sk <= r.loads[i].LastSK {
			return skOwnershipRange{sk, i, end}
		}
	}
	return skOwnershipRange{sk, 0, end}
}

// readImpliedRecord returns the record of a key that the summary of the load at index i implies, if any.
func (l *loadReader) readImpliedRecord(hash uint64, ownerships []skOwnershipRange, i int) (scd.ObservationRecord, bool, error) {
	observation := l.newImpliedRecord(scd.Observed)
	for _, t := range ownerships {
		if !t.containsLoad(i) {
			continue
		}
		isObserved, err := l.hasBit(kindObserved, t.sk)
		switch {
		case err != nil:
			return observation, false, err
		case !isObserved:
			continue
		case l.IsDated:
			observation.Kind = scd.Present
			return observation, l.IsSnapshot, nil
		case l.FirstSK <= t.sk && t.sk <= l.LastSK:
			observation.Line, err = l.findNewKeyLine(t.sk)
			if observation.Line > 0 {
				observation.SK = t.sk
			}
		}
		return observation, true, err
	}
	if l.IsSnapshot && l.IsDated {
		if isPresent, err := l.containsHash(kindPresent, hash); isPresent || err != nil {
			observation.Kind = scd.Present
			return observation, true, err
		}
	}
	observation.Kind = scd.Absent
	if l.IsSnapshot && !l.IsScoped() {
		isSkipped, err := l.containsHash(kindSkipped, hash)
		return observation, !isSkipped, err
	}
	isAbsent, err := l.containsHash(kindAbsent, hash)
	return observation, isAbsent, err
}

// readRepeat returns which stored rows of a key the load at index i repeated.
func (l *loadReader) readRepeat(hash uint64, ownerships []skOwnershipRange, i int) (scd.Repeat, error) {
	for _, repeat := range l.Repeats {
		bitmapKind, hashKind := getRepeatKinds(repeat)
		for _, t := range ownerships {
			if !t.containsLoad(i) {
				continue
			}
			if found, err := l.hasBit(bitmapKind, t.sk); found || err != nil {
				return repeat, err
			}
		}
		if found, err := l.containsHash(hashKind, hash); found || err != nil {
			return repeat, err
		}
	}
	return scd.RepeatsNone, nil
}

// KeyFilter is the sorted hashes of some natural keys.
type KeyFilter []uint64

// MayContain reports whether an encoded key's hash is in the filter.
func (f KeyFilter) MayContain(key []byte) bool {
	_, found := slices.BinarySearch(f, xxh3.Hash(key))
	return found
}

// ListOverwrittenKeys returns every key in which an observation after the time first, and up to end, has
// overwritten a value. It may include others.
func (r *Reader) ListOverwrittenKeys(first, end value.Time) (KeyFilter, error) {
	var keys KeyFilter
	overwrites := func(m scd.ObservationRecord) bool {
		return (len(m.OverwrittenCells) > 0 || m.Actions.HasIndirectAction()) && r.rule.TruncateTime(m.SortTime) <= end
	}
	var latest value.Time
	for _, l := range r.loads {
		latest = max(latest, r.rule.TruncateTime(l.LatestTime))
		if l.Rewrite == nil && (latest <= first || !l.IsDated && r.rule.TruncateTime(l.SortTime) > end) {
			continue
		}
		for number := range l.RecordCount {
			record, err := l.readRecord(number)
			if err != nil {
				return nil, err
			}
			if slices.ContainsFunc(record.Observations, overwrites) {
				keys = append(keys, xxh3.HashString(record.Key))
			}
		}
	}
	slices.Sort(keys)
	return keys, nil
}
