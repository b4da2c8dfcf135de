package dialog

import (
	tea "charm.land/bubbletea/v2"

	"dimly/etl/value"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Question is a row of a Form.
type Question struct {
	Label       string
	Answer      string
	Explanation string // of Answer
	// CycleAnswer selects the next answer if delta is 1, and the previous one if it is -1.
	CycleAnswer func(delta int)
}

// Form is a dialog with several questions, whose answers are accepted together.
type Form struct {
	Base
	Title      string
	Paragraphs []string // sanitized paragraphs
	// ListQuestions returns at least one question. An answer may add or remove the questions after it.
	ListQuestions func() []Question
	OnAccept      func()
	// AlternativeOption, if it has a Label, is run by AlternativeKey in place of answering.
	AlternativeOption Option
	AlternativeKey    string
	list              List
}

// Update implements Dialog.
func (f *Form) Update(msg tea.Msg) tea.Cmd {
	press, _ := msg.(tea.KeyPressMsg)
	question := f.syncList()
	switch key := press.String(); key {
	case "esc":
		f.Close()
	case "enter":
		f.Close()
		f.OnAccept()
	case "right", "l", "space":
		question.CycleAnswer(1)
	case "left", "h":
		question.CycleAnswer(-1)
	case "j":
		f.list.HandleKey("down")
	case "k":
		f.list.HandleKey("up")
	default:
		if key == f.AlternativeKey && f.AlternativeOption.Run != nil {
			f.Close()
			return f.AlternativeOption.Run()
		}
		f.list.HandleKey(key)
	}
	return nil
}

// syncList lists the current questions, and returns the selected one.
func (f *Form) syncList() Question {
	questions := f.ListQuestions()
	f.list.Options, f.list.CursorIndex = nil, min(f.list.CursorIndex, len(questions)-1)
	for _, q := range questions {
		f.list.Options = append(f.list.Options, Option{Label: q.Label, Note: "‹ " + q.Answer + " ›"})
	}
	return questions[f.list.CursorIndex]
}

// View implements Dialog.
func (f *Form) View(t *theme.Theme, width, height int) []string {
	footer := renderFooter(t, []string{value.SanitizeForTerminal(f.syncList().Explanation)}, width, min(height, 16))
	lines := wrapParagraphs(f.Paragraphs, width)
	lines = append(lines[:min(len(lines), max(height-4-len(footer), 0))], "")
	f.list.hasAnswers = true
	lines = append(append(lines, f.list.View(t, width-2, height-2-len(lines)-len(footer))...), footer...)
	hints := []string{"↑↓ choose", "space change", "enter accept all"}
	if f.AlternativeOption.Label != "" {
		hints = append(hints, f.AlternativeKey+" "+f.AlternativeOption.Label)
	}
	return draw.RenderBox(t, value.SanitizeForTerminal(f.Title), t.RenderKeyHints(append(hints, "esc back")...), lines, width)
}
