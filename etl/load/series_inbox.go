package load

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/journal"
	"dimly/etl/source"
	"dimly/etl/source/inbox"
	"dimly/etl/store"
)

// planInbox returns a load for each date of pattern that has a new or changed file, and one at r.LoadTime for its undated files.
// It reads a file that isSelected rejects only to correct a load without keys, which has read that file and a selected one.
func planInbox(ctx context.Context, database store.Store, r Request, pattern string, hasTime bool, isSelected func(InboxFile) bool) (*Series, error) {
	metadata, err := readMetadata(ctx, database, r.Job)
	if err != nil {
		return nil, err
	}
	files, err := listInboxFiles(ctx, metadata, pattern)
	_, directoryErr := os.Stat(filepath.Dir(pattern))
	if errors.Is(err, inbox.ErrNoMatch) && len(r.Files) == 0 && directoryErr == nil && len(metadata.Loads) > 0 { // the files may be archived
		return &Series{}, nil
	}
	if err != nil {
		return nil, err
	}
	matches := files
	if files = slices.DeleteFunc(slices.Clone(files), func(f InboxFile) bool { return !isSelected(f) }); len(files) == 0 {
		return &Series{}, nil
	}
	if hasTime && files[0].Date != "" { // undated files come first
		return nil, fault.New(fault.Usage, "--at gives the time of undated files, but each of these has a date in its name").WithLocation(pattern, 0).
			WithHint("Leave out --at. To load a file as of another time, name that file.")
	}
	r.SkipsLoadedSources = true
	series := &Series{}
	var rerun Request
	for len(files) > 0 {
		count := 1
		for count < len(files) && files[count].Date == files[0].Date {
			count++
		}
		var request Request
		var isPending bool
		if files[0].Date == "" {
			request, isPending, err = planUndatedFiles(r, files[:count], hasTime)
		} else {
			request, isPending, err = planDatedFiles(r, files[:count], metadata.Loads)
		}
		if err == nil && isPending && r.Job.IsKeyless() {
			request, err = addReplacedFiles(request, slices.DeleteFunc(slices.Clone(matches), func(f InboxFile) bool { return f.Date != files[0].Date }), metadata)
		}
		if err != nil {
			return nil, err
		}
		if isPending {
			series.Requests = append(series.Requests, request)
			series.LoadedFileCount += max(count-len(request.Files), 0)
		} else {
			rerun = request
			series.LoadedFileCount += count
		}
		files = files[count:]
	}
	if len(series.Requests) == 0 {
		series.Requests = []Request{rerun}
		series.LoadedFileCount -= len(rerun.Files)
	}
	slices.SortStableFunc(series.Requests, compareRequestTimes)
	return series, nil
}

// ListPaths returns the paths of the files that isSelected accepts.
func ListPaths(files []InboxFile, isSelected func(InboxFile) bool) []string {
	var paths []string
	for _, file := range files {
		if isSelected(file) {
			paths = append(paths, file.Path)
		}
	}
	return paths
}

func isAnyFile(InboxFile) bool { return true }

// planDatedFiles returns the load of files, which have one date, and whether it has anything to read.
func planDatedFiles(r Request, files []InboxFile, loads []journal.Load) (request Request, isPending bool, err error) {
	r.LoadTime, r.Files, r.hasFileNameDate = files[0].Date, ListPaths(files, isAnyFile), true
	index := slices.IndexFunc(files, InboxFile.IsPending)
	switch {
	case index < 0 && !r.AllowsReload && r.Job.IsKeyless(): // its load may have another time; see InboxFile.setStatus
		r.earlierLoadID = files[0].LoadID
		return r, false, nil
	case index < 0 || r.AllowsReload:
		return r, r.AllowsReload, nil
	case r.Job.Source.IsChangeFeed(): // events of one time keep their order only within a load
		r.AllowsReload = true
	case !r.Job.ComparesAcrossFiles() || r.Job.IsKeyless():
		r.Files = ListPaths(files, InboxFile.IsPending)
	case files[index].lastLoadID != 0:
		r.Files, err = listPartsToReload(files, files[index], &loads[files[index].lastLoadID-1])
		r.AllowsReload = true
	}
	return r, true, err
}

// listPartsToReload returns the files that load read, for the sake of pending. It fails unless every pending file was one
// of them, and all of them are still there.
func listPartsToReload(files []InboxFile, pending InboxFile, load *journal.Load) ([]string, error) {
	isPart := func(f InboxFile) bool { return f.isNamedBy(*load) }
	if index := slices.IndexFunc(files, func(f InboxFile) bool { return f.IsPending() && !isPart(f) }); index >= 0 {
		return nil, newExtraFileError(filepath.Base(files[index].Path), load.Files[0].Name, pending.Date)
	}
	for _, part := range load.Files {
		name := part.Name
		if !slices.ContainsFunc(files, func(f InboxFile) bool { return source.IsNameOfFile(name, f.Path) }) {
			return nil, fault.New(fault.Refused, "the file has changed, but %s, which was loaded with it, is gone", name).WithLocation(pending.Path, 0).
				WithHint("The job reads a date's files together. Put that file back or, if this one replaces both, load it by name with --at-from-name.")
		}
	}
	return ListPaths(files, isPart), nil
}

// planUndatedFiles returns the load of files at r.LoadTime, and whether it has anything to read.
func planUndatedFiles(r Request, files []InboxFile, hasTime bool) (request Request, isPending bool, err error) {
	r.Files = ListPaths(files, isAnyFile)
	index := slices.IndexFunc(files, InboxFile.IsPending)
	switch {
	case !hasTime && (index >= 0 || r.AllowsReload):
		return r, false, newUndatedNameError(files[max(index, 0)].Path)
	case hasTime && (r.AllowsReload || r.Job.ComparesAcrossFiles() && !r.Job.IsFact()): // the same snapshot at a new time is a new observation
	case index >= 0:
		r.Files = ListPaths(files, InboxFile.IsPending)
	default:
		r.earlierLoadID = slices.MaxFunc(files, func(a, b InboxFile) int { return a.LoadID - b.LoadID }).LoadID
		return r, false, nil
	}
	return r, true, nil
}
