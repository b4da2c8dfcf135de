package xlsx

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"
)

// sharedStrings is a workbook's string table. It is read only as far as cells need it, so that the first rows need not wait.
type sharedStrings struct {
	scanner    *xmlScanner // nil if the workbook has no table
	text       strings.Builder
	endOffsets []uint32
	buffer     []byte
}

func (t *sharedStrings) open(s *xmlScanner, partSize int64) error {
	if s.err == nil {
		t.scanner = s
		t.text.Grow(int(partSize)) // an upper bound, whose unused pages are never touched
	}
	return s.err
}

func (t *sharedStrings) getString(index int) (string, error) {
	// The bound keeps endOffsets small if the table has little but empty strings.
	const maxStringCount = maxSharedStringBytes / len("<si><t>a</t></si>")
	for len(t.endOffsets) <= index && index < maxStringCount && t.scanner != nil && t.scanner.findNamedChild(1, "si") {
		t.buffer = appendRichText(t.scanner, t.buffer[:0])
		t.text.WriteString(decodeEscapes(string(t.buffer)))
		t.endOffsets = append(t.endOffsets, uint32(t.text.Len()))
	}
	switch {
	case t.scanner != nil && t.scanner.err != nil:
		return "", t.scanner.err
	case index < 0 || index >= len(t.endOffsets):
		return "", fmt.Errorf("a cell refers to the shared string %d, which is missing", index)
	case index == 0:
		return t.text.String()[:t.endOffsets[0]], nil
	}
	return t.text.String()[t.endOffsets[index-1]:t.endOffsets[index]], nil
}

// verifyChecksum reads the rest of the part.
func (t *sharedStrings) verifyChecksum() error {
	if t.scanner == nil {
		return nil
	}
	t.scanner.readToEnd()
	return t.scanner.err
}

// appendRichText appends the text of the current si or is element, without its phonetic runs.
func appendRichText(s *xmlScanner, text []byte) []byte {
	for depth := s.depth; s.findChild(depth); {
		if string(s.name) == "t" || string(s.name) == "r" && s.findNamedChild(depth+1, "t") {
			text = s.appendText(text)
		}
	}
	return text
}

// decodeEscapes replaces each _xHHHH_ by the UTF-16 code unit that it stands for.
func decodeEscapes(text string) string {
	const escapeSize = len("_x000D_")
	if !strings.Contains(text, "_x") {
		return text
	}
	var decoded strings.Builder
	for text != "" {
		var units []uint16
		for len(text) >= escapeSize && strings.HasPrefix(text, "_x") && text[escapeSize-1] == '_' {
			unit, err := strconv.ParseUint(text[len("_x"):escapeSize-1], 16, 16)
			if err != nil {
				break
			}
			units, text = append(units, uint16(unit)), text[escapeSize:]
		}
		if len(units) > 0 {
			decoded.WriteString(string(utf16.Decode(units)))
		} else {
			decoded.WriteByte(text[0])
			text = text[1:]
		}
	}
	return decoded.String()
}
