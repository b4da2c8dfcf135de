package sqlite

import (
	"fmt"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// getFactColumnType returns the declared type of a fact table's column.
func getFactColumnType(columnType value.Type) string {
	switch columnType {
	case value.Integer, value.Boolean, linkType:
		return "INTEGER"
	case value.Decimal:
		return "NUMERIC"
	}
	return "TEXT"
}

func (t *FactTable) buildColumnDefinition(c int) string {
	l := t.baseDimension.Layout
	switch {
	case c == l.SKIndex:
		return l.quoteColumn(c) + " INTEGER PRIMARY KEY"
	case l.Types[c] == linkType:
		return l.quoteColumn(c) + " INTEGER NOT NULL DEFAULT 0"
	}
	return l.quoteColumn(c) + " " + getFactColumnType(l.Types[c])
}

// buildFactDDL returns the CREATE TABLE statement of a fact job.
func buildFactDDL(j *job.Job) string {
	t := &FactTable{baseDimension: &Dimension{Job: j}}
	t.buildLayout()
	return formatCreateTable(j.Table, mapSlice(t.baseDimension.Layout.listColumnIndexes(), t.buildColumnDefinition))
}

// createTable starts a new journal too, since a dropped table discards its history.
func (t *FactTable) createTable() error {
	d := t.baseDimension
	if err := d.deleteLoads(1); err != nil {
		return err
	}
	d.state.FactColumns = slices.Clone(d.Layout.Names)
	if err := t.conn.Exec("DELETE FROM _dimly_calendars WHERE fact = ?", d.prependID()...); err != nil {
		return err
	}
	return t.conn.Exec(buildFactDDL(d.Job))
}

// alterTable renames and adds columns, and returns the added ones.
func (t *FactTable) alterTable() (added []string, err error) {
	d := t.baseDimension
	if err := t.renameColumns(d.Renames); err != nil {
		return nil, err
	}
	l := d.Layout
	for c := l.StoredColumnCount; c < len(l.Names) && err == nil; c++ {
		err = t.conn.Exec("ALTER TABLE " + l.quotedTable + " ADD COLUMN " + t.buildColumnDefinition(c))
		added = append(added, l.Names[c])
	}
	d.state.FactColumns = append(d.state.FactColumns, added...)
	return added, err
}

func (t *FactTable) renameColumns(renames schema.Renames) error {
	d := t.baseDimension
	renames.ApplyToAll(d.state.FactColumns)
	for _, r := range renames {
		if !d.table.hasColumn(r.From) {
			continue
		}
		if err := t.conn.Exec("ALTER TABLE " + d.Layout.quotedTable + " RENAME COLUMN " + quoteName(r.From) + " TO " + quoteName(r.To)); err != nil {
			return err
		}
	}
	return nil
}

// dropColumn reports false if SQLite refuses, which it does if the owner's index, view or trigger uses the column.
func (t *FactTable) dropColumn(name string) (isDropped bool, err error) {
	d := t.baseDimension
	objects, err := d.listUserObjects(d.Job.Table)
	// SQLite would read a dropped column's name in double quotes as a string.
	if err != nil || slices.ContainsFunc(objects, func(o schemaObject) bool { return containsNameToken(o.tokens, name) }) {
		return false, err
	}
	err = t.conn.Exec("ALTER TABLE " + d.Layout.quotedTable + " DROP COLUMN " + quoteName(name))
	if native.GetPrimaryCode(err) == lib.SQLITE_ERROR {
		return false, nil
	}
	d.state.FactColumns = slices.DeleteFunc(d.state.FactColumns, func(other string) bool { return schema.EqualNames(other, name) })
	return err == nil, err
}

// dropObsoleteColumns drops the columns that dimly added to an unused table, if the job lacks them or gives them another type.
func (t *FactTable) dropObsoleteColumns() error {
	d, l := t.baseDimension, t.baseDimension.Layout
	if err := t.dropIndexes(nil); err != nil {
		return err
	}
	for c, column := range d.table.columns {
		isCurrent := l.Types[c] != "" && strings.EqualFold(column.declaredType, getFactColumnType(l.Types[c])) && column.hasDefault == (l.Types[c] == linkType)
		if isCurrent || c == l.SKIndex || !containsName(d.state.FactColumns, column.name) {
			continue
		}
		if _, err := t.dropColumn(column.name); err != nil {
			return err
		}
	}
	if err := d.inspectTable(); err != nil {
		return err
	}
	d.table.isEmpty = true
	t.buildLayout()
	ownColumns := d.state.FactColumns
	d.state.FactColumns = nil // a column that could not be dropped must fit the job as it is
	defer func() { d.state.FactColumns = ownColumns }()
	return t.validateColumnTypes()
}

// listIndexes returns the unique index on the keys, and an index on the match columns of each of links.
func (t *FactTable) listIndexes(links []storedLink) []indexDefinition {
	d := t.baseDimension
	var indexes []indexDefinition
	addIndex := func(suffix string, columns []string, isUnique bool) {
		target := d.Layout.quotedTable + " (" + strings.Join(columns, ", ") + ")"
		if len(columns) > 0 && !slices.ContainsFunc(indexes, func(x indexDefinition) bool { return x.targetSQL == target }) {
			indexes = append(indexes, indexDefinition{fmt.Sprintf("_dimly_%d_%s", d.state.id, suffix), target, isUnique})
		}
	}
	addIndex("key", mapSlice(d.Job.Keys, func(key job.Column) string { return quoteName(key.Name) }), true)
	for i, link := range links {
		addIndex(fmt.Sprint("link_", i+1), listIndexExpressions(link.Matches), false)
	}
	return indexes
}

// dropIndexes drops dimly's indexes on the table, other than kept.
func (t *FactTable) dropIndexes(kept []indexDefinition) error {
	const query = "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND name GLOB '_dimly_*' AND tbl_name = ? COLLATE NOCASE"
	rows, err := t.conn.QueryRows(query, value.Str(t.baseDimension.Job.Table))
	for _, row := range rows {
		if err == nil && !slices.ContainsFunc(kept, func(x indexDefinition) bool { return x.buildCreateSQL(x.name) == row[1].Raw() }) {
			err = t.conn.Exec("DROP INDEX " + quoteName(row[0].Raw()))
		}
	}
	return err
}

// syncIndexes makes indexes the only ones of dimly's on the table.
func (t *FactTable) syncIndexes(indexes []indexDefinition) error {
	if err := t.dropIndexes(indexes); err != nil {
		return err
	}
	for _, x := range indexes {
		table, err := t.conn.QueryValue("SELECT tbl_name FROM sqlite_master WHERE name = ?", value.Str(x.name))
		if err == nil && !schema.EqualNames(table.Raw(), t.baseDimension.Job.Table) { // a renamed copy of the table may have the name
			if err = t.baseDimension.enableParallelSort(); err == nil {
				err = t.conn.ExecAll("DROP INDEX IF EXISTS "+quoteName(x.name), x.buildCreateSQL(x.name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// createTrigger protects the row IDs, which the journal refers to. locateDimensions finds a renamed table by this trigger.
func (t *FactTable) createTrigger() error {
	name := t.baseDimension.getTriggerName("FACT")
	return t.conn.ExecAll("DROP TRIGGER IF EXISTS "+name, fmt.Sprintf(
		"CREATE TRIGGER %s BEFORE UPDATE OF %s ON %s WHEN new.%[2]s <> old.%[2]s BEGIN SELECT RAISE(ABORT, 'the journal of dimly refers to %[2]s'); END",
		name, job.FactRowColumn, t.baseDimension.Layout.quotedTable))
}
