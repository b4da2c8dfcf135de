package duplicates

import (
	"cmp"
	"io"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/setting"
	"dimly/tui/state"
	"dimly/tui/task"
)

func (sc *screen) ListActions() []action.Action {
	rereadAction := action.NewImmediate("r", "Read the file again", sc.session.InvalidateFile)
	if sc.results == nil {
		return []action.Action{setting.NewFixAction(sc.session, sc.err), rereadAction.WithHint("try again").DisableIf(sc.err == nil, "The file is being read.")}
	}
	next := sc.results.findNextUndecidedGroup(sc.selectedList, sc.grid.GetRowIndex())
	fixes := action.NewImmediate("F", "Resolve all the repeated keys at once, by a rule", sc.promptKeyFix).WithHint("fix all").
		DisableIf(len(sc.results.keyFixes) == 0, "No repeated key refuses the load.")
	compare := action.NewImmediate("c", "Choose the columns in which keys should look alike", sc.promptSimilarityColumns)
	if sc.selectedList == etl.SimilarKeys {
		fixes.Hint, compare.Hint = "", "compare by"
	}
	return slices.Concat(sc.listDecisionActions(), []action.Action{
		fixes,
		action.NewImmediate("tab", "Open the next list", func() { sc.cycleList(1) }).WithHint("next list"),
		action.NewNavigation("shift+tab", "Open the previous list", func() { sc.cycleList(-1) }),
		compare,
		action.NewImmediate("]", "Go to the next group that needs a decision", func() { sc.grid.MoveToRow(next) }).DisableIf(next < 0, "No group of this list needs a decision."),
		action.NewImmediate("E", "Export the rows of all three lists, with their numbers and reasons", sc.promptExport).
			DisableIf(sc.searchExecutor.IsBusy(), "The lists are being brought up to date."),
		rereadAction,
	}, sc.listGroupActions(), slices.DeleteFunc(sc.grid.ListActions(), func(a action.Action) bool { return a.FormatFirstKey() == "E" }))
}

const noGroupReason = "There is no group here."

func (sc *screen) listGroupActions() []action.Action {
	g, ok := sc.grid.GetSelectedRow()
	moveMarker := func(delta int) func() { return func() { sc.selectRow(g, sc.getSelectedRowIndex(g)+delta) } }
	return []action.Action{
		action.NewImmediate("v", "Show every column of the group, unclipped", func() { sc.showGroupPage(g) }).WithHint("view").DisableIf(!ok, noGroupReason),
		action.NewNavigation("left h", "Mark the row to the left", moveMarker(-1)).DisableIf(!ok, noGroupReason),
		action.NewNavigation("right l", "Mark the row to the right", moveMarker(1)).DisableIf(!ok, noGroupReason),
	}
}

func (sc *screen) listDecisionActions() []action.Action {
	g, ok := sc.grid.GetSelectedRow()
	isSimilarList := sc.selectedList == etl.SimilarKeys
	requireGroup := func(a action.Action) action.Action {
		return sc.session.DisableWhileWriting(a.DisableIf(sc.grid.Len() == 0, noGroupReason).DisableIf(!ok, "The group is still being read.").
			DisableIf(sc.selectedList == etl.IdenticalRows, "These rows are the same, so there is nothing to decide."))
	}
	requireSimilarKeys := func(a action.Action) action.Action {
		return requireGroup(a).DisableIf(!isSimilarList, "These rows have one key. Mark the right one with ← →, and press enter.")
	}
	keep := action.NewImmediate("enter", "Keep the marked row, and drop the others", func() { sc.setSurvivor(g, sc.getSelectedRowIndex(g), true) })
	nextSurvivor := action.NewImmediate("space", "Make the next row the survivor", func() { sc.setSurvivor(g, (sc.getSelectedRowIndex(g)+1)%len(g.Rows), false) })
	if isSimilarList {
		nextSurvivor.Hint = "next survivor"
	} else {
		keep.Hint = "keep marked"
	}
	return []action.Action{
		requireSimilarKeys(action.NewImmediate("a", "Accept: these are duplicates, and the step's rules choose the survivor", func() {
			sc.recordDecision(g, "Merged "+formatKeys(g), true, g.MergeAll)
		})).WithHint("accept"),
		requireSimilarKeys(action.NewImmediate("x", "Reject: these are not duplicates, and all are kept", func() {
			sc.recordDecision(g, "Kept "+formatKeys(g)+" apart", true, g.MarkNotDuplicates)
		})).WithHint("not duplicates"),
		requireGroup(keep),
		requireGroup(nextSurvivor),
		requireSimilarKeys(action.NewImmediate("m", "Merge only some of the rows", func() { sc.promptPartialMerge(g) })).
			DisableIf(ok && len(g.Rows) < 3, "There are only two rows. Press a or x."),
		requireGroup(action.NewImmediate("u", "Delete the decision about the group", func() {
			sc.recordDecision(g, "Deleted the decision about "+formatKeys(g), false, g.RemoveDecisions)
		})).WithHint("reset").DisableIf(ok && !g.IsDecided && sc.results.getPendingDecision(g.List, g.index) == "", "Nothing has been decided about this group."),
	}
}

func formatKeys(g group) string {
	keys := g.listKeys()
	if len(keys) > 3 {
		return fault.FormatCount(len(keys), "key")
	}
	return strings.Join(keys, ", ")
}

func (sc *screen) setSurvivor(g group, row int, advances bool) {
	message := "Kept " + sc.session.FormatLine(g.Rows[row].Line) + " for " + formatKeys(g)
	if sc.recordDecision(g, message, advances, func(j *job.Job) error { return g.KeepRow(j, row) }) {
		sc.selectRow(g, row)
	}
}

// recordDecision applies record to the job as one edit. If advances is set, it moves to the next undecided group.
func (sc *screen) recordDecision(g group, message string, advances bool, record func(*job.Job) error) bool {
	before := sc.session.Job
	if !sc.editJob("Nothing was decided", record) {
		return false
	}
	if sc.session.Job != before {
		sc.results.setPendingDecision(g, message)
	}
	sc.rowSelection = rowSelection{}
	sc.session.ShowSuccess(message + ". z undoes it.")
	if next := sc.results.findNextUndecidedGroup(g.List, g.index); advances && next >= 0 {
		sc.grid.MoveToRow(next)
	}
	return true
}

func (sc *screen) editJob(errorTitle string, change func(*job.Job) error) bool {
	draft := sc.session.BeginDraft()
	if err := draft.TryChange(change); err != nil {
		sc.session.ShowError(errorTitle, err)
		return false
	}
	draft.Commit()
	sc.jobAfterLastDecision = sc.session.Job
	return true
}

func (sc *screen) promptPartialMerge(g group) {
	options := make([]dialog.Option, len(g.Rows))
	for i, row := range g.Rows {
		options[i] = dialog.Option{Label: sc.session.FormatLine(row.Line), Note: strings.Join(row.GetCells(g.ListRelevantColumns()), " · ")}
	}
	checklist := dialog.NewMultiSelect("Which rows are duplicates?", options, nil, func(rows []int) tea.Cmd {
		if len(rows) < 2 {
			sc.session.ShowNotice("Nothing was decided: select two rows or more with space.")
		} else if sc.results != nil {
			sc.recordDecision(g, "Merged "+fault.FormatCount(len(rows), "row")+", and kept the others apart", true, func(j *job.Job) error { return g.MergeRows(j, rows) })
		}
		return nil
	})
	checklist.Paragraphs = []string{"The others are kept apart from them, and from each other."}
	sc.session.Dialogs.Push(checklist)
}

// promptKeyFix lists the fixes for a repeated-key refusal, and describes the selected one in the footer.
func (sc *screen) promptKeyFix() {
	fixes := sc.results.keyFixes
	summary := "A load is refused for " + fault.FormatCount(sc.results.countUndecidedGroups(etl.RepeatedKeys), "repeated key") + "."
	choice := dialog.NewChoice("Repeated keys", []string{summary}, dialog.Option{Label: "Choose a row for each key myself"})
	for _, fix := range fixes {
		choice.Options = append(choice.Options, dialog.Option{Label: fix.Label, OnSelect: func() {
			if sc.editJob("The fix does not apply to the job", func(j *job.Job) error {
				fix.Apply(j)
				return nil
			}) {
				sc.jobAfterLastDecision = nil // a fix regroups the rows
				sc.session.ShowSuccess(fix.Label + ". z undoes it.")
			}
		}})
	}
	choice.OnMove = func(index int) {
		choice.Footer = []string{"Each choice is saved with the job, and later loads repeat it. A key that is newly repeated refuses the load again."}
		if index > 0 {
			choice.Footer = []string{value.SanitizeForTerminal(fixes[index-1].Effect), value.SanitizeForTerminal(fixes[index-1].Setting)}
		}
	}
	choice.OnMove(0)
	sc.session.Dialogs.Push(choice)
}

func (sc *screen) promptSimilarityColumns() {
	results := sc.results
	options := make([]dialog.Option, len(results.Columns))
	var checkedIndexes []int
	for i, name := range results.Columns {
		options[i].Label = name
		if index := slices.Index(sc.session.GetPreparedHeader(), name); index >= 0 {
			options[i].Note = strings.Join(sc.session.PreparedProfile.Columns[index].Samples, " · ")
		}
		if slices.Contains(results.SuggestionColumns, name) {
			checkedIndexes = append(checkedIndexes, i)
		}
	}
	checklist := dialog.NewMultiSelect("Suggest keys that look alike in", options, checkedIndexes, func(checkedIndexes []int) tea.Cmd {
		sc.similarityColumns = results.GetColumnNames(checkedIndexes)
		release := sc.replaceResults(nil)
		sc.selectedList, sc.cursorPositions[etl.SimilarKeys] = etl.SimilarKeys, 0
		return tea.Batch(release, sc.startSearch())
	})
	checklist.Paragraphs = []string{"The job does not change until you decide about a group."}
	sc.session.Dialogs.Push(checklist)
}

func (sc *screen) promptExport() {
	results := sc.results
	sc.session.PromptExport(sc.session.Job.Table+"_"+strings.ToLower(string(state.DuplicatesStep))+".csv",
		func(ctx task.Context, out io.Writer, format export.Format) (*export.Writer, error) {
			w := export.NewWriter(out, format, results.BuildTableHeader())
			_, err := results.WriteTable(ctx, w.WriteRow)
			return w, cmp.Or(err, w.Close())
		})
}
