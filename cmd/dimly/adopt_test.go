package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// tableConvention describes how another tool stores a dimension. Its values are SQL fragments.
type tableConvention struct {
	name                     string
	dateType                 string
	startExpression          string // ? is the version's first day
	endExpression            string // ? is the next version's first day; "" means startExpression
	minDate, maxDate         string
	currentFlag, expiredFlag string
	ddlSuffix                string // follows the column definitions
}

func listTableConventions() []tableConvention {
	const millis = "strftime('%s', ?) * 1000"
	return []tableConvention{
		{"PDI", "DATETIME", millis, "", "-2208988800000", "7258118399999", "'Y'", "'N'", ", PRIMARY KEY (SK))"},
		{"PDI in Lisbon", "DATETIME", millis, "", "-2208986595000", "7258118399999", "1", "0", ")"},
		{"PDI from the year 1 to 9999", "DATETIME", millis, "", "-62135751600000", "253402318799999", "1", "0", ")"},
		{"epoch in a text column", "TEXT", millis, "", "-2208988800000", "7258118399999", "'y'", "'n'", ")"},
		{"seconds from 0", "INTEGER", "strftime('%s', ?) + 0", "", "0", "2147483647", "'t'", "'f'", ", PRIMARY KEY (SK)) WITHOUT ROWID"},
		{"Julian days", "REAL", "julianday(?)", "", "2415020.5", "julianday('2199-12-31 23:59:59.999')", "1", "0", ")"},
		{"Hop", "DATETIME", "? || ' 00:00:00.000'", "", "'1900-01-01 00:00:00.000'", "'2199-12-31 23:59:59.999'", "1", "0", ")"},
		{"MySQL dump", "TEXT", "? || ' 00:00:00'", "", "'1900-01-01 00:00:00'", "'2200-01-01 00:00:00'", "'Y'", "'N'", ", UNIQUE (ID, Version))"},
		{"PDI's text export", "TEXT", "strftime('%Y/%m/%d %H:%M:%f', ?)", "", "'1900/01/01 00:00:00.000'", "'2199/12/31 23:59:59.999'", "'Y'", "'N'", ")"},
		{"with T and Z", "TEXT", "? || 'T00:00:00Z'", "", "'0001-01-01T00:00:00Z'", "'9999-12-31T23:59:59Z'", "'true'", "'false'", ")"},
		{"Python", "TEXT", "? || ' 00:00:00+00:00'", "", "'1970-01-01 00:00:00+00:00'", "NULL", "'True'", "'False'", ")"},
		{"minutes", "TEXT", "? || ' 00:00'", "", "'2000-01-01 00:00'", "'2099-12-31 23:59'", "'Current'", "'Expired'", ")"},
		{"days, and a last second", "DATE", "?", "", "'1900-01-01'", "'9999-12-31 23:59:59'", "'X'", "NULL", ")"},
		{"NULL at both ends", "DATE", "?", "", "NULL", "NULL", "1", "0", ")"},
		{"empty text for NULL", "TEXT", "?", "", "'1900-01-01'", "''", "1", "0", ")"},
		{"ends the day before", "DATE", "?", "date(?, '-1 day')", "'1900-01-01'", "'9999-12-31'", "1", "0", ", UNIQUE (ID, Version))"},
		{"ends a second before", "TEXT", "datetime(?)", "datetime(?, '-1 second')", "'1900-01-01 00:00:00'", "'9999-12-31 23:59:59'", "1", "0", ")"},
		{"date keys", "INTEGER", "strftime('%Y%m%d', ?) + 0", "", "19000101", "99991231", "-1", "0", ")"},
	}
}

// buildCreateSQL returns SQL that creates table with versions, each "sk version from to id city". "-" means no date.
func (c tableConvention) buildCreateSQL(table string, versions ...string) string {
	sql := fmt.Sprintf("CREATE TABLE %s (SK INTEGER, Version INT, Valid_From %s, Valid_To %[2]s, ID INTEGER, City TEXT, Latest CHAR(1), Owner DEFAULT 'us'%s;", table, c.dateType, c.ddlSuffix)
	sql += "INSERT INTO " + table + " (SK, Version) VALUES (0, 1);"
	for _, version := range versions {
		v := strings.Fields(version)
		from, to, flag := c.minDate, c.maxDate, c.currentFlag
		if v[2] != "-" {
			from = strings.ReplaceAll(c.startExpression, "?", "'"+v[2]+"'")
		}
		if v[3] != "-" {
			to, flag = strings.ReplaceAll(cmp.Or(c.endExpression, c.startExpression), "?", "'"+v[3]+"'"), c.expiredFlag
		}
		sql += fmt.Sprintf("INSERT INTO %s VALUES (%s, %s, %s, %s, %s, '%s', %s, 'us');", table, v[0], v[1], from, to, v[4], v[5], flag)
	}
	return sql
}

// adoptionFixture is a directory with a job and its database.
type adoptionFixture struct {
	*testing.T
	dir string
}

func (a adoptionFixture) runDimly(stdin string, args ...string) string {
	a.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(a.Context(), "dimly", args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = a.dir, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		a.Fatalf("dimly %v: %v\n%s%s", args, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (a adoptionFixture) runSQL(statement string) string {
	a.Helper()
	rows, err := queryDatabase(filepath.Join(a.dir, "warehouse.db"), statement)
	if err != nil {
		a.Fatalf("%s: %v", statement, err)
	}
	return rows
}

func (a adoptionFixture) dumpRows(table string) string {
	return a.runSQL("SELECT SK, Version, quote(Valid_From), quote(Valid_To), quote(ID), City, quote(Latest), Owner FROM " + table + " ORDER BY SK")
}

func (a adoptionFixture) assertEqual(description, actual, expected string) {
	a.Helper()
	if actual != expected {
		a.Errorf("%s:\n%s\nexpected:\n%s", description, actual, expected)
	}
}

// getFirstColumn returns the first cell of each line after the header.
func getFirstColumn(csv string) string {
	var cells []string
	for _, line := range strings.Split(csv, "\n")[1:] {
		cell, _, _ := strings.Cut(line, ",")
		cells = append(cells, cell)
	}
	return strings.Join(cells, " ")
}

func TestAdoptedTablePreservesConventions(t *testing.T) {
	for _, c := range listTableConventions() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a := adoptionFixture{t, t.TempDir()}
			job := "table: dim\nsource: none.csv\nkeys: [id]\nfields: {city: insert}\ncurrent_flag: latest\n"
			if err := os.WriteFile(filepath.Join(a.dir, "job.yaml"), []byte(job), 0o666); err != nil {
				t.Fatal(err)
			}
			a.runSQL(c.buildCreateSQL("dim", "5 1 - 2023-03-01 1 Lima", "9 2 2023-03-01 - 1 Oslo", "7 1 - - 2 Bern") +
				c.buildCreateSQL("wanted", "5 1 - 2023-01-01 1 Lima", "13 2 2023-01-01 2023-03-01 1 Rome", "9 3 2023-03-01 2024-02-01 1 Oslo",
					"12 4 2024-02-01 2024-03-01 1 Baku", "10 5 2024-03-01 - 1 Riga", "7 1 - - 2 Bern", "11 1 - - 3 Kyiv"))
			before := a.dumpRows("dim")
			a.runDimly("", "check", "job.yaml")
			a.assertEqual("before any load", getFirstColumn(a.runDimly("", "show", "job.yaml")), "9 7")

			a.runDimly("id,city\n1,Oslo\n2,Bern\n", "load", "job.yaml", "-", "--at", "2024-01-01")
			a.assertEqual("after unchanged data", a.dumpRows("dim"), before)
			a.runDimly("id,city\n1,Riga\n2,Bern\n3,Kyiv\n", "load", "job.yaml", "-", "--at", "2024-03-01")
			a.runDimly("id,city\n1,Baku\n", "load", "job.yaml", "-", "--at", "2024-02-01")
			a.runDimly("id,city\n1,Rome\n", "load", "job.yaml", "-", "--at", "2023-01-01")
			a.assertEqual("after later and late loads", a.dumpRows("dim"), a.dumpRows("wanted"))
			a.assertReadCommands()

			for range 4 {
				a.runDimly("", "undo", "job.yaml", "--yes")
			}
			a.assertEqual("after undo", a.dumpRows("dim"), before)
		})
	}
}

// assertReadCommands checks each read command before and after a version boundary.
func (a adoptionFixture) assertReadCommands() {
	a.runDimly("", "check", "warehouse.db")
	a.assertEqual("show --at", getFirstColumn(a.runDimly("", "show", "job.yaml", "--at", "2023-03-01")), "9 7")
	a.assertEqual("diff", a.runDimly("", "diff", "job.yaml", "2023-02-28", "2024-03-01"), "change,id,field,old,new\nchanged,1,city,Rome,Riga\nadded,3,city,,Kyiv")
	a.assertEqual("history", getFirstColumn(a.runDimly("", "history", "job.yaml", "1")), "5 13 9 12 10")
	a.assertEqual("lookup", a.runDimly("id,day\n1,2023-02-28 23:59:59\n1,2023-03-01\n4,2023-03-01\n", "lookup", "job.yaml", "-", "--date", "day"),
		"id,day,SK\n1,2023-02-28 23:59:59,13\n1,2023-03-01,9\n4,2023-03-01,0")

	_, queries, _ := strings.Cut(a.runDimly("", "sql", "job.yaml"), "-- Now\n")
	now, asOf, _ := strings.Cut(queries, ";")
	keys := func(query, at string) string {
		return a.runSQL("SELECT group_concat(SK ORDER BY SK) FROM (" + strings.NewReplacer(":at", "'"+at+"'", ";", "").Replace(query) + ")")
	}
	a.assertEqual(now, keys(now, ""), "7,10,11")
	a.assertEqual(asOf, keys(asOf, "2023-02-28 23:59:59"), "7,11,13")
	a.assertEqual(asOf, keys(asOf, "2023-03-01"), "7,9,11")
	a.assertEqual(asOf, keys(asOf, "2010-01-01"), "5,7,11")
	a.assertEqual(asOf, keys(asOf, "2030-01-01"), "7,10,11")
}
