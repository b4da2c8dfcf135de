package links

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl/display"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/action"
	"dimly/tui/component/dialog"
	"dimly/tui/component/picker"
	"dimly/tui/component/setting"
	"dimly/tui/task"
)

const defaultCalendarTable = "dim_date"

func (sc *screen) getSelectedLink() (link job.Link, ok bool) {
	if index := sc.linkGrid.GetRowIndex(); index >= 0 && index < len(sc.session.Job.Links) {
		return sc.session.Job.Links[index], true
	}
	return link, false
}

func (sc *screen) listEditActions() []action.Action {
	s, index := sc.session, sc.linkGrid.GetRowIndex()
	link, ok := sc.getSelectedLink()
	newLinkAction := func(keys, help string, run func() tea.Cmd) action.Action {
		return action.New(keys, help, run).DisableIf(!ok, "There is no link yet. Press a to add one.")
	}
	newOpener := func(build func() setting.Setting) func() tea.Cmd {
		return action.WrapFunc(func() { build().OpenDialog(s) })
	}
	const calendarReason = "A calendar has every date, so it needs only a date."
	return []action.Action{
		action.New("a", "Add a link to a dimension or to a calendar", func() tea.Cmd { return sc.promptTarget(len(s.Job.Links)) }).WithHint("add"),
		newLinkAction("m", "Choose the fields that match the dimension's key", func() tea.Cmd { return sc.startMatchPrompt(index) }).
			DisableIf(link.IsCalendar(), calendarReason),
		newLinkAction("d", "Choose the link's date", newOpener(func() setting.Setting { return buildDateSetting(s.Job, index) })),
		newLinkAction("u", "Choose what an unmatched key does (on_miss)", newOpener(func() setting.Setting { return buildMissSetting(index) })).
			DisableIf(link.IsCalendar(), calendarReason),
		newLinkAction("t", "Link to another dimension, or rename the calendar", func() tea.Cmd {
			if !link.IsCalendar() {
				return sc.promptTarget(index)
			}
			bindLinkSetting(setting.Setting{Label: "The calendar's table"}, index, func(l *job.Link) *string { return &l.CalendarTable }).OpenDialog(s)
			return nil
		}),
		newLinkAction("r", "Rename the link's column", newOpener(func() setting.Setting {
			return bindLinkSetting(setting.Setting{Label: "The link's column"}, index, func(l *job.Link) *string { return &l.Column })
		})).WithHint("rename"),
		newLinkAction("x delete", "Delete the link", action.WrapFunc(func() {
			s.EditJob(func(j *job.Job) { j.Links = slices.Delete(j.Links, index, index+1) })
		})).WithHint("delete"),
		action.NewImmediate("D", "Choose the event date, which dates every link that has no date of its own", func() {
			setting.NewEventDateSetting(s.Job).OpenDialog(s)
		}),
	}
}

// bindLinkSetting binds st to a field of the link at index.
func bindLinkSetting[T ~string](st setting.Setting, index int, getField func(*job.Link) *T) setting.Setting {
	return setting.NewTextSetting(st, func(j *job.Job) *T { return getField(&j.Links[index]) })
}

func buildDateSetting(j *job.Job, index int) setting.Setting {
	st := setting.Setting{Label: "The date of " + j.Links[index].Column, Placeholder: "none", Choices: []setting.Choice{{Note: "facts take the open version"}}}
	if j.EventDate != "" {
		st.Placeholder, st.Choices[0].Note = "the event date", j.EventDate
	}
	st.Choices = append(st.Choices, setting.ListDateChoices(j)...)
	return bindLinkSetting(st, index, func(l *job.Link) *string { return &l.DateField })
}

func buildMissSetting(index int) setting.Setting {
	return bindLinkSetting(setting.Setting{Label: "A key that matches no version", Choices: []setting.Choice{
		{Value: string(job.UnknownOnMiss), Note: "gets 0, and its version when that is loaded"},
		{Value: string(job.RefuseOnMiss), Note: "refuses the load"},
		{Value: string(job.InferOnMiss), Note: "adds a placeholder member to the dimension"},
	}}, index, func(l *job.Link) *job.MissPolicy { return &l.MissPolicy })
}

// listDimensionJobs returns the dimension jobs that are in the directory of j and load into its database.
func listDimensionJobs(j *job.Job) ([]*job.Job, error) {
	directory := cmp.Or(j.Dir, ".")
	entries, err := picker.ListDirectory(directory)
	var dimensions []*job.Job
	for _, entry := range entries {
		if entry.Kind != picker.JobFile {
			continue
		}
		if dimension, err := j.ReadLinkTarget(job.Link{JobPath: entry.Name}); err == nil { // any other file is not a choice
			dimensions = append(dimensions, dimension)
		}
	}
	return dimensions, err
}

// promptTarget prompts for the table of the link at index, which is new if index is the number of links.
func (sc *screen) promptTarget(index int) tea.Cmd {
	s, j := sc.session, sc.session.Job
	return task.StartAndApply(sc.jobsReader, func(task.Context) ([]*job.Job, error) { return listDimensionJobs(j) }, func(dimensions []*job.Job, err error) {
		if err != nil {
			s.ShowError("Cannot list the jobs", err)
			return
		}
		choice := dialog.NewChoice("Link to", nil)
		if len(dimensions) == 0 {
			choice.Paragraphs = []string{"No saved dimension job in this directory loads into " + value.SanitizeForTerminal(j.Database) + "."}
		}
		for _, dimension := range dimensions {
			choice.Options = append(choice.Options, dialog.Option{
				Label: dimension.Table, Note: "by " + strings.Join(display.ListColumnNames(dimension.Keys), ", "), OnSelect: func() { sc.linkDimension(index, dimension) },
			})
		}
		if index == len(j.Links) {
			choice.Options = append(choice.Options, dialog.Option{Label: "A calendar", Note: "a table of days, which dimly keeps", OnSelect: sc.promptCalendarDate})
		}
		choice.Options = append(choice.Options, dialog.Option{Label: "A job elsewhere…", Run: func() tea.Cmd { return sc.promptJobFile(index) }})
		s.Dialogs.Push(choice)
	})
}

func (sc *screen) promptJobFile(index int) tea.Cmd {
	s := sc.session
	p := picker.New(s.TaskRunner, func(path string) tea.Cmd {
		return sc.readDimension(s.MakeJobRelativePath(path), func(dimension *job.Job) { sc.linkDimension(index, dimension) })
	})
	p.Title, p.Kinds, p.BaseDirectory = "The dimension's job", []picker.EntryKind{picker.JobFile}, s.Job.Dir
	s.Dialogs.Push(p)
	return p.StartListing()
}

// readDimension calls onRead with the dimension job at jobPath, unless the fact job has been edited meanwhile.
func (sc *screen) readDimension(jobPath string, onRead func(*job.Job)) tea.Cmd {
	s, j := sc.session, sc.session.Job
	return task.StartAndApply(sc.jobsReader, func(task.Context) (*job.Job, error) { return j.ReadLinkTarget(job.Link{JobPath: jobPath}) }, func(dimension *job.Job, err error) {
		if err != nil {
			s.ShowError("Cannot link to it", err)
		} else if s.Job == j {
			onRead(dimension)
		}
	})
}

// linkDimension points the link at index to dimension, and prompts for its match unless the names decide it.
func (sc *screen) linkDimension(index int, dimension *job.Job) {
	s := sc.session
	if len(s.Job.Keys)+len(s.Job.Fields) == 0 {
		s.ShowNotice("The job has no field to match. Add one under Mapping.")
		return
	}
	noun := strings.TrimPrefix(strings.ToLower(dimension.Table), "dim_")
	matches, isCertain := inferMatches(s.Job, dimension.Keys, noun)
	s.EditJob(func(j *job.Job) {
		if index >= len(j.Links) {
			index, j.Links = len(j.Links), append(j.Links, job.Link{Column: allocateName(j, noun+"_sk"), MissPolicy: job.UnknownOnMiss})
		}
		j.Links[index].JobPath, j.Links[index].Matches = s.MakeJobRelativePath(dimension.Path), matches
	})
	sc.selectLink(index)
	if !isCertain {
		sc.promptMatch(index, 0)
	}
}

func (sc *screen) selectLink(index int) {
	sc.refreshLinks()
	sc.linkGrid.MoveToRow(index)
}

// inferMatches pairs each of keys with the field of the same name, or else with one whose name contains noun.
func inferMatches(j *job.Job, keys []job.Column, noun string) (matches []job.Match, isCertain bool) {
	names := display.ListColumnNames(slices.Concat(j.Fields, j.Keys))
	isCertain = true
	for _, key := range keys {
		index, _ := source.FindColumn(names, key.Name)
		if index < 0 || strings.EqualFold(key.Name, "id") { // a fact's id is its own
			isCertain = false
			containsNoun := func(name string) bool { return strings.Contains(strings.ToLower(name), strings.TrimSuffix(noun, "s")) }
			index = max(slices.IndexFunc(names, containsNoun), 0)
		}
		matches = append(matches, job.Match{Field: names[index], DimensionKey: key.Name})
	}
	return matches, isCertain
}

func allocateName(j *job.Job, base string) string {
	usedNames := slices.Concat(display.ListColumnNames(slices.Concat(j.Keys, j.Fields)), j.ListControlNames())
	name := base
	for n := 2; slices.ContainsFunc(usedNames, func(used string) bool { return strings.EqualFold(used, name) }); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	return name
}

// startMatchPrompt reads the dimension's job first, because its keys may have changed since the link was made.
func (sc *screen) startMatchPrompt(index int) tea.Cmd {
	link := sc.session.Job.Links[index]
	return sc.readDimension(link.JobPath, func(dimension *job.Job) {
		if link.ListMatchFields(dimension) == nil {
			sc.linkDimension(index, dimension)
		} else {
			sc.promptMatch(index, 0)
		}
	})
}

// promptMatch prompts for the field of each match of the link at index, starting at matchIndex.
func (sc *screen) promptMatch(index, matchIndex int) {
	j := sc.session.Job
	if matchIndex == len(j.Links[index].Matches) {
		return
	}
	st := setting.Setting{Label: "The field that matches " + j.Links[index].Matches[matchIndex].DimensionKey, OnCommit: func() { sc.promptMatch(index, matchIndex+1) }}
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		st.Choices = append(st.Choices, setting.Choice{Value: c.Name, Note: string(c.Type)})
	}
	bindLinkSetting(st, index, func(l *job.Link) *string { return &l.Matches[matchIndex].Field }).OpenDialog(sc.session)
}

func (sc *screen) promptCalendarDate() {
	s := sc.session
	choice := dialog.NewChoice("The calendar's date", nil)
	for i, date := range setting.ListDateChoices(s.Job) {
		if date.Value == s.Job.EventDate {
			choice.CursorIndex, date.Note = i, "the event date"
		}
		choice.Options = append(choice.Options, dialog.Option{Label: date.Value, Note: date.Note, OnSelect: func() { sc.linkCalendar(date.Value) }})
	}
	if len(choice.Options) == 0 {
		s.ShowNotice("A calendar needs a date. Give a field the type date under Mapping.")
		return
	}
	s.Dialogs.Push(choice)
}

func (sc *screen) linkCalendar(dateField string) {
	sc.session.EditJob(func(j *job.Job) {
		link := job.Link{Column: allocateName(j, "date_key"), CalendarTable: defaultCalendarTable, MissPolicy: job.UnknownOnMiss}
		if dateField != j.EventDate {
			link.Column, link.DateField = allocateName(j, dateField+"_key"), dateField
		}
		if index := slices.IndexFunc(j.Links, job.Link.IsCalendar); index >= 0 {
			link.CalendarTable = j.Links[index].CalendarTable
		}
		j.Links = append(j.Links, link)
	})
	sc.selectLink(len(sc.session.Job.Links) - 1)
}
