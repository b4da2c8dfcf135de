package scd

import (
	"cmp"
	"slices"

	"dimly/etl/value"
)

// A journal reader rebuilds a key's observation records by replaying the loads in the order in which they ran. For each load
// it applies the repeats, then the implied record, then the stored records.

func (r Rule) findBucket(records []ObservationRecord, at value.Time) (int, bool) {
	bucket := r.TruncateTime(at)
	if n := len(records); n == 0 || r.TruncateTime(records[n-1].SortTime) < bucket {
		return n, false
	}
	return slices.BinarySearchFunc(records, bucket, func(m ObservationRecord, bucket value.Time) int {
		return cmp.Compare(r.TruncateTime(m.SortTime), bucket)
	})
}

// ApplyRepeat updates records for a load with the sort time loadAt that supplied stored rows again.
func ApplyRepeat(records []ObservationRecord, repeat Repeat, load int, loadAt value.Time) {
	for i := len(records) - 1; i >= 0 && repeat != RepeatsNone; i-- {
		list := records[i].copyCandidates()
		rows := list.listRows()
		if len(rows) == 0 {
			continue
		}
		if repeat == RepeatsLast {
			rows, repeat = rows[len(rows)-1:], RepeatsNone
		}
		for _, row := range rows {
			row.LoadID, row.Line, row.LoadSortTime, row.RepeatingLoads = load, 0, loadAt, nil
			list = list.addCandidate(row)
		}
		records[i].Candidates = list
	}
}

// AddImpliedRecord adds a record that a load's summary implies. In a time bucket that already has values it confirms them, since a
// correction would have been stored.
func (r Rule) AddImpliedRecord(records []ObservationRecord, m ObservationRecord) []ObservationRecord {
	i, found := r.findBucket(records, m.SortTime)
	if !found {
		return slices.Insert(records, i, m)
	}
	stored := &records[i]
	list := stored.copyCandidates().addCandidate(m.toCandidate())
	selected := list[list.findFinalStateIndex()]
	switch isSelected := isSameOrigin(selected, m.toCandidate()); {
	case isSelected && (m.Kind != stored.Kind || m.SK != 0):
		*stored = m
	case isSelected:
		stored.SortTime, stored.Actions = m.SortTime, stored.Actions.applyFallback(m.Actions)
	case selected.Kind == stored.Kind:
		stored.SortTime = selected.SortTime
	default:
		selected.Actions = m.Actions
		*stored = selected.toObservation().ObservationRecord
	}
	if stored.Kind != Observed {
		// The table no longer has the values of these. A record that follows restores them.
		list = slices.DeleteFunc(list, func(c CandidateObservation) bool { return c.Kind == Observed && c.Values == nil })
	}
	stored.Candidates = list
	return records
}

// PutRecord adds a stored record. It replaces everything in its time bucket except the candidates that summaries imply.
func (r Rule) PutRecord(records []ObservationRecord, m ObservationRecord) []ObservationRecord {
	i, found := r.findBucket(records, m.SortTime)
	list := slices.DeleteFunc(m.copyCandidates(), CandidateObservation.isImplied)
	if found {
		for _, c := range records[i].copyCandidates() {
			if c.isImplied() {
				list = append(list, c)
			}
		}
		slices.SortStableFunc(list, compareCandidates)
	} else {
		records = slices.Insert(records, i, m)
	}
	m.Candidates = nil
	if len(list) > 0 {
		m.Candidates = list
	}
	records[i] = m
	return records
}
