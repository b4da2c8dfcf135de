package sqlquery

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
)

// testDatabase is a new, empty database, which is dropped after the test.
type testDatabase struct {
	t              *testing.T
	kind           string // "sqlite", "postgres" or "mysql"
	name, location string
	tryExec        func(statement string) error // on a connection that may write
}

// runOnDatabases runs test on each of the space-separated kinds. It skips a server that scripts/databases has not started.
func runOnDatabases(t *testing.T, kinds string, test func(t *testing.T, db *testDatabase)) {
	for kind := range strings.FieldsSeq(kinds) {
		t.Run(kind, func(t *testing.T) { test(t, createDatabase(t, kind)) })
	}
}

const serverKinds, allKinds = "postgres mysql", "sqlite postgres mysql"

func createDatabase(t *testing.T, kind string) *testDatabase {
	t.Helper()
	db := &testDatabase{t: t, kind: kind, name: fmt.Sprintf("test_%x", rand.Uint32())}
	if kind == "sqlite" {
		db.location = filepath.Join(t.TempDir(), "a ?#%.db")
		db.tryExec = connectWriter(t, db.location)
		db.exec("PRAGMA user_version = 1")
		return db
	}
	server := os.Getenv("DIMLY_TEST_" + strings.ToUpper(kind))
	if server == "" {
		t.Skip("there is no server; run the tests with scripts/databases")
	}
	execOnServer := connectWriter(t, server)
	requireNoError(t, execOnServer("CREATE DATABASE "+db.name))
	t.Cleanup(func() {
		requireNoError(t, execOnServer("DROP DATABASE "+db.name+map[string]string{"postgres": " WITH (FORCE)"}[kind]))
	})
	db.location = editAddress(t, server, func(address *url.URL) { address.Path = "/" + db.name })
	db.tryExec = connectWriter(t, db.location)
	return db
}

func connectWriter(t *testing.T, location string) (exec func(statement string) error) {
	t.Helper()
	ctx := context.Background() // t.Context ends before the cleanups
	if strings.HasPrefix(location, "postgres") {
		conn, err := pgconn.Connect(ctx, location)
		requireNoError(t, err)
		t.Cleanup(func() { conn.Close(ctx) })
		return func(statement string) error { return conn.Exec(ctx, statement).Close() }
	}
	var pool *sql.DB
	if job.IsAddress(location) {
		config, err := buildMySQLConfig(location)
		requireNoError(t, err)
		connector, err := mysql.NewConnector(config)
		requireNoError(t, err)
		pool = sql.OpenDB(connector)
	} else {
		var err error
		pool, err = sql.Open("sqlite", "file:"+(&url.URL{Path: location}).EscapedPath())
		requireNoError(t, err)
	}
	pool.SetMaxOpenConns(1)
	t.Cleanup(func() { pool.Close() })
	return func(statement string) error {
		_, err := pool.ExecContext(ctx, statement)
		return err
	}
}

func editAddress(t *testing.T, address string, edit func(*url.URL)) string {
	t.Helper()
	parsed, err := url.Parse(address)
	requireNoError(t, err)
	edit(parsed)
	return parsed.String()
}

func (db *testDatabase) exec(statements ...string) {
	db.t.Helper()
	for _, statement := range statements {
		if err := db.tryExec(statement); err != nil {
			db.t.Fatalf("%s: %v", statement, err)
		}
	}
}

func (db *testDatabase) readQuery(query string) (string, error) {
	rows, _, err := readRows(db.t.Context(), db.location, source.Options{Settings: job.Source{Query: query}})
	return rows, err
}

func (db *testDatabase) readTable(name string) (string, source.Metadata, error) {
	return readRows(db.t.Context(), db.location, source.Options{Settings: job.Source{Table: name}})
}

func (db *testDatabase) assertRows(query, expected string) {
	db.t.Helper()
	if actual, err := db.readQuery(query); err != nil || actual != expected {
		db.t.Errorf("%s: actual %q and error %v, expected %q", query, actual, err, expected)
	}
}

// readRows returns a source's rows on separate lines, with | between cells. A bad row is ! and the name of its column.
func readRows(ctx context.Context, location string, o source.Options) (string, source.Metadata, error) {
	input, err := Open(ctx, location, o)
	if err != nil {
		return "", source.Metadata{}, err
	}
	defer input.Close()
	var lines []string
	_, err = input.ReadBatches(ctx, func(batch *source.Batch) {
		for row := range batch.Rows() {
			if row.Err != nil {
				row.Cells = []string{"!" + row.Err.Column}
			}
			lines = append(lines, strings.Join(row.Cells, "|"))
		}
	})
	return strings.Join(lines, "\n"), input.Describe(), err
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// assertFault checks that err has a hint, and contains text.
func assertFault(t *testing.T, err error, text string) {
	t.Helper()
	if cause, ok := errors.AsType[*fault.Error](err); !ok || cause.Hint == "" || !strings.Contains(err.Error(), text) {
		t.Errorf("actual error %v, expected one with a hint and %q", err, text)
	}
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", description)
		}
	}
}
