package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/job"
	"dimly/etl/value"
)

// outputFormat is the value of --format.
type outputFormat string

const (
	formatTable outputFormat = "table"
	formatCSV   outputFormat = "csv"
	formatJSON  outputFormat = "json"
)

func (f *outputFormat) String() string { return string(*f) }

func (f *outputFormat) Type() string { return "format" }

func (f *outputFormat) Set(text string) error {
	*f = outputFormat(text)
	switch *f {
	case formatTable, formatCSV, formatJSON:
		return nil
	}
	return errors.New("expected table, csv or json")
}

// outputTarget is the destination and format of a command's rows.
type outputTarget struct {
	console *console
	format  outputFormat
	isExact bool
	path    string
}

func addOutputFlags(c *console, cmd *cobra.Command) *outputTarget {
	o := &outputTarget{console: c}
	cmd.Flags().Var(&o.format, "format", "table, csv or json, by `NAME` (default: table on a terminal, else csv)")
	cmd.Flags().BoolVar(&o.isExact, "exact", false, "in CSV, leave text that a spreadsheet would run as it is")
	cmd.Flags().StringVarP(&o.path, "output", "o", "", "write to `FILE`, atomically")
	return o
}

// isStdout reports whether there is no file to replace. /dev/stdout would resolve to one if stdout is redirected.
func (o *outputTarget) isStdout() bool {
	return o.path == "" || o.path == "-" || o.path == "/dev/stdout"
}

func (o *outputTarget) isTerminal() bool { return o.isStdout() && o.console.isStdoutTerminal }

func (o *outputTarget) getFormat() outputFormat {
	switch {
	case o.format != "":
		return o.format
	case o.isTerminal():
		return formatTable
	case export.DetectFormat(o.path) == export.JSON:
		return formatJSON
	}
	return formatCSV
}

func (o *outputTarget) getStyler() styler { return styler(o.console.usesColor && o.isTerminal()) }

// writeStream calls fn with stdout or the output file. It rejects a path that is one of the files of j or of sources.
func (o *outputTarget) writeStream(ctx context.Context, j *job.Job, sources []string, fn func(io.Writer) error) error {
	if o.isStdout() {
		return fn(o.console.stdout)
	}
	return etl.WriteOutput(ctx, o.path, j, sources, fn)
}

// writeRows calls fn with a rowWriter, and finishes the output if fn succeeds.
func (o *outputTarget) writeRows(ctx context.Context, j *job.Job, sources []string, fn func(*rowWriter) error) error {
	r := &rowWriter{output: o}
	err := o.writeStream(ctx, j, sources, func(w io.Writer) error {
		r.destination = w
		if err := fn(r); err != nil {
			return err
		}
		return r.finishOutput()
	})
	if err == nil && r.exportWriter != nil && r.exportWriter.FormatEscapeNote() != "" {
		o.console.printMessage("%s --exact leaves them as stored.", r.exportWriter.FormatEscapeNote())
	}
	return err
}

// rowWriter writes rows in any format. Call writeHeader first.
type rowWriter struct {
	output          *outputTarget
	destination     io.Writer
	table           *tableWriter
	exportWriter    *export.Writer
	needsSanitizing bool
	cells           []value.Value
}

// writeHeader sets the column names. If keyColumnIndexes is given, a table wider than the terminal is split into panels that repeat them.
func (r *rowWriter) writeHeader(names []string, keyColumnIndexes ...int) {
	kind := export.CSV
	switch r.output.getFormat() {
	case formatTable:
		r.table = r.output.newTable(r.destination, names, keyColumnIndexes)
		return
	case formatJSON:
		kind = export.JSON
	case formatCSV:
		if r.output.isExact {
			kind = export.ExactCSV
		}
		r.needsSanitizing = r.output.isTerminal()
		if r.needsSanitizing {
			names = sanitizeTexts(names)
		}
	}
	r.exportWriter = export.NewWriter(r.destination, kind, names)
}

func (r *rowWriter) writeRow(row []value.Value) error {
	if r.table != nil {
		return r.table.writeRow(row)
	}
	if r.needsSanitizing {
		r.cells = r.cells[:0]
		for _, v := range row {
			if v.Kind() == value.KindText {
				v = value.Str(value.SanitizeForTerminal(v.Raw()))
			}
			r.cells = append(r.cells, v)
		}
		row = r.cells
	}
	return r.exportWriter.WriteRow(row)
}

func (r *rowWriter) finishOutput() error {
	switch {
	case r.table != nil:
		return r.table.finishOutput()
	case r.exportWriter != nil:
		return r.exportWriter.Close()
	}
	return nil
}

func sanitizeTexts(texts []string) []string {
	sanitized := make([]string, len(texts))
	for i, text := range texts {
		sanitized[i] = value.SanitizeForTerminal(text)
	}
	return sanitized
}
