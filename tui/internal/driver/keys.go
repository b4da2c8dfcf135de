package driver

import (
	"strings"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
)

// PressKeys sends keys, which are separated by spaces and use the action key names: "j j enter ctrl+c".
func (u *Driver) PressKeys(keys string) *Driver {
	u.t.Helper()
	for name := range strings.FieldsSeq(keys) {
		key := parseKey(name)
		if key.String() != name {
			u.t.Fatalf("there is no key %q", name)
		}
		u.SendMessage(key)
	}
	return u
}

func parseKey(name string) (key tea.KeyPressMsg) {
	for prefix, mod := range map[string]tea.KeyMod{"ctrl+": tea.ModCtrl, "shift+": tea.ModShift, "alt+": tea.ModAlt} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			return tea.KeyPressMsg{Code: parseKey(rest).Code, Mod: mod}
		}
	}
	named := map[string]rune{
		"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "backspace": tea.KeyBackspace, "delete": tea.KeyDelete,
		"up": tea.KeyUp, "down": tea.KeyDown, "left": tea.KeyLeft, "right": tea.KeyRight,
		"pgup": tea.KeyPgUp, "pgdown": tea.KeyPgDown, "home": tea.KeyHome, "end": tea.KeyEnd, "f1": tea.KeyF1,
	}
	if name == "space" {
		name = " "
	}
	key.Code = named[name]
	if key.Code == 0 {
		key.Code, _ = utf8.DecodeRuneInString(name)
		key.Text = string(key.Code)
	}
	return key
}

// TypeText sends one key for each character of text.
func (u *Driver) TypeText(text string) *Driver {
	u.t.Helper()
	for _, r := range text {
		u.SendMessage(parseKey(string(r)))
	}
	return u
}

// SubmitText types text, and presses enter.
func (u *Driver) SubmitText(text string) *Driver {
	u.t.Helper()
	return u.TypeText(text).PressKeys("enter")
}

// MoveToOption moves down a list until the selected line contains text. It does not press enter.
func (u *Driver) MoveToOption(text string) *Driver {
	u.t.Helper()
	for range 200 {
		for line := range strings.Lines(u.GetScreenText()) {
			if index := strings.LastIndex(line, "▌"); index >= 0 && strings.Contains(strings.Split(line[index:], "│")[0], text) {
				return u
			}
		}
		u.PressKeys("down")
	}
	u.t.Fatalf("cannot move to %q:\n%s", text, u.GetScreenText())
	return u
}

// ClickText clicks on the first occurrence of text on the screen.
func (u *Driver) ClickText(text string) *Driver {
	u.t.Helper()
	for y, line := range strings.Split(u.GetScreenText(), "\n") {
		if before, _, found := strings.Cut(line, text); found {
			return u.SendMessage(tea.MouseClickMsg{X: ansi.StringWidth(before), Y: y, Button: tea.MouseLeft})
		}
	}
	u.t.Fatalf("cannot click %q:\n%s", text, u.GetScreenText())
	return u
}
