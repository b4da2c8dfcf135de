package scd

import (
	"slices"

	"dimly/etl/value"
)

type foldedVersion struct {
	Version
	observedActions Actions // ActionUnmapped where no observation has stated the column
	firstEntryIndex int     // the index of its first observation
}

// punchThrough is the latest change of a punch-through column. It applies to every version before versionIndex.
type punchThrough struct {
	Cell
	versionIndex int
}

// foldState is the state of foldTimeline between two entries.
type foldState struct {
	rule           Rule
	versions       []foldedVersion
	punchThroughs  []punchThrough
	lastRow        CandidateObservation   // the Values and Actions of the latest observation with values
	pendingRows    []CandidateObservation // the rows since the last entry in a version, including those that a day's last state supersedes
	previousValues []value.Value          // by index in Rule.PreviousColumns
}

// foldTimeline implements the rule: it converts timeline to versions, and sets each entry's versionIndex. With shouldPin it
// keeps the entries' existing versions, and pins those that it would have merged.
func (r Rule) foldTimeline(timeline []timelineEntry, shouldPin bool) []foldedVersion {
	f := foldState{rule: r, previousValues: make([]value.Value, len(r.PreviousColumns))}
	for i := range timeline {
		f.foldEntry(&timeline[i], i, shouldPin)
	}
	f.fillFixedColumns()
	for _, p := range f.punchThroughs {
		for _, v := range f.versions[:p.versionIndex] {
			v.Values[p.ColumnIndex] = p.Value
		}
	}
	return f.versions
}

func (f *foldState) foldEntry(e *timelineEntry, index int, shouldPin bool) {
	n := len(f.versions)
	isOpen := n > 0 && f.versions[n-1].To == OpenEnd
	if observed, found := e.getSupersededRow(); found {
		f.lastRow = observed
	}
	if e.Kind == Present && f.lastRow.Values != nil {
		e.Values, e.Actions = f.lastRow.Values, f.lastRow.Actions
	}
	f.addPendingRows(e)
	if e.Kind == Absent || e.Kind == Present && f.lastRow.Values == nil || shouldPin && e.versionIndex < 0 {
		if isOpen {
			f.versions[n-1].To = f.rule.TruncateTime(e.SortTime)
		}
		e.versionIndex, e.startsVersion = -1, false
		return
	}
	values, stated := f.resolveStatedRow(e)
	e.startsVersion = !isOpen || e.isPinned || hasInsertChange(f.versions[n-1].Values, f.versions[n-1].observedActions, values, stated)
	if shouldPin {
		e.isPinned, e.startsVersion = e.versionIndex == n && !e.startsVersion, e.versionIndex == n
	}
	if e.startsVersion {
		f.startVersion(e, index, stated)
	}
	e.versionIndex = len(f.versions) - 1
	f.lastRow.Values, f.lastRow.Actions = e.Values, e.Actions
	if n > 0 {
		f.trackChanges(&f.versions[n-1], values, stated)
	}
	version := &f.versions[e.versionIndex]
	version.observedActions = stated.applyFallback(version.observedActions)
	for c, v := range values {
		if stated[c] != ActionUnmapped {
			version.Values[c] = v
		}
	}
	f.applyIndirectActions(e)
}

// hasInsertChange reports whether values, with the direct actions stated, differ from stored in an ActionInsert column that
// observedActions maps.
func hasInsertChange(stored []value.Value, observedActions Actions, values []value.Value, stated Actions) bool {
	for c, v := range values {
		if stated[c] == ActionInsert && observedActions[c] != ActionUnmapped && v != stored[c] {
			return true
		}
	}
	return false
}

// startVersion ends the open version, if there is one, and appends the next. That keeps the values of e's indirect columns.
func (f *foldState) startVersion(e *timelineEntry, index int, stated Actions) {
	v := foldedVersion{observedActions: stated, firstEntryIndex: index}
	v.From, v.To, v.Values = f.rule.TruncateTime(e.SortTime), OpenEnd, make([]value.Value, len(e.Values))
	if n := len(f.versions); n > 0 {
		previous := &f.versions[n-1]
		previous.To = min(previous.To, v.From)
		if e.Actions.HasIndirectAction() {
			observed := []byte(stated)
			for c := range observed {
				if !isDirect(e.Actions[c]) {
					v.Values[c], observed[c] = previous.Values[c], previous.observedActions[c]
				}
			}
			v.observedActions = Actions(observed)
		}
	}
	f.versions = append(f.versions, v)
}

// trackChanges records the punch-through and previous values that arise as values follow those of last.
func (f *foldState) trackChanges(last *foldedVersion, values []value.Value, stated Actions) {
	for c, v := range values {
		if stated[c] == ActionPunchThrough && v != last.Values[c] {
			f.punchThroughs = slices.DeleteFunc(f.punchThroughs, func(p punchThrough) bool { return p.ColumnIndex == c })
			f.punchThroughs = append(f.punchThroughs, punchThrough{Cell{c, v}, len(f.versions) - 1})
		}
	}
	for i, column := range f.rule.PreviousColumns {
		if c := column.TrackedIndex; stated[c] != ActionUnmapped && last.observedActions[c] != ActionUnmapped && values[c] != last.Values[c] {
			f.previousValues[i] = last.Values[c]
		}
	}
}
