package tui

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"dimly/sample"
	"dimly/tui/screen/control"
	"dimly/tui/screen/duplicates"
	"dimly/tui/screen/facts"
	"dimly/tui/screen/inbox"
	"dimly/tui/screen/journal"
	"dimly/tui/screen/lessons"
	"dimly/tui/screen/links"
	"dimly/tui/screen/load"
	"dimly/tui/screen/lookup"
	"dimly/tui/screen/mapping"
	"dimly/tui/screen/prepare"
	"dimly/tui/screen/preview"
	"dimly/tui/screen/query"
	"dimly/tui/screen/rewrite"
	"dimly/tui/screen/source"
	"dimly/tui/screen/star"
	"dimly/tui/screen/versions"
	"dimly/tui/screen/whatif"
	"dimly/tui/session"
	"dimly/tui/state"
)

// stepEntry is one entry of the step bar. Its key is its 1-based position.
type stepEntry struct {
	step      state.Step
	shortName string // used if the bar would exceed the width
	newScreen func(*session.Session) session.Screen
}

// listSteps returns the steps in order. A new step requires an entry here and a constant in package state.
func listSteps(s *session.Session) []stepEntry {
	loadSteps := []stepEntry{{state.DuplicatesStep, "Dupes", duplicates.New}, {state.PreviewStep, "Preview", preview.New}, {state.LoadStep, "Load", load.New}}
	rowsStep := stepEntry{state.VersionsStep, "Versions", versions.New}
	if s.IsFactJob() {
		loadSteps[0], rowsStep = stepEntry{state.LinksStep, "Links", links.New}, stepEntry{state.RowsStep, "Rows", facts.NewRowsScreen}
	} else if s.IsLookupOnly {
		loadSteps = []stepEntry{{state.LookupStep, "Lookup", lookup.New}}
	}
	return slices.Concat([]stepEntry{
		{state.SourceStep, "Source", source.New},
		{state.PrepareStep, "Prep", prepare.New},
		{state.MappingStep, "Map", mapping.New},
		{state.ControlStep, "Control", control.New},
	}, loadSteps, []stepEntry{
		rowsStep,
		{state.JournalStep, "Journal", journal.New},
	})
}

// listAuxiliaryScreens returns the screens outside the step bar. A global key opens each one, and esc returns to the previous step.
func listAuxiliaryScreens() []stepEntry {
	return []stepEntry{
		{step: state.SQLStep, newScreen: query.New}, {step: state.LessonsStep, newScreen: lessons.New}, {step: state.WhatIfStep, newScreen: whatif.New},
		{step: state.InboxStep, newScreen: inbox.New}, {step: state.RewriteStep, newScreen: rewrite.New},
		{step: state.StarStep, newScreen: star.New}, {step: state.FactsStep, newScreen: facts.NewVersionScreen},
	}
}

func findStepIndex(bar []stepEntry, name state.Step) int {
	return slices.IndexFunc(bar, func(st stepEntry) bool { return st.step == name })
}

func formatStepKey(index int) string { return strconv.Itoa(index + 1) }

// getDemoHint returns the hint that leads the demo through its three extracts, or "" if the user is off that path.
func getDemoHint(s *session.Session) string {
	weeks := sample.ListStoreExtracts()
	week := 1 + slices.Index(weeks, filepath.Base(s.File.Path))
	if !s.IsDemo() || s.IsLookupOnly || week == 0 {
		return ""
	}
	isLoaded := s.LastLoad != nil && s.LastLoad.File == s.File
	plan := s.GetCurrentPlan()
	switch {
	case s.Step == state.SourceStep && week == 1 && !isLoaded && s.ProfileErr == nil:
		return "This is week 1 of a store list. `n` continues, and `" + s.GetStepKey(state.PreviewStep) + "` skips to the preview."
	case s.Step == state.PreviewStep && plan != nil && plan.Report.Refusal == nil && !isLoaded:
		return fmt.Sprintf("Week %d of %d would do this. Press `tab` to look around, then `n` to continue.", week, len(weeks))
	case s.Step == state.LoadStep && isLoaded && plan == nil && week == 1:
		return "Week 1 is in. Press `o`, then `enter`, to load week 2 on top of it."
	case s.Step == state.LoadStep && isLoaded && plan == nil:
		return fmt.Sprintf("Week %d is in. Press `n` to see the history that it made.", week)
	case s.Step == state.VersionsStep && isLoaded && week < len(weeks):
		return fmt.Sprintf("Move with `↑` `↓` to see each store's history. `o`, then `enter`, loads week %d.", week+1)
	case s.Step == state.VersionsStep && isLoaded:
		return "`[` and `]` step through the weeks, `n` leads to undo, and `*` to the orders."
	}
	return ""
}
