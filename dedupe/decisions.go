package dedupe

import "slices"

// decisionIndex is Options.MergedKeySets and Options.DistinctKeySets, by key.
type decisionIndex struct {
	idsByKey           map[string]int // every key that occurs in a decision
	mergedSets         unionFind
	distinctSetIndexes map[string][]int // the indexes of the DistinctKeySets sets that contain each key
}

func newDecisions(o Options) decisionIndex {
	d := decisionIndex{idsByKey: map[string]int{}, mergedSets: unionFind{}, distinctSetIndexes: map[string][]int{}}
	for _, keys := range slices.Concat(o.MergedKeySets, o.DistinctKeySets) {
		for _, key := range keys {
			if !d.containsKey(key) {
				d.idsByKey[key] = len(d.idsByKey)
			}
		}
	}
	for _, keys := range o.MergedKeySets {
		for _, key := range keys {
			d.mergedSets.union(d.idsByKey[keys[0]], d.idsByKey[key])
		}
	}
	for set, keys := range o.DistinctKeySets {
		for _, key := range keys {
			d.distinctSetIndexes[key] = append(d.distinctSetIndexes[key], set)
		}
	}
	return d
}

func (d *decisionIndex) containsKey(key string) bool {
	_, ok := d.idsByKey[key]
	return ok
}

// getEntityID returns an ID that key shares with the keys merged with it.
func (d *decisionIndex) getEntityID(key string) int { return d.mergedSets.findRoot(d.idsByKey[key]) }

func (d *decisionIndex) areDistinct(a, b string) bool {
	return a != b && slices.ContainsFunc(d.distinctSetIndexes[a], func(set int) bool { return slices.Contains(d.distinctSetIndexes[b], set) })
}

// applyDecisions resolves decidedRows, together with the best other row of each of their groups.
func (g *Grouper) applyDecisions() {
	firstGroup := map[int]int{}
	for _, row := range g.decidedRows {
		id, entityID := g.index.Find(row.Fingerprint), g.decisions.getEntityID(row.Key)
		if first, seen := firstGroup[entityID]; !seen {
			firstGroup[entityID] = id
		} else if g.decisions.mergedSets.getSetSize(entityID) > 1 {
			g.sets.union(first, id)
		}
	}
	candidates, visited := map[int][]Row{}, map[int]bool{}
	for _, row := range g.decidedRows {
		if g.options.RequiresReview {
			entityID := g.decisions.getEntityID(row.Key)
			candidates[entityID] = append(candidates[entityID], row)
			continue
		}
		id := g.index.Find(row.Fingerprint)
		set := g.sets.findRoot(id)
		candidates[set] = append(candidates[set], row)
		if g.groups[id].hasBestRow && !visited[id] {
			best := g.getBestRow(id)
			best.Fingerprint, visited[id] = row.Fingerprint, true
			candidates[set] = append(candidates[set], best)
		}
	}
	for _, rows := range candidates {
		for i, result := range g.resolveCandidates(rows, g.canReplace) {
			if result.IsDropped {
				g.decidedResults[rows[i].Position] = result
				g.droppedPositions.Add(rows[i].Position)
			}
		}
	}
}

// canReplace reports whether row may be dropped in favor of survivor.
func (g *Grouper) canReplace(survivor, row *Row) bool {
	if row.Key == "" || survivor.Key != row.Key {
		return !g.decisions.areDistinct(survivor.Key, row.Key)
	}
	// Merging two keys does not merge the rows of one key, which may be its history.
	return survivor.Fingerprint == row.Fingerprint && (!g.options.RequiresReview || survivor.Priority == PriorityRow && row.Priority != PriorityRow)
}

// resolveCandidates returns the result for each row. In descending rank order, a row is dropped if a survivor can replace
// it.
func (g *Grouper) resolveCandidates(rows []Row, canReplace func(survivor, row *Row) bool) []Result {
	order := make([]int, len(rows))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int {
		sign, _ := g.compareRows(&rows[b], &rows[a])
		return sign
	})
	results := make([]Result, len(rows))
	type class struct {
		key         string
		fingerprint Fingerprint
	}
	var survivors []*Row // the best row of each class; the others could replace no further row
	visited := map[class]bool{}
	replaced := map[*Row][]string{} // the keys that each survivor replaced, since one row cannot replace two distinct keys
	for _, i := range order {
		row := &rows[i]
		isDistinct := func(key string) bool { return g.decisions.areDistinct(key, row.Key) }
		if index := slices.IndexFunc(survivors, func(survivor *Row) bool {
			return !row.IsProtected && canReplace(survivor, row) && (survivor.Key == row.Key || !slices.ContainsFunc(replaced[survivor], isDistinct))
		}); index >= 0 {
			survivor := survivors[index]
			results[i] = g.newDropResult(survivor, row)
			if g.decisions.distinctSetIndexes[row.Key] != nil && !slices.Contains(replaced[survivor], row.Key) {
				replaced[survivor] = append(replaced[survivor], row.Key)
			}
		} else if c := (class{row.Key, row.Fingerprint}); !visited[c] {
			survivors, visited[c] = append(survivors, row), true
		}
	}
	return results
}

// PreviewMerge returns the results that a suggestion's rows would have if it were accepted.
func (g *Grouper) PreviewMerge(rows []Row) []Result {
	isSingleKey := !slices.ContainsFunc(rows, func(row Row) bool { return row.Key != rows[0].Key })
	return g.resolveCandidates(rows, func(survivor, row *Row) bool { return isSingleKey || survivor.Key != row.Key })
}

// recordUndecidedSets records the suggestions that have a pair of keys with no decision.
func (g *Grouper) recordUndecidedSets() {
	if !g.options.RequiresReview {
		return
	}
	undecidedKeys := map[int]uint64{} // by set, the hash of a key that occurs in no decision
	for id, current := range g.groups {
		if _, joined := g.sets[id]; !current.hasBestRow || !joined && current.rowCount == 1 {
			continue
		}
		set := g.sets.findRoot(id)
		if other, visited := undecidedKeys[set]; current.hasMultipleKeys || visited && other != current.keyHash {
			g.undecidedSets[set] = true
		}
		undecidedKeys[set] = current.keyHash
	}
	keys := map[int][]string{}
	for _, row := range g.decidedRows {
		if set, shared := g.FindSet(row.Fingerprint); shared && !slices.Contains(keys[set], row.Key) {
			keys[set] = append(keys[set], row.Key)
		}
	}
	for set, list := range keys {
		if _, hasUndecidedKey := undecidedKeys[set]; hasUndecidedKey || !g.decisions.coversAllPairs(list) {
			g.undecidedSets[set] = true
		}
	}
}

// coversAllPairs reports whether every pair of keys is either merged or distinct.
func (d *decisionIndex) coversAllPairs(keys []string) bool {
	for i, a := range keys {
		for _, b := range keys[:i] {
			if d.getEntityID(a) != d.getEntityID(b) && !d.areDistinct(a, b) {
				return false
			}
		}
	}
	return true
}
