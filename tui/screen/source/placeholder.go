package source

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
)

// placeholder replaces a screen that has no source rows to show.
type placeholder struct {
	session *session.Session
	hint    string
	render  func(s *session.Session, width, height int) []string
}

func (placeholder) SyncState() tea.Cmd { return nil }

func (placeholder) ListActions() []action.Action { return nil }

func (p placeholder) GetNextActionHint() string { return p.hint }

func (p placeholder) View(width, height int) []string { return p.render(p.session, width, height) }

// GetPlaceholder returns the screen that replaces the current step, or nil if none is needed.
func GetPlaceholder(s *session.Session) session.Screen {
	needsFile := []state.Step{state.SourceStep, state.PrepareStep, state.MappingStep, state.DuplicatesStep, state.LookupStep, state.LinksStep}
	isSourceMissing := s.NeedsSource() && slices.Contains(append(needsFile, state.PreviewStep, state.LoadStep), s.Step)
	switch {
	case isSourceMissing && s.Inbox.Pattern != "":
		return placeholder{s, "Press `o` to open the inbox.", renderMissingSource}
	case isSourceMissing:
		return placeholder{s, "Press `o` to pick a file, or to type a pattern or a server's address.", renderMissingSource}
	case s.ReadsTable() && slices.Contains(needsFile, s.Step):
		return placeholder{s, "Press `" + s.GetStepKey(state.PreviewStep) + "` to preview a load, or `o` to load a file in the table's place.", renderSourceTable}
	}
	return nil
}

func renderSourceTable(s *session.Session, width, _ int) []string {
	t, j := s.Theme, s.Job
	lines := draw.WrapParagraph("The source is a table on Spark. Its rows stay there, so this step has none to show. "+
		"To change the source or its mapping, edit the job's file.", width)
	lines = append(lines, "")
	addLine := func(label, text string) {
		lines = append(lines, draw.WrapIndented(" "+t.Render(theme.Muted, draw.AlignLeft(label, 15)), value.SanitizeForTerminal(text), width)...)
	}
	addLine("table", j.Source.Table)
	if j.Source.WhereCondition != "" {
		addLine("where", j.Source.WhereCondition)
	}
	lines = append(lines, "")
	for _, c := range j.Keys {
		addLine("key", c.Name)
	}
	for _, c := range j.Fields {
		addLine(string(c.Action), c.Name)
	}
	return lines
}

func renderMissingSource(s *session.Session, width, height int) []string {
	text := "This job names no source."
	switch {
	case s.IsListingInbox():
		return nil
	case s.Inbox.Err != nil:
		return append([]string{""}, draw.RenderError(s.Theme, s.Inbox.Err, width)...)
	case s.Inbox.Pattern != "":
		text = "No file matches the job's pattern yet."
	case s.Job.Source.Query != "":
		text = "This job has a query, but no database to run it on."
	}
	return draw.CenterText(width, height, s.Theme.Render(theme.Muted, text))
}
