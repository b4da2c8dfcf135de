package ingest

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/registry"
)

// Input is one source of a load.
type Input struct {
	Location string // as registry.Open takes it
	// OpenRows, if set, supplies the rows in place of Location.
	OpenRows func(context.Context) (source.Source, error)
	Formats  source.Formats // known from outside the rows; they take precedence over those of earlier loads

	table   *source.Table // nil until it is opened
	parsers *source.ParserSet
}

// Files is the sources of one load. A file is opened only when it is needed, since one that was loaded before, and is
// skipped, need not match the current job.
type Files struct {
	// Options is used to open each source. Set its times before a query is opened.
	Options source.Options

	job    *job.Job
	inputs []Input
}

// NewFiles returns the sources, none of which is open yet.
func NewFiles(j *job.Job, inputs []Input, options source.Options) *Files {
	return &Files{Options: options, job: j, inputs: inputs}
}

// OpenStreams opens the inputs that are neither regular files nor databases. So a pipe is read, and a missing
// file is reported, before the load waits for a lock.
func (f *Files) OpenStreams(ctx context.Context) error {
	return f.openMatchingInputs(ctx, func(in Input) bool { return source.IsStream(in.Location) && !job.IsAddress(in.Location) })
}

// OpenAll finds the job's table in each source.
func (f *Files) OpenAll(ctx context.Context) error {
	return f.openMatchingInputs(ctx, func(Input) bool { return true })
}

func (f *Files) openMatchingInputs(ctx context.Context, isNeeded func(Input) bool) error {
	for i := range f.inputs {
		in := &f.inputs[i]
		if in.table != nil || !isNeeded(*in) {
			continue
		}
		table, err := f.openInput(ctx, *in)
		if err != nil {
			return err
		}
		in.table, in.parsers = table, source.NewParserSet(table)
	}
	return nil
}

func (f *Files) openInput(ctx context.Context, in Input) (*source.Table, error) {
	if in.OpenRows != nil {
		rows, err := in.OpenRows(ctx)
		if err != nil {
			return nil, err
		}
		return source.NewTable(rows, f.job.Source), nil
	}
	table, err := registry.Open(ctx, in.Location, f.Options)
	if in.Location == "-" {
		f.Options.Stdin = nil
	}
	if missing, ok := errors.AsType[*fault.Error](err); ok && in.Location == f.job.ResolveSource() && errors.Is(err, fs.ErrNotExist) {
		_ = missing.WithHint("It is the job's source, and paths in a job start from the job file. Correct source, or name the file to load.")
	}
	return table, err
}

// ComputeChecksums returns the checksums that Read would put in Summary.Files. It runs any query.
func (f *Files) ComputeChecksums(ctx context.Context) ([]string, error) {
	err := f.openMatchingInputs(ctx, func(in Input) bool { return in.OpenRows != nil || registry.MayBeQuery(in.Location, f.job.Source) })
	checksums := make([]string, len(f.inputs))
	for i := 0; i < len(f.inputs) && err == nil; i++ {
		if in := f.inputs[i]; in.table != nil {
			checksums[i], err = in.table.ComputeChecksum(ctx)
		} else {
			checksums[i], err = source.ComputeFileChecksum(ctx, in.Location), ctx.Err()
		}
	}
	return checksums, err
}

// ListNames returns the sources' names without their directories.
func (f *Files) ListNames() []string {
	names := make([]string, len(f.inputs))
	for i, in := range f.inputs {
		names[i] = filepath.Base(in.Location)
		if in.table != nil {
			names[i] = filepath.Base(in.table.Name)
		}
	}
	return names
}

// Size returns the total size of the open sources in bytes, or 0 if that of one is unknown.
func (f *Files) Size() (size int64) {
	for _, in := range f.inputs {
		if in.table.Size == 0 {
			return 0
		}
		size += in.table.Size
	}
	return size
}

// RetainQueryResults returns a new reference to the rows of each open query, by location.
func (f *Files) RetainQueryResults() map[string]source.Snapshot {
	results := map[string]source.Snapshot{}
	for _, in := range f.inputs {
		if snapshot, ok := in.table.Source.(source.Snapshot); ok && in.table.IsQuery && results[in.Location] == nil {
			results[in.Location] = snapshot.Retain()
		}
	}
	return results
}

// OverrideRow replaces a row of the first source, as source.Table.OverrideRow does.
func (f *Files) OverrideRow(row source.Row, isOnlyRow bool) {
	f.inputs[0].table.OverrideRow(row, isOnlyRow)
}

// Remove closes the source at index, and excludes it from later reads.
func (f *Files) Remove(index int) {
	f.inputs[index].close()
	f.inputs = slices.Delete(f.inputs, index, index+1)
}

// Close releases the sources.
func (f *Files) Close() {
	for _, in := range f.inputs {
		in.close()
	}
}

func (in Input) close() {
	if in.table != nil {
		_ = in.table.Close() // read-only
	}
}
