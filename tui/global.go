package tui

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/session"
	"dimly/tui/state"
)

// listGlobalActions returns the actions common to all screens. A screen's own action on the same key takes precedence.
func (m *Model) listGlobalActions(digits ...action.Action) []action.Action {
	commonActions := []action.Action{
		action.NewImmediate("? "+session.HelpKey, "Show every key", m.showHelp),
		action.NewImmediate(":", "Find an action by name", m.showPalette),
		action.New("q", "Quit", m.confirmQuit),
		action.New("ctrl+c", "Cancel running work, or else quit", m.handleInterrupt),
	}
	if m.getActiveEditor() != nil {
		return slices.DeleteFunc(commonActions, func(a action.Action) bool { return a.FormatFirstKey() == "q" })
	}
	if _, isFullFrame := m.getCurrentScreen().(session.FullFrameScreen); isFullFrame {
		return commonActions
	}
	if m.session.Job == nil {
		return append(m.listAuxiliaryActions(), commonActions...)
	}
	return slices.Concat(m.listAuxiliaryActions(), m.listJobActions(), m.listStepActions(), digits, commonActions)
}

func (m *Model) listJobActions() []action.Action {
	s := m.session
	nextFile := func() tea.Cmd {
		if s.Inbox.Pattern != "" && !s.IsLookupOnly {
			s.OpenInbox()
			return nil
		}
		if slices.Contains([]state.Step{state.SourceStep, state.PrepareStep, state.MappingStep, state.ControlStep, state.DuplicatesStep}, s.Step) {
			return s.PromptFile("The file to load", s.Step)
		}
		return s.PromptFile("The next file", state.PreviewStep)
	}
	nextFileHint := "next file"
	if s.Inbox.Pattern != "" && !s.IsLookupOnly {
		nextFileHint = "inbox"
	} else if s.Job.Source.IsQuery() || s.NeedsSource() {
		nextFileHint = "source"
	}
	if s.Step == state.InboxStep { // the inbox has its own action on this key
		nextFileHint = ""
	}
	starHint := ""
	if s.IsInStar || s.Job.IsFact() {
		starHint = "star"
	}
	save := s.DisableWhileWriting(action.New("s ctrl+s", "Save the job", func() tea.Cmd { return s.SaveJob(nil) }))
	if s.HasUnsavedEdits() || s.Job.Path == "" && s.LastLoad != nil {
		save.Hint = "save"
	}
	return []action.Action{
		save,
		s.DisableWhileWriting(action.New("o", "Pick the next file for this job, or open its inbox", nextFile).WithHint(nextFileHint)),
		s.DisableWhileWriting(action.New("*", "Show the star: every table of this job's directory or database", s.ShowStar)).WithHint(starHint),
		action.NewImmediate("z ctrl+z", "Undo the last edit of the job", s.UndoEdit).DisableIf(!s.CanUndoEdit(), "There is no edit to undo."),
		s.DisableWhileWriting(action.NewImmediate("", "Save the job under another name", func() { s.PromptSaveAs(nil) })),
		action.NewImmediate("Q", "Query the database with read-only SQL", func() { s.OpenAuxiliaryScreen(state.SQLStep) }).WithHint("query").
			DisableIf(s.Step == state.SQLStep, "This is the SQL pane.").
			DisableIf(!etl.GetCapabilities(s.Job).CanQuery, "This database does not support the SQL pane. Use its own SQL client."),
		s.DisableUnlessRewritable(action.NewImmediate("H", "Rebuild the whole history under the job as it is now", s.OpenRebuild)),
		s.DisableWhileWriting(action.New("O", "Open another source, job, database or pipeline", func() tea.Cmd {
			return s.ConfirmDiscard("open another", s.PromptOpenPath)
		})),
		s.DisableWhileWriting(action.New("R", "Open a recent job", func() tea.Cmd { return s.ConfirmDiscard("open another", s.PromptRecentPath) })),
		action.NewImmediate("", "Show what the import did not carry over", s.ShowImportSummary).DisableIf(s.ImportResult == nil, "This job was not just imported."),
	}
}

func (m *Model) listStepActions() []action.Action {
	bar := listSteps(m.session)
	index := findStepIndex(bar, m.session.Step)
	next := action.NewImmediate("n", "Continue to the next step", func() { m.session.Step = bar[index+1].step }).DisableIf(index == len(bar)-1, "This is the last step.")
	back := action.NewImmediate("esc b", "Go back a step", func() { m.session.Step = bar[index-1].step }).DisableIf(index == 0, "This is the first step. Press q to quit.")
	if index == 0 && m.session.IsInStar {
		back = m.session.DisableWhileWriting(action.New("esc b", back.HelpText, m.session.ShowStar))
	}
	if index < 0 {
		next, back.Run = next.DisableIf(true, "Press esc to go back to the steps."), action.WrapFunc(m.session.CloseAuxiliaryScreen)
	}
	return []action.Action{next, back}
}

func (m *Model) listDigitActions() []action.Action {
	var actions []action.Action
	for i, st := range listSteps(m.session) {
		actions = append(actions, action.NewImmediate(formatStepKey(i), "Go to "+string(st.step), m.session.NewStepSetter(st.step)))
	}
	return actions
}

// ListHelpGroups groups the current actions for the help page: screen, grid and global.
func (m *Model) ListHelpGroups() []dialog.HelpGroup {
	screenActions, grid := dialog.HelpGroup{Title: string(m.session.Step)}, dialog.HelpGroup{Title: "In every grid"}
	if m.getActiveEditor() != nil {
		screenActions.Title += ", while editing"
	}
	for _, a := range m.getCurrentScreen().ListActions() {
		if a.IsGridAction {
			grid.Actions = append(grid.Actions, a)
		} else {
			screenActions.Actions = append(screenActions.Actions, a)
		}
	}
	digits := action.Action{Keys: []string{"1-9"}, HelpText: "Go to the step of that number"}
	return []dialog.HelpGroup{screenActions, grid, {Title: "Everywhere", Actions: m.listGlobalActions(digits)}}
}

func (m *Model) showHelp() {
	m.session.Dialogs.Push(dialog.NewHelpPage(m.session.Theme, m.ListHelpGroups()...))
}

func (m *Model) showPalette() {
	m.session.Dialogs.Push(dialog.NewPalette(m.ListActions(), func(selected action.Action) tea.Cmd {
		// A task may have finished while the palette was open, so look the action up again.
		for _, a := range m.ListActions() {
			if a.HelpText == selected.HelpText {
				return m.runAction(a)
			}
		}
		return nil
	}))
}

func (m *Model) confirmQuit() tea.Cmd {
	leave := func() tea.Cmd { return m.session.ConfirmDiscard("quit", func() tea.Cmd { return tea.Quit }) }
	confirm := func(title, text, cancelLabel string) tea.Cmd {
		m.session.Dialogs.Push(dialog.NewChoice(title, []string{text}, dialog.Option{Label: cancelLabel}, dialog.Option{Label: "Quit", Run: leave}))
		return nil
	}
	if m.session.WriteExecutor.IsBusy() {
		return confirm("The table is being written", "Quitting cancels that. The table gets all of it or none.", "Keep going")
	}
	if editor := m.getActiveEditor(); editor != nil && editor.HasChanges() {
		return confirm("The step is not finished", "What you have changed in it would be lost.", "Keep editing")
	}
	return leave()
}

func (m *Model) listAuxiliaryActions() []action.Action {
	s := m.session
	lessons := s.DisableWhileWriting(action.NewImmediate("L", "Open the lessons", func() { s.OpenAuxiliaryScreen(state.LessonsStep) }))
	if s.IsDemo() {
		lessons.Hint = "lessons"
	}
	whatIf := action.NewImmediate("w", "What if: try other values or actions on a row, in memory", func() {
		if selector, ok := m.getCurrentScreen().(session.CellSelector); ok {
			s.WhatIfCell = selector.GetSelectedCell()
		}
		s.OpenAuxiliaryScreen(state.WhatIfStep)
	}).WithHint("what if")
	if s.Job == nil {
		return []action.Action{lessons}
	}
	return []action.Action{lessons, s.DisableWhileWriting(whatIf).DisableIf(s.IsLookupOnly, "A lookup writes nothing, so there is no load to try.").
		DisableIf(s.Job.IsFact(), "What-if tries the versions of a dimension, and facts have none.").
		DisableIf(!etl.GetCapabilities(s.Job).HasRowAccess, "This database does not support what-if.").
		DisableIf(s.Profile == nil, "The file has to be read first. Press 1 to see it.")}
}
