package sqlite

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/job"
	"dimly/etl/store"
	"dimly/etl/value"
)

var keySuffixPattern = regexp.MustCompile(`(?i)_(sk|key|tk|id)$`)

// BuildStarSQL returns the statements for a fact job, given its links with Table and DimensionJob set.
func BuildStarSQL(j *job.Job, links []store.OpenLink) store.Statements {
	ddl, calendars := buildFactDDL(j)+";", []string{}
	for _, link := range links {
		if link.IsCalendar() && !containsName(calendars, link.Table) {
			ddl, calendars = ddl+"\n"+buildCalendarDDL(link.Table)+";", append(calendars, link.Table)
		}
	}
	return store.Statements{DDL: ddl, StarQuery: buildStarQuery(j, links)}
}

// buildStarQuery joins each link's table. The joins are outer, since key 0 has no row in a calendar or without unknown_row.
func buildStarQuery(j *job.Job, links []store.OpenLink) string {
	outputNames, aliases := listMappedNames(j), []string{"f"}
	selected := []string{strings.Join(mapSlice(outputNames, func(name string) string { return "f." + quoteName(name) }), ", ")}
	var joins strings.Builder
	for _, link := range links {
		alias := keySuffixPattern.ReplaceAllString(link.Column, "")
		if alias == "" || containsName(aliases, alias) {
			alias = link.Column
		}
		alias = allocateName(&aliases, alias)
		key, names := "date_key", store.ListCalendarColumns()[2:] // the fact has the date
		if !link.IsCalendar() {
			key, names = link.DimensionJob.TechnicalKey, listMappedNames(link.DimensionJob)[len(link.DimensionJob.Keys):]
		}
		for _, name := range names {
			selected = append(selected, quoteName(alias)+"."+quoteName(name)+" AS "+quoteName(allocateName(&outputNames, alias+"_"+name)))
		}
		joins.WriteString("\nLEFT JOIN " + quoteName(link.Table) + " AS " + quoteName(alias) + " ON " + quoteName(alias) + "." + quoteName(key) +
			" = f." + quoteName(link.Column))
	}
	return "SELECT " + strings.Join(selected, ",\n  ") + "\nFROM " + quoteName(j.Table) + " AS f" + joins.String() + ";"
}

func listMappedNames(j *job.Job) []string {
	return mapSlice(slices.Concat(j.Keys, j.Fields), func(c job.Column) string { return c.Name })
}

// allocateName appends base to usedNames, with a number if it is in use, and returns it.
func allocateName(usedNames *[]string, base string) string {
	name := base
	for n := 2; containsName(*usedNames, name); n++ {
		name = base + "_" + strconv.Itoa(n)
	}
	*usedNames = append(*usedNames, name)
	return name
}

// listStarExamples returns the star join of each fact table that links to the dimension. It omits one that cannot be opened.
func (d *Dimension) listStarExamples() (examples []store.Example) {
	links, _ := d.ListFactLinks()
	for _, table := range slices.Compact(mapSlice(links, func(link store.FactLink) string { return link.FactTable })) {
		j := job.NewFact()
		j.Dir, j.Database, j.Table = d.Job.Dir, d.Job.Database, table
		facts, err := d.OpenFactTable(d.conn.Context(), j)
		if err != nil {
			continue
		}
		if opened, err := facts.OpenLinks(); err == nil {
			title := "The star join of " + value.SanitizeForTerminal(table)
			examples = append(examples, store.Example{Title: title, SQL: buildStarQuery(facts.GetMetadata().Job, opened)})
		}
	}
	return examples
}
