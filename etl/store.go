package etl

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/store"
	"dimly/etl/store/spark"
	"dimly/etl/store/sqlite"
	"dimly/etl/value"
)

// Capabilities lists the optional features of a job's store.
type Capabilities = store.Capabilities

// selectStore returns the store for j's database.
func selectStore(j *job.Job) store.Store {
	if job.IsAddress(j.ResolveDatabase()) {
		return spark.Store{}
	}
	return sqlite.Store{}
}

// GetCapabilities returns the capabilities of j's store, without connecting to it.
func GetCapabilities(j *job.Job) Capabilities { return selectStore(j).GetCapabilities() }

// Statements is the SQL that a user of the table needs.
type Statements = store.Statements

// BuildSQL returns the DDL and the queries for a job's table, without opening the database.
func BuildSQL(j *job.Job) Statements { return selectStore(j).BuildSQL(j) }

// BuildStoredSQL returns the statements for the table as it is, which differs if another tool created it. The database need not exist.
// Unlike BuildSQL, it gives a fact job its StarQuery.
func BuildStoredSQL(ctx context.Context, j *job.Job) (Statements, error) {
	if j.IsFact() {
		return buildStarSQL(ctx, j)
	}
	statements := BuildSQL(j)
	if !GetCapabilities(j).CanAdoptTables {
		return statements, j.Validate()
	}
	err := store.RunTx(ctx, selectStore(j), j, store.ModeRead, func() {}, func(_ store.Tx, d store.Dimension) (err error) {
		if d.GetMetadata().IsAdopted {
			statements, err = d.BuildSQL()
		}
		return err
	})
	if errors.Is(err, ErrNotLoaded) {
		err = nil
	}
	return statements, err
}

// buildStarSQL reads the jobs of a fact table's dimensions from their files or, for a stored job, from the database.
func buildStarSQL(ctx context.Context, j *job.Job) (statements Statements, err error) {
	if err := j.Validate(); err != nil {
		return BuildSQL(j), err
	}
	var links []store.OpenLink
	if j.Path == "" {
		err := store.RunTableTx(ctx, sqlite.Store{}, j, store.ModeRead, func() {}, func(_ store.Tx, table store.Table) (err error) {
			if facts, ok := table.(store.FactTable); ok && table.GetMetadata().Job.HasSameRules(j) {
				links, err = facts.OpenLinks()
			}
			return err
		})
		if err != nil && !errors.Is(err, ErrNotLoaded) {
			return BuildSQL(j), err
		}
	}
	for _, link := range j.Links[len(links):] {
		open := store.OpenLink{Link: link, Table: link.CalendarTable}
		if !link.IsCalendar() {
			if open.DimensionJob, err = j.ReadDimensionJob(link); err != nil {
				return BuildSQL(j), err
			}
			open.Table = open.DimensionJob.Table
		}
		links = append(links, open)
	}
	return sqlite.BuildStarSQL(j, links), nil
}

// RunQuery runs one read-only query on j's database, and refuses any other statement. It calls onHeader before any onRow.
func RunQuery(ctx context.Context, j *job.Job, sql string, onHeader func([]string), onRow func([]value.Value) error) error {
	if err := job.CheckVariables("database", j.ResolveDatabase()); err != nil {
		return err
	}
	if !GetCapabilities(j).CanQuery {
		return fault.New(fault.Usage, "only a SQLite database can be queried here").WithLocation(j.Path, 0).
			WithHint("Query it with the database's own client. `dimly sql` prints the queries for now and for a given time.")
	}
	return sqlite.RunQuery(ctx, j.ResolveDatabase(), sql, onHeader, onRow)
}

// IsDatabase reports whether a file is a SQLite database.
func IsDatabase(path string) bool { return sqlite.IsDatabase(path) }

// ListTables returns the names of the dimensions that have been loaded into a SQLite database.
func ListTables(database string) ([]string, error) {
	return sqlite.ListTables(database, job.DimensionKind)
}

// ListFactTables returns the names of the fact tables that have been loaded into a SQLite database.
func ListFactTables(database string) ([]string, error) {
	return sqlite.ListTables(database, job.FactKind)
}

// ReadStoredJob returns the job of a table's last load. The table may be "" if the database holds only one.
func ReadStoredJob(database, table string) (stored *job.Job, err error) {
	tables, err := sqlite.ListTables(database, job.DimensionKind, job.FactKind)
	if err != nil {
		return nil, err
	}
	factTables, err := ListFactTables(database)
	if err != nil {
		return nil, err
	}
	noun := "dimension"
	if len(factTables) > 0 {
		noun = "table"
	}
	index := slices.IndexFunc(tables, func(name string) bool { return strings.EqualFold(name, table) || table == "" && len(tables) == 1 })
	switch {
	case len(tables) == 0:
		return nil, fault.New(fault.Usage, "dimly has loaded nothing into this database").WithLocation(database, 0).WithCause(ErrNotLoaded).
			WithHint("To read another tool's table, give a job that names its columns.")
	case index < 0 && table == "":
		return nil, fault.New(fault.Usage, "the database holds several %ss", noun).WithLocation(database, 0).WithHint("Choose one with --table: %s.", fault.FormatNames(tables))
	case index < 0:
		return nil, fault.New(fault.Usage, "the database has no %s %s", noun, fault.Quote(table)).WithLocation(database, 0).WithHint("It has %s.", fault.FormatNames(tables))
	}
	j := job.New()
	j.Dir, j.Database, j.Table = filepath.Dir(database), filepath.Base(database), tables[index]
	if slices.Contains(factTables, j.Table) {
		j.Kind = job.FactKind
	}
	err = store.RunTableTx(context.Background(), sqlite.Store{}, j, store.ModeRead, func() {}, func(_ store.Tx, d store.Table) error {
		stored = d.GetMetadata().Job
		return nil
	})
	return stored, err
}
