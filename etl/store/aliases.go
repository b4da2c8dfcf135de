package store

import (
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/value"
)

// ResolveAliases returns the map by which lookups and facts resolve natural keys: the job's aliases and its merge decisions.
// readVersions returns the versions of an encoded key, without an inferred member.
//
// A load may select a merge's survivor from its rows, so the survivor is the key whose history ends last, and on a tie the
// first. Another open key, such as a protected one, resolves to itself unless a decision names the survivor.
func ResolveAliases(j *job.Job, readVersions func(key string) ([]scd.Version, error)) (job.AliasMap, error) {
	merged := job.AliasMap{}
	for _, merge := range j.ListMerges() {
		endTimes, survivorIndex := make([]value.Time, len(merge.Keys)), 0
		for i, key := range merge.Keys {
			versions, err := readVersions(key)
			if err != nil {
				return nil, err
			}
			if len(versions) > 0 {
				endTimes[i] = versions[len(versions)-1].To
			}
			if endTimes[i] > endTimes[survivorIndex] {
				survivorIndex = i
			}
		}
		for i, key := range merge.Keys {
			if i != survivorIndex && (endTimes[i] != scd.OpenEnd || merge.HasSurvivor && survivorIndex == 0) {
				merged[key] = merge.Keys[survivorIndex]
			}
		}
	}
	for oldKey, newKey := range j.BuildAliasMap() {
		merged[oldKey] = merged.Resolve(newKey)
	}
	return merged, nil
}
