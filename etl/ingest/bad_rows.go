package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

type badRowCollector struct {
	rowCount             int
	causes               []*causeGroup
	firstKeylessRowError *fault.Error // the first whose key could not be parsed
}

type causeGroup struct {
	id         string
	firstError *fault.Error
	rowCount   int
	lines      []string // of the first rows after firstError, if they are in the same file
}

func (b *badRowCollector) addRow(row *Row) {
	const maxCauseCount, maxLineCount = 20, 5
	rowErr := row.Err
	b.rowCount++
	if b.firstKeylessRowError == nil && row.keySize == 0 && !row.isFooter {
		b.firstKeylessRowError = rowErr
	}
	id := rowErr.Column + "\x00" + stripQuotedText(rowErr.Message)
	i := slices.IndexFunc(b.causes, func(c *causeGroup) bool { return c.id == id })
	if i < 0 {
		if len(b.causes) < maxCauseCount {
			b.causes = append(b.causes, &causeGroup{id: id, firstError: rowErr, rowCount: 1})
		}
		return
	}
	c := b.causes[i]
	c.rowCount++
	if len(c.lines) < maxLineCount && rowErr.File == c.firstError.File {
		c.lines = append(c.lines, strconv.Itoa(rowErr.Line))
	}
}

func newBadCellError(err error, column string) *fault.Error {
	cellErr := fault.New(fault.Refused, "%w", err).WithColumn(column)
	if unit, ok := errors.AsType[*value.UnitError](err); ok {
		return cellErr.WithSetting("steps").WithHint(`Add {replace: {column: %q, find: %q, with: ""}} under steps, or use the type text.`, column, unit.Unit)
	}
	if cell, ok := errors.AsType[*value.CellError](err); ok && value.IsNullMarker(cell.Cell) {
		return cellErr.WithSetting("null_values").WithHint("If it means a missing value, set null_values under source to ['%s'].", cell.Cell)
	}
	return cellErr
}

// stripQuotedText removes the quoted cells from message, so that errors with one cause are equal.
func stripQuotedText(message string) string {
	before, _, found := strings.Cut(message, `"`)
	if !found {
		return message
	}
	quoted, err := strconv.QuotedPrefix(message[len(before):])
	if err != nil {
		return message
	}
	return before + stripQuotedText(strings.TrimPrefix(message[len(before)+len(quoted):], "…"))
}

// buildError returns the refusal that the bad rows cause, or nil.
func (b *badRowCollector) buildError(j *job.Job) *fault.Error {
	if b.rowCount == 0 {
		return nil
	}
	if j.BadRowPolicy == job.SkipBadRows {
		if b.firstKeylessRowError == nil || j.MissingKeyPolicy != job.CloseMissingKeys {
			return nil
		}
		err := *b.firstKeylessRowError
		return err.WithHint("This row cannot be skipped: its key cannot be read, so missing_keys: close might close a member that the file holds. Fix or remove the row.")
	}
	first := b.causes[0].firstError
	err := *first
	err.Kind = fault.Refused
	if b.rowCount > 1 {
		err = *fault.New(fault.Refused, "%s, so nothing was loaded", fault.FormatCount(b.rowCount, "bad row")).WithLocation(first.File, 0).WithSetting(first.Setting).WithCause(first)
		b.appendDetails(&err)
	}
	if err.Setting == "" {
		err.Setting = "bad_rows"
	}
	// Do not suggest skipping where a step or a setting would load the rows.
	needsEdit := slices.ContainsFunc(b.causes, func(c *causeGroup) bool {
		return c.firstError.Setting != "steps" && c.firstError.Setting != "null_values"
	})
	if needsEdit && !strings.Contains(err.Hint, "bad_rows") {
		err.Hint = strings.TrimSpace(err.Hint + " Fix the file, or set bad_rows: skip to load the other rows.")
	}
	return &err
}

func (b *badRowCollector) appendDetails(err *fault.Error) {
	remainingCount := b.rowCount
	for _, c := range b.causes {
		location := c.firstError
		line := strings.TrimPrefix(location.FormatLocation(), err.File+", ") + ": " + location.Message
		if c.rowCount > 1 {
			line += fmt.Sprintf(" (and %s like it", fault.FormatCount(c.rowCount-1, "row"))
			if len(c.lines) > 0 {
				line += ": " + fault.GetLineUnit(location.File) + " " + strings.Join(c.lines, ", ")
			}
			if len(c.lines) > 0 && len(c.lines) < c.rowCount-1 {
				line += ", …"
			}
			line += ")"
		}
		err.Details = append(err.Details, line)
		for _, detail := range location.Details {
			err.Details = append(err.Details, "  "+detail)
		}
		if !strings.Contains(err.Hint, location.Hint) {
			err.Hint = strings.TrimSpace(err.Hint + " " + location.Hint)
		}
		remainingCount -= c.rowCount
	}
	if remainingCount > 0 {
		err.Details = append(err.Details, "and "+fault.FormatCount(remainingCount, "row")+" for other reasons")
	}
}
