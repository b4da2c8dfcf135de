// Package changepage writes one load's changes as a self-contained HTML page.
package changepage

import (
	"context"
	_ "embed"
	"html/template"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/dimension"
	"dimly/etl/display"
	"dimly/etl/fault"
	"dimly/etl/report"
	"dimly/etl/value"
)

// These bound the size of a page.
const (
	maxSectionChangeCount = 250
	maxSectionFieldCount  = 1000 // a section ends after the change that reaches it
	maxValueLength        = 200  // characters
)

//go:embed page.html
var pageTemplate string

// IsPagePath reports whether path has the extension of an HTML file.
func IsPagePath(path string) bool {
	return slices.Contains([]string{".html", ".htm"}, strings.ToLower(filepath.Ext(path)))
}

// Input is the subject of a page.
type Input struct {
	Table       string
	Loads       []dimension.LoadEntry
	Changes     *dimension.Changes
	LabelColumn string // "" for none
}

// page is the template's data.
type page struct {
	Input
	Entry            dimension.LoadEntry
	Sections         []*section
	LoadChart        loadChart
	FieldChart       fieldChart
	HasClippedValues bool
}

// section is the first changes of one outcome.
type section struct {
	Outcome     report.Outcome
	ChangeCount int
	Changes     []dimension.Change
	fieldCount  int
}

// CountOmitted returns the number of the outcome's changes that the page does not list.
func (s *section) CountOmitted() int { return s.ChangeCount - len(s.Changes) }

// HasFields reports whether any listed change has a value to print.
func (s *section) HasFields() bool { return s.fieldCount > 0 }

// WritePage writes the page to w, and returns the counts of all the load's changes.
func WritePage(ctx context.Context, w io.Writer, input Input) (counts dimension.ChangeCounts, err error) {
	p, sections := &page{Input: input, Entry: input.Changes.Entry}, map[report.Outcome]*section{}
	for _, outcome := range report.ListChangeOutcomes() {
		sections[outcome] = &section{Outcome: outcome}
	}
	err = input.Changes.ScanChanges(ctx, input.LabelColumn, func(change dimension.Change) error {
		counts.AddChange(change)
		p.addChange(sections[change.Outcome], change)
		return nil
	})
	if err != nil {
		return counts, err
	}
	for _, outcome := range report.ListChangeOutcomes() {
		if s := sections[outcome]; s.ChangeCount > 0 {
			slices.SortStableFunc(s.Changes, func(a, b dimension.Change) int {
				return strings.Compare(strings.ToLower(a.Label.String()), strings.ToLower(b.Label.String()))
			})
			p.Sections = append(p.Sections, s)
		}
	}
	p.LoadChart, p.FieldChart = buildLoadChart(input.Loads, p.Entry.LoadID, counts), buildFieldChart(counts)
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"formatNumber": fault.FormatNumber, "formatCount": fault.FormatCount, "formatTime": display.FormatTime, "formatKey": display.FormatKey,
		"formatValue": display.FormatValue, "formatFiles": formatFiles, "formatSentence": display.FormatSentence, "describeOutcome": describeOutcome,
	}).Parse(pageTemplate)
	if err != nil {
		return counts, err
	}
	return counts, parsed.Execute(w, p)
}

func (p *page) addChange(s *section, change dimension.Change) {
	s.ChangeCount++
	if len(s.Changes) == maxSectionChangeCount || s.fieldCount >= maxSectionFieldCount {
		return
	}
	fields := change.Fields
	change.Label, change.Key, change.Fields = p.clipValue(change.Label), slices.Clone(change.Key), nil
	for i, part := range change.Key {
		change.Key[i] = p.clipValue(part)
	}
	for _, field := range fields {
		if field.OldValue != field.NewValue && (change.Outcome != report.New || field.Name != p.LabelColumn) {
			field.OldValue, field.NewValue = p.clipValue(field.OldValue), p.clipValue(field.NewValue)
			change.Fields = append(change.Fields, field)
		}
	}
	s.Changes, s.fieldCount = append(s.Changes, change), s.fieldCount+len(change.Fields)
}

func (p *page) clipValue(v value.Value) value.Value {
	characters := []rune(v.String())
	if len(characters) <= maxValueLength {
		return v
	}
	p.HasClippedValues = true
	return value.Str(string(characters[:maxValueLength]) + "…")
}

// formatFiles returns the first few of a load's file names.
func formatFiles(names []string) string {
	const maxCount = 3
	text := strings.Join(names[:min(len(names), maxCount)], ", ")
	if len(names) > maxCount {
		text += " and " + fault.FormatCount(len(names)-maxCount, "other file")
	}
	return value.SanitizeForTerminal(text)
}

func describeOutcome(outcome report.Outcome) string {
	return map[report.Outcome]string{
		report.New:         "Members seen for the first time",
		report.Versioned:   "Changed, with the earlier values kept as history",
		report.Overwritten: "Changed in place, without a new version",
		report.Reopened:    "Members that no longer end",
		report.Deleted:     "Marked as deleted in the source",
		report.Closed:      "No longer in the source",
		report.Removed:     "Versions taken out of the history",
	}[outcome]
}
