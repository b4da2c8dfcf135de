package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"dimly/etl"
	"dimly/etl/value"
	"dimly/sample"
)

// runOnTerminal runs a command on a simulated 80-column terminal, with input as stdin.
func runOnTerminal(t *testing.T, input string, args ...string) (screen string, status int) {
	t.Helper()
	var out strings.Builder
	c := &console{stdin: strings.NewReader(input), stdout: &out, stderr: &out, isStdinTerminal: true, isStdoutTerminal: true, isStderrTerminal: true, width: 80}
	status = runCommandLine(t.Context(), c, args)
	return out.String(), status
}

func loadSample(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := sample.ExtractFiles("."); err != nil {
		t.Fatal(err)
	}
	if screen, status := runOnTerminal(t, "", append([]string{"load", sample.StoresJobFile, "--at-from-name"}, sample.ListStoreExtracts()...)...); status != 0 {
		t.Fatal(screen)
	}
}

func TestConfirmationDefaultsToNo(t *testing.T) {
	loadSample(t)
	for _, command := range []string{"undo", "reset"} {
		before, _ := runOnTerminal(t, "", "show", sample.StoresJobFile, "--all")
		for _, answer := range []string{"\n", "n\n", "yesterday\n", "", "y"} {
			screen, status := runOnTerminal(t, answer, command, sample.StoresJobFile)
			if after, _ := runOnTerminal(t, "", "show", sample.StoresJobFile, "--all"); status != 1 || !strings.Contains(screen, "[y/N]") || after != before {
				t.Errorf("%s answered %q: status %d\n%s", command, answer, status, screen)
			}
		}
		screen, status := runOnTerminal(t, " Y\n", command, sample.StoresJobFile)
		if after, _ := runOnTerminal(t, "", "show", sample.StoresJobFile, "--all"); status != 0 || after == before {
			t.Errorf("%s answered yes: status %d\n%s", command, status, screen)
		}
	}
}

func TestWideTableFitsTerminalWithoutTruncation(t *testing.T) {
	loadSample(t)
	screen, _ := runOnTerminal(t, "", "show", sample.StoresJobFile, "--search", "Alder Cycles")
	for line := range strings.Lines(screen) {
		if ansi.StringWidth(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	piped, _ := runOnTerminal(t, "", "show", sample.StoresJobFile, "--search", "Alder Cycles", "--format", "csv")
	for _, cell := range strings.FieldsFunc(piped, func(r rune) bool { return r == ',' || r == '\n' }) {
		if !strings.Contains(screen, cell) {
			t.Errorf("%q is not in:\n%s", cell, screen)
		}
	}
}

func TestTerminalOutputIsSanitized(t *testing.T) {
	const controlSequence = "\x1b[2J\a\u009b\u202e"
	t.Chdir(t.TempDir())
	file := "a" + controlSequence + "2024-01-01.csv"
	for name, text := range map[string]string{
		"job.yaml": `{table: dim, source: 1.csv, keys: [id], fields: {city: insert, n: {action: insert, type: integer}}, bad_rows: skip}`,
		file:       "id,city,n,x" + controlSequence + "\nk" + controlSequence + ",Lima" + controlSequence + ",1,\n2,Bern,x" + controlSequence + ",\n",
		"2.csv":    "id,city,n\nk" + controlSequence + ",Oslo" + controlSequence + ",1\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
			t.Skip(err)
		}
	}
	assertSanitized := func(expected int, args ...string) {
		screen, status := runOnTerminal(t, "y\n", args...)
		screen = strings.ReplaceAll(screen, ansi.EraseLineRight, "") // a slow run draws its progress
		if status != expected || strings.ContainsAny(screen, "\x1b\a\u009b\u202e") {
			t.Errorf("%q: status %d, screen %q", args, status, screen)
		}
	}
	assertSanitized(0, "init", file)
	assertSanitized(0, "load", "job.yaml", file, "--at-from-name", "--json", "--dry-run")
	assertSanitized(0, "load", "job.yaml", file, "--at-from-name")
	assertSanitized(0, "load", "job.yaml", "2.csv", "--dry-run")
	assertSanitized(2, "load", "job.yaml", "none"+controlSequence)
	assertSanitized(2, "load", "--"+controlSequence)
	assertSanitized(2, "history", "job.yaml", "none"+controlSequence)
	for _, format := range []string{"table", "csv", "json"} {
		assertSanitized(0, "show", "job.yaml", "--format", format)
		assertSanitized(0, "history", "job.yaml", "k"+controlSequence, "--format", format)
		assertSanitized(0, "diff", "job.yaml", "2023-01-01", "2025-01-01", "--format", format)
		assertSanitized(0, "lookup", "job.yaml", file, "--format", format)
		assertSanitized(0, "loads", "job.yaml", "--format", format)
	}
	assertSanitized(0, "undo", "job.yaml")
}

func TestTableStreamsAndRealigns(t *testing.T) {
	var out strings.Builder
	table := (&outputTarget{console: &console{}}).newTable(&out, []string{"n", "city", "x"}, nil)
	add := func(row ...value.Value) {
		if err := table.writeRow(row); err != nil {
			t.Fatal(err)
		}
	}
	add(value.Int(10), value.Str("東京都"), value.Value{})
	for range blockRowCount - 1 {
		add(value.Int(2), value.Value{}, value.Str("a"))
	}
	if expected := " n  city    x\n──  ──────  ─\n10  東京都  ∅\n 2  ∅       a\n"; !strings.HasPrefix(out.String(), expected) {
		t.Fatalf("before the end, actual %.80q, expected %q", &out, expected)
	}
	add(value.Int(1000), value.Str("Lima"), value.Str("b"))
	if err := table.finishOutput(); err != nil {
		t.Fatal(err)
	}
	if expected := "\n\n   n  city    x\n────  ──────  ─\n1000  Lima    b\n"; !strings.HasSuffix(out.String(), expected) {
		t.Errorf("actual …%q, expected %q", out.String()[out.Len()-80:], expected)
	}
}

func TestProgressIsDrawnOnlyOnATerminal(t *testing.T) {
	for terminal, expected := range map[bool]string{
		true:  "\r████████████░░░░░░░░░░░░  50%  reading, 1,200 rows\x1b[K\r\x1b[K",
		false: "",
	} {
		var out strings.Builder
		m := (&console{stderr: &out, isStderrTerminal: terminal, width: 80}).newProgressBar()
		m.nextDrawTime = time.Time{}
		m.drawProgress(etl.Progress{Stage: "reading", DoneCount: 5, TotalCount: 10, RowCount: 1200})
		m.clearLine()
		if out.String() != expected {
			t.Errorf("actual %q, expected %q", &out, expected)
		}
	}
}
