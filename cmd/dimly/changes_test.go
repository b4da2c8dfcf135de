//go:build unix

package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func TestPastLoadsAreReadWhileAWriterHoldsTheLock(t *testing.T) {
	t.Parallel()
	s := newLoadedFixture(t)
	expected := s.runSuccessfully("show", "job.yaml", "--all")
	s.runSuccessfully(getSecondLoadArgs()...)
	s.runSQL("CREATE TRIGGER keep_rows BEFORE DELETE ON dim BEGIN SELECT RAISE(ABORT, 'no deletes'); END")
	s.runSQL("ALTER TABLE dim RENAME COLUMN city TO town")
	s.runSQL("ALTER TABLE dim ADD COLUMN remark TEXT")
	release, err := s.acquireWriteLock()
	s.requireNoError(err)
	defer release()
	if actual := s.runSuccessfully("show", "job.yaml", "--all", "--after-load", "1"); actual != expected {
		t.Errorf("after load 1: actual %.200q, expected %.200q", actual, expected)
	}
	s.runSuccessfully("changes", "job.yaml", "-o", "report.html")
	page, err := os.ReadFile(s.joinPath("report.html"))
	s.requireNoError(err)
	if len(page) > 200_000 || !strings.Contains(string(page), "Left out: 39,750 more") {
		t.Errorf("the page of %d changes has %d bytes, or does not say what it omits", fixtureRowCount, len(page))
	}
}

func TestPastLoadsAreRefusedOnSparkBeforeConnecting(t *testing.T) {
	t.Parallel()
	s := newEmptyFixture(t)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	s.requireNoError(err)
	defer listener.Close()
	s.writeFile("spark.yaml", fmt.Sprintf("{database: 'hive://%s/dw', table: dim, keys: [id]}", listener.Addr()))
	s.assertExit(s.startDimly("changes", "spark.yaml"), 2, "changes is not available on Spark")
	s.assertExit(s.startDimly("show", "spark.yaml", "--after-load", "1"), 2, "--after-load is not available on Spark")
	s.requireNoError(listener.SetDeadline(time.Now().Add(10 * time.Millisecond)))
	if conn, err := listener.Accept(); err == nil {
		t.Errorf("a refused command connected from %s", conn.RemoteAddr())
	}
}
