package etl_test

import (
	"testing"

	"dimly/etl"
	"dimly/etl/value"
)

const spansQuery = "SELECT sk, valid_from, valid_to, a FROM dim WHERE sk > 0 ORDER BY id, version"

func TestChangedActionPreservesHistoryOnReload(t *testing.T) {
	const file = "id,a,day 1,x,2024-01-01 1,y,2024-02-01"
	withAction := func(action string) string { return "keys: [id], effective_date: day, fields: {a: " + action + "}" }
	for _, actions := range [][2]string{{"insert", "update"}, {"insert", "punch-through"}, {"update", "insert"}} {
		w := newFixture(t, withAction(actions[0]))
		w.loadLines("2024-05-01", file)
		before := w.runSQL(spansQuery)
		w.setJob(withAction(actions[1]))
		w.loadLines("2024-05-02", file)
		w.assertRows(spansQuery, before...)
	}

	w := newFixture(t, withAction("insert"))
	w.loadLines("2024-05-01", file)
	w.setJob(withAction("update"))
	w.loadLines("2024-05-02", "id,a,day 1,z,2024-02-01")
	w.assertRows(spansQuery, "1|1900-01-01|2024-02-01|x", "2|2024-02-01|9999-12-31|z")
}

func TestEarlierMinDateAcceptsOlderRows(t *testing.T) {
	w := newFixture(t, "keys: [id], effective_date: day, fields: {a: insert}, min_date: 2000-01-01")
	w.loadLines("2024-05-01", "id,a,day 1,x,2024-01-01")
	w.setJob("keys: [id], effective_date: day, fields: {a: insert}")
	w.loadLines("2024-05-02", "id,a,day 1,old,1995-01-01")
	w.assertRows(spansQuery, "2|1900-01-01|2024-01-01|old", "1|2024-01-01|9999-12-31|x")
}

func TestSnapshotClosesVersionWithEditedEnd(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {a: insert}, missing_keys: close")
	w.loadLines("2024-01-01", "id,a 1,x 2,y")
	w.runSQL("UPDATE dim SET valid_to = '2025-01-01' WHERE id = '1'")
	w.loadLines("2024-02-01", "id,a 1,x 2,y")
	w.loadLines("2024-03-01", "id,a 2,y")
	w.assertRows(spansQuery, "1|1900-01-01|2024-03-01|x", "2|1900-01-01|9999-12-31|y")
}

func TestEquivalentEditedFormatIsUnchanged(t *testing.T) {
	const file = "id,a,day,flag 1,,2024-01-01,true"
	w := newFixture(t, "keys: [id], fields: {a: insert, day: {action: insert, type: timestamp}, flag: {action: insert, type: boolean}}")
	w.loadLines("2024-01-01", file)
	w.runSQL("UPDATE dim SET a = '', day = datetime(day), flag = 'true' WHERE id = '1'")
	if actual := w.loadLines("2024-02-01", file).Counts; actual != (etl.Counts{ReadCount: 1, UnchangedCount: 1}) {
		t.Errorf("actual %+v, expected the row unchanged", actual)
	}
}

func TestReloadedOlderFileReportsEarlierLoad(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {a: insert}")
	w.loadLines("2024-01-01", "id,a 1,typo")
	w.loadLines("2024-01-01", "id,a 1,corrected")
	w.assertContains(joinNotes(w.loadLines("2024-02-01", "id,a 1,typo")), "already load 1", "undo")

	w = newFixture(t, "keys: [id], fields: {a: insert}, effective_date: day, missing_keys: close")
	w.loadLines("2024-01-01", "id,a,day 1,x,2024-01-01")
	w.loadLines("2024-02-01", "id,a,day 1,x,2024-01-01 2,y,2024-02-01")
	w.assertContains(joinNotes(w.loadLines("2024-03-01", "id,a,day 1,x,2024-01-01")), "already load 1", "undo")
}

func TestExternallyDroppedColumnIsAddedAsNewField(t *testing.T) {
	w := newFixture(t, "keys: [id], fields: {a: insert, b: insert}")
	w.loadLines("2024-01-01", "id,a,b 1,x,1 2,y,2")
	w.runSQL("ALTER TABLE dim DROP COLUMN b")
	w.setJob("keys: [id], fields: {a: insert, b: {action: insert, type: integer}}")
	w.loadLines("2024-02-01", "id,a,b 1,x,1")
	w.loadLines("2024-03-01", "id,a,b 2,y,2")
	w.assertRows("SELECT id, version, b, typeof(b) FROM dim WHERE sk > 0", "1|1|1|integer", "2|1|2|integer")
}

func TestHistoryNamesTheLineThatReopenedAKey(t *testing.T) {
	const file = "id,a,day 2,y,2024-01-01 1,x,2024-01-01"
	w := newFixture(t, "keys: [id], fields: {a: insert}, effective_date: day, missing_keys: close")
	w.loadLines("2024-02-01", file)
	w.loadLines("2024-03-01", "id,a,day 2,y,2024-01-01")
	w.loadLines("2024-04-01", file)
	versions, err := w.openDimension().ReadHistory(t.Context(), []value.Value{value.Str("1")})
	w.requireNoError(err)
	if len(versions) != 2 || versions[1].LoadID != 3 || versions[1].Line != 3 {
		t.Errorf("actual %+v, expected a second version from line 3 of load 3", versions)
	}
}

func TestExternallyDeletedKeyStartsNewHistory(t *testing.T) {
	for _, method := range []string{"sequence", "table-max"} {
		w := newFixture(t, "keys: [id], fields: {a: insert}, effective_date: day, technical_key: {name: sk, method: "+method+"}")
		w.loadLines("2024-05-01", "id,a,day 1,x,2024-03-01")
		w.runSQL("DELETE FROM dim WHERE id = '1'")
		w.loadLines("2024-05-02", "id,a,day 1,y,2024-01-01")
		w.loadLines("2024-05-03", "id,a,day 1,z,2024-02-01")
		w.assertRows("SELECT valid_from, valid_to, a FROM dim WHERE sk > 0 ORDER BY version", "1900-01-01|2024-02-01|y", "2024-02-01|9999-12-31|z")
	}
}
