// Package schema relates a job's columns to those of a table, for every store.
package schema

import (
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
)

// Rename is one column's change of name.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Renames are applied at once, so two columns may swap names.
type Renames []Rename

// Apply returns the new name of a column, or "" if another column has taken its name.
func (renames Renames) Apply(name string) string {
	result := name
	for _, r := range renames {
		if strings.EqualFold(r.From, name) {
			return r.To
		}
		if strings.EqualFold(r.To, name) {
			result = ""
		}
	}
	return result
}

// ApplyToAll renames each of the names in place.
func (renames Renames) ApplyToAll(names []string) {
	for i, name := range names {
		names[i] = renames.Apply(name)
	}
}

// Invert returns the inverse renames.
func (renames Renames) Invert() Renames {
	inverse := make(Renames, len(renames))
	for i, r := range renames {
		inverse[i] = Rename{From: r.To, To: r.From}
	}
	return inverse
}

// ApplyToJob renames the table columns that j names. Each still reads the same source column.
func (renames Renames) ApplyToJob(j *job.Job) {
	rename := func(columns []job.Column) []job.Column {
		for i, c := range columns {
			if name := renames.Apply(c.Name); name != c.Name {
				columns[i].Name, columns[i].SourceNames = name, c.ListSourceNames()
				if c.IsDerived() || slices.Equal(c.ListSourceNames(), []string{name}) {
					columns[i].SourceNames = nil
				}
			}
			if c.IsDerived() {
				columns[i].TrackedField = renames.Apply(c.TrackedField)
			}
		}
		return slices.DeleteFunc(columns, func(c job.Column) bool { return c.Name == "" })
	}
	j.Keys, j.Fields = rename(j.Keys), rename(j.Fields)
	renames.ApplyToAll(j.ScopeColumns)
	for _, name := range []*string{&j.TechnicalKey, &j.VersionColumn, &j.ValidFrom, &j.ValidTo, &j.CurrentFlag, &j.InsertedAt, &j.UpdatedAt} {
		*name = renames.Apply(*name)
	}
}

// FindRenames pairs each key or field that only last has with the one that only next has, if the two read
// the same source column. It ignores a new column for whose name isTaken is true. It fails if next gives a
// column's source to a new name while it keeps the old name for another source, which is ambiguous.
func FindRenames(last, next *job.Job, isTaken func(name string) bool) (Renames, error) {
	var renames Renames
	for _, pair := range [][2][]job.Column{{last.Keys, next.Keys}, {last.Fields, next.Fields}} {
		unread := slices.DeleteFunc(slices.Clone(pair[0]), func(c job.Column) bool { return HasEquivalentColumn(next, c) })
		for _, added := range pair[1] {
			index := slices.IndexFunc(unread, func(old job.Column) bool { return HasSameSourceColumn(old, added) })
			if index < 0 || hasColumn(last, added.Name) || isTaken(added.Name) {
				continue
			}
			old := unread[index]
			if hasColumn(next, old.Name) {
				return nil, fault.New(fault.Usage, "%s now reads the source column of %s, which reads another", fault.Quote(added.Name), fault.Quote(old.Name)).
					WithLocation(next.Path, 0).WithSetting("fields").
					WithHint("It is unclear which of the two has the history. Make one change in this load, and the other in the next.")
			}
			renames = append(renames, Rename{From: old.Name, To: added.Name})
			unread = slices.Delete(unread, index, index+1)
		}
	}
	return renames, nil
}

// HasEquivalentColumn reports whether j has a column with the name of c that reads the same source column.
func HasEquivalentColumn(j *job.Job, c job.Column) bool {
	return slices.ContainsFunc(slices.Concat(j.Keys, j.Fields), func(other job.Column) bool {
		return strings.EqualFold(other.Name, c.Name) && HasSameSourceColumn(c, other)
	})
}

func hasColumn(j *job.Job, name string) bool {
	hasName := func(c job.Column) bool { return strings.EqualFold(c.Name, name) }
	return slices.ContainsFunc(j.Keys, hasName) || slices.ContainsFunc(j.Fields, hasName)
}

// HasSameSourceColumn reports whether two columns read the same source column, or hold the previous value of one field.
func HasSameSourceColumn(a, b job.Column) bool {
	if a.IsDerived() || b.IsDerived() {
		return a.Action == b.Action && (strings.EqualFold(a.Name, b.Name) || strings.EqualFold(a.TrackedField, b.TrackedField))
	}
	index, err := source.FindColumn(a.ListSourceNames(), b.ListSourceNames()...)
	return index >= 0 || err != nil // it fails only if several names match
}

// FindControlRenames returns the control columns of last to which next gives another name.
func FindControlRenames(last, next *job.Job) (renames Renames) {
	newNames := ListControlColumns(next)
	for role, name := range ListControlColumns(last) {
		if name != "" && newNames[role] != "" && !EqualNames(name, newNames[role]) {
			renames = append(renames, Rename{From: name, To: newNames[role]})
		}
	}
	return renames
}
