//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"dimly/sample"
)

// The suites in this file compare dimly with its own baseline load, not with another engine.

// measureThreeLoads measures the first load, a reload of the same rows, and the next snapshot, whose result is next.db.
func (b *benchmarkRunner) measureThreeLoads(files snapshotPaths) ([]measurement, error) {
	first, same, next := b.joinPath("first.db"), b.joinPath("same.db"), b.joinPath("next.db")
	return b.measureInterleaved(b.buildLoadCommand(first, files.firstSnapshot, firstLoadDate).withDatabase(first, ""), b.buildLoadCommand(same, files.firstSnapshot, secondLoadDate).withDatabase(same, first), b.buildLoadCommand(next, files.nextSnapshot, secondLoadDate).withDatabase(next, first))
}

// runGrowthSuite compares rowCount rows with ten times as many.
func (b *benchmarkRunner) runGrowthSuite() error {
	var measurements [2][]measurement
	for i, rowCount := range []int{b.rowCount, 10 * b.rowCount} {
		files, err := b.prepareSnapshots(rowCount)
		if err == nil {
			measurements[i], err = b.measureThreeLoads(files)
		}
		if err != nil {
			return err
		}
	}
	b.printRow("growth\tsmaller\tlarger\tratio\tmemory")
	for i, name := range []string{"first", "same rows again", "next snapshot"} {
		small, large := measurements[0][i], measurements[1][i]
		b.printRow("%s, ten times the rows\t%.2f s\t%.2f s\t%.1f\t%d MB", name, small.elapsedSeconds, large.elapsedSeconds, large.elapsedSeconds/small.elapsedSeconds, large.peakMB)
	}
	return nil
}

// runDailySuite compares the 100th daily load with the second. The set of stores is constant, so only the history grows.
func (b *benchmarkRunner) runDailySuite() error {
	generator, db, work := sample.NewStoreGenerator(b.rowCount), b.joinPath("daily.db"), b.joinPath("work.db")
	var timed []command
	for day := 1; day <= 100; day++ {
		file, at := b.joinPath("daily.csv"), time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
		if day == 2 || day == 100 {
			before := b.joinPath(at + ".db")
			if err := restoreDatabase(before, db); err != nil {
				return err
			}
			file = b.joinPath(at + ".csv")
			timed = append(timed, b.buildLoadCommand(work, file, at).withDatabase(work, before))
		}
		if err := errors.Join(writeCSV(file, generator.GetHeader(), b.generateRows(generator, nil)), runCommands(b.buildLoadCommand(db, file, at))); err != nil {
			return err
		}
		generator.ChangeStores(b.rowCount / 50)
	}
	measurements, err := b.measureInterleaved(timed...)
	if err == nil {
		b.printRow("daily\tsecond\thundredth\tratio\tmemory")
		b.printRow("next snapshot\t%.2f s\t%.2f s\t%.2f\t%d MB", measurements[0].elapsedSeconds, measurements[1].elapsedSeconds, measurements[1].elapsedSeconds/measurements[0].elapsedSeconds, measurements[1].peakMB)
	}
	return err
}

// workload is a variation of the store workload.
type workload struct {
	name             string
	rowDivisor       int    // keeps the file size about constant
	jobSuffix        string // appended after the job's fields
	extraColumns     []string
	editRow          func(row []string) []string
	advanceGenerator func(*sample.StoreGenerator)
	hasCompositeKey  bool // state is part of the key
}

func listWorkloads() []workload {
	var wide []string
	for c := range 188 {
		wide = append(wide, "c"+strconv.Itoa(c))
	}
	appendCells := func(cells ...string) func([]string) []string {
		return func(row []string) []string { return append(row, cells...) }
	}
	cyrillic := strings.NewReplacer("a", "а", "e", "е", "o", "о", "r", "р", "t", "т", "l", "л", "i", "и", "n", "н", "s", "店")
	return []workload{
		{name: "plain"},
		{name: "200 columns", rowDivisor: 10, jobSuffix: "  " + strings.Join(wide, ": insert\n  ") + ": insert\n", extraColumns: wide, editRow: appendCells(wide...)},
		{name: "long text", rowDivisor: 20, jobSuffix: "  notes: insert\n", extraColumns: []string{"notes"}, editRow: appendCells(strings.Repeat("Open late, most days. ", 100))},
		{name: "non-Latin text", editRow: func(row []string) []string {
			row[1], row[3], row[7] = cyrillic.Replace(row[1]), cyrillic.Replace(row[3]), cyrillic.Replace(row[7])
			return row
		}},
		{name: "composite key", hasCompositeKey: true},
		{name: "daily intervals", jobSuffix: "intervals: daily\n"},
		{name: "missing keys close", jobSuffix: "missing_keys: close\n"},
		{name: "delete_when", jobSuffix: "delete_when: employees == 2\n"},
		{name: "replace and formula", jobSuffix: "steps:\n  - replace: {column: address, find: Ave., with: Avenue}\n  - formula: {name: upper(name)}\n"},
		{name: "dated rows", jobSuffix: "effective_date: changed\n", extraColumns: []string{"changed"}},
		{name: "every row changed", advanceGenerator: func(c *sample.StoreGenerator) { c.ChangeStores(c.Len()) }},
	}
}

func (s workload) writeFiles(b *benchmarkRunner) (snapshotPaths, error) {
	files, job := snapshotPaths{firstSnapshot: b.joinPath("day1.csv"), nextSnapshot: b.joinPath("day2.csv")}, storeJobYAML+s.jobSuffix
	if s.hasCompositeKey {
		job = strings.NewReplacer("[store_id]", "[state, store_id]", "  state: insert\n", "").Replace(job)
	}
	generator, before := sample.NewStoreGenerator(b.rowCount/max(s.rowDivisor, 1)), sample.NewStoreGenerator(2*b.rowCount)
	rows := func(yield func([]string) bool) {
		for row := range b.generateRows(generator, nil) {
			if s.editRow != nil {
				row = s.editRow(row)
			} else if len(s.extraColumns) > 0 {
				row = append(row, getLastChangeDate(row, before))
			}
			if !yield(row) {
				return
			}
		}
	}
	header := append(generator.GetHeader(), s.extraColumns...)
	err := errors.Join(os.WriteFile(b.joinPath("job.yaml"), []byte(job), 0o600), writeCSV(files.firstSnapshot, header, rows))
	if s.advanceGenerator == nil {
		s.advanceGenerator = advanceDay
	}
	s.advanceGenerator(generator)
	return files, errors.Join(err, writeCSV(files.nextSnapshot, header, rows))
}

// getLastChangeDate returns the date on which row last changed, given the generator's initial state.
func getLastChangeDate(row []string, before *sample.StoreGenerator) string {
	if store, _ := strconv.Atoi(row[0][1:]); slices.Equal(row, before.GenerateRow(store-1)) {
		return firstLoadDate
	}
	return secondLoadDate
}

func (b *benchmarkRunner) runWorkloadSuite() error {
	b.printRow("shape\tfirst\tto plain\tsame rows\tto plain\tnext\tto plain\tmemory")
	var baseline []measurement
	for _, s := range listWorkloads() {
		files, err := s.writeFiles(b)
		if err != nil {
			return err
		}
		measurements, err := b.measureThreeLoads(files)
		if err != nil {
			return err
		}
		if baseline == nil {
			baseline = measurements
		}
		line, peak := s.name, int64(0)
		for i, c := range measurements {
			line, peak = line+fmt.Sprintf("\t%.2f s\t%.1f", c.elapsedSeconds, c.elapsedSeconds/baseline[i].elapsedSeconds), max(peak, c.peakMB)
		}
		b.printRow("%s\t%d MB", line, peak)
	}
	return nil
}

// runCommandSuite compares the other commands with the load of the next snapshot.
func (b *benchmarkRunner) runCommandSuite() error {
	files, err := b.prepareSnapshots(b.rowCount)
	if err != nil {
		return err
	}
	first, next, work := b.joinPath("first.db"), b.joinPath("next.db"), b.joinPath("work.db")
	if err := runCommands(b.buildLoadCommand(first, files.firstSnapshot, firstLoadDate).withDatabase(first, ""), b.buildLoadCommand(next, files.nextSnapshot, thirdLoadDate).withDatabase(next, first)); err != nil {
		return err
	}
	var names []string
	var commands []command
	add := func(name string, c command) { names, commands = append(names, name), append(commands, c) }
	add("load, next snapshot", b.buildLoadCommand(work, files.nextSnapshot, thirdLoadDate).withDatabase(work, first))
	add("load --dry-run", b.buildDimlyCommand("load", first, files.nextSnapshot, "--at", thirdLoadDate, "--dry-run"))
	add("load, a late snapshot", b.buildLoadCommand(work, files.firstSnapshot, secondLoadDate).withDatabase(work, next))
	add("load, before the first", b.buildLoadCommand(work, files.firstSnapshot, "2023-12-31").withDatabase(work, next))
	add("undo, next snapshot", b.buildDimlyCommand("undo", work, "--yes").withDatabase(work, next))
	add("undo, first load", b.buildDimlyCommand("undo", work, "--yes").withDatabase(work, first))
	add("show --at", b.buildDimlyCommand("show", next, "--at", secondLoadDate))
	add("history", b.buildDimlyCommand("history", next, "S00000001"))
	add("diff", b.buildDimlyCommand("diff", next, firstLoadDate, thirdLoadDate))
	add("loads", b.buildDimlyCommand("loads", next))
	add("check", b.buildDimlyCommand("check", next))
	add("init", command{args: []string{b.joinPath("dimly"), "init", files.firstSnapshot}})
	add("--version", command{args: []string{b.joinPath("dimly"), "--version"}})
	measurements, err := b.measureInterleaved(commands...)
	b.printRow("command\ttime\tto the load\tmemory")
	for i, c := range measurements {
		b.printRow("%s\t%.3f s\t%.2f\t%d MB", names[i], c.elapsedSeconds, c.elapsedSeconds/measurements[0].elapsedSeconds, c.peakMB)
	}
	return err
}
