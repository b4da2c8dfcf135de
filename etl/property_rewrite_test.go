package etl_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/scd"
	"dimly/etl/value"
	"dimly/sample/seeded"
)

// drawFields gives the job random actions, field settings and types. The scope of close_within is the field a.
func drawFields(t *rapid.T, j *job.Job) {
	hasIndirectFields := rapid.IntRange(0, 2).Draw(t, "indirect") > 0
	for i := range j.Fields {
		field := &j.Fields[i]
		actions, canBeIndirect := []job.Action{job.Insert, job.Update, job.PunchThrough}, hasIndirectFields && (i > 0 || len(j.ScopeColumns) == 0)
		if canBeIndirect && (i > 0 || !j.Fields[1].IsDerived()) {
			actions = append(actions, job.Fixed)
		}
		if !field.IsDerived() {
			field.Action, field.IgnoresNull = rapid.SampledFrom(actions).Draw(t, "action"), canBeIndirect && rapid.Bool().Draw(t, "ignoresNull")
		}
	}
	j.Fields[2].Type = rapid.SampledFrom([]value.Type{value.Integer, value.Integer, value.Decimal, value.Text}).Draw(t, "type")
}

// drawPreviousField may make b hold the previous value of a. Its observed values are then gone, so it stays that way.
func drawPreviousField(t *rapid.T, j *job.Job) {
	if rapid.IntRange(0, 4).Draw(t, "previous") == 4 {
		j.Fields[1] = job.Column{Name: "b", Type: value.Text, Action: job.Previous, TrackedField: "a"}
	}
}

func drawFirstJob(t *rapid.T) *fixture {
	w := newFixture(t, drawJob(t))
	if w.job.MissingKeyPolicy == job.CloseMissingKeys && rapid.Bool().Draw(t, "scoped") {
		w.job.ScopeColumns = []string{"a"}
	}
	w.job.Fields[2].IsOptional = rapid.IntRange(0, 3).Draw(t, "optional") == 3
	drawPreviousField(t, w.job)
	drawFields(t, w.job)
	return w
}

// drawRebuiltJob returns j with changes that a rebuild can apply.
func drawRebuiltJob(t *rapid.T, j *job.Job) *job.Job {
	j = j.Clone()
	drawPreviousField(t, j)
	drawFields(t, j)
	switch rapid.IntRange(0, 7).Draw(t, "setting") {
	case 1:
		j.FirstVersionPolicy = rapid.SampledFrom([]job.FirstVersionPolicy{job.FromMinDate, job.FromEffectiveDate}).Draw(t, "first")
		j.MinDate = rapid.SampledFrom([]value.Time{"1900-01-01", "1970-01-01"}).Draw(t, "min")
	case 2:
		j.MaxDate = rapid.SampledFrom([]value.Time{"", "9999-12-31", "2199-12-31"}).Draw(t, "max")
	case 3, 4:
		j.IntervalStyle = map[job.IntervalStyle]job.IntervalStyle{job.DailyIntervals: job.HalfOpenIntervals, job.HalfOpenIntervals: job.DailyIntervals}[j.IntervalStyle]
	case 5, 6, 7:
		j.Aliases = []job.Alias{{OldKey: job.Key{"3", ""}[:len(j.Keys)], NewKey: job.Key{"1", ""}[:len(j.Keys)]}}
	}
	return j
}

// rewriteSequence is a sequence of loads, rewrites and undos, compared with the model after each.
type rewriteSequence struct {
	loadSequence
	loadIDs    []int           // of loads
	undoStates []sequenceState // as they were before each journal entry
}

type sequenceState struct {
	job     *job.Job
	loads   []modelLoad
	loadIDs []int
	table   []string
}

const columnsQuery = "SELECT name, type FROM pragma_table_info('dim')"

func (s *rewriteSequence) captureState() sequenceState {
	state := sequenceState{job: s.job, loads: slices.Clone(s.loads), loadIDs: slices.Clone(s.loadIDs)}
	if len(s.undoStates) > 0 {
		state.table = append(s.runSQL(allRowsQuery), s.runSQL(columnsQuery)...)
	}
	return state
}

func (s *rewriteSequence) addLoad(d modelLoad) {
	if len(d.loadTime) == len("2024-01-01") {
		d.loadTime += " 01:00:00" // after a rebuild to daily intervals, a bare date would stand for the day's last load
	}
	state := s.captureState()
	s.runLoad(d)
	s.undoStates = append(s.undoStates, state)
	s.loadIDs = append(s.loadIDs, len(s.undoStates))
}

// runRewrite compares a dry run with the write, and reports whether that changed the journal.
func (s *rewriteSequence) runRewrite(r etl.RewriteRequest) bool {
	state := s.captureState()
	r.IsDryRun = true
	preview, err := etl.Rewrite(context.Background(), r)
	if _, isConflict := errors.AsType[*scd.AliasConflictError](err); isConflict && s.hasAliasConflict(r.Job) {
		return false
	}
	s.requireNoError(err)
	r.IsDryRun, r.Preview = false, preview
	written, err := etl.Rewrite(context.Background(), r)
	s.requireNoError(err)
	countVersions := func(r *etl.RewriteReport) string {
		return fmt.Sprint(r.IsNoOp, r.ChangedKeyCount, r.AddedCount, r.RemovedCount, r.UpdatedCount, r.VersionCountBefore, r.VersionCountAfter)
	}
	if countVersions(preview) != countVersions(written) {
		s.t.Fatalf("the dry run counted %s, and the write %s", countVersions(preview), countVersions(written))
	}
	s.assertRows("SELECT count(*) FROM dim WHERE sk > 0", fmt.Sprint(written.VersionCountAfter))
	if !written.IsNoOp {
		s.undoStates = append(s.undoStates, state)
	}
	return !written.IsNoOp
}

func (s *rewriteSequence) hasAliasConflict(j *job.Job) bool {
	return slices.ContainsFunc(s.loads, func(d modelLoad) bool {
		rows := slices.DeleteFunc(d.listRows(j, "1"), func(o observation) bool { return o.isDelete })
		return len(slices.CompactFunc(slices.Clone(rows), func(a, b observation) bool { return a.effectiveTime == b.effectiveTime })) < len(rows)
	})
}

func (s *rewriteSequence) rebuildTable(j *job.Job) {
	if !s.runRewrite(etl.RewriteRequest{Job: j}) {
		return
	}
	s.job = j
	s.verifyTable()
	storageClass := map[bool]string{true: "text", false: "integer"}[j.Fields[2].Type == value.Text]
	s.assertRows("SELECT c FROM dim WHERE typeof(c) NOT IN ('null', '" + storageClass + "')")
	if s.runRewrite(etl.RewriteRequest{Job: j}) {
		s.t.Fatalf("a second rebuild under the same job wrote an entry")
	}
}

func (s *rewriteSequence) retractLoad(index int) {
	s.runRewrite(etl.RewriteRequest{Job: s.job, RetractedLoadID: s.loadIDs[index]})
	s.loads, s.loadIDs = slices.Delete(s.loads, index, index+1), slices.Delete(s.loadIDs, index, index+1)
	s.verifyTable()
}

func (s *rewriteSequence) undoEntry() {
	last := len(s.undoStates) - 1
	expected := s.undoStates[last]
	s.undoLoad()
	s.job, s.loads, s.loadIDs, s.undoStates = expected.job, expected.loads, expected.loadIDs, s.undoStates[:last]
	if actual := s.captureState().table; !slices.Equal(actual, expected.table) {
		s.t.Fatalf("undo gave\n%s\nexpected\n%s", strings.Join(actual, "\n"), strings.Join(expected.table, "\n"))
	}
	s.verifyTable()
}

// The model has only the sources and the current job. So a rebuild must equal loading the same sources under the new job, and a
// retraction must equal never having loaded its source, also for every later load.
func TestRewritesMatchModelAndUndoRestoresTable(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		s := &rewriteSequence{loadSequence: loadSequence{fixture: drawFirstJob(t), keysBySK: map[string]string{}}}
		s.addLoad(drawLoad(t, s.job, drawTime(t)))
		for _, operation := range rapid.SliceOfN(rapid.IntRange(0, 9), 4, 12).Draw(t, "operations") {
			switch {
			case operation == 9 && len(s.undoStates) > 1:
				s.undoEntry()
			case operation >= 7:
				s.rebuildTable(drawRebuiltJob(t, s.job))
			case operation >= 5 && len(s.loads) > 0:
				s.retractLoad(rapid.IntRange(0, len(s.loads)-1).Draw(t, "retracted"))
			case operation == 4 && len(s.loads) > 0:
				s.addLoad(drawLoad(t, s.job, rapid.SampledFrom(s.loads).Draw(t, "corrected").loadTime))
			case operation == 3 && len(s.loads) > 0:
				repeated := drawLoad(t, s.job, drawTime(t))
				repeated.rows = slices.DeleteFunc(slices.Clone(rapid.SampledFrom(s.loads).Draw(t, "again").rows), func(f sourceRow) bool {
					return resolveModelKey(s.job, f.key) != f.key
				})
				s.addLoad(repeated)
			default:
				s.addLoad(drawLoad(t, s.job, drawTime(t)))
			}
		}
		s.verifyReaders(drawTime(t), drawTime(t))
		for len(s.undoStates) > 1 {
			s.undoEntry()
		}
	})
}
