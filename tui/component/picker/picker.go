// Package picker provides the file selection dialog.
package picker

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/task"
)

// Picker is a dialog whose text field filters a directory listing or specifies a path, a pattern or a server's address.
type Picker struct {
	dialog.Base
	Title         string
	BaseDirectory string      // relative paths are resolved against it
	Kinds         []EntryKind // listed while the filter is empty; a filter matches files of any kind
	CurrentName   string      // the cursor starts on the entry after this one
	// DirectoryNote, if set, offers the listed directory itself, with this note.
	DirectoryNote string
	// OnMultiSelect, if set, lets the user mark data files. It receives two or more, ordered by the dates in their names.
	OnMultiSelect func(paths []string) tea.Cmd

	onSelect        func(path string) tea.Cmd
	taskExecutor    *task.Executor
	pathField       dialog.TextField
	list            dialog.List
	listedDirectory string // the directory, as typed, that entries were read from
	entries         []Entry
	optionPaths     []string // for each option, the path of its data file, or ""
	markedPaths     []string
	isFiltering     bool // the last key was typed into a name, so a space is text
	err             error
}

// New returns a picker that passes the selected path to onSelect. The caller must then call StartListing.
func New(tasks *task.Runner, onSelect func(path string) tea.Cmd) *Picker {
	return &Picker{onSelect: onSelect, taskExecutor: tasks.NewExecutor(""), pathField: dialog.NewTextField("")}
}

// StartListing reads the directory that the text field names.
func (p *Picker) StartListing() tea.Cmd {
	p.listedDirectory, _ = filepath.Split(p.pathField.Text())
	p.entries, p.err, p.list = nil, nil, dialog.List{}
	if job.IsAddress(p.pathField.Text()) {
		p.taskExecutor.Abort()
		p.applyFilter()
		return nil
	}
	dir := job.ExpandVariables(p.resolvePath(p.listedDirectory))
	return task.StartAndApply(p.taskExecutor, func(task.Context) ([]Entry, error) { return ListDirectory(dir) },
		func(entries []Entry, err error) {
			p.entries, p.err = entries, err
			p.applyFilter()
		})
}

func (p *Picker) resolvePath(input string) string {
	input = ExpandPath(strings.TrimSpace(input))
	if filepath.IsAbs(input) || job.IsAddress(input) || strings.HasPrefix(input, "${") {
		return input
	}
	return filepath.Join(p.BaseDirectory, input)
}

// listEntries returns the directory's entries, with the files that are not of p.Kinds last, so that a filter prefers the others.
func (p *Picker) listEntries() []Entry {
	var preferred, others []Entry
	for _, e := range append(slices.Clip(p.entries), Entry{Name: "..", Kind: Directory}) {
		if e.Kind == Directory || slices.Contains(p.Kinds, e.Kind) {
			preferred = append(preferred, e)
		} else {
			others = append(others, e)
		}
	}
	return append(preferred, others...)
}

func (p *Picker) applyFilter() {
	dir, input := filepath.Split(p.pathField.Text())
	p.list, p.optionPaths = dialog.List{}, nil
	note := p.describeTypedLocation()
	if note != "" {
		p.list.Options, p.optionPaths = []dialog.Option{{Label: "Open it", Note: note, Run: func() tea.Cmd { return p.selectPath(dir + input) }}}, []string{""}
	}
	for _, e := range p.listEntries() {
		isExcluded := input == "" && e.Kind != Directory && !slices.Contains(p.Kinds, e.Kind)
		isMatch, _ := filepath.Match(input, e.Name)
		if isExcluded || note != "" && e.Kind == Directory || !isMatch && !strings.Contains(strings.ToLower(e.Name), strings.ToLower(input)) {
			continue
		}
		option := dialog.Option{Label: e.Name, Note: e.FormatNote(), Run: func() tea.Cmd { return p.selectPath(dir + e.Name) }}
		if e.Kind == Directory {
			option.Label += string(filepath.Separator)
			option.Run = func() tea.Cmd {
				p.pathField.SetText(filepath.Clean(dir+e.Name) + string(filepath.Separator))
				return p.StartListing()
			}
		}
		if index := len(p.list.Options); e.Name == input {
			p.list.CursorIndex = index
		} else if dir+input == "" && e.Kind != Directory && index > 0 && p.list.Options[index-1].Label == p.CurrentName {
			p.list.CursorIndex = index
		}
		if dir == "" && e.Name == p.CurrentName {
			option.Note += ", open now"
		}
		path := ""
		if e.Kind == DataFile {
			path = job.ExpandVariables(p.resolvePath(dir + e.Name))
		}
		p.list.Options, p.optionPaths = append(p.list.Options, option), append(p.optionPaths, path)
	}
	if p.DirectoryNote != "" && (input == "" || input == ".") {
		option := dialog.Option{Label: "." + string(filepath.Separator), Note: p.DirectoryNote, Run: func() tea.Cmd { return p.selectPath(dir + ".") }}
		if input == "." {
			p.list.CursorIndex = len(p.list.Options)
		}
		p.list.Options, p.optionPaths = append(p.list.Options, option), append(p.optionPaths, "")
	}
}

// mayNameUnlistedFile reports whether the text could name a file that is not listed: a hidden file, a quoted path, or a file in a
// directory that has not been read.
func (p *Picker) mayNameUnlistedFile() bool {
	_, input := filepath.Split(p.pathField.Text())
	return input != "" && (p.taskExecutor.IsBusy() || p.err != nil || input[0] == '.' || input != filepath.Base(p.resolvePath(p.pathField.Text())))
}

func (p *Picker) selectPath(input string) tea.Cmd {
	p.Close()
	return p.onSelect(p.resolvePath(input))
}

// Update implements dialog.Dialog.
func (p *Picker) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch key := press.String(); {
	case key == "esc":
		p.Close()
	case key == "space" && p.OnMultiSelect != nil && !p.isFiltering:
		p.toggleMark()
	case key == "enter" && p.hasPassword():
	case key == "enter" && len(p.markedPaths) > 0 && !p.isOnDirectory():
		return p.selectMarkedPaths()
	case key == "enter" && len(p.list.Options) == 0 && p.mayNameUnlistedFile():
		return p.selectPath(p.pathField.Text())
	case key == "enter":
		return p.list.RunSelected()
	case key == "tab" && p.list.CursorIndex == 0 && p.describeTypedLocation() != "":
	case key == "tab" && len(p.list.Options) > 0:
		p.pathField.SetText(p.listedDirectory + p.list.Options[p.list.CursorIndex].Label)
		return p.StartListing()
	case p.list.HandleKey(key):
		p.isFiltering = false
	case p.pathField.Update(msg):
		dir, input := filepath.Split(p.pathField.Text())
		if p.isFiltering = input != ""; dir != p.listedDirectory {
			return p.StartListing()
		}
		if !p.taskExecutor.IsBusy() {
			p.applyFilter()
		}
	}
	return nil
}

// View implements dialog.Dialog.
func (p *Picker) View(t *theme.Theme, width, height int) []string {
	rowCount, field := min(height-4, 12), p.pathField.View(t, "type part of a name, a path, a pattern or a server's address", width-2)
	optionLines := p.renderOptions(t, width-2, rowCount)
	switch {
	case p.hasPassword():
		field = " " + t.Render(theme.ShortcutKey, "›") + t.RenderMarkup(theme.Muted, " hidden: `ctrl+u` clears it")
		optionLines = draw.RenderError(t, job.NewPasswordError(), width-2)
	case p.err != nil && len(optionLines) == 0:
		optionLines = draw.RenderError(t, p.err, width-2)
	case len(optionLines) == 0 && !p.taskExecutor.IsBusy():
		optionLines = []string{t.Render(theme.Muted, "  No file matches.")}
	}
	hints := []string{"↑↓ choose", "tab complete", "enter open", "esc back"}
	if len(p.markedPaths) > 0 {
		hints[2] = "enter open " + fault.FormatNumber(len(p.markedPaths))
	}
	if p.OnMultiSelect != nil && !p.isFiltering {
		hints = slices.Insert(hints, 2, "space mark")
	}
	return draw.RenderBox(t, p.Title, t.RenderKeyHints(hints...), append([]string{field, ""}, draw.FitBlock(optionLines, width-2, rowCount)...), width)
}

// renderOptions renders the list, with a check mark before each marked file.
func (p *Picker) renderOptions(t *theme.Theme, width, height int) []string {
	options := p.list.Options
	defer func() { p.list.Options = options }()
	p.list.Options = slices.Clone(options)
	for i := range options {
		if slices.Contains(p.markedPaths, p.optionPaths[i]) {
			p.list.Options[i].Label = "✓ " + options[i].Label
		} else if len(p.markedPaths) > 0 {
			p.list.Options[i].Label = "  " + options[i].Label
		}
	}
	return p.list.View(t, width, height)
}

// toggleMark marks the data file at the cursor or clears its mark, and moves down.
func (p *Picker) toggleMark() {
	if len(p.list.Options) == 0 || p.optionPaths[p.list.CursorIndex] == "" {
		return
	}
	if path := p.optionPaths[p.list.CursorIndex]; slices.Contains(p.markedPaths, path) {
		p.markedPaths = slices.DeleteFunc(p.markedPaths, func(other string) bool { return other == path })
	} else {
		p.markedPaths = append(p.markedPaths, path)
	}
	if next := p.list.CursorIndex + 1; next < len(p.optionPaths) && p.optionPaths[next] != "" {
		p.list.CursorIndex = next
	}
}

func (p *Picker) isOnDirectory() bool {
	return len(p.list.Options) > 0 && strings.HasSuffix(p.list.Options[p.list.CursorIndex].Label, string(filepath.Separator))
}

func (p *Picker) selectMarkedPaths() tea.Cmd {
	p.Close()
	if len(p.markedPaths) == 1 {
		return p.onSelect(p.markedPaths[0])
	}
	slices.SortFunc(p.markedPaths, func(a, b string) int {
		dateA, _ := etl.ParseFileNameDate(a)
		dateB, _ := etl.ParseFileNameDate(b)
		return cmp.Or(cmp.Compare(dateA, dateB), cmp.Compare(a, b))
	})
	return p.OnMultiSelect(p.markedPaths)
}

// describeTypedLocation returns a note if the text is an address, a pattern or a variable, and otherwise "".
func (p *Picker) describeTypedLocation() string {
	text := p.pathField.Text()
	switch {
	case job.IsAddress(text):
		return "connects, and lists the tables"
	case strings.ContainsAny(text, "*?["):
		if etl.IsPattern(p.resolvePath(text)) {
			return "as a pattern: every file that matches"
		}
	case strings.Contains(filepath.Base(text), "${"):
		return "with the environment's value"
	}
	return ""
}

// passwordPattern matches an address with a password, even before its @ is typed. A port is digits or a variable.
var passwordPattern = regexp.MustCompile(`(?i)://[^:/@\[]*:\d*[^\d/?,$]|://.*(:.*@|password=)`)

func (p *Picker) hasPassword() bool { return passwordPattern.MatchString(p.pathField.Text()) }
