package scd

import "dimly/etl/value"

// Action is the effect of a change in one column.
type Action = byte

// The actions. The journal stores these letters. In a column with one of the first four, the table holds an observation's own
// value. The others are indirect: the table's value also depends on other observations.
const (
	ActionUnmapped     Action = '-' // the job does not load the column, so a new version has NULL
	ActionInsert       Action = 'i'
	ActionUpdate       Action = 'u'
	ActionPunchThrough Action = 'p'

	ActionInsertNonNull       Action = 'I' // these three ignore NULL
	ActionUpdateNonNull       Action = 'U'
	ActionPunchThroughNonNull Action = 'P'
	ActionFixed               Action = 'f'
	ActionPrevious            Action = 'v' // see Rule.PreviousColumns
	ActionUnstated            Action = 'o' // the source lacks the column, which keeps its value
)

const nonNullOffset = ActionInsert - ActionInsertNonNull

// AddNullIgnoring returns the action that is like a, except that NULL says nothing about the column.
func AddNullIgnoring(a Action) Action {
	if AlwaysStatesValue(a) {
		return a - nonNullOffset
	}
	return a
}

// NewUnstatedValue returns an observation's value in a column with ActionUnstated. No source cell is a blob.
func NewUnstatedValue() value.Value { return value.Blob("unstated") }

func isDirect(a Action) bool {
	return a == ActionUnmapped || a == ActionInsert || a == ActionUpdate || a == ActionPunchThrough
}

// AlwaysStatesValue reports whether every observation with the action sets its column.
func AlwaysStatesValue(a Action) bool { return isDirect(a) && a != ActionUnmapped }

// hasRawValue reports whether an observation with the action has a value that the table may not hold.
func hasRawValue(a Action) bool { return !isDirect(a) && a != ActionPrevious && a != ActionUnstated }

// toStatedAction returns the direct action by which an observation sets a column to v, or ActionUnmapped if it does not.
func toStatedAction(a Action, v value.Value) Action {
	switch {
	case isDirect(a):
		return a
	case hasRawValue(a) && a != ActionFixed && !v.IsNull():
		return a + nonNullOffset
	}
	return ActionUnmapped
}

// Actions holds one Action for each column of the table.
type Actions string

// HasIndirectAction reports whether any action is indirect.
func (a Actions) HasIndirectAction() bool {
	for c := range len(a) {
		if !isDirect(a[c]) {
			return true
		}
	}
	return false
}

// toStatedActions applies toStatedAction to every column.
func (a Actions) toStatedActions(values []value.Value) Actions {
	if values == nil || !a.HasIndirectAction() {
		return a
	}
	stated := []byte(a)
	for c, v := range values {
		stated[c] = toStatedAction(a[c], v)
	}
	return Actions(stated)
}

// applyFallback returns a, with the action of fallback for each ActionUnmapped column.
func (a Actions) applyFallback(fallback Actions) Actions {
	if a == fallback {
		return a
	}
	merged := []byte(a)
	for c := range merged {
		if merged[c] == ActionUnmapped {
			merged[c] = fallback[c]
		}
	}
	return Actions(merged)
}

// ActionChange is what a rebuild does to the actions of earlier observations.
type ActionChange struct {
	Actions       Actions // the new job's
	SourceIndexes []int   // by column, the column whose observed values it takes; usually itself
}

// Apply returns the actions of an observation after the rebuild. A column that the new job does not load keeps its observed
// values, but makes no versions.
func (change ActionChange) Apply(old Actions) Actions {
	actions := []byte(change.Actions)
	for c, target := range actions {
		action := ActionUnmapped
		if source := change.SourceIndexes[c]; source < len(old) && old[source] != ActionPrevious {
			action = old[source]
		}
		switch {
		case target == ActionPrevious:
		case action == ActionInsert && target == ActionUnmapped:
			actions[c] = ActionUpdate
		case action == ActionInsertNonNull && target == ActionUnmapped:
			actions[c] = ActionUpdateNonNull
		case action == ActionUnmapped || action == ActionUnstated || target == ActionUnmapped:
			actions[c] = action
		}
	}
	return Actions(actions)
}
