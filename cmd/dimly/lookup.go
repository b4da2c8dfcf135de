package main

import (
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/job"
)

func newLookupCommand(c *console) *cobra.Command {
	var request etl.LookupRequest
	var keys []string
	cmd := &cobra.Command{
		Use:   "lookup JOB FILE",
		Short: "Add technical (surrogate) keys to the rows of a fact file",
		Long: `Copies FILE's rows ("-" is stdin), adding the technical key of the version valid
at each row's date, or 0 on a miss. FILE may be any source, such as a workbook or
a database with --query. The dimension is not changed.`,
		Example: `  dimly lookup stores.yaml orders.csv --date order_date --take bank
  dimly lookup stores.yaml orders.csv --as store_sk -o facts.csv`,
		Args: requireArgs(2, "JOB", "FILE"),
	}
	cmd.Flags().StringVar(&request.DateColumn, "date", "", "the file's date `COLUMN` (default: use the open versions)")
	cmd.Flags().StringArrayVar(&keys, "key", nil, "a key column and its name in the file, as `DIM=FILE`")
	cmd.Flags().StringArrayVar(&request.AddedColumns, "take", nil, "also add the dimension's `COLUMN`; repeat it for more")
	cmd.Flags().StringVar(&request.OutputName, "as", "", "the added technical key's column `NAME` (default: as in the table)")
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)
	addReadFlags(cmd, &request.Format)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if request.Keys, err = parseKeyPairs(keys); err != nil {
			return err
		}
		request.File, request.Stdin = job.ExpandVariables(args[1]), c.newStdinReader(cmd.Context())
		progress := c.newProgressBar()
		if !out.isTerminal() { // the progress bar would be interleaved with the rows
			request.OnProgress = progress.drawProgress
		}
		return resolver.readDimension(args[0], func(j *job.Job, d *etl.Dimension) error {
			var found etl.LookupResult
			err := out.writeRows(cmd.Context(), j, args[1:], func(r *rowWriter) (err error) {
				defer progress.clearLine()
				sink := &export.LookupSink{WriteHeader: func(names []string) { r.writeHeader(names, 0) }, WriteRow: r.writeRow}
				found, err = d.LookUpFacts(cmd.Context(), request, sink)
				return rewriteHintForFlag(cmd, err)
			})
			if err == nil {
				printLookupSummary(c, found)
			}
			return err
		})
	}
	return cmd
}

func printLookupSummary(c *console, found etl.LookupResult) {
	c.printMessage("Looked up %s: %s found, %s missed.",
		fault.FormatCount(found.RowCount, "row"), fault.FormatNumber(found.RowCount-found.MissCount), fault.FormatNumber(found.MissCount))
	c.printMessages(found.Notes)
	if found.RowCount > 0 && found.MissCount == found.RowCount {
		c.printStyledMessage(styleYellow, "No row was found. Check the key column and the dates: as text, 007, 7 and 7.0 are three keys.")
	}
}

func parseKeyPairs(pairs []string) (map[string]string, error) {
	keys := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		inTable, inFile, _ := strings.Cut(pair, "=")
		if inTable == "" || inFile == "" {
			return nil, fault.New(fault.Usage, "--key %s does not name two columns", fault.Quote(pair)).
				WithHint("Write the dimension's column, then the file's: --key store_id=StoreID.")
		}
		if _, repeated := keys[inTable]; repeated {
			return nil, fault.New(fault.Usage, "--key gives %s twice", fault.Quote(inTable))
		}
		keys[inTable] = inFile
	}
	return keys, nil
}
