package preview

import (
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"dimly/etl"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/source"
	"dimly/etl/value"
	"dimly/tui/component/dialog"
	"dimly/tui/state"
)

// columnAnswer is one answer about a missing or new column.
type columnAnswer struct {
	label, explanation string
	newName            string         // the source column that a missing one was renamed to, or ""
	editJob            func(*job.Job) // nil leaves the job unchanged
}

// columnQuestion is a missing or new column, with its possible answers.
type columnQuestion struct {
	name          string // in the source
	answers       []columnAnswer
	selectedIndex int
}

func (q *columnQuestion) getAnswer() columnAnswer { return q.answers[q.selectedIndex] }

// columnForm holds the questions about all the columns in which a source differs from the job.
type columnForm struct {
	missingColumns, newColumns []*columnQuestion
}

// listColumnChanges returns the job's columns that the source lacks, its unused columns, and those of them that need an answer.
func (sc *screen) listColumnChanges() (missing []job.Column, unusedNames, newNames []string) {
	if missingErr, ok := errors.AsType[*etl.MissingColumns](sc.getError()); ok {
		missing, unusedNames, newNames = slices.Clone(missingErr.MissingColumns), missingErr.UnusedColumns, missingErr.NewColumns
	} else if plan := sc.session.GetCurrentPlan(); plan != nil {
		unusedNames, newNames = plan.Report.NewColumns, plan.Report.NewColumns
	}
	newNames = slices.DeleteFunc(slices.Clone(newNames), func(name string) bool { return sc.ignoredColumns[name] })
	for _, field := range sc.session.Job.Fields { // an absent optional column is not an error, but a new column may be its new name
		if field.IsOptional && len(newNames) > 0 && sc.session.Profile != nil && findSourceIndex(sc.session.GetPreparedHeader(), field) < 0 {
			missing = append(missing, field)
		}
	}
	return missing, unusedNames, newNames
}

func findSourceIndex(header []string, c job.Column) int {
	index, _ := source.FindColumn(header, c.ListSourceNames()...)
	return index
}

func (sc *screen) hasColumnQuestions() bool {
	missing, _, newNames := sc.listColumnChanges()
	return len(missing)+len(newNames) > 0
}

// openColumnDialog asks about all missing and new columns at once. Its answers are one edit of the job.
func (sc *screen) openColumnDialog() {
	s, form := sc.session, &columnForm{}
	missing, unusedNames, newNames := sc.listColumnChanges()
	renames := inferRenames(s.Job, missing, s.GetHeader(), newNames)
	for _, c := range missing {
		q := &columnQuestion{name: c.ListSourceNames()[0], answers: listMissingColumnAnswers(s.Job, c, unusedNames)}
		q.selectedIndex = max(slices.IndexFunc(q.answers, func(a columnAnswer) bool { return a.newName == renames[c.Name] }), 0)
		form.missingColumns = append(form.missingColumns, q)
	}
	for _, name := range newNames {
		form.newColumns = append(form.newColumns, &columnQuestion{name: name, answers: sc.listNewAnswers(name)})
	}
	var changes []string
	if len(missing) > 0 {
		changes = append(changes, "lacks "+fault.FormatCount(len(missing), "mapped column")+" (-)")
	}
	if len(newNames) > 0 {
		changes = append(changes, "has "+fault.FormatCount(len(newNames), "new column")+" (+)")
	}
	s.Dialogs.Push(&dialog.Form{
		Title: "The columns have changed", Paragraphs: []string{s.File.FormatName() + " " + strings.Join(changes, ", and ") + ". Check each answer."},
		ListQuestions: form.listQuestions, OnAccept: func() { sc.applyAnswers(form) },
		AlternativeKey: "o", AlternativeOption: dialog.Option{Label: "wrong file", Run: func() tea.Cmd { return s.PromptFile("The file to load", state.PreviewStep) }},
	})
}

// inferRenames maps the name of a missing column to the one of newNames that resembles it, or else that has its position in header.
func inferRenames(j *job.Job, missing []job.Column, header, newNames []string) map[string]string {
	renames, candidates := map[string]string{}, slices.Clone(newNames)
	assignName := func(c job.Column, name string) {
		if index := slices.Index(candidates, name); index >= 0 && renames[c.Name] == "" {
			renames[c.Name], candidates = name, slices.Delete(candidates, index, index+1)
		}
	}
	for _, c := range missing {
		oldName := source.NormalizeName(c.ListSourceNames()[0])
		similar := slices.DeleteFunc(slices.Clone(candidates), func(name string) bool { return !strings.Contains(source.NormalizeName(name), oldName) })
		const minNameLength = 4 // a shorter name, such as id, is part of unrelated ones
		if len(similar) == 1 && len(oldName) >= minNameLength {
			assignName(c, similar[0])
		}
	}
	position := -1
	for _, c := range slices.Concat(j.Keys, j.Fields) {
		isMissing := slices.ContainsFunc(missing, func(other job.Column) bool { return other.Name == c.Name })
		if isMissing && !c.IsOptional && position+1 < len(header) {
			assignName(c, header[position+1])
		}
		if name := renames[c.Name]; name != "" {
			position = slices.Index(header, name)
		} else if index := findSourceIndex(header, c); index >= 0 {
			position = index
		}
	}
	return renames
}

// listMissingColumnAnswers returns the answers about the missing column c. The first is the default if c is not renamed.
func listMissingColumnAnswers(current *job.Job, c job.Column, unusedNames []string) []columnAnswer {
	hasSameName := func(other job.Column) bool { return other.Name == c.Name }
	isKey, isField := slices.ContainsFunc(current.Keys, hasSameName), slices.ContainsFunc(current.Fields, hasSameName)
	answers := []columnAnswer{{label: "no answer", explanation: "A key column is required. Choose its new name, or press o for another file."}}
	switch {
	case !isKey && !isField:
		return []columnAnswer{{label: "no answer", explanation: "It is the effective date. Change that setting under Control, or press o for another file."}}
	case isField && slices.ContainsFunc(current.ScopeColumns, func(name string) bool { return strings.EqualFold(name, c.Name) }):
		answers[0].explanation = "Close within, under Control, requires it. Choose its new name, or press o for another file."
	case isField && current.IsLinked(c.Name):
		answers[0].explanation = "A link or the event date reads it. Choose its new name, or press o for another file."
	case isField:
		answers = []columnAnswer{{
			label: "optional: some files lack it", explanation: "A file without it says nothing about " + c.Name + ", so the table keeps its values.",
			editJob: func(j *job.Job) { j.Fields[j.FindFieldIndex(c.Name)].IsOptional = true },
		}, {
			label: "removed: stop loading it", explanation: "No later file changes " + c.Name + ". The table keeps what it holds.",
			editJob: func(j *job.Job) { j.Fields = slices.DeleteFunc(j.Fields, hasSameName) },
		}}
		if current.IsFact() { // a fact's field cannot be optional
			answers = answers[1:]
		}
	}
	for _, name := range unusedNames {
		answers = append(answers, columnAnswer{
			label: "now called " + name, explanation: "Either name is accepted from now on, and " + c.Name + " keeps its history.", newName: name,
			editJob: func(j *job.Job) {
				for _, columns := range [][]job.Column{j.Keys, j.Fields} {
					if i := slices.IndexFunc(columns, hasSameName); i >= 0 {
						columns[i].SourceNames = append(columns[i].ListSourceNames(), name)
					}
				}
			},
		})
	}
	return answers
}

func (sc *screen) listNewAnswers(name string) []columnAnswer {
	buildAnswer := func(label string, a job.Action, effect string) columnAnswer {
		return columnAnswer{label: "add as " + label, explanation: "It fills the open versions, and makes no new ones. " + effect, editJob: func(j *job.Job) {
			c := etl.ProposeColumn(j, []string{name}, 0, value.Text) // text is lossless for any value beyond a sample
			if index := slices.Index(sc.session.GetHeader(), name); index >= 0 && !sc.session.Profile.IsPartial {
				c.Type = sc.session.Profile.Columns[index].Type
			}
			c.Action = a
			j.Fields = append(j.Fields, c)
		}}
	}
	ignore := columnAnswer{label: "ignore", explanation: "It is not loaded. Mapping can add it later."}
	if sc.session.Job.IsFact() {
		add := buildAnswer("a field", job.Insert, "")
		add.explanation = "It is empty in the facts that are already loaded."
		return []columnAnswer{ignore, add}
	}
	return []columnAnswer{
		ignore,
		buildAnswer("Insert", job.Insert, "Later changes make versions."),
		buildAnswer("Update", job.Update, "Later changes overwrite the open version."),
		buildAnswer("Punch-through", job.PunchThrough, "Later changes overwrite every version."),
		buildAnswer("Fixed", job.Fixed, "Later changes are not applied."),
	}
}

// countRenames counts the missing columns whose answer is that they were renamed to name.
func (f *columnForm) countRenames(name string) (count int) {
	for _, q := range f.missingColumns {
		if name != "" && q.getAnswer().newName == name {
			count++
		}
	}
	return count
}

// listActiveQuestions omits the new columns that are the new name of a missing one.
func (f *columnForm) listActiveQuestions() []*columnQuestion {
	return slices.Concat(f.missingColumns, slices.DeleteFunc(slices.Clone(f.newColumns), func(q *columnQuestion) bool { return f.countRenames(q.name) > 0 }))
}

func (f *columnForm) listQuestions() []dialog.Question {
	var questions []dialog.Question
	for i, q := range f.listActiveQuestions() {
		symbol := "+ "
		if i < len(f.missingColumns) {
			symbol = "- "
		}
		questions = append(questions, dialog.Question{
			Label: symbol + q.name, Answer: q.getAnswer().label, Explanation: q.getAnswer().explanation, CycleAnswer: func(delta int) { f.cycleAnswer(q, delta) },
		})
	}
	return questions
}

// cycleAnswer skips the names that another missing column has.
func (f *columnForm) cycleAnswer(q *columnQuestion, delta int) {
	for {
		q.selectedIndex = (q.selectedIndex + delta + len(q.answers)) % len(q.answers)
		if f.countRenames(q.getAnswer().newName) < 2 {
			return
		}
	}
}

func (sc *screen) applyAnswers(form *columnForm) {
	sc.session.EditJob(func(j *job.Job) {
		for i, q := range form.listActiveQuestions() {
			answer := q.getAnswer()
			if answer.editJob != nil {
				answer.editJob(j)
			} else if i >= len(form.missingColumns) {
				sc.ignoredColumns[q.name] = true
			}
		}
	})
}
