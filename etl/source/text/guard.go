package text

import (
	"bufio"
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"

	"dimly/etl/fault"
)

// utf8MismatchDetector refuses UTF-8 input when another encoding is configured. A legacy encoding accepts nearly any bytes, so its decoder
// would silently turn São into SÃ£o, and the load would store that as a change.
type utf8MismatchDetector struct {
	reader    *bufio.Reader
	encoding  Encoding
	charset   encoding.Encoding
	lineCount int
	isChecked bool
}

// Read passes ASCII through, and checks the buffered text from the first non-ASCII byte on.
func (g *utf8MismatchDetector) Read(buffer []byte) (int, error) {
	if g.isChecked {
		return g.reader.Read(buffer)
	}
	// A Peek error is returned again by Read.
	next, _ := g.reader.Peek(min(len(buffer), g.reader.Size()))
	switch other := slices.IndexFunc(next, func(c byte) bool { return c >= utf8.RuneSelf }); {
	case other > 0:
		buffer = buffer[:other]
	case other == 0:
		g.isChecked = true
		if text, _ := g.reader.Peek(g.reader.Size()); g.isUTF8(text) {
			return 0, g.newMismatchError(text)
		}
	default:
		buffer = buffer[:max(len(next), 1)]
	}
	n, err := g.reader.Read(buffer)
	g.lineCount += countLines(buffer[:n])
	return n, err
}

func (g *utf8MismatchDetector) isUTF8(text []byte) bool {
	if len(text) == g.reader.Size() { // the last character may be truncated
		text = bytes.TrimRightFunc(text, func(r rune) bool { return r == utf8.RuneError })
	}
	minSize := 8 // a few characters of a two-byte encoding can be valid UTF-8 by chance
	if _, isSingleByte := g.charset.(*charmap.Charmap); isSingleByte {
		minSize = 1
	}
	return utf8.Valid(text) && len(text)-utf8.RuneCount(text) >= minSize
}

func (g *utf8MismatchDetector) newMismatchError(text []byte) error {
	first, _ := utf8.DecodeRune(text)
	misdecoded, _ := g.charset.NewDecoder().String(string(first)) // invalid input becomes U+FFFD
	return fault.New(fault.Refused, "this is UTF-8 text, and as %s its %s would be read as %s",
		g.encoding.name, fault.Quote(string(first)), fault.Quote(misdecoded)).
		WithLocation(g.encoding.fileName, g.lineCount+1).WithSetting("encoding").
		WithHint("Set encoding under source to utf-8, or save the file with a byte order mark (CSV UTF-8 in Excel), which any job reads.")
}
