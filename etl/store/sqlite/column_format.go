package sqlite

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"dimly/etl/value"
)

// columnFormat is a column's storage format for dates or booleans. The zero value is dimly's own format.
type columnFormat struct {
	Unit       time.Duration `json:"unit,omitempty"`   // times are integer multiples of Unit since 1970
	ZoneOffset time.Duration `json:"offset,omitempty"` // how far such times are ahead of their writer's wall clock
	IsJulian   bool          `json:"julian,omitempty"` // times are Julian day numbers
	Layout     string        `json:"layout,omitempty"` // times have this form, or a longer one if they need it
	TrueText   string        `json:"true,omitempty"`
	FalseText  string        `json:"false,omitempty"` // "" with a TrueText is NULL

	ZoneName string `json:"place,omitempty"` // the writer's time zone, instead of a ZoneOffset
	location *time.Location
}

const (
	dayDuration       = 24 * time.Hour
	compactDateLayout = "20060102"
	julianEpochMillis = 210866760000000 // milliseconds from the first Julian day to 1970

	// Epoch seconds exceed this only after the year 9999, and epoch milliseconds are below it only near 1970.
	maxEpochSeconds = 3e11
)

// parseNumber returns the number in a cell, which a TEXT column stores as text.
func parseNumber(stored value.Value) (float64, bool) {
	if stored.Kind() == value.KindInt {
		return float64(stored.Int()), true
	}
	n, err := strconv.ParseFloat(stored.String(), 64)
	return n, err == nil && math.Abs(n) < 1e17
}

// detectTimeFormat returns the format of a column that contains sample, and whether dimly can write it.
func detectTimeFormat(sample value.Value) (columnFormat, bool) {
	if n, ok := parseNumber(sample); ok {
		return detectNumericTimeFormat(n, sample.String())
	}
	parts := regexp.MustCompile(`^\d{4}([-/.])\d\d[-/.]\d\d(?:([ T])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|\+00(?::?00)?)?)?$`).FindStringSubmatch(sample.Raw())
	if parts == nil || parts[1]+parts[2] == "-" {
		return columnFormat{}, parts != nil || sample.IsNull()
	}
	layout := strings.ReplaceAll(time.DateOnly, "-", parts[1])
	if parts[2] != "" {
		layout += parts[2] + "15:04"
	}
	if parts[3] != "" {
		layout += ":05"
	}
	if parts[4] != "" {
		layout += "." + strings.Repeat("0", min(len(parts[4])-1, 9))
	}
	return columnFormat{Layout: layout + strings.Replace(parts[5], "+00", "-07", 1)}, true
}

func detectNumericTimeFormat(n float64, written string) (columnFormat, bool) {
	const firstJulian, lastJulian = 1721425, 5373485 // the years 1 and 9999
	_, err := time.Parse(compactDateLayout, written)
	switch {
	case err == nil:
		return columnFormat{Layout: compactDateLayout}, true
	case firstJulian < n && n < lastJulian:
		return columnFormat{IsJulian: true}, true
	case math.Abs(n) > maxEpochSeconds:
		return columnFormat{Unit: time.Millisecond}, true
	}
	// A spreadsheet's day number, or a year alone, would be misread as the first days of 1970.
	return columnFormat{Unit: time.Second}, n <= 0 || n >= lastJulian
}

// getPrecision returns the smallest time unit that the format can store, or 0 if it has no limit.
func (s columnFormat) getPrecision() time.Duration {
	switch {
	case s.IsJulian:
		return time.Millisecond
	case s.Layout == compactDateLayout:
		return dayDuration
	}
	return s.Unit
}

// detectBooleanFormat returns the format of a column that contains sample, and whether sample is a known boolean literal.
func detectBooleanFormat(sample value.Value) (columnFormat, bool) {
	text := sample.String()
	for _, pair := range [][2]string{{"Y", "N"}, {"y", "n"}, {"T", "F"}, {"t", "f"}, {"true", "false"},
		{"TRUE", "FALSE"}, {"True", "False"}, {"yes", "no"}, {"Yes", "No"}, {"YES", "NO"}} {
		if text == pair[0] || text == pair[1] {
			return columnFormat{TrueText: pair[0], FalseText: pair[1]}, true
		}
	}
	return columnFormat{}, text == "" || text == "0" || text == "1"
}

// parseInstant returns a stored time, before any ZoneOffset.
func (s columnFormat) parseInstant(stored value.Value) (time.Time, bool) {
	n, isNumber := parseNumber(stored)
	var t time.Time
	var err error
	switch {
	case !isNumber:
		t, err = value.ParseTime(stored.Raw())
	case math.Abs(n) > maxEpochSeconds: // in any format, since Hop changed from epoch milliseconds to text
		t = time.UnixMilli(int64(n))
	case s.Unit != 0:
		t = time.UnixMilli(int64(math.Round(n * float64(s.Unit.Milliseconds()))))
	case s.IsJulian:
		t = time.UnixMilli(int64(math.Round(n*float64(dayDuration.Milliseconds()))) - julianEpochMillis)
	default:
		t, err = time.Parse(compactDateLayout, stored.String())
	}
	return t.UTC(), err == nil
}

// decodeTime returns a stored time, or "".
func (s columnFormat) decodeTime(stored value.Value) value.Time {
	t, ok := s.parseInstant(stored)
	if s.location != nil {
		t = replaceZone(t.In(s.location), time.UTC)
	}
	// The writer's time zone can shift its minimum or maximum date outside the four-digit years.
	t = t.Add(-s.ZoneOffset)
	switch {
	case !ok:
		return ""
	case t.Year() > 9999:
		return "9999-12-31 23:59:59.999"
	case t.Year() < 1:
		return "0001-01-01"
	}
	return value.NewTime(t)
}

func (s columnFormat) encodeTime(t value.Time) value.Value {
	switch {
	case s.location != nil:
		return value.Int(replaceZone(t.ToTime(), s.location).UnixMilli() / s.Unit.Milliseconds())
	case s.Unit != 0:
		return value.Int(t.ToTime().Add(s.ZoneOffset).UnixMilli() / s.Unit.Milliseconds())
	case s.IsJulian:
		return value.Real(float64(t.ToTime().UnixMilli()+julianEpochMillis) / float64(dayDuration.Milliseconds()))
	case s.Layout == compactDateLayout:
		n, _ := parseNumber(value.Str(t.ToTime().Format(compactDateLayout)))
		return value.Real(n)
	case s.Layout != "":
		return value.Str(formatTimeLosslessly(t.ToTime(), s.Layout))
	}
	return value.Str(string(t))
}

// replaceZone returns the time in zone that has the same wall clock as t.
func replaceZone(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
}

// formatTimeLosslessly formats t with layout, and adds digits if layout would truncate it.
func formatTimeLosslessly(t time.Time, layout string) string {
	text := t.Format(layout)
	if parsed, err := time.Parse(layout, text); err == nil && parsed.Equal(t) {
		return text
	}
	date, clock := layout[:len(time.DateOnly)], cmp.Or(layout[len(time.DateOnly):], " ")
	return t.Format(date + clock[:1] + "15:04:05.999999999" + strings.TrimLeft(clock[1:], "0145:."))
}

// decodeValue returns what a source cell equal to the stored value would parse to.
func (s columnFormat) decodeValue(stored value.Value, typ value.Type) value.Value {
	switch {
	case typ == value.Boolean && s.TrueText != "" && stored.String() == s.TrueText:
		return value.Int(1)
	case stored.IsNull() || stored.Kind() == value.KindInt && (typ.IsNumber() || typ == value.Boolean):
		return stored
	case typ == value.Date || typ == value.Timestamp:
		t := s.decodeTime(stored)
		if typ == value.Date && s.Unit != 0 && t != "" && t < "9999-12-31" {
			t = value.NewTime(t.ToTime().Round(dayDuration)) // the nearest, since summer time moves midnight
		}
		if t != "" {
			return value.Str(string(t))
		}
	}
	if parser, err := value.NewParser(typ, value.Format{}); err == nil {
		if v, err := parser.Parse(value.NormalizeCell(stored.String())); err == nil {
			return v
		}
	}
	return stored
}

func (s columnFormat) encodeValue(v value.Value, typ value.Type) value.Value {
	switch {
	case s == columnFormat{} || v.IsNull():
		return v
	case typ == value.Date || typ == value.Timestamp:
		return s.encodeTime(value.Time(v.Raw()))
	case typ != value.Boolean:
		return v
	case v == value.Int(1):
		return value.Str(s.TrueText)
	case s.FalseText == "":
		return value.Value{}
	}
	return value.Str(s.FalseText)
}
