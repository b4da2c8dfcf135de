package sqlite

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"dimly/etl/fault"
	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// OpenLinks implements store.FactReader. A load or a preview reads the dimensions' job files, and any other transaction the registry.
func (t *FactTable) OpenLinks() ([]store.OpenLink, error) {
	if t.links != nil {
		return t.links, nil
	}
	if err := t.validateStoredColumns(); err != nil {
		return nil, err
	}
	read := t.readOwnLinks
	if t.usesCallerJob() {
		read = t.buildLinks
	}
	links, err := read()
	if err == nil {
		err = t.openLinks(links)
	}
	return t.links, err
}

// readOwnLinks returns the table's links in the registry.
func (t *FactTable) readOwnLinks() ([]storedLink, error) {
	links, err := t.readAllLinks()
	hasNoLoad := t.lastJob == nil // as after the table was dropped
	return slices.DeleteFunc(links, func(link storedLink) bool { return link.factID != t.baseDimension.state.id || hasNoLoad }), err
}

// buildLinks returns the job's links to dimensions, without their dimensionID.
func (t *FactTable) buildLinks() ([]storedLink, error) {
	j := t.baseDimension.Job
	var links []storedLink
	for _, link := range j.Links {
		if link.IsCalendar() {
			continue
		}
		dimension, err := j.ReadDimensionJob(link)
		if err != nil {
			return nil, err
		}
		date, _ := j.FindColumn(j.GetLinkDate(link))
		stored := storedLink{FactLink: store.FactLink{FactTable: j.Table, KeyColumn: link.Column, DateColumn: date.Name, MissPolicy: link.MissPolicy}}
		for i, name := range link.ListMatchFields(dimension) {
			field, _ := j.FindColumn(name)
			key := dimension.Keys[i]
			stored.Matches = append(stored.Matches, store.FactMatch{
				Column: field.Name, Type: field.Type, DimensionKey: key.Name, IsParsedAsNumber: field.Type == value.Text && key.Type.IsNumber(),
			})
		}
		dimension.Database, dimension.Source, dimension.Steps, dimension.UnresolvedFeatures = filepath.Base(t.path), job.Source{}, nil, nil
		stored.DimensionTable, stored.DimensionJob = dimension.Table, dimension.FormatYAML()
		links = append(links, stored)
	}
	return links, nil
}

// openLinks sets t.links and t.newLinks from the job and stored, which has an entry for each of its links to a dimension.
func (t *FactTable) openLinks(stored []storedLink) error {
	registered, err := t.readOwnLinks()
	if err != nil {
		return err
	}
	j, links := t.baseDimension.Job, []store.OpenLink{}
	for _, link := range j.Links {
		open := store.OpenLink{Link: link, Table: link.CalendarTable, ColumnIndex: schema.FindName(t.baseDimension.Layout.Names, link.Column)}
		_, open.DateIndex = j.FindColumn(j.GetLinkDate(link))
		hasColumn := func(other storedLink) bool { return schema.EqualNames(other.KeyColumn, link.Column) }
		switch index := slices.IndexFunc(stored, hasColumn); {
		case link.IsCalendar():
			err = t.validateCalendar(link.CalendarTable)
		case index < 0:
			err = journal.ErrCorrupt
		default:
			err = t.openLink(&open, &stored[index], links)
			open.IsChanged = !slices.ContainsFunc(registered, stored[index].isEquivalent)
		}
		if err != nil {
			return err
		}
		open.IsChanged = isLinkChanged(open, j, t.lastJob) || open.ColumnIndex >= t.baseDimension.Layout.StoredColumnCount
		links = append(links, open)
	}
	t.links, t.newLinks = links, stored
	return nil
}

// isLinkChanged reports whether a link of j gives other keys than it does in other, which may be nil. The registry, which
// decides link.IsChanged, has no calendars.
func isLinkChanged(link store.OpenLink, j, other *job.Job) bool {
	return link.IsChanged || other == nil || !slices.ContainsFunc(other.Links, func(l job.Link) bool {
		return schema.EqualNames(l.Column, link.Column) && schema.EqualNames(l.CalendarTable, link.CalendarTable) &&
			strings.EqualFold(other.GetLinkDate(l), j.GetLinkDate(link.Link))
	})
}

// openLink completes open and stored. It shares the dimension with any of opened that has the same one.
func (t *FactTable) openLink(open *store.OpenLink, stored *storedLink, opened []store.OpenLink) error {
	dimensionJob, err := t.readLinkedJob(*stored)
	if err != nil {
		return err
	}
	open.Table, open.DimensionJob = dimensionJob.Table, dimensionJob
	if slices.ContainsFunc(t.baseDimension.Job.Links, func(l job.Link) bool { return schema.EqualNames(l.CalendarTable, open.Table) }) {
		return fault.New(fault.Usage, "%s is both a calendar and a dimension of the job", fault.Quote(open.Table)).
			WithLocation(t.baseDimension.Job.Path, 0).WithSetting("dimensions").WithHint("Give the calendar another name.")
	}
	if index := slices.IndexFunc(opened, func(other store.OpenLink) bool { return schema.EqualNames(other.Table, open.Table) }); index >= 0 {
		open.Table, open.Dimension = opened[index].Table, opened[index].Dimension
	} else if d, err := t.openLinkedDimension(dimensionJob); err == nil {
		open.Dimension = d
	} else if !errors.Is(err, store.ErrNotLoaded) {
		return err
	}
	if d, isLoaded := open.Dimension.(*Dimension); isLoaded {
		open.DimensionJob, stored.dimensionID = d.Job, d.state.id
	}
	if !stored.OrderMatches(open.DimensionJob) && t.usesCallerJob() {
		return fault.New(fault.Usage, "%s was last loaded with another number of keys than its job now has", fault.Quote(open.Table)).
			WithLocation(t.baseDimension.Job.Path, 0).WithColumn(open.Column).WithSetting("dimensions").WithHint("Load the dimension first.")
	}
	for _, name := range stored.listMatchColumns() {
		_, index := t.baseDimension.Job.FindColumn(name)
		open.MatchIndexes = append(open.MatchIndexes, index)
	}
	return nil
}

// readLinkedJob returns the job that a link recorded for its dimension, with the table's current name.
func (tx *Tx) readLinkedJob(link storedLink) (*job.Job, error) {
	j, err := job.Parse([]byte(link.DimensionJob), "the job of "+link.DimensionTable)
	if err != nil {
		return nil, err
	}
	j.Dir, j.Database, j.Table = filepath.Dir(tx.path), filepath.Base(tx.path), link.DimensionTable
	if link.dimensionID == 0 {
		return j, nil
	}
	locations, err := tx.locateDimensions()
	if index := slices.IndexFunc(locations, func(l dimensionLocation) bool { return l.id == link.dimensionID }); index >= 0 {
		j.Table = locations[index].table
	}
	return j, err
}

// openLinkedDimension opens a dimension for reading, under the job of its last load, in a transaction of any mode.
func (tx *Tx) openLinkedDimension(j *job.Job) (*Dimension, error) {
	d := &Dimension{Tx: tx, Job: j.Clone(), isLinked: true}
	return d, d.readTableState()
}
