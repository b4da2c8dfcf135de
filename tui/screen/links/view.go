package links

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
)

// refreshLinks rebuilds the list from the job and the report.
func (sc *screen) refreshLinks() {
	j := sc.session.Job
	columns := []grid.Column{{Title: "Column"}, {Title: "Links to"}}
	statuses := changes.ListLinkStatuses(etl.LinkCounts{})
	if slices.ContainsFunc(j.Links, func(link job.Link) bool { return link.MissPolicy == job.InferOnMiss }) {
		statuses = append(statuses, etl.LinkInferred)
	}
	for _, status := range statuses {
		columns = append(columns, grid.Column{Title: changes.GetLinkStyle(status).Description, IsRightAligned: true})
	}
	rows := make([][]grid.Cell, len(j.Links))
	for i, link := range j.Links {
		counts := sc.getCounts(i)
		rows[i] = []grid.Cell{{Text: link.Column}, {Text: cmp.Or(link.CalendarTable, counts.Table, filepath.Base(link.JobPath)), Style: theme.Accent}}
		for _, status := range statuses {
			cell := grid.Cell{Text: fault.FormatNumber(counts.GetCount(status)), Style: theme.Muted}
			if counts.Column == "" {
				cell.Text = ""
			} else if counts.GetCount(status) > 0 {
				cell.Style = changes.GetLinkStyle(status).Style
			}
			rows[i] = append(rows[i], cell)
		}
		rows[i] = append(rows[i], grid.Cell{Text: cmp.Or(formatMatchFields(link), j.GetLinkDate(link)), Style: theme.Muted})
	}
	sc.linkGrid.SetTable(grid.Table[[]grid.Cell]{
		Columns: append(columns, grid.Column{Title: "By", IsFlexible: true}), Rows: rows, BuildCells: func(row []grid.Cell) []grid.Cell { return row },
	})
}

func formatMatchFields(link job.Link) string {
	fields := make([]string, len(link.Matches))
	for i, match := range link.Matches {
		fields[i] = match.Field
	}
	return strings.Join(fields, ", ")
}

func (sc *screen) GetNextActionHint() string {
	switch counts := sc.getCounts(sc.selection.linkIndex); {
	case len(sc.session.Job.Links) == 0:
		return "Press `a` to link a column to a dimension or to a calendar."
	case errors.Is(sc.err, context.Canceled):
		return "Press `R` to count again."
	case sc.getError() != nil:
		return "Fix the link with `m`, `d` or `t`, or delete it with `x`. `R` tries again."
	case sc.isRowsFocused:
		return "Press `tab` for the next count, or `esc` to go back to the links."
	case counts.UnmatchedCount > 0:
		return "Some keys match no version. `m` changes the match, and `u` their treatment."
	}
	return "Press `a` to add a link, `enter` to read the rows, or `n` to continue."
}

func (sc *screen) View(width, height int) []string {
	t, j := sc.session.Theme, sc.session.Job
	link, ok := sc.getSelectedLink()
	if !ok {
		return draw.CenterText(width, height, t.Render(theme.Bold, "These facts link to nothing yet."), "",
			t.Render(theme.Muted, "A link adds a column with the technical key of the version that was valid at each fact's date."))
	}
	listHeight := min(len(j.Links)+1, max(height/3, 2))
	note := ""
	if sc.report != nil && sc.report.IsSampled {
		note = t.Render(theme.Changed, "the first "+fault.FormatCount(sc.report.ReadCount, "row"))
	} else if sc.report != nil {
		note = t.Render(theme.Muted, fault.FormatCount(sc.report.ReadCount, "row"))
	}
	lines := slices.Concat(draw.FitBlock(sc.linkGrid.View(width, listHeight), width, listHeight),
		[]string{draw.RenderRule(t, t.Render(theme.Bold, value.SanitizeForTerminal(link.Column)), note, width)}, renderSettings(t, j, link, width), []string{""})
	switch {
	case sc.getError() != nil:
		return append(lines, draw.RenderError(t, sc.getError(), width)...)
	case sc.report == nil:
		return append(lines, draw.RenderProgress(t, "Looking up the keys", sc.countExecutor.GetProgress(), width, height-len(lines))...)
	}
	lines = append(lines, draw.JustifyLine(sc.renderTabs(), t.Render(theme.Muted, sc.rowGrid.FormatPosition()), width-1))
	return append(lines, sc.rowGrid.View(width, height-len(lines))...)
}

func (sc *screen) renderTabs() (line string) {
	counts := sc.getCounts(sc.selection.linkIndex)
	for _, status := range changes.ListLinkStatuses(counts) {
		style := changes.GetLinkStyle(status)
		line += changes.RenderTab(sc.session.Theme, changes.FormatLinkLabel(counts, status), style.Style, counts.GetCount(status),
			status == sc.selection.status, func() { sc.selectStatus(status) })
	}
	return line
}

// renderSettings renders each setting of link after the key that edits it, in as many columns as fit.
func renderSettings(t *theme.Theme, j *job.Job, link job.Link, width int) []string {
	type entry struct{ key, label, text string }
	date := cmp.Or(j.GetLinkDate(link), "none: the open version")
	entries := []entry{{"t", "calendar", link.CalendarTable}, {"d", "date", date}}
	if !link.IsCalendar() {
		pairs := make([]string, len(link.Matches))
		for i, match := range link.Matches {
			pairs[i] = match.Field + " = " + match.DimensionKey
		}
		entries = []entry{{"m", "match", strings.Join(pairs, ", ")}, {"d", "date", date}, {"t", "job", link.JobPath}, {"u", "on miss", string(link.MissPolicy)}}
	}
	const labelWidth = 8
	columnWidths, lines := []int{min(width*11/20, 60), width - min(width*11/20, 60)}, make([]string, 2)
	for i, e := range entries {
		text := " " + t.Render(theme.ShortcutKey, e.key) + " " + t.Render(theme.Muted, draw.AlignLeft(e.label, labelWidth)) + " " + value.SanitizeForTerminal(e.text)
		lines[i/2] += t.Zones.AddKeyTarget(draw.AlignLeft(text, columnWidths[i%2]), e.key)
	}
	return lines
}
