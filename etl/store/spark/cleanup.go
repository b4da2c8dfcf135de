package spark

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// runCleanup runs cleanup even if ctx is cancelled, and ignores its error: the next write drops any remaining tables.
func (s *dimension) runCleanup(ctx context.Context, cleanup func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 6*cancelTimeout)
	defer cancel()
	_ = cleanup(ctx)
}

// listOwnTables returns the tables whose names match getTablePattern, and whether the lock exists.
func (s *dimension) listOwnTables(ctx context.Context) (tables []string, isLocked bool, err error) {
	pattern := regexp.MustCompile("^" + s.getTablePattern() + "$")
	err = s.conn.runQuery(ctx, "SHOW TABLES IN "+quoteName(s.schemaName)+" LIKE "+quoteString(s.Job.Table+"__dimly_*"), func(r resultRow) error {
		table := r[1].Raw()
		isLocked = isLocked || strings.EqualFold(table, s.getLockName())
		if pattern.MatchString(table) {
			tables = append(tables, table)
		}
		return nil
	})
	return tables, isLocked, err
}

// dropUnusedTables drops the dimension's tables that neither the view nor undo needs.
func (s *dimension) dropUnusedTables(ctx context.Context) error {
	tables, _, err := s.listOwnTables(ctx)
	if err != nil {
		return err
	}
	// This check follows the listing, since another writer may have created some of the tables, or switched the view to one.
	if err := s.checkOwnership(ctx); err != nil {
		return err
	}
	for _, table := range tables {
		if table == s.currentTable || slices.Contains(s.manifest.EarlierTables, table) {
			continue
		}
		if err := s.dropOwnTable(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// dropOwnTable drops table only if its ownerKey equals its name, so a copied or renamed table is retained.
func (s *dimension) dropOwnTable(ctx context.Context, table string) error {
	properties, err := s.conn.readProperties(ctx, s.qualifyName(table))
	if err != nil || properties[ownerKey] != table {
		return err
	}
	return s.conn.execStatement(ctx, "DROP TABLE IF EXISTS "+s.qualifyName(table))
}

// checkOrphanedTables fails if the view was renamed or dropped while its tables still hold history, which a new first load
// would drop.
func (s *dimension) checkOrphanedTables(ctx context.Context) error {
	tables, isLocked, err := s.listOwnTables(ctx)
	if err != nil {
		return err
	}
	if s.lock != nil {
		isLocked = s.lock.isTakenOver
	}
	if isLaterTable := func(table string) bool { return !strings.Contains(table, "__dimly_1_") }; isLocked && !slices.ContainsFunc(tables, isLaterTable) {
		return nil // a first load that is running, or was killed
	}
	table, newest, err := s.findLatestTable(ctx, tables)
	if err != nil || table == "" {
		return err
	}
	if currentTable, err := s.findCurrentTable(ctx); err != nil || currentTable != "" {
		return err // a first load has just ended
	}
	tableLayout, err := s.buildManifestLayout(newest)
	if err != nil {
		return err
	}
	restore := strings.Split(renderSQL("switch view", &loadParams{layout: tableLayout, TargetTable: s.qualifyName(table)}), "\n")
	return fault.New(fault.Usage, "the view %s is missing, but its history is still in %s", s.Job.Table, table).WithLocation(s.Job.Database, 0).WithSetting("table").
		WithDetails(restore...).
		WithHint("If it was renamed, rename it back. If it was dropped, this statement restores it. To start again, drop the tables %s__dimly_* first.", s.Job.Table)
}

// findLatestTable returns the non-empty table with the most loads, or "".
func (s *dimension) findLatestTable(ctx context.Context, tables []string) (found string, newest manifest, err error) {
	for _, table := range tables {
		properties, err := s.conn.readProperties(ctx, s.qualifyName(table))
		if err != nil {
			return "", newest, err
		}
		if properties[ownerKey] != table || properties[formatVersionKey] == "" {
			continue // another owner's table, or a plan
		}
		m, err := s.readManifest(ctx, table)
		if err != nil {
			return "", newest, err
		}
		rows, err := s.conn.queryRows(ctx, "SELECT '' FROM "+s.qualifyName(table)+" LIMIT 1")
		if err != nil {
			return "", newest, err
		}
		if len(rows) > 0 && len(m.Loads) > len(newest.Loads) {
			found, newest = table, m
		}
	}
	return found, newest, nil
}
