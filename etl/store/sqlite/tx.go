// Package sqlite stores dimensions and their journal in a plain SQLite file. All its SQL is here.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/store"
)

const busyTimeout = 10 * time.Second

// Store implements store.Store.
type Store struct{}

// GetCapabilities implements store.Store.
func (Store) GetCapabilities() store.Capabilities {
	return store.Capabilities{HasRowAccess: true, CanQuery: true, HasRepairSQL: true, CanAdoptTables: true, AcceptsLateLoads: true, CanRewrite: true, HasMultiTableTx: true}
}

// Begin implements store.Store. In the writing modes it waits up to busyTimeout for other writers.
func (Store) Begin(ctx context.Context, j *job.Job, mode store.Mode, _ func()) (store.Tx, error) {
	return openTx(ctx, j.ResolveDatabase(), mode, len(j.Keys)+len(j.Fields))
}

// Tx implements store.Tx.
type Tx struct {
	conn                *native.Conn
	path                string
	mode                store.Mode
	columnCount         int    // of the job, which decides the page size of a new database
	realPath            string // path, absolute and with its symbolic links resolved
	stagingPath         string // "" unless the transaction creates the database
	isTemporaryCopy     bool   // conn is on a temporary copy of the database
	isNewDatabase       bool   // the database had no schema when the transaction began
	isTunedForWrites    bool   // tuneForWrites has run
	isWAL               bool   // writes go to a write-ahead log, where they block no reader
	hasOpenedDimension  bool   // OpenDimension has run
	schemaVersion       int64  // at the start of the transaction, or after the last finishWrites
	tempTableCount      int    // keeps the dimensions' temporary table names distinct
	cancelDirectorySync func() // nil unless StartDirectorySync is running

	unfinishedDimensions []*Dimension // those between beginWrites and finishWrites
	writeError           error        // set if a load has opened a read-only database
}

func openTx(ctx context.Context, path string, mode store.Mode, columnCount int) (*Tx, error) {
	tx := &Tx{path: path, mode: mode, columnCount: columnCount}
	err := tx.connectAndBegin(ctx)
	if mode == store.ModeLoad && native.GetPrimaryCode(err) == lib.SQLITE_READONLY {
		// A skipped rerun writes nothing, so the error is deferred until the first write.
		if reader := (&Tx{path: path, mode: store.ModePreview, writeError: err}); reader.connectAndBegin(ctx) == nil {
			return reader, nil
		}
	}
	if err != nil {
		return nil, tx.TranslateError(err)
	}
	return tx, nil
}

func (tx *Tx) connectAndBegin(ctx context.Context) error {
	if err := tx.openConnection(ctx); err != nil {
		return err
	}
	err := tx.beginWithFallbacks()
	if err != nil {
		tx.Close()
	}
	return err
}

// usesCallerJob reports whether the transaction applies the caller's job, and not that of the last load.
func (tx *Tx) usesCallerJob() bool { return tx.mode == store.ModePreview || tx.mode == store.ModeLoad }

func (tx *Tx) isWritable() bool { return tx.mode == store.ModeLoad || tx.mode == store.ModeRevert }

func (tx *Tx) newTempTableName(prefix string) string {
	tx.tempTableCount++
	return prefix + strconv.Itoa(tx.tempTableCount)
}

// OpenDimension implements store.Tx.
func (tx *Tx) OpenDimension(_ context.Context, j *job.Job) (store.Dimension, error) {
	if j.IsFact() {
		return nil, j.NewNotDimensionError("this command")
	}
	return openTable(tx, j, tx.inspectDimension)
}

// openTable returns the result of inspect. Before a transaction's first load it enables the write-ahead log.
func openTable[T any](tx *Tx, j *job.Job, inspect func(*job.Job) (*T, error)) (*T, error) {
	if path := j.ResolvePath(j.Database); path != tx.path && resolvePath(path) != tx.realPath {
		return nil, store.NewOtherDatabaseError(path, tx.path)
	}
	isFirst := !tx.hasOpenedDimension
	tx.hasOpenedDimension = true
	d, err := inspect(j)
	if err != nil || tx.mode != store.ModeLoad || tx.isNewDatabase || !isFirst {
		return d, err
	}
	// Readers can continue during a load only in WAL mode. A new file switches after its first load, which is then written only
	// once; an existing file switches now that the job is known to match it.
	mode, err := tx.conn.QueryValue("PRAGMA journal_mode")
	if err != nil || mode.Raw() == "wal" {
		return d, err
	}
	if err := tx.conn.Exec("ROLLBACK"); err != nil {
		return nil, err
	}
	tx.enableWAL()
	if err := tx.beginTransaction(); err != nil {
		return nil, err
	}
	return inspect(j)
}

func (tx *Tx) inspectDimension(j *job.Job) (*Dimension, error) {
	d := &Dimension{Tx: tx, Job: j.Clone()}
	return d, d.readTableState()
}

func (d *Dimension) readTableState() error {
	if err := d.inspectDatabase(); err != nil {
		return err
	}
	d.metadata = store.Metadata{
		Job: d.Job, Layout: d.Layout.Layout, Rule: d.buildRule(), Loads: d.Loads, Renames: d.Renames,
		IsAdopted: d.Layout.isAdopted, Revision: fmt.Sprint(d.state.revision, d.state.editCount),
	}
	return nil
}

func (tx *Tx) tuneForWrites() error {
	if tx.isTunedForWrites {
		return nil
	}
	tx.isTunedForWrites = true
	if !tx.isTemporaryCopy {
		tx.conn.StartWriteback()
	}
	switch mode, err := tx.conn.QueryValue("PRAGMA journal_mode"); {
	case err != nil:
		return err
	case mode.Raw() == "wal":
		tx.isWAL = true
		tx.conn.BufferWrites(lib.SQLITE_FCNTL_JOURNAL_POINTER)
	case tx.isNewDatabase:
		tx.conn.BufferWrites(lib.SQLITE_FCNTL_FILE_POINTER)
	}
	return nil
}

func (tx *Tx) stopDirectorySync() {
	if tx.cancelDirectorySync != nil {
		tx.cancelDirectorySync()
		tx.cancelDirectorySync = nil
	}
}

func (tx *Tx) openConnection(ctx context.Context) (err error) {
	// An absolute path cannot be taken for ":memory:" or a "file:" URI.
	tx.realPath = resolvePath(tx.path)
	path := tx.realPath
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		return fault.New(fault.Usage, "this is a directory, not a database").WithLocation(tx.path, 0).WithSetting("database").
			WithHint("Name a file in it, such as %s.", filepath.Join(tx.path, "warehouse.db"))
	case err == nil && tx.isWritable():
		if err := prepareFileForWrite(path, info); err != nil {
			return err
		}
	case !errors.Is(err, fs.ErrNotExist):
	case !tx.usesCallerJob():
		return tx.newNotLoadedError("the database does not exist")
	default:
		if _, err := os.Stat(filepath.Dir(path)); err != nil {
			return fault.New(fault.Usage, "the database's directory does not exist").WithLocation(tx.path, 0).WithSetting("database").
				WithHint("Create the directory, or change the job's database.")
		}
		if tx.mode == store.ModeLoad {
			return tx.createDatabase(ctx)
		}
		path = ":memory:"
	}
	tx.conn, err = native.Open(ctx, path, lib.SQLITE_OPEN_READWRITE)
	return err
}

func (tx *Tx) newNotLoadedError(message string) error {
	return fault.New(fault.Usage, "%s", message).WithLocation(tx.path, 0).WithCause(store.ErrNotLoaded).WithHint("Load a file first.")
}

// enableWAL ignores errors: a load is as safe without WAL, and the next one tries again.
func (tx *Tx) enableWAL() {
	_ = tx.conn.ExecAll("PRAGMA busy_timeout = 100", "PRAGMA journal_mode = WAL")
}

func (tx *Tx) beginTransaction() error {
	statements := []string{"PRAGMA busy_timeout = 100"}
	// An update writes its whole page twice, so small pages are faster, but wide rows would leave much of them unused. The size
	// applies only to a file without pages.
	const maxNarrowColumnCount = 24
	if tx.mode == store.ModeLoad && tx.columnCount <= maxNarrowColumnCount {
		statements = append(statements, "PRAGMA page_size = 2048")
	}
	if tx.stagingPath != "" {
		// A staging file needs no rollback journal on disk. It stays locked from its first write, which marks it as in use.
		statements = append(statements, "PRAGMA locking_mode = EXCLUSIVE", "PRAGMA journal_mode = MEMORY")
	}
	if tx.isWritable() {
		statements = append(statements, "PRAGMA cache_size = -5120", "PRAGMA synchronous = FULL", "BEGIN IMMEDIATE")
	} else {
		statements = append(statements, "PRAGMA cache_size = -16384", "BEGIN")
	}
	statements = append(statements, "SELECT 1 FROM sqlite_master LIMIT 1")
	// SQLite's busy handler cannot be cancelled, so its timeout is short and the statement is retried.
	for deadline := time.Now().Add(busyTimeout); len(statements) > 0; {
		err := tx.conn.Exec(statements[0])
		switch {
		case err == nil:
			statements = statements[1:]
		case native.GetPrimaryCode(err) != lib.SQLITE_BUSY || time.Now().After(deadline):
			return err
		case tx.conn.Context().Err() != nil:
			return tx.conn.Context().Err()
		}
	}
	object, err := tx.conn.QueryValue("SELECT 1 FROM sqlite_master LIMIT 1")
	if err != nil {
		return err
	}
	version, err := tx.conn.QueryValue("PRAGMA schema_version")
	if err != nil {
		return err
	}
	tx.isNewDatabase, tx.schemaVersion = object.IsNull(), version.Int()
	return tx.conn.Exec("PRAGMA busy_timeout = 10000")
}

// Close implements store.Tx.
func (tx *Tx) Close() {
	_ = tx.conn.CloseQueue()
	tx.stopDirectorySync()
	tx.conn.Close()
	if tx.stagingPath != "" {
		_ = os.Remove(tx.stagingPath)
	}
}

// Commit implements store.Tx.
func (tx *Tx) Commit(context.Context) error {
	defer tx.stopDirectorySync()
	if len(tx.unfinishedDimensions) > 0 { // such a table has no triggers, and rows that its journal lacks
		return fmt.Errorf("cannot commit: the writes to %s are unfinished", fault.FormatCount(len(tx.unfinishedDimensions), "table"))
	}
	if err := tx.conn.DisableCancellation(); err != nil {
		return err
	}
	if err := tx.conn.Exec("COMMIT"); err != nil {
		return err
	}
	if tx.stagingPath != "" {
		return tx.publishStagingFile()
	}
	if tx.isNewDatabase {
		tx.enableWAL()
	}
	return nil
}
