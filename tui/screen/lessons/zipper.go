package lessons

import (
	"strings"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/theme"
)

func newZipperLesson() lesson {
	return lesson{"The zipper table", "three days, and the SQL to read it", []lessonStep{
		{"Day 1: four users", newDayPageBuilder(sample.UsersDay1File,
			"A *zipper table* is the Hive name for a history table that is loaded once a day. This one holds the phone numbers of users.",
			"Each user's row starts today. The end date 9999-12-31 means “still true”.")},
		{"Day 2: only what changed", newDayPageBuilder(sample.UsersDay2File,
			"A day's file has only the users who are new or changed.",
			"A changed user's row ends *the day before*, and a new one starts today. A zipper table counts whole days, and both dates are inside the range.")},
		{"Day 3: and again", newDayPageBuilder(sample.UsersDay3File,
			"Two more changes, and one more user.",
			"The rows that had already ended stay as they were.")},
		{"Why it is called a zipper", buildZipperTimelinePage},
		{"Reading it: now", buildCurrentQueryPage},
		{"Reading it: as of a day", buildAsOfQueryPage},
	}}
}

func (l *sandbox) getUsersTable() *sandboxTable {
	return l.getTable("dim_user", sample.UsersJobFile, func(*job.Job) {})
}

func listUserColumns() []string { return []string{"user_id", "phone", "start_date", "end_date"} }

func newDayPageBuilder(file, before, after string) func(*sandbox) page {
	return func(l *sandbox) page {
		t := l.getUsersTable()
		rows := t.diffVersions(func() { t.loadFiles(file) })
		return page{
			newParagraph("%s", before),
			joinHorizontally([]int{3, 5},
				addTitle(file, l.readFile(file).buildTable("user_id", "phone").Render),
				addTitle(t.job.Table, rows.BuildTable(listUserColumns(), "version", "sk").Render)),
			newParagraph("%s", after),
		}
	}
}

func buildZipperTimelinePage(l *sandbox) page {
	t := l.getUsersTable()
	days := &timeline{startTime: value.Time(getFileDate(sample.UsersDay1File)), periodDays: 1}
	for _, row := range t.queryRows(etl.Query{}).NewRows {
		id := row.Key[0].String()
		days.addTrack("user "+id, t, id, "phone")
	}
	s := t.readStorage()
	return page{
		newParagraph("Here are the same %d rows, drawn over time.", s.VersionCount),
		days.renderTimeline,
		newParagraph("A user's rows meet like the teeth of a zipper, with no gap and no overlap. Cut down through any day, and you have that day's whole list."),
		newParagraph("Daily copies would already hold %d rows, and add %d more each day.", s.DailyCopyRowCount, s.OpenVersionCount),
	}
}

func buildCurrentQueryPage(l *sandbox) page {
	t := l.getUsersTable()
	return page{
		newParagraph("The rows that have not ended are today's list."),
		t.runQuery(etl.BuildSQL(t.job).CurrentQuery),
		newParagraph("It is a plain SQLite table, so any client or report can run this."),
	}
}

func buildAsOfQueryPage(l *sandbox) page {
	t, day := l.getUsersTable(), getFileDate(sample.UsersDay2File)
	return page{
		newParagraph("For the list as of %s, take the rows whose range holds that day.", day),
		t.runQuery(strings.ReplaceAll(etl.BuildSQL(t.job).AsOfQuery, ":at", "'"+day+"'")),
		newParagraph("User 004 has the number of that day, and user 006 is not there yet. *dimly sql* prints both queries for any job."),
	}
}

// runQuery runs sql, and returns a block that shows it above its result.
func (t *sandboxTable) runQuery(sql string) blockRenderer {
	var resultSet etl.ResultSet
	defer resultSet.Close()
	rows := queryDimension(t, func(d *etl.Dimension) ([][]value.Value, error) {
		panicOnError(d.RunQuery(t.ctx, sql, &resultSet))
		return resultSet.ReadPage(0, resultSet.Len())
	})
	result := newStaticTable(resultSet.Columns()...)
	for _, row := range rows {
		var texts []string
		for c, v := range row {
			texts, result.Columns[c].IsRightAligned = append(texts, v.String()), v.Kind() == value.KindInt
		}
		appendRow(result, "", theme.Plain, texts...)
	}
	return page{newCodeBlock(strings.ReplaceAll(sql, " AND ", "\n  AND ")), addTitle("Result", result.Render)}.renderBlocks
}
