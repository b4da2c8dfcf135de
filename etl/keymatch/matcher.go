package keymatch

import (
	"slices"

	"github.com/zeebo/xxh3"

	"dimly/etl/value"
)

const (
	noFieldIndex = -1
	// maxCoincidenceRate is the highest accepted expected number of pairs in a load that match by chance.
	maxCoincidenceRate = 0.05
	// minSampleForOneValue is the number of members that show a single field to be distinct for each member.
	minSampleForOneValue = 50
)

// member is a natural key with the hashes of its compared values.
type member struct {
	key         string
	valueHashes []uint64 // 0 for NULL
	hashSum     uint64
}

func newMember(key, values []value.Value) member {
	m := member{key: string(value.AppendAll(nil, key)), valueHashes: make([]uint64, len(values))}
	for i, v := range values {
		if !v.IsNull() {
			m.valueHashes[i] = xxh3.HashSeed(v.Append(nil), uint64(i))
			m.hashSum += m.valueHashes[i]
		}
	}
	return m
}

// computeHashExcluding returns the hash of all values but that of skippedField, which may be noFieldIndex.
func (m member) computeHashExcluding(skippedField int) uint64 {
	if skippedField == noFieldIndex {
		return m.hashSum
	}
	return m.hashSum - m.valueHashes[skippedField]
}

// countValues counts the non-NULL values but that of skippedField.
func (m member) countValues(skippedField int) (count int) {
	for i, hash := range m.valueHashes {
		if hash != 0 && i != skippedField {
			count++
		}
	}
	return count
}

func groupByHash(members []member, skippedField int) map[uint64][]int {
	groups := make(map[uint64][]int, len(members))
	for i, m := range members {
		hash := m.computeHashExcluding(skippedField)
		groups[hash] = append(groups[hash], i)
	}
	return groups
}

// memberPair is an old and a new member whose values are equal but for skippedField.
type memberPair struct{ oldIndex, newIndex, skippedField int }

type matcher struct {
	oldMembers, newMembers []member
	fieldCount             int
}

// findUniquePairs returns the pairs in which each member is the other's only closest match. An exact match is closer than one
// with a differing field.
func (m matcher) findUniquePairs() []memberPair {
	oldMatches, newMatches := m.findMatches(m.oldMembers, m.newMembers), m.findMatches(m.newMembers, m.oldMembers)
	var pairs []memberPair
	for oldIndex, found := range oldMatches {
		if found.matchCount == 1 && newMatches[found.memberIndex].matchCount == 1 && newMatches[found.memberIndex].memberIndex == oldIndex &&
			m.oldMembers[oldIndex].key != m.newMembers[found.memberIndex].key {
			pairs = append(pairs, memberPair{oldIndex, found.memberIndex, found.skippedField})
		}
	}
	return pairs
}

// closestMatch is the number of a member's closest matches, and one of them.
type closestMatch struct{ matchCount, memberIndex, skippedField int }

func (m matcher) findMatches(members, others []member) []closestMatch {
	matches := make([]closestMatch, len(members))
	for skippedField := noFieldIndex; skippedField < m.fieldCount; skippedField++ {
		groups := groupByHash(others, skippedField)
		for i, current := range members {
			hash := current.computeHashExcluding(skippedField)
			hasExactMatch := matches[i].matchCount > 0 && matches[i].skippedField == noFieldIndex
			if group := groups[hash]; len(group) > 0 && hash != 0 && !hasExactMatch {
				matches[i] = closestMatch{matches[i].matchCount + len(group), group[0], skippedField}
			}
		}
	}
	return matches
}

// filterIdentifyingPairs keeps the pairs whose equal values identify a member: no other member of sample has them, and members
// share the values of those fields too rarely for the match to be chance.
func (m matcher) filterIdentifyingPairs(pairs []memberPair, sample []member) []memberPair {
	type fieldStatistics struct {
		groups          map[uint64][]int
		coincidenceRate float64
	}
	statistics := map[int]fieldStatistics{}
	return slices.DeleteFunc(pairs, func(p memberPair) bool {
		s, isKnown := statistics[p.skippedField]
		if !isKnown {
			s.groups = groupByHash(sample, p.skippedField)
			s.coincidenceRate = estimateCollisionRate(s.groups, len(sample)) * float64(len(m.oldMembers)*len(m.newMembers))
			statistics[p.skippedField] = s
		}
		oldMember, newKey := m.oldMembers[p.oldIndex], m.newMembers[p.newIndex].key
		isShared := slices.ContainsFunc(s.groups[oldMember.computeHashExcluding(p.skippedField)], func(i int) bool {
			return sample[i].key != oldMember.key && sample[i].key != newKey
		})
		hasFewValues := oldMember.countValues(p.skippedField) < 2 && len(sample) < minSampleForOneValue
		return len(sample) == 0 || isShared || hasFewValues || s.coincidenceRate > maxCoincidenceRate
	})
}

// estimateCollisionRate returns the probability that two of memberCount members are in one group, other than the all-NULL group.
func estimateCollisionRate(groups map[uint64][]int, memberCount int) float64 {
	collisionCount := 0
	for hash, group := range groups {
		if hash != 0 {
			collisionCount += len(group) * (len(group) - 1)
		}
	}
	return float64(collisionCount) / float64(max(memberCount*(memberCount-1), 1))
}
