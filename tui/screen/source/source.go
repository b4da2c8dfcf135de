// Package source is the screen that displays the parsed source file.
package source

import (
	"cmp"
	"context"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session                     *session.Session
	grid                        *grid.Grid[source.Row]
	openExecutor, indexExecutor *task.Executor
	sourceConfig                state.SourceConfig
	reader                      *etl.PagedReader
	needsIndexing               bool
	err                         error
	headerInputs                state.Inputs // the column headers were built from headerInputs and profile
	profile                     *etl.Profile
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[source.Row](s.NewGridDependencies()), openExecutor: s.TaskRunner.NewExecutor("Opening"), indexExecutor: s.TaskRunner.NewExecutor("Counting rows")}
	sc.grid.EmptyText = "The source has columns but no rows. Press `o` to pick another."
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	if !sc.sourceConfig.Equal(sc.session.GetSourceConfig()) {
		return sc.reopenSource()
	}
	if sc.reader == nil {
		return nil
	}
	if sc.headerInputs != sc.session.GetInputs() || sc.profile != sc.session.Profile {
		sc.headerInputs, sc.profile = sc.session.GetInputs(), sc.session.Profile
		sc.grid.SetColumns(sc.buildColumns())
	}
	rows, isComplete := sc.reader.Len()
	sc.grid.SetRowCount(rows)
	sc.grid.IsIncomplete = !isComplete
	if _, isFetched := sc.grid.GetSelectedRow(); sc.needsIndexing && (isFetched || rows == 0) { // indexing waits for the first page, so as not to delay it
		sc.needsIndexing = false
		return tea.Batch(sc.grid.SyncRows(), sc.countRows())
	}
	return sc.grid.SyncRows()
}

func (sc *screen) reopenSource() tea.Cmd {
	r, before := sc.session.GetSourceConfig(), sc.reader
	if r.File != sc.sourceConfig.File || state.GetSourceSelector(r.Options) != state.GetSourceSelector(sc.sourceConfig.Options) {
		sc.grid.MoveToRow(0)
	}
	sc.sourceConfig, sc.reader, sc.err = r, nil, nil
	sc.indexExecutor.Abort()
	return tea.Batch(sc.session.TaskRunner.ReleaseResource(before), task.StartAndApply(sc.openExecutor,
		func(ctx task.Context) (*etl.PagedReader, error) {
			return etl.OpenPagedReader(ctx, r.File.Path, r.Options)
		},
		func(reader *etl.PagedReader, err error) {
			sc.err = err
			if err != nil {
				return
			}
			sc.reader = reader
			rows, isComplete := reader.Len()
			sc.grid.IsIncomplete = !isComplete
			sc.grid.SetTable(grid.Table[source.Row]{Columns: sc.buildColumns(), BuildCells: buildCells, RowCount: rows, FetchRows: reader.ReadPage})
			sc.grid.MoveToColumn(1)
			sc.needsIndexing = true
		}))
}

func (sc *screen) countRows() tea.Cmd {
	reader := sc.reader
	if !sc.grid.IsIncomplete || reader == nil {
		return nil
	}
	return task.StartAndApply(sc.indexExecutor, func(ctx task.Context) (struct{}, error) { return struct{}{}, reader.BuildIndex(ctx) },
		func(_ struct{}, err error) {
			if !errors.Is(err, context.Canceled) {
				sc.err = err
			}
		})
}

func buildCells(row source.Row) []grid.Cell {
	out := append(make([]grid.Cell, 0, 1+len(row.Cells)), grid.NewValueCell(value.Int(int64(row.Line)), theme.Muted))
	if row.Err != nil {
		out[0] = out[0].WithSymbol("!", theme.Error)
	}
	for _, cell := range row.Cells {
		out = append(out, grid.NewTextCell(cell))
	}
	return out
}

func (sc *screen) buildColumns() []grid.Column {
	buildMutedCell := func(text string) grid.Cell { return grid.Cell{Text: text, Style: theme.Muted} }
	header := sc.reader.Header()
	columns := []grid.Column{{Title: fault.GetLineUnit(sc.reader.Name()), IsPinned: true, IsRightAligned: true}}
	columns[0].Subheaders = []grid.Cell{buildMutedCell("type"), buildMutedCell("distinct"), buildMutedCell("blanks")}
	for i, name := range header {
		c := grid.Column{Title: name}
		if p := sc.session.Profile; p != nil && i < len(p.Columns) {
			columnProfile := p.Columns[i]
			c.IsRightAligned, c.Type, c.Format = columnProfile.Type.IsNumber(), columnProfile.Type, columnProfile.Format
			c.Subheaders = []grid.Cell{{Text: string(columnProfile.Type), Style: theme.Accent}, buildMutedCell(display.FormatEstimate(columnProfile.DistinctCount, columnProfile.IsEstimated)), buildMutedCell(fault.FormatNumber(columnProfile.BlankCount))}
			if columnProfile.AmbiguityReason != "" {
				c.Subheaders[0] = grid.Cell{Text: string(columnProfile.Type) + "?", Style: theme.Changed}
			}
		}
		columns = append(columns, c)
	}
	for _, key := range sc.session.Job.Keys {
		if index, err := source.FindColumn(header, key.ListSourceNames()...); err == nil && index >= 0 {
			columns[index+1].IsPinned = true
		}
	}
	return columns
}

func (sc *screen) getError() error {
	if err := cmp.Or(sc.err, sc.session.ProfileErr); err != nil {
		return err
	}
	if row, ok := sc.grid.GetSelectedRow(); ok && sc.reader != nil && row.Err != nil {
		return row.Err
	}
	return nil
}

// getTypeAmbiguity returns the reason that a number-like or date-like column is typed as text. The search starts at the cursor.
func (sc *screen) getTypeAmbiguity() error {
	if sc.session.Profile == nil {
		return nil
	}
	columns := sc.session.Profile.Columns
	index := min(max(sc.grid.GetColumnIndex()-1, 0), len(columns))
	for _, c := range slices.Concat(columns[index:], columns[:index]) {
		if c.ResolvingSetting != "" {
			return fault.New(fault.Usage, "%s", c.AmbiguityReason).WithColumn(c.Name).WithSetting(c.ResolvingSetting)
		}
	}
	return nil
}

func (sc *screen) ListActions() []action.Action {
	s := sc.session
	partHint := "table or query"
	if s.SourceKind == state.WorkbookSource {
		partHint = "sheet"
	}
	query := s.GetSourceConfig().Options.Query
	editQuery := func() {
		s.PromptQuery(query, s.GetHeader(), func(part state.SourceSelector) tea.Cmd {
			s.SetSourceSelector(part)
			return nil
		})
	}
	fix := setting.NewFixAction(s, cmp.Or(sc.getError(), sc.getTypeAmbiguity()))
	if sc.isQueryEditable() {
		fix = action.NewImmediate("e", "Edit the source's query", editQuery).WithHint("edit query")
	}
	actions := []action.Action{
		fix,
		action.New("t", "Choose another sheet or table, or type a query", s.PromptCurrentSelector).WithHint(partHint).
			DisableIf(s.SourceKind != state.WorkbookSource && s.SourceKind != state.QuerySource, "Only a workbook or a database has these."),
		action.NewImmediate("ctrl+r", "Read the source again", s.InvalidateFile),
		action.NewImmediate("r", "Change how the source is read: format, encoding, separator, header, numbers, dates", sc.promptReadOption).
			WithHint("reading settings"),
		action.New("a", "Count rows, types, distinct values and blanks over the whole file", func() tea.Cmd { return tea.Batch(sc.countRows(), s.ProfileWholeFile()) }).
			WithHint("count all").DisableIf(s.Profile == nil || !s.Profile.IsPartial && !sc.grid.IsIncomplete || s.IsInferringTypes(), "There is no more to count."),
		s.NewKindAction(),
	}
	if sc.reader == nil {
		return actions
	}
	return slices.Concat(actions, []action.Action{action.NewImmediate("enter", "Show the whole row", sc.showRow).WithHint("row")}, sc.grid.ListActions())
}

// isQueryEditable reports whether the source is a query, and no ambiguous column needs a setting.
func (sc *screen) isQueryEditable() bool {
	return sc.session.SourceKind == state.QuerySource && sc.session.GetSourceConfig().Options.Query != "" && sc.getTypeAmbiguity() == nil
}

func (sc *screen) promptReadOption() {
	choice := dialog.NewChoice("Reading settings", nil)
	choice.IsDocked = true
	for _, st := range setting.ListReadSettings(sc.session.SourceKind, sc.session.Job.Source.IsChangeFeed()) {
		choice.Options = append(choice.Options, dialog.Option{Label: st.Label, Note: st.FormatValue(st.GetValue(sc.session.Job)), OnSelect: func() { st.OpenDialog(sc.session) }})
	}
	sc.session.Dialogs.Push(choice)
}

func (sc *screen) showRow() {
	if row, ok := sc.grid.GetSelectedRow(); ok {
		title := display.FormatSentence(fault.FormatLine(sc.reader.Name(), row.Line))
		sc.session.Dialogs.Push(grid.NewRecordPage(sc.session.Theme, title, sc.reader.Header(), buildCells(row)[1:]))
	}
}

func (sc *screen) GetSelectedCell() state.CellRef {
	row, ok := sc.grid.GetSelectedRow()
	if !ok || sc.reader == nil {
		return state.CellRef{}
	}
	return state.CellRef{LineNumber: row.Line, ColumnName: sc.reader.Header()[max(sc.grid.GetColumnIndex()-1, 0)]}
}
