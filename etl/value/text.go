package value

import (
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// firstCombiningLeadByte is the first byte of U+0300 in UTF-8. Text made of smaller bytes is always in NFC.
const firstCombiningLeadByte = 0xCC

// NormalizeCell returns a cell as it is compared and stored: trimmed, in NFC, and with \n for line breaks.
func NormalizeCell(cell string) string {
	cell = Trim(cell)
	for i := range len(cell) {
		if c := cell[i]; c >= firstCombiningLeadByte || c == '\r' {
			cell = strings.ReplaceAll(strings.ReplaceAll(cell, "\r\n", "\n"), "\r", "\n")
			return norm.NFC.String(cell)
		}
	}
	return cell
}

// Trim removes the padding around a cell: spaces of every kind, byte order marks, and the Ctrl-Z
// with which Windows' copy command ends a file.
func Trim(cell string) string {
	if IsTrimmed(cell) {
		return cell
	}
	return strings.TrimFunc(cell, isPadding)
}

// IsTrimmed is a fast check that Trim would not change cell. It may give false negatives.
func IsTrimmed(cell string) bool {
	return cell == "" || cell[0]-'!' <= '~'-'!' && cell[len(cell)-1]-'!' <= '~'-'!'
}

func isPadding(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

// IsComposed is a fast check that text is in NFC, so that its cells need only Trim. It may give false negatives.
func IsComposed(text []byte) bool {
	for {
		// The skipped prefix is stable, and a mark that combines with it fails QuickSpan.
		text = text[measureStablePrefix(text):]
		if len(text) == 0 {
			return true
		}
		end, allStable := 0, true
		for ; end < len(text) && text[end] >= utf8.RuneSelf; end++ {
			allStable = allStable && isNFCStable(text[end])
		}
		if !allStable && norm.NFC.QuickSpan(text[:end]) < end {
			return false
		}
		text = text[end:]
	}
}

// isNFCStable reports whether a byte starts no character that NFC could change or join to the one
// before it. That avoids a table lookup per character for Cyrillic, Chinese and most Korean.
func isNFCStable(c byte) bool {
	return c < firstCombiningLeadByte || c == 0xD0 || c == 0xD1 || c >= 0xE4 && c <= 0xE9 || c == 0xEB || c == 0xEC
}

// measureStablePrefix returns the number of leading bytes that are below firstCombiningLeadByte.
func measureStablePrefix(text []byte) int {
	const word, high = 8, 0x8080808080808080
	rest := text
	for ; len(rest) >= word; rest = rest[word:] {
		// A byte is firstCombiningLeadByte or more when its top bit is set and its other bits carry into it.
		w := binary.LittleEndian.Uint64(rest)
		if found := w & (w&^high + 0x3434343434343434) & high; found != 0 {
			return len(text) - len(rest) + bits.TrailingZeros64(found)/word
		}
	}
	for len(rest) > 0 && rest[0] < firstCombiningLeadByte {
		rest = rest[1:]
	}
	return len(text) - len(rest)
}

// SanitizeForTerminal makes text safe to print on one terminal line: control characters, including ESC, and bidi marks become visible symbols.
func SanitizeForTerminal(text string) string {
	return strings.Map(func(r rune) rune {
		const controlPictures = '\u2400'
		switch {
		case r == '\n' || r == '\u2028' || r == '\u2029':
			return '↵'
		case r == '\t':
			return '⇥'
		case r < ' ':
			return controlPictures + r
		case r < '\x7f':
			return r
		case r == '\x7f':
			return '␡'
		case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
			return utf8.RuneError
		}
		return r
	}, text)
}
