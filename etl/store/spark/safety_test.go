package spark_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/fault"
)

const simpleSettings = "keys: [id], fields: {a: insert}"

// addWriteHook returns a request that calls callback once it has its plan and the lock, and before it writes.
func addWriteHook(r etl.Request, callback func()) etl.Request {
	r.OnProgress = func(p etl.Progress) {
		if p.Stage == "Writing" {
			callback()
		}
	}
	return r
}

// waitForTables waits until the dimension has n tables and views beside its own view.
func (d *fixture) waitForTables(ctx context.Context, n int) {
	for ctx.Err() == nil {
		if rows, _ := d.trySQL("SHOW TABLES LIKE 'DIM__dimly_*'"); len(rows) >= n {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func TestASecondWriterIsRefused(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.runRequest(addWriteHook(d.newRequest("2024-01-01", "id,a 1,first"), func() {
		const message = "another load, undo or reset is writing"
		d.assertRefused(d.newRequest("2024-01-02", "id,a 1,second"), message)
		_, err := etl.Reset(t.Context(), d.job, etl.ResetOptions{})
		d.assertError(err, message)
	}))
	assertRows(t, "the view", d.runSQL("SELECT a FROM DIM WHERE sk > 0"), "first")
}

func TestFailureAndCancellationPreserveView(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.loadLines("2024-01-01", "id,a 1,x 2,x")
	tables := d.listTables()

	// Cancel once the next table exists. With the last table, the plan and the lock, the count is then 4.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := etl.Load(ctx, addWriteHook(d.newRequest("2024-01-02", "id,a 1,y"), func() {
		go func() {
			d.waitForTables(ctx, 4)
			cancel()
		}()
	}))
	if err == nil { // the load finished before the cancellation
		_, err = d.undoLoad()
		d.requireNoError(err)
	} else if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	d.assertRefused(addWriteHook(d.newRequest("2024-01-02", "id,a 1,y"),
		func() { d.runSQL("ALTER VIEW DIM__dimly_lock SET TBLPROPERTIES ('dimly.holder' = 'another')") }), "another writer took the lock")
	d.runSQL("DROP VIEW DIM__dimly_lock")

	d.setJob(simpleSettings + ", source: {table: " + d.table + "_source}")
	d.runSQL("CREATE VIEW DIM_source AS SELECT string(id) AS id, string(raise_error('the source broke')) AS a FROM range(3)")
	d.assertRefused(etl.Request{Job: d.job}, "the source broke")
	d.runSQL("DROP VIEW DIM_source")
	assertRows(t, "the view", d.runSQL("SELECT a FROM DIM WHERE sk > 0"), "x", "x")
	assertRows(t, "the tables", d.listTables(), tables...)
}

func TestLoadIgnoresSourceChangesAfterPlanning(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.loadLines("2024-01-01", "id,a 1,x 2,x")
	d.setJob(simpleSettings + ", source: {table: " + d.table + "_source}")
	d.runSQL("CREATE TABLE DIM_source USING ORC AS SELECT '1' AS id, 'y' AS a")
	d.runRequest(addWriteHook(etl.Request{Job: d.job, LoadTime: "2024-01-02"}, func() { d.runSQL("INSERT OVERWRITE DIM_source VALUES ('2', 'z')") }))
	assertRows(t, "the view", d.runSQL("SELECT concat(id, a) FROM DIM WHERE sk > 0 ORDER BY id, version"), "1x", "1y", "2x")
}

func TestLoadTakesOverLockOfDisconnectedClient(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.loadLines("2024-01-01", "id,a 1,x")
	relay := startRelay(t, nil)
	disconnected := d.newRequest("2024-01-02", "id,a 1,lost")
	disconnected.Job = d.job.Clone()
	disconnected.Job.Database = relay.address
	_, err := etl.Load(t.Context(), addWriteHook(disconnected, relay.disconnectAll))
	d.assertError(err, "Spark failed")
	d.loadLines("2024-01-03", "id,a 1,y")
	assertRows(t, "the view", d.runSQL("SELECT a FROM DIM WHERE sk > 0 ORDER BY sk"), "x", "y")
	if tables := d.listTables(); len(tables) != 2 {
		t.Fatalf("actual the tables %q, expected those of two loads", tables)
	}
}

func TestOnlyOwnedUnusedTablesAreDropped(t *testing.T) {
	const maxUndoCount = 3
	d := newSparkFixture(t, simpleSettings)
	others := []string{"__dimly_1_aaaaaaaa", "__dimly_backup"}
	for _, name := range others {
		d.runSQL("CREATE TABLE DIM" + name + " (n INT) USING ORC")
	}
	for n := 1; n <= maxUndoCount+2; n++ {
		d.loadLines(fmt.Sprintf("2024-01-%02d", n), fmt.Sprint("id,a 1,", n))
	}
	if tables := d.listTables(); len(tables) != len(others)+1+maxUndoCount {
		t.Fatalf("actual the tables %q", tables)
	}
	for range maxUndoCount {
		_, err := d.undoLoad()
		d.requireNoError(err)
	}
	_, err := d.undoLoad()
	d.assertError(err, "no longer kept")
	d.loadLines("2024-01-03", "id,a 1,again")
	assertRows(t, "the view", d.runSQL("SELECT sk, a FROM DIM WHERE sk > 0 ORDER BY sk"), "1|1", "2|2", fmt.Sprint(maxUndoCount+3, "|again"))

	_, err = etl.Reset(t.Context(), d.job, etl.ResetOptions{})
	d.requireNoError(err)
	assertRows(t, "the tables", slices.DeleteFunc(d.listTables(), func(name string) bool { return strings.HasPrefix(name, "__dimly_0_") }), others...)

	d.table += "_theirs"
	d.setJob(simpleSettings)
	d.runSQL("CREATE VIEW DIM AS SELECT 'kept' AS a")
	d.assertRefused(d.newRequest("2024-01-01", "id,a 1,x"), "dimly did not create it")
	assertRows(t, "their view", d.runSQL("SELECT a FROM DIM"), "kept")
}

func TestTablesWithoutViewArePreserved(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	d.loadLines("2024-01-01", "id,a 1,x")
	d.runSQL("ALTER VIEW DIM RENAME TO DIM_backup")
	_, err := etl.Load(t.Context(), d.newRequest("2024-01-02", "id,a 1,y"))
	d.assertError(err, "its history is still in")
	assertRows(t, "the renamed view", d.runSQL("SELECT a FROM DIM_backup WHERE sk > 0"), "x")
	refusal, _ := errors.AsType[*fault.Error](err)
	d.runSQL("  " + strings.Join(refusal.Details, "\n  "))
	rows, _ := d.readRows(etl.Query{})
	assertRows(t, "the restored view", rows, "1|1900-01-01|9999-12-31|1|x")
}

func TestStalePreviewIsRefusedAndCheckFindsViolations(t *testing.T) {
	d := newSparkFixture(t, simpleSettings)
	request := d.newRequest("2024-01-02", "id,a 1,x")
	request.AllowsReload = true // otherwise the second load is skipped as a rerun
	preview, err := etl.Preview(t.Context(), request)
	d.requireNoError(err)
	defer preview.Close()
	assertRows(t, "the tables after a preview", d.listTables())
	request.Preview = preview
	d.runRequest(request)
	d.assertRefused(request, "the table has changed since the preview")

	d.runSQL("INSERT INTO DIM" + d.listTables()[0] + " (sk, number, valid_from, valid_to, k0) VALUES (2, 2, TIMESTAMP '2024-01-01 00:00:00Z', TIMESTAMP '9999-12-31 00:00:00Z', '1')")
	var problems []string
	keys, rows, err := d.openDimension().ScanViolations(t.Context(), func(p etl.Violation) error {
		problems = append(problems, p.Description)
		return nil
	})
	d.requireNoError(err)
	assertRows(t, "the check", append(problems, fmt.Sprint(keys, rows)), "rows 1 and 2 are both open", "1 2")
}
