package pdi

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
)

func (s *stream) convertFormula() {
	for _, e := range s.convertRows(slices.Concat(s.currentStep.findAll("formula"), s.currentStep.findAll("formulas/formula"))) {
		name, replaced, rawText := e.readText("field_name"), e.readText("replace_field"), e.readText("formula_string", "formula")
		if s.isHop {
			rawText = s.expandVariables(rawText)
		}
		p := formulaParser{stream: s, treatsNullAsBlank: s.isHop && !e.readFlag("set_na")}
		result := p.parse(rawText)
		if result.kind == kindNumber && !s.isHop {
			result.kind = kindBigNumber // which PDI truncates to an Integer, where Hop rounds
		}
		targetFormat := s.readConversionFormat(e, "value_")
		result = conversionFormat{kind: targetFormat.kind}.convertExpr(result)
		var f *field
		if replaced != "" {
			f = s.resolveField(replaced)
			s.setField(f, result)
		} else {
			f = s.addField(name, result)
		}
		f.format, f.precision = targetFormat, e.readInt("value_precision", -1)
	}
}

// formulaParser translates PDI's OpenFormula and Hop's Excel formulas.
type formulaParser struct {
	*stream
	tokens            []string
	treatsNullAsBlank bool // NULL is an empty spreadsheet cell, which is 0 in a sum and "" in text
}

var formulaTokenPattern = regexp.MustCompile(`"(?:[^"]|"")*"|\[[^\]]*\]|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[\pL_][\pL\d_.]*|<>|[<>]=|\S`)

func (p *formulaParser) parse(rawText string) expr {
	if len(rawText) > maxExpressionLength {
		return newErrorExpr("the formula is too long")
	}
	if variable := findUnsetVariable(rawText); variable != "" && p.isHop {
		return newErrorExpr("the variable %s has no value here", variable)
	}
	p.tokens = formulaTokenPattern.FindAllString(strings.TrimPrefix(strings.TrimSpace(rawText), "="), -1)
	result := p.parseBinary(0)
	if result.err == nil && len(p.tokens) > 0 {
		result = newUnexpectedTokenExpr(p.tokens[0])
	}
	if result.err != nil {
		return newErrorExpr("%w, in %s", result.err, fault.Quote(rawText))
	}
	return result
}

func newUnexpectedTokenExpr(token string) expr {
	if token == "" {
		return newErrorExpr("the formula ends unexpectedly")
	}
	return newErrorExpr("%s is not understood", fault.Quote(token))
}

// consumeToken removes and returns the next token, if it is in accepted or accepted is empty.
func (p *formulaParser) consumeToken(accepted ...string) string {
	if len(p.tokens) == 0 || len(accepted) > 0 && !slices.Contains(accepted, p.tokens[0]) {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *formulaParser) parseBinary(level int) expr {
	levels := [][]string{{"=", "<>", "<", "<=", ">", ">="}, {"&"}, {"+", "-"}, {"*", "/"}, {"^"}}
	if level == len(levels) {
		return p.parseOperand()
	}
	left := p.parseBinary(level + 1)
	for left.err == nil {
		operator := p.consumeToken(levels[level]...)
		if operator == "" {
			break
		}
		switch right := p.parseBinary(level + 1); level {
		case 0:
			left = p.convertComparison(left, operator, right)
		case 1:
			parts := []expr{left, right}
			for right.err == nil && p.consumeToken("&") != "" {
				right = p.parseBinary(level + 1)
				parts = append(parts, right)
			}
			left = p.convertConcatenation(parts)
		default:
			left = p.convertArithmetic(left, operator, right)
		}
	}
	return left
}

func (p *formulaParser) parseOperand() expr {
	var e expr
	switch token := p.consumeToken(); {
	case token == "+":
		return p.parseOperand()
	case token == "-":
		e = p.toNumber(p.parseOperand())
		negative := formatExpr(max(e.kind, kindInteger), precedenceSum, "-%s", e.parenthesize(precedenceAtom))
		negative.isLiteral = e.isLiteral
		return negative
	case token == "(":
		e = p.parseBinary(0)
		if e.err == nil && p.consumeToken(")") == "" {
			return newUnexpectedTokenExpr(p.consumeToken())
		}
	case len(token) > 1 && token[0] == '"':
		e = newTextLiteral(strings.ReplaceAll(token[1:len(token)-1], `""`, `"`))
	case len(token) > 1 && token[0] == '[':
		e = p.resolveField(token[1 : len(token)-1]).getExpr()
	case strings.TrimLeft(token, ".") != "" && strings.ContainsAny(token[:1], "0123456789."):
		e = newNumberLiteral(token)
	case p.consumeToken("(") != "":
		e = p.parseCall(strings.ToUpper(token))
	case strings.EqualFold(token, "true") || strings.EqualFold(token, "false"):
		e = newBoolLiteral(strings.EqualFold(token, "true"))
	default:
		return newUnexpectedTokenExpr(token)
	}
	if p.consumeToken("%") != "" {
		return p.convertArithmetic(e, "/", newIntLiteral(100))
	}
	return e
}

func (p *formulaParser) parseCall(name string) expr {
	var args []expr
	for p.consumeToken(")") == "" {
		if len(args) > 0 && p.consumeToken(";", ",") == "" {
			return newUnexpectedTokenExpr(p.consumeToken())
		}
		arg := p.parseBinary(0)
		if arg.err != nil {
			return arg
		}
		args = append(args, arg)
	}
	return p.convertFunction(name, args)
}

func (p *formulaParser) toNumber(e expr) expr {
	if e.kind == kindText {
		e = newCall(kindNumber, "number", e)
	}
	if p.treatsNullAsBlank && !e.kind.isDate() {
		return e.coalesce(newIntLiteral(0))
	}
	return e
}

func (p *formulaParser) toText(e expr) expr {
	if e.kind != kindText && e.kind != kindUnknown {
		e = newConcat(e)
	}
	if p.treatsNullAsBlank {
		return e.withKind(kindText).coalesce(newTextLiteral(""))
	}
	return e.withKind(kindText)
}

func (p *formulaParser) convertConcatenation(parts []expr) expr {
	for i, part := range parts {
		parts[i] = p.toText(part)
	}
	return newConcat(parts...)
}

func (p *formulaParser) convertArithmetic(a expr, operator string, b expr) expr {
	a, b = p.toNumber(a), p.toNumber(b)
	switch {
	case operator == "^":
		return formatExpr(kindNumber, precedenceProduct, "%s ^ %s", a.parenthesize(precedenceAtom), b.parenthesize(precedenceAtom))
	case operator == "-" && a.kind == kindDate && b.kind == kindDate:
		return newCall(kindInteger, "daysBetween", b, a)
	case operator == "+" && a.kind.isDate() && b.kind == kindInteger:
		return newCall(a.kind, "addDays", a, b)
	case operator == "-" && a.kind.isDate() && b.kind == kindInteger:
		return newCall(a.kind, "addDays", a, formatExpr(kindInteger, precedenceSum, "-%s", b.parenthesize(precedenceAtom)))
	}
	return newArithmetic(a, operator, b)
}

func (p *formulaParser) convertComparison(a expr, operator string, b expr) expr {
	switch {
	case a.kind.isNumeric() || b.kind.isNumeric():
		a, b = p.toNumber(a), p.toNumber(b)
	case a.kind == kindText || b.kind == kindText:
		a, b = p.toText(a), p.toText(b)
		if p.isHop { // a spreadsheet compares text case-insensitively
			a, b = newCall(kindText, "lower", a), newCall(kindText, "lower", b)
		}
	case p.treatsNullAsBlank:
		return newNullSafeComparison(a, operator, b)
	}
	return newComparison(a, cmp.Or(map[string]string{"=": "==", "<>": "!="}[operator], operator), b)
}
