package job_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"dimly/etl/job"
)

const factJobYAML = `kind: fact
table: fact_sales   # the facts
keys: [order_id]
event_date: day
fields:
  day: {type: date}
  store_id:
  amount: decimal
dimensions:
  store_sk: {job: stores.yaml, match: store_id, on_miss: infer}  # the seller
  ship_sk: {job: stores.yaml, match: {ship_store: store_id}, date: ship_date}
  date_key: {calendar: dim_date}
`

func TestFactJobRoundTrips(t *testing.T) {
	parsed, err := job.Parse([]byte(factJobYAML), "sales.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if len(parsed.Fields) != 5 || len(parsed.Links) != 3 || parsed.GetLinkDate(parsed.Links[1]) != "ship_date" {
		t.Fatalf("parsed %+v", parsed)
	}
	for _, text := range []string{parsed.FormatYAML(), parsed.Clone().FormatCommentedYAML()} {
		if again, err := job.Parse([]byte(text), "sales.yaml"); err != nil || !reflect.DeepEqual(again, parsed) {
			t.Errorf("error %v, or a different job, from\n%s", err, text)
		}
	}
}

func TestFactJobSaveKeepsCommentsAndRebasesLinks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "sales.yaml")
	if err := os.WriteFile(path, []byte(factJobYAML), 0o600); err != nil {
		t.Fatal(err)
	}
	j, err := job.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := j.Save(filepath.Join(t.TempDir(), "sales.yaml")); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(j.Path)
	if !strings.Contains(string(text), "# the seller") || j.ResolvePath(j.Links[0].JobPath) != filepath.Join(filepath.Dir(path), "stores.yaml") {
		t.Errorf("saved\n%s", text)
	}
}

func TestInvalidFactJobsAreRefusedByName(t *testing.T) {
	const prefix = "kind: fact, table: f, fields: {a: text, d: date}, "
	for text, expected := range map[string]string{
		prefix + "missing_keys: close":                       "missing_keys is a setting of a dimension job",
		"table: d, keys: [a], event_date: a":                 "event_date is a setting of a fact job",
		"kind: fact, table: f, fields: {a: insert}":          "the action insert is for a field of a dimension",
		"kind: fact, table: f, fields: {a: {optional: yes}}": "optional is a setting of a dimension's field",
		"kind: fact, table: f":                               "has no fields",
		prefix + "database: 'hive://localhost/s'":            "not available on Spark",
		prefix + "event_date: a":                             "whose type is text",
		prefix + "event_date: e":                             "neither a key nor a field",
		prefix + "dimensions: {k: {job: s.yaml}}":            "needs job and match",
		prefix + "dimensions: {k: {calendar: c}}":            "a calendar needs a date",
		prefix + "dimensions: {a: {job: s.yaml, match: a}}":  "used by both dimensions and fields",
	} {
		if _, err := job.Parse([]byte("{"+text+"}"), "f.yaml"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", text, err, expected)
		}
	}
}
