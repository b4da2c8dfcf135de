package pdi

import (
	"database/sql"
	"strings"
	"testing"
)

func buildQueryStep(name, connection, query, options string) string {
	return buildStep("TableInput:"+name, buildOptions("connection="+connection+"|sql="+query+options))
}

func TestTableInputRequiresOnlyAddressVariable(t *testing.T) {
	parameters := buildElement("info", buildElement("parameters", buildGrid("parameter", "name=MIN_ID|default_value=1")))
	stores := buildQueryStep("stores", "My DB", "SELECT id, code\r\nFROM stores -- table: other\nWHERE id > ${MIN_ID}", "|variables_active=Y|limit=0")
	regions := buildQueryStep("regions", "my-db", "SELECT code, name FROM regions", "")
	lookup := buildStep("StreamLookup", buildOptions("from=regions"),
		buildElement("lookup", buildGrid("key", "name=code|field=code"), buildGrid("value", "name=name|rename=region|type=String")))
	r := mustImport(t, buildKTR(parameters, regions, buildHop("regions", "StreamLookup"), chainSteps(stores, lookup, buildDimension("", "region"))))
	assertContains(t, r.Text, "set the environment variable SOURCE_MY_DB to", "set the environment variable SOURCE_MY_DB_2 to", "default values of its variables")
	if expected := "SELECT id, code\nFROM stores -- table: other\nWHERE id > 1"; r.Job.Source.Query != expected || len(r.Exports) > 0 {
		t.Fatalf("actual job:\n%s\nexpected no export and the query %q", r.Text, expected)
	}

	db, err := sql.Open("sqlite", "staging.db")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE stores (id, code); INSERT INTO stores VALUES (1, 'w'), (2, 'e');
		CREATE TABLE regions (code, name); INSERT INTO regions VALUES ('e', 'East')`)
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("SOURCE_MY_DB", "staging.db")
	t.Setenv("SOURCE_MY_DB_2", "staging.db")
	assertRows(t, r, "2|East")
}

func TestTableInputConnections(t *testing.T) {
	importWith := func(connection ...string) *Result {
		steps := chainSteps(buildQueryStep("read", "src", "SELECT 1", ""), buildDimension(""))
		return mustImport(t, buildKTR(buildElement("connection", connection...), steps), "staging.db", "")
	}
	if r := importWith(buildOptions("name=src|type=SQLITE|database=staging.db")); r.Job.Source.Path != "staging.db" {
		t.Errorf("actual job:\n%s\nexpected the connection's file", r.Text)
	}
	assertContains(t, importWith(buildOptions("name=src|type=ORACLE")).Text, "no driver for ORACLE")
	setup := buildElement("attributes", buildGrid("attribute", "code=PORT_NUMBER|attribute=5432", "code=SQL_CONNECT|attribute=SET search_path = b"))
	assertUnresolved(t, importWith(buildOptions("name=src|type=POSTGRESQL"), setup), "read", "runs SQL after connecting")
}

func TestTableInputWithOtherRowsIsUnresolved(t *testing.T) {
	for queryAndOptions, reason := range map[string]string{
		"SELECT 1|limit=10": "only 10 rows", "SELECT 1|limit=${MAX}": "only ${MAX} rows", "SELECT ?|lookup=other": "parameters",
		"SELECT '${at}'|variables_active=Y": "no value here", "SELECT '%%DAY%%'|variables_active=Y": "%%DAY%%",
		"SELECT '${at}'|variables_active=N": "plain text", "SELECT f('password=abc')|": "may be a password",
	} {
		query, options, _ := strings.Cut(queryAndOptions, "|")
		step := buildQueryStep("read", "src", query, strings.TrimSuffix("|"+options, "|"))
		assertUnresolved(t, mustImport(t, buildKTR(chainSteps(step, buildDimension("")))), "read", reason)
	}
	fed := chainSteps(buildCSVInput("in.csv", "id"), buildQueryStep("read", "src", "SELECT ?", "|execute_each_row=Y"), buildDimension(""))
	assertUnresolved(t, mustImport(t, buildKTR(fed)), "read", "parameters")
}
