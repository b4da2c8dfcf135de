package prepare

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/setting"
	"dimly/tui/session"
	"dimly/tui/state"
	"dimly/tui/task"
)

// buildLookupSource returns a job that runs the lookup's nested steps, and the lookup file.
func (f *form) buildLookupSource() (*job.Job, state.File) {
	j := job.New()
	j.Dir, j.IntervalStyle, j.Source, j.Steps = f.session.Job.Dir, f.session.Job.IntervalStyle, f.step.Lookup.File, f.step.Lookup.Steps
	return j, state.File{Path: j.ResolveSource()}
}

// getLookupColumns returns the columns of the lookup file after its nested steps.
func (f *form) getLookupColumns() []etl.StepColumn {
	if p := f.lookupPreviewer.Preview; p != nil {
		return p.GetInputColumns(len(p.Steps))
	}
	return nil
}

func (f *form) getLookupFileName() string { return state.FormatLocation(f.step.Lookup.File.Path) }

func (f *form) buildLookupFields() []formField {
	l := &f.step.Lookup
	file := formField{label: "File", displayValue: strings.Join(strings.Fields(l.File.Path+" "+cmp.Or(l.File.Sheet, l.File.Table, l.File.Query)), " "),
		placeholder: "choose…", hint: "choose", onActivate: f.promptLookupFile,
		helpText: "The second source: a file, a pattern or a database. It is read again at every load."}
	if l.File.Path == "" {
		return []formField{file}
	}
	fields := slices.Concat([]formField{file, f.newReadOptionsField(), f.newNestedStepsField()}, f.buildJoinFields(), []formField{f.newOutputColumnsField()})
	if len(l.OutputColumns) > 0 {
		fields = append(fields, f.newRenameField())
	}
	return append(fields, formField{
		label: "Count as", text: &l.CountColumn, placeholder: "no count",
		helpText: "Type a name, such as orders, to add a column that counts each row's matches. It is 0 where there are none.",
	})
}

func (f *form) promptLookupFile() tea.Cmd {
	file := &f.step.Lookup.File
	return f.session.NewSourcePicker("The source to look up in", func(location string) tea.Cmd {
		return f.session.PromptSelector(location, state.GetSourceSelector(*file), func(part state.SourceSelector) tea.Cmd {
			file.Path, file.Format, f.needsJoinProposal = f.session.MakeJobRelativePath(location), "", true
			part.ApplyTo(file)
			return nil
		})
	}).StartListing()
}

// proposeJoinColumns matches on a column common to both files, preferably the job's key, once their columns are known.
func (f *form) proposeJoinColumns() {
	if !f.needsJoinProposal || !f.lookupPreviewer.IsCurrent() || f.inputColumns == nil {
		return
	}
	f.needsJoinProposal = false
	l, sourceColumns, lookupColumns := &f.step.Lookup, listColumnNames(f.inputColumns), listColumnNames(f.getLookupColumns())
	findPairs := func(candidates []string) (found []job.ColumnPair) {
		for _, name := range candidates {
			sourceIndex, _ := source.FindColumn(sourceColumns, name)
			if lookupIndex, _ := source.FindColumn(lookupColumns, name); sourceIndex >= 0 && lookupIndex >= 0 {
				found = append(found, job.ColumnPair{Column: sourceColumns[sourceIndex], LookupColumn: lookupColumns[lookupIndex]})
			}
		}
		return found
	}
	var keys []string
	for _, key := range f.list.copyJob().Keys {
		keys = append(keys, key.ListSourceNames()[0])
	}
	if l.JoinColumns == nil {
		l.JoinColumns = findPairs(keys)
	}
	// Otherwise use the lookup file's first column, but only if its name looks like an identifier.
	if shared := findPairs(lookupColumns[:min(len(lookupColumns), 1)]); l.JoinColumns == nil && len(shared) > 0 && strings.HasSuffix(strings.ToLower(shared[0].Column), "id") {
		l.JoinColumns = shared
	}
	f.moveToField("Match")
}

func (f *form) newReadOptionsField() formField {
	file := &f.step.Lookup.File
	var set []string
	for _, st := range setting.ListReadSettings(state.DelimitedSource, false) {
		if current := st.GetValue(&job.Job{Source: *file}); current != st.GetValue(&job.Job{}) {
			set = append(set, strings.ToLower(st.Label)+" "+st.FormatValue(current))
		}
	}
	return formField{
		label: "  read with", displayValue: strings.Join(set, ", "), placeholder: "settings detected from the file", hint: "choose",
		helpText: "The source's format, encoding, separator, header, numbers and dates.", onActivate: f.promptReadSetting,
	}
}

// promptReadSetting prompts for one of the settings that apply to the lookup's source.
func (f *form) promptReadSetting() tea.Cmd {
	file := f.step.Lookup.File
	location := f.session.Job.ResolvePath(file.Path)
	detectKind := func(task.Context) (state.SourceKind, error) { return state.DetectSourceKind(location, file), nil }
	return task.StartAndApply(f.session.TaskRunner.NewExecutor(""), detectKind, func(kind state.SourceKind, _ error) {
		choice := dialog.NewChoice("Reading "+f.getLookupFileName(), nil)
		for _, st := range setting.ListReadSettings(kind, file.IsChangeFeed()) {
			note := st.FormatValue(st.GetValue(&job.Job{Source: file}))
			choice.Options = append(choice.Options, dialog.Option{Label: st.Label, Note: note, OnSelect: func() { f.promptReadOption(st) }})
		}
		f.session.Dialogs.Push(choice)
	})
}

func (f *form) promptReadOption(st setting.Setting) {
	set := func(text string) error {
		j := &job.Job{Source: f.step.Lookup.File}
		if err := st.SetValue(j, text); err != nil {
			return err
		}
		if err := j.Source.Validate(); err != nil {
			return err
		}
		f.step.Lookup.File = j.Source
		return nil
	}
	prompt := dialog.NewInput(st.Label, st.GetValue(&job.Job{Source: f.step.Lookup.File}), func(string) tea.Cmd { return nil })
	prompt.Placeholder, prompt.Validate = st.Placeholder, set
	if len(st.Choices) == 0 {
		f.session.Dialogs.Push(prompt)
		return
	}
	choice := dialog.NewChoice(st.Label, nil)
	for _, c := range st.Choices {
		choice.Options = append(choice.Options, dialog.Option{Label: st.FormatValue(c.Value), Note: c.Note, OnSelect: func() {
			if err := set(c.Value); err != nil {
				f.session.ShowError(st.Label, err)
			}
		}})
	}
	if st.AllowsCustomValue {
		choice.Options = append(choice.Options, dialog.Option{Label: "another…", OnSelect: func() { f.session.Dialogs.Push(prompt) }})
	}
	f.session.Dialogs.Push(choice)
}

func (f *form) newNestedStepsField() formField {
	l := &f.step.Lookup
	field := formField{
		label: "  its steps", placeholder: "none", hint: "open",
		helpText: "Steps that run on this file first: a filter, say, or another lookup that fetches the column to match by.",
		onActivate: action.WrapFunc(func() {
			breadcrumb := value.SanitizeForTerminal(f.getLookupFileName())
			if f.list.isNested() {
				breadcrumb = f.list.breadcrumb + " › " + breadcrumb
			}
			scope := stepScope{breadcrumb: breadcrumb, previewer: f.lookupPreviewer, getSource: f.buildLookupSource, setSteps: func(steps []job.Step) { l.Steps = steps }}
			f.list.screen.pushPage(newStepList(f.list.screen, scope))
		}),
	}
	if len(l.Steps) > 0 {
		field.displayValue = fault.FormatCount(len(l.Steps), "step") + ": " + l.Steps[0].FormatSummary()
	}
	return field
}

// buildJoinFields returns one field for each column pair, and one that adds a pair.
func (f *form) buildJoinFields() []formField {
	l := &f.step.Lookup
	var fields []formField
	for i := range len(l.JoinColumns) + 1 {
		field := formField{label: "  and", placeholder: "another pair…",
			helpText: "A row here matches the rows of " + value.SanitizeForTerminal(f.getLookupFileName()) + " that are equal to it in each pair of columns."}
		if i == 0 {
			field.label, field.placeholder = "Match", "choose…"
		}
		if i < len(l.JoinColumns) {
			field.displayValue, field.onRemove = l.JoinColumns[i].Column+" = their "+l.JoinColumns[i].LookupColumn, func() { l.JoinColumns = slices.Delete(l.JoinColumns, i, i+1) }
		}
		fields = append(fields, f.newColumnDialogField(field, f.getLookupColumns(), func() dialog.Dialog { return f.newColumnPairDialog(i) }))
	}
	return fields
}

func (f *form) newColumnPairDialog(i int) dialog.Dialog {
	l, sourceColumns, lookupColumns := &f.step.Lookup, f.inputColumns, f.getLookupColumns()
	var current job.ColumnPair
	if i < len(l.JoinColumns) {
		current = l.JoinColumns[i]
	}
	start, _ := source.FindColumn(listColumnNames(sourceColumns), current.Column)
	return dialog.NewSingleSelect("Match: which column of these rows?", buildColumnOptions(sourceColumns), start, func(sourceIndex int) tea.Cmd {
		name := sourceColumns[sourceIndex].Name
		start, _ := source.FindColumn(listColumnNames(lookupColumns), current.LookupColumn, name)
		title := name + " equals which column of " + f.getLookupFileName() + "?"
		f.session.Dialogs.Push(dialog.NewSingleSelect(title, buildColumnOptions(lookupColumns), start, func(lookupIndex int) tea.Cmd {
			l.JoinColumns = slices.Replace(l.JoinColumns, i, min(i+1, len(l.JoinColumns)), job.ColumnPair{Column: name, LookupColumn: lookupColumns[lookupIndex].Name})
			f.moveToField("Take")
			return nil
		}))
		return nil
	})
}

func (f *form) newOutputColumnsField() formField {
	l, columns := &f.step.Lookup, f.getLookupColumns()
	var taken, displayed []string
	for _, pair := range l.OutputColumns {
		taken = append(taken, pair.LookupColumn)
		if pair.Column != pair.LookupColumn {
			pair.LookupColumn += " as " + pair.Column
		}
		displayed = append(displayed, pair.LookupColumn)
	}
	field := formField{
		label: "Take", displayValue: strings.Join(displayed, ", "), placeholder: "no column",
		helpText: "Columns to copy from the matching row. Rows are never multiplied: if several match and they disagree, the row fails.",
	}
	return f.newColumnDialogField(field, columns, func() dialog.Dialog {
		return f.newColumnChecklist("Take from "+f.getLookupFileName(), columns, taken, func(selected []string) {
			f.setOutputColumns(selected)
			f.moveToField("Count as")
		})
	})
}

func (f *form) newRenameField() formField {
	take := f.step.Lookup.OutputColumns
	promptName := func(i int) {
		prompt := dialog.NewInput("The name here, for "+take[i].LookupColumn, take[i].Column, func(name string) tea.Cmd {
			take[i].Column = name
			return nil
		})
		prompt.Validate = session.ValidateName
		f.session.Dialogs.Push(prompt)
	}
	return formField{label: "  rename", placeholder: "a taken column…", hint: "choose", helpText: "Give a taken column another name among these rows.", onActivate: func() tea.Cmd {
		if len(take) == 1 {
			promptName(0)
			return nil
		}
		options := make([]dialog.Option, len(take))
		for i, pair := range take {
			options[i] = dialog.Option{Label: pair.Column, Note: "their " + pair.LookupColumn}
		}
		f.session.Dialogs.Push(dialog.NewSingleSelect("Rename which column?", options, 0, func(i int) tea.Cmd {
			promptName(i)
			return nil
		}))
		return nil
	}}
}

// setOutputColumns keeps the existing alias of each column. A new column keeps its name, with a numeric suffix on conflict.
func (f *form) setOutputColumns(selected []string) {
	l := &f.step.Lookup
	before, used := l.OutputColumns, append(listColumnNames(f.inputColumns), f.step.ListOutputColumns()...)
	l.OutputColumns = nil
	for _, name := range selected {
		if i := slices.IndexFunc(before, func(p job.ColumnPair) bool { return strings.EqualFold(p.LookupColumn, name) }); i >= 0 {
			l.OutputColumns = append(l.OutputColumns, before[i])
			continue
		}
		pair := job.ColumnPair{Column: name, LookupColumn: name}
		for n := 2; ; n++ {
			if index, err := source.FindColumn(used, pair.Column); index < 0 && err == nil {
				break
			}
			pair.Column = name + "_" + strconv.Itoa(n)
		}
		l.OutputColumns, used = append(l.OutputColumns, pair), append(used, pair.Column)
	}
}
