package profile

import (
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/source/layout"
)

// detectSetting returns opts with one more setting that the file needs, and whether it found one.
// Each setting changes which lines are rows, so the caller rescans the file before detecting the next.
func (f *fileStats) detectSetting(table *source.Table, opts job.Source) (job.Source, bool) {
	file, hasLayout := table.Source.(layout.SettingsDetector)
	if !hasLayout {
		return opts, false
	}
	commentPrefix := f.commentDetector.FindPrefix()
	switch {
	case opts.CommentPrefix == "" && commentPrefix != "":
		opts.CommentPrefix = commentPrefix
	case opts.HeaderRow == 0 && file.IsHeaderless():
		opts.IsHeaderless = true
	case opts.CommentPrefix == "" && file.GetUnitsRow() != "":
		opts.CommentPrefix = file.GetUnitsRow()
	case opts.FooterRowCount == 0 && f.footerLineCount > 0 && f.rowCount > 0:
		opts.FooterRowCount = f.footerLineCount
		if table.Delimiter == 0 { // on a sheet, a multi-line cell is in one row
			opts.FooterRowCount = f.footerRowCount
		}
	case !opts.AllowsShortRows && f.omitsTrailingEmptyCells():
		opts.AllowsShortRows = true
	default:
		return opts, false
	}
	return opts, true
}

// omitsTrailingEmptyCells reports whether several rows are short and no row ends in an empty cell.
// A single short row more likely indicates a truncated file.
func (f *fileStats) omitsTrailingEmptyCells() bool {
	return f.shortRowCount > 1 && f.otherRaggedRowCount == 0 && f.columns[len(f.columns)-1].blankCount == 0
}

// addFooter counts a footer row and its non-blank lines.
func (f *fileStats) addFooter(row source.Row) {
	f.commentDetector.Add(row)
	f.footerRowCount++
	f.footerLineCount++
	for _, cell := range row.Cells {
		for _, line := range strings.Split(cell, "\n")[1:] {
			if strings.TrimSpace(line) != "" {
				f.footerLineCount++
			}
		}
	}
}

// CheckHeader fails if IsHeaderUncertain is set, since a job that was proposed from p might then lose the first row.
func (p *Profile) CheckHeader() error {
	if !p.IsHeaderUncertain {
		return nil
	}
	line := p.ReadOptions.HeaderRow
	return fault.New(fault.Refused, "this may be the header or a row of data, since it looks like the rows below").
		WithLocation(p.SourceName, line).WithDetails(source.QuoteRow(p.listColumnNames(), ',')).WithSetting("header_row").
		WithHint("If it is the header, set header_row under source to %d. If it is data, set it to none.", line)
}
