// Package layout finds the table in the rows of a delimited file or a sheet: its titles, header, units row, comments and footer.
package layout

import (
	"slices"

	"dimly/etl/job"
	"dimly/etl/source"
)

// MaxHeadLineCount is the number of lines that are searched for a header.
const MaxHeadLineCount = 100

// The values of source.SkippedLines.Reason.
const (
	TitleReason     = "title"
	CommentReason   = "comment"
	UnderlineReason = "header underline"
	FooterReason    = "footer"
)

// Layout is the position and shape of a table, as its first records show them. A source embeds it to implement
// source.FooterDetector and SettingsDetector.
type Layout struct {
	Header       []string
	HeaderRecord Record
	FirstRowLine int      // the line below the header and its underline
	UnitsRow     Record   // the row of units under the header, or zero
	RowRecords   []Record // the candidate's records from FirstRowLine on
	TitleRecords []Record
	TitleTexts   []string // set by the source: the lines that it skips as titles
	Delimiter    rune

	sourceName            string
	settings              job.Source
	width                 rowWidth
	hasNumericFirstColumn bool     // nearly all first cells without a comment prefix are numbers
	sampleRecords         []Record // the first rows that have the table's width
}

// SettingsDetector is a source.Source whose first rows may show that it needs another setting.
type SettingsDetector interface {
	IsHeaderless() bool
	IsHeaderUncertain() bool
	GetUnitsRow() string
	AddHeadComments(*CommentDetector)
}

// FindBest returns the best layout among candidates for the named source, or nil if it has no header. It prefers a header that has
// expectedColumns. settings.NullValues must be cleaned as the cells are.
func FindBest(name string, candidates []Candidate, settings job.Source, expectedColumns []string) *Layout {
	var best Candidate
	if settings.IsHeaderless {
		best = chooseHeaderlessCandidate(candidates, settings)
	} else {
		best = chooseCandidate(candidates, expectedColumns, settings.HeaderRow > 0)
	}
	if len(best.Records) == 0 || settings.HeaderRow > 1 && best.Records[best.headerIndex].Line != settings.HeaderRow {
		return nil
	}
	header, rows := best.Records[best.headerIndex], best.Records[best.headerIndex+1:]
	l := &Layout{HeaderRecord: header, FirstRowLine: header.NextLine, Delimiter: best.Delimiter, sourceName: name, settings: settings}
	l.TitleRecords = best.Records[:best.headerIndex]
	if len(rows) > 0 && rows[0].isUnderlineOf(header) {
		l.FirstRowLine, rows = rows[0].NextLine, rows[1:]
	}
	l.RowRecords, l.width = rows, measureRowWidth(header, rows)
	l.Header = slices.Concat(header.Cells[:header.usedWidth], make([]string, l.width.columnCount-header.usedWidth))
	l.collectSample(rows)
	return l
}

// collectSample sets l.sampleRecords to the well-formed rows, and l.UnitsRow if the first holds units.
func (l *Layout) collectSample(rows []Record) {
	numberCount, otherCount := 0, 0
	for _, r := range rows {
		if first := getCell(r.Cells, 0); classifyCell(first) == numberKind {
			numberCount++
		} else if findCommentPrefix(first) == "" {
			otherCount++
		}
	}
	l.hasNumericFirstColumn = 2*numberCount > len(rows) && otherCount <= numberCount/10
	for _, r := range rows {
		if r.Err == nil && l.HasTableWidth(len(r.Cells)) && !l.isLikelyComment(r.Cells, r.IsFreeText) && !l.repeatsHeader(r.Cells) {
			l.ClearNulls(r.Cells)
			l.sampleRecords = append(l.sampleRecords, r)
		}
	}
	if len(l.sampleRecords) == 0 || l.settings.IsHeaderless || l.settings.HeaderRow > 0 || l.sampleRecords[0].Line != l.FirstRowLine {
		return
	}
	// The last rows of a small file may be its footer, which would hide a column of numbers.
	others := slices.DeleteFunc(slices.Clone(l.sampleRecords[1:]), func(r Record) bool { return r.nonEmptyCellCount == 1 || hasTotalLabel(r.Cells[0]) })
	if isUnitsRow(l.sampleRecords[0], others, l.width.namedColumnCount) {
		l.UnitsRow = l.sampleRecords[0]
		l.sampleRecords = l.sampleRecords[1:]
	}
}

// ClearNulls empties the cells that null_values lists.
func (l *Layout) ClearNulls(cells []string) {
	for i, cell := range cells {
		if slices.Contains(l.settings.NullValues, cell) {
			cells[i] = ""
		}
	}
}

// HasTableWidth reports whether a row may have cellCount cells.
func (l *Layout) HasTableWidth(cellCount int) bool {
	return cellCount <= l.width.maxCellCount && (cellCount >= l.width.namedColumnCount || l.settings.AllowsShortRows && cellCount > 1)
}

// CountNamedColumns returns the number of columns up to the header's last name.
func (l *Layout) CountNamedColumns() int { return l.width.namedColumnCount }

// CountExpectedColumns returns how many of expectedColumns the header has.
func (l *Layout) CountExpectedColumns(expectedColumns []string) int {
	return l.HeaderRecord.countNames(buildNameSet(expectedColumns))
}

// HasMultiCellRow reports whether one of the first rows has several values.
func (l *Layout) HasMultiCellRow() bool {
	return slices.ContainsFunc(l.RowRecords, func(r Record) bool { return r.nonEmptyCellCount > 1 })
}

// HasSpacedDelimiters reports whether a space follows each of the header's delimiters.
func (l *Layout) HasSpacedDelimiters() bool { return l.width.hasSpacedDelimiters }

func (l *Layout) quoteRow(cells []string) string { return source.QuoteRow(cells, l.Delimiter) }
