package setting

import (
	"encoding/csv"
	"errors"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/value"
)

func setHeaderRow(j *job.Job, text string) error {
	if err := j.Source.SetHeaderRow(text); err != nil {
		return err
	}
	if !j.Source.IsHeaderless {
		j.Source.Columns = nil
	}
	return nil
}

func setColumns(j *job.Job, text string) error {
	names, err := splitList(text)
	j.Source.Columns = names
	if len(names) > 0 {
		j.Source.IsHeaderless, j.Source.HeaderRow = true, 0
	}
	return err
}

func setNullValues(j *job.Job, text string) (err error) {
	j.Source.NullValues, err = splitList(text)
	return err
}

// splitList parses a list as one CSV record, so that a quoted item may contain a comma.
func splitList(text string) ([]string, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	reader := csv.NewReader(strings.NewReader(text))
	reader.TrimLeadingSpace, reader.LazyQuotes = true, true
	return reader.Read()
}

// joinList is the inverse of splitList.
func joinList(items []string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item
		if strings.ContainsAny(item, `,"`) {
			texts[i] = `"` + strings.ReplaceAll(item, `"`, `""`) + `"`
		}
	}
	return strings.Join(texts, ", ")
}

// buildUnitStep returns the step that removes a currency or percent sign, if err is about one.
func buildUnitStep(err error) (job.Step, bool) {
	for ; err != nil; err = errors.Unwrap(err) {
		located, isLocated := errors.AsType[*fault.Error](err)
		if !isLocated || located == nil {
			break
		}
		if unit, ok := errors.AsType[*value.UnitError](located); ok && located.Column != "" {
			return job.Step{Kind: job.ReplaceStep, Replace: job.ReplaceSettings{Columns: []string{located.Column}, Pattern: unit.Unit}}, true
		}
	}
	return job.Step{}, false
}
