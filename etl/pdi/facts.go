package pdi

import (
	"cmp"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/transform"
	"dimly/etl/value"
)

// addFactLink adds the current step, which only looks up, to the fact job's dimensions.
func (s *stream) addFactLink() {
	e, j, dimension := s.currentStep, s.factJob, job.New()
	s.mapTable(dimension)
	if len(j.Links) > 0 && j.Database != dimension.Database {
		s.addUnresolved("its table is in another database than that of an earlier lookup, and a fact table shares one with its dimensions")
	}
	j.Database = dimension.Database
	link := job.Link{
		Column: cmp.Or(e.readText("fields/return/rename"), dimension.TechnicalKey), JobPath: toIdentifier(dimension.Table) + ".yaml", MissPolicy: job.UnknownOnMiss,
	}
	for _, key := range e.findAll("fields/key") {
		link.Matches = append(link.Matches, job.Match{Field: s.addFactField(s.resolveField(key.readText("name"))), DimensionKey: key.readText("lookup", "name")})
	}
	if name := e.readText("fields/date/name"); name != "" {
		f := *s.resolveField(name)
		if f.kind == kindText {
			f.column = s.materializeColumn(&f, "parsed", conversionFormat{kind: kindTimestamp}.convertExpr(f.getExpr()))
		}
		if !f.kind.isDate() {
			f.kind = kindTimestamp
		}
		link.DateField = s.addFactField(&f)
	}
	link.Column = s.allocateFactName(link.Column)
	j.Links = append(j.Links, link)
	s.addNote(e, "save the job of %s as %s, beside this one; import the pipeline that updates the table, or this step without --fact",
		fault.Quote(dimension.Table), link.JobPath)
	if len(e.findAll("fields/field")) > 0 {
		s.addNote(e, "the fields that it returns are not copied; join on %s for them, as `dimly sql` shows", link.Column)
	}
	for _, name := range append([]string{link.DateField}, listMatchFields(link)...) {
		if column, index := j.FindColumn(name); index >= 0 {
			s.linkedColumns = append(s.linkedColumns, linkedColumn{e, column.ListSourceNames()[0], len(s.operations)})
		}
	}
}

// linkedColumn is a column that a lookup reads, after operationCount operations.
type linkedColumn struct {
	lookupStep     *step
	column         string
	operationCount int
}

func listMatchFields(link job.Link) (names []string) {
	for _, match := range link.Matches {
		names = append(names, match.Field)
	}
	return names
}

// addFactField maps f in the fact job, unless its column is mapped, and returns the name in the table.
func (s *stream) addFactField(f *field) string {
	j := s.factJob
	if index := slices.IndexFunc(j.Fields, func(c job.Column) bool { return c.ListSourceNames()[0] == f.column }); index >= 0 {
		return j.Fields[index].Name
	}
	c := job.Column{Name: s.allocateFactName(f.name), Type: cmp.Or(f.kind.valueType(), value.Text), Action: job.Insert}
	if c.Name != f.column {
		c.SourceNames = []string{f.column}
	}
	j.Fields = append(j.Fields, c)
	return c.Name
}

func (s *stream) allocateFactName(name string) string {
	j := s.factJob
	for hasColumn := true; hasColumn; {
		_, index := j.FindColumn(name)
		if hasColumn = index >= 0 || slices.ContainsFunc(j.Links, func(l job.Link) bool { return strings.EqualFold(l.Column, name) }); hasColumn {
			name += "_1"
		}
	}
	return name
}

// mapFacts completes the fact job with the current step's link and the rows that reach it, and returns the problems of its steps.
func (s *stream) mapFacts(table string) (problems []Note) {
	j := s.factJob
	s.addFactLink()
	for _, f := range s.fields {
		isLookedUp := slices.ContainsFunc(s.operations, func(o operation) bool {
			return o.invalidColumn == f.column && o.sourceStep != nil && o.sourceStep.stepType == dimensionStepType
		})
		if !isLookedUp {
			s.addFactField(f)
		}
	}
	if s.hasUnlistedFields {
		s.addNote(s.currentStep, "the pipeline does not list every field of its rows; add the others to fields")
	}
	s.addNote(s.currentStep, "the job stores the rows that reach this step, and later steps are not carried over; check table, and set keys if the rows have an ID")
	if date := j.Links[0].DateField; !slices.ContainsFunc(j.Links, func(l job.Link) bool { return l.DateField != date }) {
		j.EventDate = date
		for i := range j.Links {
			j.Links[i].DateField = ""
		}
	}
	j.Table = table
	j.Steps, problems = s.buildSteps(transform.ListExpectedColumns(j))
	for _, linked := range s.linkedColumns {
		if slices.ContainsFunc(s.operations[linked.operationCount:], func(o operation) bool {
			return slices.Contains(o.step.ListOutputColumns(), linked.column) || slices.Contains(o.step.Replace.Columns, linked.column)
		}) {
			problems = append(problems, Note{linked.lookupStep.name, "a later step changes " + fault.Quote(linked.column) + ", which it looks up; match a copy of that field"})
		}
	}
	return problems
}
