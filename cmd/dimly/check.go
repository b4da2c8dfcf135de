package main

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

func newCheckCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check JOB",
		Short: "Verify a dimension's history, whichever tool created it",
		Long: `Verifies that each key's versions never overlap, are numbered 1..n in time order,
that at most one is open, and that the rows match their fingerprints. It prints
one row for each problem, and exits with status 3 if there is any. For another
tool's table, name its columns in a job. For a fact table, it verifies that every
key equals its lookup.`,
		Example: "  dimly check stores.yaml\n  dimly check stores.yaml --sql > repair.sql",
		Args:    requireArgs(1, "JOB"),
	}
	resolver, out := addReaderFlags(cmd), addOutputFlags(c, cmd)
	printsSQL := cmd.Flags().Bool("sql", false, "print SQL that repairs the problems, for you to read and run")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		check := func(j *job.Job, scan violationScanner) error {
			if *printsSQL {
				return printRepairSQL(cmd.Context(), c, j, scan)
			}
			return printViolations(cmd.Context(), out, j, scan)
		}
		return resolver.readTable(args[0],
			func(j *job.Job, facts *etl.Facts) error {
				linkMismatch, err := etl.DescribeLinkMismatch(cmd.Context(), j)
				if err != nil {
					return err
				}
				j.Keys = facts.GetJob().Keys
				return check(j, newFactScanner(facts, linkMismatch))
			},
			func(j *job.Job, d *etl.Dimension) error { return check(j, newDimensionScanner(d)) })
	}
	return cmd
}

// violationScanner calls visit for each problem of a table, and describes the table's size.
type violationScanner func(ctx context.Context, visit func(etl.Violation) error) (size string, err error)

func newDimensionScanner(d *etl.Dimension) violationScanner {
	return func(ctx context.Context, visit func(etl.Violation) error) (string, error) {
		keyCount, rowCount, err := d.ScanViolations(ctx, visit)
		return fault.FormatCount(keyCount, "key") + ", " + fault.FormatCount(rowCount, "row"), err
	}
}

func newFactScanner(facts *etl.Facts, linkMismatch string) violationScanner {
	return func(ctx context.Context, visit func(etl.Violation) error) (string, error) {
		if linkMismatch != "" {
			if err := visit(etl.Violation{Kind: "link", Description: linkMismatch}); err != nil {
				return "", err
			}
		}
		rowCount, err := facts.ScanViolations(ctx, visit)
		return fault.FormatCount(rowCount, "row"), err
	}
}

func printViolations(ctx context.Context, out *outputTarget, j *job.Job, scan violationScanner) error {
	var problemCount int
	var size, hint string
	idColumn := j.TechnicalKey
	if j.IsFact() {
		idColumn = job.FactRowColumn
	}
	err := out.writeRows(ctx, j, nil, func(r *rowWriter) (err error) {
		header := slices.Concat([]string{"problem"}, display.ListColumnNames(j.Keys), []string{idColumn, "detail"})
		if out.getFormat() != formatTable {
			r.writeHeader(header)
		}
		size, err = scan(ctx, func(p etl.Violation) error {
			problemCount++
			if problemCount == 1 && out.getFormat() == formatTable {
				r.writeHeader(header) // table output omits the header if there are no rows
			}
			if j.IsFact() && len(p.RepairSQL) > 0 {
				hint = "--sql prints the statements that repair the keys."
			}
			if p.Kind == etl.StaleFingerprint && hint == "" {
				hint = "Discard the fingerprints with this SQL, and the next load compares its file with the rows:\n  " + p.RepairSQL[0]
			}
			return r.writeRow(buildViolationRow(j, p))
		})
		return err
	})
	switch {
	case problemCount > 0 && isClosedPipe(err): // the exit status must not depend on the reader of the pipe
		return fault.New(fault.Refused, "%s has problems", describeTable(j))
	case err != nil:
		return err
	case problemCount > 0:
		return fault.New(fault.Refused, "%s has %s", describeTable(j), fault.FormatCount(problemCount, "problem")).WithHint("%s", hint)
	}
	out.console.printMessage("No problems in %s: %s.", describeTable(j), size)
	return nil
}

// printRepairSQL prints each problem as a SQL comment, followed by the statements that repair its key.
func printRepairSQL(ctx context.Context, c *console, j *job.Job, scan violationScanner) error {
	if !etl.GetCapabilities(j).HasRepairSQL {
		return fault.New(fault.Usage, "--sql is not supported by the database of %s", j.Table).WithHint("Leave it out to list the problems.")
	}
	var script strings.Builder
	_, err := scan(ctx, func(p etl.Violation) error {
		comment := p.Description
		if len(p.Key) > 0 {
			comment = j.FormatKey(p.Key) + ": " + comment
		}
		comment = strings.Join(strings.Fields(comment), " ") // a line break would end the comment
		script.WriteString(strings.Join(append([]string{"-- " + comment}, p.RepairSQL...), "\n") + "\n")
		return nil
	})
	if err != nil {
		return err
	}
	if script.Len() == 0 {
		c.printMessage("No problems in %s.", describeTable(j))
		return nil
	}
	return c.printDocument("BEGIN;\n" + script.String() + "COMMIT;\n")
}

func buildViolationRow(j *job.Job, p etl.Violation) []value.Value {
	technicalKeys := make([]string, len(p.SKs))
	for i, sk := range p.SKs {
		technicalKeys[i] = strconv.FormatInt(sk, 10)
	}
	return slices.Concat([]value.Value{newTextCell(p.Kind)}, buildKeyCells(j, p.Key),
		[]value.Value{newTextCell(strings.Join(technicalKeys, " ")), newTextCell(p.Description)})
}
