package pdi

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// kind is a field's type in PDI.
type kind int

const (
	kindUnknown kind = iota // not declared in the pipeline, as for the columns of a query
	kindText
	kindInteger
	kindNumber
	kindBigNumber
	kindDate // a Date that is known to have no time of day
	kindTimestamp
	kindBoolean
)

// parseKind maps a lower-case PDI type name to its kind.
func parseKind(code string) kind {
	return map[string]kind{
		"number": kindNumber, "string": kindText, "date": kindTimestamp, "boolean": kindBoolean, "integer": kindInteger, "bignumber": kindBigNumber, "timestamp": kindTimestamp,
	}[code]
}

func (k kind) isNumeric() bool { return k == kindInteger || k == kindNumber || k == kindBigNumber }
func (k kind) isDate() bool    { return k == kindDate || k == kindTimestamp }

func (k kind) valueType() value.Type {
	return [...]value.Type{value.Text, value.Text, value.Integer, value.Decimal, value.Decimal, value.Date, value.Timestamp, value.Boolean}[k]
}

func (k kind) String() string {
	return [...]string{"a value of unknown type", "text", "an integer", "a number", "a number", "a date", "a date", "a boolean"}[k]
}

// precedence is that of an expression's outermost operator. A greater value binds more loosely.
type precedence int

const (
	precedenceAtom precedence = iota
	precedenceProduct
	precedenceSum
	precedenceComparison
	precedenceAnd
	precedenceOr
)

// expr is an expression in the job's language.
type expr struct {
	code           string
	kind           kind
	precedence     precedence
	isLiteral      bool
	isNeverNull    bool
	mayHavePadding bool  // it may have leading or trailing spaces, which a column would trim
	err            error // why PDI's value cannot be computed; if set, the other fields are invalid
}

func newErrorExpr(format string, args ...any) expr { return expr{err: fmt.Errorf(format, args...)} }

// maxExpressionLength bounds an expression. Some conversions repeat an operand, so nesting can grow exponentially.
const maxExpressionLength = 16_000

// formatExpr substitutes operands, without parentheses, for the %s or %[n]s verbs of format.
func formatExpr(k kind, level precedence, format string, operands ...expr) expr {
	e := expr{kind: k, precedence: level, isNeverNull: true}
	codes := make([]any, len(operands))
	for i, operand := range operands {
		if operand.err != nil {
			return operand
		}
		codes[i], e.isNeverNull = operand.code, e.isNeverNull && operand.isNeverNull
		e.mayHavePadding = e.mayHavePadding || operand.mayHavePadding && k == kindText
	}
	e.code = fmt.Sprintf(format, codes...)
	if len(e.code) > maxExpressionLength {
		return expr{err: errors.New("the expression is too long")}
	}
	return e
}

func newCall(k kind, name string, args ...expr) expr {
	return formatExpr(k, precedenceAtom, name+"("+strings.TrimSuffix(strings.Repeat("%s, ", len(args)), ", ")+")", args...)
}

// parenthesize returns e in parentheses if it binds more loosely than level.
func (e expr) parenthesize(level precedence) expr {
	if e.precedence > level {
		e.code, e.precedence = "("+e.code+")", precedenceAtom
	}
	return e
}

func newInfix(k kind, level precedence, a expr, operator string, b expr) expr {
	if level == precedenceComparison {
		a = a.parenthesize(precedenceSum)
	}
	return formatExpr(k, level, "%s "+strings.ReplaceAll(operator, "%", "%%")+" %s", a.parenthesize(level), b.parenthesize(level-1))
}

func newNull(k kind) expr { return expr{code: "null", kind: k, isLiteral: true} }

func newTextLiteral(s string) expr {
	// A backslash is escaped only where it would start an escape, which keeps patterns readable.
	code := regexp.MustCompile(`\\+["'nt\n\t]|\\{2,}|\\$`).ReplaceAllStringFunc(s, func(run string) string { return strings.ReplaceAll(run, `\`, `\\`) })
	code = strings.NewReplacer(`"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(code)
	return expr{code: `"` + code + `"`, kind: kindText, isLiteral: true, isNeverNull: true, mayHavePadding: value.Trim(s) != s}
}

func newNumberLiteral(digits string) expr {
	e := expr{code: digits, kind: kindInteger, isLiteral: true, isNeverNull: true}
	if strings.ContainsAny(digits, ".eE") {
		e.kind = kindNumber
	}
	if strings.HasPrefix(digits, "-") {
		e.precedence = precedenceSum
	}
	return e
}

func newIntLiteral(n int) expr { return newNumberLiteral(strconv.Itoa(n)) }

func newBoolLiteral(b bool) expr {
	return expr{code: strconv.FormatBool(b), kind: kindBoolean, isLiteral: true, isNeverNull: true}
}

func (e expr) withKind(k kind) expr {
	e.kind = k
	return e
}

// coalesce returns e, or other where e is NULL.
func (e expr) coalesce(other expr) expr {
	if e.isNeverNull || e.err == nil && other.code == "null" {
		return e
	}
	either := newCall(e.kind, "coalesce", e, other)
	either.isNeverNull = other.isNeverNull
	return either
}

func newIsNull(e expr) expr {
	test := newCall(kindBoolean, "isNull", e)
	test.isNeverNull = true
	return test
}

// newNotTrue is true where c is false or NULL, since PDI's conditions have only two values.
func newNotTrue(c expr) expr { return newNot(c.coalesce(newBoolLiteral(false))) }

// newNot is NULL where c is NULL.
func newNot(c expr) expr {
	return formatExpr(kindBoolean, precedenceAnd, "not %s", c.parenthesize(precedenceAtom))
}

// newEmptyString returns PDI's empty string, which is not NULL in a formula. It is inlined, since a column would store it as
// NULL.
func newEmptyString() expr {
	return expr{code: `""`, kind: kindText, isLiteral: true, mayHavePadding: true}
}

func newAnd(a, b expr) expr { return newInfix(kindBoolean, precedenceAnd, a, "and", b) }

// newOr adds redundant parentheses, to show how PDI groups the operands.
func newOr(a, b expr) expr {
	if a.precedence == precedenceAnd {
		a = a.parenthesize(precedenceComparison)
	}
	return newInfix(kindBoolean, precedenceOr, a, "or", b.parenthesize(precedenceComparison))
}

// withCast returns e cast to its kind, since a bare column's type would be inferred from its values.
func (e expr) withCast() expr {
	switch {
	case e.isLiteral || e.precedence != precedenceAtom || strings.HasSuffix(e.code, ")") || e.kind == kindUnknown || e.kind == kindBoolean:
		return e
	case e.kind.isNumeric():
		return newCall(e.kind, "number", e)
	case e.kind.isDate():
		return newCall(e.kind, "timestamp", e)
	}
	return newCall(kindText, "text", e)
}

// newComparison builds a comparison of two values of one type.
func newComparison(a expr, operator string, b expr) expr {
	// A number or date literal determines the type, and so does a text literal without digits for equality.
	literalDecidesType := b.isLiteral && (b.kind != kindText || operator == "==" && !strings.ContainsAny(b.code, "0123456789"))
	if !literalDecidesType {
		a = a.withCast()
	}
	return newInfix(kindBoolean, precedenceComparison, a, operator, b)
}

// newArithmetic builds +, -, *, / or % on numbers.
func newArithmetic(a expr, operator string, b expr) expr {
	for _, operand := range []expr{a, b} {
		if operand.err == nil && operand.kind != kindUnknown && !operand.kind.isNumeric() {
			return newErrorExpr("it applies %s to %s", operator, operand.kind)
		}
	}
	k, level := kindNumber, precedenceProduct
	if a.kind == kindInteger && b.kind == kindInteger && operator != "/" {
		k = kindInteger
	}
	if operator == "+" || operator == "-" {
		level = precedenceSum
	}
	return newInfix(k, level, a, operator, b)
}

// roundHalfUp rounds halves toward positive infinity, as Java's Math.round does.
func roundHalfUp(e, places expr) expr {
	if places.code == "0" {
		return newCall(kindInteger, "floor", newArithmetic(e, "+", newNumberLiteral("0.5")))
	}
	return formatExpr(kindNumber, precedenceProduct, "floor(%s * 10 ^ %[2]s + 0.5) / 10 ^ %[2]s", e.parenthesize(precedenceProduct), places.parenthesize(precedenceAtom))
}

// roundHalfEven rounds as PDI does when it writes a Number that has a precision.
func roundHalfEven(e expr, places int) expr {
	scale := newNumberLiteral("1" + strings.Repeat("0", places))
	return formatExpr(kindNumber, precedenceAtom, "if(abs(%[1]s * %[2]s %% 2) == 0.5, int(%[1]s * %[2]s) / %[2]s, round(%[1]s, %[3]s))",
		e.parenthesize(precedenceProduct), scale, newIntLiteral(places))
}

// newConcat concatenates parts; the result is NULL if any part is.
func newConcat(parts ...expr) expr {
	parts = slices.Clone(parts)
	for i, part := range parts {
		switch {
		case part.kind.isDate() || part.kind == kindBoolean:
			return newErrorExpr("it joins %s to text, which PDI formats differently", part.kind)
		case part.kind.isNumeric():
			parts[i] = part.withCast()
		}
	}
	if len(parts) == 1 {
		return newCall(kindText, "text", parts...)
	}
	return newCall(kindText, "concat", parts...)
}

func newUnsupportedExpr(description, name string) expr {
	return newErrorExpr("%s %s is not carried over", description, fault.Quote(name))
}
