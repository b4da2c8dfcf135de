package value

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"pgregory.net/rapid"

	"dimly/sample/seeded"
)

func TestEqualityIsByTypedValue(t *testing.T) {
	if Real(2) != Int(2) || Str("2") == Int(2) || Str("") == (Value{}) || Str("a") == Blob("a") || Real(1<<63).Kind() != KindReal {
		t.Error("values compare wrongly")
	}
}

// The journal stores this encoding, so a change requires a new format number.
func TestEncodingIsStable(t *testing.T) {
	actual := AppendAll(nil, []Value{{}, Int(-2), Real(0.5), Str("é"), Blob("\x00")})
	if expected := "\x00\x01\x03\x02\x00\x00\x00\x00\x00\x00\xe0\x3f\x03\x02é\x04\x01\x00"; string(actual) != expected {
		t.Errorf("actual %q", actual)
	}
}

func TestEncodingRoundTrips(t *testing.T) {
	anyValue := rapid.OneOf(rapid.Just(Value{}), rapid.Map(rapid.Int64(), Int), rapid.Map(rapid.Float64(), Real),
		rapid.Map(rapid.String(), Str), rapid.Map(rapid.String(), Blob))
	seeded.CheckProperty(t, func(r *rapid.T) {
		expected := rapid.SliceOfN(anyValue, 1, 6).Draw(r, "values")
		encoded := string(AppendAll(nil, expected))
		if actual, err := DecodeAll(nil, encoded); err != nil || !slices.Equal(actual, expected) {
			r.Fatalf("actual %v, %v", actual, err)
		}
		if _, err := DecodeAll(nil, encoded[:len(encoded)-1]); err == nil && !expected[len(expected)-1].IsNull() {
			r.Fatal("a cut-off encoding was read")
		}
	})
}

func TestBooleans(t *testing.T) {
	for cell, expected := range map[string]string{"TRUE": "1", "False": "0", "y": "1", "No": "0", "1": "1", "off": "0", "": "", "2": "!not a boolean"} {
		assertParsed(t, newTestParser(t, Boolean, Format{}), cell, expected)
	}
}

func TestNormalizeCell(t *testing.T) {
	for cell, expected := range map[string]string{
		" a  b\t": "a  b", "\u00a0\ufeffa\u3000\u200b": "a", "e\u0301": "é", "a\r\nb\rc\n": "a\nb\nc", "\u212b": "Å", "NA": "NA", "ﬁ": "ﬁ", " ": "",
	} {
		if actual := NormalizeCell(cell); actual != expected {
			t.Errorf("Clean(%+q) = %+q", cell, actual)
		}
	}
}

func TestTextFastPathsHaveNoFalsePositives(t *testing.T) {
	runes := rapid.RuneFrom([]rune("aaaaaaaae é\u00a0\u0301\u0323\u0316Ж東\u1100\u1161가\u212b\u0958\ufeff"))
	seeded.CheckProperty(t, func(r *rapid.T) {
		text := rapid.StringOfN(runes, 0, 25, -1).Draw(r, "text")
		expected := norm.NFC.String(strings.TrimFunc(text, isPadding))
		if NormalizeCell(text) != expected || IsComposed([]byte(text)) && Trim(text) != expected {
			r.Fatalf("%+q is not cleaned to %+q", text, expected)
		}
	})
	if !IsComposed([]byte("São Paulo, Новосибирск, 東京, 서울")) {
		t.Error("ordinary text takes the slow way")
	}
}

func TestSanitizeForTerminal(t *testing.T) {
	if actual := SanitizeForTerminal("a\x1b[2J\n\t\x7f\u009b\u202eé"); actual != "a␛[2J↵⇥␡\ufffd\ufffdé" {
		t.Errorf("actual %q", actual)
	}
	seeded.CheckProperty(t, func(r *rapid.T) {
		if actual := SanitizeForTerminal(string(rapid.SliceOf(rapid.Byte()).Draw(r, "bytes"))); strings.ContainsFunc(actual, unicode.IsControl) {
			r.Fatalf("%q contains a control character", actual)
		}
	})
}

func TestNFCStableBytesMatchUnicodeTables(t *testing.T) {
	for r := range rune(0x10000) {
		if text := string(r); isNFCStable(text[0]) && (!norm.NFC.IsNormalString(text) || !norm.NFC.PropertiesString(text).BoundaryBefore()) {
			t.Errorf("%U is taken for stable", r)
		}
	}
}
