package sqlite

import (
	"context"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// OpenPastView implements store.PastReader.
func (d *Dimension) OpenPastView(load int) (store.PastView, error) {
	pastJob, err := d.ReadJob(max(load, 1))
	if err != nil {
		return store.PastView{}, err
	}
	past, layout, columns := *d, *d.Layout, *d.Layout.Layout
	columns.Actions = d.Loads[max(load, 1)-1].MapActions(columns.Names)
	layout.Layout, columns.Fields = &columns, nil
	pastJob.Fields = slices.DeleteFunc(pastJob.Fields, func(field job.Column) bool { return schema.FindName(columns.Names, field.Name) < 0 })
	for _, field := range pastJob.Fields {
		columns.Fields = append(columns.Fields, schema.FindName(columns.Names, field.Name))
	}
	if !layout.isAdopted {
		layout.job, layout.openThreshold = pastJob, computeOpenThreshold(pastJob)
	}
	past.Job, past.Layout = pastJob, &layout
	past.Loads = journal.TruncateLoads(slices.Clone(d.Loads), load, pastJob.IntervalStyle == job.DailyIntervals)
	past.metadata.Rule = past.buildRule()
	return store.PastView{Rule: past.metadata.Rule, Journal: past.GetJournal(), DecodeRow: layout.decodeRow}, nil
}

// ReadAfterLoad implements store.PastReader.
func (d *Dimension) ReadAfterLoad(ctx context.Context, load int, use func(store.Dimension, []store.PastColumn) error) error {
	if load == len(d.Loads) {
		return use(d, d.listLastLoadColumns())
	}
	conn, err := native.Open(ctx, "", lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE)
	if err != nil {
		return err
	}
	tx := &Tx{conn: conn, path: d.path, mode: store.ModeRevert, isTemporaryCopy: true}
	defer tx.Close()
	if err := conn.ExecAll("PRAGMA cache_size = -16384", "BEGIN"); err != nil {
		return err
	}
	if err := d.copyTo(conn); err != nil {
		return err
	}
	inferredKeys, err := d.removePlaceholders(conn, d.Loads[load].FirstSK)
	if err != nil {
		return err
	}
	for range len(d.Loads) - load {
		if err := tx.revertLastLoad(ctx, d); err != nil {
			return err
		}
	}
	if err := tx.restorePlaceholders(d.Job, inferredKeys); err != nil {
		return err
	}
	tx.mode = store.ModeRead
	past, err := tx.inspectDimension(d.Job)
	if err != nil {
		return err
	}
	return use(past, past.listLastLoadColumns())
}

// revertLastLoad reverts one load in tx, which holds a copy of original.
func (tx *Tx) revertLastLoad(ctx context.Context, original *Dimension) error {
	d, err := tx.inspectDimension(original.Job)
	if err != nil {
		return err
	}
	if err := d.createIndexes(); err != nil {
		return err
	}
	_, err = d.Revert(ctx, false)
	return err
}

func (d *Dimension) listLastLoadColumns() []store.PastColumn {
	columns := make([]store.PastColumn, len(d.lastLoadColumns))
	for i, name := range d.lastLoadColumns {
		columns[i] = store.PastColumn{Name: name, Index: schema.FindName(d.Layout.Names[:d.Layout.StoredColumnCount], d.Loads[len(d.Loads)-1].Columns[i])}
	}
	return columns
}

// copyTo copies the table and its journal into an empty database. It omits other tables, which may be large, and the
// owner's indexes, views and triggers, which could block or alter a revert.
func (d *Dimension) copyTo(target *native.Conn) error {
	conditions := map[string]string{
		"_dimly_format": "1", "_dimly_dimensions": "id = ?", "_dimly_loads": "dimension = ?", "_dimly_parts": "dimension = ?", "_dimly_inferred": "dimension = ?",
	}
	objects, err := d.conn.QueryRows(`SELECT type, name, sql FROM sqlite_master
		WHERE type = 'table' AND (name GLOB '_dimly_*' OR name = ?1 COLLATE NOCASE) OR type = 'trigger' AND name GLOB '_dimly_*' AND tbl_name = ?1 COLLATE NOCASE
		ORDER BY type`, value.Str(d.Job.Table))
	if err != nil {
		return err
	}
	for _, object := range objects {
		name := object[1].Raw()
		if err := target.Exec(object[2].Raw()); err != nil {
			return err
		}
		condition := strings.Replace(conditions[name], "?", value.Int(d.state.id).String(), 1)
		if object[0].Raw() == "table" && schema.EqualNames(name, d.Job.Table) {
			condition = "1"
			if d.state.HasInferredKeys { // the journal does not say since when they exist
				condition = "NOT " + d.buildPlaceholderCondition()
			}
		}
		if condition == "" {
			continue
		}
		if err := d.copyRows(target, name, condition); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dimension) copyRows(target *native.Conn, table, condition string) error {
	const valuesPerStatement = 1024
	names, err := d.conn.QueryStrings("SELECT name FROM pragma_table_info(?)", value.Str(table))
	if err != nil {
		return err
	}
	columns := strings.Join(quoteNames(names), ", ")
	batch := rowBatch{
		prefixSQL: "INSERT OR FAIL INTO " + quoteName(table) + " (" + columns + ") VALUES ",
		rowSQL:    ",(?" + strings.Repeat(",?", len(names)-1) + ")", maxRowCount: 1 + valuesPerStatement/len(names),
	}
	err = d.conn.Query("SELECT "+columns+" FROM "+quoteName(table)+" WHERE "+condition, nil, func(statement *native.Statement) error {
		batch.args = value.AppendAll(batch.args, statement.ReadValues())
		return batch.finishRow(target)
	})
	if err != nil {
		return err
	}
	return batch.flush(target)
}

// removePlaceholders deletes the inferred members in target, a copy of d, since a revert may restore a version with the same
// technical key. It returns the technical and natural key of each row that was inferred with a technical key below firstSK.
func (d *Dimension) removePlaceholders(target *native.Conn, firstSK int64) ([][]value.Value, error) {
	if !d.state.HasInferredKeys {
		return nil, nil
	}
	table, sk := d.Layout.quotedTable, d.Layout.quoteColumn(d.Layout.SKIndex)
	keys, err := target.QueryRows("SELECT sk, natural_key FROM _dimly_inferred WHERE sk < ? AND sk IN (SELECT "+sk+" FROM "+table+")", value.Int(firstSK))
	if err != nil {
		return nil, err
	}
	return keys, target.ExecAll("DELETE FROM "+table+" WHERE "+sk+" IN (SELECT sk FROM _dimly_inferred WHERE is_placeholder)", "UPDATE _dimly_inferred SET is_placeholder = 0")
}

// restorePlaceholders inserts a placeholder for each of the results of removePlaceholders whose key the reverts left without rows.
func (tx *Tx) restorePlaceholders(j *job.Job, inferredKeys [][]value.Value) error {
	d, err := tx.inspectDimension(j)
	if err != nil {
		return err
	}
	if err := d.readPlaceholders(); err != nil {
		return err
	}
	for _, row := range inferredKeys {
		key, placeholder := row[1].Raw(), scd.Version{SK: row[0].Int(), Number: 1, From: d.Job.MinDate, To: scd.OpenEnd}
		versions, err := d.readVersions(key)
		if err == nil && len(versions) == 0 {
			_, err = d.insertPlaceholder(&changedKey{key: key, rawKey: key}, placeholder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
