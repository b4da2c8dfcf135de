// Package inbox is the screen that lists the files of a job's pattern, and selects those to load.
package inbox

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/setting"
	"dimly/tui/component/theme"
	"dimly/tui/session"
	"dimly/tui/state"
)

// otherColumnsWidth is the approximate width of all the grid's columns but the file name.
const otherColumnsWidth = 52

type row struct {
	etl.InboxFile
	name     string // relative to the directory that all files share
	isLate   bool   // it is new, and a later date is loaded
	isMarked bool
}

type screen struct {
	session *session.Session
	grid    *grid.Grid[row]
	files   []etl.InboxFile // the listing that rows was built from
	rows    []row           // latest first
}

// New returns the screen.
func New(s *session.Session) session.Screen {
	sc := &screen{session: s, grid: grid.New[row](s.NewGridDependencies())}
	sc.grid.IsList, sc.grid.EmptyText = true, "No file matches the pattern yet."
	return sc
}

func (sc *screen) SyncState() tea.Cmd {
	if files := sc.session.Inbox.Files; !slices.Equal(files, sc.files) {
		sc.files = files
		sc.setRows(buildRows(files))
		sc.grid.MoveToRow(max(slices.IndexFunc(sc.rows, row.IsPending), 0))
	}
	return sc.grid.SyncRows()
}

func buildRows(files []etl.InboxFile) []row {
	rows, latestLoadedDate := make([]row, 0, len(files)), ""
	hasOneDirectory := !slices.ContainsFunc(files, func(f etl.InboxFile) bool { return filepath.Dir(f.Path) != filepath.Dir(files[0].Path) })
	for _, file := range slices.Backward(files) {
		r := row{InboxFile: file, name: file.Path, isLate: file.Date < latestLoadedDate && file.Status == etl.NewFile && file.Date != ""}
		if hasOneDirectory {
			r.name = filepath.Base(file.Path)
		}
		rows = append(rows, r)
		if file.Status != etl.NewFile {
			latestLoadedDate = max(latestLoadedDate, file.Date)
		}
	}
	return rows
}

func (sc *screen) setRows(rows []row) {
	sc.rows = rows
	sc.grid.SetTable(grid.Table[row]{Rows: rows, BuildCells: buildCells, Columns: []grid.Column{
		{Title: "mark"}, {Title: "status"}, {Title: "date"}, {Title: "file"}, {Title: "load", IsFlexible: true},
	}})
}

func buildStatusCell(status string) grid.Cell {
	switch cell := (grid.Cell{Text: status}); status {
	case string(etl.NewFile):
		return cell.WithSymbol("+", theme.Added)
	case string(etl.ChangedFile):
		return cell.WithSymbol("~", theme.Changed)
	default:
		return cell.WithSymbol("=", theme.Muted)
	}
}

func buildCells(r row) []grid.Cell {
	mark, date, load := grid.Cell{Text: "[ ]", Style: theme.Muted}, grid.Cell{Text: r.Date}, grid.Cell{Style: theme.Muted}
	if r.isMarked {
		mark = grid.Cell{Text: "[✓]", Style: theme.Accent}
	}
	if r.Date == "" {
		date = grid.Cell{Text: "none", Style: theme.Muted}
	}
	switch {
	case r.Status == etl.LoadedFile:
		load.Text = strconv.Itoa(r.LoadID)
	case r.Status == etl.ChangedFile:
		load.Text = "differs from " + strconv.Itoa(r.LoadID)
	case r.isLate:
		load.Text = "late"
	}
	return []grid.Cell{mark, buildStatusCell(string(r.Status)), date, {Text: r.name}, load}
}

// listPaths returns the paths of the rows that satisfy isIncluded, in date order.
func (sc *screen) listPaths(isIncluded func(row) bool) (paths []string) {
	for _, r := range slices.Backward(sc.rows) {
		if isIncluded(r) {
			paths = append(paths, r.Path)
		}
	}
	return paths
}

func (sc *screen) listMarkedPaths() []string {
	return sc.listPaths(func(r row) bool { return r.isMarked })
}

// setMarks marks the rows that satisfy isMarked, in a copy because the grid's tasks may read them.
func (sc *screen) setMarks(isMarked func(row) bool) {
	rows := slices.Clone(sc.rows)
	for i, r := range rows {
		rows[i].isMarked = isMarked(r)
	}
	sc.setRows(rows)
}

func (sc *screen) ListActions() []action.Action {
	s := sc.session
	selected, hasRow := sc.grid.GetSelectedRow()
	hasMarks, hasPending := sc.listMarkedPaths() != nil, slices.ContainsFunc(sc.rows, row.IsPending)
	requireRow := func(a action.Action) action.Action {
		return s.DisableWhileWriting(a).DisableIf(s.IsListingInbox(), "The files are still being listed.").DisableIf(!hasRow, "There is no file here.")
	}
	previewAll := requireRow(action.NewImmediate("n", "Preview the marked files, or else every new and changed one", sc.previewPendingFiles)).
		WithHint("preview all").DisableIf(!hasPending && !hasMarks, "Every file is loaded.")
	preview := requireRow(action.NewImmediate("enter", "Preview the marked files, or else the selected one", func() { sc.previewFiles([]string{selected.Path}) })).
		WithHint("preview one")
	if hasMarks {
		previewAll.Run, previewAll.Hint = action.WrapFunc(sc.previewMarkedFiles), ""
		preview.Run, preview.Hint = previewAll.Run, "preview"
	}
	return append([]action.Action{
		setting.NewFixAction(s, s.Inbox.Err), previewAll, preview,
		requireRow(action.NewImmediate("space", "Mark the file, or clear its mark", func() {
			sc.setMarks(func(r row) bool { return r.isMarked != (r.Path == selected.Path) })
		})).WithHint("mark"),
		requireRow(action.NewImmediate("a", "Mark every new and changed file, or clear the marks", func() {
			sc.setMarks(func(r row) bool { return !hasMarks && r.IsPending() })
		})),
		requireRow(action.NewImmediate("v", "Show the file's rows in Source", func() {
			s.SelectFiles(selected.Path)
			s.Step = state.SourceStep
		})).WithHint("view"),
		action.NewImmediate("r", "List the files again", s.OpenInbox).WithHint("refresh"),
		s.DisableWhileWriting(action.New("o", "Pick a source outside the inbox", func() tea.Cmd { return s.PromptFile("Another source", state.PreviewStep) })).
			WithHint("other file"),
	}, sc.grid.ListActions()...)
}

func (sc *screen) openPreview() {
	sc.setMarks(func(row) bool { return false })
	sc.session.Step = state.PreviewStep
}

func (sc *screen) previewPendingFiles() {
	sc.session.SelectPendingFiles(sc.files)
	sc.openPreview()
}

func (sc *screen) previewMarkedFiles() { sc.previewFiles(sc.listMarkedPaths()) }

// previewFiles previews paths. If they may be only some parts of a snapshot, it first offers the other parts.
func (sc *screen) previewFiles(paths []string) {
	newPreviewer := func(paths []string) func() {
		return func() { sc.session.PromptFileGrouping(paths, sc.openPreview) }
	}
	parts := sc.session.ExpandToAllParts(sc.files, paths)
	if len(parts) == len(paths) {
		newPreviewer(paths)()
		return
	}
	dates := state.ListFileNameDates(paths)
	dateLabel := cmp.Or(dates[0], "no date")
	if len(dates) > 1 {
		dateLabel = "their dates"
	}
	label := "All " + fault.FormatCount(len(parts), "file") + " of " + dateLabel
	sc.session.Dialogs.Push(dialog.NewChoice("Load the other parts too?", []string{"This job reads a load's files together, as one whole list."},
		dialog.Option{Label: label, Note: "they are parts of one list", OnSelect: newPreviewer(parts)},
		dialog.Option{Label: "Only the " + fault.FormatCount(len(paths), "chosen file"), Note: "in place of the others", OnSelect: newPreviewer(paths)},
	))
}

func (sc *screen) GetNextActionHint() string {
	pendingCount, markedCount := len(sc.listPaths(row.IsPending)), len(sc.listMarkedPaths())
	datedCount := len(sc.listPaths(func(r row) bool { return r.IsPending() && r.Date != "" }))
	switch {
	case sc.session.IsListingInbox():
		return ""
	case sc.session.Inbox.Err != nil || len(sc.rows) == 0:
		return "Press `r` to look again, or `o` to pick a file from elsewhere."
	case markedCount > 0:
		return "Press `enter` to preview " + fault.FormatCount(markedCount, "marked file") + ", or `a` to clear the marks."
	case pendingCount == 0:
		return fmt.Sprintf("Every file is loaded. `r` looks again, and `%s` shows the %s.", sc.session.GetStepKey(state.VersionsStep), sc.session.GetRowsLabel())
	case datedCount > 0 && datedCount < pendingCount:
		return "Press `n` to preview " + fault.FormatCount(datedCount, "dated file") + ". Undated files are a separate load."
	}
	return "Press `n` to preview " + fault.FormatCount(pendingCount, "file") + " to load, or mark some with `space`."
}

func (sc *screen) View(width, height int) []string {
	s, t := sc.session, sc.session.Theme
	var counts []string
	for _, status := range []string{string(etl.NewFile), string(etl.ChangedFile), string(etl.LoadedFile)} {
		if count := len(sc.listPaths(func(r row) bool { return string(r.Status) == status })); count > 0 {
			cell := buildStatusCell(status)
			counts = append(counts, t.Render(cell.Style, cell.Symbol+" "+fault.FormatNumber(count)+" "+status))
		}
	}
	summary := strings.Join(counts, "  ")
	pattern := draw.TruncateLeft(value.SanitizeForTerminal(s.Job.Source.Path), max(width-draw.MeasureWidth(summary)-12, 1))
	lines := []string{draw.JustifyLine(" "+t.Render(theme.Bold, "Inbox")+"  "+t.Render(theme.Muted, pattern), summary, width-1), ""}
	switch {
	case s.Inbox.Err != nil:
		return append(lines, draw.RenderError(t, s.Inbox.Err, width)...)
	case s.IsListingInbox() && len(sc.rows) == 0:
		return lines
	}
	// The grid clips a long name at its end, which is where the parts of a snapshot differ.
	var footer []string
	if selected, ok := sc.grid.GetSelectedRow(); ok && draw.MeasureWidth(selected.name) > width-otherColumnsWidth {
		footer = []string{" " + t.Render(theme.Muted, draw.TruncateLeft(value.SanitizeForTerminal(selected.name), width-2))}
	}
	gridHeight := height - len(lines) - len(footer)
	return slices.Concat(lines, draw.FitBlock(sc.grid.View(width, gridHeight), width, gridHeight), footer)
}
