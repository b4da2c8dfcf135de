package rewrite

// A load without KeepsReplacedRows is from an older format of the journal. That has each key's effective observations, but
// neither the rows that they superseded nor the loads that repeated a dated row.

import (
	"slices"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/value"
)

func (w *rewriter) newOldJournalError(format string, args ...any) *fault.Error {
	return fault.New(fault.Refused, "an older dimly wrote this journal, which lacks "+format, args...).WithLocation(w.report.Database, 0)
}

// checkOldIntervals fails if a rebuild from daily intervals needs rows that a day's last state superseded.
func (w *rewriter) checkOldIntervals() error {
	if !w.oldMetadata.Rule.IsDaily || w.newMetadata.Rule.IsDaily {
		return nil
	}
	loads := journal.ListEffectiveLoads(w.oldMetadata.Loads)
	for _, load := range loads {
		sharesDay := func(other journal.Load) bool {
			return other.SortTime != load.SortTime && other.SortTime.Day() == load.SortTime.Day()
		}
		if !load.KeepsReplacedRows && (load.IsDated || slices.ContainsFunc(loads[:slices.IndexFunc(loads, func(l journal.Load) bool { return l.ID == load.ID })], sharesDay)) {
			return w.newOldJournalError("the rows that a later row of the same day superseded, in load %d", load.ID).WithSetting("intervals").
				WithHint("Nothing was written. Keep intervals: daily, or `dimly reset` and load the files again.")
		}
	}
	return nil
}

// checkOldRetraction fails if the load may have replaced another's rows, or if a later one may have repeated its own.
func (w *rewriter) checkOldRetraction(retracted *journal.Load) error {
	if retracted.KeepsReplacedRows {
		return nil
	}
	const hint = "Nothing was written. Load the right file at that load's time as a correction, or use `dimly undo` until the load is gone."
	rule := w.oldMetadata.Rule
	own, err := w.summarizeRecords(retracted)
	if err != nil {
		return err
	}
	for _, other := range journal.ListEffectiveLoads(w.oldMetadata.Loads) {
		sharesTime := rule.TruncateTime(other.SortTime) == rule.TruncateTime(retracted.SortTime) && own.hasChangedKeys
		if retracted.IsDated {
			sharesTime = own.earliestTime <= rule.TruncateTime(other.LatestTime) || sharesTime && retracted.IsSnapshot
		}
		if other.ID < retracted.ID && sharesTime {
			return w.newOldJournalError("the rows of load %d that load %d may have corrected", other.ID, retracted.ID).WithHint(hint)
		}
		sharesDay := rule.IsDaily && other.SortTime != retracted.SortTime && other.SortTime.Day() == retracted.SortTime.Day()
		if sharesDay && !other.KeepsReplacedRows && other.SortTime < retracted.SortTime {
			return w.newOldJournalError("the rows of load %d that load %d superseded on the same day", other.ID, retracted.ID).WithHint(hint)
		}
		if other.ID <= retracted.ID || other.KeepsReplacedRows || !other.IsDated {
			continue
		}
		later, err := w.summarizeRecords(&other)
		if err != nil {
			return err
		}
		if c := other.Counts; later.rowCount < c.ReadCount-c.FilteredCount-c.DuplicateCount-c.RejectedCount {
			return w.newOldJournalError("which rows of load %d were repeated by load %d", retracted.ID, other.ID).WithHint(hint)
		}
	}
	return nil
}

// recordSummary describes a load's key records.
type recordSummary struct {
	hasChangedKeys bool       // some record is of a key that was not new
	rowCount       int        // the rows that have an observation record
	earliestTime   value.Time // the time bucket of the first of those, or scd.OpenEnd
}

func (w *rewriter) summarizeRecords(load *journal.Load) (recordSummary, error) {
	summary := recordSummary{earliestTime: scd.OpenEnd}
	for number := range load.RecordCount {
		record, err := w.oldJournal.ReadKeyRecord(load.ID, number)
		if err != nil {
			return summary, err
		}
		summary.hasChangedKeys = summary.hasChangedKeys || record.Outcome != scd.New
		for _, m := range record.Observations {
			if m.LoadID == load.ID && m.Line > 0 && m.Kind != scd.Present {
				summary.rowCount++
				summary.earliestTime = min(summary.earliestTime, w.oldMetadata.Rule.TruncateTime(m.SortTime))
			}
		}
	}
	return summary, nil
}
