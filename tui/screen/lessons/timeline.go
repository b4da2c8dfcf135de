package lessons

import (
	"slices"
	"strconv"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// timeline renders the versions of several keys over the same four periods.
type timeline struct {
	startTime  value.Time
	periodDays int
	tracks     []timelineTrack
	markers    []timelineMarker
}

const periodCount = 4

// timelineTrack is the versions of one key, labeled with the values at columnIndex.
type timelineTrack struct {
	label       string
	versions    []etl.Version
	columnIndex int
}

// timelineMarker labels a day below the tracks.
type timelineMarker struct {
	day   value.Time
	label string
}

// newWeeklyTimeline returns a timeline of the four weeks of the store sample.
func newWeeklyTimeline() *timeline { return &timeline{startTime: "2024-12-16", periodDays: 7} }

func (c *timeline) addTrack(label string, t *sandboxTable, id, column string) *timeline {
	columns := t.readVersions(id).Columns
	c.tracks = append(c.tracks, timelineTrack{label, t.readHistory(id), slices.IndexFunc(columns, func(c etl.Column) bool { return c.Name == column })})
	return c
}

func (c *timeline) renderTimeline(t *theme.Theme, width int) []string {
	margin := draw.MeasureMaxWidth(c.tracks, func(l timelineTrack) string { return l.label }) + 5
	cells := max((width-margin-1)/periodCount, 1)
	x := func(day value.Time) int {
		if day == "" {
			return cells * periodCount
		}
		days := int(max(day, c.startTime).ToTime().Sub(c.startTime.ToTime()).Hours() / 24)
		return min(days*cells/c.periodDays, cells*periodCount)
	}
	axis := draw.RepeatSpace(margin)
	for p := range periodCount {
		axis += draw.AlignLeft("╷"+string(c.startTime.AddDays(p*c.periodDays)), cells)
	}
	lines := []string{t.Render(theme.Muted, axis)}
	for _, l := range c.tracks {
		lines = append(lines, draw.AlignLeft("   "+l.label, margin)+l.renderBars(t, x))
	}
	if len(c.markers) == 0 {
		return lines
	}
	markerLine := ""
	for _, p := range c.markers {
		markerLine = draw.AlignLeft(markerLine, margin+x(p.day)) + t.Render(theme.ShortcutKey, "▲") + " " + p.label
	}
	return append(lines, markerLine)
}

func (l timelineTrack) renderBars(t *theme.Theme, x func(value.Time) int) string {
	bar := func(style theme.Style, label, fill, arrowHead string, width int) string {
		label = draw.TruncateRight(label, width-draw.MeasureWidth(arrowHead))
		return t.Render(style, label+strings.Repeat(fill, max(width-draw.MeasureWidth(label+arrowHead), 0))+arrowHead)
	}
	appendGap := func(line string, until int) string {
		return line + bar(theme.PunchThrough, "┄ gone ", "┄", "", until-draw.MeasureWidth(line))
	}
	line := draw.RepeatSpace(x(l.versions[0].From))
	for _, v := range l.versions {
		style, arrowHead := []theme.Style{theme.Overwritten, theme.Changed}[v.Number%2], ""
		if v.To == "" {
			style, arrowHead = theme.Added, "▶"
		}
		label := "┣ v" + strconv.Itoa(v.Number) + " " + display.FormatValue(v.Cells[l.columnIndex]) + " "
		line = appendGap(line, x(v.From)) + bar(style, label, "━", arrowHead, x(v.To)-x(v.From))
	}
	return appendGap(line, x(""))
}
