package prepare

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
)

// stepList is the page that lists the steps of a scope, above the rows of the selected step.
type stepList struct {
	stepScope
	screen           *screen
	session          *session.Session
	steps            []job.Step
	grid             *grid.Grid[[]grid.Cell]
	rowPane          *rowPane
	targetStepNumber int // the 1-based step to select on the next SyncState, or 0
}

func newStepList(sc *screen, scope stepScope) *stepList {
	l := &stepList{stepScope: scope, screen: sc, session: sc.session, grid: grid.New[[]grid.Cell](sc.session.NewGridDependencies()), rowPane: newRowPane(sc.session)}
	l.grid.IsList, l.rowPane.grid.IsUnfocused = true, true
	l.grid.OnClick, l.rowPane.grid.OnClick = func() { l.setFocus(false) }, func() { l.setFocus(true) }
	return l
}

func (l *stepList) setFocus(onRows bool) {
	l.grid.IsUnfocused, l.rowPane.grid.IsUnfocused = onRows, !onRows
}

func (l *stepList) SyncState() tea.Cmd {
	j, file := l.getSource()
	cmd := l.previewer.SyncPreview(j, file)
	l.steps = j.Steps
	table := grid.Table[[]grid.Cell]{BuildCells: func(row []grid.Cell) []grid.Cell { return row }, Columns: []grid.Column{
		{Title: "#", IsRightAligned: true}, {Title: "Step"}, {Title: "Hits"}, {Title: "Rows out", IsRightAligned: true}, {Title: "What it does", IsFlexible: true},
	}}
	for i := range l.steps {
		table.Rows = append(table.Rows, l.buildCells(i))
	}
	l.grid.SetTable(table)
	if l.targetStepNumber > 0 {
		l.grid.MoveToRow(l.targetStepNumber - 1)
		l.targetStepNumber = 0
	}
	if index := l.grid.GetRowIndex(); l.getPreview(index) != nil {
		l.rowPane.showStep(l.previewer, index)
	}
	if len(l.steps) == 0 {
		l.setFocus(false)
	}
	return cmd
}

// getPreview returns the preview of the step at index, or nil if it is not available yet.
func (l *stepList) getPreview(index int) *etl.StepPreview {
	t := l.previewer
	if t.Preview == nil || t.Err != nil || index >= min(len(l.steps), len(t.Job.Steps)) || t.Job.Steps[index].FormatSummary() != l.steps[index].FormatSummary() {
		return nil
	}
	return &t.Preview.Steps[index]
}

func (l *stepList) buildCells(index int) []grid.Cell {
	step, p := l.steps[index], l.getPreview(index)
	hitCell, out, kindStyle, style := grid.Cell{Text: "…", Style: theme.Muted}, "", theme.Accent, theme.Plain
	switch {
	case step.IsDisabled:
		hitCell.Text, kindStyle, style = "○ off", theme.Muted, theme.Muted
	case p == nil:
	case p.Err != nil:
		hitCell = grid.Cell{Text: "! cannot run", Style: theme.Error}
	case p.IsSkipped:
		hitCell.Text = "not reached"
	default:
		hitCell, out = buildAffectedCountCell(step.Kind, p), fault.FormatNumber(p.OutputCount)
		if p.BadRowCount > 0 {
			hitCell = buildFailedCountCell(p)
		}
	}
	return []grid.Cell{
		{Text: strconv.Itoa(index + 1), Style: theme.Muted}, {Text: string(step.Kind), Style: kindStyle}, hitCell, {Text: out}, {Text: step.FormatSummary(), Style: style},
	}
}

func (l *stepList) ListActions() []action.Action {
	pane := action.NewImmediate("tab shift+tab", "Move between the steps and their rows", func() { l.setFocus(!l.grid.IsUnfocused) }).
		DisableIf(len(l.steps) == 0, "There is no step yet. Press a to add one.")
	if l.grid.IsUnfocused {
		return slices.Concat([]action.Action{
			pane.WithHint("steps"), action.NewNavigation("esc", "Back to the steps", func() { l.setFocus(false) }), l.rowPane.newNextFilterAction("v"), l.rowPane.newShowRowAction(),
		}, l.listFileActions(), l.rowPane.grid.ListNavigationActions())
	}
	var prefix []action.Action
	if l.isNested() {
		prefix = append(prefix, action.NewImmediate("esc", "Back to the lookup", l.screen.popPage).WithHint("done"))
	} else if l.previewer.Err != nil {
		prefix = append(prefix, setting.NewFixAction(l.session, l.previewer.Err))
	}
	paneActions := []action.Action{pane.WithHint("rows"), l.rowPane.newNextFilterAction("v").WithHint("")}
	return slices.Concat(prefix, l.listEditActions(), paneActions, l.listFileActions(), l.grid.ListNavigationActions())
}

func (l *stepList) listEditActions() []action.Action {
	index := l.grid.GetRowIndex()
	requireStep := func(a action.Action) action.Action {
		return a.DisableIf(len(l.steps) == 0, "There is no step yet. Press a to add one.")
	}
	move := func(to int) func() {
		return func() {
			steps := l.copyJob().Steps
			steps[index], steps[to] = steps[to], steps[index]
			l.setSteps(steps)
			l.grid.MoveToRow(to)
		}
	}
	toggle := "off"
	if index < len(l.steps) && l.steps[index].IsDisabled {
		toggle = "on"
	}
	up := action.NewImmediate("K shift+up", "Move the step up", move(index-1))
	if index == len(l.steps)-1 {
		up.Hint = "move"
	}
	return []action.Action{
		action.NewImmediate("a", "Add a step", l.promptStepKind).WithHint("add"),
		requireStep(action.NewImmediate("enter", "Edit the step", func() { l.screen.pushPage(newForm(l, index, l.copyJob().Steps[index])) }).WithHint("edit")),
		requireStep(action.NewImmediate("space", "Switch the step off or on", func() {
			steps := l.copyJob().Steps
			steps[index].IsDisabled = !steps[index].IsDisabled
			l.setSteps(steps)
		}).WithHint(toggle)),
		requireStep(up).DisableIf(index == 0, "This is the first step."),
		requireStep(action.NewImmediate("J shift+down", "Move the step down", move(index+1))).WithHint("move").DisableIf(index == len(l.steps)-1, "This is the last step."),
		requireStep(action.NewImmediate("x delete", "Delete the step", func() { l.confirmDelete(index) }).WithHint("delete")),
	}
}

// confirmDelete prompts only if undo is unavailable, or if the step contains decisions, which the list does not show.
func (l *stepList) confirmDelete(index int) {
	remove := func() { l.setSteps(slices.Delete(l.copyJob().Steps, index, index+1)) }
	text := value.SanitizeForTerminal(l.steps[index].FormatSummary())
	if n := len(l.steps[index].Dedupe.Decisions); n > 0 {
		text = "It holds " + fault.FormatCount(n, "decision") + " about duplicates, which would go with it."
	} else if !l.isNested() {
		l.session.ShowNotice("Deleted step " + strconv.Itoa(index+1) + ". Press z to undo that.")
		remove()
		return
	}
	l.session.Dialogs.Push(dialog.NewChoice("Delete step "+strconv.Itoa(index+1)+"?", []string{text},
		dialog.Option{Label: "Keep it"}, dialog.Option{Label: "Delete it", OnSelect: remove}))
}

func (l *stepList) listFileActions() []action.Action {
	t := l.previewer
	return []action.Action{
		action.New("c", "Count the hits over the whole file", t.PreviewAllRows).WithHint("count all").
			DisableIf(!t.IsCurrent() || !t.Preview.IsSampled || len(l.steps) == 0, "There is no more to count."),
		action.NewImmediate("D", "List every dropped row with its number and reason, to read or export", func() {
			l.screen.pushPage(newDroppedRowsPage(l.screen, l.stepScope))
		}).
			WithHint("dropped"),
		action.NewImmediate("r", "Read the files again", func() {
			l.session.InvalidateFile()
			t.Reset()
		}),
	}
}

func (l *stepList) promptStepKind() {
	choice := dialog.NewChoice("Add a step", nil)
	for _, kind := range job.ListStepKinds() {
		choice.Options = append(choice.Options, dialog.Option{Label: string(kind), Note: stepStyles[kind].description, Run: func() tea.Cmd {
			f := newForm(l, len(l.steps), newEmptyStep(kind))
			l.screen.pushPage(f)
			if kind == job.LookupStep {
				return f.promptLookupFile()
			}
			return nil
		}})
	}
	l.session.Dialogs.Push(choice)
}

func (l *stepList) findFailedStep() int {
	for index := range l.steps {
		if p := l.getPreview(index); p != nil && p.Err != nil {
			return index
		}
	}
	return -1
}

func (l *stepList) GetNextActionHint() string {
	switch index := l.findFailedStep(); {
	case l.previewer.Err != nil:
		return "The steps could not be evaluated. Press `r` to try again."
	case index >= 0:
		return "Step " + strconv.Itoa(index+1) + " cannot run. On it, `enter` edits it and `space` switches it off."
	case l.validateSteps() != nil:
		return "Press `enter` on that step to fix it, or `z` to undo the last edit."
	case l.isNested():
		return "These steps prepare the lookup's file. Press `esc` to go back to the lookup."
	case len(l.steps) == 0:
		return "Steps are optional. Press `a` to add one, or `n` to continue to the mapping."
	case l.previewer.Preview != nil && l.previewer.Preview.IsSampled:
		return "The counts are from the file's first rows. `c` counts them all; `n` continues."
	}
	return "Steps run from the top down, before the mapping. Press `n` to continue."
}

func (l *stepList) View(width, height int) []string {
	t := l.session.Theme
	var lines []string
	if l.isNested() {
		lines = []string{" " + t.Render(theme.Muted, "Steps on ") + t.Render(theme.Bold, draw.TruncateLeft(l.breadcrumb, width-11))}
	}
	if len(l.steps) == 0 {
		return append(lines, l.renderEmptyList(width, height-len(lines))...)
	}
	index, topHeight := l.grid.GetRowIndex(), min(len(l.steps)+2, height*2/5+1)
	if width < draw.WideLayoutWidth {
		lines = append(lines, draw.FitBlock(l.grid.View(width, topHeight), width, topHeight)...)
	} else {
		lines = append(lines, draw.RenderSplit(t, l.grid.View, draw.DetailPane{Title: t.Render(theme.Bold, "In the job file"), Width: width / 3,
			RenderBody: func(w, _ int) []string { return renderStepYAML(t, l.steps[index], w) },
		}, width, min(max(topHeight, strings.Count(l.steps[index].FormatYAML(), "\n")+4, 8), height/2))...)
	}
	return append(lines, l.renderStep(index, width, height-len(lines))...)
}

// renderStepYAML renders step as it appears in the job file, preserving the YAML indentation.
func renderStepYAML(t *theme.Theme, step job.Step, width int) []string {
	var lines []string
	for line := range strings.SplitSeq(step.FormatYAML(), "\n") {
		text := strings.TrimLeft(line, " ")
		lines = append(lines, draw.WrapIndented(draw.RepeatSpace(1+len(line)-len(text)), t.Render(theme.Muted, value.SanitizeForTerminal(text)), width-1)...)
	}
	return lines
}

func (l *stepList) renderStep(index, width, height int) []string {
	t, p := l.session.Theme, l.getPreview(index)
	rule := []string{draw.RenderRule(t, t.Render(theme.Bold, "Step "+strconv.Itoa(index+1)), "", width)}
	switch {
	case l.previewer.Err != nil:
		return append(rule, draw.RenderError(t, l.previewer.Err, width)...)
	case p == nil:
		return rule
	case p.Err != nil:
		return append(rule, renderStepError(t, p.Err, l.previewer.Job, width)...)
	case p.IsSkipped:
		return append(rule, draw.CenterText(width, height-1, t.Render(theme.Muted, "An earlier step cannot run, so no row gets here."))...)
	}
	warning := l.renderWarning(p, width)
	return append(draw.FitBlock(l.rowPane.renderRows(width, height-len(warning)), width, height-len(warning)), warning...)
}

// validateSteps returns the job's validation error if it concerns the steps.
func (l *stepList) validateSteps() error {
	if e, ok := errors.AsType[*fault.Error](l.session.Job.Validate()); ok && e.Setting == "steps" && !l.isNested() {
		return e
	}
	return nil
}

// renderWarning reports a failed full-file preview, decisions stored for a different key, or an Insert field that depends on load_date.
func (l *stepList) renderWarning(p *etl.StepPreview, width int) []string {
	t := l.session.Theme
	if err := cmp.Or(l.previewer.FullPreviewErr, l.validateSteps()); err != nil {
		return draw.RenderError(t, err, width)
	}
	for _, field := range l.previewer.Job.Fields {
		for _, set := range p.AssignedColumnIndexes {
			c := p.Columns[set]
			if index, _ := source.FindColumn([]string{c.Name}, field.ListSourceNames()...); index == 0 && c.UsesLoadDate && field.Action == job.Insert && !l.previewer.Job.IsFact() {
				return draw.WrapIndented(t.Render(theme.Changed, " ! "), value.SanitizeForTerminal(field.Name)+
					" depends on load_date and is mapped as Insert, so time alone will make new versions. Update would not.", width-1)
			}
		}
	}
	return nil
}

func (l *stepList) renderEmptyList(width, height int) []string {
	t := l.session.Theme
	if l.previewer.Err != nil {
		return draw.RenderError(t, l.previewer.Err, width)
	}
	text, maxWidth := []string{t.Render(theme.Bold, "No steps: the rows are taken as the file has them."), ""}, 0
	for _, kind := range job.ListStepKinds() {
		line := t.Render(theme.Accent, draw.AlignLeft(string(kind), 10)) + t.Render(theme.Muted, stepStyles[kind].description)
		text, maxWidth = append(text, line), max(maxWidth, draw.MeasureWidth(line))
	}
	lines := make([]string, max((height-len(text))*2/5, 0))
	for _, line := range text {
		lines = append(lines, draw.RepeatSpace(max((width-maxWidth)/2, 1))+line)
	}
	return lines
}
