package mapping

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/statictable"
	"dimly/tui/component/theme"
)

type roleStyle struct {
	label, shortcut   string
	style             theme.Style
	descriptionFormat string // a format string; %s is the column name
}

func getRoleStyle(r role, kind job.Kind) roleStyle {
	if kind != job.FactKind {
		return getDimensionRoleStyle(r)
	}
	switch r {
	case keyRole:
		return roleStyle{"Key", "K", theme.ShortcutKey, "%s identifies a fact. A row that is loaded again with the same key replaces the stored one."}
	case ignoreRole:
		return roleStyle{"Ignore", "x", theme.Muted, "%s is not loaded. What the table already holds of it stays."}
	}
	return roleStyle{"Field", "i", theme.Plain, "%s is stored with each fact. A link can match it to a dimension's key, or take it as its date."}
}

func getDimensionRoleStyle(r role) roleStyle {
	switch r {
	case keyRole: // upper case, because k moves the cursor up
		return roleStyle{"Key", "K", theme.ShortcutKey, "%s is the natural key, which identifies a member. Rows with the same key, in any file, are one member at different times."}
	case role(job.Insert):
		return roleStyle{"Insert", "i", theme.Changed, "When %s changes, the open version ends and a new one starts. The old value stays in history (SCD type 2)."}
	case role(job.Update):
		return roleStyle{"Update", "u", theme.Overwritten, "When %s changes, the open version (current row) is overwritten, and earlier ones keep their values (SCD type 1)."}
	case role(job.PunchThrough):
		return roleStyle{"Punch-through", "p", theme.PunchThrough, "When %s changes, every version is overwritten (SCD type 1 on all rows). Use it for corrections."}
	case role(job.Fixed): // upper case, because f finds the next match
		return roleStyle{"Fixed", "F", theme.Accent, "The first value of %s stays in every version (SCD type 0). A later difference is counted, and not applied."}
	case role(job.Previous):
		return roleStyle{"Previous", "v", theme.Overwritten, "%s holds the value that the field above it had before its latest change (SCD type 3)."}
	}
	return roleStyle{"Ignore", "x", theme.Muted, "%s is not loaded, and a change in it changes nothing. What the table already holds of it stays."}
}

func renderLegend(t *theme.Theme, current role, kind job.Kind) string {
	var parts []string
	for _, r := range listRoles(kind) {
		if l := getRoleStyle(r, kind); r == current {
			parts = append(parts, t.RenderBadge(" "+l.shortcut+" "+l.label+" "))
		} else {
			parts = append(parts, t.Zones.AddKeyTarget(" "+t.Render(theme.ShortcutKey, l.shortcut)+" "+l.label+" ", l.shortcut))
		}
	}
	return strings.Join(parts, "")
}

// renderExplanation describes the effect of the row's role on history. If height allows, it compares all actions.
func renderExplanation(t *theme.Theme, r mappingRow, p *etl.Profile, j *job.Job, width, height int) []string {
	name := t.Render(theme.Bold, draw.TruncateRight(value.SanitizeForTerminal(r.profile.Name), 24))
	lines := append(draw.WrapParagraph(fmt.Sprintf(getRoleStyle(r.role, j.Kind).descriptionFormat, name), width), "")
	if r.role == keyRole {
		return append(lines, draw.WrapParagraph(describeUniqueness(t, r, p, j), width)...)
	}
	if j.IsKeyless() {
		return append(lines, draw.WrapParagraph(t.Render(theme.Muted, "The job has no key, so every row is appended, identical ones included."), width)...)
	} else if j.IsFact() {
		return lines
	}
	values := listExampleValues(r)
	if r.column.IsDerived() {
		return append(lines[:len(lines)-1], renderPreviousExample(t, r.column, values, width)...)
	}
	const labelWidth = 17
	cellWidth := max(min((width-labelWidth-1)/3, 24), 6)
	renderVersion := func(n int, style theme.Style, symbol, text string) string {
		return t.Render(theme.Muted, fmt.Sprintf("v%d", n)) + t.Render(style, draw.AlignLeft(symbol+value.SanitizeForTerminal(text), cellWidth-3)) + " "
	}
	first, second := renderVersion(1, theme.Plain, " ", values[0]), renderVersion(2, theme.Plain, " ", values[1])
	if r.role == role(job.Fixed) {
		second = renderVersion(2, theme.Plain, " ", values[0])
	}
	renderAfter := func(columnRole role) string {
		style := getDimensionRoleStyle(columnRole).style
		switch job.Action(columnRole) {
		case job.Insert:
			return first + second + renderVersion(3, style, " + ", values[2])
		case job.Update:
			return first + renderVersion(2, style, " ~ ", values[2])
		case job.PunchThrough:
			return renderVersion(1, style, " ~ ", values[2]) + renderVersion(2, style, " ~ ", values[2])
		case job.Fixed:
			return first + renderVersion(2, theme.Plain, " ", values[0]) + t.Render(theme.Muted, "never changes")
		}
		return first + second
	}
	renderLabel := func(style theme.Style, text string) string {
		return t.Render(style, draw.AlignLeft(" "+text, labelWidth))
	}
	if height < 14 {
		return append(lines, renderLabel(theme.Muted, "before a change")+first+second, renderLabel(theme.Muted, "after it")+renderAfter(r.role))
	}
	lines = append(lines, draw.WrapParagraph(t.Render(theme.Muted, "Say a member has two versions, and the next file says ")+value.SanitizeForTerminal(values[2]), width)...)
	lines = append(lines, "", renderLabel(theme.Muted, "before")+first+second, "")
	for _, other := range listRoles(j.Kind)[1:] {
		lines = append(lines, t.RenderGutter(other == r.role)+t.Render(getDimensionRoleStyle(other).style, draw.AlignLeft(getDimensionRoleStyle(other).label, labelWidth-1))+renderAfter(other))
	}
	return lines
}

// listExampleValues returns at least three distinct values for an example.
func listExampleValues(r mappingRow) []string {
	if len(r.profile.Samples) < 3 {
		return []string{"A", "B", "C"}
	}
	return r.profile.Samples
}

func renderPreviousExample(t *theme.Theme, c job.Column, values []string, width int) []string {
	buildRow := func(label, current, previous string) statictable.Row {
		return statictable.Row{Cells: []grid.Cell{{Text: label, Style: theme.Muted}, {Text: current}, {Text: previous, Style: theme.Overwritten}}}
	}
	return statictable.Table{
		Columns: []statictable.Column{{}, {Title: c.TrackedField}, {Title: c.Name}},
		Rows:    []statictable.Row{buildRow("after a change", values[1], values[0]), buildRow("after the next", values[2], values[1])},
	}.Render(t, width)
}

func describeUniqueness(t *theme.Theme, r mappingRow, p *etl.Profile, j *job.Job) string {
	keyCount := len(j.Keys)
	rows := fault.FormatCount(p.RowCount, "row")
	if p.IsPartial {
		rows = "the first " + rows
	}
	statistics := fault.FormatCount(r.profile.DistinctCount, "distinct value") + " and " + fault.FormatCount(r.profile.BlankCount, "blank") + " in " + rows + "."
	if r.profile.IsEstimated {
		statistics = display.FormatSentence(display.FormatEstimate(r.profile.DistinctCount, true)) + " distinct values in " + rows + "."
	}
	switch {
	case r.headerIndex < 0:
		return t.Render(theme.Error, "! The file lacks it.")
	case keyCount > 1:
		return statistics + " It is one of the key's " + fault.FormatCount(keyCount, "part") + "."
	case p.IsKeyUnique && slices.Equal(p.Keys, []string{r.profile.Name}) && r.profile.IsEstimated:
		return t.Render(theme.Added, "✓ ") + "No value repeats in " + rows + "."
	case r.profile.IsEstimated:
		return statistics + " The preview will name any that repeats."
	case r.profile.DistinctCount == p.RowCount && r.profile.BlankCount == 0:
		return t.Render(theme.Added, "✓ ") + statistics
	case j.IsFact():
		return t.Render(theme.Changed, "! ") + statistics + " Add a second key column, or make this a field to append every row."
	}
	return t.Render(theme.Changed, "! ") + statistics + " Add a second key column, or an effective date under Control."
}
