// Package jobtest creates jobs and source files for tests.
package jobtest

import (
	"os"
	"path/filepath"
	"testing"

	"dimly/etl/job"
)

// AssertNoError stops the test unless err is nil.
func AssertNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WriteSource writes content to rows.csv in a new temporary directory, and returns its path.
func WriteSource(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.csv")
	AssertNoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// CreateJob returns a job with the given YAML settings, whose source file holds content.
func CreateJob(t testing.TB, settings, content string) *job.Job {
	t.Helper()
	path := filepath.Join(filepath.Dir(WriteSource(t, content)), "job.yaml")
	AssertNoError(t, os.WriteFile(path, []byte("table: dim\nsource: rows.csv\n"+settings), 0o600))
	j, err := job.Read(path)
	AssertNoError(t, err)
	return j
}
