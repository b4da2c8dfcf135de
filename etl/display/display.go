// Package display formats counts, values, times and command lines for the workbench and the command line.
package display

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// NullSymbol represents a NULL cell.
const NullSymbol = "∅"

// FormatEstimate is like fault.FormatNumber, but if isEstimate is set it rounds n to two digits and prefixes "about".
func FormatEstimate(n int, isEstimate bool) string {
	if !isEstimate {
		return fault.FormatNumber(n)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(n), 'g', 2, 64), 64)
	return "about " + fault.FormatNumber(int(rounded))
}

// FormatValue formats v, sanitized for a terminal.
func FormatValue(v value.Value) string {
	if v.IsNull() {
		return NullSymbol
	}
	return value.SanitizeForTerminal(v.String())
}

// FormatKey formats a natural key, sanitized for a terminal.
func FormatKey(key []value.Value) string {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = FormatValue(part)
	}
	return strings.Join(parts, " · ")
}

// FormatTime formats t with a precision of one second.
func FormatTime(t value.Time) string {
	return value.SanitizeForTerminal(string(t[:min(len(t), len(time.DateTime))]))
}

// FormatSentence capitalizes an engine message, and sanitizes it for a terminal.
func FormatSentence(text string) string {
	word, _, _ := strings.Cut(text, " ")
	if text == "" || strings.ContainsAny(word, "._/") { // an identifier or path, which is case-sensitive
		return value.SanitizeForTerminal(text)
	}
	first, size := utf8.DecodeRuneInString(text)
	return value.SanitizeForTerminal(string(unicode.ToUpper(first)) + text[size:])
}

// ListColumnNames returns the name of each of columns.
func ListColumnNames(columns []job.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// FormatShellCommand joins args into a POSIX shell command, and quotes those that contain special characters.
func FormatShellCommand(args []string) string {
	unquotedPattern := regexp.MustCompile(`^[\pL\pN_./=:+,@-]+$`)
	words := slices.Clone(args)
	for i, word := range words {
		if !unquotedPattern.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
