package buffered

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

// A block is its cells' text, then its layout, then the text's size in four bytes. For each row, the layout holds these as
// varints: the line number, twice the cell count plus 1 if the row has an error, the row's size, and each cell's size.
// An error is stored as errorCellCount more cells.
const errorCellCount = 4

type blockEncoder struct {
	text, layout []byte
	cellSizes    []int // of the current row
	rowStart     int   // its offset in text
}

func appendCell[T string | []byte](b *blockEncoder, cell T) {
	b.text = append(b.text, cell...)
	b.cellSizes = append(b.cellSizes, len(cell))
}

func (b *blockEncoder) getRowSize() int { return len(b.text) - b.rowStart }

func (b *blockEncoder) getSize() int { return len(b.text) + len(b.layout) }

// endRow completes the current row. Unless hash is nil, it adds all of the row but its line number to it.
func (b *blockEncoder) endRow(line int, err *fault.Error, hash *xxh3.Hasher) {
	hasError := 0
	if err != nil {
		hasError = 1
		for _, part := range [errorCellCount]string{err.Message, err.Column, err.Hint, err.Setting} {
			appendCell(b, part)
		}
	}
	layout := binary.AppendUvarint(b.layout, uint64(line))
	sizesOffset := len(layout)
	layout = binary.AppendUvarint(layout, uint64(2*len(b.cellSizes)+hasError))
	layout = binary.AppendUvarint(layout, uint64(b.getRowSize()))
	for _, size := range b.cellSizes {
		layout = binary.AppendUvarint(layout, uint64(size))
	}
	if hash != nil {
		_, _ = hash.Write(layout[sizesOffset:]) // it cannot fail
		_, _ = hash.Write(b.text[b.rowStart:])
	}
	b.layout, b.cellSizes, b.rowStart = layout, b.cellSizes[:0], len(b.text)
}

// finishBlock returns the block, which is valid until the next cell is appended, and starts a new one.
func (b *blockEncoder) finishBlock() []byte {
	data := binary.LittleEndian.AppendUint32(append(b.text, b.layout...), uint32(len(b.text)))
	b.text, b.layout, b.rowStart = data[:0], b.layout[:0], 0
	return data
}

// blockDecoder implements source.Decoder for consecutive blocks.
type blockDecoder struct {
	source *Source
	blocks []string
	err    error
}

func (*blockDecoder) Validate() error { return nil }
func (d *blockDecoder) Err() error    { return d.err }
func (*blockDecoder) Release()        {}

func (d *blockDecoder) Rows(zeroCopy bool) iter.Seq[source.Row] {
	return func(yield func(source.Row) bool) {
		var cells []string
		for _, block := range d.blocks {
			end := len(block) - 4
			textSize := binary.LittleEndian.Uint32([]byte(block[end:]))
			text, layout := block[:textSize], varintReader(block[textSize:end])
			isClean := isCleanText(text)
			for len(layout) > 0 {
				line, flags, rowSize := layout.readInt(), layout.readInt(), layout.readInt()
				rowText := text[:rowSize]
				text = text[rowSize:]
				if !zeroCopy {
					rowText = strings.Clone(rowText) // or a retained cell would keep the whole block alive
				}
				cells = cells[:0]
				for range flags / 2 {
					size := layout.readInt()
					cells, rowText = append(cells, rowText[:size]), rowText[size:]
				}
				row := d.buildRow(line, cells, flags%2 == 1, isClean)
				if d.err != nil || !yield(row) {
					return
				}
				cells = row.Cells
			}
		}
	}
}

// isCleanText is a fast check that the cells of text need only be trimmed.
func isCleanText(text string) bool {
	return len(text) <= source.MaxCellBytes && strings.IndexByte(text, '\r') < 0 && strings.IndexByte(text, 0) < 0 &&
		utf8.ValidString(text) && value.IsComposed([]byte(text))
}

func (d *blockDecoder) buildRow(line int, cells []string, hasError, isClean bool) source.Row {
	metadata := &d.source.metadata
	row := source.Row{Line: line}
	if hasError {
		parts := cells[len(cells)-errorCellCount:]
		row.Err = &fault.Error{Kind: fault.Refused, Message: parts[0], Column: parts[1], Hint: parts[2], Setting: parts[3]}
		cells = cells[:len(cells)-errorCellCount]
	}
	for len(cells) < len(metadata.Header) {
		cells = append(cells, "")
	}
	row.Cells = cells
	for i, cell := range cells {
		switch {
		case !isClean:
			d.cleanCell(&row, i)
		case !value.IsTrimmed(cell):
			cells[i] = value.Trim(cell)
		}
	}
	if nullValues := d.source.nullValues; nullValues != nil {
		for i, cell := range cells {
			if slices.Contains(nullValues, cell) {
				cells[i] = ""
			}
		}
	}
	if row.Err != nil {
		row.Err = row.Err.WithLocation(metadata.Name, line).WithDetails(d.source.QuoteRow(cells))
	}
	return row
}

// cleanCell normalizes the cell at index. If it is not text and its column is used, it sets row.Err.
func (d *blockDecoder) cleanCell(row *source.Row, index int) {
	metadata, cell := &d.source.metadata, row.Cells[index]
	if len(cell) > source.MaxCellBytes {
		d.err = source.NewTooLongError("cell", source.MaxCellBytes).WithLocation(metadata.Name, row.Line)
	}
	if !utf8.ValidString(cell) || strings.Contains(cell, "\x00") {
		cell = strings.ReplaceAll(strings.ToValidUTF8(cell, "\ufffd"), "\x00", "\ufffd")
		if row.Err == nil && index < len(metadata.Header) && d.source.isColumnUsed[index] {
			row.Err = fault.New(fault.Refused, "the value is binary data, not UTF-8 text").WithColumn(metadata.Header[index]).
				WithHint("Convert the column to text in the source, or leave it out of the job.")
		}
	}
	row.Cells[index] = value.NormalizeCell(cell)
}

type varintReader string

func (r *varintReader) readInt() int {
	n := 0
	for i := 0; ; i++ {
		b := (*r)[i]
		n |= int(b&0x7f) << (7 * i)
		if b < 0x80 {
			*r = (*r)[i+1:]
			return n
		}
	}
}
