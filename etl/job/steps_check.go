package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dimly/dedupe"
	"dimly/etl/fault"
	"dimly/etl/value"
)

// checkSteps checks the steps' settings. Expressions and patterns are checked when they are compiled.
func (j *Job) checkSteps() *fault.Error {
	for i, s := range j.Steps {
		if err := cmp.Or(s.checkSettings(), j.checkDecisionKeys(s)); err != nil {
			err.Message = fmt.Sprintf("step %d: %s", i+1, err.Message)
			return err
		}
	}
	return nil
}

func (j *Job) checkDecisionKeys(s Step) *fault.Error {
	for _, d := range s.Dedupe.Decisions {
		for _, key := range d.ListKeys() {
			if s.Kind == DedupeStep && len(key) != len(j.Keys) {
				return newStepError("a decision names the key %s, but the job's key has %s", formatScalarOrList(key), fault.FormatCount(len(j.Keys), "part")).
					WithHint("Remove the decisions that were made for another key.")
			}
		}
	}
	if d := s.Dedupe; len(d.Decisions) > 0 && len(d.DecisionKeyNames) > 0 && !slices.EqualFunc(d.DecisionKeyNames, j.listKeyNames(), strings.EqualFold) {
		return newStepError("the decisions were made for the key %s, but the job's key is %s", formatScalarOrList(d.DecisionKeyNames), formatScalarOrList(j.listKeyNames())).
			WithHint("Remove them. If the key was only renamed, put its new name in decided_for.")
	}
	return nil
}

func newStepError(format string, args ...any) *fault.Error {
	return newSettingError("steps", format, args...)
}

// Validate returns the first error in the step's settings.
func (s Step) Validate() error {
	if err := s.checkSettings(); err != nil {
		return err
	}
	return nil
}

func (s Step) checkSettings() *fault.Error {
	switch s.Kind {
	case ReplaceStep:
		if hasBlankName(s.Replace.Columns) || s.Replace.Pattern == "" {
			return newStepError("replace needs a column and something to find").WithHint("Write it like replace: {column: address, find: St., with: Street}.")
		}
	case FormulaStep:
		if hasBlankName(s.ListOutputColumns()) || slices.ContainsFunc(s.Formulas, func(f Formula) bool { return f.Expression == "" }) {
			return newStepError("formula needs a column and its expression").WithHint("Write it like formula: {years: year(load_date) - opened}.")
		}
	case FilterStep:
		if s.FilterCondition == "" {
			return newStepError("filter needs a condition").WithHint("Write it like filter: orders > 0.")
		}
	case LookupStep:
		return cmp.Or(s.Lookup.checkSettings(s.ListOutputColumns()), checkUniqueNames(s.ListOutputColumns()))
	case DedupeStep:
		return s.Dedupe.checkSettings()
	default:
		return newStepError("the step does not say what it does").WithHint("Use replace, formula, filter, lookup or dedupe.")
	}
	return checkUniqueNames(s.ListOutputColumns())
}

func hasBlankName(names []string) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return value.Trim(name) == "" })
}

func checkUniqueNames(names []string) *fault.Error {
	seen := map[string]bool{}
	for _, name := range names {
		if seen[name] {
			return newStepError("the step sets %s twice", fault.Quote(name))
		}
		seen[name] = true
	}
	return nil
}

func (l LookupSettings) checkSettings(outputColumns []string) *fault.Error {
	const example = "Write it like lookup: {file: orders.csv, match: {store_id: StoreID}, take: [Region], count: orders}."
	var joinNames []string
	for _, pair := range l.JoinColumns {
		joinNames = append(joinNames, pair.Column, pair.LookupColumn)
	}
	for _, pair := range l.OutputColumns {
		outputColumns = append(outputColumns, pair.LookupColumn)
	}
	switch {
	case l.File.Path == "" || l.File.Path == "-":
		return newStepError("lookup needs a file").WithHint(example)
	case l.File.IsChangeFeed():
		return newStepError("lookup cannot read a change feed, whose rows are events").WithHint("Load the feed with a job of its own, and look up a query on that table.")
	case hasBlankName(joinNames):
		return newStepError("lookup needs columns to match").WithHint(example)
	case hasBlankName(outputColumns):
		return newStepError("lookup needs take or count").WithHint(example)
	}
	if err := l.File.Validate(); err != nil {
		return newStepError("%w", err)
	}
	for _, s := range l.Steps {
		if d := s.Dedupe; s.Kind == DedupeStep && (d.MatchMode == dedupe.MatchSimilar || d.RequiresReview || len(d.Decisions) > 0) {
			return newStepError("a lookup file has no natural key to make decisions by").WithHint("Dedupe it with match: exact or normalized, and keep rules.")
		}
		if err := s.checkSettings(); err != nil {
			return err
		}
	}
	return nil
}

func newThresholdError(text string) *fault.Error {
	return newStepError("threshold must be from 0.5 to 1, not %s", fault.Quote(text)).WithHint("It is the share of characters that must agree, such as 0.85.")
}

func (d DedupeSettings) checkSettings() *fault.Error {
	switch {
	case hasBlankName(d.MatchColumns):
		return newStepError("dedupe needs columns to group by").WithHint("Write it like dedupe: {by: [name], match: normalized}.")
	case d.Threshold != 0 && d.MatchMode != dedupe.MatchSimilar:
		return newStepError("threshold applies only to match: similar")
	case d.Threshold != 0 && !(d.Threshold >= 0.5 && d.Threshold <= 1):
		return newThresholdError(fmt.Sprint(d.Threshold))
	}
	err := checkChoice("match", cmp.Or(d.MatchMode, dedupe.MatchExact), listMatchModes()...)
	for _, rule := range d.KeepRules {
		if err = cmp.Or(err, checkChoice("keep", rule.Kind, listKeepKinds()...)); err == nil && (rule.Kind == KeepMax || rule.Kind == KeepMin) != (rule.Column != "") {
			err = newStepError("max and min need a column, and other keep rules take none").WithHint("Write it like keep: [{max: modified}, first].")
		}
	}
	for _, decision := range d.Decisions {
		err = cmp.Or(err, decision.checkSettings())
	}
	return err
}

func (d Decision) checkSettings() *fault.Error {
	var isValid bool
	switch {
	case len(d.DistinctKeys) > 0:
		isValid = len(d.DistinctKeys) > 1 && len(d.MergedKeys)+len(d.SurvivorKey)+len(d.SurvivorCells) == 0
	case len(d.SurvivorKey) == 0:
		isValid = len(d.MergedKeys) > 1 && len(d.SurvivorCells) == 0
	case len(d.MergedKeys) > 0:
		isValid = len(d.MergedKeys) > 1 && slices.ContainsFunc(d.MergedKeys, func(k Key) bool { return slices.Equal(k, d.SurvivorKey) })
	default:
		isValid = true
	}
	if isValid {
		return nil
	}
	return newStepError("the decision %s is incomplete or contradicts itself", d.FormatYAML()).
		WithHint("Write it like {not_duplicates: [7, 9]}, {merge: [7, 9], keep: 9} or {keep: 7, where: {city: Lima}}.")
}
