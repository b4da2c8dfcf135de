package inbox_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"dimly/etl/source/inbox"
)

func TestListMatches(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "exports [2024]")
	if err := os.MkdirAll(filepath.Join(directory, "archive.xlsx"), 0o750); err != nil {
		t.Fatal(err)
	}
	expected := []string{"undated [1].xlsx", "west_2024-01-01.xlsx", "east_2024-02-01.xlsx"}
	for _, name := range append([]string{"~$east_2024-02-01.xlsx", ".partial.xlsx", "notes.txt"}, expected...) {
		if err := os.WriteFile(filepath.Join(directory, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	actual, err := inbox.ListMatches(filepath.Join(directory, "*.xlsx"))
	for i, path := range actual {
		actual[i] = filepath.Base(path)
	}
	if err != nil || !slices.Equal(actual, expected) {
		t.Errorf("actual %q, %v; expected %q", actual, err, expected)
	}
	for _, name := range []string{expected[0], "missing.csv"} {
		if inbox.IsPattern(filepath.Join(directory, name)) {
			t.Errorf("%s is taken for a pattern", name)
		}
	}
}
