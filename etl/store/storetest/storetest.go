// Package storetest is the conformance suite that every store.Store runs. It compares a store with expected
// values. A load takes seconds on Spark, so each case covers as much as it can with few loads.
package storetest

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"dimly/etl/dimension"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/report"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// Run runs the suite on s. newDatabase returns a job's database setting, and may return a shared one.
func Run(t *testing.T, s store.Store, newDatabase func(*testing.T) string) {
	tests := map[string]func(*fixture){
		"Snapshots": testSnapshots, "DatedRows": testDatedRows, "Transactions": testTransactions, "Capabilities": testCapabilities,
		"PartialRows": testPartialRows, "PartialRowsOfOneDay": testPartialRowsOfOneDay, "Scopes": testScopes, "Widening": testWidening,
	}
	for action := range schema.GetRuleActions() {
		tests["Action/"+string(action)] = func(f *fixture) { testAction(f, action) }
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&fixture{T: t, store: s, address: newDatabase(t)})
		})
	}
}

// testAction changes a field with the given action in a key that has two versions. An action without expected rows fails.
func testAction(f *fixture, action job.Action) {
	expectedRows := map[job.Action][]string{
		job.Insert:       {"1 1900-01-01 2024-01-02 1 x x", "2 2024-01-02 2024-01-03 1 y x", "3 2024-01-03 9999-12-31 1 y y"},
		job.Update:       {"1 1900-01-01 2024-01-02 1 x x", "2 2024-01-02 9999-12-31 1 y y"},
		job.PunchThrough: {"1 1900-01-01 2024-01-02 1 x y", "2 2024-01-02 9999-12-31 1 y y"},
		job.Fixed:        {"1 1900-01-01 2024-01-02 1 x x", "2 2024-01-02 9999-12-31 1 y x"},
		job.Previous:     {"1 1900-01-01 2024-01-02 1 x ", "2 2024-01-02 9999-12-31 1 y x"},
	}
	setting := string(action)
	if action == job.Previous {
		setting = "{action: previous, of: a}"
	}
	f.setJob("fields: {a: insert, b: " + setting + "}")
	for i, row := range []string{"1,x,x", "1,y,x", "1,y,y"} {
		f.loadLines(fmt.Sprintf("2024-01-%02d", i+1), "id,a,b "+row)
	}
	f.assertRows(f.openDimension(), dimension.Query{IncludesAllVersions: true}, expectedRows[action]...)
}

// testSnapshots covers each line of the rule, a preview, a rerun, a correction, undo and reset.
func testSnapshots(f *fixture) {
	all := dimension.Query{IncludesAllVersions: true}
	f.setJob("fields: {a: insert, u: update, p: punch-through}, missing_keys: close")
	f.runLoad(f.newRequest("2024-01-01", "id,a,u,p 1,x,1,p 2,x,1,p 3,x,1,p 4,x,1,p"), report.Counts{ReadCount: 4, NewCount: 4})

	request := f.newRequest("2024-01-03", "id,a,u,p 1,y,2,q 2,x,2,p 3,x,1,p 5,x,1,p")
	request.KeepsAllRows = true
	preview, err := load.Preview(f.Context(), f.store, request)
	f.requireNoError(err)
	defer preview.Close()
	request.Preview = preview // the load fails unless its counts equal the preview's
	loaded := f.runLoad(request, report.Counts{ReadCount: 4, NewCount: 1, VersionedCount: 1, OverwrittenCount: 1, UnchangedCount: 1, ClosedCount: 1})
	for _, result := range []*load.Report{preview, loaded} {
		changes, err := result.ReadRows(report.Versioned, 0, 9)
		f.assertEqual("[{versioned rows.csv 2 [1] [{a insert x y} {u update 1 2} {p punch-through p q}] }] <nil>", changes, err)
	}
	request.Preview = nil
	f.assertEqual("2", f.runLoad(request, report.Counts{}).EarlierLoadID)
	d := f.openDimension()
	rows := []string{
		"1 1900-01-01 2024-01-03 1 x 1 q", "2 2024-01-03 9999-12-31 1 y 2 q", "1 1900-01-01 9999-12-31 2 x 2 p",
		"1 1900-01-01 9999-12-31 3 x 1 p", "1 1900-01-01 2024-01-03 4 x 1 p", "1 1900-01-01 9999-12-31 5 x 1 p",
	}
	sks := f.assertRows(d, all, rows...)
	pagedRows := testReaders(f, d, rows)

	// The correction reverts key 1 and reopens key 4.
	f.runLoad(f.newRequest("2024-01-03", "id,a,u,p 1,x,1,p 2,x,2,p 3,x,1,p 4,x,1,p 5,x,1,p"), report.Counts{ReadCount: 5, OverwrittenCount: 2, UnchangedCount: 3})
	f.assertRows(d, all, "1 1900-01-01 9999-12-31 1 x 1 p", rows[2], rows[3], "1 1900-01-01 9999-12-31 4 x 1 p", rows[5])
	_, err = pagedRows.ReadPage(0, 9)
	f.assertEqual("true", errors.Is(err, store.ErrStale))
	undone, err := dimension.Undo(f.Context(), f.store, f.job, dimension.UndoOptions{})
	f.assertEqual("3 0 3 <nil>", undone.LoadID, undone.RemovedCount, undone.RestoredCount, err)
	f.assertEqual(fmt.Sprint(sks), f.assertRows(d, all, rows...))

	reset, err := dimension.Reset(f.Context(), f.store, f.job, dimension.ResetOptions{})
	f.assertEqual("6 <nil>", reset.RemovedCount, err)
	f.assertEqual("1", f.runLoad(f.newRequest("2023-01-01", "id,a,u,p 1,z,1,p"), report.Counts{ReadCount: 1, NewCount: 1}).LoadID)
	f.assertEqual("[7]", f.assertRows(d, all, "1 1900-01-01 9999-12-31 1 z 1 p"))
}

// testReaders reads the table that testSnapshots has after two loads, and returns a listing of all its rows.
func testReaders(f *fixture, d *dimension.Dimension, rows []string) *dimension.PagedRows {
	ctx := f.Context()
	f.assertRows(d, dimension.Query{AsOfTime: "2024-01-02"}, rows[0], rows[2], rows[3], rows[4])
	f.assertRows(d, dimension.Query{IncludesAllVersions: true, IsMultiVersionOnly: true, SortColumn: "a", IsDescending: true}, rows[1], rows[0])
	first, isComplete, err := d.ReadFirstRows(ctx, dimension.Query{SearchText: "2"}, 9)
	f.assertEqual(rows[2]+" false <nil>", formatRows(first), isComplete, err)
	pagedRows, err := d.ListRows(ctx, dimension.Query{AsOfTime: "2024-01-02"})
	f.requireNoError(err)
	page, err := pagedRows.ReadPage(1, 1)
	f.assertEqual("4 1 "+rows[2]+" <nil>", pagedRows.Len(), pagedRows.OmittedCount, formatRows(page), err)
	pagedRows, err = d.ListRows(ctx, dimension.Query{IncludesAllVersions: true})
	f.requireNoError(err)

	versions, err := d.ReadHistory(ctx, first[0].Key)
	var lines []any
	for _, v := range versions {
		lines = append(lines, v.Number, v.FirstObservationTime, v.LoadID, v.File, v.Line)
	}
	f.assertEqual("[1 2024-01-01 1 rows.csv 3] <nil>", lines, err)
	lines = nil
	f.requireNoError(d.ScanDifferences(ctx, "2024-01-02", "2024-01-03", func(difference dimension.Difference) error {
		lines = append(lines, difference.Kind, difference.Key, difference.Fields[1])
		return nil
	}))
	f.assertEqual("changed [1] {u update 1 2} changed [2] {u update 1 2} removed [4] {u update 1 } added [5] {u update  1}", lines...)
	keyCount, rowCount, err := d.ScanViolations(ctx, func(p store.Violation) error { return errors.New(p.Description) })
	f.assertEqual("5 6 <nil>", keyCount, rowCount, err)
	entries, err := d.ListLoads(ctx)
	f.requireNoError(err)
	f.assertEqual("2 2024-01-03 [rows.csv] 1", len(entries), entries[1].LoadTime, entries[1].Files, entries[1].ClosedCount)
	storage, err := d.MeasureStorage(ctx)
	f.assertEqual("{6 4 12 3} <nil>", storage, err)
	return pagedRows
}

// testDatedRows covers dated rows, deletes, rows of equal time, and the guards on dates.
func testDatedRows(f *fixture) {
	const header = "id,a,op,at "
	f.setJob(`fields: {a: insert}, effective_date: at, delete_when: 'op == "D"', intervals: daily, first_version_from: effective-date`)
	f.runLoad(f.newRequest("2024-02-01", header+"1,y,U,2024-01-05 1,x,U,2024-01-01 2,x,U,2024-01-01 2,,D,2024-01-03 3,x,U,2024-01-02T09:00 3,y,U,2024-01-02T10:00"),
		report.Counts{ReadCount: 6, NewCount: 3, VersionedCount: 1, DeletedCount: 1, UnchangedCount: 1})
	f.assertLoadRefused(f.newRequest("2024-02-02", header+"1,a,U,2024-01-09 1,b,U,2024-01-09"), "lines 2 and 3")
	request := f.newRequest("2024-02-02", header+"1,z,U,2024-01-05 2,x,U,2024-01-07 4,x,U,2999-01-01")
	_, err := load.Run(f.Context(), f.store, request)
	f.assertError(err, "1 row dated more than a day ahead")
	f.assertError(err, `id "1" at 2024-01-05: a is "z", but "y" was loaded`)
	request.IsForced = true
	f.runLoad(request, report.Counts{ReadCount: 3, NewCount: 1, VersionedCount: 1, OverwrittenCount: 1})
	f.assertRows(f.openDimension(), dimension.Query{IncludesAllVersions: true}, "1 2024-01-01 2024-01-04 1 x", "2 2024-01-05 9999-12-31 1 z",
		"1 2024-01-01 2024-01-02 2 x", "2 2024-01-07 9999-12-31 2 x", "1 2024-01-02 9999-12-31 3 y", "1 2999-01-01 9999-12-31 4 x")
}

// testTransactions covers the writes that must leave nothing, and a renamed field.
func testTransactions(f *fixture) {
	ctx, rollback := f.Context(), rollbackStore{f.store}
	f.setJob("fields: {a: insert}, missing_keys: close")
	request := f.newRequest("2024-01-01", "id,a 1,x")
	_, err := load.Run(ctx, rollback, request)
	f.assertError(err, "not committed")
	_, err = dimension.Open(f.store, f.job)
	f.assertEqual("true", errors.Is(err, store.ErrNotLoaded))
	f.runLoad(request, report.Counts{ReadCount: 1, NewCount: 1})

	f.assertLoadRefused(f.newRequest("2024-01-02", "id,a"), "would close 1 of 1 open key")
	f.assertLoadRefused(f.newRequest("2999-01-01", "id,a 1,y"), "more than a day ahead")
	_, err = load.Run(ctx, rollback, f.newRequest("2024-01-02", "id,a 1,z"))
	f.assertError(err, "not committed")
	_, err = dimension.Undo(ctx, rollback, f.job, dimension.UndoOptions{})
	f.assertError(err, "not committed")
	_, err = dimension.Reset(ctx, f.store, f.job, dimension.ResetOptions{IsDryRun: true})
	f.requireNoError(err)

	f.setJob("fields: {b: {action: insert, from: a}}, missing_keys: close")
	f.assertEqual("2", f.runLoad(f.newRequest("2024-01-03", "id,a 1,y"), report.Counts{ReadCount: 1, VersionedCount: 1}).LoadID)
	d := f.openDimension()
	f.assertEqual("[{b text 6 insert}]", d.Columns()[5:])
	f.assertRows(d, dimension.Query{IncludesAllVersions: true}, "1 1900-01-01 2024-01-03 1 x", "2 2024-01-03 9999-12-31 1 y")
}

// testCapabilities compares each flag with the interfaces and the behaviour that it announces.
func testCapabilities(f *fixture) {
	ctx, capabilities := f.Context(), f.store.GetCapabilities()
	f.setJob("fields: {a: insert}")
	f.runLoad(f.newRequest("2024-01-03", "id,a 1,y"), report.Counts{ReadCount: 1, NewCount: 1})
	f.requireNoError(store.RunTx(ctx, f.store, f.job, store.ModeLoad, func() {}, func(tx store.Tx, d store.Dimension) error {
		_, isRowStore := d.(store.RowStore)
		_, isPlanner := d.(store.Planner)
		_, isQuerier := d.(store.Querier)
		_, isRewriteStore := d.(store.RewriteStore)
		other := f.job.Clone()
		other.Table += "_other"
		_, err := tx.OpenDimension(ctx, other)
		f.assertEqual(fmt.Sprint(capabilities.HasRowAccess, !capabilities.HasRowAccess, capabilities.CanQuery, capabilities.CanRewrite, capabilities.HasMultiTableTx),
			isRowStore, isPlanner, isQuerier, isRewriteStore, err == nil)
		if !isRowStore && slices.Contains([]bool{capabilities.HasRepairSQL, capabilities.CanAdoptTables, capabilities.AcceptsLateLoads}, true) {
			f.Error("repair SQL, adoption and late loads require a RowStore")
		}
		return nil
	}))
	late := f.newRequest("2024-01-01", "id,a 1,x")
	if !capabilities.AcceptsLateLoads {
		f.assertLoadRefused(late, "before that of load 1")
		return
	}
	f.runLoad(late, report.Counts{ReadCount: 1, VersionedCount: 1})
	f.assertRows(f.openDimension(), dimension.Query{IncludesAllVersions: true}, "1 1900-01-01 2024-01-03 1 x", "2 2024-01-03 9999-12-31 1 y")
}
