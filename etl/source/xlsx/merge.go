package xlsx

import (
	"bytes"
	"cmp"
	"io"
	"iter"
	"slices"
	"strings"
)

// maxMergeFillBytes is the size of the largest sheet whose merged ranges are filled. They are listed after the cells, so
// filling takes a pass of its own, for which the first rows of a larger sheet should not wait.
const maxMergeFillBytes = 16 << 20

// mergedRange is the first column of a merged range that has several rows.
type mergedRange struct {
	reference                      string // such as B2:B5
	columnIndex, firstRow, lastRow int
}

// iterateMergedRanges yields the ranges in the rest of a sheet.
func iterateMergedRanges(s *xmlScanner) iter.Seq[mergedRange] {
	return func(yield func(mergedRange) bool) {
		for s.findNamedChild(worksheetDepth, "mergeCells") {
			for s.findNamedChild(worksheetDepth+1, "mergeCell") {
				m := mergedRange{reference: s.getAttribute("ref")}
				first, last, _ := strings.Cut(strings.ReplaceAll(m.reference, "$", ""), ":")
				m.columnIndex, m.firstRow = parseCellReference([]byte(first))
				_, m.lastRow = parseCellReference([]byte(last))
				if m.lastRow > m.firstRow && !yield(m) {
					return
				}
			}
		}
	}
}

// mergeFiller repeats the value of each merged range in the rows that it spans.
type mergeFiller struct {
	pendingRanges []mergedRange       // by ascending firstRow
	activeValues  map[int]mergedValue // by column
}

type mergedValue struct {
	cell    cell
	lastRow int
}

// readMergedRanges returns a filler for the sheet, or nil if it exceeds maxMergeFillBytes.
func (b *workbook) readMergedRanges(target sheet) (*mergeFiller, error) {
	if b.getPartSize(target.partName) > maxMergeFillBytes {
		return nil, nil
	}
	f := &mergeFiller{activeValues: map[int]mergedValue{}}
	s := b.openPart(target.partName, maxMergeFillBytes)
	if s.err != nil {
		return nil, s.err
	}
	// Most sheets have no ranges, and a search is much faster than parsing.
	content, err := io.ReadAll(io.MultiReader(bytes.NewReader(s.unreadBytes), s.reader))
	if err != nil || !bytes.Contains(content, []byte("mergeCell")) {
		return f, err
	}
	s.unreadBytes, s.atEOF = content, true
	f.pendingRanges = slices.SortedFunc(iterateMergedRanges(s), func(a, b mergedRange) int { return cmp.Compare(a.firstRow, b.firstRow) })
	return f, s.err
}

// fillRow adds to r the values of the ranges that start above it. It must be given the rows in order.
func (f *mergeFiller) fillRow(r *row) {
	storedCount := len(r.cells)
	findColumn := func(column int) (int, bool) {
		return slices.BinarySearchFunc(r.cells[:storedCount], column, func(c cell, column int) int { return cmp.Compare(c.columnIndex, column) })
	}
	for column, merged := range f.activeValues {
		if merged.lastRow < r.number {
			delete(f.activeValues, column)
		} else if _, isStored := findColumn(column); !isStored {
			r.addCell(merged.cell)
		}
	}
	for ; len(f.pendingRanges) > 0 && f.pendingRanges[0].firstRow <= r.number; f.pendingRanges = f.pendingRanges[1:] {
		m := f.pendingRanges[0]
		if index, isStored := findColumn(m.columnIndex); isStored && m.firstRow == r.number {
			first := r.cells[index]
			first.mergeFirstRow = r.number
			f.activeValues[m.columnIndex] = mergedValue{first, m.lastRow}
		}
	}
	if len(r.cells) > storedCount {
		slices.SortFunc(r.cells, func(a, b cell) int { return cmp.Compare(a.columnIndex, b.columnIndex) })
	}
}
