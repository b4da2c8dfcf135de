package load

import (
	"time"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/value"
)

// setTime starts the journal entry. The clock is read here, under the write lock, so that loads which
// waited for each other are timed in the order in which they ran.
func (s *session) setTime() error {
	s.effectiveLoads = journal.ListEffectiveLoads(s.Loads)
	clock := ReadClock(s.request.ClockTime, s.Rule, s.Loads)
	sortTime, err := resolveSortTime(s.request, clock, s.Rule, s.effectiveLoads)
	if err != nil {
		return err
	}
	s.report.LoadTime = s.Rule.TruncateTime(sortTime)
	if err := s.Job.CheckTimeInRange(sortTime); err != nil {
		return fault.New(fault.Refused, "the load's time, %s, %w", s.report.LoadTime, err).WithHint("Give the time that the data is from.")
	}
	s.diagnostics.setFutureThreshold(clock, s.report.LoadTime)
	s.journalEntry = journal.Load{
		ID: len(s.Loads) + 1, SortTime: sortTime, RunTime: value.NewTime(clock), Columns: s.Layout.Names,
		IsDated: s.Job.GetEffectiveDate() != "", IsSnapshot: s.Job.MissingKeyPolicy == job.CloseMissingKeys,
	}
	s.report.inputs = resultInputs{sortTime: sortTime, job: s.Job.FormatYAML(), revision: s.Revision}
	return nil
}

// ReadClock returns now in whole seconds, or at a finer precision if that is needed to order it after loads.
func ReadClock(now time.Time, rule scd.Rule, loads []journal.Load) time.Time {
	if now.IsZero() {
		now = time.Now()
	}
	var lowerBound time.Time
	upperBound := value.NewTime(now.Add(time.Minute)) // loads with a later time do not affect the clock
	for i := range loads {
		for _, t := range [...]value.Time{loads[i].RunTime, min(loads[i].SortTime, upperBound)} {
			if t < upperBound && t.ToTime().After(lowerBound) {
				lowerBound = t.ToTime()
			}
		}
	}
	precision := min(max(rule.Precision, time.Millisecond), time.Second)
	for _, t := range [...]time.Time{now.Truncate(time.Second), now.Truncate(precision)} {
		if t.After(lowerBound) {
			return t
		}
	}
	return lowerBound.Truncate(precision).Add(precision).In(now.Location())
}

// resolveSortTime returns the sort time of the load that r requests, given the clock.
func resolveSortTime(r Request, clock time.Time, rule scd.Rule, loads []journal.Load) (value.Time, error) {
	if r.Preview != nil && r.LoadTime == "" {
		return r.Preview.inputs.sortTime, nil
	}
	t := clock
	if r.LoadTime != "" {
		var err error
		if t, err = schema.ParseUserTime(r.LoadTime); err != nil {
			return "", err
		}
	}
	sortTime := rule.EncodeSortTime(t)
	if !rule.IsDaily {
		return sortTime, nil
	}
	// A date without a time represents its whole day. So it corrects every load of that day, and a load timed by the clock
	// corrects it.
	startOfDay := rule.EncodeSortTime(sortTime.Day().ToTime())
	for i, isWholeDay := 0, sortTime == startOfDay; i < len(loads); i++ {
		if other := loads[i].SortTime; other.Day() == sortTime.Day() && (isWholeDay || r.LoadTime == "" && other == startOfDay) {
			sortTime = max(sortTime, other)
		}
	}
	return sortTime, nil
}
