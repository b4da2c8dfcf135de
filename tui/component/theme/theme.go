// Package theme defines the workbench's text styles for dark, light and monochrome terminals.
package theme

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"

	"dimly/tui/component/zone"
)

// Mode is the color scheme of a terminal.
type Mode int

// The color schemes.
const (
	DarkMode Mode = iota
	LightMode
	NoColorMode
)

// Style is the semantic style of text. Color is redundant: a symbol or a word always carries the same information.
type Style uint8

// The styles.
const (
	Plain Style = iota
	Bold
	Muted
	Border // rules and borders
	Accent
	ShortcutKey // a keyboard shortcut
	Added
	Changed
	Overwritten
	PunchThrough
	Error
	styleCount
)

// Theme renders text in a Style.
type Theme struct {
	// Zones is part of the theme because every renderer has the theme, and any of them may register mouse targets.
	Zones zone.Map

	normalEscapes, selectedEscapes [styleCount]escapePair
	badgeEscapes                   escapePair
}

// escapePair holds the precomputed escape sequences of a style, because a frame renders thousands of cells.
type escapePair struct{ prefix, suffix string }

func newEscapePair(style lipgloss.Style) escapePair {
	prefix, suffix, _ := strings.Cut(style.Render("x"), "x")
	return escapePair{prefix, suffix}
}

func (p escapePair) applyEscapes(text string) string {
	if text == "" {
		return ""
	}
	return p.prefix + text + p.suffix
}

// colorPair holds the hex colors for a light and a dark background.
type colorPair struct{ lightHex, darkHex string }

var foregroundColors = [styleCount]colorPair{
	Plain:        {"#000000", "#ffffff"},
	Bold:         {"#000000", "#ffffff"},
	Muted:        {"#666666", "#949494"},
	Border:       {"#b2b2b2", "#585858"},
	Accent:       {"#5f00d7", "#af87ff"},
	ShortcutKey:  {"#5f00d7", "#af87ff"},
	Added:        {"#007a3d", "#5fd787"},
	Changed:      {"#af5f00", "#ffd75f"},
	Overwritten:  {"#005faf", "#5fd7ff"},
	PunchThrough: {"#af0087", "#ff87d7"},
	Error:        {"#c40000", "#ff8787"},
}

// New returns the theme for mode.
func New(mode Mode) Theme {
	if mode == NoColorMode {
		return newMonochromeTheme()
	}
	selectColor := func(c colorPair) color.Color {
		return lipgloss.LightDark(mode == DarkMode)(lipgloss.Color(c.lightHex), lipgloss.Color(c.darkHex))
	}
	highlight, badgeText := selectColor(colorPair{"#e4e4e4", "#3a3a3a"}), selectColor(colorPair{"#ffffff", "#1c1c1c"})
	t := Theme{badgeEscapes: newEscapePair(lipgloss.NewStyle().Foreground(badgeText).Background(selectColor(foregroundColors[Accent])).Bold(true))}
	for id := range styleCount {
		style := lipgloss.NewStyle().Foreground(selectColor(foregroundColors[id])).Bold(id == Bold || id == ShortcutKey)
		t.selectedEscapes[id] = newEscapePair(style.Background(highlight))
		// A terminal may not report a light background, so only text without a highlight uses the default foreground color.
		if id == Plain || id == Bold {
			style = style.UnsetForeground()
		}
		t.normalEscapes[id] = newEscapePair(style)
	}
	return t
}

func newMonochromeTheme() Theme {
	t := Theme{badgeEscapes: newEscapePair(lipgloss.NewStyle().Reverse(true).Bold(true))}
	for id := range styleCount {
		style := lipgloss.NewStyle().Bold(id == Bold || id == ShortcutKey || id == Changed || id == Error)
		t.normalEscapes[id] = newEscapePair(style.Faint(id == Muted || id == Border))
		t.selectedEscapes[id] = newEscapePair(style.Reverse(true))
	}
	return t
}

// Render applies a style to one line of text.
func (t *Theme) Render(id Style, text string) string { return t.normalEscapes[id].applyEscapes(text) }

// RenderRow is like Render, and adds the selection highlight if selected is set.
func (t *Theme) RenderRow(selected bool, id Style, text string) string {
	if selected {
		return t.selectedEscapes[id].applyEscapes(text)
	}
	return t.Render(id, text)
}

// RenderGutter renders the one-cell margin of a list, which marks the selection even without color.
func (t *Theme) RenderGutter(selected bool) string {
	if selected {
		return t.Render(Accent, "▌")
	}
	return " "
}

// RenderBadge renders the active item of a set, such as the current step.
func (t *Theme) RenderBadge(text string) string { return t.badgeEscapes.applyEscapes(text) }

// RenderMarkup renders trusted text in which `backticks` enclose keyboard shortcuts.
func (t *Theme) RenderMarkup(id Style, text string) string {
	parts := strings.Split(text, "`")
	for i, part := range parts {
		if i%2 == 1 {
			parts[i] = t.Render(ShortcutKey, part)
		} else {
			parts[i] = t.Render(id, part)
		}
	}
	return strings.Join(parts, "")
}

// RenderKeyHints renders hints such as "esc back". The first word of a hint is the key that a click on it sends.
func (t *Theme) RenderKeyHints(hints ...string) string {
	rendered := make([]string, len(hints))
	for i, hint := range hints {
		key, description, _ := strings.Cut(hint, " ")
		rendered[i] = t.Zones.AddKeyTarget(t.Render(ShortcutKey, key)+" "+t.Render(Muted, description), key)
	}
	return strings.Join(rendered, "  ")
}
