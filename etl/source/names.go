package source

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// FindColumn returns the index in header of the first of names that it has, or -1. It ignores letter case and, if no column matches
// otherwise, spaces, hyphens, dots and underscores. It fails if a name matches several columns.
func FindColumn(header []string, names ...string) (int, error) {
	for _, name := range names {
		name = value.NormalizeCell(name)
		if name == "" {
			continue
		}
		found := findMatches(header, func(column string) bool { return strings.EqualFold(column, name) })
		if normalized := NormalizeName(name); len(found) == 0 && normalized != "" {
			found = findMatches(header, func(column string) bool { return NormalizeName(column) == normalized })
		}
		switch len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return -1, newRepeatedNameError(header, name, found)
		}
	}
	return -1, nil
}

func findMatches(header []string, match func(string) bool) []int {
	var found []int
	for i, column := range header {
		if match(value.Trim(column)) {
			found = append(found, i)
		}
	}
	return found
}

func newRepeatedNameError(header []string, name string, found []int) error {
	const maxListed = 5
	var descriptions []string
	for _, i := range found[:min(len(found), maxListed)] {
		descriptions = append(descriptions, fault.Quote(header[i])+" (column "+strconv.Itoa(i+1)+")")
	}
	err := fault.New(fault.Refused, "the name %s is repeated in the header: %s", fault.Quote(name), strings.Join(descriptions, ", "))
	if strings.EqualFold(header[found[0]], header[found[1]]) {
		return err.WithHint("Rename or remove all but one of them in the file.")
	}
	return err.WithHint("Give the exact name with from, or rename one of them in the file.")
}

// NormalizeName maps "Store ID", "StoreId" and "store_id" to the same string.
func NormalizeName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' || unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// ContainsName reports whether one of names could select column, as FindColumn compares them.
func ContainsName(names []string, column string) bool {
	normalized := NormalizeName(column)
	return slices.ContainsFunc(names, func(name string) bool { return NormalizeName(value.NormalizeCell(name)) == normalized })
}
