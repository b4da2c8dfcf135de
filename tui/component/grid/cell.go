package grid

import (
	"strings"

	"dimly/etl/display"
	"dimly/etl/value"
	"dimly/tui/component/theme"
)

// Cell is one grid cell. The grid sanitizes its text.
type Cell struct {
	Text   string
	Style  theme.Style
	Symbol string // rendered before Text; excluded from sorting, copying and export

	typedValue value.Value
	isTyped    bool
}

// NewValueCell returns the cell for a typed value.
func NewValueCell(v value.Value, style theme.Style) Cell {
	if v.IsNull() {
		return Cell{Text: display.NullSymbol, Style: theme.Muted, isTyped: true}
	}
	return Cell{Text: v.String(), Style: style, typedValue: v, isTyped: true}
}

// NewTextCell returns the cell for source text. Empty text is NULL.
func NewTextCell(text string) Cell {
	if text == "" {
		return NewValueCell(value.Value{}, theme.Muted)
	}
	return Cell{Text: text}
}

// NewSymbolCell returns a cell that displays symbol, and is sorted, copied and exported as word.
func NewSymbolCell(symbol, word string, style theme.Style) Cell {
	return Cell{Text: symbol, Style: style, typedValue: value.Str(word), isTyped: true}
}

// WithSymbol returns a copy of the cell with symbol and style.
func (c Cell) WithSymbol(symbol string, style theme.Style) Cell {
	c.Symbol, c.Style = symbol, style
	return c
}

// getValue returns the underlying value, which Text may abbreviate.
func (c Cell) getValue() value.Value {
	if c.isTyped || c.Text == "" {
		return c.typedValue
	}
	return value.Str(c.Text)
}

func (c Cell) formatText() string {
	if c.Symbol != "" {
		return c.Symbol + " " + sanitizeCellText(c.Text)
	}
	return sanitizeCellText(c.Text)
}

// sanitizeCellText truncates text first, because a cell may contain megabytes and only one line is rendered.
func sanitizeCellText(text string) string {
	const maxBytes = 1024
	if len(text) > maxBytes {
		text = strings.ToValidUTF8(text[:maxBytes], "") + "…"
	}
	return value.SanitizeForTerminal(text)
}

// getCellOrEmpty returns cells[column], or an empty cell if column is out of range.
func getCellOrEmpty(cells []Cell, column int) Cell {
	if column >= len(cells) {
		return Cell{}
	}
	return cells[column]
}
