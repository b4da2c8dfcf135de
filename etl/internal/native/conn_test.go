package native

import (
	"context"
	"errors"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	lib "modernc.org/sqlite/lib"

	"dimly/etl/value"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openInMemory returns a connection to a database with one empty table, t.
func openInMemory(ctx context.Context, t *testing.T) *Conn {
	c, err := Open(ctx, ":memory:", lib.SQLITE_OPEN_READWRITE)
	requireNoError(t, err)
	t.Cleanup(c.Close)
	requireNoError(t, c.Exec("CREATE TABLE t (v UNIQUE)"))
	return c
}

func assertRowCount(t *testing.T, c *Conn, expected int64) {
	t.Helper()
	actual, err := c.QueryValue("SELECT count(*) FROM t")
	if err != nil || actual.Int() != expected {
		t.Fatalf("expected %d rows, actual %v with error %v", expected, actual, err)
	}
}

func TestPackageCommentNamesTheRequiredVersions(t *testing.T) {
	goMod, err := os.ReadFile("../../../go.mod")
	requireNoError(t, err)
	source, err := os.ReadFile("native.go")
	requireNoError(t, err)
	for _, module := range []string{"modernc.org/sqlite", "modernc.org/libc"} {
		pattern := regexp.MustCompile(module + ` (?:=> \S+ ?)?v\S*\w`)
		required, checked := pattern.FindAllString(string(goMod), -1), pattern.FindString(string(source))
		if !slices.Equal(required, []string{checked}) {
			t.Errorf("go.mod has %q, but the assumptions in native.go were checked against %q", required, checked)
		}
	}
}

func TestEveryValueKindRoundTrips(t *testing.T) {
	c := openInMemory(t.Context(), t)
	valuesByType := map[string][]value.Value{
		"null":    {{}},
		"integer": {value.Int(0), value.Int(math.MinInt64), value.Int(math.MaxInt64)},
		"real":    {value.Real(-1.5), value.Real(math.SmallestNonzeroFloat64), value.Real(math.MaxFloat64)},
		"text":    {value.Str(""), value.Str("Zoë 東京"), value.Str("a\x00b"), value.Str(strings.Repeat("x", 1<<20))},
		"blob":    {value.Blob(""), value.Blob("\x00\xff")},
	}
	for typeName, values := range valuesByType {
		for index, v := range values {
			rows, err := c.QueryRows("SELECT ?1, ?2, ?3, typeof(?2)", value.Str("prefix"), v, value.Blob("suffix"))
			requireNoError(t, err)
			expected := []value.Value{value.Str("prefix"), v, value.Blob("suffix"), value.Str(typeName)}
			if !slices.Equal(rows[0], expected) {
				t.Errorf("%s value %d: expected %.40v, actual %.40v", typeName, index, expected, rows[0])
			}
		}
	}
}

func TestCancellationInterruptsARunningStatement(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := openInMemory(ctx, t)
	err := c.Query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n WHERE i = 1", nil, func(*Statement) error {
		time.AfterFunc(time.Millisecond, cancel)
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("expected context.Canceled, actual %v", err)
	}
	if err := c.DisableCancellation(); !errors.Is(err, context.Canceled) {
		t.Fatalf("DisableCancellation: expected context.Canceled, actual %v", err)
	}
}

func TestDisabledCancellationInterruptsNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := openInMemory(ctx, t)
	requireNoError(t, c.DisableCancellation())
	cancel()
	requireNoError(t, c.Exec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) INSERT INTO t SELECT i FROM n"))
	requireNoError(t, c.Context().Err())
}

func TestQueueRunsStatementsInOrder(t *testing.T) {
	c := openInMemory(t.Context(), t)
	c.StartQueue()
	results := make([]QueryResult, 1001) // more than the channel's capacity, and a partial last batch
	for i := range results {
		requireNoError(t, c.Enqueue("INSERT INTO t VALUES (?)", value.Int(int64(i))))
		requireNoError(t, c.EnqueueQuery("SELECT max(v) FROM t", nil, &results[i]))
	}
	for i := range results {
		requireNoError(t, c.AwaitResult(&results[i]))
		if actual := results[i].Rows[0][0].Int(); actual != int64(i) {
			t.Fatalf("expected %d, actual %d", i, actual)
		}
	}
	requireNoError(t, c.Enqueue("DELETE FROM t WHERE v > 0"))
	assertRowCount(t, c, 1) // a synchronous query drains the queue
	requireNoError(t, c.CloseQueue())
}

func TestQueueStopsAtTheFirstError(t *testing.T) {
	c := openInMemory(t.Context(), t)
	c.StartQueue()
	for i := range int64(500) {
		_ = c.Enqueue("INSERT INTO t VALUES (?)", value.Int(max(i, 1))) // the second is a duplicate
	}
	if err := c.CloseQueue(); GetPrimaryCode(err) != lib.SQLITE_CONSTRAINT {
		t.Fatalf("expected SQLITE_CONSTRAINT, actual %v", err)
	}
	assertRowCount(t, c, 1)
}

func TestReadOnlyQueryRejectsOtherStatements(t *testing.T) {
	c := openInMemory(t.Context(), t)
	runQuery := func(sql string) error {
		return c.QueryReadOnly(sql, func([]string) {}, func([]value.Value) error { return nil })
	}
	requireNoError(t, runQuery("SELECT v FROM t;"))
	for _, sql := range []string{"", "INSERT INTO t VALUES (1) RETURNING v", "VACUUM", "PRAGMA user_version = 1", "SELECT ?", "SELECT 1; SELECT 2"} {
		if runQuery(sql) == nil {
			t.Errorf("expected an error for %q", sql)
		}
	}
	assertRowCount(t, c, 0)
}

func TestBytesToString(t *testing.T) {
	if BytesToString(nil) != "" || BytesToString([]byte("abc")[1:]) != "bc" {
		t.Fatal("expected the content of the slice")
	}
}
