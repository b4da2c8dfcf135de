package etl_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/value"
)

type lookupRecorder []string

func (*lookupRecorder) ReceiveHeader([]string) error { return nil }

func (r *lookupRecorder) ReceiveRow(cells []string, results []value.Value) error {
	*r = append(*r, strings.Join(cells, "|")+"|"+results[0].String()+"|"+results[1].String())
	return nil
}

// A few facts are looked up in the table, and many in memory. Both must give what a plain join gives.
func TestLookupAgreesWithAJoin(t *testing.T) {
	w := newFixture(t, threeActionSettings+", missing_keys: close, first_version_from: effective-date")
	for _, day := range []int{2, 8, 4, 6} {
		w.loadLines(fmt.Sprint("2024-01-0", day), generateRows(300-day%3*10, func(key int) string { return fmt.Sprint(day * key % 3) }))
	}
	for _, count := range []int{20, 3000} {
		var facts, rows []string
		for i := range count {
			key, day := 310-i%311, 1+i%9
			facts, rows = append(facts, fmt.Sprintf("k%d,2024-01-0%d", key, day)), append(rows, fmt.Sprintf("(%d, 'k%d', '2024-01-0%d')", i, key, day))
		}
		var actual lookupRecorder
		request := etl.LookupRequest{File: w.writeFile("facts.csv", "id,day\n"+strings.Join(facts, "\n")), DateColumn: "day", AddedColumns: []string{"a"}}
		_, err := w.openDimension().LookUpFacts(t.Context(), request, &actual)
		w.requireNoError(err)
		expected := w.runSQL("WITH f(n, id, day) AS (VALUES " + strings.Join(rows, ",") + `) SELECT f.id, day, ifnull(sk, 0), a FROM f
			LEFT JOIN dim d ON d.id = f.id AND valid_from <= day AND day < valid_to ORDER BY n`)
		if !slices.Equal(actual, expected) {
			t.Errorf("%d facts: actual %v, expected %v", count, actual, expected)
		}
	}
}
