package dialog

import (
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Checklist is a selection dialog with a text filter, for long lists.
type Checklist struct {
	Base
	Title      string
	Paragraphs []string // sanitized paragraphs
	// IsOrdered numbers the checked options, for a selection whose order is significant.
	IsOrdered bool
	// ShowsFullNote repeats the selected option's note, untruncated, below the list.
	ShowsFullNote bool

	options        []Option
	checkedIndexes []int
	isMultiSelect  bool
	isModified     bool
	onAccept       func(checkedIndexes []int) tea.Cmd
	filterField    TextField
	list           List
	visibleIndexes []int // the options that match the filter
}

// NewSingleSelect returns a checklist that selects one option. The cursor starts on options[index].
func NewSingleSelect(title string, options []Option, index int, accept func(index int) tea.Cmd) *Checklist {
	c := &Checklist{Title: title, options: options, filterField: NewTextField(""), onAccept: func(checkedIndexes []int) tea.Cmd { return accept(checkedIndexes[0]) }}
	c.applyFilter(index)
	return c
}

// NewMultiSelect returns a checklist that selects any number of options. accept receives their indexes in the order of selection.
func NewMultiSelect(title string, options []Option, checkedIndexes []int, accept func(checkedIndexes []int) tea.Cmd) *Checklist {
	c := &Checklist{Title: title, options: options, checkedIndexes: slices.Clone(checkedIndexes), isMultiSelect: true, filterField: NewTextField(""), onAccept: accept}
	c.applyFilter(-1)
	return c
}

// applyFilter lists the options whose labels match the filter, or else those whose notes do, and moves the cursor to options[index].
func (c *Checklist) applyFilter(index int) {
	input := strings.ToLower(c.filterField.Text())
	matches := func(text string) bool { return containsAllWords(text, input) }
	hasLabelMatch := slices.ContainsFunc(c.options, func(o Option) bool { return matches(o.Label) })
	c.visibleIndexes, c.list.Options, c.list.CursorIndex = nil, nil, 0
	for i, o := range c.options {
		if !matches(o.Label) && (hasLabelMatch || !matches(o.Note)) {
			continue
		}
		if i == index || index < 0 && strings.EqualFold(o.Label, input) {
			c.list.CursorIndex = len(c.visibleIndexes)
		}
		o.Label = c.formatCheckbox(i) + o.Label
		c.visibleIndexes, c.list.Options = append(c.visibleIndexes, i), append(c.list.Options, o)
	}
}

func (c *Checklist) formatCheckbox(option int) string {
	switch position := slices.Index(c.checkedIndexes, option); {
	case !c.isMultiSelect:
		return ""
	case position < 0:
		return "[ ] "
	case c.IsOrdered:
		return "[" + strconv.Itoa(position+1) + "] "
	}
	return "[✓] "
}

// Update implements Dialog.
func (c *Checklist) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch key := press.String(); {
	case key == "esc":
		c.Close()
	case key == "enter":
		return c.acceptSelection()
	case key == "space" && c.isMultiSelect:
		c.toggleSelected()
	case c.list.HandleKey(key):
	case c.filterField.Update(msg):
		c.applyFilter(-1)
	}
	return nil
}

func (c *Checklist) toggleSelected() {
	if len(c.visibleIndexes) == 0 {
		return
	}
	option := c.visibleIndexes[c.list.CursorIndex]
	if position := slices.Index(c.checkedIndexes, option); position >= 0 {
		c.checkedIndexes = slices.Delete(c.checkedIndexes, position, position+1)
	} else {
		c.checkedIndexes = append(c.checkedIndexes, option)
	}
	c.isModified = true
	c.filterField.SetText("")
	c.applyFilter(option)
}

// acceptSelection also checks the option at the cursor, if a filter is set or no other option was checked.
func (c *Checklist) acceptSelection() tea.Cmd {
	if c.filterField.Text() != "" || !c.isModified && len(c.checkedIndexes) == 0 {
		if len(c.visibleIndexes) == 0 {
			return nil
		}
		if option := c.visibleIndexes[c.list.CursorIndex]; !slices.Contains(c.checkedIndexes, option) {
			c.checkedIndexes = append(c.checkedIndexes, option)
		}
	}
	c.Close()
	return c.onAccept(c.checkedIndexes)
}

// View implements Dialog.
func (c *Checklist) View(t *theme.Theme, width, height int) []string {
	lines := wrapParagraphs(c.Paragraphs, width)
	lines = append(lines[:min(len(lines), max(height-8, 0))], c.filterField.View(t, "type to filter the list", width-2), "")
	var footer []string
	if c.ShowsFullNote {
		note := ""
		if len(c.visibleIndexes) > 0 {
			note = c.list.Options[c.list.CursorIndex].Note
		}
		footer = renderFooter(t, []string{value.SanitizeForTerminal(note)}, width, min(height, 12))
	}
	rowCount := max(min(height-2-len(lines)-len(footer), len(c.options), max(height/2, 12)), 1)
	optionLines := c.list.View(t, width-2, rowCount)
	if len(optionLines) == 0 {
		optionLines = []string{t.Render(theme.Muted, "  No item matches.")}
	}
	hints := t.RenderKeyHints("↑↓ choose", "enter accept", "esc back")
	if c.isMultiSelect {
		hints = t.RenderKeyHints("↑↓ choose", "space select", "enter accept", "esc back")
	}
	return draw.RenderBox(t, value.SanitizeForTerminal(c.Title), hints, slices.Concat(lines, draw.FitBlock(optionLines, width-2, rowCount), footer), width)
}
