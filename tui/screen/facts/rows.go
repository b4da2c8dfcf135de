package facts

import (
	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
)

type rowsScreen struct {
	session *session.Session
	list    *factList
	tableID string // the table that the list's query applies to
}

// NewRowsScreen returns the screen that lists the rows of a fact job's table.
func NewRowsScreen(s *session.Session) session.Screen {
	return &rowsScreen{session: s, list: newFactList(s)}
}

func (sc *rowsScreen) SyncState() tea.Cmd {
	s := sc.session
	if openCmd := s.SyncDimension(); s.Dimension == nil {
		return openCmd
	}
	if sc.tableID != s.GetTableID() {
		sc.tableID, sc.list.query = s.GetTableID(), etl.FactQuery{}
	}
	return sc.list.syncRows(s.Dimension.Facts)
}

func (sc *rowsScreen) ListActions() []action.Action {
	q := &sc.list.query
	refresh := action.NewImmediate("r", "Read the table again", func() { sc.session.CloseDimension() })
	if sc.session.Dimension == nil {
		return []action.Action{refresh}
	}
	column := sc.list.getSelectedColumn()
	toggleUnmatched := action.NewImmediate("u", "Show only the rows whose link has the key 0, or all again", func() { q.LinkColumn = column.Name }).
		WithHint("unmatched").DisableIf(column.Role != etl.RoleTechnicalKey, "Move to a link's column first.")
	if q.LinkColumn != "" {
		toggleUnmatched = action.NewImmediate("u", toggleUnmatched.HelpText, func() { q.LinkColumn = "" }).WithHint("all")
	}
	return append([]action.Action{toggleUnmatched, refresh}, sc.list.listActions()...)
}

func (sc *rowsScreen) GetNextActionHint() string {
	if sc.session.Dimension == nil {
		return "Press `" + sc.session.GetStepKey(state.PreviewStep) + "` to preview a load."
	}
	return "The keys follow their dimensions. `Q` queries the star, and `o` loads more."
}

func (sc *rowsScreen) View(width, height int) []string {
	t := sc.session.Theme
	if sc.session.Dimension == nil {
		return sc.session.RenderMissingDimension(width, height)
	}
	if column := sc.list.query.LinkColumn; column != "" {
		heading := t.Render(theme.Changed, "Facts whose "+value.SanitizeForTerminal(column)+" is 0")
		return sc.list.render(heading, "Every fact has a key here. Press `u` to see them all.", width, height)
	}
	return sc.list.render(t.Render(theme.Bold, "Facts"), "The table has no rows.", width, height)
}
