package value

import (
	"bytes"
	"cmp"
	"math"
	"strings"
	"time"
)

// dateParts is a tokenized date, before a format assigns the year, month and day.
type dateParts struct {
	fields           [3]string // digits or a month name; a date without separators is all in fields[0]
	separator        byte
	hasTimeOfDay     bool
	timeOfDay        time.Duration // since midnight
	utcOffsetSeconds int           // seconds east of UTC
}

// ParseTime parses a time without a column to infer its format from: ISO, or any unambiguous format.
func ParseTime(text string) (time.Time, error) {
	text = Trim(text)
	w, ok := scanDate(text)
	if !ok {
		return time.Time{}, newDateError(text)
	}
	match := w.matchFormat()
	switch {
	case match.IsAmbiguous:
		return time.Time{}, newCellError(text, "may have the day or the month first; write it as YYYY-MM-DD")
	case !match.IsDate:
		return time.Time{}, newCellError(text, "is not a date; write it as YYYY-MM-DD")
	}
	return Parser{typ: Timestamp, dateFormat: match.Format}.ParseTime(text)
}

// parseISOTime is the fast path for 2024-01-31, optionally with 13:45:10 and Z.
func parseISOTime(cell string) (time.Time, bool) {
	if len(cell) < dateLength || cell[4] != '-' || cell[7] != '-' {
		return time.Time{}, false
	}
	var hour, minute, second int
	if clock := cell[dateLength:]; clock != "" {
		clock = strings.TrimSuffix(clock, "Z")
		if len(clock) != len(" 13:45:10") || clock[0] != ' ' && clock[0] != 'T' || clock[3] != ':' || clock[6] != ':' {
			return time.Time{}, false
		}
		hour, minute, second = parseTwoDigits(clock[1:]), parseTwoDigits(clock[4:]), parseTwoDigits(clock[7:])
	}
	century, year, month, day := parseTwoDigits(cell), parseTwoDigits(cell[2:]), parseTwoDigits(cell[5:]), parseTwoDigits(cell[8:])
	if century|year|month|day|hour|minute|second < 0 || century == 0 || month == 0 || month > 12 || day == 0 ||
		hour > 23 || minute > 59 || second > 59 {
		return time.Time{}, false
	}
	t := time.Date(century*100+year, time.Month(month), day, hour, minute, second, 0, time.UTC)
	return t, day <= 28 || t.Day() == day
}

// parseTwoDigits returns the number that text starts with, or -1.
func parseTwoDigits(text string) int {
	if !isDigit(text[0]) || !isDigit(text[1]) {
		return -1
	}
	return int(text[0]-'0')*10 + int(text[1]-'0')
}

func scanDate(cell string) (w dateParts, ok bool) {
	digits, rest := cutDigits(cell)
	if len(digits) == len("YYMMDD") || len(digits) == len("YYYYMMDD") {
		w.fields[0] = digits
		return w, w.scanTimeOfDay(rest)
	}
	rest = cell
	var separators [2]byte
	hasName := false
	for i := range w.fields {
		w.fields[i], rest = cutDigits(rest)
		if w.fields[i] == "" {
			w.fields[i], rest = cutLetters(rest)
			hasName = true
		}
		if w.fields[i] == "" {
			return w, false
		}
		if i < len(separators) {
			separators[i], rest = cutSeparator(rest)
		}
	}
	w.separator = separators[0]
	if hasName {
		w.separator = monthNameSeparator
	}
	return w, (hasName || separators[0] == separators[1]) && w.scanTimeOfDay(rest)
}

func cutLetters(text string) (letters, rest string) {
	i := 0
	for i < len(text) && text[i]|0x20-'a' <= 'z'-'a' {
		i++
	}
	return text[:i], text[i:]
}

// cutSeparator removes the separator between two date fields, and an ordinal suffix as in 1st or 22nd.
func cutSeparator(text string) (separator byte, rest string) {
	if len(text) > 1 && isDigit(text[1]) && (text[0] == '-' || text[0] == '/') {
		return text[0], text[1:]
	}
	if suffix, after := cutLetters(text); suffix == "st" || suffix == "nd" || suffix == "rd" || suffix == "th" {
		text = after
	}
	rest = strings.TrimLeft(text, "-/., ")
	return parseSeparator(text[:len(text)-len(rest)]), rest
}

// scanTimeOfDay reads all that follows the date: nothing, or a time of day and perhaps a zone.
func (w *dateParts) scanTimeOfDay(text string) bool {
	if text == "" {
		return true
	}
	w.hasTimeOfDay = true
	hours, rest := cutDigits(strings.TrimLeft(text, "Tt, "))
	separator := byte(':')
	if strings.HasPrefix(rest, ".") { // as in Oracle's 11.26.19.000000000 PM
		separator = '.'
	}
	minutes, rest, ok := cutTimeField(rest, separator)
	if !ok || hours == "" || len(hours) > 2 {
		return false
	}
	seconds, rest, ok := cutTimeField(rest, separator)
	if !ok && separator == '.' && rest == "" {
		return false // 11.30 may be a decimal number of hours
	}
	nanos := 0
	if ok && len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		var fraction string
		fraction, rest = cutDigits(rest[1:])
		const maxFractionDigits = 9
		fraction = strings.TrimRight(fraction, "0")
		if len(fraction) > maxFractionDigits {
			return false
		}
		nanos = parseDigits(fraction) * int(math.Pow10(maxFractionDigits-len(fraction)))
	}
	hour, rest := cutMeridiem(parseDigits(hours), rest)
	w.timeOfDay = time.Duration((hour*60+minutes)*60+seconds)*time.Second + time.Duration(nanos)
	return hour >= 0 && hour < 24 && w.scanZone(rest)
}

// cutTimeField removes the :MM or :SS that text starts with.
func cutTimeField(text string, separator byte) (n int, rest string, ok bool) {
	if len(text) < 3 || text[0] != separator || text[1]-'0' > 5 || !isDigit(text[2]) {
		return 0, text, false
	}
	return parseDigits(text[1:3]), text[3:], true
}

// cutMeridiem removes an AM or PM, and returns the 24-hour value, or -1 for one like 13 PM.
func cutMeridiem(hour int, text string) (int, string) {
	if text == "" {
		return hour, text
	}
	word, rest := cutLetters(strings.TrimLeft(text, " \u00a0\u202f"))
	isPM := strings.EqualFold(word, "pm")
	switch {
	case !isPM && !strings.EqualFold(word, "am"):
		return hour, text
	case hour > 12:
		return -1, rest
	case isPM:
		return hour%12 + 12, rest
	}
	return hour % 12, rest
}

// scanZone reads Z, UTC or an offset. Other names are refused, since CST and IST each mean several zones.
func (w *dateParts) scanZone(text string) bool {
	if text == "" {
		return true
	}
	name, rest := cutLetters(strings.TrimLeft(text, " "))
	if name != "" && name != "Z" && name != "z" && name != "UTC" && name != "GMT" {
		return false
	}
	if rest == "" {
		return true
	}
	sign := rest[0]
	digits, rest := cutDigits(rest[1:])
	minutes, rest, hasColon := cutTimeField(rest, ':')
	if len(digits) == len("hhmm") && !hasColon {
		digits, minutes = digits[:2], parseDigits(digits[2:])
	}
	if sign != '+' && sign != '-' || digits == "" || len(digits) > 2 || parseDigits(digits) > 23 || minutes > 59 {
		return false
	}
	w.utcOffsetSeconds = (parseDigits(digits)*60 + minutes) * 60
	if sign == '-' {
		w.utcOffsetSeconds = -w.utcOffsetSeconds
	}
	return rest == "" || rest == " UTC"
}

func (w dateParts) isISO() bool { return w.separator == '-' && len(w.fields[0]) == len("YYYY") }

// splitFields returns the fields that are the year, month and day in format f.
func (w dateParts) splitFields(f DateFormat) (year, month, day string) {
	p := w.fields
	if all := p[0]; p[1] == "" {
		first := 2
		if f.order == yearFirst {
			first = len(all) - len("MMDD")
		}
		p = [3]string{all[:first], all[first : first+2], all[first+2:]}
	}
	switch f.order {
	case dayFirst:
		return p[2], p[1], p[0]
	case monthFirst:
		return p[2], p[0], p[1]
	}
	return p[0], p[1], p[2]
}

// toTime interprets w in format f, and reports whether that is a valid time.
func (w dateParts) toTime(f DateFormat) (time.Time, bool) {
	if f.order == 0 || f.separator != w.separator {
		return time.Time{}, false
	}
	y, m, d := w.splitFields(f)
	if !isDigit(y[0]) || !isDigit(d[0]) || len(d) > 2 {
		return time.Time{}, false
	}
	year, month, day := parseDigits(y), parseMonth(m), parseDigits(d)
	if len(y) == len("YY") && f.century != 0 {
		year += int(f.century)
	} else if len(y) != len("YYYY") {
		return time.Time{}, false
	}
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	if year == 0 || month == 0 || day == 0 || day > 28 && t.Day() != day {
		return time.Time{}, false
	}
	t = t.Add(w.timeOfDay)
	if w.utcOffsetSeconds == 0 {
		return t, true
	}
	t = t.Add(-time.Duration(w.utcOffsetSeconds) * time.Second)
	return t.In(time.FixedZone("", w.utcOffsetSeconds)), t.Year() >= 1 && t.Year() <= 9999
}

// parseMonth returns the month of a number or an English name, or 0.
func parseMonth(part string) time.Month {
	if isDigit(part[0]) {
		if len(part) > 2 || parseDigits(part) > 12 {
			return 0
		}
		return time.Month(parseDigits(part))
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); len(part) >= 3 && len(part) <= len(name) && strings.EqualFold(part, name[:len(part)]) {
			return month
		}
	}
	return 0
}

// newFormatError explains why format f does not parse a cell that is shaped like a date.
func (w dateParts) newFormatError(cell string, f DateFormat) error {
	if w.matchFormat().IsDate {
		return newCellError(cell, "is not a date in this column's format (date_format: "+cmp.Or(f, isoFormat).String()+")")
	}
	if short := w.findShortYearFormat(); short != "" && f.century == 0 {
		return newCellError(cell, "has a two-digit year; set date_format with the century, as in "+short)
	}
	return newCellError(cell, "is not a date")
}

// FindShortYearFormat returns a date_format that reads a date with a two-digit year, or "" for any other cell.
func FindShortYearFormat(cell string) string {
	w, ok := scanDate(cell)
	if !ok || w.matchFormat().IsDate {
		return ""
	}
	return w.findShortYearFormat()
}

func (w dateParts) findShortYearFormat() string {
	for _, o := range [...]fieldOrder{dayFirst, monthFirst, yearFirst} {
		short := DateFormat{order: o, separator: w.separator, century: 2000}
		if _, ok := w.toTime(short); ok && w.separator != noSeparator {
			return short.String()
		}
	}
	return ""
}

func newDateError(cell string) error {
	if digits, rest := cutDigits(cell); len(digits) == 5 && (rest == "" || rest[0] == '.' || rest[0] == ',') {
		return newCellError(cell, "is not a date; if it is a spreadsheet's serial number, format the column as dates and save again")
	}
	return newCellError(cell, "is not a date")
}

// Time is an instant as it is stored: ISO text in its shortest form, "2024-01-02" at midnight, else
// "2024-01-02 13:45:10", with a fraction only if there is one. Times compare correctly as strings.
type Time string

const dateLength = len(time.DateOnly)

// NewTime returns t in UTC.
func NewTime(t time.Time) Time { return NewWallTime(t.UTC()) }

// NewWallTime returns the wall-clock time of t in its own zone.
func NewWallTime(t time.Time) Time {
	// The time package writes this one layout several times faster than any other. It ends in the zone.
	var buffer [len(time.RFC3339Nano) + 8]byte
	text := t.AppendFormat(buffer[:0], time.RFC3339Nano)
	if text[len(text)-1] == 'Z' {
		text = text[:len(text)-len("Z")]
	} else {
		text = text[:len(text)-len("+07:00")]
	}
	text[bytes.IndexByte(text, 'T')] = ' '
	return Time(bytes.TrimSuffix(text, []byte(" 00:00:00")))
}

// Day truncates t to its date.
func (t Time) Day() Time { return t[:min(len(t), dateLength)] }

// ToTime returns t as a time.Time in UTC, or the zero time if t is not in the stored form.
func (t Time) ToTime() time.Time {
	if std, ok := parseISOTime(string(t)); ok {
		return std
	}
	layout := time.DateTime
	if len(t) == dateLength {
		layout = time.DateOnly
	}
	std, _ := time.Parse(layout, string(t))
	return std
}

// AddDays returns the time n days later.
func (t Time) AddDays(n int) Time { return NewTime(t.ToTime().AddDate(0, 0, n)) }
