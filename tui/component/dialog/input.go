package dialog

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Input is a dialog that reads one line of text.
type Input struct {
	Base
	Title       string
	Paragraphs  []string // sanitized paragraphs
	Placeholder string
	Field       TextField
	// OnChange, if set, is called after each edit. Its error is displayed, and keeps the dialog open.
	OnChange func(text string) error
	// Validate is like OnChange but is only called on enter, for text that is invalid while incomplete.
	Validate func(text string) error
	OnAccept func(text string) tea.Cmd
	OnCancel func()
	err      error
}

// NewInput returns a docked input with text as its initial value.
func NewInput(title, text string, accept func(string) tea.Cmd) *Input {
	return &Input{Base: Base{IsDocked: true}, Title: title, Field: NewTextField(text), OnAccept: accept}
}

// Update implements Dialog.
func (in *Input) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	switch press.String() {
	case "esc":
		in.Close()
		if in.OnCancel != nil {
			in.OnCancel()
		}
	case "enter":
		in.notifyChange()
		if in.err == nil && in.Validate != nil {
			in.err = in.Validate(in.getTrimmedText())
		}
		if in.err == nil {
			in.Close()
			return in.OnAccept(in.getTrimmedText())
		}
	default:
		if in.Field.Update(msg) {
			in.notifyChange()
		}
	}
	return nil
}

func (in *Input) notifyChange() {
	in.err = nil
	if in.OnChange != nil {
		in.err = in.OnChange(in.getTrimmedText())
	}
}

func (in *Input) getTrimmedText() string { return strings.TrimSpace(in.Field.Text()) }

// View implements Dialog.
func (in *Input) View(t *theme.Theme, width, height int) []string {
	lines := wrapParagraphs(in.Paragraphs, width)
	if in.err != nil {
		lines = draw.RenderError(t, in.err, width-2)
	}
	// The field is the last line, so that it does not move when the message above it changes.
	lines = append(lines[:min(len(lines), max(height-3, 0))], in.Field.View(t, in.Placeholder, width-2))
	return draw.RenderBox(t, value.SanitizeForTerminal(in.Title), t.RenderMarkup(theme.Muted, "`enter` accept  `esc` back"), lines, width)
}

// TextField is a single-line text input. Bubbles edits the text; View renders it, so that pasted text is sanitized.
type TextField struct {
	input textinput.Model
	// isSelected is true while the initial text is selected: typing replaces it, and any other key deselects it.
	isSelected bool
}

// NewTextField returns a field with text as its selected initial value.
func NewTextField(text string) TextField {
	f := TextField{input: textinput.New()}
	f.input.SetVirtualCursor(false)
	f.input.KeyMap.Paste.SetEnabled(false) // the terminal handles pasting; this binding would run a clipboard program
	f.input.CharLimit = 20_000             // the maximum length of an expression
	f.input.Focus()
	f.SetText(text)
	f.isSelected = text != ""
	return f
}

// Text returns the field's value.
func (f *TextField) Text() string { return f.input.Value() }

// SetText replaces the value, and moves the cursor to its end.
func (f *TextField) SetText(text string) {
	f.input.SetValue(text)
	f.input.CursorEnd()
	f.isSelected = false
}

// GetTextBeforeCursor returns the text before the cursor.
func (f *TextField) GetTextBeforeCursor() string {
	return string([]rune(f.Text())[:f.input.Position()])
}

// IsCursorInWord reports whether the cursor is on a letter or digit.
func (f *TextField) IsCursorInWord() bool {
	cursorText, _ := utf8.DecodeRuneInString(f.Text()[len(f.GetTextBeforeCursor()):])
	return unicode.IsLetter(cursorText) || unicode.IsDigit(cursorText) || cursorText == '_'
}

// InsertText inserts text at the cursor, replacing the replaceCount characters before it.
func (f *TextField) InsertText(replaceCount int, text string) {
	runes, index := []rune(f.Text()), f.input.Position()
	f.SetText(string(runes[:index-replaceCount]) + text + string(runes[index:]))
	f.input.SetCursor(index - replaceCount + utf8.RuneCountInString(text))
}

// Update applies msg to the value, and reports whether the value changed.
func (f *TextField) Update(msg tea.Msg) bool {
	before := f.Text()
	if press, isKey := msg.(tea.KeyPressMsg); f.isSelected && (!isKey || press.Text != "") {
		f.SetText("")
	}
	f.isSelected = false
	f.input, _ = f.input.Update(msg)
	return f.Text() != before
}

// View renders the field, scrolled so that the cursor is visible.
func (f *TextField) View(t *theme.Theme, placeholder string, width int) string {
	text, index := []rune(f.Text()), f.input.Position()
	before, cursorText, after := value.SanitizeForTerminal(string(text[:index])), " ", ""
	if index < len(text) {
		cursorText, after = value.SanitizeForTerminal(string(text[index])), value.SanitizeForTerminal(string(text[index+1:]))
	} else if len(text) == 0 {
		after = t.Render(theme.Muted, placeholder)
	}
	before = t.RenderRow(f.isSelected, theme.Plain, draw.TruncateLeft(before, width-6))
	return draw.TruncateRight(" "+t.Render(theme.ShortcutKey, "›")+" "+before+t.RenderBadge(cursorText)+after, width)
}
