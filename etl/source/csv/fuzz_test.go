package csv

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source/layout"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

func addSeeds(f *testing.F) {
	for _, seed := range []string{
		"a,b\n1,2\n", "a;b\r\n\"x\r\ny\";\"\"\"\"\r\n\r\n3;4", "a\tb\r1\t \"2\" \r", "a,b\n26\" x,\"y\"\n,\n", "sep=§\na§b\n\"1\"§2\n",
		"Title\n\nid|e\u0301\n1|2|\n", "a,b\n1,\"x", "\xff\xfea\x00,\x00b\x00\n\x00", compressGzip("a,b\n1,2\n"),
		`"a,b",",",""` + "\n" + `",a","b"",c","d,"` + "\n" + `x"y,"z"`, `"` + strings.Repeat("abcdef,", 20) + `",` + "\n\"a,\nb\",c",
		strings.Repeat("abcdef,", 20) + "\n" + strings.Repeat(",", 20) + "x\n",
	} {
		f.Add([]byte(seed))
	}
}

// The splitter is a fast path, so it must agree with encoding/csv on every cell and line.
func FuzzSplitterAgreesWithCSV(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, delimiter := range []rune{',', '\t', '§'} {
			w := readBuffer{reader: bytes.NewReader(raw)}
			text, err := w.readRecords([]byte(string(delimiter)), len(raw))
			if err != nil {
				continue
			}
			ownSplitter, standardReader := newSplitter(text, delimiter, 1), newStandardReader(bytes.NewReader(text), delimiter)
			for {
				line, _, actual := ownSplitter.readRecord()
				expected, _ := standardReader.Read()
				if !slices.Equal(actual, expected) {
					t.Fatalf("line %d: actual %q, expected %q", line, actual, expected)
				}
				if expected == nil {
					break
				}
				if expectedLine, _ := standardReader.FieldPos(0); line != expectedLine {
					t.Fatalf("%q is on line %d, not %d", actual, expectedLine, line)
				}
			}
		}
	})
}

// Any input gives cleaned rows or a refusal, independently of the batch size.
func FuzzAnyFile(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, raw []byte) {
		table, err := tryOpenTable(t, string(raw), job.Source{}, nil)
		if err != nil {
			assertRefusal(t, err)
			return
		}
		defer table.Close()
		whole, wholeErr := scanRows(t, table)
		getCSVTable(table).batchSize = 1
		pieces, piecesErr := scanRows(t, table)
		if wholeErr != nil || piecesErr != nil {
			assertRefusal(t, wholeErr)
			assertRefusal(t, piecesErr)
			return
		}
		if fmt.Sprint(whole) != fmt.Sprint(pieces) {
			t.Fatalf("whole: %v\nin pieces: %v", whole, pieces)
		}
		for _, row := range whole {
			if row.Err == nil && len(row.Cells) != len(table.Header) {
				t.Errorf("%q does not fit %q", row.Cells, table.Header)
			}
			for _, cell := range row.Cells {
				if cell != value.NormalizeCell(cell) || !utf8.ValidString(cell) {
					t.Errorf("%+q is not clean", cell)
				}
			}
		}
	})
}

func assertRefusal(t *testing.T, err error) {
	t.Helper()
	if f, ok := errors.AsType[*fault.Error](err); !ok || f.Kind != fault.Refused || f.File == "" {
		t.Fatalf("expected a refusal that names the file, actual %v", err)
	}
}

func TestStandardCSVRoundTrips(t *testing.T) {
	pieces := []string{"a", "é", "e\u0301", "東", " ", "\u00a0", ",", ";", "\t", "|", `"`, "\n", "\r\n", "12", strings.Repeat("x", 61)}
	cell := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5), func(p []string) string { return strings.Join(p, "") })
	seeded.CheckProperty(t, func(r *rapid.T) {
		header := []string{"id", "name", "city", "bank"}[:rapid.IntRange(2, 4).Draw(r, "columns")]
		rows := rapid.SliceOfN(rapid.SliceOfN(cell, len(header), len(header)), 0, 8).Draw(r, "rows")
		var text strings.Builder
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(r, "delimiter"), rapid.Bool().Draw(r, "CRLF")
		if err := w.WriteAll(append([][]string{header}, rows...)); err != nil {
			r.Fatal(err)
		}
		expected := []string{strings.Join(header, "|")}
		for _, row := range rows {
			cleanCells(row, false)
			if !layout.AreAllEmpty(row) {
				expected = append(expected, strings.Join(row, "|"))
			}
		}
		for _, expectedColumns := range [][]string{header, nil} {
			batchSize := rapid.IntRange(1, 200).Draw(r, "chunk")
			actual, err := readTable(t, text.String(), job.Source{}, expectedColumns, batchSize)
			if f, ok := errors.AsType[*fault.Error](err); ok && f.Setting == "quote" {
				// A cell's lines had the table's width. The setting that the refusal names must accept it.
				actual, err = readTable(t, text.String(), job.Source{Quote: `"`}, expectedColumns, batchSize)
			}
			if err != nil || actual != strings.Join(expected, " / ") {
				r.Fatalf("%q gave %q, %v", text.String(), actual, err)
			}
		}
	})
}
