package job

import (
	"strings"
	"testing"
)

func TestSyntaxSettingsRoundTrip(t *testing.T) {
	for text, expected := range map[string]Source{
		`header_row: none, columns: [id, "a, b", no]`:    {IsHeaderless: true, Columns: []string{"id", "a, b", "no"}},
		`quote: none, escape: '\', null_values: '\N'`:    {Quote: NoQuote, Escape: `\`, NullValues: []string{`\N`}},
		`quote: "'", null_values: [NULL, none, "-", -1]`: {Quote: "'", NullValues: []string{"NULL", "none", "-", "-1"}},
		`quote: '"', comment: "#", footer_rows: 2`:       {Quote: `"`, CommentPrefix: "#", FooterRowCount: 2},
	} {
		expected.Path = "a.csv"
		settings := "{path: a.csv, " + text + "}"
		j := mustParse(t, "table: dim\nkeys: [id]\nsource: "+settings+"\nsteps: [{lookup: {file: "+settings+", match: id, count: n}}]\n")
		for _, actual := range []*Job{j, mustParse(t, j.FormatYAML()), mustParse(t, j.FormatCommentedYAML()), j.Clone()} {
			if !actual.Source.Equal(expected) || !actual.Steps[0].Lookup.File.Equal(expected) {
				t.Errorf("%s: actual %+v", text, actual)
			}
		}
	}
}

func TestInvalidSyntaxSettingsAreRejected(t *testing.T) {
	for text, expected := range map[string]string{
		"columns: [a]":                        "no header",
		"header_row: none\n  columns: [a, A]": "twice",
		"quote: ab":                           "quote cannot be",
		"delimiter: ;\n  escape: ;":           "escape cannot be",
		"comment: #":                          "unquoted #",
		"footer_rows: -1":                     "from 0 to 1000",
		`null_values: ["\n"]`:                 "line break",
	} {
		_, _, err := parseDocument([]byte("table: dim\nkeys: [id]\nsource:\n  path: a.csv\n  " + text + "\n"))
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: actual %v", text, err)
		}
	}
}
