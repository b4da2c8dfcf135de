package main

import (
	"os"

	"github.com/spf13/cobra"

	"dimly/etl/fault"
	"dimly/sample"
	"dimly/tui"
)

func newDemoCommand(c *console) *cobra.Command {
	var dir string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Take the lessons, and try the workbench on the sample",
		Long: `Opens six short lessons, and behind them the workbench on three weekly extracts
of invented stores. It needs no set-up, and leaves no files behind unless you save.`,
		Example: "  dimly demo\n  dimly demo --extract tutorial",
		Args:    requireArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return openWorkbench(cmd.Context(), c, tui.Options{IsDemo: true, OpensLessons: true})
			}
			return extractSample(c, dir)
		},
	}
	cmd.Flags().StringVar(&dir, "extract", "", "only write the sample's files into a new `directory`")
	return cmd
}

func extractSample(c *console, dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fault.New(fault.Usage, "this directory is not empty").WithLocation(dir, 0).WithHint("Name a new directory.")
	}
	if err := sample.ExtractFiles(dir); err != nil {
		return err
	}
	c.printMessage("Wrote the sample's files and jobs into %s.", dir)
	return nil
}
