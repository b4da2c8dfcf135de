//go:build unix

package main

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These tests run concurrent processes. Each accepts every correct outcome, so none depends on scheduling.

const (
	fixtureRowCount = 40_000
	stateQuery      = "SELECT count(*), sum(valid_to = '9999-12-31'), (SELECT * FROM pragma_quick_check) FROM dim WHERE sk > 0"
)

func getInitialState() string { return fmt.Sprintf("%d|%d|ok", fixtureRowCount, fixtureRowCount) }

func getLoadedState() string { return fmt.Sprintf("%d|%d|ok", 2*fixtureRowCount, fixtureRowCount) }

func getSecondLoadArgs() []string { return []string{"load", "job.yaml", "2.csv", "--at", "2024-02-01"} }

// processFixture is a directory with a job and two files, of which the second changes every row.
type processFixture struct {
	*testing.T
	dir string
}

func generateSnapshot(city string) []byte {
	text := []byte("id,city\n")
	for id := range fixtureRowCount {
		text = fmt.Appendf(text, "%d,%s %d\n", id, city, id)
	}
	return text
}

func newEmptyFixture(t *testing.T) processFixture {
	s := processFixture{t, t.TempDir()}
	s.requireNoError(os.WriteFile(s.joinPath("job.yaml"), []byte("{table: dim, source: 1.csv, keys: [id], fields: {city: insert}}"), 0o644))
	s.requireNoError(os.WriteFile(s.joinPath("1.csv"), generateSnapshot("Lima"), 0o644))
	s.requireNoError(os.WriteFile(s.joinPath("2.csv"), generateSnapshot("Oslo"), 0o644))
	s.requireNoError(os.Mkdir(s.joinPath("tmp"), 0o777))
	return s
}

func newLoadedFixture(t *testing.T) processFixture {
	s := newEmptyFixture(t)
	s.runSuccessfully("load", "job.yaml", "--at", "2024-01-01")
	return s
}

func (s processFixture) requireNoError(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s processFixture) joinPath(name string) string { return filepath.Join(s.dir, name) }

func (s processFixture) assertState(states ...string) {
	s.Helper()
	actual, err := queryDatabase(s.joinPath("warehouse.db"), stateQuery)
	s.requireNoError(err)
	for _, state := range states {
		if actual == state {
			return
		}
	}
	s.Fatalf("the table's rows|open rows|check are %s, expected one of %v", actual, states)
}

// assertRecovery reruns the load and then undoes it, which requires an intact journal.
func (s processFixture) assertRecovery() {
	s.Helper()
	s.runSuccessfully(getSecondLoadArgs()...)
	s.assertState(getLoadedState())
	s.runSuccessfully("check", "job.yaml")
	for loads := strings.Count(s.runSuccessfully("loads", "job.yaml"), "2.csv"); loads > 0; loads-- {
		s.runSuccessfully("undo", "job.yaml", "--yes")
	}
	s.assertState(getInitialState())
}

type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
	done           chan struct{}
}

func (s processFixture) startProcess(cmd *exec.Cmd) *process {
	s.Helper()
	p := &process{Cmd: cmd, done: make(chan struct{})}
	cmd.Dir, cmd.Stderr, cmd.Env = s.dir, &p.stderr, append(os.Environ(), "TMPDIR="+s.joinPath("tmp"))
	if cmd.Stdout == nil {
		cmd.Stdout = &p.stdout
	}
	s.requireNoError(cmd.Start())
	go func() {
		_ = cmd.Wait() // waitForExit reads the status
		close(p.done)
	}()
	s.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.done
	})
	return p
}

func (s processFixture) startDimly(args ...string) *process {
	return s.startProcess(exec.Command("dimly", args...))
}

func (s processFixture) runSuccessfully(args ...string) string {
	s.Helper()
	p := s.startDimly(args...)
	s.assertExit(p, 0, "")
	return p.stdout.String()
}

func (s processFixture) assertExit(p *process, status int, message string) {
	s.Helper()
	if actual := p.waitForExit(); actual != status || !strings.Contains(p.stderr.String(), message) {
		s.Fatalf("%v: actual status %d and %q, expected %d and %q", p.Args, actual, &p.stderr, status, message)
	}
}

// waitForExit returns the exit status as a shell would.
func (p *process) waitForExit() int {
	<-p.done
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return p.ProcessState.ExitCode()
}

// waitUntil polls until condition is true or the process has exited.
func (p *process) waitUntil(condition func() bool) {
	for !condition() {
		select {
		case <-p.done:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

// acquireWriteLock takes the database's write lock, if it is free.
func (s processFixture) acquireWriteLock() (release func(), err error) {
	db, err := sql.Open("sqlite", s.joinPath("warehouse.db")+"?_txlock=immediate")
	s.requireNoError(err)
	tx, err := db.Begin()
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return func() { s.requireNoError(errors.Join(tx.Rollback(), db.Close())) }, nil
}

func (s processFixture) isLocked() bool {
	release, err := s.acquireWriteLock()
	if err == nil {
		release()
	}
	return err != nil
}

func (s processFixture) hasWrittenPages() bool {
	info, err := os.Stat(s.joinPath("warehouse.db-wal"))
	return err == nil && info.Size() > 100_000
}

func TestSignalDuringALoad(t *testing.T) {
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		for phase, reached := range map[string]func(processFixture) bool{"in its transaction": processFixture.isLocked, "writing": processFixture.hasWrittenPages} {
			t.Run(sig.String()+" "+phase, func(t *testing.T) {
				t.Parallel()
				s := newLoadedFixture(t)
				p := s.startDimly(getSecondLoadArgs()...)
				p.waitUntil(func() bool { return reached(s) })
				_ = p.Process.Signal(sig) // it may have finished
				switch {
				case p.waitForExit() == 0:
					s.assertState(getLoadedState())
				case sig == syscall.SIGKILL:
					s.assertState(getInitialState(), getLoadedState())
				default:
					s.assertExit(p, 130, "nothing was written")
					s.assertState(getInitialState())
				}
				s.assertRecovery()
			})
		}
	}
}

func TestSignalWhileStdinIsOpen(t *testing.T) {
	t.Parallel()
	s := newLoadedFixture(t)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		cmd := exec.Command("dimly", "load", "job.yaml", "-")
		stdin, err := cmd.StdinPipe()
		s.requireNoError(err)
		p := s.startProcess(cmd)
		_, err = stdin.Write(generateSnapshot("Oslo")) // exceeds the pipe buffer, so dimly is reading when this returns
		s.requireNoError(err)
		s.requireNoError(p.Process.Signal(sig))
		s.assertExit(p, 128+int(sig), "nothing was written")
		s.assertState(getInitialState())
		if left, _ := os.ReadDir(s.joinPath("tmp")); len(left) > 0 {
			t.Errorf("temporary files left: %v", left)
		}
	}
}

// startWithFileSizeLimit starts dimly with a file size limit of 256 KB.
func (s processFixture) startWithFileSizeLimit(args ...string) *process {
	return s.startProcess(exec.Command("sh", append([]string{"-c", `ulimit -f 512 && exec dimly "$@"`, "sh"}, args...)...))
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	s := newEmptyFixture(t)
	s.assertExit(s.startWithFileSizeLimit("load", "job.yaml", "--at", "2024-01-01"), 1, "disk")
	s.runSuccessfully("load", "job.yaml", "--at", "2024-01-01")
	s.assertExit(s.startWithFileSizeLimit(getSecondLoadArgs()...), 1, "disk")
	s.assertState(getInitialState())

	s.requireNoError(os.WriteFile(s.joinPath("out.csv"), []byte("kept"), 0o644))
	s.assertExit(s.startWithFileSizeLimit("show", "job.yaml", "-o", "out.csv"), 1, "out.csv: cannot write")
	if actual, _ := os.ReadFile(s.joinPath("out.csv")); string(actual) != "kept" {
		t.Errorf("a failed export left %d bytes", len(actual))
	}
	s.assertRecovery()
}

func TestSourceChangesWhileItIsRead(t *testing.T) {
	t.Parallel()
	for range 10 { // retry only if this goroutine was not scheduled during the load
		s := newLoadedFixture(t)
		file, err := os.OpenFile(s.joinPath("2.csv"), os.O_APPEND|os.O_WRONLY, 0)
		s.requireNoError(err)
		p := s.startDimly(getSecondLoadArgs()...)
		p.waitUntil(func() bool {
			_, err := file.WriteString("0,Oslo 0\n")
			return err != nil
		})
		s.requireNoError(file.Close())
		if p.waitForExit() != 0 {
			s.assertExit(p, 3, "changed")
			s.assertState(getInitialState())
			s.assertRecovery()
			return
		}
	}
	t.Error("a file that kept growing was loaded every time")
}

func TestConcurrentLoads(t *testing.T) {
	t.Parallel()
	s := newEmptyFixture(t) // so that they also race to create the database
	var loads []*process
	for range 2 {
		loads = append(loads, s.startDimly("load", "job.yaml", "--at", "2024-01-01"), s.startDimly(getSecondLoadArgs()...))
	}
	for _, p := range loads {
		if p.waitForExit() != 0 {
			s.assertExit(p, 1, "busy")
			s.runSuccessfully(p.Args[1:]...)
		}
	}
	s.assertState(getLoadedState())
	s.runSuccessfully("check", "job.yaml")
}

func TestReadersDuringALoad(t *testing.T) {
	t.Parallel()
	s := newLoadedFixture(t)
	read := func() bool {
		rows := s.runSuccessfully("show", "job.yaml")
		if old, fresh := strings.Count(rows, "Lima"), strings.Count(rows, "Oslo"); old+fresh != fixtureRowCount || old*fresh != 0 {
			t.Fatalf("a reader saw %d old rows and %d new", old, fresh)
		}
		return false
	}
	release, err := s.acquireWriteLock()
	s.requireNoError(err)
	read()
	s.runSuccessfully(append(getSecondLoadArgs(), "--dry-run")...)
	p := s.startDimly(getSecondLoadArgs()...)
	release()
	p.waitUntil(read)
	s.assertExit(p, 0, "")
}

// SQLite verifies WAL checksums only during crash recovery, which opening a copy triggers.
func TestLoadIsRecoveredFromWAL(t *testing.T) {
	t.Parallel()
	s, crashed := newLoadedFixture(t), newEmptyFixture(t)
	lines := bytes.SplitAfter(generateSnapshot("Oslo"), []byte("\n"))
	rows := lines[1:] // shuffled, so that pages are written repeatedly
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
	s.requireNoError(os.WriteFile(s.joinPath("2.csv"), bytes.Join(lines, nil), 0o644))
	before, err := os.ReadFile(s.joinPath("warehouse.db"))
	s.requireNoError(err)

	reader, err := sql.Open("sqlite", s.joinPath("warehouse.db")) // an open connection keeps the WAL file
	s.requireNoError(err)
	defer reader.Close()
	s.requireNoError(reader.QueryRow("SELECT count(*) FROM dim").Scan(new(int)))
	s.runSuccessfully(getSecondLoadArgs()...)
	log, err := os.ReadFile(s.joinPath("warehouse.db-wal"))
	s.requireNoError(err)

	for state, log := range map[string][]byte{getLoadedState(): log, getInitialState(): log[:len(log)-1]} {
		s.requireNoError(os.WriteFile(crashed.joinPath("warehouse.db"), before, 0o644))
		s.requireNoError(os.WriteFile(crashed.joinPath("warehouse.db-wal"), log, 0o644))
		crashed.assertState(state)
	}
}

func TestClosedPipePrintsNoError(t *testing.T) {
	t.Parallel()
	s := newLoadedFixture(t)
	intoClosedPipe := func(args ...string) *process {
		r, w, err := os.Pipe()
		s.requireNoError(err)
		s.requireNoError(r.Close())
		defer w.Close()
		cmd := exec.Command("dimly", args...)
		cmd.Stdout = w
		return s.startProcess(cmd)
	}
	for _, args := range [][]string{{"show", "job.yaml"}, {"show", "job.yaml", "--format", "table"}, {"lookup", "job.yaml", "2.csv"}} {
		if p := intoClosedPipe(args...); p.waitForExit() != 0 || p.stderr.Len() > 0 {
			t.Errorf("%v: status %d, %q", args, p.waitForExit(), &p.stderr)
		}
	}

	s.requireNoError(os.Rename(s.joinPath("1.csv"), s.joinPath("2024-01-01.csv")))
	s.requireNoError(os.Rename(s.joinPath("2.csv"), s.joinPath("2024-02-01.csv")))
	s.assertExit(intoClosedPipe("load", "job.yaml", "2024-01-01.csv", "2024-02-01.csv", "--at-from-name", "--json"), 0, "")
	s.assertState(getLoadedState())

	_, err := queryDatabase(s.joinPath("warehouse.db"), "UPDATE dim SET version = 7 WHERE version = 2")
	s.requireNoError(err)
	s.assertExit(intoClosedPipe("check", "job.yaml"), 3, "problems")
}

func TestReadOnlyDatabase(t *testing.T) {
	t.Parallel()
	s := newLoadedFixture(t)
	s.requireNoError(os.Chmod(s.joinPath("warehouse.db"), 0o444))
	before, err := os.ReadFile(s.joinPath("warehouse.db"))
	s.requireNoError(err)
	s.assertExit(s.startDimly(getSecondLoadArgs()...), 1, "read-only")
	s.assertExit(s.startDimly("undo", "job.yaml", "--yes"), 1, "read-only")
	s.runSuccessfully("show", "job.yaml")
	if after, _ := os.ReadFile(s.joinPath("warehouse.db")); !bytes.Equal(before, after) {
		t.Error("the database changed")
	}

	// For any user but root, that reader has left read-only files beside the database.
	s.requireNoError(os.Chmod(s.joinPath("warehouse.db"), 0o644))
	s.runSuccessfully(getSecondLoadArgs()...)
	s.assertState(getLoadedState())
}
