package sqlite

// A column that dimly did not declare may convert the values that it is given.

import (
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// affinity is SQLite's preferred storage class for a column. Each value is a type name that has it.
type affinity string

const (
	affinityNone    affinity = ""
	affinityText    affinity = "TEXT"
	affinityNumeric affinity = "NUM"
	affinityInteger affinity = "INT"
	affinityReal    affinity = "REAL"
)

func (a affinity) isNumeric() bool { return a != affinityNone && a != affinityText }

func (c tableColumn) hasTypeContaining(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToUpper(c.declaredType), part) })
}

func (c tableColumn) getAffinity() affinity {
	switch {
	case c.hasTypeContaining("INT"):
		return affinityInteger
	case c.hasTypeContaining("CHAR", "CLOB", "TEXT"):
		return affinityText
	case c.declaredType == "" || c.hasTypeContaining("BLOB") || c.isStrict && c.hasTypeContaining("ANY"):
		return affinityNone
	case c.hasTypeContaining("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite's own prefix
		return affinityReal
	}
	return affinityNumeric
}

func (d *Dimension) findConvertingColumns() {
	l := d.Layout
	for _, c := range l.MappedIndexes {
		if c >= l.StoredColumnCount {
			continue
		}
		a, typ := d.table.columns[c].getAffinity(), l.Types[c]
		changesClass := a.isNumeric() && typ == value.Text || a == affinityText && (typ.IsNumber() || typ == value.Boolean)
		if changesClass && !l.isAdopted {
			l.convertedColumnIndexes = append(l.convertedColumnIndexes, c)
		}
		if changesClass || a == affinityReal && typ.IsNumber() || typ == value.Timestamp && l.formats[c].getPrecision() != 0 {
			l.lossyColumnIndexes = append(l.lossyColumnIndexes, c)
		}
	}
}

// convertCells returns a row's cells in the job's types.
func (l *tableLayout) convertCells(cells []value.Value) []value.Value {
	if len(l.convertedColumnIndexes) == 0 {
		return cells
	}
	values := slices.Clone(cells)
	for _, c := range l.convertedColumnIndexes {
		values[c] = columnFormat{}.decodeValue(cells[c], l.Types[c])
	}
	return values
}

var numberPattern = regexp.MustCompile(`^[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?$`)

func (d *Dimension) applyAffinity(a affinity, v value.Value) (_ value.Value, err error) {
	if a == affinityText && v.Kind() == value.KindReal {
		return d.conn.QueryValue("SELECT CAST(? AS TEXT)", v)
	}
	if a.isNumeric() && v.Kind() == value.KindText && numberPattern.MatchString(v.Raw()) {
		v, err = d.conn.QueryValue("SELECT CAST(? AS NUMERIC)", v)
	}
	if a == affinityReal && v.Kind() == value.KindInt {
		v = value.Real(float64(v.Int()))
	}
	return v, err
}

// CheckAffinity implements store.ConstraintChecker. An example is the text 007 in a numeric column. encoded is a key, with
// or without its fields.
func (d *Dimension) CheckAffinity(encoded string) error {
	l := d.Layout
	if len(l.lossyColumnIndexes) == 0 {
		return nil
	}
	values, err := value.DecodeAll(make([]value.Value, 0, len(l.MappedIndexes)+1), encoded)
	if err != nil {
		return err
	}
	for i, c := range l.MappedIndexes[:min(len(values), len(l.MappedIndexes))] {
		if !slices.Contains(l.lossyColumnIndexes, c) {
			continue
		}
		input, column := values[i], d.table.columns[c]
		stored, err := d.applyAffinity(column.getAffinity(), l.formats[c].encodeValue(input, l.Types[c]))
		if err != nil {
			return err
		}
		if readBack := l.formats[c].decodeValue(stored, l.Types[c]); stored != input && readBack != input {
			return d.newLossyValueError(c, input, readBack)
		}
	}
	return nil
}

func (d *Dimension) newLossyValueError(c int, input, readBack value.Value) error {
	l := d.Layout
	if l.Types[c] == value.Timestamp {
		return fault.New(fault.Refused, "the column holds times as numbers, and would store %s as %s", input.Quote(), readBack).
			WithLocation(d.path, 0).WithColumn(l.Names[c]).WithHint("Nothing was written. Round the time in the source or with a step.")
	}
	return fault.New(fault.Refused, "the column is declared %s, so SQLite would store %s as %s", d.table.columns[c].declaredType, input.Quote(), readBack).
		WithLocation(d.path, 0).WithColumn(l.Names[c]).
		WithHint("Nothing was written. Replace the column with one declared %s.", strings.TrimPrefix(l.buildColumnDefinition(c), l.quoteColumn(c)+" "))
}

func (d *Dimension) validateTechnicalKeyAffinity() error {
	column := d.table.columns[d.Layout.SKIndex]
	if a := column.getAffinity(); a != affinityText && a != affinityReal {
		return nil
	}
	return fault.New(fault.Refused, "the column is declared %s, so SQLite would not store the technical keys as integers", column.declaredType).
		WithLocation(d.path, 0).WithColumn(column.name).WithHint("Nothing was written. Replace the column with one declared INTEGER.")
}
