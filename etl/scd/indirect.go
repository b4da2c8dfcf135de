package scd

// With an indirect action, an observation's own value can differ from the table's. The journal stores such a value as a raw
// cell where it first differs, and the observations that a load's summary implies inherit it.

import (
	"slices"

	"dimly/etl/value"
)

// PreviousColumn is a column with ActionPrevious, which holds the value that another had before its latest change.
type PreviousColumn struct{ ColumnIndex, TrackedIndex int }

// addPendingRows appends the effective rows of e's time bucket, unless it has one without indirect actions.
func (f *foldState) addPendingRows(e *timelineEntry) {
	if e.Candidates == nil && e.Kind == Observed && e.Actions.HasIndirectAction() {
		f.pendingRows = append(f.pendingRows, e.toExpandedCandidate())
	}
	for i, c := range e.Candidates {
		if c.Values == nil && e.Kind == Observed {
			c.Values, c.Actions = e.Values, e.Actions
		}
		if c.Kind == Observed && candidateList(e.Candidates).isEffective(i) {
			f.pendingRows = append(f.pendingRows, c)
		}
	}
}

// resolveStatedRow returns the values that e sets and their direct actions. A column that it leaves unstated takes the last
// stated value in pendingRows.
func (f *foldState) resolveStatedRow(e *timelineEntry) ([]value.Value, Actions) {
	if !e.Actions.HasIndirectAction() {
		return e.Values, e.Actions
	}
	values, stated := slices.Clone(e.Values), []byte(e.Actions.toStatedActions(e.Values))
	for _, row := range slices.Backward(f.pendingRows) {
		for c, v := range row.Values {
			if stated[c] == ActionUnmapped && !isDirect(e.Actions[c]) {
				values[c], stated[c] = v, toStatedAction(row.Actions[c], v)
			}
		}
	}
	return values, Actions(stated)
}

// applyIndirectActions sets the fixed and previous columns of e's version, which is the last, and then e.foldedValues.
func (f *foldState) applyIndirectActions(e *timelineEntry) {
	f.fillFixedColumns()
	e.foldedValues = nil
	if !e.Actions.HasIndirectAction() {
		return
	}
	version := &f.versions[e.versionIndex]
	for i, column := range f.rule.PreviousColumns {
		if e.Actions[column.ColumnIndex] == ActionPrevious {
			version.Values[column.ColumnIndex] = f.previousValues[i]
		}
	}
	observed := []byte(version.observedActions)
	for c, v := range version.Values {
		if observed[c] == ActionUnmapped && !v.IsNull() {
			observed[c] = e.Actions[c] // so that a later job's ActionInsert compares with it
		}
	}
	version.observedActions, e.foldedValues = Actions(observed), slices.Clone(version.Values)
}

// fillFixedColumns consumes pendingRows. It writes their first value into each fixed column that has none yet.
func (f *foldState) fillFixedColumns() {
	if len(f.versions) == 0 {
		return
	}
	last := f.versions[len(f.versions)-1]
	for _, row := range f.pendingRows {
		for c, v := range row.Values {
			if row.Actions[c] != ActionFixed || !last.Values[c].IsNull() {
				continue
			}
			for _, version := range f.versions {
				if version.Values[c].IsNull() {
					version.Values[c] = v
				}
			}
		}
	}
	f.pendingRows = f.pendingRows[:0]
}

// getFoldedValues returns the key's values just after e, or nil if it had none.
func (e *timelineEntry) getFoldedValues() []value.Value {
	if e.foldedValues != nil && e.versionIndex >= 0 {
		return e.foldedValues
	}
	return e.Values
}

// hasRawCells reports whether e takes part in the inheritance of raw cells.
func (e *timelineEntry) hasRawCells() bool { return e.versionIndex >= 0 && e.Kind == Observed }

// listInheritedCells returns the raw cells of e that a following implied observation with the given actions has. e may be nil.
func (e *timelineEntry) listInheritedCells(actions Actions) []Cell {
	if e == nil {
		return nil
	}
	if e.Actions == actions {
		return e.RawCells
	}
	return slices.DeleteFunc(slices.Clone(e.RawCells), func(c Cell) bool { return e.Actions[c.ColumnIndex] != actions[c.ColumnIndex] })
}

// restoreRawValues replaces the table's values in the entries' indirect columns by the observations' own.
func restoreRawValues(timeline []timelineEntry) {
	var previous *timelineEntry
	for i := range timeline {
		e := &timeline[i]
		if !e.hasRawCells() {
			continue
		}
		if e.InheritsRawCells {
			e.RawCells = previous.listInheritedCells(e.Actions)
		}
		previous = e
		if !e.Actions.HasIndirectAction() {
			continue
		}
		e.Values = slices.Clone(e.Values)
		for _, cell := range e.RawCells {
			e.Values[cell.ColumnIndex] = cell.Value
		}
		for c := range e.Values {
			switch e.Actions[c] {
			case ActionUnstated:
				e.Values[c] = NewUnstatedValue()
			case ActionPrevious:
				e.Values[c] = value.Value{}
			}
		}
	}
}

// recordRawCells sets e.RawCells, given the values that rewinding gives it.
func (e *timelineEntry) recordRawCells(rewound []value.Value) {
	for c, v := range e.Values {
		if e.Kind == Observed && hasRawValue(e.Actions[c]) && v != rewound[c] {
			e.RawCells = append(e.RawCells, Cell{c, v})
		}
	}
}

// markInheritance sets InheritsRawCells in the entries whose raw cells are those that they would inherit.
func markInheritance(timeline []timelineEntry) {
	var previous *timelineEntry
	for i := range timeline {
		e := &timeline[i]
		e.InheritsRawCells = true
		if e.hasRawCells() {
			e.InheritsRawCells, previous = slices.Equal(e.RawCells, previous.listInheritedCells(e.Actions)), e
		}
	}
}

// ignoresChange reports whether e has a new value in a fixed column, which keeps another. previous may be nil.
func (e *timelineEntry) ignoresChange(previous *timelineEntry) bool {
	for c, v := range e.foldedValues {
		if raw := e.Values[c]; e.Actions[c] == ActionFixed && !raw.IsNull() && raw != v && (previous == nil || raw != previous.Values[c]) {
			return true
		}
	}
	return false
}

// buildRepeatingRow returns the row that a load could add after a key's last entry, without changing the table or needing a
// record. It is nil if the key has no open version.
func (r Rule) buildRepeatingRow(timeline []timelineEntry, versions []Version) []value.Value {
	if len(versions) == 0 || versions[len(versions)-1].To != OpenEnd {
		return nil
	}
	values := versions[len(versions)-1].Values
	if !r.HasIndirectFields {
		return values
	}
	values, e := slices.Clone(values), &timeline[len(timeline)-1]
	for c := range values {
		switch action := e.Actions[c]; {
		case action == r.Actions[c] && !isDirect(action) || action == ActionUnstated:
			values[c] = e.Values[c]
		case r.Actions[c] == ActionPrevious:
			values[c] = NewUnstatedValue() // it is not filled in yet, so no row may match
		}
	}
	return values
}

// RestoreRepeatingRow returns Result.RepeatingRow for a stored key.
func (r Rule) RestoreRepeatingRow(history KeyHistory) []value.Value {
	timeline := r.buildTimeline(history)
	r.foldTimeline(timeline, true)
	return r.buildRepeatingRow(timeline, history.Versions)
}

// hasRawCellsOf reports whether the journal's record m gives the raw cells of other, whose InheritsRawCells is from markInheritance.
func (m *ObservationRecord) hasRawCellsOf(other *ObservationRecord) bool {
	if m.InheritsRawCells {
		return other.InheritsRawCells
	}
	return slices.Equal(m.RawCells, other.RawCells)
}
