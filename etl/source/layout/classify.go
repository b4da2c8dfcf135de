package layout

import (
	"slices"
	"strings"
	"unicode"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// isLikelyRow reports whether r, which is outside the table, has its width and cell kinds. isSeparated means that a blank line
// lies between them.
func (l *Layout) isLikelyRow(r Record, isSeparated bool) bool {
	width := l.width.namedColumnCount
	if !l.HasTableWidth(len(r.Cells)) || r.nonEmptyCellCount < min(width, 2) || r.IsFreeText && !l.width.hasSpacedDelimiters || strings.HasSuffix(r.Cells[0], ":") {
		return false
	}
	summaries := summarizeRows(width, l.sampleRecords)
	if isID(r.Cells[0]) && summaries[0].kindCounts[classifyCell(r.Cells[0])] > 0 {
		return true
	}
	distance := 0
	if isSeparated {
		distance++
	}
	if summaries[0].maxWordCount == 1 && strings.Contains(r.Cells[0], " ") {
		distance++
	}
	for i := range summaries {
		distance += summaries[i].measureKindDistance(getCell(r.Cells, i))
	}
	return distance < min(outlierDistance, width) || 3*distance < width
}

// IsHeaderless reports whether the header looks like data: some cells resemble their columns, and none is a column name.
func (l *Layout) IsHeaderless() bool {
	if l.settings.IsHeaderless || len(l.Header) == 0 {
		return false
	}
	if len(l.sampleRecords) == 0 {
		return isNumberOrDate(l.Header[0])
	}
	var values, names, years int
	for i, summary := range summarizeRows(l.width.namedColumnCount, l.sampleRecords) {
		cell := l.Header[i]
		switch {
		case isYear(cell) && summary.yearCount < summary.nonEmptyCount:
			years++
		case summary.measureKindDistance(cell) > 0 && (cell != "" || i == 0), isCommonColumnName(cell) && !l.matchesColumnValues(cell, i):
			names++
		case isNumberOrDate(cell) || l.matchesColumnValues(cell, i):
			values++
		}
	}
	if years > 1 { // as in country,2023,2024
		names += years
	} else {
		values += years
	}
	return values > 0 && (names == 0 || isNumberOrDate(l.Header[0]) && values >= names)
}

// IsHeaderUncertain reports whether nothing tells a header that was found automatically from the rows: each of its cells has the
// kind and the letter case of its column, and none reads as a column name.
func (l *Layout) IsHeaderUncertain() bool {
	if l.settings.IsHeaderless || l.settings.HeaderRow > 0 || len(l.sampleRecords) == 0 || l.FirstRowLine != l.HeaderRecord.NextLine {
		return false
	}
	for i, summary := range summarizeRows(l.width.namedColumnCount, l.sampleRecords) {
		cell := l.Header[i]
		hasOtherCase := summary.findMissingClasses(cell) != 0 || classifyCharacters(cell)&^summary.classUnion&lowerClass != 0
		isDistinct := summary.measureKindDistance(cell) > 0 || hasOtherCase || isYear(cell)
		if cell != "" && (summary.nonEmptyCount > 0 && isDistinct || isLikelyColumnName(cell)) {
			return false
		}
	}
	return true
}

// matchesColumnValues reports whether a cell recurs in a column, or is a code with the pattern of most of its cells.
func (l *Layout) matchesColumnValues(cell string, column int) bool {
	isCode := isID(cell) || strings.Contains(cell, "@")
	pattern := reduceToPattern(cell)
	matchCount := 0
	for _, row := range l.sampleRecords {
		other := getCell(row.Cells, column)
		if other == cell && cell != "" {
			return true
		}
		if isCode && reduceToPattern(other) == pattern {
			matchCount++
		}
	}
	return 2*matchCount > len(l.sampleRecords)
}

// reduceToPattern replaces each run of letters by A and each run of digits by 9.
func reduceToPattern(cell string) string {
	pattern := []rune(cell)
	for i, r := range pattern {
		if unicode.IsLetter(r) {
			pattern[i] = 'A'
		} else if unicode.IsDigit(r) {
			pattern[i] = '9'
		}
	}
	return string(slices.Compact(pattern))
}

// isUnitsRow reports whether first has labels, such as kg, over every number or date column.
func isUnitsRow(first Record, otherRows []Record, width int) bool {
	var labels []string
	summaries := summarizeRows(width, otherRows)
	for i, summary := range summaries {
		cell := getCell(first.Cells, i)
		switch {
		case cell == "" || isPlaceholder(cell) || value.IsNullMarker(cell) && first.Cells[0] != "": // in a row without a key, - is a unit
		case summary.isNumericOrDate() && summary.nonEmptyCount > 1 && !isNumberOrDate(cell) && (hasLetter(cell) || !hasDigit(cell)) && cell != "?":
			if i > 0 {
				labels = append(labels, cell)
			}
		case hasDigit(cell) && summary.measureKindDistance(cell) == 0 && summary.classIntersection&digitClass != 0:
			return false
		}
	}
	if len(labels) == 0 || len(otherRows) < 2 {
		return false
	}
	// A member may have a note instead of a number, but its first cell resembles the other rows'.
	hasUnitSign := func(label string) bool { return strings.ContainsAny(label, "([°%") }
	return summaries[0].findMissingClasses(first.Cells[0]) != 0 || slices.ContainsFunc(labels, hasUnitSign)
}

// checkForHeader refuses a file read without a header or column names if one row has no digit and all others do. That row is
// the header, moved by sorting.
func (l *Layout) checkForHeader() error {
	if !l.settings.IsHeaderless || len(l.settings.Columns) > 0 {
		return nil
	}
	index := slices.IndexFunc(l.sampleRecords, func(r Record) bool { return !slices.ContainsFunc(r.Cells, hasDigit) })
	if index < 0 || len(l.sampleRecords) < 3 || l.sampleRecords[index].nonEmptyCellCount < l.width.namedColumnCount {
		return nil
	}
	candidate := l.sampleRecords[index]
	var withoutDigits, withoutCapitals int
	for i, summary := range summarizeRows(l.width.namedColumnCount, slices.Delete(slices.Clone(l.sampleRecords), index, index+1)) {
		missing := summary.findMissingClasses(candidate.Cells[i])
		if missing&digitClass != 0 {
			withoutDigits++
		} else if missing&upperClass != 0 {
			withoutCapitals++
		}
	}
	if withoutDigits == 0 || withoutDigits+withoutCapitals < 2 || slices.ContainsFunc(candidate.Cells, hasTotalLabel) {
		return nil
	}
	return fault.New(fault.Refused, "this line looks like a header, but the file is read as having none").
		WithLocation(l.sourceName, candidate.Line).WithDetails(l.quoteRow(candidate.Cells)).WithSetting("header_row").
		WithHint("If it is the header, move it to the top and set header_row under source to 1. If it is data, name the columns with header_row: none and columns.")
}

// GetUnitsRow returns the text of the row under the header if it holds units or descriptions, and else "".
func (l *Layout) GetUnitsRow() string { return l.UnitsRow.Text }
