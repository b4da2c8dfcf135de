package sqlite

import (
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// dimensionLocation says which table a row of _dimly_dimensions describes now.
type dimensionLocation struct {
	id           int64
	recordedName string
	table        string
	kind         job.Kind
	hasLoads     bool // and the table exists
}

// locateDimensions follows tables that were renamed with SQL by their triggers, which move with them.
// A table of the recorded name that has no such trigger is a rebuilt copy, and keeps the journal.
func (tx *Tx) locateDimensions() ([]dimensionLocation, error) {
	rows, err := tx.conn.QueryRows(`WITH watched AS (
  SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger' AND (name GLOB '_dimly_*_insert' OR name GLOB '_dimly_*_fact')
), tables AS (
  SELECT name COLLATE NOCASE AS name FROM sqlite_master WHERE type = 'table'
), located AS (
  SELECT id, name, (SELECT tbl_name FROM watched WHERE name IN ('_dimly_' || d.id || '_insert', '_dimly_' || d.id || '_fact')
    AND (d.name NOT IN tables OR d.name IN (SELECT tbl_name FROM watched))) AS moved
  FROM _dimly_dimensions d
)
SELECT id, name, ifnull(moved, name),
  ifnull(moved, name) COLLATE NOCASE IN tables AND EXISTS (SELECT 1 FROM _dimly_loads WHERE dimension = id),
  iif(EXISTS (SELECT 1 FROM pragma_table_info(ifnull(moved, located.name)) c WHERE c.name = ?1), ?2, ?3)
FROM located ORDER BY moved IS NULL`, value.Str(job.FactRowColumn), value.Str(string(job.FactKind)), value.Str(string(job.DimensionKind)))
	var locations []dimensionLocation
	for _, row := range rows {
		location := dimensionLocation{row[0].Int(), row[1].Raw(), row[2].Raw(), job.Kind(row[4].Raw()), row[3].Int() == 1}
		if !slices.ContainsFunc(locations, func(other dimensionLocation) bool { return schema.EqualNames(other.table, location.table) }) {
			locations = append(locations, location)
		}
	}
	return locations, err
}

// findDimensionID returns the ID of the job's dimension, or 0. It sets d.formerTableName if the table was renamed.
func (d *Dimension) findDimensionID() (int64, error) {
	locations, err := d.locateDimensions()
	if err != nil {
		return 0, err
	}
	for _, location := range locations {
		if schema.EqualNames(location.table, d.Job.Table) {
			if !schema.EqualNames(location.recordedName, d.Job.Table) {
				d.formerTableName = location.recordedName
			}
			return location.id, nil
		}
	}
	for _, location := range locations {
		if schema.EqualNames(location.recordedName, d.Job.Table) {
			return 0, fault.New(fault.Usage, "the table %s has been renamed to %s with SQL", fault.Quote(d.Job.Table), fault.Quote(location.table)).
				WithLocation(d.path, 0).WithSetting("table").
				WithHint("Nothing was written. Set the job's table to the new name, or rename the table back. To start a new dimension, give it a third name.")
		}
	}
	return 0, nil
}

func (d *Dimension) preserveRecentTableName() error {
	if d.formerTableName == "" || d.state.RecentWindowStart == "" || d.state.RecentTable != "" {
		return nil
	}
	name, err := d.conn.QueryValue("SELECT name FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE", value.Str(d.formerTableName+"_recent"))
	d.state.RecentTable = name.Raw()
	return err
}

// saveTableName records the new name of a table that has been renamed.
func (d *Dimension) saveTableName() error {
	if d.formerTableName == "" {
		return nil
	}
	args := d.prependID(value.Str(d.Job.Table))
	if err := d.conn.Exec("UPDATE _dimly_dimensions SET name = '_dimly_' || id WHERE id <> ?1 AND name = ?2", args...); err != nil {
		return err
	}
	return d.conn.Exec("UPDATE _dimly_dimensions SET name = ?2 WHERE id = ?1", args...)
}

func (d *Dimension) recordTableName() error {
	if err := d.saveTableName(); err != nil || d.formerTableName == "" {
		return err
	}
	if err := d.dropIndexes(d.formerTableName, func(string) bool { return true }); err != nil {
		return err
	}
	return d.createIndexes()
}
