package formula

import (
	"cmp"
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Replacement is a search pattern and its replacement text.
type Replacement struct {
	SearchText, ReplacementText string
	IsRegex                     bool // SearchText is a regular expression, and ReplacementText may hold $1, ${name} or \1
	MatchesWholeWord            bool
	IgnoresCase                 bool
	// ReplacesAdjacentEmptyMatches also replaces an empty match at the end of the previous match, as Java does.
	ReplacesAdjacentEmptyMatches bool
}

// Replacer applies a Replacement, for regexReplace and the replace step. It is safe for concurrent use.
type Replacer struct {
	pattern          *pattern
	requiredLiteral  string // a substring of every match, which is faster to search for than the pattern
	template         string
	matchesWholeWord bool
	// For ReplacesAdjacentEmptyMatches: the pattern between two characters, and after the last character.
	innerEmptyPattern, trailingEmptyPattern *pattern
}

// NewReplacer compiles the pattern and template of r.
func NewReplacer(r Replacement) (*Replacer, error) {
	find, template := norm.NFC.String(r.SearchText), strings.ReplaceAll(r.ReplacementText, "$", "$$")
	if !r.IsRegex {
		find = regexp.QuoteMeta(find)
	}
	if r.IgnoresCase {
		find = "(?i)" + find
	}
	p, err := compilePattern(find)
	if err == nil && r.IsRegex {
		template, err = convertTemplate(p.plainRegexp, r.ReplacementText)
	}
	if err != nil {
		return nil, err
	}
	if r.MatchesWholeWord {
		p.enableLongestMatch() // otherwise St|Str would match St, and miss the word Str
	}
	replacer := &Replacer{pattern: p, requiredLiteral: findRequiredLiteral(find), template: template, matchesWholeWord: r.MatchesWholeWord}
	if r.ReplacesAdjacentEmptyMatches {
		var insideErr, atEndErr error
		replacer.innerEmptyPattern, insideErr = compilePattern(`\A(?s:.)(?:` + find + `)(?s:.)\z`)
		replacer.trailingEmptyPattern, atEndErr = compilePattern(`\A(?s:.)(?:` + find + `)\z`)
		err = cmp.Or(insideErr, atEndErr)
	}
	return replacer, err
}

// findMatches returns the submatch indexes of every match in text.
func (r *Replacer) findMatches(text string) [][]int {
	matches := r.pattern.findAll(text, -1)
	if r.trailingEmptyPattern == nil {
		return matches
	}
	var all [][]int
	for i, match := range matches {
		all = append(all, match)
		nextIsAdjacent := i+1 < len(matches) && matches[i+1][0] == match[1]
		if match[0] < match[1] && !nextIsAdjacent {
			all = append(all, r.findEmptyMatch(text, match[1])...)
		}
	}
	return all
}

// findEmptyMatch returns the empty match at offset, if there is one. Package regexp cannot start at
// an offset, so the pattern runs on the two adjacent characters, which are all that ^, $ and \b test.
func (r *Replacer) findEmptyMatch(text string, offset int) [][]int {
	_, sizeBefore := utf8.DecodeLastRuneInString(text[:offset])
	_, sizeAfter := utf8.DecodeRuneInString(text[offset:])
	anchored := r.innerEmptyPattern
	if sizeAfter == 0 {
		anchored = r.trailingEmptyPattern
	}
	matches := anchored.findAll(text[offset-sizeBefore:offset+sizeAfter], 1)
	for _, match := range matches {
		for i := range match {
			match[i] = offset
		}
	}
	return matches
}

func findRequiredLiteral(pattern string) string {
	tree, err := resyntax.Parse(pattern, resyntax.Perl)
	if err != nil {
		return ""
	}
	parts := []*resyntax.Regexp{tree}
	if tree.Op == resyntax.OpConcat {
		parts = tree.Sub
	}
	var longest []rune
	for _, part := range parts {
		if part.Op == resyntax.OpLiteral && part.Flags&resyntax.FoldCase == 0 && len(part.Rune) > len(longest) {
			longest = part.Rune
		}
	}
	return string(longest)
}

var groupReferencePattern = regexp.MustCompile(`\$\$|[$\\]\d+|\$\{\w+\}|\$`)

// convertTemplate rewrites a replacement for regexp.Expand, which would read $1st as the group "1st" and expand an undefined
// group to nothing.
func convertTemplate(re *regexp.Regexp, with string) (template string, err error) {
	template = groupReferencePattern.ReplaceAllStringFunc(with, func(reference string) string {
		group := strings.Trim(reference, `$\{}`)
		if group == "" {
			return "$$"
		}
		if n, parseErr := strconv.Atoi(group); parseErr == nil && n <= re.NumSubexp() {
			return "${" + strconv.Itoa(n) + "}"
		}
		if re.SubexpIndex(group) < 0 {
			err = fmt.Errorf("the pattern has no group %s; write $$ for a dollar sign", reference)
		}
		return reference
	})
	return template, err
}

// Replace returns text with every match replaced.
func (r *Replacer) Replace(text string) (string, error) {
	if !strings.Contains(text, r.requiredLiteral) {
		return text, nil
	}
	var out []byte
	copiedUpTo, changed := 0, false
	for _, match := range r.findMatches(text) {
		if r.matchesWholeWord && (isInsideWord(text, match[0]) || isInsideWord(text, match[1])) {
			continue
		}
		out = r.pattern.plainRegexp.ExpandString(append(out, text[copiedUpTo:match[0]]...), r.template, text, match)
		if len(out) > len(text)+maxTextLength {
			return "", errTextTooLong
		}
		copiedUpTo, changed = match[1], true
	}
	if !changed {
		return text, nil
	}
	return string(append(out, text[copiedUpTo:]...)), nil
}

// isInsideWord reports whether offset has word characters on both sides. Unlike \b, it lets a whole word start or end with
// punctuation, as "No." does.
func isInsideWord(text string, offset int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:offset])
	after, _ := utf8.DecodeRuneInString(text[offset:])
	return isWordRune(before) && isWordRune(after)
}
