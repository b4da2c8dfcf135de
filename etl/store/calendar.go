package store

import (
	"slices"
	"time"

	"dimly/etl/value"
)

// ListCalendarColumns returns the names of a calendar's columns.
func ListCalendarColumns() []string {
	return []string{"date_key", "date", "year", "quarter", "month", "month_name", "day", "weekday", "iso_year", "iso_week"}
}

// ComputeDateKey returns a day's date_key, as in 20240229.
func ComputeDateKey(t time.Time) int64 {
	year, month, day := t.Date()
	return int64(year*10000 + int(month)*100 + day)
}

// BuildCalendarRow returns the cells of the day with a date_key. The weekday is 1 for Monday to 7 for Sunday.
func BuildCalendarRow(dateKey int64) []value.Value {
	year, month, day := dateKey/10000, dateKey/100%100, dateKey%100
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	isoYear, isoWeek := t.ISOWeek()
	return []value.Value{
		value.Int(dateKey), value.Str(t.Format(time.DateOnly)), value.Int(year), value.Int((month + 2) / 3), value.Int(month), value.Str(t.Month().String()),
		value.Int(day), value.Int(int64(t.Weekday()+6)%7 + 1), value.Int(int64(isoYear)), value.Int(int64(isoWeek)),
	}
}

// ListDateKeys returns the date_key of each day of a year.
func ListDateKeys(year int) []int64 {
	var keys []int64
	for t := time.Date(year, time.January, 1, 0, 0, 0, 0, time.UTC); t.Year() == year; t = t.AddDate(0, 0, 1) {
		keys = append(keys, ComputeDateKey(t))
	}
	return keys
}

// ListCalendarYears returns, in order, the years of a calendar whose facts have factYears: those and the ones between them. A gap
// of more than maxGapYears is not filled, so that a sentinel date such as 9999-12-31 adds one year and not thousands.
func ListCalendarYears(factYears []int) []int {
	const maxGapYears = 100
	var years []int
	for _, year := range slices.Compact(slices.Sorted(slices.Values(factYears))) {
		for n := len(years); n > 0 && years[n-1]+1 < year && year-years[n-1] <= maxGapYears; n++ {
			years = append(years, years[n-1]+1)
		}
		years = append(years, year)
	}
	return years
}
