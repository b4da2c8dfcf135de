// Package keymatch finds the members whose natural key a load changes: one key closes, and a new key has the same values.
package keymatch

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/dimension"
	"dimly/etl/display"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

const (
	maxCellCount      = 500_000 // bounds the rows of the report, and the sample of the table
	maxSampleRowCount = 5_000
)

// Suggestion is a closed key and a new key that appear to be one member.
type Suggestion struct {
	Alias          job.Alias
	OldKey, NewKey []value.Value
	Difference     *report.FieldChange // the only field that differs, or nil
}

// FormatKeys formats the two keys, sanitized for a terminal.
func (s Suggestion) FormatKeys() string {
	return display.FormatKey(s.OldKey) + " → " + display.FormatKey(s.NewKey)
}

// FormatEvidence describes how the values of the two keys compare, sanitized for a terminal.
func (s Suggestion) FormatEvidence() string {
	d := s.Difference
	if d == nil {
		return "the same values"
	}
	return fmt.Sprintf("the same values but for %s: %s → %s", value.SanitizeForTerminal(d.Name), display.FormatValue(d.OldValue), display.FormatValue(d.NewValue))
}

// SuggestAliases returns the unambiguous pairs of a closed and a new key in r, which is a preview or a load of j. It returns
// none if r has too many such keys to compare them all. It reads a sample of the table, but only if some pair matches.
func SuggestAliases(ctx context.Context, database store.Store, j *job.Job, r *load.Report) ([]Suggestion, error) {
	if j.IsFact() {
		return nil, nil
	}
	oldRows, newRows, err := readCandidates(r, len(j.Fields))
	if err != nil || len(oldRows) == 0 || !database.GetCapabilities().HasRowAccess {
		return nil, err
	}
	fieldIndexes := listComparableFields(oldRows, newRows)
	m := matcher{
		oldMembers: buildMembers(oldRows, fieldIndexes, getOldValue), newMembers: buildMembers(newRows, fieldIndexes, getNewValue),
		fieldCount: len(fieldIndexes),
	}
	pairs := m.findUniquePairs()
	if len(pairs) == 0 {
		return nil, nil
	}
	fieldNames := make([]string, len(fieldIndexes))
	for i, index := range fieldIndexes {
		fieldNames[i] = newRows[0].Fields[index].Name
	}
	sample, err := readSample(ctx, database, j, fieldNames)
	if err != nil {
		return nil, err
	}
	var suggestions []Suggestion
	keyNames := r.ListKeyNames()
	for _, p := range m.filterIdentifyingPairs(pairs, sample) {
		oldRow, newRow := oldRows[p.oldIndex], newRows[p.newIndex]
		s := Suggestion{OldKey: oldRow.Key, NewKey: newRow.Key}
		s.Alias = job.Alias{OldKey: j.BuildKey(keyNames, oldRow.Key), NewKey: j.BuildKey(keyNames, newRow.Key)}
		if p.skippedField != noFieldIndex {
			difference := newRow.Fields[fieldIndexes[p.skippedField]]
			difference.OldValue = oldRow.Fields[fieldIndexes[p.skippedField]].OldValue
			s.Difference = &difference
		}
		suggestions = append(suggestions, s)
	}
	return suggestions, nil
}

// readCandidates returns the rows of the ended keys and of the new keys. It returns neither unless r has kept all of both,
// because an omitted row could make a pair ambiguous.
func readCandidates(r *load.Report, fieldCount int) (oldRows, newRows []report.RowChange, err error) {
	oldCount := r.ClosedCount + r.DeletedCount
	if oldCount == 0 || r.NewCount == 0 || max(oldCount, r.NewCount) > load.KeptKeyCount || (oldCount+r.NewCount)*fieldCount > maxCellCount {
		return nil, nil, nil
	}
	for _, outcome := range []report.Outcome{report.New, report.Closed, report.Deleted} {
		rows, err := r.ReadRows(outcome, 0, r.GetCount(outcome))
		if err != nil || len(rows) < r.GetCount(outcome) {
			return nil, nil, err
		}
		rows = slices.DeleteFunc(rows, func(row report.RowChange) bool { return len(row.Fields) == 0 })
		if outcome == report.New {
			newRows = rows
		} else {
			oldRows = append(oldRows, rows...)
		}
	}
	if len(newRows) == 0 {
		return nil, nil, nil
	}
	return oldRows, newRows, nil
}

func getOldValue(f report.FieldChange) value.Value { return f.OldValue }

func getNewValue(f report.FieldChange) value.Value { return f.NewValue }

// listComparableFields omits the derived fields, and those that are NULL throughout one side, such as a column that the load adds.
func listComparableFields(oldRows, newRows []report.RowChange) []int {
	var indexes []int
	for i, field := range newRows[0].Fields {
		hasValue := func(rows []report.RowChange, getValue func(report.FieldChange) value.Value) bool {
			return slices.ContainsFunc(rows, func(row report.RowChange) bool { return !getValue(row.Fields[i]).IsNull() })
		}
		if field.Action != job.Previous && hasValue(oldRows, getOldValue) && hasValue(newRows, getNewValue) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func buildMembers(rows []report.RowChange, fieldIndexes []int, getValue func(report.FieldChange) value.Value) []member {
	members := make([]member, len(rows))
	for i, row := range rows {
		values := make([]value.Value, len(fieldIndexes))
		for position, index := range fieldIndexes {
			values[position] = getValue(row.Fields[index])
		}
		members[i] = newMember(row.Key, values)
	}
	return members
}

// readSample returns the table's first open versions, with the values of fieldNames. It returns none if the table lacks one of them.
func readSample(ctx context.Context, database store.Store, j *job.Job, fieldNames []string) ([]member, error) {
	d, err := dimension.Open(database, j)
	if err != nil {
		return nil, err
	}
	columnIndexes := make([]int, len(fieldNames))
	for i, name := range fieldNames {
		columnIndexes[i] = slices.IndexFunc(d.Columns(), func(c schema.Column) bool { return strings.EqualFold(c.Name, name) })
		if columnIndexes[i] < 0 {
			return nil, nil
		}
	}
	rows, _, err := d.ReadFirstRows(ctx, dimension.Query{}, min(maxSampleRowCount, maxCellCount/len(d.Columns())))
	sample := make([]member, len(rows))
	for i, row := range rows {
		sample[i] = newMember(row.Key, schema.SelectColumns(row.Cells, columnIndexes))
	}
	return sample, err
}
