package csv

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/sample/seeded"
)

// generatedFile is an export with the defects of real ones.
type generatedFile struct {
	lines      []string
	memberKeys map[int]string // by line number
	settings   job.Source
	isValid    bool // it has no stray quote and no misplaced row, so it must not be refused
}

func generateFile(r *rapid.T) generatedFile {
	file := generatedFile{memberKeys: map[int]string{}, isValid: true}
	delimiter := rapid.SampledFrom([]string{",", ";", "\t", "|"}).Draw(r, "delimiter")
	addLine := func(text string) { file.lines = append(file.lines, strings.ReplaceAll(text, "~", delimiter)) }
	drawLines := func(label string, texts ...string) []string {
		return rapid.SliceOfN(rapid.SampledFrom(texts), 0, 2).Draw(r, label)
	}
	addMember := func(names ...string) {
		key, name := fmt.Sprint("S", len(file.lines)), rapid.SampledFrom(names).Draw(r, "name")
		addLine(key + "~" + name + "~" + fmt.Sprint(len(file.lines)))
		file.memberKeys[len(file.lines)] = key
		file.isValid = file.isValid && name != `"Big Hut`
	}
	for _, title := range drawLines("titles", "Store list", "Store list~~", "", `"Best" stores`, "# exported by Ann") {
		addLine(title)
	}
	if rapid.IntRange(0, 9).Draw(r, "sorted") == 9 {
		addMember("Hut")
		file.isValid = false
	}
	addLine("id~name~staff")
	for range rapid.IntRange(1, 12).Draw(r, "rows") {
		addMember("Hut", "Bike Den", `"Hut, Inc."`, "", `Wheel 26"`, `"Big Hut`)
		if rapid.IntRange(0, 4).Draw(r, "comment") == 4 {
			addLine(rapid.SampledFrom([]string{"# north", "# south~~", ""}).Draw(r, "text"))
		}
	}
	footer := drawLines("footer", "Total~~99", "Written at: 09:30~~", "(12 rows affected)")
	for _, text := range footer {
		addLine(text)
	}
	file.settings.CommentPrefix = rapid.SampledFrom([]string{"", "#"}).Draw(r, "comment setting")
	file.settings.Quote = rapid.SampledFrom([]string{"", "", job.NoQuote}).Draw(r, "quote setting")
	if rapid.Bool().Draw(r, "footer setting") {
		file.settings.FooterRowCount = len(footer)
	}
	return file
}

func TestEveryLineIsLoadedReportedOrRefused(t *testing.T) {
	seeded.CheckProperty(t, func(r *rapid.T) {
		file := generateFile(r)
		variants := encodeVariants(strings.Join(file.lines, "\n") + "\n")
		content := variants[rapid.SampledFrom([]string{"plain", "CRLF", "gzip", "UTF-16"}).Draw(r, "variant")]
		var rows []source.Row
		footerLine := 0
		table, err := tryOpenTable(t, content, file.settings, []string{"id", "name", "staff"})
		if err == nil {
			defer table.Close()
			_, err = visitBatches(t.Context(), table, func(b *source.Batch) error {
				batchRows, _ := collectRows(b)
				rows = append(rows, batchRows...)
				footerLine = b.FindFooterLine([]int{0}, func([]string) bool { return false })
				return nil
			})
		}
		if err != nil {
			assertRefusal(t, err)
			if file.isValid {
				r.Fatalf("%q was refused: %v", file.lines, err)
			}
			return
		}
		accounted := 1 + len(rows) // includes the header
		for _, skipped := range table.ListSkippedLines() {
			accounted += skipped.Count
		}
		if nonBlank := slices.DeleteFunc(slices.Clone(file.lines), func(line string) bool { return line == "" }); accounted != len(nonBlank) {
			r.Fatalf("%q: %d lines are accounted for", file.lines, accounted)
		}
		memberRowCount := 0
		for _, row := range rows {
			key, isMember := file.memberKeys[row.Line]
			if isMember {
				memberRowCount++
			}
			isFooter := row.Line >= footerLine
			if isMember && isFooter || row.Err == nil && !isFooter && row.Cells[0] != key {
				r.Fatalf("%q: line %d is misread as %q", file.lines, row.Line, row.Cells)
			}
		}
		if memberRowCount != len(file.memberKeys) {
			r.Fatalf("%q: only %d members are rows", file.lines, memberRowCount)
		}
	})
}
