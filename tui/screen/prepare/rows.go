package prepare

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
)

type rowFilter int

const (
	defaultRowsFilter rowFilter = iota // in effect until the user selects a filter
	failedRowsFilter
	affectedRowsFilter
	allRowsFilter
)

// rowPane displays rows before and after one step.
type rowPane struct {
	session        *session.Session
	grid           *grid.Grid[etl.StepRow]
	step           job.Step
	stepIndex      int
	sourceName     string
	preview        *etl.StepPreview
	sampleRowCount int // 0 if the preview covers the whole file
	paneColumns    []paneColumn
	selectedFilter rowFilter
	hidesReason    bool // omits the selected row's reason
}

// paneColumn is a column of the step's input or output.
type paneColumn struct {
	columnIndex int
	isOutput    bool
}

func newRowPane(s *session.Session) *rowPane {
	r := &rowPane{session: s, grid: grid.New[etl.StepRow](s.NewGridDependencies())}
	r.grid.EmptyText = "There are no such rows."
	return r
}

func (r *rowPane) showStep(t *session.StepsPreviewer, index int) {
	p := &t.Preview.Steps[index]
	if p == r.preview {
		return
	}
	if index != r.stepIndex {
		r.selectedFilter = defaultRowsFilter
	}
	r.step, r.stepIndex, r.preview, r.sampleRowCount = t.Job.Steps[index], index, p, 0
	r.sourceName = t.Preview.SourceName
	if t.Preview.IsSampled {
		r.sampleRowCount = t.Preview.RowCount
	}
	r.paneColumns = orderColumns(t.Job, index, listColumnNames(t.Preview.GetInputColumns(index)), p.AssignedColumnIndexes)
	r.selectFilter(r.selectedFilter)
}

// orderColumns returns the columns that the step reads, then those that it sets as input and output pairs, then the keys, then
// the rest.
func orderColumns(j *job.Job, index int, before []string, sets []int) []paneColumn {
	var columns []paneColumn
	add := func(p paneColumn) {
		if p.columnIndex >= 0 && !slices.Contains(columns, p) && (p.isOutput || p.columnIndex < len(before)) {
			columns = append(columns, p)
		}
	}
	for _, name := range transform.ListExpectedColumns(&job.Job{Steps: j.Steps[index : index+1]}) {
		if column, _ := source.FindColumn(before, name); !slices.Contains(sets, column) {
			add(paneColumn{column, false})
		}
	}
	for _, column := range sets {
		add(paneColumn{column, false})
		add(paneColumn{column, true})
	}
	for _, key := range j.Keys {
		column, _ := source.FindColumn(before, key.ListSourceNames()...)
		add(paneColumn{column, false})
	}
	for column := range before {
		add(paneColumn{column, false})
	}
	return columns
}

func (r *rowPane) getFirstFailedRow() *etl.StepRow {
	if r.preview == nil || len(r.preview.BadRows) == 0 {
		return nil
	}
	return &r.preview.BadRows[0]
}

func (r *rowPane) listFilters() []rowFilter {
	switch {
	case r.step.IsDisabled:
		return []rowFilter{allRowsFilter}
	case r.preview.BadRowCount > 0:
		return []rowFilter{failedRowsFilter, affectedRowsFilter, allRowsFilter}
	}
	return []rowFilter{affectedRowsFilter, allRowsFilter}
}

func (r *rowPane) getCurrentFilter() rowFilter {
	filters := r.listFilters()
	switch {
	case slices.Contains(filters, r.selectedFilter):
		return r.selectedFilter
	case filters[0] == affectedRowsFilter && r.preview.HitCount == 0:
		return allRowsFilter
	}
	return filters[0]
}

// getFilteredRows returns the tab label, the first rows and the total row count for filter v.
func (r *rowPane) getFilteredRows(v rowFilter) (tab grid.Cell, first []etl.StepRow, totalCount int) {
	switch p := r.preview; v {
	case failedRowsFilter:
		return buildFailedCountCell(p), p.BadRows, p.BadRowCount
	case affectedRowsFilter:
		return buildAffectedCountCell(r.step.Kind, p), p.HitRows, p.HitCount
	default:
		return grid.Cell{Text: "all " + fault.FormatCount(p.InputCount, "row")}, p.Rows, p.InputCount
	}
}

func (r *rowPane) selectFilter(v rowFilter) {
	r.selectedFilter = v
	_, rows, _ := r.getFilteredRows(r.getCurrentFilter())
	r.grid.SetTable(grid.Table[etl.StepRow]{Rows: rows, Columns: r.buildGridColumns(), BuildCells: newCellBuilder(stepStyles[r.step.Kind], r.paneColumns)})
	r.grid.MoveToRow(0)
	r.grid.MoveToColumn(2)
}

func (r *rowPane) buildGridColumns() []grid.Column {
	columns := []grid.Column{{IsPinned: true}, {Title: fault.GetLineUnit(r.sourceName), IsPinned: true, IsRightAligned: true}}
	for _, p := range r.paneColumns {
		c := r.preview.Columns[p.columnIndex]
		if p.isOutput {
			c.Name = "→ " + c.Name
		}
		columns = append(columns, grid.Column{Title: c.Name, IsRightAligned: c.Type.IsNumber()})
	}
	return columns
}

func newCellBuilder(l stepStyle, columns []paneColumn) func(etl.StepRow) []grid.Cell {
	return func(row etl.StepRow) []grid.Cell {
		cells := []grid.Cell{{}, {Text: strconv.Itoa(row.LineNumber), Style: theme.Muted}}
		if row.IsBad {
			cells[0] = grid.Cell{Text: "!", Style: theme.Error}
		} else if row.IsHit {
			cells[0] = grid.Cell{Text: l.symbol, Style: l.style}
		}
		for _, p := range columns {
			if !p.isOutput {
				cells = append(cells, grid.NewTextCell(row.InputCells[p.columnIndex]))
				continue
			}
			cell := grid.NewTextCell(row.OutputCells[p.columnIndex])
			if p.columnIndex < len(row.InputCells) && row.InputCells[p.columnIndex] == row.OutputCells[p.columnIndex] {
				cell.Style = theme.Muted
			} else if row.IsHit {
				cell.Style = l.style
			}
			cells = append(cells, cell)
		}
		return cells
	}
}

func (r *rowPane) newNextFilterAction(keys string) action.Action {
	return action.NewImmediate(keys, "Show the step's hits, all its rows, or its failures", func() {
		filters := r.listFilters()
		r.selectFilter(filters[(slices.Index(filters, r.getCurrentFilter())+1)%len(filters)])
	}).WithHint("other rows").DisableIf(r.preview == nil, "There are no rows yet.")
}

func (r *rowPane) newShowRowAction() action.Action {
	return r.grid.NewRowPageAction(func(row etl.StepRow) *dialog.Page {
		names, cells := []string{}, newCellBuilder(stepStyles[r.step.Kind], r.paneColumns)(row)[2:]
		for _, c := range r.buildGridColumns()[2:] {
			names = append(names, c.Title)
		}
		if row.Reason != "" {
			names, cells = slices.Insert(names, 0, "why"), slices.Insert(cells, 0, grid.Cell{Text: trimStepPrefix(row.Reason), Style: theme.Changed})
		}
		return grid.NewRecordPage(r.session.Theme, formatLineTitle(r.sourceName, row.LineNumber), names, cells)
	})
}

func (r *rowPane) renderRows(width, height int) []string {
	t := r.session.Theme
	if r.preview == nil {
		return []string{draw.RenderRule(t, "", "", width)}
	}
	tabs, note := "", ""
	for _, v := range r.listFilters() {
		tab, first, totalCount := r.getFilteredRows(v)
		text := t.Render(tab.Style, " "+tab.Text+" ")
		if v == r.getCurrentFilter() {
			text = t.RenderBadge(" " + tab.Text + " ")
			if len(first) < totalCount {
				note = "first " + fault.FormatNumber(len(first)) + " shown"
			}
		}
		tabs += t.Zones.AddClickTarget(text, func() { r.selectFilter(v) })
	}
	if r.sampleRowCount > 0 {
		note = "sample of " + fault.FormatCount(r.sampleRowCount, "row")
	}
	var reason []string
	if row, ok := r.grid.GetSelectedRow(); ok && row.Reason != "" && !r.hidesReason {
		reason = draw.WrapIndented(t.Render(theme.Muted, " "+formatLineTitle(r.sourceName, row.LineNumber)+": "),
			value.SanitizeForTerminal(trimStepPrefix(row.Reason)), width-1)
		reason = reason[:min(len(reason), max(height/3, 1))]
	}
	availableHeight := height - 1 - len(reason)
	return slices.Concat([]string{draw.RenderRule(t, tabs, t.Render(theme.Muted, note), width)}, draw.FitBlock(r.grid.View(width, availableHeight), width, availableHeight), reason)
}

// formatLineTitle returns "Line 3", "Row 3" or "Record 3".
func formatLineTitle(sourceName string, line int) string {
	return display.FormatSentence(fault.FormatLine(sourceName, line))
}

type stepStyle struct {
	description, symbol, affectedLabel string
	style                              theme.Style
}

var stepStyles = map[job.StepKind]stepStyle{
	job.ReplaceStep: {"change text in a column: St. becomes Street", "~", "changed", theme.Changed},
	job.FormulaStep: {"compute a column from others, or add one", "~", "set", theme.Changed},
	job.FilterStep:  {"keep only the rows that meet a condition", "-", "dropped", theme.PunchThrough},
	job.LookupStep:  {"take columns from another file, or count its rows", "+", "matched", theme.Added},
	job.DedupeStep:  {"remove duplicates", "-", "dropped", theme.PunchThrough},
}

func buildAffectedCountCell(kind job.StepKind, p *etl.StepPreview) grid.Cell {
	l := stepStyles[kind]
	if p.HitCount == 0 {
		l.style = theme.Muted
	}
	return grid.Cell{Text: l.symbol + " " + fault.FormatNumber(p.HitCount) + " " + l.affectedLabel, Style: l.style}
}

func buildFailedCountCell(p *etl.StepPreview) grid.Cell {
	return grid.Cell{Text: "! " + fault.FormatNumber(p.BadRowCount) + " failed", Style: theme.Error}
}

var stepPrefixPattern = regexp.MustCompile(`^step \d+ \(\w+\): `)

// trimStepPrefix removes the step number and kind from a message that is displayed under that step.
func trimStepPrefix(message string) string { return stepPrefixPattern.ReplaceAllString(message, "") }

// renderStepError renders a step's error. The expression and its caret line scroll together instead of wrapping, so that they
// stay aligned.
func renderStepError(t *theme.Theme, err error, j *job.Job, width int) []string {
	e, ok := errors.AsType[*fault.Error](err)
	if !ok {
		return draw.RenderError(t, err, width)
	}
	trimmed := *e
	trimmed.Message = trimStepPrefix(e.Message)
	if trimmed.File == j.Path {
		trimmed.File = ""
	}
	if len(e.Details) != 2 || !strings.HasSuffix(e.Details[1], "^") {
		return draw.RenderError(t, &trimmed, width)
	}
	trimmed.Details, trimmed.Hint = nil, ""
	lines, text, mark := draw.RenderError(t, &trimmed, width), value.SanitizeForTerminal(e.Details[0]), e.Details[1]
	if overflow := min(len(mark)-(width-4), strings.Index(mark, "^")-1); overflow > 0 {
		text, mark = draw.TruncateLeft(text, draw.MeasureWidth(text)-overflow), mark[overflow:]
	}
	lines = append(lines, "   "+text, "   "+t.Render(theme.Error, mark))
	if e.Hint != "" {
		lines = append(lines, draw.WrapIndented("   ", value.SanitizeForTerminal(e.Hint), width-1)...)
	}
	return lines
}

func listColumnNames(columns []etl.StepColumn) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}

func formatSamples(c etl.StepColumn) string { return strings.Join(c.Samples, " · ") }
