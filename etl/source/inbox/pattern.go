// Package inbox finds the files that match a pattern, and the dates in their names.
package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
)

// ErrNoMatch is the cause of the error for a pattern that matches no file.
var ErrNoMatch = errors.New("no file matches")

const wildcardCharacters = "*?["

// IsPattern reports whether location has a wildcard, and is neither an address nor the name of an existing file or directory.
func IsPattern(location string) bool {
	if !strings.ContainsAny(location, wildcardCharacters) || job.IsAddress(location) {
		return false
	}
	_, rest := splitExistingPrefix(location)
	return strings.ContainsAny(rest, wildcardCharacters)
}

// splitExistingPrefix splits pattern after its longest prefix that exists, which is literal even if it has a wildcard.
func splitExistingPrefix(pattern string) (prefix, rest string) {
	for prefix = pattern; ; prefix = filepath.Dir(prefix) {
		if _, err := os.Lstat(prefix); err == nil || prefix == filepath.Dir(prefix) {
			return prefix, rest
		}
		rest = filepath.Join(filepath.Base(prefix), rest)
	}
}

// ListMatches returns the regular files that match pattern, ordered by the dates in their names and then by path.
// It omits hidden files, which include partial uploads, and the lock files of Excel. It fails if there is no match.
func ListMatches(pattern string) ([]string, error) {
	if err := job.CheckSourceLocation(pattern); err != nil {
		return nil, err
	}
	paths, err := filepath.Glob(escapePrefix(pattern))
	if err != nil {
		return nil, fault.New(fault.Usage, "this is not a valid pattern").WithLocation(pattern, 0).WithSetting("source").
			WithHint("Use * for any characters, ? for one, and [0-9] for one of a set.")
	}
	sortKeys, digits := map[string]string{}, regexp.MustCompile(`\d+`)
	padNumber := func(number string) string { return fmt.Sprintf("%020s", number) } // so that part9 precedes part10
	paths = slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		name := filepath.Base(path)
		date, _ := ParseFileNameDate(path)
		sortKeys[path] = date + "\x00" + digits.ReplaceAllStringFunc(path, padNumber)
		return err != nil || !info.Mode().IsRegular() || strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$")
	})
	if len(paths) == 0 {
		return nil, fault.New(fault.Usage, "no file matches this pattern").WithLocation(pattern, 0).WithSetting("source").WithCause(ErrNoMatch)
	}
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(sortKeys[a], sortKeys[b]) })
	return paths, nil
}

// ListLatestMatches returns the files of ListMatches that have the latest date not after at, which may be "" for any time.
func ListLatestMatches(pattern, at string) ([]string, error) {
	paths, err := ListMatches(pattern)
	if err != nil {
		return nil, err
	}
	var latest []string
	var latestDate string
	for _, path := range paths {
		date, _ := ParseFileNameDate(path)
		if at != "" && date > at {
			break
		}
		if date != latestDate {
			latest, latestDate = nil, date
		}
		latest = append(latest, path)
	}
	if latest == nil {
		return nil, fault.New(fault.Usage, "every file that matches this pattern is dated after %s", at).WithLocation(pattern, 0)
	}
	return latest, nil
}

// MatchesPattern reports whether pattern is a pattern that path, which need not exist, would match.
func MatchesPattern(pattern, path string) bool {
	absolutePattern, errPattern := filepath.Abs(pattern)
	absolutePath, errPath := filepath.Abs(path)
	isMatch, _ := filepath.Match(escapePrefix(absolutePattern), absolutePath)
	return isMatch && errPattern == nil && errPath == nil && IsPattern(pattern)
}

// escapePrefix escapes the wildcards in the part of pattern that exists.
func escapePrefix(pattern string) string {
	prefix, rest := splitExistingPrefix(pattern)
	return filepath.Join(strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace(prefix), rest)
}
