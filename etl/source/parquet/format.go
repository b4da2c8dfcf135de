package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go/format"

	"dimly/etl/fault"
	"dimly/etl/source/logical"
	"dimly/etl/value"
)

// formatFunc appends the text of a value to cell. raw is in the plain encoding, without a byte array's length; a boolean is one byte.
type formatFunc func(cell, raw []byte) ([]byte, *fault.Error)

// selectFormat returns a column's type and formatFunc. The type is "" if the column cannot be read.
func selectFormat(logicalType format.LogicalTypeValue, physicalType format.Type, width int) (value.Type, formatFunc) {
	isBytes := physicalType == format.ByteArray || physicalType == format.FixedLenByteArray
	if physicalType == format.Int32 || physicalType == format.Int64 {
		return selectIntegerFormat(logicalType)
	}
	switch t := logicalType.(type) {
	case nil, *format.NullType:
		return selectPhysicalFormat(physicalType)
	case *format.StringType, *format.EnumType, *format.JsonType:
		if isBytes {
			return value.Text, nil
		}
	case *format.DecimalType:
		if isBytes {
			return value.Decimal, func(cell, raw []byte) ([]byte, *fault.Error) {
				return logical.AppendBinaryDecimal(cell, raw, int(t.Scale))
			}
		}
	case *format.UUIDType:
		if width == 16 {
			return value.Text, formatUUID
		}
	case *format.Float16Type:
		if width == 2 {
			return value.Decimal, formatFloat
		}
	}
	return "", nil
}

func selectPhysicalFormat(physicalType format.Type) (value.Type, formatFunc) {
	switch physicalType {
	case format.Boolean:
		return value.Boolean, func(cell, raw []byte) ([]byte, *fault.Error) { return strconv.AppendBool(cell, raw[0] != 0), nil }
	case format.Int96:
		return value.Timestamp, formatInt96
	case format.Float, format.Double:
		return value.Decimal, formatFloat
	case format.ByteArray, format.FixedLenByteArray:
		return value.Text, formatUnannotatedBytes
	}
	return "", nil
}

func selectIntegerFormat(logicalType format.LogicalTypeValue) (value.Type, formatFunc) {
	switch t := logicalType.(type) {
	case nil, *format.NullType:
		return value.Integer, formatSignedInt
	case *format.IntType:
		if t.IsSigned {
			return value.Integer, formatSignedInt
		}
		return value.Integer, func(cell, raw []byte) ([]byte, *fault.Error) {
			return strconv.AppendUint(cell, readUnsignedInt(raw), 10), nil
		}
	case *format.DecimalType:
		return value.Decimal, func(cell, raw []byte) ([]byte, *fault.Error) {
			return logical.AppendDecimal(cell, readSignedInt(raw), int(t.Scale))
		}
	case *format.DateType:
		return value.Date, func(cell, raw []byte) ([]byte, *fault.Error) { return logical.AppendDate(cell, readSignedInt(raw)) }
	case *format.TimeType:
		return selectTimeFormat(value.Text, t.Unit, logical.AppendTimeOfDay)
	case *format.TimestampType:
		return selectTimeFormat(value.Timestamp, t.Unit, logical.AppendTimestamp)
	}
	return "", nil
}

type appendTimeFunc func(cell []byte, count int64, unit time.Duration) ([]byte, *fault.Error)

func selectTimeFormat(valueType value.Type, unit format.TimeUnit, appendTime appendTimeFunc) (value.Type, formatFunc) {
	if unit.Value == nil {
		return "", nil
	}
	return valueType, func(cell, raw []byte) ([]byte, *fault.Error) {
		return appendTime(cell, readSignedInt(raw), unit.Value.Duration())
	}
}

func readUnsignedInt(raw []byte) uint64 {
	if len(raw) == 4 {
		return uint64(binary.LittleEndian.Uint32(raw))
	}
	return binary.LittleEndian.Uint64(raw)
}

func readSignedInt(raw []byte) int64 {
	if len(raw) == 4 {
		return int64(int32(readUnsignedInt(raw)))
	}
	return int64(readUnsignedInt(raw))
}

func formatSignedInt(cell, raw []byte) ([]byte, *fault.Error) {
	return strconv.AppendInt(cell, readSignedInt(raw), 10), nil
}

// formatInt96 reads the nanoseconds of the day, and then the Julian day.
func formatInt96(cell, raw []byte) ([]byte, *fault.Error) {
	const julianDayOfEpoch, secondsPerDay = 2440588, 24 * 60 * 60
	return logical.AppendInstant(cell, (readSignedInt(raw[8:])-julianDayOfEpoch)*secondsPerDay, readSignedInt(raw[:8]))
}

func formatUUID(cell, raw []byte) ([]byte, *fault.Error) {
	return fmt.Appendf(cell, "%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]), nil
}

// formatUnannotatedBytes accepts text, which older writers do not mark as such. The buffered source checks that it is UTF-8.
func formatUnannotatedBytes(cell, raw []byte) ([]byte, *fault.Error) {
	if bytes.ContainsFunc(raw, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }) {
		return cell, fault.New(fault.Refused, "the value is binary data, not UTF-8 text").
			WithHint("Convert the column to text in the source, or leave it out of the job.")
	}
	return append(cell, raw...), nil
}

// formatFloat writes the shortest text that identifies the number. A half-precision one is widened to single precision.
func formatFloat(cell, raw []byte) ([]byte, *fault.Error) {
	var number float64
	bitSize := 32
	switch len(raw) {
	case 2:
		number = decodeFloat16(binary.LittleEndian.Uint16(raw))
	case 4:
		number = float64(math.Float32frombits(binary.LittleEndian.Uint32(raw)))
	default:
		number, bitSize = math.Float64frombits(binary.LittleEndian.Uint64(raw)), 64
	}
	if math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Append(cell, number), fault.New(fault.Refused, "the value is %v, not a finite number", number).WithHint("Replace it by NULL in the source.")
	}
	return logical.AppendFloat(cell, number, bitSize), nil
}

func decodeFloat16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
