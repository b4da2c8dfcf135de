package etl_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/value"
)

// openFormat1 returns a copy of the database that testdata/format1/create.sh wrote, with the job of one table.
func openFormat1(t *testing.T, table string) *fixture {
	w := &fixture{t: t, dir: t.TempDir()}
	w.requireNoError(os.CopyFS(w.dir, os.DirFS("testdata/format1")))
	var err error
	w.job, err = job.Read(w.dir + "/" + table + ".yaml")
	w.requireNoError(err)
	w.job.Database, w.job.Source.Path = "warehouse.sqlite", "rows.csv"
	return w
}

func (w *fixture) readFile(name string) []byte {
	data, err := os.ReadFile(w.job.ResolvePath(name))
	w.requireNoError(err)
	return data
}

func TestFormat1IsReadWithoutMigration(t *testing.T) {
	w := openFormat1(t, "stores")
	before := w.readFile(w.job.Database)
	versions, err := w.openDimension().ReadHistory(t.Context(), []value.Value{value.Str("1")})
	w.requireNoError(err)
	var origins []string
	for _, version := range versions {
		origins = append(origins, fmt.Sprint(version.FirstObservationTime, " load ", version.LoadID))
	}
	w.assertContains(strings.Join(origins, ", "), "2024-01-01 load 1, 2024-01-08 load 3, 2024-01-15 load 4")
	if report := w.runRequest(etl.Preview, w.newRequest("2024-01-22", "id,city,staff,phone,bank 1,Rome,12,111,North")); report.VersionedCount != 1 {
		t.Errorf("the preview has the counts %+v, expected 1 versioned", report.Counts)
	}
	_ = w.assertRefused(w.newRequest("2024-01-22", "id,city,staff,phone,bank"), "would close 3 of 3")
	if !bytes.Equal(before, w.readFile(w.job.Database)) {
		t.Error("a read, a preview or a refused load changed the database file")
	}
}

func TestFormat1MigratesAndUndoesEveryLoad(t *testing.T) {
	for _, test := range []struct {
		table, loadTime, lines, query string
		loadCount                     int
		expected                      []string
	}{
		{
			"stores", "2024-01-04", "id,city,staff,phone,bank 1,Rome,9,111,North 2,Oslo,21,222,South 3,Riga,30,333,East",
			"SELECT city, staff, valid_to FROM stores WHERE id = '1' ORDER BY version", 4,
			[]string{"Lima|10|2024-01-04", "Rome|9|2024-01-08", "Lyon|10|2024-01-15", "Lima|12|9999-12-31"},
		},
		{
			"users", "2024-01-07", "id,plan,visits,modified,op 1,trial,2,2024-01-07,U 3,free,1,2024-01-02,U",
			"SELECT id, plan, visits, valid_from FROM users WHERE id <> '2' ORDER BY id, version", 3,
			[]string{"1|free|1|2024-01-01", "1|paid|2|2024-01-05", "1|trial|2|2024-01-07", "1|paid|3|2024-01-08", "3|free|1|2024-01-02", "3|free|1|2024-01-07"},
		},
	} {
		t.Run(test.table, func(t *testing.T) {
			w := openFormat1(t, test.table)
			w.loadLines(test.loadTime, test.lines)
			w.assertRows("SELECT format FROM _dimly_format", fmt.Sprint(journal.FormatVersion))
			w.assertRows(test.query, test.expected...)
			for load := test.loadCount; load > 0; load-- {
				w.undoLoad()
				rows := strings.TrimSpace(string(w.readFile(fmt.Sprintf("%s_%d.rows", test.table, load))))
				w.assertRows("SELECT * FROM "+test.table+" ORDER BY sk", strings.Split(rows, "\n")...)
			}
		})
	}
}

func TestFormat1IsRebuiltAndRetracted(t *testing.T) {
	const query = "SELECT city, staff, valid_to FROM stores WHERE id = '1' ORDER BY version"
	w := openFormat1(t, "stores")
	before := w.runSQL("SELECT * FROM stores ORDER BY sk")
	w.job.Fields[w.job.FindFieldIndex("city")].Action = job.Update
	_, err := etl.Rewrite(t.Context(), etl.RewriteRequest{Job: w.job})
	w.requireNoError(err)
	w.assertRows(query, "Lima|12|9999-12-31")
	w.undoLoad()
	_, err = etl.Rewrite(t.Context(), etl.RewriteRequest{Job: w.job, RetractedLoadID: 3})
	w.requireNoError(err)
	w.assertRows(query, "Lima|12|9999-12-31")
	w.undoLoad()
	w.assertRows("SELECT * FROM stores ORDER BY sk", before...)
}
