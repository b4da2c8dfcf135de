package seeded

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestCheckIsDeterministic(t *testing.T) {
	var runs [2][]int
	for i := range runs {
		CheckProperty(t, func(r *rapid.T) { runs[i] = append(runs[i], rapid.Int().Draw(r, "n")) })
	}
	if len(runs[0]) == 0 || !slices.Equal(runs[0], runs[1]) {
		t.Errorf("two runs drew\n%v\n%v", runs[0], runs[1])
	}
}
