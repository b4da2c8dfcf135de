package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"dimly/etl/fault"
	"dimly/etl/value"
)

// ErrFormatUnknown means that a cell cannot be parsed until its column's format has been inferred.
var ErrFormatUnknown = errors.New("the column's format is not determined")

// ColumnParser parses the cells of one column in one format. It is safe for concurrent use.
type ColumnParser struct {
	typ            value.Type
	format         value.Format
	parser         value.Parser
	isText         bool // the common case, which bypasses parser
	isFormatFinal  bool // format was inferred, so no cell returns ErrFormatUnknown
	isCanonical    bool // the column is typed, so a cell like 1,234 is text among its numbers
	isDotAmbiguous bool // 1.234 requires inference, although parser accepts it

	isConfirmed         bool        // format comes from the job or the cells, not from a default or PriorFormats
	detectsDecimalPoint bool        // Parse checks each number for an unambiguous decimal point
	hasSeenDecimalPoint atomic.Bool // Parse has found one
}

// NewColumnParser returns a parser for the configured format, or else the default one. Its methods return ErrFormatUnknown for a cell
// that suggests another format. name selects the declared type and the prior format, and may be "".
func (t *Table) NewColumnParser(name string, typ value.Type) (*ColumnParser, error) {
	if typ.IsNumber() && t.hasCanonicalNumbers(name) {
		return newCanonicalParser(typ)
	}
	c, err := newColumnParser(typ, t.settings.GetFormat())
	if err != nil {
		return nil, err
	}
	c.isFormatFinal = false
	c.isConfirmed = true
	c.detectsDecimalPoint = typ.IsNumber() && t.settings.DecimalMark == ""
	c.isDotAmbiguous = typ.IsNumber() && t.isDotAmbiguous(t.settings.DecimalMark) ||
		c.detectsDecimalPoint && (typ == value.Integer || t.PriorFormats.Get(name).DecimalMark == ",")
	return c, nil
}

// hasCanonicalNumbers reports whether the named column is typed, so that its numbers need no format. Its dates need
// none either, since every date format accepts ISO dates.
func (t *Table) hasCanonicalNumbers(name string) bool {
	return slices.Contains(t.Header[:len(t.Types)], name) && t.GetDeclaredType(name) != value.Text
}

// GetDeclaredType returns the named column's item of Types, or "".
func (t *Table) GetDeclaredType(name string) value.Type {
	if index := slices.Index(t.Header[:len(t.Types)], name); index >= 0 {
		return t.Types[index]
	}
	return ""
}

func newCanonicalParser(typ value.Type) (*ColumnParser, error) {
	parser, err := newColumnParser(typ, value.Format{})
	if err == nil {
		parser.isCanonical = true
	}
	return parser, err
}

func newColumnParser(typ value.Type, format value.Format) (*ColumnParser, error) {
	parser, err := value.NewParser(typ, format)
	if err != nil {
		return nil, err
	}
	return &ColumnParser{typ: typ, format: format, parser: parser, isText: typ == value.Text, isFormatFinal: true}, nil
}

// isDotAmbiguous reports whether 1.234 needs evidence from its column, given the configured mark decimal. A job with a decimal
// comma may still be given a default-format file, so that setting is trusted only for a file that is consistent with it.
func (t *Table) isDotAmbiguous(decimal string) bool {
	switch decimal {
	case "":
		return t.SuggestsDecimalComma
	case ",":
		return !t.SuggestsDecimalComma && (t.Delimiter == ',' || t.settings.Delimiter == "")
	}
	return false
}

// Format returns the format that p parses.
func (p *ColumnParser) Format() value.Format { return p.format }

// Parse returns the value of a clean cell.
func (p *ColumnParser) Parse(cell string) (value.Value, error) {
	if p.isText && cell != "" {
		return value.Str(cell), nil
	}
	if p.isCanonical && strings.Contains(cell, ",") && value.ClassifyNumber(cell) == value.AmbiguousComma {
		return value.Value{}, fmt.Errorf("%s is text among numbers, and its comma may be a decimal mark or a thousands separator", fault.Quote(cell))
	}
	v, err := p.parser.Parse(cell)
	if err != nil && p.matchesOtherFormat(cell) || p.isDotAmbiguous && hasAmbiguousDot(cell) {
		return value.Value{}, ErrFormatUnknown
	}
	if p.detectsDecimalPoint && !p.hasSeenDecimalPoint.Load() && err == nil && hasDecimalPoint(cell) {
		p.hasSeenDecimalPoint.Store(true)
	}
	return v, err
}

// hasDecimalPoint reports whether a default-format number has a dot that cannot be a thousands separator.
func hasDecimalPoint(cell string) bool {
	whole, fraction, found := strings.Cut(strings.TrimLeft(cell, "+-("), ".")
	return found && (len(strings.TrimRight(fraction, "-)")) != 3 || len(whole) > 3 || whole == "" || whole[0] == '0')
}

// GetConfirmedFormat returns the decimal mark or date format that the job states or the parsed cells confirm.
func (p *ColumnParser) GetConfirmedFormat() value.Format {
	switch {
	case p.hasSeenDecimalPoint.Load():
		return value.Format{DecimalMark: "."}
	case p.isConfirmed && p.typ.IsNumber():
		return value.Format{DecimalMark: p.format.DecimalMark}
	case p.isConfirmed && (p.typ == value.Date || p.typ == value.Timestamp):
		return value.Format{DateFormat: p.format.DateFormat}
	}
	return value.Format{}
}

// ParseTime returns the time in a cell of a date or timestamp column, in the zone that it names.
func (p *ColumnParser) ParseTime(cell string) (time.Time, error) {
	t, err := p.parser.ParseTime(cell)
	if err != nil && p.matchesOtherFormat(cell) {
		return t, ErrFormatUnknown
	}
	return t, err
}

func hasAmbiguousDot(cell string) bool {
	dot := len(cell) - len(".234")
	return dot > 0 && cell[dot] == '.' && value.ClassifyNumber(cell) == value.AmbiguousDot
}

// matchesOtherFormat reports whether a cell that p.parser rejected is valid in another format.
func (p *ColumnParser) matchesOtherFormat(cell string) bool {
	switch {
	case p.isFormatFinal:
		return false
	case p.typ.IsNumber():
		for _, decimal := range [...]string{".", ","} {
			// Both marks are valid, so there is no error.
			other, _ := value.NewParser(p.typ, value.Format{DecimalMark: decimal})
			if _, err := other.Parse(cell); err == nil {
				return true
			}
		}
	case p.typ == value.Date || p.typ == value.Timestamp:
		return value.MatchDate(cell).Format != value.DateFormat{}
	}
	return false
}
