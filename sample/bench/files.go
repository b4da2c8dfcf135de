//go:build unix

package main

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"errors"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"dimly/sample"
)

// storeJobYAML ends with its fields, so that a workload can append more.
const storeJobYAML = `table: dim_store
source: day1.csv
technical_key: store_sk
keys: [store_id]
fields:
  name: insert
  business_type: insert
  bank: insert
  year_opened: {action: punch-through, type: integer}
  annual_sales: {action: update, type: integer}
  employees: {action: update, type: integer}
  address: insert
  city: insert
  state: insert
  postal_code: insert
  phone: punch-through
`

const firstLoadDate, secondLoadDate, thirdLoadDate = "2024-01-01", "2024-01-02", "2024-01-03"

func writeCSV(path string, header []string, rows iter.Seq[[]string]) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := csv.NewWriter(bufio.NewWriterSize(f, 1<<20))
	_ = w.Write(header) // Error reports any failure
	for row := range rows {
		_ = w.Write(row)
	}
	w.Flush()
	return errors.Join(w.Error(), f.Close())
}

// generateRows yields the rows of stores, or of all stores if that is nil.
func (b *benchmarkRunner) generateRows(generator *sample.StoreGenerator, stores []int) iter.Seq[[]string] {
	if stores == nil {
		stores = rand.New(rand.NewPCG(uint64(generator.Len()), 3)).Perm(generator.Len())
		if !b.shufflesRows {
			slices.Sort(stores)
		}
	}
	return func(yield func([]string) bool) {
		for _, store := range stores {
			if !yield(generator.GenerateRow(store)) {
				return
			}
		}
	}
}

// advanceDay changes 2% of the stores, and adds 0.5% new ones.
func advanceDay(generator *sample.StoreGenerator) {
	generator.ChangeStores(generator.Len() / 50)
	generator.AddStores(generator.Len() / 200)
}

type snapshotPaths struct{ firstSnapshot, nextSnapshot, deltaFile string }

func (b *benchmarkRunner) prepareSnapshots(rowCount int) (snapshotPaths, error) {
	dir := cmp.Or(b.dataDirectory, b.workDirectory)
	s := snapshotPaths{filepath.Join(dir, "day1.csv"), filepath.Join(dir, "day2.csv"), filepath.Join(dir, "delta.csv")}
	if b.dataDirectory != "" {
		return s, nil
	}
	generator := sample.NewStoreGenerator(rowCount)
	err := writeCSV(s.firstSnapshot, generator.GetHeader(), b.generateRows(generator, nil))
	advanceDay(generator)
	err = errors.Join(err, writeCSV(s.nextSnapshot, generator.GetHeader(), b.generateRows(generator, nil)))
	return s, errors.Join(err, writeCSV(s.deltaFile, generator.GetHeader(), b.generateRows(generator, generator.ChangeStores(1000))))
}
