package formula

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// comparator compares two values that are not NULL.
type comparator func(a, b runtimeValue) (int, error)

func compareTexts(a, b runtimeValue) (int, error)   { return strings.Compare(a.text, b.text), nil }
func compareNumbers(a, b runtimeValue) (int, error) { return a.number.Cmp(&b.number), nil }

func (c *compiler) compileComparison(operator string, left, right node, span sourceSpan) node {
	equality := operator == "==" || operator == "!="
	if equality && (left.isBlank() || right.isBlank()) {
		if left.isBlank() {
			left = right
		}
		return newIsBlankNode(left, operator == "==", span)
	}
	operands := []node{left, right}
	order := c.selectComparator(operands, equality)
	less, equal, greater := operator[0] == '<' || operator == "!=", operator != "!=" && len(operator) == 2, operator[0] == '>' || operator == "!="
	a, b := operands[0].eval, operands[1].eval
	return node{kind: kindBool, span: span, eval: func(r *Runner) runtimeValue {
		x, y := a(r), b(r)
		if !x.isValid || !y.isValid {
			return runtimeValue{}
		}
		sign, err := order(x, y)
		if err != nil {
			return r.recordError(c.newRowError(x, err))
		}
		return newBool(sign < 0 && less || sign == 0 && equal || sign > 0 && greater)
	}}
}

func newIsBlankNode(n node, expected bool, span sourceSpan) node {
	return node{kind: kindBool, span: span, eval: func(r *Runner) runtimeValue { return newBool(n.eval(r).isBlank(n.kind) == expected) }}
}

// selectComparator coerces operands to a common kind and returns its comparator. A typed operand determines the kind. With
// only cells and text, the values determine it at run time.
func (c *compiler) selectComparator(operands []node, equality bool) comparator {
	k, cells := kindNull, 0
	inferType := !equality && !slices.ContainsFunc(operands, func(n node) bool { return n.isExplicitText })
	for _, n := range operands {
		switch {
		case n.kind == kindCell:
			cells++
		case n.kind == kindText && n.isLiteral && inferType && isDecimalLiteral(n.eval(nil).text):
			k = max(k, kindNumber)
		case inferType && isDateLiteral(n):
			k = max(k, kindDate)
		default:
			k = max(k, n.kind)
		}
	}
	switch {
	case k > kindText:
		for i, n := range operands {
			operands[i] = c.coerce(n, k)
		}
		if k == kindNumber {
			return compareNumbers
		}
		return compareTexts
	case equality && cells < 2 && !isDateLiteral(operands[0]) && !isDateLiteral(operands[1]), !equality && !inferType:
		return compareTexts
	}
	var all node
	for _, n := range operands {
		all.sourceColumnIndexes = append(all.sourceColumnIndexes, n.sourceColumnIndexes...)
		if n.kind == kindText && !n.isLiteral {
			all.kind = kindText
		}
	}
	find := c.env.GetLenientReader
	if find == nil {
		find = c.env.GetReader
	}
	return newDynamicComparator(c.newReader(all, kindNumber, find), c.newReader(all, kindDate, find), equality)
}

// newDynamicComparator compares two numbers as numbers, two dates as dates and two other texts as text. Ordering a number or
// date against another type is an error. For equality, 007 is a code and differs from 7.
func newDynamicComparator(number, date valueParser, equality bool) comparator {
	return func(a, b runtimeValue) (int, error) {
		if a.text == b.text {
			return 0, nil
		}
		isNumericA, isNumericB := isNumberOrDateLike(a.text), isNumberOrDateLike(b.text)
		if isNumericA && isNumericB {
			x, errX := number(a)
			y, errY := number(b)
			if errX == nil && errY == nil && (!equality || !isOpaqueIdentifier(a.text) && !isOpaqueIdentifier(b.text)) {
				return compareNumbers(x, y)
			}
			x, errX = date(a)
			y, errY = date(b)
			if errX == nil && errY == nil {
				return compareTexts(x, y)
			}
		}
		if equality || !isNumericA && !isNumericB {
			return compareTexts(a, b)
		}
		return 0, fmt.Errorf("cannot tell how to order %s and %s; put both in number(), date() or text()",
			fault.Quote(a.text), fault.Quote(b.text))
	}
}

// isNumberOrDateLike reports whether text has digits, and otherwise only the punctuation of numbers and dates.
func isNumberOrDateLike(text string) bool {
	return strings.ContainsAny(text, "0123456789") && strings.Trim(text, "0123456789+-.,:/' \u00a0\u202fTZeEAPM") == ""
}

func isDecimalLiteral(text string) bool {
	digits := strings.Replace(strings.TrimPrefix(text, "-"), ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}

func isOpaqueIdentifier(text string) bool {
	return len(text) > 1 && text[0] == '0' && text[1] != '.' && text[1] != ',' || strings.ContainsAny(text, "eE")
}

func isDateLiteral(n node) bool {
	if n.kind != kindText || !n.isLiteral || isDecimalLiteral(n.eval(nil).text) {
		return false
	}
	_, err := value.ParseTime(n.eval(nil).text)
	return err == nil
}

// buildMinMax compiles min() (sign -1) and max() (+1).
func buildMinMax(sign int) callBuilder {
	return func(c *compiler, args []node, span sourceSpan) node {
		order := c.selectComparator(args, false)
		n := c.unifyKinds(args, span)
		n.eval = c.newCallNode(n.kind, args, span, func(values []runtimeValue) (runtimeValue, error) {
			best := values[0]
			for _, v := range values[1:] {
				actual, err := order(v, best)
				if err != nil {
					return runtimeValue{}, err
				}
				if actual*sign > 0 {
					best = v
				}
			}
			return best, nil
		}).eval
		return n
	}
}
