package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"dimly/etl"
	"dimly/etl/fault"
)

type projectRunner struct {
	loadRunner
	loads []loadJSON // of the current job
}

// jobJSON is what --json prints for a job.
type jobJSON struct {
	JobPath  string        `json:"job"`
	Database string        `json:"database,omitempty"`
	Table    string        `json:"table,omitempty"`
	IsDryRun bool          `json:"dry_run"`
	Status   etl.RunStatus `json:"status"`
	Loads    []loadJSON    `json:"loads"`
	Warning  string        `json:"warning,omitempty"`
	Error    string        `json:"error,omitempty"`
}

func newRunCommand(c *console) *cobra.Command {
	r := &projectRunner{}
	r.console = c
	cmd := &cobra.Command{
		Use:   "run [DIRECTORY]",
		Short: "Load what is new for every job of a directory",
		Long: `Loads the new and changed sources of every job in DIRECTORY, or in the working
directory, dimensions before their facts. A file is loaded as of the date in its
name, or else as of now. A job that fails or is refused stops those that depend
on it, and the others still run. If nothing is new, nothing is written.`,
		Example: "  dimly run --dry-run\n  dimly run . --json",
		Args:    requireArgs(0, "DIRECTORY"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return r.runProject(cmd.Context(), append(args, ".")[0])
		},
	}
	cmd.Flags().BoolVar(&r.isDryRun, "dry-run", false, "show what would change, and load nothing")
	cmd.Flags().BoolVar(&r.printsJSON, "json", false, "print one JSON object for each job")
	return cmd
}

func (r *projectRunner) runProject(ctx context.Context, directory string) error {
	p, err := etl.OpenProject(ctx, directory)
	if err != nil {
		return err
	}
	if p.CanRun() && len(p.Tables) == 0 {
		return fault.New(fault.Usage, "this directory has no job file").WithLocation(directory, 0).
			WithHint("To start one from a data file: dimly init FILE -o job.yaml")
	}
	progress := r.console.newProgressBar()
	results, err := etl.RunProject(ctx, p, etl.RunOptions{
		IsDryRun:   r.isDryRun,
		OnProgress: func(_ *etl.ProjectTable, p etl.Progress) { progress.drawProgress(p) },
		OnLoad: func(t *etl.ProjectTable, report *etl.Report) error {
			progress.clearLine()
			return r.printLoad(ctx, t, report)
		},
		OnResult: func(result etl.RunResult) error {
			progress.clearLine()
			return r.printResult(result)
		},
	})
	progress.clearLine()
	if err != nil && len(results) > 0 && !r.isDryRun {
		return &partialError{err, "Stopped at " + results[len(results)-1].Table.JobPath + ". The loads before this one are kept."}
	}
	if err != nil {
		return err
	}
	return r.printSummary(results)
}

func (r *projectRunner) printLoad(ctx context.Context, t *etl.ProjectTable, report *etl.Report) error {
	r.job = t.Job
	if r.printsJSON {
		r.loads = append(r.loads, r.buildLoadJSON(report))
		return nil
	}
	r.printCounts(report)
	if err := r.printLinkCounts(report); err != nil {
		return err
	}
	return r.printNotes(ctx, report)
}

func (r *projectRunner) printResult(result etl.RunResult) error {
	t := result.Table
	if result.Status == etl.RunFailed {
		if r.hasPrintedReport {
			r.console.printMessage("")
		}
		r.hasPrintedReport = true
		r.console.printStyledMessage(styleBold, "Stopped %s", t.JobPath)
		r.console.printError(result.Err)
	}
	if !r.printsJSON {
		return nil
	}
	object := jobJSON{JobPath: t.JobPath, Database: t.Database, IsDryRun: r.isDryRun, Status: result.Status, Loads: append([]loadJSON{}, r.loads...)}
	object.Warning = result.Warning
	if t.Job != nil {
		object.Table = t.Name
	}
	if result.Err != nil {
		object.Error = result.Err.Error()
	}
	r.loads = nil
	if err := r.printJSONLine(object); !isClosedPipe(err) { // a closed pipe must not prevent the remaining loads
		return err
	}
	return nil
}

// printSummary prints a line for each job. If any did not finish, it returns an error of the lowest kind among theirs.
func (r *projectRunner) printSummary(results []etl.RunResult) error {
	var kind fault.Kind
	failedCount, loadCount, width := 0, 0, 0
	for _, result := range results {
		loadCount, width = loadCount+result.LoadCount, max(width, len([]rune(result.Table.JobPath)))
		if result.Err != nil {
			failedCount++
			kind = min(cmp.Or(kind, fault.Refused), fault.GetKind(result.Err))
		}
	}
	if !r.printsJSON {
		if r.hasPrintedReport {
			r.console.printMessage("")
		}
		for _, result := range results {
			style, symbol, text := r.describeResult(result)
			r.console.printStyledMessage(style, "%s %-*s  %s", symbol, width, result.Table.JobPath, text)
		}
		if loadCount+failedCount == 0 {
			r.console.printMessage("Nothing to do: no source has anything new.")
		} else if r.isDryRun {
			r.console.printMessage("This was a dry run. Nothing was written.")
		}
	}
	if failedCount == 0 {
		return nil
	}
	return fault.New(kind, "%d of %s did not finish", failedCount, fault.FormatCount(len(results), "job")).
		WithHint("Fix the cause and run again. `dimly load JOB` has the flags that an error names.")
}

func (r *projectRunner) describeResult(result etl.RunResult) (style textStyle, symbol, text string) {
	loads := fault.FormatCount(result.LoadCount, "load")
	switch result.Status {
	case etl.RunLoaded:
		return styleGreen, "+", fmt.Sprintf("%s into %s, %s read", loads, result.Table.Name, fault.FormatCount(result.Counts.ReadCount, "row"))
	case etl.RunSkipped:
		return styleYellow, "-", "skipped: " + result.Err.Error()
	case etl.RunFailed:
		words := []string{string(result.Status)}
		if fault.GetKind(result.Err) == fault.Refused {
			words[0] = "refused"
		}
		if result.LoadCount > 0 {
			words = append(words, "after", loads)
		}
		return styleRed, "!", strings.Join(words, " ")
	}
	if result.Warning != "" {
		return styleYellow, "!", "no new rows, but " + result.Warning
	}
	return stylePlain, " ", string(result.Status)
}
