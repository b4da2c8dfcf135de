// Package dialog provides modal dialogs, which are drawn over a screen and receive its input.
package dialog

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Dialog is a modal dialog. Every implementation embeds Base.
type Dialog interface {
	// Update handles a key press or pasted text.
	Update(tea.Msg) tea.Cmd
	// View renders the dialog in at most width by height cells.
	View(t *theme.Theme, width, height int) []string
	getBase() *Base
}

// Base is the state common to all dialogs.
type Base struct {
	// IsDocked places the dialog at the bottom and leaves the screen undimmed, for an edit with a live preview.
	IsDocked bool
	isClosed bool
}

func (f *Base) getBase() *Base { return f }

// Close removes the dialog from the screen.
func (f *Base) Close() { f.isClosed = true }

// Stack holds the open dialogs. The last one is on top.
type Stack struct{ dialogs []Dialog }

// Push opens d on top of the other dialogs.
func (s *Stack) Push(d Dialog) { s.dialogs = append(s.dialogs, d) }

// GetTopDialog returns the dialog that has the keyboard focus, or nil.
func (s *Stack) GetTopDialog() Dialog {
	s.dialogs = slices.DeleteFunc(s.dialogs, func(d Dialog) bool { return d.getBase().isClosed })
	if len(s.dialogs) == 0 {
		return nil
	}
	return s.dialogs[len(s.dialogs)-1]
}

// HasDockedDialog reports whether a docked dialog covers the bottom of the screen.
func (s *Stack) HasDockedDialog() bool {
	d := s.GetTopDialog()
	return d != nil && d.getBase().IsDocked
}

// RenderOver draws the top dialog over the lines of screen.
func (s *Stack) RenderOver(t *theme.Theme, screen []string, width int) {
	d := s.GetTopDialog()
	if d == nil {
		return
	}
	t.Zones.DisableTargets()
	height := len(screen)
	if d.getBase().IsDocked {
		box := d.View(t, width, max(height/2, min(height, 8)))
		draw.OverlayBox(screen, box, height-len(box), width)
		return
	}
	for i, line := range screen {
		screen[i] = t.Render(theme.Border, ansi.Strip(line))
	}
	box := d.View(t, min(width, max(76, width*3/5)), max(height-2, min(height, 8)))
	for i, line := range box { // the margin separates the border from the text behind it
		margin := draw.RepeatSpace(min(2, (width-draw.MeasureWidth(line))/2))
		box[i] = margin + line + margin
	}
	draw.OverlayBox(screen, box, max((height-len(box))*2/5, 0), width)
}

// containsAllWords reports whether text contains every word of query, ignoring case.
func containsAllWords(text, query string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(query)), func(word string) bool { return !strings.Contains(text, word) })
}

func wrapParagraphs(text []string, width int) []string {
	var lines []string
	for _, p := range text {
		lines = append(lines, draw.WrapParagraph(p, width-2)...)
	}
	return lines
}

// renderFooter renders text below a list. Its height is fixed, so that the dialog does not move when text changes.
func renderFooter(t *theme.Theme, text []string, width, height int) []string {
	if len(text) == 0 {
		return nil
	}
	return draw.FitBlock(append([]string{draw.RenderRule(t, "", "", width-2)}, wrapParagraphs(text, width)...), width-2, min(5, height/4))
}
