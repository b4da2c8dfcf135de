// Package asof finds the version of a dimension that a fact refers to. The lookup command, fact loads and re-keying share it.
package asof

import (
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// Status is the result of one fact's lookup in one dimension.
type Status uint8

// The statuses.
const (
	Matched   Status = iota
	Empty            // the natural key or the date is NULL
	Unmatched        // no version has the key at that date
	Inferred         // the dimension lacks the key, and on_miss is infer
)

func (s Status) String() string { return [...]string{"matched", "empty", "unmatched", "inferred"}[s] }

// Matcher converts a fact's cells to a dimension's encoded natural key. It is for one goroutine.
type Matcher struct {
	parsers []*value.Parser // by key part; nil where the fact has the key's type
	aliases job.AliasMap
}

// NewMatcher returns a matcher for facts whose cells have factTypes, in the order of dimension.Keys. aliases may be nil.
func NewMatcher(dimension *job.Job, factTypes []value.Type, aliases job.AliasMap) *Matcher {
	m := &Matcher{parsers: make([]*value.Parser, len(dimension.Keys)), aliases: aliases}
	for i, key := range dimension.Keys {
		if i < len(factTypes) && factTypes[i] != key.Type {
			parser, _ := value.NewParser(key.Type, value.Format{}) // the job is valid
			m.parsers[i] = &parser
		}
	}
	return m
}

// AppendKey appends the encoded key that cells count as to buffer. It appends nothing unless the status is Matched, which
// here means only that the cells fit the key's types.
func (m *Matcher) AppendKey(buffer []byte, cells []value.Value) ([]byte, Status) {
	if len(cells) != len(m.parsers) {
		return buffer, Unmatched
	}
	start, isEmpty := len(buffer), true
	for i, cell := range cells {
		if parser := m.parsers[i]; parser != nil && !cell.IsNull() {
			text := cell.String()
			var err error
			if cell, err = parser.Parse(text); err != nil || value.IsRounded(text, cell.Kind() != value.KindText) {
				return buffer[:start], Unmatched
			}
		}
		buffer, isEmpty = cell.Append(buffer), isEmpty && cell.IsNull()
	}
	if isEmpty {
		return buffer[:start], Empty
	}
	return ResolveAlias(buffer, start, m.aliases), Matched
}

// ResolveAlias replaces the encoded key in buffer[start:] with the one that it counts as.
func ResolveAlias(buffer []byte, start int, aliases job.AliasMap) []byte {
	if newKey, isAlias := aliases[string(buffer[start:])]; isAlias {
		return append(buffer[:start], newKey...)
	}
	return buffer
}

// FindSK returns the technical key of the version that is valid at a fact's time, or with scd.OpenEnd, of the open one.
// The time "", of a NULL date, matches nothing.
func FindSK(rule scd.Rule, versions []scd.Version, at value.Time) (sk int64, found bool) {
	if at != scd.OpenEnd {
		at = rule.TruncateTime(at)
	}
	for _, v := range versions {
		if at != "" && store.MatchesTime(at, v.From, v.To) {
			sk, found = v.SK, true
		}
	}
	return sk, found
}
