// Package setting declares each job setting once, with the dialog that edits it. An edit is previewed live on the screen
// behind the dialog, and esc reverts it.
package setting

import (
	"cmp"
	"errors"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/session"
	"dimly/tui/state"
)

// Setting is one setting of the job.
type Setting struct {
	Name              string // as in the job file, and in fault.Error.Setting
	Label             string
	HelpText          string
	Placeholder       string // the meaning of an empty value
	Choices           []Choice
	AllowsCustomValue bool // in addition to Choices
	IsAppliedOnEnter  bool // no live preview, because a prefix of the value would name a different resource
	GetValue          func(*job.Job) string
	SetValue          func(*job.Job, string) error
	OnCommit          func()                 // if set, is called after a choice has been applied
	openCustomDialog  func(*session.Session) // replaces SetValue for a list
}

// Choice is a predefined value of a setting.
type Choice struct{ Value, Note string }

// FormatValue formats v for display.
func (st Setting) FormatValue(v string) string {
	if v == "\t" {
		return "tab"
	}
	return value.SanitizeForTerminal(cmp.Or(v, st.Placeholder))
}

// OpenDialog opens the setting's dialog.
func (st Setting) OpenDialog(s *session.Session) {
	if st.openCustomDialog != nil {
		st.openCustomDialog(s)
		return
	}
	if len(st.Choices) == 0 {
		st.promptText(s)
		return
	}
	draft, current := s.BeginDraft(), st.GetValue(s.Job)
	choices := st.Choices
	if st.findChoiceIndex(current) < 0 {
		choices = append(slices.Clip(choices), Choice{Value: current})
	}
	choice := dialog.NewChoice(st.Label, nil)
	choice.IsDocked, choice.OnCancel = true, draft.Rollback
	for i, c := range choices {
		if c.Value == current {
			choice.CursorIndex = i
		}
		choice.Options = append(choice.Options, dialog.Option{Label: st.FormatValue(c.Value), Note: c.Note, OnSelect: func() { st.commitValue(s, draft, c.Value) }})
	}
	if st.AllowsCustomValue {
		choice.Options = append(choice.Options, dialog.Option{Label: "another…", OnSelect: func() {
			draft.Rollback()
			st.promptText(s)
		}})
	}
	choice.OnMove = func(i int) {
		if i >= len(choices) || st.tryValue(draft, choices[i].Value) != nil {
			draft.Rollback()
		}
	}
	s.Dialogs.Push(choice)
}

// CycleChoice sets the next choice, or opens the dialog if there are no choices.
func (st Setting) CycleChoice(s *session.Session) {
	if len(st.Choices) == 0 {
		st.OpenDialog(s)
		return
	}
	st.commitValue(s, s.BeginDraft(), st.Choices[(st.findChoiceIndex(st.GetValue(s.Job))+1)%len(st.Choices)].Value)
}

func (st Setting) findChoiceIndex(v string) int {
	return slices.IndexFunc(st.Choices, func(c Choice) bool { return c.Value == v })
}

func (st Setting) tryValue(draft *state.Draft, v string) error {
	return draft.TryChange(func(j *job.Job) error { return st.SetValue(j, v) })
}

func (st Setting) commitValue(s *session.Session, draft *state.Draft, v string) {
	if err := st.tryValue(draft, v); err != nil {
		draft.Rollback()
		s.ShowError(st.Label, err)
		return
	}
	draft.Commit()
	if st.OnCommit != nil {
		st.OnCommit()
	}
}

func (st Setting) promptText(s *session.Session) {
	draft := s.BeginDraft()
	prompt := dialog.NewInput(st.Label, st.GetValue(s.Job), func(string) tea.Cmd {
		draft.Commit()
		return nil
	})
	prompt.Placeholder, prompt.OnCancel = st.Placeholder, draft.Rollback
	prompt.OnChange = func(text string) error { return st.tryValue(draft, text) }
	if st.IsAppliedOnEnter {
		prompt.OnChange, prompt.Validate = nil, prompt.OnChange
	}
	if st.HelpText != "" {
		prompt.Paragraphs = []string{st.HelpText}
	}
	s.Dialogs.Push(prompt)
}

// NewFixAction returns the action that edits the setting named by err. It is disabled if err names none.
func NewFixAction(s *session.Session, err error) action.Action {
	name := ""
	if e, ok := errors.AsType[*fault.Error](err); ok && e != nil {
		name = e.Setting
	}
	const help = "Change the setting that fixes the error"
	buildAction := func(hint string, run func()) action.Action { return action.NewImmediate("e", help, run).WithHint(hint) }
	if s.IsFactJob() && errors.Is(err, etl.ErrRepeatedKey) {
		return buildAction("change the keys", s.NewStepSetter(state.MappingStep))
	}
	if name == "dimensions" && s.Step != state.LinksStep {
		return buildAction("change the links", s.NewStepSetter(state.LinksStep))
	}
	if errors.Is(err, etl.ErrRepeatedKey) {
		return buildAction("resolve the keys", func() { s.Step, s.ShouldOfferKeyFixes = state.DuplicatesStep, true })
	}
	if errors.Is(err, etl.ErrNeedsRebuild) {
		return buildAction("preview the rebuild", s.OpenRebuild)
	}
	if step, ok := buildUnitStep(err); ok {
		return buildAction("remove the sign", func() { s.EditJob(func(j *job.Job) { j.Steps = append(j.Steps, step) }) })
	}
	if name == "steps" {
		return buildAction("change the steps", s.NewStepSetter(state.PrepareStep))
	}
	if name == "header_row" && s.IsProposing && s.Profile != nil && s.Profile.IsHeaderUncertain {
		return buildAction("answer", s.PromptHeader)
	}
	// The dimension's table is another setting of that name.
	profileErr, _ := errors.AsType[*fault.Error](s.ProfileErr)
	isSourceTable := name == "table" && profileErr != nil && profileErr.Setting == name
	if name == "sheet" || name == "query" || isSourceTable && s.SourceKind == state.QuerySource {
		return action.New("e", help, s.PromptCurrentSelector).WithHint("choose the " + name)
	}
	for _, st := range ListReadSettings(s.SourceKind, isSourceTable) {
		if st.Name == name {
			return buildAction("set "+name, func() {
				s.Step = state.SourceStep
				st.OpenDialog(s)
			})
		}
	}
	for _, st := range ListControlSettings(s.Job, s.GetPreparedHeader()) {
		if st.Name == name {
			return buildAction("set "+name, func() { st.OpenDialog(s) })
		}
	}
	if name == "unresolved" {
		return buildAction("go through the list", func() { s.ReviewUnresolvedItems(0) })
	}
	if name == "keys" || name == "fields" || name == "type" {
		return buildAction("change the "+name, s.NewStepSetter(state.MappingStep))
	}
	return buildAction("", nil).DisableIf(true, "No error names a setting.")
}
