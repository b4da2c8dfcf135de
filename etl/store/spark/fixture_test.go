package spark_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/beltran/gohive"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
)

// fixture is a job on one store, with its own directory and table.
type fixture struct {
	t        *testing.T
	dir      string
	database string
	table    string
	job      *job.Job
}

// newFixture names the table with "url", a word for which Spark would redact a property.
func newFixture(t *testing.T, database, settings string) *fixture {
	d := &fixture{t: t, dir: t.TempDir(), database: database, table: "dim_url_" + strings.ToLower(rand.Text()[:8])}
	d.setJob(settings)
	return d
}

// requireSparkAddress returns the address of the test server, or skips the test if there is none.
func requireSparkAddress(t *testing.T) string {
	address := os.Getenv("DIMLY_TEST_SPARK")
	if address == "" {
		t.Skip("skipped, since it needs Spark: run scripts/spark go test ./etl/store/spark")
	}
	return address
}

// newSparkFixture returns a dimension on the test server, and makes the test parallel.
func newSparkFixture(t *testing.T, settings string) *fixture {
	address := requireSparkAddress(t)
	t.Parallel()
	return newFixture(t, address, settings)
}

func (d *fixture) requireNoError(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *fixture) writeFile(name, text string) string {
	path := filepath.Join(d.dir, name)
	d.requireNoError(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (d *fixture) setJob(settings string) {
	d.t.Helper()
	if !strings.Contains(settings, "source:") {
		settings += ", source: rows.csv"
	}
	var err error
	d.job, err = job.Read(d.writeFile("job.yaml", fmt.Sprintf("{database: %q, table: %s, %s}", d.database, d.table, settings)))
	d.requireNoError(err)
}

// newRequest returns the load of lines, which are separated by spaces if there is no line break.
func (d *fixture) newRequest(at, lines string) etl.Request {
	if !strings.Contains(lines, "\n") {
		lines = strings.ReplaceAll(lines, " ", "\n") + "\n"
	}
	d.writeFile("rows.csv", lines)
	return etl.Request{Job: d.job, LoadTime: at}
}

func (d *fixture) runRequest(r etl.Request) *etl.Report {
	d.t.Helper()
	report, err := etl.Load(d.t.Context(), r)
	d.requireNoError(err)
	d.t.Cleanup(func() { _ = report.Close() })
	return report
}

func (d *fixture) loadLines(at, lines string) *etl.Report {
	d.t.Helper()
	return d.runRequest(d.newRequest(at, lines))
}

// assertRefused requires a load to fail with a message that contains each of the substrings.
func (d *fixture) assertRefused(r etl.Request, substrings ...string) {
	d.t.Helper()
	_, err := etl.Load(d.t.Context(), r)
	d.assertError(err, substrings...)
}

func (d *fixture) assertError(err error, substrings ...string) {
	d.t.Helper()
	for _, substring := range substrings {
		if err == nil || !strings.Contains(err.Error(), substring) {
			d.t.Fatalf("actual %v, expected an error with %q", err, substring)
		}
	}
}

func (d *fixture) undoLoad() (etl.UndoResult, error) {
	return etl.Undo(d.t.Context(), d.job, etl.UndoOptions{})
}

func (d *fixture) openDimension() *etl.Dimension {
	d.t.Helper()
	opened, err := etl.Open(d.job)
	d.requireNoError(err)
	return opened
}

// readRows returns the rows of a query as text, and their technical keys.
func (d *fixture) readRows(q etl.Query) (rows []string, keys []int64) {
	d.t.Helper()
	_, err := d.openDimension().ScanRows(d.t.Context(), q, func(row etl.Row) error {
		rows, keys = append(rows, formatCells(row.Cells[1:])), append(keys, row.SK)
		return nil
	})
	d.requireNoError(err)
	return rows, keys
}

func formatCells(cells []value.Value) string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cell.String()
	}
	return strings.Join(texts, "|")
}

// runSQL runs statements in a separate session, with DIM replaced by the dimension's name. It returns the last one's rows.
func (d *fixture) runSQL(statements ...string) []string {
	d.t.Helper()
	rows, err := d.trySQL(statements...)
	d.requireNoError(err)
	return rows
}

func (d *fixture) trySQL(statements ...string) (rows []string, err error) {
	j := job.Job{Database: os.Getenv("DIMLY_TEST_SPARK")}
	server, _ := j.ParseSparkAddress()
	config := gohive.NewConnectConfiguration()
	config.Username, config.PollIntervalInMillis = "test", 10
	session, err := gohive.Connect(server.Host, server.Port, "NONE", config)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	ctx, cursor := context.Background(), session.Cursor()
	for _, statement := range statements {
		cursor.Exec(ctx, strings.ReplaceAll(statement, "DIM", d.table))
		if cursor.Err != nil {
			return nil, errors.New(strings.SplitN(cursor.Err.Error(), "\tat ", 2)[0])
		}
	}
	if verb := strings.Fields(statements[len(statements)-1])[0]; verb != "SELECT" && verb != "SHOW" {
		return nil, nil
	}
	for cursor.HasMore(ctx) && cursor.Err == nil {
		cells := make([]any, len(cursor.Description()))
		cursor.FetchOne(ctx, cells...)
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = fmt.Sprint(cell)
		}
		rows = append(rows, strings.Join(texts, "|"))
	}
	return rows, cursor.Err
}

// runScript runs a scheduler's script with its variables set, and returns the last statement's rows.
func (d *fixture) runScript(script, at string, last int) ([]string, error) {
	set := []string{"SET hivevar:at=" + at, fmt.Sprint("SET hivevar:last=", last), fmt.Sprint("SET hivevar:next=", last+1)}
	return d.trySQL(append(set, strings.Split(strings.TrimSuffix(script, ";"), ";\n")...)...)
}

// listTables returns the suffixes of the table and view names that start with the dimension's.
func (d *fixture) listTables() (names []string) {
	d.t.Helper()
	for _, row := range d.runSQL("SHOW TABLES LIKE 'DIM_*'") {
		names = append(names, strings.TrimPrefix(strings.Split(row, "|")[1], d.table))
	}
	return names
}

func assertRows(t *testing.T, label string, actual []string, expected ...string) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Errorf("%s: %s", label, describeDifference(actual, expected))
	}
}

func describeDifference(actual, expected []string) string {
	subtract := func(rows, others []string) string {
		return strings.Join(slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return slices.Contains(others, row) }), "\n")
	}
	return fmt.Sprintf("actual %d rows, expected %d\nunexpected:\n%s\nmissing:\n%s", len(actual), len(expected), subtract(actual, expected), subtract(expected, actual))
}

// storePair runs one job on both stores, and requires them to agree after every step.
type storePair struct {
	t                           *testing.T
	sqliteFixture, sparkFixture *fixture
	clockTime                   time.Time
	sparkSKs                    map[int64]int64 // Spark's technical keys by SQLite's
	issuedSKs                   map[int64]bool  // on Spark
}

func newStorePair(t *testing.T, settings string) *storePair {
	return &storePair{
		t: t, sparkFixture: newSparkFixture(t, settings), sqliteFixture: newFixture(t, "warehouse.db", settings),
		clockTime: time.Date(2025, 1, 1, 9, 0, 0, 0, time.UTC), sparkSKs: map[int64]int64{}, issuedSKs: map[int64]bool{},
	}
}

func (w *storePair) setJob(settings string) {
	w.sqliteFixture.setJob(settings)
	w.sparkFixture.setJob(settings)
}

func (w *storePair) newRequest(d *fixture, at, lines string) etl.Request {
	r := d.newRequest(at, lines)
	r.ClockTime, r.IsForced, r.KeepsAllRows = w.clockTime, true, true
	return r
}

func (w *storePair) loadLines(at, lines string) {
	w.t.Helper()
	w.clockTime = w.clockTime.Add(time.Hour)
	expected, actual := w.sqliteFixture.runRequest(w.newRequest(w.sqliteFixture, at, lines)), w.sparkFixture.runRequest(w.newRequest(w.sparkFixture, at, lines))
	w.compareTables()
	if actualRows, expectedRows := w.formatOutcomes(actual), w.formatOutcomes(expected); !slices.Equal(actualRows, expectedRows) {
		w.t.Errorf("the report at %s: %s", at, describeDifference(actualRows, expectedRows))
	}
	if actual.Counts != expected.Counts {
		w.t.Errorf("actual %+v, expected %+v", actual.Counts, expected.Counts)
	}
}

func (w *storePair) formatOutcomes(r *etl.Report) (rows []string) {
	for _, o := range []etl.Outcome{etl.New, etl.Versioned, etl.Overwritten, etl.Unchanged, etl.Deleted, etl.Closed, etl.Rejected, etl.Duplicate, etl.Filtered} {
		changes, err := r.ReadRows(o, 0, r.GetCount(o))
		w.sparkFixture.requireNoError(err)
		for _, c := range changes {
			row := fmt.Sprint(formatCells(c.Key), " line ", c.Line, " ", o)
			for _, f := range c.Fields {
				if o == etl.New || o == etl.Versioned {
					row += " " + f.NewValue.String()
				}
			}
			rows = append(rows, row)
		}
	}
	slices.Sort(rows)
	return rows
}

// compareTables requires the same rows, under technical keys that are as stable on Spark as they are in SQLite.
func (w *storePair) compareTables() {
	w.t.Helper()
	expected, expectedSKs := w.sqliteFixture.readRows(etl.Query{IncludesAllVersions: true})
	actual, actualSKs := w.sparkFixture.readRows(etl.Query{IncludesAllVersions: true})
	assertRows(w.t, "the table", actual, expected...)
	for i, sk := range actualSKs {
		i = slices.Index(expected, actual[i])
		if i < 0 {
			continue
		}
		if known, ok := w.sparkSKs[expectedSKs[i]]; ok && known != sk || !ok && w.issuedSKs[sk] {
			w.t.Errorf("%s has the technical key %d, which is not its own", expected[i], sk)
		}
		w.sparkSKs[expectedSKs[i]], w.issuedSKs[sk] = sk, true
	}
}

func (w *storePair) undoLoad() {
	w.t.Helper()
	expected, err := w.sqliteFixture.undoLoad()
	w.sqliteFixture.requireNoError(err)
	actual, err := w.sparkFixture.undoLoad()
	w.sparkFixture.requireNoError(err)
	w.compareTables()
	if !reflect.DeepEqual(actual.LoadEntry, expected.LoadEntry) {
		w.t.Fatalf("undid %+v, expected %+v", actual, expected)
	}
}

// assertRefused requires both stores to refuse an unforced load with the given substrings.
func (w *storePair) assertRefused(at, lines string, substrings ...string) {
	w.t.Helper()
	for _, d := range []*fixture{w.sqliteFixture, w.sparkFixture} {
		d.assertRefused(d.newRequest(at, lines), substrings...)
	}
}

// compareDifferences requires the same diff of two times on both stores.
func (w *storePair) compareDifferences(startTime, endTime string) {
	w.t.Helper()
	readDifferences := func(d *fixture) (lines []string) {
		d.requireNoError(d.openDimension().ScanDifferences(w.t.Context(), startTime, endTime, func(difference etl.Difference) error {
			lines = append(lines, fmt.Sprintf("%+v", difference))
			return nil
		}))
		return lines
	}
	expected := readDifferences(w.sqliteFixture)
	if len(expected) == 0 {
		w.t.Errorf("expected differences between %s and %s", startTime, endTime)
	}
	assertRows(w.t, "the diff", readDifferences(w.sparkFixture), expected...)
}

// compareReads requires read to return the same non-zero result on both stores.
func compareReads[T any](w *storePair, read func(*etl.Dimension) (T, error)) {
	w.t.Helper()
	expected, err := read(w.sqliteFixture.openDimension())
	w.sqliteFixture.requireNoError(err)
	actual, err := read(w.sparkFixture.openDimension())
	w.sparkFixture.requireNoError(err)
	if !reflect.DeepEqual(actual, expected) || reflect.ValueOf(expected).IsZero() {
		w.t.Fatalf("actual  %+v\nwant %+v", actual, expected)
	}
}
