package csv

import (
	"bytes"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/value"
)

// ListSkippedLines implements source.Source.
func (t *Table) ListSkippedLines() []source.SkippedLines {
	all := slices.Clone(t.skippedHeadLines)
	if inBody := t.skippedBodyLines.Load(); inBody != nil {
		all = append(all, *inBody...)
	}
	var merged []source.SkippedLines
	for _, lines := range all {
		index := slices.IndexFunc(merged, func(other source.SkippedLines) bool { return other.Reason == lines.Reason })
		if index >= 0 {
			merged[index].Count += lines.Count
		} else if lines.Count > 0 {
			merged = append(merged, lines)
		}
	}
	return merged
}

// recordSkippedHead records the non-blank lines above the first row, other than the header's.
func (t *Table) recordSkippedHead(head []byte, header layout.Record) {
	titles := source.SkippedLines{Reason: layout.TitleReason}
	comments := source.SkippedLines{Reason: layout.CommentReason}
	rule := source.SkippedLines{Reason: layout.UnderlineReason}
	syntax := newDialect(t.settings, t.Delimiter)
	line := 0
	for text := range bytes.Lines(head[:t.bodyStart.Offset]) {
		line++
		isEmpty := value.Trim(strings.NewReplacer(string(t.Delimiter), "", `"`, "").Replace(string(text))) == ""
		switch {
		case isEmpty || line >= header.Line && line < header.NextLine:
		case syntax.isComment(text):
			comments.Add(line, text)
		case line < header.Line:
			titles.Add(line, text)
			t.TitleTexts = append(t.TitleTexts, value.NormalizeCell(string(text)))
		default:
			rule.Add(line, text)
		}
	}
	t.skippedHeadLines = []source.SkippedLines{titles, comments, rule}
}

// recordSkippedBody records a scan's comments and footer. It refuses a footer line that looks like a row, since this file may lack a footer.
func (t *Table) recordSkippedBody(comments source.SkippedLines, footerLines []footerLine) error {
	comments.Reason = layout.CommentReason
	footer := source.SkippedLines{Reason: layout.FooterReason}
	for _, skipped := range footerLines {
		if err := t.encoding.CheckText(skipped.text, skipped.lineNumber); err != nil {
			return err
		}
		footer.Add(skipped.lineNumber, skipped.text)
		if err := t.CheckFooter(parseHeadRecords(skipped.text, newDialect(t.settings, t.Delimiter), skipped.lineNumber, true, false)); err != nil {
			return err
		}
	}
	t.skippedBodyLines.Store(&[]source.SkippedLines{comments, footer})
	return nil
}

// checkMultilineCells refuses a record if a quoted cell spans lines that each have the table's width: a stray quote and a later
// inch mark have then joined several rows. cells must not be trimmed yet.
func (t *Table) checkMultilineCells(line int, cells []string) error {
	if t.settings.Quote != "" {
		return nil
	}
	for index, cell := range cells {
		lineBreaks := strings.Count(cell, "\n")
		if lineBreaks > 0 && t.containsRows(cell, index, len(cells)-index-1) {
			return fault.New(fault.Refused, "a quote opens here and closes on line %d, but the lines in between look like rows", line+lineBreaks).
				WithLocation(t.Name, line).WithDetails("the cell: " + fault.Quote(cell)).WithSetting("quote").
				WithHint(`If quotes in this file are ordinary text, set quote under source to none. If this is one multi-line cell, set it to '"'.`)
		}
		line += lineBreaks
	}
	return nil
}

// containsRows reports whether the lines of cell have the table's width, counting cellsBefore on the first and cellsAfter on the last.
func (t *Table) containsRows(cell string, cellsBefore, cellsAfter int) bool {
	delimiter := string(t.Delimiter)
	// In an address or a sentence, white space follows every delimiter.
	isText := strings.Count(cell, delimiter) == strings.Count(cell, delimiter+" ")+strings.Count(cell, delimiter+"\n")
	if isText && t.CountNamedColumns() > 1 && !t.HasSpacedDelimiters() && cell[0] != ' ' {
		return false
	}
	lines := strings.Split(cell, "\n")
	var total, fitting, inner, innerFitting int
	for i, text := range lines {
		width := strings.Count(text, delimiter) + 1
		isInner := false
		switch {
		case i == 0:
			width += cellsBefore
		case i == len(lines)-1:
			width += cellsAfter
		case strings.TrimSpace(text) == "" || t.settings.CommentPrefix != "" && strings.HasPrefix(text, t.settings.CommentPrefix):
			continue
		default:
			isInner = true
			inner++
		}
		total++
		if t.HasTableWidth(width) {
			fitting++
			if isInner {
				innerFitting++
			}
		}
	}
	return fitting == total || inner > 0 && innerFitting == inner || fitting > 1 && 2*fitting > total
}

// QuoteRow formats a row's cells as a detail line of an error.
func (t *Table) QuoteRow(cells []string) string { return source.QuoteRow(cells, t.Delimiter) }
