package lessons

import (
	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/value"
	"dimly/sample"
	"dimly/tui/component/statictable"
	"dimly/tui/state"
)

func newLateFilesLesson() lesson {
	return lesson{"Late files, deletes and undo", "when a week goes wrong", []lessonStep{
		{"A file goes missing", buildMissingFilePage},
		{"It turns up late", buildLateFilePage},
		{"Order does not matter", buildLoadOrderPage},
		{"Stores that leave", buildMissingKeysPage},
		{"The wrong file", buildIncorrectLoadPage},
		{"Undo", buildUndoPage},
	}}
}

func newExampleStoreBlock(rows statictable.RowDiff) blockRenderer {
	return addTitle("Store "+exampleStoreID, rows.BuildTable([]string{"sk", "version", "valid_from", "valid_to", "bank", "address"}, "name").Render)
}

func buildMissingFilePage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	t.loadFiles(sample.StoresWeek1File, sample.StoresWeek3File)
	return page{
		newParagraph("The file of %s did not arrive, so weeks 1 and 3 are loaded without it.", getFileDate(sample.StoresWeek2File)),
		newExampleStoreBlock(t.readVersions(exampleStoreID)),
		newWeeklyTimeline().addTrack("store "+exampleStoreID, t, exampleStoreID, "bank").renderTimeline,
		newParagraph("As far as the table knows, the store changed its bank and moved on the same day. In truth, the bank changed a week earlier."),
	}
}

func buildLateFilePage(l *sandbox) page {
	t := l.getStoresTable("dim_store")
	rows := t.diffVersions(func() { t.loadFiles(sample.StoresWeek2File) }, exampleStoreID)
	return page{
		newParagraph("Now week 2 turns up. Load it with its own date, and it lands in the middle."),
		newExampleStoreBlock(rows),
		newWeeklyTimeline().addTrack("store "+exampleStoreID, t, exampleStoreID, "bank").renderTimeline,
		newParagraph("Version 1 ends earlier, and the last version is numbered again. It keeps its *sk*, the number that other tables know the row by."),
	}
}

// countDifferingRows counts the versions that are in only one of a and b, ignoring technical keys.
func countDifferingRows(a, b statictable.RowDiff) int {
	rowCounts := map[string]int{}
	for weight, rows := range map[int]statictable.RowDiff{1: a, -1: b} {
		for _, row := range rows.NewRows {
			var cells []value.Value
			for c, column := range rows.Columns {
				if column.Role != etl.RoleTechnicalKey {
					cells = append(cells, row.Cells[c])
				}
			}
			rowCounts[string(value.AppendAll(nil, cells))] += weight
		}
	}
	n := 0
	for _, left := range rowCounts {
		n += max(left, -left)
	}
	return n
}

func buildLoadOrderPage(l *sandbox) page {
	inOrder := l.getStoresTable("in_order")
	inOrder.loadFiles(sample.ListStoreExtracts()...)
	t := l.getStoresTable("dim_store")
	return page{
		newParagraph("Is that the table you would have had? Here is a second one, loaded in order."),
		addTitle("Store "+exampleStoreID+", by the order of the weeks", newWeeklyTimeline().addTrack("1, 3, 2", t, exampleStoreID, "bank").
			addTrack("1, 2, 3", inOrder, exampleStoreID, "bank").renderTimeline),
		newParagraph("They have %d and %d rows. Compared cell by cell, sk aside, *%d rows differ*.",
			t.readStorage().VersionCount, inOrder.readStorage().VersionCount, countDifferingRows(t.readVersions(), inOrder.readVersions())),
		newParagraph("So you can load a directory of old files in any order, and at any time."),
	}
}

func buildMissingKeysPage(l *sandbox) page {
	const returningID, closedID = sample.ReopenedStoreID, sample.RemovedStoreID
	t := l.getStoresTable("dim_store")
	return page{
		newParagraph("Each file lists every store, so a store that is missing has closed. Store %s is missing from week 2 only, and store %s from week 3.", returningID, closedID),
		t.readVersions(returningID, closedID).BuildTable([]string{"store_id", "version", "valid_from", "valid_to", "name"}, "city").Render,
		newWeeklyTimeline().addTrack("store "+returningID, t, returningID, "city").addTrack("store "+closedID, t, closedID, "city").renderTimeline,
		newParagraph("No row is deleted, for old orders still need it. Its version ends, and a return starts a new one. The job asks for this with:"),
		newCodeBlock("missing_keys: " + string(t.job.MissingKeyPolicy)),
	}
}

func buildIncorrectLoadPage(l *sandbox) page {
	t, at := l.getStoresTable("dim_store"), string(value.Time(getFileDate(sample.StoresWeek3File)).AddDays(7))
	var counts etl.Counts
	rows := t.diffVersions(func() { counts = t.loadFileAt(sample.StoresWeek1File, at) }, exampleStoreID)
	return page{
		newParagraph("On %s someone loads the file of week 1 by mistake. The workbench would warn them, but suppose they continue.", at),
		newCountsBlock(counts),
		newExampleStoreBlock(rows),
		newParagraph("Stores have gone back to their old banks, the new ones are closed, and values have been overwritten. The table now has %d rows.", t.readStorage().VersionCount),
	}
}

func buildUndoPage(l *sandbox) page {
	inOrder, t := l.getStoresTable("in_order"), l.getStoresTable("dim_store")
	var undone etl.UndoResult
	rows := t.diffVersions(func() { undone = mustGet(etl.Undo(l.ctx, t.job, etl.UndoOptions{})) }, exampleStoreID)
	l.demoView.Step = state.JournalStep
	return page{
		newParagraph("Each load keeps a *journal* of what it changed, and undo reads it backwards. Undoing load %d removes %s and restores %d.",
			undone.LoadID, fault.FormatCount(undone.RemovedCount, "row"), undone.RestoredCount),
		newExampleStoreBlock(rows),
		newParagraph("The table has %d rows again, with even the overwritten values back: *%d rows differ* from the table that never saw the mistake.",
			t.readStorage().VersionCount, countDifferingRows(t.readVersions(), inOrder.readVersions())),
	}
}
