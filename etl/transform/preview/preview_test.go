package preview

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"dimly/etl/internal/jobtest"
	"dimly/etl/job"
	"dimly/etl/value"
)

func TestRunReportsEachStep(t *testing.T) {
	j := jobtest.CreateJob(t, `keys: [id]
fields: {age: insert}
steps:
  - replace: {column: street, find: St., with: Street}
  - formula: {Age: year(load_date) - opened, part: "round(Age / 3, 3)"}
  - {filter: "false", enabled: false}
  - filter: Age > 20
  - filter: 1 +
  - formula: {never: "1"}
`, "id;street;opened\n1;Mill St.;1996\n2;Hill Rd;2020\n3;Oak St.;soon\n4\n")
	p, err := Run(t.Context(), j, Input{LoadTime: "2024-06-01"}, false)
	if err != nil {
		t.Fatal(err)
	}
	var isCounted []string
	for _, s := range p.Steps {
		isCounted = append(isCounted, fmt.Sprint(s.InputCount, s.HitCount, s.BadRowCount, s.OutputCount, len(s.Columns), s.IsSkipped, s.Err != nil))
	}
	expected := []string{"3 2 0 3 3 false false", "3 2 1 2 5 false false", "2 0 0 2 5 false false", "2 1 0 1 5 false false", "0 0 0 0 5 true true", "0 0 0 0 5 true false"}
	if !slices.Equal(isCounted, expected) || p.RowCount != 3 || p.IsSampled {
		t.Errorf("actual %q of %d rows", isCounted, p.RowCount)
	}
	if isHit := p.Steps[0].HitRows[1]; isHit.LineNumber != 4 || isHit.InputCells[1] != "Oak St." || isHit.OutputCells[1] != "Oak Street" {
		t.Errorf("actual %+v", isHit)
	}
	if isBad := p.Steps[1].BadRows[0]; isBad.LineNumber != 4 || isBad.ErrorColumnName != "opened" || !p.Steps[3].HitRows[0].IsDropped {
		t.Errorf("actual %+v", isBad)
	}
	columns := p.GetInputColumns(len(j.Steps))
	expectedFields := []job.Column{
		{Name: "age_2", SourceNames: []string{"Age"}, Type: "integer", Action: job.Update},
		{Name: "part", Type: "decimal", Action: job.Update},
		{Name: "street", Type: "text", Action: job.Insert},
	}
	actual := []job.Column{columns[3].ProposeField(j), columns[4].ProposeField(j), columns[1].ProposeField(j)}
	if !reflect.DeepEqual(actual, expectedFields) {
		t.Errorf("actual %+v", actual)
	}
}

func TestPreviewSamplesALongFile(t *testing.T) {
	var rows strings.Builder
	const total = 12 * SampleLineCount
	for i := range total - 1 {
		fmt.Fprintf(&rows, "%d,%d\n", i, i)
	}
	j := jobtest.CreateJob(t, "keys: [id]\nsteps: [{filter: id % 2 == 1}]", "id,n\n"+rows.String()+"-2,x\n")
	for readsAll, expected := range map[bool]struct {
		rowCount   int
		columnType value.Type
	}{false: {SampleLineCount, value.Integer}, true: {total, value.Text}} {
		p, err := Run(t.Context(), j, Input{}, readsAll)
		if err != nil {
			t.Fatal(err)
		}
		s := p.Steps[0]
		if p.IsSampled == readsAll || p.RowCount != expected.rowCount || s.HitCount < expected.rowCount/2 || p.SourceColumns[1].Type != expected.columnType ||
			len(s.HitRows) != MaxExampleCount || s.HitRows[MaxExampleCount-1].LineNumber != 2*MaxExampleCount {
			t.Errorf("full %v: %d rows, %d hits, %d examples, %s", readsAll, p.RowCount, s.HitCount, len(s.HitRows), p.SourceColumns[1].Type)
		}
	}
}
