package export

import (
	"fmt"
	"math"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"dimly/etl/value"
)

// buildJSONKeys adds a numeric suffix to a duplicate name, because a JSON parser would keep only one of its values.
func buildJSONKeys(header []string) []string {
	usedNames := make(map[string]bool, len(header))
	for _, name := range header {
		usedNames[name] = true
	}
	lastSuffixes := make(map[string]int, len(header))
	members := make([]string, len(header))
	for i, name := range header {
		member := name
		lastSuffixes[name]++
		if lastSuffixes[name] > 1 {
			for usedNames[name+"_"+strconv.Itoa(lastSuffixes[name])] {
				lastSuffixes[name]++
			}
			member = name + "_" + strconv.Itoa(lastSuffixes[name])
			usedNames[member] = true
		}
		members[i] = string(appendString(nil, member)) + ":"
	}
	return members
}

func (w *Writer) appendJSON(row []value.Value) {
	buf := w.buffer
	if w.rowCount > 0 {
		buf = append(buf, ',')
	}
	buf = append(buf, "\n{"...)
	for i, v := range row {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = append(buf, w.jsonKeys[i]...)
		switch {
		case v.IsNull():
			buf = append(buf, "null"...)
		case v.Kind() == value.KindInt, v.Kind() == value.KindReal && !math.IsInf(v.Real(), 0):
			buf = appendNumber(buf, v)
		default:
			buf = appendString(buf, v.String())
		}
	}
	buf = append(buf, '}')
	w.buffer = buf
}

func appendString(buf []byte, text string) []byte {
	buf = append(buf, '"')
	for _, r := range text {
		switch r {
		case '"', '\\':
			buf = append(buf, '\\', byte(r))
		case '\n':
			buf = append(buf, `\n`...)
		default:
			buf = appendRune(buf, r)
		}
	}
	return append(buf, '"')
}

// SanitizeJSON escapes the terminal control characters that encoding/json leaves unescaped. The decoded value is unchanged.
func SanitizeJSON(compact []byte) []byte {
	var buf []byte
	for _, r := range string(compact) {
		buf = appendRune(buf, r)
	}
	return buf
}

// appendRune escapes control and direction characters, so JSON is both exact and safe on a terminal.
func appendRune(buf []byte, r rune) []byte {
	if r >= ' ' && r <= '~' {
		return append(buf, byte(r))
	}
	if !unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) {
		return utf8.AppendRune(buf, r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		buf = fmt.Appendf(buf, `\u%04x`, unit)
	}
	return buf
}
