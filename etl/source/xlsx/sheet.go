package xlsx

import (
	"bytes"
	"fmt"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

// The depths of a sheet's elements.
const worksheetDepth, sheetDataDepth, rowDepth, cellDepth = 1, 2, 3, 4

// row is a non-blank row of a sheet.
type row struct {
	number   int
	cells    []cell // by ascending column
	textSize int    // of the cells' text
}

func (r *row) addCell(c cell) {
	r.cells = append(r.cells, c)
	r.textSize += len(c.text)
}

// measureMemory estimates the bytes that r occupies.
func (r *row) measureMemory() int {
	const cellOverheadBytes = 40
	return r.textSize + cellOverheadBytes*len(r.cells)
}

// sheetReader reads the rows of a sheet in order.
type sheetReader struct {
	workbook    *workbook
	name        string // of the source
	scanner     *xmlScanner
	mergeFiller *mergeFiller // nil if merged ranges are not filled
	row         row
	isAtEnd     bool
	buffer      []byte
	// hasCachedValues is set once a formula has a value other than 0. XlsxWriter stores 0 for every formula, unless it is given a value.
	hasCachedValues bool
}

func (b *workbook) openSheet(s sheet) *sheetReader {
	r := &sheetReader{workbook: b, name: b.formatSourceName(s), scanner: b.openPart(s.partName, maxUnpackedBytes)}
	r.isAtEnd = !r.scanner.findNamedChild(worksheetDepth, "sheetData")
	return r
}

// readRow sets r.row to the next non-blank row, reusing its cells. It returns false at the end, or after an error.
func (r *sheetReader) readRow() bool {
	for !r.isAtEnd && r.scanner.findNamedChild(sheetDataDepth, "row") {
		r.readCells()
		if len(r.row.cells) == 0 {
			continue
		}
		if r.mergeFiller != nil {
			r.mergeFiller.fillRow(&r.row)
			r.checkRowSize()
		}
		return r.scanner.err == nil
	}
	r.isAtEnd = true
	return false
}

// getError returns the error that stopped readRow, or nil.
func (r *sheetReader) getError() error { return r.workbook.wrapError(r.scanner.err) }

func (r *sheetReader) checkRowSize() {
	if r.row.textSize > source.MaxRowBytes {
		r.scanner.setError(source.NewTooLongError("row", source.MaxRowBytes).WithLocation(r.name, r.row.number))
	}
}

// readCells reads the current row element. A row or a cell without a reference follows the previous one.
func (r *sheetReader) readCells() {
	s, previousNumber := r.scanner, r.row.number
	r.row = row{number: previousNumber + 1, cells: r.row.cells[:0]}
	reference := s.getAttribute("r")
	if reference != "" {
		r.row.number = parseIndex([]byte(reference))
	}
	for previousColumn := -1; s.findNamedChild(rowDepth, "c"); {
		tag := parseCellTag(s.attributes, previousColumn+1)
		if reference == "" && tag.rowNumber != 0 {
			r.row.number = tag.rowNumber
		}
		switch {
		case tag.column >= source.MaxColumnCount:
			s.setError(source.NewTooWideError().WithLocation(r.name, r.row.number))
		case tag.column <= previousColumn || tag.rowNumber != 0 && tag.rowNumber != r.row.number:
			s.setError(fmt.Errorf("a cell of row %d has an invalid reference, or is out of order", r.row.number))
		}
		previousColumn = tag.column
		text, kind := r.readValue(tag)
		if text != "" && !value.IsTrimmed(text) {
			text = value.Trim(text)
		}
		if text != "" || kind >= uncachedCell {
			r.row.addCell(cell{text: text, columnIndex: tag.column, kind: kind})
			r.checkRowSize()
		}
	}
	if r.row.number <= previousNumber {
		s.setError(fmt.Errorf("the row after row %d has an invalid number, or is out of order", previousNumber))
	}
}

// cellTag holds the attributes of a c element.
type cellTag struct {
	column, rowNumber, styleIndex int
	valueType                     string
}

func parseCellTag(attributes []xmlAttribute, defaultColumn int) cellTag {
	tag := cellTag{column: defaultColumn}
	for _, attribute := range attributes {
		switch string(attribute.name) {
		case "r":
			tag.column, tag.rowNumber = parseCellReference(attribute.value)
		case "s":
			tag.styleIndex = parseIndex(attribute.value)
		case "t":
			tag.valueType = "inlineStr"
			if string(attribute.value) != tag.valueType { // this avoids an allocation; one-letter strings need none
				tag.valueType = string(attribute.value)
			}
		}
	}
	return tag
}

// parseCellReference parses a reference such as B7. Either result is -1 if it is invalid.
func parseCellReference(reference []byte) (column, rowNumber int) {
	const lowerCaseBit = 0x20
	for len(reference) > 0 && column <= source.MaxColumnCount {
		letter := reference[0] | lowerCaseBit
		if letter < 'a' || letter > 'z' {
			break
		}
		column, reference = column*26+int(letter-'a')+1, reference[1:]
	}
	return column - 1, parseIndex(reference)
}

// parseIndex parses up to nine digits. It returns 0 for none, and -1 for any other text.
func parseIndex(digits []byte) int {
	index := 0
	for i, digit := range digits {
		if digit < '0' || digit > '9' || i == 9 {
			return -1
		}
		index = index*10 + int(digit-'0')
	}
	return index
}

// readValue reads the content of the current c element.
func (r *sheetReader) readValue(tag cellTag) (string, cellKind) {
	s, stored := r.scanner, r.buffer[:0]
	var hasFormula, hasValue bool
	for s.findChild(cellDepth) {
		switch string(s.name) {
		case "f":
			hasFormula = true
		case "v":
			stored, hasValue = s.appendText(stored[:0]), true
		case "is":
			stored, hasValue, tag.valueType = appendRichText(s, stored[:0]), true, "inlineStr"
		}
	}
	r.buffer = stored
	isString := tag.valueType == "str" || tag.valueType == "inlineStr"
	if !isString {
		stored = bytes.TrimSpace(stored)
	}
	switch {
	case hasFormula && (!hasValue || len(stored) == 0 && !isString):
		return "", uncachedCell
	case len(stored) == 0 && tag.valueType != "e":
		return "", textCell
	case hasFormula && string(stored) != "0":
		r.hasCachedValues = true
	}
	if isString {
		return decodeEscapes(string(stored)), textCell
	}
	text, kind := r.convertValue(stored, tag)
	if hasFormula && r.workbook.needsFullCalc && string(stored) == "0" && (tag.valueType == "" || tag.valueType == "n") {
		kind = zeroFormulaCell
	}
	return text, kind
}

func (r *sheetReader) convertValue(stored []byte, tag cellTag) (string, cellKind) {
	b := r.workbook
	switch tag.valueType {
	case "s":
		text, err := b.sharedStrings.getString(parseIndex(stored))
		r.scanner.setError(err)
		return text, textCell
	case "b":
		return convertBoolean(string(stored))
	case "e":
		return string(stored), errorCell
	}
	var format numberFormat
	if 0 <= tag.styleIndex && tag.styleIndex < len(b.cellFormats) {
		format = b.cellFormats[tag.styleIndex]
	} else if tag.styleIndex != 0 { // without its style, a date would be read as a number
		r.scanner.setError(fmt.Errorf("a cell of row %d refers to the style %d, which is missing", r.row.number, tag.styleIndex))
	}
	switch tag.valueType {
	case "", "n":
		return convertNumber(string(stored), format, b.isDate1904)
	case "d":
		return convertISODate(string(stored), format)
	}
	r.scanner.setError(fmt.Errorf("a cell of row %d has the unknown type %s", r.row.number, fault.Quote(tag.valueType)))
	return "", textCell
}
