package transform

import (
	"slices"

	"dimly/etl/formula"
	"dimly/etl/job"
	"dimly/etl/source"
)

// ListExpectedColumns returns the column names that j and its steps expect in the source.
func ListExpectedColumns(j *job.Job) []string {
	var names []string
	for _, c := range ListMappedColumns(j) {
		names = append(names, c.ListSourceNames()...)
	}
	return listInputColumns(j.Steps, append(names, formula.ListColumnNames(j.GetDeleteWhen())...))
}

// BuildSourceOptions returns the options for opening a source of j.
func BuildSourceOptions(j *job.Job) source.Options {
	o := source.Options{Settings: j.Source, ExpectedColumns: ListExpectedColumns(j)}
	for _, key := range j.Keys {
		o.KeyColumns = append(o.KeyColumns, key.ListSourceNames()...)
	}
	for _, step := range j.Steps {
		if slices.ContainsFunc(step.ListOutputColumns(), func(name string) bool { return source.ContainsName(o.KeyColumns, name) }) {
			o.KeyColumns = nil
		}
	}
	return o
}

// listInputColumns returns the names that steps read and then those in last, except columns that an earlier step adds.
func listInputColumns(steps []job.Step, last []string) []string {
	var names, created []string
	addNames := func(read []string) {
		for _, name := range read {
			if !containsColumn(created, name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	for _, s := range steps {
		switch {
		case s.IsDisabled:
		case s.Kind == job.FormulaStep:
			for _, f := range s.Formulas {
				addNames(formula.ListColumnNames(f.Expression))
				created = append(created, f.Column)
			}
		default:
			addNames(ListReadColumns(s))
			created = append(created, s.ListOutputColumns()...)
		}
	}
	addNames(last)
	return names
}

// ListReadColumns returns the names of the columns that s reads.
func ListReadColumns(s job.Step) (names []string) {
	switch s.Kind {
	case job.ReplaceStep:
		names = s.Replace.Columns
	case job.FormulaStep:
		for _, f := range s.Formulas {
			names = append(names, formula.ListColumnNames(f.Expression)...)
		}
	case job.FilterStep:
		names = formula.ListColumnNames(s.FilterCondition)
	case job.LookupStep:
		names, _ = splitColumnPairs(s.Lookup.JoinColumns)
	case job.DedupeStep:
		names = slices.Concat(s.Dedupe.MatchColumns, formula.ListColumnNames(s.Dedupe.ProtectCondition))
		for _, rule := range s.Dedupe.KeepRules {
			if rule.Column != "" {
				names = append(names, rule.Column)
			}
		}
	}
	return names
}

func containsColumn(columns []string, name string) bool {
	i, err := source.FindColumn(columns, name)
	return i >= 0 || err != nil
}

func filtersByLoadDate(steps []job.Step, f *File) bool {
	return slices.ContainsFunc(steps, func(s job.Step) bool {
		if s.IsDisabled || s.Kind != job.FilterStep && s.Kind != job.DedupeStep {
			return false
		}
		return formula.UsesLoadDate(s.FilterCondition) || formula.UsesLoadDate(s.Dedupe.ProtectCondition) ||
			slices.ContainsFunc(ListReadColumns(s), func(name string) bool {
				columnIndex, _ := source.FindColumn(f.columnNames, name)
				return columnIndex >= 0 && f.UsesLoadDate(columnIndex)
			})
	})
}
