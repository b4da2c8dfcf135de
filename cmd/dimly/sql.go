package main

import (
	"github.com/spf13/cobra"

	"dimly/etl"
)

func newSQLCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "sql JOB",
		Short:   `Print the table's DDL and its "now" and "as of" queries, or star join`,
		Example: "  dimly sql stores.yaml",
		Args:    requireArgs(1, "JOB"),
	}
	resolver := addReaderFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		j, err := resolver.resolveJob(args[0])
		if err != nil {
			return err
		}
		s, err := etl.BuildStoredSQL(cmd.Context(), j)
		if err != nil {
			return err
		}
		// The statements do not need the database, so its errors do not prevent them.
		if linkMismatch, err := etl.DescribeLinkMismatch(cmd.Context(), j); err == nil && linkMismatch != "" {
			c.printStyledMessage(styleYellow, "Warning: %s", linkMismatch)
		}
		text := "-- The table\n" + s.DDL + "\n\n-- Now\n" + s.CurrentQuery + "\n\n-- As of a time\n" + s.AsOfQuery + "\n"
		if j.IsFact() {
			text = "-- The table\n" + s.DDL + "\n\n-- The star join\n" + s.StarQuery + "\n"
		}
		if s.LoadScript != "" {
			text += "\n-- A load\n" + s.LoadScript + "\n"
		}
		return c.printDocument(text)
	}
	return cmd
}
