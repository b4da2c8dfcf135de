package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dimly/etl/dimension"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/report"
	"dimly/etl/store"
)

// fixture is one dimension, with a table of its own, in the store under test.
type fixture struct {
	*testing.T
	store   store.Store
	address string
	job     *job.Job
}

// requireNoError fails the test if err is not nil.
func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// assertEqual compares the default formats of values, joined by spaces, with expected.
func (f *fixture) assertEqual(expected string, values ...any) {
	f.Helper()
	if actual := strings.TrimSpace(fmt.Sprintln(values...)); actual != expected {
		f.Errorf("\nexpected %s\nactual   %s", expected, actual)
	}
}

func (f *fixture) assertError(err error, substring string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), substring) {
		f.Errorf("expected an error that contains %q, actual %v", substring, err)
	}
}

// setJob replaces the job's settings, but keeps its table.
func (f *fixture) setJob(settings string) {
	table := "dim_" + strings.ToLower(rand.Text()[:8])
	if f.job != nil {
		table = f.job.Table
	}
	j, err := job.Parse(fmt.Appendf(nil, "{database: %q, table: %s, source: rows.csv, keys: [id], %s}", f.address, table, settings), "job.yaml")
	f.requireNoError(err)
	f.job = j
}

// newRequest returns the load of a CSV file, whose lines are separated by spaces in lines.
func (f *fixture) newRequest(at, lines string) load.Request {
	path := filepath.Join(f.TempDir(), "rows.csv")
	f.requireNoError(os.WriteFile(path, []byte(strings.ReplaceAll(lines, " ", "\n")+"\n"), 0o600))
	return load.Request{Job: f.job, Files: []string{path}, LoadTime: at}
}

func (f *fixture) runLoad(r load.Request, expected report.Counts) *load.Report {
	f.Helper()
	result, err := load.Run(f.Context(), f.store, r)
	f.requireNoError(err)
	f.Cleanup(func() { _ = result.Close() })
	f.assertEqual(fmt.Sprint(expected), result.Counts)
	return result
}

// loadLines runs a load whose counts do not matter.
func (f *fixture) loadLines(at, lines string) {
	f.Helper()
	result, err := load.Run(f.Context(), f.store, f.newRequest(at, lines))
	f.requireNoError(err)
	f.requireNoError(result.Close())
}

// assertNote requires a note of r that mentions topic to contain substring.
func (f *fixture) assertNote(r *load.Report, topic, substring string) {
	f.Helper()
	if !slices.ContainsFunc(r.Notes, func(n load.Note) bool { return strings.Contains(n.Text, topic) && strings.Contains(n.Text, substring) }) {
		f.Errorf("expected a note with %q and %q, actual %v", topic, substring, r.Notes)
	}
}

func (f *fixture) assertLoadRefused(r load.Request, substring string) {
	f.Helper()
	_, err := load.Run(f.Context(), f.store, r)
	f.assertError(err, substring)
}

func (f *fixture) openDimension() *dimension.Dimension {
	d, err := dimension.Open(f.store, f.job)
	f.requireNoError(err)
	return d
}

// assertRows compares the rows of q with expected, and returns their technical keys.
func (f *fixture) assertRows(d *dimension.Dimension, q dimension.Query, expected ...string) (sks []int64) {
	f.Helper()
	var rows []report.Row
	_, err := d.ScanRows(f.Context(), q, func(row report.Row) error {
		rows, sks = append(rows, row), append(sks, row.SK)
		return nil
	})
	f.requireNoError(err)
	f.assertEqual(strings.TrimSpace(strings.Join(expected, ", ")), formatRows(rows))
	return sks
}

// formatRows omits the technical keys, since each store issues a load's keys in its own order.
func formatRows(rows []report.Row) string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = strings.Trim(fmt.Sprint(row.Cells[1:]), "[]")
	}
	return strings.Join(texts, ", ")
}

// rollbackStore is a store whose transactions fail instead of committing.
type rollbackStore struct{ store.Store }

type rollbackTx struct{ store.Tx }

// Begin implements store.Store.
func (s rollbackStore) Begin(ctx context.Context, j *job.Job, mode store.Mode, onWait func()) (store.Tx, error) {
	tx, err := s.Store.Begin(ctx, j, mode, onWait)
	return rollbackTx{tx}, err
}

// Commit implements store.Tx.
func (rollbackTx) Commit(context.Context) error { return errors.New("not committed") }
