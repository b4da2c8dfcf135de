package lessons_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

func startDemo(t *testing.T) *driver.Driver {
	t.Helper()
	return driver.Start(t, tui.Options{IsDemo: true, OpensLessons: true})
}

// openLessonPage opens a page of a lesson. Both numbers are 1-based.
func openLessonPage(u *driver.Driver, lesson, page int) *driver.Driver {
	return u.PressKeys(strconv.Itoa(lesson) + strings.Repeat(" space", page-1))
}

func TestSpaceAdvancesThroughAllPages(t *testing.T) {
	u := startDemo(t).AssertGolden("menu").PressKeys("space")
	for lesson, pages := range []int{6, 7, 6, 5, 6, 4} {
		for page := range pages {
			u.AssertContains("Lesson "+strconv.Itoa(lesson+1)+" of 6", strings.Repeat("● ", page+1)).AssertNotContains("more below", "could not run", "%!")
			if page == []int{4, 2, 1, 3, 3, 0}[lesson] {
				u.AssertGolden("lesson" + strconv.Itoa(lesson+1))
			}
			u.ResizeTerminal(40, 12).ResizeTerminal(120, 24).AssertNotContains("more below").ResizeTerminal(160, 48).ResizeTerminal(80, 24).PressKeys("space")
		}
	}
	u.AssertContains("✓ Why keep history", "✓ Facts find their version").PressKeys("enter").AssertContains("1 Source", "This is week 1", "6 skips to the preview.")
	u.PressKeys("6").AssertContains("193 new").PressKeys("n enter").AssertContains("Week 1 is in")
	u.PressKeys("o enter").AssertContains("Week 2 of 3", "Northbridge → Bluewater").PressKeys("n enter n").AssertContains("loads week 3")
	u.PressKeys("o enter n enter n").AssertContains("101 has 3 versions", "n leads to undo, and * to the orders.")
}

func TestMisconceptionPagesShowSupportingData(t *testing.T) {
	u := startDemo(t)
	openLessonPage(u, 6, 3).AssertContains("‘update the dimension’ off, the step just inserts", "5481 999 2025-01-09 0",
		"After 541 lookups, the table has gained 0 rows, 0 rows differ, and store 999 has 0 versions")
	openLessonPage(u, 2, 2).AssertContains("1 Tallgrass 21 ~ 1 Tallgrass 21→24 ~ 1 Tallgrass 21→24 + 2 Tallgrass 24")
	openLessonPage(u, 2, 3).AssertContains("Punch through is the same as Update",
		"1 Stonegate 5 1 Stonegate 5 ~ 1 Stonegate 5→7 2 Northbridge 5 ~ 2 Northbridge 5→7 ~ 2 Northbridge 5→7 + 3 Northbridge 7")
	openLessonPage(u, 2, 4).AssertContains("hybrids do not work",
		"102 address insert 35 rue de la Gare versioned 2", "103 employees update 24 overwritten 1", "104 year_opened punch-through 1981 overwritten 1")
	openLessonPage(u, 2, 6).AssertContains("Update fields made a version", "2024-12-30 1991 33", "+ 2 2024-12-30 9999-12-31 1981 43")
	openLessonPage(u, 2, 7).AssertContains("years_open as Insert 198", "years_open as Update 2 ")
	openLessonPage(u, 4, 1).AssertContains("Several versions after a first load", "8 107 Juniper Wheels", "167 266 Juniper Wheels", "1 key has rows with different values")
	openLessonPage(u, 4, 2).AssertContains("200 new", "200 unchanged", "0 stores have more than one version")
	openLessonPage(u, 4, 3).AssertContains("Unique rows removes duplicates", "10 Cycles Bélanger 152 CYCLES BELANGER 142", "meets 0 of these pairs", "finds 4")
}

func TestLessonDataMatchesText(t *testing.T) {
	u := startDemo(t)
	openLessonPage(u, 1, 3).AssertContains("says Bluewater, and that is wrong: it was Northbridge")
	openLessonPage(u, 1, 4).AssertContains("✓ 2024-12-25 101 Alder Cycles Northbridge")
	openLessonPage(u, 1, 6).AssertContains("Latest only 204", "Daily copies 3,018", "With history 214")
	openLessonPage(u, 2, 5).AssertContains("~ 1 Tailwind Sports 15 206-555-0150", "+ 2 Tailwind Bike & Ski 19 206-555-0150")
	openLessonPage(u, 3, 5).AssertContains(`"end_date" = '9999-12-31'`, "004 654321", "006 115115").AssertNotContains("432432")
	openLessonPage(u, 3, 6).AssertContains("date('2017-01-02')", "004 432432").AssertNotContains("115115", "654321")
	openLessonPage(u, 4, 4).AssertContains("251 CYCLES BELANGER Québec 0 is left out", "Boise 1 stays", "Burlington 5 stays").AssertNotContains("until you decide")
	openLessonPage(u, 5, 2).AssertContains("+ 213 2 2024-12-30 2025-01-06 Bluewater", "~ 201 3")
	openLessonPage(u, 5, 3).AssertContains("214 and 214 rows", "aside, 0 rows differ")
	openLessonPage(u, 5, 6).AssertContains("- 215 4", "214 rows again", "back: 0 rows differ")
	openLessonPage(u, 6, 2).AssertContains("5050 101 2024-12-18 1 1 Northbridge", "5457 101 2025-01-08 209 3 Bluewater")
	openLessonPage(u, 6, 4).AssertContains("Stonegate 320,831 307,262 -13,569")
}

func TestExploreOpensCopyOfLessonData(t *testing.T) {
	u := openLessonPage(startDemo(t), 5, 1).PressKeys("e").AssertContains("101 has 2 versions", "L goes back")
	u.PressKeys("L").AssertContains("A file goes missing").PressKeys("space e").AssertContains("101 has 3 versions")
	u.PressKeys("3 U enter L").AssertContains("It turns up late").PressKeys("e").AssertContains("Unsaved edits").
		MoveToOption("Discard").PressKeys("enter").AssertContains("101 has 3 versions")
	u.PressKeys("L left left").AssertContains("Lesson 4 of 6").PressKeys("e").AssertContains("Swichback")
	u.PressKeys("L esc").AssertContains("Try it yourself").PressKeys("esc").AssertContains("Swichback")
}

func TestLongPageScrollsOnSmallScreen(t *testing.T) {
	u := openLessonPage(startDemo(t), 3, 3).ResizeTerminal(60, 14).AssertContains("more below").AssertNotContains("stay as they were")
	u.PressKeys(strings.Repeat("down ", 20)).AssertContains("stay as they were").AssertNotContains("more below")
}

func TestLessonsPreserveOpenJob(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"mine.csv": "id,name\n1,Ada\n"})
	driver.OpenPath(t, "mine.csv").PressKeys("3 U L 1").AssertContains("A list of stores").PressKeys("L").AssertContains("mine.csv", "name Update")
	driver.OpenPath(t, "").PressKeys("L 3").AssertContains("four users").PressKeys("L").AssertContains("Try the demo").PressKeys("d").
		AssertContains("four users").PressKeys("L").AssertContains("Alder Cycles")
}

func TestTemporaryFilesAreRemovedOnExit(t *testing.T) {
	driver.SetUpDirectory(t, nil)
	tempDirectory := t.TempDir()
	t.Setenv("TMPDIR", tempDirectory)
	u := openLessonPage(startDemo(t), 1, 5).PressKeys("e s").SubmitText("kept").AssertContains("Saved")
	u.PressKeys("L e L").PauseTasks().PressKeys("2 e")
	u.RunTask(0) // the program exits with tasks pending
	u.RunTask(0)
	u.Model.Close()
	if left, err := os.ReadDir(tempDirectory); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
	if entries, err := os.ReadDir("."); err != nil || len(entries) != 1 {
		t.Errorf("the working directory holds %v, %v", entries, err)
	}
	driver.OpenPath(t, filepath.Join("kept", "stores.yaml")).PressKeys("8").AssertContains("101 has 3 versions")
}

func TestFailedLessonShowsErrorAndRetries(t *testing.T) {
	u, tempDirectory := startDemo(t), filepath.Join(t.TempDir(), "not-yet")
	t.Setenv("TMPDIR", tempDirectory)
	u.PressKeys("3").AssertContains("no such file", "Press 3 to try again")
	if err := os.Mkdir(tempDirectory, 0o700); err != nil {
		t.Fatal(err)
	}
	u.PressKeys("3").AssertContains("111111")
}
