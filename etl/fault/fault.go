// Package fault defines the user-facing error type, which has a location, a message and a hint.
package fault

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// Kind classifies an error. Its value is the command's exit status.
type Kind int

// The kinds of error.
const (
	Failure Kind = 1 // an operating system, file or database error
	Usage   Kind = 2 // an invalid command or job
	Refused Kind = 3 // the data was rejected, and nothing was written
)

// Error is a message with a location and a hint. Every field but Message is optional.
type Error struct {
	Kind    Kind
	File    string
	Line    int
	Column  string
	Message string
	Details []string // one line each, shown under Message
	Hint    string   // the suggested action
	Setting string   // the job setting that would fix the error, so that the workbench can offer it
	Err     error    // the cause, for errors.Is and errors.As
}

// New returns an error of the given kind. A %w verb sets its cause.
func New(kind Kind, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Message: err.Error(), Err: errors.Unwrap(err)}
}

// WithLocation sets the file and line; 0 means no line.
func (e *Error) WithLocation(file string, line int) *Error {
	e.File, e.Line = file, line
	return e
}

// WithColumn sets the column.
func (e *Error) WithColumn(column string) *Error {
	e.Column = column
	return e
}

// WithHint sets the hint.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// WithSetting records the job setting that would fix the error.
func (e *Error) WithSetting(setting string) *Error {
	e.Setting = setting
	return e
}

// WithDetails appends detail lines.
func (e *Error) WithDetails(details ...string) *Error {
	e.Details = append(e.Details, details...)
	return e
}

// WithCause sets the cause without changing the message.
func (e *Error) WithCause(err error) *Error {
	e.Err = err
	return e
}

// FormatLocation returns the location, as in `stores.csv, line 3, column "city"`, or "".
func (e *Error) FormatLocation() string {
	var parts []string
	if e.File != "" {
		parts = append(parts, e.File)
	}
	if e.Line > 0 {
		parts = append(parts, FormatLine(e.File, e.Line))
	}
	if e.Column != "" {
		parts = append(parts, "column "+Quote(e.Column))
	}
	return strings.Join(parts, ", ")
}

func (e *Error) Error() string {
	var b strings.Builder
	if where := e.FormatLocation(); where != "" {
		b.WriteString(where + ": ")
	}
	b.WriteString(e.Message)
	for _, detail := range e.Details {
		b.WriteString("\n  " + detail)
	}
	if e.Hint != "" {
		b.WriteString("\n" + e.Hint)
	}
	return b.String()
}

func (e *Error) Unwrap() error { return e.Err }

// GetKind returns the kind of any error; one from outside this package is a Failure.
func GetKind(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return Failure
}

// Quote quotes text for a message, escaping control characters and truncating it to maxRunes.
func Quote(text string) string {
	const maxRunes = 60
	runeCount := 0
	for i := range text {
		runeCount++
		if runeCount > maxRunes {
			return strconv.Quote(text[:i]) + "…"
		}
	}
	return strconv.Quote(text)
}

// GetLineUnit returns what the numbers of the named source's rows count. It is "row" for a sheet or a query, whose names are like
// stores.xlsx[Sheet1], "record" for Parquet and JSON, and otherwise "line". It depends on the name alone, which the journal has.
func GetLineUnit(sourceName string) string {
	switch filepath.Ext(strings.TrimSuffix(strings.ToLower(sourceName), ".gz")) {
	case ".parquet", ".json", ".jsonl", ".ndjson":
		return "record"
	}
	if strings.HasSuffix(sourceName, "]") {
		return "row"
	}
	return "line"
}

// FormatLine returns "line 3", "row 3" or "record 3", as GetLineUnit selects.
func FormatLine(sourceName string, line int) string {
	return GetLineUnit(sourceName) + " " + strconv.Itoa(line)
}
