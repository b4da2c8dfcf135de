package dialog

import (
	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/component/zone"
)

// Option is one item of a List.
type Option struct {
	Label    string
	Note     string
	IsDimmed bool
	Run      func() tea.Cmd // with neither Run nor OnSelect, the option only closes the dialog
	OnSelect func()         // replaces Run for an option that starts no task
}

// List is a vertical list of options with a cursor.
type List struct {
	Options      []Option
	CursorIndex  int
	scrollOffset int
	hasAnswers   bool // each Note is an answer of a Form, which a second click changes
}

// HandleKey moves the cursor for an arrow or paging key, and reports whether key was one.
func (l *List) HandleKey(key string) bool {
	const pageSize = 10
	switch key {
	case "up", "ctrl+p", "shift+tab":
		l.CursorIndex--
	case "down", "ctrl+n", "tab":
		l.CursorIndex++
	case "pgup":
		l.CursorIndex -= pageSize
	case "pgdown":
		l.CursorIndex += pageSize
	default:
		return false
	}
	l.CursorIndex = max(min(l.CursorIndex, len(l.Options)-1), 0)
	return true
}

// RunSelected runs the option at the cursor.
func (l *List) RunSelected() tea.Cmd {
	if l.CursorIndex >= len(l.Options) {
		return nil
	}
	option := l.Options[l.CursorIndex]
	if option.Run != nil {
		return option.Run()
	}
	if option.OnSelect != nil {
		option.OnSelect()
	}
	return nil
}

// ListActions returns the actions that move the cursor of a list that is part of a screen.
func (l *List) ListActions() []action.Action {
	return []action.Action{
		action.NewNavigation("up k", "Up", func() { l.HandleKey("up") }),
		action.NewNavigation("down j", "Down", func() { l.HandleKey("down") }),
		action.NewNavigation("g home", "First", func() { l.CursorIndex = 0 }),
		action.NewNavigation("G end", "Last", func() { l.CursorIndex = max(len(l.Options)-1, 0) }),
	}
}

// View renders the visible options.
func (l *List) View(t *theme.Theme, width, height int) []string {
	height = max(height, 1)
	l.scrollOffset = draw.ClampScrollOffset(l.scrollOffset, l.CursorIndex, len(l.Options), height)
	noteWidth := draw.MeasureMaxWidth(l.Options, func(o Option) string { return o.Note })
	labelWidth := min(draw.MeasureMaxWidth(l.Options, func(o Option) string { return o.Label }), max(width*3/5, width-noteWidth-6))
	noteStyle, clickKey := theme.Muted, "enter"
	if l.hasAnswers {
		noteStyle, clickKey = theme.Accent, "space"
	}
	var lines []string
	end := min(l.scrollOffset+height, len(l.Options))
	for i := l.scrollOffset; i < end; i++ {
		o, isSelected, style, scrollIndicator := l.Options[i], i == l.CursorIndex, theme.Plain, " "
		if o.IsDimmed {
			style = theme.Muted
		}
		if i == l.scrollOffset && i > 0 {
			scrollIndicator = "↑"
		} else if i == end-1 && end < len(l.Options) {
			scrollIndicator = "↓"
		}
		line := t.RenderGutter(isSelected) + t.RenderRow(isSelected, style, " "+draw.AlignLeft(value.SanitizeForTerminal(o.Label), labelWidth)+"  ") +
			t.RenderRow(isSelected, noteStyle, draw.AlignLeft(value.SanitizeForTerminal(o.Note), width-labelWidth-5)+scrollIndicator)
		lines = append(lines, t.Zones.AddTarget(line, zone.Target{OnClick: func(int) string {
			l.CursorIndex = i
			if isSelected { // the first click only selects, so that an accidental click cannot confirm a dialog
				return clickKey
			}
			return ""
		}}))
	}
	return lines
}

// Choice is a dialog with a fixed list of options. A confirmation lists the non-destructive option first.
type Choice struct {
	Base
	List
	Title      string
	Paragraphs []string // sanitized paragraphs
	Footer     []string // sanitized paragraphs below the options, in which OnMove can describe the selected one
	OnMove     func(index int)
	OnCancel   func()
}

// NewChoice returns a choice with the cursor on its first option.
func NewChoice(title string, text []string, options ...Option) *Choice {
	return &Choice{Title: title, Paragraphs: text, List: List{Options: options}}
}

// Update implements Dialog.
func (c *Choice) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	previousCursor := c.CursorIndex
	switch key := press.String(); {
	case key == "esc":
		c.Close()
		if c.OnCancel != nil {
			c.OnCancel()
		}
	case key == "enter":
		c.Close()
		return c.RunSelected()
	case !c.HandleKey(key):
		if a, ok := action.FindByKey(c.ListActions(), key); ok {
			a.Run()
		}
	}
	if c.CursorIndex != previousCursor && c.OnMove != nil {
		c.OnMove(c.CursorIndex)
	}
	return nil
}

// View implements Dialog.
func (c *Choice) View(t *theme.Theme, width, height int) []string {
	lines := wrapParagraphs(c.Paragraphs, width)
	if availableHeight := max(height-3-min(len(c.Options), 4), 0); len(lines) > availableHeight {
		lines = append(lines[:max(availableHeight-1, 0)], " …")
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	footer := renderFooter(t, c.Footer, width, height)
	lines = append(append(lines, c.List.View(t, width-2, height-2-len(lines)-len(footer))...), footer...)
	return draw.RenderBox(t, value.SanitizeForTerminal(c.Title), t.RenderKeyHints("↑↓ choose", "enter accept", "esc back"), lines, width)
}
