package prepare

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/formula"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

type completionKind int

const (
	noCompletion completionKind = iota
	columnCompletion
	expressionCompletion
)

// completion is a column, function or operator that can be inserted into an expression.
type completion struct {
	name               string // matched against the typed prefix
	label, description string
	insertText         string
}

func buildColumnCompletions(columns []etl.StepColumn) []completion {
	var completions []completion
	for _, c := range columns {
		completions = append(completions, completion{c.Name, c.Name, string(c.Type) + ": " + formatSamples(c), c.Name})
	}
	return completions
}

// listVariableCompletions returns the quoted names of the input columns, and of the columns that earlier formulas set.
func (f *form) listVariableCompletions() []completion {
	completions := buildColumnCompletions(f.inputColumns)
	for _, earlier := range f.step.Formulas[:min(f.fieldIndex/2, len(f.step.Formulas))] {
		completions = append(completions, completion{earlier.Column, earlier.Column, "set above", earlier.Column})
	}
	for i := range completions {
		completions[i].insertText = formula.Quote(completions[i].name)
	}
	return completions
}

func listFunctionCompletions() []completion {
	var completions []completion
	for _, fn := range formula.ListFunctions() {
		candidate := completion{fn.Name(), fn.Usage, fn.Help, fn.Name() + "("}
		if strings.HasSuffix(fn.Usage, "()") {
			candidate.insertText = fn.Name()
		}
		completions = append(completions, candidate)
	}
	return completions
}

func listOperatorCompletions() []completion {
	return []completion{
		{label: "a == b", description: "Equal; also != < <= > >=", insertText: " == "},
		{label: "a and b", description: "Both are true; also or, not", insertText: " and "},
		{label: `a in ["x", "y"]`, description: "One of a list", insertText: " in ["},
		{label: "a + b", description: "Adds numbers or joins text; also - * / %", insertText: " + "},
		{label: "a ?? b", description: "a, or b where a is NULL", insertText: " ?? "},
		{label: "a is null", description: "The cell is empty; also is not null", insertText: " is null"},
	}
}

var (
	// quotedTextPattern matches quoted strings and names, including unclosed ones.
	quotedTextPattern = regexp.MustCompile(`"(\\.|[^"\\])*"?|'(\\.|[^'\\])*'?|` + "`[^`]*`?")
	lastWordPattern   = regexp.MustCompile(`[\pL_][\pL\pN_]*$`)
	// unclosedNamePattern matches a name without its closing backtick.
	unclosedNamePattern = regexp.MustCompile("^`[^`]*$")
	closedCallPattern   = regexp.MustCompile(`[\pL\pN_]*\([^()]*\)`)
	unclosedCallPattern = regexp.MustCompile(`(\pL*)\s*\([^(]*$`)
)

// getTrailingWord returns the identifier at the end of text, or "" inside a string literal.
func getTrailingWord(text string) string {
	spans := quotedTextPattern.FindAllStringIndex(text, -1)
	if len(spans) == 0 || spans[len(spans)-1][1] < len(text) {
		return lastWordPattern.FindString(text)
	}
	return unclosedNamePattern.FindString(text[spans[len(spans)-1][0]:])
}

// findEnclosingFunction returns the function whose argument list is unclosed at the end of text.
func findEnclosingFunction(text string) (formula.Function, bool) {
	text = quotedTextPattern.ReplaceAllString(text, " ")
	for closedCallPattern.MatchString(text) {
		text = closedCallPattern.ReplaceAllString(text, " ")
	}
	if call := unclosedCallPattern.FindStringSubmatch(text); call != nil {
		for _, fn := range formula.ListFunctions() {
			if strings.EqualFold(fn.Name(), call[1]) {
				return fn, true
			}
		}
	}
	return formula.Function{}, false
}

// findCompletions returns the word before the cursor and its completions. A complete word has none.
func (f *form) findCompletions(field formField) (word string, found []completion) {
	if field.completionKind == noCompletion || f.textField.IsCursorInWord() {
		return "", nil
	}
	word, completions := f.textField.GetTextBeforeCursor(), buildColumnCompletions(f.inputColumns)
	if field.completionKind == expressionCompletion {
		word, completions = getTrailingWord(word), append(f.listVariableCompletions(), listFunctionCompletions()...)
	}
	if word == "" || slices.Contains([]string{"and", "or", "not", "in", "is", "null", "true", "false"}, strings.ToLower(word)) {
		return word, nil
	}
	start := strings.ToLower(strings.TrimPrefix(word, "`"))
	for _, candidate := range completions {
		if strings.EqualFold(candidate.insertText, word) {
			return word, nil
		}
		if strings.HasPrefix(strings.ToLower(candidate.name), start) {
			found = append(found, candidate)
		}
	}
	return word, found
}

// listCompletionActions returns the actions that complete a word, search the reference, and add a formula.
func (f *form) listCompletionActions(field formField) []action.Action {
	write := func(prefix string, candidate completion) {
		f.textField.InsertText(utf8.RuneCountInString(prefix), candidate.insertText)
		*field.text = f.textField.Text()
	}
	var actions []action.Action
	if word, found := f.findCompletions(field); len(found) > 0 {
		actions = append(actions, action.NewImmediate("tab", "Complete the word", func() { write(word, found[0]) }).WithHint("complete"))
	}
	if field.completionKind == expressionCompletion {
		actions = append(actions, action.NewImmediate("ctrl+f", "Find a column, operator or function, and write it", func() {
			completions := slices.Concat(f.listVariableCompletions(), listOperatorCompletions(), listFunctionCompletions())
			options := make([]dialog.Option, len(completions))
			for i, candidate := range completions {
				options[i] = dialog.Option{Label: candidate.label, Note: candidate.description}
			}
			checklist := dialog.NewSingleSelect("Columns, operators and functions", options, -1, func(i int) tea.Cmd {
				write("", completions[i])
				return nil
			})
			checklist.ShowsFullNote = true
			f.session.Dialogs.Push(checklist)
		}).WithHint("columns and functions"))
	}
	if field.completionKind == expressionCompletion && f.step.Formulas != nil {
		actions = append(actions, action.NewImmediate("ctrl+n", "Set another column in this step", func() {
			f.step.Formulas = append(f.step.Formulas, newEmptyStep(f.step.Kind).Formulas...)
			f.moveCursor(2 * (len(f.step.Formulas) - 1))
		}))
	}
	return actions
}

func renderCompletionList(t *theme.Theme, completions []completion, first theme.Style, width, height int) []string {
	completions = completions[:max(min(len(completions), height), 0)]
	labelWidth := min(draw.MeasureMaxWidth(completions, func(c completion) string { return c.label }), width/2)
	var lines []string
	for _, candidate := range completions {
		label := t.Render(first, draw.AlignLeft(value.SanitizeForTerminal(candidate.label), labelWidth))
		lines = append(lines, " "+label+"  "+t.Render(theme.Muted, value.SanitizeForTerminal(candidate.description)))
		first = theme.Plain
	}
	return lines
}

func renderCompletions(t *theme.Theme, found []completion, width, height int) []string {
	lines, prefix := renderCompletionList(t, found, theme.Accent, width-5, height), " "+t.Render(theme.ShortcutKey, "tab")
	for i := range lines {
		lines[i], prefix = prefix+lines[i], "    "
	}
	return lines
}

// buildReferencePane returns the pane beside a wide form, which lists the columns available to the current field.
func (f *form) buildReferencePane(width int) draw.DetailPane {
	t, title, completions := f.session.Theme, "Columns here", buildColumnCompletions(f.inputColumns)
	if lookupColumns := f.getLookupColumns(); lookupColumns != nil {
		title, completions = "Columns of "+value.SanitizeForTerminal(f.getLookupFileName()), buildColumnCompletions(lookupColumns)
	}
	return draw.DetailPane{Title: t.Render(theme.Bold, title), Note: t.Render(theme.Muted, fault.FormatNumber(len(completions))), Width: width,
		RenderBody: func(w, h int) []string { return renderCompletionList(t, completions, theme.Plain, w, h) }}
}

func renderFunctionIndex(t *theme.Theme, width int) []string {
	var groups, lines []string
	members := map[string][]string{}
	for _, fn := range formula.ListFunctions() {
		if members[fn.Group] == nil {
			groups = append(groups, fn.Group)
		}
		members[fn.Group] = append(members[fn.Group], fn.Name())
	}
	for _, group := range groups {
		lines = append(lines, draw.WrapIndented(" "+draw.AlignLeft(group, 12), t.Render(theme.Muted, strings.Join(members[group], " ")), width-1)...)
	}
	return lines
}
