// Package seeded runs property tests with a fixed seed, so that their results are reproducible. To test other cases, set
// RAPID_SEED or pass -rapid.seed.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// rapid uses a random seed if its flag is 0. The command line is parsed after init, so it overrides this default.
func init() {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("20240101") // a number always parses
	}
}

// CheckProperty is rapid.Check with the fixed seed.
func CheckProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property) //nolint:forbidigo // the one call that the others go through
}
