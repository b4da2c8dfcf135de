package load

import (
	"context"
	"errors"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/source"
	"dimly/etl/source/inbox"
	"dimly/etl/source/registry"
	"dimly/etl/store"
)

// IsQuerySource reports whether j reads a database, so that only a query can tell whether it has new rows.
func IsQuerySource(j *job.Job) bool {
	return j.Source.IsClusterTable() || registry.MayBeQuery(j.ResolveSource(), j.Source)
}

// PlanPending returns the loads of what is new in the source of r.Job, which may be none. It writes nothing, but runs a query source.
// A file is loaded as of the date in its name, or else as of the clock.
func PlanPending(ctx context.Context, database store.Store, r Request) (*Series, error) {
	if err := r.checkJob(); err != nil {
		return nil, err
	}
	location := r.Job.ResolveSource()
	switch {
	case IsQuerySource(r.Job):
		return planPendingQuery(ctx, database, r)
	case inbox.IsPattern(location):
		return planPendingMatches(ctx, database, r, location)
	case location == "" || location == "-":
		return nil, fault.New(fault.Usage, "the job names no source file").WithLocation(r.Job.Path, 0).WithSetting("source").
			WithHint("Set source to a file or a pattern, or give the rows to `dimly load`.")
	}
	return planPendingFile(ctx, database, r, location)
}

func planPendingMatches(ctx context.Context, database store.Store, r Request, pattern string) (*Series, error) {
	files, err := ListInbox(ctx, database, r.Job, pattern)
	if err != nil && !errors.Is(err, inbox.ErrNoMatch) { // planInbox decides whether that is an error
		return nil, err
	}
	if len(files) > 0 && !slices.ContainsFunc(files, InboxFile.IsPending) {
		return &Series{}, nil
	}
	// Among dated files an undated one, such as a backup, is an error.
	usesClock := len(files) > 0 && files[len(files)-1].Date == ""
	return planInbox(ctx, database, r, pattern, usesClock, isAnyFile)
}

func planPendingFile(ctx context.Context, database store.Store, r Request, path string) (*Series, error) {
	file := InboxFile{Path: path}
	previous, loads, err := findPreviousLoad(ctx, database, r.Job, file.isNamedBy)
	if err != nil {
		return nil, err
	}
	r.LoadTime, _ = inbox.ParseFileNameDate(path)
	if previous != nil && !source.IsStream(path) && previous.HasFile(source.ComputeFileChecksum(ctx, path)) {
		return &Series{}, nil
	}
	if r.LoadTime == "" && r.Job.IsKeyless() && len(loads) > 0 && !source.IsStream(path) { // see factExecutor.openSource
		checksum := source.ComputeFileChecksum(ctx, path)
		if slices.ContainsFunc(loads, func(load journal.Load) bool { return load.HasFile(checksum) }) {
			return &Series{}, nil
		}
	}
	if r.LoadTime != "" && previous != nil { // a correction
		r.LoadTime, r.AllowsReload = string(previous.SortTime), true
	}
	return &Series{Requests: []Request{r}}, ctx.Err()
}

// planPendingQuery previews a query. Its rows are not new if they equal those of its previous load, or change nothing.
func planPendingQuery(ctx context.Context, database store.Store, r Request) (*Series, error) {
	preview, err := Preview(ctx, database, r)
	if err != nil {
		return nil, err
	}
	series := &Series{closers: []func() error{preview.Close}}
	previous, _, err := findPreviousLoad(ctx, database, r.Job, func(load journal.Load) bool {
		return slices.ContainsFunc(load.Files, func(f journal.SourceFile) bool { return slices.Contains(preview.Files, f.Name) })
	})
	if err != nil {
		return nil, errors.Join(err, series.Close())
	}
	isRepeated := previous != nil && !r.Job.Source.IsClusterTable() && joinChecksums(previous.Files) == joinChecksums(preview.sources)
	hasEffect := preview.CountWrites()+preview.RejectedCount > 0 || preview.HasRekeyedRows() || preview.Refusal != nil
	if preview.EarlierLoadID == 0 && !isRepeated && (hasEffect || previous == nil) {
		r.Preview, r.AllowsTableChange = preview, true
		series.Requests = []Request{r}
	}
	return series, nil
}

// findPreviousLoad returns the journal, and its last load that isNamed accepts, or nil. It prefers a load of j's own source, since
// another job may load a source of the same name into the table.
func findPreviousLoad(ctx context.Context, database store.Store, j *job.Job, isNamed func(journal.Load) bool) (found *journal.Load, loads []journal.Load, err error) {
	err = store.RunTableTx(ctx, database, j, store.ModePreview, func() {}, func(_ store.Tx, table store.Table) error {
		loads = table.GetMetadata().Loads
		for _, load := range slices.Backward(loads) {
			if !isNamed(load) {
				continue
			}
			if found == nil {
				found = &load
			}
			loadedJob, err := table.ReadJob(load.ID)
			if err != nil || loadedJob.Source.HasSameLocation(j.Source) {
				found = &load
				return err
			}
		}
		return nil
	})
	return found, loads, err
}

// ListLocations returns the files or the database that the series reads, in order.
func (s *Series) ListLocations() (locations []string) {
	for _, r := range s.Requests {
		locations = append(locations, r.listLocations()...)
	}
	return locations
}
