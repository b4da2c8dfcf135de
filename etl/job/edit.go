package job

import (
	"slices"
	"strings"

	"dimly/etl/value"
)

// RenameColumn renames a key or field in the table, and in the settings that refer to it. It keeps its source column.
func (j *Job) RenameColumn(column *Column, newName string) {
	oldName := column.Name
	if newName == oldName {
		return
	}
	if !column.IsDerived() {
		column.SourceNames = column.ListSourceNames()
	}
	column.Name = newName
	for i := range j.Fields {
		if j.Fields[i].IsDerived() && strings.EqualFold(j.Fields[i].TrackedField, oldName) {
			j.Fields[i].TrackedField = newName
		}
	}
	for i, name := range j.ScopeColumns {
		if strings.EqualFold(name, oldName) {
			j.ScopeColumns[i] = newName
		}
	}
	for _, name := range j.listLinkedNames() {
		if strings.EqualFold(*name, oldName) {
			*name = newName
		}
	}
}

// listLinkedNames returns the settings of a fact job that name a key or a field.
func (j *Job) listLinkedNames() []*string {
	names := []*string{&j.EventDate}
	for i := range j.Links {
		names = append(names, &j.Links[i].DateField)
		for k := range j.Links[i].Matches {
			names = append(names, &j.Links[i].Matches[k].Field)
		}
	}
	return names
}

// IsLinked reports whether the key or field name is a fact job's event date, or is read by one of its links.
func (j *Job) IsLinked(name string) bool {
	return slices.ContainsFunc(j.listLinkedNames(), func(linked *string) bool { return strings.EqualFold(*linked, name) })
}

// FindPreviousIndex returns the index in Fields of the first field that holds the previous value of trackedField, or -1.
func (j *Job) FindPreviousIndex(trackedField string) int {
	return slices.IndexFunc(j.Fields, func(c Column) bool { return c.IsDerived() && strings.EqualFold(c.TrackedField, trackedField) })
}

// SyncPreviousFields removes each Previous field whose TrackedField is missing or Fixed, and calls SyncPreviousTypes.
func (j *Job) SyncPreviousFields() {
	j.Fields = slices.DeleteFunc(slices.Clone(j.Fields), func(c Column) bool {
		if !c.IsDerived() {
			return false
		}
		index := j.FindFieldIndex(c.TrackedField)
		return index < 0 || j.Fields[index].Action == Fixed
	})
	j.SyncPreviousTypes()
}

// BuildKey converts values, which are in the order of columnNames, to a Key in the order of Keys.
func (j *Job) BuildKey(columnNames []string, values []value.Value) Key {
	return mapSlice(j.Keys, func(c Column) string {
		index := slices.IndexFunc(columnNames, func(name string) bool { return strings.EqualFold(name, c.Name) })
		if index < 0 || values[index].IsNull() {
			return ""
		}
		return values[index].String()
	})
}

// String formats the alias as in a job file.
func (a Alias) String() string { return a.formatYAML() }

// CheckKey returns an error unless key can be a side of an alias.
func (j *Job) CheckKey(key Key) error {
	if _, err := j.encodeAliasKey(key); err != nil {
		return err
	}
	return nil
}
