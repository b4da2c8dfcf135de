package session

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
	"dimly/tui/state"
	"dimly/tui/task"
)

// promptPipelineStep imports the dimension step of a pipeline, and prompts for one if there are several.
func (s *Session) promptPipelineStep(path string, steps []etl.PipelineStep) tea.Cmd {
	if len(steps) == 1 {
		return s.importStep(path, steps[0].StepName)
	}
	choice := dialog.NewChoice("Which step?", []string{value.SanitizeForTerminal(filepath.Base(path)) + " has several dimension steps. Each makes a job of its own."})
	for _, step := range steps {
		note := "only looks up in "
		if step.IsUpdateMode {
			note = "updates "
		}
		choice.Options = append(choice.Options, dialog.Option{Label: step.StepName, Note: note + step.Table, Run: func() tea.Cmd { return s.importStep(path, step.StepName) }})
	}
	s.Dialogs.Push(choice)
	return nil
}

func (s *Session) importStep(path, step string) tea.Cmd {
	return task.Start(s.openExecutor, func(task.Context) (*etl.ImportResult, error) { return etl.ImportPipeline(path, step) },
		func(imported *etl.ImportResult, err error) tea.Cmd {
			if err != nil {
				s.ShowError("Cannot import it", err)
				return nil
			}
			cmd := s.openJob(imported.Job, state.SourceStep)
			s.SetImportResult(imported)
			s.ShowImportSummary()
			return cmd
		})
}

// ShowImportSummary lists the manual tasks that remain after an import, and what was not imported.
func (s *Session) ShowImportSummary() {
	t, imported, unresolved := s.Theme, s.ImportResult, s.Job.UnresolvedFeatures
	s.Dialogs.Push(&dialog.Page{Title: "Imported as a job for " + s.Job.Table, RenderLines: func(width int) []string {
		var lines []string
		section := func(title, symbol string, style theme.Style, items ...string) {
			if len(items) == 0 {
				return
			}
			lines = append(lines, draw.WrapParagraph(t.RenderMarkup(theme.Bold, title), width)...)
			for _, item := range items {
				prefix := t.Render(style, symbol)
				for line := range strings.SplitSeq(item, "\n") {
					lines, prefix = append(lines, draw.WrapIndented(prefix, value.SanitizeForTerminal(line), width-1)...), "     "
				}
			}
			lines = append(lines, "")
		}
		if imported.LookupCommand != "" {
			section("The step only looks up. With the job saved under this name, its work is:", "   ", theme.Plain, imported.LookupCommand)
		} else {
			section("Not carried over. No load runs until you resolve each in Preview:", " ! ", theme.Error, unresolved...)
		}
		var exports, notes []string
		for _, export := range imported.Exports {
			exports = append(exports, strings.TrimSpace(export.String()+"\n"+export.Detail))
		}
		for _, note := range imported.Notes {
			notes = append(notes, note.String())
		}
		section("Files to make, and then pick with `o`:", " + ", theme.Changed, exports...)
		section("Notes:", " · ", theme.Muted, notes...)
		if lines == nil {
			lines = []string{t.Render(theme.Added, " ✓ ") + "Every step was carried over.", ""}
		}
		return append(lines, draw.WrapParagraph(t.RenderMarkup(theme.Muted, "Look through the steps, then save the job with `s`."), width)...)
	}})
}

// ReviewUnresolvedItems prompts for each unresolved item of an import, starting at index.
func (s *Session) ReviewUnresolvedItems(index int) {
	if index >= len(s.Job.UnresolvedFeatures) {
		return
	}
	title := fmt.Sprintf("Not carried over: %d of %d", index+1, len(s.Job.UnresolvedFeatures))
	s.Dialogs.Push(dialog.NewChoice(title, []string{value.SanitizeForTerminal(s.Job.UnresolvedFeatures[index]), "", "Do its work under Prepare, or in the file itself."},
		dialog.Option{Label: "Not yet", Note: "loads stay refused", OnSelect: func() { s.ReviewUnresolvedItems(index + 1) }},
		dialog.Option{Label: "It is resolved", Note: "takes it off the list", OnSelect: func() {
			s.EditJob(func(j *job.Job) { j.UnresolvedFeatures = slices.Delete(j.UnresolvedFeatures, index, index+1) })
			s.ReviewUnresolvedItems(index)
		}},
	))
}
