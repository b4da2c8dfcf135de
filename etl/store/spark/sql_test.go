package spark

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/store"
	"dimly/etl/value"
)

func parseJob(t *testing.T, settings string) *job.Job {
	t.Helper()
	j, err := job.Parse([]byte("{database: 'hive://127.0.0.1/s', table: dim, keys: [id, part], "+settings+"}"), "job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

// setParameters sets every exported bool, int and string field of the struct that params points to.
func setParameters(params any, isSet bool) {
	fields := reflect.ValueOf(params).Elem()
	for i := range fields.NumField() {
		switch field := fields.Field(i); {
		case !field.CanSet():
		case field.Kind() == reflect.Bool:
			field.SetBool(isSet)
		case field.Kind() == reflect.Int && isSet:
			field.SetInt(1)
		case field.Kind() == reflect.String && isSet:
			field.SetString("x")
		}
	}
}

// Templates refer to fields and methods by name, so the compiler does not check them.
func TestEveryTemplateRenders(t *testing.T) {
	const fields = "fields: {a: insert, u: {action: update, type: decimal}, p: punch-through, " +
		"o: {action: insert, optional: true}, f: fixed, old_u: {action: previous, of: u}}, "
	for name, settings := range map[string]string{
		"dated daily snapshot": "source: a.csv, effective_date: at, intervals: daily, missing_keys: close, current_flag: is_current",
		"undated":              "source: a.csv, max_date: none, first_version_from: effective-date",
		"scoped":               "source: a.csv, missing_keys: close, close_within: [part, a]",
		"source table":         `source: {table: a.b, where: "x = 1"}, effective_date: at, delete_when: 'op == "D"', bad_rows: skip`,
	} {
		t.Run(name, func(t *testing.T) {
			j := parseJob(t, fields+settings)
			Store{}.BuildSQL(j)
			stored := []column{{Name: "sk"}, {Name: "unmapped", Type: value.Text}}
			tableLayout, err := newLayout(j, "s", stored, 2, 2)
			if err != nil {
				t.Fatal(err)
			}
			d := &dimension{layout: tableLayout}
			loadParams, queryParams := d.NewPlan(&journal.Load{}, "").(*plan), d.newQueryParams(store.Query{SortColumnIndex: -1})
			for _, isSet := range []bool{false, true} {
				setParameters(d.layout, isSet)
				setParameters(&loadParams.loadParams, isSet)
				setParameters(queryParams, isSet)
				for _, template := range getTemplates().Templates() {
					var params any = loadParams
					switch {
					case template.Name() == "create batch":
						params = batchParams{}
					case template.Name() == "count long integers":
						params = widenParams{layout: d.layout, Column: d.Fields[0]}
					case template.ParseName == "read.sql":
						params = queryParams
					}
					var sql strings.Builder
					err := template.Execute(&sql, params)
					if err != nil || strings.Contains(sql.String(), "<no value>") {
						t.Errorf("template %q: error %v, output %s", template.Name(), err, &sql)
					}
				}
			}
		})
	}
}

func TestEveryRenderedTemplateExists(t *testing.T) {
	paths, _ := filepath.Glob("*.go")
	for _, path := range paths {
		code, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?:renderSQL\(|templateName.* :?= )"([a-z ]+)"`).FindAllSubmatch(code, -1) {
			if getTemplates().Lookup(string(match[1])) == nil {
				t.Errorf("%s renders the undefined template %q", path, match[1])
			}
		}
	}
}

func TestMetadataIgnoresCaseOfNonASCIIColumnNames(t *testing.T) {
	j := parseJob(t, "source: a.csv, fields: {Ö: insert}")
	l, err := newLayout(j, "s", []column{{Name: "ö", Type: value.Text}}, 2, 2)
	if actual := l.schemaLayout; err != nil || len(actual.Names) != len(l.Columns) || actual.Names[actual.Fields[0]] != "ö" {
		t.Errorf("expected the field in the stored column, actual %+v, %v", actual, err)
	}
}

func TestOpenDimensionRefusesAnotherDatabase(t *testing.T) {
	tx := &transaction{conn: &conn{address: "hive://127.0.0.1/other"}} // never connected
	_, err := tx.OpenDimension(t.Context(), parseJob(t, "source: a.csv, fields: {a: insert}"))
	if err == nil || !strings.Contains(err.Error(), "cannot use both") {
		t.Errorf("expected a refusal of the job's database, actual %v", err)
	}
}
