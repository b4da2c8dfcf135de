package etl_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/job"
)

// getModelValues returns the values that the model gives a key at a time, or nil if it does not exist then.
func (s *loadSequence) getModelValues(key, at string) []string {
	versions := buildModelHistory(s.job, s.loads, key, getTimeBucket(s.job, at))
	if n := len(versions); n > 0 && versions[n-1].to == "" {
		return versions[n-1].values[:]
	}
	return nil
}

// verifyReaders compares diff and show --at with the model.
func (s *loadSequence) verifyReaders(from, to string) {
	if len(s.loads) == 0 {
		return
	}
	var expected, actual, expectedKeys, actualKeys []string
	for _, key := range []string{"1", "2", "3"} {
		before, after := s.getModelValues(key, from), s.getModelValues(key, to)
		if !slices.Equal(before, after) {
			expected = append(expected, fmt.Sprint(key, before, after))
		}
		if after != nil {
			expectedKeys = append(expectedKeys, key)
		}
	}
	s.requireNoError(s.openDimension().ScanDifferences(context.Background(), from, to, func(d etl.Difference) error {
		var before, after []string
		for _, field := range d.Fields {
			if d.Kind != "added" {
				before = append(before, field.OldValue.String())
			}
			if d.Kind != "removed" {
				after = append(after, field.NewValue.String())
			}
		}
		actual = append(actual, fmt.Sprint(d.Key[0].String(), before, after))
		return nil
	}))
	if !slices.Equal(actual, expected) {
		s.t.Fatalf("diff from %s to %s returned %q, expected %q", from, to, actual, expected)
	}
	if !slices.ContainsFunc(s.loads, func(d modelLoad) bool { return s.startsAtOrBefore(d, to) }) {
		return // before the first load, show has that load's members
	}
	_, err := s.openDimension().ScanRows(context.Background(), etl.Query{AsOfTime: to}, func(row etl.Row) error {
		if key := row.Key[0].String(); !strings.HasPrefix(key, "x") {
			actualKeys = append(actualKeys, key)
		}
		return nil
	})
	s.requireNoError(err)
	if !slices.Equal(actualKeys, expectedKeys) {
		s.t.Fatalf("show --at %s returned the keys %q, expected %q", to, actualKeys, expectedKeys)
	}
}

// startsAtOrBefore reports whether a load starts at or before a time. A change feed starts at its oldest row.
func (s *loadSequence) startsAtOrBefore(d modelLoad, at string) bool {
	if s.job.EffectiveDate == "" || s.job.MissingKeyPolicy == job.CloseMissingKeys || len(d.rows) == 0 {
		return getTimeBucket(s.job, d.loadTime) <= getTimeBucket(s.job, at)
	}
	return slices.ContainsFunc(d.rows, func(f sourceRow) bool { return getTimeBucket(s.job, f.effectiveTime) <= getTimeBucket(s.job, at) })
}
