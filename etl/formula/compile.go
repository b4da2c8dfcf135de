package formula

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

type evaluator func(*Runner) runtimeValue

// node is a compiled part of an expression.
type node struct {
	kind                kind
	eval                evaluator
	span                sourceSpan
	isLiteral           bool  // eval needs no row
	hasTextLiteral      bool  // it contains a text literal, so + concatenates
	isExplicitText      bool  // the result of text(), which is always ordered as text
	sourceColumnIndexes []int // for kindCell, the columns that the cell may come from
}

func newConstant(k kind, v runtimeValue, span sourceSpan) node {
	return node{kind: k, span: span, isLiteral: true, eval: func(*Runner) runtimeValue { return v }}
}

// isBlank reports whether n is the literal null or "".
func (n node) isBlank() bool { return n.isLiteral && n.eval(nil).isBlank(n.kind) }

// compiler turns a syntax tree into evaluators. It records the first error and continues with null.
type compiler struct {
	*syntaxTree
	env              Env
	acceptsAnyColumn bool // there is no file, so every name is accepted as a column
	columnIndexes    []int
	err              *fault.Error
}

func (c *compiler) recordError(err *fault.Error) node {
	if c.err == nil {
		c.err = err
	}
	return newConstant(kindNull, runtimeValue{}, sourceSpan{})
}

func (c *compiler) compile(tree ast.Node) node {
	span := c.getSpan(tree.Location().From)
	switch t := tree.(type) {
	case *ast.NilNode:
		return newConstant(kindNull, runtimeValue{}, span)
	case *ast.BoolNode:
		return newConstant(kindBool, newBool(t.Value), span)
	case *ast.StringNode:
		n := newConstant(kindText, newText(t.Value), span)
		n.hasTextLiteral = true
		return n
	case *ast.IntegerNode, *ast.FloatNode:
		return c.compileNumber(span)
	case *ast.IdentifierNode:
		index, _ := strconv.Atoi(strings.TrimPrefix(t.Value, namePrefix))
		return c.compileColumn(c.names[index], span)
	case *ast.UnaryNode:
		return c.compileUnary(t.Operator, c.compile(t.Node), span)
	case *ast.BinaryNode:
		return c.compileBinary(t, span)
	case *ast.ConditionalNode:
		if t.Cond != t.Exp1 {
			return c.compileIf(c.compileNodes(t.Cond, t.Exp1, t.Exp2), span)
		}
		return c.recordError(c.newErrorAt(c.getSpan(t.Cond.Location().From), "?: needs a value between ? and :").WithHint("To replace NULL, use ??."))
	case *ast.CallNode:
		if callee, ok := t.Callee.(*ast.IdentifierNode); ok && strings.HasPrefix(callee.Value, callPrefix) {
			return c.compileCall(strings.TrimPrefix(callee.Value, callPrefix), c.compileNodes(t.Arguments...), span)
		}
	}
	return c.recordError(c.newErrorAt(span, "unexpected %s", fault.Quote(c.text[span.start:span.end])).WithHint(quotingHint))
}

func (c *compiler) compileNodes(trees ...ast.Node) []node {
	nodes := make([]node, len(trees))
	for i, tree := range trees {
		nodes[i] = c.compile(tree)
	}
	return nodes
}

// compileNumber parses a literal from the source text, since expr has already converted it to a float.
func (c *compiler) compileNumber(span sourceSpan) node {
	v, ctx := runtimeValue{isValid: true}, newDecimalContext(workingDigitCount)
	if _, _, err := ctx.SetString(&v.number, c.text[span.start:span.end]); err != nil {
		return c.recordError(c.newErrorAt(span, "this number is out of range"))
	}
	return newConstant(kindNumber, v, span)
}

func (c *compiler) compileColumn(n columnName, span sourceSpan) node {
	aliases := []string{n.text}
	if c.env.ListAliases != nil {
		aliases = c.env.ListAliases(n.text)
	}
	index, err := source.FindColumn(c.env.Columns, aliases...)
	switch {
	case n.isLoadDate() && index < 0 && err == nil:
		return c.compileLoadDate(nil, span)
	case n.isLoadDate():
		return c.recordError(c.newErrorAt(span, "load_date is both the load's date and a column").
			WithHint("Write load_date() for the date, or `load_date` for the column."))
	case c.acceptsAnyColumn:
		return node{kind: kindCell, span: span, eval: func(*Runner) runtimeValue { return runtimeValue{} }}
	case err != nil:
		message := err.Error()
		if e, ok := errors.AsType[*fault.Error](err); ok {
			message = e.Message
		}
		return c.recordError(c.newErrorAt(span, "%s", message).WithHint("Write the column's name exactly, in backticks."))
	case index < 0:
		return c.recordError(c.newErrorAt(span, "%w", NoColumnError(n.text)).WithHint("%s", c.getColumnHint(n.text)))
	}
	if !slices.Contains(c.columnIndexes, index) {
		c.columnIndexes = append(c.columnIndexes, index)
	}
	return node{kind: kindCell, span: span, sourceColumnIndexes: []int{index}, eval: func(r *Runner) runtimeValue {
		return runtimeValue{text: r.cells[index], columnNumber: index + 1, isValid: r.cells[index] != ""}
	}}
}

// NoColumnError is a name in an expression that no column has.
type NoColumnError string

func (e NoColumnError) Error() string { return "there is no column " + fault.Quote(string(e)) }

func (c *compiler) getColumnHint(missing string) string {
	if nearest := fault.FindNearestName(missing, c.env.Columns); nearest != "" {
		return "Did you mean " + value.SanitizeForTerminal(Quote(nearest)) + "?"
	}
	return quotingHint
}

func (c *compiler) compileLoadDate(_ []node, span sourceSpan) node {
	v := runtimeValue{text: string(c.env.LoadDate), isValid: c.env.LoadDate != ""}
	return node{kind: kindDate, span: span, eval: func(*Runner) runtimeValue { return v }}
}

// coerce converts n to kind k. Cells and text are parsed at run time, and a literal at compile time.
func (c *compiler) coerce(n node, k kind) node {
	eval := n.eval
	switch {
	case n.kind == k:
		return n
	case n.kind == kindNull, k == kindText && n.kind != kindNumber:
	case k == kindText:
		eval = func(r *Runner) runtimeValue {
			if v := n.eval(r); v.isValid {
				return newText(formatNumber(v.number))
			}
			return runtimeValue{}
		}
	case n.kind == kindCell, n.kind == kindText && (k != kindBool || n.isLiteral):
		return c.newParseNode(n, k, c.newReader(n, k, c.env.GetReader))
	default:
		return c.recordError(c.newErrorAt(n.span, "this gives %s, where %s is needed", n.kind, k))
	}
	return node{kind: k, span: n.span, eval: eval, isLiteral: n.isLiteral}
}

// valueParser parses a cell or text as one kind.
type valueParser func(runtimeValue) (runtimeValue, error)

// newReader returns a reader that parses n's values as kind k, each in the format of its source column.
func (c *compiler) newReader(n node, k kind, find func(int, value.Type) (Reader, error)) valueParser {
	plain, _ := value.NewParser(k.valueType(), value.Format{}) // the default format is always valid
	readers := map[int]Reader{}
	if n.kind == kindText && !n.isLiteral && c.env.GetDerivedReader != nil {
		var err error
		if readers[0], err = c.env.GetDerivedReader(k.valueType()); err != nil {
			c.recordError(c.newErrorAt(n.span, "%w", err))
		}
	}
	for _, column := range n.sourceColumnIndexes {
		if find == nil {
			break
		}
		found, err := find(column, k.valueType())
		if err != nil {
			c.recordError(c.newErrorAt(n.span, "%w", err))
		}
		readers[column+1] = found
	}
	return func(v runtimeValue) (runtimeValue, error) {
		var parsed value.Value
		var err error
		if columnReader := readers[v.columnNumber]; columnReader != nil {
			parsed, err = columnReader.Parse(value.Trim(v.text))
		} else {
			parsed, err = plain.Parse(value.NormalizeCell(v.text))
		}
		return convertValue(parsed, k), err
	}
}

// newParseNode returns a node that parses n with read. A literal is parsed at compile time.
func (c *compiler) newParseNode(n node, k kind, read valueParser) node {
	if n.isLiteral {
		v, err := read(n.eval(nil))
		if err != nil {
			return c.recordError(c.newErrorAt(n.span, "%w", err))
		}
		return newConstant(k, v, n.span)
	}
	return node{kind: k, span: n.span, eval: func(r *Runner) runtimeValue {
		cell := n.eval(r)
		if !cell.isValid {
			return cell
		}
		v, err := read(cell)
		if err != nil {
			return r.recordError(c.newRowError(cell, err))
		}
		return v
	}}
}

// newRowError wraps err as a row error, with v's source column if it has one.
func (c *compiler) newRowError(v runtimeValue, err error) error {
	e := fault.New(fault.Refused, "%w", err)
	if v.columnNumber > 0 {
		return e.WithColumn(c.env.Columns[v.columnNumber-1])
	}
	return e
}

// unifyKinds coerces nodes, which are alternative results, to a common kind.
func (c *compiler) unifyKinds(nodes []node, span sourceSpan) node {
	result := node{span: span}
	for _, n := range nodes {
		switch {
		case n.isBlank() || n.kind == result.kind:
		case result.kind == kindNull, result.kind == kindCell && n.kind != kindText:
			result.kind = n.kind
		case n.kind == kindText && result.kind == kindCell, n.kind == kindCell && result.kind == kindText:
			result.kind = kindCell // so that (price ?? "0") * 2 still parses price in its column's format
		case n.kind == kindText && result.kind == kindDate && isDateLiteral(n):
		case n.kind != kindCell:
			result.kind = kindText
		}
	}
	if result.kind == kindNull {
		result.kind = kindText
	}
	for i, n := range nodes {
		if result.kind == kindCell {
			result.sourceColumnIndexes = append(result.sourceColumnIndexes, n.sourceColumnIndexes...)
			nodes[i] = c.coerce(n, kindText)
		} else {
			nodes[i] = c.coerce(n, result.kind)
		}
		result.hasTextLiteral = result.hasTextLiteral || n.hasTextLiteral && result.kind <= kindText
	}
	return result
}

// compileIf compiles "condition ? a : b", and if() with any number of conditions.
func (c *compiler) compileIf(args []node, span sourceSpan) node {
	var tests, results []node
	for ; len(args) > 1; args = args[2:] {
		tests, results = append(tests, c.coerce(args[0], kindBool)), append(results, args[1])
	}
	results = append(append(results, args...), newConstant(kindNull, runtimeValue{}, span))
	n := c.unifyKinds(results, span)
	n.eval = func(r *Runner) runtimeValue {
		for i, test := range tests {
			if test.eval(r).isTrue() {
				return results[i].eval(r)
			}
		}
		return results[len(tests)].eval(r)
	}
	return n
}

// compileCoalesce compiles "a ?? b" and coalesce().
func (c *compiler) compileCoalesce(args []node, span sourceSpan) node {
	n := c.unifyKinds(args, span)
	k := n.kind
	n.eval = func(r *Runner) (v runtimeValue) {
		for _, arg := range args {
			v = arg.eval(r)
			if !v.isBlank(k) {
				break
			}
		}
		return v
	}
	return n
}
