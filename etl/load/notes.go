package load

import (
	"fmt"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/source"
	"dimly/etl/store"
)

func (r *Report) addNote(format string, args ...any) {
	r.Notes = append(r.Notes, Note{Text: fmt.Sprintf(format, args...)})
}

func (s *session) addNotes(stepNotes []string) {
	if s.input.Files != nil && !s.Job.IsKeyless() {
		s.report.addOlderFileNote(s.Rule, &s.journalEntry, s.effectiveLoads)
	}
	s.report.addHistoryNotes(&s.diagnostics, s.journalEntry.IsSnapshot)
	for _, text := range slices.Concat(s.report.Facts.ListNotes(), s.diagnostics.storeNotes) {
		s.report.addNote("%s", text)
	}
	for _, rename := range s.Renames {
		s.report.addNote("The column %s is renamed to %s, and keeps its history.", rename.From, rename.To)
	}
	s.addJobChangeNotes()
	s.report.addColumnNotes(s.addedColumns, stepNotes, s.journalEntry.IgnoredColumns, s.effectiveLoads)
}

// addJobChangeNotes describes what the load does about the job's changes since the last one.
func (s *session) addJobChangeNotes() {
	if len(s.Loads) == 0 || s.Job.IsFact() {
		return
	}
	last, err := s.dimension.ReadJob(len(s.Loads))
	if err != nil {
		return // the store has parsed it already
	}
	s.Renames.ApplyToJob(last)
	var changedNames []string
	for _, field := range s.Job.Fields {
		index := last.FindFieldIndex(field.Name)
		if index < 0 {
			continue
		}
		old := last.Fields[index]
		if old.Type != field.Type {
			s.report.addNote("The type of %s widens from %s to %s, and its values stay.", field.Name, old.Type, field.Type)
		}
		if old.Action != field.Action || old.IgnoresNull != field.IgnoresNull {
			changedNames = append(changedNames, field.Name)
		}
	}
	if _, canRebuild := s.dimension.(store.RewriteStore); canRebuild && len(changedNames) > 0 {
		s.report.addNote("The new action of %s applies from this load on. `dimly rebuild` applies it to the whole history.", fault.FormatNames(changedNames))
	}
	for _, alias := range last.Aliases {
		if !slices.ContainsFunc(s.Job.Aliases, func(other job.Alias) bool { return slices.Equal(other.OldKey, alias.OldKey) }) {
			s.report.addNote("The job no longer has the alias for %s, so that is a key of its own from this load on.", fault.Quote(strings.Join(alias.OldKey, ", ")))
		}
	}
	switch labels := s.Job.FormatUnknownLabels(); {
	case !s.Job.HasUnknownRow || last.FormatUnknownLabels() == labels:
	case labels == "":
		s.report.addNote("The unknown row loses its labels.")
	default:
		s.report.addNote("The unknown row gets the labels %s.", labels)
	}
}

func (r *Report) addColumnNotes(added, stepNotes, ignored []string, loads []journal.Load) {
	if len(added) > 0 {
		r.addNote("New in the table: %s. The open versions are filled in, and no version is made for that.", fault.FormatNames(added))
	}
	for _, text := range stepNotes {
		r.addNote("%s", text)
	}
	if len(ignored) == 0 {
		return
	}
	r.addNote("Ignored %s that the job does not name: %s.", fault.FormatCount(len(ignored), "column"), fault.FormatNames(ignored))
	if len(loads) > 0 {
		r.NewColumns = listNewColumns(ignored, loads)
	}
}

// listNewColumns returns those of names that the source of the last of loads lacked.
func listNewColumns(names []string, loads []journal.Load) []string {
	var knownNames []string
	if n := len(loads); n > 0 {
		knownNames = slices.Concat(loads[n-1].IgnoredColumns, loads[n-1].Columns)
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		index, err := source.FindColumn(knownNames, name)
		return index >= 0 || err != nil
	})
}

// addOlderFileNote warns if the same files were loaded at an earlier time, so that this load reverts later changes.
func (r *Report) addOlderFileNote(rule scd.Rule, entry *journal.Load, loads []journal.Load) {
	if entry.IsDated && !entry.IsSnapshot || r.CountWrites() == 0 {
		return
	}
	checksums := joinChecksums(entry.Files)
	for _, other := range slices.Backward(loads) {
		isBetween := func(o journal.Load) bool {
			isCorrection := o.SortTime == other.SortTime && o.ID > other.ID
			return (isCorrection || other.SortTime < o.SortTime) && o.SortTime < entry.SortTime && joinChecksums(o.Files) != checksums
		}
		if joinChecksums(other.Files) == checksums && slices.ContainsFunc(loads, isBetween) {
			r.Notes = append(r.Notes, Note{NeedsConfirmation: true, Text: fmt.Sprintf(
				"This file was already load %d, as of %s. At a new time it reverts the table to that state. If that is not intended, run `dimly undo`.",
				other.ID, rule.TruncateTime(other.SortTime))})
			return
		}
	}
}

func (r *Report) addHistoryNotes(f *diagnostics, isSnapshot bool) {
	if f.correctedLoadID > 0 && r.CountWrites() > r.NewCount {
		r.addNote("Load %d has the same time, so this load corrects it.", f.correctedLoadID)
	}
	if f.omittedKeyCount > 0 {
		names, consequence := strings.Join(f.omittedKeyExamples, "; "), "stay as they are"
		if f.omittedKeyCount > len(f.omittedKeyExamples) {
			names += "; …"
		}
		if isSnapshot {
			consequence = "count as missing"
		}
		r.addNote("Only the earlier load of this time had %s: %s. Such keys %s.", fault.FormatCount(f.omittedKeyCount, "key"), names, consequence)
	}
	if f.rewrittenKeyCount > 0 {
		r.Notes = append(r.Notes, Note{NeedsConfirmation: true, Text: "This load is late: it rewrites the past of " + fault.FormatCount(f.rewrittenKeyCount, "key") + "."})
	}
	if f.overriddenRowCount > 0 {
		r.addNote("Not applied: %s with the key and date of another row, from a load with a later time. To correct that row, load at that time or later.",
			fault.FormatCount(f.overriddenRowCount, "row"))
	}
	if f.ignoredChangeCount > 0 {
		r.addNote("Not applied: %s to a fixed field, which keeps its first value.", fault.FormatCount(f.ignoredChangeCount, "change"))
	}
	if f.removedVersionCount > 0 {
		r.addNote("It removes %s, now valid at no time. A fact that dimly did not load needs a new lookup if it has such a technical key.", fault.FormatCount(f.removedVersionCount, "version"))
	}
	if f.multiVersionKeyCount > 0 {
		r.addNote("%s gained more than one version.", fault.FormatCount(f.multiVersionKeyCount, "key"))
	}
}
