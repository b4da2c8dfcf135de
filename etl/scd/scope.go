package scd

// Whether a scoped snapshot closes a key that it lacks depends on the key's values at that time, which a late load can change.
// So the journal stores only the absences that apply, and they are derived again whenever a key's records are read for a write.

import (
	"slices"

	"dimly/etl/value"
)

// ScopedSnapshot is a load that covers only the keys with certain values.
type ScopedSnapshot struct {
	LoadID       int
	SortTime     value.Time
	CoversValues func([]value.Value) bool
}

// deriveAbsences replaces the implicit statements of the snapshots that have no row in candidates by those that apply, and
// reports whether they differ.
func deriveAbsences(candidates []CandidateObservation, snapshots []ScopedSnapshot) ([]CandidateObservation, bool) {
	lackingByID := make(map[int]*ScopedSnapshot, len(snapshots))
	for i := range snapshots {
		lackingByID[snapshots[i].LoadID] = &snapshots[i]
	}
	for _, c := range candidates {
		if c.IsRow {
			delete(lackingByID, c.LoadID)
		}
	}
	var stored, all []CandidateObservation
	sortInReplayOrder(candidates)
	for _, c := range candidates {
		if lackingByID[c.LoadID] != nil {
			stored = append(stored, c)
		} else {
			all = append(all, c)
		}
	}
	for id, s := range lackingByID {
		all = append(all, CandidateObservation{SortTime: s.SortTime, Kind: Absent, LoadID: id, LoadSortTime: s.SortTime, isDerived: true})
	}
	sortInReplayOrder(all)
	var state scopeState
	var kept, derived []CandidateObservation
	for _, c := range all {
		state.advanceTo(c.SortTime)
		if c.isDerived {
			if !state.resolveAbsence(&c, lackingByID[c.LoadID]) {
				continue
			}
			derived = append(derived, c)
		}
		kept, state.candidates = append(kept, c), state.candidates.addCandidate(c)
	}
	// A stored Present has lost the flag by which it replaces a row.
	isChanged := !slices.EqualFunc(stored, derived, func(a, b CandidateObservation) bool { return isSameOrigin(a, b) && a.Kind == Absent })
	return kept, isChanged
}

// scopeState is a key's state just before a sort time, and the candidates of that time so far.
type scopeState struct {
	values     []value.Value // the last observed
	isOpen     bool
	sortTime   value.Time
	candidates candidateList
	isCovered  bool // a snapshot of this time lacks the key, and covers values
}

func (s *scopeState) advanceTo(sortTime value.Time) {
	if sortTime == s.sortTime {
		return
	}
	if effective, found := s.candidates.getEffectiveCandidate(s.sortTime); found {
		if effective.Kind == Observed {
			s.values = effective.Values
		}
		s.isOpen = effective.Kind != Absent && s.values != nil
	}
	s.sortTime, s.candidates, s.isCovered = sortTime, nil, false
}

// resolveAbsence reports whether the absence c applies. If it only corrects a row that had brought the key into the snapshot's
// scope, the key stays as it was, so c becomes Present.
func (s *scopeState) resolveAbsence(c *CandidateObservation, snapshot *ScopedSnapshot) bool {
	coversKey := s.isOpen && snapshot.CoversValues(s.values)
	s.isCovered = s.isCovered || coversKey
	corrected := slices.IndexFunc(s.candidates, func(row CandidateObservation) bool { return !row.IsReplaced && row.IsRow && c.supersedesCandidate(row) })
	if corrected < 0 {
		return coversKey
	}
	if s.isOpen && !s.isCovered {
		c.Kind = Present
	}
	return snapshot.CoversValues(s.candidates[corrected].Values)
}
