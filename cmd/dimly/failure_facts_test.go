//go:build unix

package main

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"
)

// starStateQuery returns the dimension's row count, its inferred members, and the facts whose key is not their as-of lookup.
const starStateQuery = `SELECT count(*), sum(city IS NULL), (SELECT count(*) FROM sales f WHERE f.sk <> ifnull(
  (SELECT d.sk FROM dim d WHERE d.id = f.id AND d.valid_from <= f.day AND f.day < d.valid_to), 0)) FROM dim WHERE sk > 0`

// newStarFixture returns a loaded dimension with a fact job, whose file has a row for each member and for inferredCount other keys.
func newStarFixture(t *testing.T, memberCount, inferredCount int) processFixture {
	s := processFixture{t, t.TempDir()}
	files := map[string][]byte{
		"job.yaml": []byte("{table: dim, source: 1.csv, keys: [id], fields: {city: insert}}"), "1.csv": []byte("id,city\n"), "2.csv": []byte("id,city\n"),
		"sales.yaml": []byte("{kind: fact, table: sales, source: sales.csv, event_date: day, fields: {day: {type: date}}, " +
			"dimensions: {sk: {job: job.yaml, match: id, on_miss: infer}}}"),
		"sales.csv": []byte("id,day\n"),
	}
	for id := range memberCount + inferredCount {
		if id < memberCount {
			files["1.csv"] = fmt.Appendf(files["1.csv"], "%d,Lima\n", id)
		}
		files["2.csv"], files["sales.csv"] = fmt.Appendf(files["2.csv"], "%d,Oslo\n", id), fmt.Appendf(files["sales.csv"], "%d,2024-03-01\n", id)
	}
	for name, text := range files {
		s.requireNoError(os.WriteFile(s.joinPath(name), text, 0o644))
	}
	s.requireNoError(os.Mkdir(s.joinPath("tmp"), 0o777))
	s.runSuccessfully("load", "job.yaml", "--at", "2024-01-01")
	return s
}

// runUntilCommitted kills a command after ever longer delays. Each attempt must leave the state as it was, or as expected.
func (s processFixture) runUntilCommitted(query, expected string, args ...string) {
	s.Helper()
	readState := func() string {
		state, err := queryDatabase(s.joinPath("warehouse.db"), query)
		s.requireNoError(err)
		return state
	}
	before := readState()
	for delay := time.Duration(0); ; delay += delay/2 + 5*time.Millisecond {
		p := s.startDimly(args...)
		select {
		case <-p.done:
		case <-time.After(delay):
			_ = p.Process.Signal(syscall.SIGKILL) // it may have finished
		}
		status, state := p.waitForExit(), readState()
		if state == expected {
			return
		}
		if state != before || status != 128+int(syscall.SIGKILL) {
			s.Fatalf("%v: status %d and state %s, expected %s or %s\n%s", args, status, state, before, expected, &p.stderr)
		}
	}
}

func TestKillLeavesDimensionAndFactsConsistent(t *testing.T) {
	t.Parallel()
	s := newStarFixture(t, 4000, 1000)
	const dimensionQuery = "SELECT count(*), (SELECT count(*) FROM sqlite_master WHERE name = 'sales') FROM dim WHERE sk > 0"
	s.runUntilCommitted(dimensionQuery, "5000|1", "load", "sales.yaml", "--at", "2024-03-01")
	s.runUntilCommitted(starStateQuery, "9000|0|0", getSecondLoadArgs()...)
	s.runUntilCommitted(starStateQuery, "5000|1000|0", "retract", "job.yaml", "2", "--yes")
	s.runUntilCommitted(starStateQuery, "9000|0|0", "undo", "job.yaml", "--yes")
	s.runUntilCommitted(starStateQuery, "5000|1000|0", "undo", "job.yaml", "--yes")
	s.runSuccessfully("check", "job.yaml")
	s.runSuccessfully("check", "sales.yaml")
	s.runUntilCommitted(starStateQuery, "0|NULL|0", "reset", "job.yaml", "--yes")
}

func TestPreviewsCountFactsInReadOnlyDatabase(t *testing.T) {
	t.Parallel()
	s := newStarFixture(t, 3, 1)
	s.runSuccessfully("load", "sales.yaml")
	s.runSuccessfully(getSecondLoadArgs()...)
	s.requireNoError(os.Chmod(s.joinPath("warehouse.db"), 0o444))
	s.assertExit(s.startDimly("load", "job.yaml", "--at", "2024-02-15", "--dry-run"), 0, "re-keys 3 facts in sales.")
	s.assertExit(s.startDimly("undo", "job.yaml", "--dry-run"), 0, "re-keys 3 facts in sales.")
	s.assertExit(s.startDimly("retract", "job.yaml", "2", "--dry-run"), 0, "re-keys 3 facts in sales.")
	s.assertExit(s.startDimly("reset", "job.yaml", "--dry-run"), 0, "re-keys 4 facts in sales, 4 of them to 0")
}
