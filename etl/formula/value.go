package formula

import (
	"fmt"
	"math"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"dimly/etl/value"
)

// kind is the type of a part of an expression, known when it is compiled.
type kind uint8

const (
	kindNull kind = iota // the literal null
	kindCell             // a column's cell, whose type is inferred from its use
	kindText
	kindNumber
	kindDate
	kindBool
)

func (k kind) String() string {
	return [...]string{"null", "a column", "text", "a number", "a date", "true or false"}[k]
}

// valueType is the type that cells are read as.
func (k kind) valueType() value.Type {
	return [...]value.Type{kindNumber: value.Decimal, kindDate: value.Timestamp, kindBool: value.Boolean}[k]
}

// runtimeValue is a value at run time; its node's kind determines which field is set. The zero value is NULL.
type runtimeValue struct {
	text         string // also a date, as a value.Time, and "true" or "false"
	number       apd.Decimal
	columnNumber int // for a cell, its column index plus 1; 0 for computed text
	isValid      bool
}

func newText(text string) runtimeValue     { return runtimeValue{text: text, isValid: true} }
func newBool(b bool) runtimeValue          { return newText(strconv.FormatBool(b)) }
func newDate(t value.Time) runtimeValue    { return newText(string(t)) }
func (v runtimeValue) isTrue() bool        { return v.text == "true" }
func (v runtimeValue) toDate() value.Time  { return value.Time(v.text) }
func (v runtimeValue) isBlank(k kind) bool { return !v.isValid || k != kindNumber && v.text == "" }

func newInt[T int | int64](n T) runtimeValue {
	v := runtimeValue{isValid: true}
	v.number.SetInt64(int64(n))
	return v
}

// convertValue converts what a Reader returned.
func convertValue(v value.Value, k kind) runtimeValue {
	switch {
	case v.IsNull():
		return runtimeValue{}
	case k == kindBool:
		return newBool(v.Int() != 0)
	case k == kindDate:
		return newText(v.Raw())
	case v.Kind() == value.KindInt:
		return newInt(v.Int())
	}
	// A Reader returns only floats whose shortest representation has the cell's digits, and SetFloat64 uses that representation.
	// It fails only on text that strconv never produces.
	n := runtimeValue{isValid: true}
	_, _ = n.number.SetFloat64(v.Real())
	return n
}

// toInt returns v as a position, a length or a day count.
func (v runtimeValue) toInt() (int, error) {
	n, err := v.number.Int64()
	if err != nil || n < math.MinInt32 || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s is not an integer of a usable size", formatNumber(v.number))
	}
	return int(n), nil
}

// newDecimalContext returns a context with digits of precision, and about the exponent range of a stored number.
func newDecimalContext(digits uint32) apd.Context {
	return apd.Context{Precision: digits, MaxExponent: 308, MinExponent: -308, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfUp}
}

const (
	workingDigitCount = 34
	storedDigitCount  = 15 // the digits that round-trip through a SQLite REAL
)

// formatNumber returns n in canonical format. A fraction too long to store, such as a third, is rounded to fit.
func formatNumber(n apd.Decimal) string {
	if n.Exponent == 0 && n.Coeff.IsInt64() && !n.Negative {
		return strconv.FormatInt(n.Coeff.Int64(), 10)
	}
	var out apd.Decimal
	out.Reduce(&n)
	if digits := out.NumDigits(); out.Exponent < 0 && digits > storedDigitCount && !isStorable(&out) {
		ctx := newDecimalContext(uint32(max(storedDigitCount, digits+int64(out.Exponent))))
		if _, err := ctx.Round(&out, &out); err == nil {
			out.Reduce(&out)
		}
	}
	return out.Text('f')
}

func isStorable(n *apd.Decimal) bool {
	f, err := n.Float64()
	return err == nil && strconv.FormatFloat(f, 'f', -1, 64) == n.Text('f')
}
