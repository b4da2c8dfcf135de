package etl_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

// setUpOutputDirectory makes a working directory in which each file holds its own name.
func setUpOutputDirectory(t *testing.T, names ...string) *job.Job {
	t.Helper()
	t.Chdir(t.TempDir())
	for _, name := range names {
		if err := os.WriteFile(name, []byte(name), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	j := job.New()
	j.Path, j.Source.Path = "job.yaml", "stores.csv"
	return j
}

func writeNewContent(w io.Writer) error {
	_, err := io.WriteString(w, "new")
	return err
}

func assertOutput(t *testing.T, path, expected string) {
	t.Helper()
	if actual, err := os.ReadFile(path); err != nil || string(actual) != expected {
		t.Errorf("%s holds %q (%v), want %q", path, actual, err, expected)
	}
}

func TestOutputNeverOverwritesAnInput(t *testing.T) {
	inputs := []string{"job.yaml", "stores.csv", "week2.csv"}
	j := setUpOutputDirectory(t, inputs...)
	if err := errors.Join(os.Symlink("stores.csv", "soft"), os.Link("week2.csv", "hard"), os.Symlink(".", "here")); err != nil {
		t.Skip(err)
	}
	for _, path := range []string{"job.yaml", "./stores.csv", "week2.csv", "soft", "hard", "warehouse.db", "here/warehouse.db", "warehouse.db-wal", "."} {
		if err := etl.WriteOutput(t.Context(), path, j, []string{"week2.csv"}, writeNewContent); fault.GetKind(err) != fault.Usage {
			t.Errorf("%s: got %v, want a refusal", path, err)
		}
	}
	for _, name := range inputs {
		assertOutput(t, name, name)
	}
}

func TestOutputIsAtomic(t *testing.T) {
	j := setUpOutputDirectory(t, "out.csv")
	stopped := errors.New("stopped")
	err := etl.WriteOutput(t.Context(), "out.csv", j, nil, func(w io.Writer) error { return errors.Join(writeNewContent(w), stopped) })
	if !errors.Is(err, stopped) {
		t.Errorf("got %v", err)
	}
	assertOutput(t, "out.csv", "out.csv")

	before, _ := os.Stat("out.csv")
	if err := etl.WriteOutput(t.Context(), "out.csv", j, nil, writeNewContent); err != nil {
		t.Fatal(err)
	}
	assertOutput(t, "out.csv", "new")
	if after, _ := os.Stat("out.csv"); after.Mode() != before.Mode() {
		t.Errorf("mode went from %v to %v", before.Mode(), after.Mode())
	}
	if left, _ := filepath.Glob("*"); len(left) != 1 {
		t.Errorf("files left: %v", left)
	}
}

func TestOutputErrorNamesMissingDirectory(t *testing.T) {
	path := filepath.Join("nowhere", "out.csv")
	failed, ok := errors.AsType[*fault.Error](etl.WriteOutput(t.Context(), path, setUpOutputDirectory(t), nil, writeNewContent))
	if !ok || failed.File != path || !errors.Is(failed, os.ErrNotExist) {
		t.Errorf("got %v", failed)
	}
}
