package sqlite

import (
	"fmt"
	"strings"
	"time"

	"dimly/etl/job"
	"dimly/etl/store"
	"dimly/etl/value"
)

// buildColumnTimeSQL returns an expression for a column's times that is comparable with that of buildTimeSQL.
func (s columnFormat) buildColumnTimeSQL(column string) string {
	switch {
	case s.Unit != 0 || s.IsJulian || s.Layout == compactDateLayout:
		return "nullif(" + column + ", '') + 0"
	case s.Layout != "" && s.Layout[4] != '-':
		column = "replace(substr(" + column + ", 1, 10), '" + s.Layout[4:5] + "', '-') || substr(" + column + ", 11)"
	}
	if strings.HasSuffix(s.Layout, "-07") || strings.HasSuffix(s.Layout, "-0700") { // SQLite reads only +00:00
		column = "replace(replace(" + column + ", '+0000', ''), '+00', '')"
	}
	return "julianday(" + column + ")"
}

// buildTimeSQL returns an expression for the ISO time iso plus shift.
func (s columnFormat) buildTimeSQL(iso string, shift time.Duration) string {
	shift += s.ZoneOffset
	if shift.Abs() >= time.Millisecond {
		iso += fmt.Sprintf(", '%+g seconds'", shift.Seconds())
	}
	switch {
	case s.Unit == time.Second:
		return "strftime('%s', " + iso + ") + 0"
	case s.Unit != 0:
		return "round((julianday(" + iso + ") - 2440587.5) * 86400000)"
	case s.Layout == compactDateLayout:
		return "strftime('%Y%m%d', " + iso + ") + 0"
	}
	return "julianday(" + iso + ")"
}

func (l *tableLayout) buildOpenCondition() string {
	dates := l.formats[l.FromIndex]
	return "ifnull(" + dates.buildColumnTimeSQL(l.quoteColumn(l.ToIndex)) + " >= " + dates.buildTimeSQL(formatLiteral(value.Str(string(l.openThreshold))), 0) + ", 1)"
}

// BuildSQL implements store.Dimension. The statements for an adopted table take :at as ISO text, whatever its own dates are.
func (d *Dimension) BuildSQL() (store.Statements, error) {
	l := d.Layout
	if !l.isAdopted {
		return Store{}.BuildSQL(d.Job), nil
	}
	ddl, err := d.conn.QueryValue("SELECT group_concat(sql || ';', char(10)) FROM sqlite_master WHERE type IN ('table', 'index') AND tbl_name = ? COLLATE NOCASE",
		value.Str(d.Job.Table))
	dates := l.formats[l.FromIndex]
	startCondition, endCondition := " <= "+dates.buildTimeSQL(":at", 0), " > "+dates.buildTimeSQL(":at", -l.intervalGap)
	if d.Job.IntervalStyle == job.DailyIntervals {
		startCondition, endCondition = " < "+dates.buildTimeSQL("date(:at)", dayDuration), " >= "+dates.buildTimeSQL("date(:at)", 0)
	}
	rows := "SELECT * FROM " + l.quotedTable + "\nWHERE " + l.buildMemberCondition() + "\n  AND "
	return store.Statements{
		DDL:          ddl.Raw(),
		CurrentQuery: rows + l.buildOpenCondition() + ";",
		AsOfQuery: rows + "ifnull(" + dates.buildColumnTimeSQL(l.quoteColumn(l.FromIndex)) + startCondition +
			", 1)\n  AND ifnull(" + dates.buildColumnTimeSQL(l.quoteColumn(l.ToIndex)) + endCondition + ", 1);",
	}, err
}

// ListExamples returns queries that suit the table. The one that needs a time gets at.
func (d *Dimension) ListExamples(at value.Time) (_ []store.Example, err error) {
	l := d.Layout
	plain, err := d.BuildSQL()
	keys := l.joinColumns(l.Keys)
	return append([]store.Example{
		{Title: "The open versions", SQL: plain.CurrentQuery},
		{Title: "The versions valid at a time", SQL: strings.NewReplacer(l.quotedTable, l.quotedTable, l.quoteColumn(l.FromIndex), l.quoteColumn(l.FromIndex),
			l.quoteColumn(l.ToIndex), l.quoteColumn(l.ToIndex), ":at", "'"+string(at)+"'").Replace(plain.AsOfQuery)}, // a quoted name may contain :at too
		{Title: "The keys with the most versions", SQL: "SELECT " + keys + ", count(*) AS versions FROM " + l.quotedTable +
			"\nWHERE " + l.buildMemberCondition() + " GROUP BY " + keys + " ORDER BY count(*) DESC;"},
		{Title: "The versions started at each time", SQL: "SELECT " + l.quoteColumn(l.FromIndex) + ", count(*) AS versions FROM " + l.quotedTable +
			"\nWHERE " + l.buildMemberCondition() + " GROUP BY 1 ORDER BY 1;"},
		{Title: "The database's tables", SQL: "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') ORDER BY name;"},
	}, d.listStarExamples()...), err
}

// RunQuery implements store.Querier.
func (d *Dimension) RunQuery(sql string, header func([]string), visit func([]value.Value) error) error {
	return d.conn.QueryReadOnly(sql, header, visit)
}
