package main

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	_ "modernc.org/sqlite"

	"dimly/sample"
)

// TestMain puts this binary on the PATH as dimly, so that tests run the real main in its own process.
func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"dimly": main}) }

// TestScripts runs testdata/script. UPDATE_SCRIPTS=1 rewrites the files that cmp expects.
func TestScripts(t *testing.T) { runScripts(t, "testdata/script", nil) }

// TestBothStores runs testdata/stores on each store, with the database in $DB.
func TestBothStores(t *testing.T) {
	for store, database := range map[string]string{"SQLite": "warehouse.db", "Spark": os.Getenv("DIMLY_TEST_SPARK")} {
		t.Run(store, func(t *testing.T) {
			if database == "" {
				t.Skip("skipped, since it needs Spark: run scripts/spark go test ./cmd/dimly")
			}
			runScripts(t, "testdata/stores", func(env *testscript.Env) error {
				env.Setenv("DB", database)
				return nil
			})
		})
	}
}

func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		Setup:         setup,
		UpdateScripts: os.Getenv("UPDATE_SCRIPTS") != "",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status":  runStatusCommand,
			"sql":     runSQLCommand,
			"sqlfile": runSQLFileCommand,
			"escape":  runEscapeCommand,
			"sample":  func(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(sample.ExtractFiles(ts.MkAbs("."))) },
		},
	})
}

// status N PROGRAM ARGS... runs a program that must exit with status N.
func runStatusCommand(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("expected exit status %s, actual %v", args[0], err)
	}
}

// sql DATABASE STATEMENT [ROW...] runs a statement. Its rows, as a|b, must be those given; with none
// given, they become stdout.
func runSQLCommand(ts *testscript.TestScript, _ bool, args []string) {
	actual, err := queryDatabase(ts.MkAbs(args[0]), args[1])
	ts.Check(err)
	if len(args) == 2 {
		fmt.Fprintln(ts.Stdout(), actual)
	} else if expected := strings.Join(args[2:], "\n"); actual != expected {
		ts.Fatalf("actual:\n%s\nexpected:\n%s", actual, expected)
	}
}

// sqlfile DATABASE FILE runs a file of SQL or, given stderr, the statements that a message suggests.
func runSQLFileCommand(ts *testscript.TestScript, _ bool, args []string) {
	statements := ts.ReadFile(args[1])
	if args[1] == "stderr" {
		statements = strings.Join(regexp.MustCompile(`(?m)^  [A-Z]+ .*;$`).FindAllString(statements, -1), "\n")
	}
	_, err := queryDatabase(ts.MkAbs(args[0]), statements)
	ts.Check(err)
}

// escape FILE TEXT writes a file from a Go string's escapes, for bytes that a script cannot hold.
func runEscapeCommand(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o666))
}

// queryDatabase reads a database as any other SQLite client would.
func queryDatabase(path, statement string) (string, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	if err != nil {
		return "", err
	}
	defer db.Close()
	rows, err := db.Query(statement)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return "", err
	}
	var lines []string
	for rows.Next() {
		cells := make([]any, len(names))
		for i := range cells {
			cells[i] = &sql.NullString{}
		}
		if err := rows.Scan(cells...); err != nil {
			return "", err
		}
		texts := make([]string, len(cells))
		for i, cell := range cells {
			texts[i] = "NULL"
			if cell.(*sql.NullString).Valid {
				texts[i] = cell.(*sql.NullString).String
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	return strings.Join(lines, "\n"), rows.Err()
}
