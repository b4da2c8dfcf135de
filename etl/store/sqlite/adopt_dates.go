package sqlite

import (
	"cmp"
	"os"
	"time"
	_ "time/tzdata" // a table's zone must be known on any machine that reads it

	"dimly/etl/internal/native"
	"dimly/etl/job"
	"dimly/etl/value"
)

func (d *Dimension) inferIntervalFormat() error {
	l := d.Layout
	sample, err := d.readLongestValue(l.FromIndex)
	if err == nil && (sample.IsNull() || sample.Kind() == value.KindInt && len(sample.String()) < len(compactDateLayout)-1) {
		// Starts that are all NULL or all 0 do not determine a format.
		var end value.Value
		end, err = d.readLongestValue(l.ToIndex)
		sample = cmp.Or(end, sample)
	}
	if err != nil {
		return err
	}
	found, ok := detectTimeFormat(sample)
	if !ok {
		return d.newDateFormatError(l.FromIndex, sample)
	}
	d.state.Formats[l.Names[l.FromIndex]] = found
	if d.table.isEmpty {
		return nil
	}
	if found.Unit != 0 {
		if found.ZoneOffset, err = d.inferZone(found); err != nil {
			return err
		}
	}
	d.state.Formats[l.Names[l.FromIndex]], l.formats[l.FromIndex] = found, found
	if err := d.inferMaxDate(); err != nil {
		return err
	}
	if err := d.inferMinDate(); err != nil {
		return err
	}
	d.applyIntervalFormat()
	return d.inferGap()
}

func (d *Dimension) applyIntervalFormat() {
	l, inferred := d.Layout, &d.state.storageConventions
	if inferred.Formats == nil {
		inferred.Formats = map[string]columnFormat{}
	}
	l.formats[l.FromIndex], l.formats[l.ToIndex] = inferred.Formats[l.Names[l.FromIndex]], inferred.Formats[l.Names[l.FromIndex]]
	d.Job.MinDate, d.Job.MaxDate = inferred.MinDate, inferred.MaxDate
	if inferred.IsDaily {
		d.Job.IntervalStyle = job.DailyIntervals
	}
	l.openThreshold = "9999-12-30"
	if inferred.MaxDate != "" { // the writer's time zone shifts the maximum date by some hours
		l.openThreshold = inferred.MaxDate.AddDays(-1).Day()
	}
	l.openThreshold, l.intervalGap = cmp.Or(inferred.OpenThreshold, l.openThreshold), inferred.IntervalGap
	l.minDateCell, l.maxDateCell = decodeCell(inferred.MinDateCell), decodeCell(inferred.MaxDateCell)
}

func decodeCell(encoded []byte) *value.Value {
	v, _, err := value.Decode(string(encoded))
	if err != nil {
		return nil
	}
	return &v
}

// inferZone derives the writer's time zone from its maximum date, which is January 1 in that zone. It returns the ZoneOffset for
// starts and ends: source dates were interpreted in that zone, but clock times have none.
func (d *Dimension) inferZone(epoch columnFormat) (time.Duration, error) {
	l := d.Layout
	last, err := d.conn.QueryValue("SELECT max(" + l.quoteColumn(l.ToIndex) + " + 0) FROM " + l.quotedTable + " WHERE " + l.buildMemberCondition())
	if end, ok := epoch.parseInstant(last); ok && end.After(time.Now()) {
		const maxZoneOffset = 14 * time.Hour
		newYear := time.Date(end.Add(maxZoneOffset+time.Second).Year(), time.January, 1, 0, 0, 0, 0, time.UTC)
		if zone := end.Round(time.Minute).Sub(newYear); zone.Abs() <= maxZoneOffset && zone%(15*time.Minute) == 0 {
			d.state.ZoneOffset = zone
			if location, err := time.LoadLocation(os.Getenv("TZ")); err == nil && location != time.UTC && replaceZone(newYear, location).Sub(newYear) == zone {
				d.state.ZoneName = location.String()
			}
		}
	}
	if err != nil || d.Job.GetEffectiveDate() == "" {
		return 0, err
	}
	// With the later of the standard and daylight saving midnights, a reloaded date never precedes its stored start.
	maxOffset, _, err := d.findMidnightOffset(l.FromIndex, epoch)
	return d.state.ZoneOffset + maxOffset, err
}

// findMidnightOffset reports whether all epoch times of column c are midnights in the writer's zone, allowing for daylight
// saving time, and returns their largest offset from the midnight of January 1.
func (d *Dimension) findMidnightOffset(c int, epoch columnFormat) (maxOffset time.Duration, allMidnights bool, err error) {
	rows, err := d.conn.QueryRows("SELECT DISTINCT v FROM (" + d.Layout.buildSampleSQL(c) + ")")
	epoch.ZoneOffset = d.state.ZoneOffset
	for _, row := range rows {
		t := epoch.decodeTime(row[0])
		if t < "1970-01-02" { // zones had other offsets then
			continue
		}
		offset := t.ToTime().Sub(t.ToTime().Round(dayDuration))
		if offset != 0 && offset.Abs() != time.Hour {
			return 0, false, err
		}
		maxOffset, allMidnights = max(maxOffset, offset), true
	}
	return maxOffset, allMidnights, err
}

// inferMaxDate uses the most frequent end that is NULL or in the far future as the maximum date. A table with two writers
// may have several, which all mean open.
func (d *Dimension) inferMaxDate() error {
	l, inferred := d.Layout, &d.state.storageConventions
	nearFuture, farFuture := value.NewTime(time.Now().AddDate(1, 0, 0)), value.NewTime(time.Now().AddDate(50, 0, 0))
	var maxCount int64
	inferred.OpenThreshold = "9999-12-30"
	ends := "SELECT " + l.quoteColumn(l.ToIndex) + ", count(*) FROM " + l.quotedTable + " WHERE " + l.buildMemberCondition() + " GROUP BY 1 ORDER BY 1 NULLS LAST"
	err := d.conn.Query(ends, nil, func(statement *native.Statement) error {
		row := statement.ReadValues()
		t := l.decodeTime(row[0])
		if t > farFuture {
			inferred.OpenThreshold = min(inferred.OpenThreshold, t.AddDays(-1).Day())
		}
		if (t > nearFuture || isBlank(row[0])) && row[1].Int() >= maxCount {
			maxCount, inferred.MaxDate, inferred.MaxDateCell = row[1].Int(), t, row[0].Append(nil)
		}
		return nil
	})
	if inferred.MaxDate != "" {
		inferred.OpenThreshold = min(inferred.OpenThreshold, inferred.MaxDate.AddDays(-1).Day())
	}
	return err
}

// inferMinDate finds the minimum date: a start that most first versions share.
func (d *Dimension) inferMinDate() error {
	l, inferred := d.Layout, &d.state.storageConventions
	from, members := l.quoteColumn(l.FromIndex), " FROM "+l.quotedTable+" WHERE "+l.buildMemberCondition()
	start, err := d.conn.QueryValue("SELECT " + from + members + " ORDER BY 1 LIMIT 1")
	if err != nil {
		return err
	}
	first := l.decodeTime(start)
	if first == "" || first >= max(inferred.MinDate, "1900-01-01").AddDays(1) {
		if t := first.ToTime().Round(dayDuration); !isBlank(start) && (first == "" || t.YearDay() != 1 || t.Year() > 2000) {
			return nil
		}
		shared, err := d.conn.QueryValue("SELECT 2 * (SELECT count(*)"+members+" AND "+from+" IS ?) > (SELECT count(*) FROM (SELECT DISTINCT "+l.joinColumns(l.Keys)+members+"))", start)
		if err != nil || shared.Int() == 0 {
			return err
		}
	}
	if first != "" && l.formats[l.FromIndex].Unit != 0 { // zone offsets in 1900 were not whole hours, but a row of that date must be in range
		first = value.NewTime(first.ToTime().Round(dayDuration))
	}
	inferred.MinDate, inferred.MinDateCell = cmp.Or(first, inferred.MinDate), start.Append(nil)
	return nil
}

// inferGap detects whether versions end a day, a second or a fraction of one before the next starts.
func (d *Dimension) inferGap() error {
	l, inferred := d.Layout, &d.state.storageConventions
	keys := l.joinColumns(l.Keys)
	rows, err := d.conn.QueryRows("SELECT " + l.quoteColumn(l.ToIndex) + ", lead(" + l.quoteColumn(l.FromIndex) + ") OVER (PARTITION BY " + keys +
		" ORDER BY " + l.quoteColumn(l.FromIndex) + ") FROM " + l.quotedTable +
		" WHERE (" + keys + ") IN (SELECT " + keys + " FROM " + l.quotedTable + " WHERE NOT " + l.buildOpenCondition() + " AND " + l.buildMemberCondition() + " LIMIT 1000)")
	gaps, successorCount, allWholeDays := map[time.Duration]int{}, 0, true
	for _, row := range rows {
		if end, next := l.decodeTime(row[0]), l.decodeTime(row[1]); end != "" && next != "" && end < l.openThreshold {
			gaps[next.ToTime().Sub(end.ToTime())]++
			successorCount, allWholeDays = successorCount+1, allWholeDays && next == next.Day()
		}
	}
	isDominant := func(gap time.Duration) bool { return gaps[gap] > gaps[0] && 2*gaps[gap] >= successorCount }
	for _, gap := range []time.Duration{time.Microsecond, time.Millisecond, time.Second} {
		if isDominant(gap) {
			inferred.IntervalGap = gap
		}
	}
	inferred.IsDaily = allWholeDays && isDominant(dayDuration)
	return err
}

// isBlank reports whether a date is missing. A table imported from a CSV file has empty text for NULL.
func isBlank(stored value.Value) bool { return stored.IsNull() || stored == value.Str("") }
