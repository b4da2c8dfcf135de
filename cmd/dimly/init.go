package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

func newInitCommand(c *console) *cobra.Command {
	var keys []string
	var path string
	var isFact bool
	var readOptions job.Source
	cmd := &cobra.Command{
		Use:   "init SOURCE",
		Short: "Print a job for a source, with proposed keys and types",
		Long: `Reads the whole source and prints a commented job for it. SOURCE is a CSV, Excel,
Parquet or JSON file, a pattern, or a database with --table or --query. Every
field starts as "insert", so no history is lost. Paths in a job start from the
job file, so save it in the working directory, or anywhere with --output.`,
		Example: `  dimly init stores_2024-12-23.csv > job.yaml
  dimly init 'stores_*.csv' -o inbox.yaml
  dimly init orders.csv --fact --key order_id -o sales.yaml`,
		Args: requireArgs(1, "SOURCE"),
	}
	cmd.Flags().StringArrayVar(&keys, "key", nil, "the natural key's `COLUMN`; repeat it for a composite key")
	cmd.Flags().StringVarP(&path, "output", "o", "", "save the job as `FILE`, which must be new")
	cmd.Flags().BoolVar(&isFact, "fact", false, "propose a fact job, linked to the dimension jobs beside it")
	addReadFlags(cmd, &readOptions)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" {
			return fault.New(fault.Usage, "a job needs the name of its source, and stdin has none").WithHint("Save the data in a file, and give that.")
		}
		if err := readOptions.Validate(); err != nil {
			return rewriteHintForFlag(cmd, err)
		}
		if _, err := os.Lstat(path); err == nil {
			return fault.New(fault.Usage, "this file exists, so it is not overwritten").WithLocation(path, 0).WithHint("Remove it, or give another name.")
		}
		profile, err := etl.ProfileFile(cmd.Context(), job.ExpandVariables(args[0]), readOptions, 0)
		if err == nil {
			err = profile.CheckHeader()
		}
		if err != nil {
			return rewriteHintForFlag(cmd, err)
		}
		proposal := &etl.FactProposal{}
		if isFact {
			proposal, err = etl.ProposeFactJob(cmd.Context(), args[0], profile, keys, path)
		} else if proposal.Job, err = etl.ProposeJob(args[0], profile, keys); err == nil {
			proposal.Job.Database = filepath.Join(filepath.Dir(path), proposal.Job.Database) // in the job's directory
		}
		if err != nil {
			return err
		}
		if path == "" || path == "-" {
			err = c.printDocument(proposal.Job.FormatCommentedYAML())
		} else {
			err = proposal.Job.Save(path)
		}
		if err != nil {
			return err
		}
		c.printMessages(proposal.Notes)
		printProfileWarnings(c, profile, readOptions, len(keys) == 0 && !isFact)
		return nil
	}
	return cmd
}

func printProfileWarnings(c *console, profile *etl.Profile, flags job.Source, keysProposed bool) {
	if profile.ReadOptions.IsHeaderless && !flags.IsHeaderless {
		c.printStyledMessage(styleYellow, "Check the header: the first row looks like data, so the job has header_row: none. "+
			"Name the columns with --header-row none --columns NAMES, or give the header's line with --header-row.")
	}
	c.printMessages(profile.SkippedLineNotes)
	if profile.RaggedRowCount > 0 {
		c.printStyledMessage(styleYellow, "Check the file: it has %s not shaped like the table. `dimly load --dry-run` lists them.", fault.FormatCount(profile.RaggedRowCount, "row"))
	}
	if keysProposed && !profile.IsKeyUnique {
		c.printStyledMessage(styleYellow, "Check keys: no column identifies each row, and %s repeats. Name the key with --key.", strings.Join(profile.Keys, ", "))
	}
	for _, column := range profile.Columns {
		if column.AmbiguityReason != "" {
			c.printStyledMessage(styleYellow, "Check %s: %s", column.Name, column.AmbiguityReason)
		}
	}
}
