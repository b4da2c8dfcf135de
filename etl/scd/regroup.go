package scd

// A timeline can be taken apart into one candidate for each load and sort time, and put together again from another set of
// candidates. A retraction, an alias, other intervals and a scoped snapshot all work this way.

import (
	"cmp"
	"slices"

	"dimly/etl/value"
)

// listCandidates returns what each load stated in the timeline, with values, and without the effects of any other load.
func (r Rule) listCandidates(timeline []timelineEntry) []CandidateObservation {
	candidates := make([]CandidateObservation, 0, len(timeline))
	for i := range timeline {
		for _, c := range timeline[i].expandCandidates() {
			repeatingLoads := c.RepeatingLoads
			c.IsReplaced, c.RepeatingLoads = false, nil
			candidates = append(candidates, c)
			for id := range repeatingLoads.iterateIDs() {
				c.LoadID, c.Line, c.LoadSortTime = id, 0, r.Loads[id-1].SortTime
				candidates = append(candidates, c)
			}
		}
	}
	return candidates
}

func sortInReplayOrder(candidates []CandidateObservation) {
	slices.SortStableFunc(candidates, func(a, b CandidateObservation) int {
		return cmp.Or(cmp.Compare(a.SortTime, b.SortTime), cmp.Compare(a.LoadID, b.LoadID))
	})
}

// regroupCandidates returns the timeline that candidates give. Its entries take their technical keys from those of the same
// time bucket in old, which is in time order.
func (r Rule) regroupCandidates(candidates []CandidateObservation, old []timelineEntry) []timelineEntry {
	sortInReplayOrder(candidates)
	timeline := make([]timelineEntry, 0, len(old))
	for len(candidates) > 0 {
		bucket := r.TruncateTime(candidates[0].SortTime)
		var list candidateList
		for ; len(candidates) > 0 && r.TruncateTime(candidates[0].SortTime) == bucket; candidates = candidates[1:] {
			list = list.addCandidate(candidates[0])
		}
		selected := list.findFinalStateIndex()
		e := timelineEntry{Observation: list[selected].toObservation()}
		for ; len(old) > 0 && r.TruncateTime(old[0].SortTime) <= bucket; old = old[1:] {
			if r.TruncateTime(old[0].SortTime) == bucket {
				e.inheritIdentity(&old[0], list)
			}
		}
		if len(list) > 1 || list[0].RepeatingLoads != nil {
			e.setCandidates(list, selected)
		}
		timeline = append(timeline, e)
	}
	return timeline
}

// inheritIdentity gives e the technical keys of old, unless it has some. If old states the same, and list still has its load, e
// also takes its origin and its part in the current load.
func (e *timelineEntry) inheritIdentity(old *timelineEntry, list candidateList) {
	e.SK, e.oldSK = cmp.Or(e.SK, old.SK), cmp.Or(e.oldSK, old.oldSK)
	e.hasIncomingObservation, e.incomingIndex = old.hasIncomingObservation, old.incomingIndex
	if e.Kind != old.Kind || e.Kind == Observed && hasMappedChange(e.Values, old.Values, e.Actions) {
		return
	}
	e.isPinned, e.isNew, e.isCorrection, e.replacedValues = old.isPinned, old.isNew, old.isCorrection, old.replacedValues
	hasOtherCandidates := len(list) > 1 || list[0].RepeatingLoads != nil
	if hasOtherCandidates && list.hasLoad(old.LoadID) {
		e.LoadID, e.Line, e.LoadSortTime = old.LoadID, old.Line, old.LoadSortTime
	}
}

func (list candidateList) hasLoad(id int) bool {
	return slices.ContainsFunc(list, func(c CandidateObservation) bool { return c.LoadID == id || c.RepeatingLoads.containsID(id) })
}

// HasLoad reports whether the load with the given ID stated anything in the record's time bucket.
func (m *ObservationRecord) HasLoad(id int) bool {
	return m.LoadID == id || candidateList(m.Candidates).hasLoad(id)
}

// listAllRecords returns the records of a checkpoint: all of timeline, except what the table alone implies.
func (r Rule) listAllRecords(timeline []timelineEntry, versions []Version) []ObservationRecord {
	records := make([]ObservationRecord, 0, len(timeline))
	for i := range timeline {
		e := &timeline[i]
		if e.LoadID > 0 || e.Candidates != nil || len(e.OverwrittenCells)+len(e.RawCells) > 0 || !r.isBoundary(timeline, i, versions) {
			records = append(records, e.ObservationRecord)
		}
	}
	return records
}

// MatchesCheckpoint reports whether records, as a journal gives them, say all that the records of checkpoint do and no more.
func MatchesCheckpoint(records, checkpoint []ObservationRecord) bool {
	return slices.EqualFunc(records, checkpoint, func(a, b ObservationRecord) bool {
		return a.SortTime == b.SortTime && a.Kind == b.Kind && a.SK == b.SK && a.LoadID == b.LoadID && (a.Kind != Observed || a.Actions == b.Actions) &&
			a.hasRawCellsOf(&b) && slices.Equal(a.OverwrittenCells, b.OverwrittenCells) && hasSameCandidates(&a, &b)
	})
}

func hasSameCandidates(a, b *ObservationRecord) bool {
	if a.Candidates == nil && b.Candidates == nil {
		return isSameOrigin(a.toCandidate(), b.toCandidate())
	}
	return slices.EqualFunc(a.copyCandidates(), b.copyCandidates(), func(a, b CandidateObservation) bool {
		return isSameOrigin(a, b) && a.IsReplaced == b.IsReplaced && slices.Equal(a.RepeatingLoads, b.RepeatingLoads) && (a.Values == nil) == (b.Values == nil) &&
			(a.Values == nil || a.Actions == b.Actions && !hasMappedChange(a.Values, b.Values, a.Actions))
	})
}

// ConvertSortTime returns a sort time of either kind of rule in the form of r. A time from a rule that is not daily has lost its
// zone, so its day is that in UTC.
func (r Rule) ConvertSortTime(t value.Time) value.Time {
	switch isDaily := IsDailySortTime(t); {
	case t == "" || isDaily == r.IsDaily:
		return t
	case isDaily:
		return t[len(t.Day())+1:]
	}
	return t.Day() + " " + t
}

// IsDailySortTime reports whether a daily rule encoded t, as a day followed by a whole time.
func IsDailySortTime(t value.Time) bool {
	const secondDashIndex = len("2024-01-31 2024")
	return len(t) > secondDashIndex && t[secondDashIndex] == '-'
}
