package sqlite

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// BuildSQL implements store.Store.
func (Store) BuildSQL(j *job.Job) store.Statements {
	if j.IsFact() {
		return store.Statements{DDL: buildFactDDL(j) + ";"}
	}
	l, _ := newLayout(j, nil) // a job that is being edited still has a table to show
	ddl := l.buildCreateTableSQL() + ";"
	for _, index := range l.listIndexes() {
		ddl += "\n" + index.buildCreateSQL(index.name) + ";"
	}
	from, to := l.quoteColumn(l.FromIndex), l.quoteColumn(l.ToIndex)
	at, ends := ":at", ">"
	if j.IntervalStyle == job.DailyIntervals {
		at, ends = "date(:at)", ">="
	}
	open, until := to+" = '"+string(j.MaxDate)+"'", to+" "+ends+" "+at
	if j.MaxDate == "" {
		open, until = to+" IS NULL AND "+from+" IS NOT NULL", "("+until+" OR "+to+" IS NULL)"
	}
	rows := "SELECT * FROM " + l.quotedTable + "\nWHERE "
	return store.Statements{DDL: ddl, CurrentQuery: rows + open + ";", AsOfQuery: rows + from + " <= " + at + " AND " + until + ";"}
}

// getDeclaredType returns the SQL type for a job's type. Dates are TEXT, since drivers convert columns declared as dates.
func getDeclaredType(t value.Type) string {
	switch t {
	case value.Integer, value.Boolean:
		return "INTEGER"
	case value.Decimal:
		return "NUMERIC"
	}
	return "TEXT"
}

func (l *tableLayout) buildColumnDefinition(c int) string {
	declared := getDeclaredType(l.Types[c])
	switch {
	case c == l.SKIndex && l.job.KeyMethod == job.Autoincrement:
		declared = "INTEGER PRIMARY KEY AUTOINCREMENT"
	case c == l.SKIndex:
		declared = "INTEGER PRIMARY KEY"
	case c == l.VersionIndex || c == l.CurrentFlagIndex || l.formats[c].Unit != 0:
		declared = "INTEGER"
	}
	return l.quoteColumn(c) + " " + declared
}

func (l *tableLayout) buildCreateTableSQL() string {
	return formatCreateTable(l.job.Table, mapSlice(l.listColumnIndexes(), l.buildColumnDefinition))
}

func formatCreateTable(table string, definitions []string) string {
	return "CREATE TABLE " + quoteName(table) + " (\n  " + strings.Join(definitions, ",\n  ") + "\n)"
}

type indexDefinition struct {
	name, targetSQL string
	isUnique        bool
}

func (x indexDefinition) buildCreateSQL(name string) string {
	if x.isUnique {
		return "CREATE UNIQUE INDEX " + quoteName(name) + " ON " + x.targetSQL
	}
	return "CREATE INDEX " + quoteName(name) + " ON " + x.targetSQL
}

// joinKeyIndexColumns returns the key index's columns. A unique index allows repeated NULLs, so a NULL end is indexed as
// text.
func (l *tableLayout) joinKeyIndexColumns() string {
	if l.job.MaxDate == "" {
		return l.joinColumns(l.Keys) + ", ifnull(" + l.quoteColumn(l.ToIndex) + ", 'open')"
	}
	return l.joinColumns(l.Keys) + ", " + l.quoteColumn(l.ToIndex)
}

func (l *tableLayout) listIndexes() []indexDefinition {
	on := func(suffix, columns string, unique bool) indexDefinition {
		return indexDefinition{"idx_" + l.job.Table + "_" + suffix, l.quotedTable + " (" + columns + ")", unique}
	}
	// PDI inserts a version before it closes the previous one, which a unique index would prevent.
	indexes := []indexDefinition{on("key", l.joinKeyIndexColumns(), !l.isAdopted)}
	if len(l.Keys) > 1 && !l.isAdopted {
		var parts, empty []string
		for _, c := range l.Keys {
			parts, empty = append(parts, "ifnull("+l.quoteColumn(c)+", x'')"), append(empty, l.quoteColumn(c)+" IS NULL")
		}
		partial := on("empty_parts", strings.Join(parts, ", ")+", ifnull("+l.quoteColumn(l.ToIndex)+", 'open')", true)
		partial.targetSQL += " WHERE " + strings.Join(empty, " OR ")
		indexes = append(indexes, partial)
	}
	if l.job.IndexesDates {
		indexes = append(indexes, on("from", l.quoteColumn(l.FromIndex), false), on("to", l.quoteColumn(l.ToIndex), false))
	}
	return indexes
}

// listGeneratedIndexes returns the table's indexes that dimly created while the table was named tableName.
func (d *Dimension) listGeneratedIndexes(tableName string) ([]string, error) {
	rows, err := d.conn.QueryRows("SELECT name, sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? COLLATE NOCASE", value.Str(d.Job.Table))
	var names []string
	for _, row := range rows {
		if isGeneratedIndex(schemaObject{name: row[0].Raw(), sql: row[1].Raw()}, tableName) {
			names = append(names, row[0].Raw())
		}
	}
	return names, err
}

// matchesName ignores the number that findUnusedName may have appended.
func (x indexDefinition) matchesName(name string) bool {
	return schema.EqualNames(strings.TrimRight(name, "0123456789"), x.name)
}

func (d *Dimension) createIndexes() error {
	l := d.Layout
	indexes := l.listIndexes()
	if l.SKIndex < len(d.table.columns) && !d.table.columns[l.SKIndex].isPrimaryKey {
		indexes = append(indexes, indexDefinition{name: "idx_" + d.Job.Table + "_sk", targetSQL: l.quotedTable + " (" + l.quoteColumn(l.SKIndex) + ")"})
	}
	existing, err := d.listGeneratedIndexes(d.Job.Table)
	if err != nil {
		return err
	}
	for _, x := range indexes {
		if slices.ContainsFunc(existing, x.matchesName) {
			continue
		}
		name, err := d.findUnusedName(x.name)
		if err != nil {
			return err
		}
		if err := d.conn.Exec(x.buildCreateSQL(name)); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dimension) dropIndexes(tableName string, shouldDrop func(name string) bool) error {
	names, err := d.listGeneratedIndexes(tableName)
	for _, name := range names {
		if err == nil && shouldDrop(name) {
			err = d.conn.Exec("DROP INDEX " + quoteName(name))
		}
	}
	return err
}

// findUnusedName appends a number to base until no object has that name. A renamed table, for example, keeps its index's
// name.
func (d *Dimension) findUnusedName(base string) (string, error) {
	for n, name := 2, base; ; n, name = n+1, base+strconv.Itoa(n) {
		if conflict, err := d.conn.QueryValue("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", value.Str(name)); err != nil || conflict.IsNull() {
			return name, err
		}
	}
}

func listTriggerEvents() []string { return []string{"INSERT", "UPDATE", "DELETE"} }

func (d *Dimension) getTriggerName(event string) string {
	return fmt.Sprintf("_dimly_%d_%s", d.state.id, strings.ToLower(event))
}

// createTriggers makes every SQLite client count its edits, so that a load can trust its fingerprints.
func (d *Dimension) createTriggers() error {
	for _, event := range listTriggerEvents() {
		err := d.conn.Exec(fmt.Sprintf("CREATE TRIGGER %s AFTER %s ON %s BEGIN UPDATE _dimly_dimensions SET edits = edits + 1 WHERE id = %d; END",
			d.getTriggerName(event), event, d.Layout.quotedTable, d.state.id))
		if err != nil {
			return err
		}
	}
	return d.trackColumns()
}

// dropTriggers removes the triggers for the duration of dimly's own writes.
func (d *Dimension) dropTriggers() error {
	for _, event := range append(listTriggerEvents(), "COLUMNS") {
		if err := d.conn.Exec("DROP TRIGGER IF EXISTS " + d.getTriggerName(event)); err != nil {
			return err
		}
	}
	return nil
}

// addColumns adds what the job names and the table lacks, and returns those names.
func (d *Dimension) addColumns() ([]string, error) {
	l := d.Layout
	added, err := d.reuseRetainedColumns()
	if err != nil {
		return nil, err
	}
	added = append(added, l.Names[l.StoredColumnCount:]...)
	for c := l.StoredColumnCount; c < len(l.Names); c++ {
		if err := d.conn.Exec("ALTER TABLE " + l.quotedTable + " ADD COLUMN " + l.buildColumnDefinition(c)); err != nil {
			return nil, err
		}
	}
	fillFlag := l.CurrentFlagIndex >= 0 && slices.Contains(added, l.Names[l.CurrentFlagIndex])
	l.StoredColumnCount = len(l.Names)
	if !fillFlag {
		return added, nil
	}
	return added, d.conn.Exec("UPDATE " + l.quotedTable + " SET " + l.quoteColumn(l.CurrentFlagIndex) + " = " + l.buildOpenCondition() + " WHERE " + l.buildMemberCondition())
}
