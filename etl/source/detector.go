package source

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// CellCounter counts the cells of one class and retains the one with the lowest line number.
type CellCounter struct {
	Count     int
	FirstLine int
	FirstCell string
}

// AddCell counts the cell at line.
func (c *CellCounter) AddCell(line int, cell string) {
	c.Count++
	if c.Count == 1 || line < c.FirstLine {
		c.FirstLine, c.FirstCell = line, strings.Clone(cell)
	}
}

// Merge adds the cells that other counted.
func (c *CellCounter) Merge(other CellCounter) {
	if other.Count > 0 && (c.Count == 0 || other.FirstLine < c.FirstLine) {
		c.FirstLine, c.FirstCell = other.FirstLine, other.FirstCell
	}
	c.Count += other.Count
}

type formatCounter struct {
	matchCount     int
	exclusiveCount int         // cells that the swapped format does not parse
	ambiguousCells CellCounter // cells that it parses as a different date
}

// FormatDetector collects the evidence for a column's number or date format. It is not safe for concurrent use.
type FormatDetector struct {
	// PlainIntegerCount counts the digit-only cells that the caller did not pass to Add.
	PlainIntegerCount int

	table              *Table
	columnName         string
	typ                value.Type
	cellsByNumberClass [value.AmbiguousComma + 1]CellCounter
	dateFormatCounters map[value.DateFormat]*formatCounter
}

// NewFormatDetector returns an empty detector for the named column.
func (t *Table) NewFormatDetector(name string, typ value.Type) *FormatDetector {
	return &FormatDetector{table: t, columnName: name, typ: typ, dateFormatCounters: map[value.DateFormat]*formatCounter{}}
}

// Add records a cleaned cell. One that is not a number or date in any format is no evidence.
func (d *FormatDetector) Add(line int, cell string) {
	switch {
	case cell == "":
	case d.typ.IsNumber():
		d.cellsByNumberClass[value.ClassifyNumber(cell)].AddCell(line, cell)
	case d.typ == value.Date || d.typ == value.Timestamp:
		match := value.MatchDate(cell)
		if match.Format == (value.DateFormat{}) {
			return
		}
		first := d.getFormatCounter(match.Format)
		first.matchCount++
		if !match.MatchesSwapped {
			first.exclusiveCount++
			return
		}
		second := d.getFormatCounter(match.Format.SwapDayMonth())
		second.matchCount++
		if match.IsAmbiguous {
			first.ambiguousCells.AddCell(line, cell)
			second.ambiguousCells.AddCell(line, cell)
		}
	}
}

func (d *FormatDetector) getFormatCounter(format value.DateFormat) *formatCounter {
	t := d.dateFormatCounters[format]
	if t == nil {
		t = &formatCounter{}
		d.dateFormatCounters[format] = t
	}
	return t
}

// Merge adds the evidence of other, which is for the same column.
func (d *FormatDetector) Merge(other *FormatDetector) {
	d.PlainIntegerCount += other.PlainIntegerCount
	for mark, t := range other.cellsByNumberClass {
		d.cellsByNumberClass[mark].Merge(t)
	}
	for format, otherCounter := range other.dateFormatCounters {
		counter := d.getFormatCounter(format)
		counter.matchCount += otherCounter.matchCount
		counter.exclusiveCount += otherCounter.exclusiveCount
		counter.ambiguousCells.Merge(otherCounter.ambiguousCells)
	}
}

// InferFormat returns a parser for the one format that the cells and the settings indicate. It fails if a cell remains ambiguous.
func (d *FormatDetector) InferFormat() (*ColumnParser, error) {
	return d.InferFormatWith(d.table.settings.GetFormat())
}

// InferFormatWith infers the format with configured in place of the table's settings.
func (d *FormatDetector) InferFormatWith(configured value.Format) (*ColumnParser, error) {
	var format value.Format
	var isConfirmed bool
	var err error
	switch {
	case d.typ.IsNumber() && d.table.hasCanonicalNumbers(d.columnName):
		return newCanonicalParser(d.typ)
	case d.typ.IsNumber():
		format.DecimalMark, isConfirmed, err = d.inferDecimalMark(configured.DecimalMark)
	case d.typ == value.Date || d.typ == value.Timestamp:
		format.DateFormat, isConfirmed, err = d.inferDateFormat(configured.DateFormat)
	}
	if err != nil {
		return nil, err
	}
	column, err := newColumnParser(d.typ, format)
	if err != nil {
		return nil, err
	}
	column.isConfirmed = isConfirmed
	return column, nil
}

// isDominant reports whether supportCount is so large that the conflicting cells are outliers.
func isDominant(supportCount, conflictCount int) bool {
	return supportCount > 0 && supportCount >= 10*conflictCount
}

// minEvidenceCount is the number of cells from which a notation is a column's convention.
const minEvidenceCount = 10

// countListLikeCells counts the cells like 4,10 that may be lists (only in a comma-delimited file), and all the column's numbers.
func (d *FormatDetector) countListLikeCells() (listLikeCount, total int) {
	for _, cells := range d.cellsByNumberClass[value.EitherMark:] {
		total += cells.Count
	}
	if d.table.Delimiter != ',' || d.cellsByNumberClass[value.GroupedCommaMark].Count > 0 {
		return 0, total
	}
	return d.cellsByNumberClass[value.CommaMark].Count, total + d.PlainIntegerCount
}

// CheckListAmbiguity fails if cells like 4,10 are too few to show that a column of unknown type holds numbers.
func (d *FormatDetector) CheckListAmbiguity() error {
	if listLikeCount, total := d.countListLikeCells(); listLikeCount > 0 && (listLikeCount < minEvidenceCount || 2*listLikeCount <= total) {
		return d.newAmbiguousListError()
	}
	return nil
}

func (d *FormatDetector) newAmbiguousListError() error {
	first := d.cellsByNumberClass[value.CommaMark]
	return fault.New(fault.Refused, "%s may be a list or a number with a decimal comma", fault.Quote(first.FirstCell)).
		WithLocation(d.table.Name, first.FirstLine).WithColumn(d.columnName).WithSetting("decimal").
		WithHint(`If it is a number, set decimal under source to ",". If it is a list, give the column the type text.`)
}

// inferDecimalMark returns the column's decimal mark, and whether the job or the cells confirm it.
func (d *FormatDetector) inferDecimalMark(configured string) (mark string, isConfirmed bool, err error) {
	count := func(mark value.NumberClass) int { return d.cellsByNumberClass[mark].Count }
	pointVotes, commaVotes := count(value.PointMark), count(value.CommaMark)+count(value.GroupedCommaMark)
	dotCount, commaCount := count(value.AmbiguousDot), count(value.AmbiguousComma)
	prior := d.table.PriorFormats.Get(d.columnName).DecimalMark
	listLikeCount, total := d.countListLikeCells()
	isMinority := 2*(listLikeCount+commaCount) <= total && (listLikeCount < minEvidenceCount || minEvidenceCount*listLikeCount < total)
	if listLikeCount > 0 && isMinority && cmp.Or(configured, prior) != "," {
		if configured == "" && prior == "" && pointVotes == 0 {
			return "", false, d.newAmbiguousListError()
		}
		commaVotes = 0
	}
	if configured == "" && prior != "" && pointVotes+commaVotes == 0 {
		return prior, false, nil
	}
	isConfirmed = configured != "" || pointVotes+commaVotes > 0
	if configured == "" && d.typ == value.Integer && !d.table.SuggestsDecimalComma && commaVotes == 0 {
		pointVotes, commaCount = pointVotes+commaCount, 0 // 1,234 in an integer column has a thousands separator
	}
	switch {
	case dotCount+commaCount == 0:
		// No cell is ambiguous, so neither mark can misparse one.
		if configured == "," && (commaVotes > 0 || pointVotes == 0) || configured == "." && pointVotes == 0 && commaVotes > 0 || configured == "" && commaVotes > pointVotes {
			return ",", isConfirmed, nil
		}
		return ".", isConfirmed, nil
	case configured != "" && (dotCount == 0 || !d.table.isDotAmbiguous(configured)):
		if configured == "." && commaVotes > pointVotes || configured == "," && pointVotes > commaVotes {
			break
		}
		return configured, true, nil
	case isDominant(pointVotes, commaVotes), configured == "" && !d.table.SuggestsDecimalComma && d.typ != value.Integer && commaCount == 0 && commaVotes <= pointVotes:
		return ".", isConfirmed, nil
	case isDominant(commaVotes, pointVotes) && (dotCount == 0 || d.table.Delimiter == ';' || cmp.Or(configured, prior) == "," || count(value.GroupedCommaMark) > 0):
		return ",", isConfirmed, nil
	}
	return "", false, d.newAmbiguousNumberError(configured)
}

func (d *FormatDetector) newAmbiguousNumberError(configured string) error {
	first := d.cellsByNumberClass[value.AmbiguousDot]
	first.Merge(d.cellsByNumberClass[value.AmbiguousComma])
	whole := strings.NewReplacer(".", "", ",", "").Replace(first.FirstCell)
	err := fault.New(fault.Refused, "%s may be %s or %s, and the rest of the column does not determine which",
		fault.Quote(first.FirstCell), whole, strings.ReplaceAll(first.FirstCell, ",", ".")).
		WithLocation(d.table.Name, first.FirstLine).WithColumn(d.columnName).WithSetting("decimal")
	if configured == "" {
		return err.WithHint(`Set decimal under source to this file's decimal mark: "." or ",".`)
	}
	return err.WithHint("The job has decimal: %q, but this file looks different. Correct the setting, or save the numbers without thousands marks.", configured)
}

func (d *FormatDetector) inferDateFormat(configured string) (text string, isConfirmed bool, err error) {
	if configured != "" {
		format, err := value.ParseDateFormat(configured)
		if err != nil {
			return "", false, err
		}
		counter, swapped := d.getFormatCounter(format), d.getFormatCounter(format.SwapDayMonth())
		if swapped.exclusiveCount > counter.exclusiveCount && counter.ambiguousCells.Count > 0 {
			return "", false, d.newAmbiguousDateError(counter.ambiguousCells).
				WithHint("The job has date_format: %s, but other dates in this column are %s. Correct the setting or the file.", format, format.SwapDayMonth())
		}
		if counter.matchCount+swapped.matchCount > 0 || format.HasShortYears() {
			return configured, true, nil
		}
	}
	formats := slices.SortedFunc(maps.Keys(d.dateFormatCounters), func(a, b value.DateFormat) int {
		return cmp.Or(d.dateFormatCounters[b].matchCount-d.dateFormatCounters[a].matchCount, strings.Compare(a.String(), b.String()))
	})
	if len(formats) == 0 || d.dateFormatCounters[formats[0]].matchCount == 0 {
		return configured, false, nil
	}
	best := formats[0]
	counter, swapped := d.dateFormatCounters[best], d.getFormatCounter(best.SwapDayMonth())
	prior := d.table.PriorFormats.Get(d.columnName).DateFormat
	if counter.exclusiveCount+swapped.exclusiveCount == 0 && (prior == best.String() || prior == best.SwapDayMonth().String()) {
		return prior, false, nil
	}
	if counter.ambiguousCells.Count > 0 && !isDominant(counter.exclusiveCount, swapped.exclusiveCount) {
		return "", false, d.newAmbiguousDateError(counter.ambiguousCells).WithHint("Set date_format under source to %s or %s.", best, best.SwapDayMonth())
	}
	return best.String(), counter.exclusiveCount > swapped.exclusiveCount, nil
}

func (d *FormatDetector) newAmbiguousDateError(first CellCounter) *fault.Error {
	return fault.New(fault.Refused, "%s may have the day or the month first", fault.Quote(first.FirstCell)).
		WithLocation(d.table.Name, first.FirstLine).WithColumn(d.columnName).WithSetting("date_format")
}
