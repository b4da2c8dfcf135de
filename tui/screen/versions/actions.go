package versions

import (
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/state"
)

func (sc *screen) ListActions() []action.Action {
	d, q := sc.session.Dimension, &sc.query
	refresh := action.NewImmediate("r", "Read the table again", sc.session.CloseDimension)
	if d == nil {
		return []action.Action{refresh}
	}
	toggle := func() { sc.historyPane.isFocused = !sc.historyPane.isFocused }
	if sc.historyPane.isFocused {
		back := action.NewImmediate("esc tab", "Back to the dimension", toggle).WithHint("back")
		return append([]action.Action{back, sc.newFactsAction(), sc.historyPane.grid.NewShowRowAction()}, sc.historyPane.grid.ListActions()...)
	}
	times := listLoadTimes(d)
	previous, following := findAdjacentTimes(times, value.Time(q.AsOfTime))
	buildTimeSetter := func(to value.Time) func() { return func() { q.AsOfTime, q.IncludesAllVersions = string(to), false } }
	return append([]action.Action{
		action.NewImmediate("esc", "Clear the search, the filters and the time", func() { *q = etl.Query{} }).WithHint("clear").
			DisableIf(*q == etl.Query{}, "Nothing is filtered."),
		action.NewImmediate("/ &", "Show only a key, or the rows that contain some text", sc.promptSearch).WithHint("search"),
		action.NewImmediate("v", "Show only keys with several versions, or all again", func() { q.IsMultiVersionOnly = !q.IsMultiVersionOnly }).WithHint("changed keys"),
		action.NewImmediate("a", "Show every version, or only the open ones", func() { q.IncludesAllVersions, q.AsOfTime = !q.IncludesAllVersions, "" }).WithHint("all"),
		action.NewImmediate("[", "Step back in time, to the load before", buildTimeSetter(previous)).DisableIf(previous == "", "There is no earlier load."),
		action.NewImmediate("]", "Step forward in time, to the next load", buildTimeSetter(following)).DisableIf(q.AsOfTime == "", "This is the table as it is now."),
		action.NewImmediate("t", "Show the table as of any date", sc.promptAsOf).WithHint("as of"),
		action.NewImmediate("enter tab", "Enlarge the key's history", toggle).DisableIf(len(sc.historyPane.versions) == 0, "No key is selected."),
		sc.newFactsAction(),
		action.NewImmediate("S", "Sort by the column: ascending, descending, or by key again", sc.cycleSort).WithHint("sort").
			DisableIf(len(sc.columnOrder) == 0, "There are no columns yet."),
		sc.session.DisableUnlessRewritable(action.NewImmediate("J", "Join the key with another key of the same member", sc.promptJoin)).
			WithHint("join").DisableIf(len(sc.historyPane.versions) == 0, "No key is selected."),
		refresh,
	}, append(sc.grid.ListExportActions(), sc.grid.ListNavigationActions()...)...)
}

// newFactsAction returns the action that lists the facts of the version at the cursor, in the pane that has the focus.
func (sc *screen) newFactsAction() action.Action {
	s, h := sc.session, sc.historyPane
	row, ok := sc.grid.GetSelectedRow()
	if index := max(h.grid.GetColumnIndex()-1, 0); h.isFocused && index < len(h.versions) {
		row = h.versions[index].Row
	}
	return action.NewImmediate("F", "Show the facts of the version", func() {
		s.FactVersion = &state.VersionRef{TechnicalKey: row.SK, Label: "the unknown row"}
		if row.SK != 0 {
			s.FactVersion.Label = display.FormatKey(row.Key)
		}
		if index := slices.IndexFunc(h.versions, func(v etl.Version) bool { return v.SK == row.SK }); index >= 0 {
			s.FactVersion.Label += ", version " + strconv.Itoa(h.versions[index].Number)
		}
		s.OpenAuxiliaryScreen(state.FactsStep)
	}).WithHint("facts").DisableIf(!ok, "No key is selected.").DisableIf(job.IsAddress(s.Job.ResolveDatabase()), "This database has no fact tables.")
}

// listLoadTimes returns the distinct load times in ascending order, which may differ from the order of the loads.
func listLoadTimes(d *state.Dimension) []value.Time {
	var times []value.Time
	for _, entry := range d.ListEffectiveLoads() {
		times = append(times, entry.LoadTime)
	}
	slices.Sort(times)
	return slices.Compact(times)
}

// findAdjacentTimes returns the times before and after at. "" means now, and replaces the last of times.
func findAdjacentTimes(times []value.Time, at value.Time) (previous, following value.Time) {
	for _, t := range times[:max(len(times)-1, 0)] {
		if at == "" || t < at {
			previous = t
		} else if t > at && following == "" {
			following = t
		}
	}
	return previous, following
}

func (sc *screen) promptSearch() {
	before := sc.query.SearchText
	prompt := dialog.NewInput("Search", before, func(string) tea.Cmd { return nil })
	prompt.Placeholder = "a key, or any text"
	prompt.OnChange = func(text string) error {
		sc.query.SearchText = text
		return nil
	}
	prompt.OnCancel = func() { sc.query.SearchText = before }
	sc.session.Dialogs.Push(prompt)
}

func (sc *screen) promptAsOf() {
	var at value.Time
	prompt := dialog.NewInput("Show the table as of", sc.query.AsOfTime, func(string) tea.Cmd {
		sc.query.AsOfTime, sc.query.IncludesAllVersions = string(at), false
		return nil
	})
	prompt.Placeholder = "a date such as 2024-01-31; empty is now"
	prompt.Validate = func(text string) error {
		at = ""
		if text == "" {
			return nil
		}
		t, err := value.ParseTime(text)
		at = value.NewTime(t)
		return err
	}
	sc.session.Dialogs.Push(prompt)
}

func (sc *screen) cycleSort() {
	q, name := &sc.query, sc.displayedListingKey.dimension.Columns()[sc.columnOrder[sc.grid.GetColumnIndex()]].Name
	switch {
	case q.SortColumn != name:
		q.SortColumn, q.IsDescending = name, false
	case !q.IsDescending:
		q.IsDescending = true
	default:
		q.SortColumn, q.IsDescending = "", false
	}
}

// renderStatusLine describes the query, with one marker per load.
func (sc *screen) renderStatusLine(width int) string {
	t, q := sc.session.Theme, sc.query
	parts := []string{t.Render(theme.Bold, "Now")}
	if q.AsOfTime != "" {
		parts[0] = t.Render(theme.Changed, "As of "+display.FormatTime(value.Time(q.AsOfTime)))
	}
	if q.IncludesAllVersions {
		parts[0] = t.Render(theme.Bold, "Every version")
	} else if times := listLoadTimes(sc.session.Dimension); len(times) > 1 {
		parts = append([]string{renderLoadMarkers(t, times, value.Time(q.AsOfTime))}, parts...)
	}
	if sc.omittedMemberCount > 0 {
		parts = append(parts, t.Render(theme.Muted, fault.FormatNumber(sc.omittedMemberCount)+" first seen later"))
	}
	if q.IsMultiVersionOnly {
		parts = append(parts, t.Render(theme.Accent, "keys with several versions"))
	}
	if q.SearchText != "" {
		parts = append(parts, t.Render(theme.Accent, "containing "+value.SanitizeForTerminal(fault.Quote(q.SearchText))))
	}
	return draw.JustifyLine(" "+strings.Join(parts, "  "), t.Render(theme.Muted, sc.grid.FormatPosition()), width-1)
}

func renderLoadMarkers(t *theme.Theme, times []value.Time, at value.Time) string {
	const maxMarkers = 7
	current := len(times) - 1
	for at != "" && current >= 0 && times[current] > at {
		current--
	}
	from := max(min(current-maxMarkers/2, len(times)-maxMarkers), 0)
	var marks []string
	for i := from; i < min(from+maxMarkers, len(times)); i++ {
		switch {
		case i == current:
			marks = append(marks, t.Render(theme.ShortcutKey, "●"))
		case i == from && from > 0, i == from+maxMarkers-1 && i < len(times)-1:
			marks = append(marks, t.Render(theme.Muted, "…"))
		default:
			marks = append(marks, t.Render(theme.Muted, "○"))
		}
	}
	return strings.Join(marks, t.Render(theme.Border, "─"))
}
