package value

import (
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

func newTestParser(t testing.TB, typ Type, s Format) Parser {
	t.Helper()
	p, err := NewParser(typ, s)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// assertParsed checks cell's value or, if expected starts with !, a substring of its error.
func assertParsed(t *testing.T, p Parser, cell, expected string) {
	t.Helper()
	v, err := p.Parse(cell)
	if expectedMessage, expectsError := strings.CutPrefix(expected, "!"); expectsError {
		if err == nil || !strings.Contains(err.Error(), expectedMessage) {
			t.Errorf("%q gave %v, %v; expected an error with %q", cell, v, err, expectedMessage)
		}
	} else if err != nil || v.String() != expected {
		t.Errorf("%q gave %v, %v; expected %s", cell, v, err, expected)
	}
}

func TestNumbers(t *testing.T) {
	for _, c := range []struct {
		typ            Type
		decimalMark    string
		expectedByCell map[string]string
	}{
		{Integer, "", map[string]string{
			"": "", "007": "7", "+2": "2", "-0": "0", "−5": "-5", "2.0": "2", "2e0": "2", "1.5E+3": "1500",
			"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
			"9223372036854775808": "!more digits", "1e30": "!more digits", "2.5": "!not an integer", "1,234": `!decimal: "."`,
			"0x10": "!not an integer", "1_000": "!not an integer", "-": "!not an integer", "١٢": "!not an integer",
		}},
		{Decimal, "", map[string]string{
			".5": "0.5", "5.": "5", "0.10": "0.1", "-1e-3": "-0.001", "1e30": "1e+30", "0e999": "0",
			"0.30000000000000004": "0.30000000000000004", "9007199254740993": "9007199254740993",
			"0.12345678901234567890": "!more digits", "9007199254740993.5": "!more digits", "1e999": "!more digits", "1e-999": "!more digits",
			"NaN": "!not a number", "Inf": "!not a number", ".": "!not a number", "1e": "!not a number", "$5": "!replace step", "5 %": "!replace step",
			"(12.5)": "-12.5", "12.5-": "-12.5", "－１２．５": "-12.5", "(-5)": "!not a number", "-5-": "!not a number", "()": "!not a number", "5²": "!not a number",
		}},
		{Decimal, ".", map[string]string{
			"1,234.5": "1234.5", "1 234 567": "1234567", "1'234.50": "1234.5", "12,34,567": "1234567", "1.234": "1.234",
			"1,23": "!format", "1,2345": "!format", "0,123": "!format", "1,234 567": "!not a number", "1,234,56": "!not a number",
		}},
		{Decimal, ",", map[string]string{
			"1.234,5": "1234.5", "(1.234,5)": "-1234.5", "-1\u202f234,5": "-1234.5", "1.234": "1234", "1,234": "1.234", "1,5E+03": "1500", "12.5": `!decimal: ","`,
		}},
	} {
		for cell, expected := range c.expectedByCell {
			assertParsed(t, newTestParser(t, c.typ, Format{DecimalMark: c.decimalMark}), cell, expected)
		}
	}
}

func TestClassifyNumber(t *testing.T) {
	for cell, expected := range map[string]NumberClass{
		"x": NotANumber, "": NotANumber, "1.2.3": NotANumber, "12": EitherMark, "1 234": EitherMark,
		"12.5": PointMark, "0.123": PointMark, "1234.567": PointMark, "1,234,567": PointMark, "12,5": CommaMark,
		"1.234,5": GroupedCommaMark, "1.234.567": GroupedCommaMark, "1.234": AmbiguousDot, "-12,345": AmbiguousComma,
	} {
		if actual := ClassifyNumber(cell); actual != expected {
			t.Errorf("MarkOf(%q) = %d, expected %d", cell, actual, expected)
		}
	}
}

func TestStoredNumbersRoundTrip(t *testing.T) {
	p := newTestParser(t, Decimal, Format{})
	seeded.CheckProperty(t, func(r *rapid.T) {
		for _, expected := range []Value{Int(rapid.Int64().Draw(r, "int")), Real(rapid.Float64().Draw(r, "float"))} {
			if actual, err := p.Parse(expected.String()); actual != expected || err != nil {
				r.Fatalf("%v came back as %v, %v", expected, actual, err)
			}
		}
	})
}

// An accepted number is stored exactly, as verified with math/big.
func FuzzNumbersAreNeverRounded(f *testing.F) {
	for _, seed := range []string{"0", "-12.50", "1e22", "1.234,5", "1,234.5", "123456789012345.6", "9223372036854775807.0", "−4 000,25", "5e-324"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for _, mark := range []string{"", ".", ","} {
			v, err := newTestParser(t, Decimal, Format{DecimalMark: mark}).Parse(cell)
			if err != nil || cell == "" {
				continue
			}
			if ClassifyNumber(cell) == NotANumber || v.Kind() == KindReal && math.IsInf(v.Real(), 0) {
				t.Fatalf("%q gave %v", cell, v)
			}
			if whole, err := newTestParser(t, Integer, Format{DecimalMark: mark}).Parse(cell); (err == nil) != (v.Kind() == KindInt) || err == nil && whole != v {
				t.Fatalf("%q is %v as a decimal, but %v, %v as an integer", cell, v, whole, err)
			}
			digits, exponent, _ := strings.Cut(stripGrouping(normalizeNumber(cell), mark), "e")
			if exponentValue, _ := strconv.Atoi(exponent); exponent == "" || exponentValue > 999 || exponentValue < -999 {
				exponent = "0" // only zero is accepted with such an exponent
			}
			written, ok := new(big.Rat).SetString(digits + "e" + exponent)
			stored, _ := new(big.Rat).SetString(v.String())
			if !ok || written.Cmp(stored) != 0 {
				t.Fatalf("%q with the mark %q is stored as %v", cell, mark, v)
			}
		}
	})
}

// stripGrouping drops the thousands marks from a number, and gives it a decimal point.
func stripGrouping(cell, mark string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case string(r) == mark || mark == "" && r == '.':
			return '.'
		case r == '−':
			return '-'
		case strings.ContainsRune("0123456789+-e", r):
			return r
		}
		return -1
	}, strings.ToLower(cell))
}
