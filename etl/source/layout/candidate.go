package layout

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl/job"

	"dimly/etl/source"
	"dimly/etl/value"
)

// Candidate is one interpretation of a source's first lines.
type Candidate struct {
	Delimiter   rune
	Records     []Record // neither blank nor comments
	headerIndex int
}

// chooseCandidate returns the candidate whose header has the most of expectedColumns or, if none has any, the best score. With
// isFirstRecord, only the first record can be the header.
func chooseCandidate(candidates []Candidate, expectedColumns []string, isFirstRecord bool) Candidate {
	if best, ok := chooseCandidateByNames(candidates, expectedColumns, isFirstRecord); ok {
		return best
	}
	var best Candidate
	bestScore := 0.0
	for i, c := range candidates {
		if !isFirstRecord {
			c.headerIndex = c.findHeaderIndex()
		}
		score := c.computeScore()
		if i == 0 || score > bestScore || score == bestScore && score > 0 && c.hasPriorityOver(best) {
			best, bestScore = c, score
		}
	}
	return best
}

func chooseCandidateByNames(candidates []Candidate, expectedColumns []string, isFirstRecord bool) (best Candidate, ok bool) {
	if len(expectedColumns) == 0 {
		return best, false
	}
	names := buildNameSet(expectedColumns)
	maxMatchCount := 0
	for _, c := range candidates {
		for i, r := range c.Records {
			if isFirstRecord && i > 0 {
				break
			}
			// A title or a row can contain a column name too: prefer the wider record, but never a data row over an earlier one.
			matchCount := r.countNames(names)
			if matchCount > maxMatchCount || matchCount == maxMatchCount && matchCount > 0 && r.isWiderHeader(best.Records[best.headerIndex]) {
				best, maxMatchCount = c, matchCount
				best.headerIndex = i
			}
			if matchCount == len(names) && matchCount > 1 {
				break
			}
		}
	}
	return best, maxMatchCount > 0
}

func buildNameSet(columns []string) map[string]bool {
	names := map[string]bool{}
	for _, name := range columns {
		names[source.NormalizeName(value.NormalizeCell(name))] = true
	}
	delete(names, "")
	return names
}

// isWiderHeader reports whether r is wider than other, and is either the same line or a list of names.
func (r Record) isWiderHeader(other Record) bool {
	return r.usedWidth > other.usedWidth && (r.Line == other.Line || r.isLikelyHeader())
}

func (r Record) countNames(names map[string]bool) int {
	found := map[string]bool{}
	for _, cell := range r.Cells {
		if name := source.NormalizeName(cell); names[name] {
			found[name] = true
		}
	}
	return len(found)
}

// hasPriorityOver breaks a tie: the earlier header wins, and then the wider.
func (c Candidate) hasPriorityOver(other Candidate) bool {
	a, b := c.Records[c.headerIndex], other.Records[other.headerIndex]
	return a.Line < b.Line || a.Line == b.Line && a.nonEmptyCellCount > b.nonEmptyCellCount
}

// computeScore rates how much the candidate looks like a table; it is 0 if the delimiter splits nothing.
func (c Candidate) computeScore() float64 {
	if len(c.Records) == 0 {
		return 0
	}
	header := c.Records[c.headerIndex]
	if header.IsTooWide {
		return 1
	}
	if len(header.Cells) < 2 {
		return 0
	}
	score := 1 + c.measureWidthAgreement(c.headerIndex)
	// Names may hold commas, but another delimiter in one means that it was not split.
	if !slices.ContainsFunc(header.Cells, func(name string) bool { return strings.ContainsAny(name, ";\t|") }) {
		score += 0.5
	}
	return score
}

// measureWidthAgreement returns the fraction of the records below records[i] that have its width. Shorter ones count half.
func (c Candidate) measureWidthAgreement(i int) float64 {
	header, rows := c.Records[i], c.Records[i+1:]
	if len(rows) == 0 {
		return 1
	}
	sum := 0.0
	for _, row := range rows {
		switch {
		case len(row.Cells) == len(header.Cells) || len(row.Cells) >= header.usedWidth && row.usedWidth <= header.usedWidth:
			sum++
		case len(row.Cells) > 1 && len(row.Cells) < header.usedWidth:
			sum += 0.5
		}
	}
	return sum / float64(len(rows))
}

// findHeaderIndex returns the index of the header: the first record, unless a later one shows it to be a title.
func (c Candidate) findHeaderIndex() int {
	const maxTitleCount = 30
	first := c.countLeadingComments()
	header, maxFilledCount := first, 0
	for i := first; i < min(len(c.Records), first+maxTitleCount); i++ {
		r := c.Records[i]
		if c.Records[header].IsTooWide {
			break
		}
		if i > first && r.nonEmptyCellCount > 1 && r.nonEmptyCellCount >= maxFilledCount && c.isBetterHeader(i, header, r.nonEmptyCellCount > maxFilledCount) {
			header = i
		}
		maxFilledCount = max(maxFilledCount, r.nonEmptyCellCount)
	}
	return header
}

// isBetterHeader reports whether records[i] is a header and records[above] a title. Taking a row for the header would lose data
// silently, so each case requires evidence.
func (c Candidate) isBetterHeader(i, above int, isWider bool) bool {
	r, title := c.Records[i], c.Records[above]
	switch {
	case title.Err != nil:
		return r.isLikelyHeader()
	case !isWider:
		return r.FollowsBlankLine && r.isLikelyHeader() && c.measureWidthAgreement(i) > 0.5 &&
			(!title.isLikelyHeader() || r.hasCommonNames() && !title.hasCommonNames() || i == above+1 && (title.IsFreeText && !r.IsFreeText || c.hasDataBelow(i)))
	case c.measureWidthAgreement(i) <= 0.5:
		return false
	case title.nonEmptyCellCount == 1 && title.Cells[0] != "":
		// Either a title, or the header of one column whose cells hold commas.
		return r.FollowsBlankLine || !isNumberOrDate(r.Cells[0]) && (!r.IsFreeText || r.nonEmptyCellCount > 2 || c.hasDataBelow(i))
	}
	return r.isLikelyHeader() && i+1 < len(c.Records) && (r.FollowsBlankLine || c.hasDataBelow(i) || !title.isLikelyHeader() ||
		title.IsFreeText && !r.IsFreeText || 2*title.nonEmptyCellCount <= r.nonEmptyCellCount && r.nonEmptyCellCount > 2)
}

func (r Record) isLikelyHeader() bool { return !slices.ContainsFunc(r.Cells, isNumberOrDate) }

// hasCommonNames reports whether r's first cell is a common column name, and so is another.
func (r Record) hasCommonNames() bool {
	return isCommonColumnName(r.Cells[0]) && slices.ContainsFunc(r.Cells[1:], isCommonColumnName)
}

// hasDataBelow reports whether records[i] has a name over a column of numbers or dates.
func (c Candidate) hasDataBelow(i int) bool {
	rows := c.Records[i+1:]
	for column, name := range c.Records[i].Cells {
		isText := func(row Record) bool { return column >= len(row.Cells) || !isNumberOrDate(row.Cells[column]) }
		if name != "" && !isNumberOrDate(name) && len(rows) > 0 && !slices.ContainsFunc(rows[:min(len(rows), 3)], isText) {
			return true
		}
	}
	return false
}

// chooseHeaderlessCandidate returns the candidate whose records agree best on a width, with a header of settings.Columns or column_1,
// column_2, … inserted.
func chooseHeaderlessCandidate(candidates []Candidate, settings job.Source) Candidate {
	names := settings.Columns
	var best Candidate
	bestScore, width := -1.0, 0
	for _, c := range candidates {
		commonWidth, score := c.findCommonWidth()
		switch commonWidth {
		case len(names):
			score++
		case 1:
			score = 0
		}
		// Cells contain commas more often than other delimiters, so a later delimiter wins a tie.
		if score > bestScore || score == bestScore && commonWidth > 1 {
			best, bestScore, width = c, score, commonWidth
		}
	}
	if len(best.Records) == 0 {
		return best
	}
	header := Record{}
	for _, name := range names {
		header.Cells = append(header.Cells, value.NormalizeCell(name))
	}
	if len(names) == 0 {
		for i := range best.countColumns(width) {
			header.Cells = append(header.Cells, "column_"+strconv.Itoa(i+1))
		}
	}
	header.usedWidth = len(header.Cells)
	best.headerIndex = best.countTitles(header.usedWidth, settings.AllowsShortRows)
	first := best.Records[best.headerIndex]
	header.Line, header.NextLine, header.IsFreeText = first.Line, first.Line, first.IsFreeText
	best.Records = slices.Insert(best.Records, best.headerIndex, header)
	return best
}

// findCommonWidth returns the most frequent number of cells, and the share of the records that have it.
func (c Candidate) findCommonWidth() (width int, share float64) {
	counts := map[int]int{}
	for _, r := range c.Records {
		counts[len(r.Cells)]++
		if counts[len(r.Cells)] > counts[width] || counts[len(r.Cells)] == counts[width] && width <= 1 {
			width = len(r.Cells)
		}
	}
	return max(width, 1), float64(counts[width]) / float64(max(len(c.Records), 1))
}

// countColumns returns commonWidth, or the first row's width if that is greater, as when the others omit trailing empty cells.
func (c Candidate) countColumns(commonWidth int) int {
	if first := c.Records[0]; !first.IsFreeText && findCommentPrefix(getCell(first.Cells, 0)) == "" {
		return max(commonWidth, first.usedWidth)
	}
	return commonWidth
}

// countTitles returns the number of leading records that are one cell of words above a wider table.
func (c Candidate) countTitles(width int, allowsShortRows bool) int {
	count := 0
	for count+1 < len(c.Records) && width > 1 {
		r := c.Records[count]
		if r.nonEmptyCellCount != 1 || isID(r.Cells[0]) {
			break
		}
		isPhrase := strings.Contains(r.Cells[0], " ") && len(r.Cells) < width && !allowsShortRows
		if !isPhrase && !c.Records[count+1].FollowsBlankLine {
			break
		}
		count++
	}
	return count
}
