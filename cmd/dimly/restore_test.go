//go:build unix

package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func (s processFixture) runSQL(statement string) string {
	s.Helper()
	rows, err := queryDatabase(s.joinPath("warehouse.db"), statement)
	s.requireNoError(err)
	return rows
}

// dumpTables returns what the sqlite3 shell's .dump gives for the tables that match a GLOB pattern:
// each table with its rows, and then the indexes and triggers.
func (s processFixture) dumpTables(pattern string) string {
	var dump strings.Builder
	for table := range strings.SplitSeq(s.runSQL("SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB '"+pattern+"'"), "\n") {
		cells := s.runSQL(`SELECT group_concat('quote("' || name || '")', ' || '','' || ') FROM pragma_table_info('` + table + "')")
		fmt.Fprintln(&dump, s.runSQL("SELECT sql || ';' FROM sqlite_master WHERE name = '"+table+"'"))
		fmt.Fprintln(&dump, s.runSQL("SELECT 'INSERT INTO "+table+" VALUES (' || "+cells+" || ');' FROM "+table))
	}
	return dump.String() + s.runSQL("SELECT sql || ';' FROM sqlite_master WHERE type <> 'table' AND sql NOTNULL AND tbl_name GLOB '"+pattern+"'")
}

func newSmallFixture(t *testing.T, settings string) processFixture {
	s := processFixture{t, t.TempDir()}
	s.writeFile("job.yaml", "{table: dim, source: 1.csv, keys: [id], fields: {city: insert}, missing_keys: close"+settings+"}")
	s.writeFile("other.yaml", "{table: other, source: 1.csv, keys: [id]}")
	s.writeFile("1.csv", "id,city,modified\n1,Lima,2023-01-01\n2,Oslo,2023-01-01\n")
	s.runSuccessfully("load", "job.yaml", "--at", "2024-01-01")
	return s
}

const openCitiesQuery = "SELECT group_concat(city ORDER BY id) FROM dim WHERE valid_to = '9999-12-31'"

func TestLoadDetectsEditedDump(t *testing.T) {
	for name, pattern := range map[string]string{"database": "*", "table": "dim"} {
		for _, loadsOther := range []bool{false, true} {
			t.Run(fmt.Sprint(name, loadsOther), func(t *testing.T) {
				t.Parallel()
				s := newSmallFixture(t, "")
				dump := strings.ReplaceAll(s.dumpTables(pattern), "Lima", "Riga")
				if name == "table" {
					s.runSQL("DROP TABLE dim")
				} else {
					s.requireNoError(os.Remove(s.joinPath("warehouse.db")))
				}
				s.runSQL(dump)
				if loadsOther {
					s.runSuccessfully("load", "other.yaml")
				}
				s.assertQuery(openCitiesQuery, "Riga,Oslo")
				s.assertExit(s.startDimly("load", "job.yaml", "--at", "2024-02-01"), 0, "1 versioned")
				s.assertQuery(openCitiesQuery, "Lima,Oslo")
				s.runSuccessfully("check", "job.yaml")
			})
		}
	}
}

// editWithoutTriggers leaves no trace of a statement, like a client that has disabled triggers.
func (s processFixture) editWithoutTriggers(statement string) {
	s.runSQL(statement + "; UPDATE _dimly_dimensions SET edits = 0")
}

func TestCheckComparesFingerprintsWithRows(t *testing.T) {
	edits := map[string]string{
		"changed":  "UPDATE dim SET city = 'Riga' WHERE id = '1'",
		"closed":   "UPDATE dim SET valid_to = '2024-01-15' WHERE id = '1'",
		"deleted":  "DELETE FROM dim WHERE id = '1'",
		"inserted": "INSERT INTO dim VALUES (9, 1, '1900-01-01', '9999-12-31', '9', 'Baku')",
	}
	for name, statement := range edits {
		for _, settings := range []string{"", ", effective_date: modified"} {
			t.Run(name+settings, func(t *testing.T) {
				t.Parallel()
				s := newSmallFixture(t, settings)
				s.runSuccessfully("load", "other.yaml") // must not invalidate this dimension's fingerprints
				s.runSuccessfully("check", "job.yaml")
				s.editWithoutTriggers(statement)
				s.assertExit(s.startDimly("check", "job.yaml"), 3, "UPDATE _dimly_dimensions")
				s.runSQL(s.runSuccessfully("check", "job.yaml", "--sql"))
				s.runSuccessfully("check", "job.yaml")
				s.runSuccessfully("load", "job.yaml", "--at", "2024-02-01", "--force")
				s.assertQuery(openCitiesQuery, "Lima,Oslo")
				s.runSuccessfully("check", "job.yaml")
			})
		}
	}
}
