package sqlquery

import (
	"fmt"
	"testing"

	"dimly/etl/value"
)

type valueCase struct {
	declaredType, literal, expectedCell string
	expectedType                        value.Type
}

func listValueCases(kind string) []valueCase {
	common := []valueCase{
		{"BIGINT", "-9007199254740993", "-9007199254740993", value.Integer},
		{"INTEGER", "NULL", "", value.Integer},
		{"DOUBLE PRECISION", "0.30000000000000004", "0.30000000000000004", value.Decimal},
		{"DOUBLE PRECISION", "1e15", "1000000000000000", value.Decimal},
		{"DOUBLE PRECISION", "0.0000125", "0.0000125", value.Decimal},
		{"DOUBLE PRECISION", "1e300", "1e+300", value.Decimal},
		{"DECIMAL(10, 2)", "1234.56", "1234.56", value.Decimal},
		{"CHAR(10)", "'007'", "007", value.Text},
		{"VARCHAR(20)", "'Café 店 🚲'", "Café 店 🚲", value.Text},
		{"DATE", "'2024-03-04'", "2024-03-04", value.Date},
	}
	return append(common, map[string][]valueCase{
		"sqlite": {
			{"DATE", "'04/03/2024'", "04/03/2024", value.Date},
			{"DATETIME", "'2024-03-04T10:00:00+02:00'", "2024-03-04T10:00:00+02:00", value.Timestamp},
			{"REAL", "2", "2", value.Decimal},
			{"REAL", "-9e999", "-Infinity", value.Decimal},
			{"BOOLEAN", "1", "1", value.Boolean},
			{"BLOB", "x'6162'", "ab", value.Text},
			{"BLOB", "x'ff'", "!c", value.Text},
			{"BLOB", "x'4101'", "!c", value.Text},
			{"", "1.5", "1.5", ""},
		},
		"postgres": {
			{"BOOLEAN", "false", "false", value.Boolean},
			{"REAL", "1.1", "1.1", value.Decimal},
			{"REAL", "'NaN'", "NaN", value.Decimal},
			{"NUMERIC", "12345678901234567890.120", "12345678901234567890.120", value.Decimal},
			{"MONEY", "-1234567.05", "-1234567.05", value.Decimal},
			{"MONEY", "0.05", "0.05", value.Decimal},
			{"TIMESTAMPTZ", "'2024-03-04 10:00:00.25+05:30'", "2024-03-04 04:30:00.25", value.Timestamp},
			{"TIMESTAMP", "'2024-03-10 00:00:00'", "2024-03-10", value.Timestamp},
			{"TIMESTAMP", "'infinity'", "infinity", value.Timestamp},
			{"DATE", "'0044-03-15 BC'", "0044-03-15 BC", value.Date},
			{"INTERVAL", "'26 hours'", "26:00:00", value.Text},
			{"BYTEA", "'ab'", "ab", value.Text},
			{"BYTEA", `'\x4101'`, "!c", value.Text},
			{"INTEGER[]", "'{1,2}'", "{1,2}", value.Text},
		},
		"mysql": {
			{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615", value.Integer},
			{"TINYINT(1)", "5", "5", value.Integer},
			{"BIT(1)", "0", "0", value.Integer},
			{"BIT(12)", "2049", "2049", value.Integer},
			{"FLOAT", "1.1", "1.1", value.Decimal},
			{"FLOAT", "1234567", "1234567", value.Decimal},
			{"TIMESTAMP(3)", "'2024-03-04 10:00:00.250'", "2024-03-04 04:30:00.25", value.Timestamp},
			{"DATETIME(6)", "'2024-03-04 10:00:10'", "2024-03-04 10:00:10", value.Timestamp},
			{"DATETIME", "'2024-03-10'", "2024-03-10", value.Timestamp},
			{"DATETIME", "'0000-00-00'", "0000-00-00 00:00:00", value.Timestamp},
			{"DATE", "'0000-00-00'", "0000-00-00", value.Date},
			{"TIME", "'-26:00:01'", "-26:00:01", value.Text},
			{"VARCHAR(9) CHARACTER SET latin1", "'Café €'", "Café €", value.Text},
			{"ENUM('a', 'b')", "'b'", "b", value.Text},
			{"BLOB", "x'ff'", "!c", value.Text},
			{"BLOB", "x'4101'", "!c", value.Text},
		},
	}[kind]...)
}

func TestValuesAreInTheDefaultFormat(t *testing.T) {
	runOnDatabases(t, allKinds, func(t *testing.T, db *testDatabase) {
		switch db.kind {
		case "postgres": // defaults that would each change a value
			for _, setting := range []string{"DateStyle = 'German'", "TimeZone = 'Asia/Tokyo'", "extra_float_digits = -3", "bytea_output = 'escape'",
				"client_encoding = 'LATIN1'", "IntervalStyle = 'iso_8601'"} {
				db.exec("ALTER DATABASE " + db.name + " SET " + setting)
			}
		case "mysql":
			db.exec("SET time_zone = '+05:30', sql_mode = ''")
		}
		for i, c := range listValueCases(db.kind) {
			name := fmt.Sprint("t", i)
			db.exec("CREATE TABLE "+name+" (c "+c.declaredType+")", "INSERT INTO "+name+" VALUES ("+c.literal+")")
			actual, metadata, err := db.readTable(name)
			if err != nil || actual != c.expectedCell || metadata.Types[0] != c.expectedType {
				t.Errorf("%+v: actual %q, types %q and error %v", c, actual, metadata.Types, err)
			}
		}
	})
}

func TestMoneyOfOtherLocales(t *testing.T) {
	for _, c := range []struct {
		amount   string
		scale    int
		expected string
	}{{"-1.234,50 €", 2, "-1234.50"}, {"($0.05)", 2, "-0.05"}, {"￥1,234", 0, "1234"}, {"د.ك. 1,234.500-", 3, "-1234.500"}} {
		if actual := string(appendMoney(nil, []byte(c.amount), c.scale)); actual != c.expected {
			t.Errorf("%+v: actual %s", c, actual)
		}
	}
}
