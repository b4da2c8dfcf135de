package json

import (
	"context"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
)

// The values of job.OperationColumn, with job.DeleteOperation.
const insertOperation, updateOperation, readOperation = "insert", "update", "read"

// The reasons for skipping an event.
const ddlReason, markerReason, tombstoneReason = "DDL", "heartbeats and transaction markers", "tombstones"

// event is one message of a change feed.
type event struct {
	skipReason string       // why it changes no row, or ""
	err        *fault.Error // why it is a bad row
	table      tableName    // empty if it names none

	operation  string
	unixMillis int64 // in milliseconds since 1970; 0 if it has none
	changes    []rowChange
	keyNames   []string
	// unpairedImages holds before-images whose rows are unknown: Canal omits that of a row that did not change, which shifts the others.
	unpairedImages []rawValue
	schema         rawValue // the columns' declarations, or nil
	// hasExactNulls is false if a null in a before-image may mean that the database did not log the column.
	hasExactNulls bool
}

// rowChange is an event's effect on one row.
type rowChange struct {
	row         rawValue // the after-image, or the before-image of a deletion
	beforeImage rawValue // an update's earlier values, perhaps of only some columns; or nil
}

// declaredColumn is a column's type in an event's schema.
type declaredColumn struct {
	valueType value.Type
	decode    func(rawValue) ([]byte, *fault.Error) // for a value that is not null; nil if it is read as plain JSON
}

// tableName holds a table's database, schema and name. The first two may be "".
type tableName [3]string

func (n tableName) String() string {
	return strings.Join(slices.DeleteFunc(n[:], func(part string) bool { return part == "" }), ".")
}

// matchesSetting reports whether the table setting selects this table, ignoring letter case.
func (n tableName) matchesSetting(setting string) bool {
	return setting == "" || slices.ContainsFunc([]tableName{{2: n[2]}, {0: n[0], 2: n[2]}, {1: n[1], 2: n[2]}, n}, func(form tableName) bool {
		return strings.EqualFold(form.String(), setting)
	})
}

// findTime returns the first of times that is positive. Old versions of Debezium give a snapshot's rows the time 0.
func findTime(times ...rawValue) int64 {
	for _, raw := range times {
		if milliseconds, ok := raw.parseInteger(); ok && milliseconds > 0 {
			return milliseconds
		}
	}
	return 0
}

func newTruncateError() *fault.Error {
	return fault.New(fault.Refused, "the table was truncated, and the event does not list the deleted rows").
		WithHint("Remove the event, and load a full snapshot with missing_keys: close.")
}

func newForeignEventError(format job.Format) *fault.Error {
	return fault.New(fault.Refused, "the record is not a %s event", format).WithSetting("format").WithHint("Check format under source.")
}

// detectFeed returns the format of the first change event among the first records, or else job.JSONFormat.
func detectFeed(ctx context.Context, file *source.File, settings job.Source) job.Format {
	const maxRecordCount = 1000
	format, recordCount := job.JSONFormat, 0
	// An error is returned again when the file is decoded.
	_ = readRecords(ctx, file, settings, func(r record) error {
		envelope := r.value.parseObject()
		payload, _ := unwrapPayload(envelope)
		switch recordCount++; {
		case isCanalEvent(envelope):
			format = job.CanalFormat
		case isDebeziumChange(payload) && payload.getMember("source").isObject():
			format = job.DebeziumFormat
		case recordCount < maxRecordCount && (r.value == nil || findDebeziumSkipReason(payload) != ""): // nil is a malformed line
			return nil
		}
		return errStopReading
	})
	return format
}
