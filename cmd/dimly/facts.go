package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

// readTable calls readDimension or readFacts, by the kind of the job at path.
func (r *jobResolver) readTable(path string, readFacts func(*job.Job, *etl.Facts) error, readDimension func(*job.Job, *etl.Dimension) error) error {
	j, err := r.resolveJob(path)
	if err != nil {
		return err
	}
	if j.IsFact() {
		facts, err := etl.OpenFacts(j)
		if err != nil {
			return err
		}
		return readFacts(j, facts)
	}
	d, err := etl.Open(j)
	if err != nil {
		return err
	}
	return readDimension(j, d)
}

func showFacts(ctx context.Context, out *outputTarget, j *job.Job, facts *etl.Facts, query etl.Query) error {
	if query != (etl.Query{SearchText: query.SearchText}) {
		return fault.New(fault.Usage, "%s is a fact table, whose rows have no versions to choose from", fault.Quote(j.Table)).
			WithHint("Give only --search and the output flags. To select facts by date, use `dimly query`.")
	}
	return out.writeRows(ctx, j, nil, func(r *rowWriter) error {
		var keyColumns []int
		for i, column := range facts.Columns() {
			if column.Role == etl.RoleKey || i == 0 {
				keyColumns = append(keyColumns, i)
			}
		}
		r.writeHeader(listColumnNames(facts.Columns()), keyColumns...)
		return facts.ScanRows(ctx, etl.FactQuery{SearchText: query.SearchText}, func(row etl.Row) error { return r.writeRow(row.Cells) })
	})
}

func printFactLoads(ctx context.Context, out *outputTarget, j *job.Job, facts *etl.Facts) error {
	loads, err := facts.ListLoads(ctx)
	if err != nil {
		return err
	}
	rowCount, err := facts.CountRows(ctx)
	if err != nil {
		return err
	}
	if err := out.writeRows(ctx, j, nil, func(r *rowWriter) error { return writeLoads(r, loads) }); err != nil {
		return err
	}
	out.console.printMessage("")
	out.console.printMessage("%s stored", fault.FormatCount(rowCount, "row"))
	return nil
}

// describeFactContents is describeTableContents for a fact job.
func describeFactContents(ctx context.Context, j *job.Job) (string, error) {
	facts, err := etl.OpenFacts(j)
	if err != nil {
		return "", err
	}
	loads, err := facts.ListLoads(ctx)
	if err != nil {
		return "", err
	}
	rowCount, err := facts.CountRows(ctx)
	return formatTableContents(rowCount, len(loads)), err
}

// printLinkCounts prints a line for each link of a fact load, and its first unmatched rows.
func (l *loadRunner) printLinkCounts(report *etl.Report) error {
	for i, link := range report.Links {
		var counts []string
		for _, status := range []etl.LinkStatus{etl.LinkMatched, etl.LinkInferred, etl.LinkEmpty, etl.LinkUnmatched} {
			if n := link.GetCount(status); n > 0 {
				counts = append(counts, fmt.Sprint(fault.FormatNumber(n), " ", status))
			}
		}
		if len(counts) == 0 {
			continue
		}
		style := stylePlain
		if link.UnmatchedCount > 0 {
			style = styleYellow
		}
		l.console.printStyledMessage(style, "%s → %s: %s", link.Column, link.Table, strings.Join(counts, ", "))
		if report.Refusal != nil { // it lists them itself
			continue
		}
		const maxListedMissCount = 3
		rows, err := report.ReadLinkRows(i, etl.LinkUnmatched, 0, maxListedMissCount)
		if err != nil {
			return err
		}
		for _, row := range rows {
			l.console.printStyledMessage(styleFaint, "  %s: %s", formatLocation(row.File, row.Line), row.Reason)
		}
	}
	return nil
}

// formatKeylessRow formats the first fields of a fact that has no key.
func formatKeylessRow(row etl.RowChange) string {
	const maxFieldCount = 4
	var cells []value.Value
	for _, field := range row.Fields[:min(len(row.Fields), maxFieldCount)] {
		cells = append(cells, cmp.Or(field.NewValue, field.OldValue))
	}
	return display.FormatKey(cells)
}
