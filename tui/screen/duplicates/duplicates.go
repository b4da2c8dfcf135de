// Package duplicates is the screen that displays groups of possible duplicate rows, and records decisions about them.
package duplicates

import (
	"context"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/tui/component/grid"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session         *session.Session
	searchExecutor  *task.Executor
	grid            *grid.Grid[group]
	requestedInputs state.Inputs
	results         *searchResults
	err             error
	// jobAfterLastDecision is the job after this screen's last decision. While it is the current job, results stay valid, so that the user
	// can continue while a large file is searched again.
	jobAfterLastDecision *job.Job

	similarityColumns []string // nil until the user selects them
	selectedList      etl.DuplicateList
	hasInitialList    bool                     // selectedList has been initialized for this file
	cursorPositions   [etl.SimilarKeys + 1]int // indexed by list
	rowSelection      rowSelection
}

// rowSelection is the row that the user has selected within a group.
type rowSelection struct {
	list                 etl.DuplicateList
	groupIndex, rowIndex int
	isSet                bool
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, searchExecutor: s.NewStepExecutor(state.DuplicatesStep, "Looking for duplicates"), grid: grid.New[group](s.NewGridDependencies())}
	sc.grid.IsList = true
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	interrupted := !sc.searchExecutor.IsBusy() && sc.err == nil && (sc.results == nil || sc.results.inputs != sc.requestedInputs)
	switch {
	case s.IsInferringTypes():
		return nil
	case sc.requestedInputs != s.GetInputs() || interrupted:
		return sc.startSearch()
	case sc.results == nil:
		return nil
	}
	if s.ShouldOfferKeyFixes && !sc.searchExecutor.IsBusy() && s.Dialogs.GetTopDialog() == nil {
		s.ShouldOfferKeyFixes = false
		sc.selectList(etl.RepeatedKeys)
		if len(sc.results.keyFixes) > 0 {
			sc.promptKeyFix()
		}
	}
	return sc.grid.SyncRows()
}

func (sc *screen) startSearch() tea.Cmd {
	s := sc.session
	in, input, before := s.GetInputs(), s.NewStepsInputFunc(s.File), sc.requestedInputs
	var release tea.Cmd
	if in.Job != sc.jobAfterLastDecision || in.File != before.File {
		release = sc.replaceResults(nil)
	}
	if in.File.Path != before.File.Path {
		sc.similarityColumns, sc.cursorPositions, sc.rowSelection, sc.hasInitialList = nil, [etl.SimilarKeys + 1]int{}, rowSelection{}, false
	}
	sc.requestedInputs, sc.err = in, nil
	similarityColumns := sc.similarityColumns
	return tea.Batch(release, task.Start(sc.searchExecutor, func(ctx task.Context) (*searchResults, error) {
		return searchDuplicates(ctx, in, input(ctx), similarityColumns)
	},
		func(results *searchResults, err error) tea.Cmd {
			sc.err = err
			if err != nil {
				s.ShouldOfferKeyFixes = false
				if !errors.Is(err, context.Canceled) {
					sc.similarityColumns = nil // the job may no longer have these columns
				}
				return sc.replaceResults(nil)
			}
			release := sc.replaceResults(results)
			if !sc.hasInitialList {
				sc.selectedList, sc.hasInitialList = results.selectInitialList(), true
				sc.cursorPositions[sc.selectedList] = max(results.FindNextUndecided(sc.selectedList, 0), 0)
			}
			sc.updateGrid()
			return release
		}))
}

// replaceResults sets results, and releases the previous ones.
func (sc *screen) replaceResults(results *searchResults) tea.Cmd {
	before := sc.results
	sc.results = results
	if before == nil {
		return nil
	}
	sc.cursorPositions[sc.selectedList] = sc.grid.GetRowIndex()
	return sc.session.TaskRunner.ReleaseResource(before)
}

func (sc *screen) selectList(list etl.DuplicateList) {
	sc.cursorPositions[sc.selectedList], sc.selectedList = sc.grid.GetRowIndex(), list
	sc.grid.SetTable(grid.Table[group]{})
	sc.updateGrid()
}

func (sc *screen) cycleList(delta int) {
	lists := etl.GetDuplicateLists()
	sc.selectList(lists[(int(sc.selectedList)+delta+len(lists))%len(lists)])
}

func (sc *screen) updateGrid() {
	sc.grid.EmptyText = sc.getEmptyListText()
	sc.grid.SetTable(sc.results.buildTable(sc.selectedList))
	sc.grid.MoveToRow(sc.cursorPositions[sc.selectedList])
}

// getSelectedRowIndex returns the row of g that row actions apply to. It defaults to the survivor.
func (sc *screen) getSelectedRowIndex(g group) int {
	if m := sc.rowSelection; m.isSet && m.list == g.List && m.groupIndex == g.index && m.rowIndex < len(g.Rows) {
		return m.rowIndex
	}
	return max(g.SurvivorIndex, 0)
}

func (sc *screen) selectRow(g group, row int) {
	sc.rowSelection = rowSelection{g.List, g.index, max(min(row, len(g.Rows)-1), 0), true}
}

// listComparedColumns returns the columns that dedupe steps and suggestions compare between different keys.
func (sc *screen) listComparedColumns() []string {
	columns := slices.Clone(sc.results.SuggestionColumns)
	for _, step := range sc.session.Job.Steps {
		if sc.results.ComparesKeys(step) {
			columns = append(columns, step.Dedupe.MatchColumns...)
		}
	}
	slices.Sort(columns)
	return slices.Compact(columns)
}

func (sc *screen) GetSelectedCell() state.CellRef {
	if g, ok := sc.grid.GetSelectedRow(); ok && sc.results != nil {
		return state.CellRef{LineNumber: g.Rows[sc.getSelectedRowIndex(g)].Line}
	}
	return state.CellRef{}
}
