// Package action declares each user action once. Its key binding, footer hint, help line and command palette entry are all
// derived from that declaration.
package action

import (
	"cmp"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/tui/component/draw"
	"dimly/tui/component/theme"
)

// Action is one user action.
type Action struct {
	Keys           []string // Bubble Tea key names; if empty, the action is only in the command palette
	HelpText       string
	Hint           string // one or two words for the footer; "" omits the action from it
	DisabledReason string // "" if the action is enabled
	IsNavigation   bool   // navigation is omitted from the command palette
	IsGridAction   bool   // common to all grids, so the help lists it separately
	Run            func() tea.Cmd
}

// New returns an action bound to keys, which are separated by spaces.
func New(keys, help string, run func() tea.Cmd) Action {
	return Action{Keys: strings.Fields(keys), HelpText: help, Run: run}
}

// NewImmediate returns an action that starts no background task.
func NewImmediate(keys, help string, run func()) Action { return New(keys, help, WrapFunc(run)) }

// WrapFunc adapts run, which starts no background task, to the signature of Action.Run.
func WrapFunc(run func()) func() tea.Cmd {
	return func() tea.Cmd {
		run()
		return nil
	}
}

// NewNavigation returns an action that only moves a cursor.
func NewNavigation(keys, help string, run func()) Action {
	a := NewImmediate(keys, help, run)
	a.IsNavigation = true
	return a
}

// WithHint returns a copy of the action that is shown in the footer as hint.
func (a Action) WithHint(hint string) Action {
	a.Hint = hint
	return a
}

// DisableIf returns a copy of the action that is disabled if isDisabled is set. The user sees the first reason given.
func (a Action) DisableIf(isDisabled bool, reason string) Action {
	if isDisabled && a.DisabledReason == "" {
		a.DisabledReason = reason
	}
	return a
}

// FormatFirstKey returns the display name of the action's first key.
func (a Action) FormatFirstKey() string {
	if len(a.Keys) == 0 {
		return ""
	}
	return formatKey(a.Keys[0])
}

// FormatKeys returns the display names of the action's keys, or the command palette's key if it has none.
func (a Action) FormatKeys() string {
	if len(a.Keys) == 0 {
		return ":"
	}
	labels := make([]string, len(a.Keys))
	for i, key := range a.Keys {
		labels[i] = formatKey(key)
	}
	return strings.Join(labels, " ")
}

var arrowSymbols = map[string]string{"up": "↑", "down": "↓", "left": "←", "right": "→"}

func formatKey(key string) string { return cmp.Or(arrowSymbols[key], key) }

// FindByKey returns the first enabled action bound to key, or else the first disabled one.
func FindByKey(actions []Action, key string) (found Action, ok bool) {
	for _, a := range actions {
		if !slices.Contains(a.Keys, key) {
			continue
		}
		if a.DisabledReason == "" {
			return a, true
		}
		if !ok {
			found, ok = a, true
		}
	}
	return found, ok
}

// RenderHints renders the hints of the enabled actions, in order, up to width cells.
func RenderHints(t *theme.Theme, actions []Action, width int) string {
	line, separator := "", ""
	for _, a := range actions {
		if a.Hint == "" || a.DisabledReason != "" || len(a.Keys) == 0 {
			continue
		}
		hint := separator + t.Zones.AddKeyTarget(t.Render(theme.ShortcutKey, a.FormatFirstKey())+" "+t.Render(theme.Muted, a.Hint), a.Keys[0])
		if draw.MeasureWidth(line+hint) > width {
			break
		}
		line, separator = line+hint, "  "
	}
	return line
}
