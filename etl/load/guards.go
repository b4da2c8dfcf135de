package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/scd"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// maxExampleCount limits the keys or rows that a message lists.
const maxExampleCount = 5

// diagnostics holds the data that a load collects for its guards and notes.
type diagnostics struct {
	droppedLinkGuard *fault.Error // of a fact load; may be nil

	isFutureLoad          bool       // the load's time is after futureThreshold
	futureThreshold       value.Time // 24 hours after the current time
	futureRowCount        int        // the new rows that are dated after futureThreshold
	futureRowExamples     []string
	openKeyCount          int // the keys open before the load; set only if it closes any
	endedKeyCount         int // those of them whose open version the load has ended
	overriddenRowCount    int // the rows overridden by those of a load with a later time
	ignoredChangeCount    int // the rows with a new value in a fixed field
	contradictionCount    int
	contradictionExamples []string
	storeNotes            []string
	closingReason         string // of the key that is being closed

	rewrittenKeyCount    int // the keys whose past changed
	removedVersionCount  int
	multiVersionKeyCount int // the keys that gained 2 or more versions
	correctedLoadID      int // the last load of the same time, or 0
	omittedKeyCount      int // the keys that only such loads had
	orphanedRows         []store.OrphanedRows
	omittedKeyExamples   []string
	replacementGuard     *fault.Error // of a fact load without keys; may be nil
}

func (d *diagnostics) setFutureThreshold(clock time.Time, at value.Time) {
	d.futureThreshold = value.NewTime(clock.Add(24 * time.Hour))
	d.isFutureLoad = at > d.futureThreshold
}

func (d *diagnostics) countKeyChanges(before []scd.Version, result *scd.Result) {
	if !result.IsChanged {
		return
	}
	keptCount := 0
	for _, old := range scd.PairVersions(before, result.Versions) {
		if old >= 0 {
			keptCount++
		}
	}
	d.removedVersionCount += len(before) - keptCount
	if len(result.Versions)-len(before) > 1 {
		d.multiVersionKeyCount++
	}
	if slices.ContainsFunc(result.Effects, func(e scd.Effect) bool { return e.IsLate && e.Outcome != scd.Unchanged }) {
		d.rewrittenKeyCount++
	}
}

// describeContradiction compares the job's fields in stored and in row. row is empty for a delete.
func describeContradiction(j *job.Job, key []value.Value, at value.Time, stored, row []value.Value) string {
	var differences []string
	if len(row) == 0 {
		differences = []string{"the row is a delete, but a version was loaded"}
	}
	for i := range min(len(row), len(stored)) {
		if f := j.Fields[i]; f.Action == job.Insert && row[i] != stored[i] {
			differences = append(differences, fmt.Sprintf("%s is %s, but %s was loaded", f.Name, row[i].Quote(), stored[i].Quote()))
		}
	}
	return fmt.Sprintf("%s at %s: %s", j.FormatKey(key), at, strings.Join(differences, "; "))
}

// checkGuards returns the refusals that only Request.IsForced overrides.
func (d *diagnostics) checkGuards(r *Report) []*fault.Error {
	var guards []*fault.Error
	files := strings.Join(r.Files, ", ")
	if d.isFutureLoad {
		guards = append(guards, fault.New(fault.Refused, "the load's time, %s, is more than a day ahead", r.LoadTime).
			WithHint("Check the date: every load until then would count as late. If it is right, use --force."))
	}
	if d.futureRowCount > 0 {
		guards = append(guards, fault.New(fault.Refused, "the load has %s dated more than a day ahead", fault.FormatCount(d.futureRowCount, "row")).
			WithLocation(files, 0).WithDetails(d.futureRowExamples...).WithSetting("effective_date").
			WithHint("Check the dates: such a row stays the open version until its date has passed. If they are right, use --force."))
	}
	if d.contradictionCount > 0 && !r.job.Source.IsChangeFeed() { // a feed's later event wins
		guards = append(guards, fault.New(fault.Refused, "%s would change what was loaded for the same date", fault.FormatCount(d.contradictionCount, "row")).
			WithLocation(files, 0).WithDetails(d.contradictionExamples...).WithSetting("effective_date").
			WithHint("If the source changed a row without moving its date, fix the date, or the old value is lost. If this is a correction, use --force."))
	}
	isMassClose := r.ClosedCount > 0 && r.ClosedCount >= d.openKeyCount || r.ClosedCount >= schema.MassCloseMinKeys && r.ClosedCount*schema.MassCloseRatio > d.openKeyCount
	if d.droppedLinkGuard != nil {
		guards = append(guards, d.droppedLinkGuard)
	}
	if isMassClose && !r.job.IsFact() {
		guards = append(guards, newMassCloseError(r, d.openKeyCount).WithLocation(files, 0))
	}
	if d.replacementGuard != nil {
		guards = append(guards, d.replacementGuard.WithLocation(files, 0))
	}
	if len(d.orphanedRows) > 0 {
		guards = append(guards, store.NewOrphansError("the load", d.orphanedRows))
	}
	return guards
}

func newMassCloseError(r *Report, openCount int) *fault.Error {
	const partHint = "If the file is only a part, load all the parts together, or set close_within or missing_keys: keep. "
	const dedupeHint = "Check the dedupe step: its columns may hold one placeholder, such as NULL or n/a, for many keys. "
	cause, setting, hint := "the file lacks them", "missing_keys", partHint
	switch missingCount := r.ClosedCount - r.MergedKeyCount; {
	case missingCount == 0:
		cause, setting, hint = "a dedupe step drops them as duplicates", "steps", dedupeHint
	case r.MergedKeyCount > 0:
		cause = fmt.Sprintf("the file lacks %s and a dedupe step drops %s", fault.FormatNumber(missingCount), fault.FormatNumber(r.MergedKeyCount))
		hint += dedupeHint
	}
	return fault.New(fault.Refused, "the load would close %s of %s, since %s", fault.FormatNumber(r.ClosedCount), fault.FormatCount(openCount, "open key"), cause).
		WithSetting(setting).WithHint("%sIf the keys were deleted, use --force.", hint)
}

// describeRow identifies a row in a message. at is "" if it has no date, and line is 0 if it is not from a file.
func describeRow(j *job.Job, load *journal.Load, key []value.Value, at value.Time, line int) string {
	text := j.FormatKey(key)
	if at != "" {
		text += " at " + string(at)
	}
	if line > 0 {
		file, lineInFile := load.LocateLine(line)
		text += fmt.Sprintf(" (%s, %s)", file, fault.FormatLine(file, lineInFile))
	}
	return text
}

// applyGuards sets the report's refusal. It lists every failed guard, since Request.IsForced overrides them all.
func (s *session) applyGuards(badRows *fault.Error) {
	r, guards := s.report, s.diagnostics.checkGuards(s.report)
	r.Refusal, r.NeedsForce = badRows, false
	if badRows != nil || s.request.IsForced || len(guards) == 0 {
		return
	}
	r.Refusal, r.NeedsForce = guards[0], true
	for _, other := range guards[1:] {
		r.Refusal.WithDetails("also, " + other.Message).WithDetails(other.Details...)
	}
}

// checkFeedTables refuses the files of a feed without the table setting, unless their events are of one table with the last
// load's. Otherwise one table's rows would overwrite another's.
func (s *session) checkFeedTables(files []journal.SourceFile) error {
	if !s.Job.Source.IsChangeFeed() || s.Job.Source.Table != "" {
		return nil
	}
	var expected string
	for _, load := range s.effectiveLoads {
		for _, file := range load.Files {
			expected = cmp.Or(file.FeedTable, expected)
		}
	}
	for _, file := range files {
		expected = cmp.Or(expected, file.FeedTable)
		if file.FeedTable != "" && file.FeedTable != expected {
			return fault.New(fault.Refused, "the events are of the table %s, but earlier ones were of %s", fault.Quote(file.FeedTable), fault.Quote(expected)).
				WithLocation(file.Name, 0).WithSetting("table").WithHint("Set table under source to the one to load.")
		}
	}
	return nil
}
