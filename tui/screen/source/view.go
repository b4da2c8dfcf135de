package source

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

func (sc *screen) GetNextActionHint() string {
	if err := sc.getError(); err != nil {
		return sc.getErrorHint(err)
	}
	if fix := setting.NewFixAction(sc.session, sc.getTypeAmbiguity()); fix.DisabledReason == "" {
		return "A column marked ? stays text. Press `e` to " + fix.Hint + ", or `n` to continue."
	}
	if sc.session.SourceKind == state.QuerySource {
		return cmp.Or(sc.session.GetMissingColumnsHint(), "Do these rows look right? Then press `n` for the next step.")
	}
	if j := sc.session.Job; j.Path != "" && sc.session.File.Path == j.ResolveSource() {
		return "This is the file that the job names. `o` picks a newer one, and `n` continues."
	}
	if sc.session.IsProposing && !sc.session.Job.IsFact() {
		return cmp.Or(sc.session.GetMissingColumnsHint(), "Does the file look right? Press `n` for the next step, or `F` if it holds facts.")
	}
	return cmp.Or(sc.session.GetMissingColumnsHint(), "Does the file look right? Then press `n` for the next step.")
}

func (sc *screen) getErrorHint(err error) string {
	switch fix := setting.NewFixAction(sc.session, err); {
	case errors.Is(err, context.Canceled):
		return "Press `ctrl+r` to read it again, or `o` to pick another source."
	case sc.isQueryEditable():
		return "`e` edits the query, `ctrl+r` tries again, and `o` picks another source."
	case sc.session.SourceKind == state.QuerySource:
		return "`t` lists the tables, `ctrl+r` tries again, and `o` picks another source."
	case fix.DisabledReason == "":
		return "Press `e` to " + fix.Hint + ", or `o` to pick another file."
	}
	return "Press `o` to pick another file, or `r` to change how this one is read."
}

func (sc *screen) View(width, height int) []string {
	lines := sc.renderHeading(width)
	if height > 24 || sc.reader == nil {
		lines = append(lines, "")
	}
	footer := sc.renderError(width)
	switch {
	case sc.reader == nil:
		return append(lines, footer...)
	case footer == nil:
		footer = sc.renderNotes(width)
	case sc.session.Dialogs.HasDockedDialog(): // the dialog would cover the problem that it fixes
		lines, footer = append(lines, footer...), nil
	}
	gridHeight := height - len(lines) - len(footer)
	return slices.Concat(lines, draw.FitBlock(sc.grid.View(width, gridHeight), width, gridHeight), footer)
}

// renderHeading renders the cursor's position, beside the query or as many lines as the read options need.
func (sc *screen) renderHeading(width int) []string {
	const separator = "   "
	position := sc.session.Theme.Render(theme.Muted, sc.formatPosition())
	availableWidth := width - draw.MeasureWidth(position) - 4
	items := sc.renderReadOptions()
	if query := sc.sourceConfig.Options.Query; query != "" && sc.session.SourceKind == state.QuerySource {
		items = []string{value.SanitizeForTerminal(strings.Join(strings.Fields(query), " "))}
	}
	lines := []string{""}
	for i, item := range items {
		last := len(lines) - 1
		switch {
		case i == 0:
			lines[0] = " " + draw.TruncateRight(item, availableWidth)
		case draw.MeasureWidth(lines[last]+separator+item) <= availableWidth+1:
			lines[last] += separator + item
		default:
			availableWidth = width - 2
			lines = append(lines, " "+draw.TruncateRight(item, availableWidth))
		}
	}
	lines[0] = draw.JustifyLine(lines[0], position, width-1)
	return lines
}

// renderError renders an error or the type ambiguity of the current column. It returns nil if there is neither.
func (sc *screen) renderError(width int) []string {
	t, p := sc.session.Theme, sc.session.Profile
	if err := sc.getError(); err != nil {
		return draw.RenderError(t, err, width)
	}
	index := sc.grid.GetColumnIndex() - 1
	if sc.reader != nil && p != nil && index >= 0 && index < len(p.Columns) && p.Columns[index].AmbiguityReason != "" {
		return draw.WrapIndented(t.Render(theme.Changed, " ? "), display.FormatSentence(p.Columns[index].AmbiguityReason), width)
	}
	return nil
}

// renderNotes renders notes on skipped lines, query parameters and sampling.
func (sc *screen) renderNotes(width int) []string {
	t, p := sc.session.Theme, sc.session.Profile
	if p == nil {
		return nil
	}
	var lines []string
	for _, note := range p.SkippedLineNotes {
		note = strings.Replace(note, " of "+sc.reader.Name(), "", 1)
		lines = append(lines, t.Render(theme.Muted, draw.AlignLeft(" "+value.SanitizeForTerminal(note), width)))
	}
	if query := sc.sourceConfig.Options.Query; strings.Contains(query, "${at}") || strings.Contains(query, "${last_at}") {
		lines = append(lines, draw.WrapParagraph(t.Render(theme.Muted, "Here ${at} is now and ${last_at} is 1900-01-01. Preview uses the loads' dates."), width)...)
	}
	if p.IsPartial {
		lines = append(lines, t.Render(theme.Muted, " Types and counts are from the first "+fault.FormatCount(p.RowCount, "row")+"."))
	}
	return lines
}

func (sc *screen) formatPosition() string {
	if sc.reader == nil || sc.grid.Len() == 0 {
		return ""
	}
	return "row " + sc.grid.FormatPosition()
}

// renderReadOptions renders each configured or detected read option, except for a header on line 1. Of several selected files,
// it first names the one that is shown.
func (sc *screen) renderReadOptions() []string {
	s, j := sc.session, sc.session.Job.Clone()
	if s.Profile != nil {
		j.Source = s.Profile.ReadOptions
	}
	var items []string
	addItem := func(label, text string) {
		items = append(items, s.Theme.Render(theme.Muted, label+" ")+value.SanitizeForTerminal(text))
	}
	if s.IsListingDates() || len(s.File.ListPaths()) > 1 {
		addItem("File", state.FormatLocation(s.File.Path))
	}
	if sheet := sc.sourceConfig.Options.Sheet; sheet != "" && s.SourceKind == state.WorkbookSource {
		addItem("Sheet", sheet)
	}
	for _, st := range setting.ListReadSettings(s.SourceKind, s.Job.Source.IsChangeFeed()) {
		v := st.GetValue(j)
		isDefault := v == "" || v == setting.FormatYesNo(false) || v == "1" && st.Name == "header_row"
		if !isDefault && st.Name != "columns" || st.Name == "encoding" {
			addItem(st.Label, st.FormatValue(v))
		}
	}
	return items
}
