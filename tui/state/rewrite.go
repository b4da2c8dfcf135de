package state

import (
	"dimly/etl/job"
	"dimly/etl/value"
)

// Rewrite is a rebuild or a retraction for the RewriteStep screen to preview.
type Rewrite struct {
	// Job replaces the project's job only if a rebuild is run, so that leaving the preview changes nothing.
	Job             *job.Job
	RetractedLoadID int           // 0 for a rebuild
	FocusKey        []value.Value // the key for Versions to select afterwards, or nil
}

// TableRevision identifies a table, and the writes that the workbench has made to it.
type TableRevision struct {
	tableID    string
	writeCount int
}

type rewriteState struct {
	// Rewrite is nil until OpenRewrite. A pointer identifies one opening of the screen.
	Rewrite *Rewrite
	// StoredJob is the job of the table's last write, as of StoredJobRevision. It is nil unless the table can be rebuilt.
	StoredJob         *job.Job
	StoredJobRevision TableRevision
}

// GetTableRevision returns the current revision of the job's table.
func (s *State) GetTableRevision() TableRevision { return TableRevision{s.GetTableID(), s.writeCount} }

// OpenRewrite opens the preview of r.
func (s *State) OpenRewrite(r Rewrite) {
	s.Rewrite = &r
	s.OpenAuxiliaryScreen(RewriteStep)
}
