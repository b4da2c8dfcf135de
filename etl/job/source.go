package job

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// ParseDelimiter parses s.Delimiter. It returns 0 if the delimiter is to be detected from the file.
func (s Source) ParseDelimiter() (rune, error) {
	named := map[string]rune{"": 0, "tab": '\t', `\t`: '\t', "comma": ',', "semicolon": ';', "pipe": '|', "space": ' '}
	if r, ok := named[strings.ToLower(s.Delimiter)]; ok {
		return r, nil
	}
	r, size := utf8.DecodeRuneInString(s.Delimiter)
	if size != len(s.Delimiter) || r == '"' || !isSyntaxCharacter(r) {
		return 0, fault.New(fault.Usage, "%s cannot be a delimiter", fault.Quote(s.Delimiter)).WithSetting("delimiter").
			WithHint(`Use one character, such as ";", or one of the words comma, semicolon, tab, pipe and space.`)
	}
	return r, nil
}

// ResolveEncoding returns the encoding that the setting names; the default is UTF-8.
func (s Source) ResolveEncoding() (encoding.Encoding, error) {
	name := strings.ToLower(strings.TrimSpace(s.Encoding))
	// Normalize Python's names, and ASCII, which the WHATWG index maps to windows-1252, accepting every byte.
	switch strings.NewReplacer("-", "", "_", "").Replace(name) {
	case "", "utf8sig", "ascii", "usascii":
		name = "utf-8"
	case "latin1":
		name = "latin1"
	case "macroman":
		name = "macintosh"
	case "utf16le":
		name = "utf-16le"
	case "utf16be":
		name = "utf-16be"
	}
	if charset, err := htmlindex.Get(name); err == nil && charset != encoding.Replacement {
		return charset, nil
	}
	// The WHATWG index omits the DOS and IBM code pages.
	if charset, err := ianaindex.IANA.Encoding(name); err == nil && charset != nil {
		return charset, nil
	}
	return nil, fault.New(fault.Usage, "%s is not a known encoding", fault.Quote(s.Encoding)).WithSetting("encoding").
		WithHint("Use a name such as utf-8, windows-1252, iso-8859-2, utf-16le, shift_jis or gb18030.")
}

// GetFormat returns the configured number and date format.
func (s Source) GetFormat() value.Format {
	return value.Format{DecimalMark: s.DecimalMark, DateFormat: s.DateFormat}
}

// NoQuote is the value of Source.Quote that turns quoting off.
const NoQuote = "none"

// Clone returns a copy that shares no slice with s.
func (s Source) Clone() Source {
	s.Columns = slices.Clone(s.Columns)
	s.NullValues = slices.Clone(s.NullValues)
	return s
}

// Equal reports whether every setting of s and other is the same.
func (s Source) Equal(other Source) bool { return reflect.DeepEqual(s, other) }

// SetHeaderRow sets HeaderRow and IsHeaderless from a line number, "none", or "" for automatic detection.
func (s *Source) SetHeaderRow(text string) error {
	line, err := strconv.Atoi(text)
	isNone := strings.EqualFold(text, "none")
	if text != "" && !isNone && (err != nil || line < 1) {
		return newSettingError("header_row", "header_row must be a line number, from 1, or none, not %s", fault.Quote(text))
	}
	s.HeaderRow, s.IsHeaderless = line, isNone
	return nil
}

// FormatHeaderRow is the inverse of SetHeaderRow.
func (s Source) FormatHeaderRow() string {
	switch {
	case s.IsHeaderless:
		return "none"
	case s.HeaderRow == 0:
		return ""
	}
	return strconv.Itoa(s.HeaderRow)
}

func (s *Source) readHeaderRow(n *node) error {
	if n.text == "" || s.SetHeaderRow(n.text) != nil {
		return n.newError("header_row must be a line number, from 1, or none, not %s", fault.Quote(n.text))
	}
	return nil
}

func (s *Source) readQuote(n *node) error {
	if n.kind == scalarNode && (strings.EqualFold(n.text, NoQuote) || n.isQuoted && n.text == "") {
		s.Quote = NoQuote
		return nil
	}
	return readText(&s.Quote)(n)
}

func (s *Source) readComment(n *node) error {
	if n.isEmpty() {
		return n.newError("comment has no value").WithHint(`YAML reads an unquoted # as its own comment. Write comment: "#".`)
	}
	return readOptionalText(&s.CommentPrefix)(n)
}

func (s *Source) readFooterRows(n *node) error {
	count, err := strconv.Atoi(n.text)
	if err != nil {
		return n.newError("footer_rows must be a number of lines, not %s", fault.Quote(n.text))
	}
	s.FooterRowCount = count
	return nil
}

// validateColumns checks the settings that name the columns.
func (s Source) validateColumns() error {
	if s.IsHeaderless && s.HeaderRow != 0 {
		return newSettingError("header_row", "header_row cannot be both none and %d", s.HeaderRow)
	}
	if len(s.Columns) > 0 && !s.IsHeaderless {
		return newSettingError("columns", "columns names the columns of a file that has no header").
			WithHint("Set header_row under source to none, or remove columns.")
	}
	seen := map[string]bool{}
	for _, name := range s.Columns {
		folded := strings.ToLower(strings.TrimSpace(name))
		if folded != "" && seen[folded] {
			return newSettingError("columns", "columns lists %s twice", fault.Quote(name)).WithHint("Give each column a different name.")
		}
		seen[folded] = true
	}
	return nil
}

// validateSyntax checks quote, escape, comment, null_values and footer_rows.
func (s Source) validateSyntax() error {
	const maxFooterRows = 1000
	delimiter, _ := s.ParseDelimiter() // Validate reports an invalid one
	isValidCharacter := func(text string) bool {
		return len(text) == 1 && text[0] > ' ' && isSyntaxCharacter(rune(text[0])) && text[0] < utf8.RuneSelf && rune(text[0]) != delimiter
	}
	hasLineBreak := func(text string) bool { return strings.ContainsAny(text, "\r\n") }
	switch {
	case s.Quote != "" && s.Quote != NoQuote && !isValidCharacter(s.Quote):
		return newSettingError("quote", "quote cannot be %s", fault.Quote(s.Quote)).
			WithHint(`Use none, or one ASCII punctuation character other than the delimiter, such as "'".`)
	case s.Escape != "" && !isValidCharacter(s.Escape):
		return newSettingError("escape", "escape cannot be %s", fault.Quote(s.Escape)).
			WithHint(`Use one ASCII punctuation character other than the delimiter, such as '\'.`)
	case hasLineBreak(s.CommentPrefix) || s.CommentPrefix != "" && strings.TrimSpace(s.CommentPrefix) == "":
		return newSettingError("comment", "comment cannot be %s", fault.Quote(s.CommentPrefix)).WithHint(`Use the text that starts a comment line, such as "#".`)
	case slices.ContainsFunc(s.NullValues, hasLineBreak):
		return newSettingError("null_values", "null_values cannot contain a line break").WithHint(`Write a backslash in single quotes, as in ['\N'].`)
	case s.FooterRowCount < 0 || s.FooterRowCount > maxFooterRows:
		return newSettingError("footer_rows", "footer_rows must be from 0 to %d, not %d", maxFooterRows, s.FooterRowCount)
	}
	return nil
}

// isSyntaxCharacter reports whether r can be a delimiter, quote or escape character.
func isSyntaxCharacter(r rune) bool {
	return !strings.ContainsRune("\r\n\x00\ufffd", r) && !unicode.In(r, unicode.L, unicode.N, unicode.M)
}
