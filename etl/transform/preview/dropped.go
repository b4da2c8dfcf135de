package preview

import (
	"context"
	"errors"
	"sync"

	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/internal/spool"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/source"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// DroppedRows lists the rows of a file that a job's steps drop or reject. It is safe for concurrent use.
type DroppedRows struct {
	SourceName string   // see fault.GetLineUnit
	Header     []string // of the source file
	ReadCount  int

	mu       sync.Mutex
	rows     *spool.List // nil once closed
	rowCount int
}

// DroppedRow is an unmodified source row, with the reason that it is dropped.
type DroppedRow struct {
	LineNumber int
	Outcome    report.Outcome // Filtered, Duplicate or Rejected
	Reason     string
	Cells      []string
}

// FindDroppedRows runs the job's steps on the whole file, and writes nothing. The job needs no table, keys or fields.
func FindDroppedRows(ctx context.Context, j *job.Job, in Input) (*DroppedRows, error) {
	table, loadDate, err := in.Open(ctx, j)
	if err != nil {
		return nil, err
	}
	defer table.Close()
	pipeline, err := transform.StartPipeline(ctx, j, []*source.Table{table}, loadDate)
	if err != nil {
		return nil, err
	}
	type batch struct {
		readCount   int
		encodedRows [][]byte
	}
	d, file := &DroppedRows{SourceName: table.Name, Header: table.Header, rows: &spool.List{}}, pipeline.File(0)
	_, err = transform.ScanRows(ctx, file, func() func(*batch, source.Row) {
		runner := file.NewRunner()
		return func(b *batch, row source.Row) {
			b.readCount++
			if outcome, reason := classifyRow(runner, row); outcome != "" {
				prefix := []value.Value{value.Int(int64(row.Line)), value.Str(string(outcome)), value.Str(reason)}
				b.encodedRows = append(b.encodedRows, value.AppendAll(nil, export.AppendTexts(prefix, row.Cells)))
			}
		}
	}, func(b *batch) error {
		d.ReadCount, d.rowCount = d.ReadCount+b.readCount, d.rowCount+len(b.encodedRows)
		for _, row := range b.encodedRows {
			if err := d.rows.Append(row); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// classifyRow returns no outcome for a row that the steps keep.
func classifyRow(runner *transform.Runner, row source.Row) (report.Outcome, string) {
	if e, ok := errors.AsType[*fault.Error](row.Err); ok && e != nil {
		return report.Rejected, e.Message
	}
	_, v := runner.Run(row.Line, row.Cells)
	if v.ColumnName != "" {
		v.Reason += " (column " + fault.Quote(v.ColumnName) + ")"
	}
	return [...]report.Outcome{transform.Filtered: report.Filtered, transform.Duplicate: report.Duplicate, transform.Rejected: report.Rejected}[v.Kind], v.Reason
}

// Len returns the number of dropped rows.
func (d *DroppedRows) Len() int { return d.rowCount }

// ReadPage returns up to limit rows in file order, starting at offset.
func (d *DroppedRows) ReadPage(offset, limit int) ([]DroppedRow, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rows == nil {
		return nil, errors.New("the list of dropped rows is closed")
	}
	var rows []DroppedRow
	for i := max(offset, 0); i < d.rowCount && len(rows) < limit; i++ {
		stored, err := d.rows.Get(i)
		if err != nil {
			return nil, err
		}
		parts, _ := value.DecodeAll(nil, stored) // FindDroppedRows encoded it, so decoding cannot fail
		row := DroppedRow{LineNumber: int(parts[0].Int()), Outcome: report.Outcome(parts[1].Raw()), Reason: parts[2].Raw()}
		for _, cell := range parts[3:] {
			row.Cells = append(row.Cells, cell.Raw())
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// Close frees the rows.
func (d *DroppedRows) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	rows := d.rows
	d.rows = nil
	if rows == nil {
		return nil
	}
	return rows.Close()
}
