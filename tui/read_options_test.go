package tui_test

import (
	"testing"

	"dimly/tui/internal/driver"
)

func TestReadSettingsHaveLivePreview(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"s.csv": "1,Hut,NULL\n# north\n2,Den,4\n3,Barn,5\nTotal,,9\n"})
	u := driver.OpenPath(t, "s.csv").AssertContains("column_1", "row 1 of 3", "(comment), line 2", "(footer), line 5")
	u.PressKeys("e").TypeText("NULL").AssertContains("∅").PressKeys("enter")
	u.PressKeys("r").MoveToOption("Column names").PressKeys("enter").TypeText("id, name, staff").AssertContains("name  staff").AssertNotContains("column_1")
	u.PressKeys("enter 6").AssertContains("3 new", "Skipped 1 line")
}

func TestFixActionRemovesCurrencySymbol(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{
		"job.yaml": "{table: d, source: s.csv, keys: [id], fields: {pay: {action: insert, type: decimal}}}",
		"s.csv":    "id,pay\n1,\"$92,000.00\"\n2,$5.50\n",
	})
	driver.OpenPath(t, "job.yaml").PressKeys("6").AssertContains("remove the sign").PressKeys("e").AssertContains("2 new", "92000")
}

func TestSourceShowsEveryReadSettingAtMinimumWidth(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{"s.csv": "# export\nid;name;staff\n1;Hut;3\n# north\n2;Den;4\n3;Barn;5\nTotal;;12\n"})
	driver.OpenPath(t, "s.csv").ResizeTerminal(80, 24).AssertContains("Encoding utf-8", "Comment prefix #", "Footer lines 1", "row 1 of 3").AssertAllSizes()
}

func TestDockedDialogLeavesTheErrorVisible(t *testing.T) {
	driver.SetUpDirectory(t, map[string]string{
		"job.yaml": "{table: d, source: s.csv, keys: [id], fields: {name: insert}}",
		"s.csv":    "id,name,staff\n1,Hut,3\n2,Den\n3,Barn,5\n",
	})
	driver.OpenPath(t, "job.yaml").ResizeTerminal(80, 24).PressKeys("j r").AssertContains("Reading settings", "s.csv, line 3")
}
