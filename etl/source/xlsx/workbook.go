package xlsx

import (
	"context"
	"fmt"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/source"
)

// workbook holds what the sheets of a file share.
type workbook struct {
	*archive
	sheets        []sheet           // only worksheets
	partsByKind   map[string]string // see relationship
	isDate1904    bool
	needsFullCalc bool // the program that wrote it asks for all formulas to be calculated
	cellFormats   []numberFormat
	sharedStrings sharedStrings
}

type sheet struct{ name, partName string }

// ListSheets returns the names of the worksheets in file, in order.
func ListSheets(ctx context.Context, file *source.File) ([]string, error) {
	b, err := openWorkbook(ctx, file)
	if err != nil {
		return nil, err
	}
	return listSheetNames(b.sheets), nil
}

func listSheetNames(sheets []sheet) (names []string) {
	for _, s := range sheets {
		names = append(names, s.name)
	}
	return names
}

// openWorkbook reads the list of sheets.
func openWorkbook(ctx context.Context, file *source.File) (*workbook, error) {
	a, err := openArchive(ctx, file)
	if err != nil {
		return nil, err
	}
	partName := "/xl/workbook.xml"
	if a.parts["/_rels/.rels"] != nil {
		_, partsByKind, err := a.readRelationships("/")
		if err != nil {
			return nil, a.wrapError(err)
		}
		partName = partsByKind["officeDocument"]
	}
	switch {
	case strings.HasSuffix(partName, ".bin") || a.parts["/xl/workbook.bin"] != nil:
		return nil, a.newRefusal("this is a binary workbook (.xlsb)").WithHint(saveAsHint)
	case a.parts["/mimetype"] != nil && a.parts["/content.xml"] != nil:
		return nil, a.newRefusal("this is an OpenDocument file (.ods), not an Excel workbook").WithHint(saveAsHint)
	case a.parts[partName] == nil && a.parts["/[content_types].xml"] == nil:
		return nil, a.newRefusal("this is a zip archive, not an Excel workbook").WithHint("Unpack it, and give the file inside.")
	}
	b := &workbook{archive: a}
	return b, a.wrapError(b.readSheetList(partName))
}

func (b *workbook) readSheetList(partName string) error {
	s := b.openPart(partName, maxMetadataBytes)
	if s.err == nil && string(s.name) != "workbook" {
		return b.newRefusal("this is an Office document, but not an Excel workbook").WithHint("Copy the table into a workbook, or save it as CSV.")
	}
	relationships, partsByKind, err := b.readRelationships(partName)
	s.setError(err)
	b.partsByKind = partsByKind
	isPartUsed := map[string]bool{}
	for s.findChild(1) {
		switch string(s.name) {
		case "workbookPr":
			b.isDate1904 = isXMLTrue(s.getAttribute("date1904"))
		case "calcPr":
			b.needsFullCalc = isXMLTrue(s.getAttribute("fullCalcOnLoad"))
		case "sheets":
			for s.findNamedChild(2, "sheet") {
				name, id := decodeEscapes(s.getAttribute("name")), s.getAttribute("id")
				target, ok := relationships[id]
				if !ok && id != "" || isPartUsed[target.partName] { // a macro module has no id
					return fmt.Errorf("the sheet %s has no part of its own", fault.Quote(name))
				}
				if target.kind == "worksheet" {
					b.sheets, isPartUsed[target.partName] = append(b.sheets, sheet{name, target.partName}), true
				}
			}
		}
	}
	s.readToEnd()
	return s.err
}

func isXMLTrue(text string) bool { return text == "1" || strings.EqualFold(text, "true") }

// openCellParts reads the styles, and opens the shared strings. Either part may be missing, if no cell refers to it.
func (b *workbook) openCellParts() error {
	if partName := b.partsByKind["sharedStrings"]; b.getPartSize(partName) > 0 {
		if err := b.sharedStrings.open(b.openPart(partName, maxSharedStringBytes), b.getPartSize(partName)); err != nil {
			return err
		}
	}
	partName := b.partsByKind["styles"]
	if b.getPartSize(partName) == 0 {
		return nil
	}
	s := b.openPart(partName, maxMetadataBytes)
	b.cellFormats = readCellFormats(s)
	s.readToEnd()
	return s.err
}

// formatSourceName returns the source.Metadata.Name of a sheet.
func (b *workbook) formatSourceName(s sheet) string { return b.name + "[" + s.name + "]" }
