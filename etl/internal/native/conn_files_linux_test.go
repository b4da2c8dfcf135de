package native

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"
)

// createWALDatabase returns a connection to a database in WAL mode, whose table t fills many pages.
func createWALDatabase(t *testing.T) (*Conn, string) {
	path := filepath.Join(t.TempDir(), "test #1?.db")
	c, err := connect(t.Context(), path, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE, "")
	requireNoError(t, err)
	requireNoError(t, c.ExecAll("PRAGMA journal_mode = WAL",
		"CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) SELECT i, 1 AS v FROM n"))
	return c, path
}

func TestReadErrorIsNotReportedAsCorruption(t *testing.T) {
	for checkpoint, opcode := range map[string]int32{"PRAGMA wal_checkpoint(TRUNCATE)": lib.SQLITE_FCNTL_FILE_POINTER, "SELECT 1": lib.SQLITE_FCNTL_JOURNAL_POINTER} {
		c, _ := createWALDatabase(t)
		defer c.Close()
		requireNoError(t, c.ExecAll(checkpoint, "BEGIN", "SELECT 1 FROM sqlite_master", "PRAGMA shrink_memory"))
		// Reading the test's own unmapped addresses fails with EIO.
		failing, err := os.Open("/proc/self/mem")
		if err != nil {
			t.Skip(err)
		}
		defer failing.Close()
		descriptor := libc.AtomicLoadPInt32(c.getFile(opcode).handle + unsafe.Offsetof(lib.TunixFile{}.Fh))
		requireNoError(t, unix.Dup3(int(failing.Fd()), int(descriptor), 0))
		err = c.Exec("SELECT sum(v) FROM t")
		if cause, ok := errors.AsType[*Error](err); !ok || cause.Code != lib.SQLITE_IOERR_READ {
			t.Errorf("actual %v, expected a read error", err)
		}
	}
}

func TestUnlockedReadStopsWhenAWriterChangesTheFile(t *testing.T) {
	c, path := createWALDatabase(t)
	c.Close()
	reader, err := OpenUnlocked(t.Context(), path)
	requireNoError(t, err)
	defer reader.Close()
	err = reader.Query("SELECT i, v FROM t", nil, func(row *Statement) error {
		if row.ReadValues()[1].Int() != 1 {
			t.Fatalf("row %d comes from a later transaction", row.ReadValues()[0].Int())
		}
		if row.ReadValues()[0].Int() != 1 {
			return nil
		}
		writer, err := connect(t.Context(), path, lib.SQLITE_OPEN_READWRITE, "")
		requireNoError(t, err)
		defer writer.Close()
		return writer.Exec("UPDATE t SET v = 2")
	})
	if GetPrimaryCode(err) != lib.SQLITE_BUSY {
		t.Fatalf("actual %v, expected SQLITE_BUSY", err)
	}
}

func TestEveryConnectionUsesFullSync(t *testing.T) {
	c, _ := createWALDatabase(t)
	defer c.Close()
	enabled, err := c.QueryValue("PRAGMA fullfsync")
	if err != nil || enabled.Int() != 1 {
		t.Fatalf("actual %v and %v, expected 1", enabled, err)
	}
}
