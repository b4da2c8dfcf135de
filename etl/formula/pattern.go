package formula

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	resyntax "regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"dimly/etl/fault"
)

// pattern is a regular expression with Unicode-aware \w and \b. In package regexp they are ASCII-only, so \bAv\b would match
// in Avó.
type pattern struct {
	plainRegexp *regexp.Regexp
	// markedRegexp is plainRegexp rewritten for the output of insertMarkers, with \b and \B matching the markers. It is nil if the pattern
	// has neither.
	markedRegexp *regexp.Regexp
}

// The markers are Unicode noncharacters, which are reserved for internal use.
const (
	boundaryMarker    = '\ufdd0' // at a word boundary
	nonBoundaryMarker = '\ufdd1' // at every other position
)

func compilePattern(text string) (*pattern, error) {
	text = expandWordClasses(norm.NFC.String(text))
	plain, err := regexp.Compile(text)
	if err != nil {
		return nil, translatePatternError(err)
	}
	p := &pattern{plainRegexp: plain}
	if strings.Contains(text, `\b`) || strings.Contains(text, `\B`) {
		tree, _ := resyntax.Parse(text, resyntax.Perl) // Compile has parsed it
		if p.markedRegexp, err = regexp.Compile(rewriteForMarkers(tree).String()); err != nil {
			return nil, errors.New("the regular expression is too large")
		}
	}
	return p, nil
}

func translatePatternError(err error) error {
	bad, ok := errors.AsType[*resyntax.Error](err)
	if !ok {
		return err
	}
	if lookaround := regexp.MustCompile(`^\(\?<?[=!]`).FindString(bad.Expr); lookaround != "" {
		return fmt.Errorf("bad regular expression: %s…) is not supported; match that text in a group, and put it back with $1", lookaround)
	}
	return fmt.Errorf("bad regular expression: %s in %s", bad.Code, fault.Quote(strings.NewReplacer("["+wordClass+"]", `\w`, wordClass, `\w`).Replace(bad.Expr)))
}

const (
	wordClass    = `\pL\pM\pN_`
	nonWordClass = `\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\pS\pZ\pC`
)

func isWordRune(r rune) bool {
	return r == '_' || unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark)
}

var (
	patternPartRegexp = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]`)
	classEscapeRegexp = regexp.MustCompile(`(?s)\\.`)
)

// expandWordClasses expands \w and \W. It rewrites the source text, since once parsed they are identical to [0-9A-Z_a-z].
func expandWordClasses(text string) string {
	outsideClass := map[string]string{`\w`: "[" + wordClass + "]", `\W`: "[^" + wordClass + "]"}
	insideClass := map[string]string{`\w`: wordClass, `\W`: nonWordClass}
	return patternPartRegexp.ReplaceAllStringFunc(text, func(part string) string {
		if part[0] != '[' {
			return cmp.Or(outsideClass[part], part)
		}
		return classEscapeRegexp.ReplaceAllStringFunc(part, func(escape string) string { return cmp.Or(insideClass[escape], escape) })
	})
}

// rewriteForMarkers returns a pattern that skips markers before each character, and consumes one for a \b or \B.
func rewriteForMarkers(re *resyntax.Regexp) *resyntax.Regexp {
	skipMarkers := func(re *resyntax.Regexp) *resyntax.Regexp {
		markers := &resyntax.Regexp{Op: resyntax.OpCharClass, Rune: []rune{boundaryMarker, nonBoundaryMarker}}
		return &resyntax.Regexp{Op: resyntax.OpConcat, Sub: []*resyntax.Regexp{{Op: resyntax.OpStar, Sub: []*resyntax.Regexp{markers}}, re}}
	}
	class := func(ranges ...rune) *resyntax.Regexp {
		return skipMarkers(&resyntax.Regexp{Op: resyntax.OpCharClass, Rune: excludeMarkers(ranges)})
	}
	switch re.Op {
	case resyntax.OpWordBoundary:
		return &resyntax.Regexp{Op: resyntax.OpLiteral, Rune: []rune{boundaryMarker}}
	case resyntax.OpNoWordBoundary:
		return &resyntax.Regexp{Op: resyntax.OpLiteral, Rune: []rune{nonBoundaryMarker}}
	case resyntax.OpEndLine, resyntax.OpEndText:
		return skipMarkers(re)
	case resyntax.OpCharClass:
		return class(re.Rune...)
	case resyntax.OpAnyChar:
		return class(0, unicode.MaxRune)
	case resyntax.OpAnyCharNotNL:
		return class(0, '\n'-1, '\n'+1, unicode.MaxRune)
	case resyntax.OpLiteral:
		sequence := &resyntax.Regexp{Op: resyntax.OpConcat}
		for _, r := range re.Rune {
			sequence.Sub = append(sequence.Sub, skipMarkers(&resyntax.Regexp{Op: re.Op, Flags: re.Flags, Rune: []rune{r}}))
		}
		return sequence
	}
	for i, sub := range re.Sub {
		re.Sub[i] = rewriteForMarkers(sub)
	}
	return re
}

// excludeMarkers removes the markers from a character class's ranges.
func excludeMarkers(ranges []rune) []rune {
	var rest []rune
	for pair := range slices.Chunk(ranges, 2) {
		if pair[0] < boundaryMarker {
			rest = append(rest, pair[0], min(pair[1], boundaryMarker-1))
		}
		if pair[1] > nonBoundaryMarker {
			rest = append(rest, max(pair[0], nonBoundaryMarker+1), pair[1])
		}
	}
	return rest
}

// insertMarkers inserts markers at every position of text, and returns each output byte's offset in text. Each position gets
// two, so that one match can end at the boundary where the next starts.
func insertMarkers(text string) (marked []byte, offsets []int) {
	inWord := false
	add := func(offset int, r rune) {
		marked = utf8.AppendRune(marked, r)
		for len(offsets) < len(marked) {
			offsets = append(offsets, offset)
		}
	}
	addMarkers := func(offset int, word bool) {
		marker := nonBoundaryMarker
		if word != inWord {
			marker = boundaryMarker
		}
		add(offset, marker)
		add(offset, marker)
		inWord = word
	}
	for offset, r := range text {
		addMarkers(offset, isWordRune(r))
		add(offset, r)
	}
	addMarkers(len(text), false)
	return marked, append(offsets, len(text))
}

// needsMarkers reports whether plainRegexp would find wrong word boundaries in text.
func (p *pattern) needsMarkers(text string) bool {
	return p.markedRegexp != nil && strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && isWordRune(r) })
}

// findAll is regexp's FindAllStringSubmatchIndex.
func (p *pattern) findAll(text string, n int) [][]int {
	if p.needsMarkers(text) {
		return p.findMarkedMatches(text, n)
	}
	return p.plainRegexp.FindAllStringSubmatchIndex(text, n)
}

func (p *pattern) findMarkedMatches(text string, n int) [][]int {
	marked, offsets := insertMarkers(text)
	var found [][]int
	for _, match := range p.markedRegexp.FindAllSubmatchIndex(marked, n) {
		for i, offset := range match {
			if offset >= 0 {
				match[i] = offsets[offset]
			}
		}
		// As in regexp, an empty match adjacent to the previous match is skipped.
		if len(found) == 0 || match[1] > found[len(found)-1][1] {
			found = append(found, match)
		}
	}
	return found
}

func (p *pattern) matchesText(text string) bool {
	if p.needsMarkers(text) {
		return p.findMarkedMatches(text, 1) != nil
	}
	return p.plainRegexp.MatchString(text)
}

// enableLongestMatch selects leftmost-longest matching.
func (p *pattern) enableLongestMatch() {
	p.plainRegexp.Longest()
	if p.markedRegexp != nil {
		p.markedRegexp.Longest()
	}
}
