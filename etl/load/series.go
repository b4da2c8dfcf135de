package load

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
	"dimly/etl/source/inbox"
	"dimly/etl/store"
)

// SeriesOptions says where the times of a request's loads come from. With neither, they come from the names of a pattern's
// files, or else from the request.
type SeriesOptions struct {
	UsesFileNameDates bool
	UsesClock         bool   // a pattern's undated files are loaded at the current time, since Request.LoadTime is ""
	DateColumn        string // each of its values is one load
}

// Series is the loads that one request stands for, in time order. Close it after the last.
type Series struct {
	Requests []Request // empty only if the files of the job's pattern have been removed since its last load
	// LoadedFileCount counts the files of a pattern that are in no request, since they are loaded. If all are, Requests
	// holds a rerun of the latest.
	LoadedFileCount int

	closers []func() error
}

// Close frees the rows of a source that was split by a column.
func (s *Series) Close() (err error) {
	for _, closeRows := range s.closers {
		err = errors.Join(err, closeRows())
	}
	return err
}

// PlanSeries splits r into loads. It writes nothing.
func PlanSeries(ctx context.Context, database store.Store, r Request, o SeriesOptions) (*Series, error) {
	if err := r.checkJob(); err != nil {
		return nil, err
	}
	locations := r.listLocations()
	isSplit := o.UsesFileNameDates || o.DateColumn != ""
	switch {
	case isSplit && len(r.Files) == 0 && r.Job.Source.IsClusterTable():
		return nil, fault.New(fault.Usage, "the job's source is a table on Spark, which is one load").WithHint("Give the load's time with --at.")
	case !isSplit && len(locations) == 1 && inbox.IsPattern(locations[0]):
		return planInbox(ctx, database, r, locations[0], r.LoadTime != "" || o.UsesClock, isAnyFile)
	}
	paths, err := expandPatterns(locations)
	switch {
	case err != nil:
		return nil, err
	case o.DateColumn != "":
		return splitByColumn(ctx, r, paths, o.DateColumn)
	case o.UsesFileNameDates:
		requests, err := splitByFileName(r, paths)
		return &Series{Requests: requests}, err
	case r.Job.IsFact() && r.LoadTime == "" && !o.UsesClock && areDatedMatches(r.Job.ResolveSource(), paths):
		// As of the clock, they would outrank the pattern's later files or, without keys, be loaded twice.
		return planInbox(ctx, database, r, r.Job.ResolveSource(), false, func(f InboxFile) bool { return containsFile(paths, f.Path) })
	case len(r.Files) > 0 && r.Job.IsKeyless():
		r.Files = nil
		for _, path := range paths {
			if !containsFile(r.Files, path) {
				r.Files = append(r.Files, path)
			}
		}
	case len(r.Files) > 0:
		r.Files = paths
	}
	return &Series{Requests: []Request{r}}, nil
}

func containsFile(paths []string, path string) bool {
	return slices.ContainsFunc(paths, func(other string) bool {
		return filepath.Base(other) == filepath.Base(path) && atomicfile.IsSameFile(other, path)
	})
}

// areDatedMatches reports whether location is a pattern, and each of paths is a match that has a date in its name.
func areDatedMatches(location string, paths []string) bool {
	if !inbox.IsPattern(location) {
		return false
	}
	matches, err := inbox.ListMatches(location)
	return err == nil && !slices.ContainsFunc(paths, func(path string) bool {
		_, hasDate := inbox.ParseFileNameDate(path)
		return !hasDate || !containsFile(matches, path)
	})
}

func expandPatterns(locations []string) ([]string, error) {
	var paths []string
	for _, location := range locations {
		if !inbox.IsPattern(location) {
			paths = append(paths, location)
			continue
		}
		matches, err := inbox.ListMatches(location)
		if err != nil {
			return nil, err
		}
		paths = append(paths, matches...)
	}
	return paths, nil
}

// splitByFileName returns a copy of r for each date in the names of paths.
func splitByFileName(r Request, paths []string) ([]Request, error) {
	pathsByDate := map[string][]string{}
	for _, path := range paths {
		date, ok := inbox.ParseFileNameDate(path)
		if !ok {
			return nil, newUndatedNameError(path)
		}
		pathsByDate[date] = append(pathsByDate[date], path)
	}
	var requests []Request
	for _, date := range slices.Sorted(maps.Keys(pathsByDate)) {
		r.LoadTime, r.Files, r.SkipsLoadedSources = date, pathsByDate[date], true
		requests = append(requests, r)
	}
	return requests, nil
}

func newUndatedNameError(path string) error {
	return fault.New(fault.Usage, "the name does not contain exactly one date").WithLocation(path, 0).
		WithHint("Put the year first, as in stores_2024-01-31.csv or stores_20240131.csv, or load this file with --at.")
}
