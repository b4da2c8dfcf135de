package csv

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
)

func writeTempFile(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func getCSVTable(table *source.Table) *Table { return table.Source.(*Table) }

func tryOpenTable(t testing.TB, content string, settings job.Source, expectedColumns []string) (*source.Table, error) {
	t.Helper()
	file, err := source.OpenFile(writeTempFile(t, content))
	if err != nil {
		t.Fatal(err)
	}
	table, err := Open(file, settings, expectedColumns)
	if err != nil {
		file.Close()
		return nil, err
	}
	return source.NewTable(table, settings), nil
}

func openTable(t testing.TB, content string) *source.Table {
	t.Helper()
	table, err := tryOpenTable(t, content, job.Source{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { table.Close() })
	return table
}

func collectRows(b *source.Batch) ([]source.Row, error) {
	var rows []source.Row
	for row := range b.Rows() {
		row.Cells = slices.Clone(row.Cells)
		rows = append(rows, row)
	}
	return rows, nil
}

func scanRows(t testing.TB, table *source.Table) (rows []source.Row, err error) {
	_, err = source.Scan(t.Context(), table, func() func(*source.Batch) ([]source.Row, error) { return collectRows }, func(batch []source.Row) error {
		rows = append(rows, batch...)
		return nil
	})
	return rows, err
}

// readTable returns a file's table as "a|b / 1|2", with ! and the message for a bad row.
func readTable(t *testing.T, content string, settings job.Source, expectedColumns []string, batchSize int) (string, error) {
	t.Helper()
	table, err := tryOpenTable(t, content, settings, expectedColumns)
	if err != nil {
		return "", err
	}
	defer table.Close()
	getCSVTable(table).batchSize = batchSize
	rows, err := scanRows(t, table)
	lines := []string{strings.Join(table.Header, "|")}
	for _, row := range rows {
		if row.Err != nil {
			lines = append(lines, fmt.Sprintf("!%d %s", row.Err.Line, row.Err.Message))
		} else {
			lines = append(lines, strings.Join(row.Cells, "|"))
		}
	}
	return strings.Join(lines, " / "), err
}

func compressGzip(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	w.Close()
	return b.String()
}

func encodeUTF16(order unicode.Endianness, bom unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, bom).NewEncoder().String(text)
	return encoded
}

func TestFileVariantsGiveSameTable(t *testing.T) {
	const clean = "id,name,city\n1,\"Hut, Inc.\",Belém\n2,,Oslo\n"
	const expected = "id|name|city / 1|Hut, Inc.|Belém / 2||Oslo"
	for name, content := range map[string]string{
		"clean":                    clean,
		"semicolons":               "id;name;city\n1;Hut, Inc.;Belém\n2;;Oslo\n",
		"tabs":                     "id\tname\tcity\n1\t \"Hut, Inc.\"\tBelém\n2\t\tOslo\n",
		"pipes":                    "id|name|city\n1|Hut, Inc.|Belém\n2||Oslo",
		"sep line":                 "sep=§\r\nid§name§city\n1§\"Hut, Inc.\"§Belém\n2§§Oslo\n",
		"quoted sep line":          "\ufeff\"sep=,\"\n" + clean,
		"mark":                     "\ufeff" + clean,
		"two marks and a quote":    "\ufeff\ufeff\"id\",\ufeffname,ci\ufeffty" + clean[12:],
		"UTF-16LE":                 encodeUTF16(unicode.LittleEndian, unicode.UseBOM, clean),
		"UTF-16BE":                 encodeUTF16(unicode.BigEndian, unicode.UseBOM, clean),
		"gzip":                     compressGzip(clean),
		"gzip of UTF-16":           compressGzip(encodeUTF16(unicode.LittleEndian, unicode.UseBOM, clean)),
		"CRLF":                     strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                       strings.ReplaceAll(clean, "\n", "\r"),
		"CRCRLF":                   strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"blank lines":              "\n \n" + strings.ReplaceAll(clean, "\n", "\n\n,,\n  \n\"\",\n,,,,,\n"),
		"empty last column":        strings.ReplaceAll(clean, "\n", ",\n"),
		"delimiter ends rows":      "id,name,city\n1,\"Hut, Inc.\",Belém,\n2,,Oslo,\n",
		"delimiter ends header":    "id,name,city," + clean[12:],
		"spaces":                   "id , name, \"city\" \n 1, \"Hut, Inc.\" , Belém\u00a0\n2, ,Oslo\n",
		"decomposed":               strings.ReplaceAll(clean, "é", "e\u0301"),
		"title":                    "Store list\n" + clean,
		"padded title":             "Store list,,\n,,\n" + clean,
		"title with commas":        "Stores, by region, in full\n\n" + clean,
		"title with a comma":       "Stores, by region\n" + clean,
		"title with quotes":        "\"Best\" stores\n" + clean,
		"title with an open quote": "\"Best stores\n" + clean,
		"title over semicolons":    "Stores, 2024\nid;name;city\n1;Hut, Inc.;Belém\n2;;Oslo\n",
		"export details":           "Report,Stores\nExported,2024-01-31\nBy,Ana\nRows,2\n\n" + clean,
		"underlined header":        "id,name,city\n--,----,----" + clean[12:],
		"Ctrl-Z at the end":        clean + "\x1a",
		"group names":              "Store,,Place\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			for _, expectedColumns := range [][]string{nil, {"ID", "city"}, {"id"}, {"city", "bank"}, {"bank"}} {
				for _, batchSize := range []int{1, 7, 1 << 18} {
					if actual, err := readTable(t, content, job.Source{}, expectedColumns, batchSize); actual != expected || err != nil {
						t.Errorf("wanted %q, chunks of %d: actual %q, %v", expectedColumns, batchSize, actual, err)
					}
				}
			}
		})
	}
}

func TestRowParsing(t *testing.T) {
	for _, c := range []struct {
		name, content string
		settings      job.Source
		expected      string
	}{
		{name: "inch marks", content: "id,size\n1,26\" Wheels\n2,26\"\n3,a \"b\" c\n", expected: `id|size / 1|26" Wheels / 2|26" / 3|a "b" c`},
		{name: "line breaks in a cell", content: "a,b\r\n\"x\r\ny\rz\",\"\"\"q\"\"\"\r\n3\r\n", expected: "a|b / x\ny\nz|\"q\" / !5 the row has 1 cell, but the header has 2"},
		{name: "empty quoted cells", content: "x,y,z\r\n7,\"\",\"\"\r\n8,9,0", expected: "x|y|z / 7|| / 8|9|0"},
		{name: "JSON in a cell", content: "id,shape\n1,\"{\"\"at\"\": [3.5, 4]}\"\n", expected: `id|shape / 1|{"at": [3.5, 4]}`},
		{name: "quotes around line breaks", content: "x,y\n1,\"so \n\"\"so\"\" \n\nso \"\n2,ʃ\n", expected: "x|y / 1|so \n\"so\" \n\nso / 2|ʃ"},
		{name: "code fence", content: "```csv\nx,y\n1,2\n3,4\n```\n", expected: "x|y / 1|2 / 3|4 / !5 the row is a Markdown code fence, not data"},
		{name: "value under no name", content: "id,name,\n1,Hut,\n2,Smith,John\n", expected: "id|name / 1|Hut / !3 the row has 3 cells, but the header has 2"},
		{name: "unnamed last column", content: "id,name,\n1,Hut,x\n2,Den,y\n3,Barn,\n", expected: "id|name| / 1|Hut|x / 2|Den|y / 3|Barn|"},
		{name: "header only", content: "a;b", expected: "a|b"},
		{name: "line break in the header", content: "\"a\nb\",c\n1,2\n", expected: "a\nb|c / 1|2"},
		{name: "one column", content: "name\nA;B\nC|D\n\"E, F\"\nG\n", expected: "name / A;B / C|D / E, F / G"},
		{name: "one column with commas", content: "name\nSmith, Jo\n", expected: "name / !2 the row has 2 cells, but the header has 1"},
		{name: "one column of decimal commas", content: "price\n1,5\n", expected: "price / !2 the row has 2 cells, but the header has 1"},
		{name: "decimal commas", content: "id;price\n1;12,5\n2;3,5\n", expected: "id|price / 1|12,5 / 2|3,5"},
		{name: "commas in every cell", content: "Name, first;City\nA, b;X\n", expected: "Name, first|City / A, b|X"},
		{name: "unnamed index", content: ",a\nx,y\nz,w\n", expected: "|a / x|y / z|w"},
		{name: "years as names", content: "Sales\n\nid,2023,2024\n1,5,6\n", expected: "id|2023|2024 / 1|5|6"},
		{name: "blank line under the header", content: "code,city\n\nA,x\nB,y\n", expected: "code|city / A|x / B|y"},
		{name: "every row ragged", content: "id,name,city\nA,Hut, Inc.,Lima\nB,Den, Ltd.,Oslo\n", expected: "id|name|city / !2 the row has 4 cells, but the header has 3 / !3 the row has 4 cells, but the header has 3"},
		{name: "comma pushes an empty cell off", content: "id,name,city\n1,a,b\n2,Hut, Inc.,\n", expected: "id|name|city / 1|a|b / !3 the row has 4 cells, but the header has 3"},
		{name: "Python's name for an encoding", content: "a\n\x8e\n", settings: job.Source{Encoding: "mac_roman"}, expected: "a / é"},
		{name: "short rows", content: "a,b,c\n1\n2,x\n", settings: job.Source{AllowsShortRows: true}, expected: "a|b|c / 1|| / 2|x|"},
		{name: "joined files", content: "a,b\n1,2\n\ufeffa,b\n3,4\n", expected: "a|b / 1|2 / !3 the row repeats the header / 3|4"},
		{name: "joined files, quoted", content: "\ufeff\"a\",\"b\"\n1,2\n\ufeff\"a\",\"b\"\n", expected: "a|b / 1|2 / !3 the row repeats the header"},
		{name: "unseen marks before a quote", content: "a,b\n\ufeff\"1\",\u00a0\"x, y\"\n2,é\u00a0\"z\"\n", expected: "a|b / 1|x, y / 2|é\u00a0\"z\""},
		{name: "joined files, recased", content: "a,b\n1,2\nA,B\n", expected: "a|b / 1|2 / !3 the row repeats the header"},
		{name: "dashes for missing values", content: "a,b\n-,-\n---,1\n", expected: "a|b / -|- / ---|1"},
		{name: "UTF-8 by chance", content: "a,b\n1,\xc5\xae\n", settings: job.Source{Encoding: "gbk"}, expected: "a|b / 1|女"},
		{name: "UTF-8 by chance, at first", content: "a,b\n\xc9\xbb,\xe9\n", settings: job.Source{Encoding: "cp1252"}, expected: "a|b / É»|é"},
		{name: "header_row", content: "x,y\na,b\n1,2\n", settings: job.Source{HeaderRow: 2}, expected: "a|b / 1|2"},
		{name: "delimiter", content: "a,b:c\n1,2:3\n", settings: job.Source{Delimiter: ":"}, expected: "a,b|c / 1,2|3"},
		{name: "encoding", content: "a,b\nS\xe3o,\x80\n", settings: job.Source{Encoding: "windows-1252"}, expected: "a|b / São|€"},
		{name: "a mark overrides the encoding", content: "\ufeffa,b\nSão,€\n", settings: job.Source{Encoding: "cp1252"}, expected: "a|b / São|€"},
		{name: "replacement character", content: "a,b\n\ufffd,1\n", expected: "a|b / \ufffd|1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, batchSize := range []int{1, 1 << 18} {
				if actual, err := readTable(t, c.content, c.settings, nil, batchSize); actual != c.expected || err != nil {
					t.Errorf("actual %q, %v\nexpected %q", actual, err, c.expected)
				}
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	rows := "a,b\n" + strings.Repeat("1,2\n", 100_000)
	for _, c := range []struct {
		name, content                    string
		settings                         job.Source
		expectedLine                     int
		expectedMessage, expectedSetting string
	}{
		{name: "empty", expectedMessage: "empty"},
		{name: "only blank lines", content: "\ufeff\n , \n", expectedMessage: "empty"},
		{name: "workbook", content: "PK\x03\x04....", expectedMessage: "workbook"},
		{name: "old workbook", content: "\xd0\xcf\x11\xe0\xa1\xb1", expectedMessage: "workbook"},
		{name: "cut off in a quote", content: "a,b\n1,2\n3,\"De", expectedLine: 3, expectedMessage: "never closed", expectedSetting: "quote"},
		{name: "quote closed by a later cell", content: "a,b\n1,\"x\n2,\"y\"\n", expectedLine: 2, expectedMessage: "not closed", expectedSetting: "quote"},
		{name: "text after a quote", content: rows + "1,\"x\" y\n", expectedLine: 100_002, expectedMessage: "not closed", expectedSetting: "quote"},
		{name: "open quote in the header", content: "a,\"b\n1,2\n", expectedLine: 1, expectedMessage: "never closed", expectedSetting: "quote"},
		{name: "bad bytes", content: rows + "1,S\xe3o\n", expectedLine: 100_002, expectedMessage: `"1,S"`, expectedSetting: "encoding"},
		{name: "bad bytes in the header", content: "a,\xe9\n", expectedLine: 1, expectedMessage: "UTF-8", expectedSetting: "encoding"},
		{name: "bad bytes for the setting", content: "a,b\n1,\x82\n", settings: job.Source{Encoding: "shift_jis"}, expectedLine: 2, expectedMessage: "shift_jis", expectedSetting: "encoding"},
		{name: "UTF-8 as windows-1252", content: "a,b\n1,São\n", settings: job.Source{Encoding: "cp1252"}, expectedLine: 2, expectedMessage: `"ã" would be read as "Ã£"`, expectedSetting: "encoding"},
		{name: "UTF-8 far down", content: compressGzip(rows + strings.Repeat("1,éé\n", 50_000)), settings: job.Source{Encoding: "latin1"}, expectedLine: 100_002, expectedMessage: "is UTF-8", expectedSetting: "encoding"},
		{name: "UTF-8 as GBK", content: "a,b\n1,北京东城\n", settings: job.Source{Encoding: "gbk"}, expectedLine: 2, expectedMessage: "is UTF-8", expectedSetting: "encoding"},
		{name: "UTF-32", content: "\xff\xfe\x00\x00i\x00\x00\x00", expectedMessage: "UTF-32"},
		{name: "zipped twice", content: compressGzip(compressGzip("id\n")), expectedMessage: "gzip inside gzip"},
		{name: "not ASCII", content: "id\n\xe9\n", settings: job.Source{Encoding: "ascii"}, expectedLine: 2, expectedMessage: "are not UTF-8", expectedSetting: "encoding"},
		{name: "web page", content: "\n<!DOCTYPE html>\n<p>Sign in", expectedMessage: "web page"},
		{name: "Zstandard", content: "\x28\xb5\x2f\xfd\x04", expectedMessage: "Unpack"},
		{name: "half a UTF-16 pair", content: encodeUTF16(unicode.LittleEndian, unicode.UseBOM, "a,b\n1,") + "\x00\xd8x\x00", expectedLine: 2, expectedMessage: "UTF-16", expectedSetting: "encoding"},
		{name: "UTF-16 without a mark", content: encodeUTF16(unicode.LittleEndian, unicode.IgnoreBOM, "a,b\n1,2\n"), expectedLine: 1, expectedMessage: "utf-16le", expectedSetting: "encoding"},
		{name: "gzip cut off", content: compressGzip(rows)[:300], expectedMessage: "cut off"},
		{name: "gzip without its end", content: strings.TrimSuffix(compressGzip("a,b\n1,2\n"), "\x00"), expectedMessage: "cut off"},
		{name: "header_row past the end", content: "a,b\n", settings: job.Source{HeaderRow: 5}, expectedMessage: "header_row", expectedSetting: "header_row"},
		{name: "long cell", content: "a,b\n1," + strings.Repeat("x", source.MaxCellBytes+1) + "\n", expectedLine: 2, expectedMessage: "cell is longer than 4 MiB"},
		{name: "long row", content: "a,b\n1,2\n1," + strings.Repeat("x", source.MaxRowBytes+1<<20), expectedLine: 3, expectedMessage: "row is longer than 16 MiB"},
		{name: "long open quote", content: "a,b\n1,\"" + strings.Repeat("1,2\n", source.MaxRowBytes/3), expectedLine: 2, expectedMessage: "not closed within 16 MiB", expectedSetting: "quote"},
		{name: "long header", content: strings.Repeat("x", source.MaxRowBytes), expectedLine: 1, expectedMessage: "header is longer"},
		{name: "wide header", content: strings.Repeat("x;", source.MaxColumnCount+1) + "\n1;2\n", expectedLine: 1, expectedMessage: "16,384 columns"},
		{name: "wide row", content: "a,b\n" + strings.Repeat(",", 1<<20) + "x\n", expectedLine: 2, expectedMessage: "16,384 columns"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := readTable(t, c.content, c.settings, nil, 1<<18)
			f, ok := errors.AsType[*fault.Error](err)
			if !ok || f.Kind != fault.Refused || f.Line != c.expectedLine || f.Setting != c.expectedSetting ||
				!strings.Contains(f.Error(), c.expectedMessage) || !strings.HasSuffix(f.File, "in.csv") {
				t.Errorf("actual %v", err)
			}
		})
	}
}
