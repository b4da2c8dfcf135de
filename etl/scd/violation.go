package scd

import (
	"cmp"
	"fmt"
)

// Violation is a violation of the rule by a key's versions.
type Violation struct {
	Kind        string
	SKs         []int64
	Description string
}

// The kinds of Violation.
const (
	ViolationMultipleOpen = "two-open"
	ViolationOverlap      = "overlap"
	ViolationZeroLength   = "zero-length"
	ViolationReversed     = "reversed"
	ViolationInvalidDate  = "bad-date"
	ViolationNumbering    = "numbering"
)

// CompareVersions orders versions by time.
func CompareVersions(a, b Version) int {
	return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.SK, b.SK))
}

// FindDateViolations returns the violations in the dates of sorted versions. They block a load of the key, since the valid version is
// ambiguous.
func FindDateViolations(versions []Version) []Violation {
	var found []Violation
	var latestEnding *Version // the version with the latest end so far
	for n := range versions {
		v := &versions[n]
		switch {
		case v.From == v.To:
			found = append(found, Violation{ViolationZeroLength, []int64{v.SK}, fmt.Sprintf("row %d ends when it starts, at %s", v.SK, v.From)})
			continue
		case v.From > v.To:
			found = append(found, Violation{ViolationReversed, []int64{v.SK}, fmt.Sprintf("row %d ends before it starts, at %s", v.SK, v.From)})
			continue
		case latestEnding == nil || latestEnding.To <= v.From:
		case latestEnding.To == OpenEnd && v.To == OpenEnd:
			found = append(found, Violation{ViolationMultipleOpen, []int64{latestEnding.SK, v.SK}, fmt.Sprintf("rows %d and %d are both open", latestEnding.SK, v.SK)})
		default:
			found = append(found, Violation{ViolationOverlap, []int64{latestEnding.SK, v.SK}, fmt.Sprintf("rows %d and %d overlap from %s", latestEnding.SK, v.SK, v.From)})
		}
		if latestEnding == nil || v.To >= latestEnding.To {
			latestEnding = v
		}
	}
	return found
}

// FindNumberViolations reports the first of the sorted versions whose Number is not its index plus 1.
func FindNumberViolations(versions []Version) []Violation {
	for n, v := range versions {
		if v.Number != int64(n+1) {
			return []Violation{{ViolationNumbering, []int64{v.SK}, fmt.Sprintf("row %d is version %d in time order, but is numbered %d", v.SK, n+1, v.Number)}}
		}
	}
	return nil
}
