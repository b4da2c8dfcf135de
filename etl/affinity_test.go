package etl_test

import (
	"context"
	"testing"

	"dimly/etl"
)

func TestAColumnThatWouldAlterAValueRefusesTheLoad(t *testing.T) {
	for _, c := range []struct{ declaredType, tableOptions, jobType, losslessValue, lossyValue string }{
		{"REAL", "", "integer", "9007199254740992", "9007199254740993"},
		{"DOUBLE PRECISION", "", "decimal", "0.1", "9007199254740993"},
		{"FLOAT", "", "text", "12", "9007199254740993"},
		{"NUMERIC", "", "text", "1.5", "1.50"},
		{"ANY", "", "text", "7", "007"},
		{"ANY", "STRICT", "text", "007", ""},
		{"TEXT", "", "decimal", "0.0000001", ""},
	} {
		for _, column := range []string{"id", "v"} {
			t.Run(c.declaredType+c.tableOptions+"/"+c.jobType+"/"+column, func(t *testing.T) {
				w := newFixture(t, "keys: [{name: id, type: "+c.jobType+"}], fields: {v: {action: insert, type: "+c.jobType+"}}")
				w.runSQL("CREATE TABLE dim (sk INTEGER PRIMARY KEY, version INT, valid_from TEXT, valid_to TEXT, id " + c.declaredType + ", v " + c.declaredType + ")" + c.tableOptions)
				if c.jobType == "text" { // a text value keeps the column from being taken as a number
					w.runSQL("INSERT INTO dim VALUES (1, 1, '1900-01-01', '9999-12-31', 'x', 'x')")
				}
				formatRow := func(cell string) string {
					return map[string]string{"id": "id,v " + cell + ",1", "v": "id,v 1," + cell}[column]
				}
				w.loadLines("2023-01-01", formatRow("2"))
				w.loadLines("2024-01-01", formatRow(c.losslessValue))
				w.runSQL("VACUUM") // so that the next load compares with the row
				if report := w.loadLines("2024-01-02", formatRow(c.losslessValue)); report.UnchangedCount != 1 {
					t.Errorf("the same row again returned %+v", report.Counts)
				}
				if c.lossyValue != "" {
					_ = w.assertRefused(w.newRequest("2024-01-03", formatRow(c.lossyValue)), c.declaredType, c.lossyValue)
				}
				w.assertNoViolations()
				w.undoLoad()
				w.undoLoad()
			})
		}
	}
}

func TestTechnicalKeysMustBeStoredAsIntegers(t *testing.T) {
	for _, declared := range []string{"REAL", "TEXT"} {
		w := newFixture(t, "keys: [id]")
		w.runSQL("CREATE TABLE dim (sk " + declared + ", version, valid_from, valid_to, id)")
		_ = w.assertRefused(w.newRequest("2024-01-01", "id a"), declared, "INTEGER")
	}
}

func TestLargeTechnicalKeysStayExact(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {v: insert}")
	w.runSQL("CREATE TABLE dim (sk BIGINT, version, valid_from, valid_to, id, v); INSERT INTO dim VALUES (9007199254740993, 1, '1900-01-01', '9999-12-31', 'a', 'x')")
	w.loadLines("2024-01-01", "id,v a,y b,x")
	w.loadLines("2024-01-02", "id,v a,y b,x")
	w.assertRows("SELECT sk FROM dim ORDER BY sk", "9007199254740993", "9007199254740994", "9007199254740995")
	w.assertNoViolations()
}

func TestEpochColumnRefusesAFinerTime(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {seen: {action: insert, type: timestamp}}")
	w.runSQL("CREATE TABLE dim (sk INTEGER, version, valid_from, valid_to, id, seen INT); INSERT INTO dim VALUES (1, 1, 0, 2147483647, 'a', 1700000000)")
	w.loadLines("2024-01-01", "id,seen a,2024-01-01T10:00:01")
	_ = w.assertRefused(w.newRequest("2024-01-02", "id,seen a,2024-01-01T10:00:01.5"), "10:00:01.5")
}

func (w *fixture) assertNoViolations() {
	w.t.Helper()
	_, _, err := w.openDimension().ScanViolations(context.Background(), func(p etl.Violation) error {
		w.t.Fatalf("check found %+v", p)
		return nil
	})
	w.requireNoError(err)
}
