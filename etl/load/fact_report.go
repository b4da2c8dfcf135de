package load

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"dimly/etl/asof"
	"dimly/etl/fault"
	"dimly/etl/ingest"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/store"
	"dimly/etl/value"
)

// LinkCounts counts the rows of a fact load by the result of their lookup in one link.
type LinkCounts struct {
	Column         string `json:"column"`
	Table          string `json:"table"`
	MatchedCount   int    `json:"matched"`
	EmptyCount     int    `json:"empty"`
	UnmatchedCount int    `json:"unmatched"`
	InferredCount  int    `json:"inferred"`
	RekeyedCount   int    `json:"rekeyed"` // the stored rows that get another key, since the link has changed

	zeroedCount int // of those, the rows whose new key is 0
}

func (c *LinkCounts) getCounter(status asof.Status) *int {
	return [...]*int{asof.Matched: &c.MatchedCount, asof.Empty: &c.EmptyCount, asof.Unmatched: &c.UnmatchedCount, asof.Inferred: &c.InferredCount}[status]
}

// GetCount returns the number of rows with a status.
func (c LinkCounts) GetCount(status asof.Status) int { return *c.getCounter(status) }

// HasRekeyedRows reports whether a fact load gives other keys to stored rows, since a link has changed.
func (r *Report) HasRekeyedRows() bool {
	return slices.ContainsFunc(r.Links, func(c LinkCounts) bool { return c.RekeyedCount > 0 })
}

// getLinkOutcome returns the key of Report.rows for a link's rows with a status.
func getLinkOutcome(linkIndex int, status asof.Status) report.Outcome {
	return report.Outcome(fmt.Sprint(status, " in link ", linkIndex))
}

// CountKeptLinkRows is CountKeptRows for ReadLinkRows.
func (r *Report) CountKeptLinkRows(linkIndex int, status asof.Status) int {
	return r.CountKeptRows(getLinkOutcome(linkIndex, status))
}

// ReadLinkRows is ReadRows for the rows that have a status in Links[linkIndex]. It has the first 100, or under
// Request.KeepsAllRows all. A row's Fields end with each link's column, which is NULL for a member yet to be inferred.
func (r *Report) ReadLinkRows(linkIndex int, status asof.Status, offset, limit int) ([]report.RowChange, error) {
	return r.ReadRows(getLinkOutcome(linkIndex, status), offset, limit)
}

// linkMisses is the facts that a link with on_miss: refuse does not match.
type linkMisses struct {
	count    int
	examples []linkMiss // at most maxExampleCount
}

type linkMiss struct {
	line        int // 0 for a stored row
	description string
}

func (f *factExecutor) startLinkCounts() {
	f.missesByLink = make([]linkMisses, len(f.resolver.Links))
	for _, link := range f.resolver.Links {
		f.report.Links = append(f.report.Links, LinkCounts{Column: link.Column, Table: link.Table})
		if link.DimensionJob != nil {
			f.report.inputs.revision += link.DimensionJob.FormatYAML()
		}
		if link.Dimension != nil {
			f.report.inputs.revision += link.Dimension.GetMetadata().Revision
		}
	}
}

// countLookups counts a row's result for each link, and sets f.linkKeys.
func (f *factExecutor) countLookups(row *ingest.Row, values []value.Value, results []asof.Result) error {
	f.linkKeys = f.linkKeys[:0]
	for i, result := range results {
		f.linkKeys = append(f.linkKeys, result.Key)
		if result.Status == asof.Unmatched {
			f.recordMiss(i, row.Line, values)
		}
		counter := f.report.Links[i].getCounter(result.Status)
		*counter++
		if *counter > defaultKeptRowCount && !f.request.KeepsAllRows {
			continue
		}
		encoded := []byte(row.EncodedValues)
		for _, other := range results {
			if other.Status == asof.Inferred {
				encoded = value.Value{}.Append(encoded)
			} else {
				encoded = value.AppendInt(encoded, other.Key)
			}
		}
		reason := ""
		if result.Status == asof.Unmatched {
			reason = f.resolver.Links[i].Table + " has no version of " + f.describeLookup(i, values)
		}
		if err := f.report.storeRow(getLinkOutcome(i, result.Status), row.Line, reason, string(encoded), nil); err != nil {
			return err
		}
	}
	return nil
}

// describeLookup formats a fact's natural key and date in a link, as in `store_id "7" at 2024-01-31`.
func (f *factExecutor) describeLookup(linkIndex int, values []value.Value) string {
	link := &f.resolver.Links[linkIndex]
	parts := make([]string, len(link.MatchIndexes))
	for i, index := range link.MatchIndexes {
		parts[i] = f.Layout.Names[f.Layout.MappedIndexes[index]] + " " + values[index].Quote()
	}
	if link.DateIndex < 0 {
		return strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ") + " at " + values[link.DateIndex].String()
}

func (f *factExecutor) recordMiss(linkIndex, line int, values []value.Value) {
	if link := &f.resolver.Links[linkIndex]; link.MissPolicy != job.RefuseOnMiss || link.IsCalendar() {
		return
	}
	misses := &f.missesByLink[linkIndex]
	misses.count++
	if len(misses.examples) < maxExampleCount {
		misses.examples = append(misses.examples, linkMiss{line, f.describeLookup(linkIndex, values)})
	}
}

// buildMissError returns the refusal for the first link with on_miss: refuse that has unmatched facts, or nil.
func (f *factExecutor) buildMissError() *fault.Error {
	index := slices.IndexFunc(f.missesByLink, func(m linkMisses) bool { return m.count > 0 })
	if index < 0 {
		return nil
	}
	link, misses := &f.resolver.Links[index], f.missesByLink[index]
	err := fault.New(fault.Refused, "%s has no version for %s, and on_miss is refuse", link.Table, fault.FormatCount(misses.count, "fact")).
		WithLocation(strings.Join(f.report.Files, ", "), 0).WithColumn(link.Column).WithSetting("dimensions").
		WithHint("Nothing was written. Load %s first, or set on_miss to unknown or infer. `dimly lookup` lists each row's key.", link.JobPath)
	for _, miss := range misses.examples {
		location := "a stored row"
		if miss.line > 0 {
			file, line := f.journalEntry.LocateLine(miss.line)
			location = file + ", " + fault.FormatLine(file, line)
		}
		err.WithDetails(miss.description + " (" + location + ")")
	}
	if omittedCount := misses.count - len(misses.examples); omittedCount > 0 {
		err.WithDetails("and " + fault.FormatNumber(omittedCount) + " more")
	}
	return err
}

// rekeyStoredRows keys the rows that this load leaves in place, if a link is new or has changed.
func (f *factExecutor) rekeyStoredRows() error {
	links := f.resolver.Links
	if !slices.ContainsFunc(links, func(link store.OpenLink) bool { return link.IsChanged }) {
		return nil
	}
	return f.resolver.ScanStoredFacts(f.table, nil, func(s asof.StoredLookup) error {
		if id := uint64(s.Row.ID); !s.Link.IsChanged || f.updatedIDs.Contains(id) || f.deletedIDs.Contains(id) {
			return nil
		}
		if s.Status == asof.Unmatched {
			f.recordMiss(s.LinkIndex, 0, s.Values)
		}
		if s.Key != s.Row.Cells[s.Link.ColumnIndex].Int() || s.Status == asof.Inferred { // in a preview a new column is NULL, not 0
			f.report.Links[s.LinkIndex].RekeyedCount++
			if s.Key == 0 && s.Status != asof.Inferred {
				f.report.Links[s.LinkIndex].zeroedCount++
			}
		}
		if !s.IsStale() || !f.isWrite {
			return nil
		}
		return f.table.SetLinkKey(s.Row.ID, s.Link, s.Key)
	})
}

func (c LinkCounts) buildRekeyNote() Note {
	text := fmt.Sprintf("The link %s is new or has changed, which re-keys %s", c.Column, fault.FormatCount(c.RekeyedCount, "stored fact"))
	if c.zeroedCount > 0 {
		text += ", " + fault.FormatNumber(c.zeroedCount) + " of them to 0 (empty or no match)"
	}
	return Note{Text: text + ".", NeedsConfirmation: c.zeroedCount > 0}
}

// addKeyTypeNotes adds a note for each numeric field that link matches with a text key.
func (f *factExecutor) addKeyTypeNotes(link store.OpenLink) {
	for i, index := range link.MatchIndexes {
		if c, key := f.Layout.MappedIndexes[index], link.DimensionJob.Keys[i]; f.Layout.Types[c].IsNumber() && key.Type == value.Text {
			f.report.addNote("%s has the type %s, which drops leading zeros, but the key %s of %s is text. If its values have such zeros, use the type text.",
				f.Layout.Names[c], f.Layout.Types[c], key.Name, link.Table)
		}
	}
}

func (f *factExecutor) addFactNotes() error {
	r, needs := f.report, f.resolver.ListRequirements()
	if r.ClosedCount > 0 {
		r.Notes = append(r.Notes, Note{NeedsConfirmation: true, Text: fmt.Sprintf(
			"Load %d has the same time, so this load replaces its rows. To add to them, use another time.", f.replacedRows.loadID)})
	}
	if r.ClosedCount > 0 && r.RejectedCount > 0 {
		r.addNote("The removed rows may include the earlier form of %s. Correct the file and load it again.", fault.FormatCount(r.RejectedCount, "rejected row"))
	}
	if name, load := findRepeatedFile(&f.journalEntry, f.Loads, hasFileContent); load != nil && len(f.Job.Keys) == 0 && r.NewCount > 0 {
		r.Notes = append(r.Notes, Note{NeedsConfirmation: true, Text: fmt.Sprintf(
			"%s was already load %d, as of %s. The job has no keys, so its rows are added again. If that is not intended, run `dimly undo`.",
			name, load.ID, load.SortTime)})
	}
	if count := int(f.omittedIDs.GetCardinality()); count > 0 {
		r.addNote("The table keeps %s that the earlier load of this source had and this one lacks. To remove such rows, undo both loads or use SQL.",
			fault.FormatCount(count, "row"))
	}
	if f.supersededCount > 0 {
		r.addNote("Not applied: %s whose key is in a load with a later time. `dimly loads` lists the times; a later --at overrides them.",
			fault.FormatCount(f.supersededCount, "row"))
	}
	for i, link := range f.resolver.Links {
		if counts := r.Links[i]; counts.RekeyedCount > 0 {
			r.Notes = append(r.Notes, counts.buildRekeyNote())
		}
		if r.Links[i].UnmatchedCount > 0 && !link.IsCalendar() {
			f.addKeyTypeNotes(link)
		}
		if r.Links[i].UnmatchedCount > 0 && !link.IsCalendar() && (link.Dimension == nil || link.Dimension.IsEmpty()) {
			r.addNote("%s has no members yet. Loading %s will fill in %s.", link.Table, link.JobPath, link.Column)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(needs.MissingKeys)) {
		if count := len(needs.MissingKeys[table]); count > 0 {
			r.addNote("%s gains %s.", table, fault.FormatCount(count, "inferred member"))
		}
	}
	for _, calendar := range slices.Sorted(maps.Keys(needs.Years)) {
		days, err := f.table.ListMissingDays(calendar, needs.Years[calendar])
		if err != nil {
			return err
		}
		if len(days) > 0 {
			r.addNote("The calendar %s gains %s.", calendar, fault.FormatCount(len(days), "day"))
		}
	}
	return nil
}
