// Package registry selects the implementation of source.Source for a location.
package registry

import (
	"context"
	"errors"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/csv"
	"dimly/etl/source/inbox"
	"dimly/etl/source/json"
	"dimly/etl/source/parquet"
	"dimly/etl/source/sqlquery"
	"dimly/etl/source/xlsx"
)

// Open opens the source at location, and waits only for its header. location is resolved already. It is a path, "-" for
// o.Stdin, a database's address, or a pattern, which stands for its latest match as of o.LoadTime.
func Open(ctx context.Context, location string, o source.Options) (*source.Table, error) {
	input, err := openSource(ctx, location, o)
	if err != nil {
		return nil, err
	}
	return source.NewTable(input, o.Settings), nil
}

// MayBeQuery reports whether Open might run a query for location. It does not access location.
func MayBeQuery(location string, settings job.Source) bool {
	settings.Path = location
	return job.IsAddress(location) || settings.IsQuery()
}

func openSource(ctx context.Context, location string, o source.Options) (source.Source, error) {
	if err := checkLocation(location, o); err != nil {
		return nil, err
	}
	location, err := resolvePattern(location, o)
	if err != nil {
		return nil, err
	}
	if location != "-" && MayBeQuery(location, o.Settings) {
		// A job with a query also takes a file of another kind.
		if input, err := sqlquery.Open(ctx, location, o); !errors.Is(err, sqlquery.ErrNotDatabase) {
			return input, err
		}
	}
	file, err := openFile(location, o)
	if err != nil {
		return nil, err
	}
	input, err := decodeFile(ctx, file, o)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return input, nil
}

func checkLocation(location string, o source.Options) error {
	switch {
	case location == "" && o.Settings.IsClusterTable():
		return fault.New(fault.Usage, "the source is the table %s, whose rows stay on the cluster", o.Settings.Table).
			WithHint("Give a file, or preview the load to see what those rows would change.")
	case location == "" && o.Settings.Query != "":
		return fault.New(fault.Usage, "the source has a query, but no database").WithSetting("source").
			WithHint("Set database under source to a SQLite file, or to an address like postgres://user@host/db.")
	case location == "":
		return fault.New(fault.Usage, "there is no file to read").WithSetting("source").WithHint("Give a file, or set source in the job.")
	case location == "-" && o.Stdin == nil:
		return fault.New(fault.Usage, "standard input can be read only once").WithHint("Give - once, or name a file.")
	}
	if err := job.CheckSourceLocation(location); err != nil {
		return err
	}
	return nil
}

func resolvePattern(location string, o source.Options) (string, error) {
	if !inbox.IsPattern(location) {
		return location, nil
	}
	paths, err := inbox.ListLatestMatches(location, string(o.LoadTime))
	if err != nil {
		return "", err
	}
	if len(paths) > 1 && o.RequiresOneMatch {
		return "", fault.New(fault.Usage, "one file is needed, but several match and no date tells them apart: %s", fault.FormatNames(paths)).
			WithLocation(location, 0).WithHint("Name one of them, or join them into one file.")
	}
	return paths[len(paths)-1], nil
}

func openFile(path string, o source.Options) (*source.File, error) {
	if path == "-" {
		return source.SpoolStream("stdin", o.Stdin)
	}
	return source.OpenFile(path)
}

// decodeFile opens file in its format.
func decodeFile(ctx context.Context, file *source.File, o source.Options) (source.Source, error) {
	switch detectFormat(file, o.Settings) {
	case job.ParquetFormat:
		return parquet.Open(ctx, file, o)
	case job.JSONFormat, job.CanalFormat, job.DebeziumFormat:
		return json.Open(ctx, file, o)
	case job.WorkbookFormat:
		return xlsx.Open(ctx, file, o)
	default:
		return csv.Open(file, o.Settings, o.ExpectedColumns)
	}
}
