package inbox

import (
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"dimly/etl/value"
)

type datePatterns struct{ rangePattern, yearFirstPattern, yearLastPattern *regexp.Regexp }

// getDatePatterns compiles the patterns once, since an inbox has many names.
var getDatePatterns = sync.OnceValue(func() datePatterns {
	compileBounded := func(pattern string) *regexp.Regexp { return regexp.MustCompile(`(?:^|\D)(` + pattern + `)(?:\D|$)`) }
	return datePatterns{
		rangePattern:     regexp.MustCompile(`(\d{4}[-_.]\d\d[-_.]\d\d)[-_ ](\d{4}[-_.]\d\d[-_.]\d\d)`),
		yearFirstPattern: compileBounded(`((?:19|20|21)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[T_ -]?(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d))?)?`),
		yearLastPattern:  compileBounded(`\d\d?[-_. ]?[A-Za-z]{3,9}[-_. ]?\d{4}|\d\d?[-_.]\d\d?[-_.]\d{4}`),
	}
})

// ParseFileNameDate returns the one date in a file's name, with the time of day that follows it, if any.
func ParseFileNameDate(path string) (string, bool) {
	patterns := getDatePatterns()
	// Two adjacent dates would parse as one with a time of day, so they are separated first.
	name := patterns.rangePattern.ReplaceAllString(filepath.Base(path), "$1 to $2")
	found := map[value.Time]bool{}
	for _, parts := range findBoundedMatches(name, patterns.yearFirstPattern) {
		day := parts[1] + parts[2] + parts[3]
		if t, err := time.Parse("20060102150405", day+(parts[4] + parts[5] + parts[6] + "000000")[:6]); err == nil {
			found[value.NewTime(t)] = true
		} else if t, err := time.Parse("20060102", day); err == nil {
			found[value.NewTime(t)] = true
		}
	}
	if len(found) == 0 {
		for _, parts := range findBoundedMatches(name, patterns.yearLastPattern) {
			if t, err := value.ParseTime(strings.ReplaceAll(parts[0], "_", "-")); err == nil {
				found[value.NewTime(t)] = true
			}
		}
	}
	if len(found) != 1 {
		return "", false
	}
	return string(slices.Collect(maps.Keys(found))[0]), true
}

// findBoundedMatches returns the matches of bounded without the character on either side, each with its groups.
func findBoundedMatches(name string, bounded *regexp.Regexp) [][]string {
	var matches [][]string
	for indexes := bounded.FindStringSubmatchIndex(name); indexes != nil; indexes = bounded.FindStringSubmatchIndex(name) {
		matches, name = append(matches, bounded.FindStringSubmatch(name)[1:]), name[indexes[3]:]
	}
	return matches
}
