package source_test

import (
	"errors"
	"strings"
	"testing"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
	"dimly/etl/value"
)

func openTable(t *testing.T, content string, settings job.Source) *source.Table {
	t.Helper()
	table, err := registry.Open(t.Context(), "-", source.Options{Settings: settings, Stdin: strings.NewReader(content)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { table.Close() })
	return table
}

// parseColumn parses cells as a load does: directly if possible, else after inference by two merged detectors. It returns their
// values, with ! for an invalid one, or the setting that a refusal names.
func parseColumn(t *testing.T, table *source.Table, typ value.Type, cells []string) string {
	t.Helper()
	column, err := table.NewColumnParser("c", typ)
	if err != nil {
		t.Fatal(err)
	}
	halves, needsInference := [2]*source.FormatDetector{table.NewFormatDetector("c", typ), table.NewFormatDetector("c", typ)}, false
	for i, cell := range cells {
		halves[i%2].Add(i+2, cell)
		_, err := column.Parse(cell)
		needsInference = needsInference || errors.Is(err, source.ErrFormatUnknown)
	}
	halves[0].Merge(halves[1])
	if needsInference {
		column, err = halves[0].InferFormat()
	}
	if f, ok := errors.AsType[*fault.Error](err); ok && f.Kind == fault.Refused && f.Line > 1 && f.Column == "c" {
		return f.Setting
	}
	var values []string
	for _, cell := range cells {
		if v, err := column.Parse(cell); err != nil {
			values = append(values, "!")
		} else {
			values = append(values, v.String())
		}
	}
	return strings.Join(values, "|")
}

func TestColumnHasOneFormatOrIsRefused(t *testing.T) {
	commaVotes, dayFirst := job.Source{DecimalMark: ","}, job.Source{DateFormat: "DD/MM/YYYY"}
	for _, c := range []struct {
		delimiter       string
		settings        job.Source
		typ             value.Type
		cells, expected string
	}{
		{",", job.Source{}, value.Decimal, "1.234|2", "1.234|2"},
		{",", job.Source{}, value.Decimal, "1,234|2", "decimal"},
		{",", job.Source{}, value.Decimal, "1,234|2.5", "1234|2.5"},
		{",", job.Source{}, value.Decimal, "1,234|2,5", "1.234|2.5"},
		{",", job.Source{}, value.Decimal, "1.234|1.234,5", "1234|1234.5"},
		{",", job.Source{}, value.Decimal, "1.5|2.5|3,5|n/a", "1.5|2.5|!|!"},
		{",", job.Source{}, value.Integer, "1,200|8", "1200|8"},
		{",", job.Source{}, value.Integer, "15.000|8", "decimal"},
		{",", job.Source{}, value.Integer, "15.000|8.000", "decimal"},
		{",", job.Source{}, value.Decimal, "4|4,10|7", "decimal"},
		{",", job.Source{}, value.Decimal, "4,5|4,10|7", "4.5|4.1|7"},
		{";", job.Source{}, value.Decimal, "4|4,10|7", "4|4.1|7"},
		{",", commaVotes, value.Decimal, "4|4,10|7", "4|4.1|7"},
		{",", job.Source{}, value.Integer, "15.000|1.200.000|8", "15000|1200000|8"},
		{";", job.Source{}, value.Decimal, "1.234|2", "decimal"},
		{";", job.Source{}, value.Decimal, "1.234|2,5", "1234|2.5"},
		{";", job.Source{}, value.Decimal, "1.234|2.5", "1.234|2.5"},
		{";", commaVotes, value.Decimal, "1.234|1,234", "1234|1.234"},
		{",", commaVotes, value.Decimal, "1.234|2.5", "1.234|2.5"},
		{",", commaVotes, value.Decimal, "1.234|2", "decimal"},
		{",", job.Source{}, value.Date, "03/04/2024", "date_format"},
		{",", job.Source{}, value.Date, "03/04/2024|31/01/2024|2024-01-02", "2024-04-03|2024-01-31|2024-01-02"},
		{",", job.Source{}, value.Date, "03/04/2024|01/31/2024", "2024-03-04|2024-01-31"},
		{",", job.Source{}, value.Date, "03/04/2024|01/31/2024|31/01/2024", "date_format"},
		{",", job.Source{}, value.Date, "04/04/2024|", "2024-04-04|"},
		{",", job.Source{}, value.Date, "3 Apr 2024|soon", "2024-04-03|!"},
		{",", dayFirst, value.Date, "03/04/2024", "2024-04-03"},
		{",", dayFirst, value.Date, "03/04/2024|01/31/2024", "date_format"},
	} {
		table := openTable(t, "a"+c.delimiter+"c\n", c.settings)
		if actual := parseColumn(t, table, c.typ, strings.Split(c.cells, "|")); actual != c.expected {
			t.Errorf("%s between %q with %+v: actual %s, expected %s", c.cells, c.delimiter, c.settings, actual, c.expected)
		}
	}
}

func TestDecimalCommaInOtherColumnMakesDotsAmbiguous(t *testing.T) {
	cells := []string{"1.250", "998"}
	for _, c := range []struct {
		otherCell, decimalMark, expected string
	}{{"12.5", "", "1.25|998"}, {"12,5", "", "decimal"}, {"12,5", ",", "1250|998"}, {"12,5", ".", "1.25|998"}} {
		table := openTable(t, "rent\tc\n"+c.otherCell+"\t1.250\n", job.Source{DecimalMark: c.decimalMark})
		if actual := parseColumn(t, table, value.Decimal, cells); actual != c.expected {
			t.Errorf("beside %s, with decimal %q: actual %s, expected %s", c.otherCell, c.decimalMark, actual, c.expected)
		}
	}
}
