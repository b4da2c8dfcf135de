package etl_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	_ "modernc.org/sqlite"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

// testingT is the methods that *testing.T and *rapid.T share.
type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// fixture is a job in a temporary directory, with an independent SQL client for its database.
type fixture struct {
	t   testingT
	dir string
	job *job.Job
}

func newFixture(t testingT, text string) *fixture {
	dir, err := os.MkdirTemp("", "dimly-test-*")
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	w := &fixture{t: t, dir: dir}
	w.setJob(text)
	return w
}

func (w *fixture) requireNoError(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatalf("%v", err)
	}
}

// setJob takes a job's settings, except its table and source.
func (w *fixture) setJob(text string) {
	w.t.Helper()
	var err error
	w.job, err = job.Read(w.writeFile("job.yaml", "{table: dim, source: rows.csv, "+text+"}"))
	w.requireNoError(err)
}

func (w *fixture) writeFile(name, text string) string {
	w.t.Helper()
	path := filepath.Join(w.dir, name)
	w.requireNoError(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// newRequest returns the load of lines, which are separated by spaces if there is no line break.
func (w *fixture) newRequest(at, lines string) etl.Request {
	if !strings.Contains(lines, "\n") {
		lines = strings.ReplaceAll(lines, " ", "\n") + "\n"
	}
	w.writeFile("rows.csv", lines)
	return etl.Request{Job: w.job, LoadTime: at}
}

func (w *fixture) runRequest(run func(context.Context, etl.Request) (*etl.Report, error), r etl.Request) *etl.Report {
	w.t.Helper()
	report, err := run(context.Background(), r)
	w.requireNoError(err)
	w.t.Cleanup(func() { _ = report.Close() })
	return report
}

func (w *fixture) loadLines(at, lines string) *etl.Report {
	w.t.Helper()
	return w.runRequest(etl.Load, w.newRequest(at, lines))
}

// assertRefused requires a load to be refused with a message that contains each of the substrings.
func (w *fixture) assertRefused(r etl.Request, substrings ...string) *fault.Error {
	w.t.Helper()
	_, err := etl.Load(context.Background(), r)
	refusal, ok := errors.AsType[*fault.Error](err)
	if !ok || refusal.Kind == fault.Failure {
		w.t.Fatalf("actual %v, expected a refusal", err)
	}
	w.assertContains(err.Error(), substrings...)
	return refusal
}

func (w *fixture) assertContains(text string, substrings ...string) {
	w.t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			w.t.Fatalf("no %q in:\n%s", substring, text)
		}
	}
}

func (w *fixture) undoLoad() {
	w.t.Helper()
	_, err := etl.Undo(context.Background(), w.job, etl.UndoOptions{})
	w.requireNoError(err)
}

func (w *fixture) openDimension() *etl.Dimension {
	w.t.Helper()
	d, err := etl.Open(w.job)
	w.requireNoError(err)
	return d
}

// runSQL runs a statement, and returns its rows with | between the cells.
func (w *fixture) runSQL(statement string) []string {
	w.t.Helper()
	db, err := sql.Open("sqlite", w.job.ResolvePath(w.job.Database))
	w.requireNoError(err)
	defer db.Close()
	rows, err := db.Query(statement)
	w.requireNoError(err)
	defer rows.Close()
	names, err := rows.Columns()
	w.requireNoError(err)
	var lines []string
	for rows.Next() {
		cells, destinations, texts := make([]sql.NullString, len(names)), make([]any, len(names)), make([]string, len(names))
		for i := range cells {
			destinations[i] = &cells[i]
		}
		w.requireNoError(rows.Scan(destinations...))
		for i := range cells {
			texts[i] = cells[i].String
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	w.requireNoError(rows.Err())
	return lines
}

func (w *fixture) assertRows(query string, expected ...string) {
	w.t.Helper()
	if actual := w.runSQL(query); !slices.Equal(actual, expected) {
		for len(actual) > 0 && len(expected) > 0 && actual[len(actual)-1] == expected[len(expected)-1] {
			actual, expected = actual[:len(actual)-1], expected[:len(expected)-1]
		}
		w.t.Fatalf("%s\ngot, but for a common end:\n%s\nwant:\n%s", query, strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func joinNotes(r *etl.Report) string {
	var texts []string
	for _, note := range r.Notes {
		texts = append(texts, note.Text)
	}
	return strings.Join(texts, "\n")
}
