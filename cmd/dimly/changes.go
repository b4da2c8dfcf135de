package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/changepage"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/etl/value"
)

// loadNumber is a load's ID as a flag or an argument. It is 0 if none was given.
type loadNumber int

func (n *loadNumber) String() string { return strconv.Itoa(int(*n)) }

func (n *loadNumber) Type() string { return "number" }

func (n *loadNumber) Set(text string) error {
	number, err := strconv.Atoi(text)
	if err != nil || number < 1 {
		return errors.New("expected a load's number, as `dimly loads` prints it")
	}
	*n = loadNumber(number)
	return nil
}

// readPastLoads is readDimension for a feature that needs each load's rows. It refuses other stores before it connects.
func (r *jobResolver) readPastLoads(path, feature string, fn func(*job.Job, *etl.Dimension) error) error {
	j, err := r.resolveJob(path)
	if err != nil {
		return err
	}
	if !etl.GetCapabilities(j).HasRowAccess {
		return fault.New(fault.Usage, "%s is not available on Spark, whose journal does not keep each load's rows", feature).
			WithHint("`dimly diff` compares two times, and `dimly show --at` prints the versions of one.")
	}
	d, err := etl.Open(j)
	if err != nil {
		return err
	}
	return fn(j, d)
}

func newChangesCommand(c *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "changes JOB [LOAD]",
		Short: "Print what one load changed, or write it as an HTML report",
		Long: `Prints the changes that a load made, old → new, by member. LOAD is a number from
"dimly loads", by default the last. Later loads do not alter the result.

An output file named *.html is one self-contained page with counts and charts.`,
		Example: "  dimly changes stores.yaml\n  dimly changes stores.yaml 2 --label city --format csv\n  dimly changes stores.yaml -o report.html",
		Args:    requireArgs(1, "JOB", "LOAD"),
	}
	printer := &changePrinter{}
	cmd.Flags().StringVar(&printer.labelColumn, "label", "", "the `COLUMN` that names a member (default: a name-like field)")
	resolver := addReaderFlags(cmd)
	printer.output = addOutputFlags(c, cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var load loadNumber
		if len(args) > 1 {
			if err := load.Set(args[1]); err != nil {
				return fault.New(fault.Usage, "LOAD is %s: %w", fault.Quote(args[1]), err)
			}
		}
		return resolver.readPastLoads(args[0], "changes", func(j *job.Job, d *etl.Dimension) error {
			printer.job, printer.dimension = j, d
			return printer.printLoad(cmd.Context(), int(load))
		})
	}
	return cmd
}

// changePrinter prints one load's changes in any format.
type changePrinter struct {
	output      *outputTarget
	job         *job.Job
	dimension   *etl.Dimension
	changes     *etl.Changes
	labelColumn string // "" for none
	counts      etl.ChangeCounts
}

// printLoad prints the load with the ID load, or if that is 0, the last.
func (p *changePrinter) printLoad(ctx context.Context, load int) error {
	loads, err := p.dimension.ListLoads(ctx)
	if err != nil {
		return err
	}
	if p.changes, err = p.dimension.OpenChanges(ctx, cmp.Or(load, len(loads))); err != nil {
		return err
	}
	if p.labelColumn, err = p.changes.ResolveLabelColumn(p.labelColumn); err != nil {
		return err
	}
	switch {
	case p.output.format == "" && changepage.IsPagePath(p.output.path):
		err = p.output.writeStream(ctx, p.job, nil, func(w io.Writer) (err error) {
			p.counts, err = changepage.WritePage(ctx, w, changepage.Input{Table: p.job.Table, Loads: loads, Changes: p.changes, LabelColumn: p.labelColumn})
			return err
		})
	case p.output.getFormat() == formatTable:
		err = p.output.writeStream(ctx, p.job, nil, func(w io.Writer) error { return p.writeText(ctx, w) })
	default:
		err = p.output.writeRows(ctx, p.job, nil, func(r *rowWriter) error { return p.writeRows(ctx, r) })
	}
	if err == nil {
		p.printCounts()
	}
	return err
}

func (p *changePrinter) scanChanges(ctx context.Context, write func(etl.Change) error) error {
	return p.changes.ScanChanges(ctx, p.labelColumn, func(change etl.Change) error {
		p.counts.AddChange(change)
		return write(change)
	})
}

func (p *changePrinter) writeRows(ctx context.Context, r *rowWriter) error {
	names := p.dimension.ListKeyNames()
	keyCount := len(names)
	names = append(names, cmp.Or(p.labelColumn, "label"))
	header := slices.Concat([]string{"change"}, names, []string{"field", "old", "new"})
	r.writeHeader(header)
	row := make([]value.Value, len(header))
	return p.scanChanges(ctx, func(change etl.Change) error {
		clear(row)
		row[0], row[1+keyCount] = newTextCell(change.Outcome), change.Label
		copy(row[1:], change.Key)
		fields := filterChangedFields(change.Fields)
		if len(fields) == 0 {
			fields = []etl.FieldChange{{}} // a change without values still needs one row
		}
		for _, field := range fields {
			copy(row[1+len(names):], []value.Value{newTextCell(field.Name), field.OldValue, field.NewValue})
			if err := r.writeRow(row); err != nil {
				return err
			}
		}
		return nil
	})
}

func (p *changePrinter) writeText(ctx context.Context, w io.Writer) error {
	buffered, width := bufio.NewWriter(w), measureFieldNameWidth(p.dimension.Columns())
	err := p.scanChanges(ctx, func(change etl.Change) error {
		_, err := buffered.WriteString(formatLoadChange(p.output.getStyler(), width, change))
		return err
	})
	return cmp.Or(err, buffered.Flush())
}

// formatLoadChange formats one change for table output: the member and the outcome, and then its fields.
func formatLoadChange(p styler, width int, change etl.Change) string {
	symbol := change.Outcome.GetSymbol()
	heading := symbol + " " + display.FormatKey(change.Key)
	if !change.Label.IsNull() {
		heading += " " + display.FormatValue(change.Label)
	}
	heading += "  " + string(change.Outcome)
	if change.Time != "" {
		heading += " at " + display.FormatTime(change.Time)
	}
	if change.Reason != "" {
		heading += " (" + change.Reason + ")"
	}
	var b strings.Builder
	b.WriteString(p.applyStyle(map[string]textStyle{"+": styleGreen, "~": styleYellow, "-": styleRed}[symbol], heading) + "\n")
	for _, field := range filterChangedFields(change.Fields) {
		text := formatChange(field.OldValue, field.NewValue)
		if change.Outcome == etl.New {
			text = display.FormatValue(field.NewValue)
		}
		b.WriteString("    " + formatLabel(field.Name, width) + text + "\n")
	}
	return b.String()
}

func (p *changePrinter) printCounts() {
	var parts []string
	for _, outcome := range report.ListChangeOutcomes() {
		if count := p.counts.ByOutcome[outcome]; count > 0 {
			parts = append(parts, fault.FormatNumber(count)+" "+string(outcome))
		}
	}
	entry := p.changes.Entry
	title := fmt.Sprintf("Load %d, as of %s", entry.LoadID, display.FormatTime(entry.LoadTime))
	if entry.IsRewrite() {
		title = fmt.Sprintf("Entry %d, %s", entry.LoadID, entry.DescribeRewrite())
	} else if entry.RetractingLoadID != 0 {
		title += " and since " + entry.DescribeRewrite()
	}
	p.output.console.printMessage("%s: %s.", title, cmp.Or(strings.Join(parts, ", "), "nothing changed"))
}
