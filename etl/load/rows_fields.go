package load

import (
	"maps"
	"slices"

	"dimly/etl/scd"
	"dimly/etl/value"
)

// setUnstatedFields implements ingest.Options.OnBind. The load's actions cover the optional fields that all its files lack.
func (l *rowExecutor) setUnstatedFields(unstatedFileCounts []int, fileCount int) {
	actions := []byte(l.Layout.Actions)
	for i, count := range unstatedFileCounts {
		if count == fileCount {
			actions[l.Layout.Fields[i]] = scd.ActionUnstated
		}
		l.hasUnstatedFields, l.hasMixedFields = l.hasUnstatedFields || count > 0, l.hasMixedFields || count > 0 && count < fileCount
	}
	l.journalEntry.Actions = scd.Actions(actions)
}

// setOwnActions covers the optional fields that only the file of o lacks.
func (l *rowExecutor) setOwnActions(o *scd.Observation) {
	if !l.hasMixedFields {
		return
	}
	actions := []byte(o.Actions)
	for c, v := range o.Values {
		if v == scd.NewUnstatedValue() {
			actions[c] = scd.ActionUnstated
		}
	}
	o.Actions, o.HasOwnActions = scd.Actions(actions), scd.Actions(actions) != o.Actions
}

// clearUnstatedValues returns an encoded row with NULL in the fields that its file lacks.
func (l *rowExecutor) clearUnstatedValues(encoded string) string {
	if !l.hasUnstatedFields {
		return encoded
	}
	values, _ := value.DecodeAll(make([]value.Value, 0, len(l.Layout.MappedIndexes)), encoded) // the load has just encoded it
	for i, v := range values {
		if v == scd.NewUnstatedValue() {
			values[i] = value.Value{}
		}
	}
	return string(value.AppendAll(make([]byte, 0, len(encoded)), values))
}

// checkAliases fails if the table still has versions under the old key of an alias.
func (l *rowExecutor) checkAliases() error {
	for _, oldKey := range slices.Sorted(maps.Keys(l.Job.BuildAliasMap())) {
		key, err := value.DecodeAll(nil, oldKey)
		if err != nil {
			return err
		}
		m, err := l.store.ReadMember(key)
		if err != nil {
			return err
		}
		if len(m.Rows) > 0 {
			return l.Job.NewRebuildError("aliases", "the job has an alias for %s, which has a history of its own", l.Job.FormatKey(key))
		}
	}
	return nil
}
