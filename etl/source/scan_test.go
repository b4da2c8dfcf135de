package source

import (
	"context"
	"iter"
	"math"
	"slices"
	"strconv"
	"testing"

	"dimly/etl/job"
	"dimly/etl/value"
)

// memorySource is a Source with declared types and none of the optional interfaces. Each batch is one row.
type memorySource struct {
	Source   // nil: a scan calls only the methods below
	rowCount int
}

func (memorySource) Describe() Metadata {
	return Metadata{Name: "memory", Header: []string{"number", "text"}, Types: []value.Type{value.Decimal, value.Text}}
}

func (memorySource) CheckUnchanged() error { return nil }

func (s memorySource) ReadBatches(_ context.Context, send func(*Batch)) (ScanResult, error) {
	for line := 1; line <= s.rowCount; line++ {
		send(&Batch{Decoder: memoryDecoder{{Line: line, Cells: []string{strconv.Itoa(line), ""}}}, IsLast: line == s.rowCount})
	}
	return ScanResult{Checksum: "constant", LineCount: s.rowCount}, nil
}

type memoryDecoder []Row

func (d memoryDecoder) Rows(bool) iter.Seq[Row] { return slices.Values(d) }
func (memoryDecoder) Validate() error           { return nil }
func (memoryDecoder) Err() error                { return nil }
func (memoryDecoder) Release()                  {}

func TestScanEmitsAnySourceInOrder(t *testing.T) {
	const rowCount = 200
	table := NewTable(memorySource{rowCount: rowCount}, job.Source{})
	table.OverrideRow(Row{Line: 2, Cells: []string{"edited"}}, false)
	var actual []string
	sum, err := Scan(t.Context(), table, func() func(*Batch) ([]Row, error) {
		return func(b *Batch) ([]Row, error) {
			if b.FindFooterLine(nil, nil) != math.MaxInt {
				t.Error("expected no footer")
			}
			return slices.Collect(b.Rows()), nil
		}
	}, func(rows []Row) error {
		actual = append(actual, rows[0].Cells[0])
		return nil
	})
	var expected []string
	for i := range rowCount {
		expected = append(expected, strconv.Itoa(i+1))
	}
	expected[1] = "edited"
	if err != nil || sum.LineCount != rowCount || !slices.Equal(actual, expected) {
		t.Errorf("actual %q, %+v, %v", actual, sum, err)
	}
}

func TestDeclaredTypeOverridesConfiguredFormat(t *testing.T) {
	table := NewTable(memorySource{}, job.Source{DecimalMark: ",", Delimiter: ";"})
	for name, expected := range map[string]string{"number": "1.234", "text": "1234"} {
		detector := table.NewFormatDetector(name, value.Decimal)
		detector.Add(1, "1.234")
		inferred, inferenceErr := detector.InferFormat()
		initial, err := table.NewColumnParser(name, value.Decimal)
		if err != nil || inferenceErr != nil {
			t.Fatal(err, inferenceErr)
		}
		for _, parser := range []*ColumnParser{initial, inferred} {
			if actual, err := parser.Parse("1.234"); err != nil || actual.String() != expected {
				t.Errorf("%s: actual %v, %v; expected %s", name, actual, err, expected)
			}
		}
	}
}
