package profile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"dimly/etl/internal/jobtest"
	"dimly/etl/job"
	"dimly/etl/value"
)

func analyzeText(t testing.TB, content string, opts job.Source, maxRows int) *Profile {
	t.Helper()
	p, err := AnalyzeSource(t.Context(), jobtest.WriteSource(t, content), opts, maxRows)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestProfileProposesOnlyLosslessTypes(t *testing.T) {
	for _, c := range []struct {
		name, cells      string
		expectedType     value.Type
		expectedFormat   string
		expectsAmbiguity bool
	}{
		{cells: "1|-20|0|", expectedType: value.Integer},
		{cells: "1|2.50|.5|1.5e-3", expectedType: value.Decimal},
		{cells: "1.234|2.500", expectedType: value.Decimal},
		{cells: "1,234,567|1,000", expectedType: value.Integer, expectedFormat: "."},
		{cells: "1.234,5|1.000|7", expectedType: value.Decimal, expectedFormat: ","},
		{cells: "1,234|7", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "1,5|2.5", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "7|007", expectedType: value.Text},
		{cells: "7|+1555", expectedType: value.Text},
		{cells: "7|-", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "7|(2.50)|3.25-", expectedType: value.Decimal},
		{cells: "7|(212)", expectedType: value.Text},
		{cells: "7|１２", expectedType: value.Integer},
		{cells: "7|００７", expectedType: value.Text},
		{cells: "1.0|2.0", expectedType: value.Decimal},
		{cells: "7|NA", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "NULL|31/01/2024", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "NA|EU", expectedType: value.Text},
		{cells: "NA|NA", expectedType: value.Text},
		{cells: "Y|N|NA", expectedType: value.Text},
		{cells: "7|12E3", expectedType: value.Text},
		{cells: "10000000000000000000", expectedType: value.Text},
		{cells: "0.12345678901234567891", expectedType: value.Text},
		{cells: "555 123 456", expectedType: value.Text},
		{cells: "192.168.100.200", expectedType: value.Text},
		{cells: "|", expectedType: value.Text},
		{name: "PostalCode", cells: "38103", expectedType: value.Text},
		{cells: "2024-01-31", expectedType: value.Date},
		{cells: "2024-01-31|2024-01-31 00:00:00", expectedType: value.Timestamp},
		{cells: "31/01/2024|03/04/2024|2024-01-01", expectedType: value.Date, expectedFormat: "DD/MM/YYYY"},
		{cells: "1/31/2024 3:05 PM", expectedType: value.Timestamp, expectedFormat: "MM/DD/YYYY"},
		{cells: "03/04/2024", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "31/01/2024|01/31/2024", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "31/01/24", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "2024-01-31|2024-02-30", expectedType: value.Text},
		{cells: "20240131", expectedType: value.Text},
		{cells: "50569|80331", expectedType: value.Text},
		{cells: "1010|8020", expectedType: value.Text},
		{cells: "1989|2021", expectedType: value.Integer},
		{cells: "50000|62000", expectedType: value.Integer},
		{name: "salary", cells: "50569|80331", expectedType: value.Integer},
		{cells: "1,95E+13|7", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "4|4,10|7", expectedType: value.Text, expectsAmbiguity: true},
		{cells: strings.Repeat("4,10|", 10) + "7", expectedType: value.Decimal, expectedFormat: ","},
		{cells: "$5|$1,200.50", expectedType: value.Text, expectsAmbiguity: true},
		{cells: "12 %|7%", expectedType: value.Text, expectsAmbiguity: true},
		{cells: `Hut|NULL`, expectedType: value.Text, expectsAmbiguity: true},
		{name: "open_date", cells: "20240131", expectedType: value.Date, expectedFormat: "YYYYMMDD"},
		{cells: "TRUE|false", expectedType: value.Boolean},
		{cells: "Y|N", expectedType: value.Boolean},
		{cells: "F|F", expectedType: value.Text},
		{cells: "0|1", expectedType: value.Integer},
	} {
		content := "id," + c.name + " x\n"
		for i, cell := range strings.Split(c.cells, "|") {
			content += fmt.Sprintf("%d,%q\n", i, cell)
		}
		for _, maxRows := range []int{0, 100} {
			actual := analyzeText(t, content, job.Source{}, maxRows).Columns[1]
			if actual.Type != c.expectedType || actual.Format.DecimalMark+actual.Format.DateFormat != c.expectedFormat || (actual.AmbiguityReason != "") != c.expectsAmbiguity {
				t.Errorf("%s: actual %+v", c.cells, actual)
			}
		}
	}
}

func TestProfileCounts(t *testing.T) {
	const content = "Stores\n\nid;city\n1;Lima\n2;\n3;Lima\n4;Oslo;x\n5;Riga\n"
	p := analyzeText(t, content, job.Source{}, 0)
	expected := ColumnProfile{Name: "city", Type: value.Text, BlankCount: 1, DistinctCount: 2, Samples: []string{"Lima", "Riga"}, role: nameRole}
	if !reflect.DeepEqual(p.Columns[1], expected) || p.RowCount != 4 || p.RaggedRowCount != 1 || p.IsPartial || p.ReadOptions.Delimiter != ";" || p.ReadOptions.HeaderRow != 3 {
		t.Errorf("actual %+v", p)
	}
	if p := analyzeText(t, content, job.Source{}, 2); p.RowCount != 2 || !p.IsPartial {
		t.Errorf("of two rows: actual %+v", p)
	}
	if p := analyzeText(t, content, job.Source{}, 5); p.IsPartial {
		t.Error("all five rows are called partial")
	}
}

func TestProfileEstimatesLargeCounts(t *testing.T) {
	const rows = 6000
	var b strings.Builder
	for i := range 499 {
		fmt.Fprintf(&b, "c%d,", i)
	}
	b.WriteString("id\n")
	for i := range rows {
		fmt.Fprintf(&b, "%d%s%d\n", i%4000, strings.Repeat(",", 499), i)
	}
	p := analyzeText(t, b.String(), job.Source{}, 0)
	if c := p.Columns[0]; !c.IsEstimated || c.DistinctCount < 3600 || c.DistinctCount > 4400 || !slices.Equal(c.Samples, []string{"0", "1", "2", "3", "4"}) {
		t.Errorf("actual %+v", c)
	}
	if c := p.Columns[499]; !p.IsKeyUnique || p.Keys[0] != "id" || c.DistinctCount < rows*9/10 || c.DistinctCount > rows {
		t.Errorf("actual keys %q and %+v", p.Keys, c)
	}
}

func TestProfileFindsKeys(t *testing.T) {
	for content, expected := range map[string]string{
		"name,region_id,StoreID\na,1,1\nb,1,2\n":                                 "StoreID",
		"rent,name\n1.5,a\n2.5,b\n":                                              "name",
		"id,name\n1,a\n,b\n":                                                     "name",
		"id,name\n1,a\n1,a\n2,a\n":                                               "id",
		"city,chain,shop\nx,a,1\nx,a,2\nx,b,1\n":                                 "chain shop",
		"id,kind,street\n1,main,a\n2,main,b\n3,main,c\n4,main,d\n4,shipping,e\n": "id kind",
		"a,store_code,b\n1,1,1\n1,1,2\n1,2,1\n2,1,1\n":                           "store_code (repeats)",
		"name,id\n": "id",
		"name,iso,dial\nPeru,PE,51\nChad,TD,235\n": "iso",
		"population,name\n33,Peru\n170,Chad\n":     "name",
		"name,store\nHut,1\nDen,2\n":               "store",
		"store,name,state\n12,Hut,CA\n99,Den,NY\n": "store",
		"ean,name\n4.00638E+12,Pen\n":              "name",
	} {
		p := analyzeText(t, content, job.Source{}, 0)
		actual := strings.Join(p.Keys, " ")
		if !p.IsKeyUnique {
			actual += " (repeats)"
		}
		if actual != expected {
			t.Errorf("%q: actual %q, expected %q", content, actual, expected)
		}
	}
}

func TestProposedJobs(t *testing.T) {
	for _, c := range []struct {
		name, content string
		keys          []string
		expected      string
	}{
		{name: "names", content: "StoreID,Version,Sales %,Sales $,,city,City,%\n1,a,b,c,d,e,f,g\n", expected: `source: s.csv
keys:
  - {name: store_id, type: integer}
fields:
  source_version: {action: insert, from: Version}
  sales: {action: insert, from: "Sales %"}
  sales_2: {action: insert, from: "Sales $"}
  column_8: {action: insert, from: "%"}
`},
		{name: "a key of decimals", content: "part,x\n3.2,a\n3.20,a\n", keys: []string{"PART"}, expected: "source: s.csv\nkeys: [part]\nfields:\n  x: insert\n"},
		{name: "one column disambiguates another", content: "Title\n\nid;a;b;c;d\nx;1,5;1.234;31.01.2024;03.04.2024\n", expected: `source:
  path: s.csv
  decimal: ","
  date_format: DD.MM.YYYY
keys: [id]
fields:
  a: {action: insert, type: decimal}
  b: {action: insert, type: integer}
  c: {action: insert, type: date}
  d: {action: insert, type: date}
`},
		{name: "columns that disagree", content: "id,a,b,c,d\nx,\"1,5\",1.234,31/01/2024,01/31/2024\n", expected: `source: s.csv
keys: [id]
fields:
  a: insert
  b: insert
  c: {action: insert, type: date}
  d: {action: insert, type: date}
`},
		{name: "a quote in a comment", content: "id,a\nx,b\n# see, \"y\nz,c\n", expected: "source:\n  path: s.csv\n  comment: \"# \"\nkeys: [id]\nfields:\n  a: insert\n"},
		{name: "1/1/1900 proves no order", content: "id,a,b\nx,1/1/1900,3/4/2024\n", expected: "source: s.csv\nkeys: [id]\nfields:\n  a: {action: insert, type: date}\n  b: insert\n"},
		{name: "short rows", content: "id,a\nx\ny,b\nz\n", expected: "source:\n  path: s.csv\n  short_rows: true\nkeys: [id]\nfields:\n  a: insert\n"},
	} {
		j, err := ProposeJob("s.csv", analyzeText(t, c.content, job.Source{}, 0), c.keys)
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if actual := j.FormatYAML(); actual != "table: dim_s\n"+c.expected {
			t.Errorf("%s: got\n%s", c.name, actual)
		}
	}
	if _, err := ProposeJob("s.csv", analyzeText(t, "a,b\n", job.Source{}, 0), []string{"c"}); err == nil || !strings.Contains(err.Error(), `"a", "b"`) {
		t.Errorf("for a key that is no column, actual %v", err)
	}
}

func TestProposedNames(t *testing.T) {
	for header, expected := range map[string]string{
		"BankName": "bank_name", "BusinessEntityID": "business_entity_id", " GICS Sub-Industry ": "gics_sub_industry",
		"HTTPServer": "http_server", "StoreIDs": "store_ids", "AddressLine1": "address_line1", "Größe (m²)": "größe_m²", "店名": "店名", "#": "",
	} {
		if actual := NormalizeName(header); actual != expected {
			t.Errorf("ColumnName(%q) = %q", header, actual)
		}
	}
	for path, expected := range map[string]string{
		"x/Stores_2024-01-31.CSV.gz": "dim_stores", "2024-01-31 stores.csv": "dim_stores", "stores20240131.csv": "dim_stores",
		"stores (2).csv": "dim_stores", "sp500.csv": "dim_sp500", "DimStore.csv": "dim_store", "2024-01-31.csv": "dim_data", "-": "dim_data",
	} {
		if actual := proposeTableName(path, ""); actual != expected {
			t.Errorf("proposeTable(%q) = %q", path, actual)
		}
	}
}

func TestPagedReaderReadsAnyOffset(t *testing.T) {
	const rows = 40_000
	var plain, zipped bytes.Buffer
	plain.WriteString("\ufeffTitle\rid,note\r")
	for i := range rows {
		fmt.Fprintf(&plain, "%d, \"two\r\nlines\" \r\r", i)
	}
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write(plain.Bytes())
	w.Close()
	for _, content := range []string{plain.String(), zipped.String()} {
		s, err := OpenPagedReader(t.Context(), jobtest.WriteSource(t, content), job.Source{})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		head, isComplete := s.Len()
		if head == 0 || isComplete || !slices.Equal(s.Header(), []string{"id", "note"}) {
			t.Fatalf("at first, %d rows under %q, complete: %v", head, s.Header(), isComplete)
		}
		if err := s.BuildIndex(t.Context()); err != nil {
			t.Fatal(err)
		}
		if n, isComplete := s.Len(); n != rows || !isComplete {
			t.Fatalf("%d rows, complete: %v", n, isComplete)
		}
		for _, offset := range []int{0, head - 2, rows - 3, rows} {
			page, err := s.ReadPage(offset, 5)
			if err != nil || len(page) != min(5, rows-offset) {
				t.Fatalf("at %d: %d rows, %v", offset, len(page), err)
			}
			for i, row := range page {
				if !slices.Equal(row.Cells, []string{strconv.Itoa(offset + i), "two\nlines"}) || row.Line != 3+3*(offset+i) {
					t.Errorf("row %d is %+v", offset+i, row)
				}
			}
		}
	}
}

func TestNonDataRowsDoNotAffectKeyOrTypes(t *testing.T) {
	rows := "store_id,name,staff\n"
	for i := range 40 {
		rows += fmt.Sprintf("%d,shop %d,%d\n", i, i, i%3)
	}
	for name, content := range map[string]string{
		"totals":            rows + "Total,,39\n",
		"unlabelled totals": "store_id,name,staff\n1,a,3\n2,b,4\n,,7\n",
		"two without an id": rows + ",new shop,1\n,next shop,2\n",
		"a row of units":    "store_id,name,staff\n,,people\n1,a,3\n2,b,4\n3,c,5\n4,d,6\n",
		"ids with a point":  "store_id,name,staff\n1.0,a,3\n2.0,b,4\n",
	} {
		for _, maxRows := range []int{0, 100} {
			p := analyzeText(t, content, job.Source{}, maxRows)
			if !slices.Equal(p.Keys, []string{"store_id"}) || !p.IsKeyUnique || p.Columns[0].Type != value.Integer {
				t.Errorf("%s: actual %+v", name, p)
			}
		}
	}
}

func TestFileAboveMaxColumnsIsOnlySampled(t *testing.T) {
	var header strings.Builder
	for i := range job.MaxColumnCount {
		fmt.Fprintf(&header, "c%d,", i)
	}
	p := analyzeText(t, header.String()+"id\n"+strings.Repeat(strings.Repeat(",", job.MaxColumnCount)+"1\n", 150), job.Source{}, 0)
	if _, err := ProposeJob("wide.csv", p, nil); !p.IsPartial || err == nil || !strings.Contains(err.Error(), "1,901 columns") {
		t.Errorf("actual %d rows, and %v", p.RowCount, err)
	}
}

func TestSettingResolvesAmbiguousColumn(t *testing.T) {
	p := analyzeText(t, "id,opened,rent\n1,03/04/2024,\"1,234\"\n", job.Source{DateFormat: "DD/MM/YYYY", DecimalMark: ","}, 0)
	if p.Columns[1].Type != value.Date || p.Columns[2].Type != value.Decimal {
		t.Errorf("actual %+v", p.Columns)
	}
}

func TestPagedReaderReturnsRaggedRowsAndRejectsChangedFile(t *testing.T) {
	path := jobtest.WriteSource(t, "a,b\n1,2\n\n3\n"+strings.Repeat("4,5\n", 100_000))
	reader, err := OpenPagedReader(t.Context(), path, job.Source{})
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if rows, err := reader.ReadPage(1, 2); err != nil || len(rows) != 2 || rows[0].Err == nil || rows[0].Line != 4 || rows[1].Err != nil {
		t.Errorf("actual %v, %v", rows, err)
	}
	if err := errors.Join(reader.BuildIndex(t.Context()), os.Truncate(path, 10)); err != nil {
		t.Fatal(err)
	}
	if _, err := reader.ReadPage(100_000, 1); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("actual %v", err)
	}
}

func TestOnlyUnambiguousDecimalSeparatorResolvesOtherColumns(t *testing.T) {
	for content, expected := range map[string]string{
		"id;rate;sales\n1;1,125;1\u00a0250\n":        "text integer ",
		"id;rate;sales\n1;1,125;1\u00a0250,5\n":      "decimal decimal ,",
		"id\trate\tsales\n1\t12,5\t1.250\n2\t3\t9\n": "decimal integer ,",
	} {
		p := analyzeText(t, content, job.Source{}, 0)
		if actual := fmt.Sprint(p.Columns[1].Type, " ", p.Columns[2].Type, " ", p.ReadOptions.DecimalMark); actual != expected {
			t.Errorf("%q: actual %q, expected %q", content, actual, expected)
		}
	}
}
