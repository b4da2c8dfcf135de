// Package project reads the tables of a directory of jobs or of a database, in dependency order, and loads what is new for them.
package project

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/dimension"
	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
	"dimly/etl/job"
	"dimly/etl/store"
	"dimly/etl/store/sqlite"
)

// TableKind is the role of a table in a star schema.
type TableKind string

// The kinds of table.
const (
	DimensionTable TableKind = "dimension"
	FactTable      TableKind = "fact"
	CalendarTable  TableKind = "calendar"
)

// StoreSelector returns the store for a job's database.
type StoreSelector func(*job.Job) store.Store

// Project is the tables of a directory's jobs, or of a database.
type Project struct {
	Location string
	Tables   []Table // the dimensions, and then each fact table followed by the calendars that no earlier one has

	isDatabase  bool
	selectStore StoreSelector
}

// Table is a job of a directory, a table of a database, or a calendar.
type Table struct {
	Name     string // for a job that does not parse, its file's name
	Kind     TableKind
	Database string
	JobPath  string   // "" in a database, and for a calendar
	Job      *job.Job // nil for a calendar, and for a job that does not parse
	Links    []Link

	// Project.ReadStatus sets these.
	RowCount     int
	LastLoad     *dimension.LoadEntry // nil if there is none
	PendingFiles []string

	Err    error // why the job is invalid, or its status unknown
	jobErr error // the former
}

// Link is a key column of a fact table.
type Link struct {
	Column     string
	Table      string
	TableIndex int // in Project.Tables, or -1
	IsCalendar bool
}

// CanRun reports whether the project has job files.
func (p *Project) CanRun() bool { return !p.isDatabase }

// Open lists the tables at location, which is a directory of jobs or a SQLite database. It opens no job's database.
func Open(ctx context.Context, location string, selectStore StoreSelector) (*Project, error) {
	p := &Project{Location: location, isDatabase: sqlite.IsDatabase(location), selectStore: selectStore}
	listTables := p.listJobs
	if p.isDatabase {
		listTables = p.listStoredTables
	}
	if err := listTables(ctx); err != nil {
		return nil, err
	}
	p.sortTables()
	p.addCalendars()
	for i := range p.Tables {
		p.linkTable(&p.Tables[i])
	}
	return p, nil
}

func (p *Project) listJobs(context.Context) error {
	entries, err := os.ReadDir(p.Location)
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return fault.New(fault.Usage, "cannot read the directory: %w", pathErr.Err).WithLocation(p.Location, 0).
			WithHint("Give a directory that holds job files. To load one job, use `dimly load`.")
	}
	for _, entry := range entries {
		path, extension := filepath.Join(p.Location, entry.Name()), strings.ToLower(filepath.Ext(entry.Name()))
		if extension != ".yaml" && extension != ".yml" || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() || !job.ResemblesJobFile(path) {
			continue
		}
		t := Table{Name: entry.Name(), Kind: DimensionTable}
		j, err := job.Read(path)
		if err == nil {
			t = newTable(j)
			err = t.readLinks()
		}
		t.JobPath, t.Err, t.jobErr = path, err, err
		p.Tables = append(p.Tables, t)
	}
	p.rejectCompetingJobs()
	return err
}

func newTable(j *job.Job) Table {
	t := Table{Name: j.Table, Kind: DimensionTable, Database: j.ResolveDatabase(), Job: j}
	if j.IsFact() {
		t.Kind = FactTable
	}
	return t
}

// readLinks sets t.Links from the dimensions' job files, and returns the first error.
func (t *Table) readLinks() (firstErr error) {
	for _, link := range t.Job.Links {
		table := link.CalendarTable
		if !link.IsCalendar() {
			dimensionJob, err := t.Job.ReadDimensionJob(link)
			if table, firstErr = filepath.Base(link.JobPath), cmp.Or(firstErr, err); err == nil {
				table = dimensionJob.Table
			}
		}
		t.Links = append(t.Links, Link{Column: link.Column, Table: table, IsCalendar: link.IsCalendar()})
	}
	return firstErr
}

// rejectCompetingJobs fails the jobs that load one source into one table, since only their names would decide which one applies.
func (p *Project) rejectCompetingJobs() {
	for i := range p.Tables {
		t := &p.Tables[i]
		index := slices.IndexFunc(p.Tables, func(other Table) bool {
			return t.Job != nil && other.Job != nil && other.JobPath != t.JobPath && other.isTable(t.Database, t.Name) &&
				resolveSource(other.Job).HasSameLocation(resolveSource(t.Job))
		})
		if index >= 0 && t.jobErr == nil {
			t.jobErr = fault.New(fault.Usage, "%s loads the same source into the table %s", filepath.Base(p.Tables[index].JobPath), fault.Quote(t.Name)).
				WithLocation(t.JobPath, 0).WithHint("Move one of the jobs out of the directory, or give it another table.")
			t.Err = t.jobErr
		}
	}
}

func resolveSource(j *job.Job) job.Source {
	resolved := j.Source
	resolved.Path = j.ResolveSource()
	return resolved
}

func (p *Project) listStoredTables(ctx context.Context) error {
	for _, kind := range []job.Kind{job.DimensionKind, job.FactKind} {
		names, err := sqlite.ListTables(p.Location, kind)
		if err != nil {
			return err
		}
		for _, name := range names {
			j := job.New()
			j.Kind, j.Dir, j.Database, j.Table = kind, filepath.Dir(p.Location), filepath.Base(p.Location), name
			t := newTable(j)
			t.Err = store.RunTableTx(ctx, p.selectStore(j), j, store.ModeRead, func() {}, t.readStoredJob)
			p.Tables = append(p.Tables, t)
		}
	}
	return ctx.Err()
}

func (t *Table) readStoredJob(_ store.Tx, table store.Table) error {
	t.Job = table.GetMetadata().Job
	facts, isFact := table.(store.FactTable)
	if !isFact {
		return nil
	}
	links, err := facts.OpenLinks()
	for _, link := range links {
		t.Links = append(t.Links, Link{Column: link.Column, Table: link.Table, IsCalendar: link.IsCalendar()})
	}
	return err
}

// sortTables orders each database after those that its jobs query. Within one, dimensions precede facts and, within each kind,
// the jobs that query it come last.
func (p *Project) sortTables() {
	depths := map[string]int{} // by resolved database
	resolve := atomicfile.ResolvePath
	for _, t := range p.Tables {
		depths[resolve(t.Database)] = 0
	}
	for range len(depths) - 1 { // which bounds a cycle
		for _, t := range p.Tables {
			if depth, isQueried := depths[resolve(t.getSourceLocation())]; isQueried && !isSameDatabase(t.getSourceLocation(), t.Database) {
				depths[resolve(t.Database)] = max(depths[resolve(t.Database)], depth+1)
			}
		}
	}
	getRank := func(t Table) int {
		if t.Job == nil {
			return 0
		}
		rank := 4 * depths[resolve(t.Database)]
		if t.Kind == FactTable {
			rank += 2
		}
		if isSameDatabase(t.getSourceLocation(), t.Database) {
			rank++
		}
		return rank
	}
	slices.SortStableFunc(p.Tables, func(a, b Table) int { return getRank(a) - getRank(b) })
}

// getSourceLocation returns the source of a job file, or else "-", which names no database.
func (t *Table) getSourceLocation() string {
	if t.JobPath == "" || t.Job == nil || t.Job.Source.Path == "" {
		return "-"
	}
	return t.Job.ResolveSource()
}

func isSameDatabase(a, b string) bool {
	return a == b || !job.IsAddress(a) && atomicfile.ResolvePath(a) == atomicfile.ResolvePath(b)
}

func (t *Table) isTable(database, name string) bool {
	return strings.EqualFold(t.Name, name) && isSameDatabase(t.Database, database)
}

func (p *Project) addCalendars() {
	var tables []Table
	for _, t := range p.Tables {
		tables = append(tables, t)
		for _, link := range t.Links {
			if link.IsCalendar && !slices.ContainsFunc(tables, func(other Table) bool { return other.isTable(t.Database, link.Table) }) {
				tables = append(tables, Table{Name: link.Table, Kind: CalendarTable, Database: t.Database})
			}
		}
	}
	p.Tables = tables
}

// linkTable sets each link's TableIndex, to the job that the link names if the project has it.
func (p *Project) linkTable(t *Table) {
	for i := range t.Links {
		link := &t.Links[i]
		link.TableIndex = slices.IndexFunc(p.Tables, func(other Table) bool {
			return other.JobPath != "" && other.Kind == DimensionTable && atomicfile.IsSameFile(other.JobPath, t.Job.ResolvePath(t.Job.Links[i].JobPath))
		})
		if link.TableIndex < 0 {
			link.TableIndex = slices.IndexFunc(p.Tables, func(other Table) bool { return other.isTable(t.Database, link.Table) })
		}
	}
}
