package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

type jobResolver struct {
	database   string
	table      string
	isReadOnly bool // JOB may be the database itself
}

func addJobFlags(cmd *cobra.Command) *jobResolver {
	t := &jobResolver{}
	cmd.Flags().StringVar(&t.database, "db", "", "use the database at `PATH`, not the job's")
	return t
}

func addReaderFlags(cmd *cobra.Command) *jobResolver {
	t := addJobFlags(cmd)
	t.isReadOnly = true
	cmd.Flags().StringVar(&t.table, "table", "", "the dimension's `NAME`, if JOB is a database that holds several")
	return t
}

func (r *jobResolver) resolveJob(path string) (*job.Job, error) {
	if job.IsAddress(path) {
		return nil, newAddressError()
	}
	if etl.IsDatabase(path) {
		return r.readStoredJob(path)
	}
	j, err := job.Read(path)
	if err != nil {
		return nil, err
	}
	if r.table != "" && !strings.EqualFold(r.table, j.Table) {
		return nil, fault.New(fault.Usage, "this job is for the table %s", fault.Quote(j.Table)).WithLocation(path, 0).
			WithHint("Leave out --table, or give the database in place of the job.")
	}
	if job.IsAddress(r.database) {
		j.Database = r.database
		return j, j.Validate()
	}
	if r.database != "" {
		// Paths in a job are relative to the job file, but --db is relative to the working directory.
		j.Database, err = filepath.Abs(r.database)
		j.IsDatabaseOverridden = true
	}
	return j, err
}

// newAddressError omits the address, which may contain a password.
func newAddressError() error {
	return fault.New(fault.Usage, "a server's address cannot be used as a job").WithHint("Give a job file that has the address as its database.")
}

func (r *jobResolver) readStoredJob(path string) (*job.Job, error) {
	if !r.isReadOnly {
		return nil, fault.New(fault.Usage, "this is a database, and the command needs a job file").WithLocation(path, 0).
			WithHint("Give the job file. To use this database with it, add --db.")
	}
	if r.database != "" {
		return nil, fault.New(fault.Usage, "this is a database, and --db names another").WithLocation(path, 0).WithHint("Leave out --db.")
	}
	return etl.ReadStoredJob(path, r.table)
}

func (r *jobResolver) readDimension(path string, fn func(*job.Job, *etl.Dimension) error) error {
	j, err := r.resolveJob(path)
	if err != nil {
		return err
	}
	d, err := etl.Open(j)
	if err != nil {
		return err
	}
	return fn(j, d)
}

// describeTable formats a job's table and database, as in "dim_store in warehouse.db".
func describeTable(j *job.Job) string {
	return j.Table + " in " + shortenPath(j.ResolveDatabase())
}

// shortenPath makes a path inside the working directory relative.
func shortenPath(path string) string {
	if workingDirectory, err := os.Getwd(); err == nil {
		if relativePath, err := filepath.Rel(workingDirectory, path); err == nil && filepath.IsLocal(relativePath) {
			return relativePath
		}
	}
	return path
}
