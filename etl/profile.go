package etl

import (
	"context"

	"dimly/etl/job"
	"dimly/etl/profile"
	"dimly/etl/source/registry"
	"dimly/etl/source/sqlquery"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// Profile and the following types describe a source file.
//
//nolint:revive // each alias is documented where it is declared
type (
	Profile       = profile.Profile
	ColumnProfile = profile.ColumnProfile
	PagedReader   = profile.PagedReader
)

// ProfileFile is profile.AnalyzeSource.
func ProfileFile(ctx context.Context, path string, opts job.Source, maxRows int) (*Profile, error) {
	return profile.AnalyzeSource(ctx, path, opts, maxRows)
}

// ProfileAsConfigured is profile.AnalyzeAsConfigured.
func ProfileAsConfigured(ctx context.Context, path string, opts job.Source, maxRows int) (*Profile, error) {
	return profile.AnalyzeAsConfigured(ctx, path, opts, maxRows)
}

// ProposeJob is profile.ProposeJob.
func ProposeJob(path string, p *Profile, keys []string) (*job.Job, error) {
	return profile.ProposeJob(path, p, keys)
}

// ProposeColumn is profile.ProposeColumn.
func ProposeColumn(j *job.Job, header []string, index int, t value.Type) job.Column {
	return profile.ProposeColumn(j, header, index, t)
}

// OpenPagedReader is profile.OpenPagedReader.
func OpenPagedReader(ctx context.Context, path string, opts job.Source) (*PagedReader, error) {
	return profile.OpenPagedReader(ctx, path, opts)
}

// ListSheets is registry.ListSheets.
func ListSheets(ctx context.Context, path string) ([]string, error) {
	return registry.ListSheets(ctx, path)
}

// DetectFormat is registry.DetectFormat.
func DetectFormat(path string, settings job.Source) job.Format {
	return registry.DetectFormat(path, settings)
}

// DetectSheet returns the sheet of the workbook at path that a load of j would read.
func DetectSheet(ctx context.Context, j *job.Job, path string) (string, error) {
	table, err := registry.Open(ctx, path, transform.BuildSourceOptions(j))
	if err != nil {
		return "", err
	}
	return table.Settings.Sheet, table.Close()
}

// ListSourceTables is sqlquery.ListTables.
func ListSourceTables(ctx context.Context, location string) ([]string, error) {
	return sqlquery.ListTables(ctx, location)
}
