package formula

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"dimly/etl/value"
)

func listDateFunctions() []Function {
	const group = "Dates"
	return []Function{
		{group, "load_date()", "The load's time, used in place of the clock; the parentheses are optional", (*compiler).compileLoadDate},
		{group, "date(value, [format])", `The value's day; date(x, "DD/MM/YYYY") reads that format`, compileDate},
		{group, "timestamp(value, [format])", "The value's day and time, in UTC", buildConversion(kindDate)},
		{group, "year(date)", "The year", buildDatePart(time.Time.Year)},
		{group, "quarter(date)", "The quarter, 1 to 4", buildDatePart(func(t time.Time) int { return (int(t.Month()) + 2) / 3 })},
		{group, "month(date)", "The month, 1 to 12", buildDatePart(func(t time.Time) int { return int(t.Month()) })},
		{group, "day(date)", "The day of the month", buildDatePart(time.Time.Day)},
		{group, "weekday(date)", "1 for Monday to 7 for Sunday", buildDatePart(func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 })},
		{group, "hour(date)", "The hour, 0 to 23", buildDatePart(time.Time.Hour)},
		{group, "makeDate(year, month, day)", "The date with those parts", buildStrictFunction(kindDate, constructDate, kindNumber)},
		{group, "addDays(date, count)", "That many days later, as by date + count", buildDateShift(func(t time.Time, n int) time.Time { return t.AddDate(0, 0, n) })},
		{group, "addMonths(date, count)", "That many months later, or that month's last day", buildDateShift(addMonths)},
		{group, "daysBetween(from, to)", "Calendar days from one date to another, as by to - from", buildDateDifference(countDaysBetween)},
		{group, "monthsBetween(from, to)", "Whole months from one date to another", buildDateDifference(countMonthsBetween)},
		{group, "yearsBetween(from, to)", "Whole years from one date to another, as for an age",
			buildDateDifference(func(from, to time.Time) int { return countMonthsBetween(from, to) / 12 })},
		{group, "formatDate(date, format)", "As text, with YYYY, MM, DD, hh, mm and ss filled in", buildStrictFunction(kindText, formatDate, kindDate, kindText)},
	}
}

func compileDate(c *compiler, args []node, span sourceSpan) node {
	return c.newCallNode(kindDate, []node{buildConversion(kindDate)(c, args, span)}, span, func(a []runtimeValue) (runtimeValue, error) {
		return newDate(a[0].toDate().Day()), nil
	})
}

func buildDatePart(part func(time.Time) int) callBuilder {
	return buildStrictFunction(kindNumber, func(a []runtimeValue) (runtimeValue, error) { return newInt(part(a[0].toDate().ToTime())), nil }, kindDate)
}

func newCheckedDate(t time.Time) (runtimeValue, error) {
	if t.Year() < 1 || t.Year() > 9999 {
		return runtimeValue{}, errors.New("the date is outside the years 1 to 9999")
	}
	return newDate(value.NewTime(t)), nil
}

func constructDate(a []runtimeValue) (runtimeValue, error) {
	var parts [3]int
	for i := range parts {
		var err error
		if parts[i], err = a[i].toInt(); err != nil {
			return runtimeValue{}, err
		}
	}
	t := time.Date(parts[0], time.Month(parts[1]), parts[2], 0, 0, 0, 0, time.UTC)
	if [3]int{t.Year(), int(t.Month()), t.Day()} != parts {
		return runtimeValue{}, fmt.Errorf("%d-%02d-%02d is not a date", parts[0], parts[1], parts[2])
	}
	return newCheckedDate(t)
}

func buildDateShift(add func(time.Time, int) time.Time) callBuilder {
	return buildStrictFunction(kindDate, func(a []runtimeValue) (runtimeValue, error) {
		n, err := a[1].toInt()
		if err != nil {
			return runtimeValue{}, err
		}
		return newCheckedDate(add(a[0].toDate().ToTime(), n))
	}, kindDate, kindNumber)
}

// addMonths clamps to the end of the month, where AddDate would overflow from 31 January into March.
func addMonths(t time.Time, n int) time.Time {
	shifted := t.AddDate(0, n, 0)
	if shifted.Day() != t.Day() {
		return shifted.AddDate(0, 0, -shifted.Day())
	}
	return shifted
}

func buildDateDifference(count func(from, to time.Time) int) callBuilder {
	return buildStrictFunction(kindNumber, func(a []runtimeValue) (runtimeValue, error) {
		return newInt(count(a[0].toDate().Day().ToTime(), a[1].toDate().Day().ToTime())), nil
	}, kindDate)
}

// countDaysBetween counts in seconds, since a time.Duration holds only 292 years.
func countDaysBetween(from, to time.Time) int { return int((to.Unix() - from.Unix()) / (24 * 60 * 60)) }

func countMonthsBetween(from, to time.Time) int {
	if to.Before(from) {
		return -countMonthsBetween(to, from)
	}
	months := (to.Year()-from.Year())*12 + int(to.Month()-from.Month())
	if addMonths(from, months).After(to) {
		months--
	}
	return months
}

func formatDate(a []runtimeValue) (runtimeValue, error) {
	iso := a[0].toDate().ToTime().Format(time.DateTime)
	return newText(strings.NewReplacer(
		"YYYY", iso[:4], "yyyy", iso[:4], "YY", iso[2:4], "MM", iso[5:7], "DD", iso[8:10], "dd", iso[8:10],
		"hh", iso[11:13], "HH", iso[11:13], "mm", iso[14:16], "ss", iso[17:19],
	).Replace(a[1].text)), nil
}
