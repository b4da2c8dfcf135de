package etl_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/sample/seeded"
)

// newFactFixture returns a fixture whose job is a fact job, linked to a dimension whose key 1 gets a second version on 2024-03-01.
// The other result is the dimension's fixture.
func newFactFixture(t testingT, settings string) (facts, stores *fixture) {
	stores = newFixture(t, "keys: [id], fields: {bank: insert}")
	stores.loadLines("2024-01-01", "id,bank 1,North 2,West")
	stores.loadLines("2024-03-01", "id,bank 1,South")
	j, err := job.Read(stores.writeFile("facts.yaml", "{kind: fact, table: f, source: rows.csv, event_date: day, "+
		"dimensions: {sk: {job: job.yaml, match: {store: id}}, date_key: {calendar: days}}, "+settings+"}"))
	stores.requireNoError(err)
	return &fixture{t: t, dir: stores.dir, job: j}, stores
}

// listFacts returns the table's rows as CSV lines, sorted.
func (w *fixture) listFacts() []string {
	facts, err := etl.OpenFacts(w.job)
	w.requireNoError(err)
	var lines []string
	w.requireNoError(facts.ScanRows(context.Background(), etl.FactQuery{}, func(row etl.Row) error {
		lines = append(lines, fmt.Sprintf("%s,%s,%s", row.Cells[0], row.Cells[1], row.Cells[2]))
		return nil
	}))
	_, err = facts.ScanViolations(context.Background(), func(v etl.Violation) error { return errors.New(v.Description) })
	w.requireNoError(err)
	slices.Sort(lines)
	return lines
}

type factFile struct {
	loadTime string
	lines    []string // each starts with a key of one digit
}

// foldFactFiles is the reference model: by load time, the last row of each key or, without keys, the last file's rows.
func foldFactFiles(files []factFile, isKeyed bool) []string {
	rows := map[string][]string{}
	for _, file := range slices.SortedStableFunc(slices.Values(files), func(a, b factFile) int { return strings.Compare(a.loadTime, b.loadTime) }) {
		if !isKeyed {
			rows[file.loadTime] = file.lines
			continue
		}
		for _, line := range file.lines {
			rows[line[:1]] = []string{line}
		}
	}
	return slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(rows))...)))
}

func drawFactFile(t *rapid.T, isKeyed bool) factFile {
	file := factFile{loadTime: fmt.Sprint("2024-06-0", rapid.IntRange(1, 4).Draw(t, "day"))}
	for i := range 4 {
		if id := i; i == 0 || rapid.Bool().Draw(t, "isPresent") {
			if !isKeyed {
				id = 0
			}
			store := rapid.SampledFrom([]string{"1", "2", "9", ""}).Draw(t, "store")
			file.lines = append(file.lines, fmt.Sprint(id, ",", store, ",", rapid.SampledFrom([]string{"2024-02-29", "2024-03-01"}).Draw(t, "date")))
		}
	}
	return file
}

func TestFactTableIsFunctionOfItsLoads(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		isKeyed, settings := rapid.Bool().Draw(t, "isKeyed"), "fields: {id: integer, store: integer, day: date}"
		if isKeyed {
			settings = "keys: [id], fields: {store: text, day: date}"
		}
		w, _ := newFactFixture(t, settings)
		var files []factFile
		for range rapid.IntRange(2, 6).Draw(t, "stepCount") {
			if len(files) > 0 && rapid.IntRange(0, 3).Draw(t, "undo") == 0 {
				w.undoLoad()
				files = files[:len(files)-1]
			} else {
				file := drawFactFile(t, isKeyed)
				request := w.newRequest(file.loadTime, "id,store,day "+strings.Join(file.lines, " "))
				request.AllowsReload = true
				request.Preview = w.runRequest(etl.Preview, request) // the load fails if its counts differ
				w.runRequest(etl.Load, request)
				files = append(files, file)
			}
			if actual, expected := w.listFacts(), foldFactFiles(files, isKeyed); !slices.Equal(actual, expected) {
				t.Fatalf("actual %q, expected %q", actual, expected)
			}
		}
	})
}

func TestFactPreviewListsLinkRowsAndGoesStaleWithItsDimension(t *testing.T) {
	w, stores := newFactFixture(t, "keys: [id], fields: {store: text, day: date}")
	const lines = "id,store,day 1,1,2024-03-01 2,9,2024-03-01 3,1,"
	preview := w.runRequest(etl.Preview, w.newRequest("2024-06-01", lines))
	for status, expected := range map[etl.LinkStatus]string{etl.LinkMatched: "line 2 sk 3", etl.LinkUnmatched: "line 3 sk 0", etl.LinkEmpty: "line 4 sk 0"} {
		rows, err := preview.ReadLinkRows(0, status, 0, 10)
		w.requireNoError(err)
		if len(rows) != 1 || fmt.Sprintf("line %d %s %s", rows[0].Line, rows[0].Fields[2].Name, rows[0].Fields[2].NewValue) != expected {
			t.Errorf("%s: actual %+v, expected %s", status, rows, expected)
		}
	}
	stores.loadLines("2024-04-01", "id,bank 9,East")
	request := w.newRequest("2024-06-01", lines)
	request.Preview = preview
	if _, err := etl.Load(context.Background(), request); !errors.Is(err, etl.ErrStale) {
		t.Errorf("actual %v, expected a stale preview", err)
	}
}

// The second load is large enough to have its indexes built again, and its undo too.
func TestLargeFactLoadsAndPaging(t *testing.T) {
	w, _ := newFactFixture(t, "keys: [{name: id, type: integer}], fields: {store: text, day: date}")
	buildLines := func(first, last, store int) string {
		lines := []string{"id,store,day"}
		for id := first; id <= last; id++ {
			lines = append(lines, fmt.Sprint(id, ",", store, ",2024-03-01"))
		}
		return strings.Join(lines, " ")
	}
	w.loadLines("2024-06-01", buildLines(1, 3000, 1))
	before := w.listFacts()
	if report := w.loadLines("2024-06-02", buildLines(1001, 25_000, 2)); report.NewCount != 22_000 || report.OverwrittenCount != 2000 {
		t.Fatalf("counts %+v", report.Counts)
	}
	facts, err := etl.OpenFacts(w.job)
	w.requireNoError(err)
	paged, err := facts.ListRows(context.Background(), etl.FactQuery{LinkColumn: "sk", TechnicalKey: 2, SortColumn: "id", IsDescending: true})
	w.requireNoError(err)
	rows, err := paged.ReadPage(23_998, 10)
	if err != nil || len(rows) != 2 || rows[1].Key[0].Int() != 1001 {
		t.Fatalf("last page %v, error %v", rows, err)
	}
	w.undoLoad()
	if !slices.Equal(w.listFacts(), before) {
		t.Error("undo did not restore the rows")
	}
	if _, err := paged.ReadPage(0, 1); !errors.Is(err, etl.ErrStale) {
		t.Errorf("actual %v, expected a stale page", err)
	}
}
