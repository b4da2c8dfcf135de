package sqlquery

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"dimly/etl/job"
	"dimly/etl/source"
)

func TestQueryCannotWrite(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		db.exec("CREATE TABLE stores (id INTEGER)", "INSERT INTO stores VALUES (1), (2)")
		outputPath := filepath.Join(t.TempDir(), "output")
		queries := []string{"DELETE FROM stores RETURNING id", "INSERT INTO stores VALUES (3) RETURNING id", "DROP TABLE stores",
			"CREATE TABLE other AS SELECT 1 AS id", "/* SELECT */ TRUNCATE stores", "COMMIT", "SET TRANSACTION READ WRITE", "CALL purge()"}
		switch db.kind {
		case "sqlite":
			queries = append(queries, "ATTACH '"+outputPath+"' AS other", "VACUUM INTO '"+outputPath+"'", "PRAGMA journal_mode = WAL",
				"WITH one AS (SELECT 1) DELETE FROM stores RETURNING id", "SELECT * FROM pragma_optimize")
		case "postgres":
			db.exec("CREATE FUNCTION delete_stores() RETURNS int LANGUAGE sql AS 'DELETE FROM stores RETURNING id'", "CREATE SEQUENCE counter")
			queries = append(queries, "WITH deleted AS (DELETE FROM stores RETURNING id) SELECT * FROM deleted", "SELECT delete_stores()",
				"SELECT * INTO other FROM stores", "SELECT nextval('counter')", "SELECT * FROM stores FOR UPDATE", "COPY stores TO '"+outputPath+"'")
		case "mysql":
			db.exec("CREATE FUNCTION delete_stores() RETURNS INT DETERMINISTIC BEGIN DELETE FROM stores; RETURN 1; END")
			queries = append(queries, "SELECT delete_stores()", "SELECT * FROM stores INTO OUTFILE '"+outputPath+"'", "SELECT 1 INTO @one",
				"SELECT 1 /*! into DUMPFILE '"+outputPath+"' */", "/*! CREATE TABLE other AS */ SELECT 1 AS id",
				"SET STATEMENT tx_read_only = 0 FOR DELETE FROM stores RETURNING id")
		}
		for _, query := range queries {
			_, err := db.readQuery(query)
			assertFault(t, err, "may only read")
		}
		_, err := db.readQuery("SELECT 1; COMMIT; DELETE FROM stores")
		assertFault(t, err, "more after the query's semicolon")
		db.assertRows("SELECT id FROM stores ORDER BY id", "1\n2")
		if names, err := ListTables(t.Context(), db.location); err != nil || !slices.Equal(names, []string{"stores"}) {
			t.Errorf("actual tables %q and error %v, expected only stores", names, err)
		}
		if _, err := os.Stat(outputPath); err == nil {
			t.Error("a query wrote a file")
		}
	})
}

func TestQueryMayHaveCommentsAndKeywordsInLiterals(t *testing.T) {
	runOnDatabases(t, allKinds, func(_ *testing.T, db *testDatabase) {
		db.assertRows("-- don't DELETE;\n/* a; b */ with one AS (SELECT 'it''s; INTO ?' AS a) SELECT a, a FROM one;; -- end", "it's; INTO ?|it's; INTO ?")
		db.assertRows("SELECT 1 WHERE 1 = 0", "")
		switch db.kind {
		case "sqlite":
			db.assertRows(`SELECT value AS [a;'b], '\' FROM json_each('[1]')`, `1|\`)
		case "postgres":
			db.assertRows(`/* a /* b */ ; */ (SELECT $$;'$$, $x$ $$; $x$, E'\';', '\', '{"a":1}'::jsonb ? 'a', 5 # 1 AS a$b$);`, `;'|$$;|';|\|true|4`)
		case "mysql":
			db.assertRows("# it's;\n(SELECT 'a\\';', \"b;\" AS `c;'`, 1--1 /**/);", "a';|b;|2")
		}
	})
}

func TestVariablesAreTheLoadTimes(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		db.exec("CREATE TABLE days (day DATE)", "INSERT INTO days VALUES ('2024-01-01'), ('2024-01-02'), ('2024-01-03')")
		for query, expected := range map[string]string{
			"SELECT day FROM days WHERE day > ${last_at} AND day <= '${at}'":   "2024-01-02",
			"SELECT /* it's ${at} */ ${at}, 'it''s ${at} 06:00', '${last_at}'": "2024-01-02|it's 2024-01-02 06:00|2024-01-01",
		} {
			options := source.Options{Settings: job.Source{Query: query}, LoadTime: "2024-01-02", PreviousLoadTime: "2024-01-01"}
			if actual, _, err := readRows(t.Context(), db.location, options); err != nil || actual != expected {
				t.Errorf("%s: actual %q and error %v, expected %q", query, actual, err, expected)
			}
		}
		db.assertRows("SELECT count(*), ${last_at} FROM days WHERE day < ${at}", "3|1900-01-01")
	})
}

func TestInvalidQueryIsExplained(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		parameter := map[string]string{"sqlite": ":day", "postgres": "$1", "mysql": "?"}[db.kind]
		for query, expected := range map[string]string{
			"SELECT '${HOME}'": `unknown variable "${HOME}"`, "SELECT ${at": "unknown variable", "-- nothing": "empty",
			"SELECT " + parameter: "has a parameter", "SELECT * FROM absent": "absent",
		} {
			_, err := db.readQuery(query)
			assertFault(t, err, expected)
		}
	})
}

func TestTableIsFoundByNameWithItsKey(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		quote := map[string]string{"sqlite": `"`, "postgres": `"`, "mysql": "`"}[db.kind]
		const name = "Into \"it's\" `a`; b"
		db.exec("CREATE TABLE "+quoteText(name, quote)+" (a INTEGER, b INTEGER, c INTEGER UNIQUE, PRIMARY KEY (b, a))",
			"INSERT INTO "+quoteText(name, quote)+" VALUES (1, 2, 3)", "CREATE VIEW stores AS SELECT 7 AS id", "CREATE TABLE _dimly_loads (id INTEGER)")
		rows, metadata, err := db.readTable(strings.ToUpper(name))
		requireNoError(t, err)
		if rows != "1|2|3" || !slices.Equal(metadata.KeyColumns, []string{"b", "a"}) || !metadata.IsQuery || metadata.Settings.Table != name ||
			metadata.Name != strings.Replace(db.location, "dimly@", "", 1)+"["+name+"]" {
			t.Errorf("unexpected rows %q or metadata %+v", rows, metadata)
		}
		schema := map[string]string{"sqlite": "main", "postgres": "public", "mysql": db.name}[db.kind]
		if rows, metadata, err := db.readTable(schema + ".Stores"); err != nil || rows != "7" || metadata.KeyColumns != nil {
			t.Errorf("a view: unexpected rows %q, metadata %+v or error %v", rows, metadata, err)
		}
		if names, err := ListTables(t.Context(), db.location); err != nil || !slices.Equal(names, []string{name, "stores"}) {
			t.Errorf("unexpected tables %q or error %v", names, err)
		}
		for name, expected := range map[string]string{"storse": `Did you mean "stores"?`, "": "names no table or query", "x; DROP VIEW stores": "no table"} {
			_, _, err := db.readTable(name)
			assertFault(t, err, expected)
		}
	})
}

func TestTablesThatDifferInCaseOrSchema(t *testing.T) {
	db := createDatabase(t, "postgres")
	db.exec(`CREATE TABLE stores AS SELECT 1; CREATE TABLE "Stores" AS SELECT 2; CREATE SCHEMA a; CREATE TABLE a.stores AS SELECT 3`)
	for name, expected := range map[string]string{"stores": "1", "Stores": "2", "A.STORES": "3"} {
		if actual, _, err := db.readTable(name); err != nil || actual != expected {
			t.Errorf("%s: actual %q and error %v, expected %q", name, actual, err, expected)
		}
	}
	_, _, err := db.readTable("STORES")
	assertFault(t, err, "matches several tables")
	if names, err := ListTables(t.Context(), db.location); err != nil || !slices.Equal(names, []string{"Stores", "stores", "a.stores"}) {
		t.Errorf("unexpected tables %q or error %v", names, err)
	}
}

// getSlowQuery returns a query that runs for at least a minute before its first row.
func (db *testDatabase) getSlowQuery() string {
	return map[string]string{
		"sqlite":   "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n",
		"postgres": "SELECT pg_sleep(60)",
		"mysql":    "SELECT BENCHMARK(2000000000, SHA2(UUID(), 512))", // SLEEP would notice a closed connection by itself
	}[db.kind]
}

// findRunningQuery returns the ID of the connection that is running query, or "".
func (db *testDatabase) findRunningQuery(query string) string {
	sql := "SELECT pid FROM pg_stat_activity WHERE state = 'active' AND datname = current_database() AND query = "
	if db.kind == "mysql" {
		sql = "SELECT id FROM information_schema.processlist WHERE command = 'Execute' AND db = DATABASE() AND info = "
	}
	id, err := db.readQuery(sql + quoteText(query, "'"))
	requireNoError(db.t, err)
	return id
}

func TestCancellationStopsTheQuery(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		result := make(chan error)
		go func() {
			_, _, err := readRows(ctx, db.location, source.Options{Settings: job.Source{Query: db.getSlowQuery()}})
			result <- err
		}()
		if db.kind == "sqlite" {
			time.Sleep(100 * time.Millisecond)
		} else {
			waitUntil(t, "the query runs", func() bool { return db.findRunningQuery(db.getSlowQuery()) != "" })
		}
		cancel()
		start := time.Now()
		if err := <-result; !errors.Is(err, context.Canceled) || time.Since(start) > 5*time.Second {
			t.Errorf("actual error %v after %s, expected a prompt cancellation", err, time.Since(start))
		}
		if db.kind != "sqlite" {
			waitUntil(t, "the server stops", func() bool { return db.findRunningQuery(db.getSlowQuery()) == "" })
		}
	})
}

func TestCloseBeforeTheFirstRowStopsTheQuery(t *testing.T) {
	runOnDatabases(t, "sqlite postgres", func(t *testing.T, db *testDatabase) {
		for range 20 {
			input, err := Open(t.Context(), db.location, source.Options{Settings: job.Source{Query: db.getSlowQuery()}})
			requireNoError(t, err)
			requireNoError(t, input.Close())
		}
		if db.kind != "sqlite" {
			waitUntil(t, "the server stops", func() bool { return db.findRunningQuery(db.getSlowQuery()) == "" })
		}
	})
}

func TestErrorAfterManyRowsRefusesTheSource(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		db.exec("CREATE TABLE numbers AS SELECT * FROM (WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 900) SELECT i FROM n) n")
		_, err := db.readQuery("SELECT a.i, b.i, abs(-9223372036854775807 - CASE WHEN a.i + b.i = 1000 THEN 1 ELSE 0 END) FROM numbers a, numbers b")
		assertFault(t, err, "the query failed")
	})
}
