package sqlite

import (
	"encoding/json"
	"slices"

	"dimly/etl/job"
	"dimly/etl/journal"
	"dimly/etl/schema"
	"dimly/etl/store"
	"dimly/etl/value"
)

// storedLink is a row of _dimly_links. Its exported fields are stored as JSON in the link column.
type storedLink struct {
	store.FactLink
	DimensionTable string `json:"table"` // when the link was stored
	DimensionJob   string `json:"job"`   // as YAML; it describes a dimension that has no load

	factID      int64
	dimensionID int64 // 0 until dimly first writes to the dimension
}

// linkRecord is a storedLink in the journal.
type linkRecord struct {
	Link        storedLink `json:"link"`
	Column      string     `json:"column"`
	DimensionID int64      `json:"dimension"`
}

func (l storedLink) toRecord() linkRecord { return linkRecord{l, l.KeyColumn, l.dimensionID} }

func (r linkRecord) toLink() storedLink {
	r.Link.KeyColumn, r.Link.dimensionID = r.Column, r.DimensionID
	return r.Link
}

func (l storedLink) listMatchColumns() []string {
	return mapSlice(l.Matches, func(m store.FactMatch) string { return m.Column })
}

// isEquivalent reports whether two links give every fact the same key.
func (l storedLink) isEquivalent(other storedLink) bool {
	return schema.EqualNames(l.KeyColumn, other.KeyColumn) && other.refersTo(l.dimensionID, l.DimensionTable) && slices.Equal(l.Matches, other.Matches) &&
		l.DateColumn == other.DateColumn && (l.MissPolicy == job.InferOnMiss) == (other.MissPolicy == job.InferOnMiss)
}

// refersTo reports whether the link's dimension is the one with the given ID, which may be 0, and table name.
func (l storedLink) refersTo(dimensionID int64, table string) bool {
	if l.dimensionID == 0 {
		return schema.EqualNames(l.DimensionTable, table)
	}
	return l.dimensionID == dimensionID
}

// readAllLinks returns the rows of _dimly_links without FactTable, by fact table and then in its job's order.
func (tx *Tx) readAllLinks() ([]storedLink, error) {
	if exists, err := tx.hasObject("_dimly_links"); !exists {
		return nil, err
	}
	rows, err := tx.conn.QueryRows("SELECT fact, key_column, dimension, link FROM _dimly_links ORDER BY fact, rowid")
	links := make([]storedLink, len(rows))
	for i, row := range rows {
		links[i] = storedLink{FactLink: store.FactLink{KeyColumn: row[1].Raw()}, factID: row[0].Int(), dimensionID: row[2].Int()}
		if json.Unmarshal([]byte(row[3].Raw()), &links[i]) != nil {
			return nil, journal.ErrCorrupt
		}
	}
	return links, err
}

// readLinks returns the links of every fact table that exists and has a load.
func (tx *Tx) readLinks() ([]storedLink, error) {
	links, err := tx.readAllLinks()
	if err != nil || len(links) == 0 {
		return nil, err
	}
	locations, err := tx.locateDimensions()
	tables := map[int64]string{}
	for _, location := range locations {
		if location.hasLoads && location.kind == job.FactKind {
			tables[location.id] = location.table
		}
	}
	for i := range links {
		links[i].FactTable = tables[links[i].factID]
	}
	return slices.DeleteFunc(links, func(link storedLink) bool { return link.FactTable == "" }), err
}

// saveLinks replaces the links of the fact table with the ID factID.
func (tx *Tx) saveLinks(factID int64, links []storedLink) error {
	if err := tx.conn.Exec("DELETE FROM _dimly_links WHERE fact = ?", value.Int(factID)); err != nil {
		return err
	}
	for _, link := range links {
		encoded, err := json.Marshal(link)
		if err != nil {
			return err
		}
		args := []value.Value{value.Int(factID), value.Str(link.KeyColumn), value.Int(link.dimensionID), value.Str(string(encoded))}
		if err := tx.conn.Exec("INSERT INTO _dimly_links VALUES (?, ?, ?, ?)", args...); err != nil {
			return err
		}
	}
	return tx.assignDimensionIDs()
}

// assignDimensionIDs gives each link without a dimensionID that of its dimension, if it has one by now.
func (tx *Tx) assignDimensionIDs() error {
	return tx.conn.Exec(`UPDATE _dimly_links SET dimension = ifnull((SELECT id FROM _dimly_dimensions WHERE name = link ->> 'table'), 0)
WHERE dimension = 0 AND json_valid(link)`)
}

// ListFactLinks returns the links that refer to the dimension, with Matches in the order of its keys. A link whose number of
// Matches differs from the number of keys, as after a reset and a load with other keys, matches nothing.
func (d *Dimension) ListFactLinks() ([]store.FactLink, error) {
	stored, err := d.readLinks()
	var links []store.FactLink
	for _, link := range stored {
		if !link.refersTo(d.state.id, d.Job.Table) {
			continue
		}
		columns, err := d.listColumnNames(link.FactTable)
		if err != nil {
			return nil, err
		}
		for _, name := range append(link.listMatchColumns(), link.KeyColumn, link.DateColumn, job.FactRowColumn) {
			if name != "" && !containsName(columns, name) {
				return nil, newMissingFactColumnError(d.path, link.FactTable, name)
			}
		}
		link.OrderMatches(d.Job)
		links = append(links, link.FactLink)
	}
	return links, err
}
