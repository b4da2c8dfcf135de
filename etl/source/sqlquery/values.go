package sqlquery

import (
	"bytes"
)

// trimTimestamp returns an ISO timestamp in the shortest form, which is value.Time's. MySQL's zero date is no date, and is unchanged.
func trimTimestamp(cell []byte) []byte {
	if bytes.HasPrefix(cell, []byte("0000-00-00")) {
		return cell
	}
	if index := bytes.IndexByte(cell, '.'); index >= 0 && !bytes.ContainsAny(cell[index:], "+-") {
		cell = bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	}
	return bytes.TrimSuffix(cell, []byte(" 00:00:00"))
}

// checkBinary returns cell, which may be text. If it has a control character, it returns a NUL byte, which makes a bad row, as invalid UTF-8 does.
func checkBinary(cell []byte) []byte {
	if bytes.ContainsFunc(cell, func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }) {
		return []byte{0}
	}
	return cell
}
