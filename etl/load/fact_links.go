package load

import (
	"context"
	"fmt"
	"slices"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/schema"
	"dimly/etl/store"
)

// DescribeLinkMismatch returns a message if the stored facts are not keyed by the links of the job file j, and else "".
func DescribeLinkMismatch(ctx context.Context, database store.Store, j *job.Job) (message string, err error) {
	if !j.IsFact() || j.Path == "" {
		return "", nil
	}
	err = store.RunTableTx(ctx, database, j, store.ModePreview, func() {}, func(_ store.Tx, table store.Table) error {
		facts, isFactTable := table.(store.FactTable)
		if !isFactTable || len(table.GetMetadata().Loads) == 0 || facts.IsEmpty() {
			return nil
		}
		links, err := facts.OpenLinks()
		var columns []string
		for _, link := range links {
			if link.IsChanged {
				columns = append(columns, link.Column)
			}
		}
		if len(columns) > 0 {
			message = fmt.Sprintf("the job's links differ from those of the table's last load, in %s. "+
				"Its next load re-keys the stored facts; `dimly load --reload` does so without a new file.", fault.FormatNames(columns))
		}
		return err
	})
	if err != nil && fault.GetKind(err) == fault.Usage {
		return "the job cannot load the table: " + err.Error(), nil
	}
	return message, err
}

// buildDroppedLinkGuard returns the guard of a job that lacks a link of the last load and has another source, or nil.
// A table has one set of links, so the keys of the other job's link would stop following their dimension.
func (f *factExecutor) buildDroppedLinkGuard() (guard *fault.Error, err error) {
	if len(f.Loads) == 0 || f.table.IsEmpty() {
		return nil, nil
	}
	lastJob, err := f.table.ReadJob(len(f.Loads))
	if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(lastJob.Links, func(link job.Link) bool {
		return !slices.ContainsFunc(f.Job.Links, func(other job.Link) bool { return schema.EqualNames(other.Column, link.Column) })
	})
	if index >= 0 && lastJob.Source.Path != "" && f.Job.Source.Path != "" && !lastJob.Source.HasSameLocation(f.Job.Source) {
		guard = fault.New(fault.Refused, "load %d, from a job with another source, has the link %s, which this job lacks",
			len(f.Loads), fault.Quote(lastJob.Links[index].Column)).WithLocation(f.Job.Path, 0).WithSetting("dimensions").
			WithHint("Give all the jobs of %s the same links. With --force, that column is no longer maintained.", f.Job.Table)
	}
	return guard, nil
}
