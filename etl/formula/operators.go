package formula

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/apd/v3"
	"github.com/expr-lang/expr/ast"

	"dimly/etl/source"
	"dimly/etl/value"
)

func (c *compiler) compileUnary(operator string, operand node, span sourceSpan) node {
	if operator == "+" || operator == "-" {
		return c.compileArithmetic(operator, newConstant(kindNumber, newInt(0), span), c.coerce(operand, kindNumber), span)
	}
	test := c.coerce(operand, kindBool).eval
	return node{kind: kindBool, span: span, eval: func(r *Runner) runtimeValue {
		if v := test(r); v.isValid {
			return newBool(!v.isTrue())
		}
		return runtimeValue{}
	}}
}

func (c *compiler) compileBinary(t *ast.BinaryNode, span sourceSpan) node {
	if not := c.extractNot(t, t.Location().From); not != nil {
		return c.compileUnary("not", c.compileBinary(t, span), c.getSpan(not.Location().From))
	}
	left := c.compile(t.Left)
	if t.Operator == "in" {
		c.checkQuotedName(left)
		return c.compileIn(left, t.Right, span)
	}
	right := c.compile(t.Right)
	if right.isLiteral && t.Operator != "+" {
		c.checkQuotedName(left)
	}
	switch t.Operator {
	case "and", "&&":
		return c.compileLogic(false, []node{left, right}, span)
	case "or", "||":
		return c.compileLogic(true, []node{left, right}, span)
	case "==", "!=", "<", "<=", ">", ">=":
		return c.compileComparison(t.Operator, left, right, span)
	case "??":
		return c.compileCoalesce([]node{left, right}, span)
	case "contains", "startsWith", "endsWith", "matches":
		return c.compileCall(t.Operator, []node{left, right}, span)
	}
	return c.compileArithmetic(t.Operator, left, right, span)
}

// checkQuotedName rejects a text literal that equals a column name. SQL's "Address Type" = 'Main' would otherwise be false
// for every row.
func (c *compiler) checkQuotedName(n node) {
	if n.kind != kindText || !n.isLiteral {
		return
	}
	if index, _ := source.FindColumn(c.env.Columns, n.eval(nil).text); index >= 0 {
		c.recordError(c.newErrorAt(n.span, "this is text, not the column of that name").WithHint("Write the column as %s.", value.SanitizeForTerminal(Quote(c.env.Columns[index]))))
	}
}

// extractNot removes and returns a leading "not" of t. expr parses "not a == b" as "(not a) == b", and SQL as "not (a ==
// b)".
func (c *compiler) extractNot(t *ast.BinaryNode, operator int) *ast.UnaryNode {
	switch t.Operator {
	case "and", "&&", "or", "||", "??":
		return nil
	}
	switch left := t.Left.(type) {
	case *ast.BinaryNode:
		return c.extractNot(left, operator)
	case *ast.UnaryNode:
		if (left.Operator == "not" || left.Operator == "!") && !c.hasClosingParenthesis(left.Location().From, operator) {
			t.Left = left.Node
			return left
		}
	}
	return nil
}

// hasClosingParenthesis reports whether a parenthesis that was open at one token has closed by a later one.
func (c *compiler) hasClosingParenthesis(from, to int) bool {
	depth := 0
	for i := from; i < to && depth >= 0; i++ {
		if span := c.spans[i]; span != c.spans[i+1] {
			switch c.text[span.start:span.end] {
			case "(":
				depth++
			case ")":
				depth--
			}
		}
	}
	return depth < 0
}

// compileLogic compiles SQL's three-valued "or" (shortCircuitValue is true) or "and" (false). It short-circuits, so that an
// earlier operand can guard a later one.
func (c *compiler) compileLogic(shortCircuitValue bool, operands []node, span sourceSpan) node {
	for i, operand := range operands {
		operands[i] = c.coerce(operand, kindBool)
	}
	return node{kind: kindBool, span: span, eval: func(r *Runner) runtimeValue {
		result := newBool(!shortCircuitValue)
		for i := range operands {
			if v := operands[i].eval(r); !v.isValid {
				result = runtimeValue{}
			} else if v.isTrue() == shortCircuitValue {
				return v
			}
		}
		return result
	}}
}

func (c *compiler) compileIn(left node, right ast.Node, span sourceSpan) node {
	list, ok := right.(*ast.ArrayNode)
	if !ok {
		return c.recordError(c.newErrorAt(span, `"in" needs a list`).WithHint(`Write it like: state in ["CA", "OR"]. To search text, use contains.`))
	}
	tests := c.compileNodes(list.Nodes...)
	for i, item := range tests {
		tests[i] = c.compileComparison("==", left, item, span)
	}
	return c.compileLogic(true, tests, span)
}

// compileArithmetic compiles an arithmetic operator, which is a function call on text and dates.
func (c *compiler) compileArithmetic(operator string, left, right node, span sourceSpan) node {
	eitherIs := func(k kind) bool { return left.kind == k || right.kind == k }
	switch {
	case operator == "+" && (eitherIs(kindText) || left.kind == right.kind && (left.hasTextLiteral || right.hasTextLiteral)):
		if eitherIs(kindNumber) && !left.hasTextLiteral && !right.hasTextLiteral {
			return c.recordError(c.newErrorAt(span, "this could add or join").WithHint("Put the text in number() to add, or use concat() to join."))
		}
		joined := c.compileCall("concat", []node{left, right}, span)
		joined.hasTextLiteral = true
		return joined
	case operator == "+" && left.kind == kindDate:
		return c.compileCall("addDays", []node{left, right}, span)
	case operator == "+" && right.kind == kindDate:
		return c.compileCall("addDays", []node{right, left}, span)
	case operator == "-" && left.kind == kindDate && right.kind == kindNumber:
		return c.compileCall("addDays", []node{left, c.compileUnary("-", right, span)}, span)
	case operator == "-" && eitherIs(kindDate):
		return c.compileCall("daysBetween", []node{right, left}, span)
	}
	return c.newCallNode(kindNumber, []node{c.coerceOperand(operator, left, right), c.coerceOperand(operator, right, left)}, span, func(args []runtimeValue) (runtimeValue, error) {
		return applyOperator(operator, &args[0].number, &args[1].number)
	})
}

// coerceOperand coerces n to a number. With + and - the user may have meant text or dates, so the error has a hint.
func (c *compiler) coerceOperand(operator string, n, other node) node {
	hint := map[string]string{"+": "to join two columns, use concat(a, b)", "-": "for the days between two columns, use daysBetween(from, to)"}[operator]
	if n.kind != kindCell || hint == "" {
		return c.coerce(n, kindNumber)
	}
	if other.kind != kindCell {
		hint = ""
	}
	read := c.newReader(n, kindNumber, c.env.GetReader)
	return c.newParseNode(n, kindNumber, func(cell runtimeValue) (runtimeValue, error) {
		v, err := read(cell)
		switch {
		case err == nil || errors.Is(err, source.ErrFormatUnknown):
		case (operator == "+" || hint == "") && value.MatchDate(cell.text).IsDate:
			err = fmt.Errorf("%w; to move a date by days, write date(x) %s n", err, operator)
		case hint != "":
			err = fmt.Errorf("%w; %s", err, hint)
		}
		return v, err
	})
}

func applyOperator(operator string, a, b *apd.Decimal) (runtimeValue, error) {
	if (operator == "/" || operator == "%") && b.IsZero() {
		return runtimeValue{}, errors.New("division by zero; to get NULL instead, divide by nullIf(x, 0)")
	}
	result, ctx := runtimeValue{isValid: true}, newDecimalContext(workingDigitCount)
	var err error
	switch operator {
	case "+":
		_, err = ctx.Add(&result.number, a, b)
	case "-":
		_, err = ctx.Sub(&result.number, a, b)
	case "*":
		_, err = ctx.Mul(&result.number, a, b)
	case "/":
		_, err = ctx.Quo(&result.number, a, b)
	case "%":
		_, err = ctx.Rem(&result.number, a, b)
	default:
		_, err = ctx.Pow(&result.number, a, b)
	}
	if err != nil || result.number.Form != apd.Finite {
		return runtimeValue{}, errors.New("the result is out of range")
	}
	return result, nil
}
