package etl_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/report"
	"dimly/sample/seeded"
)

// formatQuery returns the columns, rows and omitted count of q after the load with the ID load, or if that is 0, now.
func (w *fixture) formatQuery(load int, q etl.Query) (lines []string) {
	d, ctx := w.openDimension(), context.Background()
	addColumns := func(columns []etl.Column) { lines = append(lines, fmt.Sprint(columns)) }
	addRow := func(row etl.Row) error {
		lines = append(lines, fmt.Sprintf("%q", row.Cells))
		return nil
	}
	var result etl.PastScanResult
	var err error
	if load > 0 {
		result, err = d.ScanRowsAfterLoad(ctx, load, q, addColumns, addRow)
	} else {
		addColumns(d.Columns())
		result.OmittedCount, err = d.ScanRows(ctx, q, addRow)
	}
	w.requireNoError(err)
	return append(lines, fmt.Sprint(result))
}

func (w *fixture) listChanges(load int, labelColumn string) (changes []etl.Change) {
	opened, err := w.openDimension().OpenChanges(context.Background(), load)
	w.requireNoError(err)
	w.requireNoError(opened.ScanChanges(context.Background(), labelColumn, func(change etl.Change) error {
		changes = append(changes, change)
		return nil
	}))
	return changes
}

func (w *fixture) assertEqualLines(subject string, actual, expected []string) {
	w.t.Helper()
	if !slices.Equal(actual, expected) {
		w.t.Fatalf("%s:\nactual   %q\nexpected %q", subject, actual, expected)
	}
}

// matchesReportRow reports whether change describes a row of a load's report. The report has no old values for a row that
// precedes its key's other observations, so the fields of such a row are not compared.
func matchesReportRow(change etl.Change, row etl.RowChange) bool {
	listChanged := func(fields []etl.FieldChange) []etl.FieldChange {
		return slices.DeleteFunc(slices.Clone(fields), func(f etl.FieldChange) bool { return f.OldValue == f.NewValue })
	}
	hasOldValues := slices.ContainsFunc(row.Fields, func(f etl.FieldChange) bool { return !f.OldValue.IsNull() })
	comparesFields := row.Outcome == etl.New || hasOldValues && row.Outcome != etl.Closed && row.Outcome != etl.Deleted
	fields := slices.DeleteFunc(listChanged(change.Fields), func(f etl.FieldChange) bool { return f.Action == "" }) // without start and end dates
	return change.Outcome == row.Outcome && slices.Equal(change.Key, row.Key) && change.Line == row.Line &&
		(!comparesFields || slices.Equal(fields, listChanged(row.Fields)))
}

func (w *fixture) assertChangesMatchReport(changes []etl.Change, loadReport *etl.Report) {
	changes = slices.Clone(changes)
	// A dated snapshot can reopen a key at the load's time. The report counts that only for a row with no other effect.
	isReopening := func(change etl.Change) bool {
		return w.job.EffectiveDate != "" && w.job.MissingKeyPolicy == job.CloseMissingKeys && change.Time == loadReport.LoadTime &&
			(change.Outcome == etl.Versioned || change.Outcome == etl.New)
	}
	for _, outcome := range report.ListChangeOutcomes() {
		rows, err := loadReport.ReadRows(outcome, 0, loadReport.GetCount(outcome))
		w.requireNoError(err)
		for _, row := range rows {
			index := slices.IndexFunc(changes, func(change etl.Change) bool { return matchesReportRow(change, row) })
			if index < 0 {
				index = slices.IndexFunc(changes, func(c etl.Change) bool { return isReopening(c) && c.Outcome == outcome && slices.Equal(c.Key, row.Key) })
			}
			if index < 0 {
				w.t.Fatalf("load %d: no change matches %v among %v", loadReport.LoadID, row, changes)
			}
			changes = slices.Delete(changes, index, index+1)
		}
	}
	for _, change := range changes {
		if !isReopening(change) {
			w.t.Fatalf("load %d: the report lacks %v", loadReport.LoadID, change)
		}
	}
}

// tryRewrite retracts one of entryCount entries, or rebuilds with another action. It reports whether that added an entry.
func (w *fixture) tryRewrite(t *rapid.T, entryCount int) bool {
	request := etl.RewriteRequest{Job: w.job}
	if rapid.Bool().Draw(t, "retracts") {
		request.RetractedLoadID = rapid.IntRange(1, entryCount).Draw(t, "retracted")
	} else {
		w.job.Fields[0].Action = rapid.SampledFrom([]job.Action{job.Insert, job.Update, job.PunchThrough}).Draw(t, "action")
	}
	result, err := etl.Rewrite(context.Background(), request)
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind != fault.Failure {
		return false // such as the retraction of a rewrite
	}
	w.requireNoError(err)
	return result.LoadID != 0
}

func TestAfterLoadEqualsTableAtThatLoad(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		w := newFixture(t, drawJob(t))
		query := rapid.SampledFrom([]etl.Query{{IncludesAllVersions: true}, {AsOfTime: drawTime(t)}, {SearchText: "2"}}).Draw(t, "query")
		fields := w.job.Fields
		w.job.Fields = fields[:rapid.IntRange(2, 3).Draw(t, "fields")]
		var tables [][]string
		for n, operation := range rapid.SliceOfN(rapid.IntRange(0, 7), 2, 4).Draw(t, "operations") {
			switch operation {
			case 3:
				w.job.Fields = fields[:len(fields)*2-1-len(w.job.Fields)] // c is dropped, or mapped again
			case 4:
				fields[0].Name, fields[0].SourceNames = fmt.Sprint("renamed_", n), []string{"a"}
			case 6, 7:
				if len(tables) > 0 && w.tryRewrite(t, len(tables)) {
					tables = append(tables, w.formatQuery(0, query))
				}
			case 5:
				if len(tables) > 1 {
					w.undoLoad()
					tables = tables[:len(tables)-1]
				}
			}
			w.runRequest(etl.Load, w.newModelRequest(drawLoad(t, w.job, drawTime(t))))
			tables = append(tables, w.formatQuery(0, query))
		}
		stored := w.runSQL(allRowsQuery)
		for i, expected := range tables {
			w.assertEqualLines(fmt.Sprint("after load ", i+1), w.formatQuery(i+1, query), expected)
		}
		w.assertRows(allRowsQuery, stored...)
	})
}

func TestChangesMatchLoadReportAndIgnoreLaterLoads(t *testing.T) {
	seeded.CheckProperty(t, func(t *rapid.T) {
		w := newFixture(t, drawJob(t))
		var changesByLoad []string
		for n := range rapid.IntRange(2, 6).Draw(t, "loads") {
			loadReport := w.runRequest(etl.Load, w.newModelRequest(drawLoad(t, w.job, drawTime(t))))
			changes := w.listChanges(n+1, "a")
			w.assertChangesMatchReport(changes, loadReport)
			changesByLoad = append(changesByLoad, fmt.Sprint(changes))
		}
		for range 2 {
			if id := len(changesByLoad) + 1; w.tryRewrite(t, id-1) {
				changesByLoad = append(changesByLoad, fmt.Sprint(w.listChanges(id, "a")))
			}
		}
		for i, expected := range changesByLoad {
			w.assertEqualLines(fmt.Sprint("later changes of load ", i+1), []string{fmt.Sprint(w.listChanges(i+1, "a"))}, []string{expected})
		}
	})
}
