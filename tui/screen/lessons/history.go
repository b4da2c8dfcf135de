package lessons

import (
	"strconv"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/theme"
)

// The position of the timeline that the menu reuses.
const historyPageIndex, timelineBlockIndex = 4, 2

// exampleStoreID is the store that the first and last lessons use.
const exampleStoreID = sample.ThreeVersionStoreID

func newHistoryLesson() lesson {
	return lesson{"Why keep history", "three ways, and what each costs", []lessonStep{
		{"A list of stores", buildStoreListPage},
		{"The list changes, slowly", buildChangingListPage},
		{"First way: keep only the latest", buildLatestOnlyPage},
		{"Second way: copy it every day", buildDailyCopiesPage},
		{"Third way: a row for each change", buildHistoryTablePage},
		{"What each way costs", buildStorageCostPage},
	}}
}

func buildStoreListPage(l *sandbox) page {
	l.getStoresTable("dim_store")
	week := l.readFile(sample.StoresWeek1File)
	count := len(week.rows)
	week.rows = week.rows[:6]
	return page{
		newParagraph("You sell bicycles to %d stores. Each Monday you get a file that lists them.", count),
		addTitle(week.name, week.buildTable(">store_id", "name", "bank", "address", "?city", "?phone", "?>employees").Render),
		newParagraph("A list of the things that your sales are about is called a *dimension*. Reports use it to answer questions such as “how much did we sell, by bank?”"),
		newParagraph("store_id says which store a row is about. It is the *natural key*."),
	}
}

func buildChangingListPage(l *sandbox) page {
	weeklyRows := newStaticTable("file of", ">store_id", "name", "bank", "address", "?city")
	for i, file := range sample.ListStoreExtracts() {
		row := l.readFile(file).filterStores(exampleStoreID)
		cells := appendRow(weeklyRows, "", theme.Plain, getFileDate(file), exampleStoreID, row.getFirstCell("name"),
			row.getFirstCell("bank"), row.getFirstCell("address"), row.getFirstCell("city"))
		for c := 1; c < len(cells) && i > 0; c++ {
			if cells[c].Text != weeklyRows.Rows[i-1].Cells[c].Text {
				cells[c].Style, weeklyRows.Rows[i].Symbol, weeklyRows.Rows[i].Style = theme.Changed, "~", theme.Changed
			}
		}
	}
	return page{
		newParagraph("Most stores are the same from week to week. This one changed its bank, and then it moved."),
		addTitle("Store "+exampleStoreID+" in three weekly files", weeklyRows.Render),
		newParagraph("A file says only what is true on its day. But someone will ask about the past:"),
		newParagraph("*Which bank did store %s use on %s?*", exampleStoreID, getExampleDate()),
		newParagraph("There are three ways to keep the files, and not all of them can answer."),
	}
}

func getExampleDate() string {
	return string(value.Time(getFileDate(sample.StoresWeek1File)).AddDays(2))
}

func buildLatestOnlyPage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	t.loadFiles(sample.ListStoreExtracts()...)
	now := t.queryRows(etl.Query{}, exampleStoreID)
	return page{
		newParagraph("Let each file replace the one before. After three weeks the table has %s rows, one for each store.", fault.FormatNumber(int(t.readStorage().OpenVersionCount))),
		addTitle("Store "+exampleStoreID+", latest only", now.BuildTable([]string{"store_id", "name", "bank", "address"}, "city", "phone").Render),
		newParagraph("Which bank did it use on %s? This table says *%s*, and that is wrong: it was %s.",
			getExampleDate(), getFirstRowValue(now, "bank"), l.readFile(sample.StoresWeek1File).filterStores(exampleStoreID).getFirstCell("bank")),
		newParagraph("Worse, last month's report by bank comes out differently each time it is run."),
	}
}

func buildDailyCopiesPage(l *sandbox) page {
	const visibleCount = 9
	t := l.getStoresTable("dim_store")
	copies, storage := newStaticTable("copy of", ">store_id", "name", "bank", "address"), t.readStorage()
	for n := range visibleCount {
		day := string(value.Time(getFileDate(sample.StoresWeek1File)).AddDays(n))
		row, symbol, style := t.queryRows(etl.Query{AsOfTime: day}, exampleStoreID), "", theme.Plain
		if day == getExampleDate() {
			symbol, style = "✓", theme.Added
		}
		appendRow(copies, symbol, style, day, exampleStoreID, getFirstRowValue(row, "name"), getFirstRowValue(row, "bank"), getFirstRowValue(row, "address"))
	}
	appendRow(copies, "", theme.Muted, strconv.Itoa(storage.DayCount-visibleCount)+" more…", "", "", "", "")
	return page{
		newParagraph("Save the whole list each day, marked with the day."),
		addTitle("Store "+exampleStoreID+", in daily copies", copies.Render),
		newParagraph("Now the answer is right. But %d days take %s rows, and nearly every one repeats the row of the day before.",
			storage.DayCount, fault.FormatNumber(int(storage.DailyCopyRowCount))),
	}
}

func buildHistoryTablePage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	asOf, rows := t.queryRows(etl.Query{AsOfTime: getExampleDate()}, exampleStoreID), t.readVersions(exampleStoreID)
	return page{
		newParagraph("Add a row only when something changes, and note when each row was true. Each row is a *version* of the store."),
		addTitle("Store "+exampleStoreID+", with history", rows.BuildTable([]string{"version", "valid_from", "valid_to", "bank", "address"}, "name", "city").Render),
		newWeeklyTimeline().addTrack("store "+exampleStoreID, t, exampleStoreID, "bank").renderTimeline,
		newParagraph("%s falls in version %s, so the bank was *%s*.", getExampleDate(), getFirstRowValue(asOf, "version"), getFirstRowValue(asOf, "bank")),
		newParagraph("A version holds from valid_from until just before valid_to. The year 1900 stands for “always”, and 9999 marks the *open* version, or current row."),
	}
}

func buildStorageCostPage(l *sandbox) page {
	s := l.getStoresTable("dim_store").readStorage()
	return page{
		addTitle("Rows stored after "+strconv.Itoa(s.DayCount)+" days", newBarChart(
			chartBar{"Latest only", "small, but it forgets", s.OpenVersionCount, theme.Error},
			chartBar{"Daily copies", "remembers, but grows by the whole list each day", s.DailyCopyRowCount, theme.Changed},
			chartBar{"With history", "remembers, and grows only when something changes", s.VersionCount, theme.Added},
		)),
		newParagraph("History took *%d more rows* than forgetting did, and answers the same questions as %s rows of copies.",
			s.VersionCount-s.OpenVersionCount, fault.FormatNumber(int(s.DailyCopyRowCount))),
		newParagraph("A table like this is a *slowly changing dimension* (SCD), and keeping versions is known as *type 2*. dimly builds such a table from your files."),
	}
}
