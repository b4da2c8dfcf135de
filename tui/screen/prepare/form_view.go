package prepare

import (
	"cmp"
	"path/filepath"
	"strconv"

	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/component/zone"
)

// messageLineCount fits a function signature and an expression error: message, expression, caret and hint.
const messageLineCount = 5

func (f *form) View(width, height int) []string {
	t := f.session.Theme
	const minRowCount = 4
	visibleCount := max(min(len(f.buildFields()), height-1-messageLineCount-minRowCount), min(3, height-2))
	pane := func(w, _ int) []string {
		lines := append([]string{f.renderTitle(w)}, f.renderFields(w, visibleCount)...)
		return append(lines, f.renderMessage(w)...)
	}
	topHeight := min(1+visibleCount+messageLineCount, height)
	var lines []string
	if width < draw.WideLayoutWidth {
		lines = pane(width, topHeight)
		topHeight = min(max(topHeight, len(lines)), height)
		lines = draw.FitBlock(lines, width, topHeight)
	} else {
		topHeight = max(topHeight, min(height/2, 18))
		lines = draw.RenderSplit(t, func(w, h int) []string {
			var index []string
			if f.getCurrentField().completionKind == expressionCompletion {
				index = renderFunctionIndex(t, w)
			}
			if formLines := pane(w, h); len(formLines)+len(index) >= h {
				return formLines
			}
			return append(draw.FitBlock(pane(w, h), w, h-len(index)), index...)
		}, f.buildReferencePane(width*2/5), width, topHeight)
	}
	if topHeight >= height-1 {
		return lines
	}
	return append(lines, f.rowPane.renderRows(width, height-topHeight)...)
}

func (f *form) renderTitle(width int) string {
	t := f.session.Theme
	name, location := "Step "+strconv.Itoa(f.stepIndex+1)+": "+string(f.step.Kind), stepStyles[f.step.Kind].description
	if f.list.isNested() {
		location = "on " + draw.TruncateLeft(f.list.breadcrumb, width-draw.MeasureWidth(name)-8)
	}
	return " " + t.Render(theme.Bold, name) + "  " + t.Render(theme.Muted, location)
}

func (f *form) renderFields(width, height int) []string {
	t, fields := f.session.Theme, f.buildFields()
	labelWidth := min(draw.MeasureMaxWidth(fields, func(field formField) string { return field.label }), width/3)
	f.scrollOffset = draw.ClampScrollOffset(f.scrollOffset, f.fieldIndex, len(fields), height)
	var lines []string
	for i := f.scrollOffset; i < min(f.scrollOffset+height, len(fields)); i++ {
		isSelected, style, scrollIndicator := i == f.fieldIndex, theme.Muted, ""
		if isSelected {
			style = theme.Bold
		}
		if i == f.scrollOffset && i > 0 {
			scrollIndicator = "↑"
		} else if i == f.scrollOffset+height-1 && i < len(fields)-1 {
			scrollIndicator = "↓"
		}
		availableWidth := width - labelWidth - 4
		line := t.RenderGutter(isSelected) + " " + t.Render(style, draw.AlignLeft(value.SanitizeForTerminal(fields[i].label), labelWidth)) +
			draw.AlignLeft(f.renderValue(fields[i], isSelected, availableWidth), availableWidth) + " " + t.Render(theme.Muted, scrollIndicator)
		lines = append(lines, t.Zones.AddTarget(line, zone.Target{OnClick: func(int) string {
			f.moveCursor(i)
			if fields[i].text == nil && (isSelected || fields[i].isButton) {
				return "enter"
			}
			return ""
		}}))
	}
	return lines
}

func (f *form) renderValue(field formField, isSelected bool, width int) string {
	t := f.session.Theme
	text, style := field.displayValue, theme.Accent
	switch {
	case field.isButton && isSelected:
		return "   " + t.RenderBadge("[ "+text+" ]")
	case field.isButton:
		return "   " + t.Render(theme.ShortcutKey, "[ "+text+" ]")
	case field.text != nil && isSelected:
		return f.textField.View(t, field.placeholder, width)
	case field.text != nil:
		text, style = *field.text, theme.Plain
	}
	if text == "" {
		style = theme.Muted
	}
	return "  " + t.RenderRow(isSelected, style, " "+draw.TruncateRight(value.SanitizeForTerminal(cmp.Or(text, field.placeholder)), width-4)+" ")
}

// renderMessage renders, in order of precedence, completions, the step's error, or the field's help. Its first line is the
// signature of the function at the cursor.
func (f *form) renderMessage(width int) []string {
	t, field, usage := f.session.Theme, f.getCurrentField(), ""
	if fn, ok := findEnclosingFunction(f.textField.GetTextBeforeCursor()); ok && field.completionKind == expressionCompletion {
		usage = " " + t.Render(theme.Accent, fn.Usage) + "  " + t.Render(theme.Muted, fn.Help)
	}
	lines := draw.WrapParagraph(t.Render(theme.Muted, field.helpText), width)
	if _, found := f.findCompletions(field); len(found) > 0 {
		lines = renderCompletions(t, found, width, messageLineCount-1)
	} else if err := f.getError(); err != nil {
		lines = renderStepError(t, err, f.list.copyJob(), width)
	} else if row := f.rowPane.getFirstFailedRow(); row != nil {
		sourceName := filepath.Base(f.rowPane.sourceName)
		if fault.GetLineUnit(sourceName) == "line" { // the name is only needed to select another unit
			sourceName = ""
		}
		err := fault.New(fault.Refused, "%s", trimStepPrefix(row.Reason)).WithLocation(sourceName, row.LineNumber).WithColumn(row.ErrorColumnName)
		lines = draw.RenderError(t, err, width)
	}
	return append([]string{usage}, lines...)
}
