package schema

import (
	"slices"

	"dimly/etl/job"
	"dimly/etl/value"
)

// NewFactLayout is NewLayout for a fact job. SKIndex is the column of row IDs, and the other control columns' indexes are -1.
func NewFactLayout(j *job.Job, storedNames []string) *Layout {
	l := &Layout{
		Names: slices.Clone(storedNames), StoredColumnCount: len(storedNames),
		VersionIndex: -1, FromIndex: -1, ToIndex: -1, CurrentFlagIndex: -1, InsertedAtIndex: -1, UpdatedAtIndex: -1,
	}
	mapped := slices.Concat(j.Keys, j.Fields)
	for _, column := range mapped {
		l.MappedIndexes = append(l.MappedIndexes, l.addColumn(column.Name))
	}
	l.Keys, l.Fields = l.MappedIndexes[:len(j.Keys)], l.MappedIndexes[len(j.Keys):]
	for _, link := range j.Links {
		l.addColumn(link.Column)
	}
	l.SKIndex = l.addColumn(job.FactRowColumn)
	l.Types = make([]value.Type, len(l.Names))
	for i, c := range l.MappedIndexes {
		l.Types[c] = mapped[i].Type
	}
	return l
}
