package etl_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/sample/seeded"
)

func drawJob(t *rapid.T) string {
	pick := func(name string, from ...string) string { return rapid.SampledFrom(from).Draw(t, name) }
	action := func(field string) string { return pick(field, "insert", "update", "punch-through") }
	return fmt.Sprintf("fields: {a: %s, b: %s, c: {action: %s, type: integer}}, ", action("a"), action("b"), action("c")) +
		`current_flag: open, delete_when: 'op == "D"', ` +
		pick("keys", "keys: [id], ", "keys: [id, part], ") +
		pick("intervals", "", "intervals: daily, ") +
		pick("first", "", "first_version_from: effective-date, ") +
		pick("end", "", "max_date: none, ") +
		pick("missing", "", "missing_keys: close, ") +
		pick("dated", "", "effective_date: day, ") +
		pick("recent", "", "recent: 2d, ") +
		pick("audit", "", "inserted_at: made, updated_at: touched, ") +
		"technical_key: {name: sk, method: " + pick("method", "sequence", "table-max", "autoincrement") + "}"
}

// drawTime draws from few times, so that rows and loads often share one.
func drawTime(t *rapid.T) string {
	hour := rapid.SampledFrom([]string{"", "", " 01:00:00", " 09:00:00", " 15:00:00"}).Draw(t, "hour")
	return fmt.Sprintf("2024-01-0%d%s", rapid.SampledFrom([]int{2, 2, 2, 3, 3, 1, 4, 6}).Draw(t, "day"), hour)
}

// drawLoad returns a file in which no two rows have one key and time.
func drawLoad(t *rapid.T, j *job.Job, at string) modelLoad {
	d := modelLoad{loadTime: at}
	d.isColumnCMissing = len(j.Fields) > 2 && j.Fields[2].IsOptional && rapid.Bool().Draw(t, "lacksC")
	if j.IntervalStyle == job.DailyIntervals && len(at) == len("2024-01-01") {
		d.loadTime += " 01:00:00" // a bare date would stand for the day's last load
	}
	rowGenerator := rapid.Custom(func(t *rapid.T) sourceRow {
		f := sourceRow{key: rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "key"), isDelete: rapid.IntRange(0, 5).Draw(t, "op") == 5}
		if j.EffectiveDate != "" {
			f.effectiveTime = drawTime(t)
		}
		if j.EffectiveDate != "" && rapid.IntRange(0, 3).Draw(t, "tie") == 3 {
			f.effectiveTime = d.loadTime
		}
		for i := range f.values {
			f.values[i] = rapid.SampledFrom([]string{"1", "1", "2", ""}).Draw(t, "value")
		}
		return f
	})
	d.rows = rapid.SliceOfNDistinct(rowGenerator, 0, 5, func(f sourceRow) string { return resolveModelKey(j, f.key) + f.effectiveTime }).Draw(t, "rows")
	return d
}

// generatePaddingLoad returns a load with enough other keys that later, small loads do not read the fingerprints.
func generatePaddingLoad(j *job.Job) modelLoad {
	d := modelLoad{loadTime: "2023-12-01 01:00:00"}
	for i := range 200 {
		d.rows = append(d.rows, sourceRow{key: fmt.Sprint("x", i)})
		if j.EffectiveDate != "" {
			d.rows[i].effectiveTime = d.loadTime
		}
	}
	return d
}

func (w *fixture) newModelRequest(d modelLoad) etl.Request {
	lines := "op,id,part,day,a,b,c\n"
	for _, f := range d.rows {
		lines += fmt.Sprintf("%s,%s,,%s,%s\n", map[bool]string{true: "D", false: "U"}[f.isDelete], f.key, f.effectiveTime, strings.Join(f.values[:], ","))
	}
	if d.isColumnCMissing {
		lines = strings.Replace(lines, ",c\n", ",other\n", 1)
	}
	r := w.newRequest(d.loadTime, lines)
	r.IsForced, r.AllowsReload = true, true
	return r
}

// loadSequence is a sequence of loads and undos, compared with the model after each.
type loadSequence struct {
	*fixture
	loads          []modelLoad
	previousTables [][]string        // as they were before each load
	keysBySK       map[string]string // natural keys by technical key
}

const allRowsQuery = "SELECT * FROM dim ORDER BY sk"

func (s *loadSequence) readTable() []string {
	if len(s.previousTables) == 0 {
		return nil
	}
	return s.runSQL(allRowsQuery)
}

func (s *loadSequence) runLoad(d modelLoad) {
	before, r := s.readTable(), s.newModelRequest(d)
	r.Preview = s.runRequest(etl.Preview, r)
	c := s.runRequest(etl.Load, r).Counts
	s.loads, s.previousTables = append(s.loads, d), append(s.previousTables, before)
	if c.ReadCount != len(d.rows) || c.ReadCount != c.NewCount+c.VersionedCount+c.OverwrittenCount+c.UnchangedCount+c.DeletedCount {
		s.t.Fatalf("the counts do not add up: %+v", c)
	}
	if same := slices.Equal(before, s.readTable()); len(s.loads) > 1 && same != (c.CountWrites() == 0) {
		s.t.Fatalf("the table is unchanged: %t, but the counts are %+v", same, c)
	}
	s.verifyTable()
}

func (s *loadSequence) undoAndVerify() {
	last := len(s.loads) - 1
	s.undoLoad()
	s.assertRows(allRowsQuery, s.previousTables[last]...)
	s.loads, s.previousTables = s.loads[:last], s.previousTables[:last]
	if s.job.KeyMethod == job.TableMax {
		clear(s.keysBySK)
	}
	s.verifyTable()
}

func (s *loadSequence) verifyTable() {
	s.assertRows(historyQuery, buildModelTable(s.job, s.loads)...)
	if s.job.KeyMethod == job.TableMax {
		clear(s.keysBySK) // it issues the key of a removed version again
	}
	for _, row := range s.runSQL("SELECT sk, id FROM dim WHERE id < 'x'") {
		sk, key, _ := strings.Cut(row, "|")
		if owner, issued := s.keysBySK[sk]; issued && resolveModelKey(s.job, owner) != key {
			s.t.Fatalf("technical key %s moved from key %s to key %s", sk, owner, key)
		}
		s.keysBySK[sk] = cmp.Or(s.keysBySK[sk], key)
	}
	_, _, err := s.openDimension().ScanViolations(context.Background(), func(p etl.Violation) error { return fmt.Errorf("%+v", p) })
	s.requireNoError(err)
	if s.job.RecentDayCount > 0 && len(s.loads) > 0 {
		latest := slices.MaxFunc(s.loads, func(a, b modelLoad) int { return strings.Compare(a.loadTime, b.loadTime) }).loadTime
		since := fmt.Sprintf("date('%s', '-2 days') || '%s'", latest, getTimeBucket(s.job, latest)[len("2024-01-01"):])
		ends := map[job.IntervalStyle]string{job.DailyIntervals: ">=", job.HalfOpenIntervals: ">"}[s.job.IntervalStyle]
		s.assertRows("SELECT * FROM dim_recent ORDER BY sk", s.runSQL("SELECT * FROM dim WHERE sk > 0 AND ifnull(valid_to, '9') "+ends+since+" ORDER BY sk")...)
	}
}

// Loads come in any order and may share a time, so this covers late loads and corrections too.
func TestLoadsMatchModelAndUndoRestoresTable(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		s := &loadSequence{fixture: newFixture(t, drawJob(t)), keysBySK: map[string]string{}}
		if s.job.MissingKeyPolicy == job.KeepMissingKeys && rapid.IntRange(0, 3).Draw(t, "filler") == 3 {
			s.runLoad(generatePaddingLoad(s.job))
		}
		for _, operation := range rapid.SliceOfN(rapid.IntRange(0, 7), 3, 12).Draw(t, "operations") {
			switch {
			case operation == 7 && len(s.loads) > 0:
				s.undoAndVerify()
			case operation == 6 && len(s.loads) > 0:
				before := s.readTable()
				s.runLoad(s.loads[len(s.loads)-1])
				s.assertRows(allRowsQuery, before...)
			case operation == 4 && len(s.loads) > 0:
				s.runLoad(drawLoad(t, s.job, rapid.SampledFrom(s.loads).Draw(t, "corrected").loadTime))
			case operation == 5 && len(s.loads) > 0:
				repeated := drawLoad(t, s.job, drawTime(t))
				repeated.rows = rapid.SampledFrom(s.loads).Draw(t, "again").rows
				s.runLoad(repeated)
			default:
				s.runLoad(drawLoad(t, s.job, drawTime(t)))
			}
		}
		s.verifyReaders(drawTime(t), drawTime(t))
		for len(s.loads) > 0 {
			s.undoAndVerify()
		}
	})
}

func TestLoadsAreOrderIndependentAndIdempotent(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		text := drawJob(t)
		inOrder, shuffled := newFixture(t, text), newFixture(t, text)
		var loads []modelLoad
		for range rapid.IntRange(2, 6).Draw(t, "loads") {
			d := drawLoad(t, inOrder.job, drawTime(t))
			if len(loads) > 0 && rapid.Bool().Draw(t, "repeat") {
				d.rows = rapid.SampledFrom(loads).Draw(t, "repeated").rows
			}
			// Of two loads with one time, the order says which is the correction.
			if !slices.ContainsFunc(loads, func(other modelLoad) bool { return other.loadTime == d.loadTime }) {
				loads = append(loads, d)
			}
		}
		slices.SortFunc(loads, func(a, b modelLoad) int { return strings.Compare(a.loadTime, b.loadTime) })
		for _, d := range loads {
			inOrder.runRequest(etl.Load, inOrder.newModelRequest(d))
		}
		for _, d := range rapid.Permutation(loads).Draw(t, "order") {
			shuffled.runRequest(etl.Load, shuffled.newModelRequest(d))
		}
		shuffled.assertRows(historyQuery, inOrder.runSQL(historyQuery)...)
		before := shuffled.runSQL(allRowsQuery)
		for _, d := range loads {
			shuffled.runRequest(etl.Load, shuffled.newModelRequest(d))
			shuffled.assertRows(allRowsQuery, before...)
		}
	})
}
