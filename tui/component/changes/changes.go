// Package changes displays the row-level changes of a previewed or journaled load.
package changes

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
)

// List is a grid of changed rows, with a detail pane for the fields of the selected row.
type List struct {
	*grid.Grid[etl.RowChange]
	// SourceNames holds the names of the load's sources. Set it before ShowRows.
	SourceNames []string
	session     *session.Session
	kind        job.Kind
}

// NewList returns an empty list.
func NewList(s *session.Session) *List {
	return &List{Grid: grid.New[etl.RowChange](s.NewGridDependencies()), session: s}
}

// ShowRows displays n rows with outcome o, or with any outcome if o is "". New and unchanged rows get one column per field;
// other rows get one column that describes the change.
func (l *List) ShowRows(o etl.Outcome, j *job.Job, n int, fetch func(offset, n int) ([]etl.RowChange, error)) {
	names := display.ListColumnNames(j.Keys)
	keyColumn := grid.Column{Title: strings.Join(names, " · "), IsPinned: true, IsRightAligned: len(j.Keys) == 1 && j.Keys[0].Type.IsNumber()}
	sourceName := ""
	if len(l.SourceNames) > 0 {
		sourceName = l.SourceNames[0]
	}
	columns := []grid.Column{{IsPinned: true}, keyColumn, {Title: fault.GetLineUnit(sourceName), IsRightAligned: true}}
	l.IsList = o != etl.New && o != etl.Unchanged
	fields := j.Fields
	if l.IsList {
		columns, fields = append(columns, grid.Column{Title: "what happens", IsFlexible: true}), nil
	}
	for _, f := range fields {
		columns = append(columns, grid.Column{Title: f.Name, IsRightAligned: f.Type.IsNumber()})
	}
	omittedCount := 0
	if l.kind = j.Kind; j.IsKeyless() {
		omittedCount = 1 // the key's column
	}
	l.SetTable(grid.Table[etl.RowChange]{})
	l.SetTable(grid.Table[etl.RowChange]{Columns: slices.Delete(columns, 1, 1+omittedCount), RowCount: n, FetchRows: fetch, BuildCells: func(c etl.RowChange) []grid.Cell {
		return slices.Delete(buildCells(c, fields, j.Kind), 1, 1+omittedCount)
	}})
	l.MoveToColumn(3 - omittedCount)
}

func buildCells(c etl.RowChange, fields []job.Column, kind job.Kind) []grid.Cell {
	outcomeStyle := GetOutcomeStyle(c.Outcome)
	out := []grid.Cell{grid.NewSymbolCell(outcomeStyle.Symbol, string(c.Outcome), outcomeStyle.Style), {Text: display.FormatKey(c.Key)}, {}}
	if len(c.Key) == 1 {
		out[1] = grid.NewValueCell(c.Key[0], theme.Plain)
	}
	if c.Line > 0 {
		out[2] = grid.NewValueCell(value.Int(int64(c.Line)), theme.Muted)
	}
	for _, column := range fields {
		cell := grid.Cell{}
		if i := slices.IndexFunc(c.Fields, func(f etl.FieldChange) bool { return f.Name == column.Name }); i >= 0 {
			cell = grid.NewValueCell(c.Fields[i].NewValue, theme.Plain)
		}
		out = append(out, cell)
	}
	var parts []string
	for _, f := range c.Fields {
		if isFieldChanged(c, f) {
			parts = append(parts, f.Name+": "+display.FormatValue(f.OldValue)+" → "+display.FormatValue(f.NewValue))
		}
	}
	if parts == nil {
		parts = []string{getReason(c, kind)}
	}
	return append(out, grid.Cell{Text: strings.Join(parts, " · ")})
}

func isFieldChanged(c etl.RowChange, f etl.FieldChange) bool {
	return f.OldValue != f.NewValue && (c.Outcome == etl.Versioned || c.Outcome == etl.Overwritten)
}

func getReason(c etl.RowChange, kind job.Kind) string {
	return cmp.Or(c.Reason, describeOutcome(c.Outcome, kind))
}

// ListActions returns the action that opens a row, and the grid's own.
func (l *List) ListActions() []action.Action {
	showRow := l.NewRowPageAction(func(c etl.RowChange) *dialog.Page {
		return &dialog.Page{Title: formatTitle(c), RenderLines: func(width int) []string { return l.renderDetail(c, width) }}
	})
	showRow.HelpText = "Show every field of the row"
	return append([]action.Action{showRow}, l.Grid.ListActions()...)
}

func formatTitle(c etl.RowChange) string {
	if len(c.Key) == 0 {
		return display.FormatSentence(fault.FormatLine(c.File, c.Line))
	}
	return display.FormatKey(c.Key) + ": " + string(c.Outcome)
}

// View renders the grid, and the detail pane if both fit.
func (l *List) View(width, height int) []string {
	t := l.session.Theme
	c, ok := l.GetSelectedRow()
	if l.Len() == 0 || width < draw.WideLayoutWidth && height < 9 {
		return l.Grid.View(width, height)
	}
	pane := draw.DetailPane{Note: t.Render(theme.Muted, l.FormatPosition()), Width: width * 2 / 5, Height: max(5, height/3, height-l.Len()-3)}
	if width < draw.WideLayoutWidth && !l.IsList {
		pane.Height = 2 // the grid already shows the fields
	}
	if ok {
		pane.Title = t.Render(theme.Bold, formatTitle(c))
		pane.RenderBody = func(w, _ int) []string { return l.renderDetail(c, w) }
	}
	return draw.RenderSplit(t, l.Grid.View, pane, width, height)
}

// renderDetail renders the reason, the changed fields, and then the unchanged fields.
func (l *List) renderDetail(c etl.RowChange, width int) []string {
	t, reason := l.session.Theme, display.FormatSentence(getReason(c, l.kind))
	if len(l.SourceNames) > 1 && c.File != "" {
		reason += t.Render(theme.Muted, "  ("+value.SanitizeForTerminal(filepath.Base(c.File))+")")
	}
	lines := draw.WrapParagraph(reason, width)
	if width < draw.WideLayoutWidth*3/5 {
		lines = append(lines, "")
	}
	nameWidth := min(draw.MeasureMaxWidth(c.Fields, func(f etl.FieldChange) string { return f.Name }), width/3)
	var unchangedLines []string
	for _, f := range c.Fields {
		name, visible := draw.AlignLeft(value.SanitizeForTerminal(f.Name), nameWidth)+"  ", f.NewValue
		if !isFieldChanged(c, f) {
			if c.Outcome == etl.Closed || c.Outcome == etl.Deleted {
				visible = f.OldValue
			}
			unchangedLines = append(unchangedLines, draw.WrapIndented("   "+t.Render(theme.Muted, name), display.FormatValue(visible), width-1)...)
			continue
		}
		style := GetActionStyle(f.Action)
		text := display.FormatValue(f.OldValue) + t.Render(theme.Muted, " → ") + t.Render(style, display.FormatValue(f.NewValue))
		if l.kind != job.FactKind {
			text += t.Render(theme.Muted, "  ("+string(f.Action)+")")
		}
		lines = append(lines, draw.WrapIndented(t.Render(style, " ~ ")+name, text, width-1)...)
	}
	return append(lines, unchangedLines...)
}

// GetActionStyle returns the style that represents a on every screen.
func GetActionStyle(a job.Action) theme.Style {
	switch a {
	case job.Fixed:
		return theme.Accent
	case job.Update, job.Previous:
		return theme.Overwritten
	case job.PunchThrough:
		return theme.PunchThrough
	}
	return theme.Changed
}
