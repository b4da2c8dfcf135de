package scd

import (
	"slices"

	"dimly/etl/value"
)

// overwriteReverter iterates over a key's observations in reverse, and restores overwritten values.
type overwriteReverter struct {
	values            []value.Value
	punchThroughCells []Cell // the values of older versions before later punch-through changes
}

// seekToVersion moves to the last observation of v.
func (w *overwriteReverter) seekToVersion(v Version) {
	w.values = v.Values
	w.setCells(w.punchThroughCells)
}

// revertRecord moves from the observation of m to the previous one.
func (w *overwriteReverter) revertRecord(m ObservationRecord) {
	w.setCells(m.OverwrittenCells)
	for _, cell := range m.OverwrittenCells {
		w.punchThroughCells = slices.DeleteFunc(w.punchThroughCells, func(c Cell) bool { return c.ColumnIndex == cell.ColumnIndex })
		if action := m.Actions[cell.ColumnIndex]; action == ActionPunchThrough || action == ActionPunchThroughNonNull {
			w.punchThroughCells = append(w.punchThroughCells, cell)
		}
	}
}

func (w *overwriteReverter) setCells(cells []Cell) {
	if len(cells) > 0 {
		w.values = slices.Clone(w.values)
	}
	for _, c := range cells {
		w.values[c.ColumnIndex] = c.Value
	}
}

// rewindTimeline calls visit for the entries that belong to a version, in reverse order. Before it moves from next to the
// previous entry e, it calls prepare with the values that e would have without next's overwritten cells.
func rewindTimeline(timeline []timelineEntry, versions []Version, prepare func(e, next *timelineEntry, values []value.Value), visit func(*timelineEntry, []value.Value)) {
	var w overwriteReverter
	var next *timelineEntry
	for i := len(timeline) - 1; i >= 0; i-- {
		e := &timeline[i]
		if e.versionIndex < 0 {
			continue
		}
		if next == nil || next.versionIndex != e.versionIndex {
			w.seekToVersion(versions[e.versionIndex])
		}
		if next != nil {
			prepare(e, next, w.values)
			w.revertRecord(next.ObservationRecord)
		}
		visit(e, w.values)
		next = e
	}
}

func restoreValues(timeline []timelineEntry, versions []Version) {
	rewindTimeline(timeline, versions, func(_, _ *timelineEntry, _ []value.Value) {}, func(e *timelineEntry, values []value.Value) { e.Values = values })
	restoreRawValues(timeline)
}

// recordOverwrites sets each entry's overwritten and raw cells, so that restoreValues reproduces its current Values.
func recordOverwrites(timeline []timelineEntry, versions []Version) {
	for i := range timeline {
		timeline[i].OverwrittenCells, timeline[i].RawCells = nil, nil
	}
	rewindTimeline(timeline, versions, func(e, next *timelineEntry, values []value.Value) {
		for c, v := range e.Values {
			if v != values[c] && toStatedAction(e.Actions[c], v) != ActionUnmapped {
				next.OverwrittenCells = append(next.OverwrittenCells, Cell{c, v})
			}
		}
	}, (*timelineEntry).recordRawCells)
	markInheritance(timeline)
}

// listChangedRecords returns the records of timeline that neither the journal nor the table implies.
func (r Rule) listChangedRecords(timeline []timelineEntry, versions []Version, hasRecords bool, repeat Repeat) []ObservationRecord {
	var records []ObservationRecord
	for i := range timeline {
		e := &timeline[i]
		var shouldWrite bool
		switch {
		case e.needsRecord || e.hasNewRows && repeat == RepeatsNone:
			shouldWrite = true
		case e.isNew:
			shouldWrite = e.IsDated || e.SK != 0 || len(e.OverwrittenCells) > 0 || !e.InheritsRawCells ||
				e.Kind == Observed && (e.isCorrection || r.isBoundary(timeline, i, versions))
		case !hasRecords:
		case e.storedRecord != nil:
			stored := e.storedRecord
			shouldWrite = e.Kind != stored.Kind || e.SK != stored.SK || !slices.Equal(e.OverwrittenCells, stored.OverwrittenCells) || !stored.hasRawCellsOf(&e.ObservationRecord)
		default:
			shouldWrite = len(e.OverwrittenCells)+len(e.RawCells) > 0 || !r.isBoundary(timeline, i, versions)
		}
		if shouldWrite {
			records = append(records, e.toStoredForm())
		}
	}
	return records
}

// isBoundary reports whether timeline[i] is at the start of a version or, if the key is absent, at the end of one.
func (r Rule) isBoundary(timeline []timelineEntry, i int, versions []Version) bool {
	if e := timeline[i]; e.Kind != Absent {
		return versions[e.versionIndex].From == r.TruncateTime(e.SortTime)
	}
	return i > 0 && timeline[i-1].versionIndex >= 0
}
