package tui_test

import (
	"database/sql"
	_ "embed"
	"strings"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/tui/internal/driver"
)

const (
	csvHeader = "Store ID,Name,Bank,Opened,Phone\n"
	week1File = "stores_2025-01-06.csv"
	week2File = "stores_2025-01-13.csv"
	week3File = "stores_2025-01-20.csv"

	storeJobYAML = `# Weekly stores.
table: dim_store
source: stores_2025-01-06.csv
keys: [{name: store_id, type: integer}]
fields:
  name: insert
  bank: insert # finance asked for this
  opened: {action: punch-through, type: integer}
  phone: update
missing_keys: close
`
)

//go:embed testdata/stores.ktr
var pipelineXML string

// setUpFixture creates the working directory. Store 1 changes each week, 2 is corrected, and 3 is removed and then restored.
func setUpFixture(t *testing.T) {
	t.Helper()
	driver.SetUpDirectory(t, map[string]string{
		week1File: csvHeader + "1,Alder Cycles,Guardian,1996,555-0101\n2,Birch Bikes,Reserve,1987,555-0102\n3,Cedar Wheels,Guardian,2001,\n",
		week2File: csvHeader + "1,Alder Cycles,Primary,1996,555-0101\n2,Birch Bikes,Reserve,1988,555-0102\n4,自転車の店,Reserve,2010,555-0104\n",
		week3File: csvHeader + "1,Alder & Sons,Primary,1996,555-0101\n2,Birch Bikes,Reserve,1988,555-0102\n3,Cedar Wheels,Guardian,2001,\n4,自転車の店,Reserve,2010,555-0104\n",

		"sales.csv":  "store_id,sold,amount\n1,2025-01-07,40\n1,2025-01-21,55\n3,2025-01-14,12\n",
		"job.yaml":   storeJobYAML,
		"stores.ktr": pipelineXML,
	})
}

// loadHeadless loads files as the command line does, each at the date in its name.
func loadHeadless(t *testing.T, j *job.Job, files ...string) {
	t.Helper()
	for _, file := range files {
		at, _ := etl.ParseFileNameDate(file)
		report, err := etl.Load(t.Context(), etl.Request{Job: j, Files: []string{file}, LoadTime: at, ClockTime: time.Date(2025, 2, 1, 9, 0, 0, 0, time.UTC)})
		if err != nil {
			t.Fatal(err)
		}
		_ = report.Close()
	}
}

func readJob(t *testing.T, path string) *job.Job {
	t.Helper()
	j, err := job.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// openLoadedJob opens the store job after files have been loaded.
func openLoadedJob(t *testing.T, files ...string) *driver.Driver {
	t.Helper()
	setUpFixture(t)
	loadHeadless(t, readJob(t, "job.yaml"), files...)
	return driver.OpenPath(t, "job.yaml")
}

func openThreeWeeks(t *testing.T) *driver.Driver {
	return openLoadedJob(t, week1File, week2File, week3File)
}

// previewNextFile opens the preview of a file, on top of week 1.
func previewNextFile(t *testing.T, text string) *driver.Driver {
	t.Helper()
	u := openLoadedJob(t, week1File)
	driver.WriteFile(t, "next_2025-01-13.csv", text)
	return u.PressKeys("8 o").SubmitText("next")
}

// queryDatabase runs SQL on a separate connection, and returns the rows with cells separated by |.
func queryDatabase(t *testing.T, database, text string) string {
	t.Helper()
	db, err := sql.Open("sqlite", database)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	rows, err := db.Query(text)
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var lines []string
	for rows.Next() {
		cells, target := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range cells {
			target[i] = &cells[i]
		}
		if err := rows.Scan(target...); err != nil {
			t.Fatal(err)
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = cell.String
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return strings.Join(lines, "\n")
}

func assertEqual(t *testing.T, actual, expected string) {
	t.Helper()
	if actual != expected {
		t.Fatalf("actual:\n%s\nexpected:\n%s", actual, expected)
	}
}

// assertStoredRows checks the rows of a query on the job's database.
func assertStoredRows(t *testing.T, text string, expected ...string) {
	t.Helper()
	assertEqual(t, queryDatabase(t, "warehouse.db", text), strings.Join(expected, "\n"))
}

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}
