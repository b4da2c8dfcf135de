package setting

import (
	"slices"

	"dimly/etl/job"
	"dimly/etl/value"
)

// ListDateChoices returns the keys and fields of j that can date a fact.
func ListDateChoices(j *job.Job) (choices []Choice) {
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		if c.Type == value.Date || c.Type == value.Timestamp {
			choices = append(choices, Choice{Value: c.Name, Note: string(c.Type)})
		}
	}
	return choices
}

// NewEventDateSetting returns the event_date setting of the fact job j.
func NewEventDateSetting(j *job.Job) Setting {
	return NewTextSetting(Setting{
		Name: "event_date", Label: "Event date", Placeholder: "none", Choices: append([]Choice{{"", "facts take the open versions"}}, ListDateChoices(j)...),
		HelpText: "The field that says when each fact happened. A link finds the version that was valid then.",
	}, func(j *job.Job) *string { return &j.EventDate })
}

// listFactSettings returns those of dimensionSettings that a fact job has too, and its event date.
func listFactSettings(j *job.Job, dimensionSettings []Setting) []Setting {
	settings := slices.DeleteFunc(dimensionSettings, func(st Setting) bool { return !slices.Contains([]string{"database", "table", "bad_rows"}, st.Name) })
	settings[0].HelpText = "The SQLite file of the facts and of their dimensions."
	settings[1].HelpText = "The fact table. The first load creates it."
	return slices.Insert(settings, 2, NewEventDateSetting(j))
}
