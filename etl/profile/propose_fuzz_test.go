package profile_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/internal/jobtest"
	"dimly/etl/job"
	"dimly/etl/profile"
)

// The job that init proposes for any file must read every row, and every cell must parse as its column's type.
// Run it with -fuzzminimizetime 1x: a load is so slow that minimization would consume the whole run.
func FuzzAProposedJobReadsItsFile(f *testing.F) {
	for _, seed := range []string{
		"id,n,day\n1,2.5,2024-01-31\n2,7,2024-02-01 10:00\n", "Stores\n\nid;n;day\n1;1.234,5;31/01/2024\n2;1.000;01/02/2024\nTotal;2.234,5;\n",
		"a\tb\tc\nx\t\"1,234\"\tY\ny\t5.5\tN\nz\tNA\t\n", "code|open_date|k\n007|20240131|(2.50)\n8|20240201|1e3\n", "id,a,b\n1,x\n2\n3,y,z\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		path := jobtest.WriteSource(t, content)
		stats, err := profile.AnalyzeSource(t.Context(), path, job.Source{}, 0)
		var proposed *job.Job
		if err == nil {
			proposed, err = profile.ProposeJob(path, stats, nil)
		}
		if err != nil {
			if fault.GetKind(err) != fault.Refused {
				t.Fatal(err)
			}
			return
		}
		text := proposed.FormatCommentedYAML()
		j, err := job.Parse([]byte(text), filepath.Join(filepath.Dir(path), "job.yaml"))
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		j.BadRowPolicy = job.SkipBadRows
		report, err := etl.Preview(t.Context(), etl.Request{Job: j})
		if errors.Is(err, etl.ErrRepeatedKey) { // init warns of it
			return
		}
		if err != nil {
			t.Fatalf("%v\n%s", err, text)
		}
		defer report.Close()
		unseen := report.ReadCount - stats.RowCount - stats.RaggedRowCount // init skips a totals row
		if unseen < 0 {
			t.Fatalf("init saw %d rows, and the load only %d", stats.RowCount+stats.RaggedRowCount, report.ReadCount)
		}
		bad, err := report.ReadRows(etl.Rejected, 0, report.RejectedCount-unseen)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range bad {
			if strings.Contains(row.Reason, `: "`) { // only a parse error quotes the cell
				t.Errorf("line %d: %s\n%s", row.Line, row.Reason, text)
			}
		}
	})
}
