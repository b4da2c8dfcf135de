package pdi

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// Every element that a converter reads is marked as consumed. An option is unsupported if its value
// was invalid when it was read, or if it was never read and is not at a default value. A converter
// therefore does not have to list the options that it lacks, including those of later PDI versions.

// defaultValues are how PDI and Hop save an option that is off or unset.
var defaultValues = []string{"", "n", "no", "false", "none", "-", "0", "-1"}

// ignoreOptions marks options that cannot change the loaded data as consumed. paths is a space-separated
// list. A path covers its descendants, and "path=value" covers only that value.
func (e *element) ignoreOptions(paths string) {
	for entry := range strings.FieldsSeq(paths) {
		path, only, hasValue := strings.Cut(entry, "=")
		for _, option := range e.findAll(path) {
			if !hasValue || strings.EqualFold(strings.TrimSpace(option.Content), only) {
				option.consumeAll()
			}
		}
	}
}

func (e *element) consumeAll() {
	e.isConsumed = true
	for _, child := range e.Children {
		child.consumeAll()
	}
}

// findUnsupportedOptions describes each unsupported option below e, except in the grid rows that were checked separately.
func (s *stream) findUnsupportedOptions(e *element) []string {
	var problems []string
	for _, option := range e.Children {
		name, content := option.XMLName.Local, strings.TrimSpace(option.Content)
		switch {
		case s.checkedRows[option]:
		case len(option.Children) > 0:
			problems = append(problems, s.findUnsupportedOptions(option)...)
		case option.isInvalid:
			problems = append(problems, fmt.Sprintf("the value %s of the option %s is not supported", s.quoteOption(name, content), name))
		case !option.isConsumed && !slices.Contains(defaultValues, strings.ToLower(content)):
			problems = append(problems, fmt.Sprintf("the option %s is set to %s, and is not supported", name, s.quoteOption(name, content)))
		}
	}
	return problems
}

func (s *stream) quoteOption(name, content string) string {
	if secretNamePattern.MatchString(name) {
		return secretPlaceholder
	}
	return fault.Quote(s.maskSecrets(content))
}

// checkOptions makes the unsupported options below e unresolved. They invalidate outputs, or the whole load if outputs is empty.
func (s *stream) checkOptions(e *element, outputs []*field) {
	problems := s.findUnsupportedOptions(e)
	if len(outputs) == 0 {
		for _, problem := range problems {
			s.addUnresolved("%s", problem)
		}
	}
	for _, f := range outputs {
		if len(problems) > 0 && !f.hasFailed {
			s.setField(f, expr{err: errors.New(strings.Join(problems, "; "))})
		}
	}
}

// convertRows iterates over a step's grid rows. A row's unsupported options invalidate only the fields that its iteration wrote.
func (s *stream) convertRows(rows []*element) iter.Seq2[int, *element] {
	return func(yield func(int, *element) bool) {
		for i, row := range rows {
			start := len(s.outputFields)
			if !yield(i, row) {
				return
			}
			s.checkOptions(row, s.outputFields[start:])
			s.checkedRows[row] = true
		}
	}
}
