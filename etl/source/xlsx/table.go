// Package xlsx reads the table on one sheet of an Excel workbook (.xlsx or .xlsm).
package xlsx

import (
	"context"

	"dimly/etl/fault"
	"dimly/etl/source"
	"dimly/etl/source/buffered"
	"dimly/etl/source/layout"
)

// table is an open sheet whose header has been found.
type table struct {
	*buffered.Source
	*layout.Layout
}

var _ interface {
	source.Pager
	source.FooterDetector
	layout.SettingsDetector
} = (*table)(nil)

// Open selects a sheet of file and finds its header. The rows are decoded in the background.
func Open(ctx context.Context, file *source.File, o source.Options) (source.Source, error) {
	err := o.Settings.Validate()
	if err != nil {
		return nil, err
	}
	t := &table{}
	t.Source, err = buffered.Open(ctx, file, o, func(ctx context.Context, w *buffered.Writer) error {
		b, err := openWorkbook(ctx, file)
		if err != nil {
			return err
		}
		return b.wrapError(t.decodeSheet(b, file.Size, o, w))
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *table) decodeSheet(b *workbook, fileSize int64, o source.Options, w *buffered.Writer) error {
	if err := b.openCellParts(); err != nil {
		return err
	}
	selected, err := b.selectSheet(o)
	if err != nil {
		return err
	}
	reader := b.openSheet(selected)
	if reader.mergeFiller, err = b.readMergedRanges(selected); err != nil {
		return err
	}
	head, err := readHead(reader, o, func(r row) { skipCells(w, layout.TitleReason, r.number, r.cells) })
	if err != nil {
		return err
	}
	if head.layout == nil {
		return newNoHeaderError(head).WithLocation(reader.name, 0)
	}
	if err := head.layout.CheckHead(); err != nil {
		return err
	}
	t.Layout = head.layout
	for _, title := range t.TitleRecords {
		t.TitleTexts = append(t.TitleTexts, title.Text)
	}
	metadata := source.Metadata{Name: reader.name, Header: t.Header, HeaderLine: t.HeaderRecord.Line, Size: fileSize}
	if len(b.sheets) > 1 {
		metadata.Settings.Sheet = selected.name
	}
	rows := &rowWriter{sheetHead: head, writer: w, progressScale: float64(fileSize) / float64(b.getPartSize(selected.partName))}
	metadata.Types, rows.hasDecimalComma = head.inferTypes()
	if err := rows.writeRows(metadata); err != nil {
		return err
	}
	return b.sharedStrings.verifyChecksum()
}

func newNoHeaderError(head *sheetHead) *fault.Error {
	switch settings := head.settings; {
	case settings.HeaderRow > 0:
		return fault.New(fault.Refused, "header_row is %d, but the sheet has no header there", settings.HeaderRow).
			WithSetting("header_row").WithHint("Correct header_row, or remove it to have the header found.")
	case settings.FooterRowCount > 0 && len(head.rows) > 0:
		return fault.New(fault.Refused, "the sheet is empty without the %s that footer_rows skips", fault.FormatCount(settings.FooterRowCount, "row")).
			WithSetting("footer_rows").WithHint("Check that the export finished, or lower footer_rows under source.")
	}
	return fault.New(fault.Refused, "the sheet is empty").WithHint("It needs at least a header row. Check that the export finished.")
}
