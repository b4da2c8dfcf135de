package value

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

func TestDates(t *testing.T) {
	for _, c := range []struct {
		typ            Type
		format         string
		expectedByCell map[string]string
	}{
		{Date, "", map[string]string{
			"2024-02-29": "2024-02-29", "2024-1-5": "2024-01-05", "0001-01-01": "0001-01-01", "9999-12-31": "9999-12-31",
			"2024-01-31 00:00:00": "2024-01-31", "2024-01-31T00:00:00.000+09:00": "2024-01-31", "2024-01-31 12:00 AM": "2024-01-31",
			"2023-02-29": "!not a date", "2024-13-01": "!not a date", "2024-00-10": "!not a date", "0000-01-01": "!not a date",
			"2024-01-31 08:00:00": "!time of day", "31/01/2024": "!date_format", "45322": "!serial number", "31/01/24": "!two-digit year",
		}},
		{Timestamp, "", map[string]string{
			"2024-01-31T13:45:10Z": "2024-01-31 13:45:10", "2024-01-31 13:45:10Z": "2024-01-31 13:45:10", "2024-01-31T00:00:00Z": "2024-01-31",
			"2024-01-31 13:45": "2024-01-31 13:45:00", "2024-01-31 13:45:10,250": "2024-01-31 13:45:10.25", "2024-01-31 1:45 pm": "2024-01-31 13:45:00",
			"2024-01-31T23:30:00-02:00": "2024-02-01 01:30:00", "2024-01-31 05:30:00 +0530": "2024-01-31", "2024-01-31 01:00:00+01": "2024-01-31",
			"2024-01-31 10:00:00 UTC": "2024-01-31 10:00:00", "2024-01-31 10:00:00 CST": "!not a date", "2024-01-31 24:00:00": "!not a date",
			"2024-01-31 10:60:00": "!not a date", "2024-01-31 13:00 PM": "!not a date", "2024-01-31 10:00:00.1234567891": "!not a date",
			"9999-12-31T23:00:00-05:00": "!not a date", "2024-01-31Z": "!not a date",
		}},
		{Timestamp, "DD/MM/YYYY", map[string]string{
			"03/04/2024": "2024-04-03", "3/4/2024 9:05": "2024-04-03 09:05:00", "2024-03-04": "2024-03-04", "04/13/2024": "!DD/MM/YYYY", "03.04.2024": "!format",
		}},
		{Date, "%m/%d/%Y", map[string]string{"03/04/2024": "2024-03-04"}},
		{Date, "d.M.20yy", map[string]string{"3.4.24": "2024-04-03", "3. 4. 1999": "1999-04-03"}},
		{Date, "DD MMM YYYY", map[string]string{"31 Jan 2024": "2024-01-31", "1st September 2024": "2024-09-01", "05-SEPT-2024": "2024-09-05", "1 Ju 2024": "!not a date"}},
		{Date, "MMM D, YYYY", map[string]string{"January 31, 2024": "2024-01-31", "Jan. 2nd 2024": "2024-01-02"}},
		{Date, "YYYYMMDD", map[string]string{"20240131": "2024-01-31", "240131": "!not a date"}},
	} {
		for cell, expected := range c.expectedByCell {
			assertParsed(t, newTestParser(t, c.typ, Format{DateFormat: c.format}), cell, expected)
		}
	}
}

func TestInvalidDateFormats(t *testing.T) {
	for format, expectedMessage := range map[string]string{"DD/MM/YY": "century", "DD/MM": "not a date format", "DD/MM-YYYY": "not a date format", "MM/MM/YYYY": "not a date format"} {
		if _, err := ParseDateFormat(format); err == nil || !strings.Contains(err.Error(), expectedMessage) {
			t.Errorf("%s gave %v", format, err)
		}
	}
}

func TestParseTimeRejectsAmbiguousDates(t *testing.T) {
	for text, expected := range map[string]Time{
		" 2024-03-04 ": "2024-03-04", "31/01/2024": "2024-01-31", "01/31/2024": "2024-01-31", "04/04/2024": "2024-04-04",
		"20240304": "2024-03-04", "4 March 2024 10:00": "2024-03-04 10:00:00", "03/04/2024": "", "3/4/24": "", "soon": "",
	} {
		if actual, err := ParseTime(text); (err != nil) != (expected == "") || err == nil && NewTime(actual) != expected {
			t.Errorf("%q gave %v, %v", text, actual, err)
		}
	}
}

func newTimeGenerator() *rapid.Generator[time.Time] {
	return rapid.Custom(func(r *rapid.T) time.Time {
		t := time.Unix(rapid.Int64Range(-62135400000, 253402100000).Draw(r, "seconds"), rapid.Int64Range(0, 999999999).Draw(r, "nanos"))
		return t.UTC().Truncate(rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Second, 24 * time.Hour}).Draw(r, "unit"))
	})
}

func TestStoredTimesSortAndRoundTrip(t *testing.T) {
	seeded.CheckProperty(t, func(r *rapid.T) {
		a := newTimeGenerator().Draw(r, "a")
		b := a.Add(time.Duration(rapid.Int64Range(0, int64(24*time.Hour)).Draw(r, "later")))
		if !NewTime(a).ToTime().Equal(a) || strings.Compare(string(NewTime(a)), string(NewTime(b))) != a.Compare(b) {
			r.Fatalf("%v and %v are stored as %s and %s", a, b, NewTime(a), NewTime(b))
		}
	})
}

func TestGoTimeLayoutsAreParsed(t *testing.T) {
	seeded.CheckProperty(t, func(r *rapid.T) {
		at := newTimeGenerator().Draw(r, "time").In(time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(r, "zone")))
		for layout, format := range map[string]string{
			time.RFC3339Nano: "", time.RFC3339: "", time.DateTime: "", time.DateOnly: "", "02/01/2006 15:04": "DD/MM/YYYY",
			"1/2/2006 3:04:05 PM": "MM/DD/YYYY", "January 2, 2006": "MMM DD YYYY", "2-Jan-2006 15:04:05 -0700": "DD MMM YYYY",
		} {
			cell := at.Format(layout)
			expected, _ := time.Parse(layout, cell)
			if actual, err := newTestParser(t, Timestamp, Format{DateFormat: format}).Parse(cell); err != nil || actual != Str(string(NewTime(expected))) {
				r.Fatalf("%q gave %v, %v", cell, actual, err)
			}
		}
	})
}

func FuzzDates(f *testing.F) {
	for _, seed := range []string{"2024-02-29", "2024-01-31T13:45:10Z", "3/4/2024 1:05:07.5 PM +01:00", "Jan 2nd, 2024", "20240131", "31.1.24"} {
		f.Add(seed, "DD.MM.20YY")
	}
	f.Fuzz(func(t *testing.T, cell, format string) {
		if short, ok := parseISOTime(cell); ok {
			w, _ := scanDate(cell)
			if long, ok := w.toTime(isoFormat); !ok || !long.Equal(short) {
				t.Fatalf("the short cut reads %q as %v, not %v", cell, short, long)
			}
		}
		if f, err := ParseDateFormat(format); err != nil {
			format = ""
		} else if reparsed, err := ParseDateFormat(f.String()); reparsed != f {
			t.Fatalf("%q is written %q, which gives %v", format, f, err)
		}
		match := MatchDate(cell)
		for i, format := range []string{match.Format.String(), format} {
			p := newTestParser(t, Timestamp, Format{DateFormat: format})
			at, err := p.ParseTime(cell)
			if i == 0 && match.IsDate != (err == nil) {
				t.Fatalf("%q fits as %+v, but gives %v", cell, match, err)
			}
			if v, _ := p.Parse(cell); err == nil && !Time(v.Raw()).ToTime().Equal(at) || err == nil && Time(v.Raw()) != NewTime(at) {
				t.Fatalf("%q is %v, but is stored as %v", cell, at, v)
			}
		}
	})
}
