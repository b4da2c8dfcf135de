package registry

import (
	"io"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/json"
	"dimly/etl/source/parquet"
	"dimly/etl/source/xlsx"
)

// detectFormat returns the configured format, or else the one that the file's content or a JSON extension shows.
// The extension is no evidence of a binary format, since many tools export delimited text as .xls.
func detectFormat(file *source.File, settings job.Source) job.Format {
	// A read error is returned again when the file is decoded.
	signature, _ := io.ReadAll(io.LimitReader(file.NewReader(), 8))
	switch {
	case settings.Format != "":
		return settings.Format
	case xlsx.HasSignature(signature):
		return job.WorkbookFormat
	case parquet.IsParquet(file):
		return job.ParquetFormat
	case json.IsJSON(file, settings):
		return job.JSONFormat
	}
	return job.CSVFormat
}

// DetectFormat returns the format that Open would read the regular file at path in. If that fails, it returns settings.Format.
func DetectFormat(path string, settings job.Source) job.Format {
	if source.IsStream(path) {
		return settings.Format
	}
	file, err := source.OpenFile(path)
	if err != nil {
		return settings.Format
	}
	defer file.Close()
	return detectFormat(file, settings)
}
