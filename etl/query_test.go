package etl_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

// newQueryDimension returns a dimension of two keys in the working directory, one of which has two versions.
func newQueryDimension(t *testing.T) *etl.Dimension {
	t.Helper()
	t.Chdir(t.TempDir())
	j, err := job.Parse([]byte("table: 'dim:at'\nsource: '-'\nkeys: [id]\nfields: {name: insert}\n"), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for at, rows := range map[string]string{"2024-01-01": "a,Alder\nb,Birch\n", "2024-02-01": "a,Ash\n"} {
		report, err := etl.Load(t.Context(), etl.Request{Job: j, Files: []string{"-"}, Stdin: strings.NewReader("id,name\n" + rows), LoadTime: at})
		if err != nil {
			t.Fatal(err)
		}
		_ = report.Close()
	}
	d, err := etl.Open(j)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// runSelect returns a query's columns, and its rows from offset on.
func runSelect(t *testing.T, d *etl.Dimension, sql string, offset int) (string, error) {
	t.Helper()
	var result etl.ResultSet
	defer result.Close()
	err := d.RunQuery(t.Context(), sql, &result)
	rows, pageErr := result.ReadPage(offset, 10)
	return fmt.Sprint(result.Columns(), rows), errors.Join(err, pageErr)
}

func TestSelectReturnsRows(t *testing.T) {
	d := newQueryDimension(t)
	for sql, expected := range map[string]string{
		"-- names\nSELECT name, name FROM \"dim:at\" WHERE id = 'a' ORDER BY version; -- done": "[name name] [[Alder Alder] [Ash Ash]]",
		"VALUES (1.5, 'é;')":                                        "[column1 column2] [[1.5 é;]]",
		"SELECT 1 AS one WHERE 0":                                   "[one] []",
		"SELECT value FROM json_each('[7]')":                        "[value] [[7]]",
		"SELECT name FROM pragma_table_info('dim:at') WHERE pk = 1": "[name] [[sk]]",
	} {
		if actual, err := runSelect(t, d, sql, 0); actual != expected || err != nil {
			t.Errorf("%s returned %s, %v", sql, actual, err)
		}
	}
}

func TestSelectRefusesAllButOneQuery(t *testing.T) {
	d := newQueryDimension(t)
	before, _ := os.ReadFile("warehouse.db")
	for _, sql := range []string{
		`DELETE FROM "dim:at" RETURNING sk`, `WITH x AS (SELECT 1) UPDATE "dim:at" SET name = 'x'`, `DROP TABLE "dim:at"`,
		`SELECT 1; DELETE FROM "dim:at"`, "SELECT 1; SELECT 2", "CREATE TEMP TABLE x (y)", "COMMIT", "ANALYZE", "REINDEX",
		"ATTACH 'other.db' AS other", "VACUUM", "VACUUM INTO 'copy.db'", "PRAGMA user_version = 7", "PRAGMA journal_mode = DELETE",
		"PRAGMA hard_heap_limit = 1", "SELECT * FROM pragma_optimize", "SELECT :at", "SELECT zeroblob(900000000)", "-- nothing", "SELEC 1",
	} {
		if actual, err := runSelect(t, d, sql, 0); err == nil || fault.GetKind(err) != fault.Usage {
			t.Errorf("%s returned %s, %v", sql, actual, err)
		}
	}
	after, _ := os.ReadFile("warehouse.db")
	if files, _ := os.ReadDir("."); !bytes.Equal(before, after) || len(files) != 1 {
		t.Errorf("the directory changed: %v", files)
	}
}

func TestEveryExampleRuns(t *testing.T) {
	d := newQueryDimension(t)
	examples, err := d.ListExamples(t.Context(), "2024-01-15")
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range []string{"Ash", "Alder", "[[a 2] [b 1]]", "[2024-02-01 1]", "dim:at"} {
		if actual, err := runSelect(t, d, examples[i].SQL, 0); !strings.Contains(actual, expected) || err != nil {
			t.Errorf("%s returned %s, %v", examples[i].SQL, actual, err)
		}
	}
}

const infiniteCTE = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "

func TestLargeResultIsPaged(t *testing.T) {
	actual, err := runSelect(t, newQueryDimension(t), infiniteCTE+"SELECT n, printf('%1000d', n) AS pad FROM c LIMIT 20000", 4999)
	if !strings.HasPrefix(actual, "[n pad] [[5000 ") || !strings.HasSuffix(actual, " 5009]]") || err != nil {
		t.Errorf("actual %.40s, %v", actual, err)
	}
}

func TestUnboundedQueryIsCancelled(t *testing.T) {
	d := newQueryDimension(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := d.RunQuery(ctx, infiniteCTE+"SELECT count(*) FROM c", &etl.ResultSet{}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("actual %v", err)
	}
}
