package json_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/sourcetest"
	"dimly/etl/value"
)

func compressText(text string) string {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, _ = writer.Write([]byte(text)) // a bytes.Buffer cannot fail
	_ = writer.Close()
	return compressed.String()
}

func TestLayoutsAndEncodings(t *testing.T) {
	const lines = "{\"id\":1,\"city\":\"São\"}\n{\"city\":null,\"id\":2}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
	for name, content := range map[string]string{
		"lines":           lines,
		"CRLF":            strings.ReplaceAll(lines, "\n", "\r\n"),
		"no last newline": strings.TrimSpace(lines),
		"BOMs":            "\ufeff" + strings.Replace(lines, "\n", "\n\ufeff", 1),
		"gzip":            compressText(lines),
		"UTF-16":          utf16,
		"array":           ` [ {"id":1,"city":"S\u00e3o"}, {"id":2} ] `,
		"pretty array":    "[\n  {\n    \"id\" : 1,\n    \"city\" : \"São\"\n  },\n  {\"id\": 2}\n]\n",
		"concatenated":    "{\n  \"id\": 1,\n  \"city\": \"São\"\n}\n{\n  \"id\": 2\n}",
		"one line":        `{"id":1,"city":"São"}{"id":2}`,
	} {
		t.Run(name, func(t *testing.T) {
			sourcetest.CheckDump(t, sourcetest.DumpContent(t, "export", content, source.Options{}), "id|city / 1:1|São / 2:2|")
		})
	}
}

func TestRecords(t *testing.T) {
	filler := strings.Repeat("{\"id\":0}\n", 1500)
	var manyNames strings.Builder
	for i := range source.MaxColumnCount + 1 {
		fmt.Fprintf(&manyNames, `"k%d":1,`, i)
	}
	for _, c := range []struct{ name, content, requestedColumns, expected string }{
		{"values", `{"a":9007199254740993,"b":1.50,"c":true,"d":[1, {"x": "\u00e9"}],"e":" \"q\"\\ ","f":-1E-7}`, "a",
			`a|b|c|d|e|f / 1:9007199254740993|1.50|true|[1,{"x":"é"}]|"q"\|-1E-7`},
		{"nested", "{\"a\":null,\"id\":1}\n\n{\"id\":2,\"a\":{\"b\":{\"c\":3}}}\n{\"a.b.c\":4}", "", "id|a.b.c / 1:1| / 3:2|3 / 4:|4"},
		{"only null", `{"id":1,"a":null,"b":null}`, "id a", "id|a / 1:1|"},
		{"spellings", "{\"store_id\":1}\n{\"StoreID\":2}\n" + filler + `{"Store Id":3}`, "store_id", "store_id|id / 1:1| / 2:2| / … / 1503:3|"},
		{"spellings in one record", "{\"ab\":1,\"a_b\":2}\n{\"a_b\":3}", "", "ab|a_b / 1:1|2 / 2:|3"},
		{"late second spelling", filler + `{"id":1,"ID":2}`, "id", "id / … / 1501:!id the record has this member twice…"},
		{"late member", filler + `{"id":1,"city":"Lima"}`, "id city", "id|city / 1:0| / … / 1501:1|Lima"},
		{"late unexpected member", filler + `{"id":1,"city":"Lima"}`, "id", "id / … / 1501:1"},
		{"missing member", filler, "id city", "id / 1:0 / …"},
		{"object for a value", "{\"a\":1,\"b\":1}\n{\"a\":{\"x\":1}}\n{\"a\":3,\"b\":{}}", "a", "a|b|a.x / 1:1|1| / 2:!a the value is an object / 3:3||"},
		{"value for an object", "{\"a\":{\"x\":1}}\n{\"a\":\"Lima\"}", "a.x", `… / 2:!a.x "a" is "\"Lima\"", not an object`},
		{"duplicate name", `{"a":1,"b":2,"\u0062":3}`, "a", `a|b / 1:!the member "b" is repeated in one object`},
		{"half a surrogate pair", `{"a":"\ud83d"}`, "a", "a / 1:!a the string has a…"},
		{"malformed lines", "{\"a\":,}\n{\"a\":2}\n[3]\n{\"a\":4} x\n{\"a\":\"S\xc3", "",
			`a / 1:!the JSON is invalid… / 2:2 / 3:!the record is "[3]"… / 4:!…found "x" / 5:!the JSON is truncated`},
		{"truncated array", `[{"a":1},{"a":2}`, "", "refused: …record 3: the JSON is truncated…"},
		{"trailing comma", `[{"a":1},]`, "", "refused: …the JSON is invalid…"},
		{"two arrays", `[{"a":1}][{"a":2}]`, "", "refused: …more text after the JSON array…"},
		{"text after objects", "{\n\"a\":1\n}\n2 rows", "", "refused: …record 2: expected a JSON object…"},
		{"invalid UTF-8", "{\"a\":1}\n{\"a\":\"S\xe3o\"}", "", "refused: …record 2: the bytes after…are not UTF-8 text…"},
		{"truncated gzip", compressText(filler)[:40], "", "refused: …gzip file is cut off…"},
		{"wrapper", "{\"result\": {\"items\": [\n{\"id\":1}\n]}, \"count\": 1}", "id", `refused: …around the array "result.items"…`},
		{"empty array", "[ ]", "id a", "id|a"},
		{"blank", "\n", "id", "refused: …the file is empty…"},
		{"long line", `{"a":"` + strings.Repeat("x", source.MaxRowBytes) + `"}`, "", "refused: …longer than 16 MiB…"},
		{"long element", `[{"a":"` + strings.Repeat("x", source.MaxRowBytes) + `"}]`, "", "refused: …record 1: the record is longer than 16 MiB…"},
		{"deep nesting", `{"id":1,` + strings.Repeat(`"a":{`, 5000) + strings.Repeat("}", 5001), "id", "id / 1:!…longer than 1024 bytes…"},
		{"many names", "{" + manyNames.String() + `"id":1}`, "", "refused: …more than 16,384 columns…"},
		{"many unused names", `{"tags":{` + manyNames.String() + `"z":1},"id":7}`, "id", "tags.k0|…|tags.k199|id / 1:1|…|1|7"},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := source.Options{ExpectedColumns: append([]string(nil), strings.Fields(c.requestedColumns)...)}
			sourcetest.CheckDump(t, sourcetest.DumpContent(t, "in.json", c.content, o), c.expected)
		})
	}
}

func TestCSVIsNotDetectedAsJSON(t *testing.T) {
	for _, header := range []string{"[id],[name]", "{id},{name}", "[1],x", `{"id"},x`} {
		sourcetest.CheckDump(t, sourcetest.DumpContent(t, "export", header+"\n1,Ann\n", source.Options{}), "…|… / 2:1|Ann")
	}
	o := source.Options{Settings: job.Source{Format: job.CSVFormat}}
	sourcetest.CheckDump(t, sourcetest.DumpContent(t, "in.json", "id,name\n1,Ann\n", o), "id|name / 2:1|Ann")
}

func TestTypesAndAllColumns(t *testing.T) {
	content := strings.Repeat("{\"a\":\"1\",\"b\":\"x\",\"c\":true,\"d\":[]}\n", 1500) + `{"a":null,"b":2.5,"e":"z"}`
	table, err := sourcetest.OpenContent(t, "in.jsonl", content, source.Options{ListsAllColumns: true})
	if err != nil {
		t.Fatal(err)
	}
	if expected := []value.Type{value.Text, value.Integer, value.Boolean, "", value.Text}; !slices.Equal(table.Types, expected) {
		t.Errorf("actual %q, expected %q", table.Types, expected)
	}
}

// FuzzAnyText checks that no input panics, which the source would report as damage.
func FuzzAnyText(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1,"]\""]},"c":1e5}` + "\n{}", `[{"a":null},{"A":{}}]`, canalUpdate, debeziumWithSchema} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		for _, o := range []source.Options{
			{}, {ExpectedColumns: []string{"a.b", "id"}},
			{Settings: job.Source{Format: job.CanalFormat}}, {Settings: job.Source{Format: job.DebeziumFormat}, ExpectedColumns: []string{"id"}},
		} {
			if dump := sourcetest.DumpContent(t, "in.json", content, o); strings.Contains(dump, "runtime error") {
				t.Fatal(dump)
			}
		}
	})
}
