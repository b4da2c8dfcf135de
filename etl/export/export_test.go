package export_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"dimly/etl/export"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

func writeRows(t rapid.TB, format export.Format, header []string, rows ...[]value.Value) (string, *export.Writer) {
	t.Helper()
	var out strings.Builder
	w := export.NewWriter(&out, format, header)
	for _, row := range rows {
		if err := w.WriteRow(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String(), w
}

func TestWriterEncodesEveryValueKind(t *testing.T) {
	header := []string{"n", "i", "r", "t", "b", "inf"}
	row := []value.Value{{}, value.Int(-7), value.Real(-1.5), value.Str(`a,"é"`), value.Blob("\x01"), value.Real(math.Inf(1))}
	for format, expected := range map[export.Format]string{
		export.CSV:  "n,i,r,t,b,inf\n,-7,-1.5,\"a,\"\"é\"\"\",x'01',+Inf\n",
		export.JSON: "[\n" + `{"n":null,"i":-7,"r":-1.5,"t":"a,\"é\"","b":"x'01'","inf":"+Inf"}` + "\n]\n",
	} {
		if actual, _ := writeRows(t, format, header, row); actual != expected {
			t.Errorf("actual %q, expected %q", actual, expected)
		}
	}
}

func TestEmptyResults(t *testing.T) {
	if actual, _ := writeRows(t, export.JSON, []string{"a"}); actual != "[]\n" {
		t.Errorf("no rows: actual %q", actual)
	}
	if actual, _ := writeRows(t, export.CSV, []string{"a"}, []value.Value{{}}); actual != "a\n\"\"\n" {
		t.Errorf("a lone NULL: actual %q", actual)
	}
}

func TestFormulaEscaping(t *testing.T) {
	formulas := []string{"=1+1", "@SUM(A1)", "+A1", "-A1", "-2+3", "-1+cmd|' /C calc'!A0", "+1 (2)+SUM(A1)", "\t=1", " =1", "\r@a", "＝1", "-$A$1", "-E5", "-1\n=2"}
	literals := []string{"-5", "-5.25", "-1.234,5", "-1e-5", "+7", "-12%", "-$4.50", "-4,50 €", "+1 (503) 555-0101", "+44 20 7946 0958 ext. 12", "+49 30/901820", "-", "--",
		"a=b", "é", "(1)"}
	for _, text := range slices.Concat(formulas, literals) {
		expected, count := text, 0
		if slices.Contains(formulas, text) {
			expected, count = "'"+text, 2
		}
		row := []value.Value{value.Str(text)}
		actual, w := writeRows(t, export.CSV, []string{text}, row)
		records, err := csv.NewReader(strings.NewReader(actual)).ReadAll()
		if err != nil || records[0][0] != expected || records[1][0] != expected || strings.Contains(w.FormatEscapeNote(), "2 cells") != (count == 2) ||
			(w.FormatEscapeNote() == "") != (count == 0) {
			t.Errorf("%q: actual %q, %q, %v", text, actual, w.FormatEscapeNote(), err)
		}
		if exact, _ := writeRows(t, export.ExactCSV, []string{"a"}, row); strings.Contains(exact, "'"+text) {
			t.Errorf("%q: exact CSV is %q", text, exact)
		}
	}
}

func TestTextRoundTrips(t *testing.T) {
	cell := rapid.OneOf(rapid.String(), rapid.StringOf(rapid.RuneFrom([]rune("a,\"\n\r\t =\\\x1b\u009b\u202e\U000e0041"))))
	seeded.CheckProperty(t, func(t *rapid.T) {
		a, b := cell.Draw(t, "a"), cell.Draw(t, "b")
		header, row := []string{"a", "b"}, []value.Value{value.Str(a), value.Str(b)}

		text, _ := writeRows(t, export.JSON, header, row, row)
		var objects []map[string]string
		if err := json.Unmarshal([]byte(text), &objects); err != nil || objects[1]["a"] != a || objects[1]["b"] != b {
			t.Fatalf("JSON %q: %v", text, err)
		}
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("JSON %q is not inert", text)
		}

		text, _ = writeRows(t, export.ExactCSV, header, row)
		records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
		asRead := strings.NewReplacer("\r\n", "\n") // encoding/csv does this even inside quotes
		if err != nil || !slices.Equal(records[1], []string{asRead.Replace(a), asRead.Replace(b)}) {
			t.Fatalf("CSV %q read as %q: %v", text, records, err)
		}
	})
}

func TestJSONKeysAreUnique(t *testing.T) {
	actual, _ := writeRows(t, export.JSON, []string{"a", "a", "a_2", "a"}, export.AppendTexts(nil, []string{"1", "2", "3", ""}))
	if expected := `{"a":"1","a_3":"2","a_2":"3","a_4":null}`; !strings.Contains(actual, expected) {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
}

func TestJSONIsSanitizedForTerminal(t *testing.T) {
	if actual, expected := string(export.SanitizeJSON([]byte("{\"é\":\"\u009b\u202e\\n\"}"))), `{"é":"\u009b\u202e\n"}`; actual != expected {
		t.Errorf("actual %s, expected %s", actual, expected)
	}
}

type fullDiskWriter struct{}

func (fullDiskWriter) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestWriterStreamsAndReturnsWriteError(t *testing.T) {
	w := export.NewWriter(fullDiskWriter{}, export.CSV, []string{"a"})
	var err error
	for i := 0; i < 100_000 && err == nil; i++ {
		err = w.WriteRow([]value.Value{value.Int(int64(i))})
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("actual %v after %d rows", err, w.RowCount())
	}
}

func BenchmarkWriteRow(b *testing.B) {
	row := append(export.AppendTexts(nil, []string{"5001234", "S0001234", "2024-12-16", "-4108.12", "Alder Cycles"}), value.Int(1234567))
	for name, format := range map[string]export.Format{"csv": export.CSV, "json": export.JSON} {
		b.Run(name, func(b *testing.B) {
			w := export.NewWriter(io.Discard, format, []string{"order", "store", "day", "amount", "name", "sk"})
			b.ReportAllocs()
			for b.Loop() {
				if err := w.WriteRow(row); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestDetectFormat(t *testing.T) {
	if export.DetectFormat("a.JSON") != export.JSON || export.DetectFormat("a.txt") != export.CSV {
		t.Error("expected JSON for .json, else CSV")
	}
}
