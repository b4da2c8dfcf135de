package csv

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"strings"

	"dimly/etl/source"

	"dimly/etl/job"
	"dimly/etl/value"
)

// nullMarker replaces a null value that contains the escape character, since \N and \\N are equal after unescaping. It is a
// Unicode noncharacter, which text files do not contain.
const nullMarker = "\ufdd0"

// dialect rewrites the records of a file with its own quote, escape or comment syntax as standard CSV,
// so that one parser reads every file. A record keeps its number of lines.
type dialect struct {
	delimiter     []byte
	quote, escape byte // 0 if there is none
	commentPrefix []byte
	escapedNulls  []string // the null_values that contain escape
	nullValues    []string // the cells of the rewritten text that mean NULL
	cellBuffer    []byte   // scratch buffer
}

func newDialect(settings job.Source, delimiter rune) *dialect {
	d := &dialect{delimiter: []byte(string(delimiter)), quote: '"', commentPrefix: []byte(settings.CommentPrefix)}
	if settings.Quote == job.NoQuote {
		d.quote = 0
	} else if settings.Quote != "" {
		d.quote = settings.Quote[0]
	}
	if settings.Escape != "" && settings.Escape[0] != d.quote {
		d.escape = settings.Escape[0]
	}
	for _, text := range settings.NullValues {
		text = value.NormalizeCell(text)
		if d.escape != 0 && strings.Contains(text, settings.Escape) {
			d.escapedNulls = append(d.escapedNulls, text)
			text = nullMarker
		}
		d.nullValues = append(d.nullValues, text)
	}
	return d
}

func (d *dialect) isStandard() bool {
	return d.quote == '"' && d.escape == 0 && len(d.commentPrefix) == 0
}

func (d *dialect) isComment(line []byte) bool {
	return len(d.commentPrefix) > 0 && bytes.HasPrefix(bytes.TrimPrefix(line, []byte(byteOrderMark)), d.commentPrefix)
}

// rewriteRecord appends the first record of text to out, and returns its size in text. On a syntax error, out is unchanged.
func (d *dialect) rewriteRecord(out, text []byte, atEOF bool) ([]byte, int, syntaxError) {
	line := text[:findLineOffset(text, 2)]
	if !atEOF && !bytes.HasSuffix(line, []byte{'\n'}) {
		return out, 0, incompleteRow
	}
	if bytes.IndexByte(line, '"') < 0 && bytes.IndexByte(line, d.quote) < 0 && bytes.IndexByte(line, d.escape) < 0 {
		return append(out, line...), len(line), noError
	}
	start := len(out)
	for offset := 0; ; offset += len(d.delimiter) {
		size, found := d.readCell(text[offset:])
		offset += size
		if found == noError && offset == len(text) && !atEOF {
			found = incompleteRow
		}
		if found != noError {
			return out[:start], 0, found
		}
		out = d.appendCell(out)
		if !bytes.HasPrefix(text[offset:], d.delimiter) {
			end := offset + findLineOffset(text[offset:], 2)
			if !atEOF && text[end-1] != '\n' {
				return out[:start], 0, incompleteRow
			}
			return append(out, text[offset:end]...), end, noError
		}
		out = append(out, d.delimiter...)
	}
}

// readCell decodes the cell at the start of text into d.cell, and returns its size in text.
func (d *dialect) readCell(text []byte) (int, syntaxError) {
	d.cellBuffer = d.cellBuffer[:0]
	start := d.skipBlanks(text, 0)
	quoted := d.quote != 0 && start < len(text) && text[start] == d.quote
	if quoted {
		start++
	}
	end := start
	for end < len(text) && (quoted || !d.endsCell(text[end:])) {
		if quoted && text[end] == d.quote {
			if end+1 == len(text) || text[end+1] != d.quote {
				break
			}
			end++
		} else if d.escape != 0 && text[end] == d.escape {
			if size := d.measureEscapedCharacter(text[end+1:]); size > 0 {
				d.cellBuffer = append(d.cellBuffer, text[end+1:][:size]...)
				end += 1 + size
				continue
			}
		}
		d.cellBuffer = append(d.cellBuffer, text[end])
		end++
	}
	if slices.Contains(d.escapedNulls, string(bytes.TrimSpace(text[start:end]))) {
		d.cellBuffer = append(d.cellBuffer[:0], nullMarker...)
	}
	if !quoted {
		return end, noError
	}
	if end == len(text) {
		return 0, unclosedQuote
	}
	end = d.skipBlanks(text, end+1)
	if rest := text[end:]; len(rest) > 0 && !d.endsCell(rest) {
		if bytes.HasPrefix(d.delimiter, rest) {
			return 0, incompleteRow
		}
		return 0, textAfterQuote
	}
	return end, noError
}

// measureEscapedCharacter returns the size of the syntax character that text starts with, or 0. Before any other
// character the escape is kept, so that C:\temp loses nothing.
func (d *dialect) measureEscapedCharacter(text []byte) int {
	switch {
	case len(text) == 0:
		return 0
	case bytes.HasPrefix(text, d.delimiter):
		return len(d.delimiter)
	case bytes.HasPrefix(text, []byte("\r\n")):
		return len("\r\n")
	case text[0] == d.escape || text[0] == d.quote || strings.IndexByte("\"'\n", text[0]) >= 0:
		return 1
	}
	return 0
}

func (d *dialect) endsCell(text []byte) bool {
	return text[0] == '\n' || text[0] == '\r' || hasDelimiterPrefix(text, d.delimiter)
}

func (d *dialect) skipBlanks(text []byte, offset int) int {
	for offset < len(text) && isPaddingByte(text[offset], d.delimiter) {
		d.cellBuffer = append(d.cellBuffer, text[offset]) // header detection reads the spaces; cells are trimmed later
		offset++
	}
	return offset
}

func (d *dialect) appendCell(out []byte) []byte {
	if !bytes.ContainsAny(d.cellBuffer, "\"\r\n") && !bytes.Contains(d.cellBuffer, d.delimiter) {
		return append(out, d.cellBuffer...)
	}
	out = append(out, '"')
	out = append(out, bytes.ReplaceAll(d.cellBuffer, []byte(`"`), []byte(`""`))...)
	return append(out, '"')
}

// filterReader passes text through a filter that may leave a suffix unconsumed. A filter empties a skipped line, to keep line numbers.
type filterReader struct {
	input        readBuffer
	filter       func(out, text []byte, atEOF bool) (filtered []byte, consumed int, err error)
	buffer       []byte
	pendingBytes []byte // the unread part of buffer
	err          error
}

func (r *filterReader) Read(buffer []byte) (int, error) {
	const blockSize = 64 << 10
	for len(r.pendingBytes) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.input.fill(max(blockSize, 2*len(r.input.text)))
		if r.err != nil {
			return 0, r.err
		}
		var consumed int
		r.buffer, consumed, r.err = r.filter(r.buffer[:0], r.input.text, r.input.atEOF)
		r.pendingBytes = r.buffer
		r.input.text = r.input.text[consumed:]
		if r.err == nil && r.input.atEOF {
			r.err = io.EOF
		}
	}
	n := copy(buffer, r.pendingBytes)
	r.pendingBytes = r.pendingBytes[n:]
	return n, nil
}

type dialectFilter struct {
	table           *Table
	dialect         *dialect
	lineNumber      int // of the next record
	skippedComments source.SkippedLines
}

func (f *dialectFilter) filterText(out, text []byte, atEOF bool) ([]byte, int, error) {
	consumed := 0
	for consumed < len(text) {
		rest := text[consumed:]
		size, found := findLineOffset(rest, 2), noError
		switch {
		case !f.dialect.isComment(rest):
			out, size, found = f.dialect.rewriteRecord(out, rest, atEOF)
		case !atEOF && rest[size-1] != '\n':
			found = incompleteRow
		default:
			if err := f.table.encoding.CheckText(rest[:size], f.lineNumber); err != nil {
				return out, consumed, err
			}
			f.skippedComments.Add(f.lineNumber, rest[:size])
			out = append(out, '\n')
		}
		if found == textAfterQuote || found != noError && (atEOF || len(rest) > source.MaxRowBytes) {
			return out, consumed, found.toFault().WithLocation(f.table.Name, f.lineNumber)
		}
		if found != noError {
			break
		}
		f.lineNumber += countLines(rest[:size])
		consumed += size
	}
	return out, consumed, nil
}

// footerFilter skips the last footer_rows lines of a file, not counting blank lines and comments.
// It works on lines rather than records, since a footer need not be valid CSV.
type footerFilter struct {
	table        *Table
	lineNumber   int // of the next line
	skippedLines []footerLine
}

type footerLine struct {
	lineNumber int
	text       []byte
}

func (f *footerFilter) filterText(out, text []byte, atEOF bool) ([]byte, int, error) {
	settings := f.table.settings
	delimiter, _ := settings.ParseDelimiter() // Open has validated it
	syntax := newDialect(settings, delimiter)
	padding := " \t\r\n\x1a,;|\"" + string(cmp.Or(delimiter, ','))
	isCounted := func(line []byte) bool {
		return len(bytes.Trim(line, padding)) > 0 && !syntax.isComment(line)
	}
	start := len(text)
	if !atEOF {
		start = bytes.LastIndexByte(text, '\n') + 1
	}
	for count := 0; count < settings.FooterRowCount && start > 0; {
		end := start
		start = bytes.LastIndexByte(text[:end-1], '\n') + 1
		if isCounted(text[start:end]) {
			count++
		}
	}
	out = append(out, text[:start]...)
	f.lineNumber += countLines(text[:start])
	if len(text)-start > source.MaxRowBytes {
		return out, start, newTooLongError("footer", source.MaxRowBytes).WithLocation(f.table.Name, f.lineNumber)
	}
	if !atEOF {
		return out, start, nil
	}
	for line := range bytes.Lines(text[start:]) {
		if isCounted(line) {
			f.skippedLines = append(f.skippedLines, footerLine{f.lineNumber, slices.Clone(line)})
			line = []byte{'\n'}
		}
		out = append(out, line...)
		f.lineNumber++
	}
	return out, len(text), nil
}

// skipFooter returns text without the lines that footer_rows skips, and the filter that collects them.
func (t *Table) skipFooter(text io.Reader) (io.Reader, *footerFilter) {
	footer := &footerFilter{table: t, lineNumber: 1}
	if t.settings.FooterRowCount == 0 {
		return text, footer
	}
	return &filterReader{input: readBuffer{reader: text}, filter: footer.filterText}, footer
}
