package lessons

import (
	"fmt"
	"slices"

	"github.com/charmbracelet/x/ansi"

	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

func (sc *screen) RenderHeading(width int) string {
	t := sc.session.Theme
	if !sc.isLessonOpen {
		return t.Render(theme.Bold, "Lessons")
	}
	c, markers := sc.getCurrentLesson(), ""
	for i := range c.steps {
		marker := t.Render(theme.Border, " ○")
		if i <= sc.stepIndex {
			marker = t.Render(theme.Accent, " ●")
		}
		markers += t.Zones.AddClickTarget(marker, func() { sc.openPage(sc.menu.CursorIndex, i) })
	}
	return draw.JustifyLine(t.Render(theme.Muted, fmt.Sprintf("Lesson %d of %d  ", sc.menu.CursorIndex+1, len(sc.lessons)))+c.title, markers, width)
}

func (sc *screen) View(width, height int) []string {
	if !sc.isLessonOpen {
		return sc.renderMenu(width, height)
	}
	if width < draw.WideLayoutWidth {
		return sc.renderPage(width, height)
	}
	const sidebarWidth, maxPageWidth = 39, 118
	pageWidth := min(width-sidebarWidth-1, maxPageWidth)
	return draw.JoinPanes(sc.session.Theme, sc.renderOutline(sidebarWidth), sc.renderPage(pageWidth, height), sidebarWidth, pageWidth, height)
}

func (sc *screen) renderMenu(width, height int) []string {
	t, contentWidth := sc.session.Theme, min(width, 80)
	intro := page{
		newParagraph("*How do you keep a list that changes, and still know what it said before?*"),
		newParagraph("That is a slowly changing dimension. These lessons assume no prior knowledge, and run dimly itself on a list of bike stores."),
	}.renderBlocks(t, contentWidth)
	if c := sc.lessons[0]; height >= 19 && c.pages != nil {
		intro = slices.Concat(intro, []string{""}, c.pages[historyPageIndex][timelineBlockIndex](t, contentWidth))
	} else if height >= 19 {
		intro = append(intro, "", "", "")
	} else if height < len(intro)+len(sc.menu.Options)+1 {
		intro = nil
	}
	lines := slices.Concat(intro, []string{""}, sc.menu.View(t, contentWidth, height-len(intro)-1))
	for y := range lines {
		lines[y] = draw.RepeatSpace((width-contentWidth)/2) + lines[y]
	}
	return append(make([]string, max(height-len(lines), 0)*2/5), lines...)
}

func (sc *screen) renderOutline(width int) []string {
	t := sc.session.Theme
	var lines []string
	for i, c := range sc.lessons {
		style := theme.Plain
		if c == sc.getCurrentLesson() {
			style = theme.Bold
		}
		lines = append(lines, t.Zones.AddClickTarget(" "+t.Render(theme.ShortcutKey, c.formatMarker(i))+" "+t.Render(style, c.title), func() { sc.openPage(i, 0) }))
		for n := 0; n < len(c.steps) && c == sc.getCurrentLesson(); n++ {
			isSelected, style := n == sc.stepIndex, theme.Muted
			if isSelected {
				style = theme.Plain
			}
			line := t.RenderGutter(isSelected) + t.RenderRow(isSelected, style, draw.AlignLeft("    "+c.steps[n].title, width-1))
			lines = append(lines, t.Zones.AddClickTarget(line, func() { sc.openPage(i, n) }))
		}
		lines = append(lines, "")
	}
	return lines
}

// renderPage renders the current page, and the previous page below it if height allows.
func (sc *screen) renderPage(width, height int) []string {
	t, c := sc.session.Theme, sc.getCurrentLesson()
	sc.hasMoreLines = false
	switch {
	case c.err != nil:
		return draw.RenderError(t, c.err, width)
	case c.pages == nil:
		return draw.CenterText(width, height, t.Render(theme.Muted, "Running the lesson's loads…"))
	}
	lines := append([]string{" " + t.Render(theme.ShortcutKey, c.steps[sc.stepIndex].title), ""}, c.pages[sc.stepIndex].renderBlocks(t, width)...)
	if len(lines) == height+1 {
		lines = slices.Delete(lines, 1, 2)
	}
	sc.scrollOffset = max(min(sc.scrollOffset, len(lines)-height), 0)
	sc.hasMoreLines = len(lines)-sc.scrollOffset > height
	if sc.stepIndex == 0 {
		return lines[sc.scrollOffset:]
	}
	before := append([]string{"", draw.RenderRule(t, "The page before: "+c.steps[sc.stepIndex-1].title, "", width), ""}, c.pages[sc.stepIndex-1].renderBlocks(t, width)...)
	if availableHeight := height - len(before); availableHeight >= len(lines) {
		lines = draw.FitBlock(lines, width, max(min(availableHeight, height/2-1), len(lines)))
		for _, line := range before {
			lines = append(lines, t.Render(theme.Muted, ansi.Strip(line)))
		}
	}
	return lines[sc.scrollOffset:]
}
