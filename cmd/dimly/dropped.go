package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/value"
)

// errAllSkipped prevents a rerun from replacing the file that the first run wrote.
var errAllSkipped = errors.New("every source was skipped")

// runWithDroppedFile opens the --dropped file before calling load, so that an invalid path fails first. The file is also kept if
// the load is refused, when it is most useful.
func (l *loadRunner) runWithDroppedFile(ctx context.Context, sources []string, load func() error) error {
	out := &outputTarget{console: l.console, path: l.droppedPath}
	if out.isStdout() && (l.printsJSON || out.isTerminal()) {
		return fault.New(fault.Usage, "the dropped rows would be mixed with the load's report").WithHint("Give --dropped the name of a file.")
	}
	var loadErr error
	err := out.writeStream(ctx, l.job, sources, func(w io.Writer) error {
		header := slices.Concat([]string{"file", "line", "outcome", "reason"}, display.ListColumnNames(l.job.Keys))
		l.droppedWriter = export.NewWriter(w, export.DetectFormat(l.droppedPath), header)
		loadErr = load()
		if l.reportCount == l.skippedCount {
			return cmp.Or(loadErr, errAllSkipped)
		}
		return l.droppedWriter.Close()
	})
	if isClosedPipe(err) || errors.Is(err, errAllSkipped) {
		return loadErr // the exit status must not depend on the reader of the pipe
	}
	if err != nil {
		return err
	}
	if !out.isStdout() {
		l.console.printMessage("Listed %s in %s.", fault.FormatCount(l.droppedWriter.RowCount(), "dropped row"), l.droppedPath)
	}
	if note := l.droppedWriter.FormatEscapeNote(); note != "" {
		l.console.printMessage("%s", note)
	}
	return loadErr
}

func (l *loadRunner) writeDroppedRows(report *etl.Report) error {
	if l.droppedWriter == nil {
		return nil
	}
	const pageSize = 4096
	for _, outcome := range []etl.Outcome{etl.Rejected, etl.Duplicate, etl.Filtered} {
		for offset := 0; offset < report.GetCount(outcome); offset += pageSize {
			rows, err := report.ReadRows(outcome, offset, pageSize)
			if err != nil {
				return err
			}
			for _, row := range rows {
				prefix := []value.Value{newTextCell(row.File), newOrdinalCell(row.Line), newTextCell(outcome), newTextCell(row.Reason)}
				if err := l.droppedWriter.WriteRow(append(prefix, buildKeyCells(l.job, row.Key)...)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
