package rewrite

import (
	"slices"

	"dimly/etl/dimension"
	"dimly/etl/fault"
	"dimly/etl/journal"
)

func (w *rewriter) planRetraction() error {
	m, id := w.oldMetadata, w.request.RetractedLoadID
	if id < 1 || id > len(m.Loads) {
		return fault.New(fault.Usage, "%s has no load %d", m.Job.Table, id).WithLocation(w.report.Database, 0).
			WithHint("`dimly loads` lists its loads, from 1 to %d.", len(m.Loads))
	}
	retracted := &m.Loads[id-1]
	if retracted.Rewrite != nil {
		return fault.New(fault.Usage, "entry %d is a rebuild or a retraction, and not the load of a source", id).WithLocation(w.report.Database, 0).
			WithHint("`dimly undo` reverts the last entry. To bring back a retracted source, load it again with --reload.")
	}
	w.report.RetractedLoad, w.report.IsNoOp = new(dimension.NewLoadEntry(m.Rule, retracted)), retracted.RetractingLoadID != 0
	if w.report.IsNoOp {
		return nil
	}
	for _, other := range journal.ListEffectiveLoads(m.Loads) {
		if other.ID != id && slices.ContainsFunc(retracted.Files, func(f journal.SourceFile) bool { return other.HasFile(f.Checksum) }) {
			w.addNote("Load %d read the same file, and stays.", other.ID)
			break
		}
	}
	return w.checkOldRetraction(retracted)
}
