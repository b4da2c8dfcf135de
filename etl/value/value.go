// Package value turns cells into typed values that compare, hash and store exactly.
package value

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"strconv"

	"dimly/etl/fault"
)

// Kind is a value's SQLite storage class.
type Kind uint8

// The storage classes. Dates and timestamps are KindText; booleans are KindInt.
const (
	KindNull Kind = iota
	KindInt
	KindReal
	KindText
	KindBlob
)

// Value is one stored cell. The zero Value is NULL, and == is equality by typed value.
type Value struct {
	text string
	bits uint64
	kind Kind
}

// Int returns an integer.
func Int(n int64) Value { return Value{kind: KindInt, bits: uint64(n)} }

// Real returns a number. A whole one becomes an integer, as it does in a NUMERIC column, so 2.0 == 2.
func Real(f float64) Value {
	if f == math.Trunc(f) && math.Abs(f) < 1<<63 {
		return Int(int64(f))
	}
	return Value{kind: KindReal, bits: math.Float64bits(f)}
}

// Str returns text, exactly as given.
func Str(s string) Value { return Value{kind: KindText, text: s} }

// Blob returns bytes. Only other SQLite clients write them.
func Blob(b string) Value { return Value{kind: KindBlob, text: b} }

// Kind returns the storage class.
func (v Value) Kind() Kind { return v.kind }

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.kind == KindNull }

// Int returns the integer of a KindInt value.
func (v Value) Int() int64 { return int64(v.bits) }

// Real returns the number of a KindReal value.
func (v Value) Real() float64 { return math.Float64frombits(v.bits) }

// Raw returns the bytes of a KindText or KindBlob value.
func (v Value) Raw() string { return v.text }

// String returns the value as a CSV cell would hold it; NULL is "".
func (v Value) String() string {
	switch v.kind {
	case KindInt:
		return strconv.FormatInt(v.Int(), 10)
	case KindReal:
		if size := math.Abs(v.Real()); size < 1e-9 || size >= 1e21 {
			return strconv.FormatFloat(v.Real(), 'g', -1, 64)
		}
		return strconv.FormatFloat(v.Real(), 'f', -1, 64)
	case KindBlob:
		return "x'" + hex.EncodeToString([]byte(v.text)) + "'"
	default:
		return v.text
	}
}

// Quote returns the value as a message shows it: text in quotes, and NULL as "empty".
func (v Value) Quote() string {
	switch v.kind {
	case KindNull:
		return "empty"
	case KindInt, KindReal:
		return v.String()
	}
	return fault.Quote(v.String())
}

// Append appends v's encoding to buf. It is canonical and prefix-free, so it can be hashed. It is part of the journal's format.
func (v Value) Append(buf []byte) []byte {
	switch v.kind {
	case KindNull:
		return append(buf, byte(KindNull))
	case KindInt:
		return AppendInt(buf, v.Int())
	case KindReal:
		return binary.LittleEndian.AppendUint64(append(buf, byte(KindReal)), v.bits)
	default:
		return append(binary.AppendUvarint(append(buf, byte(v.kind)), uint64(len(v.text))), v.text...)
	}
}

// AppendText is Str(text).Append(buf), small enough to be inlined.
func AppendText(buf []byte, text string) []byte {
	return append(binary.AppendUvarint(append(buf, byte(KindText)), uint64(len(text))), text...)
}

// AppendInt is Int(n).Append(buf), small enough to be inlined.
func AppendInt(buf []byte, n int64) []byte {
	return binary.AppendVarint(append(buf, byte(KindInt)), n)
}

// AppendAll adds the encodings of values to buf.
func AppendAll(buf []byte, values []Value) []byte {
	for _, v := range values {
		buf = v.Append(buf)
	}
	return buf
}

// ErrEncoding reports bytes that Append did not write.
var ErrEncoding = errors.New("damaged value encoding")

// Decode reads the first value of an encoding and returns the rest. Text shares memory with encoded.
func Decode(encoded string) (Value, string, error) {
	if encoded == "" {
		return Value{}, "", ErrEncoding
	}
	kind, rest := Kind(encoded[0]), encoded[1:]
	if kind == KindText && rest != "" && int(rest[0]) < min(len(rest), 0x80) { // fast path for short text
		return Value{kind: kind, text: rest[1:][:rest[0]]}, rest[1:][rest[0]:], nil
	}
	if kind == KindNull {
		return Value{}, rest, nil
	}
	if kind == KindReal && len(rest) >= 8 {
		return Value{kind: kind, bits: binary.LittleEndian.Uint64([]byte(rest[:8]))}, rest[8:], nil
	}
	n, size := binary.Uvarint([]byte(rest[:min(len(rest), binary.MaxVarintLen64)]))
	if size <= 0 {
		return Value{}, "", ErrEncoding
	}
	rest = rest[size:]
	switch {
	case kind == KindInt:
		return Int(int64(n>>1) ^ -int64(n&1)), rest, nil
	case (kind == KindText || kind == KindBlob) && n <= uint64(len(rest)):
		return Value{kind: kind, text: rest[:n]}, rest[n:], nil
	}
	return Value{}, "", ErrEncoding
}

// DecodeAll appends every value of an encoding to values.
func DecodeAll(values []Value, encoded string) ([]Value, error) {
	for encoded != "" {
		v, rest, err := Decode(encoded)
		if err != nil {
			return values, err
		}
		values, encoded = append(values, v), rest
	}
	return values, nil
}

// Type is a column's declared type, as written in a job file.
type Type string

// The column types.
const (
	Text      Type = "text"
	Integer   Type = "integer"
	Decimal   Type = "decimal"
	Date      Type = "date"
	Timestamp Type = "timestamp"
	Boolean   Type = "boolean"
)

// ListTypes lists every type, the default first.
func ListTypes() []Type { return []Type{Text, Integer, Decimal, Date, Timestamp, Boolean} }

// IsNumber reports whether t is Integer or Decimal.
func (t Type) IsNumber() bool { return t == Integer || t == Decimal }

// Includes reports whether every value of other is a value of t, and is stored in the same way.
func (t Type) Includes(other Type) bool {
	return t == other || t == Decimal && other == Integer || t == Timestamp && other == Date
}
