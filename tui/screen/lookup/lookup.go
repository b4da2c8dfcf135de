// Package lookup is the screen that replaces Preview and Load while "update the dimension" is off. It finds, for each row of
// a file, the technical key that was valid at its date.
package lookup

import (
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

type screen struct {
	session                *session.Session
	grid                   *grid.Grid[[]grid.Cell]
	lookupExecutor         *task.Executor
	request                etl.LookupRequest // its map and slice are copied on write, because tasks read them
	file                   state.File
	dimension              *state.Dimension // the dimension of the last lookup; nil triggers a new one
	result                 *etl.LookupResult
	rowSample              *sampleSink
	showsOnlyUnmatchedRows bool
	err                    error
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[[]grid.Cell](s.NewGridDependencies()), lookupExecutor: s.TaskRunner.NewExecutor("Looking up")}
	sc.grid.EmptyText = "The file has no rows. Press `o` to pick another."
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	if openCmd := s.SyncDimension(); s.Dimension == nil || s.Dimension == sc.dimension && s.File == sc.file {
		return openCmd
	}
	if s.File.Path != sc.file.Path {
		sc.request = etl.LookupRequest{File: s.File.Path}
	}
	state.GetSourceSelector(s.GetSourceConfig().Options).ApplyTo(&sc.request.Format)
	sc.dimension, sc.file, sc.result, sc.err = s.Dimension, s.File, nil, nil
	d, request, sink := s.Dimension, sc.request, &sampleSink{}
	return task.StartAndApply(sc.lookupExecutor, func(ctx task.Context) (etl.LookupResult, error) {
		request.OnProgress = ctx.ReportProgress
		return d.LookUpFacts(ctx, request, sink)
	}, func(result etl.LookupResult, err error) {
		sc.err = err
		if err == nil {
			sc.result, sc.rowSample = &result, sink
			sc.showRows(false)
		}
	})
}

func (sc *screen) showRows(onlyMisses bool) {
	sc.showsOnlyUnmatchedRows = onlyMisses
	sc.grid.SetTable(sc.rowSample.buildTable(1+len(sc.request.AddedColumns), onlyMisses))
}

func (sc *screen) ListActions() []action.Action {
	if sc.session.Dimension == nil {
		return nil
	}
	actions := []action.Action{
		setting.NewFixAction(sc.session, sc.err),
		action.NewImmediate("tab", "Show only the rows that missed, or all again", func() { sc.showRows(!sc.showsOnlyUnmatchedRows) }).WithHint("misses").
			DisableIf(sc.result == nil || sc.result.MissCount == 0, "No row missed."),
		action.New("F", "Load the file as a fact table, which follows the dimension", func() tea.Cmd {
			return sc.session.OpenLookupAsFacts(sc.request.Keys, sc.request.DateColumn)
		}).WithHint("as facts").DisableIf(sc.session.Job.Path == "", "Facts link to a job file. Save this job first, with s."),
		action.NewImmediate("d", "Choose the file's date column", sc.promptDateColumn).WithHint("date"),
		action.NewImmediate("m", "Match a key to a column of another name", sc.promptKeyColumn).WithHint("match"),
		action.NewImmediate("t", "Take a field of the dimension too, or stop taking it", sc.promptAddedColumn).WithHint("take"),
		action.NewImmediate("w E", "Write all the rows, with what they found, to a file", sc.promptExport).WithHint("write").DisableIf(sc.result == nil, "There is no result yet."),
		action.NewImmediate("r", "Read the file again", sc.session.InvalidateFile),
	}
	if sc.result == nil {
		return actions
	}
	return append(append(actions, sc.grid.NewShowRowAction()), sc.grid.ListActions()...)
}

// promptName prompts for one of names, calls onSelect with it, and reruns the lookup.
func (sc *screen) promptName(title string, names []string, isSelected func(string) bool, onSelect func(name string)) *dialog.Choice {
	choice := dialog.NewChoice(title, nil)
	choice.IsDocked = true
	for _, name := range names {
		option := dialog.Option{Label: name, OnSelect: func() {
			onSelect(name)
			sc.dimension = nil
		}}
		if isSelected(name) {
			option.Note = "✓"
		}
		choice.Options = append(choice.Options, option)
	}
	sc.session.Dialogs.Push(choice)
	return choice
}

func (sc *screen) promptDateColumn() {
	choice := sc.promptName("The date of each row", append([]string{""}, sc.session.GetHeader()...),
		func(name string) bool { return name == sc.request.DateColumn }, func(name string) { sc.request.DateColumn = name })
	choice.Options[0].Label = "none: find the open version"
}

func (sc *screen) promptKeyColumn() {
	match := func(key string) {
		sc.promptName("The file's column for "+key, sc.session.GetHeader(), func(name string) bool { return name == sc.request.Keys[key] }, func(name string) {
			keys := map[string]string{}
			maps.Copy(keys, sc.request.Keys)
			keys[key], sc.request.Keys = name, keys
		})
	}
	if keys := sc.listColumnNames(etl.RoleKey); len(keys) == 1 {
		match(keys[0])
	} else {
		sc.promptName("Which part of the key?", keys, func(string) bool { return false }, match)
	}
}

func (sc *screen) promptAddedColumn() {
	isAdded := func(name string) bool { return slices.Contains(sc.request.AddedColumns, name) }
	sc.promptName("Take from the dimension", append(sc.listColumnNames(etl.RoleField), sc.listColumnNames(etl.RoleVersion)...), isAdded, func(name string) {
		addedColumns := slices.DeleteFunc(slices.Clone(sc.request.AddedColumns), func(other string) bool { return other == name })
		if !isAdded(name) {
			addedColumns = append(addedColumns, name)
		}
		sc.request.AddedColumns = addedColumns
	})
}

func (sc *screen) listColumnNames(role etl.Role) []string {
	var names []string
	for _, c := range sc.session.Dimension.Columns() {
		if c.Role == role {
			names = append(names, c.Name)
		}
	}
	return names
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.session.Dimension == nil:
		return fmt.Sprintf("Switch \"Update the dimension\" on, under `%s` Control, and load it first.", sc.session.GetStepKey(state.ControlStep))
	case sc.err != nil:
		return "Press `m` to name the key's column, `d` the date's, or `o` to pick another file."
	case sc.request.DateColumn == "":
		return "`d` finds versions by date, `w` writes the rows, and `o` picks a file of facts."
	}
	return "Press `w` to write these rows to a file, or `F` to load them as a fact table."
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	switch {
	case sc.session.Dimension == nil:
		return sc.session.RenderMissingDimension(width, height)
	case sc.err != nil:
		return draw.RenderError(t, sc.err, width)
	case sc.result == nil:
		return draw.RenderProgress(t, "Looking up "+sc.session.File.FormatName(), sc.lookupExecutor.GetProgress(), width, height)
	}
	versionLabel := "the open version"
	if sc.request.DateColumn != "" {
		versionLabel = "the version valid at " + value.SanitizeForTerminal(sc.request.DateColumn)
	}
	parts := []string{t.Render(theme.Added, "✓ "+fault.FormatCount(sc.result.RowCount-sc.result.MissCount, "row")) + " found " + versionLabel}
	if sc.result.MissCount > 0 {
		parts = append(parts, t.Render(theme.Error, "! "+fault.FormatNumber(sc.result.MissCount)+" missed"))
	}
	position, sampleCount, totalCount := sc.grid.FormatPosition(), len(sc.rowSample.rows), sc.result.RowCount
	if sc.showsOnlyUnmatchedRows {
		position, sampleCount, totalCount = "miss "+position, len(sc.rowSample.unmatchedRows), sc.result.MissCount
	}
	if sampleCount < totalCount {
		position = "the first " + fault.FormatCount(sampleCount, "row")
	}
	header := draw.JustifyLine(" "+strings.Join(parts, "   "), t.Render(theme.Muted, position), width-1)
	return append([]string{header, ""}, sc.grid.View(width, height-2)...)
}

// sampleSink is an etl.LookupSink that retains the first rows and the first misses for display.
type sampleSink struct {
	header              []string
	rows, unmatchedRows [][]grid.Cell
}

func (f *sampleSink) ReceiveHeader(names []string) error {
	f.header = slices.Clone(names)
	return nil
}

func (f *sampleSink) ReceiveRow(cells []string, found []value.Value) error {
	const maxRows = 2000
	isMiss := found[0] == value.Int(0)
	if len(f.rows) == maxRows && (!isMiss || len(f.unmatchedRows) == maxRows) {
		return nil
	}
	var row []grid.Cell
	for _, cell := range cells {
		row = append(row, grid.NewTextCell(strings.Clone(cell)))
	}
	for _, v := range found {
		row = append(row, grid.NewValueCell(v, theme.Added))
	}
	if isMiss {
		row[len(cells)] = row[len(cells)].WithSymbol("!", theme.Error)
		f.unmatchedRows = append(f.unmatchedRows, row)
	}
	if len(f.rows) < maxRows {
		f.rows = append(f.rows, row)
	}
	return nil
}

// buildTable pins the last addedCount columns, which the lookup added.
func (f *sampleSink) buildTable(addedCount int, onlyMisses bool) grid.Table[[]grid.Cell] {
	table := grid.Table[[]grid.Cell]{Rows: f.rows, BuildCells: func(row []grid.Cell) []grid.Cell { return row }}
	if onlyMisses {
		table.Rows = f.unmatchedRows
	}
	for i, name := range f.header {
		table.Columns = append(table.Columns, grid.Column{Title: name, IsPinned: i >= len(f.header)-addedCount, IsRightAligned: i == len(f.header)-addedCount})
	}
	return table
}

func (sc *screen) promptExport() {
	d, request, name := sc.session.Dimension, sc.request, filepath.Base(sc.session.File.Path)
	name = strings.TrimSuffix(name, filepath.Ext(name)) + "_keyed.csv"
	sc.session.PromptExport(name, func(ctx task.Context, out io.Writer, format export.Format) (*export.Writer, error) {
		request.OnProgress = ctx.ReportProgress
		var writer *export.Writer
		sink := &export.LookupSink{
			WriteHeader: func(names []string) { writer = export.NewWriter(out, format, names) },
			WriteRow:    func(row []value.Value) error { return writer.WriteRow(row) },
		}
		if _, err := d.LookUpFacts(ctx, request, sink); err != nil {
			return nil, err
		}
		return writer, writer.Close()
	})
}
