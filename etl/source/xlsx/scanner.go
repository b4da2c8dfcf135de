package xlsx

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"dimly/etl/source"
)

var errMalformedXML = errors.New("its XML is malformed or incomplete")

// xmlScanner is a pull parser for the XML that workbooks use: it has no DTD, and ignores namespaces. It is several times
// as fast as encoding/xml. After an error, which it keeps in err, every element appears to end.
type xmlScanner struct {
	reader      io.Reader
	buffer      []byte
	unreadBytes []byte // the end of buffer
	atEOF       bool
	bytesRead   int64
	err         error

	// The last start tag. The slices are valid until the next token is read.
	name          []byte
	attributes    []xmlAttribute
	depth         int  // the number of open elements
	isSelfClosing bool // its end has not been reported yet
}

type xmlAttribute struct{ name, value []byte }

func (s *xmlScanner) setError(err error) {
	if s.err == nil {
		s.err = err
	}
}

// findChild advances to the next child of the open element at depth, and returns false at that element's end.
func (s *xmlScanner) findChild(depth int) bool {
	for s.err == nil && s.depth >= depth {
		before := s.depth
		s.readToken(nil)
		if s.depth > before && before == depth {
			return true
		}
	}
	return false
}

// findNamedChild is findChild for the children that have name.
func (s *xmlScanner) findNamedChild(depth int, name string) bool {
	for s.findChild(depth) {
		if string(s.name) == name {
			return true
		}
	}
	return false
}

// appendText appends the character data of the current element to text, and consumes the element.
func (s *xmlScanner) appendText(text []byte) []byte {
	for depth := s.depth; s.err == nil && s.depth >= depth; {
		s.readToken(&text)
		if len(text) > source.MaxCellBytes {
			s.setError(source.NewTooLongError("cell", source.MaxCellBytes))
		}
	}
	return text
}

// getAttribute returns the decoded value of the attribute that has the local name, or "".
func (s *xmlScanner) getAttribute(name string) string {
	for _, attribute := range s.attributes {
		if string(trimNamespace(attribute.name)) == name && !bytes.HasPrefix(attribute.name, []byte("xmlns:")) {
			return string(s.appendDecoded(nil, attribute.value))
		}
	}
	return ""
}

// readToEnd consumes the rest of the input, which makes archive/zip verify its checksum.
func (s *xmlScanner) readToEnd() {
	for s.findChild(1) {
		continue
	}
	for s.err == nil && !s.atEOF {
		s.unreadBytes = nil
		s.fillBuffer()
	}
}

// readToken consumes character data, which it appends to text unless that is nil, and the markup after it.
func (s *xmlScanner) readToken(text *[]byte) {
	if s.isSelfClosing {
		s.isSelfClosing = false
		s.depth--
		return
	}
	for s.err == nil {
		start := 0
		if len(s.unreadBytes) == 0 || s.unreadBytes[0] != '<' {
			start = bytes.IndexByte(s.unreadBytes, '<')
		}
		if start >= 0 {
			if size, cdata := s.parseMarkup(s.unreadBytes[start:]); size > 0 {
				if text != nil {
					*text = append(s.appendDecoded(*text, s.unreadBytes[:start]), cdata...)
				}
				s.unreadBytes = s.unreadBytes[start+size:]
				return
			}
		}
		s.fillBuffer()
	}
}

// parseMarkup parses the tag, comment, processing instruction or CDATA section at the start of data. size is 0 if it is incomplete.
func (s *xmlScanner) parseMarkup(data []byte) (size int, cdata []byte) {
	const cdataStart, cdataEnd = "<![CDATA[", "]]>"
	measureThrough := func(terminator string) int {
		if index := bytes.Index(data, []byte(terminator)); index >= 0 {
			return index + len(terminator)
		}
		return 0
	}
	switch {
	case len(data) < len("<a>"):
	case data[1] == '/':
		if size = bytes.IndexByte(data, '>') + 1; size > 0 {
			s.depth--
		}
	case data[1] == '?':
		size = measureThrough("?>")
	case data[1] != '!':
		size = s.parseStartTag(data)
	case bytes.HasPrefix(data, []byte("<!--")):
		size = measureThrough("-->")
	case bytes.HasPrefix(data, []byte(cdataStart)):
		if size = measureThrough(cdataEnd); size > 0 {
			cdata = data[len(cdataStart) : size-len(cdataEnd)]
		}
	case len(data) >= len(cdataStart):
		s.setError(errMalformedXML)
	}
	return size, cdata
}

// parseStartTag returns the size of the start tag in data, or 0 if it is incomplete.
func (s *xmlScanner) parseStartTag(data []byte) int {
	const maxAttributeCount = 1000
	i, nameStart := 1, 1
	for ; i < len(data) && data[i] > ' ' && data[i] != '>' && data[i] != '/'; i++ {
		if data[i] == ':' {
			nameStart = i + 1
		}
	}
	s.name, s.attributes = data[nameStart:i], s.attributes[:0]
	for start, end := i, i; i < len(data); i++ {
		switch c := data[i]; c {
		case '>':
			s.isSelfClosing = data[i-1] == '/'
			s.depth++
			return i + 1
		case '"', '\'':
			size := bytes.IndexByte(data[i+1:], c)
			if size < 0 || len(s.attributes) == maxAttributeCount {
				return 0
			}
			s.attributes = append(s.attributes, xmlAttribute{data[start:end], data[i+1 : i+1+size]})
			i += size + 1
		case '<':
			s.setError(errMalformedXML)
			return 0
		case ' ', '\t', '\r', '\n', '=':
		default:
			if end != i {
				start = i
			}
			end = i + 1
		}
	}
	return 0
}

func trimNamespace(name []byte) []byte { return name[bytes.IndexByte(name, ':')+1:] }

// fillBuffer reads more input after s.unread.
func (s *xmlScanner) fillBuffer() {
	const minBufferSize = 64 << 10
	switch {
	case s.atEOF:
		s.setError(errMalformedXML)
		return
	case len(s.unreadBytes) >= source.MaxRowBytes:
		s.setError(source.NewTooLongError("XML element", source.MaxRowBytes))
		return
	case len(s.unreadBytes) == len(s.buffer):
		s.buffer = make([]byte, max(2*len(s.buffer), minBufferSize))
	}
	size := copy(s.buffer, s.unreadBytes)
	for size < len(s.buffer) && !s.atEOF && s.err == nil {
		count, err := s.reader.Read(s.buffer[size:])
		size += count
		s.bytesRead += int64(count)
		if s.atEOF = err == io.EOF; !s.atEOF {
			s.setError(err)
		}
	}
	s.unreadBytes = s.buffer[:size]
}

// appendDecoded appends raw to text, with its references replaced and its line ends normalized.
func (s *xmlScanner) appendDecoded(text, raw []byte) []byte {
	if bytes.IndexByte(raw, '\r') >= 0 {
		raw = bytes.ReplaceAll(raw, []byte("\r\n"), []byte("\n"))
	}
	for {
		index := bytes.IndexByte(raw, '&')
		if index < 0 {
			return append(text, raw...)
		}
		name, rest, isTerminated := bytes.Cut(raw[index+1:], []byte(";"))
		character, ok := resolveReference(name)
		if !ok || !isTerminated {
			s.setError(errMalformedXML)
			return text
		}
		text, raw = utf8.AppendRune(append(text, raw[:index]...), character), rest
	}
}

// resolveReference returns the character that &name; stands for.
func resolveReference(name []byte) (rune, bool) {
	switch string(name) {
	case "amp":
		return '&', true
	case "lt":
		return '<', true
	case "gt":
		return '>', true
	case "quot":
		return '"', true
	case "apos":
		return '\'', true
	}
	digits, isNumeric := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hexDigits, isHex := bytes.CutPrefix(digits, []byte("x")); isHex {
		digits, base = hexDigits, 16
	}
	code, err := strconv.ParseUint(string(digits), base, 31)
	return rune(code), isNumeric && err == nil && utf8.ValidRune(rune(code))
}
