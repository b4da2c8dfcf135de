package state

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/job"
	"dimly/etl/value"
)

// newProfiledState returns a state with a job proposed from the first maxRows rows of a file whose last level is 007.
func newProfiledState(t *testing.T, maxRows int) *State {
	t.Helper()
	j := job.New()
	j.Source.Path = filepath.Join(t.TempDir(), "stores_2025-01-06.csv")
	content := []byte("id,name,level\n")
	for id := range 6000 {
		content = fmt.Appendf(content, "%d,Store %[1]d,%d\n", id, id%100)
	}
	requireNoError(t, os.WriteFile(j.Source.Path, append(content, "6000,Last,007\n"...), 0o600))
	s := &State{}
	s.ResetProject(j, SourceStep)
	s.IsProposing = true
	updateProfile(t, s, maxRows)
	return s
}

func updateProfile(t *testing.T, s *State, maxRows int) {
	t.Helper()
	var err error
	s.Profile, err = etl.ProfileFile(t.Context(), s.File.Path, job.Source{}, maxRows)
	requireNoError(t, err)
	requireNoError(t, s.UpdateProposal())
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T comparable](t *testing.T, name string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: actual %v, expected %v", name, actual, expected)
	}
}

func newTableRename(table string) func(*job.Job) error {
	return func(j *job.Job) error {
		j.Table = table
		return nil
	}
}

func TestEditCopiesJobAndUndoRestoresIt(t *testing.T) {
	s := newProfiledState(t, 0)
	original := s.Job
	s.EditJob(func(*job.Job) {})
	assertEqual(t, "CanUndoEdit after an empty edit", s.CanUndoEdit(), false)
	s.EditJob(func(j *job.Job) { j.Fields[0].Action = job.Update })
	assertEqual(t, "action in the original job", original.Fields[0].Action, job.Insert)
	assertEqual(t, "HasUnsavedEdits", s.HasUnsavedEdits(), true)
	s.UndoEdit()
	assertEqual(t, "job after undo", s.Job, original)
	assertEqual(t, "HasUnsavedEdits after undo", s.HasUnsavedEdits(), false)
}

func TestDraftRejectsInvalidChangeAndCommitsOneEdit(t *testing.T) {
	s := newProfiledState(t, 0)
	original, draft := s.Job, s.BeginDraft()
	requireNoError(t, draft.TryChange(newTableRename("first")))
	draft.Rollback()
	assertEqual(t, "job after rollback", s.Job, original)
	requireNoError(t, draft.TryChange(newTableRename("second")))
	requireNoError(t, draft.TryChange(newTableRename("third")))
	if draft.TryChange(newTableRename("")) == nil {
		t.Error("expected an error for an empty table name")
	}
	draft.Commit()
	assertEqual(t, "table", s.Job.Table, "third")
	s.UndoEdit()
	assertEqual(t, "job after one undo", s.Job, original)
}

func TestSaveClearsUndoStackAndImportIsUnsaved(t *testing.T) {
	s := newProfiledState(t, 0)
	s.EditJob(func(j *job.Job) { j.Table = "renamed" })
	s.SetSavedJob(s.Job, nil)
	assertEqual(t, "has edits after save", s.HasUnsavedEdits() || s.CanUndoEdit(), false)
	s.SetImportResult(&etl.ImportResult{})
	assertEqual(t, "HasUnsavedEdits after import", s.HasUnsavedEdits(), true)
}

func TestFullProfileUpdatesTypesAndPreservesEdits(t *testing.T) {
	s := newProfiledState(t, 5000)
	assertEqual(t, "sampled type", s.Job.Fields[1].Type, value.Integer)
	s.EditJob(func(j *job.Job) { j.Fields[0].Action = job.Update })
	updateProfile(t, s, 0)
	assertEqual(t, "final type", s.Job.Fields[1].Type, value.Text)
	assertEqual(t, "edited action", s.Job.Fields[0].Action, job.Update)
	s.UndoEdit()
	assertEqual(t, "type after undo", s.Job.Fields[1].Type, value.Text)
}

func TestPlanIsStaleAfterAnyInputChanges(t *testing.T) {
	for name, change := range map[string]func(*State){
		"job":       func(s *State) { s.EditJob(func(j *job.Job) { j.Table = "renamed" }) },
		"load date": func(s *State) { s.SetLoadDate("2025-02-01") },
		"same path": func(s *State) { s.SelectFiles(s.File.Path) },
		"file":      (*State).InvalidateFile,
		"table":     (*State).InvalidateTable,
		"reload":    (*State).RequestReload,
	} {
		s := newProfiledState(t, 0)
		s.Plan = &Plan{Inputs: s.GetInputs()}
		assertEqual(t, "plan before change of "+name, s.GetCurrentPlan(), s.Plan)
		change(s)
		assertEqual(t, "plan after change of "+name, s.GetCurrentPlan(), nil)
	}
}

func TestReloadRequestExpiresAfterWrite(t *testing.T) {
	s := newProfiledState(t, 0)
	s.RequestReload()
	assertEqual(t, "Reload", s.GetInputs().ShouldReload, true)
	s.InvalidateTable()
	assertEqual(t, "Reload after a write", s.GetInputs().ShouldReload, false)
}

func TestEnteredLoadDateOverridesFileNameUntilNextFile(t *testing.T) {
	s := newProfiledState(t, 0)
	assertEqual(t, "date from name", s.GetInputs().LoadDate, "2025-01-06")
	s.SetLoadDate("2024-06-01")
	assertEqual(t, "entered date", s.GetInputs().LoadDate, "2024-06-01")
	s.SelectFiles("export.csv")
	assertEqual(t, "IsLoadDateMissing", s.IsLoadDateMissing(), true)
	s.SetLoadDate("")
	assertEqual(t, "IsLoadDateMissing after choosing now", s.IsLoadDateMissing(), false)
}

func TestFieldIsAddedAndRemovedWithStepColumn(t *testing.T) {
	s := newProfiledState(t, 0)
	assertFields := func(expected string) {
		t.Helper()
		assertEqual(t, "fields", fmt.Sprint(display.ListColumnNames(s.Job.Fields)), expected)
	}
	step := job.Step{Kind: job.FormulaStep, Formulas: []job.Formula{{Column: "label", Expression: "upper(name)"}}}
	s.SetSteps([]job.Step{step})
	assertEqual(t, "HasPendingColumns", s.HasPendingColumns(), true)
	preview, err := etl.PreviewSteps(t.Context(), s.Job, etl.StepsInput{Path: s.File.Path}, true)
	requireNoError(t, err)
	s.AddPendingFields(preview)
	assertFields("[name level label]")

	s.EditJob(func(j *job.Job) { j.Fields[2].Action = job.PunchThrough })
	step.IsDisabled = true
	s.SetSteps([]job.Step{step})
	assertFields("[name level]")
	step.IsDisabled = false
	s.SetSteps([]job.Step{step})
	assertEqual(t, "restored action", s.Job.Fields[2].Action, job.PunchThrough)

	for range 4 {
		s.UndoEdit()
	}
	assertFields("[name level]")
	assertEqual(t, "step count", len(s.Job.Steps), 0)
}

func TestCloseAuxiliaryReturnsToLastStep(t *testing.T) {
	s := &State{Step: MappingStep}
	s.OpenAuxiliaryScreen(SQLStep)
	s.OpenAuxiliaryScreen(LessonsStep)
	s.CloseAuxiliaryScreen()
	assertEqual(t, "step", s.Step, MappingStep)
}
