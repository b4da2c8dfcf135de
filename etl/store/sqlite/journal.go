package sqlite

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// dimensionState is a table's row in _dimly_dimensions. Its exported fields are stored as JSON in the state column.
type dimensionState struct {
	id        int64 // 0 if it has none
	lastSK    int64
	revision  int64 // counts loads, undos and resets
	editCount int64 // counts the rows that other clients wrote

	storageConventions
	fingerprintState
	columnState
	renameState
	factState
	inferenceState

	TableSignature       string     `json:"stamp,omitempty"`  // computeTableSignature after dimly's last transaction
	FingerprintCount     int        `json:"prints,omitempty"` // stored, including invalidated ones
	InvalidatedCount     int        `json:"voided,omitempty"`
	IsFullyFingerprinted bool       `json:"all_printed,omitempty"`  // every open version has a valid fingerprint
	RecentWindowStart    value.Time `json:"recent_since,omitempty"` // set while dimly maintains a table of recent versions
}

func (d *Dimension) readJournal() error {
	d.state, d.Loads = dimensionState{}, nil
	format, err := d.readFormatVersion()
	if err != nil || format == 0 {
		return err
	}
	if d.isWritable() {
		if err := d.migrateJournal(format); err != nil {
			return err
		}
	}
	id, err := d.findDimensionID()
	if err != nil {
		return err
	}
	rows, err := d.conn.QueryRows("SELECT id, last_key, revision, edits, state FROM _dimly_dimensions WHERE id = ?", value.Int(id))
	if err != nil || len(rows) == 0 {
		return err
	}
	row := rows[0]
	d.state = dimensionState{id: row[0].Int(), lastSK: row[1].Int(), revision: row[2].Int(), editCount: row[3].Int()}
	if json.Unmarshal([]byte(row[4].Raw()), &d.state) != nil {
		return journal.ErrCorrupt
	}
	if !d.table.exists { // it was dropped, which discards its history
		d.state.storageConventions = storageConventions{}
		return nil
	}
	err = d.conn.Query("SELECT summary FROM _dimly_loads WHERE dimension = ? ORDER BY load", d.prependID(), func(statement *native.Statement) (err error) {
		load := journal.Load{ID: len(d.Loads) + 1}
		if json.Unmarshal([]byte(statement.ReadValues()[0].Raw()), &load) != nil || len(load.Types) != len(load.Columns) {
			return journal.ErrCorrupt
		}
		d.Loads, err = journal.AppendLoad(d.Loads, load)
		return err
	})
	if err != nil {
		return err
	}
	if d.Job.IsFact() {
		d.removeDroppedColumns()
		return nil
	}
	if err := d.applyRenameLog(); err != nil {
		return err
	}
	d.removeDroppedColumns()
	return d.preserveRecentTableName()
}

// removeDroppedColumns clears the dropped columns in the loads before the drop, so that a column that is added again under
// the same name is a new field.
func (d *Dimension) removeDroppedColumns() {
	isPresent := make(map[string]bool, len(d.table.columns))
	for _, column := range d.table.columns {
		isPresent[strings.ToLower(column.name)] = true
	}
	for _, load := range slices.Backward(d.Loads) {
		for c, name := range load.Columns {
			if !isPresent[strings.ToLower(name)] {
				load.Columns[c], load.Types[c] = "", ""
			}
		}
		for _, name := range load.AddedColumns {
			delete(isPresent, strings.ToLower(name))
		}
	}
}

// prependID returns statement arguments that start with the dimension's id.
func (d *Dimension) prependID(args ...value.Value) []value.Value {
	return append([]value.Value{value.Int(d.state.id)}, args...)
}

func newIntValue(n int) value.Value { return value.Int(int64(n)) }

// ReadJob implements store.Dimension. The job has this database's path and the current column names.
func (d *Dimension) ReadJob(load int) (*job.Job, error) {
	j, err := d.parseJob(load)
	if err != nil {
		return nil, err
	}
	for _, event := range d.state.RenameLog {
		if event.BeforeLoadID > load {
			event.Renames.ApplyToJob(j)
		}
	}
	if !schema.EqualNames(j.Table, d.Job.Table) {
		j.Table = d.Job.Table
	}
	return j, nil
}

func (d *Dimension) parseJob(load int) (*job.Job, error) {
	text, err := d.conn.QueryValue("SELECT job FROM _dimly_loads WHERE dimension = ? AND load = ?", d.prependID(newIntValue(load))...)
	if err != nil {
		return nil, err
	}
	j, err := job.Parse([]byte(text.Raw()), fmt.Sprintf("the job of load %d", load))
	if err != nil {
		return nil, err
	}
	j.Path, j.Dir, j.Database = "", filepath.Dir(d.path), filepath.Base(d.path)
	return j, nil
}

// ReadPart implements journal.PartStore.
func (d *Dimension) ReadPart(load int, kind journal.PartKind, part int64) (string, error) {
	data, err := d.conn.QueryValue("SELECT data FROM _dimly_parts WHERE dimension = ? AND load = ? AND kind = ? AND part = ?",
		d.prependID(newIntValue(load), value.Str(string(kind)), value.Int(part))...)
	return data.Raw(), err
}

// PutPart implements journal.PartStore.
func (d *Dimension) PutPart(load int, kind journal.PartKind, part int64, data string) error {
	return d.conn.Enqueue("INSERT INTO _dimly_parts VALUES (?, ?, ?, ?, ?)",
		d.prependID(newIntValue(load), value.Str(string(kind)), value.Int(part), value.Blob(data))...)
}

// registerDimension creates the journal and the dimension's row in it, if they do not exist.
func (d *Dimension) registerDimension() error {
	format, err := d.readFormatVersion()
	if err != nil {
		return err
	}
	if err := d.migrateJournal(format); err != nil || d.state.id != 0 {
		return err
	}
	id, err := d.conn.QueryValue("INSERT INTO _dimly_dimensions VALUES (NULL, ?, 0, 0, 0, '{}') RETURNING id", value.Str(d.Job.Table))
	d.state.id = id.Int()
	if err != nil {
		return err
	}
	return d.assignDimensionIDs()
}

func (d *Dimension) deleteLoads(firstID int) error {
	for _, name := range []string{"_dimly_loads", "_dimly_parts"} {
		if err := d.conn.Exec("DELETE FROM "+name+" WHERE dimension = ? AND load >= ?", d.prependID(newIntValue(firstID))...); err != nil {
			return err
		}
	}
	d.Loads = journal.TruncateLoads(d.Loads, firstID-1, d.metadata.Rule.IsDaily)
	d.trimRenameLog()
	return nil
}

func (d *Dimension) saveLoad(load *journal.Load) error {
	summary, err := json.Marshal(load)
	if err != nil {
		return err
	}
	d.state.RetainedJob = ""
	if d.Loads, err = journal.AppendLoad(slices.Clone(d.Loads), *load); err != nil {
		return err
	}
	return d.conn.Exec("INSERT INTO _dimly_loads VALUES (?, ?, ?, ?)", d.prependID(newIntValue(load.ID), value.Str(string(summary)), value.Str(d.Job.FormatYAML()))...)
}

func (d *Dimension) saveDimension() error {
	state, err := json.Marshal(d.state)
	if err != nil {
		return err
	}
	return d.conn.Exec("UPDATE _dimly_dimensions SET last_key = ?2, revision = revision + 1, state = ?3 WHERE id = ?1",
		d.prependID(value.Int(max(d.lastSK, d.state.lastSK)), value.Str(string(state)))...)
}

// ListTables returns the names of the tables of the given kinds that have been loaded into a database.
func ListTables(path string, kinds ...job.Kind) ([]string, error) {
	tx, err := openTx(context.Background(), path, store.ModeRead, 0)
	if err != nil {
		return nil, err
	}
	defer tx.Close()
	if format, err := tx.readFormatVersion(); err != nil || format == 0 {
		return nil, tx.TranslateError(err)
	}
	locations, err := tx.locateDimensions()
	var names []string
	for _, location := range locations {
		if location.hasLoads && slices.Contains(kinds, location.kind) {
			names = append(names, location.table)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return names, tx.TranslateError(err)
}

// migrationFiles holds one file for each journal format, in name order. File n upgrades format n-1 to n,
// and a blank line separates its statements.
//
// Read-only transactions do not migrate, so they must be able to read every released format.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// readFormatVersion returns the journal's format number, or 0 if the database has no journal. It fails if the
// format is newer than journal.FormatVersion.
func (tx *Tx) readFormatVersion() (int, error) {
	found, err := tx.conn.QueryValue("SELECT 1 FROM sqlite_master WHERE name = '_dimly_format'")
	if err != nil || found.IsNull() {
		return 0, err
	}
	format, err := tx.conn.QueryValue("SELECT format FROM _dimly_format")
	switch {
	case err != nil:
		return 0, err
	case format.Int() < 1:
		return 0, journal.ErrCorrupt
	case format.Int() > journal.FormatVersion:
		return 0, fault.New(fault.Usage, "its journal has format %d, from a newer dimly; this one knows format %d", format.Int(), journal.FormatVersion).
			WithLocation(tx.path, 0).WithHint("Upgrade dimly. Nothing was written.")
	}
	return int(format.Int()), nil
}

// migrateJournal upgrades the journal from the given format to journal.FormatVersion, inside the open transaction.
// Format 0 creates the journal.
func (tx *Tx) migrateJournal(format int) error {
	if format == journal.FormatVersion {
		return nil
	}
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, name := range names[format:journal.FormatVersion] {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return err
		}
		statements := strings.Split(strings.ReplaceAll(string(script), "\r", ""), "\n\n")
		if err := tx.conn.ExecAll(statements...); err != nil {
			return err
		}
	}
	return tx.conn.Exec("UPDATE _dimly_format SET format = ?", newIntValue(journal.FormatVersion))
}
