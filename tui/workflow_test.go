package tui_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui"
	"dimly/tui/internal/driver"
)

// generateStores returns a file with more rows than the grid cache and the profile sample, followed by last.
func generateStores(last string) string {
	var text strings.Builder
	text.WriteString("id,name,level\n")
	for i := 1; i <= 6000; i++ {
		fmt.Fprintf(&text, "%d,Store %d,%d\n", i, i, i%100)
	}
	return text.String() + last
}

func TestGridSearchFilterSortCopyAndExport(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"many.csv": generateStores("")})
	u := driver.OpenPath(t, "many.csv").PressKeys("G").AssertContains("6,000 of 6,000", "Store 6000")
	u.PressKeys("/").SubmitText("store 4321").AssertContains("4,321 of 6,000")
	assertEqual(t, u.PressKeys("y").GetClipboardText(), "Store 4321")
	u.PressKeys("&").SubmitText("name: 599").AssertContains("16 of 6,000 rows")
	u.PressKeys("^ l S S")
	assertEqual(t, u.PressKeys("Y").GetClipboardText(), "line,id,name,level\n6000,5999,Store 5999,99\n")
	u.PressKeys("E").SubmitText("many.csv").AssertContains("Nothing was written").PressKeys("esc")
	u.PressKeys("E").SubmitText("some.json").AssertContains("Wrote 16 rows")
	assertContains(t, driver.ReadFile(t, "some.json"), `"Store 1599"`)
	u.PressKeys("E").SubmitText("some.json").AssertContains("already exists").PressKeys("esc esc").AssertContains("5,999 of 6,000")
}

func TestWideGridPinsKeyColumn(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"wide.csv": "id,alpha,beta,gamma,omega\nk7" + strings.Repeat(","+strings.Repeat("w", 28), 4) + "\n"})
	driver.OpenPath(t, "wide.csv").AssertNotContains("omega").PressKeys("$").AssertContains("omega", "k7").AssertNotContains("alpha")
}

func TestRowBeyondSampleChangesProposedType(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"many.csv": generateStores("6001,Last,007\n")})
	u := driver.StartPaused(t, tui.Options{Path: "many.csv"})
	for !strings.Contains(u.GetScreenText(), "first 5,000 rows") {
		u.RunTask(0)
	}
	u.PressKeys("3 j r").ResumeTasks().SubmitText("title").PressKeys("6 n enter down enter") // the whole file is read while the dialog is open
	assertStoredRows(t, "SELECT title, level FROM dim_many WHERE id = 6001", "Last|007")
}

func TestReadSettingsArePreviewedAndSaved(t *testing.T) {
	u := setUpOpenPath("latin.csv", "")(t).AssertContains("line 2", "not UTF-8").PressKeys("6").AssertContains("not UTF-8")
	u.PressKeys("e").MoveToOption("windows-1251").AssertContains("Cafй").PressKeys("up up").AssertContains("Café ␛[31mRot").PressKeys("esc").AssertContains("not UTF-8")
	u.PressKeys("e down enter").AssertContains("set decimal").PressKeys("e").MoveToOption("1.234,5").PressKeys("enter")
	u.AssertContains("set date_format").PressKeys("e").MoveToOption("day first").PressKeys("enter").AssertNotContains("text?")
	u.PressKeys("6 n enter down enter s enter")
	assertStoredRows(t, "SELECT name, price, since FROM dim_latin WHERE id = 2", "Müller|2500|2024-04-03")
	source := readJob(t, "dim_latin.yaml").Source
	assertEqual(t, source.Encoding+" "+source.DecimalMark+" "+source.DateFormat, "windows-1252 , DD/MM/YYYY")
}

func TestControlCharactersAreSanitizedOnEveryScreen(t *testing.T) {
	const controlSequence = "\x1b]0;x\a\u009b2J\u202e"
	driver.SetUpDirectory(t, map[string]string{"a\x1b[2J.csv": "id,n" + controlSequence + "\nk" + controlSequence + ",v" + controlSequence + "\n"})
	u := driver.OpenPath(t, "").PressKeys("G enter")
	for key := range strings.FieldsSeq("enter esc 2 3 j r esc 4 5 6 enter esc 7 enter down enter 8 enter enter esc esc 9 enter enter esc Q enter esc e esc o esc") {
		if strings.ContainsAny(u.PressKeys(key).Model.View().Content, "\u202e\a") { // the driver checks the rest
			t.Fatalf("after %s:\n%q", key, u.GetScreenText())
		}
	}
	u.AssertContains(value.SanitizeForTerminal("k\x1b]"))
}

func TestEditsAreUndoneAndSavedWithTheComments(t *testing.T) {
	u := setUpOpenPath("job.yaml", "3 U")(t).AssertContains("Set 4 columns to Update", "edited").PressKeys("z").AssertNotContains("edited")
	u.MoveToOption("Bank").PressKeys("p q").AssertContains("Unsaved edits").PressKeys("enter")
	if !u.HasQuit {
		t.Fatal("the workbench did not quit")
	}
	assertContains(t, driver.ReadFile(t, "job.yaml"), "# Weekly stores.", "bank: punch-through", "# finance asked for this", "name: insert")
}

func TestSaveConfirmsOverwriteOfExternalChange(t *testing.T) {
	u := setUpOpenPath("job.yaml", "3 j u")(t)
	driver.WriteFile(t, "job.yaml", storeJobYAML+"# a later thought\n")
	u.PressKeys("s").AssertContains("changed by something else").PressKeys("esc")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "name: insert")
}

func TestRecentJobs(t *testing.T) {
	setUpFixture(t)
	options := tui.Options{ConfigDirectory: t.TempDir()}
	driver.Start(t, options).AssertNotContains("recent").MoveToOption(week1File).PressKeys("enter s").SubmitText("mine")
	driver.Start(t, options).AssertContains("mine.yaml recent").MoveToOption("job.yaml").PressKeys("enter")
	workingDirectory, _ := os.Getwd()
	t.Chdir(t.TempDir())
	driver.Start(t, options).MoveToOption("mine.yaml").PressKeys("enter").AssertContains("Alder Cycles").PressKeys("R").
		MoveToOption("job.yaml").PressKeys("enter").AssertContains("dim_store ")
	if err := os.Remove(workingDirectory + "/mine.yaml"); err != nil {
		t.Fatal(err)
	}
	driver.Start(t, options).AssertContains("job.yaml").AssertNotContains("mine.yaml")
}

func TestLoadWithoutJobFileAddsDatabaseToRecentList(t *testing.T) {
	setUpFixture(t)
	settings := t.TempDir()
	driver.Start(t, tui.Options{ConfigDirectory: settings, Path: week1File}).PressKeys("6 n enter").AssertContains("Load 1 is done")
	driver.Start(t, tui.Options{ConfigDirectory: settings}).AssertContains("▌ warehouse.db recent").PressKeys("enter").AssertContains("1 has 1 version")
}

func TestPickerStaysOpenForUnknownName(t *testing.T) {
	u := openLoadedJob(t, week1File).PressKeys("o").SubmitText("typo").AssertContains("No file matches").PressKeys("esc").AssertContains(week1File, "Alder Cycles")
	driver.WriteFile(t, ".hidden.csv", csvHeader+"9,Unlisted,Reserve,1990,\n")
	u.PressKeys("o").SubmitText(".hidden.csv").AssertContains("Unlisted")
	u.PressKeys("o").SubmitText("'" + week2File + "'").AssertContains("Primary")
}

func TestPaletteRunsActionsAndShowsDisabledReason(t *testing.T) {
	setUpThreeWeeks(":")(t).SubmitText("go journal").AssertContains("Load 3 read").PressKeys(":").SubmitText("undo edit").AssertContains("There is no edit to undo")
}

func TestMouseInput(t *testing.T) {
	u := openThreeWeeks(t).ClickText("8 Versions").ClickText("Cedar").AssertContains("3 has 2 versions")
	u.SendMessage(tea.MouseWheelMsg{X: 5, Y: 6, Button: tea.MouseWheelUp}).AssertContains("1 has 3 versions")
	u.ClickText("3 Map").ClickText("Bank").ClickText("x Ignore").AssertContains("Bank is not loaded")
	u.ClickText("q quit").ClickText("Discard").AssertContains("Unsaved edits").ClickText("Discard")
	if !u.HasQuit {
		t.Fatal("a second click did not answer")
	}
}

func TestErrorsAreShownInline(t *testing.T) {
	u := setUpOpenPath("", "")(t)
	driver.WriteFile(t, "typo.yaml", "table: t\nkeyz: [id]\n")
	u.PressKeys("o").SubmitText("typo").AssertContains("line 2", "Did you mean keys?").PressKeys("esc o").SubmitText("job.yaml")
	driver.WriteFile(t, "warehouse.db", "not a database, but long enough to be looked at as if it were one")
	u.PressKeys("6").AssertContains("not a database").PressKeys("e").SubmitText("other.db").AssertContains("3 new")
}

func TestUnresolvedImportItemsBlockLoad(t *testing.T) {
	u := setUpOpenPath("stores.ktr", "")(t).AssertContains("Which step?", "Find stores").MoveToOption("Update stores").PressKeys("enter")
	u.AssertContains("Not carried over", "Tidy names").PressKeys("esc 6").AssertContains("would not give the data").PressKeys("e enter n enter").AssertContains("previewed first")
	u.PressKeys("p e down enter").AssertContains("3 new").PressKeys("n enter q enter enter")
	assertStoredRows(t, "SELECT tk, v, name FROM dim_shop WHERE store_id = 1", "1|1|Alder Cycles")
	assertContains(t, driver.ReadFile(t, "dim_shop.yaml"), "# Imported from stores.ktr, step Update stores.")
}

func TestSampledTypesBlockLoad(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"many.csv": generateStores("6001,Last,007\n")})
	u := driver.StartPaused(t, tui.Options{Path: "many.csv"})
	for !strings.Contains(u.GetScreenText(), "first 5,000 rows") {
		u.RunTask(0)
	}
	u.PressKeys("6 ctrl+c").ResumeTasks().AssertContains("Cancelled").PressKeys("n enter").AssertContains("previewed first").PressKeys("p r n enter down enter")
	assertStoredRows(t, "SELECT level FROM dim_many WHERE id = 6001", "007")
}

func TestLookupOnlyImportDisablesUpdate(t *testing.T) {
	setUpOpenPath("stores.ktr", "down enter")(t).AssertContains("only looks up", "dimly lookup stores.yaml").PressKeys("esc").AssertContains("5 Lookup")
}
