package json

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source/logical"
	"dimly/etl/value"
)

// unwrapPayload removes Kafka Connect's schema envelope, if there is one. A tombstone's payload is nil.
func unwrapPayload(envelope object) (payload object, schema rawValue) {
	if raw := envelope.getMember("payload"); raw != nil && (raw.isNull() || raw.isObject()) && !envelope.hasMember("op") {
		return raw.parseObject(), envelope.getMember("schema")
	}
	return envelope, nil
}

func isDebeziumChange(payload object) bool {
	return payload.getMember("op").isString() && (payload.hasMember("before") || payload.hasMember("after") || payload.hasMember("source"))
}

// findDebeziumSkipReason returns "" unless payload is one of the messages that are not about rows.
func findDebeziumSkipReason(payload object) string {
	status := payload.getText("status")
	switch {
	case payload == nil:
		return tombstoneReason
	case payload.hasMember("source") && (payload.hasMember("ddl") || payload.hasMember("tableChanges")):
		return ddlReason
	case payload.getText("op") == "m", len(payload) == 2 && payload.hasMember("ts_ms"), payload.hasMember("id") && (status == "BEGIN" || status == "END"):
		return markerReason
	}
	return ""
}

// parseDebeziumEvent reads the value of one of Debezium's messages.
func parseDebeziumEvent(message rawValue) event {
	payload, schema := unwrapPayload(message.parseObject())
	origin := payload.getMember("source").parseObject()
	connector := origin.getText("connector")
	e := event{
		table:         tableName{origin.getText("db"), origin.getText("schema"), origin.getText("table")},
		unixMillis:    findTime(origin.getMember("ts_ms"), payload.getMember("ts_ms")),
		schema:        schema,
		hasExactNulls: connector != "" && connector != "postgresql",
	}
	before, after := payload.getMember("before"), payload.getMember("after")
	switch operation := payload.getText("op"); {
	case !message.isObject() && !message.isNull():
		e.err = newForeignEventError(job.DebeziumFormat)
	case operation == "t" || strings.HasPrefix(strings.ToUpper(strings.TrimSpace(payload.getText("ddl"))), "TRUNCATE"):
		e.err = newTruncateError()
	case operation == "c":
		e.operation, e.changes = insertOperation, []rowChange{{row: after}}
	case operation == "r":
		e.operation, e.changes = readOperation, []rowChange{{row: after}}
	case operation == "u":
		e.operation, e.changes = updateOperation, []rowChange{{row: after, beforeImage: before}}
	case operation == "d":
		e.operation, e.changes = job.DeleteOperation, []rowChange{{row: before}}
	default:
		if e.skipReason = findDebeziumSkipReason(payload); e.skipReason == "" {
			e.err = newForeignEventError(job.DebeziumFormat)
		}
	}
	return e
}

// isUnavailable reports whether raw is Debezium's placeholder for a large value that an update did not change: as text, in an array,
// or as bytes in base64.
func isUnavailable(raw rawValue) bool {
	return bytes.Contains(raw, []byte(`"__debezium_unavailable_value"`)) || string(raw) == `"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`
}

// listDebeziumColumns reads the row's fields in a Kafka Connect schema.
func listDebeziumColumns(schema rawValue) map[string]declaredColumn {
	columns := map[string]declaredColumn{}
	for _, raw := range schema.parseObject().getMember("fields").listElements() {
		if image := raw.parseObject(); image.getText("field") == "after" || image.getText("field") == "before" {
			for _, raw := range image.getMember("fields").listElements() {
				field := raw.parseObject()
				columns[field.getText("field")] = declareDebeziumColumn(field)
			}
		}
	}
	return columns
}

func declareDebeziumColumn(field object) declaredColumn {
	name := strings.TrimPrefix(strings.TrimPrefix(field.getText("name"), "io.debezium.time."), "org.apache.kafka.connect.data.")
	unit := time.Millisecond
	if rest, ok := strings.CutPrefix(name, "Micro"); ok {
		name, unit = rest, time.Microsecond
	} else if rest, ok := strings.CutPrefix(name, "Nano"); ok {
		name, unit = rest, time.Nanosecond
	}
	switch name {
	case "Date":
		return declareIntegerColumn(value.Date, func(days int64) ([]byte, *fault.Error) { return logical.AppendDate(nil, days) })
	case "Timestamp":
		return declareIntegerColumn(value.Timestamp, func(count int64) ([]byte, *fault.Error) { return logical.AppendTimestamp(nil, count, unit) })
	case "Time":
		return declareIntegerColumn(value.Text, func(count int64) ([]byte, *fault.Error) { return logical.AppendTimeOfDay(nil, count, unit) })
	case "ZonedTimestamp":
		return declaredColumn{valueType: value.Timestamp, decode: decodeZonedTimestamp}
	case "Decimal":
		scale := slices.Clone(field.getMember("parameters").parseObject().getMember("scale")) // it outlives the event
		return declaredColumn{valueType: value.Decimal, decode: func(raw rawValue) ([]byte, *fault.Error) { return decodeDecimal(raw, scale) }}
	case "io.debezium.data.VariableScaleDecimal":
		return declaredColumn{valueType: value.Decimal}
	}
	return declaredColumn{}
}

func declareIntegerColumn(valueType value.Type, format func(int64) ([]byte, *fault.Error)) declaredColumn {
	return declaredColumn{valueType: valueType, decode: func(raw rawValue) ([]byte, *fault.Error) {
		if number, ok := raw.parseInteger(); ok {
			return format(number)
		}
		return raw, newSchemaMismatchError(raw)
	}}
}

func decodeZonedTimestamp(raw rawValue) ([]byte, *fault.Error) {
	if instant, err := time.Parse(time.RFC3339Nano, raw.getText()); err == nil {
		return logical.AppendInstant(nil, instant.Unix(), int64(instant.Nanosecond()))
	}
	return raw.formatCell()
}

// decodeDecimal reads the unscaled number's bytes in base64. With decimal.format=NUMERIC, raw is the number itself.
func decodeDecimal(raw, rawScale rawValue) ([]byte, *fault.Error) {
	if raw != nil && getKind(raw[0]) == numberKind {
		return raw, nil
	}
	unscaled, err := base64.StdEncoding.DecodeString(raw.getText())
	scale, hasScale := rawScale.parseInteger()
	if err != nil || !hasScale || scale != int64(int32(scale)) {
		return raw, newSchemaMismatchError(raw)
	}
	return logical.AppendBinaryDecimal(nil, unscaled, int(scale))
}

// isVariableScaleDecimal recognizes the struct by its members, so that it needs no schema.
func isVariableScaleDecimal(raw rawValue) bool {
	members := raw.parseObject()
	return len(members) == 4 && members.hasMember("scale") && members.getMember("value").isString()
}

func newSchemaMismatchError(raw rawValue) *fault.Error {
	return fault.New(fault.Refused, "the value %s does not have the type that the event's schema declares", fault.Quote(string(raw)))
}
