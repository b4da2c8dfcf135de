//go:build unix

// Command bench compares dimly with hand-written SQL in the sqlite3 and duckdb shells, verifies that all three produce the
// same table, and prints the time ratios. docs/speed.md describes the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"text/tabwriter"
)

// benchmarkRunner holds the settings and the working directory of one run.
type benchmarkRunner struct {
	rowCount, runCount int
	shufflesRows       bool
	dataDirectory      string // contains day1.csv, day2.csv and delta.csv; "" generates them
	peerScriptPath     string // replaces peer.sql, if set
	pythonPath         string // an interpreter that has openpyxl and XlsxWriter
	workDirectory      string
	tableWriter        *tabwriter.Writer
}

func main() {
	b := &benchmarkRunner{tableWriter: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	flag.IntVar(&b.rowCount, "rows", 1_000_000, "stores in the dimension; the workbook has a tenth of them")
	flag.IntVar(&b.runCount, "runs", 5, "runs of each command; the median counts")
	flag.BoolVar(&b.shufflesRows, "shuffle", false, "write the rows in random order")
	flag.StringVar(&b.dataDirectory, "data", "", "take day1.csv, day2.csv and delta.csv from this `directory`")
	flag.StringVar(&b.peerScriptPath, "peer", "", "run the peers as `script` sqlite|duckdb DB CSV DATE")
	flag.StringVar(&b.pythonPath, "python", "python3", "the `interpreter` that has openpyxl and XlsxWriter")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: go run ./sample/bench [flags] [loads] [lookup] [facts] [rewrite] [growth] [daily] [shapes] [commands] [sources] [workbook]")
		flag.PrintDefaults()
	}
	flag.Parse()
	suites := flag.Args()
	if len(suites) == 0 {
		suites = []string{"loads", "lookup"}
	}
	if err := b.runSuites(suites); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *benchmarkRunner) runSuites(suites []string) (err error) {
	if b.workDirectory, err = os.MkdirTemp("", "dimly-bench-*"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.workDirectory)) }()
	if _, err := (command{args: []string{"go", "build", "-o", b.joinPath("dimly"), "dimly/cmd/dimly"}}).measureRun(); err != nil {
		return err
	}
	suiteFuncs := map[string]func() error{
		"loads": b.runLoadSuite, "lookup": b.runLookupSuite, "facts": b.runFactSuite, "growth": b.runGrowthSuite, "daily": b.runDailySuite,
		"shapes": b.runWorkloadSuite, "commands": b.runCommandSuite, "sources": b.runSourceSuite, "workbook": b.runWorkbookSuite,
		"rewrite": b.runRewriteSuite,
	}
	for _, name := range suites {
		suite, ok := suiteFuncs[name]
		if !ok {
			return fmt.Errorf("no suite is named %q", name)
		}
		if err := os.WriteFile(b.joinPath("job.yaml"), []byte(storeJobYAML), 0o600); err != nil {
			return err
		}
		if err := errors.Join(suite(), b.tableWriter.Flush()); err != nil {
			return err
		}
		fmt.Println()
	}
	return nil
}

func (b *benchmarkRunner) joinPath(name string) string { return filepath.Join(b.workDirectory, name) }

func (b *benchmarkRunner) printRow(format string, args ...any) {
	_, _ = fmt.Fprintf(b.tableWriter, format+"\n", args...)
}

func (b *benchmarkRunner) buildDimlyCommand(verb, db string, args ...string) command {
	return command{args: append([]string{b.joinPath("dimly"), verb, b.joinPath("job.yaml"), "--db", db}, args...)}
}

func (b *benchmarkRunner) buildLoadCommand(db, file, at string) command {
	return b.buildDimlyCommand("load", db, file, "--at", at)
}
