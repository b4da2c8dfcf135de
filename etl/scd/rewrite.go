package scd

import (
	"cmp"
	"fmt"
	"slices"

	"dimly/etl/value"
)

// Rewrite is a change to every key's past: a retraction, or a rebuild under another job.
type Rewrite struct {
	OldRule, NewRule Rule
	RetractedLoadID  int // 0 for a rebuild

	// These are for a rebuild, whose rows may have more columns than before.
	ActionChange ActionChange
	ConvertValue func(columnIndex int, v value.Value) (value.Value, error) // to the column's new type
	CheckTime    func(sortTime value.Time) error
}

// ObservationError is the reason why a rewrite cannot keep one observation.
type ObservationError struct {
	LoadID, Line int // 0 if unknown
	Err          error
}

func (e *ObservationError) Error() string { return e.Err.Error() }
func (e *ObservationError) Unwrap() error { return e.Err }

// RewriteKey returns a key after the rewrite, with the records of a checkpoint. histories has the key's own, and that of
// each key that becomes its alias. They must have their records.
func (w *Rewrite) RewriteKey(histories []KeyHistory, nextKey func() int64) (Result, error) {
	var stored []Version
	var before []foldedVersion
	timelines := make([][]timelineEntry, len(histories))
	for i, history := range histories {
		timelines[i] = w.OldRule.buildTimeline(history)
		stored, before = append(stored, history.Versions...), append(before, w.OldRule.foldTimeline(timelines[i], true)...)
		if err := w.convertTimeline(timelines[i]); err != nil {
			return Result{}, err
		}
	}
	if err := w.convertVersions(stored, before); err != nil {
		return Result{}, err
	}
	timeline, err := w.combineTimelines(timelines, histories)
	if err != nil {
		return Result{}, err
	}
	r := w.NewRule
	after := r.foldTimeline(timeline, false)
	assignKeys(timeline, after, nextKey)
	result := Result{Versions: mergeStoredCells(stored, before, after), IsCheckpoint: true}
	if len(after) > 0 {
		switch first := &result.Versions[0]; {
		case timeline[after[0].firstEntryIndex].LoadID == 0:
		case w.RetractedLoadID != 0 && len(before) > 0 && first.From == before[0].From:
			first.From = stored[0].From
		default:
			first.From = r.ComputeStartTime(first.From)
		}
	}
	recordOverwrites(timeline, result.Versions)
	result.Records = r.listAllRecords(timeline, result.Versions)
	r.describeLastState(&result, timeline)
	return result, nil
}

// RewriteConstantKey is RewriteKey in a rebuild for a key with one version, whose values all of its observations have. The load
// with the given ID made it. The key needs no checkpoint.
func (w *Rewrite) RewriteConstantKey(v Version, loadID int) (Result, error) {
	values, err := w.convertRow(v.Values, "")
	if err != nil {
		return Result{}, &ObservationError{LoadID: loadID, Err: err}
	}
	for _, column := range w.NewRule.PreviousColumns {
		values[column.ColumnIndex] = value.Value{}
	}
	sortTime := w.NewRule.Loads[loadID-1].SortTime
	v.Values, v.From = values, w.NewRule.ComputeStartTime(sortTime)
	return Result{Versions: []Version{v}, RepeatingRow: values, StableSinceTime: sortTime}, nil
}

// convertTimeline gives the entries their actions, values and times under the new job.
func (w *Rewrite) convertTimeline(timeline []timelineEntry) error {
	if w.RetractedLoadID != 0 {
		return nil
	}
	for i := range timeline {
		e := &timeline[i]
		if i == 0 && e.LoadID == 0 && e.SortTime <= w.OldRule.LatestMinDate && w.NewRule.ShouldBackdate {
			e.SortTime = w.NewRule.MinDate // the table alone has this version, from the old min_date
		}
		converted := e.toExpandedCandidate()
		if err := w.convertCandidate(&converted); err != nil {
			return err
		}
		e.SortTime, e.LoadSortTime, e.Values, e.Actions = converted.SortTime, converted.LoadSortTime, converted.Values, converted.Actions
		e.isPinned = e.isPinned && e.LoadID == 0
		e.Candidates = slices.Clone(e.Candidates)
		for n := range e.Candidates {
			if err := w.convertCandidate(&e.Candidates[n]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Rewrite) convertCandidate(c *CandidateObservation) (err error) {
	if w.OldRule.IsDaily != w.NewRule.IsDaily {
		c.SortTime, c.LoadSortTime = w.NewRule.ConvertSortTime(c.SortTime), w.NewRule.ConvertSortTime(c.LoadSortTime)
	}
	if c.Actions != "" {
		c.Actions = w.ActionChange.Apply(c.Actions)
	}
	if c.Kind != Observed {
		c.Values = nil
	}
	c.Values, err = w.convertRow(c.Values, c.Actions)
	if err == nil && c.LoadID > 0 {
		err = w.CheckTime(c.SortTime)
	}
	if err != nil {
		return &ObservationError{c.LoadID, c.Line, err}
	}
	return nil
}

// convertRow returns values in the new columns and types. actions are the new ones of an observation, or "" for a version.
func (w *Rewrite) convertRow(values []value.Value, actions Actions) (converted []value.Value, err error) {
	if values == nil {
		return nil, nil
	}
	converted = make([]value.Value, len(w.ActionChange.SourceIndexes))
	for c, source := range w.ActionChange.SourceIndexes {
		switch {
		case source >= len(values) || actions != "" && (actions[c] == ActionPrevious || actions[c] == ActionUnmapped):
		case actions != "" && actions[c] == ActionUnstated:
			converted[c] = NewUnstatedValue()
		default:
			if converted[c], err = w.ConvertValue(c, values[source]); err != nil {
				return nil, err
			}
		}
	}
	return converted, nil
}

func (w *Rewrite) convertVersions(stored []Version, before []foldedVersion) (err error) {
	if w.RetractedLoadID != 0 {
		return nil
	}
	for n := range stored {
		if stored[n].Values, err = w.convertRow(stored[n].Values, ""); err != nil {
			return &ObservationError{Err: err}
		}
		if before[n].Values, err = w.convertRow(before[n].Values, ""); err != nil {
			return &ObservationError{Err: err}
		}
		before[n].observedActions = w.ActionChange.Apply(before[n].observedActions)
	}
	return nil
}

// combineTimelines returns the key's one timeline, without the retracted load.
func (w *Rewrite) combineTimelines(timelines [][]timelineEntry, histories []KeyHistory) ([]timelineEntry, error) {
	r, snapshots := w.NewRule, w.listScopedSnapshots(histories)
	if len(timelines) == 1 && w.RetractedLoadID == 0 && w.OldRule.IsDaily == r.IsDaily && len(snapshots) == 0 {
		return timelines[0], nil
	}
	separateBackdatedStarts(timelines, histories)
	old := slices.Concat(timelines...)
	slices.SortStableFunc(old, func(a, b timelineEntry) int { return cmp.Compare(a.SortTime, b.SortTime) })
	candidates := r.listCandidates(old)
	if w.RetractedLoadID != 0 {
		candidates = slices.DeleteFunc(candidates, func(c CandidateObservation) bool { return c.LoadID == w.RetractedLoadID })
	}
	if len(timelines) > 1 {
		var err error
		if candidates, err = r.joinAliasCandidates(candidates, len(timelines)); err != nil {
			return nil, err
		}
	}
	if len(snapshots) > 0 {
		candidates, _ = deriveAbsences(candidates, snapshots)
	}
	return r.regroupCandidates(candidates, old), nil
}

// separateBackdatedStarts handles keys that only the table has, and whose first versions start at the same minimum date. If an
// alias has ended, its new key starts there.
func separateBackdatedStarts(timelines [][]timelineEntry, histories []KeyHistory) {
	own := timelines[0]
	for i, alias := range timelines[1:] {
		versions := histories[i+1].Versions
		if len(own) == 0 || len(versions) == 0 || own[0].LoadID != 0 || own[0].SortTime != alias[0].SortTime {
			continue
		}
		if end := versions[len(versions)-1].To; end != OpenEnd && (len(own) == 1 || end < own[1].SortTime) {
			own[0].SortTime = end
		}
	}
}

// listScopedSnapshots returns the snapshots that every one of histories has, except a retracted one.
func (w *Rewrite) listScopedSnapshots(histories []KeyHistory) []ScopedSnapshot {
	var snapshots []ScopedSnapshot
	for _, s := range histories[0].ScopedSnapshots {
		lacksSnapshot := func(h KeyHistory) bool {
			return !slices.ContainsFunc(h.ScopedSnapshots, func(other ScopedSnapshot) bool { return other.LoadID == s.LoadID })
		}
		if s.LoadID != w.RetractedLoadID && !slices.ContainsFunc(histories[1:], lacksSnapshot) {
			s.SortTime = w.NewRule.Loads[s.LoadID-1].SortTime
			snapshots = append(snapshots, s)
		}
	}
	return snapshots
}

// joinAliasCandidates returns what each load would have stated if keyCount keys had been one.
func (r Rule) joinAliasCandidates(candidates []CandidateObservation, keyCount int) (joined []CandidateObservation, err error) {
	slices.SortStableFunc(candidates, func(a, b CandidateObservation) int {
		return cmp.Or(cmp.Compare(a.LoadID, b.LoadID), cmp.Compare(a.SortTime, b.SortTime), cmp.Compare(a.Kind, b.Kind))
	})
	for len(candidates) > 0 {
		id := candidates[0].LoadID
		var rows, implicit []CandidateObservation
		for ; len(candidates) > 0 && candidates[0].LoadID == id; candidates = candidates[1:] {
			if c := candidates[0]; !c.IsRow && id > 0 {
				implicit = append(implicit, c)
			} else if rows, err = appendAliasRow(rows, c); err != nil {
				return nil, err
			}
		}
		joined = append(joined, rows...)
		if len(implicit) == 0 {
			continue
		}
		statement := implicit[len(implicit)-1] // Present, if any is
		switch load := r.Loads[id-1]; {
		case len(rows) > 0 && load.IsSnapshot && load.IsDated:
			statement.Kind = Present
			for _, row := range rows {
				if row.SortTime <= load.SortTime {
					statement.Kind = GetSnapshotKind(row.Kind)
				}
			}
		case len(rows) > 0:
			continue
		case load.IsSnapshot && !load.IsScoped && statement.Kind == Absent && len(implicit) < keyCount:
			continue // it skipped a bad row of another of the keys
		}
		joined = append(joined, statement)
	}
	return joined, nil
}

// GetSnapshotKind returns what a dated snapshot states at its own time, given the kind of the key's last row until then.
func GetSnapshotKind(lastRow ObservationKind) ObservationKind {
	if lastRow == Absent {
		return Absent
	}
	return Present
}

// appendAliasRow adds the next row of one load. At one time, values come before a delete and outrank it, as when a change
// feed deletes the old key and inserts the new.
func appendAliasRow(rows []CandidateObservation, c CandidateObservation) ([]CandidateObservation, error) {
	if len(rows) == 0 || rows[len(rows)-1].SortTime != c.SortTime {
		return append(rows, c), nil
	}
	if c.Kind == Observed && hasMappedChange(rows[len(rows)-1].Values, c.Values, c.Actions) {
		return nil, &ObservationError{c.LoadID, c.Line, &AliasConflictError{c.SortTime}}
	}
	return rows, nil
}

// AliasConflictError reports that one load has different values for a key and its alias at one time.
type AliasConflictError struct{ SortTime value.Time }

func (e *AliasConflictError) Error() string {
	return fmt.Sprintf("a key and its alias have different values at %s", e.SortTime)
}
