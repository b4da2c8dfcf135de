//go:build unix

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"strings"

	"dimly/sample"
)

//go:embed workbook.py
var workbookScript string

// sourceLoad is the first load of the stores from one kind of source.
type sourceLoad struct{ name, location string }

// writeStores writes the CSV file that the other sources are converted from.
func (b *benchmarkRunner) writeStores(rowCount int) (path string, err error) {
	generator, path := sample.NewStoreGenerator(rowCount), b.joinPath("stores.csv")
	return path, writeCSV(path, generator.GetHeader(), b.generateRows(generator, nil))
}

// listStoreColumns returns format, with each column's name and SQL type, separated by commas.
func listStoreColumns(format string) string {
	columns := sample.NewStoreGenerator(0).GetHeader()
	for i, name := range columns {
		columnType := "TEXT"
		if strings.Contains(storeJobYAML, "  "+name+": {") { // only the integer fields have settings
			columnType = "BIGINT"
		}
		columns[i] = fmt.Sprintf(format, name, columnType)
	}
	return strings.Join(columns, ", ")
}

// runSourceSuite compares a first load from CSV with the same from Parquet, JSON Lines and PostgreSQL.
func (b *benchmarkRunner) runSourceSuite() (err error) {
	csvPath, err := b.writeStores(b.rowCount)
	if err != nil {
		return err
	}
	loads := []sourceLoad{{"CSV", csvPath}, {"Parquet", b.joinPath("stores.parquet")}, {"JSON Lines", b.joinPath("stores.jsonl")}}
	err = runCommands(command{args: []string{"duckdb", "-bail"}, stdin: fmt.Sprintf(
		"CREATE TABLE stores AS FROM read_csv('%s', header = true, columns = {%s}); COPY stores TO '%s'; COPY stores TO '%s' (FORMAT json);",
		csvPath, listStoreColumns("'%s': '%s'"), loads[1].location, loads[2].location)})
	if err != nil {
		return err
	}
	if address := os.Getenv("DIMLY_TEST_POSTGRES"); address != "" {
		table := fmt.Sprint("bench_stores_", os.Getpid())
		runSQL := func(sql string) error {
			return runCommands(command{args: []string{"psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", address}, stdin: sql})
		}
		defer func() { err = errors.Join(err, runSQL("DROP TABLE IF EXISTS "+table)) }()
		// A file source ignores table.
		jobYAML := strings.Replace(storeJobYAML, "day1.csv", "{database: '"+address+"', table: "+table+"}", 1)
		err = errors.Join(os.WriteFile(b.joinPath("job.yaml"), []byte(jobYAML), 0o600), runSQL(fmt.Sprintf(
			"CREATE TABLE %[1]s (%[2]s);\n\\copy %[1]s FROM '%[3]s' CSV HEADER\nVACUUM FREEZE %[1]s; CHECKPOINT;", table, listStoreColumns("%s %s"), csvPath)))
		if err != nil {
			return err
		}
		loads = append(loads, sourceLoad{"PostgreSQL", address})
	}
	measurements, err := b.measureSourceLoads(loads)
	if err != nil {
		return err
	}
	b.printRow("source of %d rows\tfirst load\tto CSV\tmemory\ttables", b.rowCount)
	for i, m := range measurements {
		b.printRow("%s\t%.3f s\t%.2f\t%d MB\tsame", loads[i].name, m.elapsedSeconds, m.elapsedSeconds/measurements[0].elapsedSeconds, m.peakMB)
	}
	return nil
}

// runWorkbookSuite compares a workbook's whole first load with openpyxl only reading it.
func (b *benchmarkRunner) runWorkbookSuite() error {
	rowCount, workbookPath := b.rowCount/10, b.joinPath("stores.xlsx")
	csvPath, err := b.writeStores(rowCount)
	if err != nil {
		return err
	}
	buildScriptCommand := func(args ...string) command {
		return command{args: append([]string{b.pythonPath, "-"}, args...), stdin: workbookScript}
	}
	if err := runCommands(buildScriptCommand("write", workbookPath, csvPath)); err != nil {
		return err
	}
	measurements, err := b.measureSourceLoads([]sourceLoad{{"CSV", csvPath}, {"workbook", workbookPath}},
		buildScriptCommand("read", workbookPath, fmt.Sprint(rowCount)))
	if err != nil {
		return err
	}
	csvLoad, load, peer := measurements[0], measurements[1], measurements[2]
	b.printRow("workbook\tdimly\tmemory\tto CSV\topenpyxl\tmemory\tratio\ttables")
	b.printRow("%d rows\t%.3f s\t%d MB\t%.2f\t%.3f s\t%d MB\t%.2fx\tsame",
		rowCount, load.elapsedSeconds, load.peakMB, load.elapsedSeconds/csvLoad.elapsedSeconds, peer.elapsedSeconds, peer.peakMB, peer.elapsedSeconds/load.elapsedSeconds)
	return nil
}

// measureSourceLoads measures loads and then peers, interleaved, and verifies that every load gives the same table.
func (b *benchmarkRunner) measureSourceLoads(loads []sourceLoad, peers ...command) ([]measurement, error) {
	var commands, dumps []command
	for _, load := range loads {
		db := b.joinPath(load.name + ".db")
		// The technical keys are left out, since they follow the rows' order, which PostgreSQL does not keep.
		query := "SELECT " + listStoreColumns("quote(%[1]s)") + ", version, valid_from, valid_to FROM dim_store ORDER BY store_id"
		dump := command{args: []string{"sqlite3", db, query}, stdoutPath: db + ".dump"}
		commands, dumps = append(commands, b.buildLoadCommand(db, load.location, firstLoadDate).withDatabase(db, "")), append(dumps, dump)
	}
	measurements, err := b.measureInterleaved(append(commands, peers...)...)
	if err != nil {
		return nil, err
	}
	return measurements, errors.Join(runCommands(dumps...), verifyEqualOutput(dumps...))
}
