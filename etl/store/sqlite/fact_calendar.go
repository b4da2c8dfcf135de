package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/store"
	"dimly/etl/value"
)

// hasObject reports whether the database has a table, an index, a view or a trigger with a name.
func (tx *Tx) hasObject(name string) (bool, error) {
	found, err := tx.conn.QueryValue("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", value.Str(name))
	return !found.IsNull(), err
}

// validateCalendar fails if a table named calendar exists and lacks a calendar's columns.
func (t *FactTable) validateCalendar(calendar string) error {
	stored, err := t.baseDimension.listColumnNames(calendar)
	missing := slices.DeleteFunc(store.ListCalendarColumns(), func(name string) bool { return containsName(stored, name) })
	if err != nil || len(stored) == 0 || len(missing) == 0 {
		return err
	}
	return fault.New(fault.Usage, "the table %s exists, but is not a calendar: it lacks %s", fault.Quote(calendar), fault.FormatNames(missing)).
		WithLocation(t.path, 0).WithSetting("dimensions").WithHint("Nothing was written. Give the calendar another name.")
}

// readYears returns the years of a calendar's rows in _dimly_calendars that meet an SQL condition.
func (tx *Tx) readYears(calendar, condition string) ([]int, error) {
	if exists, err := tx.hasObject("_dimly_calendars"); !exists {
		return nil, err
	}
	rows, err := tx.conn.QueryRows("SELECT DISTINCT year FROM _dimly_calendars WHERE calendar = ? AND "+condition, value.Str(calendar))
	return mapSlice(rows, func(row []value.Value) int { return int(row[0].Int()) }), err
}

// ListMissingDays implements store.FactReader.
func (t *FactTable) ListMissingDays(calendar string, years []int) ([]int64, error) {
	recordedYears, err := t.readYears(calendar, "fact <> 0")
	if err != nil {
		return nil, err
	}
	exists, err := t.hasObject(calendar)
	isStored := map[int64]bool{}
	if exists {
		err = t.conn.Query("SELECT date_key FROM "+quoteName(calendar), nil, func(statement *native.Statement) error {
			isStored[statement.ReadValues()[0].Int()] = true
			return nil
		})
	}
	var missing []int64
	for _, year := range store.ListCalendarYears(append(recordedYears, years...)) {
		missing = append(missing, slices.DeleteFunc(store.ListDateKeys(year), func(key int64) bool { return isStored[key] })...)
	}
	return missing, err
}

func buildCalendarDDL(calendar string) string {
	return formatCreateTable(calendar, mapSlice(store.ListCalendarColumns(), func(name string) string {
		switch name {
		case "date_key":
			return quoteName(name) + " INTEGER PRIMARY KEY"
		case "date", "month_name":
			return quoteName(name) + " TEXT"
		}
		return quoteName(name) + " INTEGER"
	}))
}

// extendCalendar records that a load's facts have the given years, and inserts the days that the calendar lacks.
func (t *FactTable) extendCalendar(calendar string, years []int, loadID int) error {
	missing, err := t.ListMissingDays(calendar, years)
	if err != nil {
		return err
	}
	if err := t.conn.Exec(strings.Replace(buildCalendarDDL(calendar), "TABLE", "TABLE IF NOT EXISTS", 1)); err != nil {
		return err
	}
	const recordSQL = "INSERT OR IGNORE INTO _dimly_calendars VALUES (?, ?, ?, ?)"
	for _, year := range years {
		if err := t.conn.Exec(recordSQL, value.Str(calendar), newIntValue(year), value.Int(t.baseDimension.state.id), newIntValue(loadID)); err != nil {
			return err
		}
	}
	columns := quoteNames(store.ListCalendarColumns())
	insertSQL := "INSERT INTO " + quoteName(calendar) + " (" + strings.Join(columns, ", ") + ") VALUES (?" + strings.Repeat(", ?", len(columns)-1) + ")"
	missingCounts := map[int]int{}
	for _, dateKey := range missing {
		missingCounts[int(dateKey/10000)]++
		if err := t.conn.Exec(insertSQL, store.BuildCalendarRow(dateKey)...); err != nil {
			return err
		}
	}
	for year, count := range missingCounts {
		if err == nil && count == len(store.ListDateKeys(year)) {
			err = t.conn.Exec(recordSQL, value.Str(calendar), newIntValue(year), value.Int(0), value.Int(0))
		}
	}
	return err
}

// trimCalendars deletes the records of the loads from firstLoad on, and then the years that dimly added and no load needs.
func (t *FactTable) trimCalendars(firstLoad int) (notes []string, err error) {
	args := t.baseDimension.prependID(newIntValue(firstLoad))
	calendars, err := t.conn.QueryStrings("DELETE FROM _dimly_calendars WHERE fact = ? AND load >= ? RETURNING calendar", args...)
	slices.Sort(calendars)
	for _, calendar := range slices.Compact(calendars) {
		if err == nil {
			notes, err = t.trimCalendar(calendar, notes)
		}
	}
	return notes, err
}

func (t *FactTable) trimCalendar(calendar string, notes []string) ([]string, error) {
	neededYears, err := t.readYears(calendar, "fact <> 0")
	if err != nil {
		return nil, err
	}
	addedYears, err := t.readYears(calendar, "fact = 0")
	if err != nil {
		return nil, err
	}
	neededYears = store.ListCalendarYears(neededYears)
	unusedYears := slices.DeleteFunc(addedYears, func(year int) bool { return slices.Contains(neededYears, year) })
	columns, err := t.baseDimension.listColumnNames(calendar)
	if err != nil || len(unusedYears) == 0 || !containsName(columns, "date_key") {
		return notes, err
	}
	reference, err := t.conn.QueryValue(`SELECT 1 FROM sqlite_master m, pragma_foreign_key_list(m.name) k
WHERE m.type = 'table' AND m.sql LIKE '%REFERENCES%' AND k."table" = ? COLLATE NOCASE`, value.Str(calendar))
	if err != nil || !reference.IsNull() || len(columns) > len(store.ListCalendarColumns()) {
		return append(notes, fmt.Sprintf("The calendar %s keeps all its years, since it has your columns or a foreign key refers to it.", calendar)), err
	}
	for _, year := range unusedYears {
		if err := t.conn.Exec("DELETE FROM "+quoteName(calendar)+" WHERE date_key BETWEEN ?1 * 10000 + 101 AND ?1 * 10000 + 1231",
			newIntValue(year)); err != nil {
			return nil, err
		}
		if err := t.conn.Exec("DELETE FROM _dimly_calendars WHERE calendar = ? AND year = ?", value.Str(calendar), newIntValue(year)); err != nil {
			return nil, err
		}
	}
	return notes, nil
}
