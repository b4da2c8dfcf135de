package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
)

func newQueryCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "query JOB SQL",
		Short: "Run one read-only SQL query",
		Long: `Runs one query on the job's SQLite database, or on a database given in place of
the job. A statement that would write, or attach another file, is refused.`,
		Example: `  dimly query stores.yaml "SELECT bank, count(*) FROM dim_store GROUP BY 1"
  dimly query warehouse.db "SELECT * FROM dim_store" -o stores.json`,
		Args: requireArgs(2, "JOB", "SQL"),
	}
	resolver, out := addJobFlags(cmd), addOutputFlags(c, cmd)
	resolver.isReadOnly = true

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		j := job.New()
		j.Database = args[0]
		if _, err := os.Stat(args[0]); errors.Is(err, fs.ErrNotExist) && !slices.Contains([]string{".yaml", ".yml"}, filepath.Ext(args[0])) {
			return fault.New(fault.Usage, "no such job file or database").WithLocation(args[0], 0).WithHint("Give a job, or a SQLite database that exists.")
		}
		if !etl.IsDatabase(args[0]) || resolver.database != "" {
			if j, err = resolver.resolveJob(args[0]); err != nil {
				return err
			}
		}
		return out.writeRows(cmd.Context(), j, nil, func(r *rowWriter) error {
			return etl.RunQuery(cmd.Context(), j, args[1], func(names []string) { r.writeHeader(names) }, r.writeRow)
		})
	}
	return cmd
}
