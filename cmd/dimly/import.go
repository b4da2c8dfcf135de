package main

import (
	"github.com/spf13/cobra"

	"dimly/etl"
)

func newImportCommand(c *console) *cobra.Command {
	var step string
	var isFact bool
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Print a job made from a Pentaho .ktr or Hop .hpl file",
		Long: `Makes a job from a Dimension lookup/update step and the steps that feed it.
What is not carried over is named in the job and on stderr. If it would change
the data, it goes into the job's "unresolved" list, and no load runs until you
have resolved it and emptied that list. Passwords are never copied.`,
		Example: `  dimly import dim_store.ktr > job.yaml
  dimly import warehouse.hpl --step "Update stores" > stores.yaml`,
		Args: requireArgs(1, "FILE"),
	}
	cmd.Flags().StringVar(&step, "step", "", "the dimension step's `NAME`, if the file has several")
	cmd.Flags().BoolVar(&isFact, "fact", false, "make a fact job from a step that only looks up")

	cmd.RunE = func(_ *cobra.Command, args []string) error {
		importPipeline := etl.ImportPipeline
		if isFact {
			importPipeline = etl.ImportFactPipeline
		}
		imported, err := importPipeline(args[0], step)
		if err != nil {
			return err
		}
		if err := c.printDocument(imported.Text); err != nil {
			return err
		}
		for _, note := range imported.Notes {
			c.printMessage("%s.", note)
		}
		for _, export := range imported.Exports {
			c.printStyledMessage(styleYellow, "%s.", export)
		}
		switch unresolved := imported.Job.UnresolvedFeatures; {
		case imported.LookupCommand != "":
			c.printStyledMessage(styleYellow, "The step only looks up. Save the job under the name below, and run:")
			c.printMessage("  %s", imported.LookupCommand)
			c.printMessage("To store its rows in a fact table, import it with --fact.")
		case len(unresolved) > 0:
			c.printStyledMessage(styleYellow, "The job will not load until you resolve these and delete them from its unresolved list:")
			for _, item := range unresolved {
				c.printMessage("  %s.", item)
			}
		}
		return nil
	}
	return cmd
}
