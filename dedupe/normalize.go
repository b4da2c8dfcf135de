package dedupe

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"
)

// Fingerprint is the hash of the values that rows are grouped by. It is zero if they are all empty.
type Fingerprint xxh3.Uint128

// columnSeparator separates the columns of a Row's Text.
const columnSeparator = "\x00"

// Matcher converts a row's values to match keys. It is not safe for concurrent use.
type Matcher struct {
	matchMode MatchMode
	key, text []byte
	words     [][]byte
}

// NewMatcher returns a Matcher for one comparison mode.
func NewMatcher(match MatchMode) *Matcher { return &Matcher{matchMode: match} }

// ComputeKey returns a row's Fingerprint and, for MatchSimilar, its Text.
func (m *Matcher) ComputeKey(values []string) (Fingerprint, string) {
	m.key, m.text = m.key[:0], m.text[:0]
	empty := true
	for i, v := range values {
		start := len(m.key)
		if m.matchMode == MatchExact {
			m.key = append(m.key, v...)
		} else {
			if i > 0 {
				m.text = append(m.text, columnSeparator...)
			}
			from := len(m.text)
			m.text = appendNormalized(m.text, v)
			m.key = m.appendSortedWords(m.key, m.text[from:])
		}
		empty = empty && len(m.key) == start
		m.key = binary.LittleEndian.AppendUint32(m.key, uint32(len(m.key)-start))
	}
	switch {
	case empty:
		return Fingerprint{}, ""
	case m.matchMode == MatchSimilar:
		return Fingerprint(xxh3.Hash128(m.key)), string(m.text)
	}
	return Fingerprint(xxh3.Hash128(m.key)), ""
}

// appendSortedWords appends folded with its words sorted. Numbers go last and keep their input order, since 2024-01-02 is not
// 2024-02-01.
func (m *Matcher) appendSortedWords(dst, folded []byte) []byte {
	m.words = m.words[:0]
	start := 0
	for i, b := range folded {
		if b == ' ' {
			m.words, start = append(m.words, folded[start:i]), i+1
		}
	}
	m.words = append(m.words, folded[start:])
	if len(m.words) == 1 {
		return append(dst, folded...)
	}
	slices.SortStableFunc(m.words, func(a, b []byte) int {
		switch numberA, numberB := isDigit(a[0]), isDigit(b[0]); {
		case numberA && numberB:
			return 0
		case numberA:
			return 1
		case numberB:
			return -1
		}
		return bytes.Compare(a, b)
	})
	for _, word := range m.words {
		dst = append(append(dst, word...), ' ')
	}
	return dst[:len(dst)-1]
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }

// appendNormalized appends text in lower case without accents, with single spaces between words. Punctuation separates
// words, except in Baker's, J.R., 1.5 and -2.
func appendNormalized(dst []byte, text string) []byte {
	if !IsASCII(text) {
		text = foldText(text)
	}
	start, needsSpace := len(dst), false
	for i, r := range text {
		switch {
		case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		case 'A' <= r && r <= 'Z':
			r += 'a' - 'A'
		case r == '-' && i == 0 && len(text) > 1 && isDigit(text[1]):
		case r == ' ' || r == ',' || r == '-':
			needsSpace = true
			continue
		case r == '\'' || r == '’' || r == '`', r == '.' && isPeriodBetweenInitials(text, i), unicode.Is(unicode.Cf, r):
			continue
		case r == '.' && i > 0 && i+1 < len(text) && isDigit(text[i-1]) && isDigit(text[i+1]):
		case !unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark, unicode.Symbol):
			needsSpace = true
			continue
		}
		if needsSpace && len(dst) > start {
			dst = append(dst, ' ')
		}
		dst, needsSpace = utf8.AppendRune(dst, r), false
	}
	return dst
}

// foldText applies compatibility normalization, case folding and accent removal.
func foldText(text string) string {
	latin := foldedLatinTable()
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		switch {
		case r < utf8.RuneSelf:
			b.WriteByte(byte(r))
		case int(r) < len(latin):
			b.WriteString(latin[r])
		default:
			return foldUnicode(text)
		}
	}
	return b.String()
}

func foldUnicode(text string) string {
	return RemoveAccents(strings.ToLower(strings.ToUpper(norm.NFKC.String(strings.ReplaceAll(text, "´", "'")))))
}

// foldedLatinTable caches foldUnicode for the Latin blocks, whose characters fold independently of context.
var foldedLatinTable = sync.OnceValue(func() []string {
	table := make([]string, 0x250)
	for r := range table {
		table[r] = foldUnicode(string(rune(r)))
	}
	return table
})

// isPeriodBetweenInitials reports whether the period at index i is between two single letters.
func isPeriodBetweenInitials(text string, i int) bool {
	letter := func(offset int) bool {
		return offset >= 0 && offset < len(text) && (text[offset] >= utf8.RuneSelf || unicode.IsLetter(rune(text[offset])))
	}
	return letter(i-1) && !letter(i-2) && letter(i+1) && !letter(i+2)
}

// IsASCII reports whether text has only ASCII characters.
func IsASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// asciiReplacements transliterates the letters that have no Unicode decomposition.
var asciiReplacements = map[rune]string{
	'ß': "ss", 'æ': "ae", 'Æ': "AE", 'œ': "oe", 'Œ': "OE", 'ø': "o", 'Ø': "O", 'ł': "l", 'Ł': "L",
	'đ': "d", 'Đ': "D", 'ð': "d", 'Ð': "D", 'þ': "th", 'Þ': "Th", 'ı': "i", 'ħ': "h", 'Ħ': "H",
}

// RemoveAccents removes accents. It keeps the combining marks of scripts such as Devanagari and kana, where they distinguish
// words.
func RemoveAccents(text string) string {
	if IsASCII(text) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range norm.NFD.String(text) {
		switch {
		case r < utf8.RuneSelf:
			b.WriteByte(byte(r))
		case 0x300 <= r && r <= 0x36f:
		case asciiReplacements[r] != "":
			b.WriteString(asciiReplacements[r])
		default:
			b.WriteRune(r)
		}
	}
	return norm.NFC.String(b.String())
}
