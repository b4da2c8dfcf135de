package pdi

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/job"
)

// convertReplacement converts one rule of Replace in string, except for its column.
func (p *Pipeline) convertReplacement(e *element) (job.ReplaceSettings, error) {
	find, with := p.expandVariables(e.readText("replace_string")), p.expandVariables(e.readText("replace_by_string"))
	other := e.readText("replace_field_by_string")
	if e.readFlag("set_empty_string") {
		with = ""
	} else if other != "" {
		return job.ReplaceSettings{}, newUnsupportedExpr("replacing by the field", other).err
	}
	if variable := findUnsetVariable(find + " " + with); variable != "" {
		return job.ReplaceSettings{}, fmt.Errorf("the variable %s has no value here", variable)
	}
	if find == "" {
		return job.ReplaceSettings{}, errors.New("it searches for nothing")
	}
	rule := job.ReplaceSettings{Pattern: find, Replacement: with, IgnoresCase: !e.readFlag("case_sensitive"), MatchesWholeWord: e.readFlag("whole_word")}
	dialect := javaRegex{isUnicode: e.readFlag("is_unicode"), ignoresCase: rule.IgnoresCase}
	// Java's \b next to punctuation, as after "St.", requires a letter on the other side; whole_word does not.
	isPlain := !e.readFlag("use_regex") && !strings.ContainsAny(with, `$\`) && !strings.ContainsFunc(find, dialect.isCaseSensitive) &&
		(!rule.MatchesWholeWord || regexp.MustCompile(`(?s)^[\pL\pN_](.*[\pL\pN_])?$`).MatchString(find))
	if isPlain {
		return rule, nil
	}
	if !e.readFlag("use_regex") {
		find = regexp.QuoteMeta(find)
	}
	if rule.MatchesWholeWord {
		find = `\b` + find + `\b`
	}
	re, err := dialect.compile(find)
	if err != nil {
		return rule, err
	}
	rule.IsRegex, rule.MatchesWholeWord, rule.Pattern = true, false, re.String()
	if rule.Replacement, err = convertJavaTemplate(with, re.NumSubexp()); err == nil {
		_, err = formula.NewReplacer(formula.Replacement{SearchText: rule.Pattern, ReplacementText: rule.Replacement, IsRegex: true})
	}
	return rule, err
}

// newReplaceCall returns the regexReplace call that applies rule to v.
func newReplaceCall(rule job.ReplaceSettings, v expr) expr {
	if !rule.IsRegex {
		rule.Pattern = regexp.QuoteMeta(rule.Pattern)
	}
	if rule.MatchesWholeWord {
		rule.Pattern = `\b` + rule.Pattern + `\b`
	}
	if rule.IgnoresCase {
		rule.Pattern = "(?i)" + rule.Pattern
	}
	args := []expr{v, newTextLiteral(rule.Pattern), newTextLiteral(rule.Replacement)}
	if needsJavaMode(rule) {
		args = append(args, newTextLiteral("java"))
	}
	return newCall(kindText, "regexReplace", args...)
}

// needsJavaMode reports whether Java may replace an empty match right after another match, which a replace step skips.
func needsJavaMode(rule job.ReplaceSettings) bool {
	tree, err := syntax.Parse(rule.Pattern, syntax.Perl)
	return rule.IsRegex && rule.Replacement != "" && err == nil && canMatchEmpty(tree)
}

// canMatchEmpty reports whether a pattern can match the empty string after the start of the text.
func canMatchEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpBeginText:
		return false
	case syntax.OpStar, syntax.OpQuest:
		return true
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, canMatchEmpty)
	}
	return re.Op == syntax.OpRepeat && re.Min == 0 || !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !canMatchEmpty(sub) })
}

// convertJavaTemplate rewrites a replacement, in which Java interprets \ and $ even for a literal search.
func convertJavaTemplate(with string, groups int) (string, error) {
	if regexp.MustCompile(`\\\\\\?\d`).MatchString(with) {
		return "", newUnsupportedExpr("the replacement", with).err
	}
	return regexp.MustCompile(`(?s)\\.|\$\{\w+\}|\$\d*`).ReplaceAllStringFunc(with, func(token string) string {
		switch {
		case token == "$" || token == `\$`:
			return "$$"
		case token[0] == '\\':
			return token[1:]
		case token[1] == '{':
			return token
		}
		// Java consumes the longest digit sequence that is a valid group number.
		end := len(token)
		for n, _ := strconv.Atoi(token[1:]); end > 2 && n > groups; n /= 10 {
			end--
		}
		return "${" + token[1:end] + "}" + token[end:]
	}), nil
}

// javaRegex is the flags that a Java pattern is compiled with.
type javaRegex struct{ isUnicode, ignoresCase bool }

// isCaseSensitive reports whether Java matches r case-sensitively where Go would not.
func (j javaRegex) isCaseSensitive(r rune) bool {
	return j.ignoresCase && !j.isUnicode && r >= utf8.RuneSelf && unicode.SimpleFold(r) != r
}

var javaTokenPattern = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\u[0-9a-fA-F]{4}|\\[pP]\{\w+\}|\\.|\[\^?\]?|&&|.`)

// compile rewrites the parts of pattern that have another meaning in Go. Syntax that Go lacks fails to compile.
func (j javaRegex) compile(pattern string) (*regexp.Regexp, error) {
	var out strings.Builder
	inClass := false
	for _, token := range javaTokenPattern.FindAllString(pattern, -1) {
		r, _ := utf8.DecodeRuneInString(token)
		members, negated := j.translateClass(token)
		switch {
		case inClass && (r == '[' || token == "&&" || j.isCaseSensitive(r) || negated):
			return nil, newUnsupportedExpr("the character class in", pattern).err
		case r == '[' || r == ']':
			inClass = r == '['
		case members != "" && inClass:
			token = members
		case negated:
			token = "[^" + members + "]"
		case members != "":
			token = "[" + members + "]"
		case strings.HasPrefix(token, `\u`) && len(token) > 2:
			token = `\x{` + token[2:] + "}"
		case j.isCaseSensitive(r):
			token = "(?-i:" + token + ")"
		}
		out.WriteString(token)
	}
	re, err := regexp.Compile(out.String())
	if err != nil {
		return nil, fmt.Errorf("the pattern %s needs what only Java has, such as lookaround or a backreference", fault.Quote(pattern))
	}
	return re, nil
}

// translateClass returns the members of a class that is named by an escape, if Go's differs.
func (j javaRegex) translateClass(token string) (members string, negated bool) {
	if len(token) < 2 || token[0] != '\\' {
		return "", false
	}
	name := strings.ToLower(token[1:2]) + token[2:]
	members = map[string]string{"h": `\t\p{Zs}`, "v": `\n-\r\x85\x{2028}\x{2029}`}[name]
	if posix := regexp.MustCompile(`^p\{(Alpha|Digit|Alnum|Upper|Lower|Punct|Space|Blank|Cntrl|Graph|Print|XDigit|ASCII)\}$`).FindStringSubmatch(name); posix != nil && !j.isUnicode {
		members = "[:" + strings.ToLower(posix[1]) + ":]"
	}
	if j.isUnicode && members == "" {
		members = map[string]string{"w": `\pL\pM\p{Nd}\p{Pc}`, "d": `\p{Nd}`, "s": `\s\pZ`}[name]
	} else if name == "w" {
		members = "0-9A-Z_a-z" // a job's \w also matches accented letters
	}
	return members, members != "" && token[1] < 'a'
}
