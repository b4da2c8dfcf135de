package versions

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// historyPane displays the versions of one key side by side.
type historyPane struct {
	session         *session.Session
	grid            *grid.Grid[[]grid.Cell]
	historyExecutor *task.Executor
	isFocused       bool
	dimension       *state.Dimension
	key             []value.Value
	versions        []etl.Version
	asOfTime        value.Time // the cursor starts on the version that is valid at this time
	err             error
}

func newHistoryPane(s *session.Session) *historyPane {
	h := &historyPane{session: s, grid: grid.New[[]grid.Cell](s.NewGridDependencies()), historyExecutor: s.TaskRunner.NewExecutor("")}
	h.grid.IsCompact, h.grid.OnClick = true, func() { h.isFocused = true }
	return h
}

func (h *historyPane) clearHistory() {
	h.historyExecutor.Abort()
	h.key, h.versions, h.err, h.isFocused = nil, nil, nil, false
}

// syncHistory fetches the history of key. key is nil while its row has not been fetched.
func (h *historyPane) syncHistory(d *state.Dimension, key []value.Value, at value.Time) tea.Cmd {
	h.grid.IsUnfocused = !h.isFocused
	if at != h.asOfTime {
		h.asOfTime = at
		h.selectCurrentVersion()
	}
	if key == nil || d == h.dimension && slices.Equal(key, h.key) {
		return nil
	}
	h.dimension, h.key = d, key
	return task.StartAndApply(h.historyExecutor, func(ctx task.Context) ([]etl.Version, error) { return d.ReadHistory(ctx, key) },
		func(versions []etl.Version, err error) {
			h.versions, h.err = versions, err
			columns := []grid.Column{{IsPinned: true}}
			for _, v := range versions {
				columns = append(columns, grid.Column{Title: "version " + strconv.Itoa(v.Number)})
			}
			h.grid.SetTable(grid.Table[[]grid.Cell]{Columns: columns, Rows: buildComparisonRows(d.Columns(), versions), BuildCells: func(row []grid.Cell) []grid.Cell { return row }})
			h.grid.MoveToRow(0)
			h.selectCurrentVersion()
		})
}

// selectCurrentVersion moves the cursor to the last version that started at or before asOfTime.
func (h *historyPane) selectCurrentVersion() {
	startedCount := len(h.versions)
	for h.asOfTime != "" && startedCount > 1 && h.versions[startedCount-1].From > h.asOfTime {
		startedCount--
	}
	h.grid.MoveToColumn(startedCount)
}

// buildComparisonRows returns one row per column: changed fields, then unchanged fields, then control columns.
func buildComparisonRows(columns []etl.Column, versions []etl.Version) [][]grid.Cell {
	buildRow := func(name string, buildValueCell func(etl.Version) grid.Cell) []grid.Cell {
		row := []grid.Cell{{Text: name, Style: theme.Muted}}
		for _, v := range versions {
			row = append(row, buildValueCell(v))
		}
		return row
	}
	var changed, unchanged, control [][]grid.Cell
	for i, c := range columns {
		isChanged := func(v etl.Version) bool { return c.Role == etl.RoleField && i < len(v.IsChanged) && v.IsChanged[i] }
		row := buildRow(c.Name, func(v etl.Version) grid.Cell {
			if isChanged(v) {
				return buildCell(c.Role, v.Cells[i]).WithSymbol("~", changes.GetActionStyle(c.Action))
			}
			return buildCell(c.Role, v.Cells[i])
		})
		switch {
		case slices.ContainsFunc(versions, isChanged):
			row[0].Style = theme.Plain
			changed = append(changed, row)
		case c.Role == etl.RoleField:
			unchanged = append(unchanged, row)
		case c.Role != etl.RoleKey && c.Role != etl.RoleVersion:
			control = append(control, row)
		}
	}
	return slices.Concat(changed, unchanged, control, [][]grid.Cell{
		buildRow("made by", func(v etl.Version) grid.Cell {
			text := "SQL, or another tool"
			if v.LoadID > 0 {
				text = "load " + strconv.Itoa(v.LoadID)
			}
			if v.Line > 0 {
				text += ", " + fault.FormatLine(v.File, v.Line)
			}
			return grid.Cell{Text: text, Style: theme.Muted}
		}),
		buildRow("from file", func(v etl.Version) grid.Cell {
			if v.File == "" {
				return grid.Cell{}
			}
			return grid.Cell{Text: filepath.Base(v.File), Style: theme.Muted}
		}),
	})
}

func (h *historyPane) renderTitle() string {
	t := h.session.Theme
	if len(h.versions) == 0 {
		return ""
	}
	return t.Render(theme.Bold, display.FormatKey(h.versions[0].Key)) + t.Render(theme.Muted, " has "+fault.FormatCount(len(h.versions), "version"))
}

func (h *historyPane) renderHistory(width, height int) []string {
	t := h.session.Theme
	switch {
	case h.err != nil:
		return draw.RenderError(t, h.err, width)
	case len(h.versions) == 0 && h.historyExecutor.IsBusy():
		return nil
	case len(h.versions) == 0:
		return draw.WrapParagraph(t.Render(theme.Muted, "This row has no history. The unknown row is for facts that match no member."), width)
	}
	lines := renderTimeline(t, h.versions, h.asOfTime, width)
	if height > 12 {
		lines = append(lines, "")
	}
	return append(lines, h.grid.View(width, height-len(lines))...)
}

// minSegmentWidth is the width of a date label.
const minSegmentWidth = len(time.DateOnly) + 1

// timelineSegment is a version, or a gap during which the key was absent.
type timelineSegment struct {
	versionNumber                     int // 0 for a gap
	startTime, firstSeenTime, endTime value.Time
}

// listSegments returns a key's versions and the gaps between and after them.
func listSegments(versions []etl.Version) []timelineSegment {
	var segments []timelineSegment
	for i, v := range versions {
		segments = append(segments, timelineSegment{v.Number, v.From, max(v.From, v.FirstObservationTime), v.To})
		if last := i == len(versions)-1; last && v.To != "" {
			segments = append(segments, timelineSegment{0, v.To, v.To, ""})
		} else if !last && v.To != "" && v.To < versions[i+1].From {
			segments = append(segments, timelineSegment{0, v.To, v.To, versions[i+1].From})
		}
	}
	return segments
}

func (s timelineSegment) containsTime(at value.Time) bool {
	if at == "" {
		return s.endTime == ""
	}
	return s.startTime <= at && (s.endTime == "" || at < s.endTime)
}

// allocateWidths gives each segment minSegmentWidth, and distributes the rest by duration. Duration starts at firstSeenTime, because a
// version from 1900 would take all of the width.
func allocateWidths(segments []timelineSegment, availableWidth int) []int {
	lengths, total, closedCount := make([]float64, len(segments)), 0.0, 0
	for i, s := range segments {
		if s.endTime != "" {
			lengths[i] = max(s.endTime.ToTime().Sub(s.firstSeenTime.ToTime()).Seconds(), 1)
			total, closedCount = total+lengths[i], closedCount+1
		}
	}
	if last := len(segments) - 1; segments[last].endTime == "" {
		lengths[last] = max(total/float64(max(closedCount, 1)), 1)
		total += lengths[last]
	}
	extraWidth, out := max(availableWidth-minSegmentWidth*len(segments), 0), make([]int, len(segments))
	for i, length := range lengths {
		out[i] = minSegmentWidth + int(float64(extraWidth)*length/total)
	}
	return out
}

// renderTimeline renders a key's history as bars above their start dates. The bar that contains at is solid, and the timeline is
// scrolled to it.
func renderTimeline(t *theme.Theme, versions []etl.Version, at value.Time, width int) []string {
	segments, current := listSegments(versions), 0
	for i, s := range segments {
		if s.containsTime(at) {
			current = i
		}
	}
	maxSegments := max((width-4)/minSegmentWidth, 1)
	from := max(min(current-maxSegments/2, len(segments)-maxSegments), 0)
	visible := segments[from:min(from+maxSegments, len(segments))]
	bars, dates, end := " ", " ", ""
	if from > 0 {
		bars, dates = t.Render(theme.ShortcutKey, " ‹"), "  "
	}
	if from+len(visible) < len(segments) {
		end = t.Render(theme.ShortcutKey, "›")
	}
	for i, w := range allocateWidths(visible, width-4) {
		bars += renderSegment(t, visible[i], visible[i].containsTime(at), w)
		date := display.FormatTime(visible[i].startTime)
		if len(date) >= w {
			date = display.FormatTime(visible[i].startTime.Day())
		}
		dates += t.Render(theme.Muted, draw.AlignLeft(date, w))
	}
	return []string{bars + end, dates}
}

func renderSegment(t *theme.Theme, s timelineSegment, current bool, width int) string {
	label, fill, style, arrowHead := "v"+strconv.Itoa(s.versionNumber)+" ", "▒", theme.Muted, " "
	if current {
		fill, style = "█", theme.Accent
	}
	if s.versionNumber == 0 {
		label, fill, style = "gone ", "┄", theme.PunchThrough
	}
	if s.endTime == "" && s.versionNumber > 0 {
		arrowHead = "▶"
	}
	return t.Render(style, label+strings.Repeat(fill, max(width-len(label)-1, 0))+arrowHead)
}
