package value

import (
	"fmt"
	"regexp"
	"strings"

	"dimly/etl/fault"
)

type fieldOrder uint8

const (
	yearFirst fieldOrder = iota + 1
	dayFirst
	monthFirst
)

// Pseudo-separators.
const (
	noSeparator        = 0   // 20240131
	monthNameSeparator = 'n' // 31 Jan 2024, 31-Jan-2024: a month name is unambiguous with any separator
)

// DateFormat is a date layout, which a time of day may follow. The zero value means no format.
type DateFormat struct {
	order     fieldOrder
	separator byte
	century   int16 // what a two-digit year is added to; 0 if years have four digits
}

var isoFormat = DateFormat{order: yearFirst, separator: '-'}

var (
	formatPattern = func() *regexp.Regexp {
		const part, gap = `(YYYY|\d\dYY|YY|M{1,4}|DD?)`, `([-/., ]*)`
		return regexp.MustCompile(`^` + part + gap + part + gap + part + `(?:[ ,T']+H.*)?$`)
	}()
	strftimeReplacer = strings.NewReplacer("%Y", "YYYY", "%y", "YY", "%m", "MM", "%-m", "M", "%d", "DD", "%-d", "D",
		"%e", "D", "%b", "MMM", "%B", "MMMM", "%H", "HH", "%I", "HH", "%T", "HH")
	oracleReplacer = strings.NewReplacer("MONTH", "MMMM", "MON", "MMM", "RRRR", "YYYY", "RR", "YY")
)

// ParseDateFormat reads a format such as DD/MM/YYYY, d.M.yyyy HH:mm, MMM D, YYYY or %d/%m/%Y.
func ParseDateFormat(text string) (DateFormat, error) {
	newError := func(problem, hint string) (DateFormat, error) {
		return DateFormat{}, fault.New(fault.Usage, "date_format %s %s", fault.Quote(text), problem).
			WithSetting("date_format").WithHint("%s", hint)
	}
	const examples = "Write it like DD/MM/YYYY, MM/DD/YYYY, YYYYMMDD or DD MMM YYYY."
	m := formatPattern.FindStringSubmatch(oracleReplacer.Replace(strings.ToUpper(strftimeReplacer.Replace(strings.TrimSpace(text)))))
	if m == nil {
		return newError("is not a date format", examples)
	}
	var f DateFormat
	var letters string
	f.separator = parseSeparator(m[2])
	hasMixedSeparators := f.separator != parseSeparator(m[4])
	for _, part := range []string{m[1], m[3], m[5]} {
		letters += part[len(part)-1:]
		switch {
		case part == "YY":
			return newError("does not say which century a year is in", "Put the century before YY, as in DD/MM/20YY.")
		case isDigit(part[0]):
			f.century = int16(parseDigits(part[:2]) * 100)
		case strings.HasPrefix(part, "MMM"):
			f.separator, hasMixedSeparators = monthNameSeparator, false
		}
	}
	f.order = map[string]fieldOrder{"YMD": yearFirst, "DMY": dayFirst, "MDY": monthFirst}[letters]
	if f.order == 0 || hasMixedSeparators {
		return newError("is not a date format", examples)
	}
	return f, nil
}

// parseSeparator returns the significant character of the gap between two date fields.
func parseSeparator(gap string) byte {
	if gap == "" {
		return noSeparator
	}
	if mark := strings.TrimLeft(gap, " "); mark != "" {
		return mark[0]
	}
	return ' '
}

// String returns the format in date_format syntax, or "" for the zero value.
func (f DateFormat) String() string {
	year, month, gap := "YYYY", "MM", string(rune(f.separator))
	if f.century != 0 {
		year = fmt.Sprintf("%02dYY", f.century/100)
	}
	switch f.separator {
	case noSeparator:
		gap = ""
	case monthNameSeparator:
		month, gap = "MMM", " "
	}
	switch f.order {
	case yearFirst:
		return year + gap + month + gap + "DD"
	case dayFirst:
		return "DD" + gap + month + gap + year
	case monthFirst:
		return month + gap + "DD" + gap + year
	}
	return ""
}

// HasShortYears reports whether f gives the century for two-digit years.
func (f DateFormat) HasShortYears() bool { return f.century != 0 }

// SwapDayMonth returns the format that f can be mistaken for, with day and month exchanged, or none.
func (f DateFormat) SwapDayMonth() DateFormat {
	if f.separator == monthNameSeparator || f.order != dayFirst && f.order != monthFirst {
		return DateFormat{}
	}
	f.order = dayFirst + monthFirst - f.order
	return f
}

// DateMatch is the evidence that one cell gives for its column's date format.
type DateMatch struct {
	IsDate         bool       // some format reads the cell
	HasTimeOfDay   bool       // a time of day is written, even if it is midnight
	Format         DateFormat // a format that reads it; none for an ISO date
	MatchesSwapped bool       // Format.SwapDayMonth() reads it too
	IsAmbiguous    bool       // and gives another date
}

// MatchDate returns the date formats that parse cell. A two-digit year matches none.
func MatchDate(cell string) DateMatch {
	w, ok := scanDate(cell)
	if !ok {
		return DateMatch{}
	}
	return w.matchFormat()
}

func (w dateParts) matchFormat() DateMatch {
	match := DateMatch{HasTimeOfDay: w.hasTimeOfDay}
	for _, o := range [...]fieldOrder{yearFirst, dayFirst, monthFirst} {
		format := DateFormat{order: o, separator: w.separator}
		t, ok := w.toTime(format)
		switch {
		case !ok || w.separator == noSeparator && o != yearFirst:
		case match.IsDate:
			match.MatchesSwapped, match.IsAmbiguous = true, t.Day() != int(t.Month())
		case format == isoFormat:
			return DateMatch{IsDate: true, HasTimeOfDay: w.hasTimeOfDay}
		default:
			match.IsDate, match.Format = true, format
		}
	}
	return match
}
