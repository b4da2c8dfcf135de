package sqlite

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/scd"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

func TestRepairedIntervalsHaveNoViolations(t *testing.T) {
	const dayCount = 7
	at := func(n int) value.Time {
		if n == dayCount {
			return scd.OpenEnd
		}
		return value.Time(fmt.Sprintf("2024-01-%02d", n+1))
	}
	seeded.CheckProperty(t, func(t *rapid.T) {
		versions := make([]scd.Version, rapid.IntRange(1, 6).Draw(t, "versions"))
		for n := range versions {
			from := rapid.IntRange(0, dayCount-1).Draw(t, "from")
			versions[n] = scd.Version{SK: int64(n + 1), From: at(from), To: at(rapid.IntRange(from, dayCount).Draw(t, "to"))}
		}
		slices.SortFunc(versions, scd.CompareVersions)
		valid := repairIntervals(versions)
		if violations := append(scd.FindDateViolations(valid), scd.FindNumberViolations(valid)...); len(violations) > 0 || !slices.IsSortedFunc(valid, scd.CompareVersions) {
			t.Fatalf("%v became %v: %v", versions, valid, violations)
		}
		if len(scd.FindDateViolations(versions)) == 0 && !slices.EqualFunc(versions, valid, func(a, b scd.Version) bool { return scd.CompareVersions(a, b) == 0 }) {
			t.Fatalf("%v was valid, but became %v", versions, valid)
		}
	})
}
