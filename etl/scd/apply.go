package scd

import (
	"slices"

	"dimly/etl/value"
)

// Outcome is what one observation did to the table.
type Outcome uint8

// The outcomes. The journal stores these numbers.
const (
	Unchanged   Outcome = iota
	New                 // it made the key's first version
	Versioned           // it started a later version
	Overwritten         // it changed values in place
	Ended               // it stated that the key was absent, which changed the table
)

// Effect describes the contribution of one incoming observation to a Result.
type Effect struct {
	Outcome         Outcome
	OldValues       []value.Value // the values that it corrected, else the previous ones, else those of the version that it shortens
	NewValues       []value.Value // the key's values after it, if it has an indirect action
	IsIgnoredChange bool          // it has a new value in a fixed column
	IsCorrection    bool          // it replaced a different observation of the same time
	IsContradiction bool          // it is dated, and differs from an ActionInsert value stored for the same time
	IsSuperseded    bool          // a later observation of the same day takes precedence
	IsOverridden    bool          // a different row with the same sort time, from a later load time, takes precedence
	IsRepeated      bool          // it is dated, and an earlier load supplied the same row
	IsReopened      bool          // the key was absent before it
	IsLate          bool          // later observations were already known
}

// Result is a key after a load.
type Result struct {
	Versions        []Version
	IsChanged       bool                // Versions differ from the stored ones
	Records         []ObservationRecord // to write to the journal
	Effects         []Effect            // by incoming observation
	StableSinceTime value.Time          // every observation from this sort time on matches the last version
	LastRowTime     value.Time          // the sort time of the key's last row, or "" if no version has that row's values
	Repeat          Repeat
	RepeatingRow    []value.Value // the row that would repeat the key's last observation; nil without an open version
	IsCheckpoint    bool          // Records are all of the key's, and replace those of earlier loads
}

// ApplyObservations adds a load's observations of one key, which are in time order, to history. nextKey issues technical keys.
func (r Rule) ApplyObservations(history KeyHistory, incoming []Observation, nextKey func() int64) Result {
	timeline := r.buildTimeline(history)
	before := r.foldTimeline(timeline, true)
	var oldStart value.Time
	if len(before) > 0 {
		oldStart = before[0].From
	}

	result := Result{Effects: make([]Effect, len(incoming))}
	merged := r.mergeObservations(timeline, incoming, result.Effects)
	result.Repeat = classifyRepeat(timeline, incoming, result.Effects)
	timeline = merged
	if len(history.ScopedSnapshots) > 0 {
		if candidates, isChanged := deriveAbsences(r.listCandidates(timeline), history.ScopedSnapshots); isChanged {
			timeline, result.IsCheckpoint = r.regroupCandidates(candidates, timeline), true
		}
	}
	after := r.foldTimeline(timeline, false)
	assignKeys(timeline, after, nextKey)

	result.Versions = mergeStoredCells(history.Versions, before, after)
	if len(after) > 0 {
		if first := &result.Versions[0]; first.From == oldStart {
			first.From = history.Versions[0].From
		} else {
			first.From = r.ComputeStartTime(first.From)
		}
	}
	result.IsChanged = !slices.EqualFunc(history.Versions, result.Versions, isSameState)
	if !result.IsChanged {
		result.Versions = history.Versions // with their stored numbers, even invalid ones
	}
	recordOverwrites(timeline, result.Versions)
	if result.IsCheckpoint {
		result.Records = r.listAllRecords(timeline, result.Versions)
	} else {
		result.Records = r.listChangedRecords(timeline, result.Versions, history.HasRecords, result.Repeat)
	}
	result.computeEffects(timeline, history.Versions)
	r.describeLastState(&result, timeline)
	return result
}

// describeLastState sets the fields of result that a fingerprint needs.
func (r Rule) describeLastState(result *Result, timeline []timelineEntry) {
	result.LastRowTime, result.RepeatingRow = findLastRowTime(timeline), r.buildRepeatingRow(timeline, result.Versions)
	for i := range timeline {
		e := &timeline[i]
		isRawChange := r.HasIndirectFields && i > 0 && (!e.InheritsRawCells || e.Actions != timeline[i-1].Actions || e.hasOwnValuedCandidate())
		if e.startsVersion || len(e.OverwrittenCells) > 0 || isRawChange {
			result.StableSinceTime = e.SortTime
		}
	}
}

func isSameState(a, b Version) bool {
	return a.SK == b.SK && a.From == b.From && a.To == b.To && slices.Equal(a.Values, b.Values)
}

// assignKeys gives each version the earliest technical key that one of its observations created. If that observation has
// moved to another version, the key stays with the remaining observations.
func assignKeys(timeline []timelineEntry, versions []foldedVersion, nextKey func() int64) {
	for i := range timeline {
		if e := &timeline[i]; e.versionIndex < 0 || versions[e.versionIndex].SK != 0 {
			e.SK = 0
		} else {
			versions[e.versionIndex].SK = e.SK
		}
	}
	var usedSKs map[int64]bool
	for i := range timeline {
		e := &timeline[i]
		if e.versionIndex < 0 || versions[e.versionIndex].SK != 0 || e.oldSK == 0 {
			continue
		}
		if usedSKs == nil {
			usedSKs = make(map[int64]bool, len(versions))
			for _, v := range versions {
				usedSKs[v.SK] = true
			}
		}
		if !usedSKs[e.oldSK] {
			timeline[versions[e.versionIndex].firstEntryIndex].SK, versions[e.versionIndex].SK, usedSKs[e.oldSK] = e.oldSK, e.oldSK, true
		}
	}
	for n := range versions {
		if v := &versions[n]; v.SK == 0 {
			v.SK = nextKey()
			timeline[v.firstEntryIndex].SK = v.SK
		}
	}
}

// mergeStoredCells converts folded versions to rows. A stored cell changes only where the new observations change the fold,
// which preserves unmapped columns and existing inconsistencies.
func mergeStoredCells(stored []Version, before, after []foldedVersion) []Version {
	versions := make([]Version, len(after))
	for n, f := range after {
		f.Number = int64(n + 1)
		versions[n] = f.Version
	}
	for n, old := range PairVersions(stored, versions) {
		if old < 0 {
			continue
		}
		for c, v := range versions[n].Values {
			if v == before[old].Values[c] && (after[n].observedActions[c] == ActionUnmapped || before[old].observedActions[c] != ActionUnmapped) {
				versions[n].Values[c] = stored[old].Values[c]
			}
		}
	}
	return versions
}

// PairVersions returns, for each version in after, the index in before of the one with its technical key, or -1.
func PairVersions(before, after []Version) []int {
	const maxLinearSearch = 16
	pairs := make([]int, len(after))
	var bySK map[int64]int
	for n, v := range after {
		if n < len(before) && before[n].SK == v.SK {
			pairs[n] = n
			continue
		}
		if len(before) <= maxLinearSearch {
			pairs[n] = slices.IndexFunc(before, func(b Version) bool { return b.SK == v.SK })
			continue
		}
		if bySK == nil {
			bySK = make(map[int64]int, len(before))
			for old, b := range before {
				bySK[b.SK] = old + 1
			}
		}
		pairs[n] = bySK[v.SK] - 1
	}
	return pairs
}

func (r *Result) computeEffects(timeline []timelineEntry, stored []Version) {
	pairs := PairVersions(stored, r.Versions)
	var last *timelineEntry
	isAttributed, causeIndex, fallback := !r.IsChanged, -1, -1
	for i := range timeline {
		e := &timeline[i]
		if e.hasIncomingObservation && !e.isNew {
			fallback = e.incomingIndex
		}
		if e.isNew {
			effect := &r.Effects[e.incomingIndex]
			wasOpen := i > 0 && timeline[i-1].versionIndex >= 0
			effect.IsCorrection, effect.IsReopened, effect.OldValues = e.isCorrection, last != nil && !wasOpen && e.startsVersion, e.replacedValues
			if effect.OldValues == nil && last != nil {
				effect.OldValues = last.getFoldedValues()
			}
			if e.versionIndex >= 0 {
				effect.NewValues, effect.IsIgnoredChange = e.foldedValues, e.Kind == Observed && e.ignoresChange(last)
			}
			switch {
			case !r.IsChanged:
			case e.Kind == Absent:
				if wasOpen || e.oldSK != 0 {
					effect.Outcome = Ended
				}
			case e.startsVersion && len(stored) == 0 && e.versionIndex == 0:
				effect.Outcome = New
			case e.startsVersion && (pairs[e.versionIndex] < 0 || stored[pairs[e.versionIndex]].From != r.Versions[e.versionIndex].From):
				effect.Outcome = Versioned
			case e.Kind == Observed && effect.OldValues != nil && hasMappedChange(effect.OldValues, e.getFoldedValues(), e.Actions):
				effect.Outcome = Overwritten
			}
			// The first version is backdated before its first observation, so it has the table's values for this time.
			if effect.Outcome == Versioned && effect.OldValues == nil && len(stored) > 0 && stored[0].IsValidAt(e.SortTime) {
				effect.OldValues = stored[0].Values
			}
			isAttributed = isAttributed || effect.Outcome != Unchanged
			if causeIndex < 0 || e.Kind == Observed {
				causeIndex = e.incomingIndex
			}
		}
		if e.versionIndex >= 0 {
			last = e
		}
	}
	// A row can change the table only through adjacent observations, by filling a gap or by causing one.
	if causeIndex < 0 {
		causeIndex = fallback
	}
	switch {
	case isAttributed || causeIndex < 0:
	case len(stored) == 0:
		r.Effects[causeIndex].Outcome = New
	case len(r.Versions) > len(stored):
		r.Effects[causeIndex].Outcome = Versioned
	default:
		r.Effects[causeIndex].Outcome = Overwritten
	}
}

func findLastRowTime(timeline []timelineEntry) value.Time {
	for i := len(timeline) - 1; i >= 0; i-- {
		e := &timeline[i]
		last := e.toCandidate()
		if rows := candidateList(e.Candidates).listRows(); len(rows) > 0 {
			last = rows[len(rows)-1]
		} else if e.Candidates != nil && e.Kind != Observed || !last.IsRow {
			continue
		}
		if last.Kind == Observed && e.Kind == Observed && last.LoadID > 0 {
			return last.SortTime
		}
		break
	}
	return ""
}

// FindVersionAt returns the index of the version valid at t, or -1.
func FindVersionAt(versions []Version, t value.Time) int {
	for n := len(versions) - 1; n >= 0; n-- {
		if versions[n].IsValidAt(t) {
			return n
		}
	}
	return -1
}
