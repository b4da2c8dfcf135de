package lessons

import (
	"context"
	"path/filepath"
	"slices"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/sample"
	"dimly/tui/component/statictable"
	"dimly/tui/session"
	"dimly/tui/state"
)

// sandbox is the temporary directory, containing the sample files, in which a lesson runs the engine.
type sandbox struct {
	ctx       context.Context
	directory string
	tables    map[string]*sandboxTable
	demoView  session.DemoView // the most recently used table, which openInWorkbench opens
}

// scriptError is the panic value that aborts a lesson script, so that scripts need no error check on each line.
type scriptError struct{ error }

func panicOnError(err error) {
	if err != nil {
		panic(scriptError{err})
	}
}

func mustGet[T any](result T, err error) T {
	panicOnError(err)
	return result
}

// runSteps runs steps in dir, and returns their pages and the final demo view.
func runSteps(ctx context.Context, dir string, steps []lessonStep) (pages []page, demoView session.DemoView, err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case scriptError:
			err = p.error
		default:
			panic(p)
		}
	}()
	l := &sandbox{ctx: ctx, directory: dir, tables: map[string]*sandboxTable{}}
	for _, st := range steps {
		pages = append(pages, st.buildPage(l))
	}
	return pages, l.demoView, nil
}

type sandboxTable struct {
	*sandbox
	job      *job.Job
	lastFile string
}

// getTable returns the table called name. The first call creates its job by applying edit to the sample's jobFile.
func (l *sandbox) getTable(name, jobFile string, edit func(*job.Job)) *sandboxTable {
	if l.tables[name] == nil {
		j := mustGet(job.Read(filepath.Join(l.directory, jobFile)))
		j.Table = name
		edit(j)
		l.tables[name] = &sandboxTable{sandbox: l, job: j}
	}
	t := l.tables[name]
	t.updateDemoView()
	return t
}

// getStoresTable returns a store table with one row per source row: its job has no steps and no derived fields.
func (l *sandbox) getStoresTable(name string, edits ...func(*job.Job)) *sandboxTable {
	return l.getTable(name, sample.StoresJobFile, func(j *job.Job) {
		for _, st := range j.Steps {
			j.Fields = slices.DeleteFunc(j.Fields, func(c job.Column) bool { return slices.Contains(st.ListOutputColumns(), c.Name) })
		}
		j.Steps = nil
		for _, edit := range edits {
			edit(j)
		}
	})
}

func (t *sandboxTable) updateDemoView() {
	t.demoView = session.DemoView{Job: t.job, FilePath: t.lastFile, Step: state.VersionsStep}
	if t.lastFile == "" {
		t.demoView.Step = state.SourceStep
	}
}

func (t *sandboxTable) buildRequest(file, at string) etl.Request {
	return etl.Request{Job: t.job, Files: []string{filepath.Join(t.directory, file)}, LoadTime: at}
}

// loadFiles loads each file as of the date in its name, and returns the counts of the last load.
func (t *sandboxTable) loadFiles(files ...string) (counts etl.Counts) {
	for _, file := range files {
		counts = t.loadFileAt(file, getFileDate(file))
	}
	return counts
}

func (t *sandboxTable) loadFileAt(file, at string) etl.Counts {
	r := t.buildRequest(file, at)
	report := mustGet(etl.Load(t.ctx, r))
	panicOnError(report.Close())
	t.lastFile = r.Files[0]
	t.updateDemoView()
	return report.Counts
}

func getFileDate(file string) string {
	date, _ := etl.ParseFileNameDate(file)
	return date
}

func queryDimension[T any](t *sandboxTable, query func(*etl.Dimension) (T, error)) T {
	d := mustGet(etl.Open(t.job))
	return mustGet(query(d))
}

func (t *sandboxTable) readHistory(id string) []etl.Version {
	return queryDimension(t, func(d *etl.Dimension) ([]etl.Version, error) {
		t.demoView.FocusKey = mustGet(d.ParseKey([]string{id}))
		return d.ReadHistory(t.ctx, t.demoView.FocusKey)
	})
}

func (t *sandboxTable) readStorage() etl.StorageStats {
	return queryDimension(t, func(d *etl.Dimension) (etl.StorageStats, error) { return d.MeasureStorage(t.ctx) })
}

// queryRows returns the result of q as a diff with no changes, restricted to ids if any are given.
func (t *sandboxTable) queryRows(q etl.Query, ids ...string) statictable.RowDiff {
	return queryDimension(t, func(d *etl.Dimension) (statictable.RowDiff, error) {
		found := statictable.RowDiff{Columns: d.Columns(), ShowsOldValues: true}
		if len(ids) > 0 {
			t.demoView.FocusKey = mustGet(d.ParseKey(ids[:1]))
		}
		_, err := d.ScanRows(t.ctx, q, func(row etl.Row) error {
			if len(ids) == 0 || slices.Contains(ids, row.Key[0].String()) {
				found.NewRows = append(found.NewRows, row)
			}
			return nil
		})
		found.OldRows = found.NewRows
		return found, err
	})
}

// readVersions returns every version of ids, or of all keys if none are given.
func (t *sandboxTable) readVersions(ids ...string) statictable.RowDiff {
	return t.queryRows(etl.Query{IncludesAllVersions: true}, ids...)
}

// diffVersions returns the versions of ids before and after calling write.
func (t *sandboxTable) diffVersions(write func(), ids ...string) statictable.RowDiff {
	var before []etl.Row
	if t.lastFile != "" {
		before = t.readVersions(ids...).NewRows
	}
	write()
	rows := t.readVersions(ids...)
	rows.OldRows = before
	return rows
}

type sampleFile struct {
	name   string
	header []string
	rows   []source.Row
}

func (l *sandbox) readFile(file string) sampleFile {
	s := mustGet(etl.OpenPagedReader(context.Background(), filepath.Join(l.directory, file), job.Source{}))
	defer s.Close()
	panicOnError(s.BuildIndex(l.ctx))
	n, _ := s.Len()
	return sampleFile{file, s.Header(), mustGet(s.ReadPage(0, n))}
}

func (s sampleFile) getCell(row source.Row, column string) string {
	return row.Cells[slices.Index(s.header, column)]
}

func (s sampleFile) filterRows(column, text string) sampleFile {
	s.rows = slices.DeleteFunc(slices.Clone(s.rows), func(row source.Row) bool { return s.getCell(row, column) != text })
	return s
}

func (s sampleFile) filterStores(id string) sampleFile { return s.filterRows("store_id", id) }

func (s sampleFile) getFirstCell(column string) string { return s.getCell(s.rows[0], column) }

func getFirstRowValue(rows statictable.RowDiff, column string) string {
	return rows.NewRows[0].Cells[slices.IndexFunc(rows.Columns, func(c etl.Column) bool { return c.Name == column })].String()
}
