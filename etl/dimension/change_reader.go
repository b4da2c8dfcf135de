package dimension

import (
	"cmp"
	"context"
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// changeReader turns one load's journal into changes, within a transaction.
type changeReader struct {
	pastRowReader
	previousView store.PastView // before the load
	layout       *schema.Layout
	fieldIndexes []int        // the load's fields that the table still has
	actions      []job.Action // by column, those of the load
	labelIndex   int          // -1 for none
}

func (c *Changes) newChangeReader(ctx context.Context, s store.PastReader, labelIndex int) (*changeReader, error) {
	m, id := s.GetMetadata(), c.load.ID
	r := &changeReader{layout: m.Layout, labelIndex: labelIndex, actions: make([]job.Action, len(m.Layout.Names))}
	r.pastRowReader = pastRowReader{store: s, journal: s.GetJournal(), index: c.laterWrites.Load(), load: &m.Loads[id-1], laterLoads: m.Loads[id:]}
	pastJob, err := s.ReadJob(id)
	if err != nil {
		return nil, err
	}
	for _, field := range pastJob.Fields {
		if column := schema.FindName(m.Layout.Names, field.Name); column >= 0 && schema.FindName(r.load.Columns, field.Name) >= 0 {
			r.fieldIndexes, r.actions[column] = append(r.fieldIndexes, column), field.Action
		}
	}
	if r.view, err = s.OpenPastView(id); err != nil {
		return nil, err
	}
	if r.previousView, err = s.OpenPastView(id - 1); err != nil {
		return nil, err
	}
	if r.index == nil || r.index.revision != m.Revision {
		if r.index, err = buildLaterWriteIndex(ctx, s, id); err != nil {
			return nil, err
		}
		c.laterWrites.Store(r.index)
	}
	return r, s.PrepareLookups()
}

// newChange returns a change without fields. values is the row that has its label, or nil.
func (r *changeReader) newChange(outcome report.Outcome, key []value.Value, line int, values []value.Value) Change {
	change := Change{RowChange: report.RowChange{Outcome: outcome, Key: key}}
	if line > 0 {
		change.File, change.Line = r.load.LocateLine(line)
	}
	if r.labelIndex >= 0 && values != nil {
		change.Label = values[r.labelIndex]
	}
	return change
}

func (r *changeReader) newFieldChange(column int, before, after value.Value) report.FieldChange {
	return report.FieldChange{Name: r.layout.Names[column], Action: r.actions[column], OldValue: before, NewValue: after}
}

// listNewFields returns every field of a new key's values.
func (r *changeReader) listNewFields(values []value.Value) []report.FieldChange {
	fields := make([]report.FieldChange, len(r.fieldIndexes))
	for i, column := range r.fieldIndexes {
		fields[i] = r.newFieldChange(column, value.Value{}, values[column])
	}
	return fields
}

// diffFields returns the columns in which two rows differ, or none if either is nil.
func (r *changeReader) diffFields(columns []int, before, after []value.Value) (fields []report.FieldChange) {
	for _, column := range columns {
		if before != nil && after != nil && before[column] != after[column] {
			fields = append(fields, r.newFieldChange(column, before[column], after[column]))
		}
	}
	return fields
}

const reasonRowDeleted = "its row has since been deleted with SQL"

// readNewKey returns the change of the load's new key at the index number.
func (r *changeReader) readNewKey(number int) ([]Change, error) {
	entry, err := r.journal.ReadNewKey(r.load.ID, number)
	if err != nil {
		return nil, err
	}
	cells, err := r.readCells(entry.SK)
	if cells == nil {
		change := r.newChange(report.New, nil, entry.Line, nil)
		change.Reason = reasonRowDeleted
		return []Change{change}, err
	}
	values := r.view.DecodeRow(cells).Values
	change := r.newChange(report.New, r.layout.ExtractKey(values), entry.Line, values)
	change.Fields = r.listNewFields(values)
	return []Change{change}, nil
}

// readRecord returns the changes, at least one, of the load's key record at the index number.
func (r *changeReader) readRecord(number int) ([]Change, error) {
	record, err := r.journal.ReadKeyRecord(r.load.ID, number)
	if err != nil {
		return nil, err
	}
	key, err := value.DecodeAll(nil, record.Key)
	if err != nil {
		return nil, journal.ErrCorrupt
	}
	before, after, err := r.readMembers(key, record.Rows)
	if err != nil {
		return nil, err
	}
	if r.load.Rewrite != nil || record.Outcome == scd.Unchanged {
		return r.diffMembers(before, after), nil
	}
	// The record describes only one effect of a key's dated rows, and has no values for a version that precedes all others.
	change := r.describeRecord(record, before, after)
	lacksValues := (record.Outcome == scd.Versioned || record.Outcome == scd.Overwritten) && len(record.Fields) == 0
	if lacksValues || r.load.IsDated && (r.load.IsSnapshot || len(record.Observations) > 1) { // a snapshot's own observation may have no record
		changes, err := r.listEffects(record.Key, before, after)
		if err != nil || len(changes) > 1 {
			return changes, err
		}
		if lacksValues && len(changes) == 1 {
			change.Fields = changes[0].Fields
		}
	}
	if record.Outcome == scd.Overwritten && len(change.Fields) == 0 { // the row changed the table only through other observations
		change.Fields = r.diffIntervals(before, after)
	}
	return []Change{change}, nil
}

// findLabelValues returns the last of the versions that has a label, preferring those in after.
func (r *changeReader) findLabelValues(before, after store.Member) []value.Value {
	for _, row := range slices.Backward(slices.Concat(before.Rows, after.Rows)) {
		if r.labelIndex >= 0 && !row.Values[r.labelIndex].IsNull() {
			return row.Values
		}
	}
	return nil
}

func (r *changeReader) describeRecord(record journal.KeyRecord, before, after store.Member) Change {
	change := r.newChange(report.ConvertOutcome(record.Outcome, record.Line), after.Key, record.Line, r.findLabelValues(before, after))
	for _, o := range record.Observations {
		if r.load.IsDated && o.LoadID == r.load.ID && o.Line == record.Line {
			change.Time = r.view.Rule.TruncateTime(o.SortTime)
		}
	}
	switch {
	case record.Outcome != scd.New:
		for _, field := range record.Fields {
			change.Fields = append(change.Fields, r.newFieldChange(field.ColumnIndex, field.OldValue, field.NewValue))
		}
	case len(after.Rows) == 0:
		change.Reason = reasonRowDeleted
	default:
		change.Fields = r.listNewFields(after.Rows[0].Values)
	}
	return change
}

// listEffects returns a change for each observation of the load that had an effect on a key.
func (r *changeReader) listEffects(encodedKey string, before, after store.Member) ([]Change, error) {
	if len(before.FindViolations())+len(after.FindViolations()) > 0 {
		return nil, nil
	}
	readHistory := func(view store.PastView, member store.Member) (history scd.KeyHistory, err error) {
		history = scd.KeyHistory{Versions: member.ListVersions(), HasRecords: true}
		history.Records, err = view.Journal.ReadObservations(encodedKey, history.Versions)
		return history, err
	}
	oldHistory, oldErr := readHistory(r.previousView, before)
	history, err := readHistory(r.view, after)
	if err = cmp.Or(oldErr, err); err != nil {
		return nil, err
	}
	var changes []Change
	labelValues := r.findLabelValues(before, after)
	for _, effect := range r.view.Rule.ListPastEffects(oldHistory, history, r.load.ID) {
		if effect.LoadID != r.load.ID {
			effect.Line = 0
		}
		change := r.newChange(report.ConvertOutcome(effect.Outcome, effect.Line), after.Key, effect.Line, labelValues)
		change.Time = r.view.Rule.TruncateTime(effect.SortTime)
		if effect.Outcome == scd.New || effect.OldValues == nil && effect.Values != nil {
			change.Fields = r.listNewFields(effect.Values)
		} else {
			change.Fields = r.diffFields(r.fieldIndexes, effect.OldValues, effect.Values)
		}
		changes = append(changes, change)
	}
	return changes, nil
}
