package preview

import (
	tea "charm.land/bubbletea/v2"

	"dimly/etl/fault"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

func (sc *screen) renderSuggestions(width int) []string {
	t := sc.session.Theme
	if len(sc.suggestions) == 0 {
		return nil
	}
	text := sc.suggestions[0].FormatKeys() + " may be one member with a new key: " + sc.suggestions[0].FormatEvidence() + "."
	if n := len(sc.suggestions); n > 1 {
		text = fault.FormatCount(n, "closed key") + " each match a new key, such as " + sc.suggestions[0].FormatKeys() + "."
	}
	return draw.WrapIndented(t.Render(theme.Accent, " ? "), t.Render(theme.Accent, text), width-1)
}

// openAliasDialog previews a rebuild with the suggestions that the user selects, because each old key has a history.
func (sc *screen) openAliasDialog() {
	suggestions := sc.suggestions
	options := make([]dialog.Option, len(suggestions))
	for i, suggestion := range suggestions {
		options[i] = dialog.Option{Label: suggestion.FormatKeys(), Note: suggestion.FormatEvidence()}
	}
	list := dialog.NewMultiSelect("Which keys are one member?", options, nil, func(indexes []int) tea.Cmd {
		if len(indexes) == 0 {
			return nil
		}
		j := sc.session.Job.Clone()
		for _, i := range indexes {
			j.Aliases = append(j.Aliases, suggestions[i].Alias)
		}
		sc.session.OpenRewrite(state.Rewrite{Job: j})
		return nil
	})
	list.Paragraphs = []string{"An alias makes the old key count as the new one, so the member keeps its history and its technical keys."}
	list.ShowsFullNote = true
	sc.session.Dialogs.Push(list)
}
