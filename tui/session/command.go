package session

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/display"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// FormatLoadCommand returns the command line that loads paths with flags. It omits a path that the job gives by a query or a
// variable, so that the command stays right when that changes.
func (s *Session) FormatLoadCommand(paths []string, flags ...string) string {
	if source := s.Job.Source; slices.Equal(paths, []string{s.Job.ResolveSource()}) && (source.IsQuery() || strings.Contains(source.Path, "${")) {
		paths = nil
	}
	args := []string{"dimly", "load"}
	for _, path := range append([]string{cmp.Or(s.Job.Path, s.Job.Table+".yaml")}, paths...) {
		if path = s.GetDisplayPath(path); strings.HasPrefix(path, "-") {
			path = "./" + path
		}
		args = append(args, path)
	}
	return display.FormatShellCommand(append(args, flags...))
}

// NewCopyCommandAction returns the action that copies the result of FormatLoadCommand.
func (s *Session) NewCopyCommandAction(command string) action.Action {
	return action.New("y", "Copy the command line", func() tea.Cmd {
		s.ShowNotice("Sent the command to the terminal's clipboard.")
		return tea.SetClipboard(command)
	}).WithHint("copy command").DisableIf(s.Job.Path == "", "Save the job first, with s.")
}

// RenderLoadCommand renders the result of FormatLoadCommand under a caption. It truncates a list of many files.
func (s *Session) RenderLoadCommand(command string, width int) []string {
	const maxLineCount = 3
	caption := "The same load from the command line:"
	if s.Job.Path == "" || s.HasUnsavedEdits() {
		caption = "Save the job with `s`, and the same load from the command line is:"
	}
	command = draw.TruncateRight(value.SanitizeForTerminal(command), maxLineCount*width)
	return slices.Concat(draw.WrapParagraph(s.Theme.RenderMarkup(theme.Muted, caption), width),
		draw.WrapIndented("   ", s.Theme.Render(theme.Accent, command), width))
}
