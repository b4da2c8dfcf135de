package value

import (
	"strings"
	"time"

	"dimly/etl/fault"
)

// Format is a column's number or date format. The zero value is the default: a decimal point, no grouping, and ISO dates.
type Format struct {
	DecimalMark string `json:"decimal,omitempty"`     // "." or ","; either also allows thousands separators
	DateFormat  string `json:"date_format,omitempty"` // as in "DD/MM/YYYY"; ISO dates are read as well
}

// Parser reads the cells of one column. It is safe for concurrent use.
type Parser struct {
	typ         Type
	decimalMark byte // 0 for the default format
	dateFormat  DateFormat
}

// NewParser returns the parser for type t in format s. The empty type is Text.
func NewParser(t Type, s Format) (Parser, error) {
	p := Parser{typ: t}
	switch s.DecimalMark {
	case "":
	case ".", ",":
		p.decimalMark = s.DecimalMark[0]
	default:
		return p, fault.New(fault.Usage, `decimal must be "." or ",", not %s`, fault.Quote(s.DecimalMark)).WithSetting("decimal")
	}
	if s.DateFormat == "" {
		return p, nil
	}
	var err error
	p.dateFormat, err = ParseDateFormat(s.DateFormat)
	return p, err
}

// Parse returns the value of a normalized cell; an empty one is NULL.
func (p Parser) Parse(cell string) (Value, error) {
	if cell == "" {
		return Value{}, nil
	}
	switch p.typ {
	case Integer, Decimal:
		return p.parseNumber(cell)
	case Date, Timestamp:
		return p.parseDateValue(cell)
	case Boolean:
		return parseBoolean(cell)
	default:
		return Str(cell), nil
	}
}

// ParseTime reads a cell of a Date or Timestamp column, in the zone that it names, else in UTC.
func (p Parser) ParseTime(cell string) (time.Time, error) {
	if t, ok := parseISOTime(cell); ok && (p.typ != Date || len(cell) == dateLength) {
		return t, nil
	}
	w, ok := scanDate(cell)
	if !ok {
		return time.Time{}, newDateError(cell)
	}
	format := p.dateFormat
	if w.isISO() {
		format = isoFormat
	}
	t, ok := w.toTime(format)
	switch {
	case !ok:
		return t, w.newFormatError(cell, p.dateFormat)
	case p.typ == Date && w.timeOfDay != 0:
		return time.Time{}, newCellError(cell, "has a time of day, which a date would lose; use the type timestamp")
	}
	return t, nil
}

func (p Parser) parseDateValue(cell string) (Value, error) {
	if t, ok := parseISOTime(cell); ok {
		// A cell that is already in Time's format needs no formatting.
		switch {
		case len(cell) == dateLength || cell[dateLength+1:len(time.DateTime)] == "00:00:00":
			return Str(cell[:dateLength]), nil
		case p.typ == Date:
		case cell[dateLength] == ' ':
			return Str(cell[:len(time.DateTime)]), nil
		default:
			return Str(string(NewWallTime(t))), nil
		}
	}
	t, err := p.ParseTime(cell)
	switch {
	case err != nil:
		return Value{}, err
	case p.typ == Date:
		// Midnight in another zone is still that date.
		return Str(string(NewWallTime(t))), nil
	}
	return Str(string(NewTime(t))), nil
}

func parseBoolean(cell string) (Value, error) {
	for i, word := range [...]string{"false", "true", "0", "1", "no", "yes", "f", "t", "n", "y", "off", "on"} {
		if len(cell) == len(word) && strings.EqualFold(cell, word) {
			return Int(int64(i % 2)), nil
		}
	}
	return Value{}, newCellError(cell, "is not a boolean (true or false, yes or no, 1 or 0)")
}

// CellError is the error for a cell that is invalid in its column's type.
type CellError struct{ Cell, Reason string }

func (e *CellError) Error() string { return fault.Quote(e.Cell) + " " + e.Reason }

// newCellError copies the cell, which may share the memory of a batch.
func newCellError(cell, problem string) error { return &CellError{strings.Clone(cell), problem} }

func isDigit(c byte) bool { return c-'0' <= 9 }

// cutDigits splits text after its leading digits.
func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}

func parseDigits(digits string) int { return int(appendDigits(0, digits)) }
