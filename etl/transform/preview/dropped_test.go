package preview_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/transform/preview"
)

func TestFindDroppedRowsReturnsSourceCells(t *testing.T) {
	j := job.New()
	j.Source.Path = filepath.Join(t.TempDir(), "in.csv")
	if err := os.WriteFile(j.Source.Path, []byte("id,name,n\n1,a,1\n2,,0\n3,a,2\n4,b,x\n5,c,1,extra\n6,d,1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	j.Steps = []job.Step{{Kind: job.FilterStep, FilterCondition: "n * 1 > 0"}, {Kind: job.DedupeStep, Dedupe: job.DedupeSettings{MatchColumns: []string{"name"}}}}
	var last etl.Progress
	found, err := preview.FindDroppedRows(t.Context(), j, preview.Input{OnProgress: func(p etl.Progress) { last = p }})
	if err != nil {
		t.Fatal(err)
	}
	defer found.Close()
	rows, err := found.ReadPage(0, 10)
	if err != nil || len(rows) != 4 || found.Len() != 4 || found.ReadCount != 6 {
		t.Fatalf("%d of %d rows are dropped: %v, %v", found.Len(), found.ReadCount, rows, err)
	}
	for i, expected := range []etl.Outcome{etl.Filtered, etl.Duplicate, etl.Rejected, etl.Rejected} {
		if rows[i].LineNumber != i+3 || rows[i].Outcome != expected || rows[i].Reason == "" {
			t.Errorf("actual %v, expected line %d %s with a reason", rows[i], i+3, expected)
		}
	}
	if expected := []string{"2", "", "0"}; !reflect.DeepEqual(rows[0].Cells, expected) {
		t.Errorf("the cells are %q, expected %q", rows[0].Cells, expected)
	}
	if last.TotalCount == 0 || last.DoneCount != last.TotalCount {
		t.Errorf("progress ended at %v", last)
	}
}
