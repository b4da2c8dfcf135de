package spark_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
)

const partialRowSettings = `keys: [id], delete_when: 'op == "D"',
	fields: {a: {action: insert, ignore_null: true}, b: {action: insert, type: integer, optional: true},
	u: {action: update, ignore_null: true}, p: {action: punch-through, optional: true}, first_u: {action: fixed, from: u},
	old_a: {action: previous, of: a}, old_p: {action: previous, of: p}}, `

var runsSlowTests = flag.Bool("slow", false, "also run the tests of field settings and scopes that take minutes each")

// skipUnlessSlow skips a test without the flag -slow. Spark takes many seconds to compile each load of these jobs.
func skipUnlessSlow(t *testing.T) {
	if !*runsSlowTests {
		t.Skip("skipped, since it takes minutes: add -slow")
	}
}

func TestRandomPartialRowsAgreeWithSQLite(t *testing.T) {
	skipUnlessSlow(t)
	for name, settings := range map[string]string{
		"daily snapshots":       "missing_keys: close, intervals: daily, updated_at: updated",
		"feed":                  "effective_date: at, first_version_from: effective-date",
		"daily feed":            "effective_date: at, intervals: daily",
		"daily dated snapshots": "effective_date: at, missing_keys: close, intervals: daily",
	} {
		t.Run(name, func(t *testing.T) {
			w := newStorePair(t, partialRowSettings+settings)
			j := w.sparkFixture.job
			s := &loadGenerator{random: rand.New(rand.NewPCG(*seed, uint64(len(settings)))), job: j, members: make([]generatedMember, *keyCount)}
			steps := []int{6, 7, 7, 12}
			if j.EffectiveDate != "" {
				steps = []int{6, 12, 12, 18} // the generator avoids late rows only for loads at midnight
			}
			for i, step := range steps {
				lines := s.generateLoad(step / 2)
				// A dated snapshot repeats old rows, which must keep their columns.
				if (i == 0 || i == 2) && name != "daily dated snapshots" {
					lines = strings.Replace(lines, "id,a,b,u,p", "id,a,unused_b,u,unused_p", 1)
				}
				t.Logf("load at %s:\n%s", formatTimeStep(step), lines)
				w.loadLines(formatTimeStep(step), lines)
			}
			w.compareDifferences(formatTimeStep(6), formatTimeStep(12))
		})
	}
}

func TestRandomScopesAgreeWithSQLite(t *testing.T) {
	skipUnlessSlow(t)
	for _, action := range []string{"insert", "update"} {
		t.Run(action, func(t *testing.T) {
			w := newStorePair(t, "keys: [id], missing_keys: close, close_within: [region], fields: {a: insert, region: "+action+"}")
			random, regions := rand.New(rand.NewPCG(*seed, uint64(len(action)))), []string{"", "north", "south"}
			for i, scope := range [][]string{regions, regions[:2], regions[1:], regions[:1]} {
				lines := "id,a,region\n"
				for id := range *keyCount {
					if region := regions[random.IntN(3)]; random.IntN(4) > 0 && slices.Contains(scope, region) {
						lines += fmt.Sprintf("k%03d,%d,%s\n", id, random.IntN(2), region)
					}
				}
				t.Logf("load %d:\n%s", i+1, lines)
				w.loadLines(formatTimeStep([]int{0, 2, 2, 4}[i]), lines)
			}
		})
	}
}

func TestSourceTableAndSchedulerApplyFieldSettings(t *testing.T) {
	const rule = `keys: [id], missing_keys: close, close_within: [region], intervals: daily, fields: {region: insert, a: {action: insert, ignore_null: true},
		first_a: {action: fixed, from: a}, old_a: {action: previous, of: a}`
	const source = `}, source: {table: %s_source, where: "day = '${at}'"}`
	const createSource = "CREATE VIEW DIM_source (day, id, region, a) AS VALUES ('2024-01-01', '1', 'n', 'x'), ('2024-01-01', '2', 'n', 'x'), " +
		"('2024-01-01', '3', 's', 'x'), ('2024-01-01', '4', 'n', 'x'), ('2024-01-02', '1', 'n', 'y'), ('2024-01-02', '4', 'n', ' ')"
	const query = "SELECT id, valid_to, a, first_a, coalesce(old_a, '') FROM DIM WHERE sk > 0 ORDER BY id, version"
	expected := []string{"1|2024-01-01|x|x|", "1|9999-12-31|y|x|x", "2|2024-01-01|x|x|", "3|9999-12-31|x|x|", "4|9999-12-31|x|x|"}
	days := []string{"2024-01-01", "2024-01-02"}
	t.Run("load", func(t *testing.T) {
		d := newSparkFixture(t, simpleSettings)
		d.setJob(rule + ", absent: {action: insert, optional: true}" + fmt.Sprintf(source, d.table))
		d.runSQL(createSource)
		for _, day := range days {
			d.runRequest(etl.Request{Job: d.job, LoadTime: day})
		}
		assertRows(t, "the view", d.runSQL(query), expected...)
	})
	t.Run("scheduler", func(t *testing.T) {
		skipUnlessSlow(t)
		d := newSparkFixture(t, simpleSettings)
		d.setJob(rule + fmt.Sprintf(source, d.table))
		statements := etl.BuildSQL(d.job)
		_, err := d.runScript(statements.DDL+"\n"+createSource, "", 0)
		d.requireNoError(err)
		for last, day := range days {
			_, err := d.runScript(statements.LoadScript, day, last)
			d.requireNoError(err)
		}
		assertRows(t, "the view", d.runSQL(query), expected...)
	})
}

func TestBaseFormatTableGainsFieldSettings(t *testing.T) {
	const integerField = "keys: [id], fields: {n: {action: update, type: integer}, "
	w := newStorePair(t, integerField+"a: insert}")
	w.loadLines("2024-01-01", "id,n,a 1,1,x 2,9007199254740993, 3,1,x")
	w.setJob(integerField + "a: {action: insert, ignore_null: true}, o: {action: insert, optional: true}, f: fixed}")
	w.loadLines("2024-01-02", "id,n,a,o,f 1,1,,o,k 2,1,y,,")

	d := w.sparkFixture
	for settings, expected := range map[string]string{
		integerField + "a: fixed}":                                  "the action fixed cannot be given",
		integerField + "a: insert, old: {action: previous, of: a}}": "the action previous cannot be given",
		"keys: [id], fields: {n: {action: update, type: decimal}}":  "more than 15 digits",
	} {
		d.setJob(settings)
		d.assertRefused(d.newRequest("2024-01-03", "id,n,a 1,1,x"), expected)
	}
	w.undoLoad()
}

func TestScopedDatedRowsAreRefused(t *testing.T) {
	const settings = "{database: 'hive://127.0.0.1/s', table: dim, keys: [id], fields: {a: insert}, missing_keys: close, close_within: [a], effective_date: at}"
	_, err := job.Parse([]byte(settings), "job.yaml")
	(&fixture{t: t}).assertError(err, "close_within is not available for dated rows")
}
