package job

import "slices"

// Merge is a set of natural keys that dedupe decisions declare to be one member.
type Merge struct {
	Keys        []string // encoded, with aliases resolved
	HasSurvivor bool     // a decision keeps Keys[0]; otherwise each load selects the survivor
}

// ListMerges returns the merge decisions of a valid job. Decisions that share a key form one Merge.
func (j *Job) ListMerges() []Merge {
	aliases := j.BuildAliasMap()
	var merges []*Merge
	mergesByKey := map[string]*Merge{}
	for _, step := range j.Steps {
		for _, decision := range step.Dedupe.Decisions {
			if step.Kind != DedupeStep || len(decision.MergedKeys) == 0 {
				continue
			}
			merge := &Merge{}
			for i, parts := range append([]Key{decision.SurvivorKey}, decision.MergedKeys...) {
				key, err := j.encodeAliasKey(parts)
				if err != nil { // the decision has no survivor, or no row can have this key
					continue
				}
				merge.HasSurvivor = merge.HasSurvivor || i == 0
				merge.addKey(aliases.Resolve(key), mergesByKey)
			}
			merges = append(merges, merge)
		}
	}
	merges = slices.DeleteFunc(merges, func(m *Merge) bool { return len(m.Keys) < 2 })
	return mapSlice(merges, func(m *Merge) Merge { return *m })
}

// addKey adds key to m, or moves all keys of the merge that already has it.
func (m *Merge) addKey(key string, mergesByKey map[string]*Merge) {
	other := mergesByKey[key]
	if other == nil {
		other = &Merge{Keys: []string{key}}
	}
	if other == m {
		return
	}
	for _, movedKey := range other.Keys {
		mergesByKey[movedKey] = m
	}
	if other.HasSurvivor && !m.HasSurvivor {
		m.Keys, m.HasSurvivor = slices.Concat(other.Keys, m.Keys), true
	} else {
		m.Keys = append(m.Keys, other.Keys...)
	}
	other.Keys = nil
}
