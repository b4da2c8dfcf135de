package series

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

func buildTable(dates []dateLoad, isResult bool) grid.Table[dateLoad] {
	title := "would do"
	if isResult {
		title = "did"
	}
	return grid.Table[dateLoad]{Rows: dates, BuildCells: buildCells, Columns: []grid.Column{{Title: "date"}, {Title: "file"}, {Title: title, IsFlexible: true}}}
}

func buildCells(d dateLoad) []grid.Cell {
	name := fault.FormatCount(len(d.request.Files), "file")
	if len(d.request.Files) == 1 {
		name = state.FormatLocation(d.request.Files[0])
	}
	summary := grid.Cell{Style: theme.Muted}
	switch {
	case errors.Is(d.err, context.Canceled):
		summary = grid.Cell{Text: "cancelled"}.WithSymbol("!", theme.Error)
	case d.isRefused():
		summary = grid.Cell{Text: "refused"}.WithSymbol("!", theme.Error)
	case d.report == nil:
		summary.Text = "not loaded"
	case d.isSkipped():
		summary.Text = "skipped: it is load " + strconv.Itoa(d.report.EarlierLoadID)
	default:
		summary = grid.Cell{Text: formatCounts(d.report.Counts)}
		if changes.ListWarnings(d.report.Notes) != nil {
			summary.Text, summary.Style = summary.Text+"  (warning)", theme.Changed
		} else if len(d.report.NewColumns) > 0 {
			summary.Text, summary.Style = summary.Text+"  (new column)", theme.Changed
		}
	}
	return []grid.Cell{{Text: d.request.LoadTime}, {Text: name}, summary}
}

// formatCounts formats the nonzero counts by their symbols, as in "+3  ~1".
func formatCounts(counts etl.Counts) string {
	var parts []string
	for _, o := range changes.ListOutcomes(counts, job.DimensionKind) {
		if count := counts.GetCount(o); count > 0 {
			parts = append(parts, changes.GetOutcomeStyle(o).Symbol+fault.FormatNumber(count))
		}
	}
	if parts == nil {
		return "no rows"
	}
	return strings.Join(parts, "  ")
}

// describeResult says which dates a run loaded, and where it stopped.
func describeResult(dates []dateLoad) string {
	written := slices.DeleteFunc(slices.Clone(dates), func(d dateLoad) bool { return !d.isWritten() })
	text := "Nothing was loaded."
	if len(written) > 0 {
		first, last := written[0].report.LoadID, written[len(written)-1].report.LoadID
		loadIDs := fmt.Sprintf("loads %d to %d", first, last)
		if first == last {
			loadIDs = fmt.Sprintf("load %d", first)
		}
		text = fmt.Sprintf("Loaded %s of %s, as %s.", fault.FormatNumber(len(written)), fault.FormatCount(len(dates), "date"), loadIDs)
	}
	if index := slices.IndexFunc(dates, dateLoad.isRefused); index >= 0 {
		return "Stopped at " + dates[index].request.LoadTime + ". " + text
	}
	return text
}

func (sc *screen) GetNextActionHint() string {
	s, current := sc.session, sc.getReport()
	switch {
	case s.WriteExecutor.IsBusy():
		return "Press `ctrl+c` to cancel. The dates that are already loaded stay."
	case s.Step == state.PreviewStep && sc.getError() != nil:
		return "Nothing can be loaded yet. `o` picks other files, and `r` tries again."
	case s.Step == state.PreviewStep && current == nil:
		return ""
	case current == nil || current.err != nil:
		return "Press `p` to see the preview."
	}
	isRefused, loadableCount := slices.ContainsFunc(current.dateLoads, dateLoad.isRefused), len(listLoadableDates(current.dateLoads))
	switch {
	case current == sc.result && isRefused:
		return "Press `p` to preview the other dates against the table as it is now."
	case current == sc.result:
		return "Press `n` to see the " + s.GetRowsLabel() + ", or `o` for the next files."
	case s.Step == state.LoadStep && loadableCount == 0:
		return "Press `p` to see the preview."
	case s.Step == state.LoadStep:
		return "Press `enter` to load. Each date is one load, and the Journal can undo it."
	case isRefused && loadableCount == 0:
		return "The first date to load is refused. Press `enter` on it to resolve that."
	case isRefused:
		return "A date is refused: `enter` opens it, and `n` loads the dates before it."
	case loadableCount == 0:
		return "Every date is already loaded. Press `o` for other files."
	}
	return "Nothing is written yet. `enter` opens a date's rows, and `n` continues."
}

func (sc *screen) View(width, height int) []string {
	s, t, current := sc.session, sc.session.Theme, sc.getReport()
	switch {
	case s.WriteExecutor.IsBusy():
		return draw.RenderProgress(t, "Loading "+s.FormatSelection(), s.WriteExecutor.GetProgress(), width, height)
	case sc.getError() != nil:
		return append([]string{""}, draw.RenderError(t, sc.getError(), width)...)
	case current == nil && s.Step == state.LoadStep:
		return draw.CenterText(width, height, t.Render(theme.Muted, "Every load is previewed first."))
	case s.IsInferringTypes():
		return draw.CenterText(width, height, "Checking the proposed types against the whole file…")
	case current == nil:
		return draw.RenderProgress(t, "Computing the previews", sc.executor.GetProgress(), width, height)
	}
	lines := append(sc.renderHeading(current, width), "")
	height -= len(lines)
	selected, hasRow := sc.grid.GetSelectedRow()
	if !hasRow {
		return append(lines, sc.grid.View(width, height)...)
	}
	title := selected.request.LoadTime
	if selected.isWritten() {
		title += ", load " + strconv.Itoa(selected.report.LoadID)
	}
	return append(lines, draw.RenderSplit(t, sc.grid.View, draw.DetailPane{
		Title: t.Render(theme.Bold, title), Note: t.Render(theme.Muted, sc.grid.FormatPosition()),
		Width: width * 2 / 5, Height: max(height/3, height-sc.grid.Len()-2),
		RenderBody: func(width, _ int) []string { return renderDetail(t, selected, width) },
	}, width, height)...)
}

func (sc *screen) renderHeading(current *seriesReport, width int) []string {
	s, t := sc.session, sc.session.Theme
	switch {
	case current == sc.result && slices.ContainsFunc(current.dateLoads, dateLoad.isRefused):
		return draw.WrapParagraph(t.Render(theme.Error, "! "+describeResult(current.dateLoads)), width)
	case current == sc.result:
		return append(draw.WrapParagraph(t.Render(theme.Added, "✓ "+describeResult(current.dateLoads)), width), s.RenderLoadCommand(sc.formatCommand(), width)...)
	}
	title := fault.FormatCount(len(current.dateLoads), "date")
	if len(current.dateLoads) > 1 {
		title += ", one load for each"
	}
	if s.Step == state.LoadStep {
		title = "Ready to load " + fault.FormatNumber(len(listLoadableDates(current.dateLoads))) + " of " + fault.FormatCount(len(current.dateLoads), "date") +
			", in order. A refusal stops the rest."
	}
	return slices.Concat(draw.WrapParagraph(t.Render(theme.Bold, title), width),
		draw.WrapParagraph(t.Render(theme.Muted, "Each date is compared with the table as it is now, not with the date before."), width))
}

func renderDetail(t *theme.Theme, d dateLoad, width int) []string {
	switch {
	case d.isRefused():
		return draw.RenderError(t, d.err, width)
	case d.report == nil:
		return draw.WrapParagraph("An earlier date stopped the loads.", width)
	case d.isSkipped():
		return draw.WrapParagraph(fmt.Sprintf("Load %d has already read it at this date.", d.report.EarlierLoadID), width)
	}
	return slices.Concat(draw.WrapParagraph(changes.RenderInlineCounts(t, d.report.Counts), width), changes.RenderNotes(t, d.report.Notes, width))
}
