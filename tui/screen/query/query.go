// Package query is the screen that runs read-only SQL queries.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session                         *session.Session
	grid                            *grid.Grid[[]value.Value]
	examplesExecutor, queryExecutor *task.Executor
	dimension                       *state.Dimension // the dimension that examples and resultSet belong to
	tableID                         string
	queryHistory                    []string // the user's queries, most recent first
	sql                             string
	resultSet                       *etl.ResultSet
	hasColumns                      bool // the grid has the columns of resultSet
	err                             error
	tableQueries
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	return &screen{session: s, grid: grid.New[[]value.Value](s.NewGridDependencies()), examplesExecutor: s.TaskRunner.NewExecutor(""), queryExecutor: s.TaskRunner.NewExecutor("Running the query")}
}

func (sc *screen) SyncState() tea.Cmd {
	if openCmd := sc.session.SyncDimension(); sc.session.Dimension == nil {
		return openCmd
	}
	if sc.dimension != sc.session.Dimension || sc.session.RequestedSQL != "" {
		return sc.reloadQuery()
	}
	if sc.resultSet == nil {
		return nil
	}
	rows, busy := sc.resultSet.Len(), sc.queryExecutor.IsBusy()
	sc.grid.IsIncomplete = busy || sc.err != nil // a partial result must not be exported as complete
	if !sc.hasColumns && (rows > 0 || !busy) {
		sc.hasColumns = true
		sc.grid.SetTable(buildTable(sc.resultSet))
	}
	sc.grid.SetRowCount(rows)
	return sc.grid.SyncRows()
}

// reloadQuery reruns the query after a write to the table, or runs the first example if the table is a different one.
func (sc *screen) reloadQuery() tea.Cmd {
	d, at := sc.session.Dimension, value.NewTime(sc.session.Now()).Day()
	if loads := d.ListEffectiveLoads(); len(loads) > 0 {
		at = loads[0].LoadTime
	}
	sc.dimension = d
	if sc.tableID != sc.session.GetTableID() {
		sc.tableID, sc.sql = sc.session.GetTableID(), ""
	}
	sc.sql, sc.session.RequestedSQL = cmp.Or(sc.session.RequestedSQL, sc.sql), ""
	j := sc.session.Job
	return tea.Batch(sc.clearResult(), task.Start(sc.examplesExecutor, func(ctx task.Context) (tableQueries, error) { return readQueries(ctx, j, d, at) },
		func(queries tableQueries, err error) tea.Cmd {
			sc.tableQueries, sc.err = queries, err
			if err != nil {
				return nil
			}
			return sc.runQuery(cmp.Or(sc.sql, queries.examples[0].SQL))
		}))
}

// tableQueries holds the example queries of a table, and the identifiers that the editor completes.
type tableQueries struct {
	examples    []etl.Example
	identifiers []string
}

// readQueries returns the queries of d, which is the table of j. A dimension's as-of query uses the time at.
func readQueries(ctx context.Context, j *job.Job, d *state.Dimension, at value.Time) (queries tableQueries, err error) {
	if d.Facts == nil {
		queries.identifiers = appendIdentifiers(nil, j.Table, d.Columns())
		queries.examples, err = d.ListExamples(ctx, at)
		return queries, err
	}
	stored := d.Facts.GetJob().Clone()
	stored.Path = "" // its links are then read from the database
	statements, err := etl.BuildStoredSQL(ctx, stored)
	if err != nil {
		return queries, err
	}
	queries = tableQueries{[]etl.Example{{Title: "The facts with their dimensions", SQL: statements.StarQuery}}, appendIdentifiers(nil, j.Table, d.Facts.Columns())}
	links, err := d.Facts.ListLinks(ctx)
	for _, link := range links {
		var columns []etl.Column
		if dimensionJob, err := etl.ReadStoredJob(j.ResolveDatabase(), link.Table); err == nil { // a calendar has no job
			if dimension, err := etl.Open(dimensionJob); err == nil { // completion is optional
				columns = dimension.Columns()
			}
		}
		queries.identifiers = appendIdentifiers(queries.identifiers, link.Table, columns)
	}
	return queries, err
}

func appendIdentifiers(identifiers []string, table string, columns []etl.Column) []string {
	identifiers = append(identifiers, table)
	for _, c := range columns {
		identifiers = append(identifiers, c.Name)
	}
	slices.Sort(identifiers)
	return slices.Compact(identifiers)
}

func (sc *screen) clearResult() tea.Cmd {
	before := sc.resultSet
	sc.queryExecutor.Abort()
	sc.resultSet, sc.hasColumns, sc.err = nil, false, nil
	sc.grid.SetTable(grid.Table[[]value.Value]{})
	return sc.session.TaskRunner.ReleaseResource(before)
}

func (sc *screen) runQuery(sql string) tea.Cmd {
	release, j, resultSet := sc.clearResult(), sc.session.Job, &etl.ResultSet{}
	sc.sql, sc.resultSet = sql, resultSet
	sc.session.TaskRunner.TrackResource(resultSet)
	return tea.Batch(release, task.StartAndApply(sc.queryExecutor, func(ctx task.Context) (struct{}, error) {
		return struct{}{}, etl.RunQuery(ctx, j, sql, resultSet.SetColumns, resultSet.AppendRow)
	},
		func(_ struct{}, err error) {
			sc.err = err
		}))
}

func buildTable(resultSet *etl.ResultSet) grid.Table[[]value.Value] {
	firstRows, _ := resultSet.ReadPage(0, 20) // the grid reports a read error
	table := grid.Table[[]value.Value]{RowCount: resultSet.Len(), FetchRows: resultSet.ReadPage, BuildCells: buildCells}
	for i, name := range resultSet.Columns() {
		isNumber := func(row []value.Value) bool { return row[i].Kind() == value.KindInt || row[i].Kind() == value.KindReal }
		table.Columns = append(table.Columns, grid.Column{Title: name, IsRightAligned: slices.ContainsFunc(firstRows, isNumber)})
	}
	return table
}

func buildCells(row []value.Value) []grid.Cell {
	out := make([]grid.Cell, len(row))
	for i, v := range row {
		out[i] = grid.NewValueCell(v, theme.Plain)
	}
	return out
}

func (sc *screen) ListActions() []action.Action {
	rereadAction := action.NewImmediate("r", "Run the query again", sc.session.CloseDimension)
	if sc.session.Dimension == nil {
		return []action.Action{rereadAction}
	}
	return append([]action.Action{
		action.NewImmediate("e", "Edit the query", func() { sc.openEditor(sc.sql) }).WithHint("edit"),
		action.NewImmediate("a", "Write a new query", func() { sc.openEditor("") }).WithHint("new"),
		action.NewImmediate("p", "Pick an example, or an earlier query", sc.promptQuery).WithHint("examples"),
		rereadAction, sc.grid.NewShowRowAction(),
	}, sc.grid.ListActions()...)
}

func (sc *screen) openEditor(sql string) {
	sc.session.Dialogs.Push(dialog.NewQueryEditor(sql, sc.identifiers, func(sql string) tea.Cmd {
		sc.queryHistory = slices.Insert(slices.DeleteFunc(sc.queryHistory, func(other string) bool { return other == sql }), 0, sql)
		return sc.runQuery(sql)
	}))
}

func (sc *screen) promptQuery() {
	choice := dialog.NewChoice("Queries", nil)
	addOption := func(label, note, sql string) {
		choice.Options = append(choice.Options, dialog.Option{Label: label, Note: note, Run: func() tea.Cmd { return sc.runQuery(sql) }})
	}
	for _, example := range sc.examples {
		addOption(example.Title, "example", example.SQL)
	}
	for _, sql := range sc.queryHistory {
		addOption(strings.Join(strings.Fields(sql), " "), "yours", sql)
	}
	sc.session.Dialogs.Push(choice)
}

func (sc *screen) GetNextActionHint() string {
	if sc.session.Dimension == nil {
		return fmt.Sprintf("Press `%s` to preview a load, or `esc` to go back.", sc.session.GetStepKey(state.PreviewStep))
	}
	return "Queries are read-only. Press `e` to edit the query, or `esc` to go back."
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	if sc.session.Dimension == nil {
		return sc.session.RenderMissingDimension(width, height)
	}
	var lines []string
	for line := range strings.SplitSeq(sc.sql, "\n") {
		lines = append(lines, draw.WrapParagraph(t.Render(theme.Accent, value.SanitizeForTerminal(line)), width)...)
	}
	if availableHeight := max(height/4, 2); len(lines) > availableHeight {
		lines = append(lines[:availableHeight-1], t.Render(theme.Muted, " …"))
	}
	lines = append(lines, draw.RenderRule(t, t.Render(theme.Bold, "SQL"), t.Render(theme.Muted, sc.grid.FormatPosition()), width))
	sc.grid.EmptyText = ""
	switch {
	case errors.Is(sc.err, context.Canceled):
		lines = append(lines, t.Render(theme.Changed, " ! Cancelled after "+fault.FormatCount(sc.grid.Len(), "row")+"."))
	case sc.err != nil:
		lines = append(lines, draw.RenderError(t, sc.err, width)...)
	case sc.hasColumns:
		sc.grid.EmptyText = "The query found no rows. Press `e` to edit it."
	}
	return append(lines, sc.grid.View(width, height-len(lines))...)
}
