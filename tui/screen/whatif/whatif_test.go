package whatif_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"dimly/tui/internal/driver"
)

const (
	jobYAML = `table: shops
source: shops_2025-01-06.csv
keys: [id]
fields:
  bank: insert
  staff: {action: update, type: integer}
  phone: punch-through
`
	csvHeader = "id,bank,staff,phone,note\n"
	week1CSV  = csvHeader + "1,Guardian,5,555-0101,\n2,Reserve,8,555-0102,\n"
	week2CSV  = csvHeader + "1,Guardian,6,555-0101,\n2,Primary,8,555-0102,\n"
)

// previewWeek2 loads week 1, and previews week2.
func previewWeek2(t *testing.T, week2 string) *driver.Driver {
	t.Helper()
	driver.SetUpDirectory(t, map[string]string{"job.yaml": jobYAML, "shops_2025-01-06.csv": week1CSV, "shops_2025-01-13.csv": week2})
	return driver.OpenPath(t, "job.yaml").PressKeys("6 n enter o enter")
}

func TestActionOverrideChangesVersions(t *testing.T) {
	u := previewWeek2(t, week2CSV).PressKeys("n enter n j w").AssertContains("line 3 of shops_2025-01-13.csv", "= unchanged", "2025-01-14 (the day after the latest load)")
	u.MoveToOption("staff").PressKeys("enter").TypeText("9").AssertContains("8 → 9", "1 1900-01-01 2025-01-13 Reserve 8", "~ 2 2025-01-13 9999-12-31 Primary 9").PressKeys("enter")
	u.PressKeys("p").AssertContains("~ 1 1900-01-01 2025-01-13 Reserve 9", "* 2 edits")
	u.PressKeys("space").AssertContains("~ 2 2025-01-13 2025-01-14 Primary 8", "+ 3 2025-01-14 9999-12-31 Primary 9", "1 versioned").AssertGolden("insert")
	u.PressKeys("z").AssertContains("= unchanged").AssertNotContains("edits")
}

func TestLoadIgnoresOverrides(t *testing.T) {
	u := previewWeek2(t, week2CSV).PressKeys("w").AssertContains("line 3", "Reserve → Primary", "as of 2025-01-13")
	u.PressKeys("enter").SubmitText("Imagined").AssertContains("Reserve → Imagined").PressKeys("u").AssertContains("2 overwritten")
	u.PressKeys("7 n s").AssertContains("What if", "Imagined")
	u.PressKeys("esc").AssertContains("Reserve → Primary").AssertNotContains("edited").PressKeys("n enter n j").AssertContains("2 has 2 versions", "Primary")
	u.PressKeys("w").AssertNotContains("Imagined", "*")
	if driver.ReadFile(t, "shops_2025-01-13.csv") != week2CSV || driver.ReadFile(t, "job.yaml") != jobYAML || strings.Contains(driver.ReadFile(t, "warehouse.db"), "Imagined") {
		t.Error("an override was written to disk")
	}
}

func TestInitialCursorIsOnChangedField(t *testing.T) {
	previewWeek2(t, week2CSV).PressKeys("tab w").AssertContains("line 2", "▌ staff update 6 5 → 6")
}

func TestActionOverridesCanBeCommittedAndUndone(t *testing.T) {
	u := previewWeek2(t, week2CSV).PressKeys("w u enter").SubmitText("Imagined").PressKeys("A").AssertContains("From now on")
	u.PressKeys("enter esc").AssertContains("~ edited", "2 overwritten").AssertNotContains("Imagined")
	u.PressKeys("z").AssertContains("1 versioned").AssertNotContains("edited")
}

func TestInvalidValuesAndRepeatedKeysShowErrors(t *testing.T) {
	u := previewWeek2(t, week2CSV).PressKeys("w").MoveToOption("staff").PressKeys("enter").TypeText("many").AssertContains("! rejected", `"many"`, "would be refused")
	u.PressKeys("esc").AssertContains("~ versioned").AssertNotContains("many")
	u.PressKeys("g space").AssertContains("Only a field has an action").PressKeys("enter").SubmitText("1").AssertContains("lines 2 and 3").AssertGolden("repeated")
	u.PressKeys("enter").SubmitText("3").AssertContains("+ new", "+ 1 1900-01-01 9999-12-31 Primary")
	u.PressKeys("left").AssertContains("line 2", "5 → 6").AssertNotContains("*").PressKeys("left").AssertContains("line 2").PressKeys("right right").AssertContains("line 3")
}

func TestShortRowIsRejectedUntilEdited(t *testing.T) {
	u := previewWeek2(t, csvHeader+"1,Guardian\n").PressKeys("w").AssertContains("! rejected", "2 cells")
	u.MoveToOption("staff").PressKeys("enter").SubmitText("7").AssertContains("5 → 7")
}

func TestEmptyTableOrFileShowsHint(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"job.yaml": jobYAML, "shops_2025-01-06.csv": week1CSV})
	driver.OpenPath(t, "job.yaml").PressKeys("j w").AssertContains("line 3", "+ new", "Load a file first")
	if _, err := os.Stat("warehouse.db"); err == nil {
		t.Error("what-if made a database")
	}
	driver.WriteFile(t, "shops_2025-01-06.csv", csvHeader)
	driver.OpenPath(t, "job.yaml").PressKeys("w").AssertContains("no rows to try").PressKeys("enter esc").AssertContains("1 Source")
}

func TestLargeFileSimulatesCurrentRowFirst(t *testing.T) {
	var file strings.Builder
	for id := range 25_000 {
		fmt.Fprintf(&file, "%d,Guardian,5,555-0101,\n", 25_000-id)
	}
	u := previewWeek2(t, csvHeader+file.String()).PressKeys("1 G w").AssertContains("line 25001", "24,998 new").PauseTasks().PressKeys("enter").TypeText("X")
	for range 20 {
		if !strings.Contains(u.GetScreenText(), "Guardian → X") {
			u.RunTask(0)
		}
	}
	u.AssertContains("Guardian → X", "for the row alone").ResumeTasks().AssertContains("Guardian → X", "24,998 new ~ 2 versioned").AssertNotContains("on its own")
}

// Replies may arrive in any order, interleaved with key presses.
func TestOutOfOrderRepliesConverge(t *testing.T) {
	u, random := previewWeek2(t, week2CSV), rand.New(rand.NewPCG(1, 2))
	keys := strings.Fields("w w w enter esc space left right j k i p 1 1")
	for range 10 {
		u.PauseTasks()
		for range 25 {
			u.PressKeys(keys[random.IntN(len(keys))])
			for range random.IntN(6) {
				u.RunTask(random.IntN(8))
			}
		}
		u.ResumeTasks()
		for !strings.Contains(u.GetScreenText(), "1 Source") || strings.Contains(u.GetScreenText(), "╭") {
			u.PressKeys("esc")
		}
		u.PressKeys("1 g w").AssertContains("line 2", "in memory only").AssertNotContains("*", "on its own").PressKeys("esc")
	}
}
