package formula

import (
	"cmp"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// Function describes a function, for help and for the docs.
type Function struct {
	Group     string // "Text", "Numbers", "Dates" or "Conditions"
	Usage     string // as in "round(number, [places])"
	Help      string
	buildCall callBuilder
}

// callBuilder compiles a call whose argument count has been validated.
type callBuilder func(c *compiler, args []node, span sourceSpan) node

// Name returns the function's name.
func (f Function) Name() string {
	name, _, _ := strings.Cut(f.Usage, "(")
	return name
}

// acceptsArgCount reports whether Usage allows n arguments: [x] is optional, and ... is any number more.
func (f Function) acceptsArgCount(n int) bool {
	maxArgs := strings.Count(f.Usage, ",") + 1
	if strings.HasSuffix(f.Usage, "()") {
		maxArgs = 0
	}
	open := strings.Count(f.Usage, "...")
	return n >= maxArgs-strings.Count(f.Usage, "[")-open && (n <= maxArgs || open > 0)
}

// ListFunctions lists every function, by group.
func ListFunctions() []Function {
	return slices.Concat(listTextFunctions(), listNumberFunctions(), listDateFunctions(), listConditionFunctions())
}

func listConditionFunctions() []Function {
	const group = "Conditions"
	return []Function{
		{group, "if(condition, value, ...)", "The value after the first true condition; a last value on its own is the default", (*compiler).compileIf},
		{group, "isNull(value)", "True if the value is NULL or empty", func(_ *compiler, args []node, span sourceSpan) node {
			return newIsBlankNode(args[0], true, span)
		}},
		{group, "coalesce(value, other, ...)", "The first value that is not NULL", (*compiler).compileCoalesce},
		{group, "nullIf(value, other)", "NULL if the two are equal, else the first", func(c *compiler, args []node, span sourceSpan) node {
			return c.compileIf([]node{c.compileComparison("==", args[0], args[1], span), newConstant(kindNull, runtimeValue{}, span), args[0]}, span)
		}},
		{group, "min(value, other, ...)", "The smallest number, earliest date or first text", buildMinMax(-1)},
		{group, "max(value, other, ...)", "The largest number, latest date or last text", buildMinMax(+1)},
	}
}

// functionSynonyms maps the function names of SQL, spreadsheets and expr to canonical names.
var functionSynonyms = map[string]string{
	"string": "text", "length": "len", "substring": "substr", "mid": "substr", "proper": "title", "lpad": "padLeft",
	"hasprefix": "startsWith", "hassuffix": "endsWith", "ifnull": "coalesce", "nvl": "coalesce", "ceiling": "ceil",
}

func (c *compiler) compileCall(name string, args []node, span sourceSpan) node {
	var names []string
	name = cmp.Or(functionSynonyms[name], name)
	for _, f := range ListFunctions() {
		if !strings.EqualFold(f.Name(), name) {
			names = append(names, f.Name())
			continue
		}
		if !f.acceptsArgCount(len(args)) {
			return c.recordError(c.newErrorAt(span, "%s does not take %s", f.Name(), fault.FormatCount(len(args), "argument")).WithHint("Write it as %s.", f.Usage))
		}
		return f.buildCall(c, args, span)
	}
	err := c.newErrorAt(span, "there is no function %s", fault.Quote(c.text[span.start:span.end]))
	if name == "now" || name == "today" {
		err = err.WithHint("Use load_date, so that the job gives the same result whenever it runs.")
	} else if nearest := fault.FindNearestName(name, names); nearest != "" {
		err = err.WithHint("Did you mean %s?", nearest)
	}
	return c.recordError(err)
}

// functionBody computes a function from arguments of which none is NULL.
type functionBody func(args []runtimeValue) (runtimeValue, error)

// buildStrictFunction builds a function that returns NULL if any argument is NULL. The last of params repeats.
func buildStrictFunction(result kind, f functionBody, params ...kind) callBuilder {
	return func(c *compiler, args []node, span sourceSpan) node {
		for i, arg := range args {
			args[i] = c.coerce(arg, params[min(i, len(params)-1)])
		}
		return c.newCallNode(result, args, span, f)
	}
}

func (c *compiler) newCallNode(result kind, args []node, span sourceSpan, f functionBody) node {
	return node{kind: result, span: span, eval: func(r *Runner) runtimeValue {
		base := len(r.args)
		defer func() { r.args = r.args[:base] }()
		for i := range args {
			v := args[i].eval(r)
			if !v.isValid {
				return v
			}
			r.args = append(r.args, v)
		}
		v, err := f(r.args[base:])
		if err != nil {
			return r.recordError(c.newRowError(runtimeValue{}, err))
		}
		return v
	}}
}

// requireLiteral returns an argument that must be a text literal, since it is compiled once for all rows.
func (c *compiler) requireLiteral(n node, description string) string {
	if n.kind != kindText || !n.isLiteral {
		c.recordError(c.newErrorAt(n.span, "%s must be written here, in quotes", description))
		return ""
	}
	return n.eval(nil).text
}
