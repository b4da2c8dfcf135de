package etl_test

import (
	"cmp"
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/sample/seeded"
)

// typedRow is a row with a column of each type. A nil field is NULL.
type typedRow struct {
	ID       int64      `parquet:"id"`
	Name     *string    `parquet:"name"`
	Quantity *int64     `parquet:"quantity"`
	Price    *float64   `parquet:"price"`
	SeenTime *time.Time `parquet:"seen"`
	IsActive *bool      `parquet:"active"`
}

const typedJob = `keys: [{name: id, type: integer}], fields: {name: insert, quantity: {action: insert, type: integer},
	price: {action: update, type: decimal}, seen: {action: insert, type: timestamp}, active: {action: insert, type: boolean}}`

func listTypedColumns() []string {
	return []string{"id", "name", "quantity", "price", "seen", "active"}
}

func dereferenceOrNil[T any](pointer *T) any {
	if pointer == nil {
		return nil
	}
	return *pointer
}

func (r typedRow) listValues() []any {
	return []any{r.ID, dereferenceOrNil(r.Name), dereferenceOrNil(r.Quantity), dereferenceOrNil(r.Price), dereferenceOrNil(r.SeenTime), dereferenceOrNil(r.IsActive)}
}

// listTexts returns each value as a string, or nil.
func (r typedRow) listTexts() []any {
	texts := r.listValues()
	for i, v := range texts {
		switch v := v.(type) {
		case nil:
		case time.Time:
			texts[i] = v.Format(time.DateTime)
		case float64:
			texts[i] = strconv.FormatFloat(v, 'f', -1, 64)
		default:
			texts[i] = fmt.Sprint(v)
		}
	}
	return texts
}

func buildObject(values []any) map[string]any {
	object := map[string]any{}
	for i, name := range listTypedColumns() {
		object[name] = values[i]
	}
	return object
}

func drawTypedRows(t *rapid.T) []typedRow {
	names := rapid.SampledFrom([]string{"Hut & <Sons>", `26" a,b`, "007", " padded ", "Sa\u0303o", "two\r\nlines", "東京 🚲", "=1+1", `\N`, "1.000"})
	prices := rapid.Map(rapid.Int64Range(-9_999_999, 9_999_999), func(n int64) float64 { return float64(n) / 1000 })
	times := rapid.Map(rapid.Int64Range(-2e9, 4e9), func(n int64) time.Time { return time.Unix(n, 0).UTC() })
	var rows []typedRow
	for _, id := range rapid.SliceOfNDistinct(rapid.Int64Range(1, 8), 1, 8, rapid.ID).Draw(t, "ids") {
		rows = append(rows, typedRow{
			ID: id, Name: rapid.Ptr(names, true).Draw(t, "name"), Quantity: rapid.Ptr(rapid.Int64Range(-1e14, 1e14), true).Draw(t, "quantity"),
			Price: rapid.Ptr(prices, true).Draw(t, "price"), SeenTime: rapid.Ptr(times, true).Draw(t, "seen"), IsActive: rapid.Ptr(rapid.Bool(), true).Draw(t, "active"),
		})
	}
	return rows
}

// sourceWriter stores the rows of a load at the given time, and returns their source.
type sourceWriter func(w *fixture, at time.Time, rows []typedRow) job.Source

func writeCSV(w *fixture, _ time.Time, rows []typedRow) job.Source {
	records := [][]string{listTypedColumns()}
	for _, row := range rows {
		var record []string
		for _, text := range row.listTexts() {
			cell, _ := text.(string)
			record = append(record, cell)
		}
		records = append(records, record)
	}
	var text strings.Builder
	w.requireNoError(csv.NewWriter(&text).WriteAll(records))
	return job.Source{Path: w.writeFile("rows.csv", text.String()), Quote: `"`}
}

func writeWorkbook(w *fixture, _ time.Time, rows []typedRow) job.Source {
	workbook, path := excelize.NewFile(), filepath.Join(w.dir, "rows.xlsx")
	defer workbook.Close()
	w.requireNoError(workbook.SetSheetRow("Sheet1", "A1", new(listTypedColumns())))
	for i, row := range rows {
		w.requireNoError(workbook.SetSheetRow("Sheet1", "A"+strconv.Itoa(i+2), new(row.listValues())))
	}
	w.requireNoError(workbook.SaveAs(path))
	return job.Source{Path: path}
}

func writeParquet(w *fixture, _ time.Time, rows []typedRow) job.Source {
	path := filepath.Join(w.dir, "rows.parquet")
	w.requireNoError(parquet.WriteFile(path, rows))
	return job.Source{Path: path}
}

// newJSONWriter returns a writer of the records that wrap builds from each row, as JSON Lines or as one array.
func newJSONWriter(format job.Format, isArray bool, wrap func(typedRow, time.Time) any) sourceWriter {
	return func(w *fixture, at time.Time, rows []typedRow) job.Source {
		var records []string
		for _, row := range rows {
			record, err := json.Marshal(wrap(row, at))
			w.requireNoError(err)
			records = append(records, string(record))
		}
		text := strings.Join(records, "\n")
		if isArray {
			text = "[\n" + strings.Join(records, ",\n") + "]"
		}
		return job.Source{Path: w.writeFile("rows.json", text), Format: format}
	}
}

// newTableWriter returns a writer to a table of the database at location, which is a file in the fixture's directory if it is "".
func newTableWriter(driver, dataSource, location, timestampType string) sourceWriter {
	return func(w *fixture, _ time.Time, rows []typedRow) job.Source {
		path := filepath.Join(w.dir, "staging.db")
		db, err := sql.Open(driver, cmp.Or(dataSource, path))
		w.requireNoError(err)
		defer db.Close()
		run := func(statement string, arguments ...any) {
			_, err := db.Exec(statement, arguments...)
			w.requireNoError(err)
		}
		run("DROP TABLE IF EXISTS every_source")
		run("CREATE TABLE every_source (id BIGINT, name TEXT, quantity BIGINT, price DOUBLE PRECISION, seen " + timestampType + ", active BOOLEAN)")
		placeholders := "?, ?, ?, ?, ?, ?"
		if driver == "pgx" {
			placeholders = "$1, $2, $3, $4, $5, $6"
		}
		for _, row := range rows {
			values := row.listValues()
			values[4] = row.listTexts()[4]
			run("INSERT INTO every_source VALUES ("+placeholders+")", values...)
		}
		return job.Source{Path: cmp.Or(location, path), Table: "every_source"}
	}
}

func listSourceWriters(t *testing.T) map[string]sourceWriter {
	wrapRecord := func(row typedRow, _ time.Time) any { return buildObject(row.listValues()) }
	writers := map[string]sourceWriter{
		"workbook":   writeWorkbook,
		"Parquet":    writeParquet,
		"JSON Lines": newJSONWriter("", false, wrapRecord),
		"JSON array": newJSONWriter("", true, wrapRecord),
		"SQLite":     newTableWriter("sqlite", "", "", "TIMESTAMP"),
		"Canal": newJSONWriter(job.CanalFormat, false, func(row typedRow, at time.Time) any {
			return map[string]any{"data": []any{buildObject(row.listTexts())}, "type": "INSERT", "es": at.UnixMilli(), "table": "rows", "isDdl": false}
		}),
		"Debezium": newJSONWriter(job.DebeziumFormat, false, func(row typedRow, at time.Time) any {
			return map[string]any{"after": buildObject(row.listValues()), "op": "r", "source": map[string]any{"ts_ms": at.UnixMilli(), "table": "rows"}}
		}),
	}
	if address := os.Getenv("DIMLY_TEST_POSTGRES"); address != "" {
		writers["PostgreSQL"] = newTableWriter("pgx", address, address, "TIMESTAMP")
	}
	if address := os.Getenv("DIMLY_TEST_MYSQL"); address != "" {
		u, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		writers["MySQL"] = newTableWriter("mysql", u.User.Username()+"@tcp("+u.Host+")"+u.Path, address, "DATETIME")
	}
	return writers
}

// TestEverySourceFormatLoadsIdenticalTable also covers PostgreSQL and MariaDB when it is run through scripts/databases.
func TestEverySourceFormatLoadsIdenticalTable(t *testing.T) {
	writers := listSourceWriters(t)
	seeded.CheckProperty(t, func(t *rapid.T) {
		snapshots := [][]typedRow{drawTypedRows(t), drawTypedRows(t)}
		loadTable := func(write sourceWriter) []string {
			w := newFixture(t, strings.ReplaceAll(typedJob, "\t", " "))
			for i, rows := range snapshots {
				at := time.Date(2024, time.January, 1+i, 0, 0, 0, 0, time.UTC)
				w.job.Source = write(w, at, rows)
				w.runRequest(etl.Load, etl.Request{Job: w.job, LoadTime: at.Format(time.DateOnly)})
			}
			return w.runSQL("SELECT * FROM dim ORDER BY sk")
		}
		expected := loadTable(writeCSV)
		for _, kind := range slices.Sorted(maps.Keys(writers)) {
			if actual := loadTable(writers[kind]); !slices.Equal(actual, expected) {
				t.Fatalf("%s: actual\n%s\nexpected\n%s", kind, strings.Join(actual, "\n"), strings.Join(expected, "\n"))
			}
		}
	})
}
