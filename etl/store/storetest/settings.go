package storetest

import (
	"fmt"

	"dimly/etl/dimension"
	"dimly/etl/report"
)

// testPartialRows covers optional, ignore_null, fixed and previous in loads without dates, across a gap and a correction.
func testPartialRows(f *fixture) {
	all := dimension.Query{IncludesAllVersions: true}
	f.setJob(`fields: {a: {action: insert, ignore_null: true}, o: {action: insert, optional: true}, f: fixed, old_a: {action: previous, of: a}},
		missing_keys: close`)
	f.runLoad(f.newRequest("2024-01-01", "id,a,f 1,x, 2,,k 3,x,k 4,x,k"), report.Counts{ReadCount: 4, NewCount: 4})
	loaded := f.runLoad(f.newRequest("2024-01-02", "id,a,o,f 1,y,,k 2,x,o,m 4,,,k"),
		report.Counts{ReadCount: 3, VersionedCount: 1, OverwrittenCount: 1, UnchangedCount: 1, ClosedCount: 1})
	f.assertNote(loaded, "fixed", "1 change")
	f.runLoad(f.newRequest("2024-01-03", "id,a,o,f 1,z,,k 2,,o,m 3,,o,k 4,,o,k"), report.Counts{ReadCount: 4, VersionedCount: 3, UnchangedCount: 1})
	d := f.openDimension()
	rows := []string{
		"1 1900-01-01 2024-01-02 1 x  k ", "2 2024-01-02 2024-01-03 1 y  k x", "3 2024-01-03 9999-12-31 1 z  k y", "1 1900-01-01 9999-12-31 2 x o k ",
		"1 1900-01-01 2024-01-02 3 x  k ", "2 2024-01-03 9999-12-31 3 x o k ", "1 1900-01-01 2024-01-03 4 x  k ", "2 2024-01-03 9999-12-31 4 x o k ",
	}
	f.assertRows(d, all, rows...)

	// The correction says nothing about a and o, so they revert.
	f.runLoad(f.newRequest("2024-01-03", "id,a,f 1,,k 2,,m 3,,k 4,,k"), report.Counts{ReadCount: 4, OverwrittenCount: 3, UnchangedCount: 1})
	f.assertRows(d, all, rows[0], "2 2024-01-02 9999-12-31 1 y  k x", rows[3], rows[4], "2 2024-01-03 9999-12-31 3 x  k ", "1 1900-01-01 9999-12-31 4 x  k ")
}

// testPartialRowsOfOneDay covers a daily feed in which each row states only what changed.
func testPartialRowsOfOneDay(f *fixture) {
	const header = "id,a,u,at "
	f.setJob(`fields: {a: {action: insert, ignore_null: true}, u: {action: update, ignore_null: true}, old_u: {action: previous, of: u}},
		effective_date: at, intervals: daily`)
	f.runLoad(f.newRequest("2024-02-01", header+"1,x,1,2024-01-01 1,y,,2024-01-02T09:00 1,z,2,2024-01-02T10:00 2,x,1,2024-01-01 2,y,,2024-01-02T09:00"),
		report.Counts{ReadCount: 5, NewCount: 2, VersionedCount: 2, UnchangedCount: 1})

	// Key 1 has a repeated old row and a correction, and key 2 a later row of its last day.
	request := f.newRequest("2024-02-02", header+"1,x,1,2024-01-01 1,,3,2024-01-02T10:00 2,,2,2024-01-02T10:00")
	request.IsForced = true
	f.runLoad(request, report.Counts{ReadCount: 3, OverwrittenCount: 2, UnchangedCount: 1})
	f.assertRows(f.openDimension(), dimension.Query{IncludesAllVersions: true},
		"1 1900-01-01 2024-01-01 1 x 1 ", "2 2024-01-02 9999-12-31 1 y 3 1", "1 1900-01-01 2024-01-01 2 x 1 ", "2 2024-01-02 9999-12-31 2 y 2 1")
}

// testScopes covers close_within: two scopes at one time, a correction, and the mass-close guard.
func testScopes(f *fixture) {
	f.setJob("fields: {region: insert}, missing_keys: close, close_within: [region]")
	f.runLoad(f.newRequest("2024-01-01", "id,region 1,n 2,n 3,s 4,s 5, 6, 7,w"), report.Counts{ReadCount: 7, NewCount: 7})
	f.assertLoadRefused(f.newRequest("2024-01-02", "id,region 9,n"), "would close 2 of 2 open keys")
	f.runLoad(f.newRequest("2024-01-02", "id,region 1,n 7,n"), report.Counts{ReadCount: 2, VersionedCount: 1, UnchangedCount: 1, ClosedCount: 1})

	// The correction removes the row that moved key 7, which is then outside its scope.
	f.loadLines("2024-01-02", "id,region 1,n")
	f.runLoad(f.newRequest("2024-01-02", "id,region 3,s 5,"), report.Counts{ReadCount: 2, UnchangedCount: 2, ClosedCount: 2})
	f.assertRows(f.openDimension(), dimension.Query{IncludesAllVersions: true},
		"1 1900-01-01 9999-12-31 1 n", "1 1900-01-01 2024-01-02 2 n", "1 1900-01-01 9999-12-31 3 s", "1 1900-01-01 2024-01-02 4 s",
		"1 1900-01-01 9999-12-31 5 ", "1 1900-01-01 2024-01-02 6 ", "1 1900-01-01 9999-12-31 7 w")
}

// testWidening widens two fields, and undoes that load.
func testWidening(f *fixture) {
	const fields = "fields: {n: {action: update, type: %s}, d: {action: update, type: %s}}"
	all := dimension.Query{IncludesAllVersions: true}
	f.setJob(fmt.Sprintf(fields, "integer", "date"))
	f.loadLines("2024-01-01", "id,n,d 1,10,2020-01-01 2,7,2020-01-01 3,7,2020-01-01")
	f.setJob(fmt.Sprintf(fields, "decimal", "timestamp"))
	f.runLoad(f.newRequest("2024-01-02", "id,n,d 1,10.5,2020-01-01T09:00 2,7.0,2020-01-01"), report.Counts{ReadCount: 2, OverwrittenCount: 1, UnchangedCount: 1})
	unchangedRows := []string{"1 1900-01-01 9999-12-31 2 7 2020-01-01", "1 1900-01-01 9999-12-31 3 7 2020-01-01"}
	f.assertRows(f.openDimension(), all, "1 1900-01-01 9999-12-31 1 10.5 2020-01-01 09:00:00", unchangedRows[0], unchangedRows[1])
	_, err := dimension.Undo(f.Context(), f.store, f.job, dimension.UndoOptions{})
	f.requireNoError(err)
	d := f.openDimension()
	f.assertEqual("integer date", d.Columns()[5].Type, d.Columns()[6].Type)
	f.assertRows(d, all, "1 1900-01-01 9999-12-31 1 10 2020-01-01", unchangedRows[0], unchangedRows[1])
}
