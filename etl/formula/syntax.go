package formula

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"golang.org/x/text/unicode/norm"
	"golang.org/x/text/width"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// maxExpressionLength is the longest expression, in bytes.
const maxExpressionLength = 20_000

// Names are passed to expr with a prefix, so that none collides with its keywords and builtins.
const (
	namePrefix = "$" // followed by an index into syntaxTree.names
	callPrefix = "_" // followed by a function name in lower case
)

const wordPattern = `[\pL_][\pL\pM\pN_]*`

var (
	tokenPattern = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.|"")*"|'(?:[^'\\]|\\.|'')*'|` + "`(?:[^`]|``)*`" +
		`|(?i:is\s+(?:not\s+)?null\b)|` + wordPattern + `|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|<>|[=!<>]=|&&|\|\||\*\*|\?\?|[^\s\pZ]`)
	bareNamePattern = regexp.MustCompile(`^` + wordPattern + `$`)
)

// columnName is a column's name as it was written.
type columnName struct {
	text     string
	isQuoted bool
}

func (n columnName) isLoadDate() bool { return !n.isQuoted && strings.EqualFold(n.text, loadDateName) }

// sourceSpan is a token's byte range in the source text.
type sourceSpan struct{ start, end int }

// syntaxTree is a parsed expression.
type syntaxTree struct {
	text  string
	root  ast.Node
	names []columnName
	spans []sourceSpan // for each rune of expr's input, the span of its source token
}

// Quote writes a column's name as an expression needs it: in backticks unless it is a plain word.
func Quote(column string) string {
	if bareNamePattern.MatchString(column) && lookupKeyword(column, false) == "" && !(columnName{text: column}).isLoadDate() {
		return column
	}
	return "`" + strings.ReplaceAll(column, "`", "``") + "`"
}

func parse(text string) (*syntaxTree, error) {
	if len(text) > maxExpressionLength {
		return nil, fault.New(fault.Usage, "the expression is longer than %s", fault.FormatCount(maxExpressionLength, "byte")).
			WithHint("Split it into several steps, or move a long list into a lookup file.")
	}
	s := &syntaxTree{text: norm.NFC.String(strings.TrimSpace(text))}
	if s.text == "" {
		return nil, fault.New(fault.Usage, "the expression is empty").WithHint(`Write one such as: orders > 0`)
	}
	normalized, err := s.normalizeTokens()
	if err != nil {
		return nil, err
	}
	tree, err := parser.ParseWithConfig(normalized, conf.CreateNew())
	if parseErr, ok := errors.AsType[*file.Error](err); ok {
		return nil, s.translateSyntaxError(parseErr)
	} else if err != nil {
		return nil, fault.New(fault.Usage, "cannot read the expression: %w", err)
	}
	s.root = tree.Node
	return s, nil
}

// normalizeTokens rewrites SQL and spreadsheet syntax (=, <>, AND, IS NULL, IN (…), `names`) for expr.
func (s *syntaxTree) normalizeTokens() (string, error) {
	var (
		out          strings.Builder
		closers      []string // the closing token of each open parenthesis
		last         string
		afterOperand bool
	)
	tokens := tokenPattern.FindAllStringIndex(s.text, -1)
	for i, indexes := range tokens {
		span := sourceSpan{indexes[0], indexes[1]}
		token := s.text[span.start:span.end]
		isCall := i+1 < len(tokens) && s.text[tokens[i+1][0]] == '('
		word, operand := s.normalizeToken(token, afterOperand, isCall)
		switch {
		case word == "":
			return "", s.newTokenError(span, token)
		case token == "(" && last == "in":
			word, closers = "[", append(closers, "]")
		case token == "(":
			closers = append(closers, ")")
		case token == ")" && len(closers) > 0:
			word, closers = closers[len(closers)-1], closers[:len(closers)-1]
		}
		if word != "not" { // "x not in" still expects an operator
			afterOperand = operand
		}
		last = word
		out.WriteString(word + " ")
		for range utf8.RuneCountInString(word) + 1 {
			s.spans = append(s.spans, span)
		}
	}
	return out.String(), nil
}

// normalizeToken returns token in expr's syntax, or "" if it is invalid, and whether it ends an operand.
func (s *syntaxTree) normalizeToken(token string, afterOperand, isCall bool) (word string, operand bool) {
	first, _ := utf8.DecodeRuneInString(token)
	words := strings.Fields(token)
	switch {
	case len(token) > 1 && first == '`':
		return s.addName(columnName{strings.ReplaceAll(token[1:len(token)-1], "``", "`"), true}), true
	case len(token) > 1 && (first == '"' || first == '\''):
		return strconv.Quote(unquote(token)), true
	case len(words) == 2:
		return "== nil", true
	case len(words) == 3:
		return "!= nil", true
	case unicode.IsLetter(first) || first == '_':
		if word := lookupKeyword(token, afterOperand); word != "" {
			return word, word == "nil" || word == "true" || word == "false"
		}
		if isCall {
			return callPrefix + strings.ToLower(token), false
		}
		return s.addName(columnName{text: token}), true
	case token == "=":
		return "==", false
	case token == "<>":
		return "!=", false
	case len(token) > 1 && first < utf8.RuneSelf, strings.ContainsRune("0123456789()[],+-*/%^<>!?:", first):
		return token, strings.ContainsRune("0123456789.)]", first)
	}
	return "", false
}

func (s *syntaxTree) addName(n columnName) string {
	s.names = append(s.names, n)
	return namePrefix + strconv.Itoa(len(s.names)-1)
}

// lookupKeyword returns expr's form of a reserved word, or "". Operators such as "contains" are reserved only after an
// operand, so they remain valid column and function names.
func lookupKeyword(word string, afterOperand bool) string {
	word = strings.ToLower(word)
	switch word {
	case "and", "or", "not", "true", "false":
		return word
	case "null", "nil":
		return "nil"
	}
	for _, operator := range []string{"in", "contains", "matches", "startsWith", "endsWith"} {
		if afterOperand && strings.EqualFold(word, operator) {
			return operator
		}
	}
	return ""
}

// unquote parses a text literal. A backslash that starts no known escape is literal, so that a regular expression such as
// "\bSt\.?" needs no extra escaping.
func unquote(token string) string {
	quote := token[:1]
	return strings.NewReplacer(quote+quote, quote, `\"`, `"`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\t`, "\t").
		Replace(token[1 : len(token)-1])
}

func (s *syntaxTree) newTokenError(span sourceSpan, token string) error {
	switch token {
	case `"`, `'`, "`":
		return s.newErrorAt(span, "this %s is never closed", token)
	case "“", "”", "‘", "’":
		return s.newErrorAt(span, "%s is a curly quote", token).WithHint(`Put text in straight quotes: "text".`)
	case "&", "|":
		return s.newErrorAt(span, "%s is not an operator", token).WithHint(`Join text with +, and conditions with "and" or "or".`)
	}
	return s.newErrorAt(span, "unexpected %s", fault.Quote(token)).WithHint(quotingHint)
}

const quotingHint = "Put text in quotes, and a column name with spaces or symbols in backticks: `Store ID`."

func (s *syntaxTree) translateSyntaxError(err *file.Error) error {
	span := s.getSpan(err.From)
	switch {
	case strings.Contains(err.Message, "EOF"):
		return s.newErrorAt(sourceSpan{len(s.text), len(s.text)}, "the expression ends unexpectedly").
			WithHint("Look for a missing value or closing parenthesis.")
	case strings.Contains(err.Message, "??"):
		return s.newErrorAt(span, "?? needs parentheses beside another operator").WithHint("Write it like (orders ?? 0) > 5.")
	case strings.HasPrefix(err.Message, "unexpected token"):
		return s.newErrorAt(span, "unexpected %s", fault.Quote(s.text[span.start:span.end])).WithHint("%s", getUnexpectedTokenHint(s.text[span.start:span.end]))
	}
	return s.newErrorAt(span, "%s", err.Message)
}

func getUnexpectedTokenHint(token string) string {
	switch strings.ToLower(token) {
	case "like", "ilike":
		return `Use contains, startsWith, endsWith or matches, as in: name contains "Bike".`
	case "between":
		return "Write it like: 1 <= n <= 9."
	case "when", "then", "else":
		return `Write it like: if(n > 9, "many", "few").`
	}
	return quotingHint
}

func (s *syntaxTree) getSpan(runeIndex int) sourceSpan {
	return s.spans[min(runeIndex, len(s.spans)-1)]
}

// newErrorAt returns an error that shows the expression, with carets under span.
func (s *syntaxTree) newErrorAt(span sourceSpan, format string, args ...any) *fault.Error {
	const context = 36 // runes on either side, so that a long expression fits a terminal
	toSingleLine := func(text string) []rune {
		return []rune(value.SanitizeForTerminal(strings.NewReplacer("\n", " ", "\r", " ", "\t", " ").Replace(text)))
	}
	before, token, after := toSingleLine(s.text[:span.start]), toSingleLine(s.text[span.start:span.end]), toSingleLine(s.text[span.end:])
	if len(before) > context {
		before = append([]rune("…"), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], '…')
	}
	return fault.New(fault.Usage, format, args...).WithDetails(
		string(before)+string(token)+string(after),
		strings.Repeat(" ", measureDisplayWidth(before))+strings.Repeat("^", max(1, measureDisplayWidth(token))))
}

// measureDisplayWidth counts the terminal columns that text fills.
func measureDisplayWidth(text []rune) int {
	n := len(text)
	for _, r := range text {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
