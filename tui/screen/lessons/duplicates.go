package lessons

import (
	"errors"
	"slices"
	"strconv"

	"dimly/dedupe"
	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/draw"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

func newDuplicatesLesson() lesson {
	return lesson{"Duplicates and active stores", "which row stays, and why", []lessonStep{
		{"Two rows, one key", buildRepeatedKeyPage},
		{"The right key", buildCorrectKeyPage},
		{"One store, registered twice", buildNonAdjacentPage},
		{"Keep the active one", buildProtectedRowPage},
		{"Near misses wait for you", buildSuggestionsPage},
	}}
}

func buildRepeatedKeyPage(l *sandbox) page {
	week := l.readFile(sample.StoresWeek1File)
	sameNameRows := week.filterRows("name", week.filterStores(sample.SameNameStoreID).getFirstCell("name"))
	t := l.getStoresTable("by_name", func(j *job.Job) {
		j.Keys, j.Fields = []job.Column{{Name: "name", Type: value.Text}}, []job.Column{{Name: "city", Type: value.Text, Action: job.Insert}}
	})
	l.demoView.Step = state.DuplicatesStep
	_, err := etl.Load(l.ctx, t.buildRequest(week.name, getFileDate(week.name)))
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || !errors.Is(err, etl.ErrRepeatedKey) {
		panicOnError(err)
	}
	refusal.File, refusal.Hint = "", "" // the page gives its own hint
	return page{
		newParagraph("Suppose you took *name* for the key. The very first file has this:"),
		sameNameRows.buildTable(">line", ">store_id", "name", "city", "?address").Render,
		newParagraph("Pentaho, the tool that dimly mirrors, takes the second row for a change and makes it version 2. Each reload adds more. dimly refuses the load:"),
		func(t *theme.Theme, width int) []string { return draw.RenderError(t, refusal, width) },
		newMisconceptionBlock("Several versions after a first load are history from the source.", "They are rows that share a key. One day's list has no history in it."),
	}
}

func buildCorrectKeyPage(l *sandbox) page {
	t := l.getStoresTable("by_id")
	first := t.loadFiles(sample.StoresWeek1File)
	multiVersionCount := len(t.queryRows(etl.Query{IsMultiVersionOnly: true}).NewRows)
	rerun := t.loadFileAt(sample.StoresWeek1File, getExampleDate())
	return page{
		newParagraph("These are two stores with one name. With *store_id* for the key, the load goes through."),
		addTitle("The first load", newCountsBlock(first)),
		addTitle("The same file again, two days later", newCountsBlock(rerun)),
		newParagraph("%d stores have more than one version, and the table has %d rows. Loading the latest file again changes nothing.", multiVersionCount, t.readStorage().VersionCount),
	}
}

// findSimilarGroups returns the sample job's groups of similar keys, and an accessor for their cells. The fuzzy dedupe step runs only
// if includesSuggestions is set.
func (l *sandbox) findSimilarGroups(includesSuggestions bool) (groups []etl.DuplicateGroup, cell func(etl.DuplicateRow, string) string) {
	name := "deduped"
	if includesSuggestions {
		name = "dim_store"
	}
	t := l.getTable(name, sample.StoresJobFile, func(j *job.Job) {
		j.Steps = slices.DeleteFunc(j.Steps, func(st job.Step) bool { return !includesSuggestions && st.Dedupe.MatchMode == dedupe.MatchSimilar })
	})
	l.demoView.Step = state.DuplicatesStep
	found := mustGet(etl.FindDuplicates(l.ctx, t.job, etl.StepsInput{LoadTime: getFileDate(sample.StoresWeek1File)}, nil))
	defer found.Close()
	n, _ := found.CountGroups(etl.SimilarKeys)
	columns := found.Columns
	return mustGet(found.ReadPage(l.ctx, etl.SimilarKeys, 0, n)), func(row etl.DuplicateRow, column string) string { return row.Cells[slices.Index(columns, column)] }
}

func hasDroppedRow(g etl.DuplicateGroup) bool {
	return slices.ContainsFunc(g.Rows, func(row etl.DuplicateRow) bool { return row.IsDropped })
}

func buildNonAdjacentPage(l *sandbox) page {
	groups, cell := l.findSimilarGroups(false)
	pairs, adjacentCount := newStaticTable(">line", "name", ">line", "name again", ">lines apart"), 0
	for _, g := range groups {
		if a, b := g.Rows[0], g.Rows[1]; hasDroppedRow(g) {
			appendRow(pairs, "", theme.Plain, strconv.Itoa(a.Line), cell(a, "name"), strconv.Itoa(b.Line), cell(b, "name"), strconv.Itoa(b.Line-a.Line))
			if b.Line == a.Line+1 {
				adjacentCount++
			}
		}
	}
	return page{
		newParagraph("The opposite also happens: one store under two keys. A *dedupe* step finds these, whatever their case, accents and word order."),
		addTitle(sample.StoresWeek1File, pairs.Render),
		newMisconceptionBlock("Unique rows removes duplicates.",
			"Only adjacent ones. That Pentaho step compares a row with the one before it, so without a sort it meets *%d* of these pairs. dimly looks at the whole file, and finds *%d*.",
			adjacentCount, len(pairs.Rows)),
	}
}

func buildOutcomeTable(groups []etl.DuplicateGroup, cell func(etl.DuplicateRow, string) string) *statictable.Table {
	table := newStaticTable(">store_id", "name", "city", ">orders", "")
	for _, g := range groups {
		for _, row := range g.Rows {
			symbol, style, outcome := "✓", theme.Added, "stays"
			if row.IsDropped {
				symbol, style, outcome = "-", theme.Error, "is left out"
			} else if row.IsDroppedIfAccepted {
				symbol, style, outcome = "?", theme.Changed, "stays until you decide"
			}
			cells := appendRow(table, symbol, theme.Plain, row.Key[0], cell(row, "name"), cell(row, "city"), cell(row, "orders"), outcome)
			table.Rows[len(table.Rows)-1].Style, cells[len(cells)-1].Style = style, style
		}
	}
	return table
}

func buildProtectedRowPage(l *sandbox) page {
	groups, cell := l.findSimilarGroups(false)
	renderGroup := func(id string) blockRenderer {
		index := slices.IndexFunc(groups, func(g etl.DuplicateGroup) bool {
			return slices.ContainsFunc(g.Rows, func(row etl.DuplicateRow) bool { return row.Key[0] == id })
		})
		return addTitle(display.FormatSentence(groups[index].Explanation), buildOutcomeTable(groups[index:index+1], cell).Render)
	}
	steps := l.demoView.Job.Steps
	rule := steps[slices.IndexFunc(steps, func(st job.Step) bool { return st.Kind == job.DedupeStep })]
	return page{
		newParagraph("Which of a pair should stay? Drop the wrong one, and its orders point at nothing. So the job counts each store's orders, and protects an *active* store:"),
		newCodeBlock("dedupe " + rule.FormatSummary()),
		renderGroup(sample.InactiveDuplicateStoreID),
		renderGroup(sample.SameNameStoreID),
	}
}

func buildSuggestionsPage(l *sandbox) page {
	groups, cell := l.findSimilarGroups(true)
	groups = slices.DeleteFunc(groups, func(g etl.DuplicateGroup) bool { return !g.IsUndecided })
	return page{
		newParagraph("A name that is alike may be the same store misspelt, or may be another store. A second step only suggests these."),
		addTitle(fault.FormatCount(len(groups), "suggestion"), buildOutcomeTable(groups, cell).Render),
		newParagraph("Press `e` to decide them in the workbench. A decision is saved in the job, so next week's load follows it without asking."),
	}
}
