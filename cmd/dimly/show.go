package main

import (
	"context"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

func newShowCommand(c *console) *cobra.Command {
	var query etl.Query
	var load loadNumber
	cmd := &cobra.Command{
		Use:   "show JOB",
		Short: "Print the open versions (current rows), or those of another time",
		Example: `  dimly show stores.yaml
  dimly show stores.yaml --at 2024-12-25 --search Portland
  dimly show stores.yaml --after-load 2
  dimly show warehouse.db --all --format json`,
		Args: requireArgs(1, "JOB"),
	}
	cmd.Flags().StringVar(&query.AsOfTime, "at", "", "the versions valid at `TIME`")
	cmd.Flags().BoolVar(&query.IncludesAllVersions, "all", false, "every version")
	cmd.Flags().StringVar(&query.SearchText, "search", "", "only rows that contain `TEXT`")
	cmd.Flags().Var(&load, "after-load", "the table as it stood after the load with this `NUMBER`")
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if query.IncludesAllVersions && query.AsOfTime != "" {
			return fault.New(fault.Usage, "--all and --at choose different versions").WithHint("Give one of them.")
		}
		show := func(j *job.Job, d *etl.Dimension) error { return showRows(cmd.Context(), out, j, d, query, int(load)) }
		if load > 0 {
			return resolver.readPastLoads(args[0], "--after-load", show)
		}
		return resolver.readTable(args[0], func(j *job.Job, facts *etl.Facts) error { return showFacts(cmd.Context(), out, j, facts, query) }, show)
	}
	return cmd
}

// showRows prints the rows of query after the load with the ID load, or if that is 0, as they are now.
func showRows(ctx context.Context, out *outputTarget, j *job.Job, d *etl.Dimension, query etl.Query, load int) error {
	var result etl.PastScanResult
	err := out.writeRows(ctx, j, nil, func(r *rowWriter) (err error) {
		writeHeader := func(columns []etl.Column) {
			var keyColumns []int
			for i, column := range columns {
				if column.Role == etl.RoleKey || column.Role == etl.RoleVersion && query.IncludesAllVersions {
					keyColumns = append(keyColumns, i)
				}
			}
			r.writeHeader(listColumnNames(columns), keyColumns...)
		}
		writeRow := func(row etl.Row) error { return r.writeRow(row.Cells) }
		if load > 0 {
			result, err = d.ScanRowsAfterLoad(ctx, load, query, writeHeader, writeRow)
			return err
		}
		writeHeader(d.Columns())
		result.OmittedCount, err = d.ScanRows(ctx, query, writeRow)
		return err
	})
	if err != nil {
		return err
	}
	if result.OmittedCount > 0 {
		out.console.printMessage("Omitted %s first seen after that time.", fault.FormatCount(result.OmittedCount, "member"))
	}
	if len(result.DroppedColumns) > 0 {
		out.console.printMessage("Omitted %s, dropped with SQL since that load.", fault.FormatNames(result.DroppedColumns))
	}
	return nil
}
