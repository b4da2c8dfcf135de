package dialog

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Palette is the command palette, which searches actions by their description.
type Palette struct {
	Base
	actions     []action.Action
	runAction   func(action.Action) tea.Cmd
	filterField TextField
	list        List
}

// NewPalette lists actions, the enabled ones first, and passes the selected one to run.
func NewPalette(actions []action.Action, run func(action.Action) tea.Cmd) *Palette {
	isEnabled := func(a action.Action) bool { return a.DisabledReason == "" }
	isDisabled := func(a action.Action) bool { return !isEnabled(a) }
	actions = append(slices.DeleteFunc(slices.Clone(actions), isDisabled), slices.DeleteFunc(slices.Clone(actions), isEnabled)...)
	p := &Palette{actions: actions, runAction: run, filterField: NewTextField("")}
	p.applyFilter()
	return p
}

func (p *Palette) applyFilter() {
	p.list = List{}
	for _, a := range p.actions {
		if a.IsNavigation || !containsAllWords(a.HelpText+" "+a.Hint, p.filterField.Text()) {
			continue
		}
		p.list.Options = append(p.list.Options,
			Option{Label: a.HelpText, Note: a.FormatFirstKey(), IsDimmed: a.DisabledReason != "", Run: func() tea.Cmd { return p.runAction(a) }})
	}
}

// Update implements Dialog.
func (p *Palette) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch key := press.String(); {
	case key == "esc":
		p.Close()
	case key == "enter":
		p.Close()
		return p.list.RunSelected()
	case p.list.HandleKey(key):
	case p.filterField.Update(msg):
		p.applyFilter()
	}
	return nil
}

// View implements Dialog.
func (p *Palette) View(t *theme.Theme, width, height int) []string {
	rowCount := min(height-4, 14)
	optionLines := p.list.View(t, width-2, rowCount)
	if len(optionLines) == 0 {
		optionLines = []string{t.Render(theme.Muted, "  No action matches.")}
	}
	lines := append([]string{p.filterField.View(t, "what do you want to do?", width-2), ""}, draw.FitBlock(optionLines, width-2, rowCount)...)
	return draw.RenderBox(t, "Actions", t.RenderKeyHints("↑↓ choose", "enter run", "esc back"), lines, width)
}
