package spark_test

import (
	"fmt"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/value"
)

func TestTextAndTypesRoundTrip(t *testing.T) {
	const specialName = "it's `a` \\\\ --; /* x"
	w := newStorePair(t, `keys: [id, part], bad_rows: skip, missing_keys: close, valid_to: "until `+"`"+`then", min_date: 0001-01-01,
		fields: {"`+specialName+`": {action: update, from: text}, select: {action: insert, type: integer}, größe: {action: update, type: decimal},
		a.b: {action: update, type: date}, at: {action: update, type: timestamp}, line: {action: punch-through, type: boolean}}`)
	texts := []string{`\`, `\'); DROP TABLE x; --`, `'`, "`", `${spark.master}`, `${env:HOME}`, `\u0041 \n %_`, `""a,""`, "two\nlines", "null", "🙂 \x01"}
	file := func(more string) string {
		lines := "id,part,text,select,größe,a.b,at,line\n"
		for _, text := range texts {
			lines += fmt.Sprintf("\"%[1]s\",,\"%[1]s\",1,0.1,2024-02-29,2024-01-01 00:00:00.5,true\n", text)
		}
		return lines + more
	}
	w.loadLines("2024-01-01", file("x,y,,9223372036854775807,1e300,0001-01-01,9999-12-31 23:59:59.999999,false\nz,,,-1,-123456789.125,1500-03-01,1899-12-31 23:59:59.25,\n"))
	w.loadLines("2024-01-02 03:04:05.678", file("x,y,,none,,,,\nz,,,-1,7,,,true\n"))
	w.loadLines("2024-01-02 03:04:05.678", file("x,y,,none,,,,\n")) // restores z's previous values
	for _, text := range []string{texts[1], texts[4]} {
		rows, _ := w.sparkFixture.readRows(etl.Query{SearchText: text})
		if len(rows) != 1 || !strings.Contains(rows[0], text) {
			t.Fatalf("a search for %s found %q", text, rows)
		}
		compareReads(w, func(d *etl.Dimension) (int, error) {
			versions, err := d.ReadHistory(t.Context(), []value.Value{value.Str(text), {}})
			return len(versions), err
		})
	}
	w.sparkFixture.assertRefused(w.sparkFixture.newRequest("2024-01-03", file("z,,,,,,2024-01-01 00:00:00.123456789,\n")), `line 15, column "at"`, "more digits than Spark can store")
}

func TestJobChangesMatchSQLite(t *testing.T) {
	w := newStorePair(t, "keys: [id], fields: {a: insert, b: update}, unknown_row: false")
	w.loadLines("2024-01-01", "id,a,b 1,x,x 2,x,x 3,x,x 4,x,x")
	w.setJob("keys: [id], fields: {c: insert, a: punch-through}, current_flag: now")
	w.loadLines("2024-01-02", "id,a,c 1,x,new 2,x, 4,x,wrong")
	w.loadLines("2024-01-02", "id,a,c 4,x,right")
	w.loadLines("2024-01-03", "id,a,c 1,y,newer 2,x,filled 3,x,late")
	w.setJob("keys: [id], fields: {c: {action: insert, type: integer}}")
	w.assertRefused("2024-01-04", "id,c 1,1", `was loaded with type text for "c"`)
}

// The conformance suite has the guards and the readers that do not depend on a dated snapshot.
func TestLateDatedSnapshotsAndRowsAreRefused(t *testing.T) {
	d := newSparkFixture(t, "keys: [id], fields: {a: insert}, effective_date: at, missing_keys: close")
	d.loadLines("2024-01-09", "id,a,at 1,x,2024-01-01 1,y,2024-01-06")
	d.assertRefused(d.newRequest("2024-01-08", "id,a,at 1,y,2024-01-06"), "before that of load 1", "dimly undo")
	d.assertRefused(d.newRequest("2024-01-10", "id,a,at 1,z,2024-01-04"), `id "1" at 2024-01-04 (rows.csv, line 2)`, "dimly undo")
}

func TestSourceTableMatchesEquivalentFile(t *testing.T) {
	const rule = `keys: [{name: id, type: integer}], fields: {name: {action: insert, from: Full Name}, price: {action: update, type: decimal}},
		effective_date: at, intervals: daily, delete_when: 'op in ["D", "X"]', missing_keys: close`
	w := newStorePair(t, rule)
	w.sparkFixture.runSQL("CREATE VIEW DIM_source (day, id, full_name, price, at, op) AS VALUES " + `
		(1, '1', ' Ann ', 1.50, '2024-01-01 10:00:00', 'U'), (1, '2', '', 2, '2024-01-01', NULL), (1, '3', 'Cy', NULL, '2024-01-01', 'U'),
		(1, '3.0', 'Cy', NULL, '2024-01-01', 'U'), (1, '4', 'Di', 4, '2024-01-01', 'U'),
		(2, '1', 'Anne', 1.5, '2024-01-02', 'U'), (2, '2', 'Bo', 2, '2024-01-02', 'X'), (2, '4', 'Di', 4, '2024-01-01', 'U'),
		(3, '1', 'A', 1, '2024-01-03', 'U'), (3, '1', 'B', 1, '2024-01-03', 'U'),
		(4, '1.5', 'A', 1, '2024-01-03', 'U'), (4, '4', 'Di', 1234567890123456.78, '2024-01-03', 'U'), (4, '1', 'A', 1, NULL, 'U')`)
	day := func(n int) etl.Request {
		w.sparkFixture.setJob(fmt.Sprintf(`%s, source: {table: default.%s_source, where: "day = %d -- a comment"}`, rule, w.sparkFixture.table, n))
		return etl.Request{Job: w.sparkFixture.job, LoadTime: fmt.Sprintf("2024-01-0%d", n)}
	}
	for n, lines := range []string{
		"1,Ann,1.5,2024-01-01T10:00,U 2,,2,2024-01-01, 3,Cy,,2024-01-01,U 3,Cy,,2024-01-01,U 4,Di,4,2024-01-01,U",
		"1,Anne,1.5,2024-01-02,U 2,Bo,2,2024-01-02,X 4,Di,4,2024-01-01,U",
	} {
		request := day(n + 1)
		actual, expected := w.sparkFixture.runRequest(request), w.sqliteFixture.loadLines(request.LoadTime, "id,full_name,price,at,op "+lines)
		w.compareTables()
		if actual.Counts != expected.Counts {
			t.Fatalf("actual %+v, expected %+v", actual.Counts, expected.Counts)
		}
	}
	w.sparkFixture.assertRefused(day(3), "a key is repeated with different values", "id 1 at 2024-01-03")
	w.sparkFixture.assertRefused(day(4), "3 rows cannot be read", `id: "1.5" is not exactly`, `price: "1234567890123456.78"`, "the effective date is empty")
}

func TestSourceTableRejectsLossyConversions(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.setJob(`keys: [id, {name: part, type: integer}], fields: {size: {action: insert, type: decimal}}, effective_date: dt, bad_rows: skip,
		missing_keys: close, first_version_from: effective-date, delete_when: 'op == "D"', source: {table: ` + d.table + `_source, where: "day = '${at}'"}`)
	d.runSQL("CREATE VIEW DIM_source (day, id, part, size, dt, op) AS VALUES " + `
		('2024-01-05', 'a', '1', '1', 20240102, 'U'), ('2024-01-05', 'b', '1', '1', 20240102, 'D'), ('2024-01-05', 'b', '1', '1', 20240102, 'D'),
		('2024-01-05', 'c', '1', '12F', 20240102, 'U'), ('2024-01-05', 'd', '1', '1', 2024, 'U'),
		('2024-01-06', 'a', 'one', '1', 20240102, 'U')`)
	if actual := d.runRequest(etl.Request{Job: d.job, LoadTime: "2024-01-05"}); actual.ReadCount != 5 || actual.DuplicateCount != 1 || actual.RejectedCount != 2 {
		t.Errorf("actual %+v", actual.Counts)
	}
	d.assertRefused(etl.Request{Job: d.job, LoadTime: "2024-01-06", IsForced: true}, "nor all their keys", `part: "one"`)
	rows, _ := d.readRows(etl.Query{IncludesAllVersions: true})
	assertRows(t, "the table", rows, "1|2024-01-02|9999-12-31|a|1|1")
}

func TestSchedulerScriptMatchesLoad(t *testing.T) {
	const rule = "keys: [id], fields: {a: insert, p: punch-through}, missing_keys: close, intervals: daily"
	w := newStorePair(t, rule)
	w.sparkFixture.setJob(rule + ", source: {table: " + w.sparkFixture.table + `_source, where: "day = '${at}'"}`)
	statements := etl.BuildSQL(w.sparkFixture.job)
	run := w.sparkFixture.runScript
	_, err := run(statements.DDL+
		"\nCREATE VIEW DIM_source (day, id, a, p) AS VALUES ('2024-01-01', '1', 'x', 'p'), ('2024-01-01', '2', 'x', 'p'), ('2024-01-05', '1', 'y', 'q')", "", 0)
	w.sparkFixture.requireNoError(err)
	for last, load := range [][2]string{{"2024-01-01", "id,a,p 1,x,p 2,x,p"}, {"2024-01-05", "id,a,p 1,y,q"}} {
		_, err := run(statements.LoadScript, load[0], last)
		w.sparkFixture.requireNoError(err)
		w.sqliteFixture.loadLines(load[0], load[1])
	}
	_, err = run(statements.LoadScript, "2024-01-06", 2)
	w.sparkFixture.assertError(err, "1 keys would be closed")
	_, err = run(statements.LoadScript, "2024-01-06", 1)
	w.sparkFixture.assertError(err, "last is not the number")
	expected, _ := w.sqliteFixture.readRows(etl.Query{IncludesAllVersions: true})
	assertRows(t, "the view", w.sparkFixture.runSQL("SELECT version, valid_from, valid_to, id, a, p FROM DIM WHERE sk > 0 ORDER BY id, version"), expected...)
	assertRows(t, "the keys", w.sparkFixture.runSQL("SELECT sk FROM DIM ORDER BY sk"), "0", "1", "2", "3")
	now, err := run(statements.CurrentQuery, "", 0)
	w.sparkFixture.requireNoError(err)
	assertRows(t, "now", now, "3|2|2024-01-05|9999-12-31|1|y|q")
	if then, err := run(statements.AsOfQuery, "2024-01-04 18:00", 0); len(then) != 2 {
		t.Fatalf("actual %q, %v as of the 4th", then, err)
	}
}
