package json

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"dimly/etl/fault"
)

// rawValue is the text of one JSON value that jsontext has validated, without surrounding whitespace. It is nil if absent.
// Since it is valid, the functions here only find where its parts end, which is several times faster than tokenizing it.
type rawValue []byte

func (v rawValue) isNull() bool   { return v == nil || v[0] == 'n' }
func (v rawValue) isObject() bool { return v != nil && v[0] == '{' }
func (v rawValue) isArray() bool  { return v != nil && v[0] == '[' }
func (v rawValue) isString() bool { return v != nil && v[0] == '"' }

// formatCell returns the value as a cell, which may share its memory: a string's content, an array's compact JSON, or else the literal.
func (v rawValue) formatCell() ([]byte, *fault.Error) {
	switch {
	case v.isNull():
		return nil, nil
	case v.isString() && bytes.IndexByte(v, '\\') < 0:
		return v[1 : len(v)-1], nil
	case v.isString():
		cell, err := jsontext.AppendUnquote(nil, v)
		if err != nil {
			return cell, fault.New(fault.Refused, "the string has a \\u escape that is half of a surrogate pair").WithHint("Correct it in the source.")
		}
		return cell, nil
	case v.isArray() || v.isObject():
		// Strings are escaped anew, so that the cell does not depend on the program that wrote the file.
		cell, err := jsontext.AppendFormat(nil, v)
		if err != nil {
			return v, newSyntaxError(err)
		}
		return cell, nil
	}
	return v, nil
}

// getText is formatCell for names and metadata, in which an invalid escape becomes U+FFFD.
func (v rawValue) getText() string {
	cell, _ := v.formatCell()
	return string(cell)
}

// parseInteger accepts a number, or a string that holds one.
func (v rawValue) parseInteger() (int64, bool) {
	number, err := strconv.ParseInt(v.getText(), 10, 64)
	return number, err == nil
}

// listItems returns an array's elements, or an object's names and values in turn. It is nil for any other value.
func (v rawValue) listItems() []rawValue {
	if !v.isArray() && !v.isObject() {
		return nil
	}
	items := make([]rawValue, 0, 32)
	for start := skipSeparators(v, 1); start < len(v)-1; {
		end := skipValue(v, start)
		items, start = append(items, v[start:end]), skipSeparators(v, end)
	}
	return items
}

// listElements returns nil unless v is an array.
func (v rawValue) listElements() []rawValue {
	if !v.isArray() {
		return nil
	}
	return v.listItems()
}

// parseObject returns no members unless v is an object.
func (v rawValue) parseObject() object {
	if !v.isObject() {
		return nil
	}
	return v.listItems()
}

// object holds names and values in turn.
type object []rawValue

// getMember returns the value of the member whose name, without escapes, is name.
func (o object) getMember(name string) rawValue {
	for i := 0; i < len(o); i += 2 {
		if string(o[i][1:len(o[i])-1]) == name {
			return o[i+1]
		}
	}
	return nil
}

func (o object) getText(name string) string { return o.getMember(name).getText() }
func (o object) hasMember(name string) bool { return o.getMember(name) != nil }

// skipSeparators returns the offset of the next byte that is not whitespace, a comma or a colon.
func skipSeparators(data []byte, offset int) int {
	for data[offset] <= ' ' || data[offset] == ',' || data[offset] == ':' {
		offset++
	}
	return offset
}

// skipValue returns the end of the value at offset, which is inside an object or array.
func skipValue(data []byte, offset int) int {
	switch data[offset] {
	case '"':
		return skipString(data, offset)
	case '{', '[':
		return skipContainer(data, offset)
	}
	for data[offset] > ' ' && data[offset] != ',' && data[offset] != '}' && data[offset] != ']' {
		offset++
	}
	return offset
}

func skipString(data []byte, offset int) int {
	for offset++; data[offset] != '"'; offset++ {
		if data[offset] == '\\' {
			offset++
		}
	}
	return offset + 1
}

func skipContainer(data []byte, offset int) int {
	for depth := 0; ; offset++ {
		switch data[offset] {
		case '"':
			offset = skipString(data, offset) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return offset + 1
			}
		}
	}
}
