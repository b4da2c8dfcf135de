package journal

import (
	"maps"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"
	"pgregory.net/rapid"

	"dimly/etl/value"
	"dimly/sample/seeded"
)

// generateSK draws technical keys near page boundaries, and very large or negative ones, as in an adopted table.
func generateSK() *rapid.Generator[int64] {
	return rapid.Custom(func(t *rapid.T) int64 {
		return rapid.SampledFrom([]int64{4, 1 << pageBits, 1 << 32, 1 << 50, -1 << 20}).Draw(t, "base") + rapid.Int64Range(-3, 3).Draw(t, "offset")
	})
}

func TestSetMatchesAMap(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		var included, excluded SKSet
		expected := map[int64]bool{}
		for _, sk := range rapid.SliceOf(generateSK()).Draw(t, "included") {
			included.Add(sk)
			expected[sk] = true
		}
		if sk := generateSK().Draw(t, "probe"); included.Len() != len(expected) || included.Contains(sk) != expected[sk] {
			t.Fatalf("Len is %d and Has(%d) is %t, for %v", included.Len(), sk, included.Contains(sk), expected)
		}
		for _, sk := range rapid.SliceOf(generateSK()).Draw(t, "excluded") {
			excluded.Add(sk)
			delete(expected, sk)
		}
		if actual := slices.Sorted(included.IterateDifference(&excluded)); !slices.Equal(actual, slices.Sorted(maps.Keys(expected))) {
			t.Fatalf("expected %v, actual %v", expected, actual)
		}
	})
}

func hashVersion(sk int64, version string) xxh3.Uint128 {
	return xxh3.HashString128Seed(version, uint64(sk))
}

func TestIndexFindsOnlyValidFingerprints(t *testing.T) {
	const keyCount, largeSK = 3 * fingerprintsPerSegment, 1 << 40
	var segments []Segment
	w := SegmentWriter{PutSegment: func(s Segment) error {
		segments = append(segments, s)
		return nil
	}}
	add := func(sk int64, version string, since value.Time) {
		if err := w.AddFingerprint(Fingerprint{hashVersion(sk, version), sk, since}); err != nil {
			t.Fatal(err)
		}
	}
	flush := func() {
		if err := w.Flush(); err != nil {
			t.Fatal(err)
		}
	}
	for sk := int64(1); sk <= keyCount; sk++ {
		add(sk, "old", "2024-01-01")
	}
	add(largeSK, "old", "2024-01-01")
	flush()
	for sk := int64(keyCount); sk > 0; sk -= 3 {
		w.InvalidateSK(sk)
		add(sk, "new", "2024-01-02")
	}
	flush()

	index, err := NewFingerprintIndex(keyCount, func(add func(xxh3.Uint128, int64)) error {
		var r SegmentReader
		for _, s := range slices.Backward(segments) {
			if err := r.ReadSegment(s, func(p Fingerprint) error {
				add(p.Hash, p.SK)
				if (p.SK%3 == 0) != (p.SinceTime == "2024-01-02") {
					t.Fatalf("fingerprint %d has the unexpected Since %s", p.SK, p.SinceTime)
				}
				return nil
			}); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || index.FindSK(hashVersion(largeSK, "old")) != 0 {
		t.Fatalf("expected no error and no entry for a key above 32 bits, actual error %v", err)
	}
	for sk := int64(1); sk <= keyCount; sk++ {
		valid, invalid := "old", "new"
		if sk%3 == 0 {
			valid, invalid = invalid, valid
		}
		if index.FindSK(hashVersion(sk, valid)) != sk || index.FindSK(hashVersion(sk, invalid)) != 0 {
			t.Fatalf("expected key %d to be found only by its %s fingerprint", sk, valid)
		}
	}
}
