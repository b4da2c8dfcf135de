// Package zone maps mouse positions to targets. A renderer wraps clickable text in zero-width escape sequences, which
// survive any layout operation.
package zone

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Target holds the mouse handlers of a screen region. Either handler may be nil.
type Target struct {
	// OnClick receives the x offset within the region, and returns a key to dispatch, or "".
	OnClick  func(x int) string
	OnScroll func(lines int)
}

// Map holds the targets of one frame.
type Map struct {
	targets    []Target
	frameLines []string
}

// markerPattern starts the region of the target with the given 1-based number. The number 0 ends a region.
var markerPattern = regexp.MustCompile(`\x1b\[(\d+)z`)

// BeginFrame starts a frame.
func (m *Map) BeginFrame() { m.targets = m.targets[:0] }

// DisableTargets disables the targets added so far, before a dialog is drawn over them.
func (m *Map) DisableTargets() { clear(m.targets) }

// AddTarget makes one line of text a region with target t. Call it only while rendering; regions cannot nest.
func (m *Map) AddTarget(text string, t Target) string {
	m.targets = append(m.targets, t)
	return "\x1b[" + strconv.Itoa(len(m.targets)) + "z" + text + "\x1b[0z"
}

// AddKeyTarget makes a click on text dispatch key.
func (m *Map) AddKeyTarget(text, key string) string {
	return m.AddTarget(text, Target{OnClick: func(int) string { return key }})
}

// AddClickTarget makes a click on text call run.
func (m *Map) AddClickTarget(text string, run func()) string {
	return m.AddTarget(text, Target{OnClick: func(int) string {
		run()
		return ""
	}})
}

// EndFrame stores the lines of the finished frame, and returns them without the markers.
func (m *Map) EndFrame(lines []string) string {
	m.frameLines = lines
	return markerPattern.ReplaceAllString(strings.Join(lines, "\n"), "")
}

// FindTarget returns the target at cell x, y of the last frame, and the offset of x within its region.
func (m *Map) FindTarget(x, y int) (t Target, offset int) {
	if y < 0 || y >= len(m.frameLines) {
		return t, 0
	}
	line := m.frameLines[y]
	for _, match := range markerPattern.FindAllStringSubmatchIndex(line, -1) {
		start := ansi.StringWidth(line[:match[0]])
		if start > x {
			break
		}
		t, offset = Target{}, x-start
		if n, _ := strconv.Atoi(line[match[2]:match[3]]); n > 0 && n <= len(m.targets) {
			t = m.targets[n-1]
		}
	}
	return t, offset
}
