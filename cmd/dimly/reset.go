package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

func newResetCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reset JOB",
		Short: "Empty the dimension and its journal",
		Long: `Removes every version of the dimension and the journal of its loads. This cannot
be undone. Facts that dimly loaded get the technical key 0. If another table's
foreign key refers to a version, reset names that table and refuses.`,
		Example: "  dimly reset stores.yaml --yes",
		Args:    requireArgs(1, "JOB"),
	}
	var options etl.ResetOptions
	cmd.Flags().BoolVar(&options.IsForced, "force", false, "remove keys that a foreign key refers to")
	cmd.Flags().BoolVar(&options.IsDryRun, "dry-run", false, "show what would change, and write nothing")
	resolver, yes := addJobFlags(cmd), addYesFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := resolver.resolveJob(args[0])
		if err != nil {
			return err
		}
		contents, err := describeTableContents(cmd.Context(), j)
		if errors.Is(err, etl.ErrNotLoaded) {
			c.printMessage("Nothing to do: there is no %s.", describeTable(j))
			return nil
		}
		if err != nil {
			// A job that no longer matches its table cannot read it, and reset must still work.
			contents = "every row and load"
		}
		if !*yes || options.IsDryRun {
			plan, err := etl.Reset(cmd.Context(), j, etl.ResetOptions{IsDryRun: true, IsForced: options.IsForced})
			if err != nil {
				return err
			}
			c.printMessage("This removes %s from %s, and cannot be undone.", contents, describeTable(j))
			c.printMessages(plan.Facts.ListNotes())
			if options.IsDryRun {
				return nil
			}
			if err := c.promptConfirmation(cmd.Context(), "Reset it?"); err != nil {
				return err
			}
		}
		result, err := etl.Reset(cmd.Context(), j, options)
		if err != nil {
			return err
		}
		c.printMessage("Reset %s: %s removed.", describeTable(j), fault.FormatCount(result.RemovedCount, "row"))
		if *yes {
			c.printMessages(result.Facts.ListNotes())
		}
		return nil
	}
	return cmd
}

func describeTableContents(ctx context.Context, j *job.Job) (string, error) {
	if j.IsFact() {
		return describeFactContents(ctx, j)
	}
	d, err := etl.Open(j)
	if err != nil {
		return "", err
	}
	loads, err := d.ListLoads(ctx)
	if err != nil {
		return "", err
	}
	storage, err := d.MeasureStorage(ctx)
	return formatTableContents(int(storage.VersionCount), len(loads)), err
}

func formatTableContents(rowCount, loadCount int) string {
	return fault.FormatCount(rowCount, "row") + " and the journal of " + fault.FormatCount(loadCount, "load")
}
