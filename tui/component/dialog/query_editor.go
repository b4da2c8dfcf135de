package dialog

import (
	"regexp"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

var lastWordPattern = regexp.MustCompile(`[\pL\pN_]*$`)

// QueryEditor is a dialog that reads a SQL query.
type QueryEditor struct {
	Base
	textArea    textarea.Model
	identifiers []string // completion candidates
	onSubmit    func(sql string) tea.Cmd
}

// NewQueryEditor returns an editor on sql, which completes names and passes the result to run.
func NewQueryEditor(sql string, names []string, run func(string) tea.Cmd) *QueryEditor {
	area := textarea.New()
	area.Prompt, area.ShowLineNumbers, area.MaxHeight, area.MaxWidth = " ", false, 0, 0
	area.SetStyles(textarea.Styles{})
	area.KeyMap.InsertNewline.SetKeys("ctrl+j", "alt+enter", "shift+enter")
	area.KeyMap.Paste.SetEnabled(false) // the terminal handles pasting; this binding would run a clipboard program
	area.Focus()
	area.SetValue(sql)
	return &QueryEditor{Base: Base{IsDocked: true}, textArea: area, identifiers: names, onSubmit: run}
}

// Update implements Dialog.
func (e *QueryEditor) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch press.String() {
	case "esc":
		e.Close()
	case "enter":
		if sql := strings.TrimSpace(e.textArea.Value()); sql != "" {
			e.Close()
			return e.onSubmit(sql)
		}
	case "tab":
		if prefix, candidates := e.findCompletions(); len(candidates) > 0 {
			e.textArea.InsertString(string([]rune(candidates[0])[len([]rune(prefix)):]))
		}
	default:
		e.textArea, _ = e.textArea.Update(msg)
	}
	return nil
}

// findCompletions returns the word before the cursor, and the longer identifiers that start with it.
func (e *QueryEditor) findCompletions() (prefix string, candidates []string) {
	line := []rune(strings.Split(e.textArea.Value(), "\n")[e.textArea.Line()])
	prefix = lastWordPattern.FindString(string(line[:min(e.textArea.Column(), len(line))]))
	length := len([]rune(prefix))
	for _, name := range e.identifiers {
		if runes := []rune(name); len(runes) > length && strings.EqualFold(string(runes[:length]), prefix) {
			candidates = append(candidates, name)
		}
	}
	return prefix, candidates
}

// View implements Dialog.
func (e *QueryEditor) View(t *theme.Theme, width, height int) []string {
	e.textArea.SetWidth(width - 3)
	e.textArea.SetHeight(min(height-3, 8))
	_, candidates := e.findCompletions()
	lines := append(strings.Split(e.textArea.View(), "\n"), " "+t.Render(theme.Muted, value.SanitizeForTerminal(strings.Join(candidates, "  "))))
	return draw.RenderBox(t, "Query", t.RenderKeyHints("enter run", "tab complete", "ctrl+j new line", "esc back"), lines, width)
}
