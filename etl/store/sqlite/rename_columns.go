package sqlite

// The journal names each column as it was named when the load ran. The dimension's state lists the
// renames since, which translate those names whenever the journal is read.

import (
	"fmt"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/value"
)

type renameState struct {
	RenameLog      []renameEvent `json:"rename_log,omitempty"`      // oldest first
	TrackedColumns []string      `json:"tracked_columns,omitempty"` // after dimly's last transaction
	RecentTable    string        `json:"recent_table,omitempty"`    // set if the dimension was renamed and that table was not
}

type renameEvent struct {
	BeforeLoadID int            `json:"before_load"`       // it applies to the loads with a lower ID
	IsByLoad     bool           `json:"by_load,omitempty"` // that load's job made it, so undo reverts it
	Renames      schema.Renames `json:"renames"`
}

// trackColumns creates a trigger that does nothing but list the table's columns. SQLite rewrites that
// list when a client renames a column, and leaves it as it is when one is dropped.
func (d *Dimension) trackColumns() error {
	names, err := d.conn.QueryStrings("SELECT name FROM pragma_table_info(?)", value.Str(d.Job.Table))
	if err != nil {
		return err
	}
	d.state.TrackedColumns = names
	return d.conn.Exec(fmt.Sprintf("CREATE TRIGGER %s AFTER UPDATE OF %s ON %s WHEN 0 BEGIN SELECT 0; END",
		d.getTriggerName("COLUMNS"), strings.Join(quoteNames(d.state.TrackedColumns), ", "), d.Layout.quotedTable))
}

// applyRenameLog translates the loads' column names to those that the table has now.
func (d *Dimension) applyRenameLog() error {
	if len(d.Loads) == 0 {
		return nil
	}
	d.lastLoadColumns = slices.Clone(d.Loads[len(d.Loads)-1].Columns)
	for _, event := range d.state.RenameLog {
		renameColumnsInLoads(d.Loads[:min(len(d.Loads), event.BeforeLoadID-1)], event.Renames)
	}
	renames, err := d.detectRenames()
	if err != nil || len(renames) == 0 {
		return err
	}
	renameColumnsInLoads(d.Loads, renames)
	d.logRenames(renameEvent{BeforeLoadID: len(d.Loads) + 1, Renames: renames})
	return nil
}

func renameColumnsInLoads(loads []journal.Load, renames schema.Renames) {
	for i := range loads {
		renames.ApplyToAll(loads[i].Columns)
		renames.ApplyToAll(loads[i].AddedColumns)
	}
}

// logRenames adds an event to the dimension's state, and applies it to the rest of that state.
func (d *Dimension) logRenames(event renameEvent) {
	d.state.RenameLog = append(d.state.RenameLog, event)
	d.recentRenames = append(d.recentRenames, event.Renames...)
	event.Renames.ApplyToAll(d.state.RetainedColumns)
	formats := make(map[string]columnFormat, len(d.state.Formats))
	for name, format := range d.state.Formats {
		formats[event.Renames.Apply(name)] = format
	}
	d.state.Formats = formats
}

// trimRenameLog must follow the deletion of loads from the journal.
func (d *Dimension) trimRenameLog() {
	if len(d.Loads) == 0 {
		d.state.RenameLog = nil
	}
	for i := range d.state.RenameLog {
		if event := &d.state.RenameLog[i]; event.BeforeLoadID > len(d.Loads) {
			event.BeforeLoadID, event.IsByLoad = len(d.Loads)+1, false
		}
	}
}

func (d *Dimension) detectRenames() (schema.Renames, error) {
	sql, err := d.conn.QueryValue("SELECT sql FROM sqlite_master WHERE name = ? AND tbl_name = ? COLLATE NOCASE",
		value.Str(d.getTriggerName("COLUMNS")), value.Str(d.Job.Table))
	if err != nil {
		return nil, err
	}
	tracked := d.state.TrackedColumns
	listed := slices.DeleteFunc(tokenizeSQL(sql.Raw()), func(t token) bool { return !t.isQuoted })
	if len(listed) != len(tracked)+1 { // the last is the table's name
		return d.inferRenames()
	}
	var renames schema.Renames
	for i, name := range tracked {
		// To change a column's type, a client renames it, copies it to a new one of the old name, and drops it.
		isReplaced := d.table.hasColumn(name) && !d.table.hasColumn(listed[i].text)
		if listed[i].text != name && !isReplaced {
			renames = append(renames, schema.Rename{From: name, To: listed[i].text})
		}
	}
	return renames, nil
}

// inferRenames is detectRenames for a table without the trigger: one from format 1, or a rebuilt copy.
// A missing column counts as renamed to a new one with values that has its position or its source column.
func (d *Dimension) inferRenames() (schema.Renames, error) {
	known := d.state.TrackedColumns
	if known == nil {
		known = d.Loads[len(d.Loads)-1].Columns
	}
	var renames schema.Renames
	if d.usesCallerJob() {
		last, err := d.ReadJob(len(d.Loads))
		if err != nil {
			return nil, err
		}
		renames, err = schema.FindRenames(last, d.Job, func(name string) bool { return containsName(known, name) || !d.table.hasColumn(name) })
		if err != nil {
			return nil, err
		}
		renames = slices.DeleteFunc(renames, func(r schema.Rename) bool { return d.table.hasColumn(r.From) })
	}
	for i, column := range d.table.columns[:min(len(known), len(d.table.columns))] {
		isPaired := slices.ContainsFunc(renames, func(r schema.Rename) bool {
			return schema.EqualNames(r.From, known[i]) || schema.EqualNames(r.To, column.name)
		})
		if isPaired || d.table.hasColumn(known[i]) || containsName(known, column.name) || column.hasDefault && !d.state.IsAdopted {
			continue
		}
		nonNullRow, err := d.conn.QueryValue("SELECT 1 FROM " + quoteName(d.Job.Table) + " WHERE " + quoteName(column.name) + " IS NOT NULL LIMIT 1")
		if err != nil {
			return nil, err
		}
		if !nonNullRow.IsNull() {
			renames = append(renames, schema.Rename{From: known[i], To: column.name})
		}
	}
	return renames, nil
}

func (t *tableInfo) hasColumn(name string) bool {
	return slices.ContainsFunc(t.columns, func(c tableColumn) bool { return schema.EqualNames(c.name, name) })
}

// planRenames sets d.Renames to those that the job makes. Until applyNewNames, d.Job has the table's current names.
func (d *Dimension) planRenames(last *job.Job) error {
	if err := d.validateColumnNames(); err != nil {
		return err
	}
	renames, err := schema.FindRenames(last, d.Job, d.table.hasColumn)
	if err != nil {
		return err
	}
	if d.isRebuild {
		renames = append(renames, schema.FindControlRenames(last, d.Job)...)
	}
	d.Renames = slices.DeleteFunc(renames, func(r schema.Rename) bool { return !d.table.hasColumn(r.From) })
	d.Renames.Invert().ApplyToJob(d.Job)
	return nil
}

// validateColumnNames fails if the job still loads a source column under a name that has been changed with SQL.
func (d *Dimension) validateColumnNames() error {
	original, err := d.parseJob(len(d.Loads))
	if err != nil {
		return err
	}
	for _, c := range slices.Concat(original.Keys, original.Fields) {
		name := c.Name
		for _, event := range d.state.RenameLog {
			if event.BeforeLoadID > len(d.Loads) {
				name = event.Renames.Apply(name)
			}
		}
		if schema.EqualNames(name, c.Name) || !d.table.hasColumn(name) || !schema.HasEquivalentColumn(d.Job, c) {
			continue
		}
		hint := "Nothing was written. Give it the new name in the job, with from: " + c.ListSourceNames()[0] + ", or rename the column back."
		if isNewColumn := d.table.hasColumn(c.Name) && !containsName(d.Loads[len(d.Loads)-1].Columns, c.Name); isNewColumn {
			hint += " If a copy has replaced it, drop " + name + "."
		}
		return fault.New(fault.Usage, "the column %s has been renamed to %s with SQL", fault.Quote(c.Name), fault.Quote(name)).
			WithLocation(d.path, 0).WithSetting("fields").WithHint("%s", hint)
	}
	return nil
}

// applyNewNames gives the job, the layout and the loads the names of d.Renames. Statements go on using the
// old ones until commitRenames.
func (d *Dimension) applyNewNames() {
	if len(d.Renames) == 0 {
		return
	}
	d.Renames.ApplyToJob(d.Job)
	d.Renames.ApplyToAll(d.Layout.Names)
	d.Layout.computeSeeds(d.Layout.Names)
	renameColumnsInLoads(d.Loads, d.Renames)
}

// commitRenames renames the table's columns for the given load, once its rows are written.
func (d *Dimension) commitRenames(load int) error {
	if len(d.Renames) == 0 {
		return nil
	}
	d.logRenames(renameEvent{BeforeLoadID: load, IsByLoad: true, Renames: d.Renames})
	return d.renameColumns(d.Renames)
}

// revertRenames reverts the renames of the last load, except for a column that has been renamed again.
func (d *Dimension) revertRenames() error {
	load := len(d.Loads)
	index := slices.IndexFunc(d.state.RenameLog, func(event renameEvent) bool { return event.IsByLoad && event.BeforeLoadID == load })
	if index < 0 {
		return nil
	}
	renames := slices.DeleteFunc(d.state.RenameLog[index].Renames.Invert(), func(r schema.Rename) bool {
		return !d.table.hasColumn(r.From) || d.table.hasColumn(r.To)
	})
	d.logRenames(renameEvent{BeforeLoadID: load, Renames: renames})
	renames.ApplyToAll(d.Layout.Names)
	renameColumnsInLoads(d.Loads, renames)
	return d.renameColumns(renames)
}

// renameColumns alters the table, whose layout already has the new names.
func (d *Dimension) renameColumns(renames schema.Renames) error {
	for _, r := range renames {
		if err := d.renameColumn(d.Job.Table, r.From, r.To); err != nil {
			return err
		}
	}
	d.Layout.quotedNames = quoteNames(d.Layout.Names)
	return nil
}

func (d *Dimension) renameColumn(table, from, to string) error {
	err := d.conn.Exec("ALTER TABLE " + quoteName(table) + " RENAME COLUMN " + quoteName(from) + " TO " + quoteName(to))
	if native.GetPrimaryCode(err) == lib.SQLITE_ERROR {
		return fault.New(fault.Refused, "cannot rename the column %s to %s: %s", fault.Quote(from), fault.Quote(to), err).WithLocation(d.path, 0).
			WithHint("Nothing was written. Fix or drop that object, or keep the column's name in the job.")
	}
	return err
}

// applyLastLoadSeeds makes the layout's checksums those that the last load recorded, under its column names.
func (d *Dimension) applyLastLoadSeeds() {
	names := slices.Clone(d.Layout.Names)
	for i, name := range d.Loads[len(d.Loads)-1].Columns {
		if c := schema.FindName(d.Layout.Names, name); c >= 0 {
			names[c] = d.lastLoadColumns[i]
		}
	}
	d.Layout.computeSeeds(names)
}
