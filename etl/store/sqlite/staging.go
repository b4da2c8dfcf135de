package sqlite

// A new database is built in a staging file, which gets the database's name only after the commit.
// A failed first load thus leaves no file, and never unlinks a path that another process has opened.

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/store"
)

const stagingPrefix = ".dimly-new-"

// createDatabase connects to a staging file for tx.realPath, which does not exist.
func (tx *Tx) createDatabase(ctx context.Context) (err error) {
	const flags = lib.SQLITE_OPEN_READWRITE | lib.SQLITE_OPEN_CREATE
	// SQLite discards the log of a deleted database only if it finds the new one empty.
	if fileExists(tx.realPath+"-wal") || fileExists(tx.realPath+"-journal") {
		tx.conn, err = native.Open(ctx, tx.realPath, flags)
		return err
	}
	directory := filepath.Dir(tx.realPath)
	removeStaleStagingFiles(ctx, directory)
	tx.stagingPath = filepath.Join(directory, stagingPrefix+rand.Text())
	tx.conn, err = native.Open(ctx, tx.stagingPath, flags)
	return err
}

// publishStagingFile gives the committed staging file the database's name, unless that name is taken.
func (tx *Tx) publishStagingFile() error {
	if os.Link(tx.stagingPath, tx.realPath) != nil {
		// On a file system without hard links, this makes the next attempt write in place.
		c, err := native.Open(tx.conn.Context(), tx.realPath, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE)
		if err != nil {
			return err
		}
		c.Close()
		return fault.New(fault.Failure, "%w", store.ErrCreatedConcurrently).WithLocation(tx.path, 0).WithHint("Nothing was written. Try again.")
	}
	_ = os.Remove(tx.stagingPath) // Windows refuses while the file is open, so Close tries again
	if directory, err := os.Open(filepath.Dir(tx.realPath)); err == nil {
		_ = directory.Sync() // SQLite also ignores this error, since some file systems cannot sync a directory
		_ = directory.Close()
	}
	// SQLite names the write-ahead log after the path that it opened.
	if c, err := native.Open(tx.conn.Context(), tx.realPath, lib.SQLITE_OPEN_READWRITE); err == nil {
		tx.conn.Close()
		tx.conn = c
		tx.enableWAL()
	}
	return nil
}

func removeStaleStagingFiles(ctx context.Context, directory string) {
	entries, _ := os.ReadDir(directory) // the load does not depend on this cleanup
	for _, entry := range entries {
		path := filepath.Join(directory, entry.Name())
		if strings.HasPrefix(entry.Name(), stagingPrefix) && isStaleStagingFile(ctx, path, entry) {
			_ = os.Remove(path)
		}
	}
}

func isStaleStagingFile(ctx context.Context, path string, entry fs.DirEntry) bool {
	info, err := entry.Info()
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if info.Size() == 0 && time.Since(info.ModTime()) < time.Minute {
		return false // its load may not have locked it yet
	}
	c, err := native.Open(ctx, path, lib.SQLITE_OPEN_READWRITE)
	if err != nil {
		return false
	}
	defer c.Close()
	err = c.ExecAll("PRAGMA journal_mode = MEMORY", "BEGIN EXCLUSIVE")
	return err == nil || native.GetPrimaryCode(err) == lib.SQLITE_NOTADB || native.GetPrimaryCode(err) == lib.SQLITE_CORRUPT
}
