package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/source/layout"
)

const byteOrderMark, noBreakSpace = "\ufeff", "\u00a0"

// syntaxError is the reason that findRecordEnd found no record boundary.
type syntaxError int

const (
	noError        syntaxError = iota
	incompleteRow              // the text ends inside a row
	unclosedQuote              // the text ends inside a quoted cell
	textAfterQuote             // something follows a closing quote
	tooManyColumns
)

// findRecordEnd returns the first record boundary at or after text[minSize], or the offset of a syntax error. text must start
// at a record. It examines only quotes, which is several times faster than parsing. It also moves each quote outside the
// adjacent spaces, in place, so that encoding/csv parses `1, "a, b" ,c` as three cells.
func findRecordEnd(text, delimiter []byte, minSize int, atEOF bool) (int, syntaxError) {
	cells := 1
	for offset := 0; ; {
		quote := len(text)
		if i := bytes.IndexByte(text[offset:], '"'); i >= 0 {
			quote = offset + i
		}
		if from := max(offset, minSize); from < quote {
			line, _, ended := bytes.Cut(text[from:quote], []byte{'\n'})
			cells += bytes.Count(line, delimiter)
			if cells > source.MaxColumnCount {
				return from, tooManyColumns
			}
			if ended {
				return from + len(line) + 1, noError
			}
		}
		if quote == len(text) {
			if atEOF {
				return len(text), noError
			}
			return min(minSize, len(text)), incompleteRow
		}
		start := quote
		for start > offset && isPaddingByte(text[start-1], delimiter) {
			start--
		}
		if start > offset && text[start-1] >= utf8.RuneSelf {
			start = offset + len(bytes.TrimRight(text[offset:start], byteOrderMark+noBreakSpace))
		}
		if start > 0 && text[start-1] != '\n' && !hasDelimiterSuffix(text[:start], delimiter) {
			offset = quote + 1 // an inch mark
			continue
		}
		if start < quote {
			copy(text[start+1:], text[start:quote])
			text[start] = '"'
		}
		var found syntaxError
		offset, found = findClosingQuote(text, delimiter, quote+1, atEOF)
		if found != noError {
			return start, found
		}
	}
}

func findClosingQuote(text, delimiter []byte, offset int, atEOF bool) (int, syntaxError) {
	for {
		quoteOffset := bytes.IndexByte(text[offset:], '"')
		if quoteOffset < 0 {
			return 0, unclosedQuote
		}
		offset += quoteOffset + 1
		if offset == len(text) || text[offset] != '"' {
			break
		}
		offset++
	}
	end := offset
	for end < len(text) && isPaddingByte(text[end], delimiter) {
		end++
	}
	switch rest := text[end:]; {
	case len(rest) < len(delimiter) && !atEOF:
		return 0, unclosedQuote
	case len(rest) == 0 || rest[0] == '\n' || rest[0] == '\r' || hasDelimiterPrefix(rest, delimiter):
		text[offset-1], text[end-1] = text[end-1], text[offset-1]
		return end, noError
	}
	return 0, textAfterQuote
}

func isPaddingByte(c byte, delimiter []byte) bool {
	return (c == ' ' || c == '\t') && c != delimiter[0]
}

// hasDelimiterPrefix and hasDelimiterSuffix avoid a function call for a one-byte delimiter.
func hasDelimiterPrefix(text, delimiter []byte) bool {
	return text[0] == delimiter[0] && (len(delimiter) == 1 || bytes.HasPrefix(text, delimiter))
}

func hasDelimiterSuffix(text, delimiter []byte) bool {
	return text[len(text)-1] == delimiter[len(delimiter)-1] && (len(delimiter) == 1 || bytes.HasSuffix(text, delimiter))
}

// toFault returns the refusal for a syntax error that more input cannot resolve.
func (f syntaxError) toFault() *fault.Error {
	const quoting = `A cell that starts with a quote must end with one, and a quote inside it is written twice (""). ` +
		"If quotes in this file are ordinary text, set quote under source to none."
	switch f {
	case unclosedQuote:
		return fault.New(fault.Refused, "a quote opens here and is never closed").WithSetting("quote").
			WithHint("Check that the file was not cut off. %s", quoting)
	case textAfterQuote:
		return fault.New(fault.Refused, "a quote opens here and is not closed at the end of its cell").WithSetting("quote").
			WithHint(`%s If they are written \", set escape under source to '\'.`, quoting)
	case tooManyColumns:
		return source.NewTooWideError().WithHint(limitHint)
	}
	return newTooLongError("row", source.MaxRowBytes)
}

func newTooLongError(subject string, limit int) *fault.Error {
	return source.NewTooLongError(subject, limit).WithHint(limitHint)
}

const limitHint = "Check that this is a CSV file, and that its quotes and line ends are in place."

// readBuffer holds the input that is read but not yet consumed. Its lines end in \n or \r\n.
type readBuffer struct {
	reader       io.Reader
	backingArray []byte
	text         []byte // a slice of storage
	atEOF        bool
}

// fill reads until w.text holds size bytes or the input ends.
func (w *readBuffer) fill(size int) error {
	if w.atEOF || len(w.text) >= size {
		return nil
	}
	if size > len(w.backingArray) {
		w.backingArray = make([]byte, size)
	}
	kept := copy(w.backingArray, w.text)
	n := kept
	for n < size && !w.atEOF {
		// Not io.ReadFull, whose error for a short read is the same as for a truncated gzip stream.
		read, err := w.reader.Read(w.backingArray[n:size])
		n += read
		w.atEOF = errors.Is(err, io.EOF)
		if err != nil && !w.atEOF {
			return err
		}
	}
	w.text = w.backingArray[:n]
	normalizeLineEnds(w.text[max(kept-1, 0):], w.atEOF)
	return nil
}

// normalizeLineEnds replaces each lone \r by \n. A trailing \r is left until the next byte is known.
func normalizeLineEnds(text []byte, atEOF bool) {
	for {
		i := bytes.IndexByte(text, '\r')
		if i < 0 {
			return
		}
		if last := i+1 == len(text); last && atEOF || !last && text[i+1] != '\n' {
			text[i] = '\n'
		}
		text = text[i+1:]
	}
}

// readRecords consumes whole records, of minSize bytes or slightly more, or none at EOF. They are valid until the next fill. An
// error's Line is relative to their start, from 0.
func (w *readBuffer) readRecords(delimiter []byte, minSize int) ([]byte, error) {
	for size := minSize + minSize/16 + 1; ; size = min(2*max(size, len(w.text)), minSize+source.MaxRowBytes+1) {
		if err := w.fill(size); err != nil {
			return nil, err
		}
		offset, found := findRecordEnd(w.text, delimiter, minSize, w.atEOF)
		if found == noError {
			records := w.text[:offset]
			w.text = w.text[offset:]
			return records, nil
		}
		isBufferFull := len(w.text) > minSize+source.MaxRowBytes
		if found == textAfterQuote || found == tooManyColumns || w.atEOF || isBufferFull {
			err := found.toFault()
			if found == unclosedQuote && !w.atEOF {
				err.Message = fmt.Sprintf("a quote opens here and is not closed within %d MiB, the limit for a row", source.MaxRowBytes>>20)
			}
			layout.AddCommentHint(err, w.text[bytes.LastIndexByte(w.text[:offset], '\n')+1:])
			return nil, err.WithLocation("", countLines(w.text[:offset]))
		}
	}
}

func countLines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
