package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

func newLoadsCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "loads JOB",
		Short: "Print the journal of loads",
		Long: `Prints each load's time, files and counts, oldest first. Then it compares the rows
stored with keeping only the latest state, and with a full copy for every day.`,
		Example: "  dimly loads stores.yaml",
		Args:    requireArgs(1, "JOB"),
	}
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		printFacts := func(j *job.Job, facts *etl.Facts) error { return printFactLoads(cmd.Context(), out, j, facts) }
		return resolver.readTable(args[0], printFacts, func(j *job.Job, d *etl.Dimension) error {
			loads, err := d.ListLoads(cmd.Context())
			if err != nil {
				return err
			}
			storage, err := d.MeasureStorage(cmd.Context())
			if err != nil {
				return err
			}
			if err := out.writeRows(cmd.Context(), j, nil, func(r *rowWriter) error { return writeLoads(r, loads) }); err != nil {
				return err
			}
			printStorageStats(c, storage)
			return nil
		})
	}
	return cmd
}

func writeLoads(r *rowWriter, loads []etl.LoadEntry) error {
	kinds := listOutcomeStyles()
	if r.output.getFormat() == formatTable { // table output omits all-zero columns
		kinds = slices.DeleteFunc(kinds, func(kind outcomeStyle) bool {
			return !slices.ContainsFunc(loads, func(load etl.LoadEntry) bool { return load.GetCount(kind.outcome) > 0 })
		})
	}
	header := []string{"load", "at", "ran", "files", "read"}
	for _, kind := range kinds {
		header = append(header, string(kind.outcome))
	}
	hasNotes := slices.ContainsFunc(loads, etl.LoadEntry.IsRewrite)
	if hasNotes {
		header = append(header, "note")
	}
	r.writeHeader(header, 0)
	for _, load := range loads {
		row := []value.Value{newOrdinalCell(load.LoadID), newTextCell(load.LoadTime), newTextCell(display.FormatTime(load.RunTime)),
			newTextCell(strings.Join(load.Files, ", ")), value.Int(int64(load.ReadCount))}
		for _, kind := range kinds {
			row = append(row, value.Int(int64(load.GetCount(kind.outcome))))
		}
		if hasNotes {
			row = append(row, newTextCell(load.DescribeRewrite()))
		}
		if err := r.writeRow(row); err != nil {
			return err
		}
	}
	return nil
}

func printStorageStats(c *console, s etl.StorageStats) {
	stored, latest, daily := fault.FormatNumber(int(s.VersionCount)), fault.FormatNumber(int(s.OpenVersionCount)), fault.FormatNumber(int(s.DailyCopyRowCount))
	width := max(len(stored), len(daily))
	c.printMessage("")
	c.printMessage("%*s rows stored, with every version", width, stored)
	c.printMessage("%*s with the latest state only, and no history", width, latest)
	c.printMessage("%*s with daily full copies, over %s", width, daily, fault.FormatCount(s.DayCount, "day"))
}
