package job

import (
	"slices"
	"strings"
	"testing"

	"dimly/etl/fault"
)

func TestUnresolvedStopsLoadsUntilItIsEmpty(t *testing.T) {
	const base = "table: t\nsource: s.csv\nkeys: [id]\n"
	for _, emptied := range []string{"", "unresolved:\n", "unresolved: []\n"} {
		j, err := Parse([]byte(base+emptied), "job.yaml")
		if err != nil || j.CheckLoadable() != nil {
			t.Errorf("%q: %v", emptied, err)
		}
	}
	j, _ := Parse([]byte(base), "job.yaml")
	j.UnresolvedFeatures = []string{`Tidy: its "script" is not carried over`, "Join: #2"}
	parsed, err := Parse([]byte(j.FormatCommentedYAML()), "job.yaml")
	if err != nil || !slices.Equal(parsed.UnresolvedFeatures, j.UnresolvedFeatures) {
		t.Fatalf("read back %+v, %v", parsed, err)
	}
	if err := parsed.CheckLoadable(); fault.GetKind(err) != fault.Usage || !strings.Contains(err.Error(), "Join: #2") {
		t.Errorf("Loadable() = %v", err)
	}
}
