package profile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/value"
)

const maxSampleCount = 5

// ColumnStats accumulates a column's statistics, and eliminates candidate types cell by cell.
type ColumnStats struct {
	sourceName     string
	declaredType   value.Type // "" if the source declares none
	name           string
	blankCount     int
	nonBlankCount  int
	distinctValues distinctCounter
	samples        []sampleCell

	// Each is nil once a cell has eliminated its types.
	numberDetector, dateDetector *source.FormatDetector
	booleanTexts                 map[string]bool

	hasFractions bool // a number may have a fractional part
	integerRange integerRange

	// The cells that force the type to text until a setting or a step handles them.
	nullMarkerCells, unitCells, shortYearCells, roundedCells source.CellCounter

	// One representative cell per kind, which inferType parses in the inferred format.
	cellsByKind map[cellKind]string

	pointParser, commaParser, booleanParser, declaredDateParser value.Parser
}

type sampleCell struct {
	line int
	text string
}

// cellKind holds the features that determine whether a format parses a cell, and as which type.
type cellKind struct {
	numberClass                             value.NumberClass
	hasDot, hasComma, hasSpace, hasExponent bool
	dateMatch                               value.DateMatch
}

// NewColumnStats returns empty statistics for the column name, which count up to maxHashCount distinct values exactly.
func NewColumnStats(table *source.Table, name string, declared value.Format, maxHashCount int) *ColumnStats {
	c := &ColumnStats{
		name: name, distinctValues: distinctCounter{maxHashCount: maxHashCount}, cellsByKind: map[cellKind]string{},
		dateDetector: table.NewFormatDetector(name, value.Timestamp), booleanTexts: map[string]bool{},
	}
	c.sourceName, c.declaredType = table.Name, table.GetDeclaredType(name)
	if !isCodeName(name) && c.declaredType != value.Text {
		c.numberDetector = table.NewFormatDetector(name, value.Decimal)
	}
	// The formats are valid, so NewParser cannot fail.
	c.pointParser, _ = value.NewParser(value.Decimal, value.Format{DecimalMark: "."})
	c.commaParser, _ = value.NewParser(value.Decimal, value.Format{DecimalMark: ","})
	c.booleanParser, _ = value.NewParser(value.Boolean, value.Format{})
	c.declaredDateParser, _ = value.NewParser(value.Timestamp, declared)
	return c
}

// isCodeName reports whether header suggests a code. Even if every value in this file converts losslessly
// to a number, a later file may contain a postal code with a leading zero.
func isCodeName(header string) bool {
	words := strings.Split(NormalizeName(header), "_")
	return slices.Contains([]string{"code", "version"}, words[len(words)-1]) || slices.ContainsFunc(words, func(word string) bool {
		return slices.Contains([]string{
			"zip", "zipcode", "postal", "postalcode", "postcode", "plz", "cep", "phone", "telephone", "tel", "fax",
			"sku", "ean", "upc", "gtin", "isbn", "barcode", "ssn",
		}, word)
	})
}

// AddCell accumulates the cell at line, whose xxh3 hash is hash.
func (c *ColumnStats) AddCell(line int, cell string, hash uint64) {
	if cell == "" {
		c.blankCount++
		return
	}
	c.nonBlankCount++
	if isNew := c.distinctValues.addHash(hash); isNew && len(c.samples) < maxSampleCount {
		c.samples = append(c.samples, sampleCell{line, strings.Clone(cell)})
	}
	if value.IsRounded(cell, false) {
		c.roundedCells.AddCell(line, cell)
	}
	if (c.numberDetector != nil || c.dateDetector != nil) && value.IsNullMarker(cell) || isDatabaseNull(cell) {
		c.nullMarkerCells.AddCell(line, cell)
		c.booleanTexts = nil
		return
	}
	if c.numberDetector != nil && !c.addNumber(line, cell) && !c.addAmount(line, cell) {
		c.numberDetector = nil
	}
	if c.dateDetector != nil && !c.addDate(line, cell) {
		c.dateDetector = nil
	}
	if c.booleanTexts != nil {
		if _, err := c.booleanParser.Parse(cell); err != nil {
			c.booleanTexts = nil
		} else {
			c.booleanTexts[strings.ToLower(cell)] = true
		}
	}
}

// isDatabaseNull reports whether cell is a null marker even in a text column. NA is not: it may be Namibia.
func isDatabaseNull(cell string) bool { return cell == "NULL" || cell == `\N` }

// addAmount is addNumber for a number with a currency or percent sign.
func (c *ColumnStats) addAmount(line int, cell string) bool {
	number, unit := value.CutUnit(cell)
	if unit == "" {
		return false
	}
	c.unitCells.AddCell(line, cell)
	return c.addNumber(line, number)
}

func (c *ColumnStats) recordKind(kind cellKind, cell string) {
	if _, ok := c.cellsByKind[kind]; !ok {
		c.cellsByKind[kind] = strings.Clone(cell)
	}
}

func (c *ColumnStats) addNumber(line int, cell string) bool {
	const maxIntegerDigits = 18 // longer values are identifiers, and may overflow int64
	if cell[len(cell)-1] >= utf8.RuneSelf {
		cell = width.Fold.String(cell)
	}
	unsigned := strings.TrimPrefix(cell, "-")
	digitCount, magnitude := 0, int64(0)
	for digitCount < len(unsigned) && unsigned[digitCount]-'0' <= 9 {
		magnitude = magnitude*10 + int64(unsigned[digitCount]-'0')
		digitCount++
	}
	switch {
	case cell[0] == '+' || digitCount > maxIntegerDigits || digitCount > 1 && unsigned[0] == '0':
		return false
	case digitCount > 0 && digitCount == len(unsigned):
		if len(unsigned) < len(cell) {
			magnitude = -magnitude
		}
		c.integerRange.addValue(magnitude)
		c.numberDetector.PlainIntegerCount++
		return cell != "-0" // an unformatted integer parses identically in every format
	}
	kind := cellKind{
		numberClass: value.ClassifyNumber(cell), hasDot: strings.Contains(cell, "."), hasComma: strings.Contains(cell, ","),
		hasSpace: strings.Contains(cell, " "), hasExponent: strings.ContainsAny(cell, "eE"),
	}
	parser := c.pointParser
	if kind.numberClass == value.CommaMark || kind.numberClass == value.GroupedCommaMark {
		parser = c.commaParser
	}
	v, err := parser.Parse(cell)
	if err != nil {
		return false
	}
	c.hasFractions = c.hasFractions || v.Kind() == value.KindReal || kind.numberClass == value.AmbiguousDot || kind.numberClass == value.AmbiguousComma
	// (212) and 4- may be labels, so an accounting negative requires a decimal or thousands separator.
	if last := cell[len(cell)-1]; (last == ')' || last == '-') && !kind.hasDot && !kind.hasComma {
		return false
	}
	// 12E3 is a code, 555 123 456 a phone number, and 192.168.100.200 an address.
	if kind.hasExponent && !strings.ContainsAny(unsigned, ".,+-") || kind.hasSpace && !kind.hasDot && !kind.hasComma ||
		!kind.hasComma && strings.Count(cell, ".") > 2 {
		return false
	}
	c.numberDetector.Add(line, cell)
	c.recordKind(kind, cell)
	return true
}

func (c *ColumnStats) addDate(line int, cell string) bool {
	match := value.MatchDate(cell)
	if !match.IsDate {
		if _, err := c.declaredDateParser.ParseTime(cell); err != nil {
			c.shortYearCells.AddCell(line, cell)
			return value.FindShortYearFormat(cell) != ""
		}
	}
	c.dateDetector.Add(line, cell)
	c.recordKind(cellKind{dateMatch: match}, cell)
	return true
}

// Merge adds the statistics of other, which another worker collected.
func (c *ColumnStats) Merge(other *ColumnStats) {
	c.blankCount += other.blankCount
	c.nonBlankCount += other.nonBlankCount
	c.hasFractions = c.hasFractions || other.hasFractions
	c.integerRange.merge(other.integerRange)
	c.nullMarkerCells.Merge(other.nullMarkerCells)
	c.unitCells.Merge(other.unitCells)
	c.shortYearCells.Merge(other.shortYearCells)
	c.roundedCells.Merge(other.roundedCells)
	c.distinctValues.merge(&other.distinctValues)
	for _, sample := range other.samples {
		if i := slices.IndexFunc(c.samples, func(s sampleCell) bool { return s.text == sample.text }); i < 0 {
			c.samples = append(c.samples, sample)
		} else {
			c.samples[i].line = min(c.samples[i].line, sample.line)
		}
	}
	slices.SortFunc(c.samples, func(a, b sampleCell) int { return a.line - b.line })
	c.samples = c.samples[:min(len(c.samples), maxSampleCount)]
	c.numberDetector, c.dateDetector = mergeDetectors(c.numberDetector, other.numberDetector), mergeDetectors(c.dateDetector, other.dateDetector)
	if c.booleanTexts != nil && other.booleanTexts != nil {
		maps.Copy(c.booleanTexts, other.booleanTexts)
	} else {
		c.booleanTexts = nil
	}
	maps.Copy(c.cellsByKind, other.cellsByKind)
}

func mergeDetectors(a, b *source.FormatDetector) *source.FormatDetector {
	if a == nil || b == nil {
		return nil
	}
	a.Merge(b)
	return a
}

// BuildProfile returns the column's profile for a job that configures the format declared.
func (c *ColumnStats) BuildProfile(declared value.Format) ColumnProfile {
	p := ColumnProfile{
		Name: c.name, Type: value.Text, BlankCount: c.blankCount,
		DistinctCount: min(c.distinctValues.estimateCount(), c.nonBlankCount), IsEstimated: c.distinctValues.samplingLevel > 0,
	}
	for _, sample := range c.samples {
		p.Samples = append(p.Samples, sample.text)
	}
	switch {
	case c.nonBlankCount == c.nullMarkerCells.Count:
	case c.numberDetector != nil && (c.dateDetector == nil || !isDateName(c.name)):
		if !c.isDigitCode() || c.declaredType == value.Decimal && scoreIDName(c.name) == 0 {
			c.inferType(&p, c.numberDetector, declared, true)
		}
	case c.dateDetector != nil && (!isCodeName(c.name) || isDateName(c.name)):
		c.inferType(&p, c.dateDetector, declared, false)
	case c.isBoolean():
		p.Type = value.Boolean
	}
	p.Type = c.widenToDeclaredType(p.Type)
	if ambiguity, setting := c.explainTextType(p.Type); ambiguity != "" {
		p.AmbiguityReason, p.ResolvingSetting = ambiguity, setting
		p.Type, p.Format = value.Text, value.Format{}
	}
	p.hasRoundedNumbers = c.roundedCells.Count > 0
	p.role = c.classifyRole(p.Type, p.Samples)
	return p
}

// widenToDeclaredType returns the type that also holds the values which a typed source may bring later.
func (c *ColumnStats) widenToDeclaredType(inferred value.Type) value.Type {
	switch {
	case c.nonBlankCount == 0 && c.declaredType != "",
		inferred == value.Integer && c.declaredType == value.Decimal && scoreIDName(c.name) == 0,
		inferred == value.Date && c.declaredType == value.Timestamp:
		return c.declaredType
	}
	return inferred
}

// isDigitCode reports whether the column holds fixed-width codes, whose next value may start with 0.
func (c *ColumnStats) isDigitCode() bool {
	return c.integerRange.count+c.nullMarkerCells.Count == c.nonBlankCount && c.unitCells.Count == 0 && c.integerRange.isFixedWidth() && !isMeasureName(c.name)
}

// explainTextType returns the reason that some cells force the type to text although the others parse as typ, and
// the source setting that would resolve it. Both are "" if there is no such cell.
func (c *ColumnStats) explainTextType(typ value.Type) (ambiguity, setting string) {
	describe := func(cells source.CellCounter, format string, args ...any) string {
		return "it stays text because of " + c.describeFirstCell(cells) + "; " + fmt.Sprintf(format, args...)
	}
	switch {
	case c.roundedCells.Count > 0:
		return describe(c.roundedCells, "a spreadsheet may have rounded it, so export the column as text"), ""
	case c.numberDetector != nil && c.unitCells.Count > 0:
		_, unit := value.CutUnit(c.unitCells.FirstCell)
		return describe(c.unitCells, "a replace step can remove %s, and then it can be a number", fault.Quote(unit)), ""
	case c.dateDetector != nil && c.shortYearCells.Count > 0:
		return describe(c.shortYearCells, "for two-digit years, set date_format with the order and the century, as in %s",
			value.FindShortYearFormat(c.shortYearCells.FirstCell)), "date_format"
	case c.nullMarkerCells.Count > 0 && typ != value.Text:
		return describe(c.nullMarkerCells, "if that means NULL, set null_values, and then it can be %s", typ), "null_values"
	case isDatabaseNull(c.nullMarkerCells.FirstCell):
		return c.describeFirstCell(c.nullMarkerCells) + " is loaded as text; if it means NULL, set null_values", "null_values"
	}
	return "", ""
}

func (c *ColumnStats) describeFirstCell(cells source.CellCounter) string {
	return fault.Quote(cells.FirstCell) + " on " + fault.FormatLine(c.sourceName, cells.FirstLine)
}

// isDateName reports whether header suggests that a value such as 20240131 is a date.
func isDateName(header string) bool {
	words := strings.Split(NormalizeName(header), "_")
	return slices.Contains(words, "date") && !slices.Contains(words, "key") && !slices.Contains(words, "id")
}

func (c *ColumnStats) inferType(p *ColumnProfile, detector *source.FormatDetector, declared value.Format, isNumeric bool) {
	column, err := detector.InferFormatWith(declared)
	if err == nil && isNumeric && declared.DecimalMark != "," && column.Format().DecimalMark == "," {
		err = detector.CheckListAmbiguity()
	}
	if ambiguity, ok := errors.AsType[*fault.Error](err); ok {
		p.AmbiguityReason, p.ResolvingSetting = ambiguity.Message+"; set "+ambiguity.Setting, ambiguity.Setting
		return
	}
	format, isCanonical := column.Format(), true
	typ, wider := value.Date, value.Timestamp
	if isNumeric {
		typ, wider = value.Integer, value.Decimal
	}
	canonicalParser, _ := value.NewParser(wider, value.Format{})
	for kind, cell := range c.cellsByKind {
		if (kind.numberClass != value.NotANumber) != isNumeric {
			continue
		}
		v, err := column.Parse(cell)
		if err != nil {
			p.AmbiguityReason = "its cells do not all have one format"
			return
		}
		hasFraction := kind.hasExponent || format.DecimalMark != "," && kind.hasDot || format.DecimalMark == "," && kind.hasComma
		// Data frames export a nullable integer ID as 1.0, and a later file may have 1.
		if hasFraction && (c.hasFractions || scoreIDName(c.name) < 2) || kind.dateMatch.HasTimeOfDay {
			typ = wider
		}
		// 1 234 is not canonical either, but it has no decimal separator to propagate to other columns.
		if canonicalValue, err := canonicalParser.Parse(cell); (err != nil || canonicalValue != v) && kind.numberClass != value.EitherMark {
			isCanonical = false
		}
	}
	p.Type = typ
	if !isCanonical {
		p.Format = format
		p.hasAmbiguousDateOrder = !isNumeric && column.GetConfirmedFormat().DateFormat == ""
	}
}

// isBoolean requires both values of a pair, because only F or only NO may be a sex or a country code.
func (c *ColumnStats) isBoolean() bool {
	words := strings.Join(slices.Sorted(maps.Keys(c.booleanTexts)), " ")
	return slices.Contains([]string{"false", "true", "false true", "no yes", "f t", "n y"}, words)
}
