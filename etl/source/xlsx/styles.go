package xlsx

import (
	"strconv"
	"strings"
)

// formatKind is what a number format says about the meaning of a stored number.
type formatKind uint8

const (
	plainFormat formatKind = iota
	dateFormat             // with or without a time
	timeFormat
	durationFormat
)

type numberFormat struct {
	kind        formatKind
	paddedWidth uint8 // the length of a format that has only zeros
}

// readCellFormats returns the number format of each cell style in a styles part.
func readCellFormats(s *xmlScanner) []numberFormat {
	customFormats := map[int]numberFormat{}
	var formatIDs []int32
	readFormatID := func() int {
		id, _ := strconv.Atoi(s.getAttribute("numFmtId")) // 0, the default, is General
		return id
	}
	for s.findChild(1) {
		switch string(s.name) {
		case "numFmts":
			for s.findNamedChild(2, "numFmt") {
				customFormats[readFormatID()] = parseFormatCode(s.getAttribute("formatCode"))
			}
		case "cellXfs":
			for s.findNamedChild(2, "xf") {
				formatIDs = append(formatIDs, int32(readFormatID()))
			}
		}
	}
	formats := make([]numberFormat, len(formatIDs))
	for i, id := range formatIDs {
		format, isCustom := customFormats[int(id)]
		if !isCustom {
			format.kind = getBuiltinFormatKind(id)
		}
		formats[i] = format
	}
	return formats
}

// getBuiltinFormatKind follows ECMA-376 part 1, 18.8.30. The ids 27 to 36 and 50 to 58 are East Asian, and 71 to 81 are Thai.
func getBuiltinFormatKind(id int32) formatKind {
	switch id {
	case 18, 19, 20, 21, 32, 33, 45, 47, 75, 76, 78, 80:
		return timeFormat
	case 46, 79:
		return durationFormat
	}
	if 14 <= id && id <= 22 || 27 <= id && id <= 36 || 50 <= id && id <= 58 || 71 <= id && id <= 81 {
		return dateFormat
	}
	return plainFormat
}

// parseFormatCode classifies a custom format by its first section.
func parseFormatCode(code string) numberFormat {
	symbols, hasLiteral, isElapsed := extractFormatSymbols(strings.ToLower(code))
	// Only a fraction of a second has digit placeholders in a time, so "0.0 km" is a number.
	withoutFraction, _, _ := strings.Cut(symbols, "s.0")
	switch {
	case isElapsed:
		return numberFormat{kind: durationFormat}
	case strings.Trim(symbols, "0") == "" && !hasLiteral:
		return numberFormat{paddedWidth: uint8(min(len(symbols), 255))}
	case strings.ContainsAny(withoutFraction, "0#?"), strings.Contains(symbols, "general"), symbols == "standard":
		return numberFormat{}
	case strings.ContainsAny(symbols, "yd"), strings.Contains(symbols, "m") && !strings.ContainsAny(symbols, "hs"), strings.Contains(symbols, "aaa"):
		return numberFormat{kind: dateFormat} // aaa is a weekday in East Asian formats
	case strings.ContainsAny(symbols, "hs"):
		return numberFormat{kind: timeFormat}
	}
	return numberFormat{}
}

// extractFormatSymbols returns the first section of code without its literals, spacing and bracketed modifiers.
// isElapsed means that it has a modifier such as [h].
func extractFormatSymbols(code string) (symbols string, hasLiteral, isElapsed bool) {
	var kept []byte
	for code != "" && code[0] != ';' {
		first := code[0]
		code = code[1:]
		switch first {
		case '"':
			_, code, _ = strings.Cut(code, `"`)
			hasLiteral = true
		case '\\', '_', '*':
			code = code[min(len(code), 1):]
			hasLiteral = hasLiteral || first == '\\'
		case '[':
			var modifier string
			modifier, code, _ = strings.Cut(code, "]")
			isElapsed = isElapsed || modifier != "" && strings.Trim(modifier, "hms") == ""
		default:
			kept = append(kept, first)
		}
	}
	return string(kept), hasLiteral, isElapsed
}
