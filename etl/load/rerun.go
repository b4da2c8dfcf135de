package load

import (
	"cmp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/store"
	"dimly/etl/value"
)

// listLoadsAt returns the loads that a load with Request.LoadTime set to at could repeat, the latest first.
func listLoadsAt(m *store.Metadata, at string) ([]journal.Load, error) {
	parsed, err := schema.ParseUserTime(at)
	if err != nil {
		return nil, err
	}
	sortTime := m.Rule.EncodeSortTime(parsed)
	isWholeDay := m.Rule.IsDaily && sortTime == m.Rule.EncodeSortTime(sortTime.Day().ToTime())
	var loads []journal.Load
	for i := len(m.Loads) - 1; i >= 0; i-- {
		if other := m.Loads[i].SortTime; other == sortTime || isWholeDay && other.Day() == sortTime.Day() {
			loads = append(loads, m.Loads[i])
		}
	}
	return loads, nil
}

// findEarlierLoadIDs returns, for each source of a request, the ID of the load that has already read it at the
// request's time, or 0 if it is to be read. It calls computeChecksums only if some load has that time.
func (s *session) findEarlierLoadIDs(computeChecksums func() ([]string, error)) ([]int, error) {
	if s.request.AllowsReload || s.request.LoadTime == "" {
		return nil, nil
	}
	loads, err := listLoadsAt(s.Metadata, s.request.LoadTime)
	if len(loads) == 0 {
		return nil, err
	}
	checksums, err := computeChecksums()
	if err != nil {
		return nil, err
	}
	loadIDs := make([]int, len(checksums))
	for i, checksum := range checksums {
		index := slices.IndexFunc(loads, func(load journal.Load) bool { return load.HasFile(checksum) })
		if index < 0 {
			continue
		}
		id := loads[index].ID
		if !s.request.SkipsLoadedSources && !slices.Contains(loadIDs, id) {
			isSame, err := s.hasRulesOfLoad(id)
			if err != nil {
				return nil, err
			}
			if !isSame {
				continue
			}
		}
		loadIDs[i] = id
	}
	// The result of a snapshot, or of a dedupe step, depends on which files are read together.
	if !s.Job.ComparesAcrossFiles() {
		return loadIDs, nil
	}
	wereReadTogether := slices.ContainsFunc(loads, func(load journal.Load) bool {
		return !slices.ContainsFunc(checksums, func(checksum string) bool { return !load.HasFile(checksum) })
	})
	if !s.request.SkipsLoadedSources && (slices.Contains(loadIDs, 0) || !wereReadTogether) {
		return nil, nil
	}
	return loadIDs, nil
}

// hasRulesOfLoad reports whether the job is that of the load with the given ID, or of a later rebuild, which has applied it to
// that load.
func (s *session) hasRulesOfLoad(id int) (bool, error) {
	for _, entry := range s.Loads[id-1:] {
		if entry.ID != id && !entry.IsRebuild() {
			continue
		}
		earlier, err := s.dimension.ReadJob(entry.ID)
		if err != nil || s.Job.HasSameRules(earlier) {
			return true, err
		}
	}
	return false, nil
}

// getEarlierLoadID returns Report.EarlierLoadID, given the result of findEarlierLoadIDs.
func getEarlierLoadID(loadIDs []int) int {
	if len(loadIDs) == 0 || slices.Contains(loadIDs, 0) {
		return 0
	}
	return slices.Max(loadIDs)
}

// loadInput is the state of a request's sources that outlasts one attempt at the load.
type loadInput struct {
	*ingest.Files
	skippedNames []string
}

// findPreviousLoadTime returns the latest time of a load before this one's, or else min_date. So a correction or a late load
// selects the same rows as it would have in time order. Once a query has run, a load of a file does not count, or the rows
// that changed between the two would never be selected.
func (s *session) findPreviousLoadTime() value.Time {
	var anyLoadTime, queryLoadTime value.Time
	for _, load := range s.effectiveLoads {
		at := s.Rule.TruncateTime(load.SortTime)
		if at >= s.report.LoadTime {
			continue
		}
		anyLoadTime = max(anyLoadTime, at)
		if slices.ContainsFunc(load.Files, func(f journal.SourceFile) bool { return strings.HasSuffix(f.Name, source.QuerySuffix) }) {
			queryLoadTime = max(queryLoadTime, at)
		}
	}
	return cmp.Or(queryLoadTime, anyLoadTime, s.Job.MinDate)
}

// openUnloadedFiles opens the files that are not loaded yet, and names them in the report. If there are none,
// it sets report.EarlierLoadID.
func (s *session) openUnloadedFiles() error {
	in, report := s.input, s.report
	if id := s.request.earlierLoadID; id > 0 && id <= len(s.Loads) {
		report.Files, report.EarlierLoadID, report.LoadTime = in.ListNames(), id, s.Rule.TruncateTime(s.Loads[id-1].SortTime)
		return nil
	}
	in.Options.LoadTime, in.Options.PreviousLoadTime = report.LoadTime, s.findPreviousLoadTime()
	in.Options.HasPreviousLoad = len(s.Loads) > 0
	loadIDs, err := s.findEarlierLoadIDs(func() ([]string, error) { return in.ComputeChecksums(s.ctx) })
	if err != nil {
		return err
	}
	report.Files, report.EarlierLoadID = in.ListNames(), getEarlierLoadID(loadIDs)
	if report.EarlierLoadID != 0 {
		return nil
	}
	for i, load := range slices.Backward(loadIDs) {
		if load == 0 {
			continue
		}
		if s.Job.ComparesAcrossFiles() {
			return newExtraFileError(report.Files[slices.Index(loadIDs, 0)], report.Files[i], string(report.LoadTime))
		}
		in.skippedNames = slices.Insert(in.skippedNames, 0, report.Files[i])
		in.Remove(i)
	}
	if err := in.OpenAll(s.ctx); err != nil {
		return err
	}
	report.Files = in.ListNames()
	if len(in.skippedNames) > 0 {
		report.addNote("Skipped %s: already loaded as of %s.", fault.FormatNames(in.skippedNames), report.LoadTime)
	}
	return nil
}

func newExtraFileError(newName, loadedName, at string) error {
	return fault.New(fault.Refused, "%s is new, but %s is already loaded as of %s, and the job reads a date's files together", newName, loadedName, at).
		WithHint("If the new file replaces the other, load it alone. If it is another part, load that date's files together with --reload.")
}
