package etl_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// whatIfFixture is a small dimension with one load for each day.
type whatIfFixture struct {
	t   *testing.T
	job *job.Job
}

func newWhatIfFixture(t *testing.T) *whatIfFixture {
	j := job.New()
	j.Dir, j.Table, j.Source.Path, j.CurrentFlag = t.TempDir(), "shops", "shops.csv", "is_current"
	j.Keys = []job.Column{{Name: "id", Type: value.Text}}
	j.Fields = []job.Column{
		{Name: "bank", Type: value.Text, Action: job.Insert},
		{Name: "staff", Type: value.Integer, Action: job.Update},
		{Name: "phone", Type: value.Text, Action: job.PunchThrough},
	}
	return &whatIfFixture{t: t, job: j}
}

func (s *whatIfFixture) requireNoError(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// newRequest writes the file, for a load on a day of January.
func (s *whatIfFixture) newRequest(day int, rows ...string) etl.Request {
	s.requireNoError(os.WriteFile(filepath.Join(s.job.Dir, "shops.csv"), []byte("id,bank,staff,phone\n"+strings.Join(rows, "\n")+"\n"), 0o600))
	return etl.Request{Job: s.job, LoadTime: fmt.Sprintf("2025-01-%02d", day), ClockTime: time.Date(2025, 2, 1, 0, 0, 0, 0, time.UTC), IsForced: true}
}

func (s *whatIfFixture) runLoad(r etl.Request) etl.Counts {
	report, err := etl.Load(s.t.Context(), r)
	s.requireNoError(err)
	defer report.Close()
	return report.Counts
}

func (s *whatIfFixture) readHistory(id string) []etl.Version {
	d, err := etl.Open(s.job)
	if errors.Is(err, etl.ErrNotLoaded) {
		return nil
	}
	s.requireNoError(err)
	versions, err := d.ReadHistory(s.t.Context(), []value.Value{value.Str(id)})
	s.requireNoError(err)
	return versions
}

func overrideSecondRow(text string) etl.RowOverride {
	return etl.RowOverride{Row: source.Row{Line: 3, Cells: strings.Split(text, ",")}}
}

func listCells(versions []etl.Version, firstColumn int) (rows [][]value.Value) {
	for _, v := range versions {
		rows = append(rows, v.Cells[firstColumn:])
	}
	return rows
}

func TestWhatIfMatchesLoadOfEditedFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		s := newWhatIfFixture(t)
		s.job.MissingKeyPolicy = []job.MissingKeyPolicy{job.KeepMissingKeys, job.CloseMissingKeys}[random.IntN(2)]
		s.job.IntervalStyle = []job.IntervalStyle{job.HalfOpenIntervals, job.DailyIntervals}[random.IntN(2)]
		row := func(id string) string {
			return fmt.Sprintf("%s,b%d,%d,p%d", id, random.IntN(2), random.IntN(2), random.IntN(2))
		}
		for range random.IntN(4) {
			s.runLoad(s.newRequest(1+random.IntN(4), row("a"), row("b")))
		}
		id, at := []string{"b", "b", "c"}[random.IntN(3)], 1+random.IntN(5)
		first, edited, before := row("a"), row(id), s.readHistory(id)
		r, override := s.newRequest(at, first, row("b")), overrideSecondRow(edited)
		full, err := etl.RunWhatIf(t.Context(), r, override)
		s.requireNoError(err)
		override.IsIsolated = true
		isolated, err := etl.RunWhatIf(t.Context(), r, override)
		s.requireNoError(err)
		if !reflect.DeepEqual(s.readHistory(id), before) || !reflect.DeepEqual(listCells(full.VersionsBefore, 0), listCells(before, 0)) {
			t.Fatalf("before: the table had %v, has %v, and the preview reports %v", before, s.readHistory(id), full.VersionsBefore)
		}
		counts, after := s.runLoad(s.newRequest(at, first, edited)), s.readHistory(id)
		if full.Counts != counts || !reflect.DeepEqual(listCells(full.VersionsAfter, 0), listCells(after, 0)) {
			t.Fatalf("predicted %+v %v\ngot %+v %v", full.Counts, listCells(full.VersionsAfter, 0), counts, listCells(after, 0))
		}
		// An isolated row's technical key differs, since the preceding rows are issued none.
		if !reflect.DeepEqual(isolated.Row, full.Row) || !reflect.DeepEqual(listCells(isolated.VersionsAfter, 1), listCells(after, 1)) || isolated.ReadCount != 1 {
			t.Fatalf("isolated %+v\nfull %+v", isolated, full)
		}
	}
}

func TestWhatIfReportsDroppedRowOutcome(t *testing.T) {
	s := newWhatIfFixture(t)
	s.job.MissingKeyPolicy = job.CloseMissingKeys
	s.job.Steps = []job.Step{{Kind: job.FilterStep, FilterCondition: `bank != "none"`}, {Kind: job.DedupeStep, Dedupe: job.DedupeSettings{MatchColumns: []string{"phone"}}}}
	rows := []string{"a,b1,1,p1", "b,b1,1,p2"}
	s.runLoad(s.newRequest(1, rows...))
	for edited, expected := range map[string]struct {
		expectedOutcome                  etl.Outcome
		expectsClosedKey, expectsRefusal bool
	}{
		"b,none,1,p2":   {etl.Filtered, true, false},
		"b,b1,1,p1":     {etl.Duplicate, true, false},
		"b,b1,many,p2":  {etl.Rejected, false, true},
		"b, b1 ,1.0,p2": {etl.Unchanged, false, false},
	} {
		f, err := etl.RunWhatIf(t.Context(), s.newRequest(2, rows...), overrideSecondRow(edited))
		s.requireNoError(err)
		if ends := len(f.VersionsAfter) == 1 && f.VersionsAfter[0].To == "2025-01-02"; f.Row.Outcome != expected.expectedOutcome || ends != expected.expectsClosedKey || (f.Refusal != nil) != expected.expectsRefusal {
			t.Errorf("%s: actual %+v", edited, f)
		}
	}
}

func TestIsolatedRowRunsStepsWithoutOtherRows(t *testing.T) {
	s := newWhatIfFixture(t)
	s.job.Steps = []job.Step{
		{Kind: job.FormulaStep, Formulas: []job.Formula{{Column: "staff", Expression: "int(staff) * 2"}}},
		{Kind: job.DedupeStep, Dedupe: job.DedupeSettings{MatchColumns: []string{"phone"}}},
	}
	override := overrideSecondRow("b,b1,4,p1")
	override.IsIsolated = true
	f, err := etl.RunWhatIf(t.Context(), s.newRequest(1, "a,b1,1,p1", "b,b1,1,p2"), override)
	s.requireNoError(err)
	if f.Row.Outcome != etl.New || f.Row.Fields[1].NewValue != value.Int(8) || f.ReadCount != 1 {
		t.Errorf("actual %+v", f)
	}
}

func TestWhatIfIncludesOtherRowsOfKey(t *testing.T) {
	s := newWhatIfFixture(t)
	rows := []string{"a,b1,1,2025-01-01", "b,b2,1,2025-01-02"}
	override := overrideSecondRow("a,b2,1,2025-01-02")
	if _, err := etl.RunWhatIf(t.Context(), s.newRequest(5, rows...), override); !errors.Is(err, etl.ErrRepeatedKey) {
		t.Errorf("a repeated key returned %v", err)
	}
	s.job.EffectiveDate, s.job.Fields = "phone", s.job.Fields[:2]
	f, err := etl.RunWhatIf(t.Context(), s.newRequest(5, rows...), override)
	s.requireNoError(err)
	if f.Row.Outcome != etl.Versioned || len(f.VersionsAfter) != 2 || f.VersionsAfter[1].From != "2025-01-02" {
		t.Errorf("dated rows returned %+v", f)
	}
	override.Line = 9
	if _, err := etl.RunWhatIf(t.Context(), s.newRequest(5, rows...), override); err == nil || !strings.Contains(err.Error(), "no row") {
		t.Errorf("a line past the end returned %v", err)
	}
}
