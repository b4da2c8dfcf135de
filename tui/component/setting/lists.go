package setting

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/display"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/session"
)

func newScopeSetting() Setting {
	return Setting{
		Name: "close_within", Label: "  close within", Placeholder: "the whole table", openCustomDialog: openScopeDialog,
		HelpText: "For files that each hold one part, such as a region: a file closes only the missing keys that have its values in these columns.",
		GetValue: func(j *job.Job) string { return joinList(j.ScopeColumns) },
	}
}

func openScopeDialog(s *session.Session) {
	var options []dialog.Option
	var checkedIndexes []int
	for _, c := range slices.Concat(s.Job.Keys, s.Job.Fields) {
		isChecked := slices.ContainsFunc(s.Job.ScopeColumns, func(name string) bool { return strings.EqualFold(name, c.Name) })
		if isChecked {
			checkedIndexes = append(checkedIndexes, len(options))
		}
		if isChecked || c.Action != job.Fixed && !c.IsDerived() && !c.IsOptional && !c.IgnoresNull {
			options = append(options, dialog.Option{Label: c.Name})
		}
	}
	list := dialog.NewMultiSelect("Close missing keys within", options, checkedIndexes, func(indexes []int) tea.Cmd {
		s.TryEditJob("Close within", func(j *job.Job) {
			j.ScopeColumns = nil
			for _, i := range indexes {
				j.ScopeColumns, j.MissingKeyPolicy = append(j.ScopeColumns, options[i].Label), job.CloseMissingKeys
			}
		})
		return nil
	})
	list.Paragraphs = []string{"With region, a file of North's stores closes the North stores that it lacks, and leaves the other regions open. " +
		"A selection sets Missing keys to close."}
	s.Dialogs.Push(list)
}

func newAliasSetting() Setting {
	return Setting{
		Name: "aliases", Label: "Aliases", Placeholder: "none", openCustomDialog: openAliasDialog,
		HelpText: "For a member whose key changed, as from FB to META: rows and facts with the old key count as the new one.",
		GetValue: func(j *job.Job) string {
			texts := make([]string, len(j.Aliases))
			for i, alias := range j.Aliases {
				texts[i] = formatAlias(alias)
			}
			return strings.Join(texts, "; ")
		},
	}
}

func formatAlias(a job.Alias) string { return joinList(a.OldKey) + " → " + joinList(a.NewKey) }

func openAliasDialog(s *session.Session) {
	options := []dialog.Option{{Label: "Add an alias…", OnSelect: func() { promptAlias(s) }}}
	for i, alias := range s.Job.Aliases {
		options = append(options, s.NewEditOption("Remove "+formatAlias(alias), "", func(j *job.Job) { j.Aliases = slices.Delete(j.Aliases, i, i+1) }))
	}
	s.Dialogs.Push(dialog.NewChoice("Aliases", []string{"An alias makes the rows and facts of an old key count as a new key's."}, options...))
}

func promptAlias(s *session.Session) {
	s.Dialogs.Push(NewKeyInput(s.Job, "The old key", func(oldKey job.Key) tea.Cmd {
		s.Dialogs.Push(NewKeyInput(s.Job, "The new key of "+joinList(oldKey), func(newKey job.Key) tea.Cmd {
			s.TryEditJob("The alias was not added", func(j *job.Job) { j.Aliases = append(j.Aliases, job.Alias{OldKey: oldKey, NewKey: newKey}) })
			return nil
		}))
		return nil
	}))
}

// NewKeyInput returns a dialog that reads a natural key of j. The parts of a composite key are separated by commas.
func NewKeyInput(j *job.Job, title string, accept func(job.Key) tea.Cmd) *dialog.Input {
	var key job.Key
	input := dialog.NewInput(title, "", func(string) tea.Cmd { return accept(key) })
	input.Placeholder = value.SanitizeForTerminal(joinList(display.ListColumnNames(j.Keys)))
	input.Validate = func(text string) (err error) {
		key = job.Key{text}
		if len(j.Keys) > 1 {
			if key, err = splitList(text); err != nil {
				return err
			}
		}
		return j.CheckKey(key)
	}
	return input
}
