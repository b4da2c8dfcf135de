package registry

import (
	"context"

	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/xlsx"
)

// ListSheets returns the names of a workbook's worksheets, in order. It returns nil if path is not a regular file that holds a workbook.
func ListSheets(ctx context.Context, path string) ([]string, error) {
	if source.IsStream(path) {
		return nil, nil
	}
	file, err := source.OpenFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if detectFormat(file, job.Source{}) != job.WorkbookFormat {
		return nil, nil
	}
	return xlsx.ListSheets(ctx, file)
}
