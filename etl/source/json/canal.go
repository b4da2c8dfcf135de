package json

import (
	"slices"
	"strings"

	"dimly/etl/job"
	"dimly/etl/value"
)

func isCanalEvent(envelope object) bool {
	return envelope.hasMember("isDdl") && envelope.hasMember("type") && envelope.hasMember("table")
}

// parseCanalEvent reads one of Canal's flat messages.
func parseCanalEvent(message rawValue) event {
	envelope := message.parseObject()
	e := event{
		table:         tableName{0: envelope.getText("database"), 2: envelope.getText("table")},
		unixMillis:    findTime(envelope.getMember("es"), envelope.getMember("ts")),
		hasExactNulls: true,
		schema:        envelope.getMember("mysqlType"),
	}
	eventType, rows := strings.ToUpper(envelope.getText("type")), envelope.getMember("data").listElements()
	switch {
	case message.isNull():
		e.skipReason = tombstoneReason
	case eventType == "TRUNCATE":
		e.err = newTruncateError()
	case envelope.getText("isDdl") == "true":
		e.skipReason = ddlReason
	case eventType == "INIT": // Alibaba Cloud's initial snapshot
		e.operation = readOperation
	case slices.Contains([]string{"INSERT", "UPDATE", "DELETE"}, eventType):
		e.operation = strings.ToLower(eventType)
	case isCanalEvent(envelope) && len(rows) == 0:
		e.skipReason = markerReason
	default:
		e.err = newForeignEventError(job.CanalFormat)
	}
	if e.operation == "" {
		return e
	}
	for _, name := range envelope.getMember("pkNames").listElements() {
		e.keyNames = append(e.keyNames, name.getText())
	}
	for _, row := range rows {
		e.changes = append(e.changes, rowChange{row: row})
	}
	switch old := envelope.getMember("old").listElements(); {
	case e.operation != updateOperation:
	case len(old) != len(rows):
		e.unpairedImages = old
	default:
		for i := range old {
			e.changes[i].beforeImage = old[i]
		}
	}
	return e
}

// listCanalColumns reads MySQL's types. Canal writes every value as a string.
func listCanalColumns(schema rawValue) map[string]declaredColumn {
	columns, mysqlTypes := map[string]declaredColumn{}, schema.parseObject()
	for i := 0; i < len(mysqlTypes); i += 2 {
		typeName, _, _ := strings.Cut(strings.ReplaceAll(strings.ToLower(mysqlTypes[i+1].getText()), "(", " "), " ")
		valueType := value.Text
		switch typeName {
		case "tinyint", "smallint", "mediumint", "int", "integer", "bigint", "year", "bit":
			valueType = value.Integer
		case "decimal", "numeric", "float", "double", "real":
			valueType = value.Decimal
		case "date":
			valueType = value.Date
		case "datetime", "timestamp":
			valueType = value.Timestamp
		}
		columns[mysqlTypes[i].getText()] = declaredColumn{valueType: valueType}
	}
	return columns
}
