package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"charm.land/bubbles/v2/spinner"
	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/session"
)

// The minimum terminal size at which a screen is usable.
const minWidth, minHeight = 40, 12

// View implements tea.Model.
func (m *Model) View() tea.View {
	zones := &m.session.Theme.Zones
	zones.BeginFrame()
	v := tea.NewView(zones.EndFrame(draw.FitBlock(m.renderFrame(), m.width, m.height)))
	v.AltScreen, v.MouseMode, v.WindowTitle = true, tea.MouseModeCellMotion, "dimly"
	return v
}

func (m *Model) renderFrame() []string {
	if m.width < minWidth || m.height < minHeight {
		return draw.WrapText(fmt.Sprintf("dimly needs %d columns and %d lines.", minWidth, minHeight), m.width)
	}
	t, screen := m.session.Theme, m.getCurrentScreen()
	header := []string{m.renderTitle()}
	if fullFrame, ok := screen.(session.FullFrameScreen); ok {
		name := t.RenderBadge(" dimly ") + " "
		header = []string{name + fullFrame.RenderHeading(m.width-draw.MeasureWidth(name)-1), draw.RenderRule(t, "", "", m.width)}
	} else if m.session.Job != nil {
		bar := listSteps(m.session)
		header = append(header, renderStepBar(t, bar, findStepIndex(bar, m.session.Step), m.width)...)
	}
	// The two footer lines are rendered last, because a hint may refer to content that did not fit.
	bodyHeight := m.height - len(header) - 2
	body := draw.FitBlock(screen.View(m.width, bodyHeight), m.width, bodyHeight)
	lines := slices.Concat(header, body, []string{draw.RenderRule(t, m.renderStatus(screen), "", m.width), m.renderHints()})
	m.session.Dialogs.RenderOver(t, lines, m.width)
	return lines
}

func (m *Model) renderTitle() string {
	s, t := m.session, m.session.Theme
	name := t.RenderBadge(" dimly ")
	if s.Job == nil {
		return name
	}
	file := t.Render(theme.Muted, "job not saved")
	if s.IsDemo() {
		file = t.Render(theme.Muted, "demo")
	} else if s.Job.Path != "" {
		file = t.Render(theme.Muted, draw.TruncateRight(value.SanitizeForTerminal(filepath.Base(s.Job.Path)), m.width/4))
	}
	if s.HasUnsavedEdits() && s.Job.Path == "" && !s.IsDemo() {
		file = t.Render(theme.Changed, "~ job not saved")
	} else if s.HasUnsavedEdits() {
		file += t.Render(theme.Changed, " ~ edited")
	}
	if s.Job.Table == "" { // the file has not been read yet
		return draw.JustifyLine(name+" "+s.FormatSelection(), file, m.width-1)
	}
	arrow := " → "
	if s.IsLookupOnly {
		arrow = " ← "
	}
	table := t.Render(theme.Muted, arrow) + t.Render(theme.Bold, value.SanitizeForTerminal(s.Job.Table))
	availableWidth := m.width - draw.MeasureWidth(name+file) - 4
	source := draw.TruncateRight(s.FormatSelection(), max(availableWidth-draw.MeasureWidth(table), availableWidth/2))
	if database := t.Render(theme.Muted, " in "+value.SanitizeForTerminal(s.Job.Database)); draw.MeasureWidth(source+table+database) <= availableWidth {
		table += database
	}
	return draw.JustifyLine(name+" "+source+table, file, m.width-1)
}

// renderStepBar renders the steps above a rule that is thicker under the current one. To fit width, it reduces the spacing, then
// shortens the names, and then omits all names but the current one.
func renderStepBar(t *theme.Theme, bar []stepEntry, currentIndex, width int) []string {
	var line string
	var offset, length int
	for compactionLevel := range 4 {
		line = ""
		for i, st := range bar {
			name, style, gap := " "+string(st.step), theme.Plain, " "
			switch {
			case i == currentIndex:
				style = theme.ShortcutKey
			case compactionLevel == 3:
				name = ""
			}
			if compactionLevel == 2 {
				name = " " + st.shortName
			}
			if compactionLevel == 0 && i > 0 {
				gap = "   "
			}
			line += gap
			if i == currentIndex {
				offset, length = draw.MeasureWidth(line), draw.MeasureWidth(formatStepKey(i)+name)
			}
			line += t.Zones.AddKeyTarget(t.Render(theme.Muted, formatStepKey(i))+t.Render(style, name), formatStepKey(i))
		}
		if draw.MeasureWidth(line) <= width {
			break
		}
	}
	rule := t.Render(theme.Border, strings.Repeat("─", offset)) + t.Render(theme.Accent, strings.Repeat("━", length)) +
		t.Render(theme.Border, strings.Repeat("─", max(width-offset-length, 0)))
	return []string{line, rule}
}

// renderStatus renders, in order of precedence, a notice, the progress of a task, or the hint.
func (m *Model) renderStatus(screen session.Screen) string {
	s, t := m.session, m.session.Theme
	if s.Notice.Text != "" {
		return t.Render(s.Notice.Style, s.Notice.Text)
	}
	if executor := s.TaskRunner.GetLatestVisibleExecutor(); executor != nil && m.tickCount > 1 { // a task that ends within two ticks is not displayed
		frames := spinner.MiniDot.Frames
		text := executor.GetLabel() + "…"
		if stage := executor.GetProgress().Stage; stage != "" { // without the stage, the percentage would appear to decrease
			text += " " + stage + ","
		}
		if fraction := executor.GetProgress().GetFraction(); fraction > 0 {
			text += fmt.Sprintf(" %d%%", int(fraction*100))
		}
		return t.Render(theme.Accent, frames[m.tickCount%len(frames)]) + " " + strings.TrimSuffix(text, ",") + t.RenderMarkup(theme.Muted, "  `ctrl+c` cancels")
	}
	if hint := getDemoHint(s); hint != "" {
		return t.RenderMarkup(theme.Plain, hint)
	}
	return t.RenderMarkup(theme.Plain, screen.GetNextActionHint())
}

func (m *Model) renderHints() string {
	t := m.session.Theme
	commonHints := t.RenderKeyHints("? help", "q quit")
	if m.width >= draw.WideLayoutWidth {
		commonHints = t.RenderKeyHints(": actions", "? help", "q quit")
	}
	if m.getActiveEditor() != nil {
		commonHints = t.RenderKeyHints(session.HelpKey + " help")
	}
	return draw.JustifyLine(" "+action.RenderHints(t, m.ListActions(), m.width-draw.MeasureWidth(commonHints)-4), commonHints, m.width-1)
}
