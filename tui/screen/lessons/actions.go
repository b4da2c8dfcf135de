package lessons

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/changes"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
)

func newActionsLesson() lesson {
	return lesson{"Insert, Update, Punch-through", "the same edits, side by side", []lessonStep{
		{"Three tables, one difference", buildThreeTablesPage},
		{"The same edit in each", buildSameEditPage},
		{"A store that has two versions", buildTwoVersionsPage},
		{"A mix: an action for each column", buildMixedActionsPage},
		{"All three in one row", buildCombinedChangePage},
		{"A version that nobody asked for", buildDerivedVersionPage},
		{"The January surprise", buildNewYearPage},
	}}
}

func listActionNames() []string { return []string{"Insert", "Update", "Punch-through"} }

func parseAction(name string) job.Action { return job.Action(strings.ToLower(name)) }

// compareActions loads file into three tables that differ only in the action of staff, and shows the versions of store id side by side.
func (l *sandbox) compareActions(file, id string) blockRenderer {
	var panes []blockRenderer
	for _, name := range listActionNames() {
		t := l.getStoresTable("staff_"+strings.ReplaceAll(string(parseAction(name)), "-", "_"), func(j *job.Job) {
			j.Fields = []job.Column{
				{Name: "bank", Type: value.Text, Action: job.Insert},
				{Name: "staff", SourceNames: []string{"employees"}, Type: value.Integer, Action: parseAction(name)},
			}
		})
		rows := t.diffVersions(func() { t.loadFiles(file) }, id).BuildTable([]string{"version", "bank", "staff"})
		panes = append(panes, addStyledTitle(changes.GetActionStyle(parseAction(name)), name, func(t *theme.Theme, width int) []string {
			rows.Columns[0].Title = "version"
			if width < 36 {
				rows.Columns[0].Title = "v"
			}
			return rows.Render(t, width)
		}))
	}
	return joinHorizontally([]int{1, 1, 1}, panes...)
}

// describeChange describes how column of store id differs between the files from and to.
func (l *sandbox) describeChange(from, to, id, column string) string {
	return "from " + l.readFile(from).filterStores(id).getFirstCell(column) + " to " + l.readFile(to).filterStores(id).getFirstCell(column)
}

func buildThreeTablesPage(l *sandbox) page {
	return page{
		newParagraph("Not every change deserves a version. So each column has an *action*, which says what a change in it does."),
		newParagraph("Here are three tables, loaded from the same files. They differ only in the action of the column *staff*. This is store %s, after week 1:", sample.UpdateStoreID),
		l.compareActions(sample.StoresWeek1File, sample.UpdateStoreID),
		newParagraph("A new store gets version 1, whatever the actions are. On these pages + marks a row that the load added, and ~ one that it changed."),
	}
}

func buildSameEditPage(l *sandbox) page {
	return page{
		newParagraph("In week 2, the staff of store %s goes %s.", sample.UpdateStoreID,
			l.describeChange(sample.StoresWeek1File, sample.StoresWeek2File, sample.UpdateStoreID, "employees")),
		l.compareActions(sample.StoresWeek2File, sample.UpdateStoreID),
		newParagraph("*Insert* keeps the old number, and adds a version for the new one."),
		newParagraph("*Update* and *Punch-through* write over the old number, and add nothing. This is *type 1*. So far, they look like the same thing."),
	}
}

func buildTwoVersionsPage(l *sandbox) page {
	const id = sample.Week3UpdateStoreID
	return page{
		newParagraph("Store %s changed its bank in week 2, so it has two versions in all three tables. In week 3, its staff goes %s.",
			id, l.describeChange(sample.StoresWeek2File, sample.StoresWeek3File, id, "employees")),
		l.compareActions(sample.StoresWeek3File, id),
		newMisconceptionBlock("Punch through is the same as Update.",
			"Only while a store has one version. *Update* overwrites the open version and leaves the past alone. *Punch-through* overwrites every version."),
		newParagraph("Insert is for what reports must remember. Update is for what matters only today. Punch-through corrects what was never true."),
	}
}

func buildMixedActionsPage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	t.loadFiles(sample.StoresWeek1File)
	ids := []string{sample.InsertStoreID, sample.UpdateStoreID, sample.PunchThroughStoreID}
	report := mustGet(etl.Preview(l.ctx, t.buildRequest(sample.StoresWeek2File, getFileDate(sample.StoresWeek2File))))
	defer report.Close()
	t.loadFiles(sample.StoresWeek2File)
	effects := newStaticTable(">store", "column", "its action", "now", "result", ">versions")
	for _, row := range slices.Concat(mustGet(report.ReadRows(etl.Versioned, 0, report.VersionedCount)), mustGet(report.ReadRows(etl.Overwritten, 0, report.OverwrittenCount))) {
		for _, f := range row.Fields {
			if id := row.Key[0].String(); f.OldValue != f.NewValue && slices.Contains(ids, id) {
				appendRow(effects, "", changes.GetActionStyle(f.Action), id, f.Name, string(f.Action), f.NewValue.String(), string(row.Outcome), strconv.Itoa(len(t.readHistory(id))))
			}
		}
	}
	return page{
		newParagraph("A real table mixes the actions:"),
		t.buildMappingTable().Render,
		addTitle("What week 2 does to three stores", effects.Render),
		newMisconceptionBlock("One Insert column makes the whole table type 2, so hybrids do not work.", "They do work. Only a changed Insert *value* makes a version."),
	}
}

func (t *sandboxTable) buildMappingTable() *statictable.Table {
	mapping := newStaticTable("action", "columns")
	for _, name := range listActionNames() {
		var names []string
		for _, f := range t.job.Fields {
			if f.Action == parseAction(name) {
				names = append(names, f.Name)
			}
		}
		appendRow(mapping, "", theme.Plain, name, strings.Join(names, ", "))[0].Style = changes.GetActionStyle(parseAction(name))
	}
	return mapping
}

func buildCombinedChangePage(l *sandbox) page {
	const id = sample.AllActionsStoreID
	t := l.getStoresTable("all_at_once")
	t.loadFiles(sample.StoresWeek1File)
	columns := []string{"version", "name", "employees", "phone"}
	before := t.readVersions(id).BuildTable(columns, "valid_to")
	after := t.diffVersions(func() { t.loadFiles(sample.StoresWeek2File) }, id)
	after.ShowsOldValues = false
	return page{
		newParagraph("In week 2, store %s changes its name (Insert), its employees (Update) and its phone (Punch-through), all at once.", id),
		addTitle("Before", before.Render),
		addTitle("After", after.BuildTable(columns, "valid_to").Render),
		newParagraph("The name makes version 2, which takes all the new values. Version 1 ends, and keeps its old name and employees. Only the phone reaches back into it."),
	}
}

// getYearsOpenTable returns a table with the field years_open, which is derived from year_opened and the load date.
func (l *sandbox) getYearsOpenTable(action job.Action) *sandboxTable {
	return l.getTable("years_"+string(action), sample.StoresJobFile, func(j *job.Job) {
		j.Steps = slices.DeleteFunc(j.Steps, func(st job.Step) bool { return st.Kind != job.FormulaStep })
		j.Fields = []job.Column{
			{Name: "bank", Type: value.Text, Action: job.Insert},
			{Name: "year_opened", Type: value.Integer, Action: job.Update},
			{Name: "years_open", Type: value.Integer, Action: action},
		}
	})
}

func buildDerivedVersionPage(l *sandbox) page {
	const id = sample.PunchThroughStoreID
	t := l.getYearsOpenTable(job.Insert)
	t.loadFiles(sample.StoresWeek1File)
	rows := t.diffVersions(func() { t.loadFiles(sample.StoresWeek2File) }, id)
	return page{
		newParagraph("In this table year_opened is set to Update. In week 2 it is corrected %s for store %s. Nothing else in its row changes, and yet:",
			l.describeChange(sample.StoresWeek1File, sample.StoresWeek2File, id, "year_opened"), id),
		addTitle("Store "+id, rows.BuildTable([]string{"version", "valid_from", "valid_to", "year_opened", "years_open"}, "bank").Render),
		newMisconceptionBlock("Update fields made a version.", "An Insert field changed too. *years_open* is set to Insert, and a step of the job works it out from year_opened:"),
		newCodeBlock(t.job.Steps[0].FormatSummary()),
	}
}

func buildNewYearPage(l *sandbox) page {
	l.getYearsOpenTable(job.Update).loadFiles(sample.StoresWeek1File, sample.StoresWeek2File)
	asUpdate, asInsert := l.getYearsOpenTable(job.Update).loadFiles(sample.StoresWeek3File), l.getYearsOpenTable(job.Insert).loadFiles(sample.StoresWeek3File)
	return page{
		newParagraph("Week 3 is the first file of a new year, so every years_open goes up by one."),
		addTitle("Versions that week 3 adds", newBarChart(
			chartBar{"years_open as Insert", "nearly every store, each January", int64(asInsert.VersionedCount), changes.GetActionStyle(job.Insert)},
			chartBar{"years_open as Update", "only for a real change", int64(asUpdate.VersionedCount), changes.GetActionStyle(job.Update)},
		)),
		newParagraph("Set such a column to Update, or leave it for the report to work out."),
		newParagraph("To try edits and actions of your own, press `e` to explore, then `w` for what if."),
	}
}
