package tui_test

import (
	"testing"

	"dimly/tui/internal/driver"
)

func TestUndatedFilePromptsForLoadDate(t *testing.T) {
	setUpFixture(t)
	driver.WriteFile(t, "export.csv", driver.ReadFile(t, week1File))
	u := driver.OpenPath(t, "job.yaml").PressKeys("6 o").SubmitText("export").AssertContains("name has no date")
	u.PressKeys("n enter").AssertContains("What date is this file from?").PressKeys("esc").AssertContains("Ready to load")
	u.PressKeys("enter enter").SubmitText("2024-12-30").AssertContains("2024-12-30", "as typed").PressKeys("n enter").AssertContains("Load 1 is done")
	u.PressKeys("o").SubmitText(week2File).AssertNotContains("late").PressKeys("n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT bank, valid_to FROM dim_store WHERE store_id = 1 ORDER BY version", "Guardian|2025-01-13", "Primary|9999-12-31")
}

func TestLoadedFileIsSkippedUntilReloaded(t *testing.T) {
	u := openLoadedJob(t, week1File)
	driver.WriteFile(t, "fix_2025-01-06.csv", csvHeader+"1,Alder Cycles,Harbour,1996,555-0101\n2,Birch Bikes,Reserve,1987,555-0102\n3,Cedar Wheels,Guardian,2001,\n")
	u.PressKeys("6 o").SubmitText("fix").PressKeys("n enter").AssertContains("Load 2 is done")
	u.PressKeys("o").SubmitText(week1File).AssertContains("Skipped: load 1").PressKeys("n enter").AssertContains("already loaded")
	assertStoredRows(t, "SELECT count(*), max(bank) FROM _dimly_loads, dim_store WHERE store_id = 1", "2|Harbour")
	u.PressKeys("p R").AssertContains("Harbour → Guardian").PressKeys("n enter").AssertContains("Load 3 is done", "--reload")
	assertStoredRows(t, "SELECT bank FROM dim_store WHERE store_id = 1", "Guardian")
}

func TestVersionsOmitMembersFirstSeenLater(t *testing.T) {
	openThreeWeeks(t).PressKeys("8 t").SubmitText("2025-01-08").AssertContains("1 first seen later").AssertNotContains("自転車の店").
		PressKeys("]").AssertContains("自転車の店").AssertNotContains("first seen later")
}

func TestRenamedFieldKeepsHistory(t *testing.T) {
	u := openLoadedJob(t, week1File).PressKeys("3").MoveToOption("Bank").PressKeys("r").SubmitText("lender")
	u.PressKeys("6 o").SubmitText(week2File).AssertContains("renamed to lender", "Guardian → Primary").PressKeys("n enter").AssertContains("Load 2 is done")
	assertStoredRows(t, "SELECT lender FROM dim_store WHERE store_id = 1 ORDER BY version", "Guardian", "Primary")
}
