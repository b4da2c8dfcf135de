// Package statictable renders small tables that have no cursor.
package statictable

import (
	"slices"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/value"
	"dimly/tui/component/changes"
	"dimly/tui/component/draw"
	"dimly/tui/component/grid"
	"dimly/tui/component/theme"
)

// Column is a column of a Table.
type Column struct {
	Title          string
	IsRightAligned bool
	IsOptional     bool // omitted if the table exceeds the width
}

// Row is a row of a Table.
type Row struct {
	Symbol string // marks a new or changed row in the margin
	Style  theme.Style
	Cells  []grid.Cell
	SK     int64 // of the version that RowDiff built it from
}

// Table is a header and a few rows.
type Table struct {
	Columns []Column
	Rows    []Row
}

const (
	marginWidth = 3 // contains the symbol
	columnGap   = 2
)

// Render renders the table. To fit width, it omits optional columns from the right, and then shrinks the widest columns.
func (f Table) Render(t *theme.Theme, width int) []string {
	header := Row{}
	for _, c := range f.Columns {
		header.Cells = append(header.Cells, grid.Cell{Text: c.Title, Style: theme.Muted})
	}
	rows, widths := append([]Row{header}, f.Rows...), make([]int, len(f.Columns))
	for c := range widths {
		widths[c] = draw.MeasureMaxWidth(rows, func(row Row) string { return formatCell(row.Cells[c]) })
	}
	for c := len(widths) - 1; c >= 0 && sumWidths(widths) > width; c-- {
		if f.Columns[c].IsOptional {
			widths[c] = 0
		}
	}
	const minWidth = 10 // the length of a date
	for sumWidths(widths) > width && slices.Max(widths) > minWidth {
		widths[slices.Index(widths, slices.Max(widths))]--
	}
	var lines []string
	for _, row := range rows {
		line, prefix := " "+t.Render(row.Style, draw.AlignLeft(row.Symbol, marginWidth-1)), ""
		for c, cell := range row.Cells {
			fit := draw.AlignLeft
			if f.Columns[c].IsRightAligned {
				fit = draw.AlignRight
			}
			if widths[c] > 0 {
				line, prefix = line+prefix+t.Render(cell.Style, fit(formatCell(cell), widths[c])), draw.RepeatSpace(columnGap)
			}
		}
		lines = append(lines, draw.TruncateRight(line, width))
	}
	return lines
}

func formatCell(c grid.Cell) string {
	const maxWidth = 60
	return draw.TruncateRight(value.SanitizeForTerminal(c.Text), maxWidth)
}

func sumWidths(widths []int) int {
	sum := marginWidth - columnGap
	for _, w := range widths {
		if w > 0 {
			sum += w + columnGap
		}
	}
	return sum
}

// RowDiff holds a subset of a dimension's rows before and after a load.
type RowDiff struct {
	Columns          []etl.Column
	OldRows, NewRows []etl.Row
	ShowsOldValues   bool // an overwritten field also shows its old value
}

// ExtractRows returns the row of each version.
func ExtractRows(versions []etl.Version) []etl.Row {
	rows := make([]etl.Row, len(versions))
	for i, v := range versions {
		rows[i] = v.Row
	}
	return rows
}

// BuildTable marks added rows with +, changed rows with ~ and removed rows with -. Its columns are names, then optionalNames.
func (r RowDiff) BuildTable(names []string, optionalNames ...string) Table {
	var table Table
	var columnIndexes []int
	for i, name := range slices.Concat(names, optionalNames) {
		if c := slices.IndexFunc(r.Columns, func(c etl.Column) bool { return strings.EqualFold(c.Name, name) }); c >= 0 {
			columnIndexes = append(columnIndexes, c)
			table.Columns = append(table.Columns, Column{Title: name, IsRightAligned: r.Columns[c].Type.IsNumber(), IsOptional: i >= len(names)})
		}
	}
	for _, row := range r.NewRows {
		if i := findRowIndex(r.OldRows, row.SK); i >= 0 {
			table.Rows = append(table.Rows, r.buildChangedRow(r.OldRows[i], row, columnIndexes))
		} else {
			table.Rows = append(table.Rows, buildRow("+", theme.Added, row, columnIndexes))
		}
	}
	for _, oldRow := range r.OldRows {
		if findRowIndex(r.NewRows, oldRow.SK) < 0 {
			table.Rows = append(table.Rows, buildRow("-", theme.Error, oldRow, columnIndexes))
		}
	}
	return table
}

func findRowIndex(rows []etl.Row, sk int64) int {
	return slices.IndexFunc(rows, func(row etl.Row) bool { return row.SK == sk })
}

func buildRow(symbol string, style theme.Style, row etl.Row, columnIndexes []int) Row {
	out := Row{Symbol: symbol, Style: style, SK: row.SK}
	for _, c := range columnIndexes {
		out.Cells = append(out.Cells, grid.NewValueCell(row.Cells[c], style))
	}
	return out
}

func (r RowDiff) buildChangedRow(oldRow, row etl.Row, columnIndexes []int) Row {
	out := buildRow("", theme.Plain, row, columnIndexes)
	for i, c := range columnIndexes {
		if oldRow.Cells[c] == row.Cells[c] {
			continue
		}
		style := changes.GetActionStyle(r.Columns[c].Action)
		out.Cells[i].Style = style
		if out.Symbol == "" {
			out.Symbol, out.Style = "~", style
		}
		if r.ShowsOldValues && r.Columns[c].Role == etl.RoleField {
			out.Cells[i].Text = display.FormatValue(oldRow.Cells[c]) + "→" + display.FormatValue(row.Cells[c])
		}
	}
	return out
}
