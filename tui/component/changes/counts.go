package changes

import (
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// OutcomeStyle is the presentation of an outcome.
type OutcomeStyle struct {
	Symbol      string
	Style       theme.Style
	Description string
}

var outcomeStyles = map[etl.Outcome]OutcomeStyle{
	etl.New:         {"+", theme.Added, "a key not seen before: version 1"},
	etl.Versioned:   {"~", theme.Changed, "its version ends, and a new one starts (type 2)"},
	etl.Overwritten: {"≈", theme.Overwritten, "changed in place, with no new version (type 1)"},
	etl.Unchanged:   {"=", theme.Muted, "the same as the table: nothing is written"},
	etl.Deleted:     {"-", theme.PunchThrough, "marked as deleted: its version ends"},
	etl.Closed:      {"-", theme.PunchThrough, "missing, or dropped by dedupe: its version ends"},
	etl.Rejected:    {"!", theme.Error, "a bad row, which is never loaded"},
	etl.Duplicate:   {"·", theme.Muted, "a duplicate of another row"},
	etl.Filtered:    {"·", theme.Muted, "dropped by a filter"},
}

var factDescriptions = map[etl.Outcome]string{
	etl.New:         "a fact that the table does not have yet",
	etl.Overwritten: "replaces the stored fact with its key",
	etl.Deleted:     "marked as deleted: the fact is removed",
	etl.Closed:      "removed, since this load corrects its load",
}

func describeOutcome(o etl.Outcome, kind job.Kind) string {
	if description, ok := factDescriptions[o]; ok && kind == job.FactKind {
		return description
	}
	return outcomeStyles[o].Description
}

// GetOutcomeStyle returns the presentation of o.
func GetOutcomeStyle(o etl.Outcome) OutcomeStyle { return outcomeStyles[o] }

// formatOutcome formats o to follow the count n. Only "duplicates" is a noun, and has a singular.
func formatOutcome(o etl.Outcome, n int) string {
	if n == 1 {
		return strings.TrimSuffix(string(o), "s")
	}
	return string(o)
}

// formatLabel formats the count of o, as in "+ 12 new".
func formatLabel(counts etl.Counts, o etl.Outcome) string {
	return outcomeStyles[o].Symbol + " " + fault.FormatNumber(counts.GetCount(o)) + " " + formatOutcome(o, counts.GetCount(o))
}

// ListOutcomes returns the outcomes that are always displayed for a job of kind, and any other with a nonzero count.
func ListOutcomes(counts etl.Counts, kind job.Kind) []etl.Outcome {
	outcomes := []etl.Outcome{etl.New, etl.Versioned, etl.Overwritten, etl.Unchanged, etl.Rejected}
	if kind == job.FactKind {
		outcomes = slices.Delete(outcomes, 1, 2)
	}
	for _, o := range []etl.Outcome{etl.Closed, etl.Deleted, etl.Duplicate, etl.Filtered} {
		if counts.GetCount(o) > 0 {
			outcomes = append(outcomes, o)
		}
	}
	return outcomes
}

// RenderTab renders the label of a count, which calls onSelect if it is clicked.
func RenderTab(t *theme.Theme, label string, style theme.Style, count int, isSelected bool, onSelect func()) string {
	text := " " + label + " "
	switch {
	case isSelected:
		text = t.RenderBadge(text)
	case count == 0:
		text = t.Render(theme.Muted, text)
	default:
		text = t.Render(style, text)
	}
	return t.Zones.AddClickTarget(text, onSelect)
}

// RenderTabs renders counts as tabs, with selected highlighted. To fit width, it omits zero counts and then wraps.
func RenderTabs(t *theme.Theme, counts etl.Counts, kind job.Kind, selected etl.Outcome, onSelect func(etl.Outcome), width int) []string {
	outcomes, allLabels := ListOutcomes(counts, kind), ""
	for _, o := range outcomes {
		allLabels += " " + formatLabel(counts, o) + " "
	}
	if draw.MeasureWidth(allLabels) > width {
		outcomes = slices.DeleteFunc(outcomes, func(o etl.Outcome) bool { return counts.GetCount(o) == 0 && o != selected })
	}
	lines := []string{""}
	for _, o := range outcomes {
		text := RenderTab(t, formatLabel(counts, o), outcomeStyles[o].Style, counts.GetCount(o), o == selected, func() { onSelect(o) })
		if draw.MeasureWidth(lines[len(lines)-1]+text) > width {
			lines = append(lines, "")
		}
		lines[len(lines)-1] += text
	}
	return lines
}

// RenderSummary renders one line for each count, with its description.
func RenderSummary(t *theme.Theme, counts etl.Counts, kind job.Kind) []string {
	countWidth := draw.MeasureWidth(fault.FormatNumber(max(counts.ReadCount, counts.ClosedCount)))
	var lines []string
	for _, o := range ListOutcomes(counts, kind) {
		outcomeStyle, n := GetOutcomeStyle(o), counts.GetCount(o)
		if outcomeStyle.Description = describeOutcome(o, kind); n == 0 {
			outcomeStyle.Style, outcomeStyle.Description = theme.Muted, ""
		}
		lines = append(lines, t.Render(outcomeStyle.Style, "   "+outcomeStyle.Symbol+" "+draw.AlignRight(fault.FormatNumber(n), countWidth)+" "+draw.AlignLeft(formatOutcome(o, n), 13))+
			t.Render(theme.Muted, outcomeStyle.Description))
	}
	return lines
}

// RenderNotes renders the notes of a load report.
func RenderNotes(t *theme.Theme, notes []etl.Note, width int) []string {
	var lines []string
	for _, note := range notes {
		prefix, style := " · ", theme.Muted
		if note.NeedsConfirmation {
			prefix, style = " ! ", theme.Changed
		}
		lines = append(lines, draw.WrapIndented(t.Render(style, prefix), t.Render(style, display.FormatSentence(draw.TranslateHint(note.Text))), width-1)...)
	}
	return lines
}

// ListWarnings returns a sentence for each note that must be confirmed before the load, or nil.
func ListWarnings(notes []etl.Note) []string {
	var warnings []string
	for _, note := range notes {
		if note.NeedsConfirmation {
			warnings = append(warnings, display.FormatSentence(draw.TranslateHint(note.Text)))
		}
	}
	return warnings
}

// RenderInlineCounts renders the nonzero counts on one line.
func RenderInlineCounts(t *theme.Theme, counts etl.Counts) string {
	var parts []string
	for _, o := range ListOutcomes(counts, job.DimensionKind) {
		if counts.GetCount(o) > 0 {
			parts = append(parts, t.Render(outcomeStyles[o].Style, formatLabel(counts, o)))
		}
	}
	return strings.Join(parts, "  ")
}
