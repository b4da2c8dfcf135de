//go:build unix

package preview_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"dimly/etl"
	"dimly/etl/internal/jobtest"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/transform/preview"
)

// generateStoreRows returns CSV in which every tenth row repeats an earlier name with formatting differences.
func generateStoreRows(rows int) string {
	random := rand.New(rand.NewPCG(1, 2))
	pickWord := func(words ...string) string { return words[random.IntN(len(words))] }
	var text strings.Builder
	text.WriteString("id,name,bank,opened,sales,address,city,phone\n")
	var names []string
	for id := range rows {
		name := fmt.Sprint(pickWord("Metro", "Riverside", "São Jorge", "Summit", "Lakeside", "Corner", "Açaí", "Northern", "Prime", "Central"), " ",
			pickWord("Bikes", "Sports", "Cycle Works", "Outdoor Supply", "Parts, Inc.", "Toys"), " ", id)
		if id%10 == 9 {
			name = names[random.IntN(len(names))]
			first, rest, _ := strings.Cut(name, " ")
			name = pickWord(strings.ToUpper(name), rest+", "+first, first+"  "+rest+".", strings.NewReplacer("ã", "a", "ç", "c", "í", "i").Replace(name))
		} else {
			names = append(names, name)
		}
		fmt.Fprintf(&text, "%d,\"%s\",%s,%d,%d,%d Harbour Road,%s,555-%04d\n", id, name, pickWord("Northbridge", "Tallgrass", "Crédit Boréal"),
			1970+random.IntN(50), random.IntN(3_000_000), random.IntN(9999), pickWord("Lyon", "Belém", "Portland"), random.IntN(10_000))
	}
	return text.String()
}

// getCPUTime returns the user and system time so far, of this process and of those that it has waited for.
func getCPUTime(b *testing.B) (total time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var used syscall.Rusage
		jobtest.AssertNoError(b, syscall.Getrusage(who, &used))
		total += time.Duration(used.Utime.Nano() + used.Stime.Nano())
	}
	return total
}

func reportCPU(b *testing.B, start time.Duration) {
	b.ReportMetric((getCPUTime(b)-start).Seconds()/float64(b.N), "cpu-s/op")
}

// BenchmarkLoadWithStep loads a million rows into a new database, with no step and then with one of each kind.
func BenchmarkLoadWithStep(b *testing.B) {
	const mapping = `keys: [id]
fields: {name: insert, bank: insert, address: insert, city: insert, phone: punch-through,
  opened: {action: update, type: integer}, sales: {action: update, type: integer}}
`
	plain := jobtest.CreateJob(b, mapping, generateStoreRows(1_000_000))
	for _, c := range [][2]string{
		{"none", ""},
		{"replace", `{replace: {column: address, find: '\bRoad$', with: Rd, regex: true}}`},
		{"formula", `{formula: {opened: year(load_date) - opened}}`},
		{"filter", `{filter: sales > 1000}`},
		{"lookup", `{lookup: {file: rows.csv, match: id, take: {town: city}, count: n}}`},
		{"exact", `{dedupe: {by: [id], keep: [last]}}`},
		{"normalized", `{dedupe: {by: [name], match: normalized, keep: [most-complete]}}`},
		{"similar", `{dedupe: {by: [name], match: similar}}`},
	} {
		b.Run(c[0], func(b *testing.B) {
			j, err := job.Parse([]byte("table: dim\nsource: rows.csv\n"+mapping+"steps: ["+c[1]+"]"), plain.Path)
			jobtest.AssertNoError(b, err)
			defer reportCPU(b, getCPUTime(b))
			for b.Loop() {
				j.Dir, j.Database = plain.Dir, filepath.Join(b.TempDir(), "warehouse.db")
				report, err := etl.Load(b.Context(), etl.Request{Job: j})
				jobtest.AssertNoError(b, err)
				jobtest.AssertNoError(b, report.Close())
			}
		})
	}
}

// BenchmarkNormalized drops the duplicates of a million rows, and has duckdb do the same if it is installed.
func BenchmarkNormalized(b *testing.B) {
	const rows, survivors = 1_000_000, 900_000
	j := jobtest.CreateJob(b, "keys: [id]\nsteps: [{dedupe: {by: [name], match: normalized}}]", generateStoreRows(rows))
	b.Run("dimly", func(b *testing.B) {
		defer reportCPU(b, getCPUTime(b))
		for b.Loop() {
			table, loadDate, err := preview.Input{}.Open(b.Context(), j)
			jobtest.AssertNoError(b, err)
			pipeline, err := transform.StartPipeline(b.Context(), j, []*source.Table{table}, loadDate)
			jobtest.AssertNoError(b, err)
			kept := 0
			_, err = transform.ScanRows(b.Context(), pipeline.File(0), func() func(*int, source.Row) {
				runner := pipeline.File(0).NewRunner()
				return func(n *int, row source.Row) {
					if _, verdict := runner.Run(row.Line, row.Cells); verdict.Kind == transform.Kept {
						*n++
					}
				}
			}, func(n *int) error {
				kept += *n
				return nil
			})
			table.Close()
			if err != nil || kept != survivors {
				b.Fatal(kept, err)
			}
		}
	})
	b.Run("duckdb", func(b *testing.B) {
		if _, err := exec.LookPath("duckdb"); err != nil {
			b.Skip(err)
		}
		query := `SELECT count(*) FROM (SELECT row_number() OVER (
			PARTITION BY hash(list_sort(regexp_extract_all(lower(strip_accents(name)), '[a-z0-9]+'))) ORDER BY id) AS n
			FROM read_csv('` + j.ResolveSource() + `')) WHERE n = 1`
		defer reportCPU(b, getCPUTime(b))
		for b.Loop() {
			out, err := exec.CommandContext(b.Context(), "duckdb", "-csv", "-noheader", "-c", query).CombinedOutput()
			if err != nil || strings.TrimSpace(string(out)) != strconv.Itoa(survivors) {
				b.Fatal(string(out), err)
			}
		}
	})
}
