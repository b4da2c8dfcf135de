package versions

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/component/setting"
	"dimly/tui/state"
	"dimly/tui/task"
)

// promptJoin asks for the key to join with the selected one.
func (sc *screen) promptJoin() {
	s, d, versions := sc.session, sc.session.Dimension, sc.historyPane.versions
	input := setting.NewKeyInput(&job.Job{Keys: d.ListKeyColumns()}, "Join "+display.FormatKey(versions[0].Key)+" with the key", func(parts job.Key) tea.Cmd {
		return task.StartAndApply(sc.joinExecutor, func(ctx task.Context) ([]etl.Version, error) {
			key, err := d.ParseKey(parts)
			if err != nil {
				return nil, err
			}
			return d.ReadHistory(ctx, key)
		}, func(otherVersions []etl.Version, err error) {
			switch {
			case err != nil:
				s.ShowError("Cannot join the keys", err)
			case len(otherVersions) == 0:
				s.ShowNotice("The table has no such key. Press a to list closed keys too, or J to try again.")
			case slices.Equal(otherVersions[0].Key, versions[0].Key):
				s.ShowNotice("That is the selected key. Press J, and type the member's other key.")
			default:
				sc.confirmJoin(d.ListKeyColumns(), versions, otherVersions)
			}
		})
	})
	input.Paragraphs = []string{"If one member has had two keys, an alias gives it one history. Type its other key, older or newer."}
	s.Dialogs.Push(input)
}

// confirmJoin asks which key remains, and proposes the one that was first seen later.
func (sc *screen) confirmJoin(keyColumns []job.Column, oldVersions, newVersions []etl.Version) {
	if oldVersions[0].FirstObservationTime > newVersions[0].FirstObservationTime {
		oldVersions, newVersions = newVersions, oldVersions
	}
	s, keyNames := sc.session, display.ListColumnNames(keyColumns)
	buildOption := func(oldKey, newKey []value.Value) dialog.Option {
		return dialog.Option{Label: "Keep " + display.FormatKey(newKey), Note: display.FormatKey(oldKey) + " becomes its alias", OnSelect: func() {
			j := s.Job.Clone()
			j.Aliases = append(j.Aliases, job.Alias{OldKey: j.BuildKey(keyNames, oldKey), NewKey: j.BuildKey(keyNames, newKey)})
			s.OpenRewrite(state.Rewrite{Job: j, FocusKey: newKey})
		}}
	}
	oldKey, newKey := oldVersions[0].Key, newVersions[0].Key
	s.Dialogs.Push(dialog.NewChoice("Which key should the member keep?",
		[]string{describeMember(oldVersions), describeMember(newVersions), "The joined history is previewed first."},
		buildOption(oldKey, newKey), buildOption(newKey, oldKey)))
}

func describeMember(versions []etl.Version) string {
	first, end := versions[0], "is open"
	if to := versions[len(versions)-1].To; to != "" {
		end = "ended on " + display.FormatTime(to)
	}
	return fmt.Sprintf("%s has %s, was first seen on %s, and %s.", display.FormatKey(first.Key), fault.FormatCount(len(versions), "version"),
		display.FormatTime(max(first.From, first.FirstObservationTime)), end)
}
