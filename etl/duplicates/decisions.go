package duplicates

import (
	"cmp"
	"slices"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source"
	"dimly/etl/transform"
)

// MergeAll records in j that a group of SimilarKeys is one entity, whose survivor the step's rules select at each load.
// Like every decision, it replaces earlier ones about the group, adds a dedupe step if necessary, and leaves j
// unchanged on error. j is the job that was passed to Find, or a clone; the caller saves it.
func (g *Group) MergeAll(j *job.Job) error { return g.recordMerge(j, g.Rows, nil) }

// MergeRows is MergeAll for the given row indexes. Every other key is recorded as a distinct entity.
func (g *Group) MergeRows(j *job.Job, rows []int) error {
	return g.recordMerge(j, selectByIndex(g.Rows, rows), nil)
}

// MarkNotDuplicates records in j that the keys of a group of SimilarKeys are distinct entities. See MergeAll.
func (g *Group) MarkNotDuplicates(j *job.Job) error { return g.recordMerge(j, nil, nil) }

// KeepRow records in j that the row at index row is the survivor. For SimilarKeys the decision stores its key,
// and for RepeatedKeys also the cells that distinguish it from the key's other rows. See MergeAll.
func (g *Group) KeepRow(j *job.Job, row int) error {
	switch g.List {
	case SimilarKeys:
		return g.recordMerge(j, g.Rows, &g.Rows[row])
	case RepeatedKeys:
		return g.recordRowChoice(j, &g.Rows[row])
	}
	return fault.New(fault.Usage, "these rows are the same, so there is nothing to choose")
}

// RemoveDecisions removes the decisions about the group from j. A step that had no other decision remains, and drops no row.
func (g *Group) RemoveDecisions(j *job.Job) error {
	if err := g.validateDecision(j); err != nil {
		return err
	}
	if g.List == SimilarKeys {
		removeKeyRelations(j, listKeys(g.Rows))
		return nil
	}
	for step := range j.Steps {
		g.removeRowChoices(j, step)
	}
	return nil
}

// validateDecision returns an error unless a decision about the group can be recorded in j.
func (g *Group) validateDecision(j *job.Job) error {
	userSteps := g.review.job.Steps[:g.review.userStepCount]
	switch {
	case len(j.Steps) < len(userSteps) || len(j.Keys) != len(g.review.job.Keys) ||
		!slices.EqualFunc(j.Steps[:len(userSteps)], userSteps, func(a, b job.Step) bool {
			return a.FormatSummary() == b.FormatSummary() && a.IsDisabled == b.IsDisabled
		}):
		return fault.New(fault.Usage, "the job changed after these duplicates were found").WithHint("Look for duplicates again.")
	case g.OmittedRowCount > 0:
		return fault.New(fault.Usage, "the group has %s, too many for one decision", fault.FormatCount(len(g.Rows)+g.OmittedRowCount, "row")).
			WithHint("Group by more columns, or let a dedupe step's keep rules choose.")
	case slices.ContainsFunc(g.Rows, func(r Row) bool { return cmp.Or(r.Key...) == "" }):
		return fault.New(fault.Usage, "a row of the group has no key to remember a decision by").WithHint("Give it one, or filter it out.")
	}
	return nil
}

func listKeys(rows []Row) []job.Key {
	var keys []job.Key
	for _, row := range rows {
		if !slices.ContainsFunc(keys, func(key job.Key) bool { return slices.Equal(key, row.Key) }) {
			keys = append(keys, slices.Clone(row.Key))
		}
	}
	return keys
}

func buildKeyPredicate(j *job.Job, keys []job.Key) func(job.Key) bool {
	return func(key job.Key) bool {
		return slices.ContainsFunc(keys, func(other job.Key) bool { return transform.IsSameKey(j, key, other) })
	}
}

// recordMerge records that rows are one entity, and that every other key of the group is a distinct one.
func (g *Group) recordMerge(j *job.Job, rows []Row, keep *Row) error {
	if g.List != SimilarKeys {
		return fault.New(fault.Usage, "these rows have one key, so they are one member already").
			WithHint("Choose the row to keep, or add a column to the key.")
	}
	if err := g.validateDecision(j); err != nil {
		return err
	}
	all, merged := listKeys(g.Rows), listKeys(rows)
	if err := g.checkProtectedRows(g.stepIndex, rows, keep); err != nil && len(merged) > 1 {
		return err
	}
	step := g.stepIndex
	if step == g.review.userStepCount {
		step = findSuggestionStep(j, g.review.SuggestionColumns)
		if step < 0 {
			step, j.Steps = len(j.Steps), append(j.Steps, buildSuggestionStep(g.review.SuggestionColumns))
		}
	}
	removeKeyRelations(j, all)
	if len(merged) < 2 {
		j.AddDecision(step, job.Decision{DistinctKeys: all})
		return nil
	}
	decision := job.Decision{MergedKeys: merged}
	if keep != nil {
		decision.SurvivorKey = slices.Clone(keep.Key)
	}
	j.AddDecision(step, decision)
	if rest := slices.DeleteFunc(all, buildKeyPredicate(j, merged)); len(rest) > 0 {
		for _, key := range merged {
			j.AddDecision(step, job.Decision{DistinctKeys: append([]job.Key{key}, rest...)})
		}
	}
	return nil
}

// checkProtectedRows fails if the step's protect condition matches a row that keep would drop or, if keep is nil, every row.
func (g *Group) checkProtectedRows(step int, rows []Row, keep *Row) error {
	isProtected := func(r Row) bool {
		return r.findMember(step).Row.IsProtected && (keep == nil || r.Line != keep.Line && (g.List != SimilarKeys || !slices.Equal(r.Key, keep.Key)))
	}
	i := slices.IndexFunc(rows, isProtected)
	if i < 0 || keep == nil && slices.ContainsFunc(rows, func(r Row) bool { return !isProtected(r) }) {
		return nil
	}
	return fault.New(fault.Usage, "%s %s, and so is always kept", g.review.FormatLine(rows[i].Line), g.review.pipeline.DescribeReason(step, dedupe.ReasonProtected)).
		WithHint("To drop it, change protect in step %d.", step+1).WithSetting("steps")
}

// removeKeyRelations removes the decisions between any two of keys, but preserves their distinctness from other keys.
func removeKeyRelations(j *job.Job, keys []job.Key) {
	isListed := buildKeyPredicate(j, keys)
	for step := range j.Steps {
		var remaining []job.Decision
		for _, d := range j.Steps[step].Dedupe.Decisions {
			outside := slices.DeleteFunc(d.ListKeys(), isListed)
			if len(d.ListKeys())-len(outside) < 2 {
				remaining = append(remaining, d)
				continue
			}
			for _, key := range d.DistinctKeys {
				if isListed(key) && len(outside) > 0 {
					remaining = append(remaining, job.Decision{DistinctKeys: append([]job.Key{key}, outside...)})
				}
			}
		}
		j.Steps[step].Dedupe.Decisions = remaining
	}
}

// recordRowChoice records keep in each step that drops one of the rows, and in one step that groups all of them.
func (g *Group) recordRowChoice(j *job.Job, keep *Row) error {
	if err := g.validateDecision(j); err != nil {
		return err
	}
	var steps []int
	for _, row := range g.Rows {
		if v := row.result; v.Kind == transform.Duplicate && (v.HasSameKey || row.Line == keep.Line) && !slices.Contains(steps, v.StepIndex) {
			steps = append(steps, v.StepIndex)
		}
	}
	if !slices.ContainsFunc(steps, func(step int) bool { return step == g.stepIndex || g.review.groupsByIdentity(j.Steps[step]) }) {
		steps = append(steps, slices.IndexFunc(j.Steps, g.review.groupsByIdentity))
	}
	for _, step := range steps {
		if err := g.checkProtectedRows(step, g.Rows, keep); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if step < 0 {
			step, j.Steps = len(j.Steps), append(j.Steps, g.review.buildIdentityStep())
			j.Steps[step].Dedupe.RequiresReview = true // the other repeated keys still require a decision
		}
		g.removeRowChoices(j, step)
		j.AddDecision(step, job.Decision{SurvivorKey: slices.Clone(keep.Key), SurvivorCells: g.findDistinguishingCells(step, keep)})
	}
	return nil
}

// computeStepInputCells returns each row's cells at the input of step.
func (g *Group) computeStepInputCells(step int) [][]string {
	runner, rows := g.review.file.NewRunner(), make([][]string, len(g.Rows))
	for i, row := range g.Rows {
		rows[i] = slices.Clone(runner.GetStepInput(step, row.Line, row.sourceCells))
	}
	return rows
}

// findDistinguishingCells greedily selects a small set of cells that identifies keep, including any effective date.
func (g *Group) findDistinguishingCells(step int, keep *Row) []job.Cell {
	columns, otherRows := g.review.Columns, g.computeStepInputCells(step)
	keptCells := otherRows[slices.IndexFunc(g.Rows, func(r Row) bool { return r.Line == keep.Line })]
	var cells []job.Cell
	next, _ := source.FindColumn(columns[:len(keptCells)], g.review.job.GetEffectiveDate())
	for {
		if next >= 0 {
			cells = append(cells, job.Cell{Column: columns[next], Value: keptCells[next]})
			otherRows = slices.DeleteFunc(otherRows, func(otherRow []string) bool { return otherRow[next] != keptCells[next] })
		}
		maxDifferenceCount := 0
		next = -1
		for index := range keptCells {
			differenceCount := 0
			for _, otherRow := range otherRows {
				if otherRow[index] != keptCells[index] {
					differenceCount++
				}
			}
			if differenceCount > maxDifferenceCount && !g.review.file.UsesLoadDate(index) && profile.ResolvesToColumn(columns, columns[index], index) {
				next, maxDifferenceCount = index, differenceCount
			}
		}
		if next < 0 {
			return cells
		}
	}
}

// removeRowChoices removes the row choices of step for the group's key, except those for other effective dates.
func (g *Group) removeRowChoices(j *job.Job, step int) {
	rows := g.computeStepInputCells(step)
	date, _ := source.FindColumn(g.review.Columns[:len(rows[0])], j.GetEffectiveDate())
	isOtherDate := func(c job.Cell) bool {
		return date >= 0 && profile.ResolvesToColumn(g.review.Columns, c.Column, date) && !slices.ContainsFunc(rows, func(row []string) bool { return row[date] == c.Value })
	}
	settings := &j.Steps[step].Dedupe
	settings.Decisions = slices.DeleteFunc(slices.Clone(settings.Decisions), func(d job.Decision) bool {
		return d.SurvivorKey != nil && len(d.MergedKeys) == 0 && transform.IsSameKey(j, d.SurvivorKey, g.Rows[0].Key) && !slices.ContainsFunc(d.SurvivorCells, isOtherDate)
	})
}

// buildIdentityStep returns a dedupe step that groups rows by key and effective date.
func (d *Review) buildIdentityStep() job.Step {
	var by []string
	for _, c := range d.listIdentityColumns() {
		index, _ := source.FindColumn(d.Columns, c.ListSourceNames()...) // findGroups has validated the column
		by = append(by, d.Columns[index])
	}
	return job.Step{Kind: job.DedupeStep, Dedupe: job.DedupeSettings{MatchColumns: by}}
}

// groupsByIdentity reports whether s puts all rows with the same key and effective date in one group.
func (d *Review) groupsByIdentity(s job.Step) bool {
	identity := d.buildIdentityStep().Dedupe.MatchColumns
	return s.Kind == job.DedupeStep && !s.IsDisabled && !d.ComparesKeys(s) && !slices.ContainsFunc(s.Dedupe.MatchColumns, func(name string) bool {
		index, _ := source.FindColumn(identity, name)
		return index < 0
	})
}
