package main

import (
	"fmt"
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

func newHistoryCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history JOB KEY...",
		Short: "Print one key's versions and where each came from",
		Long: `Prints one key's versions, what changed in each, and the load, file and line
that created it. Give one KEY for each key column, in the job's order.`,
		Example: `  dimly history stores.yaml 101
  dimly history warehouse.db 101 --format json`,
		Args: requireArgs(2, "JOB", "KEY..."),
	}
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return resolver.readDimension(args[0], func(j *job.Job, d *etl.Dimension) error {
			key, err := d.ParseKey(args[1:])
			if err != nil {
				return err
			}
			versions, err := d.ReadHistory(cmd.Context(), key)
			if err != nil {
				return err
			}
			if len(versions) == 0 {
				return fault.New(fault.Usage, "%s has no key %s", j.Table, fault.Quote(display.FormatKey(key))).
					WithHint("Letter case and leading zeros count in a text key. `dimly show --all --search TEXT` finds rows.")
			}
			if out.getFormat() == formatTable {
				return out.writeStream(cmd.Context(), j, nil, func(w io.Writer) error {
					_, err := io.WriteString(w, formatHistory(out.getStyler(), d.Columns(), versions))
					return err
				})
			}
			return out.writeRows(cmd.Context(), j, nil, func(r *rowWriter) error { return writeVersions(r, d.Columns(), versions) })
		})
	}
	return cmd
}

func writeVersions(r *rowWriter, columns []etl.Column, versions []etl.Version) error {
	r.writeHeader(append(listColumnNames(columns), "_changed", "_load", "_file", "_line"))
	for _, v := range versions {
		var changed []string
		for i, column := range columns {
			if isColumnChanged(v, i, column) {
				changed = append(changed, column.Name)
			}
		}
		origin := []value.Value{newTextCell(strings.Join(changed, ", ")), newOrdinalCell(v.LoadID), newTextCell(v.File), newOrdinalCell(v.Line)}
		if err := r.writeRow(slices.Concat(v.Cells, origin)); err != nil {
			return err
		}
	}
	return nil
}

func isColumnChanged(v etl.Version, i int, column etl.Column) bool {
	return column.Role == etl.RoleField && i < len(v.IsChanged) && v.IsChanged[i]
}

// formatHistory formats the first version in full, and only the changed fields of later versions.
func formatHistory(p styler, columns []etl.Column, versions []etl.Version) string {
	width := measureFieldNameWidth(columns)
	var b strings.Builder
	for n, v := range versions {
		if n > 0 {
			b.WriteString("\n")
			if end := versions[n-1].To; end != "" && end < v.From {
				b.WriteString(p.applyStyle(styleRed, fmt.Sprintf("- gone from %s until %s", display.FormatTime(end), display.FormatTime(v.From))) + "\n\n")
			}
		}
		b.WriteString(p.applyStyle(styleBold, formatVersionHeading(columns, v)) + "\n  " + p.applyStyle(styleFaint, formatOrigin(v)) + "\n")
		for i, column := range columns {
			name := formatLabel(column.Name, width)
			if n == 0 && column.Role == etl.RoleField {
				fmt.Fprintf(&b, "    %s%s\n", name, display.FormatValue(v.Cells[i]))
			} else if n > 0 && isColumnChanged(v, i, column) {
				b.WriteString(p.applyStyle(styleYellow, "  ~ "+name+formatChange(versions[n-1].Cells[i], v.Cells[i])) + "\n")
			}
		}
	}
	if end := versions[len(versions)-1].To; end != "" {
		b.WriteString("\n" + p.applyStyle(styleRed, "- gone since "+display.FormatTime(end)) + "\n")
	}
	return b.String()
}

// formatVersionHeading formats the number, the stored dates and the technical key of v.
func formatVersionHeading(columns []etl.Column, v etl.Version) string {
	cell := func(role etl.Role) (string, value.Time) {
		i := slices.IndexFunc(columns, func(column etl.Column) bool { return column.Role == role })
		return value.SanitizeForTerminal(columns[i].Name), value.Time(v.Cells[i].String())
	}
	technicalKey, _ := cell(etl.RoleTechnicalKey)
	_, from := cell(etl.RoleFrom)
	_, to := cell(etl.RoleTo)
	if v.To == "" {
		to = "open"
	}
	return fmt.Sprintf("version %d  %s → %s  %s %d", v.Number, display.FormatTime(from), display.FormatTime(to), technicalKey, v.SK)
}

func formatOrigin(v etl.Version) string {
	if v.IsInferred {
		return "inferred from facts; no load has seen this key yet"
	}
	if v.LoadID == 0 {
		return "not created by a load"
	}
	if location := formatLocation(v.File, v.Line); location != "" {
		return fmt.Sprintf("load %d, %s", v.LoadID, value.SanitizeForTerminal(location))
	}
	return fmt.Sprintf("load %d", v.LoadID)
}
