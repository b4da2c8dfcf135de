package csv

import (
	"bytes"
	"encoding/binary"
	"encoding/csv"
	"io"
	"math/bits"
	"strings"
	"unicode/utf8"

	"dimly/etl/internal/native"
)

// newStandardReader returns a parser for text that findRecordEnd has accepted, on which it cannot fail.
func newStandardReader(text io.Reader, delimiter rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.ReuseRecord = delimiter, -1, true, true
	return r
}

// splitter parses text that findRecordEnd has accepted, exactly as encoding/csv would. Most lines need only be split at
// delimiters, which takes a third of the time.
type splitter struct {
	text               []byte
	delimiter          rune
	offset, lineNumber int  // of the first unconsumed line
	isZeroCopy         bool // cells may share text's memory
	cells              []string
	fallbackReader     *csv.Reader
}

func newSplitter(text []byte, delimiter rune, line int) *splitter {
	return &splitter{text: text, delimiter: delimiter, lineNumber: line}
}

// readRecord returns a record's line, its text and its cells, which are nil at the end.
func (s *splitter) readRecord() (line int, text []byte, cells []string) {
	for s.offset < len(s.text) {
		start, end := s.offset, len(s.text)
		if i := bytes.IndexByte(s.text[start:], '\n'); i >= 0 {
			end = start + i
		}
		line, text = s.lineNumber, s.text[start:end]
		if end > start && s.text[end-1] == '\r' {
			text = text[:len(text)-1]
		}
		if len(text) > 0 && (s.delimiter >= utf8.RuneSelf || !s.splitLine(text)) {
			if s.fallbackReader == nil {
				s.fallbackReader = newStandardReader(s, s.delimiter)
			}
			cells, _ = s.fallbackReader.Read()
			return line, s.text[start:s.offset], cells
		}
		s.offset, s.lineNumber = min(end+1, len(s.text)), line+1
		if len(text) > 0 {
			return line, text, s.cells
		}
	}
	return s.lineNumber, nil, nil
}

// Read supplies s.fallback one line at a time, so that it does not buffer past its record.
func (s *splitter) Read(buffer []byte) (int, error) {
	if s.offset == len(s.text) {
		return 0, io.EOF
	}
	part := s.text[s.offset:min(s.offset+len(buffer), len(s.text))]
	if i := bytes.IndexByte(part, '\n'); i >= 0 {
		part = part[:i+1]
		s.lineNumber++
	}
	s.offset += len(part)
	return copy(buffer, part), nil
}

// splitLine sets s.cells, or returns false if a quoted cell contains a quote or a line break. It builds a bit mask of the
// delimiters in each 64 bytes, since searching for each in turn costs a branch misprediction per cell.
func (s *splitter) splitLine(text []byte) bool {
	const block = 64
	line := native.BytesToString(text)
	if !s.isZeroCopy {
		line = strings.Clone(line)
	}
	cells, start, delimiter := s.cells[:0], 0, byte(s.delimiter)
	for base := 0; base < len(text); base += block {
		for mask := findByteMask(text[base:min(base+block, len(text))], delimiter); mask != 0; mask &= mask - 1 {
			end := base + bits.TrailingZeros64(mask)
			cell := line[start:end]
			if line[start] == '"' {
				if cell[len(cell)-1] != '"' {
					continue // the delimiter is inside the quotes
				}
				cell = unquote(cell)
				if cell == needsFallback {
					return false
				}
			}
			cells, start = append(cells, cell), end+1
		}
	}
	cell := line[start:]
	if cell != "" && cell[0] == '"' {
		cell = unquote(cell)
		if cell == needsFallback {
			return false
		}
	}
	cells = append(cells, cell)
	s.cells = cells
	return true
}

const needsFallback = `"`

// unquote returns cell without its enclosing quotes, or needsFallback if it is unclosed or has other quotes.
func unquote(cell string) string {
	if inner, after, closed := strings.Cut(cell[1:], `"`); closed && after == "" {
		return inner
	}
	return needsFallback
}

// findByteMask sets bit i if text[i] is c. len(text) is at most 64.
func findByteMask(text []byte, c byte) (mask uint64) {
	const word = 8
	if len(text) < word {
		for i := range text {
			if text[i] == c {
				mask |= 1 << i
			}
		}
		return mask
	}
	last := len(text) - word
	for i := 0; i < last; i += word {
		mask |= findByteMaskInWord(binary.LittleEndian.Uint64(text[i:]), c) << (i & 63)
	}
	return mask | findByteMaskInWord(binary.LittleEndian.Uint64(text[last:]), c)<<(last&63)
}

// findByteMaskInWord sets bit i if byte i of w is c.
func findByteMaskInWord(w uint64, c byte) uint64 {
	const ones, low, gatherBits = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	w ^= ones * uint64(c)
	// The top bit stays clear only in zero bytes. The multiplication gathers those bits.
	return ^(w&low + low | w | low) * gatherBits >> 56
}
