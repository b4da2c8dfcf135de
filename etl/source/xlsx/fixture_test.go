package xlsx_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dimly/etl/source"
	"dimly/etl/source/sourcetest"
)

// archiveParts maps the names of a zip archive's entries to their content.
type archiveParts map[string]string

const firstSheetPart = "xl/worksheets/1.xml"

// buildParts returns a workbook whose sheets S1, S2, … have the given worksheet content.
func buildParts(sheets ...string) archiveParts {
	const relationship = `<Relationship Id="%s" Type="http://purl.oclc.org/ooxml/officeDocument/relationships/%s" Target="%s"/>`
	p := archiveParts{"_rels/.rels": "<Relationships>" + fmt.Sprintf(relationship, "w", "officeDocument", "xl/workbook.xml") + "</Relationships>"}
	list := ""
	relationships := fmt.Sprintf(relationship, "t", "sharedStrings", "/xl/Strings.xml") + fmt.Sprintf(relationship, "y", "styles", "styles.xml")
	for i, content := range sheets {
		id := strconv.Itoa(i + 1)
		list += `<sheet name="S` + id + `" sheetId="9" r:id="` + id + `"/>`
		relationships += fmt.Sprintf(relationship, id, "worksheet", "worksheets/"+id+".xml")
		p["xl/worksheets/"+id+".xml"] = `<?xml version="1.0"?><worksheet>` + content + "</worksheet>"
	}
	p["xl/workbook.xml"] = "<workbook><workbookPr/><sheets>" + list + "</sheets><calcPr/></workbook>"
	p["xl/_rels/workbook.xml.rels"] = "<Relationships>" + relationships + "</Relationships>"
	return p
}

func (p archiveParts) replaceText(name, old, replacement string) archiveParts {
	return p.setPart(name, strings.Replace(p[name], old, replacement, 1))
}

func (p archiveParts) setPart(name, content string) archiveParts {
	p = maps.Clone(p)
	p[name] = content
	return p
}

// encodeArchive zips p. It gives the entries in declaredSizes a false unpacked size.
func (p archiveParts) encodeArchive(declaredSizes map[string]uint64) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(p)) {
		header, create := &zip.FileHeader{Name: name}, writer.CreateHeader
		if size, ok := declaredSizes[name]; ok {
			header.UncompressedSize64, header.CompressedSize64, create = size, uint64(len(p[name])), writer.CreateRaw
		}
		entry, _ := create(header) // a bytes.Buffer cannot fail
		_, _ = entry.Write([]byte(p[name]))
	}
	_ = writer.Close()
	return archive.String()
}

// buildSheet converts lines of cells, as in "id|name / 1|Ann", to sheetData. A cell is a number, XML, or else a string.
func buildSheet(grid string, mergedRanges ...string) string {
	var text strings.Builder
	text.WriteString("<sheetData>")
	for line := range strings.SplitSeq(grid, "/ ") {
		text.WriteString("<row>")
		for cell := range strings.SplitSeq(strings.TrimSpace(line), "|") {
			if _, err := strconv.ParseFloat(cell, 64); err == nil {
				cell = "<c><v>" + cell + "</v></c>"
			} else if !strings.HasPrefix(cell, "<") {
				cell = `<c t="inlineStr"><is><t>` + html.EscapeString(cell) + "</t></is></c>"
			}
			text.WriteString(cell)
		}
		text.WriteString("</row>")
	}
	text.WriteString("</sheetData>")
	for _, reference := range mergedRanges {
		text.WriteString(`<mergeCells><mergeCell ref="` + reference + `"/></mergeCells>`)
	}
	return text.String()
}

func checkWorkbook(t *testing.T, p archiveParts, o source.Options, expected string) {
	t.Helper()
	sourcetest.CheckDump(t, sourcetest.DumpContent(t, "b.xlsx", p.encodeArchive(nil), o), expected)
}
