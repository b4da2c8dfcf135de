package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"dimly/etl/asof"
	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/load"
	"dimly/etl/profile"
	"dimly/etl/store"
	"dimly/etl/value"
)

// FactProposal is an unsaved fact job, whose relative paths start from the working directory.
type FactProposal struct {
	Job   *job.Job
	Notes []string // a sentence for each link and each doubt
}

type proposalBuilder struct {
	*Project
	*profile.FactDraft
	notes        []string
	linkedTables []*Table // by link
}

// ProposeFactJob completes draft with links to the project's dimensions, a calendar and a key.
func (p *Project) ProposeFactJob(ctx context.Context, draft *profile.FactDraft) (*FactProposal, error) {
	r, j := &proposalBuilder{Project: p, FactDraft: draft}, draft.Job
	j.Database = filepath.Join(p.Location, j.Database)
	var dimensions []*Table
	for i := range p.Tables {
		t := &p.Tables[i]
		switch {
		case t.Job == nil && t.JobPath != "":
			r.addNote("Check %s: it is not a valid job, so nothing links to it.", t.JobPath)
		case t.Kind == DimensionTable && !job.IsAddress(t.Database) && !slices.ContainsFunc(dimensions, func(d *Table) bool { return d.isTable(t.Database, t.Name) }):
			dimensions = append(dimensions, t)
		}
	}
	for _, t := range dimensions {
		if err := r.linkDimension(ctx, t); err != nil {
			r.addNote("Check %s: its keys cannot be read: %v", t.JobPath, err)
		}
	}
	for _, t := range dimensions {
		r.linkThroughLookup(t)
	}
	if len(j.Links) == 0 {
		r.addNote("Check dimensions: no job in %s has a key that matches a column.", p.Location)
	}
	r.setKey()
	r.addCalendar(dimensions)
	if err := cmp.Or(ctx.Err(), j.Validate()); err != nil {
		return nil, err
	}
	return &FactProposal{Job: j, Notes: r.notes}, nil
}

func (r *proposalBuilder) addNote(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

// getEntityName returns what a dimension's rows are: store for dim_stores.
func getEntityName(t *Table) string { return parseEntityName(t.Name) }

func parseEntityName(tableName string) string {
	name := strings.TrimSuffix(strings.TrimPrefix(profile.NormalizeName(tableName), "dim_"), "_dim")
	if stem, isPlural := strings.CutSuffix(name, "ies"); isPlural {
		return stem + "y"
	}
	if strings.HasSuffix(name, "ss") || strings.HasSuffix(name, "us") {
		return name
	}
	return strings.TrimSuffix(name, "s")
}

func normalizeName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "") }

// refersToDimensionKey reports whether a column's name refers to a dimension's only key, as store, store_id or ship_store_id does.
// The dimension's name may be that of its table or of its job file.
func refersToDimensionKey(column job.Column, t *Table) bool {
	key := t.Job.Keys[0].Name
	stem, keyStem, entity := normalizeName(profile.TrimIDSuffix(column.Name)), normalizeName(profile.TrimIDSuffix(key)), normalizeName(getEntityName(t))
	jobEntity := normalizeName(parseEntityName(strings.TrimSuffix(filepath.Base(t.JobPath), filepath.Ext(t.JobPath))))
	return keyStem != "" && normalizeName(column.Name) == normalizeName(key) || !profile.IsMeasure(column) && stem != "" && stem == jobEntity ||
		!profile.IsMeasure(column) && (keyStem != "" && strings.HasSuffix(stem, keyStem) || entity != "" && strings.HasSuffix(stem, entity))
}

// linkDimension links the columns that are named after t's keys. If there is none, it links the one whose values are most surely its keys.
func (r *proposalBuilder) linkDimension(ctx context.Context, t *Table) error {
	columns := slices.Concat(r.Job.Keys, r.Job.Fields)
	if len(t.Job.Keys) > 1 {
		var fields []string
		for _, key := range t.Job.Keys {
			if i := slices.IndexFunc(columns, func(c job.Column) bool { return normalizeName(c.Name) == normalizeName(key.Name) }); i >= 0 {
				fields = append(fields, columns[i].Name)
			}
		}
		if len(fields) == len(t.Job.Keys) {
			r.addLink(t, getEntityName(t), fields, "by their names")
		}
		return nil
	}
	matchCounts, err := r.countMatches(ctx, t)
	if err != nil {
		return err
	}
	describeMatches := func(name string) string {
		if matchCounts == nil {
			return "by its name; the dimension is not loaded yet"
		}
		return fmt.Sprintf("which has %d of its %s", matchCounts[name], fault.FormatCount(len(r.Samples[name]), "sampled value"))
	}
	var best string
	for _, column := range columns {
		name, samples := column.Name, r.Samples[column.Name]
		switch isNamed := refersToDimensionKey(column, t); {
		case isNamed && (matchCounts == nil || matchCounts[name] > 0 || len(samples) == 0 || normalizeName(name) == normalizeName(t.Job.Keys[0].Name)):
			r.addLink(t, cmp.Or(profile.TrimIDSuffix(name), getEntityName(t)), []string{name}, describeMatches(name))
		case isNamed:
			r.addNote("Check %s: it is not linked to %s, %s.", name, t.Name, describeMatches(name))
		case name != r.IDColumn && !profile.IsMeasure(column) && !slices.ContainsFunc(samples, isSmallNumber) &&
			10*matchCounts[name] >= 8*len(samples) && matchCounts[name] > matchCounts[best]:
			best = name
		}
	}
	if best != "" && !slices.Contains(r.linkedTables, t) {
		r.addLink(t, getEntityName(t), []string{best}, describeMatches(best))
	}
	return nil
}

// isSmallNumber reports whether a cell would match a dimension's serial key by chance, as a quantity or a status does.
func isSmallNumber(cell string) bool {
	n, err := strconv.Atoi(cell)
	return err == nil && n < 100 && cell[0] != '0'
}

// countMatches returns, by column, how many of its samples are keys of t. It returns nil if t has no rows.
func (r *proposalBuilder) countMatches(ctx context.Context, t *Table) (counts map[string]int, err error) {
	err = store.RunTx(ctx, r.selectStore(t.Job), t.Job, store.ModeRead, func() {}, func(_ store.Tx, d store.Dimension) error {
		rows, ok := d.(store.RowStore)
		if !ok || rows.IsEmpty() {
			return nil
		}
		aliases, err := rows.PrepareFactLookups()
		if err = cmp.Or(err, rows.PrepareLookups()); err != nil {
			return err
		}
		matcher := asof.NewMatcher(d.GetMetadata().Job, []value.Type{value.Text}, aliases)
		counts = map[string]int{}
		for name, cells := range r.Samples {
			for _, cell := range cells {
				encoded, status := matcher.AppendKey(nil, []value.Value{value.Str(cell)})
				key, err := value.DecodeAll(nil, string(encoded))
				if status != asof.Matched || err != nil {
					continue
				}
				member, err := rows.ReadMember(key)
				if err != nil {
					return err
				}
				counts[name] += min(len(member.Rows), 1)
			}
		}
		return nil
	})
	if errors.Is(err, store.ErrNotLoaded) {
		return nil, nil
	}
	return counts, err
}

// addLink adds the link stem_sk from fields to t, unless an earlier link is to another database.
func (r *proposalBuilder) addLink(t *Table, stem string, fields []string, evidence string) {
	j := r.Job
	if len(j.Links) > 0 && !isSameDatabase(t.Database, j.ResolveDatabase()) {
		r.addNote("Check %s: it is not linked to %s, which is in another database.", strings.Join(fields, ", "), t.Name)
		return
	}
	if j.Database = t.Database; strings.HasPrefix(t.Job.Database, "${") {
		j.Database = t.Job.Database
	}
	link := job.Link{Column: r.allocateName(stem + "_sk"), JobPath: t.JobPath, MissPolicy: job.UnknownOnMiss}
	for i, field := range fields {
		link.Matches = append(link.Matches, job.Match{Field: field, DimensionKey: t.Job.Keys[i].Name})
	}
	j.Links, r.linkedTables = append(j.Links, link), append(r.linkedTables, t)
	r.addNote("Linked %s to %s, %s.", strings.Join(fields, ", "), t.Name, evidence)
}

// allocateName returns base, with a number if the job has such a column.
func (r *proposalBuilder) allocateName(base string) string {
	name := base
	for n := 2; ; n++ {
		if _, index := r.Job.FindColumn(name); index < 0 && !slices.ContainsFunc(r.Job.Links, func(l job.Link) bool { return l.Column == name }) {
			return name
		}
		name = base + "_" + strconv.Itoa(n)
	}
}

// linkThroughLookup links t by a lookup step, if the facts lack its key but the source file of a linked dimension has it.
func (r *proposalBuilder) linkThroughLookup(t *Table) {
	j := r.Job
	if slices.Contains(r.linkedTables, t) || len(t.Job.Keys) > 1 || !isSameDatabase(t.Database, j.ResolveDatabase()) {
		return
	}
	for i, linked := range r.linkedTables {
		via := linked.Job
		index := slices.IndexFunc(via.Fields, func(c job.Column) bool { return !c.IsDerived() && refersToDimensionKey(c, t) })
		matchField, _ := j.FindColumn(j.Links[i].Matches[0].Field)
		if index < 0 || len(via.Keys) > 1 || len(via.Steps) > 0 || via.GetEffectiveDate() != "" || via.Source.Path == "" || load.IsQuerySource(via) ||
			r.Samples[matchField.Name] == nil {
			continue
		}
		field := via.Fields[index]
		name := r.allocateName(profile.NormalizeName(field.Name))
		j.Steps = append(j.Steps, job.Step{Kind: job.LookupStep, Lookup: job.LookupSettings{
			File:          job.Source{Path: via.ResolveSource(), Sheet: via.Source.Sheet, Encoding: via.Source.Encoding, Delimiter: via.Source.Delimiter},
			JoinColumns:   []job.ColumnPair{{Column: matchField.ListSourceNames()[0], LookupColumn: via.Keys[0].ListSourceNames()[0]}},
			OutputColumns: []job.ColumnPair{{Column: name, LookupColumn: field.ListSourceNames()[0]}},
		}})
		j.Fields = append(j.Fields, job.Column{Name: name, Type: field.Type, Action: job.Insert})
		r.addLink(t, cmp.Or(profile.TrimIDSuffix(name), name), []string{name}, "by a lookup of "+matchField.Name+" in "+filepath.Base(via.Source.Path))
		return
	}
}

// setKey makes the draft's ID column the key, unless it is a dimension's key.
func (r *proposalBuilder) setKey() {
	j := r.Job
	isLinked := slices.ContainsFunc(j.Links, func(l job.Link) bool {
		return slices.ContainsFunc(l.Matches, func(m job.Match) bool { return m.Field == r.IDColumn })
	})
	if key, index := j.FindColumn(r.IDColumn); index >= 0 && !isLinked {
		key.Action = ""
		j.Keys, j.Fields = []job.Column{key}, slices.Delete(j.Fields, index, index+1)
	}
	if len(j.Keys) == 0 {
		r.addNote("Check keys: no column is surely the ID of a row, so every load appends its rows. If there is one, name it with --key.")
	}
}

func (r *proposalBuilder) addCalendar(dimensions []*Table) {
	j, calendar := r.Job, "dim_date"
	if j.EventDate == "" {
		r.addNote("Check event_date: no column holds dates, so the facts take their dimensions' open versions.")
		return
	}
	if slices.ContainsFunc(dimensions, func(t *Table) bool { return t.isTable(j.ResolveDatabase(), calendar) }) {
		calendar = "dim_calendar"
	}
	j.Links = append(j.Links, job.Link{Column: r.allocateName("date_key"), CalendarTable: calendar, MissPolicy: job.UnknownOnMiss})
}
