package job

import (
	"slices"
	"strings"

	"dimly/dedupe"
)

// StepKind is a step's type, as written in a job file.
type StepKind string

// The kinds of step.
const (
	ReplaceStep StepKind = "replace"
	FormulaStep StepKind = "formula"
	FilterStep  StepKind = "filter"
	LookupStep  StepKind = "lookup"
	DedupeStep  StepKind = "dedupe"
)

// ListStepKinds lists every kind of step.
func ListStepKinds() []StepKind {
	return []StepKind{ReplaceStep, FormulaStep, FilterStep, LookupStep, DedupeStep}
}

// Step transforms rows before they are mapped. Only the field that corresponds to Kind is used.
type Step struct {
	Kind            StepKind
	IsDisabled      bool
	Replace         ReplaceSettings
	Formulas        []Formula // evaluated in order, so each can reference earlier results
	FilterCondition string    // the condition for keeping a row
	Lookup          LookupSettings
	Dedupe          DedupeSettings
}

// ReplaceSettings configures a step that substitutes Replacement for Pattern in Columns.
type ReplaceSettings struct {
	Columns              []string
	Pattern, Replacement string
	IsRegex              bool
	MatchesWholeWord     bool
	IgnoresCase          bool
}

// Formula sets a column, adding it if there is none of that name.
type Formula struct{ Column, Expression string }

// LookupSettings configures a step that adds columns from the matching rows of a second file.
type LookupSettings struct {
	File          Source
	JoinColumns   []ColumnPair // the join condition: an input column and the lookup column that must equal it
	OutputColumns []ColumnPair // an output column and the lookup column that supplies it
	CountColumn   string       // a column to add for the number of matches, or ""
	Steps         []Step       // run on the file first
}

// ColumnPair is a column of the input rows and a column of a lookup file.
type ColumnPair struct{ Column, LookupColumn string }

// DedupeSettings configures a step that keeps one row of each group, or those that are protected.
type DedupeSettings struct {
	MatchColumns     []string
	MatchMode        dedupe.MatchMode // "" is dedupe.MatchExact
	Threshold        float64          // for dedupe.MatchSimilar; 0 is dedupe.DefaultThreshold
	RequiresReview   bool             // drop rows only by explicit decision, as dedupe.MatchSimilar always does
	ProtectCondition string
	KeepRules        []KeepRule // on a tie, the first row survives
	Decisions        []Decision
	// DecisionKeyNames names the key columns that Decisions refer to. Empty means the job's current keys.
	DecisionKeyNames []string
}

// AddDecision appends decision to the dedupe step at index step, and records the job's current key columns.
func (j *Job) AddDecision(step int, decision Decision) {
	d := &j.Steps[step].Dedupe
	if len(d.Decisions) == 0 || len(d.DecisionKeyNames) == 0 {
		d.DecisionKeyNames = j.listKeyNames()
	}
	d.Decisions = append(d.Decisions, decision)
}

func (j *Job) listKeyNames() []string {
	return mapSlice(j.Keys, func(key Column) string { return key.Name })
}

// KeepKind is a strategy for selecting a group's survivor.
type KeepKind string

// The survivor selection strategies.
const (
	KeepFirst        KeepKind = "first"
	KeepLast         KeepKind = "last"
	KeepMostComplete KeepKind = "most-complete"
	KeepMax          KeepKind = "max"
	KeepMin          KeepKind = "min"
)

// KeepRule is one criterion for selecting a survivor. Only KeepMax and KeepMin have a Column.
type KeepRule struct {
	Kind   KeepKind
	Column string
}

// String returns the rule as YAML.
func (r KeepRule) String() string {
	if r.Column == "" {
		return string(r.Kind)
	}
	return "{" + string(r.Kind) + ": " + formatScalar(r.Column) + "}"
}

// Key is a natural key: one value in canonical format for each key column.
type Key []string

// Decision is a manual resolution of a group. DistinctKeys excludes the other fields.
type Decision struct {
	DistinctKeys  []Key
	MergedKeys    []Key
	SurvivorKey   Key    // the surviving key
	SurvivorCells []Cell // selects one row if SurvivorKey has several
}

// Cell is a column and its value.
type Cell struct{ Column, Value string }

// ListKeys returns the keys that the decision references.
func (d Decision) ListKeys() []Key {
	keys := slices.Concat(d.DistinctKeys, d.MergedKeys)
	if len(keys) == 0 && d.SurvivorKey != nil {
		return []Key{d.SurvivorKey}
	}
	return keys
}

// FormatSummary returns a one-line description of the step.
func (s Step) FormatSummary() string {
	switch s.Kind {
	case ReplaceStep:
		return strings.Join(s.Replace.Columns, ", ") + `: "` + s.Replace.Pattern + `" → "` + s.Replace.Replacement + `"`
	case FormulaStep:
		return strings.Join(mapSlice(s.Formulas, func(f Formula) string { return f.Column + " = " + f.Expression }), "; ")
	case FilterStep:
		return "keep rows where " + s.FilterCondition
	case LookupStep:
		return strings.Join(s.ListOutputColumns(), ", ") + " from " + s.Lookup.File.Path
	}
	summary := "by " + strings.Join(s.Dedupe.MatchColumns, ", ")
	if s.Dedupe.MatchMode != "" {
		summary += ", " + string(s.Dedupe.MatchMode)
	}
	if s.Dedupe.ProtectCondition != "" {
		summary += ", protecting " + s.Dedupe.ProtectCondition
	}
	return summary
}

// ListOutputColumns returns the columns that a formula or lookup step sets.
func (s Step) ListOutputColumns() []string {
	var names []string
	switch s.Kind {
	case FormulaStep:
		names = mapSlice(s.Formulas, func(f Formula) string { return f.Column })
	case LookupStep:
		names = mapSlice(s.Lookup.OutputColumns, func(pair ColumnPair) string { return pair.Column })
		if s.Lookup.CountColumn != "" {
			names = append(names, s.Lookup.CountColumn)
		}
	}
	return names
}

func cloneSteps(steps []Step) []Step {
	steps = slices.Clone(steps)
	for i := range steps {
		s := &steps[i]
		s.Replace.Columns, s.Formulas = slices.Clone(s.Replace.Columns), slices.Clone(s.Formulas)
		s.Lookup.JoinColumns, s.Lookup.OutputColumns = slices.Clone(s.Lookup.JoinColumns), slices.Clone(s.Lookup.OutputColumns)
		s.Lookup.File = s.Lookup.File.Clone()
		s.Lookup.Steps = cloneSteps(s.Lookup.Steps)
		s.Dedupe.MatchColumns, s.Dedupe.KeepRules = slices.Clone(s.Dedupe.MatchColumns), slices.Clone(s.Dedupe.KeepRules)
		s.Dedupe.Decisions, s.Dedupe.DecisionKeyNames = slices.Clone(s.Dedupe.Decisions), slices.Clone(s.Dedupe.DecisionKeyNames)
		for k, d := range s.Dedupe.Decisions {
			s.Dedupe.Decisions[k] = Decision{cloneKeys(d.DistinctKeys), cloneKeys(d.MergedKeys), slices.Clone(d.SurvivorKey), slices.Clone(d.SurvivorCells)}
		}
	}
	return steps
}

func cloneKeys(keys []Key) []Key {
	keys = slices.Clone(keys)
	for i := range keys {
		keys[i] = slices.Clone(keys[i])
	}
	return keys
}

// listLookupPaths returns pointers to the lookup file paths in steps, recursively.
func listLookupPaths(steps []Step) []*string {
	var paths []*string
	for i := range steps {
		if lookup := &steps[i].Lookup; steps[i].Kind == LookupStep {
			paths = append(append(paths, &lookup.File.Path), listLookupPaths(lookup.Steps)...)
		}
	}
	return paths
}

// ListLookupFiles returns the resolved paths of the files that the job's lookup steps read.
func (j *Job) ListLookupFiles() []string {
	return mapSlice(listLookupPaths(j.Steps), func(path *string) string { return j.ResolvePath(*path) })
}
