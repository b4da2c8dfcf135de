package spark_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/job"
)

var (
	seed     = flag.Uint64("seed", 1, "of the random series")
	keyCount = flag.Int("keys", 300, "in each random series")
)

// A statement costs Spark the same for one key as for hundreds, so each series is short and has many.
func TestRandomSeriesAgreeWithSQLite(t *testing.T) {
	const common = `keys: [id], fields: {a: insert, b: {action: insert, type: integer}, u: update, p: punch-through}, delete_when: 'op == "D"', `
	for name, settings := range map[string]string{
		"changes":               "current_flag: is_current, inserted_at: inserted, updated_at: updated",
		"daily snapshots":       "missing_keys: close, intervals: daily, max_date: none, first_version_from: effective-date",
		"daily feed":            "effective_date: at, intervals: daily, updated_at: updated",
		"dated snapshots":       "effective_date: at, missing_keys: close, first_version_from: effective-date",
		"daily dated snapshots": "effective_date: at, missing_keys: close, intervals: daily",
	} {
		t.Run(name, func(t *testing.T) {
			w := newStorePair(t, common+settings)
			s := &loadGenerator{random: rand.New(rand.NewPCG(*seed, uint64(len(settings)))), job: w.sparkFixture.job, members: make([]generatedMember, *keyCount)}
			for _, day := range []int{3, 6, 6, 9} {
				lines := s.generateLoad(day)
				t.Logf("load at %s:\n%s", formatTimeStep(2*day), lines)
				w.loadLines(formatTimeStep(2*day), lines)
			}
			w.compareDifferences(formatTimeStep(6), formatTimeStep(12))
			w.undoLoad()
		})
	}
}

// Each key covers one way in which a row and a snapshot can have the same time, or the same day.
func TestEqualTimesAgreeWithSQLite(t *testing.T) {
	const common = `keys: [id], fields: {a: insert, p: punch-through}, delete_when: 'op == "D"', effective_date: at, missing_keys: close, ` +
		"first_version_from: effective-date, intervals: "
	const header = "id,a,p,op,at "
	for _, intervals := range []string{"half-open", "daily"} {
		t.Run(intervals, func(t *testing.T) {
			w := newStorePair(t, common+intervals)
			// Keys 1 and 2 have rows dated at the next snapshot's time, and key 3 a row and its delete on the day before.
			w.loadLines("2024-01-01 12:00", header+"1,x,p,U,2024-01-03T12:00 2,x,p,U,2024-01-01 2,,,D,2024-01-03T12:00 "+
				"3,x,p,U,2024-01-01 3,y,q,U,2024-01-02T09:00 3,,,D,2024-01-02T10:00")
			w.loadLines("2024-01-03 12:00", header+"2,x,p,U,2024-01-01 3,x,p,U,2024-01-01 4,x,p,U,2024-01-03T09:00 5,x,p,U,2024-01-01")
			// Key 4 leaves on the day of its row. Keys 6 and 7 come with rows from before, or at, a snapshot that lacked them.
			w.loadLines("2024-01-03 18:00", header+"1,x,p,U,2024-01-03T12:00 3,y,q,U,2024-01-02T09:00 5,y,p,U,2024-01-03T13:00 5,,,D,2024-01-03T14:00")
			for _, at := range []string{"2024-01-04 12:00", "2024-01-05 12:00"} {
				w.loadLines(at, header+"1,x,p,U,2024-01-03T12:00 4,x,p,U,2024-01-03T09:00 5,x,p,U,2024-01-01 6,x,p,U,2024-01-03 7,x,p,U,2024-01-03T18:00")
			}
			rows, _ := w.sqliteFixture.readRows(etl.Query{})
			if len(rows) != 5 {
				t.Errorf("expected an open version of each key of the last snapshot, actual %q", rows)
			}
		})
	}
}

func TestARowThatSparkCannotRankIsRefused(t *testing.T) {
	d := newSparkFixture(t, "keys: [id], fields: {u: update}, effective_date: at")
	d.loadLines("2024-01-09", "id,u,at 1,new,2024-01-01")
	d.assertRefused(d.newRequest("2024-01-02", "id,u,at 1,old,2024-01-01"), "would change a key's past")
}

// formatTimeStep returns the nth half day.
func formatTimeStep(n int) string {
	return time.Date(2024, 1, 1, 12*n, 0, 0, 0, time.UTC).Format(time.DateTime)
}

// loadGenerator generates loads that are never late for Spark, with many corrections, reopened keys and repeated rows.
type loadGenerator struct {
	random  *rand.Rand
	job     *job.Job
	members []generatedMember
}

type generatedMember struct {
	cells     [4]string
	rows      map[int]string // by tick, the rows that have not been corrected
	minTick   int            // the earliest tick that is not late
	wasAbsent bool           // it has been missing or deleted
}

func (s *loadGenerator) generateLoad(day int) string {
	var rows []string
	for id := range s.members {
		m := &s.members[id]
		if s.random.IntN(5) == 0 {
			m.wasAbsent = true
			continue
		}
		if s.job.EffectiveDate == "" {
			rows = append(rows, s.generateRow(id, 0))
			continue
		}
		rows = append(rows, s.generateDatedRows(id, 2*day)...)
		if m.wasAbsent && s.job.MissingKeyPolicy == job.CloseMissingKeys {
			m.minTick = 2 * day // where a snapshot may reopen it
		}
	}
	s.random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
	return "id,a,b,u,p,op,at\n" + strings.Join(rows, "\n") + "\n"
}

func (s *loadGenerator) generateDatedRows(id, now int) (rows []string) {
	m := &s.members[id]
	if m.rows == nil {
		m.rows = map[int]string{}
	}
	var ticks []int
	for range s.random.IntN(4) {
		ticks = append(ticks, max(m.minTick, now-s.random.IntN(9)))
	}
	slices.Sort(ticks)
	ticks = slices.Compact(ticks)
	for at := now; at >= 0 && len(ticks) == 0; at-- {
		if row, ok := m.rows[at]; ok {
			return []string{row}
		}
	}
	for _, at := range ticks {
		m.rows[at] = s.generateRow(id, at)
		rows = append(rows, m.rows[at])
		if strings.Contains(m.rows[at], ",D,") {
			m.wasAbsent = true
		} else {
			m.minTick = at
		}
	}
	m.wasAbsent = m.wasAbsent || len(rows) == 0
	return rows
}

func (s *loadGenerator) generateRow(id, at int) string {
	m, op := &s.members[id], "U"
	for c := range m.cells {
		if s.random.IntN(3) == 0 {
			m.cells[c] = []string{"", "1", "2"}[s.random.IntN(3)]
		}
	}
	if s.random.IntN(6) == 0 {
		op = "D"
	}
	return fmt.Sprintf("k%03d,%s,%s,%s", id, strings.Join(m.cells[:], ","), op, formatTimeStep(at))
}
