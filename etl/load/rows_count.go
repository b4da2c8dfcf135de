package load

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// countOutcomes counts each of a key's rows once, and describes the last effective change in record.
func (l *rowExecutor) countOutcomes(key []value.Value, incoming []scd.Observation, effects []scd.Effect, rows []ingest.Row, record *journal.KeyRecord) error {
	reassignSnapshotEffect(incoming, effects)
	for i, o := range incoming {
		effect, data := effects[i], record.Key
		if effect.IsIgnoredChange {
			l.diagnostics.ignoredChangeCount++
		}
		if effect.NewValues != nil {
			o.Values = effect.NewValues
		}
		switch {
		case o.Line > 0:
			if o.Kind == scd.Observed {
				data = rows[0].EncodedValues
			}
			rows = rows[1:]
		case o.Kind == scd.Present || effect.Outcome == scd.Unchanged:
			continue
		default:
			effect.Outcome = scd.Ended
		}
		if o.IsDated && o.Kind == scd.Absent && !effect.IsRepeated {
			l.journalEntry.HasDeletes = true
		}
		if effect.IsOverridden {
			l.diagnostics.overriddenRowCount++
		}
		if o.IsDated && !effect.IsRepeated && l.Rule.TruncateTime(o.SortTime) > l.diagnostics.futureThreshold {
			l.diagnostics.futureRowCount++
			if len(l.futureRows) < maxExampleCount {
				l.futureRows = append(l.futureRows, futureRow{key, l.Rule.TruncateTime(o.SortTime), o.Line})
			}
		}
		if effect.IsContradiction {
			l.recordContradiction(key, o, effect.OldValues)
		}
		if effect.Outcome != scd.Unchanged && record.Outcome != scd.New {
			record.Line, record.Outcome, record.Fields = o.Line, effect.Outcome, l.listChangedFields(effect.OldValues, o.Values)
		}
		outcome := report.ConvertOutcome(effect.Outcome, o.Line)
		if !l.report.countRow(outcome) {
			continue
		}
		if effect.NewValues != nil {
			data = string(value.AppendAll([]byte(record.Key), schema.SelectColumns(o.Values, l.Layout.Fields)))
		}
		var old []byte
		for i := 0; i < len(l.Layout.Fields) && effect.OldValues != nil && outcome != report.Unchanged; i++ {
			old = effect.OldValues[l.Layout.Fields[i]].Append(old)
		}
		reason := l.diagnostics.closingReason
		if o.Line != 0 {
			reason = describeEffect(l.Rule, o, effect)
		}
		if err := l.report.storeRow(outcome, o.Line, reason, data, old); err != nil {
			return err
		}
	}
	return nil
}

// reassignSnapshotEffect moves the effect of a dated snapshot's own observation to the row that caused it.
func reassignSnapshotEffect(incoming []scd.Observation, effects []scd.Effect) {
	for i, o := range incoming {
		rowIndex := i - 1
		if i == 0 {
			rowIndex = 1
		}
		if o.Line == 0 && len(incoming) > 1 && effects[i].Outcome != scd.Unchanged && effects[rowIndex].Outcome == scd.Unchanged {
			effects[rowIndex].Outcome, effects[rowIndex].IsReopened, effects[rowIndex].IsSuperseded = effects[i].Outcome, effects[i].IsReopened, false
			effects[i].Outcome = scd.Unchanged
			if incoming[rowIndex].Kind == scd.Observed && effects[i].NewValues != nil {
				effects[rowIndex].NewValues = effects[i].NewValues
			}
		}
	}
}

func (l *rowExecutor) listChangedFields(before, after []value.Value) []journal.FieldChange {
	var changes []journal.FieldChange
	for i := 0; i < len(l.Layout.Fields) && before != nil && after != nil; i++ {
		if c := l.Layout.Fields[i]; before[c] != after[c] && after[c] != scd.NewUnstatedValue() {
			changes = append(changes, journal.FieldChange{ColumnIndex: c, OldValue: before[c], NewValue: after[c]})
		}
	}
	return changes
}

// The reasons for closing a key that has no row.
const (
	reasonMissing        = "the file lacks it"
	reasonMergedByDedupe = "a dedupe step dropped it in favour of another key"
)

// describeEffect returns RowChange.Reason, which is "" if the outcome needs no explanation.
func describeEffect(rule scd.Rule, o scd.Observation, effect scd.Effect) string {
	switch {
	case effect.IsOverridden:
		return "a load with a later time has another row for this key and date"
	case effect.IsSuperseded:
		return "a later state of the same day counts instead"
	case effect.Outcome == scd.Unchanged && o.Kind == scd.Absent:
		return "it is a delete, but the key is not there at that time"
	case effect.Outcome == scd.Unchanged:
		return ""
	case effect.IsCorrection:
		return "it corrects what was loaded for " + string(rule.TruncateTime(o.SortTime))
	case effect.IsReopened:
		return "the key was gone, and returns"
	case effect.IsLate:
		return "it is late, and applies at " + string(rule.TruncateTime(o.SortTime))
	}
	return ""
}

// recordContradiction records a dated row that conflicts with the stored values of the same time.
func (l *rowExecutor) recordContradiction(key []value.Value, o scd.Observation, stored []value.Value) {
	l.diagnostics.contradictionCount++
	if len(l.diagnostics.contradictionExamples) == maxExampleCount {
		return
	}
	storedFields, newFields := schema.SelectColumns(stored, l.Layout.Fields), schema.SelectColumns(o.Values, l.Layout.Fields)
	l.diagnostics.contradictionExamples = append(l.diagnostics.contradictionExamples, describeContradiction(l.Job, key, l.Rule.TruncateTime(o.SortTime), storedFields, newFields))
}

// countOpenKeys sets diagnostics.openKeyCount for a load that is not a snapshot, and so has not listed the open keys.
func (l *rowExecutor) countOpenKeys() error {
	if l.journalEntry.IsSnapshot || l.report.ClosedCount == 0 {
		return nil
	}
	l.diagnostics.openKeyCount = l.diagnostics.endedKeyCount
	return l.store.ScanSpans(l.report.LoadTime, nil, func(span store.Span) error {
		if span.SK < l.journalEntry.FirstSK {
			l.diagnostics.openKeyCount++
		}
		return nil
	})
}

// trackEndedKey updates diagnostics.endedKeyCount after the write of one key.
func (l *rowExecutor) trackEndedKey(before, after []scd.Version) {
	if scd.FindVersionAt(before, l.report.LoadTime) >= 0 {
		l.diagnostics.endedKeyCount++
	}
	if index := scd.FindVersionAt(after, l.report.LoadTime); index >= 0 && after[index].SK < l.journalEntry.FirstSK {
		l.diagnostics.endedKeyCount--
	}
}

// futureRow is a row that is dated after diagnostics.futureThreshold.
type futureRow struct {
	key      []value.Value
	sortTime value.Time
	line     int
}

// findOmittedKeys finds the keys that an earlier load of the same time had, and that this one lacks.
func (l *rowExecutor) findOmittedKeys() error {
	var earlierSKs journal.SKSet
	for i := 0; i < len(l.Loads) && !l.journalEntry.IsDated && l.scope == nil; i++ {
		if other := &l.Loads[i]; other.IsEffective() && !other.IsDated && l.Rule.TruncateTime(other.SortTime) == l.report.LoadTime && other.SortTime <= l.journalEntry.SortTime {
			if err := l.journal.CollectObservedSKs(other.ID, &earlierSKs); err != nil {
				return err
			}
			l.diagnostics.correctedLoadID = other.ID
		}
	}
	// Any other load since may have split or removed the versions that those loads saw.
	hasOtherLoads := l.diagnostics.correctedLoadID < len(l.Loads)
	for sk := range earlierSKs.IterateDifference(&l.handledSKs) {
		if len(l.diagnostics.omittedKeyExamples) == maxExampleCount && !hasOtherLoads {
			l.diagnostics.omittedKeyCount++
		} else if err := l.recordOmittedKey(sk); err != nil {
			return err
		}
	}
	return nil
}

// recordOmittedKey records the key of the version sk, unless that was removed or this load has another version of the key.
func (l *rowExecutor) recordOmittedKey(sk int64) error {
	row, found, err := l.store.ReadRow(sk)
	if err != nil || !found {
		return err
	}
	key := l.Layout.ExtractKey(row.Values)
	member, err := l.store.ReadMember(key)
	if err != nil || slices.ContainsFunc(member.Rows, func(other store.Row) bool { return l.handledSKs.Contains(other.SK) }) {
		return err
	}
	l.diagnostics.omittedKeyCount++
	if len(l.diagnostics.omittedKeyExamples) < maxExampleCount {
		l.diagnostics.omittedKeyExamples = append(l.diagnostics.omittedKeyExamples, l.Job.FormatKey(key))
	}
	return nil
}

// newViolationError returns the refusal to load a member whose history violates the rule.
func (l *rowExecutor) newViolationError(m store.Member, violation scd.Violation) *fault.Error {
	refusal := fault.New(fault.Refused, "the history of %s is damaged: %s", l.Job.FormatKey(m.Key), violation.Description)
	repairSQL := l.codec.BuildRepairSQL(m)
	if violation.Kind == scd.ViolationInvalidDate && violation.SKs[0] <= 0 {
		return refusal.WithHint("Nothing was written. Give that row another technical key with SQL, or drop the key from the file with a filter step.")
	}
	if len(repairSQL) == 0 {
		return refusal.WithHint("Nothing was written. Fix that row with SQL, so that each version ends (%s) where the next starts (%s). `dimly check` lists every such key.",
			l.Job.ValidTo, l.Job.ValidFrom)
	}
	const maxStatements = 10
	if len(repairSQL) > maxStatements {
		repairSQL = append(repairSQL[:maxStatements], "…")
	}
	return refusal.WithHint("Nothing was written. Repair it with SQL such as this, which `dimly check --sql` prints for every damaged key:\n  %s", strings.Join(repairSQL, "\n  "))
}
