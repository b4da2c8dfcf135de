package driver

import (
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/exp/golden"
)

// containsText treats any run of whitespace and vertical borders as one space, so that wrapping is ignored.
func (u *Driver) containsText(text string) bool {
	normalize := func(s string) string { return strings.Join(strings.Fields(strings.ReplaceAll(s, "│", " ")), " ") }
	return strings.Contains(normalize(u.GetScreenText()), normalize(text))
}

// AssertContains fails unless the screen contains all of texts.
func (u *Driver) AssertContains(texts ...string) *Driver {
	u.t.Helper()
	for _, text := range texts {
		if !u.containsText(text) {
			u.t.Fatalf("expected the screen to contain %q:\n%s", text, u.GetScreenText())
		}
	}
	return u
}

// AssertNotContains fails if the screen contains any of texts.
func (u *Driver) AssertNotContains(texts ...string) *Driver {
	u.t.Helper()
	for _, text := range texts {
		if u.containsText(text) {
			u.t.Fatalf("expected the screen not to contain %q:\n%s", text, u.GetScreenText())
		}
	}
	return u
}

// GetClipboardText returns the text last sent to the terminal's clipboard.
func (u *Driver) GetClipboardText() string {
	for _, msg := range slices.Backward(u.messages) {
		if v := reflect.ValueOf(msg); v.Type().Name() == "setClipboardMsg" { // Bubble Tea does not export it
			return v.String()
		}
	}
	return ""
}

// assertFrameValid checks after every message that the frame fills the terminal exactly, and has no control characters except styles.
func (u *Driver) assertFrameValid() *Driver {
	u.t.Helper()
	lines := strings.Split(u.frame, "\n")
	if len(lines) != u.height {
		u.t.Fatalf("%d lines at %dx%d:\n%s", len(lines), u.width, u.height, u.GetScreenText())
	}
	for y, line := range lines {
		if ansi.StringWidth(line) != u.width || strings.ContainsFunc(stripStyles(line), unicode.IsControl) {
			u.t.Fatalf("line %d at %dx%d is %d wide: %q\n%s", y+1, u.width, u.height, ansi.StringWidth(line), line, u.GetScreenText())
		}
	}
	if strings.Contains(u.frame, "internal error") {
		u.t.Fatalf("a task panicked:\n%s", u.GetScreenText())
	}
	return u
}

func stripStyles(line string) string {
	parts := strings.Split(line, "\x1b[")
	for i, part := range parts[1:] {
		if rest, ok := strings.CutPrefix(strings.TrimLeft(part, "0123456789;:"), "m"); ok {
			parts[i+1] = rest
		} else {
			return line
		}
	}
	return strings.Join(parts, "")
}

// AssertAllSizes renders and validates the screen at sizes from 1x1 to 250x61.
func (u *Driver) AssertAllSizes() *Driver {
	u.t.Helper()
	width, height := u.width, u.height
	for _, size := range [][2]int{
		{1, 1}, {39, 24}, {80, 11}, {40, 12}, {41, 13}, {40, 61}, {57, 17}, {79, 14}, {81, 23},
		{119, 12}, {119, 30}, {120, 12}, {120, 24}, {121, 15}, {250, 13}, {250, 61},
	} {
		u.ResizeTerminal(size[0], size[1])
	}
	return u.ResizeTerminal(width, height)
}

// AssertGolden compares the screen at 80x24 and 160x48 with testdata/TEST/name.golden, and then calls AssertAllSizes. The flag
// -update writes that file.
func (u *Driver) AssertGolden(name string) *Driver {
	u.t.Helper()
	_, file, _, _ := runtime.Caller(1)
	width, height, screens := u.width, u.height, ""
	for _, size := range [][2]int{{80, 24}, {160, 48}} {
		screens += fmt.Sprintf("%dx%d\n%s\n", size[0], size[1], u.ResizeTerminal(size[0], size[1]).GetScreenText())
	}
	u.t.Run(name, func(t *testing.T) {
		t.Chdir(filepath.Dir(file))
		golden.RequireEqual(t, screens)
	})
	return u.ResizeTerminal(width, height).AssertAllSizes()
}
