package journal

import (
	"slices"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// Rewrite is the part of an entry that makes it a rebuild or a retraction. Such an entry observes nothing, and has no sort time. It
// changes how earlier loads are read, and has a checkpoint for each key of which they no longer tell the truth.
type Rewrite struct {
	RetractedLoadID int         `json:"retracted,omitempty"`      // 0 for a rebuild
	IsDaily         bool        `json:"daily,omitempty"`          // the table's intervals after it
	CopiedColumns   map[int]int `json:"copied_columns,omitempty"` // by a new column's index, that of the column whose values it took
	JobChanges      []string    `json:"job_changes,omitempty"`    // for display
}

// IsRebuild reports whether the entry is a rebuild.
func (l *Load) IsRebuild() bool { return l.Rewrite != nil && l.Rewrite.RetractedLoadID == 0 }

// IsEffective reports whether the entry is a load whose observations count.
func (l *Load) IsEffective() bool { return l.Rewrite == nil && l.RetractingLoadID == 0 }

// ListEffectiveLoads returns the entries for which IsEffective is true.
func ListEffectiveLoads(loads []Load) []Load {
	return slices.DeleteFunc(slices.Clone(loads), func(l Load) bool { return !l.IsEffective() })
}

// AppendLoad adds the next entry to loads, and applies it to the earlier summaries if it is a rewrite.
func AppendLoad(loads []Load, next Load) ([]Load, error) {
	switch {
	case next.Rewrite == nil:
	case next.IsRebuild():
		convertTimes(loads, next.Rewrite.IsDaily)
	case next.Rewrite.RetractedLoadID < 0 || next.Rewrite.RetractedLoadID > len(loads):
		return nil, ErrCorrupt
	default:
		loads[next.Rewrite.RetractedLoadID-1].RetractingLoadID = next.ID
	}
	return append(loads, next), nil
}

// TruncateLoads returns the first count of loads, as they were before the others. isDaily is the table's intervals at that time.
func TruncateLoads(loads []Load, count int, isDaily bool) []Load {
	loads = loads[:count]
	for i := range loads {
		if loads[i].RetractingLoadID > count {
			loads[i].RetractingLoadID = 0
		}
	}
	convertTimes(loads, isDaily)
	return loads
}

func convertTimes(loads []Load, isDaily bool) {
	rule := scd.Rule{IsDaily: isDaily}
	for i := range loads {
		l := &loads[i]
		wasDaily := scd.IsDailySortTime(l.SortTime) || l.Rewrite != nil && l.Rewrite.IsDaily
		l.HasConvertedTimes = l.HasConvertedTimes || wasDaily != isDaily
		l.SortTime, l.LatestTime, l.EarliestTime = rule.ConvertSortTime(l.SortTime), rule.ConvertSortTime(l.LatestTime), rule.ConvertSortTime(l.EarliestTime)
	}
}

// ListSummaries returns scd.Rule.Loads.
func ListSummaries(loads []Load) []scd.LoadSummary {
	summaries := make([]scd.LoadSummary, len(loads))
	for i := range loads {
		l := &loads[i]
		summaries[i] = scd.LoadSummary{SortTime: l.SortTime, IsSnapshot: l.IsSnapshot, IsScoped: l.IsScoped(), IsDated: l.IsDated}
	}
	return summaries
}

// BuildActionChange returns what the rebuild l does to actions that are indexed by columns.
func (l *Load) BuildActionChange(columns []string) scd.ActionChange {
	indexes := mapColumns(l.Columns, columns)
	change := scd.ActionChange{Actions: indexes.mapActions(l.Actions), SourceIndexes: make([]int, len(columns))}
	for c := range columns {
		change.SourceIndexes[c] = c
	}
	for to, from := range l.Rewrite.CopiedColumns {
		if to, from := indexes.mapIndex(int64(to)), indexes.mapIndex(int64(from)); to >= 0 && from >= 0 {
			change.SourceIndexes[to] = from
		}
	}
	return change
}

// mapActions returns actions that the load stored, indexed by the current columns and after all later rebuilds.
func (l *loadReader) mapActions(stored scd.Actions) scd.Actions {
	actions := l.columns.mapActions(stored)
	for _, change := range l.laterActionChanges {
		actions = change.Apply(actions)
	}
	return actions
}

// convertSortTime returns a sort time that the load stored, after all later rebuilds.
func (l *loadReader) convertSortTime(stored string) value.Time {
	if l.HasConvertedTimes {
		return l.reader.rule.ConvertSortTime(value.Time(stored))
	}
	return value.Time(stored)
}

// GetActions returns a load's actions, indexed by the reader's columns and after all rebuilds.
func (r *Reader) GetActions(load int) scd.Actions { return r.loads[load-1].actions }

// isImplied reports whether m has only what a load's summary and a kind give.
func (r *Reader) isImplied(m *scd.ObservationRecord) bool {
	if m.LoadID < 1 || m.LoadID > len(r.loads) {
		return false
	}
	l := r.loads[m.LoadID-1]
	return m.SortTime == l.SortTime && (m.Kind == scd.Observed && m.Actions == l.actions || m.Kind != scd.Observed && !m.IsDated) &&
		m.InheritsRawCells && m.Line == 0 && m.SK == 0 && m.OverwrittenCells == nil && m.Candidates == nil
}

// writeCheckpoint writes each run of implied records of consecutive loads as its length, kind and first load, and any other
// record after a length of 0.
func (e *encoder) writeCheckpoint(records []scd.ObservationRecord, load *Load, reader *Reader) {
	for len(records) > 0 {
		first, length := records[0], 0
		for length < len(records) && records[length].Kind == first.Kind && records[length].LoadID == first.LoadID+length && reader.isImplied(&records[length]) {
			length++
		}
		e.writeInt(int64(length))
		if length == 0 {
			e.writeObservation(first, load)
		} else {
			e.writeInt(int64(first.Kind))
			e.writeInt(int64(first.LoadID))
		}
		records = records[max(length, 1):]
	}
	e.writeInt(-1)
}

func (d *decoder) readCheckpoint(load *loadReader) (records []scd.ObservationRecord) {
	loads := load.reader.loads
	for length := d.readInt(); length >= 0 && d.err == nil; length = d.readInt() {
		if length == 0 {
			records = append(records, d.readObservation(load))
			continue
		}
		kind, firstID := scd.ObservationKind(d.readInt()), d.readInt()
		if firstID < 1 || firstID > int64(len(loads))-length+1 {
			d.err = ErrCorrupt
			return nil
		}
		for _, l := range loads[firstID-1:][:length] {
			records = append(records, l.newImpliedRecord(kind))
		}
	}
	return records
}
