package layout

import (
	"iter"
	"math"
	"slices"
	"strings"

	"dimly/etl/source"
	"dimly/etl/value"
)

// FindFooter implements source.FooterDetector.
func (l *Layout) FindFooter(lastBatch iter.Seq[source.Row], keys []int, allowsEmptyKey func(previous []string) bool) int {
	const maxFooterRows = 20
	var rows []source.Row
	for row := range lastBatch {
		row.Cells = slices.Clone(row.Cells)
		rows = append(rows[max(len(rows)+1-MaxHeadLineCount-maxFooterRows, 0):], row)
	}
	if len(rows) == 0 {
		return math.MaxInt
	}
	summaries := summarizeRows(len(l.Header), nil)
	var previous []string
	for _, r := range l.sampleRecords {
		if r.Line < rows[0].Line {
			summaries.addRow(r.Cells)
			previous = r.Cells
		}
	}
	hadGap := false
	for start, row := range rows {
		isGap := start > 0 && row.Line > rows[start-1].Line+1
		isFirstGap := isGap && !hadGap && start > 1
		hadGap = hadGap || isGap
		isMember := func(other source.Row) bool {
			if other.Line > row.Line && other.Err != nil && len(other.Cells) < l.width.namedColumnCount {
				return false // a short line below a footer belongs to it
			}
			isLast := other.Line == rows[len(rows)-1].Line
			hasLabel, fits := isTotalsRow(other.Cells, previous, keys)
			// An unlabelled row counts as a totals row only if it is the last.
			return !summaries.isOutlierRow(other, keys, isFirstGap) && (!fits || !hasLabel && (!isLast || allowsEmptyKey(previous)))
		}
		if len(rows)-start <= maxFooterRows && !slices.ContainsFunc(rows[start:], isMember) {
			return row.Line
		}
		if row.Err == nil {
			summaries.addRow(row.Cells)
			previous = row.Cells
		}
	}
	return math.MaxInt
}

// isOutlierRow reports whether row's first value is an outlier in its column, and its other cells are numbers, outliers, or
// empty where the sample's never are. isSeparated means that a blank line precedes it.
func (summaries tableSummary) isOutlierRow(row source.Row, keys []int, isSeparated bool) bool {
	labelIndex := slices.IndexFunc(row.Cells, func(cell string) bool { return cell != "" })
	if labelIndex != 0 && !slices.Contains(keys, labelIndex) || labelIndex >= len(summaries) {
		return false
	}
	isShort := len(row.Cells) < len(summaries) && row.Err != nil
	hasOtherDifference := isShort
	for i := range summaries {
		cell := getCell(row.Cells, i)
		distance := summaries[i].measureDistance(cell)
		switch {
		case i == labelIndex:
			if isSeparated && !isID(cell) {
				distance++
			}
			if isShort && !isID(cell) {
				distance++
			}
			// In a column of names, a longer name is still a name.
			isName := !isShort && !isSeparated && summaries[i].classIntersection&digitClass == 0 && !isFootnote(cell)
			if distance < outlierDistance || isName || isPlaceholder(cell) && !isShort {
				return false
			}
		case cell == "" && distance > 0 || distance >= outlierDistance:
			hasOtherDifference = true
		case cell != "" && row.Err == nil && (slices.Contains(keys, i) || classifyCell(cell) != numberKind):
			return false
		}
	}
	// With a single column, only a phrase below single words is an outlier.
	return hasOtherDifference || len(summaries) == 1 && summaries[0].maxWordCount == 1 && strings.Contains(row.Cells[0], " ")
}

// isTotalsRow reports whether a row's keys are total labels or empty, and its other cells labels or numbers. previous may be nil.
func isTotalsRow(cells, previous []string, keys []int) (hasLabel, fits bool) {
	isSparse := previous == nil && slices.Contains(cells, "")
	for i, cell := range previous {
		isSparse = isSparse || cell != "" && getCell(cells, i) == ""
	}
	hasCount := false
	for i, cell := range cells {
		isKey := slices.Contains(keys, i)
		amongIDs := isKey && isID(getCell(previous, i))
		switch {
		case cell == "":
		// "Total Wine" may be a member, so a phrase needs more evidence from the row.
		case isTotalWord(cell), (isSparse || amongIDs) && isTotalPhrase(cell):
			hasLabel = true
		case isKey:
			return false, false
		case isNumberWithUnit(cell):
			hasCount = true
		case hasLetter(cell) && value.ClassifyNumber(cell) == value.NotANumber:
			return false, false
		}
	}
	return hasLabel, hasLabel || !hasCount
}

func hasTotalLabel(cell string) bool { return isTotalWord(cell) || isTotalPhrase(cell) }

// isTotalWord reports whether a cell is the label of a totals row, such as "Total", "Summe:" or "** Total 2024 **".
func isTotalWord(cell string) bool {
	if end := strings.IndexAny(cell, ":：("); end >= 0 {
		cell = cell[:end]
	}
	words := strings.Fields(strings.Trim(cell, "*=-#. "))
	cell = strings.Join(slices.DeleteFunc(words, func(word string) bool { return !hasLetter(word) }), " ")
	return slices.ContainsFunc([]string{
		"total", "totals", "grand total", "grandtotal", "subtotal", "sub total", "sub-total", "sum", "sum total", "report total", "totaux", "overall total", "total general", "total général", "total geral",
		"summe", "gesamt", "insgesamt", "gesamtsumme", "gesamtergebnis", "totale", "totales", "totais", "totaal", "eindtotaal", "totalt", "suma", "summa", "razem", "celkem", "toplam",
		"итого", "всего", "合计", "总计", "合計", "総計", "總計", "합계",
	}, func(word string) bool { return strings.EqualFold(cell, word) })
}

// isTotalPhrase reports whether a cell starts or ends with such a label, as "Total stores" does.
func isTotalPhrase(cell string) bool {
	words := strings.Fields(cell)
	return len(words) > 1 && (isTotalWord(words[0]) || isTotalWord(words[len(words)-1]))
}

// isNumberWithUnit reports whether cell is a number with a unit, such as "200 stores".
func isNumberWithUnit(cell string) bool {
	figure, unit, _ := strings.Cut(cell, " ")
	return hasLetter(unit) && !strings.Contains(unit, " ") && value.ClassifyNumber(figure) != value.NotANumber
}
