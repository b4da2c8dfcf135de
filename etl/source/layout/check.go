package layout

import (
	"slices"
	"strings"

	"dimly/etl/fault"
)

// CheckHead refuses the source if a title looks like a row, or a row like the header.
func (l *Layout) CheckHead() error {
	header, unit := l.HeaderRecord, fault.GetLineUnit(l.sourceName)
	for i, title := range l.TitleRecords {
		isSeparated := header.FollowsBlankLine || slices.ContainsFunc(l.TitleRecords[i+1:], func(r Record) bool { return r.FollowsBlankLine })
		if l.isLikelyRow(title, isSeparated) {
			return fault.New(fault.Refused, "this %s looks like a row of data, but it is above the header on %[1]s %d", unit, header.Line).
				WithLocation(l.sourceName, title.Line).WithDetails(l.quoteRow(title.Cells)).WithSetting("header_row").
				WithHint("If the file was sorted, move its header to the top. "+
					"If the %ss above the header are titles, set header_row under source to %d.", unit, header.Line)
		}
	}
	return l.checkForHeader()
}

// CheckFooter refuses a record that footer_rows skips if it looks like a row, since this source may lack a footer.
func (l *Layout) CheckFooter(records []Record) error {
	summaries := summarizeRows(len(l.Header), l.sampleRecords)
	for _, r := range records {
		if l.isLikelyRow(r, false) && summaries[0].measureDistance(r.Cells[0]) == 0 && !slices.ContainsFunc(r.Cells, hasTotalLabel) {
			return fault.New(fault.Refused, "footer_rows is %d, but this %s looks like a row of data", l.settings.FooterRowCount, fault.GetLineUnit(l.sourceName)).
				WithLocation(l.sourceName, r.Line).WithDetails(l.quoteRow(r.Cells)).WithSetting("footer_rows").
				WithHint("Check that the file is complete, or lower footer_rows under source. To drop a row by its content, use a filter step.")
		}
	}
	return nil
}

// NeedsCheck reports whether CheckRow could fail for a row that has the header's width and starts with firstCell.
func (l *Layout) NeedsCheck(line int, firstCell string) bool {
	return len(firstCell) == len(l.Header[0]) && strings.EqualFold(firstCell, l.Header[0]) || firstCell != "" && firstCell[0] < '0' || line == l.UnitsRow.Line
}

// CheckRow returns why cells are not a row of the table, or nil.
func (l *Layout) CheckRow(line int, cells []string, isFreeText bool) *fault.Error {
	switch {
	case l.isLikelyComment(cells, isFreeText):
		return fault.New(fault.Refused, "the %s looks like a comment", fault.GetLineUnit(l.sourceName)).WithSetting("comment").
			WithHint("To skip such lines, set comment under source to %q.", findCommentPrefix(cells[0]))
	case line == l.UnitsRow.Line:
		return fault.New(fault.Refused, "the row looks like units or descriptions of the columns").
			WithHint("To skip it, set comment under source to the start of the line. If it is a member, set header_row to %d.", l.HeaderRecord.Line)
	case len(cells) < l.width.namedColumnCount && strings.HasPrefix(cells[0], "```"):
		return fault.New(fault.Refused, "the row is a Markdown code fence, not data").WithHint("Remove it.")
	case len(cells) < l.width.namedColumnCount && !l.settings.AllowsShortRows:
		return l.newWidthError(cells).WithSetting("short_rows").
			WithHint("If the export leaves off empty cells at the end of a row, set short_rows: true under source.")
	case len(cells) > l.width.maxCellCount || len(cells) > len(l.Header) && !AreAllEmpty(cells[len(l.Header):]):
		return l.newWidthError(cells).WithHint("Put quotes around a cell that contains the delimiter %q, or name the extra column.", string(l.Delimiter))
	case l.repeatsHeader(cells):
		return fault.New(fault.Refused, "the row repeats the header").WithHint("Remove it, or load the joined files separately.")
	}
	return nil
}

func (l *Layout) repeatsHeader(cells []string) bool {
	named := l.width.namedColumnCount
	return named > 1 && len(cells) >= named && slices.EqualFunc(cells[:named], l.Header[:named], strings.EqualFold)
}

func (l *Layout) newWidthError(cells []string) *fault.Error {
	reference := "the header has"
	if len(l.settings.Columns) > 0 {
		reference = "columns lists"
	} else if l.settings.IsHeaderless {
		reference = "the other rows have"
	}
	return fault.New(fault.Refused, "the row has %s, but %s %d", fault.FormatCount(len(cells), "cell"), reference, l.width.namedColumnCount)
}
