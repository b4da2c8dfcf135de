package sqlite

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/value"
)

func (d *Dimension) getRecentTableName() string {
	return cmp.Or(d.state.RecentTable, d.Job.Table+"_recent")
}

// validateRecentTable fails if the name of the table of recent versions belongs to an object that dimly did not create.
func (d *Dimension) validateRecentTable() error {
	if d.Job.RecentDayCount == 0 || d.state.RecentWindowStart != "" {
		return nil
	}
	name, err := d.findUnusedName(d.getRecentTableName())
	if err != nil || name == d.getRecentTableName() {
		return err
	}
	return fault.New(fault.Usage, "%s already exists, and dimly did not create it", fault.Quote(d.getRecentTableName())).WithLocation(d.path, 0).WithSetting("recent").
		WithHint("Rename or drop it, or remove recent from the job.")
}

// computeRecentWindowStart returns the start of the recent window, or "" if there is none. sortTime is that of a load which is not
// in the journal yet, or "".
func (d *Dimension) computeRecentWindowStart(dayCount int, sortTime value.Time) value.Time {
	for i := range d.Loads {
		if d.Loads[i].IsEffective() {
			sortTime = max(sortTime, d.Loads[i].SortTime)
		}
	}
	if dayCount == 0 || sortTime == "" {
		return ""
	}
	return d.metadata.Rule.TruncateTime(sortTime).AddDays(-dayCount)
}

// buildRecentCondition returns the condition that a row is in the window that starts at the parameter ?1.
func (d *Dimension) buildRecentCondition() string {
	end, operator := d.Layout.quoteColumn(d.Layout.ToIndex), " > ?1"
	if d.Job.IntervalStyle == job.DailyIntervals {
		operator = " >= ?1"
	}
	return "(" + end + " IS NULL OR " + end + operator + ")"
}

// refreshRecentTable keeps the versions that were valid in the days up to the latest load's time. After an
// ordinary load it copies only the rows that changed.
func (d *Dimension) refreshRecentTable(dayCount int, load *journal.Load) error {
	l, recent, previousSince := d.Layout, quoteName(d.getRecentTableName()), d.state.RecentWindowStart
	d.state.RecentWindowStart = d.computeRecentWindowStart(dayCount, "")
	switch {
	case d.state.RecentWindowStart == "" && previousSince == "":
		return nil
	case d.state.RecentWindowStart == "":
		return d.dropRecentTable()
	}
	if err := d.renameRecentColumns(); err != nil {
		return err
	}
	isRecreated, err := d.syncRecentSchema()
	if err != nil {
		return err
	}
	ranges := [][2]int64{{math.MinInt64, math.MaxInt64}}
	if !isRecreated && load != nil && d.wasUnmodified && d.state.RecentWindowStart >= previousSince {
		ranges = [][2]int64{{load.FirstSK, load.LastSK}}
		for _, sk := range d.modifiedSKs {
			ranges = append(ranges, [2]int64{sk, sk})
		}
	}
	since, statements := l.formats[l.ToIndex].encodeTime(d.state.RecentWindowStart), d.buildRecentSyncSQL()
	for _, r := range ranges {
		for _, sql := range statements {
			if err := d.conn.Exec(sql, since, value.Int(r[0]), value.Int(r[1])); err != nil {
				return err
			}
		}
	}
	if err := d.conn.Exec("DELETE FROM "+recent+" WHERE NOT "+d.buildRecentCondition(), since); err != nil {
		return err
	}
	return d.conn.ExecAll(d.restoreRecentSQL...)
}

// buildRecentSyncSQL returns the statements that copy the rows in the window at ?1 with technical keys from ?2 to ?3. They
// update a row in place, which preserves the values in user-added columns.
func (d *Dimension) buildRecentSyncSQL() []string {
	l, recent := d.Layout, quoteName(d.getRecentTableName())
	sk, columns := l.quoteColumn(l.SKIndex), quoteNames(d.state.RecentColumns)
	inRange, list := sk+" BETWEEN ?2 AND ?3", strings.Join(columns, ", ")
	source := " FROM " + l.quotedTable + " WHERE " + d.buildRecentCondition() + " AND " + l.buildMemberCondition() + " AND " + inRange
	return []string{
		"DELETE FROM " + recent + " WHERE " + inRange + " AND " + sk + " NOT IN (SELECT " + sk + source + ")",
		"INSERT INTO " + recent + " (" + list + ") SELECT " + list + source +
			" ON CONFLICT (" + sk + ") DO UPDATE SET (" + list + ") = (excluded." + strings.Join(columns, ", excluded.") + ")",
	}
}

// renameRecentColumns applies recentRenames with ALTER TABLE, which also updates the user's objects on that table.
func (d *Dimension) renameRecentColumns() error {
	for _, r := range d.recentRenames {
		stored, err := d.listColumnNames(d.getRecentTableName())
		if err != nil {
			return err
		}
		if !containsName(stored, r.From) || containsName(stored, r.To) {
			continue
		}
		schema.Renames{r}.ApplyToAll(d.state.RecentColumns)
		if err := d.renameColumn(d.getRecentTableName(), r.From, r.To); err != nil {
			return err
		}
	}
	return nil
}

// saveRecentValues copies the user-added columns of the table of recent versions to a temporary table, and sets
// restoreRecentSQL.
func (d *Dimension) saveRecentValues() error {
	names, err := d.conn.QueryStrings("SELECT name FROM pragma_table_info(?)", value.Str(d.getRecentTableName()))
	columns := quoteNames(slices.DeleteFunc(names, func(name string) bool {
		return d.isCopiedColumn(tableElement{columnName: name}) || containsName(d.Layout.Names, name)
	}))
	if err != nil || len(columns) == 0 || d.table.shouldRecreate {
		return err
	}
	recent, sk, list := quoteName(d.getRecentTableName()), d.Layout.quoteColumn(d.Layout.SKIndex), strings.Join(columns, ", ")
	d.restoreRecentSQL = []string{
		"UPDATE " + recent + " SET (" + list + ") = (saved." + strings.Join(columns, ", saved.") + ") FROM temp._dimly_saved AS saved WHERE saved." + sk + " = " + recent + "." + sk,
		"DROP TABLE temp._dimly_saved",
	}
	return d.conn.Exec("CREATE TEMP TABLE _dimly_saved AS SELECT " + sk + ", " + list + " FROM " + recent)
}

// isCopiedColumn reports whether dimly gave the table of recent versions a column. Earlier releases kept no list.
func (d *Dimension) isCopiedColumn(def tableElement) bool {
	return d.state.RecentColumns == nil || containsName(d.state.RecentColumns, def.columnName)
}

// syncRecentSchema gives the table of recent versions the dimension's columns, and reports whether that emptied it.
func (d *Dimension) syncRecentSchema() (isRecreated bool, err error) {
	rows, err := d.conn.QueryRows("SELECT name, type FROM pragma_table_xinfo(?)", value.Str(d.Job.Table))
	if err != nil {
		return false, err
	}
	stored, err := d.listColumnNames(d.getRecentTableName())
	if err != nil {
		return false, err
	}
	names, columns := make([]string, len(rows)), make([]tableElement, len(rows))
	for c, row := range rows {
		column := tableColumn{name: row[0].Raw(), declaredType: row[1].Raw(), isStrict: d.table.isStrict}
		names[c], columns[c] = column.name, tableElement{columnName: column.name, sql: quoteName(column.name) + " " + string(column.getAffinity())}
	}
	isRecreated = d.table.shouldRecreate || len(d.retypedColumns) > 0 || !slices.Equal(names, d.state.RecentColumns) || !slices.Equal(names, stored[:min(len(stored), len(names))])
	if isRecreated {
		if err := d.saveRecentValues(); err != nil {
			return false, err
		}
		if err := d.recreateTable(d.getRecentTableName(), columns, d.isCopiedColumn); err != nil {
			return false, err
		}
	}
	d.state.RecentColumns = names
	index := quoteName("_dimly_" + d.getRecentTableName())
	return isRecreated, d.conn.Exec("CREATE UNIQUE INDEX IF NOT EXISTS " + index + " ON " + quoteName(d.getRecentTableName()) + " (" + d.Layout.quoteColumn(d.Layout.SKIndex) + ")")
}

// dropRecentTable drops the table of recent versions, or only empties it if a user object or column depends on it.
func (d *Dimension) dropRecentTable() error {
	objects, err := d.listUserObjects(d.getRecentTableName())
	if err != nil {
		return err
	}
	definitions, err := d.readDefinitions(d.getRecentTableName())
	if err != nil || len(definitions) == 0 {
		return err
	}
	if len(objects) == 0 && !slices.ContainsFunc(definitions, func(def tableElement) bool { return !d.isCopiedColumn(def) }) {
		return d.conn.Exec("DROP TABLE " + quoteName(d.getRecentTableName()))
	}
	d.state.RecentWindowStart = scd.OpenEnd // dimly still owns the table, and its window is empty
	return d.conn.Exec("DELETE FROM " + quoteName(d.getRecentTableName()))
}
