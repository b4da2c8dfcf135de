package etl_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"dimly/etl"
)

const (
	threeActionSettings = "keys: [id], fields: {a: insert, b: update, c: punch-through}"
	versionsQuery       = "SELECT sk, id, version, valid_from, valid_to, a, b, c FROM dim WHERE sk > 0 ORDER BY id, version"
)

// generateRows returns a file of keyCount keys, with the column a from getValue.
func generateRows(keyCount int, getValue func(key int) string) string {
	var lines strings.Builder
	lines.WriteString("id,a,b,c\n")
	for key := range keyCount {
		fmt.Fprintf(&lines, "k%d,%s,b,c\n", key, getValue(key))
	}
	return lines.String()
}

func newConstantGenerator(text string) func(int) string { return func(int) string { return text } }

func TestAFirstLoadNumbersItsRowsInFileOrder(t *testing.T) {
	for _, method := range []string{"sequence", "table-max", "autoincrement"} {
		w := newFixture(t, threeActionSettings+`, delete_when: 'a == "gone"', technical_key: {name: sk, method: `+method+"}")
		file := generateRows(1000, func(key int) string { return map[bool]string{true: "gone"}[key%300 == 299] })
		w.loadLines("2024-01-01", file)
		w.assertRows("SELECT min(sk), max(sk), count(*), sum(sk - 1 + (sk - 1) / 299 <> 0 + substr(id, 2)) FROM dim WHERE sk > 0", "1|997|997|0")
		w.undoLoad()
		w.loadLines("2024-01-01", file)
		w.assertRows("SELECT min(sk), count(*) FROM dim WHERE sk > 0", map[bool]string{true: "1|997", false: "998|997"}[method == "table-max"])
		w.undoLoad()
		w.assertRows("SELECT count(*) FROM dim WHERE sk > 0", "0")
	}
}

func TestUnchangedReloadUsesNoSpacePerRow(t *testing.T) {
	w, file := newFixture(t, threeActionSettings), generateRows(30_000, newConstantGenerator("a"))
	size := func() int64 {
		info, err := os.Stat(w.job.ResolvePath(w.job.Database))
		w.requireNoError(err)
		return info.Size()
	}
	w.loadLines("2024-02-01", file)
	before := size()
	if r := w.loadLines("2024-03-01", file); r.UnchangedCount != 30_000 || size()-before > 16<<10 {
		t.Errorf("%d rows were unchanged, and the database grew by %d bytes", r.UnchangedCount, size()-before)
	}
}

// A load skips rows by their stored fingerprints, so it must detect every kind of external edit.
func TestLoadDetectsExternalEdits(t *testing.T) {
	for edit, expected := range map[string]etl.Counts{
		"UPDATE dim SET a = 'x' WHERE id = 'k5'": {VersionedCount: 1},
		"UPDATE dim SET b = 'x' WHERE id = 'k5'": {OverwrittenCount: 1},
		"DELETE FROM dim WHERE id = 'k5'":        {NewCount: 1},
		"DELETE FROM dim":                        {NewCount: 50},
		"REPLACE INTO dim SELECT sk, version, valid_from, valid_to, id, 'x', b, c FROM dim WHERE id = 'k5'":                   {VersionedCount: 1},
		"UPDATE dim SET valid_to = '2024-01-15' WHERE id = 'k5'":                                                              {VersionedCount: 1},
		"DROP TRIGGER _dimly_1_update; UPDATE dim SET b = 'x' WHERE id = 'k5'":                                                {OverwrittenCount: 1},
		"CREATE TABLE t AS SELECT * FROM dim; UPDATE t SET b = 'x' WHERE sk = 5; DROP TABLE dim; ALTER TABLE t RENAME TO dim": {OverwrittenCount: 1},
	} {
		w, file := newFixture(t, threeActionSettings), generateRows(50, newConstantGenerator("a"))
		w.loadLines("2024-01-01", file)
		w.runSQL(edit)
		expected.ReadCount, expected.UnchangedCount = 50, 50-expected.CountWrites()
		if actual := w.loadLines("2024-02-01", file).Counts; actual != expected {
			t.Errorf("after %s:\ngot  %+v\nwant %+v", edit, actual, expected)
		}
		w.assertRows("SELECT a, b, count(*) FROM dim WHERE valid_to = '9999-12-31' GROUP BY 1, 2", "a|b|50")
	}
}

func TestLoadRefusesExternallySwappedColumnNames(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,a,b,c")
	w.runSQL("ALTER TABLE dim RENAME a TO x; ALTER TABLE dim RENAME b TO a; ALTER TABLE dim RENAME x TO b")
	refusal := w.assertRefused(w.newRequest("2024-02-01", "id,a,b,c 1,a,b,c"), `"a" has been renamed to "b"`)
	if strings.Contains(refusal.Hint, "drop") {
		t.Errorf("the hint %q drops a column that holds data", refusal.Hint)
	}
}

func TestLoadSuggestsDroppingReplacedColumn(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,a,b,c")
	w.runSQL("ALTER TABLE dim RENAME a TO old_a; ALTER TABLE dim ADD a TEXT; UPDATE dim SET a = old_a")
	refusal := w.assertRefused(w.newRequest("2024-02-01", "id,a,b,c 1,a,b,c"), `"a" has been renamed to "old_a"`)
	w.assertContains(refusal.Hint, "drop old_a")
}

func TestTheDatabaseRejectsASecondOpenVersion(t *testing.T) {
	for _, settings := range []string{"keys: [id]", "keys: [id], max_date: none", "keys: [id, part]", "keys: [id, part], max_date: none"} {
		w := newFixture(t, settings+", fields: {a: insert}")
		w.loadLines("2024-01-01", "id,part,a 1,,x")
		w.runSQL("CREATE TABLE copy AS SELECT * FROM dim WHERE sk = 1; UPDATE copy SET sk = 2, version = 2; INSERT OR IGNORE INTO dim SELECT * FROM copy")
		w.assertRows("SELECT count(*) FROM dim WHERE id = '1'", "1")
	}
}

func TestALateLoadKeepsTechnicalKeysWithTheirObservations(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,A,1,p 2,A,1,p")
	w.loadLines("2024-01-03", "id,a,b,c 1,A,3,q 2,B,3,p")
	w.assertContains(joinNotes(w.loadLines("2024-01-02", "id,a,b,c 1,B,2,p 2,B,2,p")), "rewrites the past of 2 keys", "1 key gained more than one version")
	w.assertRows(versionsQuery,
		"1|1|1|1900-01-01|2024-01-02|A|1|q", "4|1|2|2024-01-02|2024-01-03|B|2|q", "5|1|3|2024-01-03|9999-12-31|A|3|q",
		"2|2|1|1900-01-01|2024-01-02|A|1|p", "3|2|2|2024-01-02|9999-12-31|B|3|p")
}

func TestDatedSnapshotAddsKeyMissingEarlierThatDay(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {a: insert}, effective_date: day, intervals: daily, missing_keys: close")
	w.loadLines("2024-01-02 08:00", "id,a,day 1,x,2024-01-01")
	w.loadLines("2024-01-02 17:00", "id,a,day 1,x,2024-01-01 2,y,2024-01-02")
	w.loadLines("2024-01-02 12:00", "id,a,day 1,x,2024-01-01")
	w.assertRows("SELECT id, a, valid_to FROM dim WHERE sk > 0", "1|x|9999-12-31", "2|y|9999-12-31")
}

func TestClockLoadTimesAreUnique(t *testing.T) {
	w, now := newFixture(t, threeActionSettings), time.Date(2024, 5, 1, 9, 30, 0, 0, time.FixedZone("east", 2*60*60))
	for _, a := range []string{"x", "y", "z"} {
		r := w.newRequest("", "id,a,b,c 1,"+a+",,")
		r.ClockTime = now
		w.runRequest(etl.Load, r)
	}
	w.assertRows("SELECT a, valid_from FROM dim WHERE sk > 1", "y|2024-05-01 07:30:00.001", "z|2024-05-01 07:30:00.002")
}

func TestChangedJobAppliesToLaterLoads(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {a: insert, b: update}")
	w.loadLines("2024-01-01", "id,a,b 1,A,1")
	w.loadLines("2024-01-02", "id,a,b 1,B,2")
	w.loadLines("2024-01-04", "id,a,b 1,B,3")
	w.setJob("keys: [id], fields: {b: insert, c: insert}")
	w.loadLines("2024-01-05", "id,b,c 1,3,new")
	w.loadLines("2024-01-06", "id,b,c 1,4,new")
	w.assertRows(versionsQuery, "1|1|1|1900-01-01|2024-01-02|A|1|", "2|1|2|2024-01-02|2024-01-06|B|3|new", "3|1|3|2024-01-06|9999-12-31||4|new")
	for settings, substring := range map[string]string{
		"keys: [id, b], fields: {c: insert}":                           "key",
		"keys: [id], fields: {b: {action: insert, type: integer}}":     "type",
		"keys: [id], fields: {b: insert, c: insert}, intervals: daily": "intervals",
	} {
		w.setJob(settings)
		_ = w.assertRefused(w.newRequest("2024-01-07", "id,b,c 1,5,new"), substring)
	}
}

func TestALoadIsRefusedIfItsPreviewIsStale(t *testing.T) {
	for changed, change := range map[string]func(*fixture){
		"the file":  func(w *fixture) { w.writeFile("rows.csv", "id,a,b,c\n1,C,,\n") },
		"the job":   func(w *fixture) { w.job.Fields[0].Action = "update" },
		"the table": func(w *fixture) { w.runSQL("UPDATE dim SET b = 'edited'") },
	} {
		w := newFixture(t, threeActionSettings)
		w.loadLines("2024-01-01", "id,a,b,c 1,A,,")
		r := w.newRequest("", "id,a,b,c 1,B,,")
		r.Preview = w.runRequest(etl.Preview, r)
		change(w)
		if err := w.assertRefused(r, changed+" has changed"); !errors.Is(err, etl.ErrStale) {
			t.Errorf("actual %v, expected ErrStale", err)
		}
		w.assertRows("SELECT a FROM dim WHERE sk > 0", "A")
	}
}

func TestACancelledLoadWritesNothing(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", generateRows(30_000, newConstantGenerator("a")))
	for _, stage := range []string{"Reading", "Writing"} {
		ctx, cancel := context.WithCancel(t.Context())
		r := w.newRequest("2024-01-02", generateRows(30_000, func(key int) string { return string("ab"[min(key%10, 1)^1]) }))
		r.OnProgress = func(p etl.Progress) {
			if p.Stage == stage {
				cancel()
			}
		}
		if _, err := etl.Load(ctx, r); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: actual %v, expected it cancelled", stage, err)
		}
		cancel()
		w.assertRows("SELECT count(*), (SELECT count(*) FROM _dimly_loads) FROM dim WHERE sk > 0", "30000|1")
	}
}

func TestUnchangedAndChangedRowsOfOneKeyAreRefusedInEitherOrder(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,A,, 2,A,,")
	for _, rows := range []string{"1,A,, 2,A,, 1,B,,", "1,B,, 2,A,, 1,A,,"} {
		if err := w.assertRefused(w.newRequest("2024-01-02", "id,a,b,c "+rows)); !errors.Is(err, etl.ErrRepeatedKey) {
			t.Errorf("%s: actual %v, expected a repeated key", rows, err)
		}
	}
}
