package prepare_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/transform/preview"
	"dimly/sample"
	"dimly/tui/internal/driver"
)

// openSample opens Prepare on the sample's store job.
func openSample(t *testing.T) *driver.Driver {
	t.Helper()
	driver.SetUpDirectory(t, nil)
	if err := sample.ExtractFiles("."); err != nil {
		t.Fatal(err)
	}
	return driver.OpenPath(t, sample.StoresJobFile).PressKeys("2")
}

const (
	storesCSV           = "id,Store Name,street,opened\n1,Alder,1 Mill St.,1996\n2,Birch,2 Station Rd,2001\n3,Cedar,3 oak st,\n"
	jobWithoutStepsYAML = "table: dim\nsource: stores.csv\nkeys: [id]\nfields: {store_name: insert, street: insert}\n"
)

// openFiles opens Prepare on a job without steps. files adds or replaces fixture files.
func openFiles(t *testing.T, files map[string]string) *driver.Driver {
	t.Helper()
	driver.SetUpDirectory(t, map[string]string{"stores.csv": storesCSV, "job.yaml": jobWithoutStepsYAML})
	for name, text := range files {
		driver.WriteFile(t, name, text)
	}
	return driver.OpenPath(t, "job.yaml").PressKeys("2")
}

func addStep(u *driver.Driver, kind job.StepKind) *driver.Driver {
	return u.PressKeys("a").MoveToOption(string(kind)).PressKeys("enter")
}

// saveAndReadJob saves the job and reads it back, as a later headless run would.
func saveAndReadJob(t *testing.T, u *driver.Driver) *job.Job {
	t.Helper()
	u.PressKeys("s").AssertContains("Saved")
	j, err := job.Read("job.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func assertSteps(t *testing.T, j *job.Job, expected ...string) {
	t.Helper()
	var actual []string
	for _, step := range j.Steps {
		actual = append(actual, strings.Join(strings.Fields(step.FormatYAML()), " "))
	}
	if strings.Join(actual, "\n") != strings.Join(expected, "\n") {
		t.Fatalf("the steps are\n%s\nexpected\n%s", strings.Join(actual, "\n"), strings.Join(expected, "\n"))
	}
}

func TestStepShowsAffectedRows(t *testing.T) {
	u := openSample(t).AssertContains("filter - 3 dropped 197", "dedupe - 4 dropped 193", `filtered out by kind != "Warehouse"`)
	u.PressKeys("j").AssertContains("14 Mill St. 14 Mill Street").AssertGolden("replace")
	u.PressKeys("v").AssertContains("220 rue du Marché 220 rue du Marché")
	u.PressKeys("j j j j tab j enter").AssertContains("Line 152", "a duplicate of line 10", "CYCLES BELANGER")
}

func TestStepForms(t *testing.T) {
	u := openSample(t)
	for i, name := range []string{"filter", "replace", "", "formula", "lookup", "dedupe"} {
		if name != "" {
			u.PressKeys("enter").AssertContains("Step " + strconv.Itoa(i+1) + ": " + name).AssertGolden(name).PressKeys("esc")
		}
		u.PressKeys("j")
	}
	u.AssertNotContains("edited")
}

func TestEmptyListShowsStepKinds(t *testing.T) {
	openFiles(t, nil).AssertContains("No steps", "Press a to add one").AssertGolden("empty").PressKeys("enter").AssertContains("There is no step yet")
}

func TestReplaceIsPreviewedLive(t *testing.T) {
	u := addStep(openFiles(t, nil), job.ReplaceStep).PressKeys("ctrl+s").AssertContains("Not yet: replace needs a column")
	u.PressKeys("enter").SubmitText("street").SubmitText("st").TypeText("Street").AssertContains("~ 1 changed", "3 oak Street")
	u.MoveToOption("Ignore case").PressKeys("space").AssertContains("~ 3 changed", "2 Streetation Rd")
	u.PressKeys("up space").AssertContains("~ 2 changed", "1 Mill Street.").AssertNotContains("Streetation")
	assertSteps(t, saveAndReadJob(t, u.MoveToOption("Add the step").PressKeys("enter")),
		"replace: {column: street, find: st, with: Street, whole_word: true, ignore_case: true}")
}

func TestTextFieldConsumesPrintableKeys(t *testing.T) {
	u := addStep(openFiles(t, nil), job.ReplaceStep).PressKeys("down").TypeText(" q?3:sj").AssertContains("q?3:sj", "Step 1: replace")
	u.SendMessage(tea.PasteMsg{Content: "\x1b[31mx"}).PressKeys("f1").AssertContains("Keep the step as it is now").AssertNotContains("Save the job").PressKeys("esc")
	if u.PressKeys("up q 3").AssertContains("Step 1: replace").HasQuit {
		t.Fatal("q left an unfinished step")
	}
	u.PressKeys("esc").AssertContains("Leave the step?").PressKeys("enter").AssertContains("Step 1: replace")
	u.PressKeys("esc down enter").AssertContains("No steps").AssertNotContains("edited")
}

func TestExpressionErrorShowsCaret(t *testing.T) {
	u := addStep(openFiles(t, nil), job.FormulaStep).SubmitText("age").TypeText("2025 - opend + 1").AssertContains(`there is no column "opend"`, "Did you mean opened?")
	u.AssertGolden("unknown column").PressKeys("ctrl+s").AssertContains("cannot run as it is")
	long := strings.Repeat("1 + ", 12)
	u.PressKeys("ctrl+a").TypeText(long).PressKeys("ctrl+e").TypeText(" + " + long + "1")
	for _, width := range []int{44, 80, 130} {
		lines := strings.Split(u.ResizeTerminal(width, 24).GetScreenText(), "\n")
		marked := ""
		for i, line := range lines {
			if index := strings.Index(line, "^^^^^"); index >= 0 {
				marked = string([]rune(lines[i-1])[index : index+5])
			}
		}
		if marked != "opend" {
			t.Fatalf("at %d columns the mark is under %q:\n%s", width, marked, u.GetScreenText())
		}
	}
}

func TestCompletionAndReference(t *testing.T) {
	u := addStep(openFiles(t, nil), job.FormulaStep).SubmitText("code").TypeText("lef").AssertContains("tab left(text, count)").PressKeys("tab")
	u.TypeText("sto").AssertContains("Store Name text: Alder").AssertGolden("completion").PressKeys("tab").AssertContains("left(`Store Name`", "The first characters")
	u.TypeText(`, 2) + "sto`).AssertNotContains("text: Alder").TypeText(`" + `).PressKeys("ctrl+f").TypeText("upper case").AssertContains("upper(text)").AssertGolden("reference")
	u.PressKeys("enter").TypeText("street)").AssertContains("Alsto1 MILL ST.")
	u.PressKeys("ctrl+n").SubmitText("short").TypeText("len(cod").PressKeys("tab").TypeText(")").AssertContains("→ short")
	assertSteps(t, saveAndReadJob(t, u.PressKeys("ctrl+s")), "formula: {code: 'left(`Store Name`, 2) + \"sto\" + upper(street)', short: \"len(code)\"}")
}

func TestStepColumnIsAddedToAndRemovedFromMapping(t *testing.T) {
	u := addStep(openFiles(t, nil), job.FormulaStep).SubmitText("Age").TypeText("2025 - opened").PressKeys("ctrl+s").AssertContains("Mapping now has age, as Insert")
	u.PressKeys("enter down ctrl+u").TypeText("year(load_date) - opened").PressKeys("ctrl+s").AssertContains("as Update since it depends on load_date")
	u.PressKeys("3").AssertContains("+ Age Update age integer 29 · 24").MoveToOption("Age").PressKeys("i 2").AssertContains("time alone will make new versions")
	u.PressKeys("space").AssertContains("○ off").PressKeys("3").AssertNotContains("Age")
	u.PressKeys("2 space 3").AssertContains("+ Age Insert")
	u.PressKeys("6").AssertContains("+ 3 new", "29")
	u.PressKeys("2 x").AssertContains("Deleted step 1").PressKeys("3").AssertNotContains("Age").PressKeys("z").AssertContains("+ Age Insert")
	u.PressKeys("z z z z z").AssertNotContains("Age", "edited")
}

func TestIgnoredColumnStaysIgnored(t *testing.T) {
	u := addStep(openFiles(t, nil), job.FormulaStep).SubmitText("helper").TypeText("1").PressKeys("ctrl+s 3").MoveToOption("helper").PressKeys("x")
	u.PressKeys("2 space space enter down").TypeText("0").PressKeys("ctrl+s 3").AssertContains("+ helper Ignore")
}

func TestReorderReportsFailedStep(t *testing.T) {
	u := openSample(t).MoveToOption("lookup").PressKeys("J").AssertContains("5 dedupe ! cannot run", "6 lookup not reached", "Step 5 cannot run")
	u.PressKeys("k").AssertContains(`there is no column "orders"`).AssertGolden("broken")
	u.PressKeys("6").AssertContains("Press e to change the steps").PressKeys("e").AssertContains("Step 5 cannot run")
	u.PressKeys("J").AssertNotContains("cannot run", "edited")
}

func TestNestedLookup(t *testing.T) {
	u := openFiles(t, map[string]string{
		"in/orders.csv":    "order,customer_id\n1,10\n2,11\n3,12\n4,13\n",
		"in/customers.csv": "Customer ID;Store\n10;1\n11;1\n12;2\n13;\n",
	})
	addStep(u, job.LookupStep).SubmitText("in/orders.csv").AssertContains("Match choose…").PressKeys("up enter").AssertContains("Steps on orders.csv")
	addStep(u, job.LookupStep).SubmitText("in/customers.csv").AssertContains("customer_id = their Customer ID")
	u.MoveToOption("Take").PressKeys("enter").SubmitText("Store").AssertContains("+ 4 matched").PressKeys("ctrl+s").AssertGolden("nested").PressKeys("esc down enter")
	u.SubmitText("id").SubmitText("Store").MoveToOption("Count as").TypeText("orders").AssertContains("+ 2 matched", "2 1 2 Alder", "3 2 1 Birch").PressKeys("ctrl+s")
	j := saveAndReadJob(t, u)
	report, err := etl.Preview(t.Context(), etl.Request{Job: j})
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	rows, err := report.ReadRows(etl.New, 0, 3)
	if err != nil {
		t.Fatal(err)
	}
	for i, expected := range []string{"2", "1", "0"} {
		if actual := rows[i].Fields[2]; actual.Name != "orders" || actual.NewValue.String() != expected {
			t.Errorf("store %d has %s %s, expected orders %s", i+1, actual.Name, actual.NewValue, expected)
		}
	}
}

func TestNestedFilterResolvesConflictingMatches(t *testing.T) {
	u := openFiles(t, map[string]string{"sites.csv": "id,kind,street\n1,Main,A\n1,Depot,B\n2,Main,C\n"})
	addStep(u, job.LookupStep).SubmitText("sites").MoveToOption("Take").PressKeys("enter").SubmitText("street")
	u.AssertContains("street as street_2", "! 1 failed", "disagree on street").PressKeys("up enter").SubmitText("site").AssertContains("street as site")
	addStep(u.PressKeys("up up up up enter"), job.FilterStep).TypeText(`kind == "Main"`).PressKeys("ctrl+s esc").AssertNotContains("failed").AssertContains("+ 2 matched")
	assertSteps(t, saveAndReadJob(t, u.PressKeys("ctrl+s")), `lookup: file: sites.csv match: id take: [{site: street}] steps: - filter: 'kind == "Main"'`)
}

func TestLookupFileHasSeparateReadSettings(t *testing.T) {
	u := openFiles(t, map[string]string{"banks.csv": "id,bank\n1,\x8Emile\n"})
	addStep(u, job.LookupStep).SubmitText("banks").PressKeys("up up up down enter enter").MoveToOption("another").PressKeys("enter").SubmitText("klingon").AssertContains("klingon")
	u.PressKeys("ctrl+u").SubmitText("macintosh").AssertContains("encoding macintosh").MoveToOption("Take").PressKeys("enter").SubmitText("bank").AssertContains("émile")
}

func TestDedupeFormBuildsStep(t *testing.T) {
	u := openFiles(t, map[string]string{"stores.csv": storesCSV + "4,ALDER,4 Elm Rd,2010\n"})
	addStep(u, job.DedupeStep).PressKeys("enter").SubmitText("store name").AssertContains("- 0 dropped").PressKeys("enter down enter").AssertContains("- 1 dropped", "5 ALDER")
	u.MoveToOption("Keep").PressKeys("enter").TypeText("opened").PressKeys("space").SubmitText("last")
	u.AssertContains("max opened, then last", "2 Alder")
	assertSteps(t, saveAndReadJob(t, u.PressKeys("enter")), "dedupe: {by: [Store Name], match: normalized, keep: [{max: opened}, last]}")
}

func TestDeletingDecisionsRequiresConfirmation(t *testing.T) {
	u := openFiles(t, map[string]string{"job.yaml": jobWithoutStepsYAML + "steps:\n  - dedupe: {by: [street], decisions: [{not_duplicates: [1, 2]}, {not_duplicates: [2, 3]}]}\n"})
	u.PressKeys("x").AssertContains("It holds 2 decisions").PressKeys("enter enter").MoveToOption("Decisions").PressKeys("enter space enter").AssertContains("1 decision")
	assertSteps(t, saveAndReadJob(t, u.PressKeys("ctrl+s")), "dedupe: by: [street] decisions: - {not_duplicates: [2, 3]}")
}

func TestDecisionsForDifferentKeyCanBeRemoved(t *testing.T) {
	u := openFiles(t, map[string]string{"job.yaml": jobWithoutStepsYAML + "steps:\n  - dedupe: {by: [street], decisions: [{not_duplicates: [1, 2]}]}\n"})
	u.PressKeys("3 j K 6 e").AssertContains("What it does", "the job's key has 2 parts")
	u.AssertContains("enter on that step").PressKeys("enter").MoveToOption("Decisions").PressKeys("ctrl+x ctrl+s 6").AssertContains("+ 3 new")
}

func TestDroppedRowsAreListedAndExported(t *testing.T) {
	u := openSample(t).PressKeys("D").AssertContains("Dropped: 7 of 200 rows").AssertGolden("list")
	u.PressKeys("E").SubmitText(sample.OrdersFile).AssertContains("this is a source file").PressKeys("esc E").SubmitText("out.csv").AssertContains("Wrote 7 rows")
	text := driver.ReadFile(t, "out.csv")
	for _, expected := range []string{"line,outcome,reason,store_id,name,", "152,duplicates,\"step 6 (dedupe): a duplicate of line 10", "CYCLES BELANGER"} {
		if !strings.Contains(text, expected) {
			t.Errorf("the export does not contain %q:\n%s", expected, text)
		}
	}
	u.PressKeys("esc").AssertContains("What it does")
}

// generateLongFile returns a file longer than the sample, in which only the last row has a code with leading zeros.
func generateLongFile() map[string]string {
	var text strings.Builder
	text.WriteString("id,Store Name,street\n")
	for id := range preview.SampleLineCount {
		text.WriteString(strconv.Itoa(id) + ",x,12\n")
	}
	return map[string]string{"stores.csv": text.String() + "99999,x,007\n"}
}

func TestSampledCountsAreLabeledAndCanBeCompleted(t *testing.T) {
	u := addStep(openFiles(t, generateLongFile()), job.FilterStep).SendMessage(tea.PasteMsg{Content: `len(street) < 3`}).PressKeys("ctrl+s")
	u.AssertContains("- 0 dropped", "sample of 5,000 rows").PauseTasks().PressKeys("c ctrl+c").ResumeTasks().AssertContains("Cancelled", "sample of")
	u.PressKeys("c").AssertContains("- 1 dropped").AssertNotContains("sample of", "Cancelled")
}

func TestNewColumnTypeIsInferredFromWholeFile(t *testing.T) {
	u := addStep(openFiles(t, generateLongFile()), job.FormulaStep).SubmitText("c").SendMessage(tea.PasteMsg{Content: "street"})
	u.PauseTasks().PressKeys("ctrl+s 6").AssertContains("Checking the proposed types").PressKeys("3").ResumeTasks().AssertContains("+ c Insert c text")
}

func TestStaleReplyIsDiscarded(t *testing.T) {
	for order := range 8 {
		u := addStep(openFiles(t, nil), job.FilterStep).TypeText("id > ").PauseTasks().TypeText("1").PressKeys("backspace").TypeText("2")
		for n := range 12 {
			u.RunTask(order * (n + 1))
		}
		u.ResumeTasks().AssertContains("- 2 dropped")
	}
}

func TestMissingLookupFileIsReported(t *testing.T) {
	u := openSample(t)
	if err := os.Rename(sample.OrdersFile, "moved.csv"); err != nil {
		t.Fatal(err)
	}
	u.PressKeys("r").MoveToOption("lookup").AssertContains("there is no file orders.csv").PressKeys("enter enter").
		SubmitText("moved").PressKeys("ctrl+s").AssertNotContains("cannot run")
}

func TestInterruptConfirmsDiscardOfForm(t *testing.T) {
	u := addStep(openFiles(t, nil), job.FilterStep).TypeText("opened > 2000").PressKeys("ctrl+c").AssertContains("The step is not finished")
	if u.PressKeys("enter").AssertContains("opened > 2000").HasQuit {
		t.Fatal("the first answer quit")
	}
	if !u.PressKeys("ctrl+c down enter").HasQuit {
		t.Fatal("the second answer did not quit")
	}
	if !addStep(openFiles(t, nil), job.FilterStep).PressKeys("ctrl+c").HasQuit {
		t.Fatal("expected an unmodified form to quit without confirmation")
	}
}

func TestLongStepIsShownAsMultilineYAML(t *testing.T) {
	steps := "steps: [{lookup: {file: more.csv, match: id, take: [city], steps: [{filter: 'kind == \"Main Office\"'}]}}]\n"
	u := openFiles(t, map[string]string{"job.yaml": jobWithoutStepsYAML + steps, "more.csv": "id,kind,city\n1,Main Office,Boise\n"})
	u.ResizeTerminal(160, 48).AssertContains("file: more.csv", `- filter: 'kind == "Main Office"'`).AssertNotContains("↵")
}
