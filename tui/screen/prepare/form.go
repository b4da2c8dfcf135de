package prepare

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/session"
)

// form is the page that edits a copy of one step, above a live preview of its rows.
type form struct {
	list                     *stepList
	session                  *session.Session
	stepIndex                int // the length of the list for a new step
	step, initialStep        job.Step
	fieldIndex, scrollOffset int
	textField                dialog.TextField        // edits the current field, if it is a text field
	previewer                *session.StepsPreviewer // previews the scope's steps, including the edited one
	inputPreviewer           *session.StepsPreviewer // the same with the edited step disabled; displayed until that step is valid
	lookupPreviewer          *session.StepsPreviewer // previews the lookup file
	needsJoinProposal        bool                    // a lookup file was just selected
	inputColumns             []etl.StepColumn
	rowPane                  *rowPane
}

// formField is one line of a form: a text field if text is set, and otherwise a field that is activated.
type formField struct {
	label, helpText string
	placeholder     string // the meaning of an empty value, or an example
	text            *string
	completionKind  completionKind
	displayValue    string
	onActivate      func() tea.Cmd
	hint            string // describes onActivate in the footer
	onRemove        func()
	isButton        bool
}

func newForm(l *stepList, index int, step job.Step) *form {
	s := l.session
	f := &form{
		list: l, session: s, stepIndex: index, step: step, rowPane: newRowPane(s),
		previewer: s.NewStepsPreviewer(), inputPreviewer: s.NewStepsPreviewer(), lookupPreviewer: s.NewStepsPreviewer(),
	}
	f.initialStep, f.rowPane.grid.IsUnfocused, f.rowPane.hidesReason = f.buildStep(), true, true
	f.previewer.IsDebounced = true
	f.moveCursor(0)
	return f
}

func newEmptyStep(kind job.StepKind) job.Step {
	step := job.Step{Kind: kind}
	if kind == job.FormulaStep {
		step.Formulas = make([]job.Formula, 1)
	}
	return step
}

// buildStep returns the step as it would be saved.
func (f *form) buildStep() job.Step {
	step := (&job.Job{Steps: []job.Step{f.step}}).Clone().Steps[0]
	texts := []*string{&step.FilterCondition, &step.Dedupe.ProtectCondition, &step.Lookup.CountColumn}
	for i := range step.Formulas {
		texts = append(texts, &step.Formulas[i].Column, &step.Formulas[i].Expression)
	}
	for _, text := range texts {
		*text = strings.TrimSpace(*text)
	}
	step.Formulas = slices.DeleteFunc(step.Formulas, func(formula job.Formula) bool { return formula == job.Formula{} })
	return step
}

// buildJobWithStep returns a copy of the scope's job with step at stepIndex.
func (f *form) buildJobWithStep(step job.Step) *job.Job {
	j := f.list.copyJob()
	j.Steps = slices.Replace(j.Steps, f.stepIndex, min(f.stepIndex+1, len(j.Steps)), step)
	return j
}

func (f *form) SyncState() tea.Cmd {
	var lookupCmd tea.Cmd
	if f.step.Lookup.File.Path != "" {
		lookupCmd = f.lookupPreviewer.SyncPreview(f.buildLookupSource())
	}
	_, file := f.list.getSource()
	inputCmd := f.inputPreviewer.SyncPreview(f.buildJobWithStep(job.Step{Kind: f.step.Kind, IsDisabled: true}), file)
	var previewCmd tea.Cmd
	if step := f.buildStep(); step.Validate() == nil {
		step.IsDisabled = false
		previewCmd = f.previewer.SyncPreview(f.buildJobWithStep(step), file)
	} else {
		f.previewer.Reset()
	}
	if p := f.inputPreviewer.Preview; p != nil {
		f.inputColumns = p.GetInputColumns(f.stepIndex)
	}
	for _, t := range []*session.StepsPreviewer{f.previewer, f.inputPreviewer} {
		if t.Preview != nil && !t.Preview.Steps[f.stepIndex].IsSkipped {
			f.rowPane.showStep(t, f.stepIndex)
			break
		}
	}
	f.proposeJoinColumns()
	return tea.Batch(lookupCmd, inputCmd, previewCmd)
}

// getError returns the error from the last preview of the step.
func (f *form) getError() error {
	if err := cmp.Or(f.lookupPreviewer.Err, f.inputPreviewer.Err, f.previewer.Err); err != nil || f.previewer.Preview == nil {
		return err
	}
	return f.previewer.Preview.Steps[f.stepIndex].Err
}

// getValidationMessage returns the reason that the step is incomplete, or "".
func (f *form) getValidationMessage() string {
	if e, ok := errors.AsType[*fault.Error](f.buildStep().Validate()); ok {
		return e.Message // e.Hint refers to the job file, so it is omitted
	}
	return ""
}

func (f *form) buildFields() []formField {
	var fields []formField
	switch f.step.Kind {
	case job.ReplaceStep:
		fields = f.buildReplaceFields()
	case job.FormulaStep:
		fields = f.buildFormulaFields()
	case job.FilterStep:
		fields = []formField{{
			label: "Keep rows where", text: &f.step.FilterCondition, completionKind: expressionCompletion, placeholder: "a condition",
			helpText: `As in kind != "Warehouse" and orders > 0. A row for which it is false or NULL is dropped.`,
		}}
	case job.LookupStep:
		fields = f.buildLookupFields()
	default:
		fields = f.buildDedupeFields()
	}
	done := formField{displayValue: "Keep the changes", isButton: true, hint: "done", onActivate: action.WrapFunc(f.acceptChanges)}
	if f.stepIndex == len(f.list.steps) {
		done.displayValue = "Add the step"
	}
	return append(fields, done)
}

func (f *form) getCurrentField() formField {
	fields := f.buildFields()
	return fields[min(f.fieldIndex, len(fields)-1)]
}

func (f *form) moveCursor(cursor int) {
	f.fieldIndex, f.textField = max(min(cursor, len(f.buildFields())-1), 0), dialog.NewTextField("")
	if text := f.getCurrentField().text; text != nil {
		f.textField.SetText(*text)
	}
}

func (f *form) moveToField(label string) {
	f.moveCursor(slices.IndexFunc(f.buildFields(), func(field formField) bool { return field.label == label }))
}

func (f *form) moveToNextField() { f.moveCursor(f.fieldIndex + 1) }

// handleInput passes msg to the current text field, unless it is a key that the form binds.
func (f *form) handleInput(msg tea.Msg) bool {
	text := f.getCurrentField().text
	if text == nil {
		return false
	}
	if press, isKey := msg.(tea.KeyPressMsg); isKey {
		if _, isBound := action.FindByKey(f.ListActions(), press.String()); isBound || press.String() == session.HelpKey {
			return false
		}
	}
	if f.textField.Update(msg) {
		*text = f.textField.Text()
	}
	return true
}

func (f *form) ListActions() []action.Action {
	field := f.getCurrentField()
	var actions []action.Action
	up, down := "up shift+tab", "down tab"
	if field.text == nil {
		up, down = up+" k", down+" j"
		actions = append(actions, action.New("enter space", "Change the setting, or press the button", field.onActivate).WithHint(field.hint))
	} else {
		actions = append(f.listCompletionActions(field), action.NewImmediate("enter", "Continue to the next setting", f.moveToNextField).WithHint("next"))
	}
	if field.onRemove != nil {
		actions = append(actions, action.NewImmediate("ctrl+x", "Remove this line of the step", func() {
			field.onRemove()
			f.moveCursor(f.fieldIndex)
		}).WithHint("remove"))
	}
	done := action.NewImmediate("ctrl+s", "Keep the step as it is now", f.acceptChanges)
	if !field.isButton {
		done.Hint = "done"
	}
	return append(actions, done,
		action.NewImmediate("esc", "Leave the step as it was", f.confirmCancel).WithHint("cancel"),
		f.rowPane.newNextFilterAction("ctrl+r"),
		action.NewNavigation(up, "Up a setting", func() { f.moveCursor(f.fieldIndex - 1) }),
		action.NewNavigation(down, "Down a setting", f.moveToNextField),
		action.NewNavigation("pgup", "Scroll the rows up", func() { f.rowPane.grid.MoveToRow(f.rowPane.grid.GetRowIndex() - scrollRowCount) }),
		action.NewNavigation("pgdown", "Scroll the rows down", func() { f.rowPane.grid.MoveToRow(f.rowPane.grid.GetRowIndex() + scrollRowCount) }),
	)
}

const scrollRowCount = 5

func (f *form) acceptChanges() {
	if message := f.getValidationMessage(); message != "" {
		f.session.ShowNotice("Not yet: " + message + ".")
		return
	}
	if f.getError() != nil && !f.previewer.IsBusy() && !f.step.IsDisabled {
		f.session.ShowNotice("The step cannot run as it is. Fix it, or press esc to leave it.")
		return
	}
	f.closeForm()
	f.list.setSteps(f.buildJobWithStep(f.buildStep()).Steps)
	f.list.targetStepNumber = f.stepIndex + 1
}

func (f *form) hasChanges() bool { return !reflect.DeepEqual(f.buildStep(), f.initialStep) }

func (f *form) confirmCancel() {
	if !f.hasChanges() {
		f.closeForm()
		return
	}
	f.session.Dialogs.Push(dialog.NewChoice("Leave the step?", []string{"What you have changed in it would be lost."},
		dialog.Option{Label: "Keep editing"}, dialog.Option{Label: "Discard the changes", OnSelect: f.closeForm}))
}

func (f *form) closeForm() {
	f.previewer.Reset()
	f.inputPreviewer.Reset()
	f.lookupPreviewer.Reset()
	f.list.screen.popPage()
}

func (f *form) GetNextActionHint() string {
	switch message := f.getValidationMessage(); {
	case message != "":
		return "The " + message + ". `↑` `↓` move between its settings."
	case f.getError() != nil:
		return "The step cannot run yet."
	case f.rowPane.getFirstFailedRow() != nil && f.step.Kind == job.LookupStep:
		return "Rows that fail refuse the load. Add a pair, or a filter in “its steps”."
	case f.rowPane.getFirstFailedRow() != nil:
		return "Rows that fail refuse the load, unless bad rows are skipped under Control."
	case f.previewer.Preview != nil && f.previewer.Preview.Steps[f.stepIndex].IsSkipped:
		return "An earlier step cannot run, so this one is not evaluated. `ctrl+s` keeps it."
	}
	return "If the rows look right, press `ctrl+s` to keep the step."
}
