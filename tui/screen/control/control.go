// Package control is the screen that edits the table's settings, control columns and rule, beside the resulting DDL.
package control

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/task"
)

type settingRow struct {
	label, helpText string
	value           grid.Cell
	onEdit, onCycle func()
}

// rowInputs holds everything that the rows depend on.
type rowInputs struct {
	job          *job.Job
	profile      *etl.Profile
	isLookupOnly bool
}

type screen struct {
	session      *session.Session
	grid         *grid.Grid[settingRow]
	rowInputs    rowInputs
	sqlExecutor  *task.Executor
	job          *job.Job // sqlLines were generated from it
	sqlLines     []string
	changedLines map[string]bool // the SQL lines that the last edit changed
	isSQLFocused bool
	scrollOffset int
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[settingRow](s.NewGridDependencies()), sqlExecutor: s.TaskRunner.NewExecutor("")}
	sc.grid.IsList, sc.grid.OnClick = true, func() { sc.isSQLFocused = false }
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	sc.grid.IsUnfocused = sc.isSQLFocused
	if inputs := (rowInputs{sc.session.Job, sc.session.PreparedProfile, sc.session.IsLookupOnly}); inputs != sc.rowInputs { // SetTable aborts a search
		sc.rowInputs = inputs
		sc.grid.SetTable(grid.Table[settingRow]{
			Columns: []grid.Column{{Title: "Setting"}, {Title: "Value", IsFlexible: true}}, Rows: sc.buildRows(),
			BuildCells: func(r settingRow) []grid.Cell { return []grid.Cell{{Text: r.label}, r.value} },
		})
	}
	if sc.job == sc.session.Job {
		return sc.grid.SyncRows()
	}
	j := sc.session.Job
	sc.job = j
	return task.StartAndApply(sc.sqlExecutor, func(ctx task.Context) (etl.Statements, error) {
		if statements, err := etl.BuildStoredSQL(ctx, j); err == nil { // Preview reports an unreadable database
			return statements, nil
		}
		return etl.BuildSQL(j), nil
	}, func(statements etl.Statements, _ error) { sc.setStatements(statements) })
}

// setStatements replaces the SQL, and scrolls to its first changed line.
func (sc *screen) setStatements(statements etl.Statements) {
	before := sc.sqlLines
	sc.changedLines = map[string]bool{}
	sc.sqlLines = strings.Split(strings.TrimSpace(statements.DDL), "\n")
	for _, query := range [][2]string{{"now", statements.CurrentQuery}, {"as of a time", statements.AsOfQuery}, {"the star join", statements.StarQuery}} {
		if title, sql := query[0], strings.TrimSpace(query[1]); sql != "" {
			sc.sqlLines = slices.Concat(sc.sqlLines, []string{"", "-- " + title}, strings.Split(sql, "\n"))
		}
	}
	for i, line := range slices.Backward(sc.sqlLines) {
		if before != nil && !slices.Contains(before, line) {
			sc.changedLines[line], sc.scrollOffset = true, i-2
		}
	}
}

func (sc *screen) buildRows() []settingRow {
	s := sc.session
	var rows []settingRow
	for _, st := range setting.ListControlSettings(s.Job, s.GetPreparedHeader()) {
		v := st.GetValue(s.Job)
		r := settingRow{st.Label, st.HelpText, grid.Cell{Text: st.FormatValue(v), Style: theme.Accent}, func() { st.OpenDialog(s) }, func() { st.CycleChoice(s) }}
		if v == "" {
			r.value.Style = theme.Muted
		}
		for _, c := range st.Choices {
			if c.Value == v && v != "" && c.Note != "" {
				r.helpText += " Now: " + c.Note + "."
			}
		}
		rows = append(rows, r)
	}
	if s.Job.IsFact() {
		return rows
	}
	toggle := func() { s.IsLookupOnly = !s.IsLookupOnly }
	return slices.Insert(rows, 2, settingRow{
		"Update the dimension", "With no, nothing is written: each row of a file of facts only looks up the technical key that was valid at its date.",
		grid.Cell{Text: setting.FormatYesNo(!s.IsLookupOnly), Style: theme.Accent}, toggle, toggle,
	})
}

func (sc *screen) ListActions() []action.Action {
	switchPane := action.NewImmediate("tab shift+tab", "Move between the settings and the SQL", func() { sc.isSQLFocused = !sc.isSQLFocused })
	if sc.isSQLFocused {
		return []action.Action{
			switchPane.WithHint("settings"),
			action.NewNavigation("esc", "Back to the settings", func() { sc.isSQLFocused = false }),
			action.NewNavigation("up k", "Scroll up", func() { sc.scrollOffset-- }),
			action.NewNavigation("down j", "Scroll down", func() { sc.scrollOffset++ }).WithHint("scroll"),
			action.NewNavigation("g home", "Scroll to the top", func() { sc.scrollOffset = 0 }),
			action.NewNavigation("G end", "Scroll to the end", func() { sc.scrollOffset = len(sc.sqlLines) }),
		}
	}
	r, ok := sc.grid.GetSelectedRow()
	const noSettingReason = "No setting is listed."
	return append([]action.Action{
		action.NewImmediate("enter", "Edit the setting", r.onEdit).WithHint("edit").DisableIf(!ok, noSettingReason),
		action.NewImmediate("space", "Move the setting to its next choice", r.onCycle).WithHint("toggle").DisableIf(!ok, noSettingReason),
		switchPane.WithHint("SQL"),
	}, sc.grid.ListActions()...)
}

func (sc *screen) GetNextActionHint() string {
	if sc.session.IsLookupOnly {
		return "The dimension will only be read. Press `n` to look up a file's keys."
	}
	return cmp.Or(sc.session.GetRebuildHint(), "The defaults suit most tables. Press `enter` to change one, or `n` to continue.")
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	r, _ := sc.grid.GetSelectedRow()
	const helpLines = 3
	formWidth, availableHeight := min(width*11/20, 56), height-helpLines
	if sc.isSQLFocused && width < draw.WideLayoutWidth {
		return sc.renderSQL(width, height)
	}
	lines := draw.JoinPanes(t, sc.grid.View(formWidth, availableHeight), sc.renderSQL(width-formWidth-1, availableHeight), formWidth, width-formWidth-1, availableHeight)
	lines = append(lines, draw.RenderRule(t, t.Render(theme.Bold, strings.TrimSpace(r.label)), t.Render(theme.Muted, sc.grid.FormatPosition()), width))
	return append(lines, draw.WrapParagraph(r.helpText, width)...)
}

// renderSQL wraps lines if the SQL pane has the focus or is wide enough. Otherwise the caller truncates them.
func (sc *screen) renderSQL(width, height int) []string {
	t := sc.session.Theme
	var lines []string
	from := 0
	for i, line := range sc.sqlLines {
		if i <= sc.scrollOffset {
			from = len(lines)
		}
		prefix, text := "  ", highlightIdentifiers(t, value.SanitizeForTerminal(line))
		if sc.changedLines[line] {
			prefix, text = t.Render(theme.Changed, "~ "), t.Render(theme.Changed, value.SanitizeForTerminal(line))
		}
		if sc.isSQLFocused || width >= draw.WideLayoutWidth/2 {
			lines = append(lines, draw.WrapIndented(prefix, text, width-1)...)
		} else {
			lines = append(lines, prefix+text)
		}
	}
	if last := max(len(lines)-height, 0); from > last {
		from, sc.scrollOffset = last, max(min(sc.scrollOffset, len(sc.sqlLines))-1, 0)
	}
	sc.scrollOffset = max(sc.scrollOffset, 0)
	return lines[from:]
}

// highlightIdentifiers dims everything in line except its quoted identifiers.
func highlightIdentifiers(t *theme.Theme, line string) string {
	parts := strings.Split(line, `"`)
	for i := 0; i < len(parts); i += 2 {
		parts[i] = t.Render(theme.Muted, parts[i])
	}
	return strings.Join(parts, t.Render(theme.Muted, `"`))
}
