package sqlite

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func parseJob(t *testing.T, database, table string) *job.Job {
	t.Helper()
	j, err := job.Parse(fmt.Appendf(nil, "{source: test.csv, database: %q, table: %s, keys: [id], fields: {name: insert}}", database, table), "test job")
	requireNoError(t, err)
	return j
}

// openBothDimensions starts a transaction on the tables a and b of the database at path.
func openBothDimensions(t *testing.T, path string, mode store.Mode) (*Tx, []*Dimension) {
	t.Helper()
	tx, err := openTx(t.Context(), path, mode, 2)
	requireNoError(t, err)
	var dimensions []*Dimension
	for _, table := range []string{"a", "b"} {
		d, err := tx.OpenDimension(t.Context(), parseJob(t, path, table))
		requireNoError(t, err)
		dimensions = append(dimensions, d.(*Dimension))
	}
	return tx, dimensions
}

// beginLoads starts the next load of each dimension.
func beginLoads(t *testing.T, dimensions []*Dimension) []*journal.Load {
	t.Helper()
	var loads []*journal.Load
	for _, d := range dimensions {
		id := len(d.Loads) + 1
		at := value.Time(fmt.Sprintf("2024-01-%02d", id))
		load := &journal.Load{ID: id, SortTime: at, LatestTime: at, RunTime: at, StartTime: at, Columns: d.Layout.Names, Types: d.Layout.Types, Actions: d.Layout.Actions}
		requireNoError(t, d.BeginLoad(load))
		loads = append(loads, load)
	}
	return loads
}

// writeNewKeys adds the key to each dimension, with interleaved calls. It does not finish the loads.
func writeNewKeys(t *testing.T, dimensions []*Dimension, key string) []*journal.Load {
	t.Helper()
	loads := beginLoads(t, dimensions)
	for i, d := range dimensions {
		d.EnablePipelining()
		version := scd.Version{SK: d.AllocateSK(), Number: 1, From: loads[i].StartTime, To: scd.OpenEnd}
		_, err := d.WriteMember(store.Member{Key: []value.Value{value.Str(key)}}, []scd.Version{version})
		requireNoError(t, err)
	}
	return loads
}

func finishLoads(t *testing.T, dimensions []*Dimension, loads []*journal.Load) {
	t.Helper()
	for i, d := range dimensions {
		requireNoError(t, d.FinishLoad(loads[i], true))
	}
}

func commitNewKeys(t *testing.T, path, key string) {
	t.Helper()
	tx, dimensions := openBothDimensions(t, path, store.ModeLoad)
	defer tx.Close()
	finishLoads(t, dimensions, writeNewKeys(t, dimensions, key))
	requireNoError(t, tx.Commit(t.Context()))
}

// assertLoadCount checks that each table has one row for each of the expected loads, and valid fingerprints.
func assertLoadCount(t *testing.T, path string, expected int) {
	t.Helper()
	tx, dimensions := openBothDimensions(t, path, store.ModePreview)
	defer tx.Close()
	for _, d := range dimensions {
		rowCount, err := tx.conn.QueryValue("SELECT count(id) FROM " + d.Layout.quotedTable)
		requireNoError(t, err)
		if len(d.Loads) != expected || rowCount.Int() != int64(expected) {
			t.Errorf("table %s: expected %d loads and rows, actual %d and %v", d.Job.Table, expected, len(d.Loads), rowCount)
		}
		if d.mayHaveEdits() || !d.hasValidFingerprints() {
			t.Errorf("table %s: expected valid fingerprints and no edits, actual state %+v", d.Job.Table, d.state)
		}
	}
}

func TestOneTransactionCommitsTwoDimensions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	for index, key := range []string{"x", "y", "z"} {
		commitNewKeys(t, path, key)
		assertLoadCount(t, path, index+1)
	}
}

func TestRollbackDiscardsBothDimensions(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	rollBackNewKeys := func() {
		tx, dimensions := openBothDimensions(t, path, store.ModeLoad)
		defer tx.Close()
		finishLoads(t, dimensions, writeNewKeys(t, dimensions, "y"))
	}
	rollBackNewKeys()
	if fileExists(path) {
		t.Fatal("expected no database after the first transaction was rolled back")
	}
	commitNewKeys(t, path, "x")
	rollBackNewKeys()
	assertLoadCount(t, path, 1)
}

func TestCommitFailsIfOneLoadIsUnfinished(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	commitNewKeys(t, path, "x")
	tx, dimensions := openBothDimensions(t, path, store.ModeLoad)
	finishLoads(t, dimensions[:1], writeNewKeys(t, dimensions, "y"))
	if tx.Commit(t.Context()) == nil {
		t.Error("expected an error from Commit")
	}
	tx.Close()
	assertLoadCount(t, path, 1)
}

func TestTwoDimensionsUseSeparateTemporaryTables(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	commitNewKeys(t, path, "x")
	tx, _ := openBothDimensions(t, path, store.ModeRevert)
	requireNoError(t, tx.conn.ExecAll("DROP INDEX idx_a_key", "DROP INDEX idx_b_key",
		"CREATE TABLE fact (a REFERENCES a, b REFERENCES b)", "INSERT INTO fact VALUES (1, 1)"))
	requireNoError(t, tx.Commit(t.Context()))
	tx.Close()

	tx, dimensions := openBothDimensions(t, path, store.ModeRevert)
	defer tx.Close()
	for _, d := range dimensions {
		requireNoError(t, d.PrepareLookups())
		requireNoError(t, d.PrepareLookups())
		member, err := d.ReadMember([]value.Value{value.Str("x")})
		requireNoError(t, err)
		result, err := d.Clear(t.Context())
		requireNoError(t, err)
		if len(member.Rows) != 1 || len(result.Orphans) != 1 {
			t.Errorf("table %s: expected one row and one table with orphans, actual %v and %v", d.Job.Table, member.Rows, result.Orphans)
		}
	}
}

func TestOpenDimensionRefusesAnotherDatabase(t *testing.T) {
	directory := t.TempDir()
	tx, _ := openBothDimensions(t, filepath.Join(directory, "test.db"), store.ModeLoad)
	defer tx.Close()
	_, err := tx.OpenDimension(t.Context(), parseJob(t, filepath.Join(directory, "other.db"), "c"))
	if err == nil || !strings.Contains(err.Error(), "cannot use both") {
		t.Errorf("expected a refusal of other.db, actual %v", err)
	}
	_, err = tx.OpenDimension(t.Context(), parseJob(t, directory+"/./test.db", "c"))
	requireNoError(t, err)
}

// The parent's second row is still in its insert batch when the child's foreign key is checked.
func TestForeignKeySeesParentRowsOfTheSameTransaction(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	tx, dimensions := openBothDimensions(t, path, store.ModeLoad)
	finishLoads(t, dimensions[:1], beginLoads(t, dimensions[:1]))
	requireNoError(t, tx.conn.Exec(`CREATE TABLE b (`+dimensions[1].Job.TechnicalKey+` INTEGER PRIMARY KEY, version INTEGER, `+
		dimensions[1].Job.ValidFrom+` TEXT, `+dimensions[1].Job.ValidTo+` TEXT, id TEXT, name TEXT REFERENCES a (id))`))
	requireNoError(t, tx.Commit(t.Context()))
	tx.Close()

	loadChild := func(parentKey string) error {
		tx, dimensions := openBothDimensions(t, path, store.ModeLoad)
		defer tx.Close()
		loads := beginLoads(t, dimensions)
		insertKey := func(index int, key, name string) {
			d, encoded := dimensions[index], string(value.AppendAll(nil, []value.Value{value.Str(key), value.Str(name)}))
			sk := d.AllocateSK()
			requireNoError(t, d.TrackNewKey(sk, encoded, loads[index]))
			requireNoError(t, d.InsertMember(sk, encoded))
		}
		insertKey(0, "first", "x")
		insertKey(0, "second", "x")
		insertKey(1, "child", parentKey)
		if _, err := dimensions[1].CheckForeignKeys(loads[1]); err != nil {
			return err
		}
		finishLoads(t, dimensions, loads)
		return tx.Commit(t.Context())
	}
	if err := loadChild("missing"); err == nil || !strings.Contains(err.Error(), "foreign key") {
		t.Errorf("expected a foreign key error for a missing parent, actual %v", err)
	}
	requireNoError(t, loadChild("second"))

	tx, _ = openBothDimensions(t, path, store.ModeRead)
	defer tx.Close()
	rowCount, err := tx.conn.QueryValue("SELECT count(*) FROM b JOIN a ON a.id = b.name")
	if err != nil || rowCount.Int() != 1 {
		t.Errorf("expected one child row with a parent, actual %v, %v", rowCount, err)
	}
}
