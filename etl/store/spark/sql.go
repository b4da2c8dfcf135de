package spark

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"

	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

//go:embed sql
var templateFiles embed.FS

// getTemplates parses the templates on first use, so that a SQLite job does not pay for it.
var getTemplates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{"quoteName": quoteName, "castTimeToText": castTimeToText, "quoteString": func(s any) string { return quoteString(fmt.Sprint(s)) }}
	return template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "sql/*.sql"))
})

// renderSQL executes one of the templates in the directory sql.
func renderSQL[T any](templateName string, params T) string {
	var b strings.Builder
	if err := getTemplates().ExecuteTemplate(&b, templateName, params); err != nil {
		panic(err) // only a bug in a template can cause this
	}
	return b.String()
}

// quoteName quotes s as an SQL identifier.
func quoteName(s string) string { return "`" + strings.ReplaceAll(s, "`", "``") + "`" }

// quoteString quotes s as an SQL string. It also escapes what a client or a session may interpret before the parser:
// variables, statement terminators and control characters.
func quoteString(s string) string {
	var b strings.Builder
	for _, r := range s {
		if r < ' ' || strings.ContainsRune(`'\$;`, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return "'" + b.String() + "'"
}

// castTimeToText returns SQL that formats a date or timestamp as a value.Time.
func castTimeToText(sql string) string {
	// The ~ marks the end, so that a fraction of a second after midnight keeps its hours.
	return "btrim(replace(CAST(" + sql + " AS STRING) || '~', ' 00:00:00~', ''), '~')"
}

// getSQLType returns the Spark type that stores t. A decimal is a double, as in SQLite.
func getSQLType(t value.Type) string {
	switch t {
	case value.Integer:
		return "BIGINT"
	case value.Decimal:
		return "DOUBLE"
	case value.Date, value.Timestamp, value.Boolean:
		return strings.ToUpper(string(t))
	}
	return "STRING"
}

// BuildSQL implements store.Store.
func (Store) BuildSQL(j *job.Job) store.Statements {
	server, _ := j.ParseSparkAddress() // a job with an invalid address or action still has statements to show
	tableLayout, _ := newLayout(j, server.Schema, nil, 0, 1)
	s := &loadParams{layout: tableLayout, PlanTable: cachedPlanName, MassCloseMinKeys: schema.MassCloseMinKeys, MassCloseRatio: schema.MassCloseRatio}
	s.TargetTable = s.qualifyName(j.Table + "_0")
	statements := store.Statements{
		DDL:          "-- Only for a scheduler: dimly load makes its own table and view.\n" + joinStatements(renderSQL("create table", s), renderSQL("switch view", s)),
		CurrentQuery: joinStatements(renderSQL("open versions", s)), AsOfQuery: joinStatements(renderSQL("as of", s)),
	}
	switch err := s.bindColumns(func(c job.Column) (sourceColumn, error) { return sourceColumn{name: c.ListSourceNames()[0]}, nil }); {
	case !j.Source.IsClusterTable():
		statements.LoadScript = "-- Only dimly can load a file. A job with a source table has statements here."
	case s.IsDated() && s.IsSnapshot():
		statements.LoadScript = "-- Only dimly can load dated snapshots, which need its journal."
	case err != nil:
		statements.LoadScript = "-- " + strings.ReplaceAll(err.Error(), "\n", "\n-- ")
	default:
		statements.LoadScript = s.buildSchedulerScript()
	}
	return statements
}

// buildSchedulerScript returns a load that needs no journal, with variables for the values that differ between runs.
func (s *loadParams) buildSchedulerScript() string {
	for _, c := range s.TableColumns {
		c.IsStored = true
	}
	s.BackingTable, s.TargetTable = s.qualifyName(s.Job.Table+"_${last}"), s.qualifyName(s.Job.Table+"_${next}")
	s.AsOfTime, s.ClockTime, s.LoadID, s.LastUndatedTimeBucket = s.BuildSortTimeSQL("CAST('${at}' AS TIMESTAMP)"), "current_timestamp()", "${next}", "''"
	s.FutureThreshold, s.IsCorrection = castTimeToText("current_timestamp() + INTERVAL 1 DAY"), true
	s.LastSK = "(SELECT coalesce(max(sk), 0) FROM " + renderSQL("backing table", s) + ")"
	s.HasView, s.IsScheduled, s.FiltersUnchanged, s.AddsUnknownRow = true, true, s.IsSnapshot(), s.Job.HasUnknownRow
	var statements []string
	for _, setting := range listSessionSettings() {
		statements = append(statements, "SET "+setting)
	}
	steps := []string{"guard last table", "cache input", "plan", "guard", "create table", "write table", "guard row count", "switch view"}
	if len(s.Job.ScopeColumns) > 0 {
		steps = slices.Insert(steps, 1, "cache scope")
	}
	for _, step := range steps {
		statements = append(statements, renderSQL(step, s))
	}
	return "-- Run in one session, stopping at an error. at is the load's time, last is the number of the table\n" +
		"-- behind the view (0 at first), and next is a higher one that has not been used.\n" + joinStatements(statements...)
}

func joinStatements(statements ...string) string { return strings.Join(statements, ";\n") + ";" }
