package job

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

const minimalJob = "table: dim\nsource: a.csv\nkeys: [id]\n"

const fullJob = `database: data/w.db
table: dim_store
source: {path: stores.csv, encoding: cp1252, delimiter: "\t", decimal: ",", date_format: DD/MM/YYYY, header_row: 3, short_rows: yes}
keys:
  - 007
  - {name: no, from: Store No, type: integer}
fields:
  name: insert
  bank: &bank {action: update, from: [BankName, Bank]}
  2024: *bank
  null:
    type: Decimal
  on: Punch through
technical_key: {name: StoreKey, method: table-max}
version: v
valid_from: start
valid_to: end
current_flag: is_current
inserted_at: added
updated_at: none
effective_date: modified
first_version_from: effective-date
min_date: 2000-01-01T00:00:00Z
max_date: none
intervals: daily
unknown_row: false
missing_keys: close
delete_when: op == "D"
bad_rows: skip
index_dates: true
recent: 90d
`

func mustParse(t testing.TB, text string) *Job {
	t.Helper()
	j, err := Parse([]byte(text), "job.yaml")
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return j
}

func TestEverySettingIsParsed(t *testing.T) {
	expected := &Job{
		Kind:     DimensionKind,
		Database: "data/w.db", Table: "dim_store",
		Source: Source{Path: "stores.csv", Encoding: "cp1252", Delimiter: "\t", DecimalMark: ",", DateFormat: "DD/MM/YYYY", HeaderRow: 3, AllowsShortRows: true},
		Keys:   []Column{{Name: "007", Type: value.Text}, {Name: "no", SourceNames: []string{"Store No"}, Type: value.Integer}},
		Fields: []Column{
			{Name: "name", Type: value.Text, Action: Insert},
			{Name: "bank", SourceNames: []string{"BankName", "Bank"}, Type: value.Text, Action: Update},
			{Name: "2024", SourceNames: []string{"BankName", "Bank"}, Type: value.Text, Action: Update},
			{Name: "null", Type: value.Decimal, Action: Insert},
			{Name: "on", Type: value.Text, Action: PunchThrough},
		},
		TechnicalKey: "StoreKey", KeyMethod: TableMax, VersionColumn: "v", ValidFrom: "start", ValidTo: "end",
		CurrentFlag: "is_current", InsertedAt: "added", EffectiveDate: "modified", FirstVersionPolicy: FromEffectiveDate,
		MinDate: "2000-01-01", IntervalStyle: DailyIntervals, MissingKeyPolicy: CloseMissingKeys, DeleteWhen: `op == "D"`, BadRowPolicy: SkipBadRows,
		IndexesDates: true, RecentDayCount: 90,
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fullJob)
	for _, text := range []string{fullJob, "---\n" + fullJob, "\ufeff" + strings.ReplaceAll(fullJob, "\n", "\r\n"), utf16, expected.FormatYAML(), expected.FormatCommentedYAML()} {
		if actual := mustParse(t, text); !reflect.DeepEqual(actual, expected) {
			t.Errorf("actual %+v\nfrom %s", actual, text)
		}
	}
}

func TestDefaults(t *testing.T) {
	for _, text := range []string{minimalJob, "{table: dim, source: {path: a.csv}, keys: id, fields: {}}", minimalJob + "fields:\nrecent: none\n"} {
		if actual := mustParse(t, text).FormatYAML(); actual != minimalJob {
			t.Errorf("%q gave %q", text, actual)
		}
	}
}

func TestErrorsHaveLocations(t *testing.T) {
	for _, c := range []struct {
		text            string
		expectedLine    int
		expectedMessage string
	}{
		{"", 0, "not a job file"},
		{"id,name\n1,Hut\n", 0, "not a job file"},
		{"SQLite format 3\x00", 0, "not a job file"},
		{minimalJob + "# caf\xe9\n", 4, "UTF-8"},
		{minimalJob + strings.Repeat("# padding\n", MaxFileSize/10), 0, "at most 256 KiB"},
		{minimalJob + "fields: " + strings.Repeat("[", 100_000), 4, "nested"},
		{minimalJob + "fields:\n" + strings.Repeat("- ", 100_000), 5, "nested"},
		{minimalJob + "---\n" + minimalJob, 5, "second YAML document"},
		{minimalJob + "table: other\n", 4, "already defined"},
		{minimalJob + "fields:\n\tcity: insert\n", 5, "Indent with spaces"},
		{"source: a.csv\nkeys: [id]\n", 0, "no table"},
		{"table: dim\nkeys: [id]\nsource: {database: staging.db}\n", 3, "needs a query or a table"},
		{"table: dim\nkeys: [id]\nsource: {database: a.db, path: a.csv, table: t}\n", 3, "both a database and a path"},
		{"table: dim\nkeys: [id]\nsource: {database: 'postgres://ann:secret@host/db', table: t}\n", 3, "contains a password"},
		{"table: dim\nkeys: [id]\nsource: {database: 'postgres://host/db?password=secret', table: t}\n", 3, "contains a password"},
		{"table: dim\nkeys: [id]\nsource: {path: a.json, format: canal-json}\nmissing_keys: close\n", 4, "change feed"},
		{"table: dim\nsource: a.csv\nkeys: []\n", 3, "no keys"},
		{"table: _DIMLY_loads\nsource: a.csv\nkeys: [id]\n", 1, "reserved"},
		{"table: dim\nkeys: [id]\nsource:\n  path: a.csv\n  encodng: x\n", 5, "Did you mean encoding?"},
		{"table: dim\nkeys: [id]\nsource:\n  path: a.csv\n  encoding: klingon\n", 5, "not a known encoding"},
		{"table: dim\nkeys: [id]\nsource:\n  path: a.csv\n  delimiter: ab\n", 5, "cannot be a delimiter"},
		{"table: dim\nkeys: [id]\nsource:\n  path: a.csv\n  date_format: DD/MM/YY\n", 5, "DD/MM/20YY"},
		{"table: dim\nkeys: [id]\nsource: {path: a.csv, header_row: 0}\n", 3, "line number"},
		{"table: dim\nsource: a.csv\nkeys: [{from: id}]\n", 3, "name is missing"},
		{minimalJob + "feilds: {city: insert}\n", 4, "\"feilds\"\nDid you mean fields?"},
		{minimalJob + "encoding: cp1252\n", 4, "under source"},
		{minimalJob + "fields: [city]\n", 4, "an action for each column"},
		{minimalJob + "fields:\n  a: insert\n  b: insrt\n", 6, "Did you mean insert?"},
		{minimalJob + "fields:\n  a: type2\n", 5, "insert, update, punch-through, fixed or previous"},
		{minimalJob + "fields:\n  a:\n", 5, "no value"},
		{minimalJob + "fields:\n  a: {type: int}\n", 5, "Did you mean integer?"},
		{minimalJob + "fields:\n  a: insert\n  Version: insert\n", 6, "both version and fields"},
		{minimalJob + "fields:\n  ID: insert\n", 5, "both keys and fields"},
		{minimalJob + "valid_to: valid_from\n", 4, "both valid_from and valid_to"},
		{minimalJob + "current_flag: true\n", 4, "name of a column"},
		{minimalJob + "missing_keys: closed\n", 4, "Did you mean close?"},
		{minimalJob + "unknown_row: maybe\n", 4, "true or false"},
		{minimalJob + "min_date: 01/02/2000\n", 4, "YYYY-MM-DD"},
		{minimalJob + "max_date: 1800-01-01\n", 4, "after min_date"},
		{minimalJob + "recent: 3 months\n", 4, "90d"},
		{minimalJob + "delete_when: !active\n", 4, "single quotes"},
	} {
		_, err := Parse([]byte(c.text), "job.yaml")
		f, ok := errors.AsType[*fault.Error](err)
		if !ok || f.Kind != fault.Usage || f.File != "job.yaml" || f.Line != c.expectedLine || !strings.Contains(f.Error(), c.expectedMessage) {
			t.Errorf("%.90q: actual %v", c.text, err)
		}
	}
}

func TestAnyNameRoundTrips(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringOfN(rapid.RuneFrom([]rune(`ab1 :#,-?.'"\{}[]!&*|>%@~<=/e_`)), 1, 6, -1),
		rapid.SampledFrom([]string{"null", "None", "~", "yes", "true", "1e3", "0x1F", ".inf", "<<", "2024-01-01", "---", "a - b"}))
	seeded.CheckProperty(t, func(t *rapid.T) {
		j := New()
		j.Table, j.Source.Path, j.DeleteWhen, j.CurrentFlag = name.Draw(t, "table"), name.Draw(t, "path"), name.Draw(t, "when"), name.Draw(t, "flag")
		j.Keys = []Column{{Name: name.Draw(t, "key"), Type: value.Text}}
		j.Fields = []Column{{Name: name.Draw(t, "field"), SourceNames: rapid.SliceOfN(name, 1, 2).Draw(t, "from"), Type: value.Date, Action: Update}}
		if j.Validate() != nil {
			t.Skip()
		}
		for _, text := range []string{j.FormatYAML(), j.FormatCommentedYAML()} {
			if actual, err := Parse([]byte(text), ""); err != nil || !reflect.DeepEqual(actual, j) {
				t.Fatalf("actual %+v, %v\nfrom %s", actual, err, text)
			}
		}
	})
}

func TestCloneIsDeepCopy(t *testing.T) {
	j := mustParse(t, fullJob)
	clone := j.Clone()
	clone.Keys[1].SourceNames[0], clone.Fields[0].Name = "x", "y"
	if !reflect.DeepEqual(j, mustParse(t, fullJob)) {
		t.Error("changing the clone changed the job")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(fullJob)
	f.Add(minimalJobText + "fields:\n  a: &x {from: [b, c]} # one\n  ? d\n  : *x\nsteps:\n  - filter: |\n      a > 1\n")
	f.Add("{table: dim, source: 1.csv, keys: [id], fields: {'a\"b': insert}} # note")
	f.Fuzz(func(t *testing.T, text string) {
		j, err := Parse([]byte(text), "job.yaml")
		if err != nil {
			if fault.GetKind(err) != fault.Usage {
				t.Fatal(err)
			}
			return
		}
		j.Table += "2"
		for _, formatted := range []string{j.FormatYAML(), j.updateText([]byte(text))} {
			if reparsed := mustParse(t, formatted); reparsed.FormatYAML() != j.FormatYAML() {
				t.Fatalf("%q became %q", j.FormatYAML(), reparsed.FormatYAML())
			}
		}
	})
}
