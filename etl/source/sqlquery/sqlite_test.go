package sqlquery

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"dimly/etl/job"
	"dimly/etl/source"
)

func TestSQLiteFileIsNeverCreatedOrModified(t *testing.T) {
	directory := t.TempDir()
	path := filepath.Join(directory, "staging.db")
	if _, err := ListTables(t.Context(), path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("actual error %v, expected a missing file", err)
	}
	if entries, _ := os.ReadDir(directory); len(entries) > 0 {
		t.Fatalf("%v was created", entries)
	}
	t.Run("create", func(t *testing.T) {
		requireNoError(t, connectWriter(t, path)("PRAGMA journal_mode = WAL; CREATE TABLE stores AS SELECT 1"))
	})
	before, err := os.ReadFile(path)
	requireNoError(t, err)
	rows, _, err := readRows(t.Context(), path, source.Options{Settings: job.Source{Table: "stores"}})
	requireNoError(t, err)
	after, _ := os.ReadFile(path)
	if entries, _ := os.ReadDir(directory); rows != "1" || len(entries) != 1 || !bytes.Equal(before, after) {
		t.Errorf("actual rows %q and files %v, expected one row and the unchanged file", rows, entries)
	}
}

func TestOtherFileIsNotDatabase(t *testing.T) {
	path := filepath.Join(t.TempDir(), "stores.csv")
	requireNoError(t, os.WriteFile(path, []byte("id\n1\n"), 0o600))
	for _, location := range []string{path, filepath.Dir(path)} {
		if _, err := ListTables(t.Context(), location); !errors.Is(err, ErrNotDatabase) {
			t.Errorf("%s: actual error %v, expected ErrNotDatabase", location, err)
		}
	}
}

func TestReadingTheWarehouseKeepsItsLocks(t *testing.T) {
	for _, journalMode := range []string{"WAL", "DELETE"} {
		db := createDatabase(t, "sqlite")
		db.exec("PRAGMA journal_mode = "+journalMode, "CREATE TABLE stores AS SELECT 1", "BEGIN IMMEDIATE", "INSERT INTO stores VALUES (2)")
		before := countProcessLocks()
		if before == 0 {
			t.Skip("the system does not list file locks")
		}
		db.assertRows("SELECT * FROM stores", "1")
		if after := countProcessLocks(); after != before {
			t.Errorf("%s: actual lock count %d, expected %d", journalMode, after, before)
		}
		db.exec("COMMIT")
		db.assertRows("SELECT * FROM stores", "1\n2")
	}
}

// countProcessLocks counts the file locks that are held through this process's descriptors.
func countProcessLocks() (lockCount int) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", os.Getpid()))
	for _, path := range paths {
		info, _ := os.ReadFile(path)
		lockCount += strings.Count(string(info), "lock:")
	}
	return lockCount
}

func TestWaitForSQLiteLockCanBeCancelled(t *testing.T) {
	db := createDatabase(t, "sqlite")
	db.exec("BEGIN EXCLUSIVE")
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	start := time.Now()
	if _, err := ListTables(ctx, db.location); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > 5*time.Second {
		t.Errorf("actual error %v after %s, expected the context's", err, time.Since(start))
	}
}

func TestSQLiteVirtualTables(t *testing.T) {
	db := createDatabase(t, "sqlite")
	db.exec("CREATE VIRTUAL TABLE notes USING fts5(body)", "INSERT INTO notes VALUES ('open late')")
	if rows, _, err := db.readTable("notes"); err != nil || rows != "open late" {
		t.Errorf("unexpected rows %q or error %v", rows, err)
	}
	if names, err := ListTables(t.Context(), db.location); err != nil || len(names) != 1 {
		t.Errorf("actual tables %q and error %v, expected no shadow tables", names, err)
	}
}
