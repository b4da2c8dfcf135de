package etl

import (
	"context"
	"path/filepath"

	"dimly/etl/profile"
	"dimly/etl/project"
)

// The types of a project.
//
//nolint:revive // aliases, which their own package documents
type (
	Project      = project.Project
	ProjectTable = project.Table
	ProjectLink  = project.Link
	TableKind    = project.TableKind
	RunOptions   = project.RunOptions
	RunResult    = project.RunResult
	RunStatus    = project.RunStatus
	FactProposal = project.FactProposal
)

// The kinds of a project's table.
const (
	DimensionTable = project.DimensionTable
	FactTable      = project.FactTable
	CalendarTable  = project.CalendarTable
)

// The statuses of a job after a run.
const (
	RunLoaded   = project.RunLoaded
	RunUpToDate = project.RunUpToDate
	RunFailed   = project.RunFailed
	RunSkipped  = project.RunSkipped
)

// OpenProject is project.Open with each job's store.
func OpenProject(ctx context.Context, location string) (*Project, error) {
	return project.Open(ctx, location, selectStore)
}

// ReadProject is OpenProject followed by Project.ReadStatus.
func ReadProject(ctx context.Context, location string) (*Project, error) {
	p, err := OpenProject(ctx, location)
	if err != nil {
		return nil, err
	}
	return p, p.ReadStatus(ctx)
}

// ProposeFactJob is ProposeJob for a fact job that will be saved at jobPath. It finds the dimensions among the jobs of that directory.
func ProposeFactJob(ctx context.Context, path string, p *Profile, keys []string, jobPath string) (*FactProposal, error) {
	draft, err := profile.DraftFactJob(ctx, path, p, keys)
	if err != nil {
		return nil, err
	}
	jobs, err := OpenProject(ctx, filepath.Dir(jobPath))
	if err != nil {
		return nil, err
	}
	return jobs.ProposeFactJob(ctx, draft)
}

// RunProject is Project.Run.
func RunProject(ctx context.Context, p *Project, o RunOptions) ([]RunResult, error) {
	return p.Run(ctx, o)
}
