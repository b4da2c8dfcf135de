package transform

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
)

// fixture is a job without its table, and its files. The load's files are 1.csv, 2.csv and so on.
type fixture struct {
	settings string
	files    map[string]string
}

func (s fixture) startPipeline(t *testing.T) (*Pipeline, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range s.files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for setting, fallback := range map[string]string{"source:": " 1.csv\n", "keys:": " [id]\n"} {
		if !strings.Contains(s.settings, setting) {
			s.settings = setting + fallback + s.settings
		}
	}
	j, err := job.Parse([]byte("table: dim\n"+s.settings), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	paths, _ := filepath.Glob("[0-9].csv")
	var tables []*source.Table
	for _, path := range paths {
		table, err := registry.Open(t.Context(), path, BuildSourceOptions(j))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { table.Close() })
		tables = append(tables, table)
	}
	return StartPipeline(t.Context(), j, tables, "2024-06-01")
}

// collectResults returns each row as its cells, and its outcome unless it is kept.
func collectResults(t *testing.T, p *Pipeline) []string {
	t.Helper()
	var all []string
	for _, f := range p.files {
		_, err := ScanRows(t.Context(), f, func() func(*[]string, source.Row) {
			r := f.NewRunner()
			return func(rows *[]string, row source.Row) {
				cells, v := r.Run(row.Line, row.Cells)
				text := strings.Join(cells, "|") + [...]string{"", " filtered", " duplicate", " bad " + v.ColumnName}[v.Kind]
				if v.HasSameKey {
					text += " of its key"
				}
				*rows = append(*rows, text)
			}
		}, func(rows *[]string) error {
			all = append(all, *rows...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestSteps(t *testing.T) {
	for name, c := range map[string]struct{ settings, rows, lookupContent, expected string }{
		"steps run in order, and one that is off does not": {
			`steps: [{replace: {column: a, find: x, with: y}}, {filter: "false", enabled: false}, {formula: {b: a + "!", c: len(b)}}, {filter: c > 2}]`,
			"id,a\n1,xx\n2,x\n3,\n", "", "1|yy|yy!|3; 2|y|y!|2 filtered; 3||| filtered"},
		"a replacement is cleaned, and NULL stays NULL": {
			`steps: [{replace: {column: a, find: '^|Inc', with: ' ', regex: true}}]`, "id,a\n1,Hut Inc\n2,\n", "", "1|Hut; 2|"},
		"a bad row still gets its key": {
			`steps: [{formula: {n: a * 2}}, {formula: {id: upper(code)}}]`, "code,a\nx,many\n", "", "x|many||X bad a"},
		"a column determines its own format": {
			`steps: [{formula: {n: a * 2, m: month(d)}}]`, "id;a;d\n1;1.234;01/02/2024\n2;0,5;25/12/2024\n", "",
			"1|1.234|01/02/2024|2468|2; 2|0,5|25/12/2024|1|12"},
		"a late row disambiguates an early one": {
			`steps: [{filter: a > 100}]`, "id,a\n1,1.234\n2,\"1.234,5\"\n", "", "1|1.234; 2|1.234,5"},
		"replaced and derived text keeps the source format": {
			"source: {path: 1.csv, decimal: ','}\nfields: {a: {action: insert, type: decimal}, t: {action: insert, type: integer}}\n" +
				`steps: [{formula: {n: 'number(replace(a, "€", "")) / 1000', t: 'replace(a, "€", "")'}}, {replace: {column: a, find: €, with: ""}}, {formula: {m: n * 1}}]`,
			"id;a\n1;1.234 €\n", "", "1|1234|1.234|1234|1.234"},
		"reworked text in doubt is not guessed": {
			`steps: [{formula: {n: 'number(trim(a))'}}]`, "id;a\n1;1.234\n2;2,5\n", "", "1|1.234| bad n; 2|2,5|2.5"},
		"columns in doubt can still be equal": {
			`steps: [{filter: a == b}]`, "id,a,b\n1,01/02/2024,01/02/2024\n2,01/02/2024,01/03/2024\n", "", "1|01/02/2024|01/02/2024; 2|01/02/2024|01/03/2024 filtered"},
		"a lookup takes and counts, and an empty value matches nothing": {
			`steps: [{lookup: {file: o.csv, match: {a: k}, take: [r], count: n}}]`, "id,a\n1,x\n2,y\n3,\n4,z\n", "k,r\nx,N\nx,N\n,S\nz,E\nz,W\n",
			"1|x|N|2; 2|y||0; 3|||0; 4|z||2 bad a"},
		"a lookup has its own steps and format, and our types": {
			"keys: [{name: id, type: integer}]\nfields: {r: {action: insert, type: decimal}}\n" +
				`steps: [{lookup: {file: o.csv, match: {id: k}, take: [r], steps: [{dedupe: {by: [k], keep: [{max: r}]}}]}}, {formula: {h: r / 2}}]`,
			"id\n7\n", "k;r\n007;9,5\n007;1.200\n", "7|1200|600"},
		"a lookup matches 7.0 with 7, but not 07": {
			`steps: [{lookup: {file: o.csv, match: {id: k}, count: n}}]`, "id\n7\n8.0\n", "k\n7.0\n07\n8\n", "7|1; 8.0|1"},
		"protected rows all stay": {
			`steps: [{dedupe: {by: [a], match: normalized, protect: n > 0}}]`, "id,a,n\n1,Hut,0\n2,HUT.,1\n3,hut,2\n4,,0\n5,,0\n6,hut,x\n", "",
			"1|Hut|0 duplicate; 2|HUT.|1; 3|hut|2; 4||0; 5||0; 6|hut|x bad n"},
		"max reads dates and numbers by value": {
			`steps: [{dedupe: {by: [id], keep: [{max: d}, {min: n}]}}]`, "id,d,n\n1,25/01/2024,1\n1,02/03/2024,10\n1,02/03/2024,9\n1,n/a,0\n", "",
			"1|25/01/2024|1 duplicate of its key; 1|02/03/2024|10 duplicate of its key; 1|02/03/2024|9; 1|n/a|0 duplicate of its key"},
		"a typed key is grouped by value": {
			"keys: [{name: id, type: integer}]\n" + `steps: [{dedupe: {by: [id], keep: [last]}}]`, "id\n01\n1\n", "", "01 duplicate of its key; 1"},
		"a filtered row is no survivor": {
			`steps: [{filter: id != "1"}, {dedupe: {by: [a]}}]`, "id,a\n1,x\n2,x\n3,x\n", "", "1|x filtered; 2|x; 3|x duplicate"},
		"decisions go by the key that later steps make": {
			`steps: [{dedupe: {by: [a], decisions: [{not_duplicates: [A, B]}, {merge: [C, D], keep: D}]}}, {formula: {id: upper(id)}}]`,
			"id,a\na,x\nb,x\nc,y\nd,y\n", "", "A|x; B|x; C|y duplicate; D|y"},
		"a deleted key takes no twin with it": {
			"delete_when: op == 'D'\n" + `steps: [{dedupe: {by: [id], keep: [last]}}, {dedupe: {by: [a]}}]`, "id,a,op\n1,x,I\n1,x,D\n2,x,I\n3,x,I\n", "",
			"1|x|I duplicate of its key; 1|x|D; 2|x|I; 3|x|I duplicate"},
		"any name of a from list finds its column": {
			"fields: {bank: {action: insert, from: [BankName, Lender]}}\n" + `steps: [{replace: {column: BankName, find: a, with: b}}, {formula: {BankName: upper(BankName)}}]`,
			"id,Lender\n1,a\n", "", "1|B"},
		"similar rows stay until they are merged": {
			`steps: [{dedupe: {by: [a], match: similar, decisions: [{merge: [3, 4]}]}}]`, "id,a\n1,Switchback\n2,Swichback\n3,Kestrel Bikes\n4,Kestrel Biks\n", "",
			"1|Switchback; 2|Swichback; 3|Kestrel Bikes; 4|Kestrel Biks duplicate"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := fixture{c.settings, map[string]string{"1.csv": c.rows, "o.csv": c.lookupContent}}.startPipeline(t)
			if err != nil {
				t.Fatal(err)
			}
			if actual := strings.Join(collectResults(t, p), "; "); actual != c.expected {
				t.Errorf("actual   %s\nexpected %s", actual, c.expected)
			}
		})
	}
}

func TestStepErrors(t *testing.T) {
	for _, c := range []struct {
		steps, lookupContent, expectedMessage string
		expectedKind                          fault.Kind
	}{
		{`{filter: nme == "x"}`, "", `1.csv: step 1 (filter): there is no column "nme"`, fault.Refused},
		{`{filter: category == "x"}`, "", "the columns are id, name, d.", fault.Refused},
		{`{replace: {column: nme, find: x}}`, "", `Did you mean "name"?`, fault.Refused},
		{`{replace: {column: name, find: (, regex: true}}`, "", "bad regular expression", fault.Usage},
		{`{formula: {m: month(d)}}`, "", `1.csv, line 2, column "d": step 1 (formula): "01/02/2024" may have the day or the month first`, fault.Refused},
		{`{dedupe: {by: [name], keep: [{max: d}]}}`, "", "may have the day or the month first", fault.Refused},
		{`{lookup: {file: none.csv, match: {id: k}, count: n}}`, "", "there is no file none.csv", fault.Usage},
		{`{lookup: {file: o.csv, match: {id: k}, take: [name]}}`, "k,name\n", `have a column "name" already`, fault.Usage},
		{`{lookup: {file: o.csv, match: {id: k}, count: n}}`, "k,r\n1,a\n2,b\n3\n", "o.csv, line 4: step 1 (lookup): the row has 1 cell", fault.Refused},
		{`{lookup: {file: o.csv, match: {id: k}, count: n, steps: [{filter: r > 0}]}}`, "k,r\n1,a\n", `o.csv, line 2, column "r": step 1 (lookup): its step 1 (filter)`, fault.Refused},
	} {
		_, err := fixture{"steps: [" + c.steps + "]", map[string]string{"1.csv": "id,name,d\n1,x,01/02/2024\n", "o.csv": c.lookupContent}}.startPipeline(t)
		if err == nil || !strings.Contains(err.Error(), c.expectedMessage) || fault.GetKind(err) != c.expectedKind {
			t.Errorf("%s: actual %v (kind %d)", c.steps, err, fault.GetKind(err))
		}
	}
	_, err := fixture{`steps: [{filter: "true"}, {filter: 1 +}]`, map[string]string{"1.csv": "id\n1\n"}}.startPipeline(t)
	if wrapped, ok := errors.AsType[*StepError](err); !ok || wrapped.StepIndex != 1 {
		t.Errorf("actual %v", err)
	}
}

func TestNotes(t *testing.T) {
	for settings, expected := range map[string]string{
		`steps: [{lookup: {file: o.csv, match: {id: k}, count: n}}]`: `step 1 (lookup) matched no row: the rows have values such as "1", and o.csv such as "01"`,
		`steps: [{lookup: {file: o.csv, match: {id: r}, count: n}}]`: "",
		`steps: [{lookup: {file: o.csv, match: {id: r}, count: n, ` +
			`steps: [{lookup: {file: 1.csv, match: {k: id}, count: m}}]}}]`: "in step 1 (lookup), its step 1 (lookup) matched no row",
		"fields: {y: insert}\nsteps: [{formula: {y: year(load_date)}}]": "y depends on load_date",
		"fields: {y: update}\nsteps: [{formula: {y: year(load_date)}}]": "",
	} {
		p, err := fixture{settings, map[string]string{"1.csv": "id\n1\n2\n", "o.csv": "k,r\n01,2\n"}}.startPipeline(t)
		if err != nil {
			t.Fatal(err)
		}
		collectResults(t, p)
		if actual := strings.Join(p.ListNotes(), "; "); !strings.HasPrefix(actual, expected) || expected == "" && actual != "" {
			t.Errorf("%s: actual %q", settings, actual)
		}
	}
}

func TestGroupsSpanFilesAndBatches(t *testing.T) {
	const rows = 30_000
	var first, second strings.Builder
	for i := range rows {
		fmt.Fprintf(&first, "%d,Store number %d\n", i, i)
		fmt.Fprintf(&second, "STORE NUMBER %d,%d\n", 2*i, rows+i)
	}
	p, err := fixture{`steps: [{dedupe: {by: [name], match: normalized, keep: [last]}}]`,
		map[string]string{"1.csv": "id,name\n" + first.String(), "2.csv": "name,id\n" + second.String()}}.startPipeline(t)
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range collectResults(t, p) {
		if strings.HasSuffix(row, "duplicate") != (i < rows && i%2 == 0) {
			t.Fatalf("row %d is %s", i, row)
		}
	}
	const expected = "step 1 (dedupe): a duplicate of line 3 of 2.csv, which comes last"
	if _, v := p.File(0).NewRunner().Run(4, []string{"2", "Store number 2"}); v.Reason != expected {
		t.Errorf("actual %q", v.Reason)
	}
}

func TestColumnMetadata(t *testing.T) {
	s := fixture{"fields: {age: update}\n" + `steps: [{formula: {age: year(load_date) - opened, old: age > 9, up: upper(name)}}, ` +
		`{lookup: {file: o.csv, match: {id: k}, count: n}}, {dedupe: {by: [name], match: similar}}]`,
		map[string]string{"1.csv": "id,name,opened,spare\n1,Switchback,1990,\n2,Swichback,,\n", "o.csv": "k\n1\n"}}
	p, err := s.startPipeline(t)
	if err != nil {
		t.Fatal(err)
	}
	f := p.File(0)
	listColumns := func(test func(int) bool) string {
		var names []string
		for i, name := range f.Columns() {
			if test(i) {
				names = append(names, name)
			}
		}
		return strings.Join(names, " ")
	}
	actual := []string{listColumns(f.IsDerived), listColumns(f.IsRead), listColumns(f.UsesLoadDate), strings.Join(ListExpectedColumns(p.job), " ")}
	if expected := []string{"age old up n", "id name opened age", "age old", "opened name id"}; !slices.Equal(actual, expected) {
		t.Errorf("actual %q", actual)
	}
	if notes := p.ListNotes(); len(notes) != 1 || !strings.Contains(notes[0], "step 3 found 1 group") {
		t.Errorf("actual %q", notes)
	}
	s.files["o.csv"] = "k\n2\n"
	if restarted, _ := s.startPipeline(t); p.Checksum() == "" || restarted.Checksum() == p.Checksum() {
		t.Error("the checksum does not follow the lookup file")
	}
}
