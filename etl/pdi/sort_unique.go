package pdi

import (
	"slices"
	"strings"

	"dimly/etl/job"
)

// sortKey is a field as it was when the rows were sorted by it.
type sortKey struct {
	field      field
	isCollated bool
}

// groupsBy reports whether sorting by k makes the rows that are equal in f adjacent. A case-insensitive sort counts,
// although it leaves a, A and a in input order.
func (k sortKey) groupsBy(f *field) bool {
	return k.field.getExpr() == f.getExpr() && (k.field.ignoresCase || k.field.getComparisonExpr() == f.getComparisonExpr())
}

// convertSortRows adds no step, as a load's result is independent of row order. It records the sort keys for the steps that
// select a row by order.
func (s *stream) convertSortRows() {
	var keys []sortKey
	var fields []*field
	for _, e := range s.currentStep.findAll("fields/field") {
		f := s.resolveField(e.readText("name"))
		f.ignoresCase, f.isDescending = !e.readFlagOr("case_sensitive", true), !e.readFlag("ascending")
		keys, fields = append(keys, sortKey{*f, e.readFlag("collator_enabled")}), append(fields, f)
	}
	s.sortKeys = append(keys, s.sortKeys...) // the sort is stable
	if s.currentStep.readFlag("unique_rows") {
		if slices.ContainsFunc(keys, func(k sortKey) bool { return k.isCollated }) {
			s.addUnresolved("the rows that it drops depend on a collator, which is not carried over")
		}
		s.addDedupe(fields)
	}
}

func (s *stream) readKeyFields() []*field {
	var fields []*field
	for _, e := range s.currentStep.findAll("fields/field") {
		f := s.resolveField(e.readText("name"))
		if s.currentStep.stepType == "unique" {
			f.ignoresCase = e.readFlagOr("case_insensitive", !s.isHop)
		}
		fields = append(fields, f)
	}
	return fields
}

func (s *stream) convertUniqueRows() {
	by := s.readKeyFields()
	if !s.isSortedBy(by) {
		s.addUnresolved("it drops a repeat only if it is next to the first, and no Sort rows puts them together; the dedupe step here drops every repeat")
	}
	s.addDedupe(by)
	if name := s.currentStep.readText("count_field"); s.currentStep.readFlag("count_rows") && name != "" {
		s.addField(name, newErrorExpr("a dedupe step does not count rows"))
	}
}

// isSortedBy reports whether rows that are equal in fields are adjacent.
func (s *stream) isSortedBy(fields []*field) bool {
	if len(s.sortKeys) < len(fields) {
		return false
	}
	return !slices.ContainsFunc(fields, func(f *field) bool {
		return !slices.ContainsFunc(s.sortKeys[:len(fields)], func(k sortKey) bool { return k.groupsBy(f) })
	})
}

// addDedupe keeps the first row of each group. With no fields PDI compares whole rows, and a load
// collapses those itself.
func (s *stream) addDedupe(by []*field) {
	if len(by) == 0 {
		return
	}
	var rule job.DedupeSettings
	for _, f := range by {
		rule.MatchColumns = append(rule.MatchColumns, s.getMatchColumn(f, f.getComparisonExpr()))
	}
	if !s.includesNaturalKey(by) {
		rule.MatchColumns = append(rule.MatchColumns, s.getConstantColumn())
		if !s.isInReferenceStream {
			s.addNote(s.currentStep, "a key that it drops in favour of another key is closed here, where PDI leaves it open")
		}
	}
	rule.KeepRules = s.buildKeepRules(by, false)
	s.addStep(job.Step{Kind: job.DedupeStep, Dedupe: rule})
}

// includesNaturalKey reports whether fields include the dimension's whole key, so that no valid row has them all empty.
func (s *stream) includesNaturalKey(fields []*field) bool {
	return !s.isInReferenceStream && !slices.ContainsFunc(s.dimensionStep.findAll("fields/key"), func(key *element) bool {
		return !slices.ContainsFunc(fields, func(f *field) bool { return strings.EqualFold(key.readText("name"), f.name) })
	})
}

// getConstantColumn returns an extra match column. NULL matches NULL in PDI, but a lookup or dedupe step never matches
// values that are all empty.
func (s *stream) getConstantColumn() string {
	if s.constantColumn == "" {
		s.constantColumn = s.allocateColumn("nulls_match")
		s.addFormula(s.constantColumn, newIntLiteral(1), s.constantColumn)
	}
	return s.constantColumn
}

// getMatchColumn returns a column whose cells are the same text wherever the values of e are equal.
func (s *stream) getMatchColumn(f *field, e expr) string {
	if e.kind != kindText {
		e = e.withCast()
	}
	return s.materializeColumn(f, "match", e)
}

// buildKeepRules returns the rules that choose a group's first row, or its last, in the order of the sorts so far.
func (s *stream) buildKeepRules(by []*field, last bool) []job.KeepRule {
	var rules []job.KeepRule
	for _, key := range s.sortKeys {
		f, e := &key.field, key.field.getComparisonExpr()
		if slices.ContainsFunc(by, func(grouped *field) bool {
			return grouped.getComparisonExpr() == e || key.groupsBy(grouped) && f.ignoresCase
		}) {
			continue
		}
		if key.isCollated {
			s.addUnresolved("the row that it keeps depends on a sort with a collator, which is not carried over")
		}
		// PDI sorts NULL first, and text lexicographically even if it is all digits. A keep rule sorts NULL last, and digits
		// numerically.
		rule := job.KeepMax
		if f.isDescending == last {
			rule = job.KeepMin
		}
		switch {
		case f.kind == kindText:
			e = newConcat(newTextLiteral("_"), e.coalesce(newTextLiteral("")))
		case rule == job.KeepMin:
			rules = append(rules, job.KeepRule{Kind: job.KeepMax, Column: s.materializeColumn(f, "is_null", newCall(kindInteger, "if", newIsNull(e), newIntLiteral(1), newIntLiteral(0)))})
			fallthrough
		default:
			e = e.withCast()
		}
		rules = append(rules, job.KeepRule{Kind: rule, Column: s.materializeColumn(f, "order", e)})
	}
	if last {
		return append(rules, job.KeepRule{Kind: job.KeepLast})
	}
	return append(rules, job.KeepRule{Kind: job.KeepFirst})
}
