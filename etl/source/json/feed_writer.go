package json

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"time"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/source/logical"
)

// eventWriter writes a feed's events as rows, which it numbers from 1, since an event may have several.
type eventWriter struct {
	*feed
	writer           *buffered.Writer
	isKey            []bool // by column, whether it is one of the job's KeyColumns
	wasColumnPresent []bool // by column, whether an earlier row had it
	row, oldRow      []rawValue
	rowCount         int
	record           record // of the current event
}

func newEventWriter(f *feed, writer *buffered.Writer) *eventWriter {
	w := &eventWriter{feed: f, writer: writer, wasColumnPresent: make([]bool, len(f.tree.header))}
	for _, name := range f.tree.header {
		w.isKey = append(w.isKey, source.ContainsName(f.options.KeyColumns, name))
	}
	return w
}

func (w *eventWriter) writeEvent(r record, e event) error {
	w.writer.SetProgress(r.bytesRead)
	w.record = r
	switch {
	case e.skipReason != "":
		w.writer.RecordSkippedLine(e.skipReason, r.number, r.value[:min(len(r.value), 256)])
		return nil
	case e.err != nil:
	case e.unixMillis == 0:
		e.err = fault.New(fault.Refused, "the event has no time").WithHint("A feed must have ts_ms (Debezium), or es or ts (Canal).")
	case w.hasUnpairedKey(e):
		e.err = fault.New(fault.Refused, "a key changed, but the event has %d items in old for %d in data", len(e.unpairedImages), len(e.changes)).
			WithHint("Add an empty object to old for each row that did not change.")
	}
	if e.err != nil {
		w.writer.RejectRow(w.locateError(e.err))
		return w.endRow()
	}
	// The deletions come first, since one row's old key may be another's new key, as after SET id = id + 1.
	beforeErrors := make([]*fault.Error, len(e.changes))
	for i, c := range e.changes {
		var isKeyChanged bool
		if isKeyChanged, beforeErrors[i] = w.readOldRow(e, c); !isKeyChanged {
			continue
		}
		if err := w.writeRow(e, job.DeleteOperation, w.oldRow); err != nil {
			return err
		}
	}
	for i, c := range e.changes {
		values, rowError := w.tree.readRecord(c.row)
		if rowError = cmp.Or(rowError, beforeErrors[i]); rowError != nil {
			w.writer.RejectRow(w.locateError(rowError))
		}
		if err := w.writeRow(e, e.operation, values); err != nil {
			return err
		}
	}
	return nil
}

// readOldRow sets oldRow from c's before-image, and reports whether that may be another key's row.
func (w *eventWriter) readOldRow(e event, c rowChange) (isKeyChanged bool, err *fault.Error) {
	if !c.beforeImage.isObject() {
		return false, nil
	}
	values, err := w.tree.readRecord(c.row)
	w.row = append(w.row[:0], values...)
	if err == nil {
		values, err = w.tree.readRecord(c.beforeImage)
	}
	return err == nil && w.buildOldRow(e, values), err
}

// mayHoldKey reports whether a change in a column may change the row's key. If a step computes the key, any used column may.
func (w *eventWriter) mayHoldKey(e event, index int) bool {
	switch {
	case w.options.KeyColumns != nil:
		return w.isKey[index]
	case w.options.ExpectedColumns != nil && w.writer.IsColumnUsed(index):
		return true
	}
	return slices.Contains(e.keyNames, w.tree.header[index])
}

// buildOldRow sets oldRow to row, with the values that before states. It reports whether that may be another key's row.
// If the key is the same after all, row supersedes its deletion.
func (w *eventWriter) buildOldRow(e event, before []rawValue) bool {
	w.oldRow = append(w.oldRow[:0], w.row...)
	isChanged, hasKey := false, false
	for index, raw := range before {
		// PostgreSQL logs only the replica identity. Debezium fills the other columns with null or, if they are NOT NULL, with "".
		isUnknown := raw == nil || isUnavailable(raw) || !e.hasExactNulls && (raw.isNull() || string(raw) == `""`)
		if !isUnknown {
			w.oldRow[index] = raw
		}
		if w.mayHoldKey(e, index) {
			isChanged = isChanged || !bytes.Equal(w.oldRow[index], w.row[index])
			hasKey = hasKey || !w.oldRow[index].isNull()
		}
	}
	return isChanged && hasKey
}

func (w *eventWriter) hasUnpairedKey(e event) bool {
	return slices.ContainsFunc(e.unpairedImages, func(image rawValue) bool {
		values, _ := w.tree.readRecord(image) // the values before an error are enough
		for index, raw := range values {
			if raw != nil && w.mayHoldKey(e, index) {
				return true
			}
		}
		return false
	})
}

func (w *eventWriter) writeRow(e event, operation string, values []rawValue) error {
	for index, raw := range values {
		cell, err := w.decodeCell(index, raw)
		if raw == nil && operation == updateOperation && w.wasColumnPresent[index] && w.options.ExpectedColumns != nil {
			err = fault.New(fault.Refused, "the update lacks this column, which earlier events have").
				WithHint("Make the database log whole rows (binlog_row_image=FULL). If the column was dropped, remove it from the job.")
		}
		w.wasColumnPresent[index] = w.wasColumnPresent[index] || raw != nil
		if err != nil && (operation != job.DeleteOperation || w.isKey[index]) { // a deletion needs only its key
			w.writer.RejectCell(index, w.locateError(err))
		}
		w.writer.AppendCell(cell)
	}
	cell, err := logical.AppendTimestamp(nil, e.unixMillis, time.Millisecond)
	if err != nil {
		w.writer.RejectRow(w.locateError(err).WithColumn(job.EventTimeColumn))
	}
	w.writer.AppendCell(cell)
	w.writer.AppendString(operation)
	return w.endRow()
}

func (w *eventWriter) decodeCell(index int, raw rawValue) ([]byte, *fault.Error) {
	switch decode := w.columns[w.tree.header[index]].decode; {
	case raw.isNull():
		return nil, nil
	case isUnavailable(raw):
		return nil, fault.New(fault.Refused, "the value is __debezium_unavailable_value: the database did not log it").
			WithHint("Set REPLICA IDENTITY FULL on the table, or leave the column out of the job.")
	case raw.isObject():
		decimal := raw.parseObject()
		return decodeDecimal(decimal.getMember("value"), decimal.getMember("scale"))
	case decode != nil:
		return decode(raw)
	}
	return raw.formatCell()
}

// locateError adds the event's position in the file, since the error's line will be the row's ordinal.
func (w *eventWriter) locateError(err *fault.Error) *fault.Error {
	unit := "event"
	if w.record.isLine {
		unit = "line"
	}
	err.Message += fmt.Sprintf(" (%s %d of the file)", unit, w.record.number)
	return err
}

func (w *eventWriter) endRow() error {
	w.rowCount++
	return w.writer.EndRow(w.rowCount)
}
