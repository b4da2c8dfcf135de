package scd

import (
	"slices"

	"dimly/etl/value"
)

// mergeObservations merges incoming into timeline by time bucket, and sets the effects that do not depend on the fold.
func (r Rule) mergeObservations(timeline []timelineEntry, incoming []Observation, effects []Effect) []timelineEntry {
	merged := make([]timelineEntry, 0, len(timeline)+len(incoming))
	lastBucket := value.Time("")
	if len(timeline) > 0 {
		lastBucket = r.TruncateTime(timeline[len(timeline)-1].SortTime)
	}
	for start, end := 0, 0; start < len(incoming); start = end {
		bucket := r.TruncateTime(incoming[start].SortTime)
		for ; end < len(incoming) && r.TruncateTime(incoming[end].SortTime) == bucket; end++ {
			effects[end].IsLate = bucket < lastBucket
		}
		for len(timeline) > 0 && r.TruncateTime(timeline[0].SortTime) < bucket {
			merged, timeline = append(merged, timeline[0]), timeline[1:]
		}
		var stored *timelineEntry
		if len(timeline) > 0 && r.TruncateTime(timeline[0].SortTime) == bucket {
			stored, timeline = &timeline[0], timeline[1:]
		}
		e := resolveBucket(stored, incoming[start:end], effects[start:end])
		e.hasIncomingObservation = true
		e.incomingIndex += start
		merged = append(merged, e)
	}
	return append(merged, timeline...)
}

// resolveBucket returns a time bucket's entry after the incoming observations. stored is nil if the bucket was empty.
func resolveBucket(stored *timelineEntry, incoming []Observation, effects []Effect) timelineEntry {
	if stored == nil && len(incoming) == 1 {
		return timelineEntry{Observation: incoming[0], isNew: true, needsRecord: incoming[0].HasOwnActions}
	}
	var list candidateList
	if stored != nil {
		list = stored.expandCandidates()
	}
	for i, o := range incoming {
		previous, found := list.getEffectiveCandidate(o.SortTime)
		effects[i].IsRepeated = found && previous.LoadID > 0 && o.IsDated && o.isRepeatOf(previous)
		list = list.addCandidate(o.toExpandedCandidate())
	}
	selected := list.findFinalStateIndex()
	setConflictEffects(stored, list, list[selected], incoming, effects)

	e := timelineEntry{Observation: list[selected].toObservation(), isNew: true}
	e.incomingIndex = slices.IndexFunc(incoming, func(o Observation) bool { return isSameOrigin(o.toCandidate(), list[selected]) })
	fromEarlierLoad := e.incomingIndex < 0
	if fromEarlierLoad {
		e.incomingIndex = len(incoming) - 1
	}
	if stored != nil {
		e = stored.replaceWith(e)
	}
	hasOwnValues := e.setCandidates(list, selected)
	e.needsRecord = e.isNew && (fromEarlierLoad || hasOwnValues) || slices.ContainsFunc(incoming, func(o Observation) bool { return o.HasOwnActions })
	e.hasNewRows = hasOwnValues || slices.ContainsFunc(incoming, func(o Observation) bool { return o.IsDated })
	return e
}

// setConflictEffects sets the effects of the incoming rows that are not the winner, and of those that contradict stored.
func setConflictEffects(stored *timelineEntry, list candidateList, selected CandidateObservation, incoming []Observation, effects []Effect) {
	for i, o := range incoming {
		candidate := o.toCandidate()
		if !candidate.IsRow {
			continue
		}
		if effective, _ := list.getEffectiveCandidate(o.SortTime); !isSameOrigin(effective, candidate) {
			effects[i].IsOverridden = !o.isRepeatOf(effective)
			continue
		}
		effects[i].IsSuperseded = selected.SortTime != o.SortTime
		if o.IsDated && stored != nil && stored.Kind == Observed && stored.SortTime == o.SortTime && stored.isContradictedBy(o) {
			effects[i].IsContradiction, effects[i].OldValues = true, stored.Values
		}
	}
}

func (e *timelineEntry) isContradictedBy(o Observation) bool {
	return o.Kind == Absent || hasInsertChange(e.Values, e.Actions.toStatedActions(e.Values), o.Values, o.Actions.toStatedActions(o.Values))
}

// isRepeatOf reports whether the row c already states everything that o does.
func (o Observation) isRepeatOf(c CandidateObservation) bool {
	if !c.IsRow || c.Kind != o.Kind {
		return false
	}
	return o.Kind != Observed || c.Actions.applyFallback(o.Actions) == c.Actions && !hasMappedChange(c.Values, o.Values, o.Actions)
}

func (o Observation) toExpandedCandidate() CandidateObservation {
	c := o.toCandidate()
	c.Values, c.Actions = o.Values, o.Actions
	return c
}

// toObservation is the inverse of toExpandedCandidate.
func (c CandidateObservation) toObservation() Observation {
	record := ObservationRecord{SortTime: c.SortTime, Kind: c.Kind, Actions: c.Actions, LoadID: c.LoadID, Line: c.Line, LoadSortTime: c.LoadSortTime}
	record.IsDated = c.IsRow && (c.Kind == Absent || c.SortTime != c.LoadSortTime)
	return Observation{ObservationRecord: record, Values: c.Values}
}

func (e *timelineEntry) expandCandidates() candidateList {
	list := e.copyCandidates()
	for i := range list {
		c := &list[i]
		if c.Values != nil {
			continue
		}
		c.Actions = e.Actions
		if c.Kind == Observed {
			c.Values = e.Values
		}
	}
	return list
}

// setCandidates is the inverse of expandCandidates. It reports whether any candidate keeps its own values.
func (e *timelineEntry) setCandidates(list candidateList, selected int) (hasOwnValues bool) {
	for i := range list {
		c := &list[i]
		if i == selected || c.Kind != Observed || e.Kind == Observed && !hasMappedChange(c.Values, e.Values, c.Actions.applyFallback(e.Actions)) {
			c.Values, c.Actions = nil, ""
		} else {
			hasOwnValues = true
		}
	}
	e.Candidates = list
	return hasOwnValues
}

// replaceWith returns the entry of e's time bucket when next is the winner. If next only confirms e, e keeps its origin.
func (e *timelineEntry) replaceWith(next timelineEntry) timelineEntry {
	isSame := next.Kind == e.Kind
	if isSame && e.Kind == Observed {
		isSame = !hasMappedChange(e.Values, next.Values, next.Actions)
		next.isPinned = e.isPinned && !e.isContradictedBy(next.Observation)
		next.inheritFields(*e)
	}
	if isSame {
		confirmed := *e
		confirmed.SortTime, confirmed.Actions, confirmed.incomingIndex = next.SortTime, next.Actions, next.incomingIndex
		return confirmed
	}
	next.SK, next.oldSK, next.isCorrection, next.replacedValues = e.SK, e.oldSK, true, e.getFoldedValues()
	return next
}

// inheritFields copies the fields that the corrected observation old has and e lacks. A changed action applies only to new
// observations: not to a value that e repeats, and never so as to remove the version that old started.
func (e *timelineEntry) inheritFields(old timelineEntry) {
	if e.Actions == old.Actions {
		return
	}
	e.Values = slices.Clone(e.Values)
	actions := []byte(e.Actions)
	for c, action := range []byte(old.Actions) {
		if actions[c] == ActionUnstated {
			continue
		}
		if actions[c] == ActionUnmapped {
			e.Values[c] = old.Values[c]
		}
		if action != ActionUnmapped && e.Values[c] == old.Values[c] || action == ActionInsert && old.startsVersion {
			actions[c] = action
		}
	}
	e.Actions = Actions(actions)
}

// Repeat classifies a load's dated rows of one key, if all of them repeat stored rows. The journal
// stores these two common cases as one bit, and any other as a record.
type Repeat int

// The classes of Repeat. The journal stores these numbers.
const (
	RepeatsNone Repeat = iota
	RepeatsLast        // the load has only the key's last row
	RepeatsAll         // the load has every row of the key
)

// classifyRepeat takes the timeline from before the merge.
func classifyRepeat(timeline []timelineEntry, incoming []Observation, effects []Effect) Repeat {
	rowCount, lastAt := 0, value.Time("")
	for i, o := range incoming {
		if !o.IsDated {
			continue
		}
		if !effects[i].IsRepeated {
			return RepeatsNone
		}
		rowCount, lastAt = rowCount+1, o.SortTime
	}
	if rowCount == 0 {
		return RepeatsNone
	}
	var stored []CandidateObservation
	for i := range timeline {
		stored = append(stored, timeline[i].copyCandidates().listRows()...)
	}
	switch {
	case rowCount == 1 && stored[len(stored)-1].SortTime == lastAt:
		return RepeatsLast
	case rowCount == len(stored):
		return RepeatsAll
	}
	return RepeatsNone
}
