package dialog

import (
	"math"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Page is a dialog with scrollable read-only text.
type Page struct {
	Base
	Title                          string
	RenderLines                    func(width int) []string
	scrollOffset, visibleLineCount int
}

// NewErrorPage returns a page that displays err.
func NewErrorPage(t *theme.Theme, title string, err error) *Page {
	return &Page{Title: title, RenderLines: func(width int) []string { return draw.RenderError(t, err, width) }}
}

// HelpGroup is a titled section of the help page.
type HelpGroup struct {
	Title   string
	Actions []action.Action
}

// NewHelpPage returns a page that lists the key bindings of groups.
func NewHelpPage(t *theme.Theme, groups ...HelpGroup) *Page {
	return &Page{Title: "Keys", RenderLines: func(width int) []string {
		var lines []string
		for _, g := range groups {
			if len(g.Actions) == 0 {
				continue
			}
			if len(lines) > 0 {
				lines = append(lines, "")
			}
			lines = append(lines, " "+t.Render(theme.Bold, g.Title))
			for _, a := range g.Actions {
				text := value.SanitizeForTerminal(a.HelpText)
				if a.DisabledReason != "" {
					text = t.Render(theme.Muted, text)
				}
				lines = append(lines, draw.WrapIndented(" "+t.Render(theme.ShortcutKey, draw.AlignLeft(a.FormatKeys(), 15)), text, width-1)...)
			}
		}
		return lines
	}}
}

// Update implements Dialog.
func (p *Page) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch press.String() {
	case "esc", "enter", "q", "?":
		p.Close()
	case "up", "k":
		p.scrollOffset--
	case "down", "j":
		p.scrollOffset++
	case "pgup":
		p.scrollOffset -= p.visibleLineCount
	case "pgdown", "space":
		p.scrollOffset += p.visibleLineCount
	case "g", "home":
		p.scrollOffset = 0
	case "G", "end":
		p.scrollOffset = math.MaxInt32
	}
	return nil
}

// View implements Dialog.
func (p *Page) View(t *theme.Theme, width, height int) []string {
	lines, hints := p.RenderLines(width-2), t.RenderKeyHints("esc back")
	p.visibleLineCount = min(max(height-2, 1), len(lines))
	p.scrollOffset = max(min(p.scrollOffset, len(lines)-p.visibleLineCount), 0)
	if remainingCount := len(lines) - p.visibleLineCount - p.scrollOffset; remainingCount > 0 {
		hints = t.RenderKeyHints("space "+fault.FormatNumber(remainingCount)+" more lines", "esc back")
	}
	return draw.RenderBox(t, value.SanitizeForTerminal(p.Title), hints, lines[p.scrollOffset:p.scrollOffset+p.visibleLineCount], width)
}
