//go:build unix

package main

import (
	"errors"
	"os"
	"strings"
	"time"

	"dimly/sample"
)

// runRewriteSuite compares rebuilds and a retraction with the first load and ten 2% loads that made the table.
func (b *benchmarkRunner) runRewriteSuite() error {
	generator, db, work, file := sample.NewStoreGenerator(b.rowCount), b.joinPath("history.db"), b.joinPath("work.db"), b.joinPath("day.csv")
	var loadSeconds float64
	for day := 1; day <= 11; day++ {
		if err := writeCSV(file, generator.GetHeader(), b.generateRows(generator, nil)); err != nil {
			return err
		}
		measured, err := b.buildLoadCommand(db, file, time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)).measureRun()
		if err != nil {
			return err
		}
		loadSeconds += measured.elapsedSeconds
		generator.ChangeStores(b.rowCount / 50)
	}
	const field = "employees: {action: update, type: integer}"
	b.printRow("rewrite\ttime\tover the 11 loads (%.2f s)\tmemory", loadSeconds)
	for _, shape := range []struct {
		name, field string
		args        []string
	}{
		{"rebuild, update to insert", "employees: {action: insert, type: integer}", []string{"rebuild", "--yes"}},
		{"rebuild, integer to text", "employees: update", []string{"rebuild", "--yes"}},
		{"retract the fifth load", field, []string{"retract", "5", "--yes"}},
	} {
		writeErr := os.WriteFile(b.joinPath("job.yaml"), []byte(strings.Replace(storeJobYAML, field, shape.field, 1)), 0o600)
		measurements, err := b.measureInterleaved(b.buildDimlyCommand(shape.args[0], work, shape.args[1:]...).withDatabase(work, db))
		if err := errors.Join(writeErr, err); err != nil {
			return err
		}
		b.printRow("%s\t%.2f s\t%.2f\t%d MB", shape.name, measurements[0].elapsedSeconds, measurements[0].elapsedSeconds/loadSeconds, measurements[0].peakMB)
	}
	return nil
}
