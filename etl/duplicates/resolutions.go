package duplicates

import (
	"context"
	"maps"
	"slices"
	"strconv"

	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source"
	"dimly/etl/transform/preview"
	"dimly/etl/value"
)

// ConflictResolution is a change to the job that resolves all of the repeated keys that make a load fail.
type ConflictResolution struct {
	Label   string // as in "Keep the last row of each key"
	Effect  string // the consequence for the table, as a sentence
	Setting string // the changed setting, as YAML
	// Apply modifies j, which is the job that was passed to Find, or a clone. The caller saves it.
	Apply func(j *job.Job)
}

// ListConflictResolutions returns those that apply to the first 1,000 undecided groups of RepeatedKeys,
// in descending order of likelihood. It returns nil if there is no such group.
func (d *Review) ListConflictResolutions(ctx context.Context) ([]ConflictResolution, error) {
	const maxGroups, maxFixesPerKind = 1000, 2
	undecided := slices.DeleteFunc(slices.Clone(d.groupsByList[RepeatedKeys]), func(g *lineGroup) bool { return !g.isUndecided })
	groups, err := d.readGroups(ctx, RepeatedKeys, undecided[:min(len(undecided), maxGroups)])
	if err != nil || len(groups) == 0 {
		return nil, err
	}
	var dated, preferred, keyed []ConflictResolution
	conflicts := d.collectConflicts(groups)
	for index, name := range d.Columns {
		if !profile.ResolvesToColumn(d.Columns, name, index) || d.file.UsesLoadDate(index) || !conflicts.isDistinguishedBy(index) {
			continue
		}
		if conflicts.hasDates(index) {
			dated = append(dated, d.buildDateResolutions(name)...)
			continue
		}
		for _, cell := range conflicts.listCommonValues(index) {
			condition := formula.Quote(name) + " == " + strconv.Quote(cell)
			preferred = append(preferred, d.buildDedupeResolution("Keep the row where "+condition, condition, job.KeepRule{Kind: job.KeepFirst}))
		}
		keyed = append(keyed, d.buildCompositeKeyResolution(index))
	}
	truncateFixes := func(fixes []ConflictResolution) []ConflictResolution { return fixes[:min(len(fixes), maxFixesPerKind)] }
	return slices.Concat(truncateFixes(dated), truncateFixes(preferred), truncateFixes(keyed), []ConflictResolution{
		d.buildDedupeResolution("Keep the last row of each key", "", job.KeepRule{Kind: job.KeepLast}),
		d.buildDedupeResolution("Keep the first row of each key", "", job.KeepRule{Kind: job.KeepFirst}),
		d.buildDedupeResolution("Keep the most complete row of each key", "", job.KeepRule{Kind: job.KeepMostComplete}),
	}), nil
}

// keyConflicts holds, for each repeated key, the cells of its distinct kept rows.
type keyConflicts [][][]string

func (d *Review) collectConflicts(groups []Group) keyConflicts {
	compared, all := d.file.NewExtractor(d.listComparedColumns()), make(keyConflicts, len(groups))
	for i, g := range groups {
		var seen [][]string
		for _, row := range g.Rows {
			values := slices.Clone(compared(row.Cells))
			if !row.IsDropped && !slices.ContainsFunc(seen, func(other []string) bool { return slices.Equal(other, values) }) {
				seen, all[i] = append(seen, values), append(all[i], row.Cells)
			}
		}
	}
	return all
}

func collectDistinctCells(rows [][]string, column int) map[string]bool {
	cells := map[string]bool{}
	for _, row := range rows {
		cells[row[column]] = true
	}
	return cells
}

// isDistinguishedBy reports whether column has a different value in each row of every key.
func (c keyConflicts) isDistinguishedBy(column int) bool {
	return !slices.ContainsFunc(c, func(rows [][]string) bool { return len(collectDistinctCells(rows, column)) < len(rows) })
}

func (c keyConflicts) hasDates(column int) bool {
	return !slices.ContainsFunc(slices.Concat(c...), func(row []string) bool { return !value.MatchDate(row[column]).IsDate })
}

// listCommonValues returns the values of column that occur for every key. It requires at least two keys.
func (c keyConflicts) listCommonValues(column int) []string {
	if len(c) < 2 {
		return nil
	}
	shared := collectDistinctCells(c[0], column)
	for _, rows := range c[1:] {
		cells := collectDistinctCells(rows, column)
		maps.DeleteFunc(shared, func(cell string, _ bool) bool { return cell == "" || !cells[cell] })
	}
	return slices.Sorted(maps.Keys(shared))
}

func (d *Review) buildDateResolutions(column string) []ConflictResolution {
	latest := d.buildDedupeResolution("Keep the row with the latest "+column, "", job.KeepRule{Kind: job.KeepMax, Column: column})
	if d.job.GetEffectiveDate() != "" {
		return []ConflictResolution{latest}
	}
	return []ConflictResolution{{
		Label: "Date the rows by " + column, Effect: "A key's rows become its history, in that order.", Setting: "effective_date: " + column,
		Apply: func(j *job.Job) { j.EffectiveDate = column },
	}, latest}
}

func (d *Review) buildCompositeKeyResolution(index int) ConflictResolution {
	name := d.Columns[index]
	return ConflictResolution{
		Label: "Add " + name + " to the key", Setting: "keys: add " + name,
		Effect: "Each row becomes a member of its own. A table that is loaded already must be reset, and decisions about duplicates are deleted.",
		Apply: func(j *job.Job) {
			key := preview.Column{ColumnProfile: profile.ColumnProfile{Name: name, Type: value.Text}}.ProposeField(j)
			if i := slices.IndexFunc(j.Fields, func(c job.Column) bool {
				found, _ := source.FindColumn(d.Columns, c.ListSourceNames()...)
				return found == index
			}); i >= 0 {
				key = j.Fields[i]
				j.Fields = slices.Delete(j.Fields, i, i+1)
			}
			key.Action, key.IsOptional, key.IgnoresNull = "", false, false
			j.Keys = append(j.Keys, key)
			j.Steps = slices.DeleteFunc(j.Steps, func(s job.Step) bool { return s.Dedupe.RequiresReview && d.groupsByIdentity(s) })
			for i := range j.Steps {
				j.Steps[i].Dedupe.Decisions = nil
			}
		},
	}
}

// buildDedupeResolution resolves the keys by rule. It reuses an existing review step, so that its decisions remain.
func (d *Review) buildDedupeResolution(label, protect string, rule job.KeepRule) ConflictResolution {
	step := d.buildIdentityStep()
	step.Dedupe.ProtectCondition, step.Dedupe.KeepRules = protect, []job.KeepRule{rule}
	return ConflictResolution{
		Label: label, Effect: "The other rows are dropped, in later loads too.", Setting: "steps: [" + step.FormatYAML() + "]",
		Apply: func(j *job.Job) {
			i := slices.IndexFunc(j.Steps, func(s job.Step) bool { return s.Dedupe.RequiresReview && d.groupsByIdentity(s) })
			if i < 0 || protect != "" { // within one step, both a protected row and a chosen row would survive
				i, j.Steps = len(j.Steps), append(j.Steps, d.buildIdentityStep())
			}
			settings := &j.Steps[i].Dedupe
			settings.RequiresReview, settings.ProtectCondition, settings.KeepRules = false, protect, []job.KeepRule{rule}
		},
	}
}
