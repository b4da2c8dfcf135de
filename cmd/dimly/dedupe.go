package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

func newDedupeCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dedupe JOB [FILE]",
		Short: "Show duplicate rows, which of them are kept, and why",
		Long: `Runs the job's steps on its source, or on FILE ("-" is stdin), and prints three lists:
identical rows, one key with different values, and different keys that look alike.
It changes neither the job nor the database.`,
		Example: `  dimly dedupe stores.yaml
  dimly dedupe stores.yaml stores_2024-12-30.csv --by address,city
  dimly dedupe stores.yaml -o duplicates.csv`,
		Args: requireArgs(1, "JOB", "FILE"),
	}
	var in etl.StepsInput
	var similarityColumns []string
	cmd.Flags().StringVar(&in.LoadTime, "at", "", "the `TIME` that load_date returns (default: now)")
	cmd.Flags().StringSliceVar(&similarityColumns, "by", nil, "also suggest keys whose `COLUMNS` look alike")
	out := addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		j, err := (&jobResolver{}).resolveJob(args[0])
		if err != nil {
			return err
		}
		in.Stdin = c.newStdinReader(ctx)
		if len(args) > 1 {
			in.Path = args[1]
		}
		d, err := etl.FindDuplicates(ctx, j, in, similarityColumns)
		if err != nil {
			return err
		}
		defer d.Close()
		p := &duplicatesPrinter{out: out, duplicates: d}
		if out.getFormat() == formatTable {
			err = out.writeStream(cmd.Context(), j, args[1:], func(w io.Writer) error { return p.writeGroups(ctx, w) })
		} else {
			err = out.writeRows(cmd.Context(), j, args[1:], func(r *rowWriter) error { return p.writeRows(ctx, r) })
		}
		if err != nil {
			return err
		}
		c.printMessages(p.duplicates.DescribeSkipped())
		return p.printSummary(ctx, args[0], j)
	}
	return cmd
}

type duplicatesPrinter struct {
	out             *outputTarget
	duplicates      *etl.DuplicateReview
	omittedRowCount int // rows omitted from oversized groups
}

func (p *duplicatesPrinter) writeRows(ctx context.Context, r *rowWriter) (err error) {
	r.writeHeader(p.duplicates.BuildTableHeader())
	p.omittedRowCount, err = p.duplicates.WriteTable(ctx, r.writeRow)
	return err
}

// writeGroups writes each group as a table of its matched and differing columns.
func (p *duplicatesPrinter) writeGroups(ctx context.Context, w io.Writer) error {
	groupCount := 0
	for _, list := range etl.GetDuplicateLists() {
		if count, _ := p.duplicates.CountGroups(list); count > 0 {
			fmt.Fprintf(w, "%s\n\n", p.out.getStyler().applyStyle(styleBold, list.String()+": "+fault.FormatCount(count, "group")))
		}
		err := p.duplicates.VisitGroups(ctx, list, func(g *etl.DuplicateGroup) error {
			groupCount++
			return p.writeGroup(w, groupCount, g)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *duplicatesPrinter) writeGroup(w io.Writer, number int, g *etl.DuplicateGroup) error {
	heading := stylePlain
	if g.IsUndecided {
		heading = styleYellow
	}
	fmt.Fprintln(w, p.out.getStyler().applyStyle(heading, "Group "+strconv.Itoa(number)+": "+value.SanitizeForTerminal(g.Explanation)))
	visible := g.ListRelevantColumns()
	names := p.duplicates.GetColumnNames(visible)
	for i, index := range visible {
		if slices.Contains(g.DifferingColumnIndexes, index) {
			names[i] = "~" + names[i]
		}
	}
	t := p.out.newTable(w, append([]string{"line", "outcome"}, names...), []int{0})
	for i, row := range g.Rows {
		cells := []value.Value{newOrdinalCell(row.Line), newTextCell(g.FormatOutcome(i))}
		for _, index := range visible {
			cells = append(cells, newTextCell(row.Cells[index]))
		}
		if err := t.writeRow(cells); err != nil {
			return err
		}
	}
	if err := t.finishOutput(); err != nil {
		return err
	}
	p.omittedRowCount += g.OmittedRowCount
	if g.OmittedRowCount > 0 {
		fmt.Fprintf(w, "and %s more\n", fault.FormatNumber(g.OmittedRowCount))
	}
	_, err := fmt.Fprintln(w)
	return err
}

func (p *duplicatesPrinter) printSummary(ctx context.Context, path string, j *job.Job) error {
	c, d := p.out.console, p.duplicates
	identicalCount, _ := d.CountGroups(etl.IdenticalRows)
	repeatedCount, undecidedCount := d.CountGroups(etl.RepeatedKeys)
	similarCount, suggestedCount := d.CountGroups(etl.SimilarKeys)
	c.printMessage("Read %s. Groups: %s of identical rows, %s of one key, %s of keys that look alike.",
		fault.FormatCount(d.RowCount, "row"), fault.FormatNumber(identicalCount), fault.FormatNumber(repeatedCount), fault.FormatNumber(similarCount))
	if len(j.Steps) > 0 || d.BadRowCount > 0 {
		c.printMessage("Left out: %s by dedupe steps, %s by filters, %s bad.",
			fault.FormatNumber(d.DroppedCount), fault.FormatNumber(d.FilteredCount), fault.FormatNumber(d.BadRowCount))
	}
	if len(d.SuggestionColumns) > 0 {
		c.printMessage("Keys were compared by %s; --by names other columns.", strings.Join(d.SuggestionColumns, ", "))
	}
	if p.omittedRowCount > 0 {
		c.printMessage("Long groups have %s more. `dimly load --dry-run --dropped FILE` lists every dropped row.", fault.FormatCount(p.omittedRowCount, "row"))
	}
	if suggestedCount > 0 {
		c.printMessage("Undecided, and so loaded in full: %s. Decide in the workbench: dimly %s", fault.FormatCount(suggestedCount, "group"), path)
	}
	resolutions, err := d.ListConflictResolutions(ctx)
	if len(resolutions) > 0 {
		c.printStyledMessage(styleYellow, "A load would be refused for %s. Choose rows in the workbench, or change the job:", fault.FormatCount(undecidedCount, "repeated key"))
	}
	for _, resolution := range resolutions {
		c.printMessage("  %s", resolution.Label)
		c.printStyledMessage(styleFaint, "      %s", resolution.Setting)
	}
	return err
}
