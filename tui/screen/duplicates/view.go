package duplicates

import (
	"cmp"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
)

func (sc *screen) GetNextActionHint() string {
	if fix := setting.NewFixAction(sc.session, sc.err); fix.DisabledReason == "" {
		return "Press `e` to " + fix.Hint + "."
	} else if sc.err != nil {
		return cmp.Or(sc.session.GetMissingColumnsHint(), "Press `r` to look again, `o` to pick another file, or `n` to continue.")
	} else if sc.results == nil {
		return "This is only a check: press `n` to continue without waiting."
	}
	conflictCount, suggestionCount := sc.results.countUndecidedGroups(etl.RepeatedKeys), sc.results.countUndecidedGroups(etl.SimilarKeys)
	switch {
	case conflictCount > 0 && sc.selectedList == etl.RepeatedKeys:
		return fault.FormatNumber(conflictCount) + " to resolve: mark a row with `←` `→` and press `enter`, or `F` for all."
	case conflictCount > 0:
		return "A load is refused for " + fault.FormatCount(conflictCount, "repeated key") + ". Press `F` for the fixes."
	case suggestionCount > 0 && sc.selectedList == etl.SimilarKeys:
		return fault.FormatNumber(suggestionCount) + " undecided; all their rows stay. `a` merges, `x` keeps apart, `n` continues."
	case suggestionCount > 0:
		return "Press `tab` for " + fault.FormatCount(suggestionCount, "group") + " of keys that look alike, or `n` to continue."
	case sc.session.HasUnsavedEdits():
		return "Nothing needs a decision. `s` saves the job for later loads; `n` continues."
	}
	return "Nothing needs a decision. Press `n` to preview the load."
}

func (sc *screen) getEmptyListText() string {
	switch columns := sc.listComparedColumns(); {
	case sc.selectedList == etl.IdenticalRows:
		return "No row is in the file twice."
	case sc.selectedList == etl.RepeatedKeys:
		return "No key has rows with different values."
	case len(columns) == 0 && sc.results.isLargeFile:
		return "Nothing was compared, as that takes a while in a file this large. Press `c` to choose the columns to compare."
	case len(columns) == 0:
		return "Nothing was compared. Press `c` to choose columns, such as a name."
	default:
		// RenderMarkup would parse a backtick in a name as a shortcut delimiter.
		return "No keys look alike in " + strings.ReplaceAll(value.SanitizeForTerminal(strings.Join(columns, ", ")), "`", "'") + ". Press `c` to compare other columns."
	}
}

func (sc *screen) View(width, height int) []string {
	t := sc.session.Theme
	switch {
	case sc.err != nil:
		return draw.RenderError(t, sc.err, width)
	case sc.session.IsInferringTypes():
		return draw.CenterText(width, height, "Checking the proposed types against the whole file…")
	case sc.results == nil:
		return draw.RenderProgress(t, "Looking for duplicates", sc.searchExecutor.GetProgress(), width, height)
	}
	lines := []string{draw.JustifyLine(sc.renderTabs(), t.Render(theme.Muted, fault.FormatCount(sc.results.RowCount, "row")+" read"), width-1)}
	if height > 20 {
		lines = append(lines, "")
	}
	height -= len(lines)
	if sc.grid.Len() == 0 {
		return append(lines, sc.grid.View(width, height)...)
	}
	pane := draw.DetailPane{
		Title: t.Render(theme.Bold, sc.selectedList.String()), Note: t.Render(theme.Muted, sc.grid.FormatPosition()),
		Width: width * 11 / 20, Height: height - min(sc.grid.Len()+2, max(height/3, 2)),
	}
	if g, ok := sc.grid.GetSelectedRow(); ok {
		pane.RenderBody = func(w, h int) []string { return sc.renderGroup(g, w, h) }
	}
	return append(lines, draw.RenderSplit(t, sc.grid.View, pane, width, height)...)
}

func (sc *screen) renderTabs() string {
	t, line := sc.session.Theme, ""
	for _, list := range etl.GetDuplicateLists() {
		n, symbol, style := sc.results.countGroups(list), [...]string{"=", "!", "≈"}[list], [...]theme.Style{theme.Plain, theme.Error, theme.Changed}[list]
		if n == 0 {
			style = theme.Muted
		} else if list != etl.IdenticalRows && sc.results.countUndecidedGroups(list) == 0 {
			symbol, style = "✓", theme.Added
		}
		text := " " + symbol + " " + fault.FormatNumber(n) + [...]string{" identical ", " same key ", " look alike "}[list]
		if list == etl.SimilarKeys && len(sc.listComparedColumns()) == 0 {
			text = " ≈ look alike? "
		}
		if list == sc.selectedList {
			text = t.RenderBadge(text)
		} else {
			text = t.Render(style, text)
		}
		line += " " + t.Zones.AddClickTarget(text, func() { sc.selectList(list) })
	}
	return line
}

func (sc *screen) renderGroup(g group, width, height int) []string {
	t, status := sc.session.Theme, sc.results.buildStatusCell(g)
	reason := cmp.Or(sc.results.getPendingDecision(g.List, g.index), g.Explanation)
	lines := draw.WrapIndented(" "+t.Render(status.Style, status.Symbol)+" ", display.FormatSentence(reason)+".", width-1)
	if height > 16 {
		lines = append(lines, "")
	}
	c := sc.newComparisonTable(g)
	c.onSelect = func(row int) { sc.selectRow(g, row) }
	header, body := c.renderTable(width, false)
	lines = append(lines, header...)
	if availableHeight := max(height-len(lines), 1); len(body) > availableHeight {
		hidden := fault.FormatCount(len(body)-availableHeight+1, "more column")
		if len(g.ListRelevantColumns()) < availableHeight {
			hidden += ", the same in each row"
		}
		body = append(body[:availableHeight-1], t.RenderMarkup(theme.Muted, "   … "+hidden+": `v` shows them"))
	}
	return append(lines, body...)
}

func (sc *screen) showGroupPage(g group) {
	c := sc.newComparisonTable(g)
	reason := display.FormatSentence(g.Explanation) + "."
	sc.session.Dialogs.Push(&dialog.Page{Title: g.List.String(), RenderLines: func(width int) []string {
		header, body := c.renderTable(width, true)
		return slices.Concat(draw.WrapParagraph(reason, width), []string{""}, header, body)
	}})
}

func (sc *screen) newComparisonTable(g group) comparisonTable {
	s := sc.session
	return comparisonTable{theme: s.Theme, group: g, sourceName: s.GetSourceName(), columnNames: sc.results.Columns, selectedRowIndex: sc.getSelectedRowIndex(g)}
}
