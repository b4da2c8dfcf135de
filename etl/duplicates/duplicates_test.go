package duplicates

import (
	"fmt"
	"strings"
	"testing"

	"dimly/etl/internal/jobtest"
	"dimly/etl/job"
	"dimly/etl/transform/preview"
)

// findAfterSave finds the duplicates for a job as it would be read back after saving.
func findAfterSave(t *testing.T, j *job.Job) *Review {
	t.Helper()
	saved, err := job.Parse([]byte(j.FormatYAML()), j.Path)
	if err != nil {
		t.Fatalf("%v\n%s", err, j.FormatYAML())
	}
	saved.Dir = j.Dir
	d, err := Find(t.Context(), saved, preview.Input{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { d.Close() })
	return d
}

func readGroups(t *testing.T, j *job.Job, list List) []Group {
	t.Helper()
	groups, err := findAfterSave(t, j).ReadPage(t.Context(), list, 0, 1000)
	if err != nil {
		t.Fatal(err)
	}
	return groups
}

// assertGroups compares list with expected, in line numbers: * is the survivor, - dropped, ~ dropped if accepted, ? undecided.
func assertGroups(t *testing.T, j *job.Job, list List, expected string) []Group {
	t.Helper()
	groups, formatFlag := readGroups(t, j, list), func(on bool, s string) string { return map[bool]string{true: s}[on] }
	var all []string
	for _, g := range groups {
		var rows []string
		for i, row := range g.Rows {
			rows = append(rows, fmt.Sprint(row.Line, formatFlag(i == g.SurvivorIndex, "*")+formatFlag(row.IsDropped, "-")+formatFlag(row.IsDroppedIfAccepted, "~")))
		}
		all = append(all, strings.Join(rows, " ")+formatFlag(g.IsUndecided, " ?"))
	}
	if actual := strings.Join(all, "; "); actual != expected {
		t.Fatalf("%s: actual %q, expected %q\n%s", list, actual, expected, j.FormatYAML())
	}
	return groups
}

const storesWithDuplicates = `id,name,kind,staff
1,Switchback Outfitters,Main,2
2,Alder Cycles,Main,
01,Switchback Outfitters,Main,2.0
3,Kestrel Bikes,Main,4
3,Kestrel Bikes,Shipping,5
4,Alder Cycels,Main,7
5,Juniper Wheels,Shipping,1
5,Juniper Wheels,Main,8
6,ALDER CYCLES,,
,Nameless,Main,1
`

const storeColumns = "keys: [{name: id, type: integer}]\nfields: {name: insert, kind: insert, staff: {action: update, type: decimal}}\n"

func TestGroupsAreClassifiedIntoLists(t *testing.T) {
	j := jobtest.CreateJob(t, storeColumns, storesWithDuplicates)
	assertGroups(t, j, IdenticalRows, "2* 4-")
	if g := assertGroups(t, j, RepeatedKeys, "5 6 ?; 8 9 ?")[0]; fmt.Sprint(g.DifferingColumnIndexes, g.Rows[0].Key) != "[2 3] [3]" {
		t.Errorf("actual %+v", g)
	}
	if g := assertGroups(t, j, SimilarKeys, "3~ 7* 10~ ?")[0]; g.Explanation != "line 7 would stay if they were merged: it has the most cells filled" {
		t.Errorf("actual %q", g.Explanation)
	}
	d := findAfterSave(t, j)
	if page, err := d.ReadPage(t.Context(), RepeatedKeys, 1, 5); err != nil || len(page) != 1 || page[0].Rows[0].Line != 8 || d.RowCount != 10 || d.BadRowCount != 1 {
		t.Errorf("actual %+v, %v", page, err)
	}
}

func TestDecisionsOnSimilarKeys(t *testing.T) {
	j := jobtest.CreateJob(t, storeColumns, storesWithDuplicates)
	g := readGroups(t, j, SimilarKeys)[0]
	for _, c := range []struct {
		applyDecision func() error
		expected      string
	}{
		{func() error { return g.MergeAll(j) }, "3- 7* 10-"},
		{func() error { return g.KeepRow(j, 2) }, "3- 7- 10*"},
		{func() error { return g.MarkNotDuplicates(j) }, "3 7 10"},
		{func() error { return g.MergeRows(j, []int{0, 2}) }, "3* 7 10-"},
		{func() error { return g.RemoveDecisions(j) }, "3~ 7* 10~ ?"},
	} {
		jobtest.AssertNoError(t, c.applyDecision())
		g = assertGroups(t, j, SimilarKeys, c.expected)[0]
		if len(j.Steps) != 1 || g.IsDecided == g.IsUndecided {
			t.Fatalf("decided is %v in\n%s", g.IsDecided, j.FormatYAML())
		}
	}
}

func TestADecisionOverridesRulesButNotProtection(t *testing.T) {
	j := jobtest.CreateJob(t, storeColumns+"steps: [{dedupe: {by: [name], match: normalized, protect: staff > 1}}]", "id,name,kind,staff\n1,Hut,,0\n2,HUT,,0\n3,Den,,0\n4,den,,5\n")
	groups := assertGroups(t, j, SimilarKeys, "2* 3-; 4- 5*")
	before := j.FormatYAML()
	if err := groups[1].KeepRow(j, 0); err == nil || !strings.Contains(err.Error(), "line 5 is protected by staff > 1") || j.FormatYAML() != before {
		t.Errorf("actual %v", err)
	}
	jobtest.AssertNoError(t, groups[0].KeepRow(j, 1))
	jobtest.AssertNoError(t, groups[1].MarkNotDuplicates(j))
	assertGroups(t, j, SimilarKeys, "2- 3*; 4 5")
	j.Steps = nil
	if groups[0].MergeAll(j) == nil {
		t.Error("a decision went into another job")
	}
}

func TestKeepRowResolvesRepeatedKey(t *testing.T) {
	j := jobtest.CreateJob(t, storeColumns, storesWithDuplicates)
	jobtest.AssertNoError(t, readGroups(t, j, RepeatedKeys)[0].KeepRow(j, 1))
	groups := assertGroups(t, j, RepeatedKeys, "5- 6*; 8 9 ?")
	jobtest.AssertNoError(t, groups[0].KeepRow(j, 0))
	jobtest.AssertNoError(t, groups[1].KeepRow(j, 1))
	groups = assertGroups(t, j, RepeatedKeys, "5* 6-; 8- 9*")
	if text := j.FormatYAML(); !strings.Contains(text, "{keep: 3, where: {kind: Main}}") || strings.Count(text, "keep:") != 2 || !groups[0].IsDecided {
		t.Error(text)
	}
	jobtest.AssertNoError(t, groups[1].RemoveDecisions(j))
	assertGroups(t, j, RepeatedKeys, "5* 6-; 8 9 ?")
}

func TestKeepRowWithLaterFormulaSteps(t *testing.T) {
	j := jobtest.CreateJob(t, "keys: [id]\nfields: {city: insert}\nsteps: [{dedupe: {by: [id]}}, {formula: {city: upper(city)}}]", "id,city\n1,Lima\n1,Riga\n")
	jobtest.AssertNoError(t, assertGroups(t, j, RepeatedKeys, "2* 3-")[0].KeepRow(j, 1))
	assertGroups(t, j, RepeatedKeys, "2- 3*")
}

func TestKeepRowIsScopedToEffectiveDate(t *testing.T) {
	j := jobtest.CreateJob(t, "keys: [id]\nfields: {city: insert}\neffective_date: day",
		"id,city,day\n1,Lima,2024-01-01\n1,Riga,2024-01-01\n1,Lima,2024-02-01\n1,Riga,2024-02-01\n1,Oslo,2024-03-01\n")
	jobtest.AssertNoError(t, assertGroups(t, j, RepeatedKeys, "2 3 ?; 4 5 ?")[0].KeepRow(j, 0))
	jobtest.AssertNoError(t, assertGroups(t, j, RepeatedKeys, "2* 3-; 4 5 ?")[1].KeepRow(j, 1))
	assertGroups(t, j, RepeatedKeys, "2* 3-; 4- 5*")
}

func TestConflictResolutionsRemoveRepeatedKeys(t *testing.T) {
	j := jobtest.CreateJob(t, "keys: [id]\nfields: {kind: insert, city: insert}",
		"id,kind,city,changed\n1,Main,Lima,2024-01-01\n1,Ship,Riga,2024-02-01\n2,Ship,Oslo,2024-01-01\n2,Main,Oslo,2024-03-01\n3,Ship,Bern,2024-01-01\n")
	fixes, err := findAfterSave(t, j).ListConflictResolutions(t.Context())
	jobtest.AssertNoError(t, err)
	var labels []string
	for _, fix := range fixes {
		fixed := j.Clone()
		fix.Apply(fixed)
		d := findAfterSave(t, fixed)
		if _, undecided := d.CountGroups(RepeatedKeys); undecided > 0 || d.DroppedCount > 2 {
			t.Errorf("%s leaves %d and drops %d", fix.Label, undecided, d.DroppedCount)
		}
		labels = append(labels, fix.Label)
	}
	const expected = `Date the rows by changed; Keep the row with the latest changed; Keep the row where kind == "Main"; ` +
		`Keep the row where kind == "Ship"; Add kind to the key; Keep the last`
	if actual := strings.Join(labels, "; "); !strings.HasPrefix(actual, expected) {
		t.Errorf("actual %s", actual)
	}
}

func TestTruncatedGroupIncludesSurvivor(t *testing.T) {
	var rows strings.Builder
	for i := range 5 * MaxGroupRowCount {
		fmt.Fprintf(&rows, "%d,Hut\n", i)
	}
	j := jobtest.CreateJob(t, "keys: [id]\nsteps: [{dedupe: {by: [name], keep: [last]}}]", "id,name\n"+rows.String())
	g := readGroups(t, j, SimilarKeys)[0]
	if len(g.Rows)+g.OmittedRowCount != 5*MaxGroupRowCount || g.SurvivorIndex != MaxGroupRowCount || g.MarkNotDuplicates(j) == nil {
		t.Errorf("%d rows, %d more, survivor %d", len(g.Rows), g.OmittedRowCount, g.SurvivorIndex)
	}
}

func TestNotDuplicatesAppliesToEveryStep(t *testing.T) {
	j := jobtest.CreateJob(t, "keys: [id]\nsteps: [{dedupe: {by: [name]}}, {dedupe: {by: [name], match: similar}}]", "id,name\n1,Hut\n2,Hut\n")
	jobtest.AssertNoError(t, assertGroups(t, j, SimilarKeys, "2* 3-")[0].MarkNotDuplicates(j))
	jobtest.AssertNoError(t, assertGroups(t, j, SimilarKeys, "2 3")[0].RemoveDecisions(j))
	assertGroups(t, j, SimilarKeys, "2* 3-")
}
