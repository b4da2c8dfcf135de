package keymatch_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
)

const jobYAML = "table: dim\nkeys: [id]\nfields: {name: insert, sector: insert, phone: insert, code: insert}\nmissing_keys: close\n"

// formatOtherRows returns count members with distinct names, phones and codes, in three sectors.
func formatOtherRows(prefix string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "%s%d,Name %[1]s%[2]d,Sector %d,555-%[1]s%[2]d,c%[1]s%[2]d\n", prefix, i, i%3)
	}
	return text.String()
}

// suggestAliases loads oldRows, and returns the suggestions for newRows. It checks that the preview and the load agree.
func suggestAliases(t *testing.T, oldRows, newRows string) string {
	t.Helper()
	directory := t.TempDir()
	writeFile := func(name, text string) string {
		path := filepath.Join(directory, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	j, err := job.Read(writeFile("job.yaml", jobYAML))
	if err != nil {
		t.Fatal(err)
	}
	runRequest := func(isPreview bool, loadTime, rows string) string {
		run, path := etl.Load, writeFile(loadTime+".csv", "id,name,sector,phone,code\n"+formatOtherRows("k", 60)+rows)
		if isPreview {
			run = etl.Preview
		}
		report, err := run(t.Context(), etl.Request{Job: j, Files: []string{path}, LoadTime: loadTime, IsForced: true})
		if err != nil {
			t.Fatal(err)
		}
		defer report.Close()
		suggestions, err := etl.SuggestAliases(t.Context(), j, report)
		if err != nil {
			t.Fatal(err)
		}
		var lines []string
		for _, s := range suggestions {
			lines = append(lines, s.Alias.String()+" "+s.FormatEvidence())
		}
		return strings.Join(lines, "\n")
	}
	runRequest(false, "2024-01-01", oldRows)
	previewed, loaded := runRequest(true, "2024-02-01", newRows), runRequest(false, "2024-02-01", newRows)
	if previewed != loaded {
		t.Fatalf("the preview suggests %q, and the load %q", previewed, loaded)
	}
	return loaded
}

func TestSuggestAliases(t *testing.T) {
	const oldRow, sameValues = "FB,Facebook,Sector 1,555,x1\n", "{from: FB, to: META} the same values"
	for _, c := range []struct{ name, oldRows, newRows, expected string }{
		{"equal values", oldRow, "META,Facebook,Sector 1,555,x1\n", sameValues},
		{"one differing field", oldRow, "META,Meta,Sector 1,555,x1\n", sameValues + " but for name: Facebook → Meta"},
		{"two differing fields", oldRow, "META,Meta,Sector 2,555,x1\n", ""},
		{"two new keys", oldRow, "META,Facebook,Sector 1,555,x1\nMETB,Facebook,Sector 1,555,x1\n", ""},
		{"two closed keys", oldRow + "FC,Facebook,Sector 1,555,x1\n", "META,Facebook,Sector 1,555,x1\n", ""},
		{"two new keys that differ in different fields", oldRow, "META,Meta,Sector 1,555,x1\nMETB,Facebook,Sector 1,556,x1\n", ""},
		{"only a shared sector is equal", "FB,Facebook,Sector 1,,\n", "META,Meta,Sector 1,,\n", ""},
		{"only a rare sector is equal", "FB,Facebook,Rare,,\n", "META,Meta,Rare,,\n", ""},
		{"an open key has the values too", oldRow + "X,Other,Sector 1,555,x1\n", "META,Meta,Sector 1,555,x1\nX,Other,Sector 1,555,x1\n", ""},
		{"no values", "FB,,,,\n", "META,,,,\n", ""},
		{"after many new keys", oldRow, formatOtherRows("n", 300) + "META,Facebook,Sector 1,555,x1\n", sameValues},
		{"too many new keys to compare", oldRow, "META,Facebook,Sector 1,555,x1\n" + formatOtherRows("n", 5000), ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if actual := suggestAliases(t, c.oldRows, c.newRows); actual != c.expected {
				t.Errorf("actual %q, expected %q", actual, c.expected)
			}
		})
	}
}
