package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

func newDiffCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff JOB FROM TO",
		Short: "Print what was added, removed and changed between two times",
		Long: `Prints the members that differ between two times, field by field.
A member is added when it was first seen, even if its version starts earlier.`,
		Example: "  dimly diff stores.yaml 2024-12-23 2024-12-30\n  dimly diff stores.yaml 2024-12-30 now -o changes.csv",
		Args:    requireArgs(3, "JOB", "FROM", "TO"),
	}
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return resolver.readDimension(args[0], func(j *job.Job, d *etl.Dimension) error {
			memberCountsByKind := map[string]int{}
			forEachDifference := func(write func(etl.Difference) error) error {
				return d.ScanDifferences(cmd.Context(), args[1], args[2], func(difference etl.Difference) error {
					memberCountsByKind[difference.Kind]++
					return write(difference)
				})
			}
			var err error
			if out.getFormat() == formatTable {
				err = out.writeStream(cmd.Context(), j, nil, func(w io.Writer) error {
					width := measureFieldNameWidth(d.Columns())
					return forEachDifference(func(difference etl.Difference) error {
						_, err := io.WriteString(w, formatDifference(out.getStyler(), width, difference))
						return err
					})
				})
			} else {
				err = out.writeRows(cmd.Context(), j, nil, func(r *rowWriter) error {
					r.writeHeader(slices.Concat([]string{"change"}, display.ListColumnNames(j.Keys), []string{"field", "old", "new"}))
					return forEachDifference(func(difference etl.Difference) error { return writeDifference(r, difference) })
				})
			}
			if err == nil {
				c.printMessage("%s added, %s removed, %s changed.",
					fault.FormatNumber(memberCountsByKind["added"]), fault.FormatNumber(memberCountsByKind["removed"]), fault.FormatNumber(memberCountsByKind["changed"]))
			}
			return err
		})
	}
	return cmd
}

func writeDifference(r *rowWriter, difference etl.Difference) error {
	fields := filterChangedFields(difference.Fields)
	if len(fields) == 0 {
		fields = []etl.FieldChange{{}} // a member without values still needs one row
	}
	prefix := append([]value.Value{newTextCell(difference.Kind)}, difference.Key...)
	for _, field := range fields {
		if err := r.writeRow(append(prefix, newTextCell(field.Name), field.OldValue, field.NewValue)); err != nil {
			return err
		}
	}
	return nil
}

// formatDifference formats one member for table output: the kind of change, and then its fields.
func formatDifference(p styler, width int, difference etl.Difference) string {
	symbol, t, formatField := "~", styleYellow, func(f etl.FieldChange) string { return formatChange(f.OldValue, f.NewValue) }
	switch difference.Kind {
	case "added":
		symbol, t, formatField = "+", styleGreen, func(f etl.FieldChange) string { return display.FormatValue(f.NewValue) }
	case "removed":
		symbol, t, formatField = "-", styleRed, func(f etl.FieldChange) string { return display.FormatValue(f.OldValue) }
	}
	var b strings.Builder
	b.WriteString(p.applyStyle(t, symbol+" "+display.FormatKey(difference.Key)+"  "+difference.Kind) + "\n")
	for _, field := range filterChangedFields(difference.Fields) {
		b.WriteString("    " + formatLabel(field.Name, width) + formatField(field) + "\n")
	}
	return b.String()
}
