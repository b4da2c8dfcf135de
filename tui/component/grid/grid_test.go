package grid

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"dimly/etl/export"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

// fixture is a grid of text rows, and the calls that it has made to its dependencies.
type fixture struct {
	*Grid[[]string]
	t               *testing.T
	notice          string
	exportFunc      ExportFunc
	fetchedRowCount int
}

func newFixture(t *testing.T) *fixture {
	runner := task.NewRunner(t.Context())
	t.Cleanup(runner.Close)
	f := &fixture{t: t}
	f.Grid = New[[]string](Dependencies{
		Theme: new(theme.New(theme.NoColorMode)), TaskRunner: runner, Dialogs: &dialog.Stack{},
		ShowNotice:   func(text string) { f.notice = text },
		PromptExport: func(write ExportFunc) { f.exportFunc = write },
	})
	return f
}

func buildTextCells(row []string) []Cell {
	cells := make([]Cell, len(row))
	for i, text := range row {
		cells[i] = NewTextCell(text)
	}
	return cells
}

func newStoreTable() Table[[]string] {
	return Table[[]string]{
		Columns:    []Column{{Title: "name", IsPinned: true}, {Title: "city"}, {Title: "staff", IsRightAligned: true}},
		Rows:       [][]string{{"Alder", "Lima", "10"}, {"birch", "Oslo", "9"}, {"Cedar", "Lima", ""}, {"Lima Bikes", "Bern", "100"}},
		BuildCells: buildTextCells,
	}
}

// setGeneratedTable sets a fetched table whose row i contains i.
func (f *fixture) setGeneratedTable(rowCount int) {
	fetch := func(offset, n int) (rows [][]string, _ error) {
		for i := offset; i < offset+n; i++ {
			rows = append(rows, []string{strconv.Itoa(i)})
		}
		f.fetchedRowCount += n
		return rows, nil
	}
	f.SetTable(Table[[]string]{Columns: []Column{{Title: "id", IsRightAligned: true}}, RowCount: rowCount, FetchRows: fetch, BuildCells: buildTextCells})
	f.runTasks(nil)
}

// runTasks runs cmd, and then the tasks of SyncRows until there are none.
func (f *fixture) runTasks(cmd tea.Cmd) {
	if cmd == nil {
		cmd = f.SyncRows()
	}
	for ; cmd != nil; cmd = f.SyncRows() {
		if reply, ok := cmd().(task.ReplyMsg); ok {
			reply()
		}
	}
}

func (f *fixture) pressKeys(keys string) {
	f.t.Helper()
	for key := range strings.FieldsSeq(keys) {
		a, ok := action.FindByKey(f.ListActions(), key)
		if !ok || a.DisabledReason != "" {
			f.t.Fatalf("key %q is unbound or disabled: %s", key, a.DisabledReason)
		}
		f.runTasks(a.Run())
	}
}

// submitInput opens the input dialog that key is bound to, and submits text.
func (f *fixture) submitInput(key, text string) {
	f.t.Helper()
	f.pressKeys(key)
	input := f.dependencies.Dialogs.GetTopDialog()
	input.Update(tea.PasteMsg{Content: text})
	f.runTasks(input.Update(tea.KeyPressMsg{Code: tea.KeyEnter}))
}

func (f *fixture) renderText(width int) string {
	f.dependencies.Theme.Zones.BeginFrame()
	return ansi.Strip(f.dependencies.Theme.Zones.EndFrame(f.View(width, 10)))
}

func assertEqual(t *testing.T, actual any, expected string) {
	t.Helper()
	if fmt.Sprint(actual) != expected {
		t.Errorf("actual %v, expected %s", actual, expected)
	}
}

func TestSortCyclesDirectionAndComparesNumbersByValue(t *testing.T) {
	f := newFixture(t)
	f.SetTable(newStoreTable())
	f.pressKeys("$")
	for _, expected := range []string{"[2 1 0 3]", "[3 0 1 2]", "[0 1 2 3]"} {
		f.pressKeys("S")
		assertEqual(t, f.GetVisibleIndexes(), expected)
	}
	f.pressKeys("^ S S")
	assertEqual(t, f.GetVisibleIndexes(), "[3 2 1 0]") // text ignores case
}

func TestFilterMatchesAnyColumnOrNamedColumn(t *testing.T) {
	for filter, expected := range map[string]string{"LIMA": "[0 2 3]", "City: lima": "[0 2]", "town: lima": "[]"} {
		f := newFixture(t)
		f.SetTable(newStoreTable())
		f.submitInput("&", filter)
		assertEqual(t, f.GetVisibleIndexes(), expected)
	}
}

func TestClearingFilterKeepsSelectedRow(t *testing.T) {
	f := newFixture(t)
	f.SetTable(newStoreTable())
	f.submitInput("&", "city: lima")
	f.pressKeys("j")
	assertEqual(t, f.FormatPosition(), "2 of 2")
	f.pressKeys("esc")
	assertEqual(t, f.FormatPosition(), "3 of 4")
}

func TestSetTableKeepsFilterOnlyForSameColumns(t *testing.T) {
	f, table := newFixture(t), newStoreTable()
	f.SetTable(table)
	f.submitInput("&", "oslo")
	table.Rows = append(table.Rows, []string{"Elm", "Oslo", "1"})
	f.SetTable(table)
	assertEqual(t, f.GetVisibleIndexes(), "[1 4]")
	table.Columns = table.Columns[:2]
	f.SetTable(table)
	assertEqual(t, f.Len(), "5")
}

func TestSearchWrapsAroundAndReportsNoMatch(t *testing.T) {
	f := newFixture(t)
	f.SetTable(newStoreTable())
	f.pressKeys("G")
	f.submitInput("/", "oslo")
	assertEqual(t, []int{f.GetRowIndex(), f.GetColumnIndex()}, "[1 1]")
	f.submitInput("/", "paris")
	assertEqual(t, f.GetRowIndex(), "1")
	if !strings.Contains(f.notice, "paris") {
		t.Errorf("notice %q does not contain the search text", f.notice)
	}
}

func TestLargeTableFetchesOnlyRowsNearCursor(t *testing.T) {
	f := newFixture(t)
	f.setGeneratedTable(1_000_000)
	f.pressKeys("G")
	row, _ := f.GetSelectedRow()
	assertEqual(t, row, "[999999]")
	f.runTasks(f.SeekSortedRow(func(row []string) int {
		id, _ := strconv.Atoi(row[0])
		return id - 654_321
	}))
	row, _ = f.GetSelectedRow()
	assertEqual(t, row, "[654321]")
	if f.fetchedRowCount > 1000 {
		t.Errorf("fetched %d rows, expected at most 1000", f.fetchedRowCount)
	}
}

func TestSortOfLargeTableKeepsFirstRowsOfResult(t *testing.T) {
	const rowCount = 2*maxResultRowCount + 10
	f := newFixture(t)
	f.setGeneratedTable(rowCount)
	f.cycleSort(0)
	f.pressKeys("S")
	indexes := f.GetVisibleIndexes()
	assertEqual(t, []int{len(indexes), indexes[0], slices.Min(indexes)}, fmt.Sprint([]int{maxResultRowCount, rowCount - 1, rowCount - maxResultRowCount}))
}

func TestFetchErrorIsDisplayed(t *testing.T) {
	f, table := newFixture(t), newStoreTable()
	table.RowCount = 4
	table.FetchRows = func(int, int) ([][]string, error) { return nil, errors.New("disk failure") }
	f.SetTable(table)
	f.runTasks(nil)
	if _, ok := f.GetSelectedRow(); ok || !strings.Contains(f.renderText(40), "disk failure") {
		t.Errorf("expected an error and no selected row:\n%s", f.renderText(40))
	}
}

func TestExportWritesListedRowsAndRequiresCompleteTable(t *testing.T) {
	f := newFixture(t)
	f.SetTable(newStoreTable())
	f.submitInput("&", "city: lima")
	f.pressKeys("$ S E")
	var output strings.Builder
	if _, err := f.exportFunc(task.NewInlineContext(), &output, export.CSV); err != nil {
		t.Fatal(err)
	}
	assertEqual(t, output.String(), "name,city,staff\nCedar,Lima,\nAlder,Lima,10\n")
	f.IsIncomplete = true
	if a, _ := action.FindByKey(f.ListActions(), "E"); a.DisabledReason == "" {
		t.Error("export is enabled for an incomplete table")
	}
}

func TestViewPinsColumnsAndNeverExceedsWidth(t *testing.T) {
	f, table := newFixture(t), newStoreTable()
	table.Rows[0][1] = strings.Repeat("店", 40) + "\x1b[2J"
	f.SetTable(table)
	f.pressKeys("$")
	if text := f.renderText(40); !strings.Contains(text, "Alder") || !strings.Contains(text, "staff") || strings.Contains(text, "city") {
		t.Errorf("expected the pinned and the last column only:\n%s", text)
	}
	f.pressKeys("^")
	for width := 20; width < 130; width++ {
		for line := range strings.SplitSeq(f.renderText(width), "\n") {
			if ansi.StringWidth(line) > width {
				t.Fatalf("line exceeds width %d: %q", width, line)
			}
		}
	}
}

func TestCompareValuesUsesSQLiteOrder(t *testing.T) {
	ascending := []value.Value{{}, value.Int(-1), value.Int(1 << 60), value.Int(1<<60 + 1), value.Str("0"), value.Str("a")}
	for i, current := range ascending[1:] {
		if CompareValues(ascending[i], current) >= 0 || CompareValues(current, ascending[i]) <= 0 {
			t.Errorf("expected %v before %v", ascending[i], current)
		}
	}
}
