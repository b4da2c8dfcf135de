package etl_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/value"
)

// generateShuffledRows returns keyCount rows in an order that depends on day. Use far more keys than a load looks up ahead of
// the rule. From one day to the next, each field changes in a tenth of the rows.
func generateShuffledRows(day, keyCount int) string {
	text := []byte("id,a,b,c\n")
	for _, id := range rand.New(rand.NewPCG(uint64(day), 0)).Perm(keyCount) {
		text = fmt.Appendf(text, "%d,a%d,b%d,c%d\n", id, (id+day)/10, (id/10+day)/10, (id/100+day)/10)
	}
	return string(text)
}

// A load with KeepsAllRows processes one key at a time, and skips none.
func TestLargeLoadMatchesSequentialLoad(t *testing.T) {
	settings := threeActionSettings + ", missing_keys: close"
	pipelined, sequential := newFixture(t, settings), newFixture(t, settings)
	for _, file := range []struct{ day, keyCount int }{{1, 3000}, {3, 3300}, {2, 3100}, {4, 3000}} {
		at, rows := fmt.Sprint("2024-01-0", file.day), generateShuffledRows(file.day, file.keyCount)
		sequentialRequest := sequential.newRequest(at, rows)
		sequentialRequest.KeepsAllRows = true
		if actual, expected := pipelined.loadLines(at, rows).Counts, sequential.runRequest(etl.Load, sequentialRequest).Counts; actual != expected {
			t.Fatalf("day %d: actual %+v, expected %+v", file.day, actual, expected)
		}
		pipelined.assertRows("SELECT * FROM dim", sequential.runSQL("SELECT * FROM dim")...)
	}
	for range 3 {
		pipelined.undoLoad()
		sequential.undoLoad()
		pipelined.assertRows("SELECT * FROM dim", sequential.runSQL("SELECT * FROM dim")...)
	}
}

func TestLargeLoadRollsBackOnErrorAtAnyLine(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", generateShuffledRows(1, 3000))
	w.runSQL("CREATE UNIQUE INDEX mine ON dim (a) WHERE a = 'taken'")
	w.loadLines("2024-01-02", "id,a,b,c first,taken,b,c")
	before, lines := w.runSQL("SELECT * FROM dim"), strings.SplitAfter(generateShuffledRows(2, 3000), "\n")
	for _, index := range []int{1, 1500, 3001} {
		insertLine := func(line string) etl.Request {
			return w.newRequest("2024-01-03", strings.Join(slices.Insert(slices.Clone(lines), index, line), ""))
		}
		_ = w.assertRefused(insertLine("second,taken,b,c\n"), "the table refused a row")
		_ = w.assertRefused(insertLine("0,other,b0,c0\n"), "1 key has rows with different values") // its other row is unchanged
		_ = w.assertRefused(insertLine("8,other,b0,c0\n"), "1 key has rows with different values") // its other row is changed
		w.assertRows("SELECT * FROM dim", before...)
	}
}

func TestDuplicatesOfUnchangedRowsAreListedInFileOrder(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,a,b,c 2,a,b,c")
	report := w.loadLines("2024-01-02", "id,a,b,c 1,a,b,c 3,a,b,c 3,a,b,c 1,a,b,c 3,a,b,c 2,a,b,c")
	duplicates, err := report.ReadRows(etl.Duplicate, 0, 10)
	w.requireNoError(err)
	var lines []int
	for _, row := range duplicates {
		lines = append(lines, row.Line)
	}
	if expected := (etl.Counts{ReadCount: 6, NewCount: 1, UnchangedCount: 2, DuplicateCount: 3}); report.Counts != expected || !slices.Equal(lines, []int{4, 5, 6}) {
		t.Fatalf("actual %+v, with repeats at lines %v", report.Counts, lines)
	}
}

func TestDroppedDuplicateOfUnchangedRowHasKey(t *testing.T) {
	w := newFixture(t, threeActionSettings)
	w.loadLines("2024-01-01", "id,a,b,c 1,a,b,c 2,a,b,c")
	request := w.newRequest("2024-01-02", "id,a,b,c 1,a,b,c 2,a,b,c 2,a,b,c")
	request.KeepsDroppedRows = true
	duplicates, err := w.runRequest(etl.Load, request).ReadRows(etl.Duplicate, 0, 10)
	if err != nil || len(duplicates) != 1 || !slices.Equal(duplicates[0].Key, []value.Value{value.Str("2")}) {
		t.Fatalf("actual %+v, %v", duplicates, err)
	}
}
