package main

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// newTextCell returns a cell for s, or NULL if s is empty.
func newTextCell[S ~string](s S) value.Value {
	if s == "" {
		return value.Value{}
	}
	return value.Str(string(s))
}

// newOrdinalCell returns a cell for a line or load number, or NULL if n is 0 (unknown).
func newOrdinalCell(n int) value.Value {
	if n == 0 {
		return value.Value{}
	}
	return value.Int(int64(n))
}

// buildKeyCells returns one cell per key column, with NULL for any part that is missing from key.
func buildKeyCells(j *job.Job, key []value.Value) []value.Value {
	cells := make([]value.Value, len(j.Keys))
	copy(cells, key)
	return cells
}

func filterChangedFields(fields []etl.FieldChange) []etl.FieldChange {
	return slices.DeleteFunc(slices.Clone(fields), func(field etl.FieldChange) bool { return field.OldValue == field.NewValue })
}

// formatLocation formats file and line as error messages do.
func formatLocation(file string, line int) string {
	return (&fault.Error{File: file, Line: line}).FormatLocation()
}

func formatChange(from, to value.Value) string {
	return display.FormatValue(from) + " → " + display.FormatValue(to)
}

func listColumnNames(columns []etl.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

func measureFieldNameWidth(columns []etl.Column) (width int) {
	for _, column := range columns {
		if column.Role == etl.RoleField {
			width = max(width, ansi.StringWidth(value.SanitizeForTerminal(column.Name)))
		}
	}
	return width
}

// formatLabel pads name to width, so that the values after it are aligned.
func formatLabel(name string, width int) string {
	name = value.SanitizeForTerminal(name)
	return name + strings.Repeat(" ", max(width-ansi.StringWidth(name), 0)) + columnSeparator
}
