package scd

import (
	"slices"

	"dimly/etl/value"
)

type timelineEntry struct {
	Observation
	storedRecord   *ObservationRecord // the journal's record; nil if the entry comes from the table alone, or from this load
	versionIndex   int                // the index of its version, or -1
	oldSK          int64              // the technical key of its version before this load, or 0
	startsVersion  bool               // it is the first of its version
	isPinned       bool               // the table starts a version here, though the rule would not
	isNew          bool               // this load made or corrected it
	isCorrection   bool               // it replaced a different observation
	incomingIndex  int                // if hasIncomingObservation, the index of the load's observation to which it is attributed
	replacedValues []value.Value
	foldedValues   []value.Value // see getFoldedValues

	hasIncomingObservation bool // this load has an observation in its time bucket
	needsRecord            bool // the load's summary does not imply its new state
	hasNewRows             bool // the summary does not imply its candidates, unless the load is a Repeat
}

// buildTimeline reconstructs a key's observations. The table is authoritative: a record that contradicts it is skipped, and
// a start or end without a record becomes an observation.
func (r Rule) buildTimeline(history KeyHistory) []timelineEntry {
	timeline := make([]timelineEntry, 0, len(history.Records)+len(history.Versions)+2)
	records := history.Records
	takeBefore := func(before value.Time) []ObservationRecord {
		n := 0
		for n < len(records) && r.TruncateTime(records[n].SortTime) < before {
			n++
		}
		taken := records[:n]
		records = records[n:]
		return taken
	}
	end := value.Time("")
	for n, v := range history.Versions {
		timeline = r.appendGapEntries(timeline, takeBefore(v.From), end, v.From)
		timeline = r.appendVersionEntries(timeline, takeBefore(v.To), n, v)
		end = v.To
	}
	timeline = r.appendGapEntries(timeline, records, end, OpenEnd)

	restoreValues(timeline, history.Versions)
	var last CandidateObservation
	for i := range timeline {
		e := &timeline[i]
		if observed, found := e.getSupersededRow(); found {
			last = observed
		}
		if e.versionIndex < 0 {
			continue
		}
		if e.Kind == Present && (last.Values == nil || hasMappedChange(last.Values, e.Values, last.Actions.toStatedActions(last.Values))) {
			e.Kind, e.Candidates = Observed, nil // its version was edited manually
		}
		if e.Kind == Observed {
			last.Values, last.Actions = e.Values, e.Actions
		}
	}
	return timeline
}

// appendGapEntries adds the observations from one version's end to the next one's start.
func (r Rule) appendGapEntries(timeline []timelineEntry, records []ObservationRecord, from, to value.Time) []timelineEntry {
	if from != "" && from != to && (len(records) == 0 || records[0].Kind != Absent || r.TruncateTime(records[0].SortTime) != from) {
		timeline = append(timeline, timelineEntry{Observation: Observation{ObservationRecord: ObservationRecord{SortTime: from, Kind: Absent, Actions: r.Actions}}, versionIndex: -1})
	}
	for i := range records {
		// Before the first version, a record of presence is kept, since a late observation may give it values.
		if records[i].Kind == Absent || records[i].Kind == Present && from == "" {
			timeline = append(timeline, newStoredEntry(&records[i], -1, 0))
		}
	}
	return timeline
}

func (r Rule) appendVersionEntries(timeline []timelineEntry, records []ObservationRecord, n int, v Version) []timelineEntry {
	hasCreatingRecord := slices.ContainsFunc(records, func(m ObservationRecord) bool { return m.SK == v.SK && m.Kind != Absent })
	if hasCreatingRecord && n == 0 && v.From <= r.LatestMinDate {
		// A first version is backdated before its first observation, over loads that correctly lacked the key.
		if first := findFirstPresentIndex(records); first >= 0 {
			timeline, records = r.appendGapEntries(timeline, records[:first], "", ""), records[first:]
			v.From = r.TruncateTime(records[0].SortTime)
		}
	}
	start := len(timeline)
	if len(records) == 0 || records[0].Kind == Absent || r.TruncateTime(records[0].SortTime) != v.From {
		record := ObservationRecord{SortTime: v.From, Actions: r.inferActions(v.Values)}
		timeline = append(timeline, timelineEntry{Observation: Observation{ObservationRecord: record}, versionIndex: n, oldSK: v.SK})
	}
	for i := range records {
		if records[i].Kind != Absent {
			timeline = append(timeline, newStoredEntry(&records[i], n, v.SK))
		}
	}
	if !hasCreatingRecord {
		timeline[start].SK = v.SK
	}
	return timeline
}

// findFirstPresentIndex returns the index of the first record at which the key exists and has values, or -1.
func findFirstPresentIndex(records []ObservationRecord) int {
	hasValues := false
	for i := range records {
		if records[i].Kind == Observed || records[i].Kind == Present && hasValues {
			return i
		}
		if _, found := records[i].getSupersededRow(); found {
			hasValues = true
		}
	}
	return -1
}

func newStoredEntry(m *ObservationRecord, version int, sk int64) timelineEntry {
	e := timelineEntry{Observation: Observation{ObservationRecord: *m}, storedRecord: m, versionIndex: version, oldSK: sk}
	if e.SK != sk {
		e.SK = 0
	}
	return e
}

// inferActions returns the actions for a row without a record: the job's, except that a NULL in a field that was mapped
// later counts as never observed.
func (r Rule) inferActions(values []value.Value) Actions {
	if len(r.AddedColumnIndexes) == 0 {
		return r.Actions
	}
	actions := []byte(r.Actions)
	for _, c := range r.AddedColumnIndexes {
		if values[c].IsNull() {
			actions[c] = ActionUnmapped
		}
	}
	return Actions(actions)
}

func hasMappedChange(a, b []value.Value, actions Actions) bool {
	for c := range a {
		if actions[c] != ActionUnmapped && a[c] != b[c] {
			return true
		}
	}
	return false
}

// ListOrigins returns the record of each version's first observation.
func (r Rule) ListOrigins(history KeyHistory) []ObservationRecord {
	origins := make([]ObservationRecord, 0, len(history.Versions))
	for _, e := range r.buildTimeline(history) {
		if e.versionIndex == len(origins) {
			origins = append(origins, e.ObservationRecord)
		}
	}
	return origins
}

// RestoreValuesAt returns a key's values at each of times, before any later overwrite. They are nil for a time at which the key
// was absent or not yet observed.
func (r Rule) RestoreValuesAt(history KeyHistory, times []value.Time) [][]value.Value {
	values := make([][]value.Value, len(times))
	timeline := r.buildTimeline(history)
	r.foldTimeline(timeline, true)
	for _, e := range timeline {
		for i, t := range times {
			if r.TruncateTime(e.SortTime) > t {
				continue
			}
			values[i] = nil
			if e.versionIndex >= 0 {
				values[i] = e.getFoldedValues()
			}
		}
	}
	return values
}
