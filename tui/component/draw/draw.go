// Package draw lays out lines of styled text, measured in display cells.
package draw

import (
	"context"
	"errors"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/report"
	"dimly/etl/value"
	"dimly/tui/component/theme"
)

// WideLayoutWidth is the minimum terminal width at which a detail pane is placed beside its list instead of below it.
const WideLayoutWidth = 120

// MeasureWidth returns the width of line in display cells.
func MeasureWidth(line string) int { return ansi.StringWidth(line) }

// MeasureMaxWidth returns the width of the widest text of items, after sanitizing it.
func MeasureMaxWidth[T any](items []T, getText func(T) string) (width int) {
	for _, item := range items {
		width = max(width, MeasureWidth(value.SanitizeForTerminal(getText(item))))
	}
	return width
}

// RepeatSpace returns n spaces, or "" if n is negative.
func RepeatSpace(n int) string { return strings.Repeat(" ", max(n, 0)) }

// TruncateRight truncates line to at most width cells, ending in an ellipsis.
func TruncateRight(line string, width int) string {
	if width <= 0 {
		return ""
	}
	return ansi.Truncate(line, width, "…")
}

// TruncateLeft is like TruncateRight but keeps the end of line, as a path requires.
func TruncateLeft(line string, width int) string {
	if overflow := MeasureWidth(line) - width; overflow > 0 {
		return TruncateRight(ansi.TruncateLeft(line, overflow+1, "…"), width)
	}
	return line
}

// AlignLeft pads or truncates line to exactly width cells.
func AlignLeft(line string, width int) string {
	if padding := width - MeasureWidth(line); padding >= 0 {
		return line + RepeatSpace(padding)
	}
	line = TruncateRight(line, width)
	return line + RepeatSpace(width-MeasureWidth(line))
}

// AlignRight is like AlignLeft but pads on the left.
func AlignRight(line string, width int) string {
	line = TruncateRight(line, width)
	return RepeatSpace(width-MeasureWidth(line)) + line
}

// JustifyLine aligns left and right to the two ends of a line of width cells. It truncates left first.
func JustifyLine(left, right string, width int) string {
	if right == "" || MeasureWidth(right)+2 > width {
		return AlignLeft(left, width)
	}
	return AlignLeft(left, width-MeasureWidth(right)-1) + " " + right
}

// WrapText splits text into lines of at most width cells. Each line resets its own styles.
func WrapText(text string, width int) []string {
	const nonBreakingHyphen = "\u2011" // lipgloss breaks at any hyphen, which would split a date or a --flag
	wrapped := lipgloss.Wrap(strings.ReplaceAll(text, "-", nonBreakingHyphen), max(width, 1), "")
	return strings.Split(strings.ReplaceAll(wrapped, nonBreakingHyphen, "-"), "\n")
}

// WrapIndented wraps text after prefix, and indents the continuation lines by the width of prefix.
func WrapIndented(prefix, text string, width int) []string {
	lines := WrapText(text, width-MeasureWidth(prefix))
	for i := range lines {
		lines[i], prefix = prefix+lines[i], RepeatSpace(MeasureWidth(prefix))
	}
	return lines
}

// WrapParagraph wraps text with a margin of one cell on each side.
func WrapParagraph(text string, width int) []string { return WrapIndented(" ", text, width-1) }

// FitBlock pads or truncates lines to exactly width by height cells.
func FitBlock(lines []string, width, height int) []string {
	block := make([]string, max(height, 0))
	copy(block, lines)
	for i, line := range block {
		block[i] = AlignLeft(line, width)
	}
	return block
}

// RenderRule renders a horizontal rule, with an optional title on the left and an optional note on the right.
func RenderRule(t *theme.Theme, title, note string, width int) string {
	renderDashes := func(n int) string { return t.Render(theme.Border, strings.Repeat("─", max(n, 0))) }
	if note != "" {
		note = " " + note + " " + renderDashes(1)
	}
	if title != "" {
		title = renderDashes(1) + " " + TruncateRight(title, width-3) + " "
	}
	if MeasureWidth(title)+MeasureWidth(note) > width {
		note = ""
	}
	return TruncateRight(title+renderDashes(width-MeasureWidth(title)-MeasureWidth(note))+note, width)
}

// DetailPane is a pane that describes the selected item of a list.
type DetailPane struct {
	Title, Note  string
	Width        int                              // used when the pane is beside the list
	Height       int                              // used when the pane is below the list; includes the rule
	MinListWidth int                              // the pane is placed below a list that would otherwise be narrower
	RenderBody   func(width, height int) []string // nil for an empty pane
}

// FitsBesideList reports whether width is enough for the pane and its list side by side.
func (d DetailPane) FitsBesideList(width int) bool {
	return width >= max(WideLayoutWidth, d.MinListWidth+1+d.Width)
}

// RenderSplit places d beside list if both fit, and otherwise below it.
func RenderSplit(t *theme.Theme, list func(width, height int) []string, d DetailPane, width, height int) []string {
	if d.RenderBody == nil {
		d.RenderBody = func(int, int) []string { return nil }
	}
	if !d.FitsBesideList(width) {
		offset := max(height-d.Height, 0)
		lines := append(FitBlock(list(width, offset), width, offset), RenderRule(t, d.Title, d.Note, width))
		return append(lines, d.RenderBody(width, max(height-offset-1, 0))...)
	}
	left := width - d.Width - 1
	detail := append([]string{JustifyLine(" "+d.Title, d.Note+" ", d.Width), ""}, d.RenderBody(d.Width, max(height-2, 0))...)
	return JoinPanes(t, list(left, height), detail, left, d.Width, height)
}

// JoinPanes places left and right side by side, separated by a vertical border.
func JoinPanes(t *theme.Theme, left, right []string, leftWidth, rightWidth, height int) []string {
	lines := FitBlock(left, leftWidth, height)
	for i, line := range FitBlock(right, rightWidth, height) {
		lines[i] += t.Render(theme.Border, "│") + line
	}
	return lines
}

// RenderBox draws a border around lines, with title in the top edge and hints in the bottom edge.
func RenderBox(t *theme.Theme, title, hints string, lines []string, width int) []string {
	renderBorder := func(text string) string { return t.Render(theme.Accent, text) }
	renderLabel := func(text string) string {
		if text != "" {
			text = " " + TruncateRight(text, width-6) + " "
		}
		return renderBorder("─") + text + renderBorder(strings.Repeat("─", max(width-3-MeasureWidth(text), 0)))
	}
	box := []string{renderBorder("╭") + renderLabel(t.Render(theme.Bold, title)) + renderBorder("╮")}
	for _, line := range lines {
		box = append(box, renderBorder("│")+AlignLeft(line, width-2)+renderBorder("│"))
	}
	return append(box, renderBorder("╰")+renderLabel(hints)+renderBorder("╯"))
}

// OverlayBox draws box over base, centered horizontally and starting at line offset.
func OverlayBox(base, box []string, offset, width int) {
	for i, line := range box {
		if y := offset + i; y >= 0 && y < len(base) {
			left := max((width-MeasureWidth(line))/2, 0)
			right := ansi.TruncateLeft(base[y], left+MeasureWidth(line), "")
			if MeasureWidth(right) > width-left-MeasureWidth(line) { // the truncation split a double-width character
				right = " " + ansi.TruncateLeft(base[y], left+MeasureWidth(line)+1, "")
			}
			base[y] = AlignLeft(AlignLeft(ansi.Truncate(base[y], left, ""), left)+line+right, width)
		}
	}
}

// CenterText centers paragraphs in an otherwise empty pane.
func CenterText(width, height int, paragraphs ...string) []string {
	var text []string
	for _, p := range paragraphs {
		text = append(text, WrapText(p, min(width-4, 72))...)
	}
	lines := make([]string, max((height-len(text))*2/5, 0))
	for _, line := range text {
		lines = append(lines, RepeatSpace((width-MeasureWidth(line))/2)+line)
	}
	return lines
}

// ClampScrollOffset returns the scroll offset nearest to offset that keeps the line at cursor visible.
func ClampScrollOffset(offset, cursor, lineCount, height int) int {
	offset = min(max(offset, cursor-height+1), cursor)
	return max(min(offset, lineCount-height), 0)
}

// RenderProgressBar renders fraction, which is between 0 and 1, as a bar of width cells.
func RenderProgressBar(t *theme.Theme, style theme.Style, fraction float64, width int) string {
	width = max(width, 0)
	filledCount := min(max(int(fraction*float64(width)+0.5), 0), width)
	return t.Render(style, strings.Repeat("━", filledCount)) + t.Render(theme.Border, strings.Repeat("─", width-filledCount))
}

// TranslateHint replaces the flags and commands in an engine hint with their workbench equivalents.
func TranslateHint(text string) string {
	return strings.NewReplacer(
		"use --force to discard the edits", "continue and discard the edits",
		"use --force to leave", "force it, to leave",
		"use --force", "press F in Preview",
		"with --date.", "with d.",
		"with --key ", "for ", "=COLUMN.", " with m.",
		"load that date's files together with --reload.", "open the date in Preview, and load its files together.",
		"; init takes --table.", ".",
		"with `dimly rebuild`", "with a rebuild (H)",
		"with `dimly retract`", "with x in the Journal",
		"with `dimly reset`", "with X in the Journal",
		"`dimly reset`", "reset it (X in the Journal)",
		"use `dimly undo`", "press u in the Journal",
		"again with --reload", "again (R in Preview)",
		"(see dimly dedupe)", "(see Duplicates)",
		" If that is not intended, run `dimly undo`.", "",
	).Replace(text)
}

// RenderError renders the location, message, details and hint of err.
func RenderError(t *theme.Theme, err error, width int) []string {
	prefix := " " + t.Render(theme.Error, "!") + " "
	if errors.Is(err, context.Canceled) {
		return []string{prefix + "Cancelled."}
	}
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		e = &fault.Error{Message: err.Error()}
	}
	var lines []string
	addLines := func(style theme.Style, text string) {
		for line := range strings.Lines(text) {
			lines = append(lines, WrapIndented(prefix, t.Render(style, value.SanitizeForTerminal(strings.TrimSuffix(line, "\n"))), width-1)...)
			prefix = "   "
		}
	}
	if location := e.FormatLocation(); location != "" {
		addLines(theme.Error, location+": "+e.Message)
	} else {
		addLines(theme.Error, e.Message)
	}
	for _, detail := range e.Details {
		addLines(theme.Muted, detail)
	}
	addLines(theme.Plain, TranslateHint(e.Hint))
	return lines
}

// RenderProgress renders the progress of a task, centered in a pane.
func RenderProgress(t *theme.Theme, title string, p report.Progress, width, height int) []string {
	detail := display.FormatSentence(p.Stage)
	if p.RowCount > 0 {
		detail += " · " + fault.FormatCount(p.RowCount, "row")
	}
	return CenterText(width, height, t.Render(theme.Bold, title), "", RenderProgressBar(t, theme.Accent, p.GetFraction(), min(width-4, 48)), "",
		t.Render(theme.Muted, detail))
}
