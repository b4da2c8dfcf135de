package layout

import (
	"slices"
	"strings"

	"dimly/etl/fault"
)

// Record is a line or a row near the top of a source.
type Record struct {
	Line, NextLine   int
	Text             string       // as written, without its line end
	Cells            []string     // cleaned; see SetCells
	Err              *fault.Error // why the line cannot be split into cells
	IsTooWide        bool         // Err is for the number of columns
	FollowsBlankLine bool
	IsFreeText       bool // a space follows each delimiter, as in a sentence

	nonEmptyCellCount int
	usedWidth         int // cells up to the last non-empty one
}

// SetCells sets r.Cells, and returns the number of non-empty ones.
func (r *Record) SetCells(cells []string) int {
	r.Cells, r.nonEmptyCellCount, r.usedWidth = cells, 0, 0
	for i, cell := range cells {
		if cell != "" {
			r.nonEmptyCellCount++
			r.usedWidth = i + 1
		}
	}
	return r.nonEmptyCellCount
}

// IsBlank reports whether r was split, and has only empty cells.
func (r Record) IsBlank() bool { return r.nonEmptyCellCount == 0 && r.Err == nil }

// isUnderlineOf reports whether r is the rule that database shells draw under a header, as in --,----,----.
func (r Record) isUnderlineOf(header Record) bool {
	const minUnderline = "---" // a row of single dashes may be a row of missing values
	return r.nonEmptyCellCount == header.nonEmptyCellCount && r.Line == header.NextLine &&
		slices.ContainsFunc(r.Cells, func(cell string) bool { return strings.Contains(cell, minUnderline) }) &&
		!slices.ContainsFunc(r.Cells, func(cell string) bool { return strings.Trim(cell, "-:") != "" })
}

// rowWidth is the number of cells that a row may have.
type rowWidth struct {
	namedColumnCount    int  // cells up to the header's last name
	columnCount         int  // also the unnamed ones after it that most rows fill
	maxCellCount        int  // also trailing empty cells
	hasSpacedDelimiters bool // a space follows each of the header's delimiters
}

// measureRowWidth allows a cell past the last name only if the header or most rows have it, and a value there only if most rows
// have one. In a single row, such a value comes from an unquoted delimiter that shifted the cells.
func measureRowWidth(header Record, rows []Record) rowWidth {
	s := rowWidth{namedColumnCount: header.usedWidth, columnCount: header.usedWidth, maxCellCount: len(header.Cells), hasSpacedDelimiters: header.IsFreeText}
	widths, extents := map[int]int{}, map[int]int{}
	for _, row := range rows {
		widths[len(row.Cells)]++
		if 2*widths[len(row.Cells)] > len(rows) {
			s.maxCellCount = max(s.maxCellCount, len(row.Cells))
		}
		if row.IsFreeText && !header.IsFreeText || row.usedWidth > len(header.Cells) {
			continue
		}
		extents[row.usedWidth]++
		if count := extents[row.usedWidth]; count > 1 && 2*count > len(rows) {
			s.columnCount = max(s.columnCount, row.usedWidth)
		}
	}
	return s
}

// AreAllEmpty reports whether no cell has a value.
func AreAllEmpty(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" })
}
