package prepare

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/dedupe"
	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/setting"
)

func newToggleField(label, help string, isSelected *bool) formField {
	return formField{label: label, helpText: help, displayValue: setting.FormatYesNo(*isSelected), hint: "toggle", onActivate: action.WrapFunc(func() { *isSelected = !*isSelected })}
}

// newColumnDialogField returns a field that opens a dialog of columns. It shows a notice instead while columns is empty.
func (f *form) newColumnDialogField(field formField, columns []etl.StepColumn, newDialog func() dialog.Dialog) formField {
	field.hint, field.onActivate = "choose", action.WrapFunc(func() {
		if len(columns) == 0 {
			f.session.ShowNotice("The file's columns are not known yet.")
		} else {
			f.session.Dialogs.Push(newDialog())
		}
	})
	return field
}

func buildColumnOptions(columns []etl.StepColumn) []dialog.Option {
	options := make([]dialog.Option, len(columns))
	for i, c := range columns {
		options[i] = dialog.Option{Label: c.Name, Note: formatSamples(c)}
	}
	return options
}

// newColumnChecklist returns a multi-select dialog of columns. Names in selected that match no column are dropped.
func (f *form) newColumnChecklist(title string, columns []etl.StepColumn, selected []string, set func([]string)) dialog.Dialog {
	var checkedIndexes []int
	for _, name := range selected {
		if index, _ := source.FindColumn(listColumnNames(columns), name); index >= 0 && !slices.Contains(checkedIndexes, index) {
			checkedIndexes = append(checkedIndexes, index)
		}
	}
	return dialog.NewMultiSelect(title, buildColumnOptions(columns), checkedIndexes, func(checkedIndexes []int) tea.Cmd {
		set(selectByIndex(listColumnNames(columns), checkedIndexes))
		return nil
	})
}

func (f *form) newColumnsField(label, help string, selected *[]string) formField {
	return f.newColumnDialogField(formField{label: label, helpText: help, displayValue: strings.Join(*selected, ", "), placeholder: "choose…"}, f.inputColumns, func() dialog.Dialog {
		return f.newColumnChecklist(label, f.inputColumns, *selected, func(current []string) {
			*selected = current
			f.moveToNextField()
		})
	})
}

func (f *form) newChoiceField(label, help, current string, options []dialog.Option, set func(index int)) formField {
	return formField{label: label, helpText: help, displayValue: current, hint: "choose", onActivate: action.WrapFunc(func() {
		choice := dialog.NewChoice(label, nil)
		for i, o := range options {
			o.OnSelect = func() { set(i) }
			if o.Label == current {
				choice.CursorIndex = i
			}
			choice.Options = append(choice.Options, o)
		}
		f.session.Dialogs.Push(choice)
	})}
}

func (f *form) buildReplaceFields() []formField {
	r := &f.step.Replace
	find, with := "The text to find. Spaces count.", "The replacement, everywhere in the cell. Leave it empty to remove the text."
	if r.IsRegex {
		find, with = `A regular expression, as in \bSt\.?$ for St or St. at the end.`, "The replacement for each match. $1 is the pattern's first group."
	}
	return []formField{
		f.newColumnsField("Columns", "The columns whose text is changed.", &r.Columns),
		{label: "Find", helpText: find, text: &r.Pattern},
		{label: "Replace with", helpText: with, text: &r.Replacement, placeholder: "nothing"},
		newToggleField("Whole word", "With yes, St is found in Mill St, but not in Station.", &r.MatchesWholeWord),
		newToggleField("Ignore case", "With yes, st also finds St and ST.", &r.IgnoresCase),
		newToggleField("Regex", "With yes, the text to find is a regular expression.", &r.IsRegex),
	}
}

func (f *form) buildFormulaFields() []formField {
	var fields []formField
	for i := range f.step.Formulas {
		formula := &f.step.Formulas[i]
		var remove func()
		if len(f.step.Formulas) > 1 {
			remove = func() { f.step.Formulas = slices.Delete(f.step.Formulas, i, i+1) }
		}
		fields = append(fields, formField{
			label: "Column", text: &formula.Column, completionKind: columnCompletion, placeholder: "its name", onRemove: remove,
			helpText: "A new name adds a column, which Mapping then offers. An existing name overwrites that column.",
		}, formField{
			label: "  is", text: &formula.Expression, completionKind: expressionCompletion, placeholder: "an expression", onRemove: remove,
			helpText: `As in year(load_date) - opened, or upper(city) + ", " + state. load_date is the load's date. NULL in gives NULL out.`,
		})
	}
	return fields
}

func (f *form) buildDedupeFields() []formField {
	d := &f.step.Dedupe
	fields := []formField{
		f.newColumnsField("Group by", "Rows that agree in these columns form a group. Rows in which they are all empty are never grouped.", &d.MatchColumns),
		f.newMatchModeField(),
	}
	if d.MatchMode == dedupe.MatchSimilar {
		fields = append(fields, f.newThresholdField())
	} else if !f.list.isNested() {
		fields = append(fields, newToggleField("Ask first", "With yes, a group keeps all its rows until you decide about it under Duplicates.", &d.RequiresReview))
	}
	fields = append(fields, formField{
		label: "Protect", text: &d.ProtectCondition, completionKind: expressionCompletion, placeholder: "no row",
		helpText: "An optional condition, as in orders > 0. Rows that meet it are always kept, and the rest of their group is dropped.",
	}, f.newKeepRuleField())
	if len(d.Decisions) > 0 {
		fields = append(fields, f.newDecisionsField())
	}
	return fields
}

func (f *form) newMatchModeField() formField {
	d := &f.step.Dedupe
	options := []dialog.Option{
		{Label: string(dedupe.MatchExact), Note: "the same values"},
		{Label: string(dedupe.MatchNormalized), Note: "whatever the case, accents, punctuation and word order"},
	}
	if !f.list.isNested() { // a lookup file has no natural key to store a decision under
		options = append(options, dialog.Option{Label: string(dedupe.MatchSimilar), Note: "typing mistakes too; only suggests, until you decide"})
	}
	return f.newChoiceField("Match", "How closely the rows of a group must agree.", string(cmp.Or(d.MatchMode, dedupe.MatchExact)), options, func(i int) {
		d.MatchMode = dedupe.MatchMode(options[i].Label)
		if d.MatchMode != dedupe.MatchSimilar {
			d.Threshold = 0
		}
		if d.MatchMode == dedupe.MatchExact {
			d.MatchMode = ""
		}
	})
}

func (f *form) newThresholdField() formField {
	d, thresholds := &f.step.Dedupe, []float64{0.95, 0.9, dedupe.DefaultThreshold, 0.8, 0.75, 0.7, 0.6, 0.5}
	var options []dialog.Option
	for _, threshold := range thresholds {
		options = append(options, dialog.Option{Label: fmt.Sprint(threshold), Note: fmt.Sprintf("a mistake in every %.0f characters", 1/(1-threshold)+0.49)})
	}
	return f.newChoiceField("Threshold", "The share of characters that must agree. A lower threshold finds more matches, including false ones.",
		fmt.Sprint(cmp.Or(d.Threshold, dedupe.DefaultThreshold)), options, func(i int) { d.Threshold = thresholds[i] })
}

func formatKeepRule(rule job.KeepRule) string {
	return strings.TrimSpace(string(rule.Kind) + " " + rule.Column)
}

func (f *form) newKeepRuleField() formField {
	d := &f.step.Dedupe
	var displayed []string
	for _, rule := range d.KeepRules {
		displayed = append(displayed, formatKeepRule(rule))
	}
	field := formField{label: "Keep", displayValue: strings.Join(displayed, ", then "), placeholder: "first",
		helpText: "The rules that choose the survivor when no row is protected. Each one breaks the ties of the one before."}
	return f.newColumnDialogField(field, f.inputColumns, func() dialog.Dialog {
		rules := []job.KeepRule{{Kind: job.KeepFirst}, {Kind: job.KeepLast}, {Kind: job.KeepMostComplete}}
		for _, c := range f.inputColumns {
			rules = append(rules, job.KeepRule{Kind: job.KeepMax, Column: c.Name}, job.KeepRule{Kind: job.KeepMin, Column: c.Name})
		}
		notes := map[job.KeepKind]string{
			job.KeepFirst: "the first in the file", job.KeepLast: "the last in the file", job.KeepMostComplete: "the most cells filled",
			job.KeepMax: "the highest or latest", job.KeepMin: "the lowest or earliest",
		}
		var checkedIndexes []int
		for _, rule := range d.KeepRules {
			if index, _ := source.FindColumn(listColumnNames(f.inputColumns), rule.Column); index >= 0 && rule.Column != "" {
				rule.Column = f.inputColumns[index].Name
			}
			if index := slices.Index(rules, rule); index >= 0 {
				checkedIndexes = append(checkedIndexes, index)
			}
		}
		options := make([]dialog.Option, len(rules))
		for i, rule := range rules {
			options[i] = dialog.Option{Label: formatKeepRule(rule), Note: notes[rule.Kind]}
		}
		checklist := dialog.NewMultiSelect("Keep rules, in order", options, checkedIndexes, func(checkedIndexes []int) tea.Cmd {
			d.KeepRules = selectByIndex(rules, checkedIndexes)
			f.moveToNextField()
			return nil
		})
		checklist.IsOrdered = true
		return checklist
	})
}

func (f *form) newDecisionsField() formField {
	d := &f.step.Dedupe
	return formField{
		label: "Decisions", displayValue: fault.FormatCount(len(d.Decisions), "decision"), hint: "review", onRemove: func() { d.Decisions = nil },
		helpText: "What was decided under Duplicates, by natural key. Every load repeats it. Open the list to delete some, or remove them all.",
		onActivate: func() tea.Cmd {
			var options []dialog.Option
			var allIndexes []int
			for i, decision := range d.Decisions {
				options, allIndexes = append(options, dialog.Option{Label: strings.Trim(decision.FormatYAML(), "{}"), Note: strconv.Itoa(i + 1)}), append(allIndexes, i)
			}
			f.session.Dialogs.Push(dialog.NewMultiSelect("Decisions: those not selected are deleted", options, allIndexes, func(checkedIndexes []int) tea.Cmd {
				d.Decisions = selectByIndex(d.Decisions, slices.Sorted(slices.Values(checkedIndexes)))
				f.moveCursor(f.fieldIndex)
				return nil
			}))
			return nil
		},
	}
}

func selectByIndex[T any](items []T, indexes []int) []T {
	var selected []T
	for _, i := range indexes {
		selected = append(selected, items[i])
	}
	return selected
}
