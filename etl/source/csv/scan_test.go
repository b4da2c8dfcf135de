package csv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"dimly/etl/source"
)

// buildNumberedRows repeats a two-line row, a blank line and a one-line row 100 times. Each id is its line number.
func buildNumberedRows() string {
	text := "Title\r\n\r\nid,note\r\n"
	for i := range 100 {
		text += fmt.Sprintf("%d,\"é\r\nb\"\r\n\r\n%d,c\r\n", 4+4*i, 7+4*i)
	}
	return text + "\r\n,\r\n"
}

func visitBatches(ctx context.Context, table *source.Table, visit func(*source.Batch) error) (source.ScanResult, error) {
	return source.Scan(ctx, table, func() func(*source.Batch) (*source.Batch, error) {
		return func(b *source.Batch) (*source.Batch, error) { return b, nil }
	}, visit)
}

func TestBatchesAreOrderedAndRereadable(t *testing.T) {
	text := buildNumberedRows()
	for _, content := range []string{text, "\ufeff" + text, compressGzip(text), encodeUTF16(unicode.BigEndian, unicode.UseBOM, text)} {
		table := openTable(t, content)
		if err := getCSVTable(table).EnablePaging(); err != nil {
			t.Fatal(err)
		}
		getCSVTable(table).batchSize = 50
		count, lastLine := 0, 0
		sum, err := visitBatches(t.Context(), table, func(b *source.Batch) error {
			rows, _ := collectRows(b)
			for _, row := range rows {
				if row.Cells[0] != fmt.Sprint(row.Line) || row.Line <= lastLine {
					t.Errorf("%q is said to be on line %d, after line %d", row.Cells, row.Line, lastLine)
				}
				count, lastLine = count+1, row.Line
			}
			if b.IsLast != (count == 200) {
				t.Errorf("Last is %v after %d rows", b.IsLast, count)
			}
			reread, err := getCSVTable(table).ReadBatchAt(b.Position)
			if err != nil {
				return err
			}
			if actual, _ := collectRows(reread); !reflect.DeepEqual(actual, rows) {
				t.Errorf("reread %v as %v", rows, actual)
			}
			return nil
		})
		if err != nil || count != 200 || sum.LineCount != 405 || len(sum.Checksum) != 32 {
			t.Errorf("actual %d rows, %+v, %v", count, sum, err)
		}
	}
}

func TestFileModifiedDuringScanIsRefused(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"cut":      func(path string) error { return os.Truncate(path, 100) },
		"grown":    func(path string) error { return os.WriteFile(path, []byte(buildNumberedRows()+"1,x\n"), 0o600) },
		"replaced": func(path string) error { return os.Rename(writeTempFile(t, buildNumberedRows()), path) },
	} {
		table := openTable(t, buildNumberedRows())
		getCSVTable(table).batchSize = 50
		changed := false
		_, err := visitBatches(t.Context(), table, func(*source.Batch) error {
			if changed {
				return nil
			}
			changed = true
			return change(table.Name)
		})
		if err == nil || !strings.Contains(err.Error(), "changed while") {
			t.Errorf("%s: actual %v", name, err)
		}
	}
}

func TestSecondScanDetectsChangeByChecksum(t *testing.T) {
	table := openTable(t, "a,b\n1,2\n")
	if _, err := scanRows(t, table); err != nil {
		t.Fatal(err)
	}
	info, err := os.Stat(table.Name)
	if err != nil {
		t.Fatal(err)
	}
	offset := info.ModTime()
	if err := errors.Join(os.WriteFile(table.Name, []byte("a,b\n1,3\n"), 0o600), os.Chtimes(table.Name, offset, offset)); err != nil {
		t.Fatal(err)
	}
	if _, err := scanRows(t, table); err == nil || !strings.Contains(err.Error(), "changed while") {
		t.Errorf("actual %v", err)
	}
}

func TestScanStopsWhenCancelled(t *testing.T) {
	table := openTable(t, buildNumberedRows())
	getCSVTable(table).batchSize = 1
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	batches := 0
	_, err := visitBatches(ctx, table, func(*source.Batch) error {
		batches++
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) || batches > 50 {
		t.Errorf("actual %v after %d batches", err, batches)
	}
}
