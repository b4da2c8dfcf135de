package scd

import (
	"cmp"
	"iter"
	"slices"
)

// LoadRange is the load IDs from FirstID to LastID.
type LoadRange struct{ FirstID, LastID int }

// LoadSet is a set of load IDs, as sorted ranges that do not touch. It is immutable.
type LoadSet []LoadRange

// addCandidateLoads returns the union of s and the loads that supplied c.
func (s LoadSet) addCandidateLoads(c CandidateObservation) LoadSet {
	ranges := slices.Concat(s, c.RepeatingLoads, LoadSet{{c.LoadID, c.LoadID}})
	slices.SortFunc(ranges, func(a, b LoadRange) int { return cmp.Compare(a.FirstID, b.FirstID) })
	merged := ranges[:1]
	for _, next := range ranges[1:] {
		if last := &merged[len(merged)-1]; next.FirstID <= last.LastID+1 {
			last.LastID = max(last.LastID, next.LastID)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s LoadSet) iterateIDs() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, r := range s {
			for id := r.FirstID; id <= r.LastID; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

func (s LoadSet) containsID(id int) bool {
	return slices.ContainsFunc(s, func(r LoadRange) bool { return r.FirstID <= id && id <= r.LastID })
}
