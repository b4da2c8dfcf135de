package value

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
	"golang.org/x/text/width"
)

const (
	maxSafeIntDigitCount   = 18  // always fit an int64
	maxSafeFloatDigitCount = 15  // always round-trip through a float64
	maxNumberLength        = 400 // characters; more than any float64 written out in full
)

type numberParts struct {
	isNegative                  bool
	integerPart, fractionalPart string // integerPart may contain thousands separators
	exponent                    string // with its e
	groupSeparator              rune   // the thousands separator, or 0
}

// scanNumber tokenizes a number with the decimal mark mark. 0 means a point, without thousands separators.
func scanNumber(cell string, mark byte) (n numberParts, ok bool) {
	n, ok = scanDigits(cell, mark)
	if !ok {
		if plain := normalizeNumber(cell); plain != cell {
			return scanDigits(plain, mark)
		}
	}
	return n, ok
}

// normalizeNumber rewrites full-width digits, and the accounting negatives (5) and 5-.
func normalizeNumber(cell string) string {
	cell = width.Fold.String(cell)
	inner, isNegative := strings.CutSuffix(cell, "-")
	if len(cell) > 1 && cell[0] == '(' && cell[len(cell)-1] == ')' {
		inner, isNegative = cell[1:len(cell)-1], true
	}
	if isNegative {
		return "-" + inner
	}
	return cell
}

func scanDigits(cell string, mark byte) (n numberParts, ok bool) {
	rest, isNegative := cutSign(cell)
	n.isNegative = isNegative
	start := rest
	n.integerPart, rest = cutDigits(rest)
	if mark == 0 {
		mark = '.'
	} else {
		n.groupSeparator, rest = cutThousandsGroups(n.integerPart, rest, mark)
		n.integerPart = start[:len(start)-len(rest)]
	}
	if rest != "" && rest[0] == mark {
		n.fractionalPart, rest = cutDigits(rest[1:])
	}
	if rest != "" && rest[0]|0x20 == 'e' && n.groupSeparator == 0 {
		exponentText := rest[1:]
		if exponentText != "" && (exponentText[0] == '+' || exponentText[0] == '-') {
			exponentText = exponentText[1:]
		}
		if digits, after := cutDigits(exponentText); digits != "" && after == "" {
			n.exponent, rest = rest, ""
		}
	}
	return n, rest == "" && (n.integerPart != "" || n.fractionalPart != "")
}

func cutSign(text string) (rest string, isNegative bool) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return strings.CutPrefix(text, "−")
}

// cutThousandsGroups removes the thousands groups that follow leadingDigits, if they are well formed.
func cutThousandsGroups(leadingDigits, text string, mark byte) (group rune, rest string) {
	if text == "" || text[0] == mark || leadingDigits == "" || len(leadingDigits) > 3 || leadingDigits[0] == '0' {
		return 0, text
	}
	group, size := utf8.DecodeRuneInString(text)
	if !strings.ContainsRune(".,' ’\u00a0\u202f\u2009", group) {
		return 0, text
	}
	// Indian numbers group by two before the last three, as in 12,34,567.
	allowsPairs := group == ',' && len(leadingDigits) <= 2
	var digits string
	for rest = text; strings.HasPrefix(rest, text[:size]); {
		afterPair := len(digits) == 2
		digits, rest = cutDigits(rest[size:])
		switch {
		case len(digits) == 2 && allowsPairs:
		case len(digits) == 3 && afterPair:
			return group, rest
		case len(digits) == 3:
			allowsPairs = false
		default:
			return 0, text
		}
	}
	if len(digits) != 3 {
		return 0, text
	}
	return group, rest
}

// ParseDigits parses a cell of 1 to maxSafeIntDigitCount digits and nothing else.
func ParseDigits(cell string) (n int64, ok bool) {
	for i := range len(cell) {
		if !isDigit(cell[i]) {
			return 0, false
		}
		n = n*10 + int64(cell[i]-'0')
	}
	return n, cell != "" && len(cell) <= maxSafeIntDigitCount
}

func (p Parser) parseNumber(cell string) (Value, error) {
	if n, ok := ParseDigits(cell); ok {
		return Int(n), nil
	}
	n, ok := scanNumber(cell, p.decimalMark)
	if !ok {
		return Value{}, p.newNumberError(cell)
	}
	v, ok := n.toValue()
	switch {
	case ok && (v.kind == KindInt || p.typ == Decimal):
		return v, nil
	case p.typ == Integer && ok && v.Real() > -(1<<63) && v.Real() < 1<<63:
		return Value{}, newCellError(cell, "is not an integer")
	}
	return Value{}, newCellError(cell, "has more digits than a stored number keeps; use the type text")
}

func (p Parser) newNumberError(cell string) error {
	problem := "is not a number"
	if p.typ == Integer {
		problem = "is not an integer"
	}
	if _, unit := CutUnit(cell); unit != "" {
		return &UnitError{Cell: strings.Clone(cell), Unit: unit}
	}
	if ClassifyNumber(cell) != NotANumber {
		problem += fmt.Sprintf(` in this column's format (decimal: "%c")`, cmp.Or(p.decimalMark, '.'))
	}
	return newCellError(cell, problem)
}

func appendDigits(n int64, digits string) int64 {
	for i := range len(digits) {
		if isDigit(digits[i]) {
			n = n*10 + int64(digits[i]-'0')
		}
	}
	return n
}

// toValue returns the number, or false if storing it would change its digits.
func (n numberParts) toValue() (Value, bool) {
	fraction := strings.TrimRight(n.fractionalPart, "0")
	size := len(n.integerPart) + len(fraction)
	if n.exponent != "" || size > maxSafeIntDigitCount || fraction != "" && size > maxSafeFloatDigitCount {
		return n.toValueSlow()
	}
	digits := appendDigits(appendDigits(0, n.integerPart), fraction)
	if n.isNegative {
		digits = -digits
	}
	if fraction == "" {
		return Int(digits), true
	}
	// Both are exact, so their quotient is the nearest float, as strconv would find.
	return Real(float64(digits) / math.Pow10(len(fraction))), true
}

func (n numberParts) toValueSlow() (Value, bool) {
	whole := n.integerPart
	if n.groupSeparator != 0 {
		whole = strings.ReplaceAll(whole, string(n.groupSeparator), "")
	}
	text := "0" + whole + "." + n.fractionalPart + "0" + n.exponent
	if n.isNegative {
		text = "-" + text
	}
	if len(text) > maxNumberLength {
		return Value{}, false
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return Value{}, false
	}
	if f == 0 {
		return Int(0), strings.Trim(whole+n.fractionalPart, "0") == ""
	}
	var exact, stored apd.Decimal
	if _, _, err := exact.SetString(text); err != nil {
		return Value{}, false
	}
	if i, err := exact.Int64(); err == nil {
		return Int(i), true
	}
	if _, err := stored.SetFloat64(f); err != nil {
		return Value{}, false
	}
	return Real(f), stored.Cmp(&exact) == 0
}

// NumberClass is the evidence that one cell gives for its column's decimal mark.
type NumberClass uint8

// The classes of cell.
const (
	NotANumber       NumberClass = iota
	EitherMark                   // 12 or 1 234: the same number both ways
	PointMark                    // 12.5 or 1,234,567
	CommaMark                    // 12,5
	GroupedCommaMark             // 1.234,5 or 1.234.567: a decimal comma, and dots between thousands
	AmbiguousDot                 // 1.234
	AmbiguousComma               // 1,234
)

// ClassifyNumber classifies cell by the decimal marks that parse it.
func ClassifyNumber(cell string) NumberClass {
	point, isPoint := scanNumber(cell, '.')
	comma, isComma := scanNumber(cell, ',')
	switch {
	case isPoint && isComma && comma.groupSeparator == '.':
		return AmbiguousDot
	case isPoint && isComma && point.groupSeparator == ',':
		return AmbiguousComma
	case isPoint && isComma:
		return EitherMark
	case isPoint:
		return PointMark
	case isComma && comma.groupSeparator == '.':
		return GroupedCommaMark
	case isComma:
		return CommaMark
	}
	return NotANumber
}

// IsNullMarker reports whether cell is a common notation for a missing value.
func IsNullMarker(cell string) bool {
	return cell != "" && !isDigit(cell[0]) && slices.ContainsFunc([]string{
		"NA", "N/A", "NaN", "NULL", "None", `\N`, "-", "#N/A", "#DIV/0!", "#VALUE!", "#REF!",
	}, func(marker string) bool { return strings.EqualFold(cell, marker) })
}

// IsYear reports whether n is in the range of the years that business data has.
func IsYear(n int64) bool { return n >= 1800 && n <= 2100 }

// UnitError is the error for a number with a currency or percent sign.
type UnitError struct {
	Cell string
	Unit string
}

func (e *UnitError) Error() string {
	return newCellError(e.Cell, "is not a number until a replace step removes its "+e.Unit+" sign").Error()
}

// CutUnit splits a cell like $1,200, -$5 or 12 % into its number and its currency or percent sign.
// unit is "" for any other cell.
func CutUnit(cell string) (number, unit string) {
	for _, r := range cell {
		if r != '%' && !unicode.Is(unicode.Sc, r) {
			continue
		}
		before, after, _ := strings.Cut(cell, string(r))
		number = Trim(before + after)
		if strings.ContainsAny(before, "0123456789") && strings.ContainsAny(after, "0123456789") || ClassifyNumber(number) == NotANumber {
			break
		}
		return number, string(r)
	}
	return cell, ""
}

// IsRounded reports whether a cell is an exponent form with fewer significant digits than the integer that
// it stands for, as when a spreadsheet saves 4006381333931 as 4.00638E+12. Unless isNumber is set, a code
// such as 12E3, which has neither a decimal mark nor a signed exponent, is not one.
func IsRounded(cell string, isNumber bool) bool {
	return len(cell) >= len("1e3") && cell[0] <= '9' && hasShortMantissa(cell, isNumber)
}

func hasShortMantissa(cell string, isNumber bool) bool {
	const maxExponentDigits = 3
	index := len(cell) - 1
	for index > max(len(cell)-1-maxExponentDigits, 0) && isDigit(cell[index]) {
		index--
	}
	if index <= 0 || cell[index] != '+' && cell[index]|0x20 != 'e' {
		return false
	}
	if !isNumber && !strings.ContainsAny(cell, ".,+") {
		return false
	}
	n, ok := scanNumber(strings.Replace(cell, ",", ".", 1), 0)
	if !ok || n.exponent == "" {
		return false
	}
	exponent, err := strconv.Atoi(n.exponent[1:])
	return err != nil || exponent > len(n.fractionalPart)
}
