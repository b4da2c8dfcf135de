package session

import (
	"errors"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/tui/state"
	"dimly/tui/task"
)

// OpenInbox opens the inbox of the job's pattern, and lists its files again.
func (s *Session) OpenInbox() {
	s.Inbox.ListedInputs = state.Inputs{}
	s.OpenAuxiliaryScreen(state.InboxStep)
}

// IsListingInbox reports whether the task that lists the inbox is still running.
func (s *Session) IsListingInbox() bool { return s.inboxExecutor.IsBusy() }

// syncInbox lists the inbox while it is open or no file is selected, if the job or its table has changed.
func (s *Session) syncInbox() tea.Cmd {
	if s.Step == state.InboxStep && s.Inbox.Pattern == "" { // the edit that set the pattern was undone
		s.CloseAuxiliaryScreen()
	}
	in, pattern := s.GetTableInputs(), s.Inbox.Pattern
	if pattern == "" || in == s.Inbox.ListedInputs || s.Step != state.InboxStep && !s.NeedsSource() {
		return nil
	}
	s.Inbox.ListedInputs = in
	return task.StartAndApply(s.inboxExecutor, func(ctx task.Context) ([]etl.InboxFile, error) { return etl.ListInbox(ctx, in.Job, pattern) },
		func(files []etl.InboxFile, err error) {
			if errors.Is(err, etl.ErrNoMatch) {
				err = nil
			}
			if s.Inbox.ListedInputs != in {
				return
			}
			s.Inbox.Files, s.Inbox.Err = files, err
			if s.NeedsSource() {
				s.SelectPendingFiles(files)
			}
		})
}
