package etl_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

// The model does not cover changed jobs or external edits. These sequences have both, and check the invariants that hold for
// any load.

func (s *loadSequence) changeAction(t *rapid.T) {
	s.job.Fields[rapid.IntRange(0, len(s.job.Fields)-1).Draw(t, "field")].Action =
		rapid.SampledFrom([]job.Action{job.Insert, job.Update, job.PunchThrough}).Draw(t, "action")
}

// editTable makes an external edit that leaves every key's versions valid.
func (s *loadSequence) editTable(t *rapid.T) {
	key := " id = '" + rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "key") + "'"
	last := key + " AND version = (SELECT max(version) FROM dim WHERE" + key + ")"
	open := "nullif('" + string(s.job.MaxDate) + "', '')"
	s.runSQL(rapid.SampledFrom([]string{
		"UPDATE dim SET a = '2' WHERE" + last,
		"UPDATE dim SET b = 'edited' WHERE version = 1 AND" + key,
		"UPDATE dim SET a = '1', b = '1', c = 1 WHERE" + key,
		"UPDATE dim SET valid_to = '2024-01-04', open = 0 WHERE open AND valid_from < '2024-01-04' AND" + key,
		"UPDATE dim SET valid_to = '2024-12-01', open = 0 WHERE open AND" + key,
		"UPDATE dim SET valid_from = '2023-06-01' WHERE version = 1 AND" + key,
		"DELETE FROM dim WHERE" + last,
		"DELETE FROM dim WHERE" + last + "; UPDATE dim SET valid_to = " + open + ", open = 1 WHERE" + last,
	}).Draw(t, "edit"))
	s.loads, s.previousTables = nil, [][]string{nil} // undo would refuse to go back past it
}

// readVersions returns a key's rows as the model has them.
func (s *loadSequence) readVersions(key string) (versions []modelVersion) {
	for _, row := range s.runSQL("SELECT valid_from, iif(open, '', valid_to), a, b, c FROM dim WHERE id = '" + key + "' ORDER BY 1") {
		cells := strings.Split(row, "|")
		if cells[1] != "" && s.job.IntervalStyle == job.DailyIntervals {
			cells[1] = string(value.Time(cells[1]).AddDays(1))
		}
		versions = append(versions, modelVersion{cells[0], cells[1], [3]string(cells[2:])})
	}
	return versions
}

// readEarlierVersions returns the versions that ended before a load's first observation, without the fields, which a
// punch-through may change.
func (s *loadSequence) readEarlierVersions(d modelLoad) []string {
	first := d.loadTime
	for _, f := range d.rows {
		if f.effectiveTime != "" {
			first = min(first, f.effectiveTime)
		}
	}
	return s.runSQL("SELECT sk, id, version, valid_from, valid_to FROM dim WHERE valid_to < date('" + first + "', '-1 day') ORDER BY sk")
}

// runUnmodelledLoad loads d. If isLatest, each key's result must equal one step of the model from its stored rows.
func (s *loadSequence) runUnmodelledLoad(d modelLoad, isLatest bool) {
	expected := map[string][]modelVersion{}
	for _, key := range []string{"1", "2", "3"} {
		versions, observations := s.readVersions(key), d.listObservations(s.job, key)
		if n := len(versions); !isLatest || n == 0 || len(observations) == 0 || versions[n-1].to > d.loadTime {
			continue
		}
		expected[key] = applyObservation(s.job, versions, getTimeBucket(s.job, d.loadTime), observations[len(observations)-1])
	}
	before, earlierVersions, r := s.readTable(), s.readEarlierVersions(d), s.newModelRequest(d)
	r.Preview = s.runRequest(etl.Preview, r)
	c := s.runRequest(etl.Load, r).Counts
	s.loads, s.previousTables = append(s.loads, d), append(s.previousTables, before)
	if same := slices.Equal(before, s.readTable()); same != (c.CountWrites() == 0) {
		s.t.Fatalf("the table is unchanged: %t, but the counts are %+v", same, c)
	}
	for key, versions := range expected {
		if actual := s.readVersions(key); !slices.Equal(actual, versions) {
			s.t.Fatalf("key %s:\ngot  %q\nwant %q", key, actual, versions)
		}
	}
	if current := s.readEarlierVersions(d); !slices.Equal(current, earlierVersions) {
		s.t.Fatalf("versions that the load does not touch went from %q to %q", earlierVersions, current)
	}
	_, _, err := s.openDimension().ScanViolations(context.Background(), func(p etl.Violation) error { return fmt.Errorf("%+v", p) })
	s.requireNoError(err)
}

func TestChangedActionsAndExternalEditsPreserveRule(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		s := &loadSequence{fixture: newFixture(t, drawJob(t)), previousTables: [][]string{nil}}
		s.runRequest(etl.Load, s.newModelRequest(drawLoad(t, s.job, drawTime(t))))
		fields, hasAllFields := s.job.Fields, true
		for n, operation := range rapid.SliceOfN(rapid.IntRange(0, 8), 3, 10).Draw(t, "operations") {
			switch last := len(s.loads) - 1; {
			case operation == 7 && last >= 0:
				s.undoLoad()
				s.assertRows(allRowsQuery, s.previousTables[last+1]...)
				s.loads, s.previousTables = s.loads[:last], s.previousTables[:last+1]
			case operation == 8:
				s.job.Fields, hasAllFields = fields[:len(fields)*2-1-len(s.job.Fields)], false // c is dropped, or mapped again
			case operation == 6:
				d := drawLoad(t, s.job, drawTime(t))
				s.runUnmodelledLoad(d, false)
				before := s.readTable()
				s.changeAction(t)
				s.runUnmodelledLoad(d, false)
				s.assertRows(allRowsQuery, before...)
			case operation == 5:
				s.changeAction(t)
			case operation == 4:
				s.editTable(t)
			case operation == 3:
				s.runUnmodelledLoad(drawLoad(t, s.job, fmt.Sprintf("2024-02-%02d", n+1)), hasAllFields && s.job.EffectiveDate == "")
			default:
				s.runUnmodelledLoad(drawLoad(t, s.job, drawTime(t)), false)
			}
		}
	})
}
