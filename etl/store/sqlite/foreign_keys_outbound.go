package sqlite

// The table's own foreign keys. As in SQLite, they apply to a new row and to one whose child key changes.

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

type outboundKey struct {
	foreignKey
	columnIndexes     []int               // of the child key, in the layout
	defaultValues     map[int]value.Value // by column, for those that a load leaves to their default
	lookupSQL         string              // "" if the parent table or key does not exist
	selfColumnIndexes []int               // of the parent key, if the table refers to itself

	foundKeys      map[string]bool // the encoded keys that have a parent
	missingParents map[string]*missingParent
}

type missingParent struct {
	childKey, naturalKey []value.Value // naturalKey is that of the first such row
	index, rowCount      int
}

func (d *Dimension) addOutboundKey(declared foreignKey, hasParent bool) error {
	l := d.Layout
	key := &outboundKey{
		foreignKey: declared, columnIndexes: l.findColumnIndexes(declared.childColumns),
		defaultValues: map[int]value.Value{}, foundKeys: map[string]bool{}, missingParents: map[string]*missingParent{},
	}
	if key.columnIndexes == nil {
		return nil
	}
	if d.mode == store.ModePreview && d.table.hasUserTriggers {
		objects, err := d.listUserObjects(key.parentTable)
		isChildTrigger := func(o schemaObject) bool { return schema.EqualNames(o.table, key.childTable) && o.kind == "trigger" }
		// A preview runs no trigger, and this one may insert the parent.
		if err != nil || !schema.EqualNames(key.parentTable, key.childTable) && slices.ContainsFunc(objects, isChildTrigger) {
			return err
		}
	}
	if hasParent {
		key.lookupSQL = "SELECT 1 FROM main." + quoteName(key.parentTable) + " WHERE " + strings.Join(quoteNames(key.parentColumns), " = ? AND ") + " = ? LIMIT 1"
	}
	if hasParent && schema.EqualNames(key.parentTable, key.childTable) {
		key.selfColumnIndexes = l.findColumnIndexes(key.parentColumns)
	}
	for _, c := range key.columnIndexes {
		if slices.Contains(l.writtenColumnIndexes, c) {
			continue
		}
		expression, err := d.conn.QueryValue("SELECT ifnull(dflt_value, 'NULL') FROM pragma_table_info(?) WHERE name = ?", value.Str(key.childTable), value.Str(l.Names[c]))
		if err != nil {
			return err
		}
		key.defaultValues[c], err = d.conn.QueryValue("SELECT " + expression.Raw())
		if err != nil { // SQLite takes a bare word as text
			key.defaultValues[c] = expression
		}
	}
	d.outboundKeys = append(d.outboundKeys, key)
	return nil
}

// encodeAsText makes 7 and "7" one key, as the parent's affinity does.
func encodeAsText(cells []value.Value) string {
	var encoded []byte
	for _, cell := range cells {
		encoded = value.AppendText(encoded, cell.String())
	}
	return string(encoded)
}

func (d *Dimension) trackWrittenRows(m store.Member, after []store.Row) error {
	if len(d.outboundKeys) == 0 {
		return nil
	}
	pairs := scd.PairVersions(m.ListVersions(), store.Member{Rows: after}.ListVersions())
	for _, key := range d.outboundKeys {
		for n, row := range after {
			if key.selfColumnIndexes != nil {
				key.foundKeys[encodeAsText(schema.SelectColumns(row.Cells, key.selfColumnIndexes))] = true
			}
			childKey := schema.SelectColumns(row.Cells, key.columnIndexes)
			for i, c := range key.columnIndexes {
				if cell, hasDefault := key.defaultValues[c]; hasDefault && pairs[n] < 0 {
					childKey[i] = cell
				}
			}
			if pairs[n] >= 0 && slices.Equal(childKey, schema.SelectColumns(m.Rows[pairs[n]].Cells, key.columnIndexes)) || slices.ContainsFunc(childKey, value.Value.IsNull) {
				continue
			}
			if err := d.trackChildKey(key, childKey, m.Key); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *Dimension) trackChildKey(key *outboundKey, childKey, naturalKey []value.Value) error {
	const maxCachedKeys = 1 << 16
	encoded := encodeAsText(childKey)
	if missing := key.missingParents[encoded]; missing != nil {
		missing.rowCount++
		return nil
	}
	exists, err := d.hasParent(key, childKey)
	switch {
	case err != nil:
		return err
	case !exists:
		// The values may share memory with a batch of the source, which is reused.
		key.missingParents[encoded] = &missingParent{cloneValues(childKey), cloneValues(naturalKey), len(key.missingParents), 1}
	case len(key.foundKeys) < maxCachedKeys:
		key.foundKeys[encoded] = true
	}
	return nil
}

func cloneValues(values []value.Value) []value.Value {
	cloned, _ := value.DecodeAll(nil, string(value.AppendAll(nil, values))) // what Append wrote always decodes
	return cloned
}

func (d *Dimension) hasParent(key *outboundKey, childKey []value.Value) (bool, error) {
	if isFound := key.foundKeys[encodeAsText(childKey)]; isFound || key.lookupSQL == "" {
		return isFound, nil
	}
	parent, err := d.conn.QueryValue(key.lookupSQL, childKey...)
	return !parent.IsNull(), err
}

// validateParents looks up each missing parent again, since a later row or a trigger may have inserted it.
func (d *Dimension) validateParents() error {
	for _, key := range d.outboundKeys {
		for _, writer := range d.unfinishedDimensions { // the parent may be any table that the transaction writes
			if err := writer.flushInserts(); err != nil {
				return err
			}
		}
		var first *missingParent
		rowCount := 0
		for _, missing := range key.missingParents {
			exists, err := d.hasParent(key, missing.childKey)
			if err != nil {
				return err
			}
			if exists {
				continue
			}
			rowCount += missing.rowCount
			if first == nil || missing.index < first.index {
				first = missing
			}
		}
		if first != nil {
			return d.newMissingParentError(key, first, rowCount)
		}
	}
	return nil
}

func (d *Dimension) newMissingParentError(key *outboundKey, first *missingParent, rowCount int) error {
	cells := make([]string, len(first.childKey))
	for i, cell := range first.childKey {
		cells[i] = key.childColumns[i] + " is " + cell.Quote()
	}
	return fault.New(fault.Refused, "%s would break the table's foreign key to %s", fault.FormatCount(rowCount, "row"), fault.Quote(key.parentTable)).
		WithLocation(d.path, 0).WithDetails(d.Job.FormatKey(first.naturalKey)+": "+strings.Join(cells, ", ")).
		WithHint("Nothing was written. Add the missing rows to %s, or correct the file.", fault.Quote(key.parentTable))
}
