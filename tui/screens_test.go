package tui_test

import (
	"strings"
	"testing"

	"dimly/tui"
	"dimly/tui/internal/driver"
)

// screenCase navigates to one screen, for a golden file, a test at all sizes and the key reference.
type screenCase struct {
	name  string
	setUp func(*testing.T) *driver.Driver
}

func setUpThreeWeeks(keys string) func(*testing.T) *driver.Driver {
	return func(t *testing.T) *driver.Driver { return openThreeWeeks(t).PressKeys(keys) }
}

func setUpOpenPath(path, keys string) func(*testing.T) *driver.Driver {
	return func(t *testing.T) *driver.Driver {
		setUpFixture(t)
		driver.WriteFile(t, "latin.csv", "id;name;price;since\n1;Caf\xe9 \x1b[31mRot;1.250;01/02/2024\n2;M\xfcller;2.500;03/04/2024\n")
		return driver.OpenPath(t, path).PressKeys(keys)
	}
}

func setUpPreview(text string) func(*testing.T) *driver.Driver {
	return func(t *testing.T) *driver.Driver { return previewNextFile(t, text) }
}

func setUpSecondWeek(keys string) func(*testing.T) *driver.Driver {
	return func(t *testing.T) *driver.Driver { return openLoadedJob(t, week1File).PressKeys("8 o enter " + keys) }
}

// openLookup disables "update the dimension", and selects the sales file.
func openLookup(t *testing.T) *driver.Driver {
	return openThreeWeeks(t).PressKeys("4").MoveToOption("Update the dimension").PressKeys("space n o").SubmitText("sales")
}

func listScreenCases() []screenCase {
	return append([]screenCase{
		{"start", setUpOpenPath("", "")},
		{"picker", setUpOpenPath("", "o")},
		{"source", setUpOpenPath(week1File, "")},
		{"source-row", setUpOpenPath(week1File, "enter")},
		{"source-unreadable", setUpOpenPath("latin.csv", "")},
		{"source-encoding", setUpOpenPath("latin.csv", "e down")},
		{"source-doubt", setUpOpenPath("latin.csv", "e down enter l l")},
		{"prepare-form", func(t *testing.T) *driver.Driver {
			return setUpOpenPath("job.yaml", "2 a j enter")(t).SubmitText("code").TypeText("upper(na")
		}},
		{"prepare-dropped", setUpOpenPath("job.yaml", "2 D")},
		{"mapping", setUpOpenPath("job.yaml", "3 j j")},
		{"mapping-previous", setUpOpenPath("job.yaml", "3 j j v enter j")},
		{"mapping-empty-cells", setUpOpenPath("job.yaml", "3 G e")},
		{"control", setUpOpenPath("job.yaml", "4")},
		{"control-sql", setUpOpenPath("job.yaml", "4 tab")},
		{"preview-first", setUpOpenPath(week1File, "6")},
		{"preview", setUpSecondWeek("")},
		{"preview-bad-rows", setUpPreview(csvHeader + "1,Alder Cycles,Guardian,soon,\n2,Birch Bikes\n")},
		{"preview-guard", setUpPreview(csvHeader + "9,Fir Bikes,Reserve,2020,\n")},
		{"preview-question", setUpPreview("Store ID,Name,Lender,Opened,Phone\n1,Alder Cycles,Guardian,1996,\n")},
		{"preview-alias", setUpPreview(renamedKeyRows)},
		{"load", setUpSecondWeek("n")},
		{"load-running", func(t *testing.T) *driver.Driver { return setUpSecondWeek("n")(t).PauseTasks().PressKeys("enter") }},
		{"load-done", setUpSecondWeek("n enter")},
		{"lookup", func(t *testing.T) *driver.Driver {
			return openLookup(t).PressKeys("d").MoveToOption("sold").PressKeys("enter")
		}},
		{"versions-empty", setUpOpenPath("job.yaml", "8")},
		{"versions", setUpThreeWeeks("8")},
		{"versions-gap", setUpThreeWeeks("8 j j")},
		{"versions-earlier", setUpThreeWeeks("8 [ [")},
		{"versions-history", setUpThreeWeeks("8 enter")},
		{"journal", setUpThreeWeeks("9")},
		{"journal-changes", setUpThreeWeeks("9 j enter")},
		{"journal-undo", setUpThreeWeeks("9 u")},
		{"journal-reset", setUpThreeWeeks("9 X")},
		{"journal-rewrites", func(t *testing.T) *driver.Driver {
			return setUpThreeWeeks("3 j j u down enter enter 9 j j x enter j j j")(t)
		}},
		{"action-scope", setUpThreeWeeks("3 j j u")},
		{"rebuild", setUpThreeWeeks("3 j j u down enter")},
		{"retract", setUpThreeWeeks("9 j x")},
		{"join", func(t *testing.T) *driver.Driver { return openRenamedKey(t).PressKeys("8 G J").SubmitText("2") }},
		{"join-rebuild", func(t *testing.T) *driver.Driver {
			return openRenamedKey(t).PressKeys("8 G J").SubmitText("2").PressKeys("enter")
		}},
		{"inbox", openMixedInbox},
		{"inbox-marked", func(t *testing.T) *driver.Driver { return openMixedInbox(t).PressKeys("a enter") }},
		{"inbox-empty", func(t *testing.T) *driver.Driver { return openInbox(t) }},
		{"dates", func(t *testing.T) *driver.Driver { return openInbox(t, week1File, week2File, week3File).PressKeys("n") }},
		{"dates-rows", func(t *testing.T) *driver.Driver { return openInbox(t, week1File, week2File).PressKeys("n enter") }},
		{"dates-done", func(t *testing.T) *driver.Driver {
			return openInbox(t, week1File, week2File, week3File).PressKeys("n n enter")
		}},
		{"sql", setUpThreeWeeks("Q")},
		{"sql-editor", setUpThreeWeeks("Q e")},
		{"import-steps", setUpOpenPath("stores.ktr", "")},
		{"import", setUpOpenPath("stores.ktr", "enter")},
		{"lesson", setUpOpenPath("", "L 3 space space")},
		{"help", setUpThreeWeeks("8 ?")},
		{"palette", setUpThreeWeeks("8 :")},
		{"quit", setUpThreeWeeks("3 j u q")},
	}, listFactScreenCases()...)
}

func TestScreens(t *testing.T) {
	for _, sc := range listScreenCases() {
		t.Run(sc.name, func(t *testing.T) {
			u := sc.setUp(t)
			if hint := strings.Split(u.GetScreenText(), "\n")[22]; strings.HasPrefix(hint, "─ ") && strings.Contains(hint, "…") {
				t.Errorf("the hint does not fit 80 columns: %s", hint)
			}
			u.AssertGolden("screen")
		})
	}
}

// visitEveryScreen visits each screen that a global key opens in the demo, so that new screens are covered automatically.
func visitEveryScreen(t *testing.T, visit func(*driver.Driver)) {
	setUpFixture(t)
	u := driver.Start(t, tui.Options{IsDemo: true}).PressKeys("6 7 enter")
	seen := map[string]bool{}
	screenActionCount := len(u.Model.ListHelpGroups()[0].Actions)
	for _, a := range u.Model.ListActions()[screenActionCount:] {
		if len(a.Keys) == 0 || a.Keys[0] == "q" || a.Keys[0] == "ctrl+c" {
			continue
		}
		if title := u.PressKeys("1 " + a.Keys[0]).Model.ListHelpGroups()[0].Title; !seen[title] {
			seen[title] = true
			visit(u)
		}
		u.PressKeys("esc")
	}
	if len(seen) < 10 {
		t.Fatalf("only these screens were found: %v", seen)
	}
}

func TestEveryScreenFitsAnySize(t *testing.T) {
	visitEveryScreen(t, func(u *driver.Driver) { u.AssertAllSizes() })
}
