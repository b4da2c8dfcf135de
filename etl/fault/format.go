package fault

import (
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/hbollon/go-edlib"
)

// FormatCount formats n with noun, as in "1 row" and "1,200 rows". The plural appends s.
func FormatCount(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return FormatNumber(n) + " " + noun
}

// FormatNumber formats n with commas as thousands separators.
func FormatNumber(n int) string { return humanize.Comma(int64(n)) }

// FormatNames joins names for a message, and truncates a long list.
func FormatNames(names []string) string {
	const maxNames = 12
	if len(names) > maxNames {
		names = append(names[:maxNames:maxNames], "…")
	}
	return strings.Join(names, ", ")
}

// FindNearestName returns the name in valid of which input is most likely a typo, or "".
func FindNearestName(input string, valid []string) string {
	const maxNameLength = 64 // bounds the cost of the edit distance; a longer input is not a typo
	normalizeName := func(name string) string { return strings.ToLower(name[:min(len(name), maxNameLength)]) }
	input = normalizeName(input)
	nearest, minDistance := "", 0
	for _, candidate := range valid {
		name := normalizeName(candidate)
		distance := edlib.OSADamerauLevenshteinDistance(input, name)
		if len(input) > 2 && (strings.HasPrefix(name, input) || strings.HasPrefix(input, name)) {
			distance = min(distance, 2)
		}
		if name != "" && distance <= max(len(name)/3, 2) && distance < len(name) && (nearest == "" || distance < minDistance) {
			nearest, minDistance = candidate, distance
		}
	}
	return nearest
}
