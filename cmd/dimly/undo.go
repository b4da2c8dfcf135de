package main

import (
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
)

func newUndoCommand(c *console) *cobra.Command {
	var options etl.UndoOptions
	cmd := &cobra.Command{
		Use:   "undo JOB",
		Short: "Undo the last load, exactly",
		Long: `Restores the table to its state before the last load, overwritten values too.
Run it again to go further back. If a row of that load has since been edited with SQL,
or a foreign key refers to a row that it would remove, undo refuses.`,
		Example: "  dimly undo stores.yaml --yes",
		Args:    requireArgs(1, "JOB"),
	}
	cmd.Flags().BoolVar(&options.IsForced, "force", false, "discard manual edits to the load's rows, and remove keys that a foreign key refers to")
	cmd.Flags().BoolVar(&options.IsDryRun, "dry-run", false, "show what would change, and write nothing")
	resolver, yes := addJobFlags(cmd), addYesFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := resolver.resolveJob(args[0])
		if err != nil {
			return err
		}
		if !*yes || options.IsDryRun {
			plan, err := etl.Undo(cmd.Context(), j, etl.UndoOptions{IsDryRun: true, IsForced: options.IsForced})
			if err != nil {
				return err
			}
			c.printMessage("The last load of %s is %s.", describeTable(j), describeLoad(plan.LoadEntry))
			c.printMessage("Undoing it removes %s and restores %s.", fault.FormatCount(plan.RemovedCount, "row"), fault.FormatCount(plan.RestoredCount, "row"))
			c.printMessages(plan.Notes)
			if options.IsDryRun {
				return nil
			}
			if err := c.promptConfirmation(cmd.Context(), "Undo it?"); err != nil {
				return err
			}
			options.ExpectedLoadID = plan.LoadID // another load may have run during the prompt
		}
		undone, err := etl.Undo(cmd.Context(), j, options)
		if err != nil {
			return err
		}
		c.printMessage("Undid %s: %s removed, %s restored.", describeLoad(undone.LoadEntry), fault.FormatCount(undone.RemovedCount, "row"), fault.FormatNumber(undone.RestoredCount))
		if *yes {
			c.printMessages(undone.Notes)
		}
		return nil
	}
	return cmd
}

func addYesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "skip the confirmation")
}

func describeLoad(load etl.LoadEntry) string {
	if load.IsRewrite() {
		return "entry " + fault.FormatNumber(load.LoadID) + ", the " + load.DescribeRewrite()
	}
	return "load " + fault.FormatNumber(load.LoadID) + " (" + strings.Join(load.Files, ", ") + ", as of " + display.FormatTime(load.LoadTime) + ")"
}
