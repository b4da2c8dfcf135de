package whatif

import (
	"cmp"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

// columnEntry is a source column, or a field that has none.
type columnEntry struct {
	name        string
	headerIndex int        // -1 for a derived field
	field       job.Column // Action is empty unless the column is a field
	action      job.Action // including any override
	cells       []grid.Cell
}

func (sc *screen) updateColumnEntries() {
	header, j := sc.reader.Header(), sc.session.Job
	sc.columnEntries = nil
	for index, name := range header {
		sc.columnEntries = append(sc.columnEntries, columnEntry{name: name, headerIndex: index})
	}
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		if c.IsDerived() {
			sc.columnEntries = append(sc.columnEntries, columnEntry{name: c.Name, headerIndex: -1, field: c})
		} else if index, err := source.FindColumn(header, c.ListSourceNames()...); err == nil && index >= 0 && sc.columnEntries[index].field.Name == "" {
			sc.columnEntries[index].field = c
		} else if err == nil {
			sc.columnEntries = append(sc.columnEntries, columnEntry{name: c.Name, headerIndex: index, field: c})
		}
	}
	for i := range sc.columnEntries {
		e := &sc.columnEntries[i]
		e.action = cmp.Or(sc.actionOverrides[e.field.Name], e.field.Action)
		e.cells = sc.buildCells(*e)
	}
	sc.grid.SetTable(grid.Table[columnEntry]{Rows: sc.columnEntries, BuildCells: func(e columnEntry) []grid.Cell { return e.cells }, Columns: []grid.Column{
		{Title: "Column"}, {Title: "Action", MinWidth: len(job.PunchThrough) + 2}, {Title: "Value", MinWidth: 20}, {Title: "Change to the table", IsFlexible: true},
	}})
}

func (sc *screen) buildCells(e columnEntry) []grid.Cell {
	action, valueCell := grid.Cell{Text: string(e.action), Style: changes.GetActionStyle(e.action)}, grid.Cell{Text: "made by a step", Style: theme.Muted}
	if e.field.IsDerived() {
		valueCell.Text = "from " + e.field.TrackedField
	} else if e.field.IsOptional && e.headerIndex < 0 {
		valueCell.Text = "not in the file"
	}
	switch {
	case e.field.Name == "":
		action = grid.Cell{Text: "not loaded", Style: theme.Muted}
	case e.action == "":
		action = grid.Cell{Text: "key", Style: theme.ShortcutKey}
	case e.action != e.field.Action:
		action.Text += " *"
	}
	if text, isOverridden := sc.cellOverrides[e.headerIndex]; isOverridden {
		valueCell = grid.Cell{Text: cmp.Or(text, display.NullSymbol) + " *", Style: theme.ShortcutKey}
	} else if e.headerIndex >= 0 {
		valueCell = grid.NewTextCell(sc.getOriginalCell(e.headerIndex))
	}
	var effect grid.Cell
	for _, f := range sc.listChangedFields() {
		if f.Name == e.field.Name {
			effect = grid.Cell{Text: display.FormatValue(f.OldValue) + " → " + display.FormatValue(f.NewValue), Style: changes.GetActionStyle(f.Action)}
		}
	}
	return []grid.Cell{{Text: e.name}, action, valueCell, effect}
}

func (sc *screen) listChangedFields() []etl.FieldChange {
	if sc.simulation == nil || sc.simulation.Row.Outcome != etl.Versioned && sc.simulation.Row.Outcome != etl.Overwritten {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(sc.simulation.Row.Fields), func(f etl.FieldChange) bool { return f.OldValue == f.NewValue })
}

func (sc *screen) RenderHeading(width int) string {
	t, location := sc.session.Theme, state.FormatLocation(sc.session.File.Path)
	if sc.row != nil {
		location = sc.session.FormatLine(sc.row.Line) + " of " + location
	}
	note := t.Render(theme.Muted, "in memory only")
	if n := len(sc.cellOverrides) + len(sc.actionOverrides); n > 0 {
		note = t.Render(theme.ShortcutKey, "* "+fault.FormatCount(n, "edit")) + t.Render(theme.Muted, ", ") + note
	}
	return draw.JustifyLine(t.Render(theme.Bold, "What if")+"  "+location, note, width)
}

// View renders the simulation above the list, where the value dialog cannot cover it.
func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	if sc.row == nil {
		if sc.err != nil {
			return draw.RenderError(t, sc.err, width)
		}
		return nil
	}
	const minHeight, maxHeight = 8, 24
	availableHeight := max(min(height-len(sc.columnEntries)-3, maxHeight), min(minHeight, height/2))
	lines := append(draw.FitBlock(sc.renderSimulation(width, availableHeight), width, availableHeight), draw.RenderRule(t, "", t.Render(theme.Muted, sc.grid.FormatPosition()), width))
	listHeight := height - len(lines)
	if sc.session.Dialogs.GetTopDialog() != nil {
		listHeight = max(listHeight-1, 2) // keeps the edited row above the dialog
	}
	return append(lines, sc.grid.View(width, listHeight)...)
}

func (sc *screen) renderSimulation(width, height int) []string {
	t, f := sc.session.Theme, sc.simulation
	if sc.err != nil {
		return draw.RenderError(t, sc.err, width)
	}
	if f == nil {
		return nil
	}
	outcomeStyle := changes.GetOutcomeStyle(f.Row.Outcome)
	lines := draw.WrapIndented(" "+t.Render(outcomeStyle.Style, outcomeStyle.Symbol+" "+string(f.Row.Outcome))+"  ",
		display.FormatSentence(cmp.Or(f.Row.Reason, outcomeStyle.Description))+".", width-1)
	footer := sc.renderLoadSummary(width)
	before, after := statictable.ExtractRows(f.VersionsBefore), statictable.ExtractRows(f.VersionsAfter)
	const decorationHeight = 7 // the titles and headers of two tables
	switch availableHeight := height - len(lines) - len(footer); {
	case len(before) > 0 && availableHeight >= 2*max(len(before), len(after)+1)+decorationHeight:
		title := func(text string) []string { return []string{"", " " + t.Render(theme.Accent, text)} }
		lines = slices.Concat(lines, title("The table now"), sc.renderVersions(before, before, width, availableHeight),
			title("After the load"), sc.renderVersions(before, after, width, availableHeight))
	case len(before)+len(after) > 0:
		lines = append(lines, sc.renderVersions(before, after, width, availableHeight)...)
	}
	return append(draw.FitBlock(lines, width, max(height-len(footer), 1)), footer...)
}

// renderVersions renders the key's versions. Changed fields are never omitted to fit width.
func (sc *screen) renderVersions(before, after []etl.Row, width, height int) []string {
	j := sc.session.Job
	fields := display.ListColumnNames(j.Fields)
	table := statictable.RowDiff{Columns: sc.simulation.Columns, OldRows: before, NewRows: after}.BuildTable([]string{j.VersionColumn, j.ValidFrom, j.ValidTo}, fields...)
	for _, f := range sc.listChangedFields() {
		if c := slices.IndexFunc(table.Columns, func(c statictable.Column) bool { return strings.EqualFold(c.Title, f.Name) }); c >= 0 {
			table.Columns[c].IsOptional = false
		}
	}
	if len(table.Rows) < height {
		return table.Render(sc.session.Theme, width)
	}
	// Keep the added version and its neighbors visible.
	visibleCount, end := max(height-2, 1), len(table.Rows)
	if index := slices.IndexFunc(table.Rows, func(r statictable.Row) bool { return r.Symbol == "+" }); index >= 0 {
		end = min(max(index+2, visibleCount), end)
	}
	hiddenCount := len(table.Rows) - min(visibleCount, end)
	table.Rows = table.Rows[max(end-visibleCount, 0):end]
	return append(table.Render(sc.session.Theme, width), sc.session.Theme.Render(theme.Muted, "   and "+fault.FormatCount(hiddenCount, "other version")))
}

// renderLoadSummary renders the load date, and the counts for the whole file.
func (sc *screen) renderLoadSummary(width int) []string {
	t, f := sc.session.Theme, sc.simulation
	_, origin := sc.getLoadDate()
	dateLine := t.Render(theme.Muted, " The whole load, as of "+display.FormatTime(f.LoadTime)+" ("+origin+")")
	counts := f.Counts
	counts.DuplicateCount, counts.FilteredCount = 0, 0
	switch {
	case sc.isSingleRow:
		return []string{dateLine, t.Render(theme.Muted, " is still being computed. This result is for the row alone.")}
	case f.Refusal != nil:
		return []string{dateLine, t.Render(theme.Error, draw.TruncateRight(" ! would be refused: "+value.SanitizeForTerminal(f.Refusal.Message), width))}
	}
	return []string{dateLine, " " + changes.RenderInlineCounts(t, counts)}
}
