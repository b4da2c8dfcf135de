// Package sourcetest reads a source into text, for the tests of its format.
package sourcetest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"dimly/etl/source"
	"dimly/etl/source/registry"
)

// OpenContent opens a temporary file with the given name and content, and closes it when the test ends.
func OpenContent(t *testing.T, name, content string, o source.Options) (*source.Table, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	table, err := registry.Open(t.Context(), path, o)
	if err == nil {
		t.Cleanup(func() { _ = table.Close() })
	}
	return table, err
}

// DumpContent returns a file's header, rows and skipped counts, as in "id|name / 1:7|Ann / 2:!message / skipped 1 DDL".
// If the file is refused, it returns "refused: " and the error.
func DumpContent(t *testing.T, name, content string, o source.Options) string {
	t.Helper()
	table, err := OpenContent(t, name, content, o)
	if err != nil {
		return "refused: " + err.Error()
	}
	lines := []string{strings.Join(table.Header, "|")}
	_, err = source.Scan(t.Context(), table, func() func(*source.Batch) ([]string, error) { return formatRows }, func(rows []string) error {
		lines = append(lines, rows...)
		return nil
	})
	if err != nil {
		return "refused: " + err.Error()
	}
	for _, skipped := range table.ListSkippedLines() {
		lines = append(lines, fmt.Sprintf("skipped %d %s", skipped.Count, skipped.Reason))
	}
	return strings.Join(lines, " / ")
}

func formatRows(batch *source.Batch) (rows []string, err error) {
	for row := range batch.Rows() {
		text := strings.Join(row.Cells, "|")
		if row.Err != nil {
			text = "!" + strings.TrimSpace(row.Err.Column+" "+row.Err.Message)
		}
		rows = append(rows, fmt.Sprintf("%d:%s", row.Line, text))
	}
	return rows, nil
}

// CheckDump fails the test unless actual is expected, in which each … stands for any text.
func CheckDump(t *testing.T, actual, expected string) {
	t.Helper()
	if !regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(expected), "…", ".*") + "$").MatchString(actual) {
		t.Errorf("\nactual   %.2000s\nexpected %s", actual, expected)
	}
}
