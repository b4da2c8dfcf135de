package rewrite

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
)

func (sc *screen) RenderHeading(width int) string {
	t, title, subject := sc.session.Theme, "Rebuild", sc.rewrite.Job.Table
	if sc.isRetraction() {
		title = fmt.Sprintf("Retract load %d", sc.rewrite.RetractedLoadID)
	}
	if sc.report != nil && sc.report.RetractedLoad != nil {
		names := make([]string, len(sc.report.RetractedLoad.Files))
		for i, path := range sc.report.RetractedLoad.Files {
			names[i] = filepath.Base(path)
		}
		subject = strings.Join(names, ", ") + ", as of " + display.FormatTime(sc.report.RetractedLoad.LoadTime)
	}
	note := t.Render(theme.Muted, "preview")
	if sc.isForced {
		note = t.Render(theme.Error, "! forced")
	}
	return draw.JustifyLine(t.Render(theme.Bold, title)+"  "+value.SanitizeForTerminal(subject), note, width)
}

func (sc *screen) View(width, height int) []string {
	s := sc.session
	switch {
	case s.WriteExecutor.IsBusy():
		return draw.RenderProgress(s.Theme, "Writing the new history", s.WriteExecutor.GetProgress(), width, height)
	case sc.err != nil:
		return append([]string{""}, draw.RenderError(s.Theme, sc.err, width)...)
	case sc.report == nil:
		return draw.RenderProgress(s.Theme, "Computing the preview", sc.executor.GetProgress(), width, height)
	case sc.report.IsNoOp:
		return draw.CenterText(width, height, "Nothing to do: the history is already as this would make it.")
	}
	lines := sc.renderSummary(width)
	if len(sc.report.Examples) > 0 {
		lines = append(lines, sc.renderExample(width, height-len(lines))...)
	}
	sc.scrollOffset = max(min(sc.scrollOffset, len(lines)-height), 0)
	lines = lines[sc.scrollOffset:]
	if len(lines) > height {
		lines = append(lines[:height-1], s.Theme.RenderMarkup(theme.Muted, "   … `↓` shows "+fault.FormatCount(len(lines)-height+1, "more line")))
	}
	return lines
}

func formatVersionCounts(r *etl.RewriteReport) string {
	return fault.FormatNumber(r.VersionCountBefore) + " → " + fault.FormatCount(r.VersionCountAfter, "version")
}

func (sc *screen) renderSummary(width int) []string {
	t, r := sc.session.Theme, sc.report
	var lines []string
	if r.Refusal != nil {
		lines = draw.RenderError(t, r.Refusal, width)
	}
	if len(r.JobChanges) > 0 {
		lines = append(lines, draw.WrapIndented(t.Render(theme.Muted, " Job    "), value.SanitizeForTerminal(strings.Join(r.JobChanges, " · ")), width-1)...)
	}
	summary := t.Render(theme.Bold, formatVersionCounts(r))
	for _, part := range []struct {
		count         int
		symbol, label string
		style         theme.Style
	}{{r.AddedCount, "+", "added", theme.Added}, {r.RemovedCount, "-", "removed", theme.Error}, {r.UpdatedCount, "~", "changed", theme.Changed}} {
		if part.count > 0 {
			summary += "  " + t.Render(part.style, part.symbol+" "+fault.FormatNumber(part.count)+" "+part.label)
		}
	}
	keyCount := ", in " + fault.FormatCount(r.ChangedKeyCount, "key")
	if r.ChangedKeyCount == 0 {
		keyCount = "  no row changes"
	}
	lines = append(lines, draw.WrapIndented(t.Render(theme.Muted, " Table  "), summary+t.Render(theme.Muted, keyCount), width-1)...)
	var notes []etl.Note
	if sc.replayJob != sc.rewrite.Job {
		notes = append(notes, etl.Note{Text: "The changes that cannot be replayed apply only to later loads."})
	}
	for _, text := range r.Notes {
		notes = append(notes, etl.Note{Text: text})
	}
	return append(lines, changes.RenderNotes(t, notes, width)...)
}

// renderExample renders one key's versions before and after. It adds blank lines if height allows.
func (sc *screen) renderExample(width, height int) []string {
	t, example := sc.session.Theme, sc.report.Examples[sc.exampleIndex]
	columns := sc.report.Columns
	before, after := groupByKey(statictable.ExtractRows(example.OldVersions), example.Key), statictable.ExtractRows(example.NewVersions)
	// One table for both, so that their columns align.
	names, optionalNames := selectColumns(columns, slices.Concat(before, after))
	table := statictable.RowDiff{Columns: columns, OldRows: before, NewRows: before}.BuildTable(names, optionalNames...)
	diff := statictable.RowDiff{Columns: columns, OldRows: before, NewRows: after}.BuildTable(names, optionalNames...)
	for _, removedRow := range diff.Rows[len(after):] {
		index := slices.IndexFunc(before, func(row etl.Row) bool { return row.SK == removedRow.SK })
		table.Rows[index] = removedRow
	}
	table.Rows = append(table.Rows, diff.Rows[:len(after)]...)
	rendered := table.Render(t, width)
	var gap []string
	if height >= len(rendered)+6 {
		gap = []string{""}
	}
	renderTitle := func(text string, count int) []string {
		return []string{" " + t.Render(theme.Accent, text) + t.Render(theme.Muted, "  "+fault.FormatCount(count, "version"))}
	}
	position := fmt.Sprintf("example %d of %d", sc.exampleIndex+1, len(sc.report.Examples))
	return slices.Concat(gap, []string{draw.RenderRule(t, t.Render(theme.Bold, display.FormatKey(example.Key)), t.Render(theme.Muted, position), width)},
		rendered[:1], renderTitle("Before", len(before)), rendered[1:1+len(before)], gap, renderTitle("After", len(after)), rendered[1+len(before):])
}

// groupByKey orders rows by key, with those of lastKey last. A member has several keys before an alias joins them.
func groupByKey(rows []etl.Row, lastKey []value.Value) []etl.Row {
	hasLastKey := func(row etl.Row) bool { return slices.Equal(row.Key, lastKey) }
	otherRows := slices.DeleteFunc(slices.Clone(rows), hasLastKey)
	slices.SortStableFunc(otherRows, func(a, b etl.Row) int { return slices.CompareFunc(a.Key, b.Key, grid.CompareValues) })
	return append(otherRows, slices.DeleteFunc(rows, func(row etl.Row) bool { return !hasLastKey(row) })...)
}

// selectColumns returns the columns that must be displayed, and those to display if they fit, with the ones that vary in rows first.
func selectColumns(columns []etl.Column, rows []etl.Row) (names, optionalNames []string) {
	const maxRequiredFieldCount = 2
	var varyingNames, constantNames []string
	for _, role := range []etl.Role{etl.RoleTechnicalKey, etl.RoleKey, etl.RoleFrom, etl.RoleTo, etl.RoleField} {
		for i, c := range columns {
			isVarying := slices.ContainsFunc(rows, func(row etl.Row) bool { return row.Cells[i] != rows[0].Cells[i] })
			switch {
			case c.Role != role || role == etl.RoleKey && !isVarying:
			case role != etl.RoleField:
				names = append(names, c.Name)
			case isVarying:
				varyingNames = append(varyingNames, c.Name)
			default:
				constantNames = append(constantNames, c.Name)
			}
		}
	}
	requiredCount := min(len(varyingNames), maxRequiredFieldCount)
	return append(names, varyingNames[:requiredCount]...), append(varyingNames[requiredCount:], constantNames...)
}
