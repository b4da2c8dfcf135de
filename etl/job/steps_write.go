package job

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// mapEntries holds the formatted entries of a YAML mapping. Its methods omit an empty value.
type mapEntries []string

func (e mapEntries) withYAML(name, formatted string) mapEntries {
	if formatted == "" {
		return e
	}
	return append(e, name+": "+formatted)
}

func (e mapEntries) withText(name, text string) mapEntries {
	if text == "" {
		return e
	}
	return e.withYAML(name, formatScalar(text))
}

func (e mapEntries) withFlag(name string, isSet bool) mapEntries {
	if !isSet {
		return e
	}
	return e.withYAML(name, "true")
}

func (e mapEntries) formatFlowMap() string {
	if len(e) == 0 {
		return ""
	}
	return "{" + strings.Join(e, ", ") + "}"
}

// formatWithList uses flow style if list is empty. Otherwise it uses block style, and adds list under name.
func (e mapEntries) formatWithList(name, list string) string {
	if list == "" {
		return " " + e.formatFlowMap()
	}
	return indentLines("\n"+strings.Join(append(e, name+":"+list), "\n"), 4)
}

func indentLines(lines string, width int) string {
	return strings.ReplaceAll(lines, "\n", "\n"+strings.Repeat(" ", width))
}

func formatFlowList[T any](items []T, format func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(mapSlice(items, format), ", ") + "]"
}

func formatBlockList[T any](items []T, format func(T) string) string {
	return strings.Join(mapSlice(items, func(item T) string { return "\n  - " + format(item) }), "")
}

func formatSteps(steps []Step) string {
	var lines string
	for _, s := range steps {
		lines += "\n- " + s.FormatYAML()
		if s.IsDisabled {
			lines += "\n  enabled: false"
		}
	}
	return indentLines(lines, 2)
}

func (s Step) formatSettings() string {
	var e mapEntries
	switch r := s.Replace; s.Kind {
	case ReplaceStep:
		e = e.withYAML("column", formatScalarOrList(r.Columns)).withText("find", r.Pattern).withYAML("with", formatScalar(r.Replacement)).
			withFlag("regex", r.IsRegex).withFlag("whole_word", r.MatchesWholeWord).withFlag("ignore_case", r.IgnoresCase)
	case FormulaStep:
		for _, f := range s.Formulas {
			e = e.withText(formatScalar(f.Column), f.Expression)
		}
	case FilterStep:
		return " " + formatScalar(s.FilterCondition)
	case LookupStep:
		return s.Lookup.formatYAML()
	case DedupeStep:
		return s.Dedupe.formatYAML()
	}
	return " " + e.formatFlowMap()
}

func (l LookupSettings) formatYAML() string {
	file := cmp.Or(l.File.listEntries().formatFlowMap(), formatScalar(l.File.Path))
	formatPair := func(p ColumnPair) string {
		if p.Column == p.LookupColumn {
			return formatScalar(p.Column)
		}
		return mapEntries{}.withText(formatScalar(p.Column), p.LookupColumn).formatFlowMap()
	}
	match := formatFlowList(l.JoinColumns, formatPair)
	if len(l.JoinColumns) == 1 {
		match = formatPair(l.JoinColumns[0])
	}
	return mapEntries{}.withYAML("file", file).withYAML("match", match).withYAML("take", formatFlowList(l.OutputColumns, formatPair)).withText("count", l.CountColumn).
		formatWithList("steps", formatSteps(l.Steps))
}

func (d DedupeSettings) formatYAML() string {
	e := mapEntries{}.withYAML("by", formatFlowList(d.MatchColumns, formatScalar)).withText("match", string(d.MatchMode))
	if d.Threshold != 0 {
		e = e.withYAML("threshold", strconv.FormatFloat(d.Threshold, 'f', -1, 64))
	}
	e = e.withFlag("review", d.RequiresReview).withText("protect", d.ProtectCondition).withYAML("keep", formatFlowList(d.KeepRules, KeepRule.String))
	if len(d.Decisions) > 0 {
		e = e.withYAML("decided_for", formatFlowList(d.DecisionKeyNames, formatScalar))
	}
	return e.formatWithList("decisions", formatBlockList(d.Decisions, Decision.FormatYAML))
}

var integerPattern = regexp.MustCompile(`^[1-9]\d{0,14}$`)

func (k Key) formatYAML() string {
	formatPart := func(text string) string {
		if integerPattern.MatchString(text) {
			return text
		}
		return formatScalar(text)
	}
	if len(k) == 1 {
		return formatPart(k[0])
	}
	return formatFlowList(k, formatPart)
}

// FormatYAML returns the decision as YAML.
func (d Decision) FormatYAML() string {
	var where mapEntries
	for _, cell := range d.SurvivorCells {
		where = where.withYAML(formatScalar(cell.Column), formatScalar(cell.Value))
	}
	return mapEntries{}.withYAML("not_duplicates", formatFlowList(d.DistinctKeys, Key.formatYAML)).withYAML("merge", formatFlowList(d.MergedKeys, Key.formatYAML)).
		withYAML("keep", d.SurvivorKey.formatYAML()).withYAML("where", where.formatFlowMap()).formatFlowMap()
}

// FormatYAML returns the step as YAML.
func (s Step) FormatYAML() string { return string(s.Kind) + ":" + s.formatSettings() }
