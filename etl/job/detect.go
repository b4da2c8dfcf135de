package job

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	blockSettingPattern = regexp.MustCompile(`(?m)^["']?(\w+)["']?[ \t]*:`)
	flowSettingPattern  = regexp.MustCompile(`[{,]\s*["']?(\w+)["']?[ \t]*:`)
)

// ResemblesJobFile reports whether the YAML file at path is meant as a job, although it may be invalid. An unreadable file is.
func ResemblesJobFile(path string) bool {
	raw, err := readFile(path)
	if err != nil {
		return true
	}
	names := listTopLevelNames(raw)
	count := 0
	for _, name := range []string{"table", "source", "keys", "fields", "dimensions", "event_date"} {
		if slices.Contains(names, name) {
			count++
		}
	}
	return count >= 2 || count == 1 && (len(names) == 1 || slices.Contains(names, "table"))
}

// listTopLevelNames returns the names in a YAML document's root mapping. Those of an invalid document are approximate.
func listTopLevelNames(raw []byte) []string {
	if text, err := decodeText(raw); err == nil {
		if root, err := parseYAML(text); err == nil {
			return mapSlice(root.items, func(item *node) string { return item.name })
		}
	}
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	text, pattern := string(decoded), blockSettingPattern
	if strings.Contains("\n"+text, "\n{") {
		pattern = flowSettingPattern
	}
	return mapSlice(pattern.FindAllStringSubmatch(text, -1), func(match []string) string { return match[1] })
}

// HasSameLocation reports whether two sources name the same file, pattern, sheet, table or query.
func (s Source) HasSameLocation(other Source) bool {
	return s.Path == other.Path && s.Sheet == other.Sheet && s.Query == other.Query && s.Table == other.Table && s.WhereCondition == other.WhereCondition
}
