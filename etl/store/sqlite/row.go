package sqlite

import (
	"fmt"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

func (l *tableLayout) newMember(key []value.Value) store.Member {
	return store.Member{Key: key, HasExternalVersionNumbers: l.isAdopted && l.VersionIndex < l.StoredColumnCount}
}

func (l *tableLayout) decodeRow(cells []value.Value) store.Row {
	row := store.Row{Cells: cells, Version: scd.Version{SK: cells[l.SKIndex].Int(), Number: cells[l.VersionIndex].Int(), Values: cells}}
	var invalidColumn int
	row.From, row.To, invalidColumn = l.decodeInterval(cells[l.FromIndex], cells[l.ToIndex])
	if invalidColumn >= 0 {
		row.DateError = fmt.Sprintf("row %d has %s in %s, which is not a date", row.SK, fault.Quote(cells[invalidColumn].String()), l.Names[invalidColumn])
	}
	switch {
	case l.isAdopted:
		row.SK, row.Number = parseInteger(cells[l.SKIndex]), parseInteger(cells[l.VersionIndex])
		row.Values = slices.Clone(cells)
		for _, c := range l.MappedIndexes {
			row.Values[c] = l.formats[c].decodeValue(cells[c], l.Types[c])
		}
	case l.mayHaveEdits:
		row.Values = l.normalizeFields(cells)
	default:
		row.Values = l.convertCells(cells)
	}
	return row
}

// normalizeFields parses manually edited fields, so that empty text or another date format is not a change.
func (l *tableLayout) normalizeFields(cells []value.Value) []value.Value {
	values := slices.Clone(l.convertCells(cells))
	for _, c := range l.Fields {
		if v := cells[c]; v.Kind() == value.KindText && (v.Raw() == "" || l.Types[c] != value.Text) {
			values[c] = columnFormat{}.decodeValue(v, l.Types[c])
		}
	}
	return values
}

// parseInteger returns the integer in a cell, which a TEXT column stores as text, or 0.
func parseInteger(stored value.Value) int64 {
	if v := (columnFormat{}).decodeValue(stored, value.Integer); v.Kind() == value.KindInt {
		return v.Int()
	}
	return 0
}

// FormatRow implements store.RowCodec.
func (l *tableLayout) FormatRow(row store.Row) report.Row {
	cells := row.Values
	if l.isAdopted {
		cells = slices.Clone(cells)
		for _, c := range []int{l.FromIndex, l.ToIndex, l.InsertedAtIndex, l.UpdatedAtIndex} {
			if c >= 0 {
				cells[c] = l.formats[c].decodeValue(cells[c], value.Timestamp)
			}
		}
	}
	return report.Row{SK: row.SK, Key: l.ExtractKey(row.Values), Cells: cells}
}

// formatStoredRow is FormatRow without the columns that a load has yet to add.
func (l *tableLayout) formatStoredRow(row store.Row) report.Row {
	formatted := l.FormatRow(row)
	formatted.Cells = formatted.Cells[:l.StoredColumnCount]
	return formatted
}

// decodeInterval returns a row's two dates as a half-open interval, and the index of a column with an invalid date, or -1.
func (l *tableLayout) decodeInterval(start, end value.Value) (from, to value.Time, invalidColumn int) {
	from, to = l.job.MinDate, scd.OpenEnd
	if !isBlank(start) && (l.minDateCell == nil || start != *l.minDateCell) {
		from = l.decodeTime(start)
		if from == "" {
			return "", "", l.FromIndex
		}
	}
	if !isBlank(end) {
		to = l.decodeTime(end)
		if to == "" {
			return "", "", l.ToIndex
		}
	}
	daily := l.job.IntervalStyle == job.DailyIntervals
	switch {
	case to >= l.openThreshold:
		to = scd.OpenEnd
	case daily:
		to = to.Day().AddDays(1)
	case l.intervalGap != 0:
		to = value.NewTime(to.ToTime().Add(l.intervalGap))
	}
	if daily {
		from = from.Day()
	}
	return from, to, -1
}

// decodeTime returns a stored date, or "" if it is invalid. It caches the results, since most rows share a few dates.
func (l *tableLayout) decodeTime(stored value.Value) value.Time {
	t, ok := l.timeCache[stored]
	if !ok {
		if len(l.timeCache) > 4096 {
			clear(l.timeCache)
		}
		t = l.formats[l.FromIndex].decodeTime(stored)
		l.timeCache[stored] = t
	}
	return t
}

func (l *tableLayout) encodeStart(from value.Time) value.Value {
	if l.minDateCell != nil && from == l.job.MinDate {
		return *l.minDateCell
	}
	return l.formats[l.FromIndex].encodeTime(from)
}

func (l *tableLayout) encodeEnd(to value.Time) value.Value {
	switch {
	case to == scd.OpenEnd && l.maxDateCell != nil:
		return *l.maxDateCell
	case to == scd.OpenEnd && l.job.MaxDate == "":
		return value.Value{}
	case to == scd.OpenEnd:
		to = l.job.MaxDate
	case l.intervalGap != 0:
		to = value.NewTime(to.ToTime().Add(-l.intervalGap))
	case l.job.IntervalStyle == job.DailyIntervals:
		to = to.AddDays(-1)
	}
	return l.formats[l.ToIndex].encodeTime(to)
}

func (l *tableLayout) encodeCurrentFlag(open bool) value.Value {
	if open {
		return l.formats[l.CurrentFlagIndex].encodeValue(value.Int(1), value.Boolean)
	}
	return l.formats[l.CurrentFlagIndex].encodeValue(value.Int(0), value.Boolean)
}

func (l *tableLayout) hasConsistentFlag(row store.Row) bool {
	if l.CurrentFlagIndex < 0 || l.CurrentFlagIndex >= l.StoredColumnCount {
		return true
	}
	flag := l.formats[l.CurrentFlagIndex].decodeValue(row.Cells[l.CurrentFlagIndex], value.Boolean)
	return (flag == value.Int(1)) == (row.To == scd.OpenEnd)
}

// encodeRow returns the row to store for v. Cells that are unchanged from old keep their stored form; old is nil for a new
// row.
func (l *tableLayout) encodeRow(key []value.Value, v scd.Version, old *store.Row, clock value.Time) store.Row {
	row := store.Row{Version: v, Cells: make([]value.Value, len(l.Names))}
	cells := row.Cells
	for c, cell := range v.Values {
		switch {
		case old != nil && cell == old.Values[c]:
			cells[c] = old.Cells[c]
		case l.isAdopted:
			cells[c] = l.formats[c].encodeValue(cell, l.Types[c])
		default:
			cells[c] = cell
		}
	}
	if old == nil || v.Number != old.Number || old.Cells[l.VersionIndex].IsNull() {
		cells[l.VersionIndex] = value.Int(v.Number)
	} else {
		cells[l.VersionIndex] = old.Cells[l.VersionIndex]
	}
	if old == nil || v.From != old.From || l.reencodesDates {
		cells[l.FromIndex] = l.encodeStart(v.From)
	}
	if old == nil || v.To != old.To || l.reencodesDates {
		cells[l.ToIndex] = l.encodeEnd(v.To)
	}
	if l.CurrentFlagIndex >= 0 && (old == nil || v.To != old.To || old.Cells[l.CurrentFlagIndex].IsNull() || !l.hasConsistentFlag(*old)) {
		cells[l.CurrentFlagIndex] = l.encodeCurrentFlag(v.To == scd.OpenEnd)
	}
	if old == nil {
		cells[l.SKIndex] = value.Int(v.SK)
		for i, c := range l.Keys {
			cells[c] = l.formats[c].encodeValue(key[i], l.Types[c])
		}
		if l.InsertedAtIndex >= 0 {
			cells[l.InsertedAtIndex] = l.formats[l.InsertedAtIndex].encodeTime(clock)
		}
	}
	if l.UpdatedAtIndex >= 0 && (old == nil || !slices.Equal(cells, old.Cells)) {
		cells[l.UpdatedAtIndex] = l.formats[l.UpdatedAtIndex].encodeTime(clock)
	}
	return row
}

// encodeRows returns the rows to store for a member's new versions, and for each its index in m.Rows, or -1.
func (l *tableLayout) encodeRows(m store.Member, versions []scd.Version, clock value.Time) (rows []store.Row, pairs []int) {
	rows, pairs = make([]store.Row, len(versions)), scd.PairVersions(m.ListVersions(), versions)
	for n, v := range versions {
		var old *store.Row
		if pairs[n] >= 0 {
			old = &m.Rows[pairs[n]]
		}
		rows[n] = l.encodeRow(m.Key, v, old, clock)
	}
	return rows, pairs
}

// PredictRows implements store.RowCodec.
func (l *tableLayout) PredictRows(m store.Member, versions []scd.Version, clock value.Time) []store.Row {
	rows, _ := l.encodeRows(m, versions, clock)
	return mapSlice(rows, func(row store.Row) store.Row { return l.decodeRow(row.Cells) })
}
