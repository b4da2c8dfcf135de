package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/job"
)

type loadRunner struct {
	console       *console
	loadTime      string
	seriesOptions etl.SeriesOptions
	isDryRun      bool
	isForced      bool
	allowsReload  bool
	printsJSON    bool
	droppedPath   string

	job                  *job.Job
	droppedWriter        *export.Writer // nil without --dropped
	reportCount          int            // loads that produced a report
	skippedCount         int            // reports of skipped reruns
	loadedFileCount      int            // a pattern's loaded files that no message has counted yet
	hasPrintedReport     bool
	wasLastSourceSkipped bool // the last report was of a skipped source
}

func newLoadCommand(c *console) *cobra.Command {
	l := &loadRunner{console: c}
	cmd := &cobra.Command{
		Use:   "load JOB [FILE...]",
		Short: "Load files into the dimension",
		Long: `Loads the job's source, or the files given ("-" is stdin), as one load. A load is
one transaction. Give each load the time that its data is from. In SQLite, loads
may come in any order. A source that was already loaded at the same time is
skipped. A pattern loads its new files, as of the dates in their names.`,
		Example: `  dimly load stores.yaml --at 2024-12-23
  dimly load stores.yaml stores_2024-12-30.csv --at 2024-12-30 --dry-run
  dimly load stores.yaml stores_*.csv --at-from-name --json`,
		Args: requireArgs(1, "JOB", "FILE..."),
	}
	flags := cmd.Flags()
	flags.StringVar(&l.loadTime, "at", "", "the `TIME` that the data is from (default: now)")
	flags.BoolVar(&l.seriesOptions.UsesFileNameDates, "at-from-name", false, "make one load for each date in the files' names")
	flags.StringVar(&l.seriesOptions.DateColumn, "at-from-column", "", "make one load for each time in this `COLUMN` of stacked snapshots")
	flags.BoolVar(&l.isDryRun, "dry-run", false, "show what would change, and load nothing")
	flags.BoolVar(&l.isForced, "force", false, "override the guards that a refusal names")
	flags.BoolVar(&l.allowsReload, "reload", false, "read a source again that was already loaded at its time")
	flags.BoolVar(&l.printsJSON, "json", false, "print one JSON object for each load")
	flags.StringVar(&l.droppedPath, "dropped", "", "list rejected, duplicate and filtered rows in `FILE`")
	resolver := addJobFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := checkTimeFlags(cmd); err != nil {
			return err
		}
		if l.loadTime == etl.NowKeyword {
			l.seriesOptions.UsesClock = true
			l.loadTime = "" // the engine's clock never gives two loads the same time
		}
		if l.job, err = resolver.resolveJob(args[0]); err != nil {
			return err
		}
		if l.droppedPath != "" {
			return l.runWithDroppedFile(cmd.Context(), args[1:], func() error { return l.loadSeries(cmd.Context(), args[1:]) })
		}
		return l.loadSeries(cmd.Context(), args[1:])
	}
	return cmd
}

func checkTimeFlags(cmd *cobra.Command) error {
	given := slices.DeleteFunc([]string{"at", "at-from-name", "at-from-column"}, func(name string) bool {
		flag := cmd.Flags().Lookup(name)
		return flag.Value.String() == flag.DefValue
	})
	if len(given) > 1 {
		return fault.New(fault.Usage, "--%s and --%s both set the load's time", given[0], given[1]).WithHint("Give one of them.")
	}
	return nil
}

// loadSeries runs the loads that files and the flags stand for. It stops at the first that fails.
func (l *loadRunner) loadSeries(ctx context.Context, files []string) error {
	series, err := etl.PlanSeries(ctx, etl.Request{
		Job: l.job, Files: files, Stdin: l.console.newStdinReader(ctx), LoadTime: l.loadTime, IsForced: l.isForced, AllowsReload: l.allowsReload,
		KeepsDroppedRows: l.droppedWriter != nil,
	}, l.seriesOptions)
	if err != nil {
		return err
	}
	defer series.Close()
	requests := series.Requests
	if len(requests) == 0 {
		l.console.printMessage("Nothing to do: no file matches %s.", l.job.Source.Path)
	}
	if l.isDryRun && len(requests) > 1 {
		l.console.printMessage("Each date is compared with the table as it is now, not with the date before.")
	}
	l.loadedFileCount = series.LoadedFileCount
	for i, request := range requests {
		if err := l.runLoad(ctx, request); err != nil {
			if l.isDryRun || len(requests) == 1 {
				return err
			}
			return &partialError{err, describeProgress(requests, i, l.skippedCount)}
		}
	}
	if l.skippedCount > 0 && l.seriesOptions.DateColumn != "" && !l.printsJSON {
		l.console.printMessage("Skipped %s: already loaded. --reload reads them again.", fault.FormatCount(l.skippedCount, "snapshot"))
	}
	if l.loadedFileCount > 0 && !l.printsJSON {
		l.console.printMessage("Skipped %s: already loaded.", fault.FormatCount(l.loadedFileCount, "other file"))
	}
	return nil
}

func (l *loadRunner) runLoad(ctx context.Context, request etl.Request) error {
	progress := l.console.newProgressBar()
	request.OnProgress = progress.drawProgress
	run := etl.Load
	if l.isDryRun {
		run = etl.Preview
	}
	report, err := run(ctx, request)
	progress.clearLine()
	if report == nil {
		return err
	}
	defer report.Close()
	l.reportCount++
	if report.EarlierLoadID != 0 {
		l.skippedCount++
	}
	if err == nil { // a refused load has a report only for its dropped rows
		if err := l.printReport(ctx, report); err != nil {
			return err
		}
	}
	if err := l.writeDroppedRows(report); err != nil && !isClosedPipe(err) {
		return err
	}
	if report.Refusal != nil {
		return report.Refusal
	}
	return nil
}

// partialError is the failure of one load among several.
type partialError struct {
	cause        error
	progressNote string
}

func (e *partialError) Error() string { return e.cause.Error() + "\n" + e.progressNote }

func (e *partialError) Unwrap() error { return e.cause }

func describeProgress(requests []etl.Request, doneCount, skippedCount int) string {
	if doneCount == 0 {
		return fmt.Sprintf("Stopped at %s. None of the %d dates was loaded.", requests[0].LoadTime, len(requests))
	}
	if skippedCount > 0 {
		return fmt.Sprintf("Stopped at %s. Loaded %d and skipped %d of %d dates.", requests[doneCount].LoadTime, doneCount-skippedCount, skippedCount, len(requests))
	}
	return fmt.Sprintf("Stopped at %s. Loaded %d of %d dates, up to %s.", requests[doneCount].LoadTime, doneCount, len(requests), requests[doneCount-1].LoadTime)
}
