package dimension

import (
	"context"
	"slices"

	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// ReadHistory returns the versions of a key, or of the key that it is an alias of, in time order,
// or none if the table lacks the key.
func (d *Dimension) ReadHistory(ctx context.Context, key []value.Value) (versions []report.Version, err error) {
	err = runRead(ctx, d, func(s store.Dimension, m *store.Metadata) error {
		resolved, err := value.DecodeAll(nil, m.Job.BuildAliasMap().Resolve(string(value.AppendAll(nil, key))))
		if err != nil {
			return err
		}
		return s.ScanHistory(ctx, resolved, func(row report.Row, stored scd.Version, origin scd.ObservationRecord) {
			versions = report.AppendVersion(versions, row, stored)
			v := &versions[len(versions)-1]
			v.FirstObservationTime = m.Rule.TruncateTime(origin.SortTime)
			if origin.LoadID > 0 && origin.LoadID <= len(m.Loads) {
				v.LoadID = origin.LoadID
				v.File, v.Line = m.Loads[v.LoadID-1].LocateLine(origin.Line)
			}
		})
	})
	return versions, err
}

// Difference is how a member differs between two times.
type Difference struct {
	Kind   string // "added", "removed" or "changed"
	Key    []value.Value
	Fields []report.FieldChange
}

// ScanDifferences calls visit, in key order, for the members that differ between two times. It includes overwritten fields.
func (d *Dimension) ScanDifferences(ctx context.Context, from, to string, visit func(Difference) error) error {
	return runRead(ctx, d, func(s store.Dimension, m *store.Metadata) (err error) {
		var times [2]value.Time
		for i, text := range []string{from, to} {
			if times[i], err = parseTimeBucket(m.Rule, text); err != nil {
				return err
			}
		}
		return s.ScanStates(ctx, times, func(key []value.Value, states [2][]value.Value) error {
			difference := Difference{Key: key, Fields: pairFields(m, states[0], states[1])}
			switch {
			case states[0] != nil && states[1] == nil:
				difference.Kind = "removed"
			case states[0] == nil && states[1] != nil:
				difference.Kind = "added"
			case slices.ContainsFunc(difference.Fields, func(f report.FieldChange) bool { return f.OldValue != f.NewValue }):
				difference.Kind = "changed"
			default:
				return nil
			}
			return visit(difference)
		})
	})
}

// pairFields returns the job's fields in two rows of the table's width. A nil row is all NULL.
func pairFields(m *store.Metadata, before, after []value.Value) []report.FieldChange {
	changes := make([]report.FieldChange, len(m.Layout.Fields))
	for i, c := range m.Layout.Fields {
		changes[i].Name, changes[i].Action = m.Job.Fields[i].Name, m.Job.Fields[i].Action
		if before != nil {
			changes[i].OldValue = before[c]
		}
		if after != nil {
			changes[i].NewValue = after[c]
		}
	}
	return changes
}

// ScanViolations calls visit for every problem in the table, and returns its number of keys and rows.
func (d *Dimension) ScanViolations(ctx context.Context, visit func(store.Violation) error) (keyCount, rowCount int, err error) {
	err = runRead(ctx, d, func(s store.Dimension, _ *store.Metadata) error {
		keyCount, rowCount, err = s.ScanViolations(ctx, visit)
		return err
	})
	return keyCount, rowCount, err
}
