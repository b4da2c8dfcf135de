package pdi

import (
	"cmp"
	"fmt"
	"html"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/transform"
)

// buildOptions builds XML from a short form: "a=1|b=2" is <a>1</a><b>2</b>.
func buildOptions(settings string) string {
	var b strings.Builder
	for _, setting := range regexp.MustCompile(`(?s)(?:\\\||[^|])+`).FindAllString(settings, -1) {
		name, content, _ := strings.Cut(strings.ReplaceAll(setting, `\|`, "|"), "=")
		b.WriteString(buildElement(name, html.EscapeString(content)))
	}
	return b.String()
}

func buildElement(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

// buildGrid builds an element called name for each row of options.
func buildGrid(name string, rows ...string) string {
	var b strings.Builder
	for _, row := range rows {
		b.WriteString(buildElement(name, buildOptions(row)))
	}
	return b.String()
}

func buildFields(rows ...string) string { return buildElement("fields", buildGrid("field", rows...)) }

// buildStep builds a step from "type:name". The name defaults to the type.
func buildStep(typeAndName string, settings ...string) string {
	typ, name, _ := strings.Cut(typeAndName, ":")
	return buildElement("step", buildOptions("name="+cmp.Or(name, typ)+"|type="+typ), strings.Join(settings, ""))
}

// buildCSVInput declares fields written as "name", "name:Type" or "name:Type|settings".
func buildCSVInput(file string, fields ...string) string {
	var rows []string
	for _, f := range fields {
		name, typ, _ := strings.Cut(f, ":")
		rows = append(rows, "name="+name+"|type="+cmp.Or(typ, "String"))
	}
	return buildStep("CsvInput:"+file, buildOptions("filename="+file+`|separator=,|enclosure="|header=Y`), buildFields(rows...))
}

// buildDimension has the key id, and inserts each of the fields.
func buildDimension(settings string, fields ...string) string {
	var rows []string
	for _, name := range fields {
		rows = append(rows, "name="+name+"|lookup="+name+"|update=Insert")
	}
	return buildStep("DimensionLookup:dim", buildOptions("table=dim|update=Y"), settings, buildElement("fields", buildGrid("key", "name=id|lookup=id"), buildGrid("field", rows...)))
}

func buildHop(from, to string) string {
	return buildElement("order", buildGrid("hop", "from="+from+"|to="+to+"|enabled=Y"))
}

// chainSteps links each step to the next.
func chainSteps(steps ...string) string {
	name := func(step string) string { return regexp.MustCompile(`<name>(.*?)</name>`).FindStringSubmatch(step)[1] }
	xml := strings.Join(steps, "")
	for i := 1; i < len(steps); i++ {
		xml += buildHop(name(steps[i-1]), name(steps[i]))
	}
	return xml
}

func buildKTR(content ...string) string { return buildElement("transformation", content...) }

func buildHPL(content ...string) string {
	return strings.ReplaceAll(strings.ReplaceAll(buildElement("pipeline", content...), "<step>", "<transform>"), "</step>", "</transform>")
}

// writeFixtures changes to a temporary directory, and writes xml as p.ktr and files as name and content pairs.
func writeFixtures(t *testing.T, xml string, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(append(files, "p.ktr", xml), 2) {
		if err := os.WriteFile(pair[0], []byte(pair[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func importStep(name string) (*Result, error) {
	p, err := Read("p.ktr")
	if err != nil {
		return nil, err
	}
	return p.Import(name)
}

func mustImport(t *testing.T, xml string, files ...string) *Result {
	t.Helper()
	writeFixtures(t, xml, files...)
	r, err := importStep("")
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// runJob returns the rows that the job would load: its keys and fields, as in "1|a; 2|b".
func runJob(t *testing.T, r *Result) string {
	t.Helper()
	j := r.Job
	if err := j.CheckLoadable(); err != nil {
		t.Fatal(err)
	}
	table, err := registry.Open(t.Context(), j.ResolveSource(), transform.BuildSourceOptions(j))
	if err != nil {
		t.Fatal(err)
	}
	defer table.Close()
	p, err := transform.StartPipeline(t.Context(), j, []*source.Table{table}, "2024-06-01 10:30:00")
	if err != nil {
		t.Fatalf("%v\n%s", err, j.FormatYAML())
	}
	var all []string
	_, err = transform.ScanRows(t.Context(), p.File(0), func() func(*[]string, source.Row) {
		runner, pick := p.File(0).NewRunner(), p.File(0).NewExtractor(slices.Concat(j.Keys, j.Fields))
		return func(rows *[]string, row source.Row) {
			switch cells, verdict := runner.Run(row.Line, row.Cells); verdict.Kind {
			case transform.Kept:
				*rows = append(*rows, strings.Join(pick(cells), "|"))
			case transform.Rejected:
				*rows = append(*rows, fmt.Sprint("bad: ", verdict.Reason))
			}
		}
	}, func(rows *[]string) error {
		all = append(all, *rows...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return strings.Join(all, "; ")
}

func assertRows(t *testing.T, r *Result, expected string) {
	t.Helper()
	if actual := runJob(t, r); actual != expected {
		t.Errorf("got      %s\nexpected %s\n%s", actual, expected, r.Job.FormatYAML())
	}
}

// assertUnresolved asserts that the job is not loadable, and has an unresolved entry for step that contains reason.
func assertUnresolved(t *testing.T, r *Result, step, reason string) {
	t.Helper()
	named := func(item string) bool { return strings.HasPrefix(item, step+": ") && strings.Contains(item, reason) }
	if r.Job.CheckLoadable() == nil || !slices.ContainsFunc(r.Job.UnresolvedFeatures, named) {
		t.Errorf("expected %s: …%s…, got %q", step, reason, r.Job.UnresolvedFeatures)
	}
}
