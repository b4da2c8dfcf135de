package load

import (
	"context"
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/source"
	"dimly/etl/source/inbox"
	"dimly/etl/store"
)

// FileStatus says whether a file of an inbox is loaded.
type FileStatus string

// The statuses of a file. A file with a date is compared with the loads of that date, and another with the last load of its name.
const (
	NewFile     FileStatus = "new"
	LoadedFile  FileStatus = "loaded"
	ChangedFile FileStatus = "changed" // a file of this name was loaded with other content
)

// InboxFile is a file that matches a job's pattern.
type InboxFile struct {
	Path   string
	Date   string // from its name, or ""
	Status FileStatus
	LoadID int // the load that read it or, if it has changed, its earlier content; 0 if it is new

	lastLoadID int // LoadID if it has changed, and otherwise the last load of its date, or 0
}

// IsPending reports whether the file is new or changed.
func (f InboxFile) IsPending() bool { return f.Status != LoadedFile }

// ListInbox returns the files that match pattern, in the order of inbox.ListMatches. The database need not exist.
func ListInbox(ctx context.Context, database store.Store, j *job.Job, pattern string) ([]InboxFile, error) {
	metadata, err := readMetadata(ctx, database, j)
	if err != nil {
		return nil, err
	}
	return listInboxFiles(ctx, metadata, pattern)
}

func listInboxFiles(ctx context.Context, metadata *store.Metadata, pattern string) ([]InboxFile, error) {
	paths, err := inbox.ListMatches(pattern)
	if err != nil {
		return nil, err
	}
	files := make([]InboxFile, len(paths))
	for i, path := range paths {
		files[i] = InboxFile{Path: path, Status: NewFile}
		files[i].Date, _ = inbox.ParseFileNameDate(path)
		if err := files[i].setStatus(ctx, metadata); err != nil {
			return nil, err
		}
	}
	return files, ctx.Err()
}

// readMetadata returns the metadata of j's table, which has no loads if the table does not exist.
func readMetadata(ctx context.Context, database store.Store, j *job.Job) (metadata *store.Metadata, err error) {
	err = store.RunTableTx(ctx, database, j, store.ModePreview, func() {}, func(_ store.Tx, d store.Table) error {
		metadata = d.GetMetadata()
		return nil
	})
	return metadata, err
}

func (f *InboxFile) setStatus(ctx context.Context, metadata *store.Metadata) error {
	var loads []journal.Load
	if f.Date != "" {
		var err error
		if loads, err = listLoadsAt(metadata, f.Date); err != nil {
			return err
		}
	}
	for _, load := range slices.Backward(metadata.Loads) {
		// Without keys, a dated file that was loaded as of another time would be appended again.
		if (f.Date == "" || metadata.Job.IsKeyless()) && loads == nil && f.isNamedBy(load) {
			loads = append(loads, load)
		}
	}
	if len(loads) == 0 {
		return nil
	}
	checksum := source.ComputeFileChecksum(ctx, f.Path)
	f.lastLoadID = loads[0].ID
	if index := slices.IndexFunc(loads, func(load journal.Load) bool { return load.HasFile(checksum) }); index >= 0 {
		f.Status, f.LoadID = LoadedFile, loads[index].ID
	} else if index := slices.IndexFunc(loads, f.isNamedBy); index >= 0 {
		f.Status, f.LoadID, f.lastLoadID = ChangedFile, loads[index].ID, loads[index].ID
	}
	return nil
}

func (f *InboxFile) isNamedBy(load journal.Load) bool {
	return slices.ContainsFunc(load.Files, func(file journal.SourceFile) bool { return source.IsNameOfFile(file.Name, f.Path) })
}
