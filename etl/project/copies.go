package project

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
	"dimly/etl/job"
	"dimly/etl/store/sqlite"
)

// databaseCopies holds the temporary copies of SQLite databases that a dry run loads into. Its zero value has none.
type databaseCopies struct {
	pathsByOriginal map[string]string // each is alone in a temporary directory
}

func (c *databaseCopies) findCopy(database string) string {
	return c.pathsByOriginal[atomicfile.ResolvePath(database)]
}

// addCopy copies a database, which need not exist.
func (c *databaseCopies) addCopy(ctx context.Context, database string) error {
	directory, err := os.MkdirTemp("", "dimly-dry-run-")
	if err != nil {
		return err
	}
	path, err := filepath.Abs(filepath.Join(directory, filepath.Base(database)))
	if err == nil {
		err = sqlite.CopyDatabase(ctx, database, path)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(directory))
	}
	if c.pathsByOriginal == nil {
		c.pathsByOriginal = map[string]string{}
	}
	c.pathsByOriginal[atomicfile.ResolvePath(database)] = path
	return nil
}

// redirectJob returns a clone of j that uses the copy of its database and that of its source, where they have one.
func (c *databaseCopies) redirectJob(j *job.Job) *job.Job {
	redirected := j.Clone()
	if path := c.findCopy(j.ResolveDatabase()); path != "" {
		redirected.Database, redirected.IsDatabaseOverridden = path, true
	}
	if path := c.findCopy(j.ResolveSource()); path != "" {
		redirected.Source.Path = path
	}
	return redirected
}

// restoreLocation makes an error that is located in the copy of database name the original.
func (c *databaseCopies) restoreLocation(err error, database string) error {
	if located, ok := errors.AsType[*fault.Error](err); ok && located.File != "" && located.File == c.findCopy(database) {
		located.File = database
	}
	return err
}

func (c *databaseCopies) removeAll() {
	for _, path := range c.pathsByOriginal {
		_ = os.RemoveAll(filepath.Dir(path))
	}
}
