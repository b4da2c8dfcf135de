package dimension

import (
	"cmp"
	"context"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// LoadEntry is a load in the journal.
type LoadEntry struct {
	LoadID   int
	LoadTime value.Time // the time that its data is from
	RunTime  value.Time
	Files    []string
	report.Counts

	// A rebuild or a retraction has no LoadTime and no Files. Its Counts are of keys.
	IsRebuild        bool
	JobChanges       []string // of a rebuild
	RetractedLoadID  int      // not 0 in a retraction
	RetractingLoadID int      // the entry that has retracted this load, or 0
}

// IsRewrite reports whether the entry is a rebuild or a retraction.
func (e LoadEntry) IsRewrite() bool { return e.IsRebuild || e.RetractedLoadID != 0 }

// DescribeRewrite says what a rebuild or a retraction did, or that a load is retracted. It is "" for any other load.
func (e LoadEntry) DescribeRewrite() string {
	switch {
	case e.IsRebuild && len(e.JobChanges) > 0:
		return "rebuild (" + strings.Join(e.JobChanges, "; ") + ")"
	case e.IsRebuild:
		return "rebuild"
	case e.RetractedLoadID != 0:
		return "retraction of load " + fault.FormatNumber(e.RetractedLoadID)
	case e.RetractingLoadID != 0:
		return "retracted by entry " + fault.FormatNumber(e.RetractingLoadID)
	}
	return ""
}

// NewLoadEntry describes a load's summary.
func NewLoadEntry(rule scd.Rule, load *journal.Load) LoadEntry {
	entry := LoadEntry{LoadID: load.ID, LoadTime: rule.TruncateTime(load.SortTime), RunTime: load.RunTime, Counts: report.Counts(load.Counts)}
	entry.IsRebuild, entry.RetractingLoadID = load.IsRebuild(), load.RetractingLoadID
	if load.Rewrite != nil {
		entry.JobChanges, entry.RetractedLoadID = load.Rewrite.JobChanges, load.Rewrite.RetractedLoadID
	}
	for _, f := range load.Files {
		entry.Files = append(entry.Files, f.Name)
	}
	return entry
}

// ListLoads returns the journal, in the order in which the loads ran.
func (d *Dimension) ListLoads(ctx context.Context) (entries []LoadEntry, err error) {
	err = runRead(ctx, d, func(_ store.Dimension, m *store.Metadata) error {
		entries = ListLoadEntries(m)
		return nil
	})
	return entries, err
}

// ListLoadEntries returns the journal of an open table.
func ListLoadEntries(m *store.Metadata) (entries []LoadEntry) {
	for i := range m.Loads {
		entries = append(entries, NewLoadEntry(m.Rule, &m.Loads[i]))
	}
	return entries
}

// MeasureStorage counts the table's rows.
func (d *Dimension) MeasureStorage(ctx context.Context) (storage store.StorageStats, err error) {
	err = runRead(ctx, d, func(s store.Dimension, _ *store.Metadata) error {
		storage, err = MeasureStorage(ctx, s)
		return err
	})
	return storage, err
}

// MeasureStorage counts the rows of an open dimension.
func MeasureStorage(ctx context.Context, s store.Dimension) (store.StorageStats, error) {
	var firstDay, endDay value.Time
	for _, load := range journal.ListEffectiveLoads(s.GetMetadata().Loads) {
		day := load.SortTime.Day()
		firstDay, endDay = min(cmp.Or(firstDay, day), day), max(endDay, day.AddDays(1))
	}
	storage, err := s.MeasureStorage(ctx, firstDay, endDay)
	storage.DayCount = int((endDay.ToTime().Unix() - firstDay.ToTime().Unix()) / (24 * 60 * 60))
	return storage, err
}
