package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"dimly/etl"
	"dimly/etl/display"
	"dimly/etl/export"
	"dimly/etl/fault"
	"dimly/etl/value"
)

const (
	maxListedRejectCount = 20 // per summary
	maxListedChangeCount = 5  // per outcome of a dry run
)

type outcomeStyle struct {
	outcome etl.Outcome
	symbol  string
	style   textStyle
	isWrite bool
}

// listOutcomeStyles returns the outcomes that sum to the rows read, followed by etl.Closed.
func listOutcomeStyles() []outcomeStyle {
	return []outcomeStyle{
		{etl.New, "+", styleGreen, true},
		{etl.Versioned, "~", styleYellow, true},
		{etl.Overwritten, "~", styleYellow, true},
		{etl.Deleted, "-", styleRed, true},
		{etl.Unchanged, " ", stylePlain, false},
		{etl.Duplicate, " ", stylePlain, false},
		{etl.Filtered, " ", stylePlain, false},
		{etl.Rejected, "!", styleRed, false},
		{etl.Closed, "-", styleRed, true},
	}
}

func (l *loadRunner) printReport(ctx context.Context, report *etl.Report) error {
	if l.printsJSON {
		// A closed pipe must not prevent the remaining loads.
		if err := l.printJSONLine(l.buildLoadJSON(report)); err != nil && !isClosedPipe(err) {
			return fault.New(fault.Failure, "%s is done, but its report is lost: %w", strings.ToLower(l.formatTitle(report)), err)
		}
	} else {
		l.printCounts(report)
		if err := l.printLinkCounts(report); err != nil {
			return err
		}
	}
	if err := l.printNotes(ctx, report); err != nil || !l.isDryRun || l.printsJSON {
		return err
	}
	return l.printChanges(report)
}

func (l *loadRunner) printNotes(ctx context.Context, report *etl.Report) error {
	for _, note := range report.Notes {
		l.console.printMessage("%s", display.FormatSentence(note.Text))
	}
	l.printAliasSuggestions(ctx, report)
	if report.Refusal == nil { // a refusal lists the bad rows itself
		return l.printRejectedRows(report)
	}
	return nil
}

// printAliasSuggestions lists the closed keys that match a new key. They are optional, so an error only omits them.
func (l *loadRunner) printAliasSuggestions(ctx context.Context, report *etl.Report) {
	suggestions, err := etl.SuggestAliases(ctx, l.job, report)
	if err != nil || len(suggestions) == 0 {
		return
	}
	l.console.printMessage("%s may have a new key. To keep one history, add it to the job's aliases, and run `dimly rebuild`:",
		fault.FormatCount(len(suggestions), "member"))
	for _, suggestion := range suggestions[:min(len(suggestions), maxListedRejectCount)] {
		l.console.printMessage("  - %s  # %s", value.SanitizeForTerminal(suggestion.Alias.String()), suggestion.FormatEvidence())
	}
	if omittedCount := len(suggestions) - maxListedRejectCount; omittedCount > 0 {
		l.console.printMessage("  and %s more", fault.FormatNumber(omittedCount))
	}
}

func (l *loadRunner) formatTitle(report *etl.Report) string {
	if l.isDryRun {
		return "Dry run"
	}
	if report.EarlierLoadID != 0 {
		return "The rerun"
	}
	return "Load " + fault.FormatNumber(report.LoadID)
}

func (l *loadRunner) printCounts(report *etl.Report) {
	isSkipped := report.EarlierLoadID != 0
	if isSkipped && l.seriesOptions.DateColumn != "" {
		return // loadSeries counts them in one line
	}
	if l.hasPrintedReport && (!isSkipped || !l.wasLastSourceSkipped) {
		l.console.printMessage("")
	}
	l.hasPrintedReport, l.wasLastSourceSkipped = true, isSkipped
	if isSkipped {
		names := strings.Join(report.Files, ", ")
		if l.loadedFileCount > 0 {
			l.console.printMessage("Skipped %s and %s: already loaded, up to %s (load %d). --reload reads them again.",
				names, fault.FormatCount(l.loadedFileCount, "other file"), display.FormatTime(report.LoadTime), report.EarlierLoadID)
			l.loadedFileCount = 0
			return
		}
		status := "already loaded"
		if report.IsEarlierLoadRetracted {
			status = "loaded and then retracted"
		}
		l.console.printMessage("Skipped %s: %s as of %s (load %d). --reload reads it again.", names, status, display.FormatTime(report.LoadTime), report.EarlierLoadID)
		return
	}
	l.console.printStyledMessage(styleBold, "%s of %s, as of %s", l.formatTitle(report), describeTable(l.job), display.FormatTime(report.LoadTime))
	width := len(fault.FormatNumber(max(report.ReadCount, report.ClosedCount)))
	for _, kind := range listOutcomeStyles() {
		n, word := report.GetCount(kind.outcome), string(kind.outcome)
		if kind.outcome == etl.Closed {
			l.console.printMessage("    %s", strings.Repeat("─", width))
			l.console.printMessage("    %*s read from %s", width, fault.FormatNumber(report.ReadCount), strings.Join(report.Files, ", "))
			word = l.describeClosedRows(report)
		}
		if kind.outcome == etl.Duplicate && n == 1 {
			word = "duplicate"
		}
		if n > 0 {
			l.console.printStyledMessage(kind.style, "  %s %*s %s", kind.symbol, width, fault.FormatNumber(n), word)
		}
	}
	if report.CountWrites()+report.Facts.CountRows() == 0 && report.Refusal == nil && !report.HasRekeyedRows() {
		l.console.printMessage("Nothing to do: no row of the table changes.")
	}
}

func (l *loadRunner) describeClosedRows(report *etl.Report) string {
	if l.job.IsFact() {
		return "removed, as rows of the load that this one replaces"
	}
	return string(etl.Closed) + ", " + describeClosingCause(report)
}

func describeClosingCause(report *etl.Report) string {
	switch report.MergedKeyCount {
	case 0:
		return "as missing from the file"
	case report.ClosedCount:
		return "as duplicates that a dedupe step dropped"
	}
	return fault.FormatNumber(report.ClosedCount-report.MergedKeyCount) + " as missing from the file and " + fault.FormatNumber(report.MergedKeyCount) + " by a dedupe step"
}

func (l *loadRunner) printRejectedRows(report *etl.Report) error {
	if report.RejectedCount == 0 {
		return nil
	}
	rows, err := report.ReadRows(etl.Rejected, 0, maxListedRejectCount)
	if err != nil {
		return err
	}
	l.console.printMessage("Skipped %s:", fault.FormatCount(report.RejectedCount, "bad row"))
	for _, row := range rows {
		location := formatLocation(row.File, row.Line)
		if row.Line == 0 { // rows of a source table have no line number
			location = display.FormatKey(row.Key)
		}
		l.console.printMessage("  ! %s: %s", location, row.Reason)
	}
	if omittedCount := report.RejectedCount - len(rows); omittedCount > 0 {
		l.console.printMessage("  and %s more; --dropped FILE lists them all", fault.FormatNumber(omittedCount))
	}
	return nil
}

func (l *loadRunner) printChanges(report *etl.Report) error {
	for _, kind := range listOutcomeStyles() {
		total := report.GetCount(kind.outcome)
		if !kind.isWrite || total == 0 {
			continue
		}
		rows, err := report.ReadRows(kind.outcome, 0, maxListedChangeCount)
		if err != nil {
			return err
		}
		l.console.printMessage("")
		heading := string(kind.outcome)
		if kind.outcome == etl.Closed && l.job.IsFact() {
			heading = "removed"
		}
		l.console.printStyledMessage(styleBold, "%s", heading)
		for _, row := range rows {
			l.printChange(kind, row)
		}
		if omittedCount := total - len(rows); omittedCount > 0 {
			l.console.printStyledMessage(styleFaint, "  and %s more", fault.FormatNumber(omittedCount))
		}
	}
	return nil
}

func (l *loadRunner) printChange(kind outcomeStyle, row etl.RowChange) {
	line := "  " + kind.symbol + " " + display.FormatKey(row.Key)
	if l.job.IsKeyless() {
		line = "  " + kind.symbol + " " + formatKeylessRow(row)
	}
	if row.Line > 0 {
		line += "  (" + formatLocation(row.File, row.Line) + ")"
	}
	l.console.printStyledMessage(kind.style, "%s", line)
	if kind.outcome == etl.Versioned || kind.outcome == etl.Overwritten {
		for _, field := range filterChangedFields(row.Fields) {
			l.console.printMessage("      %s: %s", field.Name, formatChange(field.OldValue, field.NewValue))
		}
	}
}

// loadJSON is what --json prints for a load.
type loadJSON struct {
	LoadID        int        `json:"load,omitempty"`
	IsDryRun      bool       `json:"dry_run"`
	IsSkipped     bool       `json:"skipped,omitempty"`
	EarlierLoadID int        `json:"earlier_load,omitempty"`
	Database      string     `json:"database"`
	Table         string     `json:"table"`
	LoadTime      value.Time `json:"at"`
	Files         []string   `json:"files"`
	etl.Counts
	etl.FactChanges
	Links   []etl.LinkCounts `json:"links,omitempty"`
	Notes   []string         `json:"notes"`
	Refusal string           `json:"refusal,omitempty"`
}

func (l *loadRunner) buildLoadJSON(report *etl.Report) loadJSON {
	object := loadJSON{
		LoadID: report.LoadID, IsDryRun: l.isDryRun, Database: report.Database, Table: report.Table,
		LoadTime: report.LoadTime, Files: report.Files, Counts: report.Counts, Notes: []string{},
		IsSkipped: report.EarlierLoadID != 0, EarlierLoadID: report.EarlierLoadID, FactChanges: report.Facts, Links: report.Links,
	}
	for _, note := range report.Notes {
		object.Notes = append(object.Notes, note.Text)
	}
	if report.Refusal != nil {
		object.Refusal = report.Refusal.Error()
	}
	return object
}

func (l *loadRunner) printJSONLine(object any) error {
	line, err := json.Marshal(object)
	if err == nil {
		_, err = fmt.Fprintf(l.console.stdout, "%s\n", export.SanitizeJSON(line))
	}
	return err
}
