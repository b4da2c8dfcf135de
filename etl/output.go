package etl

import (
	"context"
	"io"
	"os"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/internal/atomicfile"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/inbox"
)

// WriteOutput calls CheckOutput, and then atomically replaces path with the output of write.
func WriteOutput(ctx context.Context, path string, j *job.Job, sources []string, write func(io.Writer) error) error {
	if err := CheckOutput(ctx, path, j, sources); err != nil {
		return err
	}
	return atomicfile.Replace(path, write)
}

// CheckOutput rejects a path that must not be overwritten: the job file, a database, a file that the job reads
// or has loaded, or one of sources.
func CheckOutput(ctx context.Context, path string, j *job.Job, sources []string) error {
	if err := atomicfile.CheckWritable(path); err != nil {
		return err
	}
	isSameAsAny := func(others ...string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return other != "" && atomicfile.IsSameFile(path, other) })
	}
	database := atomicfile.ResolvePath(j.ResolveDatabase())
	sources = slices.Concat(sources, j.ListLookupFiles(), []string{j.ResolveSource()})
	var reason string
	switch {
	case isSameAsAny(j.Path):
		reason = "is the job file"
	case isSameAsAny(database, database+"-wal", database+"-shm", database+"-journal") || IsDatabase(path):
		reason = "is a database"
	case isSameAsAny(sources...):
		reason = "is a source file"
	case slices.ContainsFunc(sources, func(pattern string) bool { return inbox.MatchesPattern(pattern, path) }):
		reason = "matches the pattern of the source files"
	case wasLoaded(ctx, path, j):
		reason = "has the name of a source file that was loaded"
	default:
		return nil
	}
	return fault.New(fault.Usage, "this %s, so it is not overwritten", reason).WithLocation(path, 0).WithHint("Give another name.")
}

// wasLoaded reports whether path exists and its base name is in the journal. It is false if the journal is unreadable.
func wasLoaded(ctx context.Context, path string, j *job.Job) bool {
	if _, err := os.Stat(path); err != nil {
		return false
	}
	d, err := Open(j)
	if err != nil {
		return false
	}
	loads, _ := d.ListLoads(ctx)
	return slices.ContainsFunc(loads, func(load LoadEntry) bool {
		return slices.ContainsFunc(load.Files, func(name string) bool {
			return source.IsNameOfFile(name, path) || source.IsNameOfFile(name, atomicfile.ResolvePath(path))
		})
	})
}
