package layout

import (
	"math/bits"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"dimly/etl/value"
)

type cellKind int

const (
	wordKind   cellKind = iota // text without digits
	mixedKind                  // text with digits
	numberKind                 // in any format
	dateKind
	kindCount
)

func classifyCell(cell string) cellKind {
	switch {
	case !hasDigit(cell):
		return wordKind
	case value.ClassifyNumber(cell) != value.NotANumber:
		return numberKind
	case value.MatchDate(cell).IsDate:
		return dateKind
	}
	return mixedKind
}

func isNumberOrDate(cell string) bool { return classifyCell(cell) >= numberKind }

// The character classes of a cell, as bits.
const (
	letterClass uint = 1 << iota
	lowerClass
	upperClass
	sentenceClass // a word after the first starts in lower case
	digitClass
	symbolClass // other than the punctuation that is common in names and codes
	colonClass
)

func classifyCharacters(cell string) (classes uint) {
	for i, r := range cell {
		switch {
		case unicode.IsLower(r) && i > 0 && cell[i-1] == ' ':
			classes |= letterClass | lowerClass | sentenceClass
		case unicode.IsUpper(r):
			classes |= letterClass | upperClass
		case unicode.IsLower(r):
			classes |= letterClass | lowerClass
		case unicode.In(r, unicode.L, unicode.M):
			classes |= letterClass
		case unicode.IsDigit(r):
			classes |= digitClass
		case r == ':' || r == '：':
			classes |= colonClass | symbolClass
		case !strings.ContainsRune(" .,-_/'’&", r):
			classes |= symbolClass
		}
	}
	return classes
}

// columnSummary summarizes a sample of a column's cells. Titles, headers, units rows and footers are recognized by their distance from it.
type columnSummary struct {
	emptyCount, nonEmptyCount     int
	kindCounts                    [kindCount]int
	yearCount                     int
	classUnion, classIntersection uint // the character classes that some cell has, and that every cell has
	maxLength, maxWordCount       int
}

func (s *columnSummary) addCell(cell string) {
	if cell == "" || value.IsNullMarker(cell) {
		s.emptyCount++
		return
	}
	classes := classifyCharacters(cell)
	if s.nonEmptyCount == 0 {
		s.classIntersection = classes
	}
	s.nonEmptyCount++
	s.kindCounts[classifyCell(cell)]++
	if isYear(cell) {
		s.yearCount++
	}
	s.classUnion |= classes
	s.classIntersection &= classes
	s.maxLength = max(s.maxLength, utf8.RuneCountInString(cell))
	s.maxWordCount = max(s.maxWordCount, len(strings.Fields(cell)))
}

func (s *columnSummary) isNumericOrDate() bool {
	return s.nonEmptyCount > 0 && s.kindCounts[numberKind]+s.kindCounts[dateKind] == s.nonEmptyCount
}

// outlierDistance is the distance from which a cell, or a row, does not belong to the sample.
const outlierDistance = 2

// measureKindDistance compares cell with the sample by kind alone, from 0 to outlierDistance.
func (s *columnSummary) measureKindDistance(cell string) int {
	kind := classifyCell(cell)
	switch {
	case s.nonEmptyCount == 0:
		return 0
	case cell == "":
		return 1 - min(s.emptyCount, 1)
	case s.kindCounts[kind] > 0 || value.IsNullMarker(cell):
		return 0
	case s.isNumericOrDate() && !isNumberOrDate(cell) && !isID(cell):
		return outlierDistance
	case s.isNumericOrDate() || kind == wordKind || isNumberOrDate(cell) && s.classUnion&digitClass == 0:
		return 1
	}
	return 0
}

// measureDistance counts the ways in which a cell differs from every cell of the sample.
func (s *columnSummary) measureDistance(cell string) int {
	if s.nonEmptyCount == 0 || cell == "" || s.isNumericOrDate() || value.IsNullMarker(cell) {
		return s.measureKindDistance(cell)
	}
	classes := classifyCharacters(cell)
	wordCount := len(strings.Fields(cell))
	distance := bits.OnesCount(classes&^s.classUnion&^upperClass) + bits.OnesCount(s.findMissingClasses(cell)&^upperClass)
	for _, differs := range []bool{wordCount > s.maxWordCount, wordCount > s.maxWordCount+2, utf8.RuneCountInString(cell) > 2*s.maxLength+8} {
		if differs {
			distance++
		}
	}
	return distance
}

// findMissingClasses returns which of letters, capitals and digits every sampled value has and cell lacks.
func (s *columnSummary) findMissingClasses(cell string) uint {
	return s.classIntersection &^ classifyCharacters(cell) & (letterClass | upperClass | digitClass)
}

type tableSummary []columnSummary

func summarizeRows(width int, rows []Record) tableSummary {
	summaries := make(tableSummary, width)
	for _, row := range rows {
		summaries.addRow(row.Cells)
	}
	return summaries
}

func (summaries tableSummary) addRow(cells []string) {
	for i := range summaries {
		summaries[i].addCell(getCell(cells, i))
	}
}

func getCell(cells []string, index int) string {
	if index < len(cells) {
		return cells[index]
	}
	return ""
}

func isYear(cell string) bool {
	year, err := strconv.Atoi(cell)
	return err == nil && value.IsYear(int64(year))
}

func isID(cell string) bool      { return hasDigit(cell) && !strings.Contains(cell, " ") }
func hasDigit(text string) bool  { return strings.ContainsAny(text, "0123456789") }
func hasLetter(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }
