package csv

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
	"dimly/etl/source/text"
	"dimly/etl/value"
)

const maxHeadBytes = 4 << 20

// sepLinePattern matches the first line by which some exports declare their delimiter to Excel.
var sepLinePattern = regexp.MustCompile(`^"?(?i:sep)=([^"\r\n])"?[,;\t ]*\r?\n`)

// findHeader reads the first lines of the file and sets Layout and bodyStart.
func (t *Table) findHeader(expectedColumns []string) error {
	if err := t.settings.Validate(); err != nil {
		return err
	}
	delimiter, _ := t.settings.ParseDelimiter() // Validate has checked it
	head, atEOF, err := t.readHead()
	if err != nil {
		return text.WrapReadError(t.Name, err, 0)
	}
	text := bytes.ReplaceAll(head, []byte(byteOrderMark), nil)
	first := max(t.settings.HeaderRow, 1)
	if m := sepLinePattern.FindSubmatch(text); m != nil {
		first = max(first, 2)
		if delimiter == 0 {
			// An invalid delimiter is ignored.
			delimiter, _ = job.Source{Delimiter: string(m[1])}.ParseDelimiter()
		}
	}
	delimiters := []rune{',', ';', '\t', '|'}
	if delimiter != 0 {
		delimiters = []rune{delimiter}
	}
	text = text[findLineOffset(text, first):]
	candidates := make([]layout.Candidate, len(delimiters))
	for i, delimiter := range delimiters {
		records := parseHeadRecords(text, newDialect(t.settings, delimiter), first, atEOF, t.settings.HeaderRow > 0)
		candidates[i] = layout.Candidate{Delimiter: delimiter, Records: records}
	}
	settings := t.settings
	settings.NullValues = newDialect(settings, delimiter).nullValues
	t.Layout = layout.FindBest(t.Name, candidates, settings, expectedColumns)
	if t.Layout == nil {
		return t.newNoHeaderError(atEOF)
	}
	return t.checkHead(head)
}

// readHead returns the first lines of the text, and whether they are all of it.
func (t *Table) readHead() (head []byte, atEOF bool, err error) {
	w := readBuffer{}
	if w.reader, t.encoding, err = text.NewReader(t.NewReader(), t.File, t.settings); err != nil {
		return nil, false, err
	}
	w.reader, _ = t.skipFooter(w.reader)
	end := 0
	for size := 16 << 10; size <= maxHeadBytes && !w.atEOF && end == len(w.text); size *= 4 {
		if err := w.fill(size); err != nil {
			return nil, false, err
		}
		end = t.measureHead(w.text)
	}
	return w.text[:end], w.atEOF && end == len(w.text), nil
}

// measureHead returns the size of the lines that are searched for the header. Comments do not count.
func (t *Table) measureHead(text []byte) int {
	syntax := newDialect(t.settings, ',')
	size := 0
	for count := 0; count < t.settings.HeaderRow+layout.MaxHeadLineCount && size < len(text); {
		if !syntax.isComment(text[size:]) {
			count++
		}
		size += findLineOffset(text[size:], 2)
	}
	return size
}

// findLineOffset returns the offset of line, from 1, or len(text).
func findLineOffset(text []byte, line int) int {
	rest := text
	for ; line > 1 && len(rest) > 0; line-- {
		_, rest, _ = bytes.Cut(rest, []byte{'\n'})
	}
	return len(text) - len(rest)
}

// parseHeadRecords returns the records that are neither blank nor comments. An unparsable line, such as a title with a stray
// quote, becomes a record with an Err. With startsAtHeader, the first line is never a comment.
func parseHeadRecords(head []byte, syntax *dialect, line int, atEOF, startsAtHeader bool) []layout.Record {
	text := bytes.Clone(head)
	var records []layout.Record
	for followsBlankLine := false; len(text) > 0; startsAtHeader = false {
		if syntax.isComment(text) && !startsAtHeader {
			text = text[findLineOffset(text, 2):]
			line++
			continue
		}
		r := layout.Record{Line: line, FollowsBlankLine: followsBlankLine}
		size := parseRecord(&r, text, syntax, atEOF)
		line += countLines(text[:size])
		r.NextLine = line
		text = text[size:]
		if len(text) == 0 && atEOF {
			r.NextLine++ // the last line may lack a line end
		}
		followsBlankLine = r.IsBlank()
		if !followsBlankLine {
			records = append(records, r)
		}
	}
	return records
}

func (t *Table) newNoHeaderError(atEOF bool) error {
	switch {
	case t.settings.HeaderRow > 0:
		return fault.New(fault.Refused, "header_row is %d, but the file has no header there", t.settings.HeaderRow).
			WithLocation(t.Name, 0).WithSetting("header_row").WithHint("Correct header_row, or remove it to have the header found.")
	case atEOF && t.settings.FooterRowCount > 0:
		return fault.New(fault.Refused, "the file is empty without the %s that footer_rows skips", fault.FormatCount(t.settings.FooterRowCount, "line")).
			WithLocation(t.Name, 0).WithSetting("footer_rows").WithHint("Check that the export finished, or lower footer_rows under source.")
	case atEOF:
		return fault.New(fault.Refused, "the file is empty").WithLocation(t.Name, 0).
			WithHint("It needs at least a header line. Check that the export finished.")
	}
	return fault.New(fault.Refused, "the first %d lines are empty", layout.MaxHeadLineCount).WithLocation(t.Name, 0).WithSetting("header_row").
		WithHint("Set header_row under source to the header's line number.")
}

// checkHead sets bodyStart, and checks and records the lines above it.
func (t *Table) checkHead(head []byte) error {
	header := t.HeaderRecord
	t.bodyStart = source.BatchPosition{Offset: int64(findLineOffset(head, t.FirstRowLine)), FirstLine: t.FirstRowLine}
	if err := t.encoding.CheckText(head[:t.bodyStart.Offset], 1); err != nil {
		return err
	}
	if header.Err != nil {
		return header.Err.WithLocation(t.Name, header.Line)
	}
	t.suggestsDecimalComma = t.Delimiter == ';' || hasDecimalCommas(t.RowRecords, t.Delimiter)
	t.recordSkippedHead(head, header)
	for _, r := range append(slices.Clone(t.TitleRecords), header) {
		if err := t.checkMultilineCells(r.Line, r.Cells); err != nil {
			return err
		}
	}
	return t.CheckHead()
}

// hasDecimalCommas reports whether more of the rows' numbers show a decimal comma than a point. Where
// the delimiter is a comma too, a few such cells may be lists, so most rows must have one.
func hasDecimalCommas(rows []layout.Record, delimiter rune) bool {
	commaSurplus := 0
	for _, row := range rows {
		for _, cell := range row.Cells {
			if !strings.ContainsAny(cell, ".,") {
				continue
			}
			switch value.ClassifyNumber(cell) {
			case value.CommaMark, value.GroupedCommaMark:
				commaSurplus++
			case value.PointMark:
				commaSurplus--
			}
		}
	}
	return commaSurplus > 0 && (delimiter != ',' || 2*commaSurplus > len(rows))
}

// parseRecord parses the first record of text into r, and returns its size. A record with a syntax error is one line long.
func parseRecord(r *layout.Record, text []byte, syntax *dialect, atEOF bool) (size int) {
	r.Text = strings.TrimRight(string(text[:findLineOffset(text, 2)]), "\r\n")
	standard, end, found := text, 0, noError
	if !syntax.isStandard() {
		standard, size, found = syntax.rewriteRecord(nil, text, atEOF)
	}
	if found == noError {
		end, found = findRecordEnd(standard, syntax.delimiter, 0, atEOF)
	}
	if found != noError {
		r.Err, r.IsTooWide = found.toFault(), found == tooManyColumns
		if found == incompleteRow {
			r.Err = newTooLongError("header", maxHeadBytes)
		}
		return findLineOffset(text, 2)
	}
	delimiter, _ := utf8.DecodeRune(syntax.delimiter)
	_, _, cells := newSplitter(standard[:end], delimiter, r.Line).readRecord()
	cleanCells(cells, false)
	if syntax.quote != 0 {
		unwrapFormulas(cells)
	}
	r.IsFreeText = isFreeText(standard[:end], delimiter, r.SetCells(cells))
	return cmp.Or(size, end)
}

// isFreeText reports whether a space follows the delimiters between a record's cells, as in a sentence.
func isFreeText(text []byte, delimiter rune, cellCount int) bool {
	return cellCount > 1 && bytes.Count(text, []byte(string(delimiter)+" ")) >= cellCount-1
}
