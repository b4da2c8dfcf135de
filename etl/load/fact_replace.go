package load

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/zeebo/xxh3"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/source"
	"dimly/etl/store"
	"dimly/etl/value"
)

// replacedRows is the rows of a load without keys, as a multiset. A correction keeps those that it repeats.
type replacedRows struct {
	loadID int           // 0 if no load is corrected
	rows   []replacedRow // by hash, then by ID

	// If the job has gained a field since that load, no row is equal. These find the values that replacing every row would lose.
	unmappedIndexes  []int // the columns that the job does not write
	unmappedRowCount int   // the removed rows with a value in one of them
}

type replacedRow struct {
	hash          xxh3.Uint128
	id            int64
	consumedCount int // in the first of equal rows, how many of them the correction has repeated
}

func (r replacedRow) compareHash(hash xxh3.Uint128) int {
	return cmp.Or(cmp.Compare(r.hash.Hi, hash.Hi), cmp.Compare(r.hash.Lo, hash.Lo))
}

func (r *replacedRows) readRows(table store.FactTable, load *journal.Load) error {
	ids, err := journal.ReadStatedIDs(table, load)
	if err != nil {
		return err
	}
	r.loadID, r.rows = load.ID, make([]replacedRow, 0, ids.GetCardinality())
	var encoded []byte
	metadata := table.GetMetadata()
	layout, mappedIndexes := metadata.Layout, metadata.Layout.MappedIndexes
	hasNewField := slices.ContainsFunc(mappedIndexes, func(c int) bool { return schema.FindName(load.Columns, layout.Names[c]) < 0 })
	for c, name := range layout.Names {
		isLink := slices.ContainsFunc(metadata.Job.Links, func(link job.Link) bool { return schema.EqualNames(link.Column, name) })
		if hasNewField && !isLink && name != job.FactRowColumn && !slices.Contains(mappedIndexes, c) {
			r.unmappedIndexes = append(r.unmappedIndexes, c)
		}
	}
	err = table.ScanBatches(ids, func(rows []store.FactRow) error {
		for _, row := range rows {
			encoded = encoded[:0]
			for _, c := range mappedIndexes {
				encoded = row.Cells[c].Append(encoded)
			}
			r.rows = append(r.rows, replacedRow{hash: xxh3.Hash128(encoded), id: row.ID})
		}
		return nil
	})
	slices.SortFunc(r.rows, func(a, b replacedRow) int { return cmp.Or(a.compareHash(b.hash), cmp.Compare(a.id, b.id)) })
	return err
}

// consumeEqualRow returns the ID of a row with the encoded fields that no earlier call has returned.
func (r *replacedRows) consumeEqualRow(encoded string) (id int64, found bool) {
	if len(r.rows) == 0 {
		return 0, false
	}
	hash := xxh3.HashString128(encoded)
	first, found := slices.BinarySearchFunc(r.rows, hash, replacedRow.compareHash)
	if !found {
		return 0, false
	}
	index := first + r.rows[first].consumedCount
	if index == len(r.rows) || r.rows[index].hash != hash {
		return 0, false
	}
	r.rows[first].consumedCount++
	return r.rows[index].id, true
}

// listRemainingIDs returns the IDs that consumeEqualRow has not returned.
func (r *replacedRows) listRemainingIDs() *roaring64.Bitmap {
	ids := roaring64.New()
	for i := 0; i < len(r.rows); i += max(r.rows[i].consumedCount, 1) {
		if r.rows[i].consumedCount == 0 {
			ids.Add(uint64(r.rows[i].id))
		}
	}
	return ids
}

// addReplacedFiles makes a pattern's load of a fact job without keys read the files of the load that it corrects too, since it
// replaces all of that load's rows. files are the pattern's matches for the load's time.
func addReplacedFiles(r Request, files []InboxFile, metadata *store.Metadata) (Request, error) {
	if r.LoadTime == "" {
		return r, nil
	}
	loads, err := listLoadsAt(metadata, r.LoadTime)
	if len(loads) == 0 {
		return r, err
	}
	for _, part := range loads[0].Files {
		if !slices.ContainsFunc(files, func(f InboxFile) bool { return f.isNamedBy(journal.Load{Files: []journal.SourceFile{part}}) }) {
			return r, fault.New(fault.Refused, "the load would replace the rows of %s, which is loaded as of %s but is not among the pattern's files",
				part.Name, r.LoadTime).WithLocation(r.Files[0], 0).
				WithHint("Without keys, the files of one time are one load, also those of two jobs. To add this file, make the pattern match both, " +
					"or name it with another --at. To replace the other, name this file with --at-from-name.")
		}
	}
	selected := r.Files
	r.Files, r.AllowsReload = ListPaths(files, func(f InboxFile) bool { return f.isNamedBy(loads[0]) || slices.Contains(selected, f.Path) }), true
	return r, nil
}

// findRepeatedFile returns a file of entry that an uncorrected load of another time has too, by hasFile, with that load, or nil.
func findRepeatedFile(entry *journal.Load, loads []journal.Load, hasFile func(*journal.Load, journal.SourceFile) bool) (name string, load *journal.Load) {
	isCorrected := map[value.Time]bool{entry.SortTime: true}
	for i := range slices.Backward(loads) {
		load := &loads[i]
		index := slices.IndexFunc(entry.Files, func(f journal.SourceFile) bool { return hasFile(load, f) })
		if index >= 0 && !isCorrected[load.SortTime] {
			return entry.Files[index].Name, load
		}
		isCorrected[load.SortTime] = true
	}
	return "", nil
}

func hasFileContent(load *journal.Load, file journal.SourceFile) bool {
	return load.HasFile(file.Checksum)
}

// hasRowsOfSource reports whether load has rows, and read a source with file's name.
func hasRowsOfSource(load *journal.Load, file journal.SourceFile) bool {
	return load.Counts.NewCount+load.Counts.UnchangedCount > 0 && slices.ContainsFunc(load.Files, func(f journal.SourceFile) bool { return f.Name == file.Name })
}

// buildRepeatError returns the refusal of a load without keys that would append the rows of a source that an earlier load read, or nil.
// It accepts the user's own load time, a correction, a stream and an incremental query.
func (f *factExecutor) buildRepeatError() *fault.Error {
	r, isQuery := f.request, len(f.request.Files) == 0 && IsQuerySource(f.Job)
	switch {
	case !f.Job.IsKeyless() || f.report.NewCount == 0 || f.replacedRows.loadID != 0 || strings.Contains(f.Job.Source.Query, "${last_at}"):
		return nil
	case r.LoadTime != "" && !r.hasFileNameDate || !isQuery && slices.ContainsFunc(r.listLocations(), isLocalStream):
		return nil
	}
	name, load := findRepeatedFile(&f.journalEntry, f.Loads, func(load *journal.Load, file journal.SourceFile) bool {
		return hasRowsOfSource(load, file) && (isQuery || !f.isLoadOfOtherDirectory(load))
	})
	if load == nil {
		return nil
	}
	alternative := "give each file a name with its own date"
	if isQuery {
		alternative = "select only the rows after ${last_at} in the query"
	}
	return fault.New(fault.Refused, "%s was already load %d and the job has no keys, so the rows of that load could be added twice", name, load.ID).
		WithSetting("keys").WithHint("Nothing was written. To replace load %d, load with --at %q. To append every row, give a new time with --at. "+
		"For regular loads, %s, or reset the table and add keys.", load.ID, string(load.SortTime), alternative)
}

func isLocalStream(location string) bool {
	return source.IsStream(location) && !job.IsAddress(location)
}

// isLoadOfOtherDirectory reports whether the job reads its own source, and load's job had a source of that name in another directory.
func (f *factExecutor) isLoadOfOtherDirectory(load *journal.Load) bool {
	earlier, err := f.table.ReadJob(load.ID)
	if err != nil || len(f.request.Files) > 0 && !f.request.SkipsLoadedSources {
		return false
	}
	path, earlierPath := filepath.Clean(f.Job.Source.Path), filepath.Clean(earlier.Source.Path)
	return path != earlierPath && filepath.Base(path) == filepath.Base(earlierPath)
}

// buildReplacementGuard returns the guard of a correction that removes more than the user is likely to intend, or nil.
func (f *factExecutor) buildReplacementGuard() *fault.Error {
	if f.report.ClosedCount == 0 {
		return nil
	}
	load := &f.Loads[f.replacedRows.loadID-1]
	var omittedNames []string
	for _, file := range load.Files {
		if !slices.ContainsFunc(f.journalEntry.Files, func(other journal.SourceFile) bool { return other.Name == file.Name }) {
			omittedNames = append(omittedNames, file.Name)
		}
	}
	switch {
	case f.report.NewCount+f.report.UnchangedCount == 0:
		return fault.New(fault.Refused, "the load has no rows, and would remove all those of load %d, which has the same time", load.ID).
			WithHint("Check the source. If it is right, use --force.")
	case len(omittedNames) > 0 && len(omittedNames) < len(load.Files):
		return fault.New(fault.Refused, "the load corrects a part of load %d, and would remove the rows of %s", load.ID, fault.FormatNames(omittedNames)).
			WithHint("Without keys, the files of one time are one load. Load them together or, to remove those rows, use --force.")
	case f.replacedRows.unmappedRowCount > 0:
		return fault.New(fault.Refused, "the job has a new field, so the load would replace %s with values in columns that the job does not write",
			fault.FormatCount(f.replacedRows.unmappedRowCount, "row")).WithHint("Without keys, those values would be lost. Copy them first, and use --force.")
	}
	return nil
}

// readCorrectedIDs sets f.omittedIDs to the rows of the last load that has this one's time, and only files that this one reads.
func (f *factExecutor) readCorrectedIDs() error {
	for _, load := range slices.Backward(f.Loads) {
		hasOtherFile := slices.ContainsFunc(load.Files, func(file journal.SourceFile) bool { return !slices.Contains(f.report.Files, file.Name) })
		if load.SortTime != f.journalEntry.SortTime || hasOtherFile || f.Job.Source.IsChangeFeed() {
			continue
		}
		ids, err := journal.ReadStatedIDs(f.table, &load)
		if err == nil {
			f.omittedIDs.Or(ids)
			f.omittedIDs.AndNot(&f.supersededIDs)
		}
		return err
	}
	return nil
}
