// Package parquet reads the flat columns of a Parquet file with parquet-go. footer.go and page.go check the sizes that
// the library does not validate. A panic on damaged input, here or in the library, is recovered by the buffered source.
package parquet

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
)

// Open reads the footer of file, and decodes its rows in the background. Unless o.ListsAllColumns is set, the cells of a column
// that is not expected are empty.
func Open(ctx context.Context, file *source.File, o source.Options) (*buffered.Source, error) {
	return buffered.Open(ctx, file, o, func(_ context.Context, w *buffered.Writer) error {
		err := decodeFile(file, o, w)
		if located, ok := errors.AsType[*fault.Error](err); ok && located.File == "" {
			located.File = file.Name
		}
		return err
	})
}

func decodeFile(file *source.File, o source.Options, w *buffered.Writer) error {
	opened, err := openFile(file)
	if err != nil {
		return err
	}
	schema := &schema{remainingElements: opened.Metadata().Schema[1:]}
	if err := schema.addChildren(opened.Root(), "", false); err != nil {
		return err
	}
	metadata := source.Metadata{Name: file.Name, Size: file.Size}
	for _, c := range schema.columns {
		metadata.Header, metadata.Types = append(metadata.Header, c.name), append(metadata.Types, c.valueType)
	}
	if err := checkColumns(schema, metadata.Header, o.ExpectedColumns); err != nil {
		return err
	}
	w.PublishMetadata(metadata)
	d := &rowDecoder{file: file, parquetFile: opened, writer: w, columns: schema.columns, decodesAllColumns: o.ListsAllColumns}
	for groupIndex := range opened.RowGroups() {
		if err := d.decodeRowGroup(groupIndex); err != nil {
			return err
		}
	}
	// Some writers leave the total at 0.
	if opened.NumRows() != 0 && opened.NumRows() != int64(d.rowCount) {
		return newCorruptionError("it declares %d rows, but has %d", opened.NumRows(), d.rowCount)
	}
	return nil
}

// checkColumns refuses an expected column that cannot be read, and a file that has no other.
func checkColumns(s *schema, header, expectedColumns []string) error {
	for _, omitted := range s.omittedColumns {
		isExpected := slices.ContainsFunc(expectedColumns, func(name string) bool {
			isInside := strings.HasPrefix(strings.ToLower(name), strings.ToLower(omitted.name)+".")
			return (isInside || source.ContainsName([]string{name}, omitted.name)) && !source.ContainsName(header, name)
		})
		if isExpected || len(header) == 0 {
			return fault.New(fault.Refused, "the column is %s, which cannot be stored in a cell", omitted.description).WithColumn(omitted.name).
				WithHint("Leave it out of the job, or convert it to text in the source.")
		}
	}
	switch {
	case len(s.remainingElements) > 0:
		return newCorruptionError("its schema has columns without a parent")
	case len(header) == 0:
		return fault.New(fault.Refused, "the file has no columns")
	case len(header) > source.MaxColumnCount:
		return source.NewTooWideError()
	}
	return nil
}

// rowDecoder assembles rows from columns.
type rowDecoder struct {
	file                  *source.File
	parquetFile           *parquet.File
	writer                *buffered.Writer
	columns               []column
	decodesAllColumns     bool
	rowCount              int
	rawBuffer, textBuffer []byte // scratch buffers
	pageBuffers           pageBuffers
}

func (d *rowDecoder) decodeRowGroup(groupIndex int) error {
	readers := make([]*chunkReader, len(d.columns)) // nil for a column that is not decoded
	for index, c := range d.columns {
		if d.decodesAllColumns || d.writer.IsColumnUsed(index) {
			r, err := d.openChunk(groupIndex, c)
			if err != nil {
				return err.WithColumn(c.name)
			}
			defer r.close()
			readers[index] = r
		}
	}
	bytesPerRow := float64(d.file.Size) / float64(max(d.parquetFile.NumRows(), 1))
	for range d.parquetFile.RowGroups()[groupIndex].NumRows() {
		d.rowCount++
		for index, r := range readers {
			if r == nil {
				d.writer.AppendCell(nil)
			} else if err := d.appendCell(index, r); err != nil {
				return err.WithColumn(r.name).WithLocation("", d.rowCount)
			}
		}
		d.writer.SetProgress(int64(float64(d.rowCount) * bytesPerRow))
		if err := d.writer.EndRow(d.rowCount); err != nil {
			return err
		}
	}
	return nil
}

func (d *rowDecoder) appendCell(index int, r *chunkReader) *fault.Error {
	v, err := r.readValue()
	if err != nil {
		return err
	}
	var cell []byte
	switch {
	case v.IsNull():
	case r.format == nil:
		cell = v.ByteArray()
	default:
		d.rawBuffer = v.AppendBytes(d.rawBuffer[:0])
		if d.textBuffer, err = r.format(d.textBuffer[:0], d.rawBuffer); err != nil {
			d.writer.RejectCell(index, err)
		}
		cell = d.textBuffer
	}
	if len(cell) > source.MaxCellBytes {
		return source.NewTooLongError("cell", source.MaxCellBytes)
	}
	d.writer.AppendCell(cell)
	return nil
}

func newCorruptionError(message string, args ...any) *fault.Error {
	return fault.New(fault.Refused, "the Parquet file is damaged: "+message, args...).WithHint("Copy or export it again.")
}
