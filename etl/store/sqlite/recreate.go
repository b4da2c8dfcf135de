package sqlite

// After a reset, the next job may have any columns. The empty table is then recreated, with the columns, constraints,
// indexes and triggers that the user has added.

import (
	"slices"
	"strings"

	"dimly/etl/schema"
	"dimly/etl/value"
)

// columnState is the part of a dimension's state that distinguishes dimly's columns from the user's.
type columnState struct {
	RetainedColumns []string `json:"leftover_columns,omitempty"` // created by loads that the journal no longer has
	ControlColumns  []string `json:"control_columns,omitempty"`  // schema.ListControlColumns of the last such load
	RecentColumns   []string `json:"recent_columns,omitempty"`   // copied to the table of recent versions
}

// recordRetainedColumns must precede the deletion of the whole journal.
func (d *Dimension) recordRetainedColumns() {
	if len(d.Loads) == 0 {
		return
	}
	d.state.ControlColumns = schema.ListControlColumns(d.Job)
	d.addRetainedColumns(d.state.ControlColumns...)
	for _, column := range d.listMappedTypes() {
		d.addRetainedColumns(column.Name)
	}
}

func (d *Dimension) addRetainedColumns(names ...string) {
	for _, name := range names {
		if name != "" && !containsName(d.state.RetainedColumns, name) {
			d.state.RetainedColumns = append(d.state.RetainedColumns, name)
		}
	}
}

// reuseRetainedColumns removes the job's columns from RetainedColumns. It returns those that an undo had to keep and that
// are still empty, which count as added by this load.
func (d *Dimension) reuseRetainedColumns() ([]string, error) {
	l := d.Layout
	var claimed, remaining []string
	for _, name := range d.state.RetainedColumns {
		c := schema.FindName(l.Names, name)
		if c < 0 || !l.IsNamedByJob(c) {
			remaining = append(remaining, name)
			continue
		}
		if len(d.Loads) == 0 || c >= l.StoredColumnCount {
			continue
		}
		nonNullRow, err := d.conn.QueryValue("SELECT 1 FROM " + l.quotedTable + " WHERE " + l.quoteColumn(c) + " IS NOT NULL LIMIT 1")
		if err != nil {
			return nil, err
		}
		if nonNullRow.IsNull() {
			claimed = append(claimed, l.Names[c])
		}
	}
	d.state.RetainedColumns = remaining
	return claimed, nil
}

// canRecreate reports whether the table still has the kind of primary key that dimly gave it.
func (t *tableInfo) canRecreate() bool {
	definitions, options := parseCreateTable(t.createSQL)
	return strings.TrimSpace(options) == "" && slices.ContainsFunc(definitions, func(d tableElement) bool { return strings.HasPrefix(d.constraints, " PRIMARY KEY") })
}

func (d *Dimension) recreateForJob() error {
	if err := d.renameControlColumns(); err != nil {
		return err
	}
	l := d.Layout
	columns := mapSlice(l.listColumnIndexes(), func(c int) tableElement { return tableElement{columnName: l.Names[c], sql: l.buildColumnDefinition(c)} })
	err := d.recreateTable(d.Job.Table, columns, func(def tableElement) bool {
		return containsName(d.state.RetainedColumns, def.columnName) && strings.HasPrefix(def.sql, quoteName(def.columnName)) && def.trimPrimaryKey() == ""
	})
	if err != nil {
		return err
	}
	stored, err := d.listColumnNames(d.Job.Table)
	d.state.RetainedColumns = slices.DeleteFunc(d.state.RetainedColumns, func(name string) bool { return !containsName(stored, name) || containsName(l.Names, name) })
	return err
}

// renameControlColumns uses ALTER TABLE, which also updates the user's objects that refer to a control column.
func (d *Dimension) renameControlColumns() error {
	tables := []string{d.Job.Table}
	if d.state.RecentWindowStart != "" {
		tables = append(tables, d.getRecentTableName())
	}
	for _, table := range tables {
		stored, err := d.listColumnNames(table)
		if err != nil {
			return err
		}
		oldNames, newNames := d.state.ControlColumns, schema.ListControlColumns(d.Job)
		if oldNames == nil { // an earlier release emptied the table; these roles have fixed positions
			oldNames = stored[:min(len(stored), 4)]
		}
		for role, from := range oldNames {
			to := newNames[role]
			if to == "" || !containsName(stored, from) || containsName(stored, to) || containsName(d.Layout.Names, from) {
				continue
			}
			if err := d.renameColumn(table, from, to); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dimension) listColumnNames(table string) ([]string, error) {
	return d.conn.QueryStrings("SELECT name FROM pragma_table_xinfo(?)", value.Str(table))
}

// readTableSQL returns a table's CREATE statement, or "" if it does not exist.
func (d *Dimension) readTableSQL(table string) (string, error) {
	sql, err := d.conn.QueryValue("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE", value.Str(table))
	return sql.Raw(), err
}

func (d *Dimension) readDefinitions(table string) ([]tableElement, error) {
	sql, err := d.readTableSQL(table)
	definitions, _ := parseCreateTable(sql)
	return definitions, err
}

func (d tableElement) trimPrimaryKey() string {
	return strings.TrimPrefix(strings.TrimPrefix(d.constraints, " PRIMARY KEY"), " AUTOINCREMENT")
}

// recreateTable replaces a table by an empty one with the given columns. It keeps the table's other
// definitions, indexes and triggers, except for the columns that isObsolete reports and nothing uses.
func (d *Dimension) recreateTable(table string, columns []tableElement, isObsolete func(tableElement) bool) error {
	stored, err := d.readDefinitions(table)
	if err != nil {
		return err
	}
	objects, err := d.listUserObjects(table)
	if err != nil {
		return err
	}
	lines := mapSlice(columns, func(column tableElement) string { return column.sql })
	for _, def := range stored {
		c := slices.IndexFunc(columns, func(column tableElement) bool { return schema.EqualNames(column.columnName, def.columnName) })
		switch {
		case c >= 0:
			lines[c] += def.trimPrimaryKey()
		case def.columnName == "" || !isObsolete(def) || len(listColumnDependents(def.columnName, objects, stored)) > 0:
			lines = append(lines, strings.TrimSuffix(def.sql, def.constraints)+def.trimPrimaryKey())
		}
	}
	statements := []string{"DROP TABLE IF EXISTS " + quoteName(table), formatCreateTable(table, lines)}
	for _, o := range objects {
		if schema.EqualNames(o.table, table) {
			statements = append(statements, o.sql)
		}
	}
	return d.conn.ExecAll(statements...)
}
