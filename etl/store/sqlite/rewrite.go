package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// OpenRebuild implements store.RewriteStore.
func (d *Dimension) OpenRebuild(j *job.Job) (store.RewriteStore, error) {
	rebuilt := &Dimension{Tx: d.Tx, Job: j.Clone(), isRebuild: true}
	if err := rebuilt.readTableState(); err != nil {
		return nil, err
	}
	rebuilt.Layout.reencodesDates = !hasSameDateConventions(d.Job, rebuilt.Job)
	return rebuilt, nil
}

func hasSameDateConventions(a, b *job.Job) bool {
	return a.IntervalStyle == b.IntervalStyle && a.MaxDate == b.MaxDate
}

// ReadRowsAfter implements store.RewriteStore.
func (d *Dimension) ReadRowsAfter(sk int64, limit int) (rows []store.Row, err error) {
	l, column := d.Layout, d.Layout.quoteColumn(d.Layout.SKIndex)
	sql := l.buildSelectSQL() + " WHERE " + column + " > ? AND " + l.buildMemberCondition() + " ORDER BY " + column + " LIMIT ?"
	err = d.prepareVisibility()
	for hasMore := true; hasMore && len(rows) == 0 && err == nil; { // a page may hold only inferred members
		hasMore = false
		err = d.conn.Query(sql, []value.Value{value.Int(sk), newIntValue(limit)}, func(statement *native.Statement) error {
			row := l.decodeRow(statement.ReadValues())
			if sk, hasMore = row.SK, d.isHidden(row.SK); !hasMore {
				rows = append(rows, row)
			}
			return nil
		})
	}
	return rows, err
}

// CountVersions implements store.RewriteStore. SQLite counts a whole table by its pages, so the other rows are subtracted.
func (d *Dimension) CountVersions() (int, error) {
	l := d.Layout
	count, err := d.conn.QueryValue(fmt.Sprintf("SELECT (SELECT count(*) FROM %[1]s) - (SELECT count(*) FROM %[1]s WHERE %[2]s BETWEEN %[3]d AND 0 AND NOT (%[4]s))",
		l.quotedTable, l.quoteColumn(l.SKIndex), minUnknownSK, l.buildMemberCondition()))
	if err == nil {
		err = d.readPlaceholders()
	}
	return int(count.Int()) - len(d.placeholderSKs), err
}

// MayHaveEdits implements store.RewriteStore.
func (d *Dimension) MayHaveEdits() bool { return d.Layout.isAdopted || d.Layout.mayHaveEdits }

// revertConventions returns to the declared types and the date conventions from before load, whose rows are about to be restored.
func (d *Dimension) revertConventions(load *journal.Load) error {
	d.retypedColumns = map[int]string{}
	for index, declared := range load.OldDeclaredTypes {
		if index < 0 || index >= len(load.Columns) {
			return journal.ErrCorrupt
		}
		if c := schema.FindName(d.Layout.Names[:d.Layout.StoredColumnCount], load.Columns[index]); c >= 0 && !d.table.isStrict {
			d.retypedColumns[c], d.table.columns[c].declaredType = d.table.columns[c].declaredType, declared
		}
	}
	if err := d.saveDeclaredTypes(); err != nil || !load.IsRebuild() {
		return err
	}
	previous, err := d.ReadJob(load.ID - 1)
	if err != nil {
		return err
	}
	d.Layout.reencodesDates = !hasSameDateConventions(d.Job, previous)
	d.Job.IntervalStyle, d.Job.MaxDate, d.metadata.Rule.IsDaily = previous.IntervalStyle, previous.MaxDate, previous.IntervalStyle == job.DailyIntervals
	d.Layout.openThreshold = computeOpenThreshold(d.Job)
	return nil
}

// restoreIndexes creates the suspended indexes. It also follows a change of max_date to or from none, on which the key index's
// definition depends.
func (d *Dimension) restoreIndexes() error {
	if err := d.conn.ExecAll(d.suspendedIndexSQL...); err != nil || !d.Layout.reencodesDates {
		return err
	}
	index := d.Layout.listIndexes()[0]
	definitions, err := d.conn.QueryStrings("SELECT sql FROM sqlite_master WHERE type = 'index' AND tbl_name = ? COLLATE NOCASE", value.Str(d.Job.Table))
	if err != nil || slices.ContainsFunc(definitions, func(sql string) bool { return strings.HasSuffix(sql, index.targetSQL) }) {
		return err
	}
	if err := d.dropIndexes(d.Job.Table, index.matchesName); err != nil {
		return err
	}
	return d.createIndexes()
}
