package tui_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"dimly/tui/internal/driver"
)

const versionsQuery = "SELECT name, bank, valid_to FROM dim_store WHERE store_id = 1 ORDER BY version"

// openInbox opens the store job with the pattern in/stores_*.csv, which matches copies of files.
func openInbox(t *testing.T, files ...string) *driver.Driver {
	t.Helper()
	setUpFixture(t)
	driver.WriteFile(t, "job.yaml", strings.Replace(storeJobYAML, week1File, "in/stores_*.csv", 1))
	copyToInbox(t, files...)
	return driver.OpenPath(t, "job.yaml")
}

func copyToInbox(t *testing.T, files ...string) {
	t.Helper()
	for _, file := range files {
		driver.WriteFile(t, "in/"+file, driver.ReadFile(t, file))
	}
}

// openMixedInbox opens an inbox with a loaded file, a changed one, a late one and a new one.
func openMixedInbox(t *testing.T) *driver.Driver {
	t.Helper()
	u := openInbox(t, week1File, week3File).PressKeys("n n enter")
	copyToInbox(t, week2File)
	driver.WriteFile(t, "in/"+week3File, strings.Replace(driver.ReadFile(t, week3File), "& Sons", "& Daughters", 1))
	driver.WriteFile(t, "in/stores_2025-01-27.csv", strings.Replace(driver.ReadFile(t, week3File), "Primary", "Union", 1))
	return u.PressKeys("o")
}

func TestInboxLoadsEveryNewDateAndRefreshesAfterUndo(t *testing.T) {
	u := openInbox(t, week1File, week2File, week3File).AssertContains("+ 3 new", "2025-01-13")
	u.PressKeys("n").AssertContains("3 dates", "compared with the table as it is now")
	u.PressKeys("j enter").AssertContains("自転車の店", "one date of several").PressKeys("esc").AssertContains("3 dates")
	if _, err := os.Stat("warehouse.db"); err == nil {
		t.Fatal("the preview created the database")
	}
	u.PressKeys("n enter y").AssertContains("Loaded 3 of 3 dates, as loads 1 to 3")
	assertEqual(t, u.GetClipboardText(), "dimly load job.yaml")
	assertStoredRows(t, versionsQuery, "Alder Cycles|Guardian|2025-01-13", "Alder Cycles|Primary|2025-01-20", "Alder & Sons|Primary|9999-12-31")
	u.PressKeys("o").AssertContains("= 3 loaded", "Every file is loaded")
	u.PressKeys("9 u down enter o").AssertContains("+ 1 new = 2 loaded")
	u.PressKeys("n").AssertContains("Load date 2025-01-20", "~ 2 versioned")
}

func TestInboxConfirmsLateFileAndCorrectsChangedFile(t *testing.T) {
	u := openMixedInbox(t).AssertContains("+ 2 new ~ 1 changed = 1 loaded", "stores_2025-01-13.csv late", "differs from 2")
	u.PressKeys("n n enter").AssertContains("Load them anyway?", "2025-01-13").PressKeys("down enter").AssertContains("Loaded 3 of 3 dates")
	assertStoredRows(t, versionsQuery,
		"Alder Cycles|Guardian|2025-01-13", "Alder Cycles|Primary|2025-01-20", "Alder & Daughters|Primary|2025-01-27", "Alder & Sons|Union|9999-12-31")
}

func TestDatesStopAtTheFirstRefusal(t *testing.T) {
	u := openInbox(t, week1File, week3File)
	driver.WriteFile(t, "in/"+week2File, csvHeader+"9,Fir Bikes,Reserve,2020,\n") // only the load of week 1 makes it a mass close
	u.PressKeys("r n n enter").AssertContains("Stopped at 2025-01-13. Loaded 1 of 3 dates, as load 1.", "not loaded")
	assertStoredRows(t, "SELECT count(*) FROM dim_store WHERE sk > 0", "3")
	u.PressKeys("p").AssertContains("2 dates", "refused").PressKeys("n enter").AssertContains("No date can be loaded")
	u.PressKeys("p enter F down enter n enter").AssertContains("Load 2 is done", "--force").PressKeys("p").AssertContains("1 date", week3File)
}

func TestDateWhoseFileChangedAfterThePreviewIsNotLoaded(t *testing.T) {
	u := openInbox(t, week1File, week2File).PressKeys("n n")
	driver.WriteFile(t, "in/"+week2File, driver.ReadFile(t, week3File))
	u.PressKeys("enter").AssertContains("Loaded 1 of 2 dates", "the file has changed since the preview")
	assertStoredRows(t, versionsQuery, "Alder Cycles|Guardian|9999-12-31")
}

func TestPartsOfASnapshotAreOfferedTogether(t *testing.T) {
	u := openInbox(t, week1File)
	driver.WriteFile(t, "in/stores_2025-01-06_south.csv", csvHeader+"9,Fir Bikes,Reserve,2020,\n")
	u.PressKeys("r enter").AssertContains("All 2 files of 2025-01-06").PressKeys("enter").AssertContains("+ 4 new")
	u.PressKeys("n enter").AssertContains("in/stores_2025-01-06_south.csv --at 2025-01-06")
}

// openInboxWithChangedPart opens an inbox whose loaded snapshot has two parts, of which one has changed since.
func openInboxWithChangedPart(t *testing.T) *driver.Driver {
	t.Helper()
	u := openInbox(t, week1File)
	driver.WriteFile(t, "in/stores_2025-01-06_south.csv", csvHeader+"9,Fir Bikes,Reserve,2020,\n")
	u.PressKeys("r n n enter")
	driver.WriteFile(t, "in/"+week1File, strings.Replace(driver.ReadFile(t, week1File), "Guardian", "Union", 1))
	return u.PressKeys("o")
}

func TestMarkedPartOfASnapshotOffersTheOtherParts(t *testing.T) {
	u := openInboxWithChangedPart(t).PressKeys("a enter").AssertContains("All 2 files of 2025-01-06")
	u.PressKeys("enter n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT valid_to FROM dim_store WHERE store_id = 9", "9999-12-31")
}

func TestUndatedFileDoesNotSplitAChangedSnapshot(t *testing.T) {
	u := openInboxWithChangedPart(t)
	driver.WriteFile(t, "in/stores_extra.csv", csvHeader+"8,Elm Bikes,Reserve,2020,\n")
	u.PressKeys("r").AssertContains("1 dated file", "Undated files are a separate load")
	u.PressKeys("n").AssertContains("2025-01-06 2 files").AssertNotContains("--reload")
	u.PressKeys("enter n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT valid_to FROM dim_store WHERE store_id = 9", "9999-12-31")
}

func TestEmptyInboxFindsALaterFile(t *testing.T) {
	u := openInbox(t).AssertContains("No file matches").PressKeys("6").AssertContains("No file matches the job's pattern")
	copyToInbox(t, week1File)
	u.PressKeys("o n").AssertContains("+ 3 new")
}

func TestNewJobKeepsItsPatternAndVariable(t *testing.T) {
	setUpFixture(t)
	copyToInbox(t, week1File, week2File)
	t.Setenv("STORE_INBOX", "in")
	u := driver.OpenPath(t, "").PressKeys("o").SubmitText("${STORE_INBOX}/stores_*.csv").AssertContains("自転車の店")
	u.PressKeys("o j enter").AssertContains("Load date 2025-01-06").PressKeys("s").SubmitText("new")
	assertEqual(t, readJob(t, "new.yaml").Source.Path, "${STORE_INBOX}/stores_*.csv")
}

func TestFilesMarkedInThePickerLoadByDateOrAsOne(t *testing.T) {
	u := openLoadedJob(t, week1File).PressKeys("8 o space space enter").AssertContains("One load for each date")
	u.PressKeys("enter n enter").AssertContains("Loaded 2 of 2 dates", "dimly load job.yaml "+week2File+" "+week3File+" --at-from-name")

	u = openLoadedJob(t)
	driver.WriteFile(t, "z_north.csv", csvHeader+"8,Elm Bikes,Reserve,2020,\n")
	driver.WriteFile(t, "z_south.csv", csvHeader+"9,Fir Bikes,Reserve,2020,\n")
	u.PressKeys("8 o").MoveToOption("z_north").PressKeys("space space enter").AssertContains("2 files", "+ 2 new")
	u.PressKeys("d").SubmitText("2025-01-06").PressKeys("n enter").AssertContains("z_north.csv z_south.csv --at 2025-01-06")
}

func TestInboxListsAThousandFiles(t *testing.T) {
	u := openInbox(t)
	for day := range 1000 {
		driver.WriteFile(t, time.Date(2022, 1, 1+day, 0, 0, 0, 0, time.UTC).Format("in/stores_2006-01-02.csv"), csvHeader+"1,Alder,Guardian,1996,\n")
	}
	u.PressKeys("r").AssertContains("+ 1,000 new", "2024-09-26").PressKeys("G a").AssertContains("2022-01-01", "1,000 marked files")
}

func TestOpeningDateWithNewColumnShowsPrompt(t *testing.T) {
	u := openInbox(t, week1File).PressKeys("n n enter")
	copyToInbox(t, week2File)
	driver.WriteFile(t, "in/"+week3File, "Region,"+csvHeader+"N,1,Alder Cycles,Primary,1996,\nS,2,Birch Bikes,Reserve,1988,\n")
	u.PressKeys("o n").AssertContains("(new column)").PressKeys("j enter").AssertContains("1 new column", "Region")
}

func TestAuxiliaryScreenReturnsToTheInbox(t *testing.T) {
	u := openInbox(t, week1File, week2File).PressKeys("w").AssertContains("What if")
	u.PressKeys("esc").AssertContains("Inbox", "+ 2 new").PressKeys("esc").AssertContains("Separator")
}

func TestSourceScreenShowsCurrentFileName(t *testing.T) {
	openInbox(t, week1File, week2File).PressKeys("1").AssertContains("stores_*.csv", "File "+week2File)
}

func TestInboxShowsTheEndOfALongFileName(t *testing.T) {
	const name = "stores_from_the_weekly_export_of_the_erp_system_2025-01-06_south.csv"
	u := openInbox(t).ResizeTerminal(80, 24)
	driver.WriteFile(t, "in/"+name, driver.ReadFile(t, week1File))
	u.PressKeys("r").AssertContains(name).AssertAllSizes()
}
