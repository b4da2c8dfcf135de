package xlsx

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/source/logical"
	"dimly/etl/value"
)

type cellKind uint8

const (
	textCell cellKind = iota
	numberCell
	typedCell       // a date, a time or a boolean
	zeroFormulaCell // a formula whose cached 0 may be a placeholder; see sheetReader.hasCachedValues
	uncachedCell    // a formula without a value; the kinds from here on make a bad row
	errorCell
	invalidValueCell
	invalidDateCell
)

// cell is a non-empty cell.
type cell struct {
	text          string
	columnIndex   int // from 0
	kind          cellKind
	mergeFirstRow int // the first row of the merged range that supplies the value, or 0
}

// newCellError returns why a cell of this kind and text makes a bad row.
func newCellError(kind cellKind, text string) *fault.Error {
	switch kind {
	case errorCell:
		return fault.New(fault.Refused, "the cell has the error %s", fault.Quote(text)).
			WithHint("Correct the cell. To read it as NULL, list the error in null_values under source.")
	case invalidValueCell:
		return fault.New(fault.Refused, "the cell's value %s is not valid for its type", fault.Quote(text)).WithHint("Correct the cell.")
	case invalidDateCell:
		return fault.New(fault.Refused, "the cell is formatted as a date, but the serial number %s is not one", text).
			WithHint("Correct the cell or its number format.")
	}
	return fault.New(fault.Refused, "the cell has a formula that was never calculated").
		WithHint("Open the workbook in Excel or LibreOffice, recalculate it and save it.")
}

// convertNumber returns the text and kind of a stored number.
func convertNumber(stored string, format numberFormat, isDate1904 bool) (string, cellKind) {
	text := stored
	if format.kind != plainFormat || !isCanonicalNumber(stored) {
		number, err := strconv.ParseFloat(stored, 64)
		switch {
		case err != nil || math.IsNaN(number) || math.IsInf(number, 0):
			return stored, invalidValueCell
		case format.kind == plainFormat:
			text = formatNumber(number)
		default:
			if text, ok := formatSerial(number, format.kind, isDate1904); ok {
				return text, typedCell
			}
			return formatNumber(number), invalidDateCell
		}
	}
	digits := strings.TrimPrefix(text, "-")
	if padding := int(format.paddedWidth) - len(digits); padding > 0 && !strings.ContainsAny(digits, ".e") {
		text = text[:len(text)-len(digits)] + strings.Repeat("0", padding) + digits
	}
	return text, numberCell
}

const significantDigitCount = 15

// isCanonicalNumber reports whether text needs no formatNumber. That includes an integer of any length, since rounding
// would merge distinct ids.
func isCanonicalNumber(text string) bool {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if !isDigits(whole) || whole[0] == '0' && len(whole) > 1 || text == "-0" || whole == "0" && strings.HasPrefix(fraction, "000000000") { // below 1e-9
		return false
	}
	return !hasPoint || isDigits(fraction) && fraction[len(fraction)-1] != '0' && len(whole)+len(fraction) <= significantDigitCount
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

// formatNumber rounds number to Excel's precision, which removes the noise of binary arithmetic.
func formatNumber(number float64) string {
	text := strconv.FormatFloat(number, 'g', significantDigitCount, 64)
	if number == 0 || strings.Contains(text, "e") { // any other text already has the notation of logical.AppendFloat
		if rounded, err := strconv.ParseFloat(text, 64); err == nil {
			return string(logical.AppendFloat(nil, rounded, 64))
		}
	}
	return text
}

// formatSerial formats a number of days as a date, a time or a duration, to the millisecond.
func formatSerial(serial float64, kind formatKind, isDate1904 bool) (text string, ok bool) {
	const (
		millisecondsPerDay = 24 * 60 * 60 * 1000
		maxSerial          = 1e7
		leapDaySerial      = 60 // 1900-02-29, which exists only in Excel
	)
	if math.Abs(serial) > maxSerial {
		return "", false
	}
	milliseconds := int64(math.Round(serial * millisecondsPerDay))
	day := milliseconds / millisecondsPerDay
	epoch := time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case kind == durationFormat, kind == timeFormat && day <= 0, !isDate1904 && day == 0 && milliseconds >= 0:
		return formatDuration(milliseconds), true
	case isDate1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case day == leapDaySerial:
		return "", false
	case 0 < day && day < leapDaySerial:
		milliseconds += millisecondsPerDay
	}
	instant := time.UnixMilli(epoch.UnixMilli() + milliseconds).UTC()
	return string(value.NewTime(instant)), 1 <= instant.Year() && instant.Year() <= 9999
}

func formatDuration(milliseconds int64) string {
	const millisecondsPerHour = 60 * 60 * 1000
	if milliseconds < 0 {
		return "-" + formatDuration(-milliseconds)
	}
	return fmt.Sprintf("%02d:%s", milliseconds/millisecondsPerHour, time.UnixMilli(milliseconds).UTC().Format("04:05.999"))
}

// convertISODate formats the value of a t="d" cell as formatSerial would.
func convertISODate(stored string, format numberFormat) (string, cellKind) {
	layouts := []string{"2006-01-02T15:04:05", time.RFC3339, time.DateOnly, "2006-01-02T15:04", time.TimeOnly, "T15:04:05", "15:04:05Z07:00"}
	for _, layout := range layouts {
		instant, err := time.Parse(layout, stored)
		if err != nil {
			continue
		}
		instant = instant.UTC().Round(time.Millisecond)
		if instant.Year() <= 0 || instant.Year() < 1900 && format.kind == timeFormat {
			return instant.Format("15:04:05.999"), typedCell
		}
		return string(value.NewTime(instant)), typedCell
	}
	return stored, typedCell // such as a duration; the column's type decides whether it is valid
}

func convertBoolean(stored string) (string, cellKind) {
	switch {
	case isXMLTrue(stored):
		return "true", typedCell
	case stored == "0" || strings.EqualFold(stored, "false"):
		return "false", typedCell
	}
	return stored, invalidValueCell
}
