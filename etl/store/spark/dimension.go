// Package spark stores a dimension on a Spark Thrift server, through the HiveServer2 protocol. The SQL templates are in the
// directory sql.
//
// The dimension is a view of an immutable ORC table. A write creates the next table, verifies it and switches the view. The
// journal is in each table's properties, so it switches with the view.
package spark

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// maxUndoCount is the number of earlier tables that are retained, and so of loads that can be undone.
const maxUndoCount = 3

// dimension implements store.Planner.
type dimension struct {
	*layout
	loads   []journal.Load // oldest first
	renames schema.Renames // that the load makes

	conn         *conn
	lock         *lock  // nil unless it may write
	currentTable string // the table behind the view, or "" if there is no view
	planTable    string // the table of a load's plan, until it is dropped
	manifest     manifest

	metadata      store.Metadata
	stagedTable   string                      // a table that has been written, until the view is switched to it
	pendingCommit func(context.Context) error // nil unless a write is pending
}

func (s *dimension) lockAndReadManifest(ctx context.Context, mode store.Mode, onWait func()) (err error) {
	if err := s.conn.execStatement(ctx, "USE "+quoteName(s.schemaName)); err != nil {
		return err
	}
	if mode == store.ModeLoad || mode == store.ModeRevert {
		if s.lock, err = acquireLock(ctx, s.conn, s.layout, onWait); err != nil {
			return err
		}
	}
	if s.currentTable, err = s.findCurrentTable(ctx); err != nil {
		return err
	}
	if s.currentTable == "" {
		err = s.checkOrphanedTables(ctx)
	} else {
		s.manifest, err = s.readManifest(ctx, s.currentTable)
	}
	if err != nil {
		return err
	}
	if err := s.resolveJob(mode == store.ModePreview || mode == store.ModeLoad); err != nil {
		return err
	}
	if err := s.checkWidenedColumns(ctx); err != nil || s.lock == nil || !s.lock.isTakenOver {
		return err
	}
	// If the previous lock holder is still running, this drops its staged table, so it cannot switch the view to it.
	return s.dropUnusedTables(ctx)
}

func (s *dimension) resolveJob(isLoad bool) (err error) {
	j, stored, storedFormat := s.Job, s.manifest.Columns, s.manifest.formatVersion
	s.loads = s.manifest.Loads
	var last *job.Job
	switch {
	case isLoad && len(s.loads) == 0:
		stored, storedFormat = nil, 0 // an empty dimension accepts any columns
	case s.currentTable != "":
		if last, err = job.Parse([]byte(s.manifest.Job), "the job of the last load"); err != nil {
			return err
		}
		last.Dir, last.Database, last.Path = j.Dir, j.Database, ""
		if !isLoad {
			j = last
			break
		}
		if stored, err = s.renameColumns(last, j); err != nil {
			return err
		}
		if err := j.ReconcileWithPrevious(last, listMappedColumns(stored)); err != nil {
			return err
		}
	}
	s.layout, err = newLayout(j, s.schemaName, stored, storedFormat, len(s.loads)+1)
	if stored != nil {
		s.BackingTable = s.qualifyName(s.currentTable)
	}
	s.metadata = store.Metadata{Job: j, Layout: s.schemaLayout, Rule: s.buildRule(), Loads: s.loads, Renames: s.renames, Revision: s.currentTable}
	if err != nil || last == nil {
		return err
	}
	return s.checkActionChanges(last)
}

// renameColumns sets s.renames, applies them to last, and returns the stored columns under their new names. Only the view has
// those names, so no data moves.
func (s *dimension) renameColumns(last, next *job.Job) (_ []column, err error) {
	columns := slices.Clone(s.manifest.Columns)
	s.renames, err = schema.FindRenames(last, next, func(name string) bool {
		return slices.ContainsFunc(columns, func(c column) bool { return c.hasName(name) })
	})
	s.renames.ApplyToJob(last)
	for i := range columns {
		columns[i].Name = s.renames.Apply(columns[i].Name)
	}
	return columns, err
}

func listMappedColumns(stored []column) (mapped []job.Column) {
	for _, c := range stored {
		if c.Type != "" {
			mapped = append(mapped, job.Column{Name: c.Name, Type: c.Type})
		}
	}
	return mapped
}

// ReadJob implements store.Dimension.
func (s *dimension) ReadJob(load int) (*job.Job, error) {
	return job.Parse([]byte(s.manifest.Jobs[load-1]), fmt.Sprintf("the job of load %d", load))
}

// GetMetadata implements store.Dimension.
func (s *dimension) GetMetadata() *store.Metadata { return &s.metadata }

// BuildSQL implements store.Dimension.
func (s *dimension) BuildSQL() (store.Statements, error) { return Store{}.BuildSQL(s.Job), nil }

// getTablePattern returns the regexp for the dimension's table names. The random suffix prevents a statement that outlives its
// client from writing into a later table.
func (l *layout) getTablePattern() string {
	return strings.ToLower(l.Job.Table) + `__dimly_\d+_[a-z2-7]{8}`
}

func (l *layout) getLockName() string { return l.Job.Table + "__dimly_lock" }

func (l *layout) generateTableName(load int) string {
	return strings.ToLower(fmt.Sprintf("%s__dimly_%d_%s", l.Job.Table, load, rand.Text()[:8]))
}

// findCurrentTable returns the table that the view selects from, or "" if there is no view.
func (s *dimension) findCurrentTable(ctx context.Context) (string, error) {
	rows, err := s.conn.queryRows(ctx, "DESCRIBE TABLE EXTENDED "+s.QualifyView())
	if hasErrorClass(err, "TABLE_OR_VIEW_NOT_FOUND") {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	pattern := regexp.MustCompile("\\sFROM `\\w+`\\.`(" + s.getTablePattern() + ")`\\s+WHERE ")
	for _, row := range rows {
		if match := pattern.FindStringSubmatch(row[1].Raw()); match != nil && row[0].Raw() == "View Text" {
			return match[1], nil
		}
	}
	return "", fault.New(fault.Usage, "%s exists, but dimly did not create it", s.Job.Table).WithLocation(s.Job.Database, 0).WithSetting("table").
		WithHint("On Spark, dimly reads and writes only its own dimensions. Give the job another table name.")
}

// stageTable creates a table for the manifest next, and calls fill to write and verify its rows. The commit switches the view
// to it.
func (s *dimension) stageTable(ctx context.Context, next manifest, fill func(table string) error) error {
	next.Job, next.Columns, next.formatVersion = s.Job.FormatYAML(), nil, s.getFormatVersion()
	for _, c := range s.Columns {
		next.Columns = append(next.Columns, *c)
	}
	table := s.generateTableName(len(next.Loads))
	s.stagedTable = table
	params := &loadParams{layout: s.layout, TargetTable: s.qualifyName(table), Properties: next.formatProperties(table)}
	if err := s.conn.execStatement(ctx, renderSQL("create table", params)); err != nil {
		return err
	}
	if err := fill(s.qualifyName(table)); err != nil {
		return err
	}
	s.pendingCommit = func(ctx context.Context) error { return s.switchView(ctx, table, s.layout, next) }
	return nil
}

// checkOwnership fails if another writer has taken the lock or switched the view.
func (s *dimension) checkOwnership(ctx context.Context) error {
	if err := s.lock.checkHolder(ctx, s.conn); err != nil {
		return err
	}
	currentTable, err := s.findCurrentTable(ctx)
	if err != nil {
		return err
	}
	if currentTable != s.currentTable {
		return fault.New(fault.Failure, "another writer has changed %s meanwhile", s.Job.Table).WithLocation(s.Job.Database, 0).WithHint("Nothing was written. Try again.")
	}
	return nil
}

// switchView is the only step of a write that readers see.
func (s *dimension) switchView(ctx context.Context, table string, tableLayout *layout, next manifest) error {
	if err := s.checkOwnership(ctx); err != nil {
		return err
	}
	s.stagedTable = ""
	// Cancelling this statement would leave it unknown whether the view was switched.
	sql := renderSQL("switch view", &loadParams{layout: tableLayout, TargetTable: s.qualifyName(table), HasView: s.currentTable != ""})
	if err := s.conn.execStatement(context.WithoutCancel(ctx), sql); err != nil {
		return fault.New(fault.Failure, "%w", err).WithHint("The view is consistent, but may be the old one or the new. `dimly loads` shows which.")
	}
	s.currentTable, s.manifest, s.planTable, s.pendingCommit = table, next, "", nil
	s.runCleanup(ctx, s.dropUnusedTables)
	return nil
}

// Revert implements store.Dimension. The commit switches the view back to the table before the last load.
func (s *dimension) Revert(context.Context, bool) (*store.RevertResult, error) {
	if len(s.manifest.EarlierTables) == 0 && len(s.loads) > 1 {
		return nil, fault.New(fault.Refused, "the table from before load %d is no longer kept", len(s.loads)).WithLocation(s.Job.Database, 0).
			WithHint("Only the last %d loads can be undone. To go further back, use `dimly reset` and load the files again.", maxUndoCount)
	}
	s.pendingCommit = s.switchToEarlierTable
	if len(s.loads) == 1 {
		s.pendingCommit = s.switchToEmptyTable
	}
	return &store.RevertResult{RemovedCount: s.manifest.UndoCounts.RemovedCount, RestoredCount: s.manifest.UndoCounts.RestoredCount}, nil
}

func (s *dimension) switchToEarlierTable(ctx context.Context) error {
	table := s.manifest.EarlierTables[0]
	before, err := s.readManifest(ctx, table)
	if err != nil {
		return err
	}
	tableLayout, err := s.buildManifestLayout(before)
	if err != nil {
		return err
	}
	// The earlier manifest lacks the technical keys issued since, and may list tables that have been dropped.
	before.LastSK, before.EarlierTables = max(before.LastSK, s.manifest.LastSK), s.manifest.EarlierTables[1:]
	if err := s.conn.execStatement(ctx, "ALTER TABLE "+s.qualifyName(table)+" SET TBLPROPERTIES ("+before.formatProperties(table)+")"); err != nil {
		return err
	}
	return s.switchView(ctx, table, tableLayout, before)
}

// buildManifestLayout returns the layout of a table other than the current one.
func (s *dimension) buildManifestLayout(m manifest) (*layout, error) {
	j, err := job.Parse([]byte(m.Job), "the job of an earlier load")
	if err != nil {
		return nil, err
	}
	return newLayout(j, s.schemaName, m.Columns, m.formatVersion, 0)
}

// Clear implements store.Dimension.
func (s *dimension) Clear(context.Context) (*store.RevertResult, error) {
	s.pendingCommit = s.switchToEmptyTable
	return &store.RevertResult{RemovedCount: s.manifest.VersionCount}, nil
}

func (s *dimension) switchToEmptyTable(ctx context.Context) error {
	if err := s.stageTable(ctx, manifest{LastSK: s.manifest.LastSK}, func(string) error { return nil }); err != nil {
		return err
	}
	return s.pendingCommit(ctx)
}
