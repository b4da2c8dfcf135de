package scd

import "dimly/etl/value"

// PastEffect is an observation by which a past load changed the table.
type PastEffect struct {
	Observation
	Outcome   Outcome
	OldValues []value.Value // as in Effect
}

// ListPastEffects returns, in time order, the effects of the load with the ID load, given a key's history before and after it.
func (r Rule) ListPastEffects(before, after KeyHistory, load int) []PastEffect {
	oldTimeline, timeline := r.buildTimeline(before), r.buildTimeline(after)
	r.foldTimeline(oldTimeline, true)
	r.foldTimeline(timeline, true)
	for i := range timeline {
		e := &timeline[i]
		bucket := r.TruncateTime(e.SortTime)
		for len(oldTimeline) > 0 && r.TruncateTime(oldTimeline[0].SortTime) < bucket {
			oldTimeline = oldTimeline[1:]
		}
		e.incomingIndex, e.isNew, e.oldSK = i, e.LoadID == load, 0
		if len(oldTimeline) > 0 && r.TruncateTime(oldTimeline[0].SortTime) == bucket {
			old := &oldTimeline[0]
			e.isNew = old.Kind != e.Kind || e.Kind == Observed && hasMappedChange(old.Values, e.Values, e.Actions)
			e.oldSK, e.replacedValues = old.oldSK, old.Values
		}
	}
	result := Result{Versions: after.Versions, IsChanged: true, Effects: make([]Effect, len(timeline))}
	result.computeEffects(timeline, before.Versions)
	var effects []PastEffect
	deleteLine := 0 // of the load's latest delete, if that had no effect of its own
	for i, effect := range result.Effects {
		for _, c := range timeline[i].copyCandidates() {
			if c.LoadID == load && c.Kind == Absent && c.Line > 0 {
				deleteLine = c.Line
			}
		}
		// A load counts the absence in a dated snapshot for the delete that caused it.
		if e := &timeline[i]; effect.Outcome == Ended && e.LoadID == load && e.Line == 0 {
			e.Line = deleteLine
		}
		if effect.Outcome != Unchanged {
			deleteLine = 0
			effects = append(effects, PastEffect{timeline[i].Observation, effect.Outcome, effect.OldValues})
		}
	}
	return effects
}
