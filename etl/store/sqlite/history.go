package sqlite

import (
	"cmp"
	"context"
	"math"
	"slices"

	"dimly/etl/journal"
	"dimly/etl/report"
	"dimly/etl/scd"
	"dimly/etl/store"
	"dimly/etl/value"
)

// ScanHistory implements store.Dimension.
func (d *Dimension) ScanHistory(_ context.Context, key []value.Value, visit func(report.Row, scd.Version, scd.ObservationRecord)) error {
	defer d.includePlaceholders()()
	if err := d.readPlaceholders(); err != nil {
		return err
	}
	m, err := d.ReadMember(key)
	if err != nil {
		return err
	}
	origins, err := readOrigins(d.metadata.Rule, d.GetJournal(), m)
	if err != nil {
		return err
	}
	for n, row := range m.Rows {
		formatted := d.Layout.formatStoredRow(row)
		if d.placeholderSKs[row.SK] {
			formatted.IsInferred, origins[n] = true, scd.ObservationRecord{}
		}
		visit(formatted, row.Version, origins[n])
	}
	return nil
}

func readOrigins(rule scd.Rule, reader *journal.Reader, m store.Member) ([]scd.ObservationRecord, error) {
	if len(m.FindViolations()) > 0 {
		origins := make([]scd.ObservationRecord, len(m.Rows))
		for n, row := range m.Rows {
			origins[n].SortTime = row.From
		}
		return origins, nil
	}
	history, err := readHistory(reader, m)
	return rule.ListOrigins(history), err
}

func readHistory(reader *journal.Reader, m store.Member) (scd.KeyHistory, error) {
	return reader.ReadHistory(string(value.AppendAll(nil, m.Key)), m.ListVersions())
}

// ScanStates implements store.Dimension. The journal gives the values that have been overwritten since.
func (d *Dimension) ScanStates(_ context.Context, times [2]value.Time, visit func([]value.Value, [2][]value.Value) error) error {
	if err := d.PrepareLookups(); err != nil {
		return err
	}
	rule, reader := d.metadata.Rule, d.GetJournal()
	first, end := slices.Min(times[:]), slices.Max(times[:])
	overwritten, err := reader.ListOverwrittenKeys(first, end)
	if err != nil {
		return err
	}
	issued := buildSKTimeRanges(rule, d.Loads)
	var lastKey []value.Value
	var encodedKey []byte
	return d.scanSpans(newKeyOrderFilter(), d.Layout.Keys, func(span store.Span) error {
		v := scd.Version{From: span.From, To: span.To}
		coversFirst, coversEnd := v.IsValidAt(first), v.IsValidAt(end)
		if !coversFirst && !coversEnd || slices.Equal(lastKey, span.Values) {
			return nil
		}
		if coversFirst && coversEnd && (v.From > rule.LatestMinDate || d.getSKBounds(issued, span.SK).latestTime <= first) {
			encodedKey = value.AppendAll(encodedKey[:0], span.Values)
			if !overwritten.MayContain(encodedKey) {
				return nil
			}
		}
		lastKey = span.Values
		states, err := d.readStates(reader, lastKey, times)
		if err != nil {
			return err
		}
		return visit(lastKey, states)
	})
}

// readStates returns a key's values at each of two times, or nil where it did not exist.
func (d *Dimension) readStates(reader *journal.Reader, key []value.Value, times [2]value.Time) (states [2][]value.Value, err error) {
	m, err := d.ReadMember(key)
	if err != nil {
		return states, err
	}
	if len(m.FindViolations()) == 0 {
		reader, err := readHistory(reader, m)
		return [2][]value.Value(d.metadata.Rule.RestoreValuesAt(reader, times[:])), err
	}
	for i, t := range times {
		if n := scd.FindVersionAt(m.ListVersions(), t); n >= 0 {
			states[i] = m.Rows[n].Values
		}
	}
	return states, nil
}

// A first version starts at min_date, so the table alone does not say when its member was first seen.

// skTimeRange bounds the time at which the versions of a range of technical keys were first observed.
type skTimeRange struct {
	firstSK, lastSK          int64
	earliestTime, latestTime value.Time
}

// skTimeRanges is sorted by technical key.
type skTimeRanges []skTimeRange

func buildSKTimeRanges(rule scd.Rule, loads []journal.Load) skTimeRanges {
	times, isLate := make(skTimeRanges, len(loads)), make([]bool, len(loads))
	var latest value.Time
	for i, load := range loads {
		times[i] = skTimeRange{load.FirstSK, load.LastSK, rule.TruncateTime(load.SortTime), rule.TruncateTime(load.LatestTime)}
		if load.IsDated {
			times[i].earliestTime = min(times[i].earliestTime, rule.TruncateTime(load.EarliestTime))
		}
		isLate[i] = times[i].earliestTime <= latest
		latest = max(latest, times[i].latestTime)
	}
	var endings []skTimeRange // the times at which the loads that ran later may have ended a key
	lowestSK, laterEarliest := int64(math.MaxInt64), scd.OpenEnd
	for i, load := range slices.Backward(loads) {
		own, t := times[i], &times[i]
		laterEarliest = min(laterEarliest, own.earliestTime)
		t.earliestTime = laterEarliest
		if isLate[i] { // it can issue a key to a version of any time
			t.earliestTime, t.latestTime = "", latest
		}
		if slices.ContainsFunc(endings, own.overlapsRange) { // the observation that issued a key may have been replaced
			t.latestTime = latest
		}
		if load.Rewrite != nil { // it can move any earlier key to another time
			endings = append(endings, skTimeRange{latestTime: scd.OpenEnd})
		}
		if load.IsDated && (load.HasDeletes || load.EarliestTime == "" || rule.IsDaily && isLate[i]) {
			endings = append(endings, own)
		}
		if isLate[i] {
			sortTime := rule.TruncateTime(load.SortTime)
			endings = append(endings, skTimeRange{earliestTime: sortTime, latestTime: sortTime})
		}
		t.lastSK = min(t.lastSK, lowestSK-1) // table-max can issue a key again, and the last issuer counts
		if t.firstSK <= t.lastSK {
			lowestSK = t.firstSK
		}
	}
	return slices.DeleteFunc(times, func(t skTimeRange) bool { return t.firstSK > t.lastSK })
}

func (t skTimeRange) overlapsRange(other skTimeRange) bool {
	return t.earliestTime <= other.latestTime && other.earliestTime <= t.latestTime
}

// getSKBounds returns empty bounds for a technical key that no load issued, unless an inferred member may have had it.
func (d *Dimension) getSKBounds(times skTimeRanges, sk int64) skTimeRange {
	index, _ := slices.BinarySearchFunc(times, sk, func(t skTimeRange, sk int64) int { return cmp.Compare(t.lastSK, sk) })
	if index < len(times) && times[index].firstSK <= sk {
		return times[index]
	}
	if d.state.HasInferredKeys {
		return skTimeRange{latestTime: scd.OpenEnd}
	}
	return skTimeRange{}
}

// firstSeenFilter excludes the versions of members that were first seen after a cutoff, and counts them.
type firstSeenFilter struct {
	dimension    *Dimension
	rule         scd.Rule
	reader       *journal.Reader
	timeRanges   skTimeRanges
	cutoffTime   value.Time // "" accepts every version
	omittedCount int
}

// newFirstSeenFilter also prepares the lookups by key that q needs.
func (d *Dimension) newFirstSeenFilter(q store.Query) (*firstSeenFilter, error) {
	f := &firstSeenFilter{dimension: d, rule: d.metadata.Rule, cutoffTime: q.ObservationCutoff}
	if f.cutoffTime != "" {
		f.reader, f.timeRanges = d.GetJournal(), buildSKTimeRanges(f.rule, d.Loads)
	} else if !q.IsMultiVersionOnly {
		return f, nil
	}
	return f, cmp.Or(d.readPlaceholders(), d.PrepareLookups())
}

// acceptVersion takes the technical key and the start of a version that is valid at the query's time.
func (f *firstSeenFilter) acceptVersion(sk int64, from value.Time) (bool, error) {
	if f.cutoffTime == "" || from > f.rule.LatestMinDate {
		return true, nil
	}
	if f.dimension.placeholderSKs[sk] { // no load has seen it
		f.omittedCount++
		return false, nil
	}
	bounds := f.dimension.getSKBounds(f.timeRanges, sk)
	if bounds.latestTime <= f.cutoffTime {
		return true, nil
	}
	since := bounds.earliestTime
	if since <= f.cutoffTime {
		var err error
		if since, err = f.readFirstObservedTime(sk); err != nil {
			return false, err
		}
	}
	if since > f.cutoffTime {
		f.omittedCount++
	}
	return since <= f.cutoffTime, nil
}

func (f *firstSeenFilter) readFirstObservedTime(sk int64) (value.Time, error) {
	row, found, err := f.dimension.ReadRow(sk)
	if err != nil || !found {
		return "", err
	}
	m, err := f.dimension.ReadMember(f.dimension.Layout.ExtractKey(row.Values))
	if err != nil {
		return "", err
	}
	origins, err := readOrigins(f.rule, f.reader, m)
	index := slices.IndexFunc(m.Rows, func(row store.Row) bool { return row.SK == sk })
	if err != nil || index < 0 {
		return "", err
	}
	return f.rule.TruncateTime(origins[index].SortTime), nil
}
