package buffered_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

// openTable returns a table of the columns a and b, whose rows writeRows writes.
func openTable(t *testing.T, expectedColumns []string, writeRows buffered.DecodeFunc) *source.Table {
	t.Helper()
	input, err := buffered.Open(t.Context(), nil, source.Options{ExpectedColumns: expectedColumns}, func(ctx context.Context, w *buffered.Writer) error {
		w.PublishMetadata(source.Metadata{Name: "test[rows]", Header: []string{"a", "b"}})
		return writeRows(ctx, w)
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = input.Close() })
	return source.NewTable(input, job.Source{})
}

func writeCells(w *buffered.Writer, rows [][]string) error {
	for i, cells := range rows {
		for _, cell := range cells {
			w.AppendString(cell)
		}
		if err := w.EndRow(i + 1); err != nil {
			return err
		}
	}
	return nil
}

func readRows(ctx context.Context, table *source.Table) (rows []source.Row, err error) {
	_, err = source.ScanInOrder(ctx, table, func(b *source.Batch) error {
		for row := range b.Rows() {
			row.Cells = slices.Clone(row.Cells)
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

func TestEveryScanReturnsNormalizedRows(t *testing.T) {
	cell := rapid.SampledFrom([]string{"", "x", " padded ", "e\u0301", "two\r\nlines", strings.Repeat("long", 900)})
	seeded.CheckProperty(t, func(r *rapid.T) {
		written := rapid.SliceOfN(rapid.SliceOfN(cell, 0, 2), 0, 200).Draw(r, "rows")
		table := openTable(t, nil, func(_ context.Context, w *buffered.Writer) error { return writeCells(w, written) })
		for range 2 {
			rows, err := readRows(t.Context(), table)
			if err != nil || len(rows) != len(written) {
				r.Fatalf("actual %d rows, %v; expected %d", len(rows), err, len(written))
			}
			for i, row := range rows {
				expected := make([]string, 2)
				for column, cell := range written[i] {
					expected[column] = value.NormalizeCell(cell)
				}
				if row.Line != i+1 || row.Err != nil || !slices.Equal(row.Cells, expected) {
					r.Fatalf("row %d: actual %+v, expected %q", i+1, row, expected)
				}
			}
		}
	})
}

func TestOnlyUsedColumnsCauseRowErrors(t *testing.T) {
	table := openTable(t, []string{"A"}, func(_ context.Context, w *buffered.Writer) error {
		for line, column := range []int{0, 1} {
			w.RejectCell(column, fault.New(fault.Refused, "invalid"))
			if err := w.EndRow(line + 1); err != nil {
				return err
			}
		}
		w.AppendString("\xff")
		err := w.EndRow(3)
		w.AppendString("")
		w.AppendString("\xff")
		return errors.Join(err, w.EndRow(4))
	})
	rows, err := readRows(t.Context(), table)
	if err != nil {
		t.Fatal(err)
	}
	var actual []string
	for _, row := range rows {
		if row.Err != nil {
			actual = append(actual, row.Err.FormatLocation())
		}
	}
	if expected := []string{`test[rows], row 1, column "a"`, `test[rows], row 3, column "a"`}; !slices.Equal(actual, expected) {
		t.Errorf("actual %q, expected %q", actual, expected)
	}
}

func TestFailureAfterRowsRefusesSource(t *testing.T) {
	for name, fail := range map[string]func() error{
		"lost":    func() error { return errors.New("lost") },
		"damaged": func() error { panic("index out of range") },
	} {
		table := openTable(t, nil, func(_ context.Context, w *buffered.Writer) error {
			return errors.Join(writeCells(w, slices.Repeat([][]string{{"1", "2"}}, 10_000)), fail())
		})
		if _, err := readRows(t.Context(), table); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("actual %v, expected an error with %q", err, name)
		}
	}
}

func TestFirstRowsPrecedeEndOfInput(t *testing.T) {
	table := openTable(t, nil, func(ctx context.Context, w *buffered.Writer) error {
		err := writeCells(w, slices.Repeat([][]string{{"1", "2"}}, 10_000))
		<-ctx.Done() // Close must cancel it
		return err
	})
	errStop := errors.New("a batch arrived")
	if _, err := source.ScanInOrder(t.Context(), table, func(*source.Batch) error { return errStop }); !errors.Is(err, errStop) {
		t.Errorf("actual %v, expected %v", err, errStop)
	}
}

func TestPartitionsKeepRowOrder(t *testing.T) {
	const rowCount, partitionCount = 60_000, 3
	partitions := buffered.NewPartitions(source.Metadata{Header: []string{"a"}})
	defer partitions.Close()
	for line := 1; line <= rowCount; line++ {
		if err := partitions.AddRow(strconv.Itoa(line%partitionCount), source.Row{Line: line, Cells: []string{strconv.Itoa(line)}}); err != nil {
			t.Fatal(err)
		}
	}
	if err := partitions.Flush(); err != nil {
		t.Fatal(err)
	}
	input, err := partitions.Open(t.Context(), "1", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	rows, err := readRows(t.Context(), source.NewTable(input, job.Source{}))
	if err != nil || len(rows) != rowCount/partitionCount {
		t.Fatalf("actual %d rows, %v", len(rows), err)
	}
	for i, row := range rows {
		if expected := i*partitionCount + 1; row.Line != expected || row.Cells[0] != strconv.Itoa(expected) {
			t.Fatalf("actual %+v, expected line %d", row, expected)
		}
	}
}
