package xlsx

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

// selectSheet returns the sheet that o names, or else the only one that holds the table.
func (b *workbook) selectSheet(o source.Options) (sheet, error) {
	switch {
	case len(b.sheets) == 0:
		return sheet{}, b.newRefusal("the workbook has no worksheet").WithHint("Check that the export finished.")
	case o.Settings.Sheet != "":
		return b.findSheet(o.Settings.Sheet)
	case len(b.sheets) == 1:
		return b.sheets[0], nil
	}
	var best []sheet
	bestScore := 0
	for _, candidate := range b.sheets {
		head, err := readHead(b.openSheet(candidate), o, func(row) {})
		if err != nil {
			return sheet{}, err
		}
		switch score := head.computeScore(o.ExpectedColumns); {
		case score > bestScore:
			best, bestScore = []sheet{candidate}, score
		case score == bestScore:
			best = append(best, candidate)
		}
	}
	switch {
	case len(best) == 1:
		return best[0], nil
	case bestScore == 0:
		return sheet{}, b.newRefusal("no sheet holds a table").WithHint("Check that the export finished. The sheets are %s.", formatSheetNames(b.sheets))
	}
	return sheet{}, b.newRefusal("several sheets could hold the table: %s", formatSheetNames(best)).WithSetting("sheet").
		WithHint("Set sheet under source to one of them.")
}

// findSheet matches name exactly, or else ignoring letter case and surrounding spaces.
func (b *workbook) findSheet(name string) (sheet, error) {
	index := slices.IndexFunc(b.sheets, func(s sheet) bool { return s.name == name })
	if index < 0 {
		index = slices.IndexFunc(b.sheets, func(s sheet) bool { return strings.EqualFold(value.NormalizeCell(s.name), value.NormalizeCell(name)) })
	}
	if index < 0 {
		return sheet{}, b.newRefusal("the workbook has no sheet %s; it has %s", fault.Quote(name), formatSheetNames(b.sheets)).WithSetting("sheet").
			WithHint("Set sheet under source to one of them.")
	}
	return b.sheets[index], nil
}

func formatSheetNames(sheets []sheet) string { return fault.FormatNames(listSheetNames(sheets)) }

// computeScore rates the evidence that the sheet holds the table. Each of expectedColumns in the header outweighs any shape.
func (h *sheetHead) computeScore(expectedColumns []string) int {
	const noHeader, singleCell, possibleTable, definiteTable = 0, 1, 2, 3
	if h.layout == nil {
		return noHeader
	}
	names := slices.DeleteFunc(slices.Clone(h.layout.Header), func(name string) bool { return name == "" })
	matchCount := h.layout.CountExpectedColumns(expectedColumns)
	switch {
	case matchCount > 0 && !h.settings.IsHeaderless:
		return definiteTable + matchCount
	case len(names) < 2 && len(h.layout.RowRecords) == 0:
		return singleCell
	case len(names) < 2 || strings.HasSuffix(names[0], ":") || !h.layout.HasMultiCellRow(): // as on a sheet of notes
		return possibleTable
	}
	return definiteTable
}
