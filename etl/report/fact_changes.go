package report

import "dimly/etl/fault"

// FactChanges is what a change of a dimension does to its facts and to its inferred members.
type FactChanges struct {
	Tables               []RekeyedFacts `json:"rekeyed,omitempty"`
	InferredCount        int            `json:"inferred_added,omitempty"`
	CompletedCount       int            `json:"inferred_completed,omitempty"` // inferred members that get their first real version
	RemovedInferredCount int            `json:"inferred_removed,omitempty"`
}

// RekeyedFacts counts the rows of a fact table in which at least one technical key changes.
type RekeyedFacts struct {
	Table          string `json:"table"`
	RowCount       int    `json:"rows"`
	UnmatchedCount int    `json:"unmatched"` // those of them in which one becomes 0
}

// Add adds the changes of another dimension.
func (c *FactChanges) Add(other FactChanges) {
	c.Tables = append(c.Tables, other.Tables...)
	c.InferredCount += other.InferredCount
	c.CompletedCount += other.CompletedCount
	c.RemovedInferredCount += other.RemovedInferredCount
}

// CountRows returns the number of re-keyed facts in all tables.
func (c FactChanges) CountRows() (rowCount int) {
	for _, table := range c.Tables {
		rowCount += table.RowCount
	}
	return rowCount
}

// ListNotes returns one sentence for each change. They suit both a preview and a summary.
func (c FactChanges) ListNotes() []string {
	var notes []string
	for _, table := range c.Tables {
		note := "It re-keys " + fault.FormatCount(table.RowCount, "fact") + " in " + table.Table
		if table.UnmatchedCount > 0 {
			note += ", " + fault.FormatNumber(table.UnmatchedCount) + " of them to 0 (no match)"
		}
		notes = append(notes, note+".")
	}
	addNote := func(count int, before, after string) {
		if count > 0 {
			notes = append(notes, before+fault.FormatCount(count, "inferred member")+after)
		}
	}
	addNote(c.CompletedCount, "It fills in ", ".")
	addNote(c.InferredCount, "It leaves ", " for facts whose key has no version.")
	addNote(c.RemovedInferredCount, "It removes ", " that no fact needs.")
	return notes
}
