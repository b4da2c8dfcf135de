package pdi

import (
	"encoding/xml"
	"slices"
	"strconv"
	"strings"
)

// element is an XML element. Its methods treat a nil receiver as empty, since files omit unset options.
type element struct {
	XMLName    xml.Name
	Content    string     `xml:",chardata"`
	Children   []*element `xml:",any"`
	isConsumed bool       // a converter has read or ignored it
	isInvalid  bool       // its content is not a value that the option is known to take
}

// findAll returns the elements at a path such as "fields/field", in the file's order.
func (e *element) findAll(path string) []*element {
	if e == nil {
		return nil
	}
	name, rest, hasRest := strings.Cut(path, "/")
	var found []*element
	for _, child := range e.Children {
		switch {
		case !strings.EqualFold(child.XMLName.Local, name):
		case hasRest:
			found = append(found, child.findAll(rest)...)
		default:
			found = append(found, child)
		}
	}
	return found
}

func (e *element) findFirst(path string) *element {
	if found := e.findAll(path); len(found) > 0 {
		return found[0]
	}
	return nil
}

// readText returns the first text that one of the paths has, spaces included. It consumes every path.
func (e *element) readText(paths ...string) string {
	var content string
	for _, path := range paths {
		for i, found := range e.findAll(path) {
			found.isConsumed = true
			if i == 0 && content == "" && len(found.Children) == 0 {
				content = found.Content
			}
		}
	}
	return content
}

// readCode returns an enumerated option in lower case, or "" for none.
func (e *element) readCode(paths ...string) string {
	if code := strings.ToLower(strings.Join(strings.Fields(e.readText(paths...)), " ")); !slices.Contains(noneLabels, code) {
		return code
	}
	return ""
}

// noneLabels are "none" and its translations in PDI's dialogs.
var noneLabels = []string{"none", "aucun", "nessuno", "ninguno", "なし", "無し"}

// enumValues lists the values of an option. An entry is a code, and then its synonyms after each "|".
type enumValues []string

// readEnum returns the code of the option at path, or "" if it is unset. It marks any other value as invalid.
func (e *element) readEnum(path string, values enumValues) string {
	code := e.readCode(path)
	if code == "" {
		return ""
	}
	for _, entry := range values {
		if synonyms := strings.Split(entry, "|"); slices.Contains(synonyms, code) {
			return synonyms[0]
		}
	}
	e.findFirst(path).isInvalid = true
	return ""
}

func (e *element) readFlag(path string) bool { return e.readFlagOr(path, false) }

func (e *element) readFlagOr(path string, defaultValue bool) bool {
	code := e.readEnum(path, enumValues{"y|yes|true", "n|no|false"})
	return code == "y" || code == "" && defaultValue
}

// mayBeEnabled is readFlag, except that an invalid value gives true.
func (e *element) mayBeEnabled(path string) bool {
	option := e.findFirst(path)
	return e.readFlag(path) || option != nil && option.isInvalid
}

func (e *element) readInt(path string, defaultValue int) int {
	code := e.readCode(path)
	if code == "" {
		return defaultValue
	}
	n, err := strconv.Atoi(code)
	if err != nil {
		e.findFirst(path).isInvalid = true
		return defaultValue
	}
	return n
}

// readKind returns the type that the option at path names, or kindUnknown if it is unset.
func (e *element) readKind(path string) kind {
	return parseKind(e.readEnum(path, enumValues{"number|1", "string|2", "date|3", "boolean|4", "integer|5", "bignumber|6", "timestamp|9", "-|0"}))
}

func countDescendants(elements ...*element) (count int) {
	for _, e := range elements {
		count += len(e.Children) + countDescendants(e.Children...)
	}
	return count
}
