package tui_test

import (
	"testing"

	"dimly/tui/internal/driver"
)

// renamedKeyRows is week 1 with store 2 renumbered to 20.
const renamedKeyRows = csvHeader + "1,Alder Cycles,Guardian,1996,555-0101\n20,Birch & Co,Reserve,1987,555-0102\n3,Cedar Wheels,Guardian,2001,\n"

func TestPreviousFieldFollowsTrackedField(t *testing.T) {
	u := setUpOpenPath("job.yaml", "3")(t).MoveToOption("Opened").PressKeys("v").AssertContains("SCD type 3").PressKeys("enter")
	u.AssertContains("Previous previous_opened integer from opened").AssertNotContains("lacks").PressKeys("v").AssertContains("already")
	u.PressKeys("r").SubmitText("since").PressKeys("t up enter").AssertContains("previous_opened text from since")
	u.PressKeys("j i").AssertContains("follows the one above").PressKeys("r").SubmitText("was").PressKeys("U s").AssertContains("Saved")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "was: {action: previous, of: since}")
	for _, key := range []string{"x", "F", "K"} {
		u.PressKeys("g").MoveToOption("Opened").PressKeys(key).AssertContains("The field was is removed").AssertNotContains("Previous")
		u.PressKeys("z").AssertContains("Previous was")
	}
}

func TestFieldFlagsAreSaved(t *testing.T) {
	u := setUpOpenPath("job.yaml", "3 m")(t).AssertContains("not of keys").MoveToOption("Phone")
	u.PressKeys("m down enter e down enter").AssertContains("text (optional, ignore_null)").PressKeys("k F s")
	j := readJob(t, "job.yaml")
	if phone := j.Fields[3]; !phone.IsOptional || !phone.IgnoresNull || j.Fields[2].Action != "fixed" {
		t.Fatalf("unexpected fields: %+v", j.Fields)
	}
}

func TestControlEditsScopeAndAliases(t *testing.T) {
	u := setUpOpenPath("job.yaml", "4")(t).MoveToOption("close within").PressKeys("enter").MoveToOption("bank").PressKeys("space enter")
	u.PressKeys("/").SubmitText("aliases").PressKeys("enter enter").SubmitText("two").AssertContains("The old key", "two").PressKeys("esc")
	u.PressKeys("enter enter").SubmitText("2").SubmitText("20").AssertContains("2 → 20")
	u.PressKeys("enter enter").SubmitText("20").SubmitText("2").AssertContains("form a cycle").PressKeys("esc")
	u.PressKeys("3").MoveToOption("Bank").PressKeys("m down enter").AssertContains("close_within").PressKeys("esc r").SubmitText("lender").PressKeys("s")
	assertContains(t, driver.ReadFile(t, "job.yaml"), "close_within: [lender]", "{from: 2, to: 20}")
	u.PressKeys("4 enter down enter").AssertContains("Aliases none")
}

func TestColumnDialogGuessesRenames(t *testing.T) {
	u := previewNextFile(t, "Store ID,Title,Extra,Main Bank,Opened\n1,Alder Cycles,x,Primary,1996\n")
	u.AssertContains("- name ‹ now called Title", "- bank ‹ now called Main Bank", "- phone ‹ optional", "+ Extra ‹ ignore")
	u.PressKeys("space").AssertContains("name ‹ now called Extra", "+ Title").PressKeys("space").AssertContains("name ‹ optional")
	u.PressKeys("o").AssertContains("The file to load").PressKeys("esc").AssertNotContains("edited")
}
