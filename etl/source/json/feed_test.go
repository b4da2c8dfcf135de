package json_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/sourcetest"
	"dimly/etl/value"
)

const canalUpdate = `{"data":[{"id":"2","city":"Lima"}],"old":[{"id":"1"}],"database":"shop","table":"stores","es":1704067200250,"ts":1704067209000,` +
	`"isDdl":false,"type":"UPDATE","pkNames":["id"],"mysqlType":{"id":"int(11) unsigned","city":"varchar(20)"}}`

const debeziumWithSchema = `{"schema":{"fields":[{"field":"after","fields":[{"field":"id","type":"int32"},
{"field":"day","name":"io.debezium.time.Date"},{"field":"at","name":"io.debezium.time.MicroTimestamp"},
{"field":"zoned","name":"io.debezium.time.ZonedTimestamp"},{"field":"clock","name":"org.apache.kafka.connect.data.Time"},
{"field":"price","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
{"field":"rate","name":"io.debezium.data.VariableScaleDecimal"}]}]},
"payload":{"op":"r","ts_ms":1704067200000,"source":{"ts_ms":0,"table":"stores"},"before":null,"after":
{"id":1,"day":-1,"at":1529507596945104,"zoned":"2024-01-01T01:30:00+02:00","clock":49510250,"price":"z8c=","rate":{"scale":4,"value":"fQ=="}}}}`

func formatCanalEvent(table, eventType, data, old string) string {
	return fmt.Sprintf(`{"data":%s,"old":%s,"database":"shop","table":%q,"es":1704067200000,"isDdl":%t,"type":%q,"pkNames":["id"]}`+"\n",
		data, old, table, data == "null", eventType)
}

func formatDebeziumEvent(connector, operation, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":%q,"db":"shop","schema":"public","table":"stores","ts_ms":1704067200000},`+
		`"op":%q,"ts_ms":1704099999000}`+"\n", before, after, connector, operation)
}

func buildFeedOptions(format job.Format, table string, keys ...string) source.Options {
	return source.Options{
		Settings: job.Source{Format: format, Table: table}, KeyColumns: keys,
		ExpectedColumns: []string{"id", "city", job.EventTimeColumn, job.OperationColumn},
	}
}

type feedCase struct {
	name, content string
	options       source.Options
	expected      string // without the header, and with @ for the usual time
}

func checkFeeds(t *testing.T, cases []feedCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			actual := strings.TrimPrefix(sourcetest.DumpContent(t, "feed.jsonl", c.content, c.options), "id|city|dimly_event_time|dimly_operation / ")
			sourcetest.CheckDump(t, actual, strings.ReplaceAll(c.expected, "@", "|2024-01-01|"))
		})
	}
}

func TestCanal(t *testing.T) {
	const rows = `[{"id":"1","city":"Lima"},{"id":"2","city":null}]`
	byID, insert := buildFeedOptions(job.CanalFormat, "", "id"), formatCanalEvent("stores", "INSERT", rows, "null")
	twoTables := formatCanalEvent("orders", "INSERT", `[{"no":"9"}]`, "null") + insert
	afterLoad := buildFeedOptions(job.CanalFormat, "staff", "id")
	afterLoad.HasPreviousLoad = true
	checkFeeds(t, []feedCase{
		{"rows and DDL", formatCanalEvent("other", "CREATE", "null", "null") + insert + formatCanalEvent("stores", "DELETE", rows, "null"), byID,
			"1:1|Lima@insert / 2:2|@insert / 3:1|Lima@delete / 4:2|@delete / skipped 1 DDL"},
		{"changed key", canalUpdate, byID, "1:1|Lima|2024-01-01 00:00:00.25|delete / 2:2|Lima|2024-01-01 00:00:00.25|update"},
		{"changed primary key without a job", canalUpdate, source.Options{}, "1:1|Lima|…|delete / 2:2|Lima|…|update"},
		{"changed primary key that is not the job's", canalUpdate, buildFeedOptions(job.CanalFormat, "", "city"), "1:2|Lima|2024-01-01 00:00:00.25|update"},
		{"computed key", formatCanalEvent("stores", "UPDATE", rows, `[{"city":"Oslo"},{}]`), buildFeedOptions(job.CanalFormat, ""),
			"1:1|Oslo@delete / 2:1|Lima@update / 3:2|@update"},
		{"unpaired key", formatCanalEvent("stores", "UPDATE", rows, `[{"id":"7"}]`), byID, "1:!a key changed…(line 1 of the file)"},
		{"unpaired field", formatCanalEvent("stores", "UPDATE", rows, `[{"city":"Oslo"}]`), byID, "1:1|Lima@update / 2:2|@update"},
		{"partial update", insert + formatCanalEvent("stores", "UPDATE", `[{"id":"1"}]`, "null"), byID, "… / 3:!city the update lacks this column…"},
		{"truncate", insert + formatCanalEvent("stores", "TRUNCATE", "null", "null"), byID, "… / 3:!the table was truncated…(line 2 of the file)"},
		{"several tables", twoTables, byID, "refused: …several tables: shop.orders, shop.stores…"},
		{"one of several tables", twoTables, buildFeedOptions(job.CanalFormat, "shop.stores", "id"),
			"1:1|Lima@insert / 2:2|@insert / skipped 1 events of tables other than shop.stores"},
		{"unknown table", twoTables, buildFeedOptions(job.CanalFormat, "staff", "id"), `refused: …no event of the table "staff", only of: shop.orders…`},
		{"table without events", twoTables, afterLoad, "skipped 2 events of tables other than staff"},
		{"no format", insert, buildFeedOptions("", "", "id"), "refused: …Set format under source to canal-json…"},
		{"wrong format", insert, buildFeedOptions(job.DebeziumFormat, "", "id"), "refused: …not a debezium-json event…"},
	})
}

func TestDebezium(t *testing.T) {
	const lima, markers = `{"id":1,"city":"Lima"}`, "null\n{\"schema\":null,\"payload\":null}\n{\"ts_ms\":5}\n{\"status\":\"END\",\"id\":\"7\"}\n"
	byID := buildFeedOptions(job.DebeziumFormat, "public.stores", "id")
	checkFeeds(t, []feedCase{
		{"markers", markers + formatDebeziumEvent("mysql", "c", "null", lima), source.Options{},
			"1:1|Lima@insert / skipped 2 tombstones / skipped 2 heartbeats and transaction markers"},
		{"changed key", formatDebeziumEvent("mysql", "u", lima, `{"id":2,"city":"Oslo"}`), byID, "1:1|Lima@delete / 2:2|Oslo@update"},
		{"null before-image", formatDebeziumEvent("postgresql", "u", "null", lima), byID, "1:1|Lima@update"},
		{"partial before-image", formatDebeziumEvent("postgresql", "u", `{"id":1,"city":null}`, lima), buildFeedOptions(job.DebeziumFormat, "", "id", "city"),
			"1:1|Lima@update"},
		{"deletion with only a key", formatDebeziumEvent("postgresql", "d", `{"id":1}`, "null"), byID, "1:1|@delete"},
		{"deletion without a row", formatDebeziumEvent("postgresql", "d", "null", "null"), byID, "1:!the delete event has no row…"},
		{"unavailable value", formatDebeziumEvent("postgresql", "u", "null", `{"id":1,"city":"__debezium_unavailable_value"}`), byID,
			"1:!city the value is __debezium_unavailable_value…"},
		{"truncate", formatDebeziumEvent("postgresql", "t", "null", "null"), byID, "1:!the table was truncated…"},
		{"logical types", debeziumWithSchema, source.Options{},
			"… / 1:1|1969-12-31|2018-06-20 15:13:16.945104|2023-12-31 23:30:00|13:45:10.25|-123.45|0.0125@read"},
	})
}

func TestFeedMetadata(t *testing.T) {
	table, err := sourcetest.OpenContent(t, "feed", canalUpdate, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if table.Settings.Format != job.CanalFormat || !slices.Equal(table.KeyColumns, []string{"id"}) ||
		!slices.Equal(table.Types, []value.Type{value.Integer, value.Text, value.Timestamp, value.Text}) {
		t.Errorf("actual %+v", table.Metadata)
	}
}
