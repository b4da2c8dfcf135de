package project

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/report"
)

// RunStatus is how a job ended.
type RunStatus string

// The statuses of a job.
const (
	RunLoaded   RunStatus = "loaded"
	RunUpToDate RunStatus = "up to date"
	RunFailed   RunStatus = "failed"  // or refused
	RunSkipped  RunStatus = "skipped" // a job of one of its dimensions, or of the database that it queries, failed
)

// RunOptions configures Project.Run. Each callback may be nil, and an error of one ends the run.
type RunOptions struct {
	IsDryRun   bool
	OnProgress func(*Table, report.Progress)
	OnLoad     func(*Table, *load.Report) error // the report is closed afterwards
	OnResult   func(RunResult) error
}

// RunResult is what a run did for one job.
type RunResult struct {
	Table     *Table
	Status    RunStatus
	LoadCount int           // a failed job keeps the loads before the one that failed
	Counts    report.Counts // summed over those
	Warning   string        // set if the job is up to date, but its links differ from the stored ones
	Err       error
}

type runner struct {
	*Project
	RunOptions
	copies      databaseCopies // of a dry run
	results     []RunResult
	callbackErr error
}

// Run loads what is new for each job, in order. Each load is a transaction of its own. A job's error is in its result, and skips the
// jobs that depend on it. A dry run loads into temporary copies of the SQLite databases, so each load sees the effect of those before it.
func (p *Project) Run(ctx context.Context, o RunOptions) ([]RunResult, error) {
	if !p.CanRun() {
		return nil, fault.New(fault.Usage, "this is a database, which has no job files to run").WithLocation(p.Location, 0).
			WithHint("Give the directory that holds the jobs.")
	}
	r := &runner{Project: p, RunOptions: o}
	defer r.copies.removeAll()
	for i := range p.Tables {
		if p.Tables[i].JobPath == "" {
			continue
		}
		result := r.runJob(ctx, &p.Tables[i])
		r.results = append(r.results, result)
		if r.callbackErr == nil && ctx.Err() == nil && o.OnResult != nil {
			r.callbackErr = o.OnResult(result)
		}
		if err := errors.Join(ctx.Err(), r.callbackErr); err != nil {
			return r.results, err
		}
	}
	return r.results, nil
}

func (r *runner) runJob(ctx context.Context, t *Table) RunResult {
	result := RunResult{Table: t, Status: RunUpToDate, Err: t.jobErr}
	if index := slices.IndexFunc(r.results, func(other RunResult) bool { return other.Err != nil && r.dependsOn(t, other.Table) }); index >= 0 {
		failed := r.results[index]
		result.Status = RunSkipped
		result.Err = fault.New(fault.GetKind(failed.Err), "it depends on %s, which did not finish", filepath.Base(failed.Table.JobPath))
		return result
	}
	if result.Err == nil {
		result.Err = r.loadPending(ctx, &result)
	}
	if result.Err == nil && result.Status == RunUpToDate {
		result.Warning, result.Err = load.DescribeLinkMismatch(ctx, r.selectStore(t.Job), r.copies.redirectJob(t.Job))
	}
	if result.Err != nil {
		result.Status, result.Err = RunFailed, r.copies.restoreLocation(result.Err, t.Database)
	}
	return result
}

// dependsOn reports whether t queries other's database, or links to its table.
func (r *runner) dependsOn(t, other *Table) bool {
	return isSameDatabase(t.getSourceLocation(), other.Database) || slices.ContainsFunc(t.Links, func(link Link) bool {
		return link.TableIndex >= 0 && &r.Tables[link.TableIndex] == other || other.isTable(t.Database, link.Table)
	})
}

func (r *runner) loadPending(ctx context.Context, result *RunResult) error {
	t := result.Table
	request := load.Request{Job: r.copies.redirectJob(t.Job)}
	if r.OnProgress != nil {
		request.OnProgress = func(p report.Progress) { r.OnProgress(t, p) }
	}
	series, err := load.PlanPending(ctx, r.selectStore(t.Job), request)
	if err != nil {
		return err
	}
	defer series.Close()
	run := load.Run
	if r.IsDryRun && job.IsAddress(t.Database) {
		run = load.Preview
	} else if r.IsDryRun && r.copies.findCopy(t.Database) == "" && len(series.Requests) > 0 {
		if err := r.copies.addCopy(ctx, t.Database); err != nil {
			return err
		}
		return r.loadPending(ctx, result)
	}
	for _, request := range series.Requests {
		loaded, err := run(ctx, r.selectStore(t.Job), request)
		if err != nil {
			return err
		}
		if err := r.recordLoad(result, loaded); err != nil {
			return err
		}
	}
	return nil
}

// recordLoad adds a load to result, and closes its report.
func (r *runner) recordLoad(result *RunResult, loaded *load.Report) error {
	defer loaded.Close()
	switch {
	case loaded.Refusal != nil:
		return loaded.Refusal
	case loaded.EarlierLoadID != 0:
		return nil
	case r.IsDryRun:
		loaded.LoadID, loaded.Database = 0, result.Table.Database
	}
	result.Status = RunLoaded
	result.LoadCount++
	result.Counts.ReadCount += loaded.ReadCount
	for _, outcome := range []report.Outcome{
		report.New, report.Versioned, report.Overwritten, report.Unchanged, report.Deleted, report.Duplicate, report.Filtered, report.Rejected, report.Closed,
	} {
		*result.Counts.GetCounter(outcome) += loaded.GetCount(outcome)
	}
	if r.OnLoad != nil {
		r.callbackErr = r.OnLoad(result.Table, loaded)
	}
	return r.callbackErr
}
