package sqlite

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/internal/atomicfile"
	"dimly/etl/internal/native"
	"dimly/etl/store"
)

// prepareFileForWrite adds three checks of an existing file that SQLite lacks.
func prepareFileForWrite(path string, info fs.FileInfo) error {
	switch {
	case info.Size() == 1: // SQLite treats it as empty, and would overwrite it
		return &native.Error{Code: lib.SQLITE_NOTADB}
	case info.Mode().Perm()&0o222 == 0: // root could write it, but the permission is deliberate
		return &native.Error{Code: lib.SQLITE_READONLY}
	}
	// Reading a read-only database leaves read-only -wal and -shm files, which would make every later load fail.
	for _, suffix := range []string{"-wal", "-shm"} {
		if sidecar, err := os.Lstat(path + suffix); err == nil && sidecar.Mode().IsRegular() && sidecar.Mode().Perm()&0o222 == 0 {
			_ = os.Chmod(path+suffix, info.Mode().Perm()) // on failure, the load fails and reports the cause
		}
	}
	return nil
}

// IsDatabase reports whether the file starts as a SQLite database does.
func IsDatabase(path string) bool {
	const magic = "SQLite format 3\x00"
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // reading a pipe would consume its first bytes
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len(magic))
	_, err = io.ReadFull(f, head)
	return err == nil && string(head) == magic
}

// resolvePath returns the absolute path of the file that path names, even through a dangling symbolic link.
func resolvePath(path string) string {
	const maxLinks = 40
	path = atomicfile.ResolvePath(path)
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		path = atomicfile.ResolvePath(target)
	}
	return path
}

func fileExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// beginWithFallbacks is beginTransaction with the fallbacks for a database that cannot be written.
func (tx *Tx) beginWithFallbacks() error {
	err := tx.beginTransaction()
	if tx.isWritable() {
		return err
	}
	if code := native.GetPrimaryCode(err); code == lib.SQLITE_READONLY || code == lib.SQLITE_CANTOPEN { // no -wal or -shm file can be created
		err = tx.reconnectUnlocked()
	}
	if err != nil || tx.mode != store.ModeRevertPreview {
		return err
	}
	return tx.beginPreviewWrites()
}

func (tx *Tx) reconnectUnlocked() error {
	c, err := native.OpenUnlocked(tx.conn.Context(), tx.realPath)
	if err != nil {
		return err
	}
	tx.conn.Close()
	tx.conn = c
	return tx.beginTransaction()
}

// beginPreviewWrites turns a read transaction into one that writes: on the database if that is
// writable, and otherwise on a temporary copy.
func (tx *Tx) beginPreviewWrites() error {
	tx.mode = store.ModeRevert
	info, err := os.Stat(tx.realPath)
	if err != nil {
		return err
	}
	if tx.conn.IsReadOnly() || prepareFileForWrite(tx.realPath, info) != nil || !canCreateFiles(filepath.Dir(tx.realPath)) {
		duplicate, err := tx.conn.CopyToTemporary()
		if err != nil {
			return err
		}
		tx.conn.Close()
		tx.conn, tx.isTemporaryCopy = duplicate, true
	} else if err := tx.conn.Exec("ROLLBACK"); err != nil {
		return err
	}
	return tx.beginTransaction()
}

func canCreateFiles(directory string) bool {
	probe, err := os.CreateTemp(directory, ".dimly-")
	if err != nil {
		return false
	}
	_ = probe.Close()
	_ = os.Remove(probe.Name())
	return true
}
