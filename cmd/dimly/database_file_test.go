//go:build unix

package main

import (
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (s processFixture) writeFile(name, text string) {
	s.requireNoError(os.WriteFile(s.joinPath(name), []byte(text), 0o644))
}

func (s processFixture) assertQuery(statement, expected string) {
	s.Helper()
	actual, err := queryDatabase(s.joinPath("warehouse.db"), statement)
	s.requireNoError(err)
	if actual != expected {
		s.Fatalf("%s: actual %q, expected %q", statement, actual, expected)
	}
}

func (s processFixture) listStagingFiles() []string {
	paths, err := filepath.Glob(s.joinPath(".dimly-*"))
	s.requireNoError(err)
	return paths
}

func TestRefusedLoadDoesNotAffectConcurrentFirstLoads(t *testing.T) {
	t.Parallel()
	const jobCount, roundCount = 6, 12
	for range roundCount {
		s := processFixture{t, t.TempDir()}
		s.writeFile("0.csv", "id,city\n1,Lima\n1,Oslo\n")
		s.writeFile("1.csv", "id,city\n1,Lima\n2,Oslo\n")
		var loads []*process
		for n := range jobCount {
			s.writeFile(fmt.Sprintf("%d.yaml", n), fmt.Sprintf("{table: dim%d, source: %d.csv, keys: [id], fields: {city: insert}}", n, n%2))
			loads = append(loads, s.startDimly("load", fmt.Sprintf("%d.yaml", n)))
		}
		for n := 0; n < jobCount; n += 2 {
			s.assertExit(loads[n], 3, "different values")
			s.assertExit(loads[n+1], 0, "2 new")
		}
		s.assertQuery("SELECT count(*) FROM (SELECT id FROM dim1 UNION ALL SELECT id FROM dim3 UNION ALL SELECT id FROM dim5) WHERE id > ''", "6")
		s.assertQuery("SELECT count(*), (SELECT * FROM pragma_quick_check) FROM _dimly_loads", "3|ok")
		if paths := s.listStagingFiles(); len(paths) > 0 {
			t.Fatalf("staging files remain: %v", paths)
		}
	}
}

func TestFirstLoadWritesThroughADanglingSymbolicLink(t *testing.T) {
	t.Parallel()
	s := newEmptyFixture(t)
	s.writeFile("bad.csv", "id,city\n1,Lima\n1,Oslo\n")
	s.requireNoError(os.Symlink("tmp/target.db", s.joinPath("warehouse.db")))
	s.assertExit(s.startDimly("load", "job.yaml", "bad.csv"), 3, "different values")
	if _, err := os.Stat(s.joinPath("tmp/target.db")); err == nil {
		t.Error("a refused load created the database")
	}
	s.runSuccessfully("load", "job.yaml")
	_, err := os.Readlink(s.joinPath("warehouse.db"))
	s.requireNoError(err)
	s.assertState(getInitialState())
	s.assertQuery("PRAGMA journal_mode", "wal")
}

func TestFirstLoadRemovesTheStagingFileOfAKilledLoad(t *testing.T) {
	t.Parallel()
	s := newEmptyFixture(t)
	s.writeFile(".dimly-new-KILLED", strings.Repeat("\x00", 8192))
	s.runSuccessfully("load", "job.yaml")
	if paths := s.listStagingFiles(); len(paths) > 0 {
		t.Fatalf("staging files remain: %v", paths)
	}
}

// loadIntoWAL runs the second load while a connection is open, so that its changes stay in the -wal file.
func (s processFixture) loadIntoWAL() {
	reader, err := sql.Open("sqlite", s.joinPath("warehouse.db"))
	s.requireNoError(err)
	s.Cleanup(func() { _ = reader.Close() })
	tx, err := reader.Begin()
	s.requireNoError(err)
	s.Cleanup(func() { _ = tx.Rollback() })
	s.requireNoError(tx.QueryRow("SELECT count(*) FROM dim").Scan(new(int)))
	s.runSuccessfully(getSecondLoadArgs()...)
}

// copyFile copies in another process, since closing a database file here would release this one's locks.
func (s processFixture) copyFile(from, name string) {
	s.requireNoError(exec.Command("cp", from, s.joinPath(name)).Run())
}

func TestFirstLoadIgnoresWALOfDeletedDatabase(t *testing.T) {
	t.Parallel()
	deleted, s := newLoadedFixture(t), newEmptyFixture(t)
	deleted.loadIntoWAL()
	s.copyFile(deleted.joinPath("warehouse.db-wal"), "warehouse.db-wal")
	s.runSuccessfully("load", "job.yaml")
	s.assertState(getInitialState())
}

// makeReadOnly returns a function that runs dimly as a user without write access to the fixture directory.
func (s processFixture) makeReadOnly() func(args ...string) *process {
	binary, err := exec.LookPath("dimly")
	s.requireNoError(err)
	s.copyFile(binary, "dimly")
	s.requireNoError(os.Chmod(s.joinPath("tmp"), 0o777))
	s.requireNoError(os.Chmod(filepath.Dir(s.dir), 0o755))
	s.requireNoError(os.Chmod(s.dir, 0o555))
	s.Cleanup(func() { _ = os.Chmod(s.dir, 0o755) })
	return func(args ...string) *process {
		cmd := exec.Command(s.joinPath("dimly"), args...)
		if os.Getuid() == 0 {
			const nobody = 65534
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return s.startProcess(cmd)
	}
}

func TestReadingInAReadOnlyDirectory(t *testing.T) {
	t.Parallel()
	source := newLoadedFixture(t)
	source.loadIntoWAL()
	for _, suffixes := range [][]string{{}, {"-wal"}, {"-wal", "-shm"}} {
		s, city := newEmptyFixture(t), "Lima"
		s.copyFile(source.joinPath("warehouse.db"), "warehouse.db")
		for _, suffix := range suffixes {
			s.copyFile(source.joinPath("warehouse.db"+suffix), "warehouse.db"+suffix)
			city = "Oslo"
		}
		run := s.makeReadOnly()
		show := run("show", "warehouse.db")
		s.assertExit(show, 0, "")
		if count := strings.Count(show.stdout.String(), city); count != fixtureRowCount {
			t.Errorf("with %v: %d rows have %s, expected %d", suffixes, count, city, fixtureRowCount)
		}
		s.assertExit(run("check", "job.yaml"), 0, "No problems")
		s.assertExit(run("history", "job.yaml", "7"), 0, "")
		s.assertExit(run("show", "job.yaml", "--after-load", "1", "--search", "7"), 0, "")
		s.assertExit(run("load", "job.yaml", "2.csv", "--dry-run"), 0, "")
		s.assertExit(run("undo", "job.yaml", "--dry-run"), 0, "removes 40,000 rows")
		if len(suffixes) < 2 {
			s.assertExit(run("load", "job.yaml", "2.csv"), 1, "directory")
		}
	}
}
