package job

import (
	"strconv"

	"dimly/dedupe"
)

// maxStepCount is the limit on a job's steps, including those nested in lookups.
const maxStepCount = 500

// stepReader enforces maxStepCount while reading, because aliases can expand a few lines into millions of steps.
type stepReader struct {
	stepCount int
}

func (j *Job) readSteps(n *node) error { return (&stepReader{}).readList(&j.Steps)(n) }

func (r *stepReader) readList(target *[]Step) nodeReader {
	return skipNone(readEach(target, r.readStep))
}

func (r *stepReader) readStep(s *Step, n *node) error {
	r.stepCount++
	if r.stepCount > maxStepCount {
		return newLimitError(maxStepCount, "step").WithLocation("", n.line).WithSetting(n.name)
	}
	enabled := true
	readers := map[string]nodeReader{"enabled": readBool(&enabled)}
	for kind, read := range map[StepKind]nodeReader{
		ReplaceStep: s.Replace.readYAML,
		FormulaStep: readPairs("{years: year(load_date) - opened}", func(column, text string) { s.Formulas = append(s.Formulas, Formula{column, text}) }),
		FilterStep:  readText(&s.FilterCondition),
		LookupStep:  func(n *node) error { return r.readLookup(&s.Lookup, n) },
		DedupeStep:  s.Dedupe.readYAML,
	} {
		readers[string(kind)] = func(n *node) error {
			if s.Kind != "" {
				return n.newError("one step cannot be both %s and %s", s.Kind, kind).WithHint("Start each step with a dash.")
			}
			s.Kind = kind
			return read(n)
		}
	}
	if err := n.readMap(readers); err != nil {
		return err
	}
	s.IsDisabled = !enabled
	if err := s.checkSettings(); err != nil {
		return err.WithLocation("", n.line)
	}
	return nil
}

// readPairs reads a mapping with user-defined keys, and calls add for each entry.
func readPairs(example string, add func(name, text string)) nodeReader {
	return func(n *node) error {
		if n.kind != mapNode {
			return n.newError("%s takes columns and their values", n.name).WithHint("Write it like %s: %s.", n.name, example)
		}
		for _, item := range n.items {
			var text string
			if err := readText(&text)(item); err != nil {
				return err
			}
			add(item.name, text)
		}
		return nil
	}
}

func (r *ReplaceSettings) readYAML(n *node) error {
	return n.readMap(map[string]nodeReader{
		"column": readTexts(&r.Columns),
		"find":   readText(&r.Pattern),
		"with": func(n *node) error {
			if n.isEmpty() || !n.isQuoted && (n.text == "null" || n.text == "~") {
				return nil
			}
			return readText(&r.Replacement)(n)
		},
		"regex":       readBool(&r.IsRegex),
		"whole_word":  readBool(&r.MatchesWholeWord),
		"ignore_case": readBool(&r.IgnoresCase),
	})
}

func (r *stepReader) readLookup(l *LookupSettings, n *node) error {
	return n.readMap(map[string]nodeReader{
		"file":  l.File.readYAML,
		"count": readOptionalText(&l.CountColumn),
		"steps": r.readList(&l.Steps),
		"match": readColumnPairs(&l.JoinColumns),
		"take":  readColumnPairs(&l.OutputColumns),
	})
}

// readColumnPairs reads {column: lookupColumn}, one name for both, or a list of either form.
func readColumnPairs(target *[]ColumnPair) nodeReader {
	add := func(column, lookupColumn string) { *target = append(*target, ColumnPair{column, lookupColumn}) }
	return func(n *node) error {
		for _, item := range n.listItems() {
			if item.kind == scalarNode {
				add(item.text, item.text)
			} else if err := readPairs("{store_id: StoreID}", add)(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func listMatchModes() []dedupe.MatchMode {
	return []dedupe.MatchMode{dedupe.MatchExact, dedupe.MatchNormalized, dedupe.MatchSimilar}
}

func (d *DedupeSettings) readYAML(n *node) error {
	return n.readMap(map[string]nodeReader{
		"by":          readTexts(&d.MatchColumns),
		"match":       readChoice(&d.MatchMode, listMatchModes()...),
		"review":      readBool(&d.RequiresReview),
		"protect":     readOptionalText(&d.ProtectCondition),
		"keep":        readEach(&d.KeepRules, (*KeepRule).readYAML),
		"decided_for": readTexts(&d.DecisionKeyNames),
		"decisions":   readEach(&d.Decisions, (*Decision).readYAML),
		"threshold": func(n *node) (err error) {
			if d.Threshold, err = strconv.ParseFloat(n.text, 64); err != nil || d.Threshold == 0 {
				return newThresholdError(n.text).WithLocation("", n.line)
			}
			return nil
		},
	})
}

func readEach[T any](target *[]T, read func(*T, *node) error) nodeReader {
	return func(n *node) error {
		for _, item := range n.listItems() {
			var element T
			if err := read(&element, item); err != nil {
				return err
			}
			*target = append(*target, element)
		}
		return nil
	}
}

func (r *KeepRule) readYAML(n *node) error {
	if n.kind != mapNode {
		return readChoice(&r.Kind, listKeepKinds()...)(n)
	}
	if len(n.items) != 1 {
		return n.newError("a keep rule has one column").WithHint("Write it like keep: [{max: modified}, {min: id}].")
	}
	r.Kind = KeepKind(n.items[0].name)
	return n.readMap(map[string]nodeReader{string(KeepMax): readText(&r.Column), string(KeepMin): readText(&r.Column)})
}

func listKeepKinds() []KeepKind {
	return []KeepKind{KeepFirst, KeepLast, KeepMostComplete, KeepMax, KeepMin}
}

func (k *Key) readYAML(n *node) error { return readTexts((*[]string)(k))(n) }

func (d *Decision) readYAML(n *node) error {
	return n.readMap(map[string]nodeReader{
		"not_duplicates": readEach(&d.DistinctKeys, (*Key).readYAML),
		"merge":          readEach(&d.MergedKeys, (*Key).readYAML),
		"keep":           d.SurvivorKey.readYAML,
		"where":          readPairs("{address_type: Main Office}", func(column, text string) { d.SurvivorCells = append(d.SurvivorCells, Cell{column, text}) }),
	})
}
