package source

import (
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// The limits on a source, which bound the memory for reading it.
const (
	MaxCellBytes   = 4 << 20
	MaxRowBytes    = 16 << 20
	MaxColumnCount = 16384
)

// NewTooLongError refuses a cell or a row, as subject says, of more than limit bytes.
func NewTooLongError(subject string, limit int) *fault.Error {
	return fault.New(fault.Refused, "the %s is longer than %d MiB, which is the limit", subject, limit>>20)
}

// NewTooWideError refuses a row of more than MaxColumnCount cells.
func NewTooWideError() *fault.Error {
	return fault.New(fault.Refused, "the row has more than %s, which is the limit", fault.FormatCount(MaxColumnCount, "column"))
}

// QuoteRow formats the start of a row as delimited text, for a detail line of an error.
func QuoteRow(cells []string, delimiter rune) string {
	const maxLength = 120
	var text strings.Builder
	for i := 0; i < len(cells) && text.Len() <= 4*maxLength; i++ {
		if i > 0 {
			text.WriteRune(delimiter)
		}
		cell := cells[i][:min(len(cells[i]), 4*maxLength)]
		if strings.ContainsAny(cell, "\"\r\n"+string(delimiter)) {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		text.WriteString(cell)
	}
	runes := []rune(text.String())
	if len(runes) > maxLength {
		runes = append(runes[:maxLength], '…')
	}
	return "the row: " + value.SanitizeForTerminal(string(runes))
}
