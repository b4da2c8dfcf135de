package sqlite

import (
	"fmt"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// planRetyping sets retypedColumns for the columns to which the job gives another type, and inspects them as if they had it.
func (d *Dimension) planRetyping() error {
	if !d.usesCallerJob() || !d.table.exists {
		return nil
	}
	l := d.Layout
	for _, loaded := range d.listMappedTypes() {
		c := schema.FindName(l.Names[:l.StoredColumnCount], loaded.Name)
		if c < 0 || l.Types[c] == "" || l.Types[c] == loaded.Type {
			continue
		}
		constraint, err := d.conn.QueryValue("SELECT 1 FROM pragma_index_list(?) AS x, pragma_index_info(x.name) AS c WHERE x.origin <> 'c' AND c.name = ?",
			value.Str(d.Job.Table), value.Str(d.table.columns[c].name))
		if err != nil {
			return err
		}
		if l.isAdopted || d.table.isStrict || !constraint.IsNull() { // a constraint's index cannot be dropped
			return fault.New(fault.Usage, "the table was loaded with the type %s, and dimly cannot change it to %s in a table that it did not declare", loaded.Type, l.Types[c]).
				WithLocation(d.path, 0).WithColumn(loaded.Name).WithSetting("type").WithHint("Change it back, or load the column into a new field.")
		}
		if declared := getDeclaredType(l.Types[c]); declared != getDeclaredType(loaded.Type) {
			if d.retypedColumns == nil {
				d.retypedColumns = map[int]string{}
			}
			d.retypedColumns[c], d.table.columns[c].declaredType = d.table.columns[c].declaredType, declared
		}
	}
	return nil
}

// applyRetyping must follow any statement that updates every row, and precede the writes of load: an update converts all of
// a row's cells to their columns' affinities.
func (d *Dimension) applyRetyping(load *journal.Load) error {
	load.OldDeclaredTypes = d.retypedColumns
	return d.saveDeclaredTypes()
}

// saveDeclaredTypes writes the types that table.columns has for retypedColumns into the schema. SQLite has no statement for
// that, but documents this procedure for changes that leave the stored records valid. It keeps the user's objects.
func (d *Dimension) saveDeclaredTypes() error {
	if len(d.retypedColumns) == 0 {
		return nil
	}
	if err := d.suspendIndexes(); err != nil {
		return err
	}
	sql, err := d.readTableSQL(d.Job.Table)
	if err != nil {
		return err
	}
	definitions, options := parseCreateTable(sql)
	lines := mapSlice(definitions, func(def tableElement) string {
		for c := range d.retypedColumns {
			if column := d.table.columns[c]; schema.EqualNames(def.columnName, column.name) {
				return strings.TrimSpace(quoteName(column.name)+" "+column.declaredType) + def.constraints
			}
		}
		return def.sql
	})
	version, err := d.conn.QueryValue("PRAGMA schema_version")
	if err != nil {
		return err
	}
	return d.conn.ExecAll("PRAGMA writable_schema = ON",
		"UPDATE sqlite_master SET sql = "+formatLiteral(value.Str(formatCreateTable(d.Job.Table, lines)+options))+
			" WHERE type = 'table' AND name = "+formatLiteral(value.Str(d.Job.Table))+" COLLATE NOCASE",
		fmt.Sprintf("PRAGMA schema_version = %d", version.Int()+1), "PRAGMA writable_schema = RESET",
		"SELECT 1 FROM "+d.Layout.quotedTable+" LIMIT 1") // fails, before the commit, unless the schema parses
}

// suspendIndexes drops the user's indexes on the columns that change between text and numbers, until restoreIndexes. SQLite could
// not find their entries for values that are not converted yet.
func (d *Dimension) suspendIndexes() error {
	objects, err := d.listUserObjects(d.Job.Table)
	if err != nil {
		return err
	}
	for _, o := range objects {
		isAffected := false
		for c, oldType := range d.retypedColumns {
			column := d.table.columns[c]
			isAffected = isAffected || o.usesColumn(column.name) && column.getAffinity().isNumeric() != tableColumn{declaredType: oldType}.getAffinity().isNumeric()
		}
		if o.kind != "index" || !isAffected {
			continue
		}
		d.suspendedIndexSQL = append(d.suspendedIndexSQL, o.sql)
		if err := d.conn.Exec("DROP INDEX " + quoteName(o.name)); err != nil {
			return err
		}
	}
	return nil
}
