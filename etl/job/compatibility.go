package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
)

// ErrNeedsRebuild is the cause of a load's refusal of a changed job that a rebuild can apply.
var ErrNeedsRebuild = errors.New("the change needs a rebuild")

// NewRebuildError returns the refusal of a change to a setting that would alter past versions.
func (j *Job) NewRebuildError(setting, format string, args ...any) *fault.Error {
	err := newSettingError(setting, format, args...).WithLocation(j.Path, 0)
	if IsAddress(j.ResolveDatabase()) {
		return err.WithHint(resetHint)
	}
	return err.WithCause(ErrNeedsRebuild).WithHint("That would alter past versions. Apply it to the whole history with `dimly rebuild`, or change it back.")
}

const resetHint = "Its history would no longer be right. Change it back, or name a new table, or empty this one with `dimly reset` and load the files again."

// SettingChange is a setting's value in the job of a table's last load, and in a new job.
type SettingChange struct{ Setting, OldValue, NewValue string }

// ListTableChanges returns the settings of j that differ from those of previous, among those that every row of a table shares.
func (j *Job) ListTableChanges(previous *Job) []SettingChange {
	changes := []SettingChange{
		{"intervals", string(previous.IntervalStyle), string(j.IntervalStyle)}, {"max_date", previous.formatMaxDate(), j.formatMaxDate()},
	}
	for _, column := range j.listControlColumns() {
		for _, old := range previous.listControlColumns() {
			if old.setting == column.setting {
				changes = append(changes, SettingChange{column.setting, old.name, column.name})
			}
		}
	}
	return slices.DeleteFunc(changes, func(c SettingChange) bool { return strings.EqualFold(c.OldValue, c.NewValue) })
}

// ReconcileWithPrevious checks that a load can apply j after previous, the job of the table's last load, given the column
// types in loaded. It then does what ReconcileForRebuild does.
func (j *Job) ReconcileWithPrevious(previous *Job, loaded []Column) error {
	if err := j.ReconcileForRebuild(previous); err != nil {
		return err
	}
	changes := j.ListTableChanges(previous)
	for _, old := range loaded {
		if index := j.FindFieldIndex(old.Name); index >= 0 && !j.Fields[index].Type.Includes(old.Type) {
			changes = append(changes, SettingChange{"type", string(old.Type) + " for " + fault.Quote(old.Name), string(j.Fields[index].Type)})
		}
	}
	for _, old := range previous.Fields {
		if index := j.FindFieldIndex(old.Name); index >= 0 && old.IsDerived() && j.Fields[index].IsDerived() && !strings.EqualFold(old.TrackedField, j.Fields[index].TrackedField) {
			changes = append(changes, SettingChange{"of", old.TrackedField + " for " + fault.Quote(old.Name), j.Fields[index].TrackedField})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return j.NewRebuildError(changes[0].Setting, "%s", j.describeMismatch(changes[0]))
}

func (j *Job) describeMismatch(c SettingChange) string {
	return fmt.Sprintf("the table %s was loaded with %s %s, but the job now says %s", fault.Quote(j.Table), c.Setting, c.OldValue, c.NewValue)
}

// ReconcileForRebuild checks that j has the keys of previous, and puts them in that order. j inherits a flag or audit column
// that it no longer configures, because that column would otherwise become stale.
func (j *Job) ReconcileForRebuild(previous *Job) error {
	newKeysError := func(old, current string) error {
		return newSettingError("keys", "%s", j.describeMismatch(SettingChange{"keys", old, current})).WithLocation(j.Path, 0).
			WithDetails("the journal has each member under its old key, so a rebuild cannot replay this").WithHint(resetHint)
	}
	if old, current := formatSortedKeyNames(previous), formatSortedKeyNames(j); !strings.EqualFold(old, current) {
		return newKeysError(old, current)
	}
	for _, old := range previous.Keys {
		if current := j.Keys[findColumnIndex(j.Keys, old.Name)]; !current.Type.Includes(old.Type) {
			return newKeysError("of type "+string(old.Type)+" for "+fault.Quote(old.Name), string(current.Type))
		}
	}
	j.CurrentFlag, j.InsertedAt = cmp.Or(j.CurrentFlag, previous.CurrentFlag), cmp.Or(j.InsertedAt, previous.InsertedAt)
	j.UpdatedAt = cmp.Or(j.UpdatedAt, previous.UpdatedAt)
	// The journal encodes a key's parts in the column order of the first load.
	order := mapSlice(previous.Keys, func(key Column) int { return findColumnIndex(j.Keys, key.Name) })
	j.Keys = reorderItems(j.Keys, order)
	for i, alias := range j.Aliases {
		j.Aliases[i] = Alias{reorderItems(alias.OldKey, order), reorderItems(alias.NewKey, order)}
	}
	return j.Validate()
}

func formatSortedKeyNames(j *Job) string {
	names := j.listKeyNames()
	slices.SortFunc(names, func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) })
	return "[" + strings.Join(names, ", ") + "]"
}

// HasSameRules reports whether j and other are equal except for Database, Table and Source.Path.
func (j *Job) HasSameRules(other *Job) bool {
	relocated := other.Clone()
	relocated.Database, relocated.Table, relocated.Source.Path = j.Database, j.Table, j.Source.Path
	return relocated.FormatYAML() == j.FormatYAML()
}

// ComparesAcrossFiles reports whether the result for one file of a load depends on the load's other files.
func (j *Job) ComparesAcrossFiles() bool {
	return j.MissingKeyPolicy == CloseMissingKeys || j.IsKeyless() ||
		slices.ContainsFunc(j.Steps, func(step Step) bool { return step.Kind == DedupeStep && !step.IsDisabled })
}

func reorderItems[T any](items []T, order []int) []T {
	return mapSlice(order, func(index int) T { return items[index] })
}

// ListUnreplayableSettings returns the settings that differ between j and previous, and that decide which observations a source
// gives. The journal has only those observations.
func (j *Job) ListUnreplayableSettings(previous *Job) (names []string) {
	old := previous.listSettings()
	for i, s := range j.listSettings() {
		if slices.Contains([]string{"steps", "effective_date", "missing_keys", "close_within", "delete_when"}, s.name) && s.yamlValue != old[i].yamlValue {
			names = append(names, s.name)
		}
	}
	return names
}
