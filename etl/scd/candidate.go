package scd

import (
	"cmp"
	"slices"

	"dimly/etl/value"
)

// CandidateObservation is one load's observation of a key at one sort time. A time bucket's candidates determine its record in any
// order of loads, except among loads with equal times.
type CandidateObservation struct {
	SortTime     value.Time
	Kind         ObservationKind
	IsRow        bool // false for a snapshot's implicit statement that it lacks or contains the key
	LoadID, Line int
	LoadSortTime value.Time    // the sort time of the load LoadID, or "" if LoadID is 0
	Values       []value.Value // nil unless it has values that differ from the record's
	Actions      Actions       // of Values

	// A retraction needs what every load stated, even if it has no effect now.
	IsReplaced     bool    // another candidate supersedes it
	RepeatingLoads LoadSet // the other loads that supplied the same row, all of which are superseded
	isDerived      bool    // deriveAbsences made it, so it corrects a row as an absence does
}

// isImplied reports whether the load's summary gives the candidate, so that no record needs to.
func (c CandidateObservation) isImplied() bool { return !c.IsRow && c.LoadID > 0 }

// supersedesCandidate reports whether c permanently replaces other, a candidate with the same sort time.
func (c CandidateObservation) supersedesCandidate(other CandidateObservation) bool {
	switch {
	case !other.IsRow:
		return !c.IsRow
	case !c.IsRow:
		isCorrection := other.LoadSortTime == c.LoadSortTime && other.LoadID != c.LoadID
		return isCorrection && (other.Kind == Absent) != (c.Kind == Absent || c.isDerived)
	}
	// A row dated at its own load's time can be retracted by a correction, which exposes the next in rank.
	return other.LoadSortTime == c.LoadSortTime || other.LoadSortTime < c.LoadSortTime && c.LoadSortTime != c.SortTime
}

// compareCandidates orders by sort time and then by rank: a row outranks a snapshot's implicit statement, and the row of a
// later load time outranks that of an earlier one. Replaced candidates come first.
func compareCandidates(a, b CandidateObservation) int {
	switch {
	case a.SortTime != b.SortTime:
		return cmp.Compare(a.SortTime, b.SortTime)
	case a.IsReplaced && b.IsReplaced:
		return cmp.Compare(a.LoadID, b.LoadID)
	case a.IsReplaced:
		return -1
	case b.IsReplaced:
		return 1
	case a.IsRow == b.IsRow:
		return cmp.Compare(a.LoadSortTime, b.LoadSortTime)
	case a.IsRow:
		return 1
	}
	return -1
}

// candidateList holds one time bucket's candidates, sorted by compareCandidates. A sort time has one to three that are not
// replaced.
type candidateList []CandidateObservation

func (list candidateList) findRange(at value.Time) (start, end int) {
	start, _ = slices.BinarySearchFunc(list, at, func(c CandidateObservation, at value.Time) int { return cmp.Compare(c.SortTime, at) })
	end = start
	for end < len(list) && list[end].SortTime == at {
		end++
	}
	return start, end
}

// getEffectiveCandidate returns the highest-ranked candidate with the sort time at.
func (list candidateList) getEffectiveCandidate(at value.Time) (CandidateObservation, bool) {
	start, end := list.findRange(at)
	if start == end {
		return CandidateObservation{}, false
	}
	return list[end-1], true
}

func (list candidateList) isEffective(index int) bool {
	return index == len(list)-1 || list[index+1].SortTime != list[index].SortTime
}

// addCandidate applies the candidate of the load that ran last. It may modify list.
func (list candidateList) addCandidate(next CandidateObservation) candidateList {
	start, end := list.findRange(next.SortTime)
	group := slices.Clone(list[start:end])
	for i := range group {
		c := &group[i]
		c.IsReplaced = c.IsReplaced || next.supersedesCandidate(*c)
		next.IsReplaced = next.IsReplaced || !c.IsReplaced && c.IsRow && c.supersedesCandidate(next)
	}
	switch i := slices.IndexFunc(group, func(c CandidateObservation) bool { return (c.IsReplaced || next.IsReplaced) && isSameRow(c, next) }); {
	case i < 0:
		group = append(group, next)
	case next.IsReplaced:
		group[i].RepeatingLoads = group[i].RepeatingLoads.addCandidateLoads(next)
	default:
		next.RepeatingLoads = next.RepeatingLoads.addCandidateLoads(group[i])
		group[i] = next
	}
	slices.SortStableFunc(group, compareCandidates)
	return slices.Replace(list, start, end, group...)
}

// isSameRow reports whether two loads supplied equal rows. Both or neither must be expanded.
func isSameRow(a, b CandidateObservation) bool {
	if !a.IsRow || !b.IsRow || a.LoadID == 0 || b.LoadID == 0 || a.Kind != b.Kind || (a.Values == nil) != (b.Values == nil) {
		return false
	}
	return a.Values == nil || !hasMappedChange(a.Values, b.Values, a.Actions.applyFallback(b.Actions))
}

func (m *ObservationRecord) hasOwnValuedCandidate() bool {
	return slices.ContainsFunc(m.Candidates, func(c CandidateObservation) bool { return c.Values != nil })
}

// findLastObservedIndex returns the index of the last effective candidate that has values, or -1.
func (list candidateList) findLastObservedIndex() int {
	for i := len(list) - 1; i >= 0; i-- {
		if list[i].Kind == Observed && list.isEffective(i) {
			return i
		}
	}
	return -1
}

// findFinalStateIndex returns the index of the candidate that gives the key's state at the end of the time bucket.
func (list candidateList) findFinalStateIndex() int {
	last := len(list) - 1
	if list[last].Kind != Present {
		return last
	}
	if observed := list.findLastObservedIndex(); observed >= 0 {
		return observed
	}
	return last
}

// listRows returns the effective rows that loads supplied, in time order.
func (list candidateList) listRows() []CandidateObservation {
	var rows []CandidateObservation
	for i, c := range list {
		if c.IsRow && c.LoadID > 0 && list.isEffective(i) {
			rows = append(rows, c)
		}
	}
	return rows
}

func (m *ObservationRecord) toCandidate() CandidateObservation {
	return CandidateObservation{SortTime: m.SortTime, Kind: m.Kind, IsRow: m.Kind == Observed || m.IsDated, LoadID: m.LoadID, Line: m.Line, LoadSortTime: m.LoadSortTime}
}

// copyCandidates returns the candidates of the record's time bucket, in a list that the caller may modify.
func (m *ObservationRecord) copyCandidates() candidateList {
	if m.Candidates == nil {
		return candidateList{m.toCandidate()}
	}
	return slices.Clone(m.Candidates)
}

// getSupersededRow returns the last row of a day at whose end the key is absent. If a later snapshot contains the key, these
// are its last observed values.
func (m *ObservationRecord) getSupersededRow() (CandidateObservation, bool) {
	if m.Kind != Absent {
		return CandidateObservation{}, false
	}
	index := candidateList(m.Candidates).findLastObservedIndex()
	if index < 0 {
		return CandidateObservation{}, false
	}
	return m.Candidates[index], true
}

// toStoredForm returns the record without the candidates that load summaries imply, and with nil Candidates if its own
// fields determine the rest.
func (m *ObservationRecord) toStoredForm() ObservationRecord {
	recorded := *m
	if m.Candidates == nil && (m.Kind != Absent || m.IsDated) {
		return recorded
	}
	recorded.IsDated = m.Kind == Absent && m.LoadID > 0
	recorded.Candidates = slices.DeleteFunc(m.copyCandidates(), CandidateObservation.isImplied)
	candidate, list := recorded.toCandidate(), recorded.Candidates
	if len(list) == 0 && candidate.isImplied() || len(list) == 1 && isSameOrigin(list[0], candidate) && list[0].RepeatingLoads == nil {
		recorded.Candidates = nil
	}
	return recorded
}

func isSameOrigin(a, b CandidateObservation) bool {
	return a.SortTime == b.SortTime && a.Kind == b.Kind && a.IsRow == b.IsRow && a.LoadID == b.LoadID
}
