package tui_test

import (
	"strings"
	"testing"

	"dimly/tui/internal/driver"
)

func TestVersionsNavigateBetweenLoadTimes(t *testing.T) {
	u := setUpThreeWeeks("8")(t).AssertContains("Now", "1 of 4", "1 ~ 3 Alder & Sons")
	u.PressKeys("j [").AssertContains("As of 2025-01-13", "1 ~ 2 Alder Cycles Primary", "2 has 1 version").AssertNotContains("Cedar")
	u.PressKeys("[").AssertContains("As of 2025-01-06", "1 1 Alder Cycles Guardian", "Cedar").PressKeys("[").AssertContains("no earlier load")
	u.PressKeys("] ]").AssertContains("Now").PressKeys("t").SubmitText("2025-01-15").AssertContains("As of 2025-01-15").AssertNotContains("Cedar")
	u.PressKeys("t").SubmitText("soon").AssertContains("Show the table as of", "soon").PressKeys("esc esc").AssertContains("Now")
}

func TestSearchAndFilters(t *testing.T) {
	u := setUpThreeWeeks("8 /")(t).TypeText("birch").AssertContains("1 of 1", "Birch Bikes").PressKeys("esc").AssertContains("2 of 4")
	u.PressKeys("/").SubmitText("3").AssertContains("3 has 2 versions", "gone").PressKeys("esc")
	u.PressKeys("v").AssertContains("of 2").AssertNotContains("Birch").PressKeys("a").AssertContains("Every version", "of 5")
	u.PressKeys("esc l l S S g").AssertContains("name↓", "▌ 4")
}

func TestUndoRevertsLoadsInReverseOrder(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File)
	before := queryDatabase(t, "warehouse.db", historyQuery)
	u.PressKeys("8 o").SubmitText(week3File).PressKeys("n enter 9 u").AssertContains("Undo load 3?").PressKeys("enter").AssertContains("Load 3 read")
	u.PressKeys("j u").AssertContains("from the last one back").PressKeys("k u down enter").AssertContains("Load 3 is undone")
	assertStoredRows(t, historyQuery, before)
	u.PressKeys("8").AssertContains("1 has 2 versions").PressKeys("9 u down enter u down enter")
	assertStoredRows(t, historyQuery)
}

func TestUndoConfirmsDiscardOfManualEdit(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File)
	queryDatabase(t, "warehouse.db", "UPDATE dim_store SET phone = 'by hand' WHERE store_id = 4")
	u.PressKeys("9 u").AssertContains("store_id 4", "discard those edits").PressKeys("enter")
	assertStoredRows(t, "SELECT phone FROM dim_store WHERE store_id = 4", "by hand")
}

func TestJournalOpensChangesAndKeyVersions(t *testing.T) {
	setUpThreeWeeks("9 j enter")(t).AssertContains("bank: Guardian → Primary", "opened: 1987 → 1988").MoveToOption("-").PressKeys("v").AssertContains("3 has 2 versions")
}

func TestDatabaseOpensOnVersionsScreen(t *testing.T) {
	openThreeWeeks(t)
	driver.OpenPath(t, "warehouse.db").AssertContains("1 has 3 versions")
}

func TestSQLScreen(t *testing.T) {
	u := setUpThreeWeeks("8 Q")(t).AssertContains("1 of 4")
	u.PressKeys("a").TypeText("select count(*) as total, max(ba").PressKeys("tab").TypeText(") from dim").PressKeys("tab enter").AssertContains("8 Reserve")
	u.PressKeys("a").SubmitText("delete from dim_store").AssertContains("only a query that reads")
	u.PressKeys("p").MoveToOption("most versions").PressKeys("enter E").SubmitText("counts.csv")
	if actual := driver.ReadFile(t, "counts.csv"); !strings.HasPrefix(actual, "store_id,versions\n1,3\n3,2\n") {
		t.Fatal(actual)
	}
	u.PressKeys("p").MoveToOption("select count").PressKeys("enter").AssertContains("8 Reserve")
	u.PressKeys("9 u down enter Q").AssertContains("6 Reserve") // the query reruns after a write
	u.PauseTasks().PressKeys("a").SubmitText("select 1").PressKeys("ctrl+c").ResumeTasks().AssertContains("Cancelled")
	u.PressKeys("esc").AssertContains("Load 2 read")
}

func TestAdoptedTableShowsStoredSQL(t *testing.T) {
	setUpFixture(t)
	queryDatabase(t, "warehouse.db", `CREATE TABLE dim_store (sk INTEGER PRIMARY KEY, version INT, valid_from DATETIME, valid_to DATETIME,
		store_id INT, name TEXT, bank TEXT, opened INT, phone TEXT)`)
	queryDatabase(t, "warehouse.db", "INSERT INTO dim_store VALUES (7, 1, -2208988800000, 7258118399999, 1, 'Alder Cycles', 'Guardian', 1996, '555-0101')")
	u := driver.OpenPath(t, "job.yaml").PressKeys("4 tab").AssertContains("valid_from DATETIME")
	u.PressKeys("6 n enter Q").AssertContains("1 of 3").PressKeys("p down enter").AssertContains("1 of 3")
}

func TestResetRequiresTableName(t *testing.T) {
	u := setUpThreeWeeks("9 X")(t).AssertContains("deletes 7 versions", "cannot be undone").PressKeys("enter").AssertContains("type dim_store to reset it")
	assertStoredRows(t, "SELECT count(*) FROM dim_store WHERE sk > 0", "7")
	u.SubmitText("dim_store").AssertContains("7 versions removed")
	assertStoredRows(t, historyQuery)
	u.PressKeys("6 n enter").AssertContains("Load 1 is done")
}
