package store

import (
	"slices"

	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// FactLink is a fact table's stored reference to a dimension.
type FactLink struct {
	FactTable  string         `json:"-"`
	KeyColumn  string         `json:"-"`              // holds the dimension's technical key, or 0
	Matches    []FactMatch    `json:"match"`          // in the order of the dimension's keys
	DateColumn string         `json:"date,omitempty"` // "" takes the open versions
	MissPolicy job.MissPolicy `json:"on_miss"`
}

// FactMatch is a fact table's column that holds one part of a dimension's natural key.
type FactMatch struct {
	Column       string     `json:"column"`
	Type         value.Type `json:"type"` // of Column, which may differ from the dimension key's
	DimensionKey string     `json:"key"`  // the key's name when the link was stored

	IsParsedAsNumber bool `json:"parsed,omitempty"` // Column is text, and the key was then a number
}

// OrderMatches puts Matches in the order of dimension.Keys, which may have been renamed since the link was stored, or
// reordered after a reset. It reports false if the number of keys differs.
func (l *FactLink) OrderMatches(dimension *job.Job) bool {
	if len(l.Matches) != len(dimension.Keys) {
		return false
	}
	ordered := make([]FactMatch, len(l.Matches))
	for i, key := range dimension.Keys {
		index := slices.IndexFunc(l.Matches, func(m FactMatch) bool { return schema.EqualNames(m.DimensionKey, key.Name) })
		if index < 0 {
			return true // a rename keeps the order
		}
		ordered[i] = l.Matches[index]
	}
	l.Matches = ordered
	return true
}
