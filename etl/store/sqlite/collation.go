package sqlite

// In a key column with COLLATE NOCASE or RTRIM, several spellings are one key.

import (
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

const defaultCollation = "BINARY"

func findCollation(definitions []tableElement, column string) string {
	collation := defaultCollation
	for _, d := range definitions {
		if !schema.EqualNames(d.columnName, column) {
			continue
		}
		tokens, depth := tokenizeSQL(d.constraints), 0
		for i, t := range tokens {
			switch {
			case t.isKeyword("("):
				depth++
			case t.isKeyword(")"):
				depth--
			case t.isKeyword("COLLATE") && depth == 0:
				collation = strings.ToUpper(tokens[i+1].text)
			}
		}
	}
	return collation
}

// findKeyCollations leaves the layout's keyCollations nil unless a text key has another collation than the default.
func (d *Dimension) findKeyCollations() {
	l := d.Layout
	if !d.table.exists || !strings.Contains(strings.ToUpper(d.table.createSQL), "COLLATE") {
		return
	}
	definitions, _ := parseCreateTable(d.table.createSQL)
	collations := make([]string, len(l.Keys))
	for i, c := range l.Keys {
		collations[i] = findCollation(definitions, l.Names[c])
		if collations[i] != defaultCollation && l.Types[c] == value.Text {
			l.keyCollations, d.sourceKeys = collations, map[xxh3.Uint128]string{}
		}
	}
}

// HasCollatedKeys implements store.RowCodec.
func (l *tableLayout) HasCollatedKeys() bool { return l.keyCollations != nil }

// foldKey returns a key in a form that is equal for all its spellings.
func (l *tableLayout) foldKey(key []value.Value) []value.Value {
	if !l.HasCollatedKeys() {
		return key
	}
	folded := slices.Clone(key)
	for i, part := range key {
		switch {
		case part.Kind() != value.KindText:
		case l.keyCollations[i] == "NOCASE":
			folded[i] = value.Str(strings.Map(schema.LowerASCII, part.Raw()))
		case l.keyCollations[i] == "RTRIM":
			folded[i] = value.Str(strings.TrimRight(part.Raw(), " "))
		}
	}
	return folded
}

// normalizeMember sorts a member's rows and, under a collation, gives it the key of the first.
func (l *tableLayout) normalizeMember(m *store.Member) {
	m.SortRows()
	if l.HasCollatedKeys() && len(m.Rows) > 0 {
		m.Key = l.ExtractKey(m.Rows[0].Values)
	}
}

// EncodeJournalKey implements store.RowCodec.
func (l *tableLayout) EncodeJournalKey(m store.Member, sourceKey string) string {
	if !l.HasCollatedKeys() {
		return sourceKey
	}
	return string(value.AppendAll(nil, m.Key))
}

func (l *tableLayout) hashFoldedKey(encoded string) xxh3.Uint128 {
	key, _ := value.DecodeAll(nil, encoded) // the load has just encoded it
	return xxh3.Hash128(value.AppendAll(nil, l.foldKey(key)))
}

// RegisterSourceKey implements store.ConstraintChecker.
func (d *Dimension) RegisterSourceKey(encoded string) error {
	l := d.Layout
	if !l.HasCollatedKeys() {
		return nil
	}
	hash := l.hashFoldedKey(encoded)
	first, isKnown := d.sourceKeys[hash]
	if !isKnown {
		d.sourceKeys[hash] = strings.Clone(encoded)
	}
	if !isKnown || first == encoded {
		return nil
	}
	firstKey, _ := value.DecodeAll(nil, first)
	secondKey, _ := value.DecodeAll(nil, encoded)
	part := 0
	for firstKey[part] == secondKey[part] {
		part++
	}
	return fault.New(fault.Refused, "two keys of the file are one key in the table, which compares them with COLLATE %s", l.keyCollations[part]).
		WithDetails(d.Job.FormatKey(firstKey), d.Job.FormatKey(secondKey)).WithLocation(d.path, 0).WithColumn(l.Names[l.Keys[part]]).WithSetting("keys").
		WithHint("Nothing was written. Give the key one spelling, in the file or with a step such as upper(...).")
}

// IsSourceKeyRegistered implements store.ConstraintChecker.
func (d *Dimension) IsSourceKeyRegistered(encoded string) bool {
	return len(d.sourceKeys) > 0 && d.sourceKeys[d.Layout.hashFoldedKey(encoded)] != ""
}
