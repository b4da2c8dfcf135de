package json

import (
	"slices"
	"strings"

	"dimly/etl/source"
	"dimly/etl/value"
)

// sampleCounter decides when the search for columns ends.
type sampleCounter struct{ recordCount, sizeBytes int }

// addRecord counts a record that tree has read, and reports whether the search needs no more.
func (s *sampleCounter) addRecord(record rawValue, tree *memberTree, o source.Options) bool {
	const minRecordCount, minSize = 1000, 1 << 20
	s.recordCount++
	s.sizeBytes += len(record)
	return (s.recordCount >= minRecordCount || s.sizeBytes >= minSize) && !o.ListsAllColumns && tree.hasExpectedColumns()
}

// isColumn reports whether a member with values of these kinds is a column. One that is only null may stand for an object,
// so it is a column only with acceptsNull.
func (k kindSet) isColumn(acceptsNull bool) bool {
	return k&^(nullKind|objectKind) != 0 || k == nullKind && acceptsNull
}

func (k kindSet) getType() value.Type {
	switch k &^= nullKind | objectKind; {
	case k&numberKind != 0:
		return value.Integer
	case k == stringKind:
		return value.Text
	case k == booleanKind:
		return value.Boolean
	}
	return ""
}

func (g *normalizedPathGroup) getKinds() (kinds kindSet) {
	for _, m := range g.members {
		kinds |= m.kinds
	}
	return kinds
}

func (t *memberTree) hasExpectedColumns() bool {
	return !slices.ContainsFunc(t.expectedGroups, func(g *normalizedPathGroup) bool { return !g.getKinds().isColumn(true) })
}

// buildHeader ends the search. In a change feed, a member that was only null is a column even if it is not expected.
// Each of defaultColumns is added if no record had it.
func (t *memberTree) buildHeader(file *source.File, o source.Options, defaultColumns []string) (source.Metadata, error) {
	// An object that maps identifiers to values has new members in each record, and every row would have a cell for each.
	const maxUnusedIndex = 200
	hasJob, includesNulls := o.ExpectedColumns != nil, o.Settings.IsChangeFeed()
	if t.hasOverflowed && !hasJob {
		return source.Metadata{}, source.NewTooWideError().WithLocation(file.Name, 0).WithHint("Each distinct member name of the records is a column.")
	}
	for _, name := range defaultColumns {
		if g := t.getGroup(value.NormalizeCell(name)); len(g.members) == 0 {
			g.members = []*member{{path: name, group: g, kinds: nullKind, columnIndex: -1}}
			t.members = append(t.members, g.members[0])
		}
	}
	t.header = []string{}
	var types []value.Type
	for _, m := range t.members {
		kinds := m.kinds
		if !m.group.isSplit {
			if m != m.group.members[0] {
				continue
			}
			kinds = m.group.getKinds()
		}
		isUsed := !hasJob || m.group.isExpected
		if kinds.isColumn(includesNulls || m.group.isExpected) && (isUsed || o.ListsAllColumns || len(t.header) < maxUnusedIndex) {
			m.columnIndex = len(t.header)
			t.header, types, t.isUsed = append(t.header, m.path), append(types, kinds.getType()), append(t.isUsed, isUsed)
			m.group.columns = append(m.group.columns, m.columnIndex)
		}
	}
	for _, m := range t.members {
		t.bindMember(m)
	}
	t.values = make([]rawValue, len(t.header))
	return source.Metadata{Name: file.Name, Header: slices.Clone(t.header), Types: types, Size: file.Size}, nil
}

// bindMember finds the column of a member that is another spelling of one, and an expected column that is inside the member.
func (t *memberTree) bindMember(m *member) {
	if columns := m.group.columns; m.columnIndex < 0 && len(columns) > 0 {
		index := slices.IndexFunc(columns, func(column int) bool { return strings.EqualFold(t.header[column], m.path) })
		m.columnIndex = columns[max(index, 0)]
	}
	for _, g := range t.expectedGroups {
		if len(g.columns) == 0 {
			continue
		}
		for parent := g.members[0].parent; parent != nil; parent = parent.parent {
			if parent.group == m.group {
				m.usedChild = t.header[g.columns[0]]
			}
		}
	}
}
