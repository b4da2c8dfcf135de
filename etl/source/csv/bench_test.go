package csv

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"dimly/etl/source"
	"dimly/etl/value"
)

// openBenchmarkTable returns a table of about 32 MB with one column for each of types.
func openBenchmarkTable(b *testing.B, types []value.Type, row func(r *rand.Rand, n int) string) *source.Table {
	var text strings.Builder
	for i := range types {
		fmt.Fprintf(&text, "column%d,", i)
	}
	text.WriteString("\n")
	r := rand.New(rand.NewPCG(1, 2))
	for n := 0; text.Len() < 32<<20; n++ {
		text.WriteString(row(r, n) + "\n")
	}
	return openTable(b, text.String())
}

func selectRandomWord(r *rand.Rand, words ...string) string { return words[r.IntN(len(words))] }

// newStoreRowGenerator makes rows like those of the load benchmark: a third have quotes.
func newStoreRowGenerator(cities ...string) func(*rand.Rand, int) string {
	return func(r *rand.Rand, n int) string {
		name := selectRandomWord(r, `"Metro Parts, Inc. %d"`, "Northern Bikes %d", "Corner Rentals %d", "Cycle Shop %d", "Big Wheels %d")
		address := selectRandomWord(r, `"Unit 2, %d Main Street"`, "%d Harbour Road", "%d High St", "%d Mill Lane", "%d Park Avenue", "%d Quay")
		return fmt.Sprintf("S%08d,"+name+",BS,%s,%d,%d,%d,"+address+",%s,ON,%05d,555-%04d", n, r.IntN(9999),
			selectRandomWord(r, "United Security", "Guardian Bank"), 1970+r.IntN(50), r.IntN(3e6), r.IntN(99), r.IntN(9999),
			selectRandomWord(r, cities...), r.IntN(1e5), r.IntN(1e4))
	}
}

func repeatType(typ value.Type, n int) []value.Type {
	types := make([]value.Type, n)
	for i := range types {
		types[i] = typ
	}
	return types
}

// BenchmarkScan reads a file and parses every cell. Run it with -cpu 1 to see the CPU time.
func BenchmarkScan(b *testing.B) {
	stores := repeatType(value.Text, 12)
	copy(stores[4:], repeatType(value.Integer, 3))
	for _, c := range []struct {
		name        string
		types       []value.Type
		generateRow func(*rand.Rand, int) string
	}{
		{"stores", stores, newStoreRowGenerator("Lyon", "Belém", "Toronto", "São Paulo")},
		{"CRLF", stores, func(r *rand.Rand, n int) string { return newStoreRowGenerator("Lyon", "Belém")(r, n) + "\r" }},
		{"scripts", stores, newStoreRowGenerator("Новосибирск", "東京都千代田区", "Θεσσαλονίκη", "मुंबई", "서울특별시")},
		{"decomposed", stores, newStoreRowGenerator("Lyon", "Bele\u0301m", "Toronto", "Sa\u0303o Paulo")},
		{"quoted", stores, func(r *rand.Rand, n int) string {
			return `"` + strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(newStoreRowGenerator("Lyon")(r, n), `"`, ""), ", ", " "), ",", `","`) + `"`
		}},
		{"wide", repeatType(value.Text, 200), func(r *rand.Rand, _ int) string {
			return strings.Repeat(selectRandomWord(r, "red,", "12,", "yellow,"), 199) + "end"
		}},
		{"long", repeatType(value.Text, 2), func(r *rand.Rand, n int) string {
			return fmt.Sprint(n, ",", strings.Repeat("A long note about the café. ", 1+r.IntN(400)))
		}},
		{"typed", []value.Type{value.Date, value.Timestamp, value.Decimal, value.Boolean}, func(r *rand.Rand, _ int) string {
			return fmt.Sprintf("2024-%02d-%02d,2024-01-31T%02d:%02d:07Z,%d.%02d,%s", 1+r.IntN(12), 1+r.IntN(28),
				r.IntN(24), r.IntN(60), r.IntN(1e4), r.IntN(100), selectRandomWord(r, "true", "no"))
		}},
	} {
		b.Run(c.name, func(b *testing.B) {
			table := openBenchmarkTable(b, c.types, c.generateRow)
			b.SetBytes(table.Size)
			b.ReportAllocs()
			for b.Loop() {
				parseAllCells(b, table, c.types)
			}
		})
	}
}

func parseAllCells(b *testing.B, table *source.Table, types []value.Type) {
	columns := make([]*source.ColumnParser, len(types))
	for i, typ := range types {
		columns[i], _ = table.NewColumnParser("", typ)
	}
	_, err := source.Scan(b.Context(), table, func() func(*source.Batch) (int, error) {
		values := make([]value.Value, len(columns))
		return func(batch *source.Batch) (rows int, err error) {
			for row := range batch.Rows() {
				rows++
				if row.Err != nil {
					return 0, row.Err
				}
				for i, cell := range row.Cells {
					if values[i], err = columns[i].Parse(cell); err != nil {
						return 0, err
					}
				}
			}
			return rows, nil
		}
	}, func(int) error { return nil })
	if err != nil {
		b.Fatal(err)
	}
}
