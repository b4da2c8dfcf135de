package profile

import (
	"slices"
	"strings"

	"dimly/etl/value"
)

// integerRange summarizes a column's unformatted integers.
type integerRange struct {
	count              int
	minValue, maxValue int64
	hasNonRoundValue   bool // some value is not a multiple of 100
}

func (r *integerRange) addValue(n int64) {
	r.merge(integerRange{count: 1, minValue: n, maxValue: n, hasNonRoundValue: n%100 != 0})
}

func (r *integerRange) merge(other integerRange) {
	if other.count == 0 {
		return
	}
	if r.count == 0 {
		*r = other
		return
	}
	r.count += other.count
	r.minValue, r.maxValue = min(r.minValue, other.minValue), max(r.maxValue, other.maxValue)
	r.hasNonRoundValue = r.hasNonRoundValue || other.hasNonRoundValue
}

// isFixedWidth reports whether the values have one width of four digits or more, and are neither years nor
// round amounts. Postal codes and tax IDs have this pattern, and a later one may have a leading zero.
func (r *integerRange) isFixedWidth() bool {
	limit := int64(10_000)
	for limit <= r.minValue {
		limit *= 10
	}
	isRound := !r.hasNonRoundValue && r.count > 1
	return r.minValue >= 1000 && r.maxValue < limit && !isRound && (!value.IsYear(r.minValue) || !value.IsYear(r.maxValue))
}

// isSequence reports whether the values are dense enough to be serial numbers.
func (r *integerRange) isSequence() bool {
	const minSparseCount = 5 // fewer values with gaps are dense by chance
	span := r.maxValue - r.minValue
	return r.count > 0 && (span < int64(r.count) || r.count >= minSparseCount && span < 2*int64(r.count))
}

// isMeasureName reports whether header suggests a quantity.
func isMeasureName(header string) bool {
	return scoreIDName(header) == 0 && slices.ContainsFunc(strings.Split(NormalizeName(header), "_"), func(word string) bool {
		return slices.Contains([]string{
			"amount", "area", "balance", "budget", "cost", "count", "feet", "income", "population", "price", "profit", "qty",
			"quantity", "rent", "revenue", "salary", "sales", "size", "staff", "total", "weight", "year",
		}, word)
	})
}
