package tui_test

import (
	"testing"

	"dimly/tui/internal/driver"
)

const (
	allRowsQuery = "SELECT * FROM dim_store ORDER BY sk"
	bankQuery    = "SELECT bank FROM dim_store WHERE store_id = 1 ORDER BY version"
)

// openRenamedKey opens the job after week 1, and a week in which store 2 became store 20.
func openRenamedKey(t *testing.T) *driver.Driver {
	t.Helper()
	setUpFixture(t)
	driver.WriteFile(t, week2File, renamedKeyRows)
	loadHeadless(t, readJob(t, "job.yaml"), week1File, week2File)
	return driver.OpenPath(t, "job.yaml")
}

func TestActionChangeFromNowOnKeepsHistory(t *testing.T) {
	u := setUpThreeWeeks("3 j j u")(t).AssertContains("From now on, or for the whole history?").PressKeys("esc").AssertNotContains("edited")
	u.PressKeys("u enter").AssertContains("edited", "Bank Update").PressKeys("i").AssertNotContains("From now on", "edited")
	assertStoredRows(t, bankQuery, "Guardian", "Primary", "Primary")
}

func TestActionChangeRebuildsHistoryAndSavesJob(t *testing.T) {
	u := setUpThreeWeeks("3 j j u down enter")(t).AssertContains("bank: insert → update", "7 → 6 versions", "Before 3 versions", "After 2 versions")
	before := queryDatabase(t, "warehouse.db", allRowsQuery)
	u.PressKeys("esc").AssertContains("Bank Insert").AssertNotContains("edited")
	u.PressKeys("u down enter enter").AssertContains("rebuilt, and the job saved", "Bank Update").AssertNotContains("edited")
	assertStoredRows(t, bankQuery, "Primary", "Primary")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "bank: update", "# finance asked for this")
	u.PressKeys("H").AssertContains("Nothing to do").PressKeys("esc 8 [").AssertContains("As of 2025-01-13")
	u.PressKeys("9 x").AssertContains("Only a load").PressKeys("u").AssertContains("Undo rebuild?").PressKeys("down enter").AssertContains("in the job too")
	assertStoredRows(t, allRowsQuery, before)
	u.PressKeys("s")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "bank: insert")
}

func TestSettingThatNeedsRebuildLeadsToPreview(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File).PressKeys("4").MoveToOption("Intervals").PressKeys("space").AssertContains("Press H to preview the rebuild")
	u.PressKeys("8 o").SubmitText(week3File).AssertContains("Press e to preview the rebuild").AssertNotContains("dimly rebuild")
	u.PressKeys("e").AssertContains("intervals: half-open → daily").PressKeys("enter").AssertContains("2 versioned")
	u.PressKeys("n enter").AssertContains("Load 4 is done")
	assertStoredRows(t, "SELECT valid_to FROM dim_store WHERE store_id = 1 ORDER BY version", "2025-01-12", "2025-01-19", "9999-12-31")
}

func TestRebuildOmitsChangesThatCannotBeReplayed(t *testing.T) {
	u := openThreeWeeks(t).PressKeys("4").MoveToOption("Intervals").PressKeys("space").MoveToOption("Missing keys").PressKeys("space H")
	u.AssertContains("cannot replay the change to missing_keys").PressKeys("e").AssertContains("only to later loads").PressKeys("enter").AssertContains("rebuilt")
	if j := readJob(t, "job.yaml"); j.MissingKeyPolicy != "keep" || j.IntervalStyle != "daily" {
		t.Fatalf("unexpected job:\n%s", j.FormatYAML())
	}
}

func TestRebuildRefusesValueThatDoesNotFit(t *testing.T) {
	u := setUpThreeWeeks("3 j j t down enter")(t).AssertContains("Press H").PressKeys("H").AssertContains("Guardian", "Nothing was written")
	u.PressKeys("enter").AssertContains("This is refused").PressKeys("e").AssertContains("In the table").PressKeys("z").AssertNotContains("Press H")
}

func TestRetractionIsPreviewedAndUndone(t *testing.T) {
	u := setUpThreeWeeks("9 j x")(t).AssertContains("Retract load 2", week2File, "7 → 5 versions")
	before := queryDatabase(t, "warehouse.db", allRowsQuery)
	u.PressKeys("enter").AssertContains("Load 2 is retracted", "retraction of load 2", week2File+" retracted").AssertNotContains("edited")
	assertStoredRows(t, bankQuery, "Guardian", "Primary")
	u.PressKeys("j j x").AssertContains("retracted already").PressKeys("8 [").AssertContains("As of 2025-01-06")
	u.PressKeys("9 g u down enter").AssertContains("Retraction of load 2 is undone").AssertNotContains("retracted")
	assertStoredRows(t, allRowsQuery, before)
}

func TestStaleRewriteIsPreviewedAgain(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File).PressKeys("9 x")
	loadHeadless(t, readJob(t, "job.yaml"), week3File)
	u.PressKeys("enter").AssertContains("Nothing was written: the table had changed", "7 → 5 versions")
	u.PauseTasks().PressKeys("enter ctrl+c").ResumeTasks().AssertContains("Cancelled: nothing was written")
	assertStoredRows(t, bankQuery, "Guardian", "Primary", "Primary")
}

func TestVersionsJoinsTwoKeys(t *testing.T) {
	u := openRenamedKey(t).PressKeys("8 G J").SubmitText("99").AssertContains("no such key").PressKeys("J").SubmitText("20").AssertContains("the selected key")
	u.PressKeys("J").SubmitText("2").AssertContains("Keep 20 2 becomes its alias").PressKeys("enter enter").AssertContains("20 has 2 versions")
	assertStoredRows(t, "SELECT sk, store_id, name FROM dim_store WHERE name LIKE 'Birch%' ORDER BY version", "2|20|Birch Bikes", "4|20|Birch & Co")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "{from: 2, to: 20}")
}

func TestSuggestedAliasKeepsHistory(t *testing.T) {
	u := previewNextFile(t, renamedKeyRows).PressKeys("J enter").AssertContains("alias: 2 → 20").PressKeys("enter")
	u.AssertContains("1 versioned").AssertNotContains("closed").PressKeys("n enter")
	assertStoredRows(t, "SELECT store_id, name FROM dim_store WHERE name LIKE 'Birch%' ORDER BY version", "20|Birch Bikes", "20|Birch & Co")
}

func TestOptionalAndPreviousFieldsLoad(t *testing.T) {
	u := openLoadedJob(t, week1File).PressKeys("3 j j v enter")
	driver.WriteFile(t, "next_2025-01-13.csv", "Store ID,Name,Bank,Opened\n1,Alder Cycles,Primary,1996\n2,Birch Bikes,Reserve,1987\n")
	u.PressKeys("8 o").SubmitText("next").AssertContains("phone ‹ optional")
	u.PressKeys("enter w").AssertContains("previous_bank previous from bank", "not in the file")
	u.PressKeys("esc n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT bank, previous_bank, phone FROM dim_store WHERE store_id = 1 AND version = 2", "Primary|Guardian|555-0101")
}

func TestDatabaseWithoutJobFileIsRebuilt(t *testing.T) {
	openRenamedKey(t)
	driver.OpenPath(t, "warehouse.db").PressKeys("G J").SubmitText("2").PressKeys("enter enter").AssertContains("The history is rebuilt", "20 has 2 versions")
	assertEqual(t, driver.ReadFile(t, "job.yaml"), storeJobYAML)
}

func TestWhatIfActionsLeadToRebuild(t *testing.T) {
	u := setUpThreeWeeks("8 w")(t).MoveToOption("Bank").PressKeys("p A down enter").AssertContains("bank: insert → punch-through").PressKeys("enter")
	u.PressKeys("w").AssertContains("Bank punch-through").AssertNotContains("1 edit")
	assertStoredRows(t, bankQuery, "Primary", "Primary")
}

func TestIgnoredColumnIsNotNewAfterRetraction(t *testing.T) {
	const header = "Store ID,Name,Bank,Opened,Phone,Area\n"
	setUpFixture(t)
	for _, file := range []string{week1File, week2File, week3File} {
		driver.WriteFile(t, file, header+"1,Alder Cycles,"+file+",1996,,North\n")
	}
	loadHeadless(t, readJob(t, "job.yaml"), week1File, week2File)
	u := driver.OpenPath(t, "job.yaml").PressKeys("9 x enter o").SubmitText(week3File)
	u.AssertContains("1 versioned").AssertNotContains("The columns have changed")
}

func TestRetractionThatOrphansRowsRequiresForce(t *testing.T) {
	u := openLoadedJob(t, week1File, week2File)
	queryDatabase(t, "warehouse.db", "CREATE TABLE visit (store_sk INTEGER REFERENCES dim_store (sk))")
	queryDatabase(t, "warehouse.db", "INSERT INTO visit SELECT sk FROM dim_store WHERE store_id = 4")
	u.PressKeys("9 x").AssertContains("A guard stops this", "visit").AssertNotContains("--force", "in Preview").PressKeys("enter").AssertContains("This is refused")
	u.PressKeys("F down enter").AssertContains("forced").PressKeys("enter").AssertContains("Load 2 is retracted")
	assertStoredRows(t, bankQuery, "Guardian")
}
