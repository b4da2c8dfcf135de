package duplicates_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/sample"
	"dimly/tui/internal/driver"
)

func openSample(t *testing.T) *driver.Driver {
	t.Helper()
	driver.SetUpDirectory(t, nil)
	if err := sample.ExtractFiles("."); err != nil {
		t.Fatal(err)
	}
	return driver.OpenPath(t, sample.StoresJobFile).PressKeys("5")
}

const sitesCSV = `id,name,kind,city
1,Alder Cycles,Main,Lima
1,Alder Cycles,Depot,Cusco
2,Birch Bikes,Depot,Quito
2,Birch Bikes,Main,Loja
3,Cedar Wheels,Main,Cali
3,Cedar Wheels,Main,Cali
`

func openSitesFile(t *testing.T, text string) *driver.Driver {
	t.Helper()
	driver.SetUpDirectory(t, map[string]string{"sites.csv": text, "job.yaml": "table: dim\nsource: sites.csv\nkeys: [id]\nfields: {name: insert, kind: insert, city: insert}\n"})
	return driver.OpenPath(t, "job.yaml")
}

// previewSavedJob saves the job, and returns the source line numbers that a headless run would load.
func previewSavedJob(t *testing.T, u *driver.Driver, path string, files ...string) []int {
	t.Helper()
	u.PressKeys("s").AssertContains("Saved")
	j, err := job.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	report, err := etl.Preview(t.Context(), etl.Request{Job: j, Files: files, KeepsAllRows: true})
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	rows, err := report.ReadRows(etl.New, 0, report.NewCount)
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, row := range rows {
		lines = append(lines, row.Line)
	}
	slices.Sort(lines)
	return lines
}

func assertLines(t *testing.T, actual []int, expected ...int) {
	t.Helper()
	if !slices.Equal(actual, expected) {
		t.Fatalf("lines %v are loaded, expected %v", actual, expected)
	}
}

func TestAcceptRejectAndChangeSurvivor(t *testing.T) {
	u := openSample(t).AssertContains("≈ 7 look alike", "3 undecided", "Juniper Wheels").AssertGolden("alike")
	u.PressKeys("x").AssertContains("≠ kept apart 107, 266", "Line 12 would stay if they were merged: it has the most cells filled")
	u.PressKeys("a").AssertContains("✓ merged 111, 273", "Marigold Bike Worsk")
	u.PressKeys("space").AssertContains("- line 13 goes", "✓ line 183 stays").PressKeys("left").AssertGolden("decided")
	loaded := previewSavedJob(t, u, sample.StoresJobFile)
	for line, expected := range map[int]bool{8: true, 167: true, 12: true, 174: false, 13: false, 183: true} {
		if slices.Contains(loaded, line) != expected {
			t.Errorf("line %d is loaded: %v", line, !expected)
		}
	}
	u.PressKeys("u").AssertContains("? undecided 112, 282").PressKeys("z").AssertContains("✓ merged 112, 282")
}

func TestProtectedRowCannotBeDropped(t *testing.T) {
	openSample(t).PressKeys("j").AssertContains("it is protected by orders > 0").PressKeys("space").
		AssertContains("Nothing was decided", "change protect in step 6").PressKeys("esc").AssertNotContains("edited")
}

func TestRefusalOpensKeyFixes(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PressKeys("6").AssertContains("2 keys have rows with different values").PressKeys("e").AssertContains("A load is refused for 2 repeated keys")
	u.MoveToOption(`kind == "Main"`).AssertContains("in later loads too").AssertGolden("fixes").PressKeys("enter").AssertContains("✓ 2 same key", "by rule")
	assertLines(t, previewSavedJob(t, u, "job.yaml"), 2, 5, 6)
	u.PressKeys("6").AssertContains("+ 3 new")
}

func TestAddingKeyColumnResolvesRepeatedKeys(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PressKeys("5 F").MoveToOption("Add kind to the key").PressKeys("enter").AssertContains("0 same key")
	assertLines(t, previewSavedJob(t, u, "job.yaml"), 2, 3, 4, 5, 6)
}

func TestDecisionsApplyToNextFile(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PressKeys("5").AssertContains("2 to resolve", "~ city Lima Cusco").AssertGolden("repeated")
	u.PressKeys("a").AssertContains("These rows have one key").PressKeys("right enter").AssertContains("✓ chosen 1", "~ city Quito Loja").
		PressKeys("enter").AssertContains("✓ 2 same key")
	driver.WriteFile(t, "next.csv", "id,name,kind,city\n2,Birch Bikes,Main,Loja\n2,Birch Bikes,Depot,Quito\n1,Alder Cycles,Depot,Cusco\n1,Alder Cycles,Main,Lima\n")
	assertLines(t, previewSavedJob(t, u, "job.yaml", "next.csv"), 3, 4)
}

func TestDecisionOverridesLaterRule(t *testing.T) {
	u := openSitesFile(t, sitesCSV+"4,Elm Sports,Main,Ica\n4,Elm Sports,Depot,Tacna\n").PressKeys("5 right enter F").MoveToOption(`kind == "Main"`).PressKeys("enter")
	assertLines(t, previewSavedJob(t, u.AssertNotContains("conflict"), "job.yaml"), 3, 5, 6, 8)
}

func TestIdenticalRowsNeedNoDecision(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PressKeys("5 shift+tab").AssertContains("= counted once 3", "Line 6 stays: the others say the same").AssertGolden("identical")
	u.PressKeys("enter").AssertContains("nothing to decide").AssertNotContains("edited").ClickText("look alike").AssertContains("No keys look alike in name")
}

const similarNamesCSV = "id,name,kind,city\n1,Alder Cycles,Main,Lima\n2,Alder Cycle,Main,Lima\n3,Alder Cycles,Main,Oslo\n4,Birch Bikes,Main,Oslo\n"

func TestOnlySomeRowsOfAGroupAreMerged(t *testing.T) {
	u := openSitesFile(t, similarNamesCSV).PressKeys("5").AssertContains("1, 2, 3").PressKeys("m enter").AssertContains("select two rows or more")
	u.PressKeys("m space down space enter").AssertContains("✓ merged")
	assertLines(t, previewSavedJob(t, u, "job.yaml"), 2, 4, 5)
}

func TestOtherColumnsCanBeCompared(t *testing.T) {
	u := openSitesFile(t, similarNamesCSV).PressKeys("5 c").TypeText("name").PressKeys("space").SubmitText("city").
		AssertContains("≈ 2 look alike", "3, 4 2 Oslo").AssertNotContains("edited")
	assertLines(t, previewSavedJob(t, u.PressKeys("j a"), "job.yaml"), 2, 3, 4)
}

func TestGroupPageIsNotTruncated(t *testing.T) {
	long := strings.Repeat("far ", 20) + "end"
	u := openSitesFile(t, "id,name,kind,city\n1,A,x,"+long+"\n1,A,x,\x1b[31mnear\n1,A,x,third\n1,A,x,fourth\n").
		PressKeys("5").AssertContains("1-2 of 4").AssertNotContains("end", "fourth")
	u.AssertAllSizes().PressKeys("v").AssertContains("end").AssertAllSizes().PressKeys("esc right right right").AssertContains("3-4 of 4", "fourth")
}

func TestEveryListIsExported(t *testing.T) {
	openSitesFile(t, sitesCSV).PressKeys("5 E").SubmitText("out.csv").AssertContains("Wrote 6 rows")
	text := driver.ReadFile(t, "out.csv")
	for _, expected := range []string{"identical,1,7,goes,the same as line 6,", "one key,2,3,conflicts,"} {
		if !strings.Contains(text, expected) {
			t.Errorf("the export does not contain %q:\n%s", expected, text)
		}
	}
}

func TestDecisionsAreAcceptedDuringRefresh(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PressKeys("5").PauseTasks().PressKeys("enter").AssertContains("… updating 1").
		PressKeys("right enter").ResumeTasks().AssertContains("✓ chosen 1", "✓ chosen 2")
	assertLines(t, previewSavedJob(t, u, "job.yaml"), 2, 5, 6)
}

func TestSearchIsCancelledByInterruptOrStepChange(t *testing.T) {
	u := openSitesFile(t, sitesCSV).PauseTasks().PressKeys("5").AssertContains("Looking for duplicates").PressKeys("ctrl+c").ResumeTasks().AssertContains("Cancelled")
	u.PauseTasks().PressKeys("r 4").ResumeTasks().PressKeys("5").AssertContains("2 to resolve")
}

func TestLongListIsPaginated(t *testing.T) {
	var text strings.Builder
	text.WriteString("id,name,kind,city\n")
	for id := range 2100 {
		fmt.Fprintf(&text, "%d,x,Main,a\n%d,x,Depot,b\n", id, id)
	}
	openSitesFile(t, text.String()).PressKeys("5 G").AssertContains("2,100 of 2,100", "line 4201").PressKeys("enter").
		AssertContains("▌ ! conflict 0").PressKeys("G").AssertContains("✓ chosen 2099")
}

func TestWhatIfOpensOnTheMarkedRow(t *testing.T) {
	openSample(t).PressKeys("right w").AssertContains("Burlington")
}

func TestMissingKeyLinksToMapping(t *testing.T) {
	openSitesFile(t, sitesCSV).PressKeys("3 i 5").AssertContains("the job has no keys").PressKeys("e").AssertContains("In the file")
}
