package layout

import (
	"maps"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/source"
)

// commentPrefixes start the comment lines of common exports.
var commentPrefixes = [...]string{"#", "//", "--"}

func findCommentPrefix(cell string) string {
	if cell == "" || cell[0] >= '0' {
		return ""
	}
	for _, prefix := range commentPrefixes {
		if strings.HasPrefix(cell, prefix) {
			return prefix
		}
	}
	return ""
}

// isLikelyComment reports whether cells start with a comment prefix and are not shaped like a row with a key such as #12 or #fff.
func (l *Layout) isLikelyComment(cells []string, isFreeText bool) bool {
	prefix := findCommentPrefix(cells[0])
	switch {
	case prefix == "":
		return false
	case l.HasTableWidth(len(cells)) && strings.IndexAny(cells[0], "0123456789") == len(prefix):
		return l.hasNumericFirstColumn // "#2 pencil" is a name, but #2 among numbers is a row that was commented out
	case l.width.namedColumnCount == 1:
		return strings.HasPrefix(cells[0], prefix+" ")
	case len(cells) == 1:
		return !isID(cells[0]) || !l.settings.AllowsShortRows
	}
	hasSpace := strings.Contains(cells[0], " ")
	return hasSpace && (AreAllEmpty(cells[1:]) || !l.HasTableWidth(len(cells)) || isFreeText && !l.width.hasSpacedDelimiters)
}

// countLeadingComments counts the comments at the top, except a last one that is a list of names, as in "# id,name".
func (c Candidate) countLeadingComments() int {
	count := slices.IndexFunc(c.Records, func(r Record) bool { return !startsWithCommentPrefix(r.Text) })
	if count <= 0 {
		return 0
	}
	last, next := c.Records[count-1], c.Records[count]
	if last.nonEmptyCellCount > 1 && !last.IsFreeText && len(last.Cells) == len(next.Cells) && !next.FollowsBlankLine && !c.hasDataBelow(count) {
		return count - 1
	}
	return count
}

// startsWithCommentPrefix reports whether text starts with a comment prefix that is not part of a name or key.
func startsWithCommentPrefix(text string) bool {
	prefix := findCommentPrefix(text)
	return prefix != "" && (text == prefix || strings.HasPrefix(text, prefix+" ") || strings.HasPrefix(text, prefix+prefix[:1]))
}

// CommentError is the cause of a refusal at a line that looks like a comment.
type CommentError struct{ Prefix string }

func (e *CommentError) Error() string { return "the line starts with " + fault.Quote(e.Prefix) }

// AddCommentHint makes err name the comment setting, if the first line of text looks like a comment.
func AddCommentHint(err *fault.Error, text []byte) {
	start := string(text[:min(len(text), len("// "))])
	if prefix := findCommentPrefix(start); prefix != "" && strings.HasPrefix(start, prefix+" ") {
		_ = err.WithSetting("comment").WithCause(&CommentError{prefix + " "}).WithHint("If the line is a comment, set comment under source to %q.", prefix)
	}
}

// CommentDetector detects the comment prefix of a file that is read without one. It is not safe for concurrent use.
type CommentDetector struct {
	// Both are keyed by prefix, with and without a trailing space.
	commentPrefixes, rowPrefixes map[string]bool
}

// NewCommentDetector returns a detector that has seen the titles and header of input, if it has any.
func NewCommentDetector(input source.Source) *CommentDetector {
	s := &CommentDetector{commentPrefixes: map[string]bool{}, rowPrefixes: map[string]bool{}}
	if detector, ok := input.(SettingsDetector); ok {
		detector.AddHeadComments(s)
	}
	return s
}

// AddHeadComments records in s how the titles and the header start.
func (l *Layout) AddHeadComments(s *CommentDetector) {
	for _, title := range l.TitleTexts {
		s.addLine(title, true)
	}
	s.addLine(l.Header[0], l.isLikelyComment(l.Header, false) || l.width.hasSpacedDelimiters && startsWithCommentPrefix(l.Header[0]))
}

// Add records how row starts.
func (s *CommentDetector) Add(row source.Row) {
	s.addLine(row.Cells[0], row.Err != nil && row.Err.Setting == "comment")
}

func (s *CommentDetector) addLine(start string, isComment bool) {
	prefix := findCommentPrefix(start)
	if prefix == "" {
		return
	}
	seen := s.rowPrefixes
	if isComment {
		seen = s.commentPrefixes
	}
	seen[prefix] = true
	if strings.HasPrefix(start, prefix+" ") {
		seen[prefix+" "] = true
	}
}

// Merge adds the evidence of other, which is for the same table.
func (s *CommentDetector) Merge(other *CommentDetector) {
	maps.Copy(s.commentPrefixes, other.commentPrefixes)
	maps.Copy(s.rowPrefixes, other.rowPrefixes)
}

// FindPrefix returns a prefix that starts comments and no row, or "".
func (s *CommentDetector) FindPrefix() string {
	for _, prefix := range commentPrefixes {
		for _, candidate := range []string{prefix, prefix + " "} {
			if s.commentPrefixes[candidate] && !s.rowPrefixes[candidate] {
				return candidate
			}
		}
	}
	return ""
}
