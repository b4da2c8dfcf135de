package job

import (
	"slices"
	"strings"

	"dimly/etl/fault"
)

func findColumnIndex(columns []Column, name string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// FindFieldIndex returns the index in Fields of the field with a name, ignoring case, or -1.
func (j *Job) FindFieldIndex(name string) int { return findColumnIndex(j.Fields, name) }

// SyncPreviousTypes gives each field with the action Previous the type of its TrackedField. Call it after editing Fields.
func (j *Job) SyncPreviousTypes() {
	for i, field := range j.Fields {
		if tracked := j.FindFieldIndex(field.TrackedField); field.IsDerived() && tracked >= 0 {
			j.Fields[i].Type = j.Fields[tracked].Type
		}
	}
}

func (j *Job) checkPreviousFields() *fault.Error {
	for _, field := range j.Fields {
		if err := j.checkPreviousField(field); err != nil {
			return err.WithColumn(field.Name)
		}
	}
	return nil
}

func (j *Job) checkPreviousField(field Column) *fault.Error {
	const example = "Write it like previous_bank: {action: previous, of: bank}."
	tracked := j.FindFieldIndex(field.TrackedField)
	switch {
	case !field.IsDerived() && field.TrackedField == "":
		return nil
	case !field.IsDerived():
		return newSettingError("fields", "of goes with the action previous").WithHint(example)
	case field.TrackedField == "":
		return newSettingError("fields", "the action previous needs of, the field whose previous value it holds").WithHint(example)
	case len(field.SourceNames) > 0 || field.IsOptional || field.IgnoresNull:
		return newSettingError("fields", "a previous field reads no source column, so it takes no from, optional or ignore_null").
			WithHint("Give those settings to %s.", field.TrackedField)
	case tracked < 0:
		return newSettingError("fields", "of names %s, which is not a field", fault.Quote(field.TrackedField)).
			WithHint("%s", formatSuggestion(field.TrackedField, mapSlice(j.Fields, func(c Column) string { return c.Name })))
	case j.Fields[tracked].Action == Fixed || j.Fields[tracked].IsDerived():
		return newSettingError("fields", "of names %s, whose action is %s", fault.Quote(field.TrackedField), j.Fields[tracked].Action).
			WithHint("Name an insert, update or punch-through field.")
	case j.Fields[tracked].Type != field.Type:
		return newSettingError("fields", "a previous field has the type of %s, which is %s", fault.Quote(field.TrackedField), j.Fields[tracked].Type)
	}
	return nil
}

// ListScopeIndexes returns the index of each of ScopeColumns among the keys followed by the fields, or -1 for an unknown name.
func (j *Job) ListScopeIndexes() []int {
	mapped := slices.Concat(j.Keys, j.Fields)
	return mapSlice(j.ScopeColumns, func(name string) int { return findColumnIndex(mapped, name) })
}

func (j *Job) checkScopeColumns() *fault.Error {
	if len(j.ScopeColumns) > 0 && j.MissingKeyPolicy != CloseMissingKeys {
		return newSettingError("close_within", "close_within limits which missing keys are closed, but missing_keys is %s", j.MissingKeyPolicy).
			WithHint("Set missing_keys: close, or remove close_within.")
	}
	mapped := slices.Concat(j.Keys, j.Fields)
	for i, index := range j.ListScopeIndexes() {
		if index < 0 {
			return newSettingError("close_within", "close_within names %s, which is neither a key nor a field", fault.Quote(j.ScopeColumns[i])).
				WithHint("%s", formatSuggestion(j.ScopeColumns[i], mapSlice(mapped, func(c Column) string { return c.Name })))
		}
		if c := mapped[index]; c.Action == Fixed || c.IsDerived() || c.IsOptional || c.IgnoresNull {
			return newSettingError("close_within", "close_within names %s, whose stored value can differ from the source's", fault.Quote(c.Name)).
				WithHint("Name a key, or an insert, update or punch-through field without optional and ignore_null.")
		}
	}
	return nil
}
