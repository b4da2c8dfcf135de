package dedupe

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
	"github.com/zeebo/xxh3"
)

const (
	// maxSuggestionGroupCount bounds the groups in a suggestion, since transitive matches could link a whole file.
	maxSuggestionGroupCount = 8
	// maxDiffLength is the longest differing substring, in characters, whose edit distance is computed.
	maxDiffLength = 200
)

// scoredPair is the indexes of two similar texts.
type scoredPair struct {
	firstIndex, secondIndex int
	score                   float64
}

// textProfile is a normalized text with precomputed comparison data.
type textProfile struct {
	text, sortedText   string // sortedText has each column's words sorted
	characterMask      uint64 // a bit for each character that occurs, except the space
	numbersHash        uint64 // the hash of its words that are all digits
	numberCount        int32
	isInNumberedSeries bool // it is one of several that differ only in their numbers
}

func newTextProfiles(texts []string) []textProfile {
	profiles, stems, stemCount := make([]textProfile, len(texts)), make([]uint64, len(texts)), map[uint64]int32{}
	var m Matcher
	var column, sorted, stem, numbers []byte
	for i, text := range texts {
		s := &profiles[i]
		sorted, stem, numbers = sorted[:0], stem[:0], numbers[:0]
		for part := range strings.SplitSeq(text, columnSeparator) {
			column = append(column[:0], part...)
			sorted = append(m.appendSortedWords(sorted, column), columnSeparator...)
			for word := range strings.SplitSeq(part, " ") {
				if word != "" && isDigit(word[0]) && strings.Trim(word, "0123456789") == "" {
					numbers, s.numberCount = append(append(numbers, word...), ' '), s.numberCount+1
				} else {
					stem = append(stem, word...)
				}
			}
		}
		for _, r := range text {
			if r != ' ' {
				s.characterMask |= 1 << (uint(r) % 61)
			}
		}
		s.text, s.sortedText = text, text
		if string(sorted[:len(sorted)-1]) != text {
			s.sortedText = string(sorted[:len(sorted)-1])
		}
		if s.numberCount > 0 {
			s.numbersHash, stems[i] = xxh3.Hash(numbers), xxh3.Hash(stem)
			stemCount[stems[i]]++
		}
	}
	for i := range profiles {
		profiles[i].isInNumberedSeries = profiles[i].numberCount > 0 && stemCount[stems[i]] > 2
	}
	return profiles
}

// computeScore returns the similarity of two texts, or 0 if it is below threshold. It is the minimum over their columns,
// with the words in input order or sorted.
func (s *textProfile) computeScore(other *textProfile, threshold float64) float64 {
	// Branch 12 is not a typo of Branch 13.
	if (s.isInNumberedSeries || other.isInNumberedSeries) && s.numbersHash != other.numbersHash && s.numberCount == other.numberCount {
		return 0
	}
	// An edit changes at most two of the bits.
	if float64(bits.OnesCount64(s.characterMask^other.characterMask)) > 2*(1-threshold)*float64(max(len(s.text), len(other.text)))+1e-9 {
		return 0
	}
	score := scoreColumns(s.text, other.text, threshold)
	if score == 0 && (s.text != s.sortedText || other.text != other.sortedText) {
		score = scoreColumns(s.sortedText, other.sortedText, threshold)
	}
	return score
}

func scoreColumns(a, b string, threshold float64) float64 {
	score := 1.0
	for more := true; more && score > 0; {
		var x, y string
		x, a, more = strings.Cut(a, columnSeparator)
		y, b, _ = strings.Cut(b, columnSeparator)
		score = min(score, computeSimilarity(x, y, threshold))
	}
	return score
}

// computeSimilarity returns 1 minus the edits per character between a and b, or 0 if that is below threshold. An edit is an
// insertion, deletion, substitution or adjacent transposition. Multiple edits must also meet threshold within the words that
// they span, or a shared "Mountain Outfitters" would make any two names similar.
func computeSimilarity(a, b string, threshold float64) float64 {
	if equalIgnoringSpaces(a, b) {
		return 1
	}
	getMaxLength := func(x, y string) int { return max(utf8.RuneCountInString(x), utf8.RuneCountInString(y)) }
	getMaxEdits := func(length int) int { return int((1-threshold)*float64(length) + 1e-9) }
	prefixLength, suffixLength := measureCommonAffixes(a, b)
	x, y := a[prefixLength:len(a)-suffixLength], b[prefixLength:len(b)-suffixLength]
	wordEnd, _, _ := strings.Cut(a[len(a)-suffixLength:], " ")
	wordStart := a[strings.LastIndexByte(a[:prefixLength], ' ')+1 : prefixLength]
	length, diffLength := getMaxLength(a, b), getMaxLength(x, y)
	span := utf8.RuneCountInString(wordStart) + diffLength + utf8.RuneCountInString(wordEnd)
	maxEdits := min(getMaxEdits(length), max(1, getMaxEdits(span)))
	if diffLength > maxDiffLength || countUnmatchedRunes(x, y) > maxEdits {
		return 0
	}
	edits := edlib.OSADamerauLevenshteinDistance(x, y)
	if edits > maxEdits {
		return 0
	}
	return 1 - float64(edits)/float64(length)
}

func equalIgnoringSpaces(a, b string) bool {
	for i, j := 0, 0; ; {
		switch {
		case i < len(a) && j < len(b) && a[i] == b[j]:
			i, j = i+1, j+1
		case i < len(a) && a[i] == ' ':
			i++
		case j < len(b) && b[j] == ' ':
			j++
		default:
			return i == len(a) && j == len(b)
		}
	}
}

// measureCommonAffixes returns the byte lengths of the common prefix and suffix of a and b, on character boundaries.
func measureCommonAffixes(a, b string) (prefixLength, suffixLength int) {
	minLength := min(len(a), len(b))
	for prefixLength < minLength && a[prefixLength] == b[prefixLength] {
		prefixLength++
	}
	for prefixLength < minLength && prefixLength > 0 && !utf8.RuneStart(a[prefixLength]) {
		prefixLength--
	}
	for prefixLength+suffixLength < minLength && a[len(a)-1-suffixLength] == b[len(b)-1-suffixLength] {
		suffixLength++
	}
	for suffixLength > 0 && !utf8.RuneStart(a[len(a)-suffixLength]) {
		suffixLength--
	}
	return prefixLength, suffixLength
}

// countUnmatchedRunes returns a lower bound on the edit distance, from the character counts of a and b.
func countUnmatchedRunes(a, b string) int {
	var counts [64]int16
	extra, missing := 0, 0
	for _, r := range a {
		counts[r%64]++
		extra++
	}
	for _, r := range b {
		if counts[r%64] > 0 {
			counts[r%64]--
			extra--
		} else {
			missing++
		}
	}
	return max(extra, missing)
}

// findSimilarPairs returns the pairs of similar texts, by descending score.
func findSimilarPairs(ctx context.Context, texts []string, threshold float64) ([]scoredPair, error) {
	profiles := newTextProfiles(texts)
	var pairs []scoredPair
	err := visitCandidatePairs(ctx, texts, func(a, b int) {
		if score := profiles[a].computeScore(&profiles[b], threshold); score > 0 {
			pairs = append(pairs, scoredPair{min(a, b), max(a, b), score})
		}
	})
	slices.SortFunc(pairs, func(x, y scoredPair) int {
		return cmp.Or(cmp.Compare(y.score, x.score), cmp.Compare(x.firstIndex, y.firstIndex), cmp.Compare(x.secondIndex, y.secondIndex))
	})
	return slices.Compact(pairs), err
}

// joinSimilarGroups joins the groups whose texts are similar. A group is compared in each word order that its rows have.
func (g *Grouper) joinSimilarGroups(ctx context.Context) error {
	reorderedTexts := slices.Sorted(maps.Keys(g.groupsByReorderedText))
	pairs, err := findSimilarPairs(ctx, append(g.texts, reorderedTexts...), g.options.Threshold)
	if err != nil {
		return err
	}
	getGroupID := func(textIndex int) int {
		if textIndex < len(g.texts) {
			return textIndex
		}
		return g.groupsByReorderedText[reorderedTexts[textIndex-len(g.texts)]]
	}
	for _, p := range pairs {
		if a, b := getGroupID(p.firstIndex), getGroupID(p.secondIndex); g.sets.getSetSize(a)+g.sets.getSetSize(b) <= maxSuggestionGroupCount {
			g.sets.union(a, b)
		}
	}
	g.texts, g.groupsByReorderedText = nil, nil
	return nil
}
