package mapping

import (
	"slices"
	"strings"

	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/setting"
)

// fieldFlag is a boolean setting of a field.
type fieldFlag struct {
	name                     string // as in the job file
	shortcut, helpText, hint string
	title, example           string
	falseNote, trueNote      string
	getFlag                  func(*job.Column) *bool
}

func listFieldFlags() []fieldFlag {
	return []fieldFlag{{
		name: "optional", shortcut: "m", helpText: "Choose whether a file may lack the column (optional)", hint: "optional",
		title:     "May a file lack the column ",
		example:   "Say the column was added in March, and you load February's file. Its rows say nothing about this field, and still update the others.",
		falseNote: "a file without it is refused", trueNote: "optional: the table keeps its values",
		getFlag: func(c *job.Column) *bool { return &c.IsOptional },
	}, {
		name: "ignore_null", shortcut: "e", helpText: "Choose whether an empty cell is ignored (ignore_null)", hint: "empty cells",
		title:     "Ignore empty cells in ",
		example:   "Say the table has 555-0101, and the next file, which fills in only what changed, leaves that cell empty.",
		falseNote: "an empty cell is a change: 555-0101 → ∅", trueNote: "ignore_null: 555-0101 stays",
		getFlag: func(c *job.Column) *bool { return &c.IgnoresNull },
	}}
}

func formatFlags(r mappingRow) string {
	var names []string
	for _, flag := range listFieldFlags() {
		if *flag.getFlag(&r.column) && r.role != ignoreRole {
			names = append(names, flag.name)
		}
	}
	return strings.Join(names, ", ")
}

// listOptionActions returns the actions for the settings that only a field with a source column has.
func (sc *screen) listOptionActions(r mappingRow) []action.Action {
	if sc.session.Job.IsFact() {
		return nil
	}
	actions := []action.Action{
		action.NewImmediate("v", "Add a field for the column's previous value", func() { sc.promptPreviousField(r) }).WithHint("previous").
			DisableIf(r.role == role(job.Fixed), "A Fixed field never changes, so it has no previous value.").
			DisableIf(sc.session.Job.FindPreviousIndex(r.column.Name) >= 0, "The column has a field for its previous value already."),
	}
	for _, flag := range listFieldFlags() {
		actions = append(actions, action.NewImmediate(flag.shortcut, flag.helpText, func() { sc.openFlagDialog(r, flag) }).WithHint(flag.hint))
	}
	for i := range actions {
		actions[i] = actions[i].DisableIf(r.role == ignoreRole, notMappedReason).DisableIf(r.role == keyRole, "This is a setting of fields, not of keys.").
			DisableIf(r.column.IsDerived(), derivedReason)
	}
	return actions
}

func (sc *screen) openFlagDialog(r mappingRow, flag fieldFlag) {
	buildOption := func(label, note string, isSet bool) dialog.Option {
		return dialog.Option{Label: label, Note: note, OnSelect: func() {
			sc.session.TryEditJob("The field was not changed", func(j *job.Job) {
				if c := r.findColumn(j); c != nil {
					*flag.getFlag(c) = isSet
				}
			})
		}}
	}
	choice := dialog.NewChoice(flag.title+r.profile.Name+"?", []string{flag.example},
		buildOption("No", flag.falseNote, false), buildOption("Yes", flag.trueNote, true))
	if *flag.getFlag(&r.column) {
		choice.CursorIndex = 1
	}
	sc.session.Dialogs.Push(choice)
}

func (sc *screen) promptPreviousField(r mappingRow) {
	values := listExampleValues(r)
	setting.Setting{
		Label: "Name of the field for the previous " + r.column.Name,
		HelpText: value.SanitizeForTerminal("It holds the value before the latest change (SCD type 3): when " + r.column.Name + " goes from " +
			values[0] + " to " + values[1] + ", it becomes " + values[0] + "."),
		GetValue: func(*job.Job) string { return "previous_" + r.column.Name },
		SetValue: func(j *job.Job, name string) error {
			field := job.Column{Name: name, Action: job.Previous, TrackedField: r.column.Name}
			j.Fields = slices.Insert(j.Fields, j.FindFieldIndex(r.column.Name)+1, field)
			return nil
		},
	}.OpenDialog(sc.session)
}
