package layout

import (
	"slices"
	"strings"
	"unicode"
)

// Shape alone cannot tell a member with a long name from a footnote, or a header from a row of codes,
// least of all in a small file. These word lists are the additional evidence.
var (
	commonColumnNames = strings.Fields("id key code name description title label type category status country region state city " +
		"address email phone date year store product customer employee department account")
	// A column name in any of several languages often starts or ends with one of these, and a value rarely does.
	columnNameWords = strings.Fields("id key code name type description nr nummer bezeichnung stadt ort nom ville pays nombre ciudad país " +
		"nome città cidade código codigo naam namn nazwa название имя город код")
	columnNameSuffixes = strings.Fields("Name ID Id 名 名称 名前 编号 代码 番号 コード 城市 이름 코드")
	placeholderWords   = strings.Fields("unknown unk tbd tba tbc pending unassigned unspecified missing other misc not default")
	footnoteWords      = strings.Fields("source sources note notes exported generated printed created updated extracted downloaded " +
		"copyright confidential end report page rows records data")
)

func splitWords(cell string) []string {
	return strings.FieldsFunc(strings.ToLower(cell), func(r rune) bool { return !unicode.IsLetter(r) })
}

// isCommonColumnName reports whether cell is a name such as "code" or "Store ID".
func isCommonColumnName(cell string) bool {
	words := splitWords(cell)
	return len(words) > 0 && !hasDigit(cell) && !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(commonColumnNames, word) })
}

// isLikelyColumnName is a wider test than isCommonColumnName, for a cell that may otherwise be a value.
func isLikelyColumnName(cell string) bool {
	words := splitWords(cell)
	return len(words) > 0 && (isCommonColumnName(cell) || strings.Contains(cell, "_") && !strings.Contains(cell, "@") ||
		slices.Contains(columnNameWords, words[0]) || slices.Contains(columnNameWords, words[len(words)-1]) ||
		slices.ContainsFunc(columnNameSuffixes, func(suffix string) bool { return strings.HasSuffix(cell, suffix) }))
}

// isPlaceholder reports whether cell stands for a missing value or a catch-all member, as "TBD" and "Unknown" do.
func isPlaceholder(cell string) bool {
	words := splitWords(cell)
	return len(words) > 0 && len(words) <= 2 && slices.Contains(placeholderWords, words[0])
}

// isFootnote reports whether cell has the punctuation or the words of a note, rather than those of a long name.
func isFootnote(cell string) bool {
	const maxNameWords = 6
	words := splitWords(cell)
	return strings.Contains(cell+" ", ": ") || strings.ContainsAny(cell, "：©") || strings.IndexAny(cell, "*(-=†") == 0 ||
		len(words) > maxNameWords || len(words) > 3 && strings.HasSuffix(cell, ".") ||
		strings.Contains(cell, " ") && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(footnoteWords, word) })
}
