// Package mapping is the screen that assigns a key role or an action to each source column.
package mapping

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
)

const (
	notMappedReason = "The column is ignored. Give it an action first."
	linkedReason    = "A link or the event date reads this column. Change that under Links first."
	derivedReason   = "This field follows the one above it. Press r to rename it, or x to remove it."
)

type screen struct {
	session        *session.Session
	grid           *grid.Grid[mappingRow]
	rows           []mappingRow
	job            *job.Job // rows were built from job and profile
	profile        *etl.Profile
	sourceConfig   state.SourceConfig
	validationErr  error
	ignoredColumns map[string]job.Column // by source name, so that mapping a column again restores its name and type
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[mappingRow](s.NewGridDependencies()), ignoredColumns: map[string]job.Column{}}
	sc.grid.IsList = true
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	s := sc.session
	if sc.job == s.Job && sc.profile == s.PreparedProfile {
		return nil
	}
	if !sc.sourceConfig.Equal(s.GetSourceConfig()) {
		sc.sourceConfig = s.GetSourceConfig()
		clear(sc.ignoredColumns)
	}
	sc.job, sc.profile, sc.validationErr = s.Job, s.PreparedProfile, s.Job.Validate()
	sc.rows = buildRows(s.Job, s.PreparedProfile, s.GetPreparedHeader())
	for i, r := range sc.rows {
		sc.rows[i].isFromStep = r.headerIndex >= len(s.GetHeader())
		if c, ok := sc.ignoredColumns[r.profile.Name]; ok && r.role == ignoreRole {
			sc.rows[i].column = c
		}
	}
	kind, roleTitle := s.Job.Kind, "Action"
	if s.Job.IsFact() {
		roleTitle = "Role"
	}
	sc.grid.SetTable(grid.Table[mappingRow]{Rows: sc.rows, BuildCells: func(r mappingRow) []grid.Cell { return buildCells(r, kind) }, Columns: []grid.Column{
		{Title: "In the file"}, {Title: roleTitle, MinWidth: len(job.PunchThrough)}, {Title: "In the table"}, {Title: "Type"}, {Title: "Samples", IsFlexible: true},
	}})
	return nil
}

func buildCells(r mappingRow, kind job.Kind) []grid.Cell {
	style := getRoleStyle(r.role, kind)
	out := []grid.Cell{
		{Text: r.profile.Name}, {Text: style.label, Style: style.style}, {Text: r.column.Name}, {Text: string(r.column.Type)},
		{Text: strings.Join(r.profile.Samples, " · "), Style: theme.Muted},
	}
	if r.role == ignoreRole {
		out[0].Style, out[2].Text, out[3].Text = theme.Muted, "", ""
	}
	if r.isFromStep {
		out[0] = out[0].WithSymbol("+", theme.Added)
	}
	switch {
	case r.column.IsDerived():
		out[0], out[4].Text = grid.Cell{Text: " └ computed", Style: theme.Muted}, "from "+r.column.TrackedField
	case r.headerIndex < 0 && r.column.IsOptional:
		out[4].Text = "not in this file"
	case r.headerIndex < 0:
		out[4] = grid.Cell{Text: "! not in the file", Style: theme.Error}
	}
	if flags := formatFlags(r); flags != "" {
		out[4].Text = "(" + flags + ") " + out[4].Text
	}
	return out
}

func (sc *screen) ListActions() []action.Action {
	r, ok := sc.grid.GetSelectedRow()
	if !ok || sc.session.PreparedProfile == nil {
		return []action.Action{setting.NewFixAction(sc.session, sc.session.ProfileErr)}
	}
	j := sc.session.Job
	roles, isLinked := listRoles(j.Kind), r.role != ignoreRole && j.IsLinked(r.column.Name)
	var columnActions, bulkActions []action.Action
	for _, newRole := range roles {
		style := getRoleStyle(newRole, j.Kind)
		setRole := action.NewImmediate(style.shortcut, "Set the column to "+style.label, func() { sc.setRole(newRole, sc.grid.GetRowIndex()) })
		columnActions = append(columnActions, setRole.DisableIf(r.column.IsDerived() && newRole != ignoreRole, derivedReason).DisableIf(isLinked && newRole == ignoreRole, linkedReason))
		if strings.ToUpper(style.shortcut) != style.shortcut {
			bulkActions = append(bulkActions, action.NewImmediate(strings.ToUpper(style.shortcut),
				"Set every listed column but the keys to "+style.label, func() { sc.setAllRoles(newRole) }))
		}
	}
	if isLinked {
		roles = roles[:len(roles)-1]
	}
	next := roles[(slices.Index(roles, r.role)+1)%len(roles)]
	return slices.Concat(columnActions, []action.Action{
		action.NewImmediate("space", "Give the column the next action", func() { sc.setRole(next, sc.grid.GetRowIndex()) }).WithHint("next action").
			DisableIf(r.column.IsDerived(), derivedReason),
		action.NewImmediate("r enter", "Rename the column in the table", func() { buildNameSetting(r).OpenDialog(sc.session) }).
			WithHint("rename").DisableIf(r.role == ignoreRole, notMappedReason),
		action.NewImmediate("t", "Change the column's type", func() { buildTypeSetting(r).OpenDialog(sc.session) }).WithHint("type").
			DisableIf(r.role == ignoreRole, notMappedReason).DisableIf(r.column.IsDerived(), derivedReason),
	}, sc.listOptionActions(r), bulkActions, sc.grid.ListActions())
}

// setRole gives newRole to the rows at indexes.
func (sc *screen) setRole(newRole role, indexes ...int) {
	s, before, rows := sc.session, sc.session.Job, sc.rows
	s.EditActions(func(j *job.Job) {
		for _, i := range indexes {
			if newRole == ignoreRole && !rows[i].column.IsDerived() {
				sc.ignoredColumns[rows[i].profile.Name] = rows[i].column
			}
			assignRole(j, rows, i, newRole)
		}
	}, func() {
		if len(indexes) != 1 {
			s.ShowNotice("Set " + fault.FormatCount(len(indexes), "column") + " to " + getRoleStyle(newRole, s.Job.Kind).label + ". Press z to undo that.")
			return
		}
		for _, c := range before.Fields {
			if c.IsDerived() && s.Job.FindFieldIndex(c.Name) < 0 {
				s.ShowNotice("The field " + c.Name + " is removed. Press z to undo that.")
			}
		}
	}, func() {})
}

func (sc *screen) setAllRoles(newRole role) {
	isExcluded := func(i int) bool {
		return sc.rows[i].role == keyRole || sc.rows[i].column.IsDerived() || sc.session.Job.IsLinked(sc.rows[i].column.Name)
	}
	sc.setRole(newRole, slices.DeleteFunc(slices.Clone(sc.grid.GetVisibleIndexes()), isExcluded)...)
}

func buildNameSetting(r mappingRow) setting.Setting {
	return setting.Setting{
		Label:    "Name in the table, for " + r.profile.Name,
		GetValue: func(*job.Job) string { return r.column.Name },
		SetValue: func(j *job.Job, name string) error {
			if c := r.findColumn(j); c != nil {
				j.RenameColumn(c, name)
			}
			return nil
		},
	}
}

func buildTypeSetting(r mappingRow) setting.Setting {
	notes := map[value.Type]string{
		value.Text: "kept as written: 007 stays 007", value.Integer: "integers", value.Decimal: "2, 2.0 and 2e0 are equal",
		value.Date: "a day", value.Timestamp: "an instant, stored in UTC", value.Boolean: "stored as 1 or 0",
	}
	st := setting.Setting{
		Label:    "Type of " + r.column.Name,
		GetValue: func(*job.Job) string { return string(r.column.Type) },
		SetValue: func(j *job.Job, typ string) error {
			if c := r.findColumn(j); c != nil {
				c.Type = value.Type(typ)
			}
			return nil
		},
	}
	for _, typ := range value.ListTypes() {
		st.Choices = append(st.Choices, setting.Choice{Value: string(typ), Note: notes[typ]})
	}
	return st
}

func (sc *screen) GetNextActionHint() string {
	switch {
	case sc.session.ProfileErr != nil && sc.session.PreparedProfile == nil:
		return "The file cannot be read. Press `1` to see it, or `o` to pick another."
	case sc.session.Job.IsFact():
		return cmp.Or(sc.session.GetMissingColumnsHint(), "`K` makes a column the key, and `x` ignores it. Press `n` to continue.")
	case len(sc.session.Job.Keys) == 0:
		return "Move to the column that identifies a row, and press `K` to make it the key."
	}
	return cmp.Or(sc.session.GetRebuildHint(), sc.session.GetMissingColumnsHint(),
		"Press an action's letter (`I` `U` `P` `X` for all columns), then `n` to continue.")
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	r, ok := sc.grid.GetSelectedRow()
	if !ok || sc.session.PreparedProfile == nil {
		if sc.session.ProfileErr != nil {
			return draw.RenderError(t, sc.session.ProfileErr, width)
		}
		return nil
	}
	detail := draw.DetailPane{Title: renderLegend(t, r.role, sc.session.Job.Kind), Width: 67, MinListWidth: 80, Height: 6, RenderBody: func(w, h int) []string {
		if sc.validationErr != nil {
			return draw.RenderError(t, sc.validationErr, w)
		}
		return renderExplanation(t, r, sc.session.PreparedProfile, sc.session.Job, w, h)
	}}
	if !detail.FitsBesideList(width) {
		detail.Note = t.Render(theme.Muted, sc.grid.FormatPosition())
	}
	return draw.RenderSplit(t, sc.grid.View, detail, width, height)
}
