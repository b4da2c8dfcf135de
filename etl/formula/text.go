package formula

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"dimly/dedupe"
)

// maxTextLength is the longest text that a function may build, in bytes.
const maxTextLength = 1 << 20

var errTextTooLong = errors.New("the result is longer than 1 MB")

func listTextFunctions() []Function {
	const group = "Text"
	return []Function{
		{group, "text(value)", "The value as text, which compares letter by letter", compileText},
		{group, "upper(text)", "In upper case, by Unicode's full mapping: ß becomes SS", buildCaseMapping(strings.ToUpper, cases.Upper)},
		{group, "lower(text)", "In lower case, by the same mapping: a final Σ becomes ς", buildCaseMapping(strings.ToLower, cases.Lower)},
		{group, "title(text)", "With a capital at the start of each word", buildTextMapping(func(s string) string { return cases.Title(language.Und).String(s) })},
		{group, "initCap(text)", "The same by PDI's rule, where any symbol starts a word: o'neil becomes O'Neil", buildTextMapping(capitalizeWords)},
		{group, "trim(text)", "Without outer spaces, and with one space between words", buildTextMapping(func(s string) string { return strings.Join(strings.Fields(s), " ") })},
		{group, "unaccent(text)", "Without accents: São becomes Sao", buildTextMapping(dedupe.RemoveAccents)},
		{group, "len(text)", "The number of characters",
			buildStrictFunction(kindNumber, func(a []runtimeValue) (runtimeValue, error) { return newInt(utf8.RuneCountInString(a[0].text)), nil }, kindText)},
		{group, "left(text, count)", "The first characters", buildLengthArgFunction(func(s []rune, n int, _ []runtimeValue) (string, error) { return string(s[:min(n, len(s))]), nil })},
		{group, "right(text, count)", "The last characters",
			buildLengthArgFunction(func(s []rune, n int, _ []runtimeValue) (string, error) { return string(s[max(0, len(s)-n):]), nil })},
		{group, "substr(text, start, [count])", "The characters from a position; the first is 1", buildStrictFunction(kindText, extractSubstring, kindText, kindNumber)},
		{group, "padLeft(text, width, fill)", `Filled on the left to a width: padLeft(zip, 5, "0")`, buildLengthArgFunction(padLeft)},
		{group, "splitPart(text, separator, number)", "One of the parts between separators; the first is 1, the last -1",
			buildStrictFunction(kindText, splitPart, kindText, kindText, kindNumber)},
		{group, "concat(text, other, ...)", "Joined together, as by +", buildStrictFunction(kindText, concatenateTexts, kindText)},
		{group, "join(separator, text, ...)", "The values that are not NULL, with a separator between them", compileJoin},
		{group, "replace(text, find, with)", "With every occurrence replaced", buildStrictFunction(kindText, replaceText, kindText)},
		{group, "regexReplace(text, pattern, with, [mode])", `With every match replaced; $1 is the first group. The mode "java" also replaces an empty match right after another match`,
			compileRegexReplace},
		{group, "extract(text, pattern)", "The first match, or its first group; NULL if there is none", buildPatternFunction(kindText, extractMatch)},
		{group, "contains(text, part)", "True if the part occurs in the text", buildTextPredicate(strings.Contains)},
		{group, "startsWith(text, part)", "True if the text starts with the part", buildTextPredicate(strings.HasPrefix)},
		{group, "endsWith(text, part)", "True if the text ends with the part", buildTextPredicate(strings.HasSuffix)},
		{group, "matches(text, pattern)", "True if the regular expression matches somewhere",
			buildPatternFunction(kindBool, func(p *pattern, s string) runtimeValue { return newBool(p.matchesText(s)) })},
	}
}

func compileText(c *compiler, args []node, _ sourceSpan) node {
	n := c.coerce(args[0], kindText)
	n.isExplicitText, n.hasTextLiteral = true, true
	return n
}

func buildTextMapping(f func(string) string) callBuilder {
	return buildStrictFunction(kindText, func(a []runtimeValue) (runtimeValue, error) { return newText(f(a[0].text)), nil }, kindText)
}

// buildCaseMapping builds upper or lower. ASCII text takes mapASCII, which gives the same result faster.
func buildCaseMapping(mapASCII func(string) string, newCaser func(language.Tag, ...cases.Option) cases.Caser) callBuilder {
	return buildTextMapping(func(text string) string {
		if dedupe.IsASCII(text) {
			return mapASCII(text)
		}
		return newCaser(language.Und).String(text) // a Caser is stateful, so goroutines cannot share one
	})
}

func capitalizeWords(text string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		startsWord := !inWord
		inWord = r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r)
		if startsWord {
			return unicode.ToUpper(r)
		}
		return unicode.ToLower(r)
	}, text)
}

func buildTextPredicate(f func(text, part string) bool) callBuilder {
	return buildStrictFunction(kindBool, func(a []runtimeValue) (runtimeValue, error) { return newBool(f(a[0].text, a[1].text)), nil }, kindText)
}

// buildLengthArgFunction builds a function of a text, a non-negative count, and any further texts.
func buildLengthArgFunction(f func(text []rune, n int, rest []runtimeValue) (string, error)) callBuilder {
	return buildStrictFunction(kindText, func(a []runtimeValue) (runtimeValue, error) {
		n, err := a[1].toInt()
		if err != nil {
			return runtimeValue{}, err
		}
		text, err := f([]rune(a[0].text), max(n, 0), a[2:])
		return newText(text), err
	}, kindText, kindNumber, kindText)
}

func padLeft(text []rune, width int, rest []runtimeValue) (string, error) {
	fill := rest[0].text
	if utf8.RuneCountInString(fill) != 1 {
		return "", errors.New("padLeft fills with a single character")
	}
	if width > maxTextLength {
		return "", errTextTooLong
	}
	return strings.Repeat(fill, max(0, width-len(text))) + string(text), nil
}

func extractSubstring(a []runtimeValue) (runtimeValue, error) {
	text := []rune(a[0].text)
	start, err := a[1].toInt()
	if err != nil {
		return runtimeValue{}, err
	}
	if start < 1 {
		return runtimeValue{}, errors.New("substr counts characters from 1")
	}
	text = text[min(start-1, len(text)):]
	if len(a) > 2 {
		n, err := a[2].toInt()
		if err != nil {
			return runtimeValue{}, err
		}
		text = text[:min(max(n, 0), len(text))]
	}
	return newText(string(text)), nil
}

func splitPart(a []runtimeValue) (runtimeValue, error) {
	n, err := a[2].toInt()
	if err != nil {
		return runtimeValue{}, err
	}
	if n == 0 {
		return runtimeValue{}, errors.New("splitPart counts parts from 1")
	}
	parts := strings.Split(a[0].text, a[1].text)
	if n < 0 {
		n += len(parts) + 1
	}
	if n < 1 || n > len(parts) {
		return runtimeValue{}, nil
	}
	return newText(strings.TrimSpace(parts[n-1])), nil
}

func concatenateTexts(a []runtimeValue) (runtimeValue, error) {
	var b strings.Builder
	for i := range a {
		b.WriteString(a[i].text)
		if b.Len() > maxTextLength {
			return runtimeValue{}, errTextTooLong
		}
	}
	return newText(b.String()), nil
}

func compileJoin(c *compiler, args []node, span sourceSpan) node {
	for i := 1; i < len(args); i++ {
		args[i] = c.compileCoalesce([]node{c.coerce(args[i], kindText), newConstant(kindText, newText(""), span)}, span)
	}
	return buildStrictFunction(kindText, func(a []runtimeValue) (runtimeValue, error) {
		var parts []string
		for _, v := range a[1:] {
			if v.text != "" {
				parts = append(parts, v.text)
			}
		}
		return runtimeValue{text: strings.Join(parts, a[0].text), isValid: len(parts) > 0}, nil
	}, kindText)(c, args, span)
}

func replaceText(a []runtimeValue) (runtimeValue, error) {
	text, find, with := a[0].text, a[1].text, a[2].text
	if find == "" {
		return newText(text), nil
	}
	if strings.Count(text, find)*(len(with)-len(find)) > maxTextLength {
		return runtimeValue{}, errTextTooLong
	}
	return newText(strings.ReplaceAll(text, find, with)), nil
}

func buildPatternFunction(result kind, f func(*pattern, string) runtimeValue) callBuilder {
	return func(c *compiler, args []node, span sourceSpan) node {
		p, err := compilePattern(c.requireLiteral(args[1], "the pattern"))
		if err != nil {
			return c.recordError(c.newErrorAt(args[1].span, "%w", err))
		}
		return buildStrictFunction(result, func(a []runtimeValue) (runtimeValue, error) { return f(p, a[0].text), nil }, kindText)(c, args[:1], span)
	}
}

func extractMatch(p *pattern, text string) runtimeValue {
	for _, match := range p.findAll(text, 1) {
		if group := match[min(2, len(match)-2):]; group[0] >= 0 {
			return newText(text[group[0]:group[1]])
		}
	}
	return runtimeValue{}
}

func compileRegexReplace(c *compiler, args []node, span sourceSpan) node {
	replacement := Replacement{SearchText: c.requireLiteral(args[1], "the pattern"), ReplacementText: c.requireLiteral(args[2], "the replacement"), IsRegex: true}
	if len(args) > 3 {
		if c.requireLiteral(args[3], "the mode") != "java" {
			return c.recordError(c.newErrorAt(args[3].span, `the only mode is "java"`))
		}
		replacement.ReplacesAdjacentEmptyMatches = true
	}
	replacer, err := NewReplacer(replacement)
	if err != nil {
		return c.recordError(c.newErrorAt(args[1].span, "%w", err))
	}
	return buildStrictFunction(kindText, func(a []runtimeValue) (runtimeValue, error) {
		text, err := replacer.Replace(a[0].text)
		return newText(text), err
	}, kindText)(c, args[:1], span)
}
