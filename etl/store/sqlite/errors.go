package sqlite

import (
	"errors"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/journal"
)

// TranslateError implements store.Tx, for errors of SQLite and of the journal.
func (tx *Tx) TranslateError(err error) error {
	if errors.Is(err, journal.ErrCorrupt) {
		return fault.New(fault.Failure, "%s", err).WithLocation(tx.path, 0).WithHint("Restore the database from a backup. Nothing was written.")
	}
	cause, ok := errors.AsType[*native.Error](err)
	if !ok {
		return err
	}
	newFault := func(kind fault.Kind, msg, hint string) *fault.Error {
		return fault.New(kind, "%s", msg).WithLocation(tx.path, 0).WithHint("%s", hint)
	}
	switch primary := native.GetPrimaryCode(err); {
	case primary == lib.SQLITE_BUSY || primary == lib.SQLITE_LOCKED || cause.Code == lib.SQLITE_READONLY_DBMOVED:
		return newFault(fault.Failure, "the database is busy: another program is writing to it", "Nothing was written. Try again when it has finished.")
	case primary == lib.SQLITE_NOTADB:
		return newFault(fault.Usage, "this file is not a database", "Set the job's database to a SQLite file, or to a new name.").WithSetting("database")
	case primary == lib.SQLITE_READONLY || primary == lib.SQLITE_PERM:
		return newFault(fault.Failure, "the database, or its directory, is read-only", "Nothing was written. Allow writing to both, or use another database.")
	case primary == lib.SQLITE_CANTOPEN:
		return newFault(fault.Failure, "the database cannot be opened", "Check that you may read and write it and its directory.")
	case primary == lib.SQLITE_FULL:
		return newFault(fault.Failure, "the disk is full", "Nothing was written. Free some space and try again.")
	case cause.Code == lib.SQLITE_IOERR_READ || cause.Code == lib.SQLITE_IOERR_CORRUPTFS:
		return newFault(fault.Failure, "the database could not be read ("+cause.Message+")", "Nothing was written. Check the disk or the network file system, and try again.")
	case primary == lib.SQLITE_IOERR:
		return newFault(fault.Failure, "the disk failed or is full ("+cause.Message+")", "Nothing was written. Check the free space and try again.")
	case primary == lib.SQLITE_CORRUPT:
		return newFault(fault.Failure, "the database is damaged ("+cause.Message+")", "Restore it from a backup.")
	case primary == lib.SQLITE_CONSTRAINT:
		return newFault(fault.Refused, "the table refused a row: "+cause.Message, "Nothing was written. Change the data, or that constraint.")
	}
	return newFault(fault.Failure, cause.Message, "")
}
