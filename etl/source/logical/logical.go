// Package logical formats floats, and the logical types that Parquet and Debezium encode as integers or bytes, as the text of a cell.
// Each function appends to cell, and returns it unchanged with any error.
package logical

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
	"time"

	"dimly/etl/fault"
	"dimly/etl/value"
)

const secondsPerDay = 24 * 60 * 60

// MaxDecimalDigits limits a decimal's scale and its size in bytes, and so the time and memory for formatting it.
const MaxDecimalDigits = 1000

// AppendFloat formats the fewest digits that identify number among the floats of bitSize. The notation is value.Value's.
func AppendFloat(cell []byte, number float64, bitSize int) []byte {
	switch magnitude := math.Abs(number); {
	case number == 0: // including -0
		return append(cell, '0')
	case math.IsInf(number, 1):
		return append(cell, "Infinity"...)
	case math.IsInf(number, -1):
		return append(cell, "-Infinity"...)
	case magnitude < 1e-9 || magnitude >= 1e21:
		return strconv.AppendFloat(cell, number, 'g', -1, bitSize)
	}
	return strconv.AppendFloat(cell, number, 'f', -1, bitSize)
}

// AppendDate formats a number of days since 1970-01-01.
func AppendDate(cell []byte, days int64) ([]byte, *fault.Error) {
	const maxDays = 1 << 32 // prevents an overflow, and is still out of range
	return AppendInstant(cell, min(max(days, -maxDays), maxDays)*secondsPerDay, 0)
}

// AppendTimestamp formats count units since 1970-01-01, in UTC. unit is at most a second.
func AppendTimestamp(cell []byte, count int64, unit time.Duration) ([]byte, *fault.Error) {
	unitsPerSecond := int64(time.Second / unit)
	return AppendInstant(cell, count/unitsPerSecond, count%unitsPerSecond*int64(unit))
}

// AppendInstant formats a Unix time in UTC. A year of five digits is not a date for a job, but a text field can hold it.
func AppendInstant(cell []byte, seconds, nanoseconds int64) ([]byte, *fault.Error) {
	const minSeconds, maxSeconds = -62135596800, 3093527980799
	instant := time.Unix(seconds, nanoseconds)
	if instant.Unix() < minSeconds || instant.Unix() > maxSeconds {
		return cell, fault.New(fault.Refused, "the date is infinite, or outside the years 1 to 99999").
			WithHint("Replace it in the source, by NULL or 9999-12-31.")
	}
	return append(cell, value.NewTime(instant)...), nil
}

// AppendTimeOfDay formats count units since midnight, as in 13:45:10.25.
func AppendTimeOfDay(cell []byte, count int64, unit time.Duration) ([]byte, *fault.Error) {
	switch unitsPerDay := int64(secondsPerDay * time.Second / unit); {
	case count == unitsPerDay:
		return append(cell, "24:00:00"...), nil
	case count < 0 || count > unitsPerDay:
		return cell, fault.New(fault.Refused, "the time of day is outside 00:00:00 to 24:00:00").WithHint("Convert the column to text in the source.")
	}
	return time.Unix(0, count*int64(unit)).UTC().AppendFormat(cell, "15:04:05.999999999"), nil
}

// AppendDecimal formats unscaled / 10^scale, with scale digits after the point.
func AppendDecimal(cell []byte, unscaled int64, scale int) ([]byte, *fault.Error) {
	var buffer [20]byte
	return appendScaled(cell, strconv.AppendInt(buffer[:0], unscaled, 10), scale)
}

// AppendBinaryDecimal is AppendDecimal for a big-endian two's complement integer.
func AppendBinaryDecimal(cell, unscaled []byte, scale int) ([]byte, *fault.Error) {
	if len(unscaled) == 0 || len(unscaled) > MaxDecimalDigits {
		return cell, fault.New(fault.Refused, "the decimal has %d bytes, and must have 1 to %d", len(unscaled), MaxDecimalDigits)
	}
	var number big.Int
	number.SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		number.Sub(&number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	if number.IsInt64() {
		return AppendDecimal(cell, number.Int64(), scale)
	}
	return appendScaled(cell, number.Append(nil, 10), scale)
}

func appendScaled(cell, digits []byte, scale int) ([]byte, *fault.Error) {
	if scale < -MaxDecimalDigits || scale > MaxDecimalDigits {
		return cell, fault.New(fault.Refused, "the decimal's scale is %d, and the limit is %d", scale, MaxDecimalDigits)
	}
	if digits[0] == '-' {
		cell, digits = append(cell, '-'), digits[1:]
	}
	switch wholeCount := len(digits) - scale; {
	case scale <= 0 && digits[0] == '0':
		return append(cell, '0'), nil
	case scale <= 0:
		return append(append(cell, digits...), bytes.Repeat([]byte("0"), -scale)...), nil
	case wholeCount <= 0:
		cell = append(append(cell, "0."...), bytes.Repeat([]byte("0"), -wholeCount)...)
		return append(cell, digits...), nil
	default:
		cell = append(append(cell, digits[:wholeCount]...), '.')
		return append(cell, digits[wholeCount:]...), nil
	}
}
