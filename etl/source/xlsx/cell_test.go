package xlsx_test

import (
	"html"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/job"
	"dimly/etl/source"
)

func buildCellParts(cell string) archiveParts { return buildParts(buildSheet("id|x / 1|" + cell)) }

func TestCellValues(t *testing.T) {
	const sharedStrings = `<sst><si><t/></si><si><r><rPr><b/></rPr><t>東</t></r><r><t xml:space="preserve">京 x</t></r><rPh><t>トウ</t></rPh></si></sst>`
	for cell, expected := range map[string]string{
		"0.30000000000000004": "0.3", "2.4343668999999998E-2": "0.024343669", "1E-7": "0.0000001", "1.2345678901234501E+17": "123456789012345000",
		"0.33333333333333331": "0.333333333333333", "5.0": "5", "-0": "0", "1e300": "1e+300", "9007199254740993": "9007199254740993", "-12.5": "-12.5",
		"1E-9": "0.000000001", "1E-10": "1e-10", "0.0000000001": "1e-10", "1E+21": "1e+21", "1.7976931348623157E+308": "1.79769313486232e+308",

		`<c t="s"><v>1</v></c>`: "東京 x", `<c t="s"><v>0</v></c>`: "", `<c t="s"/>`: "", `<c t="b"><v>1</v></c>`: "true", `<c t='b'><v> 0 </v></c>`: "false",
		`<c t="str"><f>A1</f><v>a&amp;&#x41;&#66;<![CDATA[<&>]]><!-- > -->c</v></c>`: "a&AB<&>c",
		`<x:c t = "inlineStr"><x:is><x:t>007</x:t></x:is></x:c>`:                     "007",
		"a_x000D_\r\nb _x005F_x0041_ _xD83D__xDE00_ _xZZZZ_":                         "a\nb _x0041_ 😀 _xZZZZ_",
		`<c t="str"><f>""</f><v></v></c>`:                                            "", `<c><f>1-1</f><v>0</v></c>`: "0",
		`<c t="d"><v>2024-03-04T00:00:00Z</v></c>`: "2024-03-04", `<c t="d"><v>2024-03-04T13:45:09.9999997</v></c>`: "2024-03-04 13:45:10",
		`<c t="d"><v>13:45:10.25</v></c>`: "13:45:10.25",
	} {
		checkWorkbook(t, buildCellParts(cell).setPart("xl/strings.xml", sharedStrings), source.Options{}, "id|x / 2:1|"+expected)
	}
}

func TestInvalidCells(t *testing.T) {
	const errorCell = `<c t="e"><f>1/0</f><v>#N/A</v></c>`
	for cell, expected := range map[string]string{
		errorCell: `"#N/A"`, `<c><f>A1</f><v/></c>`: "never calculated", `<c t="str"><f>A1</f></c>`: "never calculated", "NaN": "not valid",
	} {
		checkWorkbook(t, buildCellParts(cell), source.Options{}, "id|x / 2:!x …"+expected+"…")
		checkWorkbook(t, buildCellParts(cell), source.Options{ExpectedColumns: []string{"id"}}, "id|x / 2:1|…")
	}
	checkWorkbook(t, buildCellParts(errorCell), source.Options{Settings: job.Source{NullValues: []string{"#N/A"}}}, "id|x / 2:1|")
	checkWorkbook(t, buildParts(buildSheet("id|x / "+errorCell+"|1")), source.Options{Settings: job.Source{CommentPrefix: "#"}}, "id|x / 2:!id …")
	checkWorkbook(t, buildParts(buildSheet("id|x / "+strings.Repeat("1|2,5 / ", 200)+"2|1.234")), source.Options{}, "… / 202:!x …decimal comma")
}

func TestPlaceholderZerosAreNotValues(t *testing.T) {
	const zero = "id|x / 1|<c><f>A1</f><v>0</v></c>"
	for grid, expected := range map[string]string{zero: "2:!x …never calculated", zero + " / 2|<c><f>A2</f><v>2</v></c>": "2:1|0 / 3:2|2"} {
		p := buildParts(buildSheet(grid)).replaceText("xl/workbook.xml", "<calcPr", `<calcPr fullCalcOnLoad="1"`)
		checkWorkbook(t, p, source.Options{}, "id|x / "+expected)
	}
}

func TestNumberFormats(t *testing.T) {
	for _, c := range []struct {
		format, storedValue, expected string // format is a built-in id after "id ", or a code
		isDate1904                    bool
	}{
		{"id 14", "45355", "2024-03-04", false}, {"id 14", "43893", "2024-03-04", true}, {"id 14", "0", "1904-01-01", true},
		{"id 31", "45355", "2024-03-04", false}, {"id 57", "45355.5", "2024-03-04 12:00:00", false}, {"id 10", "0.125", "0.125", false},
		{"id 14", "59", "1900-02-28", false}, {"id 14", "61", "1900-03-01", false}, {"id 14", "1", "1900-01-01", false}, {"id 14", "-1", "1899-12-29", false},
		{"id 14", "60", "!", false}, {"id 14", "2958465", "9999-12-31", false}, {"id 14", "2958466", "!", false}, {"id 14", "20240304", "!", false},
		{"id 22", "45355.999999999", "2024-03-05", false}, {"id 22", "45355.573035300928", "2024-03-04 13:45:10.25", false},
		{"id 20", "0.5", "12:00:00", true}, {"id 46", "1.5", "36:00:00", false}, {"[mm]:ss", "-0.25", "-06:00:00", false}, {"mm:ss.0", "0.25", "06:00:00", false},
		{`[$-409]d\-mmm\-yy;@`, "45355", "2024-03-04", false}, {`yyyy"年"m"月"`, "45355", "2024-03-04", false}, {"MMM", "45355", "2024-03-04", false},
		{`0.0" days"`, "3", "3", false}, {"0.0 km", "3", "3", false}, {`[Red]#,##0_);\d0`, "3", "3", false}, {`General" h"`, "3", "3", false},
		{"0.00E+00", "3", "3", false}, {"[$SEK] 0", "3", "3", false}, {"@", "3", "3", false},
		{"00000", "501", "00501", false}, {"00000;@", "-501", "-00501", false}, {"000", "1234", "1234", false}, {"00000", "1.5", "1.5", false},
	} {
		id, isBuiltin := strings.CutPrefix(c.format, "id ")
		if !isBuiltin {
			id = "164"
		}
		styles := `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + html.EscapeString(c.format) + `"/></numFmts>` +
			`<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="` + id + `"><alignment/></xf></cellXfs>` +
			`<dxfs><dxf><numFmt numFmtId="164" formatCode="0"/></dxf></dxfs></styleSheet>`
		p := buildCellParts(`<c s="1"><v>`+c.storedValue+"</v></c>").setPart("xl/styles.xml", styles).
			replaceText("xl/workbook.xml", "<workbookPr", `<workbookPr date1904="`+strconv.FormatBool(c.isDate1904)+`"`)
		expected := "1|" + c.expected
		if c.expected == "!" {
			expected = "!x the cell is formatted as a date…"
		}
		checkWorkbook(t, p, source.Options{}, "id|x / 2:"+expected)
	}
}

func TestUTF16Part(t *testing.T) {
	p := buildCellParts("São")
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(p[firstSheetPart])
	checkWorkbook(t, p.setPart(firstSheetPart, encoded), source.Options{}, "id|x / 2:1|São")
}
