//go:build unix

package main

import (
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"text/template"

	"dimly/sample"
)

//go:embed peer.sql
var peerSQL string

func getShellName(engine string) string {
	if engine == "duckdb" {
		return engine
	}
	return "sqlite3"
}

// buildEngineLoadCommand returns the load command of engine, which is "dimly", "sqlite" or "duckdb".
func (b *benchmarkRunner) buildEngineLoadCommand(engine, db, file, at string) (command, error) {
	switch {
	case engine == "dimly":
		return b.buildLoadCommand(db, file, at), nil
	case b.peerScriptPath != "":
		return command{args: []string{"bash", b.peerScriptPath, engine, db, file, at}}, nil
	}
	differ := func(columns ...string) string {
		for i, c := range columns {
			columns[i] = "t." + c + " IS DISTINCT FROM d." + c
		}
		return "(" + strings.Join(columns, " OR ") + ")"
	}
	var sql strings.Builder
	err := template.Must(template.New("peer").Funcs(template.FuncMap{"differ": differ}).Parse(peerSQL)).Execute(&sql, struct {
		IsDuckDB, IsFirstLoad bool
		FilePath, LoadDate    string
	}{engine == "duckdb", at == firstLoadDate, file, at})
	return command{args: []string{getShellName(engine), "-bail", db}, stdin: sql.String()}, err
}

// buildDumpCommand prints the table in a format common to all engines. It omits technical keys, which may differ.
func (b *benchmarkRunner) buildDumpCommand(engine, db string) command {
	return command{stdoutPath: b.joinPath(engine + ".dump"), args: []string{getShellName(engine), "-list", "-noheader", "-nullvalue", "NULL", db,
		`SELECT store_id, version, substr(CAST(valid_from AS TEXT), 1, 10), substr(CAST(valid_to AS TEXT), 1, 10), name, business_type, bank,
		year_opened, annual_sales, employees, address, city, state, postal_code, phone FROM dim_store WHERE store_sk > 0 ORDER BY 1, 2`}}
}

// runLoadSuite measures four loads on three engines, and compares their tables after each load.
func (b *benchmarkRunner) runLoadSuite() error {
	files, err := b.prepareSnapshots(b.rowCount)
	if err != nil {
		return err
	}
	b.printRow("load\tdimly\tmemory\tsqlite3\tratio\tDuckDB\tratio\ttables")
	for _, step := range []struct{ name, file, loadDate, sourceDatabase, targetDatabase string }{
		{"first", files.firstSnapshot, firstLoadDate, "", "first"},
		{"same rows again", files.firstSnapshot, secondLoadDate, "first", "work"},
		{"next snapshot, 2% changed", files.nextSnapshot, secondLoadDate, "first", "next"},
		{"1,000 changed rows", files.deltaFile, thirdLoadDate, "next", "work"},
	} {
		var loads, dumps []command
		for _, engine := range []string{"dimly", "sqlite", "duckdb"} {
			db, from := b.joinPath(step.targetDatabase+"_"+engine+".db"), ""
			if step.sourceDatabase != "" {
				from = b.joinPath(step.sourceDatabase + "_" + engine + ".db")
			}
			load, err := b.buildEngineLoadCommand(engine, db, step.file, step.loadDate)
			if err != nil {
				return err
			}
			loads, dumps = append(loads, load.withDatabase(db, from)), append(dumps, b.buildDumpCommand(engine, db))
		}
		measurements, err := b.measureInterleaved(loads...)
		if err == nil {
			err = errors.Join(runCommands(dumps...), verifyEqualOutput(dumps...))
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		dimlySeconds, sqliteSeconds, duckDBSeconds := measurements[0].elapsedSeconds, measurements[1].elapsedSeconds, measurements[2].elapsedSeconds
		b.printRow("%s\t%.3f s\t%d MB\t%.3f s\t%.2fx\t%.3f s\t%.2fx\tsame", step.name, dimlySeconds, measurements[0].peakMB, sqliteSeconds, sqliteSeconds/dimlySeconds, duckDBSeconds, duckDBSeconds/dimlySeconds)
	}
	return nil
}

// runLookupSuite compares dimly lookup with DuckDB's ASOF JOIN on a copy of the same table, with five facts per store.
func (b *benchmarkRunner) runLookupSuite() error {
	files, err := b.prepareSnapshots(b.rowCount)
	if err != nil {
		return err
	}
	db, duck, facts := b.joinPath("lookup.db"), b.joinPath("lookup.duckdb"), b.joinPath("facts.csv")
	export := b.buildDimlyCommand("show", db, "--all", "--exact")
	export.stdoutPath = b.joinPath("table.csv")
	err = runCommands(b.buildLoadCommand(db, files.firstSnapshot, firstLoadDate).withDatabase(db, ""), b.buildLoadCommand(db, files.nextSnapshot, secondLoadDate), export,
		command{args: []string{"duckdb", duck, "CREATE TABLE dim_store AS FROM read_csv('" + export.stdoutPath + "')"}}.withDatabase(duck, ""))
	if err = errors.Join(err, b.writeFacts(facts)); err != nil {
		return err
	}
	dimlyRun := b.buildDimlyCommand("lookup", db, facts, "--date", "ordered")
	dimlyRun.stdoutPath = b.joinPath("ours.csv")
	duckDBRun := command{stdoutPath: b.joinPath("theirs.csv"), args: []string{"duckdb", "-readonly", duck, `COPY (
		SELECT f.*, coalesce(d.store_sk, 0) AS store_sk FROM read_csv('` + facts + `') f
		ASOF LEFT JOIN dim_store d ON f.store_id = d.store_id AND f.ordered >= d.valid_from ORDER BY order_id) TO '/dev/stdout'`}}
	measurements, err := b.measureInterleaved(dimlyRun, duckDBRun)
	if err == nil {
		err = verifyEqualOutput(dimlyRun, duckDBRun)
	}
	if err != nil {
		return err
	}
	b.printRow("lookup\tdimly\tmemory\tDuckDB\tratio\tfiles")
	b.printRow("%d facts\t%.2f s\t%d MB\t%.2f s\t%.2fx\tsame", 5*b.rowCount, measurements[0].elapsedSeconds, measurements[0].peakMB, measurements[1].elapsedSeconds, measurements[1].elapsedSeconds/measurements[0].elapsedSeconds)
	return nil
}

func (b *benchmarkRunner) writeFacts(path string) error {
	random, generator := rand.New(rand.NewPCG(4, 5)), sample.NewStoreGenerator(0)
	return writeCSV(path, []string{"order_id", "store_id", "ordered", "cents"}, func(yield func([]string) bool) {
		for order := range 5 * b.rowCount {
			store, day := random.IntN(b.rowCount+b.rowCount/100), []string{"2023-12-31", firstLoadDate, secondLoadDate, thirdLoadDate}[random.IntN(4)]
			if !yield([]string{strconv.Itoa(order + 1), generator.FormatID(store), day, strconv.Itoa(random.IntN(500_000))}) {
				return
			}
		}
	})
}
