package inbox_test

import (
	"testing"

	"dimly/etl/source/inbox"
)

func TestParseFileNameDate(t *testing.T) {
	for name, expected := range map[string]string{
		"stores_2024-01-31.csv":            "2024-01-31",
		"2023/stores20240131.csv.gz":       "2024-01-31",
		"2024-02-29/stores.csv":            "",
		"stores_2024_01_31_v2.csv":         "2024-01-31",
		"stores_2024-01-31T13-45-10.csv":   "2024-01-31 13:45:10",
		"stores_20240131_1345.csv":         "2024-01-31 13:45:00",
		"sp500 31 Jan 2024.csv":            "2024-01-31",
		"stores_31-01-2024.csv":            "2024-01-31",
		"stores_01-02-2024.csv":            "",
		"stores_2024-02-30.csv":            "",
		"stores_2024-01-01_2024-01-07.csv": "",
		"order_120240131.csv":              "",
	} {
		if actual, ok := inbox.ParseFileNameDate(name); ok != (expected != "") || ok && actual != expected {
			t.Errorf("%s: actual %q, %t; expected %q", name, actual, ok, expected)
		}
	}
}
