package rewrite

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// planRebuild opens the table for the requested job, and derives what that does to the past.
func (w *rewriter) planRebuild() (err error) {
	if err := cmp.Or(w.request.Job.Validate(), w.request.Job.CheckLoadable()); err != nil {
		return err
	}
	if w.newTable, err = w.oldTable.OpenRebuild(w.request.Job); err != nil {
		return err
	}
	w.newMetadata = w.newTable.GetMetadata()
	last := w.oldMetadata.Job.Clone()
	w.newMetadata.Renames.ApplyToJob(last)
	if err := cmp.Or(w.checkReplayable(last), w.checkOldIntervals()); err != nil {
		return err
	}
	w.planNewColumns(last)
	if err := w.planConversions(); err != nil {
		return err
	}
	w.describeFieldChanges(last)
	if err := w.describeSettingChanges(last); err != nil {
		return err
	}
	w.entry.Rewrite.JobChanges = w.report.JobChanges
	w.renewsFingerprints = w.newTable.EstimateFingerprintCount() == 0
	return nil
}

// checkReplayable fails if the job differs from last in a way that would have given other observations.
func (w *rewriter) checkReplayable(last *job.Job) error {
	j := w.newMetadata.Job
	if names := j.ListUnreplayableSettings(last); len(names) > 0 {
		return fault.New(fault.Usage, "a rebuild cannot replay the change to %s: the journal has the rows as they were loaded, and not the sources", strings.Join(names, " and ")).
			WithLocation(j.Path, 0).WithSetting(names[0]).
			WithHint("Rebuild without that change, and make it afterwards for later loads. To apply it to the past, `dimly reset` and load the files again.")
	}
	for _, key := range j.Keys {
		if !schema.HasEquivalentColumn(last, key) {
			w.addNote("The key %s now reads the source column %s. That cannot be replayed, so past rows keep their keys.", key.Name, key.ListSourceNames()[0])
		}
	}
	if !slices.Equal(j.Source.NullValues, last.Source.NullValues) {
		w.addNote("null_values cannot be replayed, so it applies to later loads only.")
	}
	aliases := j.BuildAliasMap()
	for oldKey, newKey := range last.BuildAliasMap() {
		if aliases[oldKey] == "" || aliases[oldKey] != aliases.Resolve(newKey) {
			key, _ := value.DecodeAll(nil, oldKey) // the job has just encoded it
			return fault.New(fault.Usage, "the alias for %s was removed or changed, but the journal has any rows of that key under the new one", j.FormatKey(key)).
				WithLocation(j.Path, 0).WithSetting("aliases").
				WithHint("To separate their past, use `dimly undo` until the entry that added it is gone. Otherwise rebuild with the alias, and remove it for the next load.")
		}
	}
	return nil
}

// planNewColumns finds, for each field, the loaded field that has the most of its source column's past.
func (w *rewriter) planNewColumns(last *job.Job) {
	m, copied := w.newMetadata, map[int]int{}
	var emptyNames []string
	for i, field := range m.Job.Fields {
		if field.IsDerived() {
			continue
		}
		c, bestIndex, bestCount := m.Layout.Fields[i], -1, 0
		for _, old := range last.Fields {
			index := schema.FindName(m.Layout.Names[:m.Layout.StoredColumnCount], old.Name)
			if index < 0 || !schema.HasSameSourceColumn(old, field) {
				continue
			}
			if count := w.countMappingLoads(index); count > bestCount || count == bestCount && index == c {
				bestIndex, bestCount = index, count
			}
		}
		switch {
		case bestIndex == c:
		case bestIndex >= 0:
			copied[c] = bestIndex
			w.report.JobChanges = append(w.report.JobChanges, field.Name+": takes the past values of "+m.Layout.Names[bestIndex])
		case c >= m.Layout.StoredColumnCount:
			emptyNames = append(emptyNames, field.Name)
		case last.FindFieldIndex(field.Name) >= 0:
			w.addNote("%s now reads the source column %s, which no field had, so it keeps its past values.", field.Name, field.ListSourceNames()[0])
		}
	}
	if len(emptyNames) > 0 {
		w.addNote("No field of the last load read the source column of %s. The next load fills in the open versions; for the past, load the old files with --reload.",
			fault.FormatNames(emptyNames))
	}
	w.entry.Rewrite.CopiedColumns, w.changesEveryRow = copied, len(copied) > 0 || len(m.Layout.Names) > m.Layout.StoredColumnCount
}

// countMappingLoads returns the number of loads whose rows have values for a stored column.
func (w *rewriter) countMappingLoads(c int) (count int) {
	for i := range w.oldMetadata.Loads {
		if load := &w.oldMetadata.Loads[i]; load.IsEffective() && w.oldJournal.GetActions(load.ID)[c] != scd.ActionUnmapped {
			count++
		}
	}
	return count
}

func (w *rewriter) hasUnstatedFields() bool {
	return slices.ContainsFunc(w.oldMetadata.Loads, func(load journal.Load) bool { return strings.IndexByte(string(load.Actions), scd.ActionUnstated) >= 0 })
}

func (w *rewriter) addNote(format string, args ...any) {
	w.report.Notes = append(w.report.Notes, fmt.Sprintf(format, args...))
}

func (w *rewriter) addJobChange(name, oldValue, newValue string) {
	if change := name + ": " + oldValue + " → " + newValue; oldValue != newValue && !slices.Contains(w.report.JobChanges, change) {
		w.report.JobChanges = append(w.report.JobChanges, change)
	}
}

// describeFieldChanges lists the actions that any load had and the job has not, and the fields that are new or renamed.
func (w *rewriter) describeFieldChanges(last *job.Job) {
	m := w.newMetadata
	for _, rename := range m.Renames {
		w.report.JobChanges = append(w.report.JobChanges, rename.From+": renamed to "+rename.To)
	}
	change := scd.ActionChange{Actions: m.Layout.Actions, SourceIndexes: make([]int, len(m.Layout.Names))}
	for c := range change.SourceIndexes {
		change.SourceIndexes[c] = c
	}
	for _, load := range journal.ListEffectiveLoads(m.Loads) {
		before := w.oldJournal.GetActions(load.ID)
		after := change.Apply(before)
		for c := range m.Layout.StoredColumnCount {
			if before[c] != after[c] {
				w.addJobChange(m.Layout.Names[c], schema.DescribeAction(before[c]), schema.DescribeAction(m.Layout.Actions[c]))
				w.changesEveryRow = w.changesEveryRow || after[c] == scd.ActionPrevious
			}
		}
	}
	for _, name := range m.Layout.Names[m.Layout.StoredColumnCount:] {
		w.report.JobChanges = append(w.report.JobChanges, name+": new column")
	}
	for _, field := range m.Job.Fields {
		if index := last.FindFieldIndex(field.Name); index >= 0 && field.IsDerived() && last.Fields[index].IsDerived() {
			w.addJobChange(field.Name, "of "+last.Fields[index].TrackedField, "of "+field.TrackedField)
		}
	}
}

// describeSettingChanges lists the new aliases, and the date settings that any load had and the job has not.
func (w *rewriter) describeSettingChanges(last *job.Job) error {
	j, changeCount := w.newMetadata.Job, len(w.report.JobChanges)
	for _, change := range j.ListTableChanges(last) {
		w.addJobChange(change.Setting, change.OldValue, change.NewValue)
	}
	if len(w.report.JobChanges) > changeCount && w.newMetadata.IsAdopted {
		return fault.New(fault.Usage, "the table has another tool's date conventions, so a rebuild cannot apply %s", w.report.JobChanges[changeCount]).WithLocation(j.Path, 0)
	}
	unreplayed := map[string]bool{}
	for i, isSinceRebuild := len(w.oldMetadata.Loads)-1, true; i >= 0; i-- {
		load := &w.oldMetadata.Loads[i]
		earlier, err := w.oldTable.ReadJob(load.ID)
		if err != nil {
			return err
		}
		w.newMetadata.Renames.ApplyToJob(earlier)
		if isSinceRebuild {
			w.addJobChange("first_version_from", string(earlier.FirstVersionPolicy), string(j.FirstVersionPolicy))
			w.addJobChange("min_date", string(earlier.MinDate), string(j.MinDate))
		}
		isSinceRebuild = isSinceRebuild && !load.IsRebuild()
		for _, name := range j.ListUnreplayableSettings(earlier) {
			unreplayed[name] = true
		}
	}
	if len(unreplayed) > 0 {
		w.addNote("Earlier loads had other %s settings, which cannot be replayed. Their rows count as they were loaded.",
			strings.Join(slices.Sorted(maps.Keys(unreplayed)), " and "))
	}
	w.changesEveryRow = w.changesEveryRow || len(w.report.JobChanges) > changeCount
	w.addJobChange("unknown_row", cmp.Or(last.FormatUnknownLabels(), "no labels"), cmp.Or(j.FormatUnknownLabels(), "no labels"))
	for _, alias := range j.Aliases {
		if !slices.ContainsFunc(last.Aliases, func(old job.Alias) bool { return slices.Equal(old.OldKey, alias.OldKey) }) {
			w.addJobChange("alias", strings.Join(alias.OldKey, ", "), strings.Join(alias.NewKey, ", "))
		}
	}
	return nil
}
