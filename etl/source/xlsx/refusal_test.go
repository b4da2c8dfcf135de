package xlsx_test

import (
	"fmt"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/sourcetest"
)

// buildCompoundFile returns the header and directory sector of an OLE file that has one stream.
func buildCompoundFile(streamName string) string {
	header := make([]byte, 512)
	copy(header, "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
	header[0x1e] = 9
	return string(header) + strings.Join(strings.Split(streamName, ""), "\x00")
}

func TestRefusedFiles(t *testing.T) {
	valid := buildCellParts("a").setPart("xl/strings.xml", "<sst/>")
	encodeCell := func(cell string) string { return buildCellParts(cell).encodeArchive(nil) }
	for _, c := range []struct{ content, expected string }{
		{buildCompoundFile("EncryptedPackage"), "is encrypted"},
		{buildCompoundFile("Workbook"), "old Excel format (.xls)"},
		{archiveParts{"xl/workbook.bin": ""}.encodeArchive(nil), ".xlsb"},
		{archiveParts{"mimetype": "", "content.xml": ""}.encodeArchive(nil), ".ods"},
		{archiveParts{"stores.csv": "id"}.encodeArchive(nil), "a zip archive"},
		{valid.setPart("xl/workbook.xml", "<w:document/>").encodeArchive(nil), "not an Excel workbook"},
		{valid.encodeArchive(nil)[:900], "damaged or truncated"},
		{valid.replaceText(firstSheetPart, "</sheetData></worksheet>", "").encodeArchive(nil), "malformed or incomplete"},
		{valid.replaceText(firstSheetPart, "<worksheet>", `<!DOCTYPE a [<!ENTITY b "c">]><worksheet>`).encodeArchive(nil), "malformed"},
		{valid.replaceText(firstSheetPart, "</row><row>", `</row><row r="1">`).encodeArchive(nil), "out of order"},
		{valid.setPart("XL/workbook.xml", "").encodeArchive(nil), "two parts"},
		{valid.encodeArchive(map[string]uint64{firstSheetPart: 3 << 30}), "larger than 2,048 MiB"},
		{valid.encodeArchive(map[string]uint64{"xl/strings.xml": 300 << 20}), "larger than 256 MiB"},
		{valid.encodeArchive(map[string]uint64{firstSheetPart: 50}), "damaged"},
		{encodeCell(`<c t="s"><v>0</v></c>`), "shared string 0"},
		{encodeCell(`<c s="1"><v>45355</v></c>`), "style 1"},
		{encodeCell(`<c t="str"><v>&nbsp;</v></c>`), "malformed"},
		{encodeCell(`<c r="A2"><v>1</v></c>`), "out of order"},
		{encodeCell(`<c r="XFE2"><v>1</v></c>`), "16,384 columns"},
		{encodeCell(strings.Repeat("a", source.MaxCellBytes+1)), "cell is longer than 4 MiB"},
	} {
		sourcetest.CheckDump(t, sourcetest.DumpContent(t, "b.xlsx", c.content, source.Options{}), "refused: …b.xlsx…"+c.expected+"…")
	}
	o := source.Options{Settings: job.Source{Format: job.WorkbookFormat}}
	sourcetest.CheckDump(t, sourcetest.DumpContent(t, "b.xlsx", "id,name\n", o), "refused: …not an Excel workbook…")
}

// The parts are larger than the scanner's buffer, so that rows are decoded before a checksum is verified.
func TestChecksumsAreVerified(t *testing.T) {
	var grid, sharedStrings strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&grid, `/ %d|<c t="s"><v>%[1]d</v></c> `, i)
		fmt.Fprintf(&sharedStrings, "<si><t>name %d</t></si>", i)
	}
	p := buildParts(buildSheet("id|name "+grid.String())).
		setPart("xl/strings.xml", "<sst>"+sharedStrings.String()+strings.Repeat("<si/>", 30000)+"</sst>")
	checkWorkbook(t, p, source.Options{}, "id|name / 2:0|name 0 / … / 5001:4999|name 4999")
	for _, text := range []string{"<v>4000<", "name 4000"} {
		damaged := strings.Replace(p.encodeArchive(nil), text, strings.Replace(text, "4", "3", 1), 1)
		sourcetest.CheckDump(t, sourcetest.DumpContent(t, "b.xlsx", damaged, source.Options{}), "refused: …checksum error…")
	}
}

func FuzzWorkbook(f *testing.F) {
	const styles = `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="[h]:mm"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`
	const cells = `<c r="A4" s="1"><f>1</f><v>1.5</v></c>|<c t="s"><v>0</v></c>|<c t="d"><v>2024-01-31</v></c>`
	f.Add(buildSheet("Title / |id|x / # a|b / "+cells+" / Total|5", "A4:A5"), styles, "<sst><si><r><t>a&amp;_x000D_<![CDATA[b]]></t></r></si></sst>", uint8(0))
	f.Fuzz(func(t *testing.T, sheet, styles, sharedStrings string, flags uint8) {
		settings := job.Source{HeaderRow: int(flags & 3), FooterRowCount: int(flags >> 2 & 3), CommentPrefix: "#"[:flags>>4&1]}
		if flags>>5&1 == 1 {
			settings.IsHeaderless, settings.HeaderRow, settings.Columns = true, 0, []string{"a", "b", "c"}[:flags>>6]
		}
		p := buildParts(sheet).setPart("xl/styles.xml", styles).setPart("xl/strings.xml", sharedStrings)
		// Package buffered reports a panic as an error.
		if dump := sourcetest.DumpContent(t, "b.xlsx", p.encodeArchive(nil), source.Options{Settings: settings}); strings.Contains(dump, "runtime error") {
			t.Fatal(dump)
		}
	})
}
