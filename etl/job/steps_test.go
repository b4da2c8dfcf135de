package job

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/sample/seeded"
)

const stepsPrefix = "table: dim\nsource: in.csv\nkeys: [id]\nsteps:\n"

const allStepsJob = stepsPrefix + `  - replace: {column: address, find: '\bSt\.?$', with: Street, regex: true}
  - replace: {column: [a, b], find: "No. ", with: "", whole_word: true, ignore_case: true}
    enabled: false
  - formula: {years: "year(load_date) - int(opened)", b: years}
  - lookup:
      file: {path: orders.csv, delimiter: ";"}
      match: {id: StoreID}
      take: [Region, {seller: Name}]
      count: orders
      steps:
        - lookup: {file: customers.csv, match: [a, {b: c}], take: [StoreID]}
  - filter: 'kind == "Shop"'
  - dedupe:
      by: [name]
      match: similar
      threshold: 0.9
      protect: "orders > 0"
      keep: [most-complete, {max: opened}, last]
      decisions:
        - {not_duplicates: [7, "007"]}
        - {merge: [1, x], keep: x, where: {city: ""}}
`

func TestStepsRoundTrip(t *testing.T) {
	j, err := Parse([]byte(allStepsJob), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if j.FormatYAML() != allStepsJob {
		t.Errorf("got\n%s", j.FormatYAML())
	}
	if !j.Steps[1].IsDisabled || j.Steps[3].Lookup.OutputColumns[1] != (ColumnPair{"seller", "Name"}) || j.Steps[5].Dedupe.KeepRules[1] != (KeepRule{KeepMax, "opened"}) {
		t.Errorf("read as %+v", j.Steps)
	}
	clone := j.Clone()
	clone.Steps[3].Lookup.Steps[0].Lookup.JoinColumns[0].Column = "changed"
	clone.Steps[5].Dedupe.Decisions[0].DistinctKeys[0][0] = "changed"
	if j.FormatYAML() != allStepsJob {
		t.Error("a clone shares its steps")
	}
}

func TestAnyStepTextRoundTrips(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringN(1, 8, -1), rapid.SampledFrom([]string{"null", "~", "none", " ", "no", "- a", "a: b", "1.50"})).Draw(t, "text")
		name := "c" + text
		j := New()
		j.Table, j.Source.Path, j.Keys = "dim", "in.csv", []Column{{Name: "a", Type: "text"}, {Name: "b", Type: "text"}}
		j.Steps = []Step{
			{Kind: ReplaceStep, Replace: ReplaceSettings{Columns: []string{name}, Pattern: text, Replacement: text}},
			{Kind: FormulaStep, Formulas: []Formula{{name, text}}},
			{Kind: FilterStep, FilterCondition: text},
			{Kind: LookupStep, Lookup: LookupSettings{File: Source{Path: name, HeaderRow: 2}, JoinColumns: []ColumnPair{{name, "x"}}, CountColumn: name}},
			{Kind: DedupeStep, Dedupe: DedupeSettings{MatchColumns: []string{name}, MatchMode: dedupe.MatchExact, ProtectCondition: text, KeepRules: []KeepRule{{KeepMin, name}},
				Decisions: []Decision{{MergedKeys: []Key{{text, ""}, {"1", text}}, SurvivorKey: Key{text, ""}, SurvivorCells: []Cell{{name, text}}}}}},
		}
		parsed, err := Parse([]byte(j.FormatYAML()), "job.yaml")
		if err != nil || !reflect.DeepEqual(parsed.Steps, j.Steps) {
			t.Fatalf("%v in\n%s", err, j.FormatYAML())
		}
	})
}

func TestStepErrorsHaveLocations(t *testing.T) {
	for step, expected := range map[string]string{
		"fliter: a":                                                "Did you mean filter?",
		"{filter: a, formula: {b: c}}":                             "cannot be both",
		"replace: {column: a}":                                     "something to find",
		"formula: a + 1":                                           "Write it like",
		"lookup: {file: a.csv, match: id}":                         "take or count",
		"dedupe: {by: a, match: normalised}":                       "Did you mean normalized?",
		"dedupe: {by: a, keep: max}":                               "need a column",
		"dedupe: {by: a, threshold: 0.9}":                          "only to match: similar",
		"dedupe: {by: a, match: similar, threshold: 85}":           "from 0.5 to 1",
		"dedupe: {by: a, decisions: [{merge: [1, 2], keep: 3}]}":   "contradicts",
		"lookup: {file: a, match: a, count: count_, take: count_}": "twice",
	} {
		_, err := Parse([]byte(stepsPrefix+"  - filter: a\n  - "+step+"\n"), "job.yaml")
		if fault.GetKind(err) != fault.Usage || !strings.Contains(err.Error(), expected) || !strings.Contains(err.Error(), "line 6") {
			t.Errorf("%s: actual %v", step, err)
		}
	}
}

func TestSaveToOtherDirectoryUpdatesLookupPaths(t *testing.T) {
	j, err := Parse([]byte(allStepsJob), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	j.Dir = t.TempDir()
	expected := []string{filepath.Join(j.Dir, "orders.csv"), filepath.Join(j.Dir, "customers.csv")}
	if j.Save(expected[1]) == nil {
		t.Error("the job was saved over a lookup file")
	}
	if err := os.Mkdir(filepath.Join(j.Dir, "jobs"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := j.Save(filepath.Join(j.Dir, "jobs", "job.yaml")); err != nil {
		t.Fatal(err)
	}
	if actual := j.ListLookupFiles(); !reflect.DeepEqual(actual, expected) {
		t.Errorf("actual %q", actual)
	}
}
