package export

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"dimly/etl/value"
)

// appendCSV replaces encoding/csv, which would allocate a string for every number.
func (w *Writer) appendCSV(row []value.Value) {
	buf := w.buffer
	for i, v := range row {
		if i > 0 {
			buf = append(buf, ',')
		}
		switch v.Kind() {
		case value.KindNull:
		case value.KindInt, value.KindReal:
			buf = appendNumber(buf, v)
		case value.KindBlob:
			buf = append(buf, v.String()...)
		case value.KindText:
			text := v.Raw()
			if w.format == CSV && isFormula(text) {
				text = "'" + text
				w.escapedCount++
			}
			buf = appendCell(buf, text)
		}
	}
	if len(buf) == len(w.buffer) {
		buf = append(buf, `""`...) // readers skip a blank line
	}
	buf = append(buf, '\n')
	w.buffer = buf
}

func appendCell(buf []byte, text string) []byte {
	if !needsQuotes(text) {
		return append(buf, text...)
	}
	buf = append(buf, '"')
	buf = append(buf, strings.ReplaceAll(text, `"`, `""`)...)
	return append(buf, '"')
}

func needsQuotes(text string) bool {
	for i := range len(text) {
		if c := text[i]; c <= ',' && (c == ',' || c == '"' || c == '\n' || c == '\r' || c == '\t') {
			return true
		}
	}
	return text != "" && (text[0] == ' ' || text[len(text)-1] == ' ')
}

// isFormula reports whether a spreadsheet might evaluate text. Some trim leading whitespace first, and some
// treat full-width signs as their ASCII equivalents.
func isFormula(text string) bool {
	if text == "" {
		return false
	}
	if c := text[0]; c >= '0' && c < utf8.RuneSelf && c != '=' && c != '@' {
		return false
	}
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	switch first, _ := utf8.DecodeRuneInString(text); first {
	case '=', '@', '＝', '＠', '＋', '－':
		return true
	case '+', '-':
		return !isDigits(text[1:]) && !getNumberOrPhonePattern().MatchString(text)
	}
	return false
}

// isDigits is a fast path that avoids the regular expression for signed numbers and a lone sign.
func isDigits(text string) bool {
	for i := range len(text) {
		if c := text[i]; (c < '0' || c > '9') && c != '.' && c != ',' {
			return false
		}
	}
	return true
}

// getNumberOrPhonePattern returns a pattern for signed text that cannot reference a function or a cell.
var getNumberOrPhonePattern = sync.OnceValue(func() *regexp.Regexp {
	const (
		number = `[-+] ?(\p{Sc} ?)?[.,]?\d[\d.,'\p{Zs}]*([eE][-+]?\d+)?[%\p{Sc}]?`
		phone  = `\+[ (]*\d[\d\p{Zs}()./-]*(,? ?(?i:x|ext\.?|#) ?\d+)?`
	)
	return regexp.MustCompile(`^(` + number + `|` + phone + `|-+)$`)
})
