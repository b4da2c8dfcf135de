package tui_test

import (
	"os"
	"strings"
	"testing"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

const historyQuery = "SELECT store_id, version, name, bank, opened, valid_from, valid_to FROM dim_store WHERE sk > 0 ORDER BY 1, 2"

func TestWorkbenchLoadEqualsHeadlessLoad(t *testing.T) {
	u := setUpOpenPath("", "")(t).MoveToOption(week1File).PressKeys("enter").AssertContains("Alder Cycles", "integer")
	u.PressKeys("3").AssertContains("store_id", "Key").MoveToOption("Opened").PressKeys("p").AssertContains("every version is overwritten")
	u.MoveToOption("Phone").PressKeys("u r").SubmitText("telephone")
	u.PressKeys("4").MoveToOption("Table").PressKeys("enter").SubmitText("dim_store").AssertContains(`CREATE TABLE "dim_store"`)
	u.PressKeys("6").AssertContains("2025-01-06", "+ 3 new")
	if _, err := os.Stat("warehouse.db"); err == nil {
		t.Fatal("the preview made a database")
	}
	u.PressKeys("n enter").AssertContains("Load 1 is done")
	u.PressKeys("o enter").AssertContains("1 new", "1 versioned", "1 overwritten", "Guardian → Primary")
	u.PressKeys("n enter s").SubmitText("mine").AssertContains("dimly load mine.yaml stores_2025-01-13.csv --at 2025-01-13")
	assertEqual(t, u.PressKeys("y").GetClipboardText(), "dimly load mine.yaml stores_2025-01-13.csv --at 2025-01-13")
	u.PressKeys("n").AssertContains("1 has 2 versions", "version 1 version 2", "bank Guardian ~ Primary")
	assertStoredRows(t, historyQuery,
		"1|1|Alder Cycles|Guardian|1996|1900-01-01|2025-01-13", "1|2|Alder Cycles|Primary|1996|2025-01-13|9999-12-31",
		"2|1|Birch Bikes|Reserve|1988|1900-01-01|9999-12-31", "3|1|Cedar Wheels|Guardian|2001|1900-01-01|9999-12-31",
		"4|1|自転車の店|Reserve|2010|1900-01-01|9999-12-31")

	j := readJob(t, "mine.yaml")
	j.Database = "headless.db"
	loadHeadless(t, j, week1File, week2File)
	assertStoredRows(t, "SELECT *, telephone FROM dim_store", queryDatabase(t, "headless.db", "SELECT *, telephone FROM dim_store"))
}

func TestFirstFrameDoesNotBlockOnIO(t *testing.T) {
	setUpFixture(t)
	driver.StartPaused(t, tui.Options{Path: week1File}).AssertContains("dimly").AssertNotContains("Alder").ResumeTasks().AssertContains("Alder Cycles")
}

func TestMatchingFilePromptsForStoredJob(t *testing.T) {
	openLoadedJob(t, week1File)
	driver.OpenPath(t, week2File).AssertContains("Loaded before").PressKeys("enter").AssertContains("1 versioned", "1 closed")
}

func TestStoredJobMatchesWithStepsOrRenamedColumn(t *testing.T) {
	setUpFixture(t)
	driver.WriteFile(t, "job.yaml", strings.Replace(storeJobYAML, "fields:", "steps: [{formula: {a: name, b: name, c: name, d: name, name: upper(name)}}]\n"+
		"fields:\n  a: update\n  b: update\n  c: update\n  d: update", 1))
	loadHeadless(t, readJob(t, "job.yaml"), week1File)
	driver.WriteFile(t, "monday.csv", "Store ID,Name,Lender,Opened,Phone\n1,Alder Cycles,Primary,1996,\n")
	driver.OpenPath(t, "monday.csv").AssertContains("Loaded before").PressKeys("enter").AssertContains("The columns have changed", "now called Lender")
	driver.OpenPath(t, "sales.csv").AssertNotContains("Loaded before")
}

func TestLoadRequiresPreview(t *testing.T) {
	u := setUpSecondWeek("")(t).PressKeys("3 j x 7 enter").AssertContains("previewed first")
	u.PressKeys("p n enter").AssertContains("Load 2 is done")
}

func TestStalePreviewIsRefused(t *testing.T) {
	for name, change := range map[string]func(*testing.T){
		"file": func(t *testing.T) { driver.WriteFile(t, week2File, csvHeader+"1,Alder Cycles,Other,1996,\n") },
		"table": func(t *testing.T) {
			queryDatabase(t, "warehouse.db", "UPDATE dim_store SET bank = 'Primary' WHERE store_id = 1")
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := setUpSecondWeek("n")(t)
			change(t)
			u.PressKeys("enter").AssertContains("Nothing was loaded")
			assertStoredRows(t, "SELECT count(*) FROM dim_store", "4")
			u.PressKeys("n enter").AssertContains("Load 2 is done")
		})
	}
}

func TestCancelledLoadWritesNothing(t *testing.T) {
	u := setUpSecondWeek("n")(t).PauseTasks().PressKeys("enter").AssertContains("Loading " + week2File)
	u.PressKeys("q").AssertContains("being written").PressKeys("enter ctrl+c").ResumeTasks().AssertContains("Cancelled: nothing was written")
	assertStoredRows(t, "SELECT count(*) FROM dim_store", "4")
	u.PressKeys("enter").AssertContains("Load 2 is done")
}

func TestGuardRequiresConfirmation(t *testing.T) {
	u := previewNextFile(t, csvHeader+"9,Fir Bikes,Reserve,2020,\n").AssertContains("would close 3 of 3", "press F").AssertNotContains("--force")
	u.PressKeys("n enter").AssertContains("refused").AssertNotContains("--force").PressKeys("p F enter n enter").AssertContains("refused")
	u.PressKeys("p F down enter").AssertContains("Forced").PressKeys("n enter").AssertContains("Load 2 is done", "--force")
	assertStoredRows(t, "SELECT store_id FROM dim_store WHERE valid_to = '9999-12-31'", "9")
}

func TestNewPreviewResetsForce(t *testing.T) {
	u := previewNextFile(t, csvHeader+"9,Fir Bikes,Reserve,2020,\n").PressKeys("F down enter d").SubmitText("2025-01-14")
	u.AssertNotContains("Forced").PressKeys("n enter").AssertContains("refused")
}

func TestOldFileAtNewTimeRequiresConfirmation(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File).PressKeys("6").AssertContains("load 1 has already read this file")
	u.PressKeys("d").SubmitText("2025-01-27").AssertContains("Check the warning").AssertNotContains("dimly undo")
	u.PressKeys("n enter").AssertContains("Load it anyway?", "already load 1").AssertNotContains("dimly undo").PressKeys("enter")
	assertStoredRows(t, "SELECT max(version) FROM dim_store", "2")
	u.PressKeys("n enter down enter").AssertContains("Load 3 is done")
	assertStoredRows(t, "SELECT bank FROM dim_store WHERE store_id = 1 ORDER BY version", "Guardian", "Primary", "Guardian")
}

func TestLateFileShowsWarning(t *testing.T) {
	openLoadedJob(t, week1File, week3File).PressKeys("8 o enter").AssertContains("This load is late").PressKeys("n enter").AssertContains("Load it anyway?").PressKeys("down enter")
	assertStoredRows(t, "SELECT valid_from FROM dim_store WHERE store_id = 1 ORDER BY version", "1900-01-01", "2025-01-13", "2025-01-20")
}

func TestEarliestFileShowsOnlyChangedFields(t *testing.T) {
	u := openLoadedJob(t, week2File).PressKeys("6").AssertContains("late", "bank Primary → Guardian").AssertNotContains("∅ →")
	u.PressKeys("n enter down enter 9 enter").AssertContains("bank: Primary → Guardian")
}

func TestEveryStepHintReportsMissingColumn(t *testing.T) {
	u := openLoadedJob(t, week1File).AssertContains("o picks a newer one")
	driver.WriteFile(t, "old_2024-12-30.csv", "Store ID,Name,Opened,Phone\n1,Alder,1996,\n2,Birch Bikes,1987,\n3,Cedar Wheels,2001,\n")
	const hint = "lacks 1 mapped column. Press 6"
	u.PressKeys("o").SubmitText("old").AssertContains(hint).PressKeys("3").AssertContains(hint).PressKeys("5").AssertContains(hint)
	u.PressKeys("6").AssertContains("- bank ‹ optional").PressKeys("space enter n enter down enter").AssertContains("Load 2 is done")
	u.PressKeys("z").AssertNotContains("edited").PressKeys("o").SubmitText(week2File).AssertContains("bank Guardian → Primary")
}

func TestLookupHintNamesShortcutInsteadOfFlag(t *testing.T) {
	u := openLookup(t)
	driver.WriteFile(t, "visits.csv", "shop,day\n1,2025-01-07\n")
	u.PressKeys("d").MoveToOption("sold").PressKeys("enter o").SubmitText("visits").AssertContains("column for store_id with m").AssertNotContains("--")
	u.PressKeys("m").MoveToOption("shop").PressKeys("enter").AssertNotContains("--")
}

func TestChangedColumnsOpenOneDialog(t *testing.T) {
	const rows = "1,Alder Cycles,Primary,1996,555-0101,North\n"
	t.Run("renamed and new", func(t *testing.T) {
		u := previewNextFile(t, "Store ID,Name,Lender,Opened,Phone,Area\n"+rows).AssertContains("- bank ‹ now called Lender", "+ Area ‹ ignore")
		u.AssertNotContains("+ Lender").PressKeys("down space space").AssertContains("add as Update").PressKeys("enter n enter s")
		assertStoredRows(t, "SELECT bank, area FROM dim_store WHERE valid_to = '9999-12-31'", "Primary|North")
		assertContains(t, driver.ReadFile(t, "job.yaml"), "Lender", "area")
	})
	t.Run("gone and ignored", func(t *testing.T) {
		u := previewNextFile(t, "Store ID,Name,Lender,Opened,Phone,Area\n"+rows).PressKeys("left")
		u.AssertContains("- bank ‹ removed", "+ Lender ‹ ignore", "+ Area ‹ ignore").PressKeys("enter n enter").AssertContains("Load 2 is done")
		assertStoredRows(t, "SELECT version, bank FROM dim_store WHERE store_id = 1", "1|Guardian")
	})
}

func TestRejectedRowsLinkToSetting(t *testing.T) {
	u := previewNextFile(t, csvHeader+"1,Alder Cycles,Guardian,soon,\n2,Birch Bikes,Other,1987,\n").AssertContains("1 rejected", "soon")
	u.PressKeys("e").MoveToOption("skip").PressKeys("enter n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT store_id, bank FROM dim_store WHERE valid_to = '9999-12-31' ORDER BY 1", "1|Guardian", "2|Other")
}

func TestLookupFindsFactVersions(t *testing.T) {
	u := openLookup(t).AssertContains("3 rows found the open version")
	u.PressKeys("d").MoveToOption("sold").PressKeys("enter").AssertContains("2 rows found", "1 missed")
	u.PressKeys("tab").AssertContains("miss 1 of 1", "2025-01-14").AssertNotContains("2025-01-07")
	u.PressKeys("t").MoveToOption("bank").PressKeys("enter w enter").AssertContains("Wrote 3 rows")
	latest := queryDatabase(t, "warehouse.db", "SELECT sk FROM dim_store WHERE store_id = 1 AND version = 3")
	assertEqual(t, driver.ReadFile(t, "sales_keyed.csv"),
		"store_id,sold,amount,sk,bank\n1,2025-01-07,40,1,Guardian\n1,2025-01-21,55,"+latest+",Primary\n3,2025-01-14,12,0,\n")
}
