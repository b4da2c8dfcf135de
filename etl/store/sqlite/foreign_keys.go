package sqlite

// Foreign keys are checked here and not with PRAGMA foreign_keys, which would cascade, could not be
// forced, and would not apply to a preview.

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

type foreignKey struct {
	childTable, parentTable     string
	childColumns, parentColumns []string
}

type foreignKeys struct {
	inboundKeys       []*inboundKey
	outboundKeys      []*outboundKey
	recentWindowStart value.Time // the start of the recent window after the load; "" until it is needed
}

func (d *Dimension) readForeignKeys() error {
	d.foreignKeys = foreignKeys{}
	if d.getMode() == store.ModeRead {
		return nil
	}
	rows, err := d.conn.QueryRows(`SELECT m.name, k."table", k.seq, k."from", k."to" FROM sqlite_master m, pragma_foreign_key_list(m.name) k
WHERE m.type = 'table' AND m.sql LIKE '%REFERENCES%' ORDER BY m.name, k.id, k.seq`)
	if err != nil {
		return err
	}
	var keys []foreignKey
	for _, row := range rows {
		if row[2].Int() == 0 {
			keys = append(keys, foreignKey{childTable: row[0].Raw(), parentTable: row[1].Raw()})
		}
		key := &keys[len(keys)-1]
		key.childColumns = append(key.childColumns, row[3].Raw())
		if !row[4].IsNull() {
			key.parentColumns = append(key.parentColumns, row[4].Raw())
		}
	}
	for _, key := range keys {
		if err := d.addForeignKey(key); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dimension) addForeignKey(key foreignKey) error {
	isInbound := schema.EqualNames(key.parentTable, d.Job.Table) || d.state.RecentWindowStart != "" && schema.EqualNames(key.parentTable, d.getRecentTableName())
	isOutbound := schema.EqualNames(key.childTable, d.Job.Table) && d.mode != store.ModeRevert && !d.Job.IsFact()
	if !isInbound && !isOutbound {
		return nil
	}
	if key.parentColumns == nil {
		primaryKey, err := d.conn.QueryStrings("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk", value.Str(key.parentTable))
		if err != nil {
			return err
		}
		key.parentColumns = primaryKey
		if isInbound && len(primaryKey) != len(key.childColumns) {
			key.parentColumns = []string{d.Job.TechnicalKey}
		}
	}
	stored, err := d.listColumnNames(key.parentTable)
	if err != nil {
		return err
	}
	hasParent := len(key.parentColumns) == len(key.childColumns) &&
		!slices.ContainsFunc(key.parentColumns, func(name string) bool { return !containsName(stored, name) })
	if isInbound && hasParent && !d.delegateForeignKey(key) {
		d.addInboundKey(key)
	}
	if isOutbound {
		return d.addOutboundKey(key, hasParent)
	}
	return nil
}

// findColumnIndexes returns the indexes of the named columns, or nil if the layout lacks one, such as a generated column.
func (l *tableLayout) findColumnIndexes(names []string) []int {
	columns := mapSlice(names, func(name string) int { return schema.FindName(l.Names, name) })
	if slices.Contains(columns, -1) {
		return nil
	}
	return columns
}

// TrackMember implements store.ConstraintChecker. It must precede WriteMember.
func (d *Dimension) TrackMember(m store.Member, versions []scd.Version, load *journal.Load) error {
	if err := d.trackVersions(m, versions); err != nil || len(d.inboundKeys)+len(d.outboundKeys) == 0 {
		return err
	}
	if d.recentWindowStart == "" {
		d.recentWindowStart = d.computeRecentWindowStart(d.Job.RecentDayCount, load.SortTime)
	}
	after := d.Layout.PredictRows(m, versions, load.RunTime)
	if err := d.trackRemovedKeys(m.Rows, after); err != nil {
		return err
	}
	return d.trackWrittenRows(m, after)
}

// TrackNewKey implements store.ConstraintChecker.
func (d *Dimension) TrackNewKey(sk int64, encoded string, load *journal.Load) error {
	if len(d.outboundKeys) == 0 {
		return d.trackFirstVersion(sk, encoded, load.StartTime)
	}
	values, err := d.Layout.DecodeRow(encoded)
	if err != nil {
		return err
	}
	version := scd.Version{SK: sk, Number: 1, From: load.StartTime, To: scd.OpenEnd, Values: values}
	return d.TrackMember(store.Member{Key: d.Layout.ExtractKey(values)}, []scd.Version{version}, load)
}

// CheckForeignKeys implements store.ConstraintChecker.
func (d *Dimension) CheckForeignKeys(load *journal.Load) ([]store.OrphanedRows, error) {
	if err := d.rekeyFacts(); err != nil {
		return nil, err
	}
	if err := d.validateParents(); err != nil {
		return nil, err
	}
	return d.countOrphans(d.Job.RecentDayCount, load.SortTime)
}

// Foreign keys that refer to the dimension. Parent keys are copied to a temporary table before a transaction removes them,
// and the child rows that match them are counted at its end.

type inboundKey struct {
	foreignKey
	columnIndexes       []int  // of the parent key, in the layout
	isParentRecentTable bool   // the parent is the table of recent versions
	removedKeysTable    string // "" until a key is removed
}

func (d *Dimension) addInboundKey(key foreignKey) {
	columns := d.Layout.findColumnIndexes(key.parentColumns)
	if columns == nil {
		columns = []int{d.Layout.SKIndex}
	}
	d.inboundKeys = append(d.inboundKeys, &inboundKey{foreignKey: key, columnIndexes: columns, isParentRecentTable: !schema.EqualNames(key.parentTable, d.Job.Table)})
}

func (d *Dimension) recordRemovedKeys(key *inboundKey, condition string, args ...value.Value) error {
	source := "SELECT " + strings.Join(quoteNames(key.parentColumns), ", ") + " FROM main." + quoteName(key.parentTable) + " WHERE "
	if key.removedKeysTable == "" {
		key.removedKeysTable = d.newTempTableName("temp._dimly_lost_")
		// This form gives the copy the parent's affinities.
		if err := d.conn.Exec("CREATE TABLE " + key.removedKeysTable + " AS " + source + "0"); err != nil {
			return err
		}
	}
	return d.conn.Enqueue("INSERT INTO "+key.removedKeysTable+" "+source+condition, args...)
}

// trackRemovedKeys must run before a member's rows are replaced.
func (d *Dimension) trackRemovedKeys(before, after []store.Row) error {
	for _, key := range d.inboundKeys {
		for _, old := range before {
			parentKey := schema.SelectColumns(old.Cells, key.columnIndexes)
			isKept := slices.ContainsFunc(after, func(row store.Row) bool {
				return (!key.isParentRecentTable || row.To > d.recentWindowStart) && slices.Equal(schema.SelectColumns(row.Cells, key.columnIndexes), parentKey)
			})
			if isKept {
				continue
			}
			if err := d.recordRemovedKeys(key, d.Layout.quoteColumn(d.Layout.SKIndex)+" = ?", value.Int(old.SK)); err != nil {
				return err
			}
		}
	}
	return nil
}

// deleteRows deletes the rows that meet an SQL condition, or all rows for "".
func (d *Dimension) deleteRows(condition string) error {
	statement := "DELETE FROM " + d.Layout.quotedTable
	if condition == "" {
		condition = "1"
	} else {
		statement += " WHERE " + condition
	}
	for _, key := range d.inboundKeys {
		if err := d.recordRemovedKeys(key, condition); err != nil {
			return err
		}
	}
	return d.conn.Exec(statement)
}

// countOrphans takes the arguments of computeRecentWindowStart, since a version that leaves the window is removed too.
func (d *Dimension) countOrphans(recentDays int, sortTime value.Time) ([]store.OrphanedRows, error) {
	for _, key := range d.inboundKeys {
		if err := d.trackExpiredVersions(key, recentDays, sortTime); err != nil {
			return nil, err
		}
	}
	return d.countChildRows()
}

// restoreReusedKeys cancels the removal of technical keys that inferred members have taken.
func (d *Dimension) restoreReusedKeys(sks []int64) error {
	for _, key := range d.inboundKeys {
		if key.removedKeysTable == "" || len(sks) == 0 || len(key.parentColumns) != 1 || !schema.EqualNames(key.parentColumns[0], d.Job.TechnicalKey) {
			continue
		}
		list := "[" + strings.Join(mapSlice(sks, func(sk int64) string { return strconv.FormatInt(sk, 10) }), ",") + "]"
		err := d.conn.Exec("DELETE FROM "+key.removedKeysTable+" WHERE "+quoteName(key.parentColumns[0])+" IN (SELECT value FROM json_each(?))", value.Str(list))
		if err != nil {
			return err
		}
	}
	return nil
}

// countChildRows returns the rows that refer to a removed key.
func (d *Dimension) countChildRows() ([]store.OrphanedRows, error) {
	found, err := d.countOrphanedFacts()
	if err != nil {
		return nil, err
	}
	var children []string
	conditions := map[string][]string{}
	for _, key := range d.inboundKeys {
		if key.removedKeysTable == "" {
			continue
		}
		condition, err := d.buildOrphanCondition(key)
		if err != nil {
			return nil, err
		}
		children, conditions[key.childTable] = append(children, key.childTable), append(conditions[key.childTable], condition)
	}
	for _, child := range slices.Compact(children) {
		count, err := d.conn.QueryValue("SELECT count(*) FROM main." + quoteName(child) + " WHERE " + strings.Join(conditions[child], " OR "))
		if err != nil {
			return nil, err
		}
		if count.Int() > 0 {
			found = append(found, store.OrphanedRows{Table: child, RowCount: int(count.Int())})
		}
	}
	return found, nil
}

func (d *Dimension) trackExpiredVersions(key *inboundKey, recentDays int, sortTime value.Time) error {
	if !key.isParentRecentTable {
		return nil
	}
	since := d.computeRecentWindowStart(recentDays, sortTime)
	if since == "" {
		return d.recordRemovedKeys(key, "1")
	}
	return d.recordRemovedKeys(key, "NOT "+d.buildRecentCondition(), d.Layout.formats[d.Layout.ToIndex].encodeTime(since))
}

// buildOrphanCondition compares as SQLite does for a foreign key: with the parent's affinity and collation.
func (d *Dimension) buildOrphanCondition(key *inboundKey) (string, error) {
	definitions, err := d.readDefinitions(key.parentTable)
	childKey, parentKey := quoteNames(key.childColumns), quoteNames(key.parentColumns)
	for i, name := range key.parentColumns {
		childKey[i] = "+" + childKey[i] + " COLLATE " + quoteName(findCollation(definitions, name))
	}
	return "(" + strings.Join(childKey, ", ") + ") IN (SELECT " + strings.Join(parentKey, ", ") + " FROM " + key.removedKeysTable + ")", err
}
