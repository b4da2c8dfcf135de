package xlsx_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/source/sourcetest"
	"dimly/etl/value"
)

func TestLayouts(t *testing.T) {
	const outside = "only the cells outside the table's columns"
	for name, c := range map[string]struct {
		sheet    string
		settings job.Source
		expected string
	}{
		"title":            {buildSheet("Store list / / id|name / 1|Hut / / 2", "A1:B1"), job.Source{}, "id|name / 4:1|Hut / 6:2| / skipped 1 title"},
		"indented table":   {buildSheet("Store list / ||id|name / ||1|Hut / A note"), job.Source{}, "id|name / 3:1|Hut / skipped 1 title / skipped 1 " + outside},
		"stray cells":      {buildSheet("id|name / 1|Hut||check / 2|Den / |||7 / 3"), job.Source{}, "id|name / 2:1|Hut / 3:2|Den / 5:3| / skipped 2 " + outside},
		"header_row":       {buildSheet("a|b|c / id|name / 1|Hut"), job.Source{HeaderRow: 2}, "id|name / 3:1|Hut / skipped 1 title"},
		"blank header_row": {buildSheet("a|b / / 1|Hut"), job.Source{HeaderRow: 2}, "refused: …header_row is 2…"},
		"no header":        {buildSheet("1|Hut / 2|Den"), job.Source{IsHeaderless: true}, "column_1|column_2 / 1:1|Hut / 2:2|Den"},
		"columns":          {buildSheet("|1|Hut / |2"), job.Source{IsHeaderless: true, Columns: []string{"a", "b", "c"}}, "a|b|c / 1:|1|Hut / 2:|2|"},
		"too few columns":  {buildSheet("1|Hut|x"), job.Source{IsHeaderless: true, Columns: []string{"a", "b"}}, "a|b / 1:!…lists 2…"},
		"comment":          {buildSheet("# a / id|x / # b / 1|#c"), job.Source{CommentPrefix: "#"}, "id|x / 4:1|#c / skipped 2 comment"},
		"footer":           {buildSheet("id|n / 1|5 / Total|5 / / By Ann"), job.Source{FooterRowCount: 2}, "id|n / 2:1|5 / skipped 2 footer"},
		"missing footer":   {buildSheet("id|n / 1|5 / 2|6"), job.Source{FooterRowCount: 1}, "refused: …this row looks like a row of data…"},
		"repeated header":  {buildSheet("id|n / 1|5 / ID|N"), job.Source{}, "id|n / 2:1|5 / 3:!the row repeats the header"},
		"CSV settings":     {buildSheet("id|n / 1|1.234"), job.Source{Delimiter: ";", DecimalMark: ",", Encoding: "utf-16le"}, "id|n / 2:1|1.234"},
		"empty":            {"<sheetData/>", job.Source{}, "refused: …b.xlsx[S1]…the sheet is empty…"},
		"merged values": {buildSheet("id|area|n / 1|North|5 / 2||6 / / 3||7 / 4||8", "B2:B5"), job.Source{},
			"id|area|n / 2:1|North|5 / 3:2|North|6 / 5:3|North|7 / 6:4||8"},
		"two header rows": {buildSheet("id|Address / |city|zip / 1|Lima|15001", "A1:A2", "B1:C1"), job.Source{}, "id|city|zip / 3:1|Lima|15001 / skipped 1 title"},
		"merged header":   {buildSheet("id|Address / |city / a|Lima", "A1:A2"), job.Source{HeaderRow: 1}, "id|Address / 2:!id …merged with the header / 3:a|Lima"},
		"references": {`<sheetData><row r="3"><c r="B3" t="str"><v>id</v></c><c r="D3" t="str"><v>n</v></c></row>` +
			`<row hidden="1"><c r="B7"><v>1</v></c><c/><c><v>2</v></c><c r="XFD7" s="0"/></row></sheetData>`, job.Source{}, "id||n / 7:1||2"},
	} {
		t.Run(name, func(t *testing.T) {
			checkWorkbook(t, buildParts(c.sheet), source.Options{Settings: c.settings}, c.expected)
		})
	}
}

func TestLargeSheetWithMergedRowsIsRefused(t *testing.T) {
	padding := strings.Repeat("<!--"+strings.Repeat(" ", 1<<20)+"-->", 17)
	p := buildParts(buildSheet("Store list / / id|area / 1|North / 2", "A1:B2", "B4:B5") + padding)
	checkWorkbook(t, p, source.Options{}, `refused: …"B4:B5" are merged…`)
	checkWorkbook(t, p, source.Options{ExpectedColumns: []string{"id"}}, "id|area / 4:1|North / 5:2| / skipped 1 title")
}

func TestSheetSelection(t *testing.T) {
	notes, stores, staff := buildSheet("Read me / Weekly export"), buildSheet("id|city / 1|Lima"), buildSheet("id|name / 2|Ann")
	all := buildParts(notes, stores, staff, "")
	checkWorkbook(t, buildParts(notes, stores, ""), source.Options{}, "id|city / 2:1|Lima")
	withChart := all.replaceText("xl/_rels/workbook.xml.rels", `worksheet" Target="worksheets/2`, `chartsheet" Target="x`)
	checkWorkbook(t, withChart, source.Options{}, "id|name / 2:2|Ann")
	checkWorkbook(t, buildParts(buildSheet("Read me"), buildSheet("id|city")), source.Options{}, "id|city")
	checkWorkbook(t, all, source.Options{}, "refused: …several sheets could hold the table: S2, S3…")
	checkWorkbook(t, all, source.Options{ExpectedColumns: []string{"ID", "name"}}, "id|name / 2:2|Ann")
	checkWorkbook(t, all, source.Options{ExpectedColumns: []string{"id"}}, "refused: …S2, S3…")
	checkWorkbook(t, all, source.Options{Settings: job.Source{Sheet: "s3"}}, "id|name / 2:2|Ann")
	checkWorkbook(t, all, source.Options{Settings: job.Source{Sheet: "S9"}}, `refused: …no sheet "S9"; it has S1, S2, S3, S4…`)
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "b.xlsx")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestListSheets(t *testing.T) {
	for content, expected := range map[string][]string{buildParts("", "").encodeArchive(nil): {"S1", "S2"}, "id,name\n": nil} {
		if actual, err := registry.ListSheets(t.Context(), writeFile(t, content)); err != nil || !slices.Equal(actual, expected) {
			t.Errorf("actual %q, %v; expected %q", actual, err, expected)
		}
	}
}

func TestMetadata(t *testing.T) {
	p := buildParts("", buildSheet(`id|name|mixed|flag|none / 1|Hut|x|<c t="b"><v>1</v></c> / 2|Den|2.5|no`))
	table, err := sourcetest.OpenContent(t, "b.xlsx", p.encodeArchive(nil), source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	expected := []value.Type{value.Integer, value.Text, value.Integer, "", ""}
	if !slices.Equal(table.Types, expected) || table.Settings.Sheet != "S2" || filepath.Base(table.Name) != "b.xlsx[S2]" {
		t.Errorf("actual %+v", table.Metadata)
	}
}

func TestProfileDetectsSettings(t *testing.T) {
	p := buildParts(buildSheet("id|weight / |(kg) / 1|0.5 / 2|0.25 / 3|2 / Total|<c><f>SUM(B3:B5)</f></c> / Source: census\nof 2024"))
	actual, err := profile.AnalyzeSource(t.Context(), writeFile(t, p.encodeArchive(nil)), job.Source{}, 0)
	if err != nil {
		t.Fatal(err)
	}
	if actual.ReadOptions.FooterRowCount != 2 || actual.ReadOptions.CommentPrefix != ",(kg)" || actual.RowCount != 3 || actual.Columns[1].Type != value.Decimal {
		t.Errorf("actual %+v", actual)
	}
}
