package job

import (
	"maps"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// nodeReader parses a node and stores its value in a bound target.
type nodeReader func(*node) error

// readMap passes each entry of the mapping n to its reader, and rejects an unknown key.
func (n *node) readMap(readers map[string]nodeReader) error {
	names := slices.Sorted(maps.Keys(readers))
	if n.kind != mapNode {
		return n.newError("%s takes settings, written as name: value", n.name).WithHint("They are %s.", joinWithConjunction(names, "and"))
	}
	for _, item := range n.items {
		read := readers[item.name]
		if read == nil {
			return item.newError("unknown setting %s", fault.Quote(item.name)).WithSetting("").WithHint("%s", formatSuggestion(item.name, names))
		}
		if err := read(item); err != nil {
			return err
		}
	}
	return nil
}

func readText(target *string) nodeReader {
	return func(n *node) error {
		switch {
		case n.kind != scalarNode:
			return n.newError("%s takes a single value", n.name).WithHint("Put 'single quotes' around text that contains : { } [ or ].")
		case n.isEmpty():
			return n.newError("%s has no value", n.name).WithHint("Give it one, or remove it.")
		}
		*target = n.text
		return nil
	}
}

// readOptionalText is readText for a setting that can be none. The default of such a setting is "".
func readOptionalText(target *string) nodeReader { return skipNone(readText(target)) }

// skipNone returns a reader that ignores a node that is none, and passes any other to read.
func skipNone(read nodeReader) nodeReader {
	return func(n *node) error {
		if n.isNone() {
			return nil
		}
		return read(n)
	}
}

// readTexts reads a list, or one value as a list of one.
func readTexts(target *[]string) nodeReader {
	return readEach(target, func(text *string, n *node) error { return readText(text)(n) })
}

func readBool(target *bool) nodeReader {
	return func(n *node) error {
		switch strings.ToLower(n.text) {
		case "true", "yes", "on":
			*target = true
		case "false", "no", "off":
			*target = false
		default:
			return n.newError("%s must be true or false, not %s", n.name, fault.Quote(n.text))
		}
		return nil
	}
}

// readChoice reads one of choices, case-insensitively and accepting _ or a space for -.
func readChoice[T ~string](target *T, choices ...T) nodeReader {
	return func(n *node) error {
		var text string
		if err := readText(&text)(n); err != nil {
			return err
		}
		*target = T(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(text)))
		if slices.Contains(choices, *target) {
			return nil
		}
		return checkChoice(n.name, T(text), choices...).WithLocation("", n.line)
	}
}

func checkChoice[T ~string](setting string, value T, choices ...T) *fault.Error {
	if slices.Contains(choices, value) {
		return nil
	}
	words := mapSlice(choices, func(choice T) string { return string(choice) })
	return fault.New(fault.Usage, "%s cannot be %s", setting, fault.Quote(string(value))).
		WithSetting(setting).WithHint("%s", formatSuggestion(string(value), words))
}

// formatSuggestion returns a hint with the valid name nearest to invalidName, or else with all of them.
func formatSuggestion(invalidName string, valid []string) string {
	nearest := fault.FindNearestName(invalidName, valid)
	if nearest == "" {
		return "Use " + joinWithConjunction(valid, "or") + "."
	}
	return "Did you mean " + nearest + "?"
}

// joinWithConjunction joins words as in "a, b or c".
func joinWithConjunction(words []string, conjunction string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}
