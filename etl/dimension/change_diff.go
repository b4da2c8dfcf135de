package dimension

import (
	"cmp"
	"slices"

	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// diffMembers returns the changes, at least one, between two states of a key's rows. It serves an entry that read no
// rows, such as a rebuild or a retraction.
func (r *changeReader) diffMembers(before, after store.Member) []Change {
	for i, row := range before.Rows {
		before.Rows[i] = r.previousView.DecodeRow(row.Cells) // the entry may have changed intervals or max_date
	}
	before.SortRows()
	var changes []Change
	labelValues := r.findLabelValues(before, after)
	addChange := func(outcome report.Outcome, at value.Time, fields []report.FieldChange) {
		change := r.newChange(outcome, after.Key, 0, labelValues)
		change.Fields = fields
		if slices.ContainsFunc(fields, isRetyped) {
			change.Reason = "a value has another type"
		}
		if at > r.view.Rule.LatestMinDate {
			change.Time = at
		}
		changes = append(changes, change)
	}
	columns, oldVersions, versions := slices.Concat(r.layout.Keys, r.fieldIndexes), before.ListVersions(), after.ListVersions()
	var overwrites []report.FieldChange
	for n, old := range scd.PairVersions(oldVersions, versions) {
		switch v := versions[n]; {
		case old >= 0:
			// An overwrite that applies to several versions is listed once.
			fields := slices.DeleteFunc(r.diffFields(columns, oldVersions[old].Values, v.Values), func(f report.FieldChange) bool { return slices.Contains(overwrites, f) })
			if overwrites = append(overwrites, fields...); len(fields) > 0 {
				addChange(report.Overwritten, v.From, fields)
			}
		case n > 0:
			addChange(report.Versioned, v.From, r.diffFields(columns, versions[n-1].Values, v.Values))
		case len(oldVersions) > 0:
			addChange(report.Versioned, v.From, r.diffFields(columns, oldVersions[0].Values, v.Values))
		default:
			addChange(report.New, v.From, r.listNewFields(v.Values))
		}
	}
	for old, n := range scd.PairVersions(versions, oldVersions) {
		if v := oldVersions[old]; n < 0 {
			addChange(report.Removed, v.From, r.diffFields(r.fieldIndexes, v.Values, getValuesAt(versions, v.From, len(v.Values))))
		}
	}
	switch wasOpen, isOpen := hasOpenVersion(oldVersions), hasOpenVersion(versions); {
	case wasOpen && !isOpen && len(versions) > 0:
		addChange(report.Closed, versions[len(versions)-1].To, nil)
	case !wasOpen && isOpen && len(oldVersions) > 0:
		addChange(report.Reopened, "", nil)
	case len(changes) == 0:
		addChange(report.Overwritten, "", r.diffIntervals(before, after))
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Time, b.Time) })
	return changes
}

func isRetyped(field report.FieldChange) bool {
	return field.OldValue != field.NewValue && field.OldValue.String() == field.NewValue.String()
}

// getValuesAt returns the values of the version valid at t, or columnCount NULLs if there is none.
func getValuesAt(versions []scd.Version, t value.Time, columnCount int) []value.Value {
	if n := scd.FindVersionAt(versions, t); n >= 0 {
		return versions[n].Values
	}
	return make([]value.Value, columnCount)
}

func hasOpenVersion(versions []scd.Version) bool {
	return slices.ContainsFunc(versions, func(v scd.Version) bool { return v.To == scd.OpenEnd })
}

// diffIntervals returns the start and end dates that differ in the rows that before and after share.
func (r *changeReader) diffIntervals(before, after store.Member) (fields []report.FieldChange) {
	for n, old := range scd.PairVersions(before.ListVersions(), after.ListVersions()) {
		if old >= 0 {
			fields = append(fields, r.diffFields([]int{r.layout.FromIndex, r.layout.ToIndex}, before.Rows[old].Cells, after.Rows[n].Cells)...)
		}
	}
	return fields
}
