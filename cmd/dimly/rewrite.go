package main

import (
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
)

func newRebuildCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebuild JOB",
		Short: "Recompute the whole history under the job as it is now",
		Long: `Applies the job's actions, types, names, aliases and date settings to every past load,
from the journal alone. A field changed from update to insert gets its overwritten values
back as versions. Technical keys are kept, and undo reverts it.`,
		Example: "  dimly rebuild stores.yaml --dry-run",
		Args:    requireArgs(1, "JOB"),
	}
	addRewriteAction(c, cmd, "Rebuild it?")
	return cmd
}

func newRetractCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retract JOB LOAD",
		Short: "Remove one load from the history, and keep the later ones",
		Long: `Gives the table that the other loads alone would have given. LOAD is a number from
"dimly loads". Technical keys are kept, and undo reverts it. The source still counts as
loaded, so a rerun does not bring it back.`,
		Example: "  dimly retract stores.yaml 1 --dry-run",
		Args:    requireArgs(2, "JOB", "LOAD"),
	}
	addRewriteAction(c, cmd, "Retract it?")
	return cmd
}

// addRewriteAction gives cmd the flags and the action of a rebuild or, if it takes a second argument, of a retraction.
func addRewriteAction(c *console, cmd *cobra.Command, prompt string) {
	var request etl.RewriteRequest
	cmd.Flags().BoolVar(&request.IsForced, "force", false, "remove keys that a foreign key refers to")
	cmd.Flags().BoolVar(&request.IsDryRun, "dry-run", false, "show what would change, and write nothing")
	resolver, yes := addJobFlags(cmd), addYesFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) > 1 {
			if request.RetractedLoadID, err = strconv.Atoi(args[1]); err != nil || request.RetractedLoadID < 1 {
				return fault.New(fault.Usage, "%s is not the number of a load", fault.Quote(args[1])).WithHint("`dimly loads` lists them.")
			}
		}
		if request.Job, err = resolver.resolveJob(args[0]); err != nil {
			return err
		}
		if !*yes || request.IsDryRun {
			dryRun := request
			dryRun.IsDryRun = true
			if request.Preview, err = runRewrite(cmd.Context(), c, dryRun); err != nil || request.IsDryRun || request.Preview.IsNoOp {
				return err
			}
			if err := c.promptConfirmation(cmd.Context(), prompt); err != nil {
				return err
			}
		}
		_, err = runRewrite(cmd.Context(), c, request)
		return err
	}
}

// runRewrite runs a request and prints its report. After a preview, it prints only the result.
func runRewrite(ctx context.Context, c *console, request etl.RewriteRequest) (*etl.RewriteReport, error) {
	progress := c.newProgressBar()
	request.OnProgress = progress.drawProgress
	r, err := etl.Rewrite(ctx, request)
	progress.clearLine()
	if err != nil {
		return nil, err
	}
	subject := describeTable(request.Job)
	if r.RetractedLoad != nil {
		subject = describeLoad(*r.RetractedLoad) + " from " + subject
	}
	switch {
	case r.IsNoOp && r.RetractedLoad != nil:
		c.printMessage("Nothing to do: %s is already retracted.", describeLoad(*r.RetractedLoad))
	case r.IsNoOp:
		c.printMessage("Nothing to do: the job has no change that alters the history of %s.", subject)
	case request.IsDryRun && r.RetractedLoad != nil:
		c.printMessage("Preview of retracting %s. Nothing is written.", subject)
	case request.IsDryRun:
		c.printMessage("Preview of rebuilding %s. Nothing is written.", subject)
	case r.RetractedLoad != nil:
		c.printMessage("Retracted %s, as entry %d. `dimly undo` reverts it.", subject, r.LoadID)
	default:
		c.printMessage("Rebuilt %s, as entry %d. `dimly undo` reverts it.", subject, r.LoadID)
	}
	if !r.IsNoOp && request.Preview == nil {
		printRewriteReport(c, request, r)
	}
	if r.IsNoOp {
		c.printMessages(r.Notes)
	}
	if r.Refusal != nil {
		return nil, r.Refusal
	}
	return r, nil
}

func printRewriteReport(c *console, request etl.RewriteRequest, r *etl.RewriteReport) {
	for _, change := range r.JobChanges {
		c.printMessage("  %s", change)
	}
	c.printMessage("Versions: %s → %s. In %s: %s added, %s removed, %s changed.", fault.FormatNumber(r.VersionCountBefore), fault.FormatNumber(r.VersionCountAfter),
		fault.FormatCount(r.ChangedKeyCount, "key"), fault.FormatNumber(r.AddedCount), fault.FormatNumber(r.RemovedCount), fault.FormatNumber(r.UpdatedCount))
	const maxExampleCount = 5
	for i := 0; i < min(len(r.Examples), maxExampleCount) && request.IsDryRun; i++ {
		example := r.Examples[i]
		c.printMessage("  %s: %s → %s", r.FormatKey(example.Key), formatTechnicalKeys(example.OldVersions), formatTechnicalKeys(example.NewVersions))
	}
	c.printMessages(r.Notes)
}

// formatTechnicalKeys summarizes a key's versions, as in "2 versions (sk 1, 7)".
func formatTechnicalKeys(versions []etl.Version) string {
	const maxCount = 6
	var keys []string
	for _, v := range versions[:min(len(versions), maxCount)] {
		keys = append(keys, strconv.FormatInt(v.SK, 10))
	}
	if len(versions) > maxCount {
		keys = append(keys, "…")
	}
	if len(keys) == 0 {
		return "no version"
	}
	return fault.FormatCount(len(versions), "version") + " (sk " + strings.Join(keys, ", ") + ")"
}
